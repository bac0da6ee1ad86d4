"""A few weights of any semiring, for the laws and strategies to try."""

from contextlib import suppress
from fractions import Fraction
from typing import cast

import numpy as np

from automata.semirings.base import Field, Semiring, T
from automata.semirings.derived import Paired
from automata.semirings.floats import FloatSemiring
from automata.semirings.maps import is_symbolic

_NUMBERS = ("1/2", "2", "-1", "1/3", "3", "-1/2", "3/4", "-3/2")


def sample_weights(semiring: Semiring[T]) -> list[T]:
    """Zero, one and a few small weights. In a semiring of your own, sums of ones, and -1."""
    candidates: list[object] = [semiring.zero, semiring.one]
    if isinstance(semiring, Paired):
        own = semiring.base.array(sample_weights(semiring.base), (None,), "the samples")
        # Both sides of a pair take every value, zero too.
        return [*cast(list[T], candidates), *semiring.join(np.roll(own, -2), own).tolist()]
    if isinstance(semiring, FloatSemiring) or type(semiring).__module__.startswith("automata."):
        candidates += map(Fraction, _NUMBERS)
    else:
        two = semiring.add(semiring.one, semiring.one)
        candidates += [two, semiring.add(two, semiring.one)]
        if isinstance(semiring, Field):
            candidates += semiring.negate(semiring.full(1, semiring.one)).tolist()
    if is_symbolic(semiring):
        first, last = semiring.symbols[0], semiring.symbols[-1]
        candidates[4:] = [-1, *semiring.symbols, 1 - first, first / (1 + last)]
    values: list[T] = []
    for candidate in candidates:
        with suppress(ValueError):
            if (value := semiring.coerce(candidate)) not in values:
                values.append(value)
    return values
