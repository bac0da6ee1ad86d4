"""A binary heap for portable kernels. Each operation costs O(log n); the caller keeps the size."""

from typing import NamedTuple, Protocol

from automata.arrays import Floats, Indices
from automata.engine.portable import portable_inline, portable_methods

LOW = 2**32 - 1
"""A tag may hold a number of arcs, followed by a number in these bits."""


class Ties(Protocol):
    """Orders the entries of a heap that cost the same."""

    def before(self, left: int, right: int) -> bool: ...


@portable_methods
class ByTag(NamedTuple):
    """The lower tag first."""

    unused: int  # Numba needs a field

    def before(self, left: int, right: int) -> bool:
        return left < right


class Heap(NamedTuple):
    """A binary heap, least cost first."""

    costs: Floats
    tags: Indices


@portable_inline
def heap_push(heap: Heap, ties: Ties, size: int, cost: float, tag: int) -> int:
    """Add an entry, and return the new size."""
    at = size
    while at:
        parent = (at - 1) >> 1
        other = heap.costs[parent]
        if not (cost < other or (cost == other and ties.before(tag, heap.tags[parent]))):
            break
        heap.costs[at], heap.tags[at] = other, heap.tags[parent]
        at = parent
    heap.costs[at], heap.tags[at] = cost, tag
    return size + 1


@portable_inline
def heap_pop(heap: Heap, ties: Ties, size: int) -> int:
    """Remove the first entry, and return the new size. The gap sinks to a leaf, as Floyd's does."""
    size -= 1
    at, child = 0, 1
    while child < size:
        left, right = heap.costs[child], heap.costs[child + 1]
        if left == right:
            child += ties.before(heap.tags[child + 1], heap.tags[child])
        else:
            child += right < left
        heap.costs[at], heap.tags[at] = heap.costs[child], heap.tags[child]
        at, child = child, 2 * child + 1
    if at < size:
        heap_push(heap, ties, at, heap.costs[size], heap.tags[size])
    return size
