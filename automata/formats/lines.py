"""A text file as lines of fields, read a column at a time. Linear in its length."""

import re
import reprlib
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cached_property
from itertools import filterfalse

import numpy as np
from numpy.typing import NDArray

from automata.arrays import Floats, Indices, ranges
from automata.errors import FormatError, Message
from automata.names import SEPARATORS

_MOST_DIGITS = 18
_AS_SPACES = bytes.maketrans(SEPARATORS.encode(), b" " * len(SEPARATORS))
_IN_NUMBERS = b"0123456789+-.EeIiFfNnTtYy "

# int() and float() alone would also take "1_0", "nan" and digits of other scripts.
INDEX = re.compile(f"[0-9]{{1,{_MOST_DIGITS}}}")
NUMBER = re.compile(r"[-+]?(?:(?:\d+(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?|inf(?:inity)?)", re.I | re.A)


class Lines:
    """The lines that are not blank, split into names; each of `marks` is a field too.

    Attributes:
        numbers: Of each line, from 1.
        firsts: The place of the first field of each line.
        sizes: How many fields each line has.
    """

    def __init__(self, text: str, marks: str = "") -> None:
        self._text = text
        for mark in marks:
            text = text.replace(mark, f" {mark} ")
        data = f"\n{text}\n".encode(errors="surrogatepass")
        self._bytes = np.frombuffer(data.translate(_AS_SPACES), np.uint8)
        blank = self._bytes == ord(" ")
        self._starts, self._ends = (np.flatnonzero(blank[:-1] != blank[1:]) + 1).reshape(-1, 2).T
        breaks = np.flatnonzero(np.frombuffer(data, np.uint8) == ord("\n"))
        bounds = np.searchsorted(self._starts, breaks)
        sizes = np.diff(bounds)
        used = np.flatnonzero(sizes)
        self.numbers, self.firsts, self.sizes = used + 1, bounds[used], sizes[used]

    @cached_property
    def fields(self) -> NDArray[np.object_]:
        """All the fields of the text. The methods take places in this array."""
        return np.fromiter(filter(None, _split(self._bytes)), object, len(self._starts))

    def text(self, row: int) -> str:
        """What stands on one of the lines, by its place among them."""
        number = int(self.numbers[row])
        return self._text.split("\n", number)[number - 1].strip(SEPARATORS)

    def words(self, places: Indices) -> list[str]:
        """The fields as a list."""
        return _split(self._spelt(places))

    def require(
        self, places: Indices, test: Callable[[str], object], fault: str, *advice: Message
    ) -> None:
        """Refuse the first field that fails `test`. It is put in the braces of `fault`."""
        words = self.words(places)
        for word in filterfalse(test, words):
            row = np.searchsorted(self.firsts, places[words.index(word)], side="right") - 1
            raise FormatError(
                f"line {self.numbers[row]}: {fault.format(reprlib.repr(word))}", advice
            )

    def indices(self, places: Indices, what: str) -> Indices:
        """States or symbols: whole numbers that are not negative and fit in 64 bits."""
        starts, ends = self._starts[places], self._ends[places]
        numbers, longest = np.zeros(len(places), np.int64), int((ends - starts).max(initial=0))
        for back in range(longest, 0, -1):
            digits = self._bytes[np.maximum(ends - back, starts)] - ord("0")
            digits *= ends - back >= starts
            if longest > _MOST_DIGITS or digits.max() > 9:
                fault = f"the {what} {{}} is not a whole number of 1 to {_MOST_DIGITS} digits"
                self.require(places, INDEX.fullmatch, fault)
            numbers = 10 * numbers + digits
        return numbers

    def floats(self, places: Indices) -> Floats:
        """Decimal numbers or infinities, as C would read them."""
        spelt = self._spelt(places)
        # Of these characters, `float` takes only a `NUMBER`. The slow pattern just places a fault.
        if not spelt.tobytes().translate(None, _IN_NUMBERS):
            with suppress(ValueError):
                return np.array(_split(spelt), np.float64)
        self.require(places, NUMBER.fullmatch, "{} is not a number such as 0.25")
        return np.array(_split(spelt), np.float64)

    def looked_up(self, places: Indices, table: Mapping[str, int], what: str) -> Indices:
        """The number that `table` gives to each field."""
        try:
            return np.fromiter(map(table.__getitem__, self.words(places)), np.int64, len(places))
        except KeyError:
            self.require(places, table.__contains__, f"{{}} is not in {what}")
            raise

    def _spelt(self, places: Indices) -> NDArray[np.uint8]:
        """The bytes of some fields, each followed by a space."""
        starts = self._starts[places]
        return self._bytes[ranges(starts, self._ends[places] + 1 - starts)]


def _split(spelt: NDArray[np.uint8]) -> list[str]:
    return spelt.tobytes().decode(errors="surrogatepass").split(" ")[:-1]
