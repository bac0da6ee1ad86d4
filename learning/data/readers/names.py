"""The table of sample formats, and names that readers share. Imports nothing heavy, for `--help`.

To add a format, write a function of the type `dispatch.Reader`, and add a line to `FORMATS`.
"""

from typing import NamedTuple

from automata.errors import Argument


class SampleFormat(NamedTuple):
    """What a format is called in a summary, and how it is read."""

    description: str
    reader: str
    """`module:function` in this folder. It is imported only when the format is read."""
    suffixes: tuple[str, ...] = ()
    """Those that identify the format, whatever the file's lines look like."""
    tabular: bool = False
    """Whether it always has named columns."""


FORMATS = {
    "tokens": SampleFormat("one word a line, with spaces between labels", "plain:read_tokens"),
    "characters": SampleFormat(
        "one word a line, with each character a label", "plain:read_characters"
    ),
    "rows": SampleFormat("one word a line, with each cell a label", "rows:read_rows"),
    "pautomac": SampleFormat("a PAutomaC sample", "counted:read_pautomac"),
    "spice": SampleFormat("a SPiCe sample", "counted:read_pautomac"),
    "abbadingo": SampleFormat("an Abbadingo sample", "counted:read_abbadingo"),
    "jsonl": SampleFormat("JSON Lines", "jsonl:read_jsonl"),
    "fasta": SampleFormat(
        "FASTA sequences", "fasta:read_fasta", (".fa", ".fasta", ".fna", ".faa", ".ffn", ".fas")
    ),
    "xes": SampleFormat("an XES event log", "xes:read_xes", (".xes", ".xml"), tabular=True),
    "csv": SampleFormat("CSV", "delimited:read_delimited", tabular=True),
    "parquet": SampleFormat("Parquet", "parquet:read_parquet", (".parquet",), tabular=True),
    "excel": SampleFormat("a workbook", "workbooks:read_workbook", tabular=True),
}

# The positions of the year, month and day among a date's three numbers.
DATE_ORDERS = {"day-first": (2, 1, 0), "month-first": (2, 0, 1), "year-first": (0, 1, 2)}


def format_argument(name: str) -> Argument:
    """`format="name"`, as part of a message."""
    return Argument("format", f'"{name}"')


OR_PLAIN = "; if these are plain words, pass ", format_argument("tokens")
OR_WORDS = (
    "if its text is meant as words, pass ",
    format_argument("tokens"),
    " or ",
    format_argument("characters"),
)
OR_ROWS = "; if it has no header, pass ", format_argument("rows")
BLANKS_ARE_GAPS = Argument("missing", '[""]')
EMPTY_WORD = '""'  # on a line of its own
