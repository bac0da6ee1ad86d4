"""Semirings whose arithmetic never rounds."""

import math
import numbers
from fractions import Fraction
from functools import cached_property
from typing import Literal, NamedTuple, SupportsIndex, SupportsInt, cast

import numpy as np

from automata.arrays import Flags, Floats, Weights
from automata.errors import Divergent, SemiringError
from automata.semirings.base import (
    AnyField,
    Field,
    NativeOperators,
    Ordered,
    Semiring,
    entrywise,
    once_each,
)
from automata.semirings.fraction_free import FractionFree
from automata.semirings.static import SupportsRatio, SupportsSubs

_FLINT_PRODUCTS = 512  # from so many products, converting matrices to FLINT's pays
_CHEAP_BITS = 256  # up to here, seeking a common divisor costs less than avoiding it


class Rational(NativeOperators[Fraction], Field[Fraction], Ordered[Fraction]):
    """The rational numbers, as `fractions.Fraction`."""

    name = "RATIONAL"
    accepts: SupportsRatio | SupportsSubs
    zero = Fraction(0)
    one = Fraction(1)
    weight_scale = "linear"

    def coerce(self, value: object) -> Fraction:
        if type(value) is Fraction and type(value.numerator) is type(value.denominator) is int:
            return value
        if isinstance(value, int | numbers.Rational):
            return Fraction(int(value.numerator), int(value.denominator))
        if isinstance(value, numbers.Real):
            raise ValueError(
                "a float is not exact; write a Fraction, or build over REAL and call over(RATIONAL)"
            )
        raise ValueError("weights are integers or Fractions")

    def star(self, value: Fraction) -> Fraction:
        if abs(value) >= 1:
            raise Divergent(f"the sum of the powers of {value} diverges")
        return 1 / (1 - value)

    def divide(self, left: Weights, right: Weights) -> Weights:
        return np.asarray(left / right, dtype=object)

    def nonzero(self, weights: Weights) -> Flags:
        return weights.astype(np.bool_)

    def matmul(self, left: Weights, right: Weights) -> Weights:
        if len(left) * right.size >= _FLINT_PRODUCTS:
            used = self.nonzero(left).any(axis=0)
            return self.lower(self.working.matmul(self.lift(left[:, used]), self.lift(right[used])))
        return super().matmul(left, right)

    def star_times(self, matrix: Weights, right: Weights) -> Weights:
        return self.lower(self.working.star_times(self.lift(matrix), self.lift(right)))

    @cached_property
    def working(self) -> AnyField:
        from automata.semirings.flint_fields import FlintRationals

        return FlintRationals(self)

    def lift(self, weights: Weights) -> Weights:
        from flint import fmpq

        return entrywise(lambda value: fmpq(*value.as_integer_ratio()), weights)

    def lower(self, weights: Weights) -> Weights:
        return once_each(lambda value: _fraction(int(value.p), int(value.q)), weights)

    def to_fractions(self, weights: Weights) -> Weights:
        return weights

    def to_floats(self, weights: Weights) -> Floats:
        try:
            return weights.astype(np.float64)
        except OverflowError as error:
            raise SemiringError("a weight is too large for a float; LOG can hold it") from error

    def to_logs(self, weights: Weights) -> Floats:
        return np.fromiter(map(_log, weights.flat), np.float64).reshape(weights.shape)


class Natural(FractionFree[int]):
    """The natural numbers, as Python integers of any size: a word's weight counts its paths."""

    name = "NATURAL"
    accepts: SupportsIndex
    zero = 0
    one = 1
    weight_scale = "linear"

    @property
    def embedding_field(self) -> AnyField:
        return RATIONAL

    def coerce(self, value: object) -> int:
        if isinstance(value, numbers.Rational):
            if value.denominator == 1 and int(value.numerator) >= 0:
                return int(value.numerator)
        elif isinstance(value, numbers.Real):
            raise ValueError("a float is not exact; write an integer")
        raise ValueError("weights are integers that are not negative")

    def denominator(self, value: int) -> int:
        return 1

    def numerator(self, value: int, denominator: int) -> int:
        return value

    def fraction(self, numerator: object, denominator: int) -> int:
        return int(cast(SupportsInt, numerator))

    def star(self, value: int) -> int:
        if value:
            raise Divergent(f"the sum of the powers of {value} diverges")
        return 1

    def to_floats(self, weights: Weights) -> Floats:
        return RATIONAL.to_floats(weights)

    def to_logs(self, weights: Weights) -> Floats:
        return RATIONAL.to_logs(weights)


class Boolean(Semiring[bool]):
    """True and False under `or` and `and`: a nondeterministic finite automaton."""

    name = "BOOLEAN"
    accepts: SupportsIndex | np.bool_
    _entry: np.bool_
    dtype = np.bool_
    zero = False
    one = True
    plus = np.logical_or
    times = np.logical_and
    selective: Literal[True] = True
    weight_scale = "linear"

    def add(self, left: bool, right: bool) -> bool:
        return left or right

    def multiply(self, left: bool, right: bool) -> bool:
        return left and right

    def coerce(self, value: object) -> bool:
        if isinstance(value, numbers.Integral | np.bool_) and int(value) in (0, 1):
            return bool(value)
        raise ValueError("weights are True and False, or the integers 1 and 0")

    def star(self, value: bool) -> bool:
        return True

    def from_floats(self, numbers: Floats) -> Weights:
        for number in numbers[(numbers != 0) & (numbers != 1)][:1]:
            raise SemiringError(f"the weight {number} is neither 0 nor 1, so it is not in {self}")
        return numbers.astype(np.bool_)

    def matmul(self, left: Weights, right: Weights) -> Weights:
        return np.asarray(left.astype(np.float32) @ right.astype(np.float32) > 0)


class _LowestTerms(NamedTuple):
    numerator: int
    denominator: int


numbers.Rational.register(_LowestTerms)


def _fraction(numerator: int, denominator: int) -> Fraction:
    """A `Fraction` takes a rational's terms on trust; of two integers it seeks a common divisor."""
    if denominator.bit_length() <= _CHEAP_BITS:
        return Fraction(numerator, denominator)
    return Fraction(cast(numbers.Rational, _LowestTerms(numerator, denominator)))


def _log(value: Fraction) -> float:
    if value == 0:
        return -math.inf
    if 1e-300 < value < 1e300:
        return math.log(value)
    # Too small or too large for a float, yet it has a log.
    return math.log(value.numerator) - math.log(value.denominator)


RATIONAL = Rational()
NATURAL = Natural()
BOOLEAN = Boolean()
