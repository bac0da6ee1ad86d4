"""Convert weights from one semiring to another, entry by entry, keeping the numbers.

Defined when both declare a `weight_scale`, or are `Derived` from ones that do. Linear in time.
"""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, TypeAlias, TypeGuard

import numpy as np

from automata.arrays import Floats, Weights
from automata.errors import SemiringError
from automata.semirings.base import AnySemiring, entrywise
from automata.semirings.derived import Derived

if TYPE_CHECKING:
    from automata.semirings.symbols import Symbolic

WeightMap: TypeAlias = Callable[[Weights], Weights]


def is_symbolic(semiring: AnySemiring) -> TypeGuard["Symbolic"]:
    """`semiring.symbolic`, in a form that tells a type checker, and does not import SymPy."""
    return semiring.symbolic


def innermost(semiring: AnySemiring) -> AnySemiring:
    """The semiring that this one is derived from in the end, or itself."""
    return innermost(semiring.base) if isinstance(semiring, Derived) else semiring.public


def keeps_sums(source: AnySemiring, target: AnySemiring) -> bool:
    """Whether `convert` commutes with sums. It always commutes with products."""
    ours, theirs = innermost(source), innermost(target)
    if ours != theirs and not (ours.numeric and theirs.numeric):
        raise SemiringError(
            f"no map from {source} to {target} is known to keep the series; "
            "give your own to map_weights"
        )
    return theirs.boolean or ours.selective == theirs.selective


def convert(
    weights: Weights, source: AnySemiring, target: AnySemiring, max_denominator: int | None = None
) -> Weights:
    """The weights of `target` that stand for the same numbers; `BOOLEAN` keeps the support."""
    if source == target and not innermost(source).symbolic and max_denominator is None:
        return weights
    if isinstance(target, Derived):
        return target.embedded(weights, source, partial(convert, max_denominator=max_denominator))
    if isinstance(source, Derived):
        return convert(source.projected(weights), source.base, target, max_denominator)
    if source.symbolic:
        if target.symbolic:
            return target.coerced(source.to_public(weights))
        source.log_moduli(weights)  # refuses a weight that still holds a symbol, or I
    if not target.signed:
        for value in source.to_public(weights[source.negative(weights)][:1]):
            raise SemiringError(f"the weight {value} is negative, so it is not in {target}")
    if target.boolean:
        return source.nonzero(weights)
    if target.weight_scale != "linear":
        return target.from_logs(source.to_logs(weights))
    if not target.exact:
        return target.from_floats(floats_in_range(weights, source))
    if source.weight_scale != "linear":
        floats_in_range(weights, source)
    fractions = source.to_fractions(weights)
    if max_denominator is not None:
        fractions = entrywise(lambda value: value.limit_denominator(max_denominator), fractions)
    return target.coerced(fractions)


def floats_in_range(weights: Weights, semiring: AnySemiring) -> Floats:
    """`to_floats`, but raises `SemiringError` if a weight would overflow or round to zero."""
    with np.errstate(over="ignore"):
        floats = semiring.to_floats(weights)
    for value in weights[np.isinf(floats) | ((floats == 0) & semiring.nonzero(weights))][:1]:
        shown = semiring.public_value(value)
        raise SemiringError(f"the weight {shown} of {semiring} is out of the range of a float")
    return floats
