"""An automaton that a kernel builds state by state, and the hash table that names its states.

A kernel that lacks room says what it needs and returns. Its caller checks the limits, enlarges
the arrays and calls it again. So memory is refused before it is taken, a keyboard interrupt gets
through, and a job that began as plain Python can go on compiled.
"""

from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from automata.arrays import Indices, Weights
from automata.engine.portable import SMALL_JOB, portable, portable_inline, portable_methods
from automata.graphs.adjacency import cut, shrunk, sort_by_key
from automata.graphs.arithmetic import Scalars, Weight
from automata.limits import check_cells
from automata.storage.base import Rows

# What `counts` holds: progress so far, the step at which to pause, and the room that is wanted.
EXPANDED, STATES, HASHED, ARCS, STEPS, PAUSE, WANTED_HASHED, WANTED_STATES, WANTED_ARCS = range(9)
FINISHED, PAUSED, OUT_OF_RANGE = range(3)

TARGET_BITS = 24  # enough for MAX_STATES

_TARGET = 2**TARGET_BITS - 1
_LOW = 2**31 - 1
_SHORT, _LONG = 1 << 15, 1 << 22  # entries

_Element = TypeVar("_Element", bound=np.generic)


class Growing(NamedTuple):
    """The rows and final weights of the states that have been expanded, with room for more."""

    rows: Rows
    final: Weights
    table: Indices
    """Open addressing. An entry is a state's hash, then 31 bits with one more than its number."""
    counts: Indices


@portable_methods
class Row(NamedTuple):
    """Working memory: one state's arcs in any order. A key is a symbol, then `TARGET_BITS`."""

    keys: Indices
    weights: Weights

    def holds(self, count: int) -> bool:
        return count <= len(self.keys) and count <= len(self.weights)


def empty_automaton(dtype: type, symbol_type: type = np.int32) -> Growing:
    """No states, and no room yet."""
    rows = Rows(
        np.zeros(1, np.int64), *(np.empty(0, own) for own in (symbol_type, np.int32, dtype))
    )
    counts = np.zeros(WANTED_ARCS + 1, np.int64)
    counts[WANTED_HASHED], counts[WANTED_STATES], counts[WANTED_ARCS] = 1024, 1024, 4096
    return Growing(rows, np.empty(0, dtype), np.zeros(1, np.int64), counts)


def with_room(built: Growing, most_steps: int = 50_000_000) -> Growing:
    """`built` with the room that is wanted, and leave to take more steps."""
    counts, (starts, *columns), slots = built.counts, built.rows, built.table
    n_states, n_arcs = int(counts[WANTED_STATES]), int(counts[WANTED_ARCS])
    check_cells((n_arcs, 2), "the arcs of the result", copies=2)
    if (n_slots := 3 * int(counts[WANTED_HASHED]) // 2) >= len(slots):
        slots = np.zeros(1 << (n_slots.bit_length() + 2 * (n_slots < _SHORT)), np.int64)
        if counts[HASHED]:
            _rehash(int(counts[HASHED]), built.table, slots)
    steps = int(counts[STEPS])
    counts[PAUSE] = steps + min(max(SMALL_JOB // 2, 64 * steps), most_steps)
    rows = Rows(grown(starts, n_states + 1), *(grown(column, n_arcs) for column in columns))
    return Growing(rows, grown(built.final, n_states), slots, counts)


def row_for(built: Growing, row: Row | None = None) -> Row:
    """`row` with room for the arcs that the next state wants."""
    keys, weights = row or (np.empty(0, np.int64), np.empty(0, built.final.dtype))
    wanted = int(built.counts[WANTED_ARCS] - built.counts[ARCS]) if built.counts[STEPS] else 64
    return Row(grown(keys, wanted), grown(weights, wanted))


def finished(built: Growing) -> tuple[Rows, Weights]:
    """The rows and final weights, which take over the memory of `built`."""
    n_states = int(built.counts[EXPANDED])
    return shrunk(built.rows, n_states, int(built.counts[ARCS])), cut(built.final, n_states)


def grown(array: NDArray[_Element], length: int, *, spare: bool = True) -> NDArray[_Element]:
    """An array that starts as `array`, which must not be used again, and is at least so long.

    Arrays of numbers that start equally long stay so. Those of objects grow less.
    """
    if length <= len(array):
        return array
    if array.dtype.hasobject:
        return np.concatenate([array, np.empty(2 * length - len(array), array.dtype)])
    if spare:  # memory is taken only as it is written to, so one leap saves many copies
        length = 8 * length if length < _SHORT else max(_LONG, length + length // 2)
    # This moves pages instead of copying. If read-only, the new ones are not touched until used.
    array.flags.writeable = False
    array.resize(length, refcheck=False)
    array.flags.writeable = True
    return array


@portable
def _rehash(old: Indices, new: Indices) -> None:
    for entry in old:
        if entry:
            slot = first_slot(new, entry >> 31)
            while new[slot]:
                slot = next_slot(new, slot)
            new[slot] = entry


@portable_inline
def has_room(built: Growing, n_states: int, n_arcs: int) -> bool:
    """Whether so many more states and arcs fit. They are recorded as wanted."""
    n_hashed = built.counts[WANTED_HASHED] = built.counts[HASHED] + n_states
    n_states += built.counts[STATES]
    n_arcs += built.counts[ARCS]
    built.counts[WANTED_STATES], built.counts[WANTED_ARCS] = n_states, n_arcs
    fits = n_states <= len(built.final) and n_states < len(built.rows.starts)
    fits &= n_arcs <= len(built.rows.weights)
    return bool(fits and 3 * n_hashed < 2 * len(built.table) and n_arcs <= len(built.rows.targets))


@portable_inline
def append_row(ring: Scalars, built: Growing, row: Row, count: int, stop: Weight) -> None:
    """Give the next state its final weight and `count` arcs, with parallel ones summed."""
    sort_by_key(row.keys, row.weights, count)
    rows, state, arc = built.rows, built.counts[EXPANDED], built.counts[ARCS]
    for at in range(count):
        key, weight = row.keys[at], row.weights[at]
        if at + 1 < count and row.keys[at + 1] == key:
            row.weights[at + 1] = ring.plus(weight, row.weights[at + 1])
        elif not ring.is_zero(weight):
            rows.symbols[arc], rows.targets[arc] = key >> TARGET_BITS, key & _TARGET
            rows.weights[arc] = weight
            arc += 1
    rows.starts[state + 1], built.final[state] = arc, stop
    built.counts[EXPANDED], built.counts[ARCS] = state + 1, arc
    built.counts[STEPS] += 1 + count


@portable_inline
def mixed(value: int) -> int:
    """A hash of 31 bits, and a permutation of them. Compiled, an overflow would be undefined."""
    value = ((value & _LOW) * 0x4F1BBCDD + ((value >> 31) & _LOW) * 0x6C8E9CF5) & _LOW
    return ((value ^ (value >> 15)) * 0x5BD1E995) & _LOW


@portable_inline
def first_slot(table: Indices, hashed: int) -> int:
    """Where the search for a hash starts. Slots are in the order of hashes, so growth is quick."""
    return (hashed * len(table)) >> 31


@portable_inline
def next_slot(table: Indices, slot: int) -> int:
    """Where the search goes on."""
    return (slot + 1) & (len(table) - 1)


@portable_inline
def entry_for(hashed: int, state: int) -> int:
    """What the table holds for a state."""
    return (hashed << 31) | (state + 1)


@portable_inline
def candidate(entry: int, hashed: int) -> int:
    """The state of an entry if it has this hash, or else -1."""
    return (entry & _LOW) - 1 if entry >> 31 == hashed else -1
