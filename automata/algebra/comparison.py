"""Find a word on which two floating-point models differ.

The span search on the two models side by side: O(n^3 + k n^2) for k labels and n states, and
O(k n^3) over `LOG`. Large deterministic models are walked in step instead, and large sums are first
compared term by term. Weights are compared in logs, so none overflows.
"""

from bisect import bisect_left
from contextlib import suppress
from functools import cache, cached_property, partial, reduce

import numpy as np

from automata.algebra.float_span import (
    BADLY_SCALED,
    ROUNDING,
    WordRows,
    balanced,
    levelled,
    matrix_sizes,
    norm,
)
from automata.algebra.lockstep import suspect_back_off_words, suspect_words
from automata.algebra.screening import screened
from automata.algebra.signs import is_signed
from automata.algebra.span import TooMuchWork, search
from automata.algebra.summands import collected, is_copy, summands
from automata.arrays import Flags, Floats, Indices, Weights, log_of
from automata.errors import LimitExceeded
from automata.models.operations import is_deterministic
from automata.models.parts import Parts, direct_sum
from automata.operators.base import Step, stepping, stepping_back
from automata.semirings.floats import EPSILON, LOG, REAL, binade
from automata.semirings.maps import log_sizes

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
    judge = cache(partial(_Pair, left, right))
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


def _spanned_difference(
    pair: "_Pair", tolerance: float, threshold: float
) -> tuple[int, ...] | None:
    both = pair.both
    if not len(both.initial):
        return None
    rows = WordRows(both.semiring, len(both.initial), threshold)

    def matters(parents: Floats) -> Flags:
        return rows.may_widen(parents, both.operators) | pair.suspects_ahead(parents, tolerance)

    extend = partial(screened, operators=both.operators, matters=matters)
    for level in search(
        both.initial, both.operators, rows.admit, None if both.semiring == LOG else extend
    ):
        for index in pair.suspects(level.rows, tolerance).tolist():
            if pair.differs(level.words[index], tolerance):
                return level.words[int(index)]
    return _late_difference(pair, tolerance) if len(both.initial) <= _PROBED_STATES else None


def _late_difference(pair: "_Pair", tolerance: float) -> tuple[int, ...] | None:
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


class _Pair:
    """Two models side by side. Their joint rows only cast suspicion; a word is weighed afresh."""

    def __init__(self, left: Parts, right: Parts) -> None:
        self._cancels = any(is_signed(m) and not is_deterministic(m) for m in (left, right))
        self._given = left, right
        tidy = balanced if left.semiring == REAL else Parts.trimmed
        self._sides = [_Evaluator(tidy(model.trimmed())) for model in self._given]
        left, right = (side.model for side in self._sides)
        self.both = direct_sum([left, right])
        self._stops = self.both.semiring.zeros((len(self.both.final), 2))
        size = len(left.final)
        self._stops[:size, 0], self._stops[size:, 1] = left.final, right.final

    def suspects(self, rows: Weights, tolerance: float) -> Indices:
        """The joint rows that seem to give two different weights."""
        semiring = self.both.semiring
        pairs = semiring.matmul(levelled(rows, semiring), self._stops)
        signs = np.ones_like(pairs) if semiring == LOG else np.sign(pairs)
        return np.flatnonzero(_gap(log_sizes(pairs, semiring), signs, tolerance) > -np.inf)

    def suspects_ahead(self, rows: Floats, tolerance: float) -> Flags:
        """`suspects` for each row after each symbol. Not for logs."""
        ours, theirs = (rows @ self.both.operators.ahead(stop).T for stop in self._stops.T)
        allowed = (tolerance + 16 * EPSILON) * np.maximum(np.abs(ours), np.abs(theirs))
        return ~((np.abs(ours - theirs) <= allowed) & (allowed < np.inf))

    def differs(self, word: tuple[int, ...], tolerance: float, *, long: bool = False) -> bool:
        """Whether a word's two weights differ, by more than rounding where that can matter."""
        logs, signs = np.array([side.weigh(word) for side in self._sides]).T
        # Only several paths with signs can cancel, but a real weight may be a rounded zero.
        gap = _gap(logs[None], signs[None], tolerance)[0]
        if self.both.semiring != REAL or (signs.all() and not (self._cancels or long)):
            return bool(gap > -np.inf)

        def exceeds(sides: list["_Evaluator"]) -> bool:
            return bool(gap > np.logaddexp.reduce([side.log_error(word) for side in sides]))

        return exceeds(self._sides) and (bool(signs.all()) or exceeds(self._as_given))

    @cached_property
    def _as_given(self) -> list["_Evaluator"]:
        """Trimming and balancing can make a rounded zero look large, so it is judged without them.

        Matrices that balancing shrinks a lot were badly scaled, and would excuse anything.
        """
        sizes = [
            (_largest(m), _largest(s.model)) for m, s in zip(self._given, self._sides, strict=True)
        ]
        usual = max(tidy if given > BADLY_SCALED * tidy > 0 else given for given, tidy in sizes)
        return [
            side if _largest(model) > BADLY_SCALED * usual else _Evaluator(model)
            for model, side in zip(self._given, self._sides, strict=True)
        ]


def _largest(model: Parts) -> float:
    return float(matrix_sizes(model).max(initial=0))


def _gap(logs: Floats, signs: Floats, tolerance: float) -> Floats:
    """The log of how much further apart than `tolerance` each pair of numbers is."""
    larger = np.nan_to_num(logs.max(axis=1), neginf=0)
    values = signs * np.exp(logs - larger[:, None])
    allowed = tolerance + 16 * EPSILON * (1 + np.abs(larger))  # a large log has few digits left
    excess = np.abs(values[:, 0] - values[:, 1]) - allowed
    return np.asarray(log_of(np.maximum(excess, 0)) + larger)


class _Evaluator:
    """Weighs single words in logs, with a bound on what rounding in the model can account for."""

    def __init__(self, model: Parts) -> None:
        self.model = model
        if model.semiring != LOG and len(model.initial):
            # Put initial and final weights on one scale, so that neither underflows on its own.
            shift = np.sqrt(binade(np.abs(model.final).max()))
            shift = binade(shift / np.sqrt(binade(np.abs(model.initial).max())))
            self.model = model._replace(initial=model.initial * shift, final=model.final / shift)

    @cached_property
    def _backward(self) -> Step:
        return stepping_back(self.model.operators)

    @cached_property
    def _log_sizes(self) -> Floats:
        return log_of(matrix_sizes(self.model) * np.sqrt(len(self.model.initial)))

    def weigh(self, word: tuple[int, ...]) -> tuple[float, float]:
        """The log of the modulus of the word's weight, and its sign."""
        model = self.model
        if model.semiring == LOG:
            row = model.initial[None, :]
            for symbol in word:
                row = model.operators.step(row, symbol)
            return LOG.dot(row[0], model.final), 1.0
        row, before = _walk(model.initial, stepping(model.operators), word)
        weight = np.array(row @ model.final)
        return float(log_of(np.abs(weight)) + before[-1]), float(np.sign(weight))

    def log_error(self, word: tuple[int, ...]) -> float:
        """The log of the bound, for a model over `REAL`."""
        before = _walk(self.model.initial, stepping(self.model.operators), word)[1]
        after = _walk(self.model.final, self._backward, word[::-1])[1][::-1]
        # To first order, an error in one factor meets the row before it and the column after it.
        inner = before[:-1] + self._log_sizes[list(word)] + after[1:]
        terms = np.append(inner, [before[0] + after[0], before[-1] + after[-1]])
        return float(np.logaddexp.reduce(terms) + np.log(ROUNDING))


def _walk(row: Floats, step: Step, word: tuple[int, ...]) -> tuple[Floats, Floats]:
    """The direction of `row` after the word, and the log of its norm after each prefix."""
    norms = [norm(row)]
    for symbol in word:
        row = step(row / (norms[-1] or 1), symbol)
        norms.append(norm(row))
    return row / (norms[-1] or 1), np.cumsum(log_of(np.array(norms)))
