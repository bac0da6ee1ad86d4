"""Turn a convergent non-negative automaton into the PFA with the same relative weights.

This is weight pushing (Mohri, 1997) by the backward weights. Defined when the total weight is
finite and positive. Costs one elimination, and keeps the storage.
"""

from typing import cast

import numpy as np

from automata.algebra.signs import is_signed, order_of
from automata.algebra.totals.state_weights import StateWeights
from automata.arrays import Weights
from automata.errors import Divergent, InvalidModel
from automata.models.fma import FMA
from automata.models.ma import MA, named_like, working_parts
from automata.models.operations import listed
from automata.models.parts import Parts
from automata.models.stochastic import PFA, Process, StoppingHMM
from automata.semirings.base import AnyOrdered, P
from automata.semirings.floats import LOG
from automata.semirings.work import metered
from automata.storage.base import ArrayStorage

_SAFE_RANGE = 1e-150


def renormalise(model: MA[P]) -> PFA[P]:
    """The `PFA` that gives each word its weight divided by the total; an FMA's is a `StoppingHMM`.

    Useless states are dropped. Exact where the semiring is; with symbols, valid under the
    `condition` of `convergence`. A `PFA` is returned as it is.
    """
    parts = working_parts(model)
    if isinstance(model, PFA):
        return model
    if isinstance(model, Process):
        raise Divergent("the total weight of a process diverges: each length has total one")
    family = StoppingHMM if isinstance(model, FMA) and not is_signed(parts) else PFA
    return named_like(model, family.from_operators(*pushed(parts)[0]))


def pushed(model: Parts) -> tuple[Parts, object]:
    """The renormalised automaton, and the total weight that it was divided by."""
    semiring = order_of(model, "renormalising")
    sums = StateWeights(model)
    if is_signed(sums.useful):  # the factors' signs may cancel
        sums = StateWeights(listed(model))
        if is_signed(sums.useful):
            raise InvalidModel(
                "renormalising needs weights that are not negative; "
                "distribution() serves signed models"
            )
    try:
        backward, total = sums.backward(), sums.total()
    except Divergent as error:
        raise type(error)(f"the model has no total weight to divide by: {error}") from error
    if semiring.arithmetic and len(backward) and not _in_range(backward, total):
        return _pushed_in_logs(sums, semiring), total
    return _rescaled(sums.useful, semiring, backward, total), total


def _rescaled(useful: Parts, semiring: AnyOrdered, backward: Weights, total: object) -> Parts:
    if total == semiring.zero or not semiring.nonzero(backward).all():
        raise InvalidModel("the model's total weight is zero, so it cannot be renormalised")
    with metered(semiring):
        scaled = useful.rescaled(backward)
    initial = semiring.divide(scaled.initial, semiring.full(1, total))
    operators = scaled.operators
    if operators.factored and (arrays := operators.as_arrays()):
        operators = _with_stochastic_moves(arrays, semiring)
    return scaled._replace(initial=initial, operators=operators)


def _in_range(backward: Weights, total: object) -> bool:
    sizes = np.append(backward, cast(float, total))
    return bool(sizes.min() > _SAFE_RANGE and sizes.max() < 1 / _SAFE_RANGE)


def _pushed_in_logs(sums: StateWeights, semiring: AnyOrdered) -> Parts:
    """Backward weights too small for a float still have ratios that are not."""
    logs, backward = sums.useful.mapped(LOG, semiring.to_logs), sums.log_backward()
    scaled = _rescaled(logs, LOG, backward, LOG.dot(logs.initial, backward))
    return scaled.mapped(semiring, LOG.to_floats)


def _with_stochastic_moves(operators: ArrayStorage, semiring: AnyOrdered) -> ArrayStorage:
    """The same matrices, with each row of the transition matrix summing to one."""
    transition = operators.transitions[0].copy()
    sums = semiring.sum(transition, axis=1)
    moving = semiring.nonzero(sums)
    if semiring.nonzero(transition[~moving]).any():
        raise InvalidModel("the moves of a state cancel out, so some weight is negative")
    transition[moving] = semiring.divide(transition[moving], sums[moving, None])
    transition[~moving] = semiring.identity(len(sums))[~moving]
    return operators.with_arrays(transition[None], semiring.times(operators.emissions, sums))
