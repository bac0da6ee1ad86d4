"""Give arcs new symbols, and remove those that become epsilon (Mohri, 2002).

Each state that is kept gets the arcs of all that epsilon arcs lead to from it, found in topological
order, or best first where the best path wins. That costs the sizes of those closures. Any other
cycle needs a star, and is left to `epsilon_removal`.
"""

from typing import NamedTuple

import numpy as np

from automata.arrays import Codes, Floats, Indices, Weights, frozen
from automata.engine.portable import portable, portable_inline
from automata.graphs.adjacency import Adjacency, sinks_first, trimmed
from automata.graphs.arithmetic import Scalars, Weight, arithmetic_of
from automata.graphs.growing import (
    EXPANDED,
    FINISHED,
    PAUSE,
    PAUSED,
    STEPS,
    TARGET_BITS,
    WANTED_ARCS,
    WANTED_STATES,
    Growing,
    Row,
    append_row,
    empty_automaton,
    finished,
    has_room,
    row_for,
    with_room,
)
from automata.graphs.heap import ByTag, Heap, heap_pop, heap_push
from automata.storage.base import Rows
from automata.storage.sparse import Sparse


class _Closure(NamedTuple):
    """Working memory for the states that epsilon arcs lead to from one state."""

    ranks: Floats
    """The order in which to visit them. If empty, it is that of their costs."""
    heap: Heap
    weights: Weights
    seen: Indices
    """The attempt that last met each state; negated once that has visited it."""


def relabelled(automaton: Adjacency, symbols: Codes, n_symbols: int) -> Adjacency:
    """`symbols` has the new symbol for each old one, or -1 for epsilon.

    If no arc becomes epsilon the states stay as they are. Raises `Divergent` if a useful cycle of
    epsilon arcs has no total weight.
    """
    semiring, _, initial, rows, final = automaton
    silent = np.flatnonzero((symbols < 0)[rows.symbols])
    kept, ranks = np.arange(len(final), dtype=np.int32), np.empty(0)
    numbers = kept
    if len(silent):
        counts = np.zeros(len(rows.targets) + 1, np.int32)
        counts[silent + 1] = 1
        starts = np.cumsum(counts, out=counts)[rows.starts].astype(np.int64)
        order = sinks_first(frozen(starts), frozen(rows.targets[silent]))
        if order is not None:
            ranks = np.empty(len(final))
            ranks[order] = -kept
        elif not (semiring.selective and semiring.numeric) or (
            semiring.to_costs(rows.weights[silent]).min() < 0
        ):
            return _eliminated(trimmed(automaton), symbols, n_symbols)
        keep = np.array(semiring.nonzero(initial))
        keep[np.delete(rows.targets, silent)] = True
        kept, numbers = kept[keep], np.cumsum(keep, dtype=np.int32) - 1
    size = len(final) if len(silent) else 0
    heap = Heap(np.empty(len(silent) + 1), np.empty(len(silent) + 1, np.int64))
    closure = _Closure(ranks, heap, np.empty(size, semiring.dtype), np.zeros(size, np.int64))
    built, ring, status = empty_automaton(semiring.dtype), arithmetic_of(semiring), PAUSED
    built.counts[WANTED_STATES] = len(kept)
    built.counts[WANTED_ARCS] = len(rows.targets) - len(silent)
    row, symbols = row_for(built), frozen(symbols)
    while status == PAUSED:
        built = with_room(built)
        row, steps = row_for(built, row), automaton.size + int(built.counts[STEPS])
        status = _relabel(steps, ring, rows, final, symbols, kept, numbers, closure, built, row)
    return Adjacency(semiring, n_symbols, frozen(initial[kept]), *finished(built))


def _eliminated(automaton: Adjacency, symbols: Codes, n_symbols: int) -> Adjacency:
    from automata.graphs.epsilon_removal import remove_epsilon

    semiring, _, initial, rows, final = automaton
    arcs = rows.listed()
    arcs = arcs._replace(symbols=np.where(symbols < 0, n_symbols, symbols)[arcs.symbols])
    whole = Sparse(semiring, n_symbols + 1, len(final), arcs)
    arcs, final = remove_epsilon(whole, final, np.ones(len(final), np.bool_))
    rows = Sparse(semiring, n_symbols, len(final), arcs).rows()
    return trimmed(Adjacency(semiring, n_symbols, initial, rows, frozen(final)))


@portable
def _relabel(
    ring: Scalars,
    old: Rows,
    final: Weights,
    symbols: Codes,
    kept: Codes,
    numbers: Codes,
    closure: _Closure,
    built: Growing,
    row: Row,
) -> int:
    counts = built.counts
    while counts[EXPANDED] < len(kept):
        if counts[STEPS] > counts[PAUSE]:
            return PAUSED
        attempt, state, count, size = counts[STEPS] + 1, kept[counts[EXPANDED]], 0, 0
        weight: Weight = ring.one
        stop: Weight = ring.zero
        origin = state
        while state >= 0:
            counts[STEPS] += 1 + old.starts[state + 1] - old.starts[state]
            if not ring.is_zero(final[state]):
                stop = ring.plus(stop, ring.times(weight, final[state]))
            for arc in range(old.starts[state], old.starts[state + 1]):
                symbol, target = symbols[old.symbols[arc]], old.targets[arc]
                onward = ring.times(weight, old.weights[arc])
                if symbol >= 0:
                    if row.holds(count + 1):
                        row.keys[count] = (symbol << TARGET_BITS) + numbers[target]
                        row.weights[count] = onward
                    count += 1
                elif target != origin:
                    size = _meet(ring, closure, size, attempt, target, onward)
            state = -1
            while size and state < 0:
                nearest = closure.heap.tags[0]
                size = heap_pop(closure.heap, ByTag(0), size)
                if closure.seen[nearest] == attempt:
                    state, weight, closure.seen[nearest] = (
                        nearest,
                        closure.weights[nearest],
                        -attempt,
                    )
        if not has_room(built, 0, count) or not row.holds(count):
            return PAUSED
        append_row(ring, built, row, count, stop)
    return FINISHED


@portable_inline
def _meet(
    ring: Scalars, closure: _Closure, size: int, attempt: int, state: int, weight: Weight
) -> int:
    """Add one more path to a state, and return the size of the heap."""
    if closure.seen[state] == -attempt:
        return size
    if closure.seen[state] == attempt:
        weight = ring.plus(closure.weights[state], weight)
    closure.seen[state], closure.weights[state] = attempt, weight
    rank = closure.ranks[state] if len(closure.ranks) else ring.rank(weight)
    return heap_push(closure.heap, ByTag(0), size, rank, state)
