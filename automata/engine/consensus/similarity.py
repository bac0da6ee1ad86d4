"""The mean similarity of one word to many references, by bit-parallel edit distance.

Similarity is one less the Damerau-Levenshtein distance (optimal string alignment) over the longer
length; two empty words have similarity one. A column of each reference's table of distances is held
as its differences, 64 to an integer (Myers, 1999), with transpositions as in Hyyrö (2003). A symbol
costs a few operations for each such block, in a loop over references that the compiler vectorises.
"""

from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from automata.arrays import Codes, Floats, Indices, offsets_of
from automata.engine.corpus.words import Words
from automata.engine.simd.jit import inlined, inner, lean_kernel
from automata.limits import check_cells

Bits: TypeAlias = NDArray[np.uint64]

_ONE, _TOP = np.uint64(1), np.uint64(63)
_PLUS, _MINUS, _DIAGONAL = range(3)  # the rows of a column, and of its carries


class References(NamedTuple):
    """Words, longest first. Level k has the k-th block of each word that reaches so far."""

    symbols: Codes
    offsets: Indices
    lengths: Floats
    shares: Floats
    levels: Indices
    """The first block of each level, then the number of blocks."""
    matches: Bits
    """For each symbol, where each block has it. The last row, for no symbol, is empty."""
    used: Bits
    """The bits of each block that stand for symbols."""
    carries: Bits
    distances: Floats
    """Working memory, as are the carries."""


def references_of(words: Words, shares: Floats, n_symbols: int) -> References:
    """Lay out at least one word, with weights that sum to one."""
    order = np.argsort(-words.lengths, kind="stable")
    words, size = words.take(order), len(words)
    lengths = words.lengths
    reaching = np.searchsorted(-lengths, -np.arange(64, lengths[0], 64))
    levels = offsets_of(np.append(size, reaching))
    check_cells((n_symbols + 1, levels[-1]), "the table for edit distances")
    matches = np.zeros((n_symbols + 1, levels[-1]), np.uint64)
    used = np.zeros(levels[-1], np.uint64)
    _mark(words.symbols, words.offsets, levels, matches, used)
    given = words.symbols, words.offsets, lengths.astype(np.float64), shares[order]
    return References(*given, levels, matches, used, np.empty((3, size), np.uint64), np.empty(size))


@lean_kernel
def _mark(symbols: Codes, offsets: Indices, levels: Indices, matches: Bits, used: Bits) -> None:
    for word in range(len(offsets) - 1):
        for place in range(offsets[word + 1] - offsets[word]):
            block, bit = levels[place >> 6] + word, _ONE << np.uint64(place & 63)
            matches[symbols[offsets[word] + place], block] |= bit
            used[block] |= bit


@inner
def first_column(column: Bits) -> None:
    """Set `column`, which has three rows of blocks, to that of the empty word."""
    for block in range(column.shape[1]):
        column[_PLUS, block] = ~np.uint64(0)
        column[_MINUS, block] = column[_DIAGONAL, block] = 0


@inner
def next_column(references: References, column: Bits, previous: int, symbol: int) -> None:
    """Move `column` past `symbol`. The symbol before it was `previous`, or -1 if there was none."""
    # Hyyrö's names: vertical or horizontal differences that are positive or negative, and diagonal
    # ones that are zero.
    levels, carries = references.levels, references.carries
    for level in range(len(levels) - 1):
        span = slice(levels[level], levels[level + 1])
        here, before = references.matches[symbol][span], references.matches[previous][span]
        plus, minus, diagonal = column[_PLUS][span], column[_MINUS][span], column[_DIAGONAL][span]
        for word in range(len(here)):
            hp_in, hn_in, swap_in = _ONE, np.uint64(0), np.uint64(0)
            if level:
                hp_in, hn_in = carries[_PLUS, word], carries[_MINUS, word]
                swap_in = carries[_DIAGONAL, word]
            vp, vn, match = plus[word], minus[word], here[word] | hn_in
            swaps = ~diagonal[word] & here[word]
            d0 = (((match & vp) + vp) ^ vp) | match | vn
            d0 |= (swaps << _ONE | swap_in) & before[word]
            hp, hn = vn | ~(d0 | vp), d0 & vp
            carries[_PLUS, word], carries[_MINUS, word] = hp >> _TOP, hn >> _TOP
            carries[_DIAGONAL, word] = swaps >> _TOP
            hp, hn = hp << _ONE | hp_in, hn << _ONE | hn_in
            plus[word], minus[word] = hn | ~(d0 | hp), hp & d0
            diagonal[word] = d0


@inner
def mean_similarity(references: References, column: Bits, length: int) -> float:
    """The weighted mean for a word of `length` symbols, whose last column is `column`."""
    levels, distances = references.levels, references.distances
    for word in range(len(distances)):
        distances[word] = length
    for level in range(len(levels) - 1):
        span = slice(levels[level], levels[level + 1])
        used, plus, minus = references.used[span], column[_PLUS][span], column[_MINUS][span]
        for word in range(len(used)):
            distances[word] += _ones(plus[word] & used[word]) - _ones(minus[word] & used[word])
    for word in range(len(distances)):
        distances[word] *= references.shares[word] / max(references.lengths[word], length, 1.0)
    loss = 0.0
    for word in range(len(distances)):
        loss += distances[word]
    return 1 - loss


@inlined
def _ones(bits: np.uint64) -> np.int64:
    """The number of set bits, in the form that LLVM makes one instruction of."""
    bits -= bits >> _ONE & np.uint64(0x5555555555555555)
    pairs = np.uint64(0x3333333333333333)
    bits = (bits & pairs) + (bits >> np.uint64(2) & pairs)
    bits = (bits + (bits >> np.uint64(4))) & np.uint64(0x0F0F0F0F0F0F0F0F)
    return np.int64(bits * np.uint64(0x0101010101010101) >> np.uint64(56))
