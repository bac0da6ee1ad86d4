"""The expectation semiring (Eisner, 2002): pairs of a weight and that weight times a value.

A path's values add up, so the total of a model is the pair (Z, Z times the expected value).
"""

from collections.abc import Mapping
from functools import cached_property
from operator import itemgetter
from typing import TypeAlias, TypeVar

import numpy as np

from automata.arrays import Weights
from automata.errors import SemiringError
from automata.semirings.base import AnySemiring, Semiring, entrywise
from automata.semirings.derived import Convert, Paired

T = TypeVar("T")
Pair: TypeAlias = tuple[T, T]


class Expectation(Paired[Pair[T]]):
    """Pairs (weight, weighted value) of weights of `base`. Made by `expectation`."""

    nilpotent = True

    def __init__(self, base: Semiring[T]) -> None:
        if not isinstance(base, Semiring) or base.selective:
            raise SemiringError(f"expectation takes a semiring that adds paths up, not {base!r}")
        self.base, self.name = base, f"expectation({base})"
        self.zero, self.one = (base.zero, base.zero), (base.one, base.zero)
        self.exact, self.signed, self.commutative = base.exact, base.signed, base.commutative
        self.stars_by_pivots = not base.signed

    @cached_property
    def working(self) -> AnySemiring:
        return self if self.base.working is self.base else Expectation(self.base.working)

    @cached_property
    def public(self) -> AnySemiring:
        return self if self.base.public is self.base else Expectation(self.base.public)

    def lift(self, weights: Weights) -> Weights:
        return self.join(*map(self.base.lift, self.split(weights)))

    def lower(self, weights: Weights) -> Weights:
        return self.join(*map(self.base.lower, self.split(weights)))

    def coerce(self, value: object) -> Pair[T]:
        """A pair; or a weight alone, whose value is zero."""
        if not isinstance(value, tuple | list):
            return self.base.coerce(value), self.base.zero
        if len(value) != 2:
            raise ValueError("weights are pairs (weight, weighted value)")
        return self.base.coerce(value[0]), self.base.coerce(value[1])

    def check(self, weights: Weights) -> None:
        super().check(weights)
        for side in self.split(weights):
            self.base.check(side)

    def add(self, left: Pair[T], right: Pair[T]) -> Pair[T]:
        return self.base.add(left[0], right[0]), self.base.add(left[1], right[1])

    def multiply(self, left: Pair[T], right: Pair[T]) -> Pair[T]:
        (a, b), (c, d), times = left, right, self.base.multiply
        return times(a, c), self.base.add(times(a, d), times(b, c))

    def star(self, value: Pair[T]) -> Pair[T]:
        loops, times = self.base.star(value[0]), self.base.multiply
        return loops, times(times(loops, value[1]), loops)

    def star_times(self, matrix: Weights, right: Weights) -> Weights:
        base, (weights, values), (ends, rest) = self.base, self.split(matrix), self.split(right)
        first = base.star_times(weights, ends)
        return self.join(
            first, base.star_times(weights, base.plus(base.matmul(values, first), rest))
        )

    def split(self, weights: Weights) -> tuple[Weights, Weights]:
        first, second = (entrywise(itemgetter(n), weights, self.base.dtype) for n in (0, 1))
        return first, second

    def join(self, first: Weights, second: Weights) -> Weights:
        pairs = zip(first.ravel().tolist(), second.ravel().tolist(), strict=True)
        return np.fromiter(pairs, object, first.size).reshape(first.shape)

    def embedded(self, weights: Weights, source: AnySemiring, convert: Convert) -> Weights:
        if isinstance(source, Expectation) and _depth(source) >= _depth(self):
            return self.join(
                *(convert(own, source.base, self.base) for own in source.split(weights))
            )
        return self.join(convert(weights, source, self.base), self.base.zeros(weights.shape))

    def substitute(
        self, weights: Weights, at: Mapping[object, object], target: AnySemiring
    ) -> Weights:
        inner = target.base if isinstance(target, Expectation) else target
        return self.join(*(self.base.substitute(own, at, inner) for own in self.split(weights)))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Expectation) and other.base == self.base

    def __hash__(self) -> int:
        return hash(self.name)

    def __reduce__(self) -> tuple[object, ...]:
        return Expectation, (self.base,)


def expectation(semiring: Semiring[T]) -> Expectation[T]:
    """The semiring of pairs (weight, weighted value), both of them weights of `semiring`.

    >>> from automata import NATURAL
    >>> expectation(NATURAL).multiply((2, 2 * 10), (3, 3 * 1))  # values 10 and 1 add up to 11
    (6, 66)
    """
    return Expectation(semiring)


def _depth(semiring: AnySemiring) -> int:
    return 1 + _depth(semiring.base) if isinstance(semiring, Expectation) else 0
