"""A small automaton that can still be changed, and the changes that keep its series.

Weights are plain values and the arcs are a dictionary, so each change is linear in the arcs.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Generic, TypeAlias

import numpy as np

from automata.arrays import Weights
from automata.semirings.base import Semiring, T
from automata.storage.base import Arcs, Storage
from automata.storage.dense import Dense
from automata.storage.factored import Factored
from automata.storage.sparse import Sparse

Place: TypeAlias = tuple[int, int, int]
"""The source, symbol and target of an arc."""


@dataclass
class Draft(Generic[T]):
    """If `factored`, every arc is on symbol 0, and `emissions[state]` weighs the real symbols."""

    semiring: Semiring[T]
    n_symbols: int
    factored: bool = False
    initial: list[T] = field(default_factory=list)
    final: list[T] = field(default_factory=list)
    emissions: list[list[T]] = field(default_factory=list)
    arcs: dict[Place, T] = field(default_factory=dict)

    @property
    def size(self) -> int:
        """The number of states."""
        return len(self.initial)

    @property
    def n_matrices(self) -> int:
        """The number of symbols that arcs can be on."""
        return 1 if self.factored else self.n_symbols

    def add_state(self) -> int:
        """A new state, with no weight at all."""
        zero = self.semiring.zero
        self.initial.append(zero)
        self.final.append(zero)
        self.emissions.append([zero] * (self.n_symbols if self.factored else 0))
        return self.size - 1

    def add_arc(self, source: int, symbol: int, target: int, weight: T) -> None:
        """Add `weight` to an entry. An entry of zero is no arc, nor is one with no symbol."""
        if self.n_matrices:
            place = source, symbol % self.n_matrices, target
            if place in self.arcs:
                weight = self.semiring.add(self.arcs.pop(place), weight)
            if weight != self.semiring.zero:
                self.arcs[place] = weight

    def leaving(self, state: int) -> list[Place]:
        """The arcs out of `state`."""
        return [place for place in self.arcs if place[0] == state]

    def free_symbols(self, state: int) -> list[int]:
        """The symbols on which no arc leaves `state`."""
        used = {symbol for _, symbol, _ in self.leaving(state)}
        return [symbol for symbol in range(self.n_matrices) if symbol not in used]

    def add_future(self, state: int, like: int) -> None:
        """Add the arcs and final weight of `like` to those of `state`, and copy its emissions."""
        for place in self.leaving(like):
            self.add_arc(state, place[1], place[2], self.arcs[place])
        self.final[state] = self.semiring.add(self.final[state], self.final[like])
        self.emissions[state] = list(self.emissions[like])

    def split(self, state: int, entry: Place | None) -> int:
        """A copy of `state` takes over the arc `entry` into it, or else its initial weight."""
        copy = self.add_state()
        self.add_future(copy, state)
        if entry is None:
            self.initial[copy], self.initial[state] = self.initial[state], self.semiring.zero
        else:
            self.arcs[entry[0], entry[1], copy] = self.arcs.pop(entry)
        return copy

    def shear(self, state: int, other: int, minus_one: T) -> None:
        """The change of basis in which `state` takes on the future of `other` as well."""
        add, times = self.semiring.add, self.semiring.multiply
        self.add_future(state, other)
        for (source, symbol, target), weight in list(self.arcs.items()):
            if target == state:
                self.add_arc(source, symbol, other, times(weight, minus_one))
        self.initial[other] = add(self.initial[other], times(self.initial[state], minus_one))

    def reordered(self, order: Sequence[int]) -> "Draft[T]":
        """A copy whose state `i` is the state `order[i]`. Other states are dropped."""
        new = {old: number for number, old in enumerate(order)}
        return Draft(
            self.semiring,
            self.n_symbols,
            self.factored,
            [self.initial[old] for old in order],
            [self.final[old] for old in order],
            [list(self.emissions[old]) for old in order],
            {(new[s], x, new[t]): w for (s, x, t), w in self.arcs.items() if s in new and t in new},
        )

    def array(self, values: Sequence[T]) -> Weights:
        """Weights as a vector of the semiring."""
        vector: Weights = np.fromiter(values, self.semiring.dtype, len(values))
        return vector

    def operators(self, *, sparse: bool) -> Storage:
        """The matrices. Unless they are factored, they are either `sparse` or dense."""
        sources, symbols, targets = np.array(list(self.arcs), np.int64).reshape(-1, 3).T
        weights, size = self.array(list(self.arcs.values())), self.size
        if sparse and not self.factored:
            arcs = Arcs(sources, symbols, targets, weights)
            return Sparse(self.semiring, self.n_symbols, size, arcs)
        matrices = self.semiring.zeros((self.n_matrices, size, size))
        matrices[symbols, sources, targets] = weights
        if not self.factored:
            return Dense(self.semiring, matrices)
        emitted = [row[symbol] for symbol in range(self.n_symbols) for row in self.emissions]
        emissions = self.array(emitted).reshape(self.n_symbols, size)
        return Factored(self.semiring, emissions, matrices[0])
