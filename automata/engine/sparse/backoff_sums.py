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

_SHORT_RUN = 8


class NestedArcs(NamedTuple):
    """A back-off model in which a fallback has an arc on every symbol that its state has one on."""

    sources: Indices
    symbols: Indices
    targets: Indices
    weights: Floats
    runs: Indices
    """A row for each run of arcs that a state takes from its fallback: state, first, last."""
    fallbacks: Indices
    discounts: Floats

    def outflow(self, columns: Floats, moves: Indices) -> Floats:
        """For each row of `moves`, the sum of A[symbol] times `columns[row[symbol]]`."""
        return self._added(np.zeros((len(moves), len(self.fallbacks))), columns, moves, 0)

    def sweep(self, columns: Floats, moves: Indices, right: Floats) -> Floats:
        """`right` plus `outflow`, by a Gauss-Seidel sweep whose results replace the first columns.

        It runs from the last state to the first. Most of an n-gram's arcs lead to a longer context,
        which is a later state, so one sweep follows a word for several symbols.
        """
        return self._added(np.array(right, float, order="C"), columns, moves, len(moves))

    def _added(self, sums: Floats, columns: Floats, moves: Indices, n_swept: int) -> Floats:
        given = np.require(columns, float, ["C", "W"]), np.require(moves, np.int64, ["C", "W"])
        room = np.empty(2 * len(self.weights)), np.empty(len(self.fallbacks) + 1)
        _add_inherited(self, *given, *room, sums)
        _add_own(self, *given, n_swept, sums)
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
    width = operators.n_symbols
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
    runs = _runs(sources, hidden, fallbacks)
    copies = own.targets.copy(), own.weights.copy(), runs, fallbacks.copy(), discounts.copy()
    return NestedArcs(sources, symbols, *copies)


def _runs(sources: Indices, hidden: Indices, fallbacks: Indices) -> Indices:
    """A state's arcs hide those at `hidden`. A run ends at each, and at its fallback's last arc."""
    starts = offsets_of(np.bincount(sources, minlength=len(fallbacks)))
    states = np.insert(sources, starts[1:], np.arange(len(fallbacks)))
    firsts = np.insert(hidden + 1, starts[:-1], starts[fallbacks])
    lasts = np.insert(hidden, starts[1:], starts[fallbacks + 1])
    kept = np.flatnonzero((fallbacks[states] >= 0) & (firsts < lasts))
    # Short runs of one length stand together, so that the processor predicts their branches.
    lengths = np.minimum(lasts - firsts, _SHORT_RUN).astype(np.uint8)[kept]
    kinds = 2 * lengths + ((firsts[kept] + len(sources)) & 1).astype(np.uint8)
    return np.column_stack([states, firsts, lasts])[kept[np.argsort(kinds, kind="stable")]]


@lean_kernel
def _add_inherited(
    arcs: NestedArcs, columns: Floats, moves: Indices, tree: Floats, inherited: Floats, sums: Floats
) -> None:
    """The last entry of `inherited` stays zero, for the states that have no fallback."""
    count, runs = len(arcs.weights), arcs.runs
    for row in range(len(moves)):
        for arc in range(count):
            onward = columns[moves[row, arcs.symbols[arc]], arcs.targets[arc]]
            tree[count + arc] = arcs.weights[arc] * onward
        for node in range(count - 1, 0, -1):
            tree[node] = tree[2 * node] + tree[2 * node + 1]
        for state in range(len(inherited)):
            inherited[state] = 0.0
        for run in range(len(runs)):
            inherited[runs[run, 0]] += _run_sum(tree, count + runs[run, 1], count + runs[run, 2])
        for state in range(len(arcs.fallbacks)):
            rest = inherited[state] + inherited[arcs.fallbacks[state]]
            inherited[state] = rest * arcs.discounts[state]
            sums[row, state] += inherited[state]


@lean_kernel
def _add_own(arcs: NestedArcs, columns: Floats, moves: Indices, n_swept: int, sums: Floats) -> None:
    for arc in range(len(arcs.weights) - 1, -1, -1):
        source, symbol, target = arcs.sources[arc], arcs.symbols[arc], arcs.targets[arc]
        n_ready = n_swept * (target > source)
        for row in range(len(moves)):
            column = moves[row, symbol]
            onward = sums[column, target] if column < n_ready else columns[column, target]
            sums[row, source] += arcs.weights[arc] * onward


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
