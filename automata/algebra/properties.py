"""Yes-or-no questions about how a model is written. Each is linear in its arcs."""

from contextlib import suppress

import numpy as np

from automata.arrays import Weights
from automata.errors import InvalidModel, SemiringError
from automata.models import operations
from automata.models.controlled import Controlled
from automata.models.distribution import Distribution
from automata.models.ma import AnyModel, working_parts
from automata.models.stochastic import PFA, TOLERANCE, Process
from automata.semirings.base import AnySemiring, Ordered


def is_deterministic(model: AnyModel) -> bool:
    """Whether at most one state is initial, and no state has two arcs for one label."""
    return operations.is_deterministic(working_parts(model))


def is_stochastic(model: AnyModel, *, stopping: bool | None = None) -> bool:
    """Whether the weights, as they stand, meet the conditions of a `PFA` or of a `Process`.

    Args:
        model: Any model.
        stopping: True to ask for a `PFA`, False for a `Process`. By default a process is asked to
            be a process, and anything else a `PFA`.
    """
    parts = working_parts(model)
    stops = not isinstance(model, Process) if stopping is None else stopping
    family = PFA if stops else Process
    if isinstance(model, family):
        return True
    with suppress(InvalidModel, SemiringError):
        family.from_operators(*parts)
        return True
    return False


def never_stops(model: AnyModel | Distribution) -> bool:
    """Whether the words of each length weigh one in all, as those of a minimised process do."""
    if isinstance(model, Distribution):
        return not model.stops
    if not _holds_plain_numbers(model.semiring):
        return False
    with np.errstate(over="ignore", invalid="ignore"):
        if not abs(model.initial @ model.final - 1) < TOLERANCE:
            return False
        return _agree(model.operators.outflow(model.final), model.final)


def weighs_outputs(model: AnyModel) -> bool:
    """Whether the model is a transducer of several inputs, in any basis, as a minimised one is."""
    if isinstance(model, Controlled):
        return len(model.inputs) > 1
    by_input: dict[object, list[int]] = {}
    for symbol, label in enumerate(model.alphabet):
        if not (isinstance(label, tuple) and len(label) == 2):
            return False
        by_input.setdefault(label[0], []).append(symbol)
    if not _holds_plain_numbers(model.semiring) or len(by_input) < 2:
        return False
    _, _, operators, final = model.parts.trimmed()
    parts = (operators.relabelled(np.array(symbols)) for symbols in by_input.values())
    return all(_agree(part.outflow(final), final) for part in parts)


def _holds_plain_numbers(semiring: AnySemiring) -> bool:
    return isinstance(semiring, Ordered) and (semiring.arithmetic or semiring.rational)


def _agree(found: Weights, wanted: Weights) -> bool:
    return bool(wanted.any() and np.abs(found - wanted).max() / np.abs(wanted).max() < TOLERANCE)
