"""Find a word on which two floating-point models differ.

The span search on the two models side by side: O(n^3 + k n^2) for k labels and n states, and
O(k n^3) over `LOG`. Large deterministic models are walked in step instead, and large sums are first
compared term by term.
"""

from bisect import bisect_left
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, partial, reduce

import numpy as np

from automata.algebra.float_span import (
    ROUNDING,
    WordRows,
    levelled,
)
from automata.algebra.judging import Pair
from automata.algebra.lockstep import suspect_back_off_words, suspect_words
from automata.algebra.screening import screened
from automata.algebra.signs import is_signed
from automata.algebra.span import Extensions, TooMuchWork, search
from automata.algebra.summands import collected, is_copy, summands
from automata.arrays import Flags, Floats, Weights
from automata.errors import LimitExceeded
from automata.models.operations import is_deterministic
from automata.models.parts import Parts
from automata.semirings.floats import LOG, REAL

_PROBED_STATES = 400
_PROBED_LABELS = 8
_SQUARINGS = 8


def float_difference(
    left: Parts, right: Parts, tolerance: float, *, shortest: bool
) -> tuple[int, ...] | None:
    """A word whose weights differ by more than `tolerance` and than rounding explains."""
    left, right = collected(left), collected(right)
    if is_copy(left, right):
        return None
    threshold = max(tolerance / 100, 8 * ROUNDING)
    judge = cache(partial(Pair, left, right))
    large = len(left.initial) + len(right.initial) > _PROBED_STATES
    if large and _agree_term_by_term(left, right, tolerance):
        return None
    if large and is_deterministic(left) and is_deterministic(right):
        with suppress(TooMuchWork):
            word = next(suspect_back_off_words(left, right, tolerance, threshold), None)
            if word is None or (not shortest and judge().differs(word, tolerance)):
                return word
        if not (left.operators.implicit or right.operators.implicit):
            with suppress(TooMuchWork):
                words = suspect_words(left.trimmed(), right.trimmed(), tolerance, threshold)
                return next((word for word in words if judge().differs(word, tolerance)), None)
    return _spanned_difference(judge(), tolerance, threshold)


def _agree_term_by_term(left: Parts, right: Parts, tolerance: float) -> bool:
    """Whether two sums have equivalent terms, in any order. They may be equivalent without."""
    ours, theirs = summands(left), summands(right)
    if not 1 < len(ours) == len(theirs):
        return False
    if is_signed(left) or is_signed(right):
        tolerance = 0  # terms that cancel magnify a difference
    for term in ours:
        for index, other in enumerate(theirs):
            with suppress(LimitExceeded):
                if float_difference(term, other, tolerance, shortest=False) is None:
                    del theirs[index]
                    break
        else:
            return False
    return True


def _spanned_difference(pair: Pair, tolerance: float, threshold: float) -> tuple[int, ...] | None:
    semiring, size, operators = pair.both.semiring, len(pair.both.initial), pair.both.operators
    met_noise = False

    def first_word(*, denoised: bool) -> tuple[int, ...] | None:
        span = WordRows(semiring, size, threshold)

        def matters(rows: Floats) -> Flags:
            return span.may_widen(rows, operators) | pair.suspects_ahead(rows, tolerance)

        def extend(rows: Weights) -> Iterator[Extensions]:
            nonlocal met_noise
            for batch in screened(rows, operators, matters):
                if semiring == REAL and (noise := pair.noise(rows, batch)).any():
                    met_noise = True
                    batch.rows[noise & denoised] = 0
                yield batch

        for level in search(
            pair.both.initial, operators, span.admit, None if semiring == LOG else extend
        ):
            for index in pair.suspects(level.rows, tolerance).tolist():
                if pair.differs(word := level.words[int(index)], tolerance):
                    return word
        return None

    if not size:
        return None
    words = [first_word(denoised=False)]
    # A row of mere rounding error widens the span too, and so can stand in for words that differ.
    if met_noise:
        words.append(first_word(denoised=True))
    if found := [word for word in words if word is not None]:
        return min(found, key=len)
    return _late_difference(pair, tolerance) if size <= _PROBED_STATES else None


def _late_difference(pair: Pair, tolerance: float) -> tuple[int, ...] | None:
    """Look among long repetitions for a part that is faint on short words but outgrows the rest.

    Small errors add up along a word, so here the tolerance is for each symbol.
    """
    alphabet, initial, operators, _ = pair.both
    semiring, labels = operators.semiring, tuple(range(min(len(alphabet), _PROBED_LABELS)))

    def levelled_product(first: Weights, second: Weights) -> Weights:
        first, second = (
            levelled(m.reshape(1, -1), semiring).reshape(m.shape) for m in (first, second)
        )
        return semiring.matmul(first, second)

    def differs(unit: tuple[int, ...], count: int) -> bool:
        return pair.differs(unit * count, tolerance * len(unit) * count, long=True)

    for unit in dict.fromkeys([*zip(labels), labels] if labels else []):
        power, rows = reduce(levelled_product, map(operators.matrix, unit)), []
        for _ in range(_SQUARINGS):
            power = levelled_product(power, power)
            rows.append(levelled_product(initial[None, :], power))
        for index in pair.suspects(np.vstack(rows), tolerance).tolist()[-1:]:
            if differs(unit, count := 2 << index):
                return unit * bisect_left(range(count), True, 1, key=partial(differs, unit))
    return None
