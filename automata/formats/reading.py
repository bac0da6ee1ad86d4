"""A text file as lines of fields, read a whole column at a time.

Linear in its bytes, with no Python object for each field. A column that holds anything unusual is
read again field by field, which finds the line of a fault.
"""

import re
import reprlib
from collections.abc import Mapping
from contextlib import suppress

import numpy as np
from numpy.typing import NDArray

from automata.arrays import Flags, Floats, Indices
from automata.errors import FormatError

# float() alone would also take "1_0", "nan" and digits of other scripts.
_NUMBER = re.compile(r"[-+]?(?:(?:\d+(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?|inf(?:inity)?)", re.I | re.A)
_NUMBER_BYTES = b"+-.0123456789eEInfity\0"
_MOST_DIGITS = 18
_BLOCK = 1 << 17  # bytes at a time, so that the work stays in the processor's cache
_WIDEST = 64  # bytes of a field in a column of fixed width


class Lines:
    """The lines that are not blank, split at spaces and tabs; each of `marks` is a field too.

    Fields are known by their place among all the fields of the text.

    Attributes:
        numbers: Of each line, from 1.
        firsts: The first field of each line.
        sizes: How many fields each line has.
    """

    def __init__(self, text: str, marks: bytes = b"") -> None:
        self._data = b"".join([b"\n", text.encode(), b"\n", b" " * _WIDEST])
        self._bytes = np.frombuffer(self._data, np.uint8)
        blocks = (_bounds(self._bytes, at, marks) for at in range(0, len(self._data), _BLOCK))
        self._starts, self._ends, breaks = map(np.concatenate, zip(*blocks, strict=True))
        firsts = np.searchsorted(self._starts, breaks)
        sizes = np.diff(firsts)
        used = np.flatnonzero(sizes)
        self.numbers, self.firsts, self.sizes = used + 1, firsts[used], sizes[used]

    def text(self, line: int) -> str:
        """What stands on one of the lines, by its place among them."""
        first = self.firsts[line]
        return self._data[self._starts[first] : self._ends[first + self.sizes[line] - 1]].decode()

    def words(self, fields: Indices) -> list[str]:
        """The fields as text."""
        spans = zip(self._starts[fields].tolist(), self._ends[fields].tolist(), strict=True)
        return [self._data[start:end].decode() for start, end in spans]

    def line_of(self, fields: Indices) -> Indices:
        """The number of the line on which each field stands."""
        return self.numbers[np.searchsorted(self.firsts, fields, side="right") - 1]

    def open_with(self, fields: Indices, character: str) -> Flags:
        """Which fields begin with an ASCII character."""
        return np.asarray(self._bytes[self._starts[fields]] == ord(character))

    def are_same(self, left: Indices, right: Indices) -> bool:
        """Whether two columns hold the same text."""
        ours, theirs = self._column(left), self._column(right)
        if ours is None or theirs is None:
            return self.words(left) == self.words(right)
        return np.array_equal(ours, theirs)

    def indices(self, fields: Indices, what: str) -> Indices:
        """`read_index` of each field."""
        starts, ends = self._starts[fields], self._ends[fields]
        width = int((ends - starts).max(initial=0))
        values, valid = np.zeros(len(fields), np.int64), width <= _MOST_DIGITS
        for back in range(width if valid else 0, 0, -1):
            places = ends - back
            digits = (self._bytes.take(places, mode="clip") - ord("0")) * (places >= starts)
            valid &= bool(digits.max() <= 9)
            values *= 10
            values += digits
        if not valid:
            for word, line in self._listed(fields):
                read_index(word, what, line)
        return values

    def floats(self, fields: Indices) -> Floats:
        """`read_number` of each field."""
        column = self._column(fields)
        if column is not None and not column.tobytes().translate(None, _NUMBER_BYTES):
            with suppress(ValueError):
                return column.astype(np.float64)
        return np.array([read_number(word, line) for word, line in self._listed(fields)])

    def looked_up(self, fields: Indices, table: Mapping[str, int], what: str) -> Indices:
        """The number that `table` gives to each field."""
        if (column := self._column(fields)) is not None:
            width = column.itemsize
            known = {
                key: number
                for name, number in table.items()
                if len(key := name.encode()) <= width and b"\0" not in key
            }
            names = np.array([b"", *known], column.dtype)
            # Integers are compared several times faster than strings.
            keys, wanted = (
                each.view(np.uint64) if width == 8 else each for each in (names, column)
            )
            order = np.argsort(keys)
            found = order.take(np.searchsorted(keys[order], wanted), mode="clip")
            if np.array_equal(keys[found], wanted):
                return np.array([0, *known.values()], np.int64)[found]
        listed = self._listed(fields)
        for word, line in listed:
            if word not in table:
                raise FormatError(f"line {line}: {reprlib.repr(word)} is not in {what}")
        return np.array([table[word] for word, _ in listed], np.int64)

    def _listed(self, fields: Indices) -> list[tuple[str, int]]:
        return list(zip(self.words(fields), self.line_of(fields).tolist(), strict=True))

    def _column(self, fields: Indices) -> NDArray[np.bytes_] | None:
        """The fields, padded with NULs to a multiple of 8 bytes; None if that would not serve."""
        starts = self._starts[fields]
        lengths = self._ends[fields] - starts
        width = -(-int(lengths.max(initial=1)) // 8) * 8
        if width > _WIDEST or b"\0" in self._data:
            return None
        shape = (len(self._data) - width + 1,)
        column: NDArray[np.bytes_] = np.ndarray(shape, f"S{width}", self._data, strides=(1,))[
            starts
        ]
        masks = np.tri(width + 1, width, -1, np.uint8) * np.uint8(255)
        column.view(np.uint8)[:] &= masks.take(lengths, axis=0).ravel()
        return column


def _bounds(data: NDArray[np.uint8], first: int, marks: bytes) -> tuple[Indices, Indices, Indices]:
    """Where fields start, where they end and where lines break, in one block of the data."""
    block = data[first : first + _BLOCK + 1]
    breaks = block == ord("\n")
    filled = joining = ~(breaks | (block == ord(" ")) | (block == ord("\t")))
    for mark in marks:
        joining = joining & (block != mark)
    joined = joining[1:] & joining[:-1]
    starts, ends = (np.flatnonzero(each ^ joined) + first + 1 for each in (filled[1:], filled[:-1]))
    return starts, ends, np.flatnonzero(breaks[:-1]) + first


def read_number(word: str, line: int) -> float:
    """A decimal number or an infinity, as C would read it."""
    if not _NUMBER.fullmatch(word):
        raise FormatError(f"line {line}: {reprlib.repr(word)} is not a number such as 0.25")
    return float(word)


def read_index(word: str, what: str, line: int) -> int:
    """A state or a symbol: a whole number that is not negative and fits in 64 bits."""
    if not (word.isascii() and word.isdigit() and len(word) <= _MOST_DIGITS):
        raise FormatError(
            f"line {line}: the {what} {reprlib.repr(word)} is not a whole number "
            f"of 1 to {_MOST_DIGITS} digits"
        )
    return int(word)
