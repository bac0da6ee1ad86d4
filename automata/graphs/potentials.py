"""The least cost from each state to a stop, and costs reduced by it.

Defined unless a cycle has negative cost. An acyclic automaton takes one pass. Any other takes
Dijkstra's algorithm, O(m log m) for m arcs, again and again if costs are negative (Dinitz and
Itzhak, 2017). Costs are floats, so `BellmanFordSolver` comes here only when its own sweeps, which
round nothing more than the semiring does, would be slow.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from automata.arrays import Codes, Flags, Floats, frozen
from automata.engine.portable import portable
from automata.errors import Divergent
from automata.graphs.adjacency import Adjacency, Incoming, incoming, sinks_first, trimmed
from automata.graphs.arithmetic import ROUNDING
from automata.graphs.heap import LOW, ByTag, Heap, heap_pop, heap_push
from automata.limits import check_limit
from automata.semirings.floats import TROPICAL
from automata.storage.base import Rows

MAX_VISITS = 1_000_000_000

_GROWTH = 8


class Potentials(NamedTuple):
    """For each state, the least cost to a stop, and the fewest arcs of a path with that cost."""

    costs: Floats
    lengths: Codes


class _Passes(NamedTuple):
    """What Dijkstra's algorithm keeps from one pass to the next."""

    settled: Codes
    """The last pass that took each state from the heap; negated once it waits for the next."""
    waiting: Codes
    nexts: Codes
    """The second state of each best path so far; the state itself if there is none."""


def as_costs(automaton: Adjacency) -> Adjacency:
    """Minus the log of each weight's modulus."""
    semiring, n_symbols, initial, rows, final = automaton
    if semiring.weight_scale == "cost" and semiring.dtype is np.float64:
        return automaton
    initial, weights, final = (
        frozen(0.0 - semiring.log_moduli(own)) for own in (initial, rows.weights, final)
    )
    return Adjacency(TROPICAL, n_symbols, initial, rows._replace(weights=weights), final)


def as_lengths(automaton: Adjacency) -> Adjacency:
    """Costs under which a word costs its length."""
    semiring, n_symbols, initial, rows, final = automaton
    initial, final = (
        frozen(np.where(semiring.nonzero(own), 0, math.inf)) for own in (initial, final)
    )
    rows = rows._replace(weights=frozen(np.ones(len(rows.targets))))
    return Adjacency(TROPICAL, n_symbols, initial, rows, final)


def trimmed_if_negative(costs: Adjacency) -> Adjacency:
    """`costs` without any negative cycle that no accepted word uses."""
    return trimmed(costs) if costs.rows.weights.min(initial=0) < 0 else costs


def forward_potentials(costs: Adjacency) -> Potentials:
    """Minus the least cost from a start to each state, so that `reduced` moves costs forwards."""
    starts, sources, weights = incoming(costs.rows, costs.rows.weights)
    turned = Rows(starts, sources, sources, weights).sealed()  # symbols play no part
    best = potentials(costs._replace(rows=turned, final=costs.initial))
    return best._replace(costs=0.0 - best.costs)


def potentials(costs: Adjacency) -> Potentials:
    """Raises `Divergent` if a negative cycle leads to a stop. A dead end costs infinity."""
    rows, size = costs.rows, len(costs.final)
    best = Potentials(costs.final.copy(), np.zeros(size, np.int32))
    if (order := sinks_first(rows.starts, rows.targets)) is not None:
        _relax_in_order(costs.size, rows, order, best)
        return best
    turned, heap = (
        incoming(rows, rows.weights),
        Heap(np.empty(costs.size), np.empty(costs.size, np.int64)),
    )
    stops = np.flatnonzero(costs.final < math.inf)
    passes = _Passes(
        np.zeros(size, np.int32), np.empty(size, np.int32), np.arange(size, dtype=np.int32)
    )
    passes.waiting[: len(stops)] = stops
    # A cycle whose costs cancel may come out a little below zero.
    slack = ROUNDING if rows.weights.min() < 0 else 0.0
    count, number, visits = len(stops), 1, 0
    while count:
        count, number, visits = _dijkstra(
            costs.size, turned, best, heap, passes, slack, count, number, visits
        )
        check_limit(visits, MAX_VISITS + costs.size, "visits to arcs, among negative costs,")
        if count and _has_cycle(passes.nexts):
            raise Divergent("the total weight diverges: going round a cycle always does better")
    return best


def _has_cycle(nexts: Codes) -> bool:
    moving = np.flatnonzero(nexts != np.arange(len(nexts)))
    starts = np.searchsorted(moving, np.arange(len(nexts) + 1))
    return bool((nexts < 0).any()) or sinks_first(frozen(starts), frozen(nexts[moving])) is None


@portable
def _relax_in_order(rows: Rows, order: Codes, best: Potentials) -> None:
    for state in order:
        least, fewest = best.costs[state], 0
        for arc in range(rows.starts[state], rows.starts[state + 1]):
            cost = rows.weights[arc] + best.costs[rows.targets[arc]]
            if cost <= least:
                length = best.lengths[rows.targets[arc]] + 1
                least, fewest = cost, length if cost < least else min(length, fewest)
        best.costs[state], best.lengths[state] = least, fewest


@portable
def _dijkstra(
    turned: Incoming,
    best: Potentials,
    heap: Heap,
    passes: _Passes,
    slack: float,
    count: int,
    number: int,
    visits: int,
) -> tuple[int, int, int]:
    """Make passes until none is needed, or the visits have doubled. Returns the last three."""
    enough = 2 * visits + len(turned.starts)
    while count and visits < enough:
        size = 0
        for at in range(count):
            state = passes.waiting[at]
            size = heap_push(
                heap, ByTag(0), size, best.costs[state], (best.lengths[state] << 32) + state
            )
        count = 0
        while size:
            cost, state = heap.costs[0], heap.tags[0] & LOW
            size = heap_pop(heap, ByTag(0), size)
            if abs(passes.settled[state]) == number:
                continue
            passes.settled[state], length = number, best.lengths[state] + 1
            visits += 1 + turned.starts[state + 1] - turned.starts[state]
            for arc in range(turned.starts[state], turned.starts[state + 1]):
                source, total = turned.sources[arc], turned.values[arc] + cost
                known = best.costs[source]
                if total < known - slack * (abs(turned.values[arc]) + abs(cost)) or (
                    total == known and length < best.lengths[source]
                ):
                    best.costs[source], best.lengths[source] = total, length
                    passes.nexts[source] = state if source != state else -1
                    if passes.settled[source] == number:
                        passes.settled[source], passes.waiting[count] = -number, source
                        count += 1
                    elif passes.settled[source] != -number:
                        size = heap_push(heap, ByTag(0), size, total, (length << 32) + source)
        number += 1
    return count, number, visits


def neighbourhoods(costs: Adjacency, visits: int) -> Iterator[tuple[Flags, float]]:
    """Ever more of the states nearest the start, each time with a bound on paths that leave them.

    The first takes so many `visits`. There are none where `potentials` would be about as quick.
    """
    rows, most = costs.rows, costs.size // _GROWTH
    if visits > most or rows.weights.min(initial=0) < 0:
        return
    if sinks_first(rows.starts, rows.targets) is not None:
        return
    starts = np.flatnonzero(costs.initial < math.inf)
    starts, size = starts[np.argsort(costs.initial[starts])], len(starts)
    heap = Heap(np.empty(costs.size), np.empty(costs.size, np.int64))
    heap.costs[:size], heap.tags[:size] = costs.initial[starts], starts
    near = np.zeros(len(costs.final), np.bool_)
    while visits <= most:
        size = _spread(costs.size, rows, heap, size, near, visits)
        if not size or (costs.final[near] < math.inf).any():
            yield near, heap.costs[0] + costs.final.min() if size else math.inf
        visits *= _GROWTH


@portable
def _spread(rows: Rows, heap: Heap, size: int, near: Flags, visits: int) -> int:
    while size and visits > 0:
        cost, state = heap.costs[0], heap.tags[0]
        size = heap_pop(heap, ByTag(0), size)
        if not near[state]:
            near[state] = True
            visits -= 1 + rows.starts[state + 1] - rows.starts[state]
            for arc in range(rows.starts[state], rows.starts[state + 1]):
                if not near[rows.targets[arc]]:
                    size = heap_push(
                        heap, ByTag(0), size, cost + rows.weights[arc], rows.targets[arc]
                    )
    return size


def reduced(costs: Adjacency, best: Potentials) -> Adjacency:
    """Each cost becomes what the arc, or stopping, loses against the best way on.

    None is negative, and those of a best path are exactly zero. Arcs to dead ends cost infinity.
    """
    rows, final = costs.rows, np.empty_like(costs.final)
    weights = np.empty_like(rows.weights)
    _reduce(costs.size, rows, costs.final, best.costs, weights, final)
    initial, rows = frozen(costs.initial + best.costs), rows._replace(weights=frozen(weights))
    return costs._replace(initial=initial, rows=rows, final=frozen(final))


@portable
def _reduce(rows: Rows, stops: Floats, best: Floats, weights: Floats, final: Floats) -> None:
    for state in range(len(best)):
        own = best[state] if best[state] < math.inf else 0.0
        final[state] = stops[state] - own
        for arc in range(rows.starts[state], rows.starts[state + 1]):
            weights[arc] = max(rows.weights[arc] + best[rows.targets[arc]] - own, 0.0)
