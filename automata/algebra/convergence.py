"""Whether the weights of all words have a sum, taken length by length, and what it is.

The sum of the matrices decides, once what cannot matter is taken out of it: useless states, and
for signed weights whatever cancels. Costs an eigenvalue problem and a linear solve.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Generic, TypeVar, cast

import numpy as np

from automata.algebra.mass import by_length, float_radius, has_float_sums, suffix_mass
from automata.algebra.minimisation import minimal
from automata.algebra.signs import is_signed, without_naturals
from automata.arrays import Weights
from automata.errors import Divergent, LimitExceeded
from automata.models.ma import MA, parts_of
from automata.models.parts import Parts
from automata.models.stochastic import PFA, Process
from automata.operators.dense import Dense
from automata.operators.reach import components
from automata.semirings.base import Semiring
from automata.semirings.exact import RATIONAL
from automata.semirings.floats import MARGIN, REAL, FloatSemiring, spectral_radius
from automata.semirings.maps import is_symbolic

if TYPE_CHECKING:
    from sympy.logic.boolalg import Boolean

    from automata.semirings.symbols import Symbolic

T = TypeVar("T")

_REDUCIBLE_STATES = 1_000
_BELOW_ONE = float(np.nextafter(1, 0))


@dataclass(frozen=True)
class Convergence(Generic[T]):
    """The answer of `convergence`. It is true when the sum is known to converge.

    Attributes:
        converges: The verdict; None when it depends on the values of symbols.
        spectral_radius: Of the reduced matrix that decides; None if its weights are not numbers.
        total: The sum of the weights of all words; None if it diverges.
        condition: For symbols, when the sum converges and `total` holds.
    """

    converges: bool | None
    spectral_radius: float | None
    total: T | None
    condition: "Boolean | None" = None

    def __bool__(self) -> bool:
        return bool(self.converges)


def convergence(model: MA[Semiring[T]]) -> Convergence[T]:
    """Whether the total weight of the words of each length has a finite sum, and that sum.

    The verdict is exact in an exact semiring. In floats a radius within 1e-10 of one diverges,
    unless the model is a `PFA`. In other semirings the sum is the semiring's, such as the cost of
    the cheapest word.
    """
    parts = without_naturals(parts_of(model))
    semiring = parts.semiring
    if not parts.operators.implicit:
        parts = by_length(parts).trimmed()
    if is_symbolic(semiring):
        return _symbolic(minimal(parts), semiring)
    if isinstance(model, Process):
        return Convergence(False, 1.0, None)
    if isinstance(model, PFA) and (has_float_sums(parts) or semiring == RATIONAL):
        radius = float_radius(parts, decides=False)
        return Convergence(True, min(radius, _BELOW_ONE), model.semiring.one)
    with np.errstate(over="ignore", invalid="ignore"):
        answer = _floating(parts) if has_float_sums(parts) else _exact(parts)
    if (
        isinstance(semiring, FloatSemiring)
        and answer
        and not semiring.contains(np.array(answer.total))
    ):
        wider = "RATIONAL" if is_signed(parts) else "LOG"
        raise LimitExceeded(f"the total weight is too large for a float; use over({wider})")
    total = None if answer.total is None else model.semiring.coerce(answer.total)
    return Convergence(answer.converges, answer.spectral_radius, total)


def _exact(lengths: Parts) -> Convergence[object]:
    if is_signed(lengths):
        lengths = minimal(lengths).trimmed()
    radius = _rational_radius(lengths) if lengths.semiring == RATIONAL else None
    try:
        total = lengths.semiring.dot(lengths.initial, suffix_mass(lengths))
    except Divergent:
        return Convergence(False, None if radius is None else max(radius, 1.0), None)
    return Convergence(True, None if radius is None else min(radius, _BELOW_ONE), total)


def _rational_radius(lengths: Parts) -> float:
    """In floats, for information; the verdict does not rest on it."""
    if not is_signed(lengths):
        return float_radius(lengths, decides=False)
    from automata.semirings.working import exact_radius

    sources, targets = lengths.operators.links()
    labels = components(len(lengths.initial), sources, targets)
    cyclic = np.unique(labels[sources[labels[sources] == labels[targets]]])
    blocks = (lengths.operators.restricted(labels == label).matrix(0) for label in cyclic)
    return max((exact_radius(RATIONAL.lift(block)) for block in blocks), default=0.0)


def _floating(lengths: Parts) -> Convergence[object]:
    if is_signed(lengths) and len(lengths.initial) <= _REDUCIBLE_STATES:
        return _signed(lengths)
    radius = float_radius(lengths)
    if radius < 1 - MARGIN:
        mass = suffix_mass(lengths, converges=True)
        starts = lengths.semiring.nonzero(lengths.initial)  # another state's mass may overflow
        total = lengths.semiring.dot(lengths.initial[starts], mass[starts])
        return Convergence(True, radius, total)
    if is_signed(lengths):
        raise LimitExceeded(
            f"the spectral radius is {radius:.6g}, but signed weights may cancel, and deciding "
            f"that is limited to {_REDUCIBLE_STATES:,} states"
        )
    return Convergence(False, radius, None)


def _signed(lengths: Parts) -> Convergence[object]:
    """Split the series into a decaying and a lasting part; it converges if the second is zero.

    Minimising first would not do: rounding error in a hidden growing direction grows too.
    """
    from scipy.linalg import schur, solve_sylvester

    from automata.algebra.balancing import balanced
    from automata.algebra.float_span import ROUNDING, norm

    lengths = balanced(lengths)
    form, basis, count = schur(
        lengths.operators.matrix(0), sort=lambda re, im: bool(np.hypot(re, im) < 1 - MARGIN)
    )
    if count == len(form):
        total = REAL.dot(lengths.initial, suffix_mass(lengths, converges=True))
        return Convergence(True, _reduced_radius(lengths), total)
    ends = norm(lengths.initial), norm(lengths.final)  # divided out, so that no test overflows
    start, stop = lengths.initial / ends[0] @ basis, lengths.final / ends[1] @ basis
    decaying, lasting = form[:count, :count], form[count:, count:]
    coupling: Weights = np.zeros((count, len(lasting)))
    if coupling.size:
        coupling = solve_sylvester(decaying, -lasting, -form[:count, count:])
    row, column = start[count:] + start[:count] @ coupling, stop[count:]
    rest = Parts(lengths.alphabet, row, Dense(REAL, lasting[None].copy()), column)
    error, growth = ROUNDING * len(form) * (1 + norm(coupling)), norm(lasting)
    for _ in lasting:
        if abs(rest.initial @ column) > error * (
            norm(start) * norm(column) + norm(row) * norm(stop)
        ):
            return Convergence(False, max(_reduced_radius(rest), 1 - MARGIN), None)
        row, column = row @ lasting / growth, lasting @ column / growth
    stop = stop[:count] - coupling @ stop[count:]
    total = float(start[:count] @ np.linalg.solve(np.eye(count) - decaying, stop))
    part = Parts(lengths.alphabet, start[:count], Dense(REAL, decaying[None].copy()), stop)
    return Convergence(True, _reduced_radius(part), total * ends[0] * ends[1])


def _reduced_radius(lengths: Parts) -> float:
    return spectral_radius(minimal(lengths).operators.matrix(0))


def _symbolic(lengths: Parts, semiring: "Symbolic") -> Convergence[T]:
    matrix = lengths.operators.matrix(0)
    condition = semiring.stability(matrix)
    verdict = None if condition.free_symbols else bool(condition)
    radius = total = None
    if not any(weight.free_symbols for weight in matrix.flat):
        radius = spectral_radius(semiring.to_floats(matrix))
    if verdict is not False:
        mass = semiring.star_times(matrix, lengths.final[:, None])[:, 0]
        total = cast(T, semiring.dot(lengths.initial, mass))
    return Convergence(verdict, radius, total, condition)
