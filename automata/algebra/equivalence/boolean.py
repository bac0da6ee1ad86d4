"""Find a word that only one of two Boolean automata accepts.

This is the subset construction on both at once, breadth first, skipping sets that are unions of
others. The problem is PSPACE-complete, so the work has the limits of `determinise`.
"""

import numpy as np

from automata.arrays import frozen
from automata.errors import LimitExceeded
from automata.graphs.adjacency import Adjacency, among, coaccessible
from automata.graphs.determinise import SubsetConstruction
from automata.graphs.growing import ARCS, EXPANDED, Growing
from automata.models.parts import Parts
from automata.storage.base import Rows


def boolean_difference(left: Parts, right: Parts) -> tuple[int, ...] | None:
    """A shortest word that only one of two Boolean automata accepts."""
    first, second = (among(own, coaccessible(own)) for own in (left.adjacency(), right.adjacency()))
    both = _side_by_side(first, second)
    if not both.initial.any():
        return None
    sides = both.final.astype(np.int8)
    sides[len(first.final) :] *= 2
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


def _side_by_side(left: Adjacency, right: Adjacency) -> Adjacency:
    rows = Rows(
        np.append(left.rows.starts, right.rows.starts[1:] + len(left.rows.targets)),
        np.append(left.rows.symbols, right.rows.symbols),
        np.append(left.rows.targets, right.rows.targets + len(left.final)),
        np.append(left.rows.weights, right.rows.weights),
    ).sealed()
    initial, final = np.append(left.initial, right.initial), np.append(left.final, right.final)
    return left._replace(initial=frozen(initial), rows=rows, final=frozen(final))


def _first_word(built: Growing, state: int) -> tuple[int, ...]:
    """States are numbered as arcs first reach them."""
    starts = built.rows.starts[: built.counts[EXPANDED] + 1]
    highest, word = np.maximum.accumulate(built.rows.targets[: built.counts[ARCS]]), []
    while state:
        arc = highest.searchsorted(np.int32(state))
        word.append(int(built.rows.symbols[arc]))
        state = int(starts.searchsorted(arc, side="right")) - 1
    return tuple(word[::-1])
