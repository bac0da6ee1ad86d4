"""Find a word that only one of two Boolean automata accepts.

This is the subset construction on both at once, breadth first, skipping sets that are unions of
others. The problem is PSPACE-complete, so the work has the limits of `determinise`. Once the sets
far outnumber the states, bisimulation is tried, which proves two versions of one automaton equal.
"""

import numpy as np

from automata.arrays import splitmix
from automata.errors import LimitExceeded
from automata.graphs.adjacency import among, coaccessible
from automata.graphs.determinise import SubsetConstruction
from automata.graphs.growing import ARCS, EXPANDED, Growing
from automata.graphs.reachability import distances_to
from automata.models.parts import Parts, direct_sum

_SETS_PER_STATE = 4
_MOST_VISITS = 20_000_000  # to arcs, in refining a partition


def boolean_difference(left: Parts, right: Parts) -> tuple[int, ...] | None:
    """A shortest word that only one of two Boolean automata accepts."""
    both = direct_sum([left, right]).adjacency()
    sides, live = both.final.astype(np.int8), coaccessible(both)
    sides[len(left.final) :] *= 2
    both, sides = among(both, live), sides[live]
    if not both.initial.any():
        return None
    construction, checked = SubsetConstruction(both, skip_unions=True), 0
    patience = _SETS_PER_STATE * len(sides)
    try:
        for count in construction.breadth_first():
            if count > checked:
                offsets = construction.sets.offsets[checked : count + 1]
                members = construction.sets.members[offsets[0] : offsets[-1]]
                accepting = np.bitwise_or.reduceat(sides.take(members), offsets[:-1] - offsets[0])
                for state in np.flatnonzero(accepting % 3)[:1]:
                    return _first_word(construction.built, checked + int(state))
                if checked <= patience < count and _are_bisimilar(left.trimmed(), right.trimmed()):
                    return None
                checked = count
    except LimitExceeded as error:
        raise LimitExceeded(
            f"comparing two Boolean automata passed the limits of determinising, at {checked:,} "
            "sets of states; their number can be exponential"
        ) from error
    return None


def _are_bisimilar(left: Parts, right: Parts) -> bool:
    """Classes are refined by hashing, and are then checked exactly. False proves nothing."""
    both = direct_sum([left, right])
    (sources, symbols, targets, _), size = both.operators.arcs(), len(both.final)
    classes = distances_to(np.flatnonzero(both.final), size, sources, targets)
    for _ in range(_MOST_VISITS // (len(sources) + size + 1)):
        ours, theirs = np.split(np.where(both.initial, classes, -1), [len(left.final)])
        if (np.setxor1d(ours, theirs) >= 0).any():
            return False
        kinds = np.unique(symbols * size + classes[targets], return_inverse=True)[1]
        moves, states = np.divmod(np.unique(kinds * size + sources), size)
        # They are stable if each state has as many kinds of move as its whole class has.
        in_class = np.bincount(np.unique(moves * size + classes[states]) % size, minlength=size)
        if np.array_equal(np.bincount(states, minlength=size), in_class[classes]):
            return not np.isin(classes[both.final], classes[~both.final]).any()
        hashes = splitmix(~classes)
        np.add.at(hashes, states, splitmix(moves))
        classes = np.unique(hashes, return_inverse=True)[1]
    return False


def _first_word(built: Growing, state: int) -> tuple[int, ...]:
    """States are numbered as arcs first reach them."""
    starts = built.rows.starts[: built.counts[EXPANDED] + 1]
    highest, word = np.maximum.accumulate(built.rows.targets[: built.counts[ARCS]]), []
    while state:
        arc = highest.searchsorted(np.int32(state))
        word.append(int(built.rows.symbols[arc]))
        state = int(starts.searchsorted(arc, side="right")) - 1
    return tuple(word[::-1])
