"""State elimination in bulk, for large graphs of exact weights (after Miller and Reif, 1985).

Each round takes out, all at once, states that no arc joins and whose removal adds no arcs. That
shrinks chains, trees and small cycles by a constant share a round. So a long chain's weights are
multiplied as a balanced tree, and parts that look alike share their arithmetic. Defined when the
loops have a star. Each round costs a sort of the arcs.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from automata.arrays import Flags, Indices, offsets_of, ranges
from automata.graphs.interned import ONE, Interned

_FEWEST_STATES = 48  # a round that would take out fewer costs more than it saves
_LEAST_SHARE = 8  # likewise, if it takes less than one state in so many
_LOW_COST = 4  # products
_LUMPED_ARCS = 2
_MIXER = 0x5851F42D4C957F2D  # odd, so multiplying by it keeps distinct numbers distinct


class Links(NamedTuple):
    """Arcs sorted by source, no two in parallel, whose weights are numbers in a table."""

    sources: Indices
    targets: Indices
    numbers: Indices

    def take(self, chosen: Indices | Flags) -> "Links":
        """The chosen arcs."""
        return Links(*(column[chosen] for column in self))


class Round(NamedTuple):
    """The states that a round left, and the arcs of the others, which lead only to those."""

    left: Flags
    rows: Links


def merged(links: Links, size: int, table: Interned) -> Links:
    """Any arcs among `size` states, sorted, with parallel ones added up."""
    keys = links.sources * size + links.targets
    order = np.argsort(keys, kind="stable")
    numbers, firsts = table.sums(links.numbers[order], keys[order])
    return Links(links.sources[order[firsts]], links.targets[order[firsts]], numbers)


def contracted(
    links: Links, size: int, table: Interned, star: Callable[[object], object]
) -> tuple[Links, int, list[Round]]:
    """The arcs and the number of the states that are left, in order. The last two always are."""
    rounds: list[Round] = []
    while size >= 2 * _FEWEST_STATES:
        links, lumped = _lumped(links, size)
        loops = links.sources == links.targets
        moves = links.take(~loops) if loops.any() else links
        leaving = np.bincount(moves.sources, minlength=size)
        chosen = _independent(moves, np.bincount(moves.targets, minlength=size), leaving)
        count = int(np.count_nonzero(chosen))
        if count + lumped < max(_FEWEST_STATES, size // _LEAST_SHARE):
            break
        rows, own = moves.take(np.flatnonzero(chosen[moves.sources])), chosen[links.sources]
        if len(closed := np.flatnonzero(loops & own)):
            stars = np.zeros(size, np.int64)
            stars[links.sources[closed]] = table.mapped(star, links.numbers[closed])
            rows = rows._replace(numbers=table.times(stars[rows.sources], rows.numbers))
        entering = chosen[links.targets]
        into = links.take(np.flatnonzero(entering & ~own))
        counts, starts = leaving[into.targets], offsets_of(leaving * chosen)[into.targets]
        onward = ranges(starts, counts)
        numbers = table.times(np.repeat(into.numbers, counts), rows.numbers[onward])
        through = Links(np.repeat(into.sources, counts), rows.targets[onward], numbers)
        kept, places = links.take(np.flatnonzero(~(entering | own))), np.cumsum(~chosen) - 1
        sources, targets, numbers = map(np.concatenate, zip(kept, through, strict=True))
        size -= count
        links = merged(Links(places[sources], places[targets], numbers), size, table)
        rounds.append(Round(~chosen, rows))
    return links, size, rounds


def substituted(rounds: list[Round], values: Indices, zero: int, table: Interned) -> Indices:
    """The value of every state, given those of the states that the `rounds` left."""
    for left, (sources, targets, numbers) in reversed(rounds):
        known, values = values, np.full(len(left), zero)
        values[left] = known
        sums, firsts = table.sums(table.times(numbers, values[targets]), sources)
        values[sources[firsts]] = sums
    return values


def _independent(moves: Links, entering: Indices, leaving: Indices) -> Flags:
    """States whose removal adds no arcs, or one to the sink, and no two of which are joined."""
    costs, stops = entering * leaving, moves.sources[moves.targets == len(leaving) - 2]
    chosen = costs <= entering + leaving
    if 2 * len(stops) > len(leaving):  # most states have an arc to the sink, so few are added
        chosen[stops] = (costs - entering <= entering + leaving)[stops]
    chosen[-2:] = False
    sources, targets, _ = moves.take(np.flatnonzero(chosen[moves.sources] & chosen[moves.targets]))
    # A hub waits. Else the lowest bit that differs decides: every other state of a chain goes.
    costs, differing = np.maximum(costs, _LOW_COST), sources ^ targets
    excess = 2 * (costs[sources] - costs[targets]) + (sources & differing & -differing > 0)
    chosen[np.where(excess > 0, sources, targets)] = False
    return np.asarray(chosen)


def _lumped(links: Links, size: int) -> tuple[Links, int]:
    """Send each state whose arcs are those of an earlier one straight there; also how many."""
    sources, targets, numbers = links
    counts = np.bincount(sources, minlength=size)
    starts, states = offsets_of(counts), np.flatnonzero(counts[:-2] >= _LUMPED_ARCS)
    codes = (targets + numbers * size + 1) * _MIXER
    sums = offsets_of((codes ^ codes >> 29) * _MIXER)
    hashes = sums[starts[states + 1]] - sums[starts[states]]
    _, firsts, groups = np.unique(hashes, return_index=True, return_inverse=True)
    originals = states[firsts][groups]
    likely = (originals != states) & (counts[originals] == counts[states])
    states, originals = states[likely], originals[likely]
    own, theirs = (ranges(starts[these], counts[states]) for these in (states, originals))
    if not len(own) or (codes[own] != codes[theirs]).any():  # or two hashes collide
        return links, 0
    kept, heads = np.ones(len(sources), np.bool_), starts[states]
    kept[own], kept[heads] = False, True
    targets, numbers = targets.copy(), numbers.copy()
    targets[heads], numbers[heads] = originals, ONE
    return Links(sources, targets, numbers).take(np.flatnonzero(kept)), len(states)
