"""The exact solution of x = A x + b by numerical lifting (Wan, 2006), where elimination fills in.

One sparse factorisation in floats gives a few bytes of x at a time, while the residual is kept in
integers. A continued fraction then gives the denominator, and the result is checked exactly.
Defined for a strongly connected A of short probabilities that is left often enough. It costs a
solve with the factors for each few bytes of the answer.
"""

import math
from collections.abc import Callable
from fractions import Fraction

import numpy as np
from flint import fmpq, fmpz
from scipy import sparse
from scipy.sparse import linalg

from automata.arrays import Floats, Indices, Weights
from automata.semirings.base import entrywise
from automata.storage.base import Arcs
from automata.storage.sparse import matrix_of

_LEAST_FILL = 12  # entries of the factors for each state; with fewer, elimination is quicker
_LONGEST_ROW = 2**40  # a row's common denominator
_MOST_DIGITS = 60_000_000  # of all the states
_LONGEST_END = 2_000  # digits of an entry of b
_MARGIN = 40  # bits by which a fraction must fit better than chance would have it


def lifted_solution(links: Arcs, ends: list[fmpq]) -> tuple[Weights, fmpz] | None:
    """The numerators of x and their denominator, or None if the method does not suit."""
    size, rows = len(ends), [1] * len(ends)
    for source, weight in zip(links.sources.tolist(), links.weights, strict=True):
        rows[source] = math.lcm(rows[source], int(weight.q))
    if max(rows) > _LONGEST_ROW or not all(0 < weight.p <= weight.q for weight in links.weights):
        return None
    scales = np.array(rows)
    whole = entrywise(int, links.weights * scales[links.sources].astype(object), np.int64)
    moves = matrix_of(links._replace(weights=whole), size)
    system = sparse.csr_array(sparse.diags_array(scales, dtype=np.int64) - moves)
    # No row weighs more than one, and some row less, so the powers of A have a sum.
    if (exits := system @ np.ones(size, np.int64)).min() < 0 or not exits.any():
        return None
    try:
        factors = linalg.splu(system.astype(float).tocsc(), "MMD_AT_PLUS_A", diag_pivot_thresh=0)
    except RuntimeError:  # singular in floats
        return None
    visits = np.abs(factors.solve(scales.astype(float))).max()
    bits = min(50 - 2 * np.log2(visits), 58 - np.log2(max(rows)))
    if factors.nnz < _LEAST_FILL * size or not bits >= 8:
        return None
    common = math.lcm(*{int(end.q) for end in ends})
    right = np.array([int(end * row * common) for end, row in zip(ends, rows, strict=True)], object)
    found = _lifted(system, factors.solve, right, int(bits) // 8 * 8)
    return found and (found[0], found[1] * common)


def _lifted(
    system: sparse.csr_array, solve: Callable[[Floats], Floats], right: Weights, bits: int
) -> tuple[Weights, fmpz] | None:
    whole = max(int(entry).bit_length() for entry in right) // bits + 1
    if whole > _LONGEST_END:
        return None
    digits: list[Indices] = []
    bound = 4 * system.diagonal().max()  # rounding alone leaves less, so past it floats have failed
    residual, attempt = np.zeros(len(right), np.int64), whole + 16
    while len(digits) * len(right) < _MOST_DIGITS:
        residual <<= bits
        if (unread := whole - 1 - len(digits)) >= 0:  # the right side comes in a digit at a time
            leading = right >> bits * unread
            residual += (leading % 2**bits if digits else leading).astype(np.int64)
        digits.append(np.rint(solve(residual.astype(float))).astype(np.int64))
        residual -= system @ digits[-1]  # this may wrap round, but ends where it should
        if np.abs(residual).max() > bound:
            return None
        if len(digits) == attempt:
            attempt += attempt // 4
            found = _fractions(digits, bits, bits * (len(digits) - whole))
            if found is not None:
                terms = system.data.astype(object) * found[0][system.indices]
                if (np.add.reduceat(terms, system.indptr[:-1]) == right * found[1]).all():
                    return found
    return None


def _fractions(digits: list[Indices], bits: int, places: int) -> tuple[Weights, fmpz] | None:
    """The short fractions that these numbers, with so many binary `places`, are close to."""
    longest = places // 2 - _MARGIN

    def denominator(number: int) -> int | None:
        found = Fraction(number, 1 << places).limit_denominator(1 << longest).denominator
        return found if found.bit_length() < longest - _MARGIN // 2 else None

    if longest <= _MARGIN or not (common := denominator(_numbers(digits, bits, slice(1))[0])):
        return None
    numbers, half = entrywise(fmpz, _numbers(digits, bits, slice(None))), 1 << places - 1
    while common.bit_length() < longest:
        scaled = numbers * fmpz(common)
        numerators = (scaled + half) >> places
        missed = np.flatnonzero(abs(scaled - (numerators << places)) > half >> _MARGIN)
        if not len(missed):
            return numerators, fmpz(common)
        if not (own := denominator(int(numbers[missed[0]]))) or not common % own:
            break
        common = math.lcm(common, own)
    return None


def _numbers(digits: list[Indices], bits: int, states: slice) -> Weights:
    """The integers whose digits these are, the highest first. A digit may be of any size."""
    carry = np.zeros_like(digits[0][states])
    data = np.empty((len(carry), len(digits), bits // 8), np.uint8)
    for place, digit in enumerate(reversed(digits)):
        carry = carry + digit[states]
        data[:, place] = carry.astype("<i8").view(np.uint8).reshape(-1, 8)[:, : bits // 8]
        carry >>= bits
    lows = np.array([int.from_bytes(row.tobytes(), "little") for row in data], object)
    return np.asarray(lows + (carry.astype(object) << bits * len(digits)))
