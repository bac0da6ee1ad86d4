"""Whether two floating-point models really differ on a word, or rounding explains the gap.

A word costs a few passes over it. Weights are compared in logs, so none overflows.
"""

from functools import cached_property

import numpy as np

from automata.algebra.balancing import BADLY_SCALED, balanced
from automata.algebra.float_span import (
    ROUNDING,
    levelled,
    matrix_sizes,
    norm,
)
from automata.algebra.signs import is_signed
from automata.algebra.span import Extensions
from automata.arrays import Flags, Floats, Indices, Weights, log_of
from automata.models.operations import is_deterministic
from automata.models.parts import Parts, direct_sum
from automata.operators.base import Step, stepping, stepping_back
from automata.semirings.floats import EPSILON, LOG, REAL, binade
from automata.semirings.maps import log_sizes


class Pair:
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

    def noise(self, parents: Floats, batch: Extensions) -> Flags:
        """The entries of each model's half of a row, if a step has left only rounding error."""
        flags, size = np.zeros(batch.rows.shape, np.bool_), len(self._sides[0].model.initial)
        for side, half in zip(self._sides, (slice(size), slice(size, None)), strict=True):
            before, after = (
                np.abs(r[:, half]).max(axis=1, initial=0) for r in (parents, batch.rows)
            )
            error = 100 * ROUNDING * before[batch.parents] * side.sizes[batch.symbols]
            flags[(after > 0) & (after < error), half] = True
        return flags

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
    def sizes(self) -> Floats:
        """About the norm of each symbol's matrix."""
        return np.asarray(matrix_sizes(self.model) * np.sqrt(len(self.model.initial)))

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
        inner = before[:-1] + log_of(self.sizes[list(word)]) + after[1:]
        terms = np.append(inner, before[0] + after[0])  # the ends matter only in the empty word
        return float(np.logaddexp.reduce(terms) + np.log(ROUNDING))


def _walk(row: Floats, step: Step, word: tuple[int, ...]) -> tuple[Floats, Floats]:
    """The direction of `row` after the word, and the log of its norm after each prefix."""
    norms = [norm(row)]
    for symbol in word:
        row = step(row / (norms[-1] or 1), symbol)
        norms.append(norm(row))
    return row / (norms[-1] or 1), np.cumsum(log_of(np.array(norms)))
