"""The span search for large exact automata whose rows stay sparse, such as prefix trees.

Rows are dictionaries and elimination is exact, so the cost is that of the entries touched: linear
for a chain. Where rows fill in, the search gives up early and the modular one takes over.
"""

from collections.abc import Iterator
from heapq import heapify, heappop, heappush
from typing import Generic, TypeVar

import numpy as np

from automata.algebra.equivalence.span import TooMuchWork, spelt
from automata.arrays import Weights
from automata.graphs.reachability import components
from automata.models.parts import Parts
from automata.semirings.base import Field
from automata.storage.base import Arcs
from automata.storage.sparse import packed

T = TypeVar("T")

_WORK_PER_ARC = 40


class SparseSpan(Generic[T]):
    """A triangular basis of the rows of all words. Its methods may raise `TooMuchWork`."""

    def __init__(self, model: Parts, field: Field[T]) -> None:
        self._model, self._field = model, field
        self._final: list[T] = model.final.tolist()
        self._leaving: list[list[tuple[int, int, T]]] = [[] for _ in self._final]
        arcs = model.operators.arcs()
        for source, *arc in zip(*(column.tolist() for column in arcs), strict=True):
            self._leaving[source].append(tuple(arc))
        self._work_left = _WORK_PER_ARC * (len(arcs.weights) + len(self._final))
        labels = components(len(self._final), arcs.sources, arcs.targets)
        self._height: list[int] = np.argsort(np.argsort(labels, kind="stable")).tolist()
        self._rows: list[dict[int, T]] = []
        self._pivots: list[int] = []
        self._row_of: dict[int, int] = {}
        self._origins: list[tuple[int, int]] = []
        self._moves: list[tuple[int, int, int, T]] = []

    def nonzero_word(self) -> tuple[int, ...] | None:
        """A shortest word whose weight is not zero, or None."""
        # A row is its word's less some of earlier words, all of which weighed zero.
        zero = self._field.zero
        found = next((index for index in self._grow() if self._weight(index) != zero), None)
        return None if found is None else spelt(self._origins, found)

    def restricted(self) -> Parts:
        """The equivalent automaton whose states are the basis."""
        field, model = self._field, self._model
        final: Weights = np.fromiter(map(self._weight, self._grow()), field.dtype)
        if len(final) == len(model.final):
            return model
        initial = field.zeros(len(final))
        initial[:1] = field.full(1, field.one)
        places = np.array([move[:3] for move in self._moves], np.int64).reshape(-1, 3).T
        weights: Weights = np.fromiter((move[3] for move in self._moves), field.dtype)
        arcs = Arcs(places[0], places[1], places[2], weights)
        return Parts(
            model.alphabet, initial, packed(field, len(model.alphabet), len(final), arcs), final
        )

    def _grow(self) -> Iterator[int]:
        """Build the basis breadth first, giving the number of each row as it joins."""
        initial = self._model.initial
        states = np.flatnonzero(self._field.nonzero(initial))
        start = dict(zip(states.tolist(), initial[states].tolist(), strict=True))
        if start:
            yield self._append(start, (-1, -1))
        for index, row in enumerate(self._rows):
            for symbol, moved in self._successors(row):
                self._moves += [(index, symbol, *share) for share in self._eliminate(moved)]
                if moved:
                    self._moves.append((index, symbol, len(self._rows), self._field.one))
                    yield self._append(moved, (index, symbol))

    def _successors(self, row: dict[int, T]) -> list[tuple[int, dict[int, T]]]:
        moved: dict[int, dict[int, T]] = {}
        for state, weight in row.items():
            for symbol, target, step in self._leaving[state]:
                self._add(moved.setdefault(symbol, {}), target, weight, step)
        return sorted(moved.items())

    def _eliminate(self, row: dict[int, T]) -> Iterator[tuple[int, T]]:
        """Take rows of the basis out of `row`, in place, giving the multiple of each."""
        field, row_of = self._field, self._row_of
        waiting = [row_of[state] for state in row if state in row_of]
        heapify(waiting)
        while waiting:
            index = heappop(waiting)
            basis, pivot = self._rows[index], self._pivots[index]
            if pivot in row:
                share = field.quotient(row[pivot], basis[pivot])
                yield index, share
                opposite = field.opposite(share)
                for state, weight in basis.items():
                    if state in row_of and state not in row:
                        heappush(waiting, row_of[state])
                    self._add(row, state, opposite, weight)

    def _add(self, row: dict[int, T], state: int, left: T, right: T) -> None:
        self._work_left -= 1
        if self._work_left < 0:
            raise TooMuchWork
        term = self._field.multiply(left, right)
        total = self._field.add(row.pop(state), term) if state in row else term
        if total != self._field.zero:
            row[state] = total

    def _append(self, row: dict[int, T], origin: tuple[int, int]) -> int:
        # No arc leads back to the state that is furthest upstream, so few later rows hold it.
        pivot = max(row, key=self._height.__getitem__)
        self._row_of[pivot] = len(self._rows)
        self._rows.append(row)
        self._pivots.append(pivot)
        self._origins.append(origin)
        return self._row_of[pivot]

    def _weight(self, index: int) -> T:
        field, total = self._field, self._field.zero
        for state, weight in self._rows[index].items():
            total = field.add(total, field.multiply(weight, self._final[state]))
        return total
