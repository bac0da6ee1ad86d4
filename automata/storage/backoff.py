"""Deterministic matrices stored as a few arcs and a back-off: n-grams and smoothed merged states.

A state has at most one arc of its own for each symbol. For any other symbol it does what its
fallback state does, at that weight times its own discount. These are the failure transitions of
Allauzen, Mohri and Roark (2003). Memory is linear in the arcs held; only `arcs` expands them.
"""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from automata.arrays import Flags, Floats, Indices, Weights, frozen
from automata.errors import InvalidModel
from automata.limits import check_cells, check_limit
from automata.semirings.base import AnySemiring
from automata.semirings.maps import WeightMap
from automata.storage.base import Arcs, Product, Storage, StoredArcs
from automata.storage.sparse import (
    Sparse,
    arcs_among,
    joined,
    matrix_of,
    relabelled_arcs,
    scaled_arcs,
    sorted_arcs,
)

MAX_EXPANDED_ARCS = 10_000_000

_MOST_EXPLICIT_ARCS = 1 << 22


class Fallbacks(Storage):
    """`fallbacks[state]` is an earlier state, or -1 for none; `discounts[state]` is its factor."""

    backs_off = True

    def __init__(
        self,
        semiring: AnySemiring,
        n_symbols: int,
        arcs: Arcs,
        fallbacks: Indices,
        discounts: Weights,
    ) -> None:
        self.semiring = semiring
        self.n_symbols = n_symbols
        self.n_states = len(fallbacks)
        self.own = Arcs(*map(frozen, sorted_arcs(arcs, n_symbols, self.n_states)))
        self.fallbacks = frozen(np.asarray(fallbacks, np.int64))
        self.discounts = frozen(discounts)
        self._keys = self.own.sources * n_symbols + self.own.symbols
        if discounts.shape != self.fallbacks.shape:
            raise InvalidModel(
                f"there are {self.n_states} fallbacks but {len(discounts)} discounts"
            )
        for arc in np.flatnonzero(np.diff(self._keys) == 0)[:1]:
            raise InvalidModel(f"state {self.own.sources[arc]} has two arcs for one symbol")
        misplaced = (self.fallbacks < -1) | (self.fallbacks >= np.arange(self.n_states))
        for state in np.flatnonzero(misplaced)[:1]:
            raise InvalidModel(f"state {state} must fall back to an earlier state, or to -1")

    def resolve(self, states: Indices, symbols: Indices) -> tuple[Indices, Weights]:
        """The target and weight of each state's move on its symbol; zero if it has none."""
        semiring, count = self.semiring, len(states)
        targets, weights = np.zeros(count, np.int64), semiring.zeros(count)
        pending, factors = np.arange(count), semiring.full(count, semiring.one)
        while len(pending) and len(self._keys):
            keys = states * self.n_symbols + symbols[pending]
            arcs = np.minimum(np.searchsorted(self._keys, keys), len(self._keys) - 1)
            found = self._keys[arcs] == keys
            targets[pending[found]] = self.own.targets[arcs[found]]
            weights[pending[found]] = semiring.times(factors[found], self.own.weights[arcs[found]])
            onward = ~found & (self.fallbacks[states] >= 0)
            factors = semiring.times(factors, self.discounts[states])[onward]
            pending, states = pending[onward], self.fallbacks[states[onward]]
        return targets, weights

    def stored(self) -> Iterator[Weights]:
        yield self.own.weights
        yield self.discounts

    def layout(self) -> Iterator[Indices]:
        yield from self.own[:3]
        yield self.fallbacks

    def matrix(self, symbol: int) -> Weights:
        check_cells((self.n_states, self.n_states), "a dense matrix")
        states, matrix = np.arange(self.n_states), self.semiring.zeros((self.n_states,) * 2)
        targets, weights = self.resolve(states, np.full(self.n_states, symbol))
        matrix[states, targets] = weights
        return matrix

    def step(self, rows: Weights, symbol: int) -> Weights:
        states = np.flatnonzero(self.semiring.nonzero(rows).any(axis=0))
        targets, weights = self.resolve(states, np.full(len(states), symbol))
        flows = self.semiring.times(rows[:, states], weights)
        return self.semiring.sum_by(flows.T, targets, self.n_states).T

    def outflow(self, vector: Weights) -> Weights:
        return self._expanded().outflow(vector)

    def arcs(self) -> Arcs:
        what = "arcs (states times labels) to list for a back-off model"
        check_limit(self.n_states * self.n_symbols, MAX_EXPANDED_ARCS, what)
        check_cells((self.n_states, self.n_symbols), "the arcs of a back-off model", copies=8)
        weights = self._table(self.own.weights)
        targets = self._table(self.own.targets, discounted=False)
        used = self.semiring.nonzero(weights)
        states, symbols = np.nonzero(used)
        return Arcs(states, symbols, targets[used], weights[used])

    def stored_arcs(self) -> StoredArcs:
        return StoredArcs(self.own, None, self.fallbacks, self.discounts)

    def dependencies(self) -> tuple[Indices, Indices]:
        if not self._large:
            return self.links()
        backed = np.flatnonzero(self.fallbacks >= 0)
        targets = np.append(self.own.targets, self.fallbacks[backed])
        return np.append(self.own.sources, backed), targets

    def is_deterministic(self) -> bool:
        return True

    def summed(self) -> Storage:
        arcs = self.arcs()
        return Sparse(self.semiring, 1, self.n_states, arcs._replace(symbols=0 * arcs.symbols))

    def transposed(self) -> Storage:
        return self._expanded().transposed()

    def mapped(self, semiring: AnySemiring, function: WeightMap) -> Storage:
        kind = back_off_class(semiring)
        if kind is None or not (semiring.arithmetic or self._large):
            return self._expanded().mapped(semiring, function)
        arcs = self.own._replace(weights=function(self.own.weights))
        return kind(semiring, self.n_symbols, arcs, self.fallbacks, function(self.discounts))

    def restricted(self, keep: Flags) -> Storage:
        fallbacks = self.fallbacks[keep]
        needed = np.append(fallbacks[fallbacks >= 0], self.own.targets[keep[self.own.sources]])
        if not keep[needed].all():
            return self._expanded().restricted(keep)
        fallbacks = np.where(fallbacks < 0, -1, np.cumsum(keep)[fallbacks] - 1)
        arcs = arcs_among(self.own, keep)
        return type(self)(self.semiring, self.n_symbols, arcs, fallbacks, self.discounts[keep])

    def scaled(self, left: Weights, right: Weights) -> Storage:
        return self._expanded().scaled(left, right)

    def relabelled(self, symbols: Indices) -> Storage:
        arcs = relabelled_arcs(self.own, symbols)
        return type(self)(self.semiring, len(symbols), arcs, self.fallbacks, self.discounts)

    @property
    def _large(self) -> bool:
        return self.n_states * self.n_symbols > _MOST_EXPLICIT_ARCS

    def _expanded(self) -> Sparse:
        return Sparse(self.semiring, self.n_symbols, self.n_states, self.arcs())

    def _table(self, values: Weights, *, discounted: bool = True) -> Weights:
        """For each state and symbol, the value of its own arc, or its fallback's discounted."""
        shape, own = (self.n_states, self.n_symbols), self.own
        table = self.semiring.zeros(shape) if discounted else np.zeros(shape, values.dtype)
        is_own = np.zeros(shape, np.bool_)
        table[own.sources, own.symbols], is_own[own.sources, own.symbols] = values, True
        for ready, fallbacks, discounts in self._levels:
            inherited = table[fallbacks]
            if discounted:
                inherited = self.semiring.times(discounts[:, None], inherited)
            table[ready] = np.where(is_own[ready], table[ready], inherited)
        return table

    @cached_property
    def _levels(self) -> list[tuple[Indices, Indices, Weights]]:
        """The states at each depth of the fallback tree, with their fallbacks and discounts."""
        levels = []
        done = self.fallbacks < 0
        while not done.all():
            ready = np.flatnonzero(~done & done[self.fallbacks])
            levels.append((ready, self.fallbacks[ready], self.discounts[ready]))
            done[ready] = True
        return levels


class BackOff(Fallbacks):
    """Over floats that can be subtracted, sums over all symbols need no list of the arcs."""

    def outflow(self, vector: Weights) -> Weights:
        sources, _, targets, weights = self._net
        flow = self.semiring.sum_by(weights * vector.take(targets), sources, self.n_states)
        return self._inherited(flow)

    def products(self) -> tuple[Product, Product]:
        matrix = matrix_of(self._net, self.n_states)
        turned = matrix.T
        return (
            lambda column: self._inherited(matrix @ column),
            lambda row: turned @ self._backed_off(row),
        )

    def inflow(self, vector: Weights) -> Weights:
        _, _, targets, flows = self._flows(vector)
        return self.semiring.sum_by(flows, targets, self.n_states)

    def ahead(self, column: Weights) -> Weights:
        check_cells((self.n_states, self.n_symbols), "a weight for each label and state", copies=4)
        return self._table(self.own.weights * column[self.own.targets]).T

    def by_symbol(self, row: Weights, column: Weights) -> Weights:
        _, symbols, targets, flows = self._flows(row)
        return self.semiring.sum_by(flows * column[targets], symbols, self.n_symbols)

    def shortfall(self) -> tuple[Floats, Indices]:
        return 1 - self.outflow(np.ones(self.n_states)), np.full(self.n_states, self.n_symbols)

    @property
    def implicit(self) -> bool:
        return self._large

    def scaled(self, left: Weights, right: Weights) -> Storage:
        arcs = scaled_arcs(self.semiring, self.own, left, right)
        discounts = self.discounts * np.where(self.fallbacks < 0, 1, left / left[self.fallbacks])
        return BackOff(self.semiring, self.n_symbols, arcs, self.fallbacks, discounts)

    def _inherited(self, flow: Weights) -> Weights:
        """Add to each state's entry, in place, its fallback's times its discount."""
        for ready, fallbacks, discounts in self._levels:
            flow[ready] += discounts * flow.take(fallbacks)
        return flow

    def _backed_off(self, row: Weights) -> Weights:
        """`row`, with all that reaches each state by backing off."""
        mass = np.array(row)
        for ready, fallbacks, discounts in reversed(self._levels):
            np.add.at(mass, fallbacks, mass.take(ready) * discounts)
        return mass

    def _flows(self, row: Weights) -> Arcs:
        """What `row` sends along each of the net arcs."""
        net = self._net
        return net._replace(weights=self._backed_off(row).take(net.sources) * net.weights)

    @cached_property
    def _net(self) -> Arcs:
        """The states' own arcs, and negated, what backing off would give on the same symbols."""
        sources, symbols, _, _ = self.own.take(self.fallbacks[self.own.sources] >= 0)
        targets, weights = self.resolve(self.fallbacks[sources], symbols)
        hidden = Arcs(sources, symbols, targets, -self.discounts[sources] * weights)
        return joined([self.own, hidden])


def back_off_class(semiring: AnySemiring) -> type[Fallbacks] | None:
    """What holds fallbacks over a semiring, if anything does."""
    if semiring.arithmetic:
        return BackOff
    best_paths = semiring.selective and semiring.numeric and semiring.dtype is np.float64
    return Fallbacks if best_paths or semiring.boolean else None


def back_off_arcs(operators: Storage) -> tuple[Arcs, Indices, Floats]:
    """The own arcs, fallbacks and discounts of a storage that `backs_off`."""
    arcs, _, fallbacks, discounts = operators.stored_arcs()
    assert fallbacks is not None
    assert discounts is not None
    return arcs, fallbacks, discounts
