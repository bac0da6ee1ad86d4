"""Averages under a model: lengths, counts of labels, and the long-run states of a process.

Words are weighted by their share of the total, which must be finite and not zero. Each costs one
or two eliminations. Results are plain numbers, also over `LOG`, and exact where the semiring is.
"""

from typing import Any, cast, overload

import numpy as np

from automata.algebra.signs import is_signed, order_of
from automata.algebra.totals.renormalisation import pushed
from automata.algebra.totals.series import despite_cancelling
from automata.algebra.totals.state_weights import StateWeights, by_length
from automata.alphabet import Label
from automata.arrays import Flags, Floats, Indices, Weights
from automata.errors import Divergent, InvalidModel, LimitExceeded
from automata.graphs.elimination import has_exact_numbers
from automata.graphs.reachability import components
from automata.graphs.shortest_distance import PathSolver
from automata.limits import check_cells
from automata.models.emissions.hmm import EmissionHMM
from automata.models.ma import ModelOver, T, working_parts
from automata.models.stochastic import PFA, Process
from automata.semirings.base import AnyOrdered, AnySemiring, Ordered, Semifield
from automata.semirings.floats import NONNEGATIVE
from automata.settings import check_integer
from automata.storage.sparse import Sparse


def expected_counts(model: ModelOver[Ordered[T]]) -> dict[Label, T]:
    """For each label, how many times it occurs in a word on average."""
    return dict(zip(working_parts(model).alphabet, _counts(model).tolist(), strict=True))


def expected_length(model: ModelOver[Ordered[T]]) -> T:
    """The mean number of symbols in a word."""
    if has_exact_numbers(model.semiring):
        return cast(T, _exact_length(model))
    numbers: AnySemiring = NONNEGATIVE if model.semiring.logarithmic else model.semiring
    return cast(T, numbers.scalar(numbers.sum(_counts(model)[None, :], axis=1)[0]))


@overload
def length_distribution(model: ModelOver[Ordered[float]], max_length: int) -> Floats: ...
@overload
def length_distribution(model: ModelOver[AnyOrdered], max_length: int) -> Weights: ...
def length_distribution(model: ModelOver[AnyOrdered], max_length: int) -> Weights:
    """The probability of each length from 0 to `max_length`."""
    check_integer("max_length", max_length, minimum=0)
    check_cells((max_length + 1,), "the length distribution")
    sums, share = _normalised(model)
    parts = sums.useful.times(share)
    semiring, column = parts.semiring, parts.final
    operators = parts.operators if parts.operators.implicit else parts.operators.summed()
    shares = semiring.zeros(max_length + 1)
    for length in range(max_length + 1):
        shares[length] = semiring.dot(parts.initial, column)
        column = operators.outflow(column)
    return _numbers(shares, semiring)


@overload
def stationary_distribution(process: ModelOver[Ordered[float]] | EmissionHMM[Any]) -> Floats: ...
@overload
def stationary_distribution(process: ModelOver[AnyOrdered]) -> Weights: ...
def stationary_distribution(process: ModelOver[AnyOrdered] | EmissionHMM[Any]) -> Weights:
    """The share of time that a `Process` or an `HMM` spends in each state, in the long run.

    It exists for periodic chains too. Where several distributions are stationary, this is the one
    that the initial weights lead to.
    """
    if isinstance(process, EmissionHMM):
        process = process.chain
    chain = by_length(working_parts(process))
    if not isinstance(process, Process):
        raise InvalidModel(f"only a process has a stationary distribution, not {process!r}")
    semiring, size = order_of(chain, "a stationary distribution"), process.n_states
    links = chain.operators.arcs()
    classes = components(size, links.sources, links.targets)
    leaking = classes[links.sources[classes[links.sources] != classes[links.targets]]]
    recurrent = ~np.isin(classes, leaking)

    def solver_along(allowed: Flags) -> PathSolver:
        lost = links.take(~allowed)
        moves = Sparse(semiring, 1, size, links.take(allowed))
        cut = chain._replace(
            operators=moves, final=semiring.sum_by(lost.weights, lost.sources, size)
        )
        return StateWeights(cut, stochastic=True, keep=np.ones(size, np.bool_)).solver

    # A closed class gets what flows into it, in proportion to the visits of one regeneration cycle.
    chosen = _regeneration_states(links.targets, classes) & recurrent
    solver = solver_along(recurrent[links.sources] & ~chosen[links.targets])
    start = np.where(chosen, semiring.full(size, semiring.one), semiring.zeros(size))
    between, entering = (
        solver.solve(solver.lift(start), transposed=True),
        solver.lift(chain.initial),
    )
    if not recurrent.all():
        entering = solver_along(~recurrent[links.sources]).solve(entering, transposed=True)
    inner = cast("Semifield[object]", solver.semiring)
    inflow, period = (inner.sum_by(v, classes, size)[classes] for v in (entering, between))
    shares = semiring.zeros(size)
    shares[recurrent] = solver.lower(
        inner.divide(inner.times(inflow, between)[recurrent], period[recurrent])
    )
    return _numbers(shares, semiring)


def _regeneration_states(targets: Indices, classes: Indices) -> Flags:
    """The state of each class that most arcs enter, since cutting those breaks most cycles."""
    order = np.argsort(-np.bincount(targets, minlength=len(classes)), kind="stable")
    chosen = np.zeros(len(classes), np.bool_)
    chosen[order[np.unique(classes[order], return_index=True)[1]]] = True
    return chosen


def _exact_length(model: ModelOver[AnySemiring]) -> object:
    """Stopping with the backward weights counts each word once for each of its prefixes."""
    sums, share = _normalised(model)
    field = sums.model.semiring
    try:
        (prefixes,) = sums.solver.total(sums.model.initial[sums.keep], sums.backward())
    except Divergent:  # the part that diverges cancels
        prefixes = field.dot(sums.forward(), sums.backward())
    return field.public_value(prefixes * share - field.one)


def _counts(model: ModelOver[AnySemiring]) -> Weights:
    if has_exact_numbers(model.semiring) and len(working_parts(model).alphabet) == 1:
        return model.semiring.full(1, _exact_length(model))
    sums, share = _normalised(model)
    semiring, operators = sums.model.semiring, sums.useful.operators
    with np.errstate(over="ignore", invalid="ignore"):
        visits = semiring.times(semiring.full((), share), sums.forward())
        counts = _numbers(operators.by_symbol(visits, sums.backward()), semiring)
        if not (semiring.exact or np.isfinite(counts.sum())):
            raise LimitExceeded("the mean length is too large for a float; use over(RATIONAL)")
    return counts


def _normalised(model: ModelOver[AnySemiring]) -> tuple[StateWeights, object]:
    """The model with total one: its state weights, and a factor for its initial weights."""
    parts = working_parts(model)
    semiring = order_of(parts, "an average over words")
    if isinstance(model, Process):
        raise Divergent("a process never stops, so its words have no length to average")
    # Renormalising first keeps floats in range, but would make every exact weight a long one.
    if not isinstance(model, PFA) and (semiring.exact or is_signed(parts)):
        return despite_cancelling(lambda sums: _with_share(sums, semiring), StateWeights(parts))
    stochastic = parts if isinstance(model, PFA) else pushed(parts)[0]
    return StateWeights(stochastic, stochastic=True), semiring.one


def _with_share(sums: StateWeights, semiring: AnyOrdered) -> tuple[StateWeights, object]:
    total = semiring.dot(sums.model.initial[sums.keep], sums.backward())
    if is_signed(sums.model):
        sums.forward()  # refuses here, where the minimal automaton can still be tried
    if total == semiring.zero:
        raise InvalidModel("the model's total weight is zero, so words have no share of it")
    (share,) = semiring.divide(semiring.full(1, semiring.one), semiring.full(1, total))
    return sums, share


def _numbers(weights: Weights, semiring: AnySemiring) -> Weights:
    return semiring.to_floats(weights) if semiring.logarithmic else semiring.to_public(weights)
