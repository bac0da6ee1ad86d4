"""The product of two automata, on the pairs of states that can be reached.

An arc of one moves with each arc of the other that has the same key, or alone if its key is
epsilon. Between two joint moves the left automaton's own moves come first, so each pair of paths is
counted once (the sequence filter of Allauzen, Riley and Schalkwyk, 2010). Defined when weights
commute. A pair of states costs the arcs of the one with fewer, each with a binary search among
those of the other, and the arcs that result.
"""

from typing import NamedTuple

import numpy as np

from automata.arrays import Codes, Indices, Weights, frozen
from automata.engine.portable import portable, portable_inline
from automata.graphs.adjacency import Adjacency, among, coaccessible, first_with, sort_by_key
from automata.graphs.arithmetic import Scalars, Weight, arithmetic_of
from automata.graphs.growing import (
    EXPANDED,
    FINISHED,
    HASHED,
    PAUSE,
    PAUSED,
    STATES,
    STEPS,
    TARGET_BITS,
    WANTED_HASHED,
    WANTED_STATES,
    Growing,
    Row,
    append_row,
    candidate,
    empty_automaton,
    entry_for,
    finished,
    first_slot,
    grown,
    has_room,
    mixed,
    next_slot,
    row_for,
    with_room,
)
from automata.limits import MAX_STATES, check_limit
from automata.semirings.base import AnySemiring
from automata.storage.base import Rows, Storage, StoredArcs
from automata.storage.sparse import joined

EPSILON = -1
"""The key of an arc that moves alone, and the partner of a key that the other automaton lacks."""

_NONE = frozen(np.empty(0, np.int32))


class Keyed(NamedTuple):
    """An automaton's arcs, ready to be looked up by key."""

    rows: Rows
    keys: Codes
    """Sorted within each row."""
    order: Codes
    """The arc that each key belongs to. Empty if they are in the order of the arcs."""
    fallbacks: Codes
    """As in `StoredArcs`. Empty if no state has one."""
    discounts: Weights


class Operand(NamedTuple):
    """One side of a product."""

    arcs: Keyed
    initial: Weights
    final: Weights
    partners: Codes
    """For each key, the other side's key that it moves with."""
    codes: Indices
    """For each symbol, its term in the symbol of the product's arc."""
    idle: int
    """That term when the other side moves alone."""


def keyed(operators: Storage, keys: Codes | None = None, *, backing_off: bool = False) -> Keyed:
    """By the key of each symbol; by default the symbol itself, and then back-off may be kept."""
    semiring, no_weights = operators.semiring, frozen(operators.semiring.zeros(0))
    if keys is not None:
        rows = operators.rows()
        own, order = keys[rows.symbols], np.empty(len(rows.symbols), np.int32)
        widest = np.empty(np.diff(rows.starts).max(initial=0), np.int64)
        _sort_rows(
            len(rows.starts) + len(own),
            rows.starts,
            own,
            order,
            widest,
            np.empty(len(widest), np.int32),
        )
        return Keyed(rows, frozen(own), frozen(order), _NONE, no_weights)
    blocks = operators.blocks()
    if not (backing_off and any(part.backs_off for part, _ in blocks)):
        rows = operators.rows()
        return Keyed(rows, rows.symbols, _NONE, _NONE, no_weights)
    fallbacks, discounts = (
        np.full(operators.n_states, -1, np.int32),
        semiring.zeros(operators.n_states),
    )
    pieces = []
    for part, span in blocks:
        stored = part.stored_arcs() if part.backs_off else StoredArcs(part.arcs())
        arcs, _, own_fallbacks, own_discounts = stored
        if own_fallbacks is not None:
            fallbacks[span] = np.where(own_fallbacks < 0, -1, own_fallbacks + span.start)
            discounts[span] = own_discounts
        pieces.append(
            arcs._replace(sources=arcs.sources + span.start, targets=arcs.targets + span.start)
        )
    rows = Rows.of(joined(pieces), operators.n_states)
    return Keyed(rows, rows.symbols, _NONE, frozen(fallbacks), frozen(discounts))


@portable
def _sort_rows(starts: Indices, keys: Codes, order: Codes, row: Indices, arcs: Codes) -> None:
    for state in range(len(starts) - 1):
        first, count = starts[state], starts[state + 1] - starts[state]
        for at in range(count):
            row[at], arcs[at] = keys[first + at], first + at
        sort_by_key(row, arcs, count)
        for at in range(count):
            keys[first + at], order[first + at] = row[at], arcs[at]


def product(
    semiring: AnySemiring, n_symbols: int, left: Operand, right: Operand, *, all_pairs: bool = False
) -> Adjacency:
    """The useful states of the product. At most one side may back off.

    With `all_pairs`, no key may be epsilon, and the states are those of a Kronecker product.
    """
    check_limit(n_symbols, 2 ** (63 - TARGET_BITS), "pairs of labels")
    ring, width = arithmetic_of(semiring), len(right.final)
    ours, theirs = (
        np.flatnonzero(all_pairs | semiring.nonzero(own.initial)) for own in (left, right)
    )
    check_limit(n_starts := len(ours) * len(theirs), MAX_STATES, "states in the product")
    starts = semiring.times(left.initial[ours, None], right.initial[theirs]).ravel()
    pairs = (2 * (ours[:, None] * width + theirs)).flatten()
    built = empty_automaton(semiring.dtype, np.int32 if n_symbols < 2**31 else np.int64)
    counts, status = built.counts, PAUSED
    counts[WANTED_STATES] += n_starts
    counts[WANTED_HASHED] += 0 if all_pairs else n_starts
    row, targets = row_for(built), np.empty(0, np.int64)
    while status == PAUSED:
        built = with_room(built)
        row, pairs = row_for(built, row), grown(pairs, len(built.final), spare=False)
        targets = grown(targets, len(row.keys), spare=False)
        steps = n_starts + 2 * int(counts[STEPS])
        status = _explore(steps, ring, left, right, built, pairs, row, targets, n_starts, all_pairs)
        check_limit(int(counts[STATES]), MAX_STATES, "states in the product")
    del pairs, row, targets
    rows, final = finished(built)
    del built
    initial = semiring.zeros(len(final))
    initial[:n_starts] = starts
    automaton = Adjacency(semiring, n_symbols, frozen(initial), rows, final)
    return automaton if all_pairs else among(automaton, coaccessible(automaton), in_place=True)


@portable
def _explore(
    ring: Scalars,
    left: Operand,
    right: Operand,
    built: Growing,
    pairs: Indices,
    row: Row,
    targets: Indices,
    n_starts: int,
    all_pairs: bool,
) -> int:
    """A state is twice the number of its pair, plus one if the left side must not move alone."""
    counts, width = built.counts, len(right.final)
    distinct = len(left.final) * width < 2**30  # so are their hashes
    if all_pairs:
        counts[STATES] = n_starts
    while counts[STATES] < n_starts:
        _state_for(built, pairs, pairs[counts[STATES]], distinct)
    while counts[EXPANDED] < counts[STATES]:
        if counts[STEPS] > counts[PAUSE]:
            return PAUSED
        state = counts[EXPANDED]
        ours = (pairs[state] >> 1) // width
        theirs = (pairs[state] >> 1) - ours * width
        counts[STEPS] += 1
        count = _moves(ring, left, right, ours, theirs, pairs[state] & 1, row, targets, counts)
        if not has_room(built, 0 if all_pairs else count, count) or not row.holds(count):
            return PAUSED
        for at in range(count):
            pair = targets[at]
            row.keys[at] += pair >> 1 if all_pairs else _state_for(built, pairs, pair, distinct)
        stop: Weight = ring.zero
        if not (ring.is_zero(left.final[ours]) or ring.is_zero(right.final[theirs])):
            stop = ring.times(left.final[ours], right.final[theirs])
        append_row(ring, built, row, count, stop)
    return FINISHED


@portable_inline
def _state_for(built: Growing, pairs: Indices, pair: int, distinct: bool) -> int:
    table, hashed = built.table, mixed(pair)
    slot = first_slot(table, hashed)
    while table[slot]:
        known = candidate(table[slot], hashed)
        if known >= 0 and (distinct or pairs[known] == pair):
            return known
        slot = next_slot(table, slot)
    new: int = built.counts[STATES]
    table[slot], pairs[new], built.counts[STATES] = entry_for(hashed, new), pair, new + 1
    built.counts[HASHED] = new + 1
    return new


@portable_inline
def _moves(
    ring: Scalars,
    left: Operand,
    right: Operand,
    ours: int,
    theirs: int,
    blocked: int,
    row: Row,
    targets: Indices,
    counts: Indices,
) -> int:
    """List the arcs of one state, as far as there is room, and return their number."""
    width, count = len(right.final), 0
    first, middle, last = _spans(left.arcs, ours)
    other_first, other_middle, other_last = _spans(right.arcs, theirs)
    for at in range(middle if blocked else first, middle):
        code, target, weight = _arc(left, at)
        count = _put(
            ring, row, targets, count, code + right.idle, 2 * (target * width + theirs), weight
        )
    if middle < last or len(left.arcs.fallbacks) or not ring.is_zero(left.final[ours]):
        for at in range(other_first, other_middle):
            code, target, weight = _arc(right, at)
            pair = 2 * (ours * width + target) + (first < middle)
            count = _put(ring, row, targets, count, code + left.idle, pair, weight)
    if len(right.arcs.fallbacks) or (
        not len(left.arcs.fallbacks) and last - middle <= other_last - other_middle
    ):
        counts[STEPS] += last - middle
        return _joint_moves(
            ring, left, right, middle, last, theirs, 2 * width, 2, row, targets, count
        )
    counts[STEPS] += other_last - other_middle
    return _joint_moves(
        ring, right, left, other_middle, other_last, ours, 2, 2 * width, row, targets, count
    )


@portable_inline
def _joint_moves(
    ring: Scalars,
    listed: Operand,
    searched: Operand,
    first: int,
    last: int,
    state: int,
    stride: int,
    other_stride: int,
    row: Row,
    targets: Indices,
    count: int,
) -> int:
    """Pair some arcs of one side with those of `state` on the other."""
    starts, keys, fallbacks = searched.arcs.rows.starts, searched.arcs.keys, searched.arcs.fallbacks
    for at in range(first, last):
        key = listed.partners[listed.arcs.keys[at]]
        if key == EPSILON:
            continue
        code, target, weight = _arc(listed, at)
        owner = state
        found = first_with(keys, starts[owner], starts[owner + 1], key)
        while found < 0 and len(fallbacks) and fallbacks[owner] >= 0:
            weight, owner = ring.times(weight, searched.arcs.discounts[owner]), fallbacks[owner]
            found = first_with(keys, starts[owner], starts[owner + 1], key)
        while 0 <= found < starts[owner + 1] and keys[found] == key:
            other_code, other_target, other_weight = _arc(searched, found)
            pair, both = (
                target * stride + other_target * other_stride,
                ring.times(weight, other_weight),
            )
            count = _put(ring, row, targets, count, code + other_code, pair, both)
            found += 1
    return count


@portable_inline
def _spans(arcs: Keyed, state: int) -> tuple[int, int, int]:
    """Where a state's keys start, where those that are epsilon end, and where the others end."""
    first, last = arcs.rows.starts[state], arcs.rows.starts[state + 1]
    middle = first
    while middle < last and arcs.keys[middle] == EPSILON:
        middle += 1
    return first, middle, last


@portable_inline
def _arc(operand: Operand, at: int) -> tuple[int, int, Weight]:
    rows, arc = operand.arcs.rows, operand.arcs.order[at] if len(operand.arcs.order) else at
    return operand.codes[rows.symbols[arc]], rows.targets[arc], rows.weights[arc]


@portable_inline
def _put(
    ring: Scalars, row: Row, targets: Indices, count: int, symbol: int, pair: int, weight: Weight
) -> int:
    if ring.is_zero(weight):
        return count
    if row.holds(count + 1):
        row.keys[count], row.weights[count], targets[count] = symbol << TARGET_BITS, weight, pair
    return count + 1
