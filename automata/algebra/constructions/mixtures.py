"""The weighted average of several models, as one block-diagonal model.

Defined for models of one semiring that can hold probabilities. Each part keeps its storage, so
nothing is copied but the initial and final weights.
"""

from collections.abc import Iterable
from typing import Any, SupportsFloat, TypeAlias, overload

import numpy as np

from automata.algebra.signs import order_of
from automata.arrays import Weights
from automata.errors import InvalidModel, InvalidSetting
from automata.models.arguments import Unchecked
from automata.models.ma import MA, AnyModel, working_parts
from automata.models.parts import aligned, direct_sum
from automata.models.stochastic import PFA, Process
from automata.semirings.base import AnyOrdered, FloatP, P
from automata.semirings.floats import NONNEGATIVE
from automata.semirings.static import SupportsRatio, SupportsSubs

_Rounded: TypeAlias = Iterable[SupportsFloat] | Unchecked[float] | None
_Exact: TypeAlias = Iterable[SupportsRatio | SupportsSubs] | Unchecked[float] | None


@overload
def mixture(models: Iterable[PFA[FloatP]], weights: _Rounded = None) -> PFA[FloatP]: ...
@overload
def mixture(models: Iterable[PFA[P]], weights: _Exact = None) -> PFA[P]: ...
@overload
def mixture(models: Iterable[Process[FloatP]], weights: _Rounded = None) -> Process[FloatP]: ...
@overload
def mixture(models: Iterable[Process[P]], weights: _Exact = None) -> Process[P]: ...
@overload
def mixture(models: Iterable[MA[FloatP]], weights: _Rounded = None) -> MA[FloatP]: ...
@overload
def mixture(models: Iterable[MA[P]], weights: _Exact = None) -> MA[P]: ...
def mixture(models: Iterable[AnyModel], weights: Any = None) -> AnyModel:
    """Choose one of `models`, then a word from it.

    A mixture of PFAs is a `PFA`, one of processes a `Process`, and any other an `MA`. A part gives
    weight zero to a label that only other parts have.

    Args:
        models: One or more models over the same semiring.
        weights: A non-negative number for each model (not its log, even over `LOG`); equal by
            default. They are divided by their sum.
    """
    listed = list(models) if isinstance(models, Iterable) else []
    if not listed:
        raise InvalidSetting("a mixture needs a list of at least one model")
    parts = aligned(*map(working_parts, listed), as_unknown=False)
    semiring = order_of(parts[0], "a mixture")
    shares = _shares(semiring, [1] * len(parts) if weights is None else list(weights), len(parts))
    mixed = direct_sum([part.times(share) for part, share in zip(parts, shares, strict=True)])
    if all(isinstance(model, PFA) for model in listed):
        return PFA.from_operators(*mixed)
    if all(isinstance(model, Process) for model in listed):
        return Process.from_operators(*mixed)
    if all(isinstance(model, PFA | Process) for model in listed):
        raise InvalidModel("a mixture of models that stop and of processes is no distribution")
    return MA.from_operators(*mixed)


def _shares(semiring: AnyOrdered, weights: list[object], count: int) -> Weights:
    if len(weights) != count:
        raise InvalidSetting(f"there are {count} models but {len(weights)} weights")
    numbers = semiring if semiring.exact else NONNEGATIVE
    shares = numbers.array(weights, (count,), "weights")
    for index in np.flatnonzero(numbers.negative(shares))[:1]:
        raise InvalidSetting(f"weight {index} of the mixture is negative: {weights[index]}")
    total = numbers.sum(shares[None, :], axis=1)
    if not numbers.nonzero(total).all():
        raise InvalidSetting("the weights of the mixture sum to zero")
    shares = numbers.divide(shares, total)
    return semiring.from_floats(shares) if semiring.logarithmic else shares
