"""Semirings whose weights are floats: real, non-negative, log, tropical and Viterbi."""

import math
from contextlib import suppress
from typing import ClassVar, Literal, SupportsFloat

import numpy as np

from automata.arrays import Flags, Floats, Indices, Weights, log_of
from automata.errors import Divergent, InvalidSetting, SemiringError
from automata.semirings.base import AnyField, Field, Ordered, Semifield, Semiring

EPSILON = float(np.finfo(np.float64).eps)

MARGIN = 1e-10
"""The computed spectral radius of a signed matrix cannot be told from one if it is this close."""

_GRID = 2.0**12  # adding this rounds a small number to a multiple of 2^-40
_LOG_RANGE = 300.0  # two factors this far below their peaks still have a product in floats


class FloatSemiring(Semiring[float]):
    """A semiring on float64 whose two operations are NumPy ufuncs."""

    accepts: SupportsFloat
    _entry: np.float64
    dtype = np.float64
    exact = False
    domain: ClassVar[str] = "finite numbers, or the semiring's zero"
    """What `contains` accepts, in words."""

    def contains(self, values: Floats) -> Flags:
        """Where a float is a weight of this semiring."""
        if self.weight_scale == "linear" and not self.signed:
            return np.isfinite(values) & (values >= 0)
        return np.asarray(np.isfinite(values) | (values == self.zero))

    def add(self, left: float, right: float) -> float:
        return float(self.plus(left, right))

    def multiply(self, left: float, right: float) -> float:
        return float(self.times(left, right))

    def coerce(self, value: object) -> float:
        is_real = isinstance(value, SupportsFloat) and not isinstance(value, complex | str)
        number = np.array(value if is_real else math.nan, np.float64)
        if number.ndim or not self.contains(number):
            raise ValueError(f"weights are {self.domain}")
        return float(number)

    def array(self, values: object, shape: tuple[int | None, ...], what: str) -> Weights:
        with suppress(TypeError, ValueError):
            given = np.asarray(values)
            fits = all(side in (None, n) for side, n in zip(shape, given.shape, strict=True))
            if fits and given.dtype.kind in "biuf":
                weights = given.astype(np.float64, order="C")
                if self.contains(weights).all():
                    return weights
        # Entry by entry: slower, but it takes fractions and finds the place of a fault.
        return super().array(values, shape, what)

    def check(self, weights: Weights) -> None:
        super().check(weights)
        inside = self.contains(weights)
        if not inside.all():
            place = np.argwhere(~inside)[0].tolist()
            raise SemiringError(
                f"the weight at {place} is {weights[tuple(place)]}, "
                f"but the weights of {self} are {self.domain}"
            )


class FloatSemifield(FloatSemiring, Semifield[float]):
    """Floats whose product multiplies the numbers that they stand for."""

    def divide(self, left: Weights, right: Weights) -> Weights:
        return np.asarray(left - right if self.logarithmic else left / right)


class OrderedFloats(FloatSemifield, Ordered[float]):
    """Floats that can be probabilities. A type checker takes `[NONNEGATIVE, LOG]` for these."""


class Arithmetic(OrderedFloats):
    """Floats under the usual sum and product."""

    zero = 0.0
    one = 1.0
    plus = np.add
    times = np.multiply
    weight_scale = "linear"

    @property
    def embedding_field(self) -> AnyField:
        return REAL

    def star(self, value: float) -> float:
        if abs(value) >= 1 - MARGIN:
            raise Divergent(f"the sum of the powers of {value} diverges")
        return 1 / (1 - value)

    def matmul(self, left: Weights, right: Weights) -> Weights:
        return np.asarray(left @ right)

    def star_times(self, matrix: Weights, right: Weights) -> Weights:
        radius = spectral_radius(matrix)
        if radius >= 1 - MARGIN:
            raise Divergent(f"the sum of the powers of a matrix of radius {radius:.6g} diverges")
        if (matrix >= 0).all():
            return super().star_times(matrix, right)  # never subtracts, so zeros stay zeros
        return np.linalg.solve(np.eye(len(matrix)) - matrix, right)

    def sum_by(self, weights: Weights, groups: Indices, n_groups: int) -> Weights:
        if weights.ndim > 1:
            return super().sum_by(weights, groups, n_groups)
        return np.bincount(groups, weights, n_groups).astype(np.float64, copy=False)


class Real(Arithmetic, Field[float]):
    """The real numbers, in floating point."""

    name = "REAL"
    domain = "finite numbers"

    def solve(self, matrix: Weights, right: Weights) -> Weights:
        # Equilibrate first, since a mere scaling does not make a matrix singular.
        rows = binade(np.abs(matrix).max(axis=1, initial=0))[:, None]
        columns = binade(np.abs(matrix / rows).max(axis=0, initial=0))
        scaled = matrix / rows / columns
        if len(matrix) and np.linalg.matrix_rank(scaled) < len(matrix):
            raise InvalidSetting("the matrix is singular, or so nearly that floats cannot tell")
        return np.asarray(np.linalg.solve(scaled, right / rows) / columns[:, None])


class NonNegative(Arithmetic):
    """The non-negative reals. Not a field: they embed in `REAL`."""

    name = "NONNEGATIVE"
    domain = "finite numbers that are not negative"


class Log(OrderedFloats):
    """Non-negative reals held as their natural logs (not as costs)."""

    name = "LOG"
    domain = "natural logs: finite numbers, or -inf for zero"
    zero = -math.inf
    one = 0.0
    plus = np.logaddexp
    times = np.add
    weight_scale = "log"

    @property
    def embedding_field(self) -> AnyField:
        return REAL

    def star(self, value: float) -> float:
        if value >= -MARGIN:
            raise Divergent(f"the sum of the powers of exp({value}) diverges")
        return -math.log(-math.expm1(value))

    def matmul(self, left: Weights, right: Weights) -> Weights:
        if len(left) > 1:
            rows, columns = _peaks(left, axis=1), _peaks(right, axis=0)
            factors = left - rows, right - columns
            if all(np.min(f, initial=0, where=f > self.zero) > -_LOG_RANGE for f in factors):
                return np.asarray(log_of(np.exp(factors[0]) @ np.exp(factors[1])) + rows + columns)
        return super().matmul(left, right)


class Tropical(FloatSemifield):
    """Costs under (min, +): a word's weight is the cost of its cheapest path."""

    name = "TROPICAL"
    domain = "costs: finite numbers, or inf for zero"
    zero = math.inf
    one = 0.0
    plus = np.minimum
    times = np.add
    selective: Literal[True] = True
    weight_scale = "cost"

    def star(self, value: float) -> float:
        if value < 0:
            raise Divergent(f"a cycle of negative cost, {value}, diverges")
        return 0.0


class Viterbi(FloatSemifield):
    """Non-negative reals under (max, x): a word's weight is that of its best path."""

    name = "VITERBI"
    domain = NonNegative.domain
    zero = 0.0
    one = 1.0
    plus = np.maximum
    times = np.multiply
    selective: Literal[True] = True
    weight_scale = "linear"

    def star(self, value: float) -> float:
        if value > 1:
            raise Divergent(f"the largest power of {value} diverges")
        return 1.0


def spectral_radius(matrix: Floats) -> float:
    """The largest modulus of an eigenvalue of a dense matrix."""
    return float(np.abs(np.linalg.eigvals(matrix)).max(initial=0))


def binade(values: Floats) -> Floats:
    """The power of two just under each value; dividing by it does not round."""
    return np.asarray(np.ldexp(0.5, np.frexp(values)[1]))


def halves(weights: Floats, semiring: Semiring[float]) -> tuple[Floats, Floats]:
    """Split the numbers that `weights` stand for, capped at four, into high and low parts.

    Sums of the high parts are exact, and a low part is under 1e-12 (Rump, Ogita and Oishi, 2008).
    """
    numbers = np.exp(np.minimum(weights, 2)) if semiring.holds_logs else weights
    numbers = np.minimum(numbers, 4)
    coarse = numbers + _GRID
    coarse -= _GRID
    numbers -= coarse
    if semiring.holds_logs:  # a log keeps digits near one that the number itself would lose
        near = np.abs(weights) < 0.5
        numbers[near] = np.expm1(weights[near]) + (1 - coarse[near])
    return coarse, numbers


def _peaks(logs: Floats, axis: int) -> Floats:
    peaks = logs.max(axis=axis, keepdims=True, initial=-math.inf)
    return np.where(np.isfinite(peaks), peaks, 0.0)


REAL = Real()
NONNEGATIVE = NonNegative()
LOG = Log()
TROPICAL = Tropical()
VITERBI = Viterbi()
