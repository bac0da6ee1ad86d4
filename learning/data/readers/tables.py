"""The interface of a table, and the columns that a request takes from it.

Delimited text, JSON Lines, XES, workbooks and data frames each give a `Table`. Only the columns
that a request names are read, and a column of labels is held as its distinct values and a code for
each row, so memory grows with the cells that are used.
"""

from collections.abc import Callable, Iterable, Sequence
from decimal import Decimal
from itertools import chain, compress
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from automata.alphabet import Label
from automata.arrays import Codes, Flags, Indices, Weights
from automata.errors import FormatError, Message
from learning.data.readers.batches import Interner
from learning.data.readers.columns import Roles, folded
from learning.data.readers.labels import is_blank
from learning.data.readers.text import quoted

Cells: TypeAlias = Sequence[Any] | Weights

_TOTALS = {"total", "totals", "grand total"}
_NOT_AVAILABLE = '; pandas reads the text "NA" as missing, unless given keep_default_na=False'


class Chunk(NamedTuple):
    """Some rows: the number that a message gives for each, and their cells, column by column."""

    numbers: Sequence[int]
    cells: Sequence[Cells]


def typed_label(cell: Label) -> Label:
    """A cell as it is, but for a decimal: databases export ids so, and a model cannot hold one."""
    if not isinstance(cell, Decimal):
        return cell
    if cell.is_finite() and Decimal(repr(float(cell))) == cell:
        return int(cell) if cell == int(cell) else float(cell)
    return str(cell)


class Table(NamedTuple):
    """Named columns, which can be read once."""

    name: str
    names: Sequence[Label]
    chunks: Callable[[list[int], list[int]], Iterable[Chunk]]
    """Reads the columns of labels at the first indices, and then those that give an order."""
    row: str = "line"
    """What a row is called in a message."""
    label: Callable[[Any], Label] = typed_label
    """Makes a label of a cell that is not blank."""
    hint: Message = ""
    """Added to the refusal of a request that names no columns."""


class Column(NamedTuple):
    """Row `i` holds `values[codes[i]]`. Values are distinct, as they appear; a blank is None."""

    name: Label
    values: list[Label]
    codes: Codes

    def where(self, test: Callable[[Label], bool]) -> Flags:
        """The rows whose value passes `test`."""
        flags: Flags = np.fromiter(map(test, self.values), np.bool_, len(self.values))[self.codes]
        return flags

    def take(self, kept: Flags) -> "Column":
        """The column of some rows."""
        used, codes = np.unique(self.codes[kept], return_inverse=True)
        return Column(self.name, [self.values[at] for at in used.tolist()], codes.astype(np.int32))


class TableRows:
    """The columns of a table that `roles` names.

    Repeats of the header are left out, and so are empty rows where there is a case column.
    """

    def __init__(self, table: Table, roles: Roles) -> None:
        self._table = table
        indices = list(dict.fromkeys(roles.case + roles.symbol + roles.columns + roles.finished))
        self._numbers, self._columns, self.orders = _read(table, indices, roles.order)
        filler = self._filler(roles) if roles.case else self._repeats(roles.columns)
        if filler.any():
            kept = ~filler
            self._numbers = self._numbers[kept]
            self._columns = {at: column.take(kept) for at, column in self._columns.items()}
            self.orders = [_taken(cells, kept) for cells in self.orders]
        for index in roles.case if len(self) > 1 else ():
            self._check_last_is_case(self[index])

    def __len__(self) -> int:
        return len(self._numbers)

    def __getitem__(self, index: int) -> Column:
        return self._columns[index]

    def place(self, row: int) -> str:
        """Names a row."""
        return _place(self._table, int(self._numbers[row]))

    def joined(self, indices: list[int], *, blanks: bool = False, advice: Message = "") -> Column:
        """One column, or the tuples of several. Blank cells are refused unless `blanks`."""
        parts = [self[index] for index in indices]
        for part in parts:
            if not blanks and None in part.values:
                place = self.place(int(np.argmax(part.codes == part.values.index(None))))
                hint = _NOT_AVAILABLE if self._table.name == IN_MEMORY else ""
                cause = f"the column {quoted(part.name)} has no value"
                raise FormatError(f"{place}: {cause}", advice, hint)
        if len(parts) == 1:
            return parts[0]
        interner = Interner()
        cells = [map(part.values.__getitem__, part.codes.tolist()) for part in parts]
        codes = interner(zip(*cells, strict=True))
        return Column(tuple(part.name for part in parts), interner.values, codes)

    def _check_last_is_case(self, cases: Column) -> None:
        """Refuse a spreadsheet's row of totals. Skipping it could lose a case of that name."""
        last = cases.codes[-1]
        if folded(cases.values[last]).rstrip(":") in _TOTALS and last not in cases.codes[:-1]:
            raise FormatError(
                f"{self.place(-1)}: the last row is named {quoted(cases.values[last])}, so it may "
                "sum the others; remove it, or if it is a case, move it up or rename it"
            )

    def _repeats(self, indices: list[int]) -> Flags:
        """The repeated headers. Without ids, such a row is a word if others use its labels too."""
        columns = [self[index] for index in indices]
        repeat = np.full(len(self), len(columns) > 1)
        for column in columns:
            if repeat.any():
                repeat &= column.where({column.name}.__contains__)
        is_name = {column.name for column in columns}.__contains__
        if repeat.any() and any(column.where(is_name)[~repeat].any() for column in columns):
            repeat[:] = False
        return repeat

    def _filler(self, roles: Roles) -> Flags:
        empty, repeat = np.ones((2, len(self)), np.bool_)
        for column in self._columns.values():
            empty &= column.where(lambda value: value is None)
            repeat &= column.where({column.name}.__contains__)
            if not (empty.any() or repeat.any()):
                break
        for index, cells in zip(roles.order, self.orders, strict=True):
            for row in np.flatnonzero(empty | repeat).tolist():
                empty[row] &= is_blank(cells[row])
                repeat[row] &= str(cells[row]).strip() == self._table.names[index]
        filler: Flags = empty | repeat
        return filler


IN_MEMORY = "the table"
"""The name of a table that is no file."""


def _read(
    table: Table, labels: list[int], orders: list[int]
) -> tuple[Indices, dict[int, Column], list[Cells]]:
    interners = [Interner() for _ in labels]
    numbers = [np.zeros(0, np.int64)]
    codes: list[list[Codes]] = [[np.zeros(0, np.int32)] for _ in labels]
    ordering: list[list[Cells]] = [[] for _ in orders]
    for chunk in table.chunks(labels, orders):
        numbers.append(_as_array(chunk.numbers))
        for index, interner, parts, cells in zip(
            labels, interners, codes, chunk.cells, strict=False
        ):
            try:
                parts.append(interner(cells))
            except TypeError as error:
                row = next((row for row, cell in enumerate(cells) if cell.__hash__ is None), 0)
                raise FormatError(
                    f"{_place(table, chunk.numbers[row])}: the column "
                    f"{quoted(table.names[index])} holds a value that cannot be a name ({error})"
                ) from error
        for kept, cells in zip(ordering, chunk.cells[len(labels) :], strict=True):
            kept.append(cells)
    columns = {
        index: _column(table, index, interner.values, np.concatenate(parts))
        for index, interner, parts in zip(labels, interners, codes, strict=True)
    }
    whole = [kept[0] if len(kept) == 1 else list(chain.from_iterable(kept)) for kept in ordering]
    return np.concatenate(numbers), columns, whole


def _column(table: Table, index: int, cells: list[Label], codes: Codes) -> Column:
    """Cells that differ, such as in the spaces around them, may be one label."""
    interner = Interner()
    merged = interner([None if is_blank(cell) else table.label(cell) for cell in cells])
    return Column(table.names[index], interner.values, merged[codes])


def _as_array(numbers: Sequence[int]) -> Indices:
    if isinstance(numbers, range):
        return np.arange(numbers.start, numbers.stop)
    return np.array(numbers, np.int64)


def _taken(cells: Cells, kept: Flags) -> Cells:
    return cells[kept] if isinstance(cells, np.ndarray) else list(compress(cells, kept.tolist()))


def _place(table: Table, number: int) -> str:
    return f"{table.name}, {table.row} {number}"
