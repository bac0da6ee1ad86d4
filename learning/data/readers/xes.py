"""XES event logs: a word a trace, through the code that serves every table of events.

A trace is a case even if it is empty or shares its name. Time is linear in the file.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from decimal import Decimal, InvalidOperation

import numpy as np

from automata.alphabet import Label
from automata.errors import InvalidSetting
from learning.data.readers.batches import Batch, renumbered
from learning.data.readers.columns import folded, locate, mentioned
from learning.data.readers.events import read_events
from learning.data.readers.finishing import finished_flags
from learning.data.readers.labels import trimmed
from learning.data.readers.ordering import count_ties
from learning.data.readers.request import Request
from learning.data.readers.sources import Input
from learning.data.readers.tables import Chunk, Column, Table, TableRows
from learning.data.readers.text import InputText
from learning.data.readers.xes_parser import NAME, OF_TRACE, XesEvents, XesParser

_BATCH_EVENTS = 1 << 12


def read_xes(text: InputText, request: Request) -> Iterator[Batch]:
    """The words of `concept:name`, in the file's order, unless the request names other columns."""
    request.refuse("an XES log", "columns")
    request = request.with_columns({"symbol": request.named["symbol"] or [NAME]})
    if request.named["case"] == [NAME] == request.named["symbol"]:
        raise InvalidSetting(f"{NAME} names events; a trace's name is {OF_TRACE}{NAME}")
    return renumbered(_batches(text.data, request))


def _batches(data: Input, request: Request) -> Iterator[Batch]:
    wanted, named = mentioned(request), request.named
    parser = XesParser(data, lambda key: folded(key) in wanted, allow_traceless=bool(named["case"]))
    # These need the whole log: to group it, or to know all its keys and its kind of dates.
    whole = named["case"] or named["order"] or named["finished"] or request.missing.blanks
    n_traces = 0
    for events in parser.parse(request.encoding, None if whole else _BATCH_EVENTS):
        table = _table(data.name, parser, events, request)
        roles = locate(table.name, table.names, request)
        if roles.case:
            yield read_events(TableRows(table, roles), roles, request)
            continue
        batch = read_events(TableRows(table, roles), roles, request, _traces(events, n_traces))
        for index in roles.finished:
            _flag_empty_traces(batch.details["finished"], events, table, index)
        if not roles.order:
            batch = batch._replace(ties=count_ties([np.array(events.time_groups)]))
        yield batch
        n_traces += len(events.traces)


def _table(name: str, parser: XesParser, events: XesEvents, request: Request) -> Table:
    keys = list(parser.keys)
    if not events.lines:  # no event has shown its keys
        keys = list(dict.fromkeys(keys + [str(key) for key in request.named["symbol"]]))

    def cells(key: str) -> Sequence[str | None]:
        return events.columns.get(key) or [None] * len(events.lines)

    def numbers(key: str) -> Sequence[object]:
        # As text, the float `1.250` could have a thousands mark.
        if key in parser.floats:
            with suppress(InvalidOperation):
                return [cell and Decimal(cell) for cell in cells(key)]
        return cells(key)

    def chunks(labels: list[int], orders: list[int]) -> list[Chunk]:
        columns = [*(cells(keys[at]) for at in labels), *(numbers(keys[at]) for at in orders)]
        return [Chunk(events.lines, columns)]

    return Table(name, keys, chunks, label=trimmed)


def _traces(events: XesEvents, n_earlier: int) -> Column:
    """The case of each event. A trace without a name has its number."""
    numbered = enumerate(events.traces, n_earlier + 1)
    ids: list[Label] = [trimmed(own.get(OF_TRACE + NAME) or str(at)) for at, own in numbered]
    return Column(NAME, ids, np.repeat(np.arange(len(ids), dtype=np.int32), events.lengths))


def _flag_empty_traces(flags: list[Label], events: XesEvents, table: Table, index: int) -> None:
    """These have no row to carry their attribute."""
    empty = [at for at, length in enumerate(events.lengths) if not length]
    key, each = str(table.names[index]), np.arange(len(empty) + 1)
    values: list[Label] = [events.traces[at].get(key) for at in empty]
    column = Column(key, values, each[:-1].astype(np.int32))
    found = finished_flags(
        column, each[:-1], each, lambda at: f"{table.name}, trace {empty[at] + 1}"
    )
    for at, flag in zip(empty, found, strict=True):
        flags[at] = flag
