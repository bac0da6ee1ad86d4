"""A table of events whose columns hold numbers and labels, gathered into a word of rows a case.

Cases and their events are ordered as in an event log. Without a case column the table is one word.
A blank cell is a gap. Each distinct cell of a column is converted once.
"""

import math
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple, cast

import numpy as np

from automata.alphabet import Label
from automata.arrays import Floats, offsets_of
from automata.errors import FormatError
from automata.models.emissions.base import Emission, placed
from automata.models.emissions.series import Gathered
from learning.data.readers.batches import matcher
from learning.data.readers.columns import locate
from learning.data.readers.dispatch import Origin, reading_table
from learning.data.readers.labels import WRITTEN_BLANKS, MissingValues, spelling
from learning.data.readers.ordering import event_order
from learning.data.readers.request import Request
from learning.data.readers.sources import Source
from learning.data.readers.tables import Column, TableRows
from learning.data.readers.text import quoted

_DECIMAL_COMMA = re.compile(r"[-+]?\d+,\d+(e[-+]?\d+)?", re.IGNORECASE)
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")


class LoadedRows(NamedTuple):
    """Words of rows, with their cases' ids if the table has any."""

    words: Gathered
    ids: list[Label] | None
    origin: Origin


def read_values(
    source: Source, request: Request, groups: Sequence[tuple[Emission, Sequence[Label]]]
) -> tuple[LoadedRows, list[Emission]]:
    """The columns that each group names, read for its emission; and those, with their widths."""
    request = request.with_columns({"symbol": [name for _, names in groups for name in names]})
    with reading_table(source, request) as (origin, table):
        roles, parts = locate(table.name, table.names, request), []
        for part, names in groups:
            alone = request.with_columns({"symbol": list(names)})
            count = len(locate(table.name, table.names, alone).symbol)
            parts += [part.changed(columns=count)] if part.labels is None else [part] * count
        if len(set(roles.symbol)) < len(roles.symbol):
            raise FormatError(f"{table.name}: a column of values is named twice")
        rows = TableRows(table, roles)
    if not len(rows):
        raise FormatError(f"{table.name}: it holds no events")
    cases = rows.joined(roles.case) if roles.case else None
    codes = np.zeros(len(rows), np.int32) if cases is None else cases.codes
    ranked, _ = event_order(codes, rows.orders, request.dates, rows.place)
    columns = [
        _values(rows[index], part, request.missing, rows.place)[rows[index].codes[ranked]]
        for part, span in placed(parts)
        for index in roles.symbol[span]
    ]
    offsets = offsets_of(np.bincount(codes))
    titles = tuple(spelling(table.names[index]) for index in roles.symbol)
    words = Gathered(np.column_stack(columns), offsets, np.ones(len(offsets) - 1), titles)
    return LoadedRows(words, None if cases is None else cases.values, origin), parts


def _values(
    column: Column, part: Emission, missing: MissingValues, place: Callable[[int], str]
) -> Floats:
    """What each distinct cell of `column` stands for."""
    cells = [None if own is None or own in missing else own for own in column.values]
    if part.labels is not None:
        match = matcher(part.labels)
        return cast(
            Floats, np.fromiter((own if own is None else match(own) for own in cells), object)
        )
    texts = [own for own in cells if isinstance(own, str)]
    commas = not any("." in own for own in texts) and any(
        _DECIMAL_COMMA.fullmatch(own) and not _THOUSANDS.fullmatch(own) for own in texts
    )
    values = np.array([_number(own, commas) for own in cells])
    wrong = np.isinf(values)
    allowed = part.allowed(np.where(wrong, np.nan, values)[:, None])[:, 0] | np.isnan(values)
    for code in np.flatnonzero(wrong | ~allowed)[:1]:
        cause = "which is no finite number" if wrong[code] else part.requirement
        raise FormatError(
            f"{place(int(np.argmax(column.codes == code)))}: the column {quoted(column.name)} "
            f"holds {quoted(cells[code])}, {cause}"
        )
    return values


def _number(cell: Label, commas: bool) -> float:
    """NaN for a gap, and infinity for what is no number."""
    if cell is None or cell in WRITTEN_BLANKS:
        return math.nan
    try:
        text = cell.replace(",", ".") if commas and isinstance(cell, str) else cell
        return float(cast(str, text))
    except (TypeError, ValueError, OverflowError):
        return math.inf
