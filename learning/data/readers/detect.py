"""Tell the layout of a text from its name and its first lines.

A file that nearly fits a counted layout is given that layout, whose reader then names the faulty
line. Where two layouts are both likely, the error asks the user to name one.
"""

import re
from collections.abc import Iterator
from itertools import islice

from automata.alphabet import UNKNOWN
from automata.names import SEPARATORS, split_names
from learning.data.readers.counted import number_or_name, parse_header, without_attributes
from learning.data.readers.labels import spelling
from learning.data.readers.names import EMPTY_WORD, format_argument
from learning.data.readers.request import Request
from learning.data.readers.text import InputText

_LINES_EXAMINED = 200  # enough for a chance fit to be unlikely
_MOST_LINES_SEARCHED = 1_000_000  # lines searched for one that tells the two counted layouts apart
_COUNTED = ("pautomac", "abbadingo")  # by the number of fields before the length
_SUFFIXES = {".csv": "csv", ".tsv": "csv", ".jsonl": "jsonl", ".ndjson": "jsonl", ".json": "jsonl"}
_MOST_TITLE_LINES = 10
# Python's lists count too, so that they are refused as JSON rather than cut at their spaces.
_JSON_START = re.compile(r"""[\[\], ]*((\{ *)?["']|-?[0-9][0-9.]* *([,\]]|$))""")
_QUOTED = re.compile(r'"[^"]*"')
_TIME = re.compile(r"\d{4}[-/]\d\d[-/]\d\d|\d\d?[./]\d\d?[./]\d{4}|\d:\d\d:\d\d")
_LETTERS = re.compile(r"(?<![\w:])[^\W\d]")
_SPACE_IN_CELL = re.compile(r"\w\w \w|\w \w\w")


def detect(text: InputText, request: Request) -> str:
    """The format's name."""
    head = list(filter(None, (line.strip(SEPARATORS) for line in text.head().lines())))
    lines, suffix = head[:_LINES_EXAMINED], text.data.suffix
    if suffix == ".json" and len(lines) == 1 and re.match(r'\[ *"', lines[0]):
        raise text.error(
            None,
            ("a list of strings may be one word or many; pass ", format_argument("jsonl")),
            " if it is one, and otherwise write each word as a list",
        )
    if suffix in _SUFFIXES:
        return _SUFFIXES[suffix]
    if _is_json(lines):
        return "jsonl"
    if request.names_columns:
        return "csv"
    if all(map(_QUOTED.fullmatch, lines)) and set(lines) != {EMPTY_WORD}:
        return _quoted_words(text, lines)
    known = {spelling(label) for label in request.alphabet or () if label is not UNKNOWN}
    known |= request.missing.spellings if known else set()
    if known and len(lines) == 1 and " " in lines[0] and known.issuperset(split_names(lines[0])):
        return "characters" if " " in known else "tokens"  # one word, not a header alone
    if layout := _counted_layout(text, lines) or (known and _layout_by_alphabet(lines, known)):
        return layout
    return "csv" if _is_table(lines) else _tokens_or_characters(_varied_lines(text, head))


def _is_json(lines: list[str]) -> bool:
    # Words of brackets alone, such as `[[]]`, are JSON only by accident.
    first_with_labels = next((line for line in lines if line.strip("[], ")), "")
    return lines[0][0] in "[{" and bool(_JSON_START.match(first_with_labels))


def _quoted_words(text: InputText, lines: list[str]) -> str:
    """Each line is a JSON string, or the one cell of an exported row."""
    if any(" " in line for line in lines):
        raise text.error(
            None,
            ("every line is in quotation marks; remove them, or pass ", format_argument("jsonl")),
            (" if each character between them is a label, or ", format_argument("tokens")),
            " if they belong to the labels",
        )
    return "jsonl"


def _counted_layout(text: InputText, lines: list[str]) -> str | None:
    header = parse_header(lines[0])
    rows = [split_names(without_attributes(line)) for line in lines[1:]]
    fits = [sum(_fits(row, skip) for row in rows) for skip in (0, 1)]
    skip = int(fits[1] > fits[0])
    layout, fitting = _COUNTED[skip], fits[skip]
    if header is None:
        return layout if _lacks_header(lines, rows, skip) else None
    n_words, n_labels = header
    if rows and min(fits) == len(rows):
        return _pautomac_or_abbadingo(text)
    if fitting >= max(3, 0.6 * len(rows)) or (n_words and n_labels and fitting == len(rows)):
        return layout
    if n_words == len(rows) and 2 * fitting >= len(rows):
        return layout
    # Few lines fit, so the rest must be right: only lengths are wrong, or the last line is cut.
    for skip, layout in enumerate(_COUNTED):
        missing = [_n_symbols_lacking(row[skip:], n_labels) for row in rows]
        if None not in missing and (
            n_words == len(rows)
            or (n_words > len(rows) == fits[skip] + 1 and (missing[-1] or 0) > 0)
        ):
            return layout
    return None


def _lacks_header(lines: list[str], rows: list[list[str]], skip: int) -> bool:
    """Whether `rows`, the lines after the first, are counted, with the header lost or lower."""
    fitting = [_fits(row, skip) for row in rows]
    titled = any(map(str.isalpha, lines[0]))
    for at, header in enumerate(map(parse_header, lines[1:_MOST_TITLE_LINES]), 1):
        if titled and header and 1 < header[0] == len(rows) - at and all(fitting[at:]):
            return True
    varied = len(set(map(len, rows))) >= 3
    return varied and sum(fitting) >= max(4, 0.9 * len(rows))


def _fits(row: list[str], skip: int) -> bool:
    return row[skip : skip + 1] == [str(len(row) - skip - 1)]


def _n_symbols_lacking(row: list[str], n_labels: int) -> int | None:
    """How many symbols a row lacks, if it is a length and then symbols of the alphabet."""
    length, *symbols = map(number_or_name, row or ["1"])
    numbers = [symbol for symbol in symbols if isinstance(symbol, int)]
    valid = max(numbers, default=0) < n_labels
    return length - len(symbols) if valid and isinstance(length, int) else None


def _pautomac_or_abbadingo(text: InputText) -> str:
    for row in islice(_previewed_rows(text), 1, _MOST_LINES_SEARCHED):
        if not (_fits(row, 0) and _fits(row, 1)):
            return "abbadingo" if _fits(row, 1) else "pautomac"
    raise text.error(
        None,
        "every line fits both counted layouts; pass ",
        (format_argument("pautomac"), " or ", format_argument("abbadingo")),
    )


def _previewed_rows(text: InputText) -> Iterator[list[str]]:
    for block in text.preview():
        yield from filter(None, map(split_names, without_attributes(block.text).split("\n")))


def _layout_by_alphabet(lines: list[str], known: set[str]) -> str | None:
    """The plain layout under which more of the lines hold only `known` labels."""
    tokens = sum(known.issuperset(split_names(line)) for line in lines)
    characters = sum(known.issuperset(line) for line in lines)
    if tokens != characters:
        return "tokens" if tokens > characters else "characters"
    if any(len(label) > 1 for label in known) and not _is_table(lines):
        return "tokens"
    return "characters" if " " in known else None


def _is_table(lines: list[str]) -> bool:
    """Whether the lines are rows of cells, not words with punctuation or with tabs for spaces."""
    names, *rows = (line.split("\t") for line in lines)
    # Where tabs part the labels of most lines, a space may be inside a label.
    spaced = [line for line in lines if len(split_names(line)) > 1]
    tabbed = sum("\t" in line for line in spaced)
    if tabbed >= max(2, 0.75 * len(spaced)) and any(map(_SPACE_IN_CELL.search, spaced)):
        return True
    # A label may be a time, but not on every line and beside other things.
    timed = sum(bool(_TIME.search(line) and _LETTERS.search(line)) for line in lines)
    if timed >= max(2, 0.6 * len(lines)) or _has_columns(lines):
        return True
    if len(names) > 1 and len(rows) > 1 and all(len(row) == len(names) for row in rows):
        return all(set(names).isdisjoint(row) for row in rows)
    for separator in ",;|":
        inside = re.compile(rf'[\w"][{separator}]+ ?[\w"]')
        split = [line for line in lines if inside.search(line)]
        if len(split) >= 2 and 2 * len(split) > len(lines):
            regular = len({line.count(separator) for line in split[-20:]}) == 1
            prose = any(" " in line.replace(f"{separator} ", "") for line in split)
            if not prose or (regular and len(split) >= 0.9 * len(lines)):
                return True
    return False


def _has_columns(lines: list[str]) -> bool:
    """Whether each place in a line has values of its own, with cases in the first."""
    rows = list(map(split_names, lines))
    if len(rows) < 4 or len(set(map(len, rows))) > 1 or len(rows[0]) < 2:
        return False
    header, *columns = set(rows[0]), *map(set, zip(*rows[1:], strict=True))
    values = set[str]().union(*columns)
    apart = len(values) == sum(map(len, columns)) and 1 < len(columns[0]) < len(rows) - 1
    return apart and ("\t" in lines[0] or header.isdisjoint(values))


def _varied_lines(text: InputText, head: list[str]) -> list[str]:
    """`head`; or, if it mostly repeats itself with no space, distinct lines from further on.

    A sorted file of tokens may begin with thousands of words that have only one.
    """
    distinct = dict.fromkeys(head)
    spaced = sum(" " in line for line in head)
    if text.data.may_wait or 10 * max(len(distinct), spaced) > len(head):
        return head
    lines = (line.strip(SEPARATORS) for block in text.preview() for line in block.lines())
    for line in filter(None, islice(lines, _MOST_LINES_SEARCHED)):
        distinct[line] = None
        if 10 * len(distinct) > len(head):
            break
    return list(distinct)


def _tokens_or_characters(lines: list[str]) -> str:
    rows = [split_names(line) for line in lines]
    spaced = sum(len(row) > 1 for row in rows)
    tokens = {token for row in rows for token in row}
    # A list of words with a stray space is read as characters, and the reader names that line.
    many = 10 * spaced <= len(rows) and len(tokens) > 2 * len(set("".join(tokens)))
    unrepeated = 4 * spaced <= len(rows) and len(tokens) == sum(map(len, rows))
    stray = many or (unrepeated and max(map(len, tokens)) > 1)
    return "tokens" if spaced and not stray else "characters"
