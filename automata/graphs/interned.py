"""Arithmetic on arrays of exact weights that does each distinct sum or product once.

A large model has few distinct weights, so arrays hold their numbers in a table, and NumPy finds
the distinct pairs. An operation costs a sort, and one exact operation for each such pair.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from automata.arrays import Flags, Indices, Weights, by_identity, distinct
from automata.semirings.base import AnySemiring
from automata.semirings.work import Work
from automata.storage.base import Storage

ONE = 0
"""The number of the weight one."""

_SHARING = 16  # results are compared by value if each has so many uses, since hashing is slow
_BATCH = 64


class Interned:
    """A growing table of the weights of a `working` field. Equal ones may have several numbers."""

    def __init__(self, field: AnySemiring, work: Work | None = None) -> None:
        self._values: list[object] = [field.one]
        self._known: dict[object, int] = {field.one: ONE}
        self._work = work or Work(field)

    def numbers(self, weights: Weights) -> Indices:
        """The number of each weight, which is added to the table."""
        values, places = by_identity(weights)
        return self._entered(values.tolist(), len(weights))[places]

    def weights(self, numbers: Indices) -> Weights:
        """The inverse of `numbers`."""
        return np.fromiter(self._values, object, len(self._values))[numbers]

    def test(self, holds: Callable[[Weights], Flags], numbers: Indices) -> Flags:
        """A test of arrays of weights, which is put to each weight once."""
        weights, places = self.distinct(numbers)
        return holds(weights)[places]

    def distinct(self, numbers: Indices) -> tuple[Weights, Indices]:
        """The weight of each number that occurs, and the place of each entry among those."""
        used, places = distinct(numbers, len(self._values))
        return np.fromiter(map(self._values.__getitem__, used.tolist()), object, len(used)), places

    def mapped(self, function: Callable[[object], object], numbers: Indices) -> Indices:
        """`function` of each weight."""
        return self._applied(lambda value, _: function(value), numbers, numbers)

    def times(self, left: Indices, right: Indices) -> Indices:
        """The products, entry by entry."""
        products, both = left + right, np.flatnonzero((left != ONE) & (right != ONE))
        products[both] = self._applied(operator.mul, left[both], right[both])
        return products

    def sums(self, numbers: Indices, keys: Indices) -> tuple[Indices, Indices]:
        """The sum of each run of equal `keys`, and where each run starts. Terms go in pairs."""
        places = np.arange(len(keys))
        while len(seconds := np.flatnonzero(keys[1:] == keys[:-1]) + 1):
            # In a run, the places of the second, fourth and so on are odd from its start.
            opening = np.diff(seconds, prepend=-1) != 1
            seconds = seconds[(seconds - np.maximum.accumulate(seconds * opening)) & 1 == 0]
            added = self._applied(operator.add, numbers[seconds - 1], numbers[seconds])
            left = np.ones(len(keys), np.bool_)
            left[seconds] = False
            numbers, keys, places = numbers[left], keys[left], places[left]
            numbers[seconds - np.arange(1, len(seconds) + 1)] = added
        return numbers, places

    def _applied(
        self, operation: Callable[[Any, Any], object], left: Indices, right: Indices
    ) -> Indices:
        size, value = len(self._values), self._values.__getitem__
        pairs, places = distinct(np.minimum(left, right) * size + np.maximum(left, right), size**2)
        firsts, seconds = (side.tolist() for side in np.divmod(pairs, size))
        results: list[object] = []
        for start in range(0, len(firsts), _BATCH):
            some = slice(start, start + _BATCH)
            results += map(operation, map(value, firsts[some]), map(value, seconds[some]))
            self._work.charge(results[-1], len(results) - start)
        return self._entered(results, len(left))[places]

    def _entered(self, values: list[object], uses: int) -> Indices:
        numbers = np.arange(len(self._values), len(self._values) + len(values))
        self._values += values
        if len(values) * _SHARING <= uses:
            return np.fromiter(map(self._known.setdefault, values, numbers.tolist()), np.int64)
        return numbers


def row_sums(operators: Storage, final: Weights) -> Weights:
    """For each state, the sum of its arcs and its final weight, in a `working` field."""
    table, arcs = Interned(operators.semiring), operators.arcs()
    states = np.append(np.arange(len(final)), arcs.sources)
    order = np.argsort(states, kind="stable")
    numbers = np.append(table.numbers(final), table.numbers(arcs.weights))
    return table.weights(table.sums(numbers[order], states[order])[0])
