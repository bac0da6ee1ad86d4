"""A semiring's arithmetic on single weights, as portable kernels call it.

The three kinds have the same methods. Those for floats and Booleans compile; any other semiring
makes the kernel run as plain Python.
"""

import math
import sys
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from automata.arrays import Weights
from automata.engine.portable import portable_methods
from automata.semirings.base import AnySemiring, Semifield, is_rounded

Weight: TypeAlias = Any  # an entry of `Weights`

ROUNDING = 2.0**-44
"""Computed floats that are this near, relative to the terms that made them, are the same weight."""

_TINY = sys.float_info.min
_SPLIT = 2.0**22 + 1  # Veltkamp's splitting by this keeps 31 bits of a float
_LEAST, _GREATEST, _SUM, _LOG_SUM = range(4)
_SUMS = {np.minimum: _LEAST, np.maximum: _GREATEST, np.add: _SUM, np.logaddexp: _LOG_SUM}


@portable_methods
class FloatArithmetic(NamedTuple):
    """For the float semirings. `ObjectArithmetic` describes the methods."""

    zero: float
    one: float
    summing: int
    logarithmic: bool
    cancels: bool
    floor: float
    """One for logs of numbers that were rounded, since their error does not shrink with them."""
    unit: float
    """Weights below this size are hashed to a fixed precision, and others to a relative one."""

    def plus(self, left: float, right: float) -> float:
        if self.summing == _LEAST:
            return min(left, right)
        if self.summing == _SUM:
            return left + right
        high, low = max(left, right), min(left, right)
        if self.summing == _GREATEST or low == self.zero:
            return high
        return high + math.log1p(math.exp(low - high))

    def times(self, left: float, right: float) -> float:
        return left + right if self.logarithmic else left * right

    def common(self, divisor: float, weight: float) -> float:
        return divisor if self.cancels else self.plus(divisor, weight)

    def over(self, weight: float, divisor: float) -> float:
        return weight - divisor if self.logarithmic else weight / divisor

    def rank(self, weight: float) -> float:
        return weight if self.summing == _LEAST else -weight

    def is_zero(self, weight: float) -> bool:
        return weight == self.zero

    def out_of_range(self, weight: float) -> bool:
        return not abs(weight) < math.inf or (not self.logarithmic and abs(weight) < _TINY)

    def slack(self, weight: float, divisor: float) -> float:
        if self.logarithmic:
            return ROUNDING * (abs(weight) + abs(divisor) + self.floor)
        return ROUNDING * abs(weight)

    def near(self, left: float, right: float, divisor: float) -> bool:
        return abs(left - right) <= self.slack(left, divisor)

    def digest(self, weight: float) -> int:
        size = min(abs(weight) + self.unit, 1e300)
        split = size * _SPLIT
        return int(np.float64(split - (split - size)).view(np.int64)) >> 22


@portable_methods
class BooleanArithmetic(NamedTuple):
    """For truth values. Arcs are never false, so there is nothing to compute along them."""

    zero: bool = False
    one: bool = True

    def plus(self, left: Weight, right: Weight) -> Weight:
        return left | right

    def times(self, left: Weight, right: Weight) -> Weight:
        return left & right

    def common(self, divisor: Weight, weight: Weight) -> bool:
        return True

    def over(self, weight: Weight, divisor: Weight) -> bool:
        return True

    def rank(self, weight: Weight) -> float:
        return 0.0

    def is_zero(self, weight: Weight) -> bool:
        return not weight

    def out_of_range(self, weight: Weight) -> bool:
        return False

    def slack(self, weight: Weight, divisor: Weight) -> float:
        return 0.0

    def near(self, left: Weight, right: Weight, divisor: Weight) -> bool:
        return True

    def digest(self, weight: Weight) -> int:
        return 0


class ObjectArithmetic:
    """For any semiring."""

    def __init__(self, semiring: AnySemiring, *, cancels: bool) -> None:
        self._semiring, self._cancels = semiring, cancels
        self.zero, self.one = semiring.zero, semiring.one
        self._cells = semiring.zeros(1), semiring.zeros(1)
        self._rounds = not semiring.exact and is_rounded(semiring.coerce(semiring.one))
        self.plus: Callable[[Weight, Weight], Weight] = semiring.add
        self.times: Callable[[Weight, Weight], Weight] = semiring.multiply

    def common(self, divisor: Weight, weight: Weight) -> Weight:
        """Fold one more weight into a factor that they all have on their left."""
        if isinstance(self._semiring, Semifield):
            return divisor if self._cancels else self.plus(divisor, weight)
        if self._semiring.rational:
            return math.gcd(divisor, weight)
        return divisor if divisor == weight else self.one

    def over(self, weight: Weight, divisor: Weight) -> Weight:
        """What is left of a weight once a `common` factor is taken off."""
        semiring = self._semiring
        if weight == divisor:
            return self.one
        if not isinstance(semiring, Semifield):
            return weight // divisor if semiring.rational else weight
        left, right = self._cells
        left[0], right[0] = weight if semiring.commutative else self.one, divisor
        quotient = semiring.scalar(semiring.divide(left, right)[0])
        return quotient if semiring.commutative else self.times(quotient, weight)

    def rank(self, weight: Weight) -> float:
        """Where the best of two numbers wins, a float that is lower for the better."""
        return float(self._semiring.to_costs(self._semiring.full(1, weight))[0])

    def is_zero(self, weight: Weight) -> bool:
        """Whether a weight is the semiring's zero."""
        return bool(weight == self.zero)

    def out_of_range(self, weight: Weight) -> bool:
        """Whether a product or quotient of weights other than zero overflowed or underflowed."""
        return isinstance(weight, float | complex) and self._rounds and 0 < abs(weight) < _TINY

    def slack(self, weight: Weight, divisor: Weight) -> float:
        """How far rounding may have moved a result of `over` by `divisor`."""
        return ROUNDING * float(abs(weight)) if self._rounds else 0.0

    def near(self, left: Weight, right: Weight, divisor: Weight) -> bool:
        """Whether two weights are equal, but for the `slack` of the first."""
        if left == right:
            return True
        return self._rounds and float(abs(left - right)) <= self.slack(left, divisor)

    def digest(self, weight: Weight) -> int:
        """A hash, which weights that are `near` almost always share."""
        if self._rounds:
            return _PLAIN_NUMBERS.digest(float(abs(weight)))
        return hash(weight) if isinstance(weight, Hashable) else 0


Scalars: TypeAlias = FloatArithmetic | BooleanArithmetic | ObjectArithmetic

COSTS = FloatArithmetic(math.inf, 0.0, _LEAST, True, False, 0.0, 1.0)
_PLAIN_NUMBERS = FloatArithmetic(0.0, 1.0, _SUM, False, True, 0.0, 0.0)


def arithmetic_of(semiring: AnySemiring, *, positive: bool = False) -> Scalars:
    """Pass `positive` if no weight at hand is negative, so that their sum can be divided by."""
    cancels = semiring.signed and not positive
    if semiring.boolean:
        return BooleanArithmetic()
    if semiring.dtype is np.float64 and semiring.plus in _SUMS:
        logarithmic = semiring.times is np.add
        if logarithmic or semiring.times is np.multiply:
            zero, one = float(semiring.zero), float(semiring.one)
            summing = _SUMS[semiring.plus]
            floor, unit = float(summing == _LOG_SUM), float(logarithmic)
            return FloatArithmetic(zero, one, summing, logarithmic, cancels, floor, unit)
    return ObjectArithmetic(semiring, cancels=cancels)


def with_hash_unit(ring: Scalars, *arrays: Weights) -> Scalars:
    """With hashes as fine as the rounding of costs of the size that is usual in `arrays`."""
    if not (isinstance(ring, FloatArithmetic) and ring.logarithmic):
        return ring
    samples = (np.sort(np.abs(own[:: len(own) // 255 + 1])) for own in arrays)
    sizes = [float(own[len(own) // 2]) for own in (own[own > 0] for own in samples) if len(own)]
    return ring._replace(unit=max([ring.floor, *sizes]) or 1.0)
