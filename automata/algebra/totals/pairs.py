"""The total of a model over `COMPLEX` or an expectation semiring, from totals over their base."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from automata.algebra.signs import is_signed
from automata.algebra.totals.answer import Convergence
from automata.algebra.totals.state_weights import StateWeights
from automata.errors import Divergent
from automata.models.ma import MA, AnyModel
from automata.models.parts import Parts
from automata.models.unpairing import unpaired_parts
from automata.semirings.derived import AnyPaired

if TYPE_CHECKING:
    from sympy.logic.boolalg import Boolean


def paired_convergence(
    model: Parts, semiring: AnyPaired, convergence: Callable[[AnyModel], Convergence[object]]
) -> Convergence[object]:
    """The answer of `convergence`: the sum converges if each side of it does."""
    sides, public = unpaired_parts(model), semiring.public
    answers = [convergence(MA.from_operators(*sides[0]))]
    if answers[0].total is None:
        return answers[0]
    value = _weighted_value(model, semiring, sides[0])
    if value is None:
        answers.append(convergence(MA.from_operators(*sides[1])))
        if (value := answers[1].total) is None:
            return answers[1]
    assert isinstance(public, type(semiring))
    pair = public.join(*(public.base.full(1, own) for own in (answers[0].total, value)))
    verdict, radius = partial(_verdict, answers), partial(_radius, answers)
    return Convergence(verdict, radius, public.scalar(pair[0]), partial(_condition, answers))


def _weighted_value(model: Parts, semiring: AnyPaired, weights: Parts) -> object | None:
    """In floats, by forward and backward weights, which are accurate however rare an exit is."""
    base = semiring.base
    if not (semiring.nilpotent and base.sums_floats) or is_signed(weights):
        return None
    keep, arcs = model.useful(), model.operators.arcs()
    starts, moves, stops = (
        semiring.split(own)[1] for own in (model.initial, arcs.weights, model.final)
    )
    forward, backward = base.zeros(len(keep)), base.zeros(len(keep))
    with suppress(Divergent), np.errstate(over="ignore", invalid="ignore"):
        if np.array_equal(keep, weights.useful()):
            sums = StateWeights(weights)
            forward[keep], backward[keep] = sums.forward(), sums.backward()
            left = np.concatenate([starts, base.times(forward[arcs.sources], moves), forward])
            value = base.dot(left, np.concatenate([backward, backward[arcs.targets], stops]))
            # Each factor must be in range, which the general method does not need.
            if np.isfinite(base.log_moduli(np.append(forward[keep], backward[keep]))).all():
                return value if base.log_moduli(np.array(value)) < np.inf else None
    return None


def _verdict(answers: list[Convergence[object]]) -> bool | None:
    verdicts = {answer.converges for answer in answers}
    return False if False in verdicts else None if None in verdicts else True


def _radius(answers: list[Convergence[object]]) -> float | None:
    radii = [radius for answer in answers if (radius := answer.spectral_radius) is not None]
    return max(radii) if len(radii) == len(answers) else None


def _condition(answers: list[Convergence[object]]) -> "Boolean | None":
    first, last = answers[0].condition, answers[-1].condition
    return None if first is None or last is None else first & last
