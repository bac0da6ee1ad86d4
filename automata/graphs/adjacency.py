"""An automaton as adjacency lists, and the passes over them that the constructions share.

Each is linear in the states and arcs, but for `sort_by_key`.
"""

from typing import NamedTuple

import numpy as np

from automata.arrays import Codes, Flags, Indices, Weights, frozen
from automata.engine.portable import portable, portable_helper, portable_inline
from automata.semirings.base import AnySemiring
from automata.storage.base import Rows

_SWEEPS = 6  # most automata are numbered nearly in the order of their paths
_GAPS = (1, 4, 10, 23, 57, 132, 301, 701, *(int(701 * 2.25**power) for power in range(1, 14)))


class Adjacency(NamedTuple):
    """Read-only arrays. Each row is sorted by symbol and target, and holds no zero."""

    semiring: AnySemiring
    n_symbols: int
    initial: Weights
    rows: Rows
    final: Weights

    @property
    def size(self) -> int:
        """The number of states and arcs, which is the steps of a linear pass."""
        return len(self.final) + len(self.rows.targets)


class Incoming(NamedTuple):
    """The arcs into each state, each with its source and one value."""

    starts: Indices
    sources: Codes
    values: Weights


def incoming(rows: Rows, values: Weights) -> Incoming:
    """Every arc turned round, by a counting sort. `values` has one entry for each."""
    starts = np.zeros(len(rows.starts) + 1, np.int64)
    turned = Incoming(starts, np.empty_like(rows.targets), np.empty_like(values))
    _turn(len(values) + len(starts), rows.starts, rows.targets, frozen(values), turned)
    return turned._replace(starts=starts[:-1])


@portable
def _turn(starts: Indices, targets: Codes, values: Weights, turned: Incoming) -> None:
    for arc in range(len(targets)):
        turned.starts[targets[arc] + 2] += 1
    for state in range(2, len(turned.starts)):
        turned.starts[state] += turned.starts[state - 1]
    for state in range(len(starts) - 1):
        for arc in range(starts[state], starts[state + 1]):
            place = turned.starts[targets[arc] + 1]
            turned.starts[targets[arc] + 1] = place + 1
            turned.sources[place], turned.values[place] = state, values[arc]


def accessible(automaton: Adjacency) -> Flags:
    """The states that a path from an initial state reaches."""
    found = np.array(automaton.semiring.nonzero(automaton.initial))
    return _reached(automaton.rows.starts, automaton.rows.targets, found)


def coaccessible(automaton: Adjacency) -> Flags:
    """The states from which a path reaches a final state."""
    found, rows = np.array(automaton.semiring.nonzero(automaton.final)), automaton.rows
    if _sweep_back(automaton.size, rows.starts, rows.targets, found):
        return found
    starts, sources, _ = incoming(rows, rows.symbols)
    return _reached(frozen(starts), frozen(sources), found)


def _reached(starts: Indices, targets: Codes, found: Flags) -> Flags:
    _search(len(starts) + len(targets), starts, targets, found, np.empty(len(found), np.int32))
    return found


@portable
def _search(starts: Indices, targets: Codes, found: Flags, queue: Codes) -> None:
    size = done = 0
    for state in range(len(found)):
        if found[state]:
            queue[size] = state
            size += 1
    while done < size < len(found):
        for arc in range(starts[queue[done]], starts[queue[done] + 1]):
            if not found[targets[arc]]:
                found[targets[arc]], queue[size] = True, targets[arc]
                size += 1
        done += 1


@portable
def _sweep_back(starts: Indices, targets: Codes, found: Flags) -> bool:
    """Mark states with an arc to a marked one, last first. Whether that came to an end."""
    for _ in range(_SWEEPS):
        changed = missed = False
        for state in range(len(found) - 1, -1, -1):
            if not found[state]:
                for arc in range(starts[state], starts[state + 1]):
                    if found[targets[arc]]:
                        found[state] = changed = True
                        break
                missed |= not found[state]
        if not (changed and missed):
            return True
    return False


def trimmed(automaton: Adjacency) -> Adjacency:
    """Only the states that lie on a path from an initial state to a final one."""
    return among(automaton, accessible(automaton) & coaccessible(automaton))


def among(automaton: Adjacency, keep: Flags, *, in_place: bool = False) -> Adjacency:
    """Only the marked states. `in_place` takes over the memory of the rows."""
    if keep.all():
        return automaton
    numbers = np.cumsum(keep, dtype=np.int32)
    numbers *= keep
    numbers -= 1
    rows = renumbered(automaton.rows, keep, numbers, in_place=in_place)
    initial, final = frozen(automaton.initial[keep]), frozen(automaton.final[keep])
    return automaton._replace(initial=initial, rows=rows, final=final)


def renumbered(rows: Rows, keep: Flags, numbers: Codes, *, in_place: bool = False) -> Rows:
    """The marked rows, with new numbers for their targets; arcs to -1 are dropped."""
    kept = rows if in_place else Rows._make(map(np.empty_like, rows))
    rows = Rows._make(column.view() for column in rows)
    for column in kept:
        column.flags.writeable = True
    n_states, n_arcs = _renumber(len(keep) + len(rows.targets), rows, keep, numbers, kept)
    return shrunk(kept, n_states, n_arcs)


@portable
def _renumber(rows: Rows, keep: Flags, numbers: Codes, kept: Rows) -> tuple[int, int]:
    n_states = n_arcs = end = 0
    kept.starts[0] = 0
    for state in range(len(keep)):
        start, end = end, rows.starts[state + 1]
        if keep[state]:
            for arc in range(start, end):
                target = numbers[rows.targets[arc]]
                kept.symbols[n_arcs], kept.weights[n_arcs] = rows.symbols[arc], rows.weights[arc]
                kept.targets[n_arcs] = target
                n_arcs += target >= 0
            n_states += 1
            kept.starts[n_states] = n_arcs
    return n_states, n_arcs


def shrunk(rows: Rows, n_states: int, n_arcs: int) -> Rows:
    """`cut` for each array."""
    return Rows(cut(rows.starts, n_states + 1), *(cut(column, n_arcs) for column in rows[1:]))


def cut(array: Weights, length: int) -> Weights:
    """The start of an array, read-only. The rest is given back, so no view may be read again."""
    if array.dtype.hasobject:
        return frozen(array[:length].copy())
    array.resize(length, refcheck=False)
    return frozen(array)


def sinks_first(starts: Indices, targets: Codes) -> Codes | None:
    """The states, each after all that it has an arc to; None if there is a cycle."""
    size = len(starts) - 1
    order, marks = np.empty(size, np.int32), np.zeros(size, np.int8)
    path, arcs = np.empty(size, np.int32), np.empty(size, np.int64)
    acyclic = _depth_first(size + len(targets), starts, targets, order, marks, path, arcs)
    return order if acyclic else None


@portable
def _depth_first(
    starts: Indices, targets: Codes, order: Codes, marks: Weights, path: Codes, arcs: Indices
) -> bool:
    """A state's mark is 1 while it is on the path, and 2 once it is in `order`."""
    done = 0
    for root in range(len(order) - 1, -1, -1):
        if marks[root]:
            continue
        depth, state, arc = 0, root, starts[root]
        marks[root] = 1
        while depth >= 0:
            if arc == starts[state + 1]:
                marks[state], order[done] = 2, state
                done += 1
                depth -= 1
                if depth >= 0:
                    state, arc = path[depth], arcs[depth]
            elif marks[targets[arc]] == 2:
                arc += 1
            elif marks[targets[arc]] == 1:
                return False
            else:
                path[depth], arcs[depth] = state, arc + 1
                state = targets[arc]
                depth, arc, marks[state] = depth + 1, starts[state], 1
    return True


@portable_inline
def first_with(keys: Codes, first: int, end: int, key: int) -> int:
    """The first place of `key` in a sorted range, or -1. Its choices compile without branches."""
    size = end - first
    while size > 1:
        half = size >> 1
        first += half * (keys[first + half - 1] < key)
        size -= half
    return first if size and keys[first] == key else -1


@portable_inline
def sort_by_key(keys: Indices, values: Weights, count: int) -> None:
    """Sort the first `count` keys and their values, in place, by Shell's method."""
    if count > 32:
        _sort_coarsely(keys, values, count)
    _insert(keys, values, count, 1)


@portable_helper
def _sort_coarsely(keys: Indices, values: Weights, count: int) -> None:
    at = 1
    while at < count and keys[at - 1] <= keys[at]:
        at += 1
    if at < count:
        for rank in range(len(_GAPS) - 1, 0, -1):
            _insert(keys, values, count, _GAPS[rank])


@portable_inline
def _insert(keys: Indices, values: Weights, count: int, gap: int) -> None:
    for at in range(gap, count):
        key, value, place = keys[at], values[at], at
        while place >= gap and keys[place - gap] > key:
            keys[place], values[place] = keys[place - gap], values[place - gap]
            place -= gap
        keys[place], values[place] = key, value
