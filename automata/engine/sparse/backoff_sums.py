"""Products with a back-off model's matrices that subtract nothing, so tiny entries stay accurate.

What a state inherits is what its fallback inherits, and the fallback's arcs between those that its
own arcs hide. Each such run is summed from a segment tree. A product costs the stored arcs, times
at most the log of the number of symbols.
"""

from typing import NamedTuple

import numpy as np

from automata.arrays import Flags, Floats, Indices, offsets_of
from automata.engine.simd.jit import inlined, lean_kernel
from automata.storage.backoff import BackOff, back_off_arcs
from automata.storage.base import Arcs, Storage


class NestedArcs(NamedTuple):
    """A back-off model in which a fallback has an arc on every symbol that its state has one on."""

    starts: Indices
    sources: Indices
    symbols: Indices
    targets: Indices
    weights: Floats
    hidden: Indices
    """For each arc, the fallback's arc on the same symbol."""
    fallbacks: Indices
    discounts: Floats

    def outflow(self, columns: Floats, moves: Indices) -> Floats:
        """For each row of `moves`, the sum of A[symbol] times `columns[row[symbol]]`."""
        sums = np.empty((len(moves), len(self.fallbacks)))
        room = np.empty(2 * len(self.weights)), np.empty(len(self.fallbacks))
        _fill_sums(
            self,
            np.require(columns, float, ["C", "W"]),
            np.require(moves, np.int64, ["C", "W"]),
            *room,
            sums,
        )
        return sums

    def leading_to(self, marked: Flags, n_symbols: int) -> Flags:
        """The states with a path to a marked one. Each step of a path costs a product."""
        marks = self._replace(weights=np.sign(self.weights), discounts=np.sign(self.discounts))
        moves = np.zeros((1, n_symbols), np.int64)
        while (
            new := (marks.outflow(marked[None].astype(np.float64), moves)[0] > 0) & ~marked
        ).any():
            marked = marked | new
        return marked


def nested_arcs(operators: Storage) -> NestedArcs:
    """The same matrices, for a storage that has fallbacks."""
    own, fallbacks, discounts = back_off_arcs(operators)
    width, size = operators.n_symbols, operators.n_states
    keys = own.sources * width + own.symbols
    given = len(keys)
    while True:
        sources, symbols = np.divmod(keys, width)
        wanted = np.where(fallbacks[sources] < 0, keys, fallbacks[sources] * width + symbols)
        hidden = np.searchsorted(keys, wanted)
        if not len(lacking := wanted[keys[hidden] != wanted]):
            break
        keys = np.union1d(keys, lacking)
    if len(keys) > given:
        whole = BackOff(operators.semiring, width, own, fallbacks, discounts)
        own = Arcs(sources, symbols, *whole.resolve(sources, symbols))
    starts = offsets_of(np.bincount(sources, minlength=size))
    targets, weights = own.targets.copy(), own.weights.copy()
    backing = fallbacks.copy(), discounts.copy()
    return NestedArcs(starts, sources, symbols, targets, weights, hidden, *backing)


@lean_kernel
def _fill_sums(
    arcs: NestedArcs, columns: Floats, moves: Indices, tree: Floats, inherited: Floats, sums: Floats
) -> None:
    count, starts = len(arcs.weights), arcs.starts
    for row in range(len(moves)):
        for arc in range(count):
            onward = columns[moves[row, arcs.symbols[arc]], arcs.targets[arc]]
            tree[count + arc] = arcs.weights[arc] * onward
        for node in range(count - 1, 0, -1):
            tree[node] = tree[2 * node] + tree[2 * node + 1]
        for state in range(len(inherited)):
            fallback, rest, own = arcs.fallbacks[state], 0.0, 0.0
            for arc in range(starts[state], starts[state + 1]):
                own += tree[count + arc]
            if fallback >= 0:
                first, rest = starts[fallback], inherited[fallback]
                for arc in range(starts[state], starts[state + 1]):
                    rest += _run_sum(tree, count + first, count + arcs.hidden[arc])
                    first = arcs.hidden[arc] + 1
                rest += _run_sum(tree, count + first, count + starts[fallback + 1])
            inherited[state] = rest * arcs.discounts[state]
            sums[row, state] = own + inherited[state]


@inlined
def _run_sum(tree: Floats, first: int, last: int) -> float:
    total = 0.0
    while first < last:
        if first & 1:
            total += tree[first]
        if last & 1:
            total += tree[last - 1]
        first, last = (first + 1) >> 1, last >> 1
    return total
