"""Lines of numbers and names as bytes, written a whole column at a time.

A column is an array of four-byte cells, indexed [cell, line] and padded with NULs, which are
dropped once the columns stand side by side. Linear in the bytes, with no Python object a field.
"""

from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from automata.arrays import Flags, Floats, Indices

Column: TypeAlias = NDArray[np.uint32]

_LINES = 8192  # at a time, so that the work stays in the processor's cache
_POWERS = 10 ** np.arange(19)
_FLOAT_POWERS = np.array([float(10**power) for power in range(23)])  # all that floats hold exactly
_DIGITS = 17  # enough for any float
_SPLITTER = 2.0**27 + 1


def lines(count: int, columns: Callable[[slice], Sequence[Column | str]]) -> bytes:
    """The text of `count` lines, from the columns of any span of them. A `str` is on each line."""
    pieces = []
    for first in range(0, count, _LINES):
        size = min(_LINES, count - first)
        given = columns(slice(first, first + size))
        table = np.vstack([_repeated(e, size) if isinstance(e, str) else e for e in given])
        pieces.append(table.T.tobytes().translate(None, b"\0"))
    return b"".join(pieces)


def names(words: Sequence[str]) -> Column:
    """Words that hold no NUL."""
    encoded = [word.encode() for word in words]
    width = max(map(len, encoded), default=0) // 4 + 1
    return np.array(encoded, f"S{4 * width}").view(np.uint32).reshape(len(words), width).T


def only(shown: Flags, column: Column | str) -> Column:
    """The column on the marked lines, and nothing on the others."""
    return (_repeated(column, 1) if isinstance(column, str) else column) * shown


def integers(values: Indices) -> Column:
    """Whole numbers that are not negative."""
    counts = np.ones(len(values), np.int64)
    for power in _POWERS[1:][_POWERS[1:] <= values.max(initial=0)]:
        counts += values >= power
    return _last_digits(values, counts)


def decimals(values: Floats, spell: Callable[[float], str] = repr) -> Column:
    """The shortest numbers that read back as `values`. `spell` writes the tiny and the huge."""
    sizes = np.abs(values)
    usual = (sizes >= 1e-4) & (sizes < 1e14)
    scaled, places = _shortest(np.where(usual, sizes, 1.5))
    whole, fraction = np.divmod(scaled, _POWERS.take(places, mode="clip"))
    sign, point = only(values < 0, "-"), _repeated(".", len(values))
    column = np.vstack([sign, integers(whole), point, _last_digits(fraction, places)])
    if not usual.all():
        distinct, which = np.unique(values[~usual], return_inverse=True)
        spelt = names(list(map(spell, distinct.tolist())))
        column = np.pad(only(usual, column), [(0, max(0, len(spelt) - len(column))), (0, 0)])
        column[: len(spelt), ~usual] = spelt[:, which]
    return column


@lru_cache(32)
def _repeated(text: str, count: int) -> Column:
    return np.broadcast_to(cells := names([text]), (len(cells), count))


def _shortest(values: Floats) -> tuple[Indices, Indices]:
    """Integers, and how many of their digits (one or more) stand after the point."""
    # A log that rounds up to a whole number costs a digit, where floats are too sparse to need it.
    places = _DIGITS - 1 - np.floor(np.log10(values)).astype(np.int64)
    powers = _FLOAT_POWERS[places]
    high, low = _exact_product(values, powers)
    base, reach = high.astype(np.int64), np.spacing(values) * powers / 2
    scaled = base + np.rint(low).astype(np.int64)
    # Dropping two digits leaves 15, and no two such numbers read back as the same float.
    for unit in (10, 100):
        rest = base - base // unit * unit
        step = np.rint((rest + low) / unit) * unit - rest
        scaled = np.where(np.abs(step - low) < reach, base + step.astype(np.int64), scaled)
    ending = np.flatnonzero(scaled // 10 * 10 == scaled)
    short, left = scaled[ending], places[ending]
    for count in (16, 8, 4, 2, 1):
        shorter = short // _POWERS[count]
        zeros = (shorter * _POWERS[count] == short) & (left > count)
        short, left = np.where(zeros, shorter, short), left - count * zeros
    scaled[ending], places[ending] = short, left
    return scaled, places


def _exact_product(left: Floats, right: Floats) -> tuple[Floats, Floats]:
    """The rounded product and its error, by Dekker's method."""
    a, c = (_SPLITTER * each - (_SPLITTER * each - each) for each in (left, right))
    b, d, high = left - a, right - c, left * right
    return high, a * c - high + a * d + b * c + b * d


def _last_digits(values: Indices, counts: Indices) -> Column:
    cells = np.empty((-(-int(counts.max(initial=0)) // 4), len(values)), np.uint32)
    groups, masks = _cells()
    for cell in cells[::-1]:
        higher = values // 10_000
        np.bitwise_and(groups[values - higher * 10_000], masks.take(counts, mode="clip"), out=cell)
        values, counts = higher, counts - 4
    return cells


@cache
def _cells() -> tuple[NDArray[np.uint32], NDArray[np.uint32]]:
    """Each group of four digits, and the masks that keep the last 0 to 4 of them."""
    digits = np.indices((10,) * 4, np.uint8).reshape(4, -1).T + np.uint8(ord("0"))
    masks = np.tri(5, 4, -1, np.uint8)[:, ::-1] * np.uint8(255)
    groups, masks = (np.ascontiguousarray(each).view(np.uint32).ravel() for each in (digits, masks))
    return groups, masks
