"""The words of least cost, each once however many paths it has (Mohri and Riley, 2002).

Costs are first reduced by their `potentials`, so that the best way on from any prefix is free. A
best-first search then extends only prefixes of the words that it returns, determinising as it goes.
Of words that cost the same the shorter comes first, and then the first in the order of symbols, so
free cycles do no harm.
"""

import math
from typing import NamedTuple

import numpy as np

from automata.arrays import Codes, Floats, Indices, Weights, offsets_of
from automata.engine.portable import portable, portable_helper, portable_inline, portable_methods
from automata.errors import SemiringError
from automata.graphs.adjacency import Adjacency, among, first_with
from automata.graphs.arithmetic import COSTS, FloatArithmetic, Scalars, Weight, arithmetic_of
from automata.graphs.determinise import START, Moves, SubsetConstruction, Subsets, expand
from automata.graphs.growing import (
    ARCS,
    FINISHED,
    OUT_OF_RANGE,
    PAUSE,
    PAUSED,
    STATES,
    STEPS,
    Growing,
    grown,
)
from automata.graphs.heap import LOW, Heap, heap_pop, heap_push
from automata.graphs.potentials import (
    as_costs,
    as_lengths,
    neighbourhoods,
    potentials,
    reduced,
    trimmed_if_negative,
)
from automata.limits import MAX_STATES, check_limit
from automata.storage.base import Rows

MAX_PREFIXES = 30_000_000

_NODES, _WAITING, _FOUND = range(3)
_STOP, _NO_CHOICE = -1, -2  # among the arcs that a prefix may take


@portable_methods
class _Prefixes(NamedTuple):
    """A tree. Each node is its parent followed by an arc, or by the end of the word."""

    parents: Codes
    jumps: Codes
    """An ancestor, placed so that any other is O(log n) moves away (Myers, 1983)."""
    depths: Codes
    arcs: Codes
    costs: Floats

    def before(self, left: int, right: int) -> bool:
        if left >> 32 != right >> 32:
            return left < right
        return _sorts_first(self, left & LOW, right & LOW)


class _Explored(NamedTuple):
    """For each state of the deterministic automaton: its arcs, once it has them, and its length."""

    firsts: Codes
    ends: Codes
    lengths: Codes


def shortest_words(automaton: Adjacency, count: int) -> tuple[Codes, Indices, Weights]:
    """The symbols of the best `count` words, where each word starts, and their weights."""
    costs = (
        as_lengths(automaton)
        if automaton.semiring.boolean
        else trimmed_if_negative(as_costs(automaton))
    )
    # Few words seldom stray far, so most of a large automaton need not be looked at.
    for near, bound in neighbourhoods(costs, 512 + 32 * count):
        symbols, offsets, worst = _best(among(costs, near), count)
        if worst < bound or bound == math.inf:
            break
    else:
        symbols, offsets, _ = _best(costs, count)
    return symbols, offsets, _weights(automaton, symbols, offsets)


def _best(costs: Adjacency, count: int) -> tuple[Codes, Indices, float]:
    """Also gives the cost of the last word, which is infinite if there are too few."""
    best = potentials(costs)
    costs = reduced(costs, best)
    if not (count and (costs.initial < math.inf).any()):
        return np.empty(0, np.int32), np.zeros(1, np.int64), math.inf
    subsets, status = SubsetConstruction(costs), PAUSED
    prefixes = _Prefixes._make(np.zeros(1, own) for own in [np.int32] * 4 + [np.float64])
    heap, found = Heap(np.zeros(1), np.zeros(1, np.int64)), np.empty(0, np.int32)
    explored = _Explored(*(np.empty(0, np.int32) for _ in range(3)))
    tallies = np.array([1, 1, 0], np.int64)
    while status == PAUSED:
        steps, room = subsets.make_room(MAX_STATES), int(tallies[_NODES]) + 256
        check_limit(int(tallies[_NODES]), MAX_PREFIXES, f"prefixes for the best {count:,} words")
        prefixes = _Prefixes._make(grown(own, room) for own in prefixes)
        heap, found = Heap._make(grown(own, room) for own in heap), grown(found, room)
        explored = _Explored._make(
            grown(own, len(subsets.built.final), spare=False) for own in explored
        )
        status = _search(
            steps,
            COSTS,
            costs.rows,
            costs.final,
            best.lengths,
            subsets.built,
            subsets.sets,
            subsets.moves,
            explored,
            prefixes,
            heap,
            found,
            tallies,
            min(count, MAX_PREFIXES),
        )
    if status == OUT_OF_RANGE:
        raise SemiringError("the cost of a word is beyond the range of floats")
    found = found[: tallies[_FOUND]]
    offsets = offsets_of(prefixes.depths[found] - np.int64(1))
    symbols = np.empty(offsets[-1], np.int32)
    _spell(len(symbols), prefixes, subsets.built.rows.symbols, found, offsets, symbols)
    worst = subsets.sets.factor[0] + prefixes.costs[found[-1]] if len(found) == count else math.inf
    return symbols, offsets, worst


@portable
def _search(
    ring: FloatArithmetic,
    old: Rows,
    final: Floats,
    lengths: Codes,
    built: Growing,
    sets: Subsets,
    moves: Moves,
    explored: _Explored,
    prefixes: _Prefixes,
    heap: Heap,
    found: Codes,
    tallies: Indices,
    count: int,
) -> int:
    counts = built.counts
    while tallies[_WAITING] and tallies[_FOUND] < count:
        if counts[STEPS] > counts[PAUSE] or tallies[_NODES] + 2 > len(prefixes.arcs):
            return PAUSED
        node, known = heap.tags[0] & LOW, counts[STATES]
        arc = prefixes.arcs[node]
        state = _state_at(built, prefixes, node) if known else START
        if arc != _STOP and (state == START or explored.ends[state] < 0):
            first = counts[ARCS]
            status = expand(ring, old, final, built, sets, moves, state)
            if status != FINISHED:
                return status
            for new in range(known, counts[STATES]):
                fewest = len(lengths)
                for at in range(sets.offsets[new], sets.offsets[new + 1]):
                    if sets.residuals[at] == 0:
                        fewest = min(fewest, lengths[sets.members[at]])
                explored.ends[new], explored.lengths[new] = -1, fewest
            if state == START:
                continue
            explored.firsts[state], explored.ends[state] = first, counts[ARCS]
        tallies[_WAITING] = heap_pop(heap, prefixes, tallies[_WAITING])
        if arc == _STOP:
            found[tallies[_FOUND]] = node
            tallies[_FOUND] += 1
        # Siblings enter the heap one at a time, so a large alphabet does not flood it.
        for sibling in range(arc == _STOP, 1 + (node > 0)):
            parent, after = (prefixes.parents[node], arc) if sibling else (node, _NO_CHOICE)
            _offer(built, explored, prefixes, heap, tallies, parent, after)
    return FINISHED


@portable_inline
def _state_at(built: Growing, prefixes: _Prefixes, node: int) -> int:
    return built.rows.targets[prefixes.arcs[node]] if node and prefixes.arcs[node] != _STOP else 0


@portable_inline
def _choice(built: Growing, explored: _Explored, state: int, arc: int) -> tuple[float, int, int]:
    """What choices are ordered by: the cost, the symbols of the best way on, and the arc."""
    if arc == _STOP:
        return built.final[state], 0, arc
    return built.rows.weights[arc], explored.lengths[built.rows.targets[arc]] + 1, arc


@portable_inline
def _offer(
    built: Growing,
    explored: _Explored,
    prefixes: _Prefixes,
    heap: Heap,
    tallies: Indices,
    parent: int,
    after: int,
) -> None:
    """Put on the heap the best way to extend `parent` of those that are worse than `after`."""
    state, best = _state_at(built, prefixes, parent), (math.inf, 0, _NO_CHOICE)
    floor = (-1.0, 0, after) if after == _NO_CHOICE else _choice(built, explored, state, after)
    first, end = explored.firsts[state], explored.ends[state]
    built.counts[STEPS] += 4 + end - first
    for arc in range(first - 1, end):
        choice = _choice(built, explored, state, _STOP if arc < first else arc)
        if floor < choice < best:
            best = choice
    if best[2] != _NO_CHOICE:
        node, depths, jump = tallies[_NODES], prefixes.depths, prefixes.jumps[parent]
        even = depths[parent] - depths[jump] == depths[jump] - depths[prefixes.jumps[jump]]
        prefixes.parents[node], prefixes.arcs[node] = parent, best[2]
        prefixes.jumps[node], depths[node] = (
            prefixes.jumps[jump] if even else parent,
            depths[parent] + 1,
        )
        prefixes.costs[node], tallies[_NODES] = prefixes.costs[parent] + best[0], node + 1
        tag = ((depths[parent] + best[1]) << 32) + node
        tallies[_WAITING] = heap_push(heap, prefixes, tallies[_WAITING], prefixes.costs[node], tag)


@portable_helper
def _sorts_first(prefixes: _Prefixes, left: int, right: int) -> bool:
    """Compare two nodes, neither above the other, by the arcs at which they part."""
    parents, jumps, depths = prefixes.parents, prefixes.jumps, prefixes.depths
    while depths[left] > depths[right]:
        left = jumps[left] if depths[jumps[left]] >= depths[right] else parents[left]
    while depths[right] > depths[left]:
        right = jumps[right] if depths[jumps[right]] >= depths[left] else parents[right]
    while parents[left] != parents[right]:
        above = jumps if jumps[left] != jumps[right] else parents
        left, right = above[left], above[right]
    return bool(prefixes.arcs[left] < prefixes.arcs[right])


@portable
def _spell(
    prefixes: _Prefixes, of_arcs: Codes, found: Codes, offsets: Indices, symbols: Codes
) -> None:
    for word in range(len(found)):
        node = prefixes.parents[found[word]]
        for at in range(offsets[word + 1] - 1, offsets[word] - 1, -1):
            symbols[at], node = of_arcs[prefixes.arcs[node]], prefixes.parents[node]


def _weights(automaton: Adjacency, symbols: Codes, offsets: Indices) -> Weights:
    """The words' own weights. Their reduced costs have been rounded, and may be logs."""
    semiring, _, initial, rows, final = automaton
    weights, size = semiring.full(len(offsets) - 1, semiring.one), len(final)
    if not semiring.boolean:
        starts = np.flatnonzero(semiring.nonzero(initial))
        steps = automaton.size + len(symbols)
        lists: tuple[Codes, Weights, Codes] = (
            np.empty(2 * size, np.int32),
            np.empty(2 * size, semiring.dtype),
            np.zeros(size, np.int32),
        )
        _weigh(
            steps,
            arithmetic_of(semiring),
            starts,
            initial,
            rows,
            final,
            symbols,
            offsets,
            weights,
            *lists,
        )
    return weights


@portable
def _weigh(
    ring: Scalars,
    starts: Indices,
    initial: Weights,
    rows: Rows,
    final: Weights,
    symbols: Codes,
    offsets: Indices,
    weights: Weights,
    states: Codes,
    values: Weights,
    places: Codes,
) -> None:
    """The active states and their `values` lie in each half of those arrays in turn."""
    for word in range(len(weights)):
        first, end = 0, len(starts)
        for at in range(end):
            states[at], values[at] = starts[at], initial[starts[at]]
        for symbol in symbols[offsets[word] : offsets[word + 1]]:
            new_first = new_end = len(final) - first
            for at in range(first, end):
                last = rows.starts[states[at] + 1]
                arc = first_with(rows.symbols, rows.starts[states[at]], last, symbol)
                while 0 <= arc < last and rows.symbols[arc] == symbol:
                    target, value = rows.targets[arc], ring.times(values[at], rows.weights[arc])
                    place, arc = places[target], arc + 1
                    if new_first <= place < new_end and states[place] == target:
                        values[place] = ring.plus(values[place], value)
                    else:
                        states[new_end], values[new_end], places[target] = target, value, new_end
                        new_end += 1
            first, end = new_first, new_end
        total: Weight = ring.zero
        for at in range(first, end):
            total = ring.plus(total, ring.times(values[at], final[states[at]]))
        weights[word] = total
