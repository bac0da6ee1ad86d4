"""Semirings in which a product of matrices is taken on numerators, and divided once at the end.

That saves the greatest common divisor which each sum or product of fractions costs.
"""

import math
from abc import abstractmethod
from typing import Any, SupportsInt, TypeAlias

from automata.arrays import Weights
from automata.semirings.base import NativeOperators, T, once_each

_SHORT_BITS = 256  # a longer common denominator can cost more than the divisors that it saves


class FractionFree(NativeOperators[T]):
    """Where it is `rational`, the numerators are Python's integers."""

    @abstractmethod
    def denominator(self, value: T) -> SupportsInt:
        """The greatest whole number that divides the denominator of `value`."""

    @abstractmethod
    def numerator(self, value: T, denominator: int) -> object:
        """`value` times a multiple of its `denominator`."""

    @abstractmethod
    def fraction(self, numerator: object, denominator: int) -> T:
        """The inverse of `numerator`."""

    def cleared(self, weights: Weights) -> tuple[Weights, int] | None:
        """Numerators and their common denominator, unless that is long."""
        common = 1
        for denominator in set(map(int, map(self.denominator, weights.flat))):
            if (common := math.lcm(common, denominator)).bit_length() > _SHORT_BITS:
                return None
        return once_each(lambda value: self.numerator(value, common), weights), common


AnyFractionFree: TypeAlias = FractionFree[Any]
