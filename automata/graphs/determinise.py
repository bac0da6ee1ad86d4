"""The weighted subset construction (Rabin and Scott, 1959; Mohri, 1997).

A new state is a set of old ones, each with a residual: its weight, less a factor that the whole
set has in common and that goes on the arc. This ends for Booleans and for acyclic automata.
Otherwise there may be no deterministic equivalent, so it has limits. It costs one step for each
arc out of each member of each set: sets are neither sorted nor copied.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from automata.arrays import Codes, Indices, Weights, frozen
from automata.engine.portable import portable, portable_inline
from automata.errors import Argument, LimitExceeded
from automata.graphs.adjacency import Adjacency, among, coaccessible, sort_by_key
from automata.graphs.arithmetic import (
    ObjectArithmetic,
    Scalars,
    Weight,
    arithmetic_of,
    with_hash_unit,
)
from automata.graphs.growing import (
    ARCS,
    EXPANDED,
    FINISHED,
    HASHED,
    OUT_OF_RANGE,
    PAUSE,
    PAUSED,
    STATES,
    STEPS,
    Growing,
    candidate,
    empty_automaton,
    entry_for,
    finished,
    first_slot,
    grown,
    has_room,
    mixed,
    next_slot,
    with_room,
)
from automata.graphs.unions import Unions, enlist, is_union, no_sets
from automata.limits import MAX_STATES, check_cells
from automata.storage.base import Rows

MAX_STEPS = {"compiled": 2_000_000_000, "objects": 10_000_000, "symbols": 1_000_000}
"""The arcs followed in all."""
MAX_RECURRING_STEPS = {"compiled": 3_000_000, "objects": 10_000, "symbols": 200}
"""Those into a set that a prefix of the same word has reached with other residuals."""

MAX_STEPS_ONCE_RECURRING = {"compiled": 200_000_000, "objects": 150_000, "symbols": 3_000}
"""The arcs followed in all, once there is such a set."""

START = -1
"""Stands for a state with one arc, to the set of initial states."""

# What `tallies` holds.
_WANTED_MEMBERS, _RECURRING, _DEPTH, _LEVEL_END = range(4)


class Subsets(NamedTuple):
    """New state s is the `members` and `residuals` from `offsets[s]` to `offsets[s + 1]`."""

    offsets: Indices
    members: Codes
    residuals: Weights
    anchors: Codes
    """The hash of the members of one ancestor, which moves as in Brent's search for a cycle."""
    singletons: Codes
    """For each old state, one more than the new state that holds it alone."""
    factor: Weights
    """The common factor of the initial weights."""
    tallies: Indices


class Moves(NamedTuple):
    """Working memory: the arcs out of one set, in a bucket for each symbol."""

    symbols: Indices
    ends: Indices
    """For each symbol, the size of its bucket and later its end. Zero between uses."""
    targets: Codes
    weights: Weights
    places: Codes
    """Where each old state is in the newest set, if that set agrees. Never cleared."""


class SubsetConstruction:
    """A construction in progress.

    Args:
        automaton: It must have an initial state.
        skip_unions: Give no arcs to a set that is a union of others, reached no later.
    """

    def __init__(self, automaton: Adjacency, *, skip_unions: bool = False) -> None:
        semiring, n_symbols, initial, rows, final = self.automaton = automaton
        dtype, size = semiring.dtype, len(final)
        positive = semiring.signed and semiring.numeric and not semiring.symbolic
        positive = positive and not any(
            map(np.any, map(semiring.negative, (initial, rows.weights)))
        )
        self.ring = with_hash_unit(arithmetic_of(semiring, positive=positive), rows.weights)
        kind = "objects" if isinstance(self.ring, ObjectArithmetic) else "compiled"
        self._kind = "symbols" if semiring.symbolic else kind
        self.built = empty_automaton(dtype)
        self.sets = Subsets(
            np.zeros(1, np.int64),
            np.empty(0, np.int32),
            np.empty(0, dtype),
            np.empty(0, np.int32),
            np.zeros(size, np.int32),
            semiring.zeros(1),
            np.zeros(_LEVEL_END + 1, np.int64),
        )
        starts = np.flatnonzero(semiring.nonzero(initial))
        most = max(len(rows.targets), len(starts))
        buckets = np.zeros(n_symbols + 1, np.int64), np.zeros(n_symbols + 1, np.int64)
        places = np.zeros(size, np.int32)
        self.moves = Moves(*buckets, np.empty(most, np.int32), np.empty(most, dtype), places)
        self.moves.ends[0] = self.sets.tallies[_WANTED_MEMBERS] = len(starts)
        self.moves.targets[: len(starts)] = starts
        self.moves.weights[: len(starts)] = initial[starts]
        self.unions = no_sets(size * skip_unions)

    def make_room(self, max_states: int | None = None) -> int:
        """Check the limits and enlarge the arrays. Returns an estimate of the steps to come."""
        self._check_limits(max_states)
        self.built, sets = with_room(self.built, MAX_RECURRING_STEPS[self._kind]), self.sets
        n_states = len(self.built.final)
        n_members = max(int(sets.tallies[_WANTED_MEMBERS]), 4096)
        check_cells((n_members,), "the sets of states", copies=4)
        self.sets = sets._replace(
            offsets=grown(sets.offsets, n_states + 1, spare=False),
            members=grown(sets.members, n_members),
            residuals=grown(sets.residuals, n_members),
            anchors=grown(sets.anchors, n_states, spare=False),
        )
        if len(self.unions.heads):
            self.unions = self.unions._replace(
                links=grown(self.unions.links, n_states, spare=False)
            )
        return self.automaton.size + 2 * int(self.built.counts[STEPS])

    def breadth_first(self, max_states: int | None = None) -> Iterator[int]:
        """Expand every state, pausing to give the number so far."""
        _, _, _, rows, final = self.automaton
        self.built.counts[EXPANDED], status = START, PAUSED
        while status == PAUSED:
            steps = self.make_room(max_states)
            status = _breadth_first(
                steps, self.ring, rows, final, self.built, self.sets, self.moves, self.unions
            )
            yield int(self.built.counts[STATES])
        self._check_limits(max_states)
        if status == OUT_OF_RANGE:
            raise LimitExceeded(
                "determinising needs weights beyond the range of floats: two paths with the same "
                "labels weigh ever more differently, so there may be no deterministic equivalent; "
                "if the automaton has no cycle, move to LOG or TROPICAL with over()"
            )

    def _check_limits(self, max_states: int | None) -> None:
        counts = self.built.counts
        limit = min(max_states or MAX_STATES, MAX_STATES)
        why = "the number of sets of states can be exponential"
        if self.sets.tallies[_RECURRING]:
            why = (
                "going round cycles leads to the same states with ever new ratios between their "
                "weights, so there may be no deterministic equivalent (the twins property fails)"
            )
        if counts[STATES] > limit:
            raise LimitExceeded(f"determinising passed the limit of {limit:,} states: {why}")
        kind, allowance = self._kind, 4 * self.automaton.size
        in_all = MAX_STEPS_ONCE_RECURRING if self.sets.tallies[_RECURRING] else MAX_STEPS
        for steps, most, what in (
            (counts[STEPS], in_all[kind], "steps"),
            (self.sets.tallies[_RECURRING], MAX_RECURRING_STEPS[kind], "steps round cycles"),
        ):
            if max_states is None and steps > most + allowance:
                raise LimitExceeded(
                    f"determinising passed the limit of {most + allowance:,} {what}, "
                    f"at {counts[STATES]:,} states: {why}; to go further, give ",
                    Argument("max_states", str(min(10 * int(counts[STATES]), MAX_STATES))),
                )


def determinised(automaton: Adjacency, max_states: int | None = None) -> Adjacency:
    """The deterministic automaton of the same series. State 0 is initial."""
    # Dead ends would multiply the sets, perhaps without end.
    automaton = among(automaton, coaccessible(automaton))
    semiring = automaton.semiring
    if not semiring.nonzero(automaton.initial).any():
        return among(automaton, np.zeros(len(automaton.final), np.bool_))
    construction = SubsetConstruction(automaton)
    *_, n_states = construction.breadth_first(max_states)
    built, factor = construction.built, construction.sets.factor
    del construction
    initial = semiring.zeros(n_states)
    initial[:1] = factor
    return Adjacency(semiring, automaton.n_symbols, frozen(initial), *finished(built))


@portable
def _breadth_first(
    ring: Scalars,
    old: Rows,
    final: Weights,
    built: Growing,
    sets: Subsets,
    moves: Moves,
    unions: Unions,
) -> int:
    counts, tallies = built.counts, sets.tallies
    while counts[EXPANDED] < counts[STATES]:
        state = counts[EXPANDED]
        if counts[STEPS] > counts[PAUSE]:
            return PAUSED
        if state == tallies[_LEVEL_END]:
            tallies[_DEPTH] += 1
            tallies[_LEVEL_END] = counts[STATES]
            if len(unions.heads):
                enlist(unions, sets.offsets, sets.members, state, counts[STATES])
        skippable = len(unions.heads) > 0 and state != START
        if not (skippable and is_union(unions, sets.offsets, sets.members, state, counts[STEPS])):
            status = expand(ring, old, final, built, sets, moves, state)
            if status != FINISHED:
                return status
        built.rows.starts[state + 1] = counts[ARCS]
        counts[EXPANDED] = state + 1
    return FINISHED


@portable_inline
def expand(
    ring: Scalars,
    old: Rows,
    final: Weights,
    built: Growing,
    sets: Subsets,
    moves: Moves,
    state: int,
) -> int:
    """Append the arcs of one new state, and set its final weight; or return `PAUSED` for room."""
    counts, n_buckets = built.counts, 1
    if state != START:
        n_buckets, n_moves = _count_moves(old, sets, moves, state)
        wanted = sets.tallies[_WANTED_MEMBERS] = sets.offsets[counts[STATES]] + n_moves
        if not (
            has_room(built, n_buckets, n_buckets)
            and wanted <= min(len(sets.members), len(sets.residuals))
        ):
            for bucket in range(n_buckets):
                moves.ends[moves.symbols[bucket]] = 0
            return PAUSED
        counts[STEPS] += 1 + n_moves
        if not _fill_buckets(ring, old, final, built, sets, moves, state, n_buckets):
            return OUT_OF_RANGE
    start = 0
    for bucket in range(n_buckets):
        symbol = moves.symbols[bucket]
        end, moves.ends[symbol] = moves.ends[symbol], 0
        size, divisor = _merge(ring, sets, moves, sets.offsets[counts[STATES]], start, end)
        if size < 0:
            return OUT_OF_RANGE
        if size:
            target = _named(ring, built, sets, moves, state, size, divisor, end - start)
            if state == START:
                sets.factor[0] = divisor
            else:
                arc = counts[ARCS]
                built.rows.symbols[arc], built.rows.targets[arc] = symbol, target
                built.rows.weights[arc], counts[ARCS] = divisor, arc + 1
        start = end
    return FINISHED


@portable_inline
def _count_moves(old: Rows, sets: Subsets, moves: Moves, state: int) -> tuple[int, int]:
    n_buckets = n_moves = 0
    for at in range(sets.offsets[state], sets.offsets[state + 1]):
        first, last = old.starts[sets.members[at]], old.starts[sets.members[at] + 1]
        n_moves += last - first
        for arc in range(first, last):
            symbol = old.symbols[arc]
            moves.symbols[n_buckets] = symbol
            n_buckets += moves.ends[symbol] == 0
            moves.ends[symbol] += 1
    return n_buckets, n_moves


@portable_inline
def _fill_buckets(
    ring: Scalars,
    old: Rows,
    final: Weights,
    built: Growing,
    sets: Subsets,
    moves: Moves,
    state: int,
    n_buckets: int,
) -> bool:
    """Also sets the state's final weight. Whether every product is in the range of floats."""
    sort_by_key(moves.symbols, moves.targets, n_buckets)  # the targets are not in use yet
    total = 0
    for bucket in range(n_buckets):
        symbol = moves.symbols[bucket]
        moves.ends[symbol], total = total, total + moves.ends[symbol]
    stop: Weight = ring.zero
    lost = False
    for at in range(sets.offsets[state], sets.offsets[state + 1]):
        member, residual = sets.members[at], sets.residuals[at]
        if not ring.is_zero(final[member]):
            weight = ring.times(residual, final[member])
            stop = ring.plus(stop, weight)
            lost |= ring.out_of_range(weight) and weight != final[member]
        for arc in range(old.starts[member], old.starts[member + 1]):
            place = moves.ends[old.symbols[arc]]
            moves.ends[old.symbols[arc]] = place + 1
            weight = ring.times(residual, old.weights[arc])
            moves.targets[place], moves.weights[place] = old.targets[arc], weight
            lost |= ring.out_of_range(weight) and weight != old.weights[arc]
    built.final[state] = stop
    return not lost


@portable_inline
def _merge(
    ring: Scalars, sets: Subsets, moves: Moves, top: int, start: int, end: int
) -> tuple[int, Weight]:
    """Write one bucket as a set, from `top` on. Its size, -1 if out of range, and its factor."""
    members, residuals, places = sets.members, sets.residuals, moves.places
    size = 0
    for move in range(start, end):
        target = moves.targets[move]
        place = places[target]
        if place < size and members[top + place] == target:
            residuals[top + place] = ring.plus(residuals[top + place], moves.weights[move])
        else:
            members[top + size], residuals[top + size] = target, moves.weights[move]
            places[target] = size
            size += 1
    kept = least = 0
    for place in range(size):
        if not ring.is_zero(residuals[top + place]):
            member = members[top + place]
            members[top + kept], residuals[top + kept] = member, residuals[top + place]
            places[member] = kept
            least = kept if member < members[top + least] else least
            kept += 1
    if not kept:
        return 0, ring.zero
    # Where weights may cancel the factor is this one, so it must not depend on their order.
    divisor = residuals[top + least]
    for place in range(kept):
        if place != least:
            divisor = ring.common(divisor, residuals[top + place])
    for at in range(top, top + kept):
        residuals[at] = ring.over(residuals[at], divisor)
        if ring.out_of_range(residuals[at]):
            return -1, divisor
    return kept, divisor


@portable_inline
def _named(
    ring: Scalars,
    built: Growing,
    sets: Subsets,
    moves: Moves,
    parent: int,
    size: int,
    divisor: Weight,
    steps: int,
) -> int:
    """The state for the newest set, which is made if need be."""
    table, new = built.table, built.counts[STATES]
    top, support, weighted, slot = sets.offsets[new], 0, 0, 0
    if size == 1 and sets.singletons[sets.members[top]]:
        return int(sets.singletons[sets.members[top]]) - 1
    for at in range(top, top + size):  # sums, since members come in any order
        member = mixed(sets.members[at] + 1)
        support += member
        weighted += (member * (ring.digest(sets.residuals[at]) & (2**31 - 1))) >> 24
    hashed, support = mixed(support + weighted), support & (2**31 - 1)
    if size > 1:
        slot = first_slot(table, hashed)
        while table[slot]:
            known = candidate(table[slot], hashed)
            if known >= 0:
                if _is_newest(ring, sets, moves, known, top, size, divisor):
                    return known
                steps += 1
                built.counts[STEPS] += 1
            slot = next_slot(table, slot)
    if size > 1:
        table[slot] = entry_for(hashed, new)
        built.counts[HASHED] += 1
    else:
        sets.singletons[sets.members[top]] = new + 1
    sets.offsets[new + 1], built.counts[STATES] = top + size, new + 1
    depth, anchor = sets.tallies[_DEPTH], -1 if parent == START else sets.anchors[parent]
    sets.tallies[_RECURRING] += steps if size > 1 and support == anchor else 0
    sets.anchors[new] = anchor if depth & (depth - 1) else support
    return int(new)


@portable_inline
def _is_newest(
    ring: Scalars, sets: Subsets, moves: Moves, state: int, top: int, size: int, divisor: Weight
) -> bool:
    if sets.offsets[state + 1] - sets.offsets[state] != size:
        return False
    for at in range(sets.offsets[state], sets.offsets[state + 1]):
        place = moves.places[sets.members[at]]
        if place >= size or sets.members[top + place] != sets.members[at]:
            return False
        if not ring.near(sets.residuals[top + place], sets.residuals[at], divisor):
            return False
    return True
