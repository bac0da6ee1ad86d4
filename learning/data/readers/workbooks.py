"""Workbooks (xlsx, xlsb, xls and ods), through Calamine.

A sheet has no column types and holds every number as a float, so labels and ids are the text that
its CSV would hold. Numbers and dates order events by their values. A sheet is read whole.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

from automata.errors import Argument, FormatError, import_extra
from learning.data.readers.columns import MOST_TITLE_ROWS, header_rank, mentioned
from learning.data.readers.labels import is_blank, trimmed
from learning.data.readers.names import OR_ROWS
from learning.data.readers.request import Request
from learning.data.readers.signatures import check_workbook
from learning.data.readers.sources import Input
from learning.data.readers.tables import Chunk, Table
from learning.data.readers.text import InputText, quoted

if TYPE_CHECKING:
    from python_calamine import CalamineSheet, CalamineWorkbook


class _Sheet(NamedTuple):
    cells: "CalamineSheet"
    merged: list[tuple[tuple[int, int], tuple[int, int]]]
    """The first and last corner of each block of merged cells."""

    def rows(self, first: int) -> list[list[Any]]:
        """The rows from the index `first`. Each cell of a merged block has the block's value."""
        rows: list[list[Any]] = self.cells.to_python(skip_empty_area=False)
        for (top, left), (bottom, right) in self.merged:
            if first <= top < len(rows) and left < len(rows[top]):
                width = len(rows[top][left : right + 1])
                for row in rows[top : bottom + 1]:
                    row[left : left + width] = [rows[top][left]] * width
        return rows[first:]

    def header(self, wanted: set[str]) -> tuple[tuple[int, int], int, list[str]]:
        """The rank, index and cells of the first row that holds most of `wanted`."""
        first = (self.cells.start or (0, 0))[0]
        top = self.cells.to_python(skip_empty_area=False, nrows=first + MOST_TITLE_ROWS)
        texts = [list(map(_text, row)) for row in top[first:]]
        ranked = [(header_rank(row, wanted), at, row) for at, row in enumerate(texts, first)]
        return max(ranked, key=lambda candidate: candidate[0])


def read_workbook(text: InputText, request: Request) -> Table:
    """The table of the one sheet that has the named columns."""
    data, wanted = text.data, mentioned(request)
    with _sheets(data, request) as sheets:
        headers = [sheet.header(wanted) for sheet in sheets]
    most = max(rank[0] for rank, _, _ in headers)
    best = [at for at, (rank, _, _) in enumerate(headers) if rank[0] == most]
    if most and len(best) > 1:
        raise _which_sheet(data, [sheets[at] for at in best], "have these columns")
    chosen = max(best, key=lambda at: headers[at][0])
    sheet, (_, index, names) = sheets[chosen], headers[chosen]
    name = f"{data.name}, sheet {quoted(sheet.cells.name)}"
    return Table(name, names, partial(_chunks, data, sheet, index + 1), "row", _text, OR_ROWS)


def workbook_rows(data: Input, request: Request) -> list[list[str]]:
    """The text of the one sheet, from its first row and column that hold any."""
    with _sheets(data, request) as sheets:
        if len(sheets) > 1:
            raise _which_sheet(data, sheets, "hold cells")
    _check_computed(data, sheets[0], 0, None)
    top, left = sheets[0].cells.start or (0, 0)
    return [list(map(_text, row[left:])) for row in sheets[0].rows(top)]


def _chunks(
    data: Input, sheet: _Sheet, first: int, labels: list[int], orders: list[int]
) -> Iterator[Chunk]:
    _check_computed(data, sheet, first, {*labels, *orders})
    numbered = enumerate(sheet.rows(first), first + 1)
    rows = {number: row for number, row in numbered if not all(map(is_blank, row))}
    # As text at once, since True equals 1.
    texts = [[_text(row[at]) for row in rows.values()] for at in labels]
    yield Chunk(
        list(rows), [*texts, *([_whole(row[at]) for row in rows.values()] for at in orders)]
    )


def _check_computed(data: Input, sheet: _Sheet, first: int, columns: set[int] | None) -> None:
    """Refuse a formula without a value, from the row `first` on, in these columns or in any."""
    from learning.data.readers.formulas import uncomputed_cells

    for row, column, name in uncomputed_cells(data, sheet.cells.name):
        if row >= first and (columns is None or column in columns):
            raise FormatError(
                f"{data.name}, sheet {quoted(sheet.cells.name)}, cell {name}: the formula was "
                "saved without its value; open the workbook in a spreadsheet program and save it"
            )


@contextmanager
def _sheets(data: Input, request: Request) -> Iterator[list[_Sheet]]:
    """The sheet that is asked for, or else the visible ones that hold cells."""
    check_workbook(data)
    calamine = import_extra("python_calamine", "tables")
    try:
        with calamine.CalamineWorkbook.from_filelike(data.seekable_file()) as book:
            names = [
                sheet.name
                for sheet in book.sheets_metadata
                if sheet.typ == calamine.SheetTypeEnum.WorkSheet
                and sheet.visible == calamine.SheetVisibleEnum.Visible
            ]
            if request.sheet is not None:
                names = [_named(data, book, request.sheet)]
            sheets = []
            for name in names:
                try:
                    cells = book.get_sheet_by_name(name, load_merged_cells=True)
                    sheets.append(_Sheet(cells, cells.merged_cell_ranges))
                except calamine.MergedCellsNotSupported:
                    sheets.append(_Sheet(book.get_sheet_by_name(name, load_merged_cells=False), []))
            if not (sheets := [sheet for sheet in sheets if sheet.cells.start is not None]):
                raise FormatError(f"{data.name}: it is empty")
            yield sheets
    except (calamine.CalamineError, OSError) as error:
        raise FormatError(f"cannot read {data.name} as a workbook: {error}") from error


def _named(data: Input, book: "CalamineWorkbook", wanted: str) -> str:
    for name in book.sheet_names:
        if name.strip().casefold() == str(wanted).strip().casefold():
            return name
    listed = ", ".join(map(quoted, book.sheet_names))
    raise FormatError(f"{data.name}: there is no sheet {quoted(wanted)}; the sheets are {listed}")


def _which_sheet(data: Input, sheets: list[_Sheet], what: str) -> FormatError:
    listed = ", ".join(quoted(sheet.cells.name) for sheet in sheets)
    cause = f"{data.name}: the sheets {listed} all {what}"
    return FormatError(cause, "; choose one with ", Argument("sheet"))


def _whole(cell: object) -> object:
    return int(cell) if isinstance(cell, float) and cell.is_integer() else cell


def _text(cell: object) -> str:
    if isinstance(cell, bool):
        return str(cell).upper()
    return trimmed(str(_whole(cell)))
