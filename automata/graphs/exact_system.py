"""The solution of x = A x + b for fractions and symbols, as a model checker needs it.

States that are sure to stop are found from the graph alone. A large graph is then contracted in
bulk, and what is left is eliminated state by state. Defined when the powers of A have a sum; with
symbols, the result holds where they have.
"""

from functools import cached_property
from typing import TYPE_CHECKING, cast

import numpy as np

from automata.arrays import Flags, Indices, Weights
from automata.collector import collector_paused
from automata.errors import Divergent
from automata.graphs.acyclic_total import acyclic_total
from automata.graphs.contraction import Links, Round, contracted, merged, substituted
from automata.graphs.elimination import FieldElimination
from automata.graphs.interned import ONE, Interned
from automata.graphs.reachability import components, reachable
from automata.graphs.shortest_distance import PathSolver
from automata.semirings.base import AnyField, AnySemiring, entrywise
from automata.storage.base import Arcs
from automata.storage.sparse import arcs_among

if TYPE_CHECKING:
    from automata.semirings.flint_fields import AnyFlintField


class ExactSolver(PathSolver):
    """The paths among the states that `keep` marks. Pass `converges` if they are known to."""

    def __init__(self, field: AnyField, links: Arcs, keep: Flags, *, converges: bool) -> None:
        self._field, self.semiring, self._converges = field, field.working, converges
        self._leaky = np.zeros(len(keep), np.bool_)
        if not keep.all():
            self._leaky[links.sources[~keep[links.targets]]] = True
            links, self._leaky = arcs_among(links, keep), self._leaky[keep]
        self._links = links._replace(weights=self.lift(links.weights))

    def lift(self, weights: Weights) -> Weights:
        return self._field.lift(weights)

    def lower(self, weights: Weights) -> Weights:
        return self._field.lower(weights)

    @collector_paused()
    def solve(self, vector: Weights, *, transposed: bool = False) -> Weights:
        arcs = self._links
        if transposed:
            arcs = arcs._replace(sources=arcs.targets, targets=arcs.sources)
        system = _System(self.semiring, arcs, vector[:0], vector, converges=self._converges)
        system.contract(self._leaky)
        values = system.values()[:-2]
        self.may_diverge = system.may_diverge()
        return values

    @collector_paused()
    def total(self, initial: Weights, final: Weights) -> Weights:
        system = _System(self.semiring, self._links, initial, final, converges=self._converges)
        if (total := system.acyclic_total(short=True)) is None:
            system.contract(self._leaky)
            total = system.total()
            self.may_diverge = system.may_diverge()
        return self.semiring.full(1, total)


class _System:
    """The arcs, with two more states: a sink of value one, and then a source."""

    def __init__(
        self, field: AnySemiring, arcs: Arcs, initial: Weights, final: Weights, *, converges: bool
    ) -> None:
        self._field = field = cast("AnyFlintField", field)
        self._converges, sink = converges, len(final)
        self._elimination = FieldElimination(field, converges=converges)
        self._table, self._size = Interned(field, self._elimination.work), sink + 2
        starts, stops = (np.flatnonzero(field.nonzero(own)) for own in (initial, final))
        numbers = self._table.numbers(np.concatenate([arcs.weights, final[stops], initial[starts]]))
        self._weights = self._table.distinct(numbers[: len(arcs.weights)])[0]
        self._signed = field.negative(self._weights).any()
        self._links = Links(
            np.concatenate([arcs.sources, stops, np.full(len(starts), sink + 1)]),
            np.concatenate([arcs.targets, np.full(len(stops), sink), starts]),
            numbers,
        )
        self._rounds: list[Round] = []

    @cached_property
    def _labels(self) -> Indices:
        return components(self._size, self._links.sources, self._links.targets)

    def _is_acyclic(self) -> bool:
        sources, targets, _ = self._links
        return bool(self._labels.max() + 1 == self._size and (sources != targets).all())

    def acyclic_total(self, *, short: bool) -> object | None:
        if not self._is_acyclic():
            return None
        work = self._elimination.work
        return acyclic_total(self._links, self._labels, self._table, self._field, work, short=short)

    def contract(self, leaky: Flags) -> None:
        """Shrink the graph. The states that are `leaky` are known not to be sure to stop."""
        if self._signed and not self._converges:  # only whole components show whether it does
            return
        table, size = self._table, self._size
        self._links = merged(self._links, size, table)
        self._links = self._links if self._signed else self._without_sure_states(leaky)
        vars(self).pop("_labels", None)
        try:
            found = contracted(self._links, size, table, self._elimination.star)
        except Divergent:
            if not self._field.symbolic:  # symbols can be negative, so a heavy loop proves nothing
                raise
        else:
            self._links, self._size, self._rounds = found

    def total(self) -> object:
        """The value of the source."""
        total = self.acyclic_total(short=False)
        return self._eliminated(self._size - 1)[-1] if total is None else total

    def values(self) -> Weights:
        """The value of each state."""
        values, table = self._eliminated(None), self._table
        if not self._rounds:
            return values
        (zero,) = table.numbers(self._field.zeros(1))
        return table.weights(substituted(self._rounds, table.numbers(values), zero, table))

    def may_diverge(self) -> bool:
        """Once solved. Positive weights and pivots prove that a sum converges near zero."""
        if self._converges or not self._field.symbolic:
            return False
        positive = self._are_positive(self._weights).all()
        return not (positive and self._elimination.pivots_are_positive)

    def _eliminated(self, wanted: int | None) -> Weights:
        (sources, targets, numbers), column = self._links, self._field.zeros(self._size)
        column[-2] = self._field.one
        arcs = Arcs(sources, 0 * sources, targets, self._table.weights(numbers))
        return self._elimination.solve_column(arcs, column, wanted=wanted, labels=self._labels)

    def _without_sure_states(self, leaky: Flags) -> Links:
        """The arcs once each state that is sure to stop leads straight to the sink.

        This is a model checker's Prob1 step. Such a state reaches only states that can stop and
        whose weights are probabilities that sum to one. Its value is one, whatever its cycles.
        """
        links, table = self._links, self._table
        sink, (sources, targets, _) = len(leaky), links
        unsure = reachable(np.append(leaky, [False, True]), targets, sources)
        own = links.take(np.flatnonzero(~unsure[sources]))
        if (own.targets == sink).all():
            return links
        sums, firsts = table.sums(own.numbers, own.sources)
        stopping = reachable(np.arange(sink + 2) == sink, own.targets, own.sources)
        faulty = ~(unsure | stopping)
        faulty[own.sources[firsts[table.test(lambda own: own != self._field.one, sums)]]] = True
        if faulty.any():
            unsure |= reachable(faulty, own.targets, own.sources)
        if not table.test(self._are_positive, own.numbers[~unsure[own.sources]]).all():
            return links
        first = np.diff(sources, prepend=-1) != 0
        sources, targets, numbers = links.take(np.flatnonzero(unsure[sources] | first))
        targets[~unsure[sources]], numbers[~unsure[sources]] = sink, ONE
        return Links(sources, targets, numbers)

    def _are_positive(self, weights: Weights) -> Flags:
        return entrywise(self._field.is_positive, weights, np.bool_)
