"""Read a sample from a file, a table or an array."""

from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple, cast

import numpy as np
from numpy.typing import ArrayLike

from automata.alphabet import Alphabet, Label
from automata.errors import InvalidSetting
from automata.settings import check_choice
from learning.readers.arrays import read_joined
from learning.readers.batches import Batch, joined, to_sample
from learning.readers.counted import read_counted
from learning.readers.detect import detect
from learning.readers.events import Columns, Table, read_frame, read_log
from learning.readers.jsonl import read_jsonl, read_jsonl_log
from learning.readers.names import FORMATS
from learning.readers.plain import read_characters, read_rows, read_tokens
from learning.readers.text import Source, Text, opened
from learning.sample import Sample


class Reading(NamedTuple):
    """A file's sample, and the format that it was read in."""

    sample: Sample
    format: str


def read_sample(
    source: Source | Table | ArrayLike,
    format: str | None = None,
    *,
    case: Label = None,
    symbol: Label = None,
    order: Label = None,
    dates: str | None = None,
    lengths: ArrayLike | None = None,
    alphabet: Iterable[Label] | None = None,
    finished: bool = True,
    encoding: str = "utf-8",
) -> Sample:
    """Read words, in the order of the file.

    Args:
        source: A path, "-" for standard input, or an open file, any of which may be gzipped; a data
            frame of events; or hmmlearn's `X`.
        format: "tokens", "characters" or "rows" for one word a line; "pautomac", "spice" or
            "abbadingo"; "jsonl"; "csv" for an event log. By default it is told from the file.
        case: The column of an event log that says which word an event belongs to.
        symbol: The column that holds the event's label.
        order: The column of numbers, dates or times that orders a case. By default, the rows do.
        dates: "day-first", "month-first" or "year-first". Needed only if it changes the order.
        lengths: hmmlearn's `lengths`, which cut `X` into words.
        alphabet: The labels of the model that the words are for. A label written like one of them
            is read as it (`"0"` as `0`), and they settle tokens against characters. The sample's
            alphabet is these, then any others that occur.
        finished: False if the words are prefixes, or cases that are still open.
        encoding: The file's text encoding.

    Returns:
        The words, with their ids and classes if the format has them. Labels are `int` in a counted
        format whose symbols are all numbers, keep their type in JSON, frames and arrays, and are
        `str` otherwise.

    Raises:
        FormatError: The file cannot be read, or could be read in two ways. The line is named.

    Examples:
        >>> import io
        >>> list(read_sample(io.StringIO("3 2\\n2 0 1\\n0\\n1 1\\n")))
        [(0, 1), (), (1,)]
        >>> log = {"visit": [7, 8, 7], "page": ["home", "home", "cart"]}
        >>> list(read_sample(log, case="visit", symbol="page"))
        [('home', 'cart'), ('home',)]
    """
    check_choice("finished", finished, (True, False))
    columns = Columns(case, symbol, order, dates)
    known = None if alphabet is None else Alphabet(alphabet)
    if lengths is not None or isinstance(source, np.ndarray):
        if format is not None:
            raise InvalidSetting("X has no format; give its lengths by name, as lengths=")
        _refuse("X and lengths", case=case, symbol=symbol, order=order)
        return to_sample(read_joined(cast(ArrayLike, source), lengths), known, finished)
    if isinstance(source, Mapping) or hasattr(source, "columns"):
        _refuse("a table", format=format)
        return to_sample(read_frame(cast(Table, source), columns), known, finished)
    with opened(cast(Source, source), encoding) as text:
        return read_text(text, format, columns, known, finished).sample


def read_text(
    text: Text, format: str | None, columns: Columns, alphabet: Alphabet | None, finished: bool
) -> Reading:
    """All the words of an open text."""
    format, batches = read_batches(text, format, columns, alphabet)
    whole = joined(batches)
    if not len(whole.words):
        raise text.error(None, "it holds no words")
    return Reading(to_sample(whole, alphabet, finished), format)


def read_batches(
    text: Text, format: str | None, columns: Columns, alphabet: Alphabet | None
) -> tuple[str, Iterator[Batch]]:
    """The format, and the words a block at a time; an event log comes in one batch."""
    guessed = format is None
    if format is None:
        format = detect(text, alphabet, columns=bool(columns.named))
    check_choice("format", format, FORMATS)
    if format == "csv":
        return format, iter([read_log(text, columns)])
    if format == "jsonl":
        return format, iter([read_jsonl_log(text, columns)]) if columns.named else read_jsonl(text)
    _refuse(f'the format "{format}"', case=columns.case, symbol=columns.symbol, order=columns.order)
    if format == "characters":
        return format, read_characters(text, guessed=guessed and alphabet is None)
    if format in ("tokens", "rows"):
        return format, read_tokens(text) if format == "tokens" else read_rows(text)
    return format, read_counted(text, classes=format == "abbadingo", guessed=guessed)


def _refuse(what: str, **options: object) -> None:
    for name, value in options.items():
        if value is not None:
            raise InvalidSetting(f"{name} does not apply to {what}")
