"""Words whose steps are rows of values, as users give them and as one array of floats.

A gap is NaN in that array, and a label is its place in its column's alphabet. Time and memory are
linear in the values.
"""

import reprlib
import warnings
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain, pairwise
from typing import Any, NamedTuple, Self, TypeAlias, cast

import numpy as np
from numpy.typing import NDArray

from automata.alphabet import MISSING, Alphabet, Label, Word, is_null, plain_label
from automata.arrays import Floats, Indices, offsets_of, ranges
from automata.engine.corpus.encoding import iterate_words
from automata.errors import InvalidSample, Message, UnknownSymbol, WordIndex

Cells: TypeAlias = NDArray[Any]
"""Numbers, or objects of any kind."""
Names: TypeAlias = tuple[str, ...] | None

_LARGEST = 1e150  # so that a sum of squares is finite
_FEW_COLUMNS = 16


@dataclass(frozen=True, eq=False)
class Series:
    """Encoded words.

    Attributes:
        values: A row for each step of each word.
        offsets: The row where each word starts, and then where the last one ends.
        weights: How many times each word counts.
        schema: For a learner, each column's name, and then a pair `(column, label)` for each label.
    """

    values: Floats
    offsets: Indices
    weights: Floats
    schema: Alphabet = field(default_factory=Alphabet)

    def __len__(self) -> int:
        return len(self.weights)

    def __getitem__(self, indices: Indices, /) -> Self:
        return self.take(indices, self.weights[indices])

    def __iter__(self) -> Iterator[Floats]:
        return iter(split_words(self.values, self.offsets))

    @cached_property
    def lengths(self) -> Indices:
        return np.diff(self.offsets)

    @property
    def total_weight(self) -> float:
        return float(self.weights.sum())

    @property
    def seen_weight(self) -> float:
        """The weight of the steps that are not all gaps."""
        seen = ~np.isnan(self.values).all(axis=1)
        return float(np.repeat(self.weights, self.lengths)[seen].sum())

    def take(self, indices: Indices, weights: Floats) -> Self:
        """The words at `indices`, with these weights."""
        lengths = self.lengths[indices]
        values = self.values.take(ranges(self.offsets[indices], lengths), axis=0)
        return replace(self, values=values, offsets=offsets_of(lengths), weights=weights)

    def cut(self, length: int) -> Self:
        """Each word in pieces of at most `length` steps, which have its weight."""
        counts = -(-self.lengths // length)
        starts = np.repeat(self.offsets[:-1], counts) + length * ranges(0 * counts, counts)
        offsets = np.append(starts, len(self.values))
        return replace(self, offsets=offsets, weights=np.repeat(self.weights, counts))


class Gathered(NamedTuple):
    """Words as one table, with their values still as they were given."""

    cells: Cells
    offsets: Indices
    weights: Floats
    names: Names

    def place(self, row: int, column: int) -> Message:
        """Where a value is, for an error."""
        word = int(self.offsets.searchsorted(row, "right")) - 1
        name = repr(self.names[column]) if self.names else str(column)
        within = f"column {name} of " if self.names or self.cells.shape[1] > 1 else ""
        return f"{within}step {row - self.offsets[word]} of the word at index ", WordIndex(word)

    def refusal(self, row: int, column: int, cause: str) -> InvalidSample:
        """The error for one value."""
        shown = reprlib.repr(plain_label(self.cells[row, column]))
        return InvalidSample(self.place(row, column), f" is {shown}, {cause}")

    def numbers(self, span: slice) -> Floats:
        """These columns as floats."""
        cells = self.cells[:, span]
        try:
            values = cells.astype(np.float64, copy=False)
        except (TypeError, ValueError, OverflowError):
            values = np.empty(cells.shape)
            for (row, column), cell in np.ndenumerate(cells):
                try:
                    values[row, column] = np.nan if _is_gap(cell) else float(cell)
                except (TypeError, ValueError, OverflowError):
                    raise self.refusal(row, span.start + column, "which is no number") from None
        if not -_LARGEST <= values.min(initial=0) <= values.max(initial=0) <= _LARGEST:
            for row, column in np.argwhere(np.abs(values) > _LARGEST)[:1]:
                cause = f"but a value must be finite, and within {_LARGEST:g}; NaN marks a gap"
                raise self.refusal(row, span.start + column, cause)
        return values

    def labels(self, column: int) -> tuple[list[Label], Indices, Indices]:
        """A column's distinct values, the first row of each, and each row's place among them.

        A gap's value is `MISSING`.
        """
        cells = self.cells[:, column]
        if cells.dtype.hasobject:
            known: dict[Label, int] = {}
            try:
                cells = np.array([known.setdefault(own, len(known)) for own in cells], np.int64)
            except TypeError:
                row = next(at for at, own in enumerate(cells) if not _is_hashable(own))
                raise self.refusal(row, column, "which cannot be a label") from None
        _, firsts, places = np.unique(cells, return_index=True, return_inverse=True)
        return list(map(_label, self.cells[firsts, column].tolist())), firsts, places

    def symbols(self, column: int, alphabet: Alphabet, unknown: str) -> Floats:
        """A column of labels as their places in `alphabet`. One outside it may come after those."""
        labels, firsts, places = self.labels(column)
        symbols = np.full(len(labels), np.nan)
        for index in firsts.argsort().tolist():
            try:
                if labels[index] is not MISSING:
                    symbols[index] = alphabet.symbol(labels[index])
            except UnknownSymbol as error:
                if unknown == "raise":
                    place = "at ", self.place(firsts[index], column), ", ", error
                    raise UnknownSymbol(place, error.label) from None
                symbols[index] = len(alphabet)
        return symbols[places]


def gather(words: object, width: int | None = None, names: Names = None) -> Gathered:
    """The rows of all the words. Each must have `width` values, or as many as the first.

    A data frame gives the columns with these `names`, or those of the first frame.
    """
    if isinstance(words, Gathered):
        return words
    check_collection(words, width)
    if isinstance(words, np.ndarray) and words.ndim == 3 and _is_plain(words) and words.size:
        parts, lengths = [words.reshape(-1, words.shape[2])], [words.shape[1]] * len(words)
        _check_width(words.shape[2], width := width or words.shape[2], 0, 0)
    elif (joined := _joined(words, width)) is not None:
        parts, lengths = joined
    else:
        parts, lengths = [], []
        for index, word in enumerate(iterate_words(cast(Iterable[Word], words))):
            if not _is_plain(word):
                if hasattr(word, "columns"):
                    word, names = _from_frame(word, names, index)
                word = _as_array(word, width, index)
            table = cast(Cells, word)
            if table.ndim != 2:
                table = _as_table(table, index)
            lengths.append(len(table))
            if len(table):
                if table.shape[1] != width:
                    _check_width(table.shape[1], width := width or table.shape[1], index, 0)
                parts.append(table)
    cells = parts[0] if len(parts) == 1 else np.concatenate(parts or [np.zeros((0, width or 0))])
    weights = np.asarray(getattr(words, "weights", np.ones(len(lengths))), np.float64)
    return Gathered(cells, offsets_of(np.array(lengths, np.int64)), weights, names)


def _joined(words: object, width: int | None) -> tuple[list[Cells], list[int]] | None:
    """The usual case, a list of arrays of numbers, without a step of Python for each."""
    if not isinstance(words, list | tuple) or len(words) < 2:
        return None
    if set(map(type, words)) == {np.ndarray}:
        with suppress(ValueError, TypeError):  # the general way says which word is at fault
            cells = np.concatenate(words)
            table = cells[:, None] if cells.ndim == 1 else cells
            if _is_plain(table) and table.size and table.shape[1:] == (width or table.shape[1],):
                return [table], list(map(len, words))
    return None


def check_collection(words: object, width: int | None = None) -> None:
    """Refuse what is more likely one word than a collection of them."""
    if type(words).__name__.endswith("GroupBy"):
        raise InvalidSample(
            "expected a collection of words, but got groups: pass "
            "[group[columns] for _, group in groups], with the columns that hold the values"
        )
    if hasattr(words, "columns"):
        raise InvalidSample(
            "expected a collection of words, but got one table: pass [table] for one word, "
            "a table for each word, or list(table.to_numpy()) if each row is a word"
        )
    if isinstance(words, np.ndarray) and words.ndim == 2:
        count, length = words.shape
        if count <= length or (width and width != length):
            return
        advice = (
            f"an array of shape {words.shape} is ambiguous: for one word with a row a step, "
            "as in hmmlearn, pass [X]; for a word in each row, pass list(X)"
        )
        if width or length < _FEW_COLUMNS:
            raise InvalidSample(advice)
        warnings.warn(f"{advice}. Each row was taken for a word", stacklevel=2)


def _is_plain(word: object) -> bool:
    return type(word) is np.ndarray and word.dtype.kind in "fiub"


def _from_frame(word: object, names: Names, index: int) -> tuple[Cells, Names]:
    import narwhals.stable.v2 as nw

    try:
        frame = nw.from_native(cast(Any, word), eager_only=True)
    except (TypeError, ValueError) as error:
        raise InvalidSample("the word at index ", WordIndex(index), f": {error}") from error
    own = tuple(frame.columns)
    if not all(isinstance(name, str) for name in own):
        return frame.to_numpy(), names
    for name in (name for name in names or () if name not in own):
        raise InvalidSample(
            "the word at index ", WordIndex(index), f" has no column {name!r}, only {list(own)}"
        )
    columns = [frame.get_column(name).to_numpy() for name in names or own]
    if not all(map(_is_plain, columns)):
        columns = [column.astype(object) for column in columns]
    return np.column_stack(columns) if columns else np.zeros((0, 0)), names or own


def _as_array(word: object, width: int | None, index: int) -> Cells:
    if not isinstance(word, Iterable) or isinstance(word, dict | set | frozenset):
        cause = f" is {reprlib.repr(plain_label(word))}, not a sequence; for one word, pass [word]"
        raise InvalidSample("the word at index ", WordIndex(index), cause)
    if isinstance(word, np.ma.MaskedArray):
        return np.where(np.ma.getmaskarray(word), cast(Any, None), word.data)
    steps = np.asarray(word) if hasattr(word, "__array__") else list(word)
    # Rows that differ in length give no array, and the loop below names the first that does.
    with suppress(ValueError):
        array = np.asarray(steps)
        if (
            _is_plain(array)
            and (array.ndim == 1 or not len(steps) or _is_row(steps[0], width))
            and array.ndim < 3
        ):
            return array
    if isinstance(steps, np.ndarray) and steps.ndim != 1:
        return steps.astype(object)
    rows = [tuple(own) if _is_row(own, width) else (own,) for own in steps]
    whole = [len(row) != 1 or not _is_gap(row[0]) for row in rows]
    width = width or next((len(row) for row, own in zip(rows, whole, strict=True) if own), 1)
    for step, row in enumerate(rows):
        if whole[step] or _is_row(steps[step], width):
            _check_width(len(row), width, index, step)
        else:
            rows[step] = (None,) * width
    return np.fromiter(chain.from_iterable(rows), object).reshape(len(rows), width)


def _is_row(step: object, width: int | None) -> bool:
    """Where there is one column, a longer tuple is a label."""
    if isinstance(step, tuple):
        return width != 1 or len(step) == 1
    return isinstance(step, list) or getattr(step, "ndim", 0) > 0


def _as_table(array: Cells, index: int) -> Cells:
    if array.ndim != 1:
        cause = f" has shape {array.shape}, but a word has a row of values for each step"
        raise InvalidSample("the word at index ", WordIndex(index), cause)
    return array[:, None]


def _check_width(found: int, width: int, index: int, step: int) -> None:
    if found != width or not found:
        cause = f" has {found} value{'s' * (found != 1)}, not {width or 'one or more'}"
        raise InvalidSample(f"step {step} of the word at index ", WordIndex(index), cause)


def _is_gap(cell: Label) -> bool:
    return cell is MISSING or is_null(cell)


def _is_hashable(cell: object) -> bool:
    try:
        hash(cell)
    except TypeError:
        return False
    return True


def _label(cell: Label) -> Label:
    """An array of floats holds whole labels beside real numbers or gaps."""
    cell = MISSING if _is_gap(cell) else plain_label(cell)
    return int(cell) if isinstance(cell, float) and cell.is_integer() else cell


def split_words(rows: Cells, offsets: Indices) -> list[Cells]:
    """The rows of each word."""
    return [rows[first:end] for first, end in pairwise(offsets.tolist())]
