"""Products with a back-off model's matrices that subtract nothing, so tiny entries stay accurate.

What a state inherits is what its fallback inherits, and the fallback's arcs between those that its
own arcs hide. Each such run is summed from a segment tree. A product costs the stored arcs, times
at most the log of the number of symbols.
"""

from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from automata.arrays import Flags, Floats, Indices, offsets_of
from automata.engine.simd.jit import inlined, lean_kernel
from automata.storage.backoff import BackOff, back_off_arcs
from automata.storage.base import Arcs, Storage

_SHORT_RUN = 8

_Places: TypeAlias = NDArray[np.uint32]  # a signed index costs a test for being negative


class NestedArcs(NamedTuple):
    """A back-off model in which a fallback has an arc on every symbol that its state has one on."""

    sources: _Places
    symbols: _Places
    targets: _Places
    weights: Floats
    leaves: _Places
    """The arcs that some state inherits."""
    runs: _Places
    """A row for each run of `leaves` that a state takes from its fallback: state, first, last."""
    fallbacks: Indices
    discounts: Floats

    def outflow(self, columns: Floats, moves: Indices) -> Floats:
        """For each row of `moves`, the sum of A[symbol] times `columns[row[symbol]]`.

        A move beyond the last column leads to zeros.
        """
        return self._sums(columns.T, moves, None, swept=False).T

    def sweep(self, columns: Floats, moves: Indices, right: Floats | None = None) -> Floats:
        """`right` plus `outflow`, by a Gauss-Seidel sweep. The arrays are indexed [state, row].

        It runs from the last state to the first. Most of an n-gram's arcs lead to a longer context,
        which is a later state, so one sweep follows a word for several symbols.
        """
        return self._sums(columns, moves, right, swept=True)

    def _sums(
        self, columns: Floats, moves: Indices, right: Floats | None, *, swept: bool
    ) -> Floats:
        columns, sums = np.require(columns, float, ["C", "W"]), np.zeros((len(columns), len(moves)))
        turned = np.array(moves.T, np.uint32, order="C")
        _add_inherited(self, columns, turned, np.empty(2 * len(self.leaves)), sums)
        if right is not None:
            sums += right
        _add_own(self, columns, turned, sums if swept else columns, sums)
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
    states, firsts, lasts = _runs(sources, hidden, fallbacks)
    opened, closed = (np.bincount(ends, minlength=len(keys) + 1) for ends in (firsts, lasts))
    inherited = np.cumsum(opened - closed)[:-1] > 0
    places = offsets_of(inherited.astype(np.int64))
    runs = np.column_stack([states, places[firsts], places[lasts]])
    # Short runs of one length stand together, so that the processor predicts their branches.
    kinds = 2 * np.minimum(lasts - firsts, _SHORT_RUN) + ((runs[:, 1] + places[-1]) & 1)
    runs = runs[np.argsort(kinds.astype(np.uint8), kind="stable")]
    sources, symbols, targets, leaves, runs = (
        each.astype(np.uint32)
        for each in (sources, symbols, own.targets, np.flatnonzero(inherited), runs)
    )
    copies = own.weights.copy(), leaves, runs, fallbacks.copy(), discounts.copy()
    return NestedArcs(sources, symbols, targets, *copies)


def _runs(sources: Indices, hidden: Indices, fallbacks: Indices) -> tuple[Indices, ...]:
    """A state's arcs hide those at `hidden`. A run ends at each, and at its fallback's last arc."""
    starts = offsets_of(np.bincount(sources, minlength=len(fallbacks)))
    states = np.insert(sources, starts[1:], np.arange(len(fallbacks)))
    firsts = np.insert(hidden + 1, starts[:-1], starts[fallbacks])
    lasts = np.insert(hidden, starts[1:], starts[fallbacks + 1])
    kept = np.flatnonzero((fallbacks[states] >= 0) & (firsts < lasts))
    return states[kept], firsts[kept], lasts[kept]


@lean_kernel
def _add_inherited(
    arcs: NestedArcs, columns: Floats, moves: _Places, tree: Floats, sums: Floats
) -> None:
    """`sums` starts as zeros."""
    count, runs, width = len(arcs.leaves), arcs.runs, sums.shape[1]
    for row in range(width):
        for leaf in range(count):
            arc = arcs.leaves[leaf]
            column = moves[arcs.symbols[arc], row]
            onward = columns[arcs.targets[arc], column] if column < columns.shape[1] else 0.0
            tree[count + leaf] = arcs.weights[arc] * onward
        for node in range(count - 1, 0, -1):
            tree[node] = tree[2 * node] + tree[2 * node + 1]
        for run in range(len(runs)):
            sums[runs[run, 0], row] += _run_sum(tree, count + runs[run, 1], count + runs[run, 2])
    if width == 1:  # a constant lets the compiler drop the inner loop
        _inherit(arcs, sums, 1)
    else:
        _inherit(arcs, sums, width)


@inlined
def _inherit(arcs: NestedArcs, sums: Floats, width: int) -> None:
    for state in range(len(sums)):
        fallback, discount = arcs.fallbacks[state], arcs.discounts[state]
        if fallback >= 0:
            for row in range(width):
                sums[state, row] = (sums[state, row] + sums[fallback, row]) * discount


@lean_kernel
def _add_own(
    arcs: NestedArcs, columns: Floats, moves: _Places, later: Floats, sums: Floats
) -> None:
    """An arc to a later state reads `later`."""
    if sums.shape[1] == 1:
        _follow(arcs, columns, moves, later, sums, 1)
    else:
        _follow(arcs, columns, moves, later, sums, sums.shape[1])


@inlined
def _follow(
    arcs: NestedArcs, columns: Floats, moves: _Places, later: Floats, sums: Floats, width: int
) -> None:
    for place in range(len(arcs.weights) - 1, -1, -1):
        arc = np.uint32(place)
        source, symbol, target = arcs.sources[arc], arcs.symbols[arc], arcs.targets[arc]
        onward, weight = columns, arcs.weights[arc]
        if target > source:
            onward = later
        for row in range(width):
            column = moves[symbol, row]
            if column < columns.shape[1]:
                sums[source, row] += weight * onward[target, column]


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
