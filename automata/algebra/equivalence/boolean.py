"""Find a word that only one of two Boolean automata accepts.

This is the subset construction on both at once, breadth first, skipping sets that are unions of
others. The problem is PSPACE-complete, so the work has the limits of `determinise`.
"""

import numpy as np

from automata.errors import LimitExceeded
from automata.graphs.adjacency import among, coaccessible
from automata.graphs.determinise import SubsetConstruction
from automata.graphs.growing import ARCS, EXPANDED, Growing
from automata.models.parts import Parts, direct_sum


def boolean_difference(left: Parts, right: Parts) -> tuple[int, ...] | None:
    """A shortest word that only one of two Boolean automata accepts."""
    both = direct_sum([left, right]).adjacency()
    sides, live = both.final.astype(np.int8), coaccessible(both)
    sides[len(left.final) :] *= 2
    both, sides = among(both, live), sides[live]
    if not both.initial.any():
        return None
    construction, checked = SubsetConstruction(both, skip_unions=True), 0
    try:
        for count in construction.breadth_first():
            if count > checked:
                offsets = construction.sets.offsets[checked : count + 1]
                members = construction.sets.members[offsets[0] : offsets[-1]]
                accepting = np.bitwise_or.reduceat(sides.take(members), offsets[:-1] - offsets[0])
                for state in np.flatnonzero(accepting % 3)[:1]:
                    return _first_word(construction.built, checked + int(state))
                checked = count
    except LimitExceeded as error:
        raise LimitExceeded(
            f"comparing two Boolean automata passed the limits of determinising, at {checked:,} "
            "sets of states; their number can be exponential"
        ) from error
    return None


def _first_word(built: Growing, state: int) -> tuple[int, ...]:
    """States are numbered as arcs first reach them."""
    starts = built.rows.starts[: built.counts[EXPANDED] + 1]
    highest, word = np.maximum.accumulate(built.rows.targets[: built.counts[ARCS]]), []
    while state:
        arc = highest.searchsorted(np.int32(state))
        word.append(int(built.rows.symbols[arc]))
        state = int(starts.searchsorted(arc, side="right")) - 1
    return tuple(word[::-1])
