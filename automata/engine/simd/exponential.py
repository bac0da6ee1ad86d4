"""The exponential of a SIMD vector, to a few units in the last place.

It is 2^k exp(r), where k is an integer and |r| <= log(2) / 2 (Cody and Waite, 1980), with Taylor's
series for exp(r).
"""

import math

from automata.engine.simd.jit import inlined
from automata.engine.simd.vectors import (
    Vector,
    add,
    add_product,
    at_least,
    filled,
    maximum,
    power_of_two,
    times,
    where,
)

_LOWEST = -690.0
_ROUNDER = 1.5 * 2**52 + 1023  # added to a number, it leaves a biased exponent in the lowest bits
_LOG2_E = 1 / math.log(2)
_LOG_2_HEAD = 0.693145751953125  # so short that its product with k is exact
_LOG_2_TAIL = 1.4286068203094173e-06
_SERIES = tuple(1 / math.factorial(power) for power in range(12, -1, -1))


@inlined
def exponential(logs: Vector) -> Vector:
    """For numbers up to 700. It is zero for NaN, and where it would be below 1e-300."""
    bounded = maximum(logs, _LOWEST)
    biased = add_product(filled(1, _ROUNDER), _LOG2_E, bounded)
    whole = add(biased, -_ROUNDER)
    rest = add_product(add_product(bounded, -_LOG_2_HEAD, whole), -_LOG_2_TAIL, whole)
    series = filled(1, _SERIES[0])
    for place in range(1, len(_SERIES)):
        series = add_product(filled(1, _SERIES[place]), series, rest)
    value = times(series, power_of_two(biased))
    return where(at_least(logs, _LOWEST), value, 0.0)
