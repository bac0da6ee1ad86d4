"""Single-source shortest distance in a semiring (Mohri, 2002): the solution A* b of x = A x + b.

A is the sum of a model's matrices. Defined when its powers have a sum. Each kind of weight has a
solver, which computes in its own numbers: wide floats, FLINT's fractions, or the semiring's.
"""

from abc import ABC, abstractmethod
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from automata.arrays import Flags, Weights, frozen
from automata.errors import Divergent, LimitExceeded, SemiringError
from automata.graphs.adjacency import Adjacency
from automata.graphs.elimination import Elimination
from automata.graphs.exits import component_exits, exits_without
from automata.graphs.potentials import as_costs, forward_potentials, potentials
from automata.graphs.reachability import components
from automata.limits import check_limit
from automata.semirings.base import AnySemiring, Semiring
from automata.semirings.wide import WIDE, floats_of, narrowed, widened
from automata.storage.base import Arcs, Rows, Storage
from automata.storage.sparse import arcs_among, matrix_of

if TYPE_CHECKING:
    from automata.graphs.float_system import FloatSystem
    from automata.graphs.krylov import KrylovSystem

MAX_RELAXATIONS = 500_000_000

_DIRECT_STATES = 400  # so many are eliminated sooner than an iteration could end
_SWEEPS_BEFORE_ELIMINATION = 1_000  # Bellman-Ford sweeps that cost about as much as an elimination
_VISITS_BEFORE_DIJKSTRA = 10_000_000  # these take about as long as loading its kernel


class PathSolver(ABC):
    """Sums over all the paths of a graph. They are taken in `semiring`; see `lift` and `lower`."""

    semiring: AnySemiring
    may_diverge = False
    """Whether a result is a formula that was not seen to hold for any values of its symbols."""

    @abstractmethod
    def solve(self, vector: Weights, *, transposed: bool = False) -> Weights:
        """For each state, the paths from it, each times `vector` at its end. Raises `Divergent`.

        With `transposed`, they are the paths to it, each after `vector` at its start.
        """

    def total(self, initial: Weights, final: Weights) -> Weights:
        """The sum of all paths, each between its `initial` and its `final`, as a vector of one."""
        return self.between(initial, self.solve(final))

    def between(self, initial: Weights, solved: Weights) -> Weights:
        """`total`, given what `solve` makes of the final weights."""
        starts = np.flatnonzero(self.semiring.nonzero(initial))
        terms = self.semiring.times(initial[starts], solved[starts])
        return self.semiring.sum_by(terms, np.zeros_like(starts), 1)

    @abstractmethod
    def lift(self, weights: Weights) -> Weights:
        """From the model's weights to those of `semiring`."""

    @abstractmethod
    def lower(self, weights: Weights) -> Weights:
        """The inverse of `lift`."""


class WideSolver(PathSolver):
    """For a semiring that `sums_floats`."""

    semiring = WIDE

    def __init__(self, semiring: AnySemiring) -> None:
        self._source = semiring

    def lift(self, weights: Weights) -> Weights:
        return widened(weights, self._source)

    def lower(self, weights: Weights) -> Weights:
        return narrowed(weights, self._source)


class NonNegativeSolver(WideSolver):
    """The paths among the states that `keep` marks, for non-negative `links` with these `exits`.

    Each state must lead to an exit. Pass `summed` if a link may be the rounded sum of several arcs.
    """

    def __init__(
        self, semiring: AnySemiring, links: Arcs, exits: Weights, keep: Flags, *, summed: bool
    ) -> None:
        super().__init__(semiring)
        if not keep.all():
            exits = exits_without(exits, semiring, links.take(~keep[links.targets]))[keep]
            links = arcs_among(links, keep)
        self._links, self._exits, self._summed = links, exits, summed

    def solve(self, vector: Weights, *, transposed: bool = False) -> Weights:
        if not transposed and np.array_equal(vector, self._exits) and (vector.real >= 0).all():
            return WIDE.full(len(vector), WIDE.one)  # some exit is sure to be taken
        column = vector[:, None]
        if (
            self._krylov
            and (found := self._krylov.solve(column, transposed=transposed)) is not None
        ):
            return found[:, 0]
        self._krylov = None
        return self._system.solve(column, transposed=transposed)[:, 0]

    @cached_property
    def _krylov(self) -> "KrylovSystem | None":
        """Most large models have no rare exit, and are solved without finding their components."""
        from automata.graphs.krylov import RARE_EXIT, KrylovSystem

        if len(self._exits) <= _DIRECT_STATES or np.abs(floats_of(self._exits)).max() < RARE_EXIT:
            return None
        with np.errstate(over="ignore"):
            links = self._links._replace(weights=self._source.to_floats(self._links.weights))
        matrix = matrix_of(links, len(self._exits))
        return KrylovSystem(matrix.dot, matrix.T.dot)

    @cached_property
    def _system(self) -> "FloatSystem":
        from automata.graphs.float_system import FloatSystem

        links = self._links
        labels = components(len(self._exits), links.sources, links.targets)
        inside = labels[links.sources] == labels[links.targets]
        exits = component_exits(self._exits, self._source, links, inside, summed=self._summed)
        return FloatSystem(links._replace(weights=self.lift(links.weights)), labels, exits)


class EliminationSolver(PathSolver):
    """The paths of one matrix over any semiring."""

    def __init__(self, matrix: Storage) -> None:
        self.semiring, self._links = matrix.semiring, matrix.arcs()

    def solve(self, vector: Weights, *, transposed: bool = False) -> Weights:
        links, semiring = self._links, self.semiring
        if transposed:
            links = links._replace(sources=links.targets, targets=links.sources)
            if not semiring.commutative:
                semiring = _OppositeSemiring(semiring)
        return Elimination(semiring).solve_column(links, vector).astype(vector.dtype, copy=False)

    def lift(self, weights: Weights) -> Weights:
        return weights

    def lower(self, weights: Weights) -> Weights:
        return weights


class BellmanFordSolver(EliminationSolver):
    """For `selective` semirings of numbers, in which a best path repeats no state.

    Bellman-Ford relaxation causes no fill-in, and needs no compiler. A graph on which it does not
    soon end goes to `potentials`, or is eliminated if float costs would lose exact weights.
    """

    def solve(self, vector: Weights, *, transposed: bool = False) -> Weights:
        semiring, (sources, _, targets, weights), best = self.semiring, self._links, vector
        if transposed:
            sources, targets = targets, sources
        by_costs = semiring.boolean or not semiring.exact
        visits = _VISITS_BEFORE_DIJKSTRA if by_costs else MAX_RELAXATIONS
        patience = min(_SWEEPS_BEFORE_ELIMINATION, visits // (len(weights) + 1))
        for sweep in range(len(vector) + 2):
            if by_costs and sweep == min(patience, len(vector) + 1):
                with suppress(SemiringError):  # a weight that is in range only as a cost
                    return self._by_potentials(vector, transposed)
            if sweep == patience:
                with suppress(LimitExceeded):
                    return super().solve(vector, transposed=transposed)
            check_limit(sweep * len(weights), MAX_RELAXATIONS, "visits to arcs")
            with np.errstate(over="ignore", invalid="ignore"):
                onward = semiring.sum_by(semiring.times(weights, best[targets]), sources, len(best))
            before, best = best, np.asarray(semiring.plus(best, onward))
            if np.array_equal(before, best):
                return best
        raise Divergent("the total weight diverges: going round a cycle always does better")

    def _by_potentials(self, vector: Weights, transposed: bool) -> Weights:
        ends, rows = frozen(vector.copy()), Rows.of(self._links, len(vector))
        costs = as_costs(Adjacency(self.semiring, 1, ends, rows, ends))
        best = 0.0 - forward_potentials(costs).costs if transposed else potentials(costs).costs
        return self.semiring.from_costs(best)


class _OppositeSemiring(Semiring[object]):
    """The opposite semiring, whose products are reversed, for solving the transposed system."""

    def __init__(self, semiring: AnySemiring) -> None:
        self._semiring = semiring
        self.name, self.zero, self.one = repr(semiring), semiring.zero, semiring.one

    def add(self, left: object, right: object) -> object:
        return self._semiring.add(left, right)

    def multiply(self, left: object, right: object) -> object:
        return self._semiring.multiply(right, left)

    def star(self, value: object) -> object:
        return self._semiring.star(value)
