"""Whether the weights of all words have a sum, taken length by length, and what it is.

The sum of the matrices decides, once what cannot matter is taken out of it: useless states, and
for signed weights whatever cancels. Costs an elimination; reading the radius costs an eigenvalue
problem, and reading a condition what `condition.py` says.
"""

from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, TypeVar, cast

import numpy as np
import scipy.sparse.csgraph  # noqa: F401  # loading it takes far longer than most totals do

from automata.algebra.equivalence.minimisation import minimal
from automata.algebra.signs import in_working_field, is_signed
from automata.algebra.totals.answer import Convergence as Convergence
from automata.algebra.totals.pairs import paired_convergence
from automata.algebra.totals.state_weights import StateWeights, check_probabilities
from automata.arrays import Weights
from automata.errors import Divergent, LimitExceeded, NearlyDivergent, SemiringError
from automata.graphs.elimination import has_exact_numbers
from automata.graphs.reachability import components, cyclic_components
from automata.graphs.small_total import small_total
from automata.models.ma import ModelOver, working_parts
from automata.models.parts import Parts
from automata.models.stochastic import PFA, Process
from automata.semirings.base import Semiring
from automata.semirings.derived import Paired
from automata.semirings.exact import RATIONAL
from automata.semirings.floats import MARGIN, REAL, FloatSemiring, spectral_radius
from automata.storage.base import Storage
from automata.storage.dense import Dense
from automata.storage.sparse import Sparse

if TYPE_CHECKING:
    from sympy.logic.boolalg import Boolean

T = TypeVar("T")

_SCHUR_STATES = 1_000
_EXACT_STATES = 100  # past so many, the radius of signed fractions is found in floats
_CANCELLING_STATES = 16  # so many are minimised even if no symbolic weight is known to be negative
_PERTURBATION = 1e-14  # a relative change of the weights, as large as an eigensolver's rounding
_BELOW_ONE = float(np.nextafter(1, 0))


def total_weight(model: ModelOver[Semiring[T]]) -> T:
    """The sum of the weights of all words, in the model's semiring.

    For a Markov chain that is the chance of reaching the goal, and over `TROPICAL` the cost of the
    cheapest word. With symbols it is the formula that holds where the sum converges.

    Raises:
        Divergent: There is no such sum, whatever the symbols are, or floats cannot tell.
    """
    _, initial, operators, final = working_parts(model)
    field = operators.semiring
    if has_exact_numbers(field) and not isinstance(model, PFA | Process):
        total = small_total(initial, operators, final)
        if total is not None:
            return cast(T, field.public_value(total))
    answer = convergence(model)
    if answer.total is not None or answer.converges:
        return cast(T, answer.total)
    if answer.converges is None:
        raise NearlyDivergent
    raise Divergent("the total weight diverges: the sums over ever longer words have no limit")


def convergence(model: ModelOver[Semiring[T]]) -> Convergence[T]:
    """Whether the total weight of the words of each length has a finite sum, and that sum.

    The verdict is exact in an exact semiring. In floats, a state whose weights sum to one within
    rounding is taken to sum to one, and a verdict that rounding could still change is None. In
    other semirings the sum is the semiring's, such as the cost of the cheapest word.
    """
    parts = in_working_field(working_parts(model))
    semiring = parts.semiring
    if isinstance(semiring, Paired):
        return cast("Convergence[T]", paired_convergence(parts, semiring, convergence))
    if isinstance(model, Process):
        return Convergence(False, 1.0, None, _falsehood() if semiring.symbolic else None)
    if isinstance(model, PFA) and not semiring.symbolic:
        return Convergence(True, partial(_agreeing_radius, parts, True), model.semiring.one)
    if semiring.symbolic:
        return cast("Convergence[T]", _symbolic(parts, stochastic=isinstance(model, PFA)))
    sums = StateWeights(parts)
    with np.errstate(over="ignore", invalid="ignore"):
        if has_exact_numbers(semiring):
            answer = _rational(sums)
        elif semiring.finite:
            answer = _in_finite_field(sums)
        elif is_signed(parts) and is_signed(sums.useful):
            answer = _signed(sums)
        else:
            answer = _by_elimination(sums)
            if not (answer or semiring.stars_by_pivots):  # what has no star may cancel
                answer = _by_elimination(StateWeights(minimal(sums.lengths)))
    if (
        isinstance(semiring, FloatSemiring)
        and answer
        and not semiring.contains(np.array(answer.total))
    ):
        wider = "RATIONAL" if is_signed(parts) else "LOG"
        raise LimitExceeded(f"the total weight is too large for a float; use over({wider})")
    if answer.total is None:
        return answer.with_total(None)
    return answer.with_total(model.semiring.coerce(semiring.public_value(answer.total)))


def _by_elimination(sums: StateWeights) -> Convergence[object]:
    """The elimination gives the verdict. The radius is for information, and is made to agree."""
    try:
        total = sums.total()
    except Divergent as error:
        verdict, total = None if isinstance(error, NearlyDivergent) else False, None
    else:
        verdict = True
    semiring = sums.model.semiring
    if not (semiring.sums_floats or semiring.rational):
        return Convergence(verdict, None, total)
    return Convergence(verdict, partial(_agreeing_radius, sums.model, verdict), total)


def _in_finite_field(sums: StateWeights) -> Convergence[object]:
    """Elimination is linear where cycles are short. It fails on long ones, and on what cancels."""
    from automata.algebra.totals.recurrence import total_by_recurrence

    with suppress(Divergent, LimitExceeded):
        return Convergence(True, None, sums.total())
    total = total_by_recurrence(sums.lengths)
    return Convergence(total is not None, None, total)


def _rational(sums: StateWeights) -> Convergence[object]:
    """Minimising can cost far more than the total, so it waits until something has to cancel."""
    try:
        if (answer := _by_elimination(sums)) or not is_signed(sums.useful):
            return answer
    except LimitExceeded:
        if not is_signed(sums.useful):
            raise
    return _after_cancelling(sums.lengths)


def _after_cancelling(lengths: Parts) -> Convergence[object]:
    return _by_elimination(StateWeights(minimal(lengths) if is_signed(lengths) else lengths))


def _symbolic(model: Parts, *, stochastic: bool) -> Convergence[object]:
    field = model.semiring
    try:
        if stochastic:
            check_probabilities(model)
        total = field.one if stochastic else StateWeights(model).total()
    except Divergent:
        model = StateWeights(model).lengths
        if len(model.initial) <= _CANCELLING_STATES or is_signed(model):
            model = minimal(model)
        try:
            total = StateWeights(model).total()
        except Divergent:
            return _with_heavy_loop(model)
    radius, condition = partial(_constant_radius, model), _Condition(model)
    verdict = partial(_Condition.verdict, condition)
    formula = field.public_value(total)
    return Convergence(verdict, radius, formula, partial(_Condition.read, condition))


def _with_heavy_loop(lengths: Parts) -> Convergence[object]:
    from automata.algebra.totals.poles import despite_heavy_loop

    radius, small = partial(_constant_radius, lengths), len(lengths.initial) <= _CANCELLING_STATES
    if not small or (found := despite_heavy_loop(lengths)) is None:
        return Convergence(False, radius, None, _falsehood())
    total, condition = found
    verdict = None if condition.free_symbols else True
    return Convergence(verdict, radius, lengths.semiring.public_value(total), condition)


class _Condition:
    """The condition of a symbolic model, which is worked out once for it and for the verdict."""

    def __init__(self, model: Parts) -> None:
        self._model = model
        self._found: Boolean | None = None

    def read(self) -> "Boolean":
        from automata.algebra.totals.condition import condition_of

        if self._found is None:
            self._found = condition_of(self._model)
        return self._found

    def verdict(self) -> bool | None:
        with suppress(LimitExceeded):
            return None if self.read().free_symbols else bool(self.read())
        return None


def _falsehood() -> "Boolean":
    from sympy import false

    return false


def _constant_radius(model: Parts) -> float | None:
    """The radius of a symbolic model, if no symbol lies on a cycle."""
    lengths = StateWeights(model).lengths
    links, size = lengths.operators.arcs(), len(lengths.initial)
    labels = components(size, links.sources, links.targets)
    links = links.take(labels[links.sources] == labels[links.targets])
    with suppress(SemiringError):
        numbers = RATIONAL.lift(lengths.semiring.to_fractions(links.weights))
        return _radius(Sparse(RATIONAL.working, 1, size, links._replace(weights=numbers)))
    return None


def _agreeing_radius(model: Parts, verdict: bool | None) -> float:
    lengths = StateWeights(model).lengths
    if lengths.semiring.exact and len(lengths.initial) <= _EXACT_STATES and is_signed(lengths):
        lengths = minimal(lengths)
    radius = _radius(lengths.operators)
    if verdict is None:
        return radius
    return min(radius, _BELOW_ONE) if verdict else max(radius, 1.0)


def _radius(matrix: Storage) -> float:
    from automata.algebra.totals.radius import radius_of

    if not (matrix.semiring.exact and matrix.has_negative()):
        return radius_of(matrix).value
    from automata.semirings.flint_fields import exact_radius

    if matrix.n_states > _EXACT_STATES:
        return radius_of(matrix.mapped(REAL, matrix.semiring.to_floats)).value
    cyclic = cyclic_components(matrix.n_states, *matrix.links())
    blocks = (matrix.restricted(states).matrix(0) for states in cyclic)
    fractions = map(RATIONAL.lift, map(matrix.semiring.to_fractions, blocks))
    return max(map(exact_radius, fractions), default=0.0)


def _signed(sums: StateWeights) -> Convergence[object]:
    lengths = sums.lengths
    if not lengths.semiring.sums_floats:
        return _after_cancelling(lengths)
    small = len(lengths.initial) <= _SCHUR_STATES and not lengths.operators.implicit
    if not is_signed(lengths):
        return _by_elimination(StateWeights(lengths))
    if not small:
        answer = _by_elimination(sums)
        if answer.converges is False:
            raise LimitExceeded(
                f"the spectral radius is {answer.spectral_radius:.6g}, but signed weights may "
                f"cancel, and deciding that is limited to {_SCHUR_STATES:,} states"
            )
        return answer
    # Where only the ends are signed, as in a difference of models, the elimination is accurate.
    if not lengths.operators.has_negative():
        with suppress(Divergent):
            total = sums.total()
            return Convergence(True, partial(_reduced_radius, lengths, _BELOW_ONE), total)
    return _by_schur_form(lengths)


def _by_schur_form(lengths: Parts) -> Convergence[object]:
    """Split the series into a stable and an unstable part; it converges if the second is zero.

    The split is an ordered Schur form, decoupled by a Sylvester equation. Minimising first would
    not do: rounding error in a hidden growing direction grows too.
    """
    from scipy.linalg import schur, solve_sylvester

    from automata.algebra.equivalence.floating.arnoldi import ROUNDING, norm
    from automata.algebra.equivalence.floating.balancing import balanced

    lengths = balanced(lengths)
    matrix = lengths.operators.matrix(0)
    uncertainty = _eigenvalue_error(matrix)
    form, basis, count = schur(matrix, sort=lambda re, im: bool(np.hypot(re, im) < 1 - uncertainty))
    if count == len(form):
        total = REAL.dot(lengths.initial, StateWeights(lengths).backward())
        return Convergence(True, partial(_reduced_radius, lengths), total)
    ends = norm(lengths.initial), norm(lengths.final)  # divided out, so that no test overflows
    start, stop = lengths.initial / ends[0] @ basis, lengths.final / ends[1] @ basis
    stable, unstable = form[:count, :count], form[count:, count:]
    coupling: Weights = np.zeros((count, len(unstable)))
    if coupling.size:
        coupling = solve_sylvester(stable, -unstable, -form[:count, count:])
    row, column = start[count:] + start[:count] @ coupling, stop[count:]
    rest = Parts(lengths.alphabet, row, Dense(REAL, unstable[None].copy()), column)
    error, growth = ROUNDING * len(form) * (1 + norm(coupling)), norm(unstable)
    for _ in unstable:
        if abs(rest.initial @ column) > error * (
            norm(start) * norm(column) + norm(row) * norm(stop)
        ):
            radius = _reduced_radius(rest)
            # With no cycle but loops, the eigenvalues are weights, so no rounding has moved them.
            sources, targets = lengths.operators.links()
            loops_only = components(len(form), sources, targets).max() == len(form) - 1
            if radius > 1 + uncertainty or (loops_only and np.abs(unstable.diagonal()).min() >= 1):
                return Convergence(False, max(radius, 1.0), None)
            return Convergence(None, radius, None)
        row, column = row @ unstable / growth, unstable @ column / growth
    # A part that is too small to see can still have a large sum, if it decays slowly enough.
    if row.any() and column.any() and np.abs(np.linalg.eigvals(unstable) - 1).min() <= uncertainty:
        return Convergence(None, 1.0, None)
    stop = stop[:count] - coupling @ stop[count:]
    total = float(start[:count] @ np.linalg.solve(np.eye(count) - stable, stop))
    part = Parts(lengths.alphabet, start[:count], Dense(REAL, stable[None].copy()), stop)
    return Convergence(True, partial(_reduced_radius, part), total * ends[0] * ends[1])


def _eigenvalue_error(matrix: Weights) -> float:
    """How far rounding may move the moduli of the eigenvalues near one; repeated ones move far."""
    moduli = np.sort(np.abs(np.linalg.eigvals(matrix)))
    near = np.abs(moduli - 1) < 0.1
    if not near.any():
        return MARGIN
    perturbed = matrix * (1 + _PERTURBATION * np.random.default_rng(0).normal(size=matrix.shape))
    moves = np.abs(np.sort(np.abs(np.linalg.eigvals(perturbed))) - moduli)
    return max(MARGIN, 2 * float(moves[near].max()))


def _reduced_radius(lengths: Parts, most: float = np.inf) -> float:
    return min(spectral_radius(minimal(lengths).operators.matrix(0)), most)
