"""A delimited file or a sheet with no header: a word a row, and a label or a gap in each cell."""

import re
from collections.abc import Iterator

from learning.data.readers.batches import Batch
from learning.data.readers.delimited import DELIMITERS, Records
from learning.data.readers.plain import word_blocks
from learning.data.readers.request import Request
from learning.data.readers.signatures import is_workbook
from learning.data.readers.text import InputText
from learning.data.readers.wide import read_cells
from learning.data.readers.workbooks import workbook_rows

_EXCEL_SEPARATOR = re.compile(f"sep=([{DELIMITERS}])[{DELIMITERS}]*$", re.MULTILINE)
_QUOTED = re.compile(r'"[^"\n]*"')


def read_rows(text: InputText, request: Request) -> Iterator[Batch]:
    """Each cell is a label or a gap; there is no header."""
    if is_workbook(text.data):
        return read_cells([workbook_rows(text.data, request)], request.missing)
    head = text.head().text
    declared = _EXCEL_SEPARATOR.match(head)
    delimiter = declared[1] if declared else _delimiter(head)
    records = Records(text, word_blocks(text), delimiter, skip=bool(declared))
    return read_cells((rows for _, rows in records), request.missing)


def _delimiter(head: str) -> str:
    """The delimiter whose distinct cells are shortest in total, since true labels repeat.

    The candidates are the most frequent delimiter, and any that is in most lines.
    """
    lines = [line for line in _QUOTED.sub(_masked, head).split("\n") if line.strip()]
    commonest = max(DELIMITERS, key="".join(lines).count)
    usual = [own for own in DELIMITERS if 2 * sum(own in line for line in lines) > len(lines)]

    def size(mark: str) -> int:
        return sum(map(len, {cell.strip() for line in lines for cell in line.split(mark)}))

    return min([commonest, *usual], key=size)


def _masked(quoted_cell: re.Match[str]) -> str:
    return re.sub(f"[{DELIMITERS}]", " ", quoted_cell[0])
