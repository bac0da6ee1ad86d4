"""The entries of one section of an ARPA file, from its bytes, in one compiled pass.

The text ends with a line feed, so a scan within a line needs no test of the bounds.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from automata.arrays import Codes, Floats, Indices
from automata.engine.simd.jit import inlined, lean_kernel

Bytes = NDArray[np.uint8]

DONE, BAD_NUMBER, FEW_FIELDS, MANY_FIELDS, NO_UNIGRAM, REPEATED, SURPLUS = range(7)

_TAB, _NEWLINE, _SPACE, _PLUS, _MINUS, _POINT, _ZERO, _BACKSLASH, _E, _I, _N, _F = (
    b"\t\n +-.0\\einf"
)
_LOWER_CASE = 32
_POWERS = 10.0 ** np.arange(309)


class Vocabulary(NamedTuple):
    """A hash table of the unigrams' words, which stay in the text."""

    slots: Codes
    """A word's number, or -1. Its size is a power of two, with room to spare."""
    spans: Indices
    """Where each word starts and ends."""


@lean_kernel
def scan_section(
    text: Bytes, place: int, vocabulary: Vocabulary, words: Codes, logs: Floats, starts: Indices
) -> tuple[int, int, int]:
    """Read entries up to a line that starts with a backslash. Unigrams fill the vocabulary.

    Each entry gets a column of `words`, its probability and back-off in a column of `logs`, and its
    place in `starts`. Gives `DONE` or a fault, the place where it stopped, and the count.
    """
    order, room = words.shape
    count = 0
    while place < len(text):
        place = _after_blanks(text, place)
        if text[place] == _NEWLINE:
            place += 1
            continue
        if text[place] == _BACKSLASH:
            break
        if count == room:
            return SURPLUS, place, count
        starts[count] = place
        logs[0, count], end = _number(text, place)
        if end < 0:
            return BAD_NUMBER, place, count
        for column in range(order):
            place = _after_blanks(text, end)
            if text[place] == _NEWLINE:
                return FEW_FIELDS, place, count
            slot, end = _find(text, place, vocabulary)
            if order == 1:
                if vocabulary.slots[slot] >= 0:
                    return REPEATED, place, count
                vocabulary.slots[slot] = count
                vocabulary.spans[count, 0], vocabulary.spans[count, 1] = place, end
            elif vocabulary.slots[slot] < 0:
                return NO_UNIGRAM, place, count
            words[column, count] = vocabulary.slots[slot]
        place, logs[1, count] = _after_blanks(text, end), 0.0
        if text[place] != _NEWLINE:
            logs[1, count], end = _number(text, place)
            if end < 0 or text[_after_blanks(text, end)] != _NEWLINE:
                return MANY_FIELDS, place, count
            place = end
        count += 1
    return DONE, place, count


@inlined
def _is_blank(byte: int) -> bool:
    return byte <= _SPACE and (byte == _SPACE or _TAB <= byte <= _NEWLINE)


@inlined
def _after_blanks(text: Bytes, place: int) -> int:
    while text[place] == _SPACE or text[place] == _TAB:
        place += 1
    return place


@inlined
def _find(text: Bytes, first: int, vocabulary: Vocabulary) -> tuple[int, int]:
    """The slot that the word at `first` has or would get, and where the word ends."""
    last, code, mask = first, 0, len(vocabulary.slots) - 1
    while not _is_blank(text[last]):
        code = ((code ^ int(text[last])) * 16777619) & 0xFFFFFFFF  # FNV-1a
        last += 1
    slot = (code ^ code >> 15) & mask
    while vocabulary.slots[slot] >= 0:
        word = vocabulary.slots[slot]
        known, place = vocabulary.spans[word, 0], first
        while place < last and text[known] == text[place]:
            known, place = known + 1, place + 1
        if place == last and known == vocabulary.spans[word, 1]:
            break
        slot = (slot + 1) & mask
    return slot, last


@inlined
def _digits(text: Bytes, place: int, value: int) -> tuple[int, int, int]:
    """`value` with the digits at `place` appended, how many did not fit, and where they end."""
    dropped = 0
    while text[place] >= _ZERO and text[place] <= _ZERO + 9:
        if value < 10**17:
            value = 10 * value + int(text[place]) - _ZERO
        else:
            dropped += 1
        place += 1
    return value, dropped, place


@inlined
def _number(text: Bytes, place: int) -> tuple[float, int]:
    """A decimal number or minus infinity, and where it ends; -1 if the field is anything else."""
    sign = -1.0 if text[place] == _MINUS else 1.0
    first = place + int(text[place] == _MINUS or text[place] == _PLUS)
    if text[first] | _LOWER_CASE == _I and text[first + 1] | _LOWER_CASE == _N and sign < 0:
        is_infinite = text[first + 2] | _LOWER_CASE == _F and _is_blank(text[first + 3])
        return -math.inf, first + 3 if is_infinite else -1
    mantissa, exponent, place = _digits(text, first, 0)
    if text[place] == _POINT:
        first, point = first + 1, place + 1
        mantissa, dropped, place = _digits(text, point, mantissa)
        exponent -= place - point - dropped
    if place > first and text[place] | _LOWER_CASE == _E:
        negative = text[place + 1] == _MINUS
        first = place + 1 + int(negative or text[place + 1] == _PLUS)
        power, _, place = _digits(text, first, 0)
        exponent += -power if negative else power
    scale = _POWERS[min(abs(exponent), len(_POWERS) - 1)]
    value = sign * (
        mantissa / scale if exponent < 0 else min(mantissa * 1.0, 1e308 / scale) * scale
    )
    return value, place if place > first and _is_blank(text[place]) else -1
