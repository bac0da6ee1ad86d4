"""The forward and backward weights of each state, and the total weight of all words.

These are the shortest distances (Mohri, 2002) from the initial states and to the final ones:
initial A* and A* final, where A is the sum of the matrices. Defined when A* converges. Costs one
elimination; signed floats, and back-off models too large to expand, cost a Krylov method and may
need a spectral radius.
"""

from functools import cached_property
from typing import TYPE_CHECKING, cast

import numpy as np

from automata.algebra.signs import field_of, may_cancel
from automata.alphabet import Alphabet
from automata.arrays import Flags, Floats, Weights
from automata.errors import Divergent
from automata.graphs.elimination import has_exact_numbers
from automata.graphs.exact_system import ExactSolver
from automata.graphs.exits import exits_of
from automata.graphs.shortest_distance import (
    BellmanFordSolver,
    EliminationSolver,
    NonNegativeSolver,
    PathSolver,
    WideSolver,
)
from automata.models.parts import Parts
from automata.semirings.base import once_each
from automata.semirings.floats import LOG, MARGIN
from automata.semirings.wide import narrowed
from automata.semirings.work import metered
from automata.storage.base import Storage

if TYPE_CHECKING:
    from automata.semirings.flint_fields import AnyFlintField

_ONE_LETTER = Alphabet(["any"])


class StateWeights:
    """The forward and backward weights of the states in `useful`. Each may raise `Divergent`.

    Give the model untrimmed: in floats, an arc to a dead end may be all that shows a rare exit.
    A weight beyond the range of floats is infinite.

    Args:
        model: Any automaton.
        stochastic: Whether each row is known to sum to one with its final weight, and each state
            that is kept can stop.
        keep: Other states to keep than the useful ones.
    """

    def __init__(
        self, model: Parts, *, stochastic: bool = False, keep: Flags | None = None
    ) -> None:
        self.model, self._stochastic = model, stochastic
        self.keep = _kept(model) if keep is None else keep

    @cached_property
    def useful(self) -> Parts:
        """The states that are kept. A back-off model that is too large to expand keeps them all."""
        return self.model.restricted(self.keep)

    @cached_property
    def lengths(self) -> Parts:
        """`useful` with its matrices summed, where they can be, and without what then cancels."""
        if self.model.operators.implicit:
            return self.useful
        lengths = self.summed.restricted(self.keep)
        return lengths.trimmed() if may_cancel(self.model) else lengths

    @cached_property
    def solver(self) -> PathSolver:
        """The solver for the paths among the states that are kept."""
        operators, final = self.model.operators, self.model.final
        summed = None if operators.implicit else self.summed.operators
        return _solver_for(operators, final, self.keep, summed, stochastic=self._stochastic)

    def backward(self) -> Weights:
        """For each state, the total weight of the paths from it to a stop."""
        if self._stochastic:
            check_probabilities(self.model)
            semiring = self.model.semiring
            return semiring.full(int(self.keep.sum()), semiring.one)
        return self._weights(transposed=False)

    def forward(self) -> Weights:
        """For each state, the total weight of the paths from a start to it."""
        return self._weights(transposed=True)

    def log_backward(self) -> Floats:
        """The logs of `backward`, for non-negative floats. They are in range where it is not."""
        return narrowed(self._backward, LOG)

    def total(self) -> object:
        """The sum of the weights of all words, if no divergent part has to cancel."""
        solver = self.solver
        initial = solver.lift(self.model.initial[self.keep])
        if "_backward" in vars(self):
            total = solver.between(initial, self._backward)
        else:
            total = solver.total(initial, solver.lift(self.model.final[self.keep]))
        if solver.may_diverge:
            self.check_symbols()
        return self.model.semiring.scalar(solver.lower(total)[0])

    @cached_property
    def summed(self) -> Parts:
        """All the states, with the matrices summed."""
        return by_length(self.model)

    @cached_property
    def _backward(self) -> Weights:
        return self.solver.solve(self.solver.lift(self.model.final[self.keep]))

    @cached_property
    def _forward(self) -> Weights:
        return self.solver.solve(self.solver.lift(self.model.initial[self.keep]), transposed=True)

    def _weights(self, *, transposed: bool) -> Weights:
        try:
            weights = self.solver.lower(self._forward if transposed else self._backward)
        except Divergent:
            if not may_cancel(self.useful) or self.useful.operators.implicit:
                raise
            lengths = by_length(self.useful)
            weights = _backward_on_span(lengths.transposed() if transposed else lengths)
            self.solver.may_diverge = lengths.semiring.symbolic
        if self.solver.may_diverge:
            self.check_symbols()
        return weights

    def check_symbols(self) -> None:
        """Raise `Divergent` if it is proved that no values of the symbols give a total."""
        if self._diverges_everywhere:
            raise Divergent("the total weight diverges, whatever the symbols are")

    @cached_property
    def _diverges_everywhere(self) -> bool:
        from automata.algebra.totals.poles import diverges_everywhere

        return diverges_everywhere(self.lengths)


def check_probabilities(model: Parts) -> None:
    """Refuse a PFA of formulas that sum to one in each state, if no values give it a total."""
    if not model.semiring.symbolic:
        return
    field = cast("AnyFlintField", model.semiring.working)
    weights = (own[field.nonzero(own)] for own in model.lifted().stored())
    # Such weights are probabilities where the symbols are small and positive.
    if not all(once_each(field.is_positive, own, np.bool_).all() for own in weights):
        StateWeights(model).check_symbols()


def by_length(model: Parts) -> Parts:
    """The one-letter automaton that gives each length the total weight of its words."""
    return Parts(_ONE_LETTER, model.initial, model.operators.summed(), model.final)


def backward_weights(model: Parts) -> Weights:
    """`StateWeights.backward` for every state, whether or not it can be reached."""
    semiring, size = model.semiring, len(model.initial)
    live = _kept(model._replace(initial=semiring.full(size, semiring.one)))
    weights = semiring.zeros(size)
    weights[live] = StateWeights(model, keep=live).backward()
    return weights


class _BlockDiagonalSolver(WideSolver):
    """Blocks of floats, each solved in the way that suits its storage."""

    def __init__(self, blocks: Storage, final: Weights, keep: Flags, *, stochastic: bool) -> None:
        super().__init__(blocks.semiring)
        used = [(part, span) for part, span in blocks.blocks() if keep[span].any()]
        self._parts = [
            _solver_for(part, final[span], keep[span], None, stochastic=stochastic)
            for part, span in used
        ]
        self._ends = np.cumsum([keep[span].sum() for _, span in used])[:-1]

    def solve(self, vector: Weights, *, transposed: bool = False) -> Weights:
        pairs = zip(self._parts, np.split(vector, self._ends), strict=True)
        return np.concatenate([part.solve(own, transposed=transposed) for part, own in pairs])


def _kept(model: Parts) -> Flags:
    """The useful states, and all those of a block whose arcs are too many to list."""
    blocks = model.operators.blocks()
    if all(part.implicit for part, _ in blocks):
        return np.ones(len(model.initial), np.bool_)
    keep = model.useful()
    for part, span in blocks:
        keep[span] |= part.implicit
    return keep


def _solver_for(
    operators: Storage, final: Weights, keep: Flags, summed: Storage | None, *, stochastic: bool
) -> PathSolver:
    """The method that suits the weights and their storage. Pass `summed` if it is at hand."""
    semiring = operators.semiring
    if has_exact_numbers(semiring):
        links = (summed or operators.summed()).arcs()
        return ExactSolver(semiring, links, keep, converges=stochastic)
    if not (semiring.sums_floats and keep.any()):
        family = BellmanFordSolver if semiring.selective and semiring.numeric else EliminationSolver
        summed = summed or operators.summed()
        return family(summed if keep.all() else summed.restricted(keep))
    from automata.algebra.totals.general_solvers import MatrixFreeSolver, SignedSolver

    if operators.implicit:
        if operators.block_diagonal:
            return _BlockDiagonalSolver(operators, final, keep, stochastic=stochastic)
        return MatrixFreeSolver(operators, exits_of(operators, final, stochastic=stochastic))
    summed = summed or operators.summed()
    if operators.has_negative():
        summed = summed.restricted(keep)
        if semiring.negative(summed.arcs().weights).any():
            return SignedSolver(summed)
        operators, final, keep = summed, final[keep], keep[keep]
    exits = exits_of(operators, final, stochastic=stochastic)
    return NonNegativeSolver(semiring, summed.arcs(), exits, keep, summed=operators.n_symbols > 1)


def _backward_on_span(lengths: Parts) -> Weights:
    """The backward weights, on the span of the columns A^k final, where A may have a star."""
    field = field_of(lengths, "cancelling a divergent part")
    backward = lengths.transposed()
    if field.exact:
        from automata.algebra.equivalence.exact import row_space

        with metered(field.working):
            basis, pivots = row_space(backward.lifted(), field.working)
        basis = field.lower(basis)
        matrix, final = backward.operators.step(basis, 0)[:, pivots], lengths.final[pivots]
    else:
        from automata.algebra.equivalence.floating.arnoldi import (
            matrix_sizes,
            norm,
            orthonormal_rows,
        )

        basis = orthonormal_rows(backward, MARGIN, matrix_sizes(backward), norm(lengths.final))
        matrix, final = backward.operators.step(basis, 0) @ basis.T, basis @ lengths.final
    return field.matmul(basis.T, field.star_times(matrix.T, final[:, None]))[:, 0]
