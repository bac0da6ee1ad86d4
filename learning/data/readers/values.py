"""A table whose columns hold numbers and labels, gathered into a word of rows a case.

In a table of events, cases and their events are ordered as in an event log, and without a case
column the table is one word. In a wide table a row is a word. A blank cell is a gap, except at the
end of such a row, where it is padding. Each distinct cell of a column is converted once.
"""

import math
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple, cast

import numpy as np

from automata.alphabet import Label
from automata.arrays import Floats, offsets_of
from automata.errors import Argument, FormatError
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
        _values([rows[index]], part, request.missing, rows.place)[ranked]
        for part, span in placed(parts)
        for index in roles.symbol[span]
    ]
    offsets = offsets_of(np.bincount(codes))
    titles = tuple(spelling(table.names[index]) for index in roles.symbol)
    words = Gathered(np.hstack(columns), offsets, np.ones(len(offsets) - 1), titles)
    return LoadedRows(words, None if cases is None else cases.values, origin), parts


def read_wide_values(source: Source, request: Request, part: Emission) -> LoadedRows:
    """A word for each row, with a step for each of the request's `columns`, read for `part`."""
    with reading_table(source, request) as (origin, table):
        roles = locate(table.name, table.names, request)
        rows = TableRows(table, roles)
    if not len(rows):
        raise FormatError(f"{table.name}: it holds no rows")
    columns = [rows[index] for index in roles.columns]
    blanks = {None, *(WRITTEN_BLANKS if part.labels is None else ())}
    filled = np.column_stack([~column.where(blanks.__contains__) for column in columns])
    kept = np.logical_or.accumulate(filled[:, ::-1], axis=1)[:, ::-1]
    cells = _values(columns, part, request.missing, rows.place)[kept][:, None]
    words = Gathered(cells, offsets_of(kept.sum(axis=1)), np.ones(len(rows)), None)
    cases = rows.joined(roles.case) if roles.case else None
    ids = None if cases is None else [cases.values[code] for code in cases.codes.tolist()]
    return LoadedRows(words, ids, origin)


def _values(
    columns: Sequence[Column], part: Emission, missing: MissingValues, place: Callable[[int], str]
) -> Floats:
    """What each cell stands for, in columns that hold one quantity and so write it in one way."""
    distinct = [
        [None if own is None or own in missing else own for own in column.values]
        for column in columns
    ]
    texts = [own for cells in distinct for own in cells if isinstance(own, str)]
    commas = not any("." in own for own in texts) and any(
        _DECIMAL_COMMA.fullmatch(own) and not _THOUSANDS.fullmatch(own) for own in texts
    )
    return np.column_stack(
        [
            _converted(column._replace(values=cells), part, commas, place)[column.codes]
            for column, cells in zip(columns, distinct, strict=True)
        ]
    )


def _converted(column: Column, part: Emission, commas: bool, place: Callable[[int], str]) -> Floats:
    """What each distinct cell of `column` stands for."""
    cells = column.values
    if part.labels is not None:
        match = matcher(part.labels)
        return cast(
            Floats, np.fromiter((own if own is None else match(own) for own in cells), object)
        )
    values = np.array([_number(own, commas) for own in cells])
    wrong = np.isinf(values)
    allowed = part.allowed(np.where(wrong, np.nan, values)[:, None])[:, 0] | np.isnan(values)
    for code in np.flatnonzero(wrong | ~allowed)[:1]:
        cause = "which is no finite number" if wrong[code] else part.requirement
        raise FormatError(
            f"{place(int(np.argmax(column.codes == code)))}: the column {quoted(column.name)} "
            f"holds {quoted(cells[code])}, {cause}",
            ("; if it marks a gap, name it with ", Argument("missing")),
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
