"""Find sets of states that are unions of smaller ones, among those of a subset construction.

Such a set accepts only what its parts accept, so a search for a word need not expand it. Missing
one does no harm, so the work is capped at that of the construction, unless unions keep turning up.
"""

from typing import NamedTuple

import numpy as np

from automata.arrays import Codes, Indices
from automata.engine.portable import portable_helper

_FIRST_TESTS = 100_000
_TESTS_FOR_A_UNION = 20_000  # each that is found may spare very many sets
_OUTSIDE, _INSIDE, _COVERED = range(3)


class Unions(NamedTuple):
    """Each set, in a linked list under its rarest member. Empty if unions are not looked for."""

    heads: Codes
    links: Codes
    uses: Codes
    """For each state, the number of sets that hold it."""
    marks: Codes
    tests: Indices


def no_sets(n_states: int) -> Unions:
    """Lists for so many states. `links` needs room for each set."""
    heads, links = np.full(n_states, -1, np.int32), np.empty(0, np.int32)
    uses, marks = np.zeros(n_states, np.int32), np.zeros(n_states, np.int32)
    return Unions(heads, links, uses, marks, np.array([-_FIRST_TESTS], np.int64))


@portable_helper
def enlist(unions: Unions, offsets: Indices, members: Codes, first: int, end: int) -> None:
    """Add the sets from `first` to `end`. Set s has the `members` from `offsets[s]` on."""
    for own in range(first, end):
        rarest = members[offsets[own]]
        for at in range(offsets[own], offsets[own + 1]):
            unions.uses[members[at]] += 1
            rarest = members[at] if unions.uses[members[at]] < unions.uses[rarest] else rarest
        unions.links[own], unions.heads[rarest] = unions.heads[rarest], own


@portable_helper
def is_union(unions: Unions, offsets: Indices, members: Codes, own: int, steps: int) -> bool:
    """Whether other sets are found to make up this one. The construction has taken `steps`."""
    first, end, marks = offsets[own], offsets[own + 1], unions.marks
    if unions.tests[0] > steps:
        return False
    for at in range(first, end):
        if unions.uses[members[at]] == 1:
            return False
    for at in range(first, end):
        marks[members[at]] = _INSIDE
    missing = end - first
    for at in range(first, end):
        other = unions.heads[members[at]]
        while other >= 0 and missing:
            inside = offsets[other]
            while inside < offsets[other + 1] and marks[members[inside]] != _OUTSIDE:
                inside += 1
            unions.tests[0] += 1 + inside - offsets[other]
            if inside == offsets[other + 1] and other != own:
                for each in range(offsets[other], inside):
                    missing -= marks[members[each]] == _INSIDE
                    marks[members[each]] = _COVERED
            other = unions.links[other]
    for at in range(first, end):
        marks[members[at]] = _OUTSIDE
    unions.tests[0] -= 0 if missing else _TESTS_FOR_A_UNION
    return not missing
