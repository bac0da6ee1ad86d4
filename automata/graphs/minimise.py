"""The smallest deterministic automaton of a deterministic one (Hopcroft, 1971; Mohri, 1997).

States merge if their futures are equal up to a factor. Each is divided by a weight that depends on
its future alone, and then arcs with equal labels and weights are one letter to Hopcroft's
algorithm. Any one word's weight will do (Eisner, 2003), so no sum has to converge. Integers are
divided by their greatest common divisor. Otherwise, without division, only equal futures merge.
Costs O(m log n) for m arcs and n states.
"""

import math
from collections import deque
from typing import NamedTuple

import numpy as np

from automata.arrays import Codes, Flags, Indices, Weights, frozen, offsets_of
from automata.engine.portable import portable, portable_inline
from automata.errors import Divergent
from automata.graphs.adjacency import Adjacency, Incoming, incoming, renumbered, trimmed
from automata.graphs.arithmetic import (
    COSTS,
    FloatArithmetic,
    Scalars,
    Weight,
    arithmetic_of,
    with_hash_unit,
)
from automata.graphs.growing import candidate, entry_for, first_slot, mixed, next_slot
from automata.graphs.potentials import as_costs, as_lengths, potentials
from automata.semirings.base import Semifield
from automata.storage.base import Rows

_STOP = -1  # the symbol of a final weight


class _Letters(NamedTuple):
    """The distinct pairs of a symbol and a weight."""

    table: Indices
    symbols: Indices
    weights: Weights


class _Partition(NamedTuple):
    """Block b is `states[firsts[b]:ends[b]]`. Those before `marks[b]` are marked."""

    states: Codes
    places: Codes
    blocks: Codes
    firsts: Codes
    marks: Codes
    ends: Codes
    waiting: Codes
    touched: Codes


class _Predecessors(NamedTuple):
    """Working memory: the sources of the arcs into one block, in a linked list for each letter."""

    letters: Codes
    heads: Indices
    sources: Codes
    links: Codes


def minimised(automaton: Adjacency) -> Adjacency:
    """One state of each class stands for it, and keeps its weights where it can."""
    automaton = trimmed(automaton)
    if automaton.semiring.rational and not isinstance(automaton.semiring, Semifield):
        automaton = _in_lowest_terms(automaton)
    semiring, _, initial, rows, final = automaton
    if not len(final):
        return automaton
    scales = None
    if semiring.boolean:
        letters, stops = rows.symbols, final.astype(np.int32)
    else:
        scales = _Scales(automaton)
        letters, stops = scales.letters()
    blocks = _coarsest(incoming(rows, letters), stops)
    if blocks.max() + 1 == len(blocks):
        return automaton
    states = np.arange(len(blocks), dtype=np.int32)
    eligible = states[scales.moderate(blocks)] if scales else states
    leaders = np.full(len(blocks), len(blocks), np.int32)
    np.minimum.at(leaders, blocks[eligible], eligible)
    leaders = leaders[blocks]
    keep = leaders == states
    if scales:
        factors, counts = scales.ratios(leaders), np.diff(rows.starts)
        weights, used = rows.weights.copy(), np.repeat(keep, counts) & ~keep[rows.targets]
        weights[used] = semiring.times(weights[used], factors[rows.targets[used]])
        rows, initial = rows._replace(weights=frozen(weights)), semiring.times(initial, factors)
    numbers = (np.cumsum(keep, dtype=np.int32) - 1)[leaders]
    start, starts = semiring.zeros(int(keep.sum())), semiring.nonzero(initial)
    start[numbers[starts]] = initial[starts]
    rows = renumbered(rows, keep, numbers)
    return automaton._replace(initial=frozen(start), rows=rows, final=frozen(final[keep]))


def _in_lowest_terms(automaton: Adjacency) -> Adjacency:
    """Move to the front the greatest common divisor of the integers in each state's future."""
    _, _, initial, rows, final = automaton
    starts, sources, weights = (own.tolist() for own in incoming(rows, rows.weights))
    divisors = final.tolist()
    waiting = deque(state for state, divisor in enumerate(divisors) if divisor)
    while waiting:
        state = waiting.popleft()
        for arc in range(starts[state], starts[state + 1]):
            source = sources[arc]
            if (divisor := math.gcd(divisors[source], weights[arc] * divisors[state])) != divisors[
                source
            ]:
                divisors[source] = divisor
                waiting.append(source)
    common = np.array(divisors, object)
    lowest = rows.weights * common[rows.targets] // np.repeat(common, np.diff(rows.starts))
    rows = rows._replace(weights=frozen(lowest))
    return automaton._replace(
        initial=frozen(initial * common), rows=rows, final=frozen(final // common)
    )


class _Scales:
    """For each state, the weight of one word from it. Floats are held as a cost and a sign."""

    def __init__(self, automaton: Adjacency) -> None:
        semiring, _, _, rows, final = self._automaton = automaton
        self._semiring, self._ring = semiring, arithmetic_of(semiring)
        self._signs: Flags | None = None
        self._in_costs = isinstance(self._ring, FloatArithmetic) and semiring.numeric
        if not self._in_costs:
            divides = isinstance(semiring, Semifield)
            ones = semiring.full(len(final), semiring.one)
            self._values = _first_words(automaton) if divides else ones
            return
        if semiring.negative(rows.weights).any() or semiring.negative(final).any():
            signed = rows._replace(weights=frozen(np.sign(rows.weights)))
            signs = automaton._replace(rows=signed, final=frozen(np.sign(final)))
            self._signs = _first_words(signs) < 0
        self._costs = as_costs(automaton)
        # The best word is safer than the first, whose cost might be large enough to hide others.
        try:
            self._values = potentials(self._costs).costs
        except Divergent:
            self._values = _first_words(self._costs)
        floor = float(not (semiring.selective and semiring.logarithmic))
        self._ring = with_hash_unit(
            COSTS._replace(floor=floor), self._costs.rows.weights, self._values
        )

    def letters(self) -> tuple[Codes, Codes]:
        """A number for each arc's symbol and scaled weight, and one for each final weight."""
        automaton = self._costs if self._in_costs else self._automaton
        rows, final = automaton.rows, automaton.final
        if (signs := self._signs) is not None:  # a final weight has its state's own sign
            sources = np.repeat(signs, np.diff(rows.starts))
            flipped = (self._automaton.rows.weights < 0) ^ sources ^ signs[rows.targets]
            rows = rows._replace(symbols=frozen(2 * rows.symbols + flipped))
        size = automaton.size
        table = np.zeros(1 << min(size + size // 2, 2**16).bit_length(), np.int64)
        letters, symbols = np.empty(len(rows.targets), np.int32), np.empty(size + 1, np.int64)
        weights, stops = np.empty(size + 1, final.dtype), np.empty(len(final), np.int32)
        # Most automata have few letters, and a small table stays in the processor's cache.
        while not _number(
            size,
            self._ring,
            rows,
            final,
            self._values,
            _Letters(table, symbols, weights),
            letters,
            stops,
        ):
            table = np.zeros(1 << (size + size // 2).bit_length(), np.int64)
        return letters, stops

    def moderate(self, blocks: Codes) -> Flags:
        """Which states may lead their block. A far larger cost would absorb the others."""
        if not self._in_costs:
            return np.ones(len(blocks), np.bool_)
        sizes, least = np.abs(self._values), np.full(len(blocks), np.inf)
        np.minimum.at(least, blocks, sizes)
        return np.asarray(sizes == least[blocks])

    def ratios(self, leaders: Codes) -> Weights:
        """For each state, the factor by which its future exceeds its leader's."""
        semiring, values = self._semiring, self._values
        if not self._in_costs:
            ratios = semiring.full(len(values), semiring.one)
            for state in np.flatnonzero(leaders != np.arange(len(values))).tolist():
                inverse = self._ring.over(semiring.one, values[leaders[state]])
                ratios[state] = self._ring.times(values[state], inverse)
            return ratios
        ratios = semiring.from_costs(values - values[leaders])
        if self._signs is not None:
            ratios[self._signs != self._signs[leaders]] *= -1
        return ratios


def _first_words(automaton: Adjacency) -> Weights:
    """For each state, the weight of its first word: the shortest, then by the order of symbols."""
    lengths, weights = potentials(as_lengths(automaton)).lengths, automaton.final.copy()
    ring, order = arithmetic_of(automaton.semiring), np.argsort(lengths)
    _follow_first(automaton.size, ring, automaton.rows, lengths, order, weights)
    return weights


@portable
def _follow_first(
    ring: Scalars, rows: Rows, lengths: Codes, order: Indices, weights: Weights
) -> None:
    for state in order:
        if lengths[state]:
            arc = rows.starts[state]
            while lengths[rows.targets[arc]] >= lengths[state]:
                arc += 1
            weights[state] = ring.times(rows.weights[arc], weights[rows.targets[arc]])


@portable
def _number(
    ring: Scalars,
    rows: Rows,
    final: Weights,
    scales: Weights,
    known: _Letters,
    letters: Codes,
    stops: Codes,
) -> bool:
    """Fill `letters` and `stops`, unless the table is too small. Letter 0 is not stopping."""
    count = 1
    for state in range(len(final)):
        first, scale = rows.starts[state], scales[state]
        stops[state] = 0
        for arc in range(first - (not ring.is_zero(final[state])), rows.starts[state + 1]):
            if 3 * count > 2 * len(known.table):
                return False
            if arc < first:
                symbol, weight = _STOP, final[state]
            else:
                symbol, weight = (
                    rows.symbols[arc],
                    ring.times(rows.weights[arc], scales[rows.targets[arc]]),
                )
            letter = _letter(ring, known, count, symbol, ring.over(weight, scale), scale)
            count += letter == count
            if arc < first:
                stops[state] = letter
            else:
                letters[arc] = letter
    return True


@portable_inline
def _letter(
    ring: Scalars, known: _Letters, new: int, symbol: int, weight: Weight, scale: Weight
) -> int:
    """Looks under the hashes of both ends of the interval in which rounding leaves the weight."""
    table, slack = known.table, ring.slack(weight, scale)
    own = ring.digest(weight)
    other = own
    if slack and isinstance(weight, float):
        other = ring.digest(weight - slack) + ring.digest(weight + slack) - own
    hashed = slot = 0
    for side in range(other == own, 2):
        hashed = mixed(((own if side else other) << 21) + symbol)
        slot = first_slot(table, hashed)
        while table[slot]:
            letter = candidate(table[slot], hashed)
            if (
                letter >= 0
                and known.symbols[letter] == symbol
                and ring.near(weight, known.weights[letter], scale)
            ):
                return letter
            slot = next_slot(table, slot)
    table[slot], known.symbols[new], known.weights[new] = entry_for(hashed, new), symbol, weight
    return new


def _coarsest(turned: Incoming, stops: Codes) -> Codes:
    """The block of each state, in the coarsest partition that respects `stops` and the letters."""
    size, n_arcs = len(stops), len(turned.sources)
    sizes = np.bincount(stops)
    blocks = (np.cumsum(sizes > 0, dtype=np.int32) - 1)[stops]
    sizes = sizes[sizes > 0]
    states, places, firsts, marks, ends, waiting = (np.empty(size, np.int32) for _ in range(6))
    touched = np.empty(size + 1, np.int32)
    firsts[: len(sizes)] = marks[: len(sizes)] = ends[: len(sizes)] = offsets_of(sizes)[:-1]
    # States may lack arcs, so every block must be used to split. The largest shrink meanwhile.
    waiting[: len(sizes)] = np.argsort(-sizes)
    partition = _Partition(states, places, blocks, firsts, marks, ends, waiting, touched)
    n_letters = int(turned.values.max(initial=0)) + 1
    lists = np.empty(n_arcs + 1, np.int32), np.empty(n_arcs + 1, np.int32)
    before = _Predecessors(np.empty(n_letters, np.int32), np.zeros(n_letters, np.int64), *lists)
    _refine(2 * (size + n_arcs), turned, partition, before, len(sizes))
    return blocks


@portable
def _refine(turned: Incoming, partition: _Partition, before: _Predecessors, n_blocks: int) -> None:
    states, places, blocks, firsts, marks, ends, waiting, touched = partition
    for state in range(len(states)):
        place = ends[blocks[state]]
        states[place], places[state], ends[blocks[state]] = state, place, place + 1
    n_waiting = n_blocks
    while n_waiting and n_blocks < len(states):
        n_waiting -= 1
        splitter, n_letters, count = waiting[n_waiting], 0, 0
        for at in range(firsts[splitter], ends[splitter]):
            for arc in range(turned.starts[states[at]], turned.starts[states[at] + 1]):
                letter, source = turned.values[arc], turned.sources[arc]
                if places[source] >= 0:  # a state that is alone in its block has no place
                    if not before.heads[letter]:
                        before.letters[n_letters] = letter
                        n_letters += 1
                    count += 1
                    before.sources[count], before.links[count] = source, before.heads[letter]
                    before.heads[letter] = count
        for at in range(n_letters):
            link, before.heads[before.letters[at]] = before.heads[before.letters[at]], 0
            n_touched = 0
            while link:
                state, link = before.sources[link], before.links[link]
                place = places[state]
                if place >= 0:
                    block = blocks[state]
                    mark = marks[block]
                    touched[n_touched] = block
                    n_touched += mark == firsts[block]
                    other = states[mark]
                    states[place], places[other] = other, place
                    states[mark], places[state], marks[block] = state, mark, mark + 1
            for each in range(n_touched):
                if _split(partition, touched[each], n_blocks):
                    waiting[n_waiting] = n_blocks
                    n_waiting, n_blocks = n_waiting + 1, n_blocks + 1


@portable_inline
def _split(partition: _Partition, block: int, new: int) -> bool:
    """Part the marked states from the others, if there are others. The fewer get the new number."""
    states, places, blocks, firsts, marks, ends, _, _ = partition
    first, mark, end = firsts[block], marks[block], ends[block]
    if mark - first == 1:
        places[states[first]] = -1
    if end - mark == 1:
        places[states[mark]] = -1
    if mark < end:
        if mark - first <= end - mark:
            firsts[new], ends[new], firsts[block] = first, mark, mark
        else:
            firsts[new], ends[new], ends[block] = mark, end, mark
        marks[new] = firsts[new]
        for at in range(firsts[new], ends[new]):
            blocks[states[at]] = new
    marks[block] = firsts[block]
    return bool(mark < end)
