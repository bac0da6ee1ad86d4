"""Matrices that share one transition matrix: A[symbol] = diag(emissions[symbol]) transition.

This is the form of a hidden Markov model. Memory is states squared, plus symbols times states.
"""

from collections.abc import Iterator
from typing import Self

import numpy as np

from automata.arrays import Flags, Floats, Indices, Weights, frozen
from automata.limits import check_cells
from automata.semirings.base import AnySemiring
from automata.semirings.maps import WeightMap
from automata.storage.base import (
    Arcs,
    ArrayStorage,
    Storage,
    StoredArcs,
    after_their_sum,
    take_or_zero,
)
from automata.storage.dense import Dense


class Factored(ArrayStorage):
    """`emissions` is indexed [symbol, state] and `transition` [source, target]."""

    factored = True

    def __init__(self, semiring: AnySemiring, emissions: Weights, transition: Weights) -> None:
        self.semiring = semiring
        self.emissions = frozen(emissions)
        self.transition = frozen(transition)
        self.transitions = self.transition[None]
        self.n_symbols, self.n_states = emissions.shape

    def __setstate__(self, state: dict[str, Weights]) -> None:
        # A pickle by release 0.2.0 lacks `transitions`.
        vars(self).update(state, transitions=state["transition"][None])

    def with_arrays(self, transitions: Weights, emissions: Weights) -> Self:
        return type(self)(self.semiring, emissions, transitions[0])

    def with_gap(self) -> Self:
        return self.with_arrays(self.transitions, after_their_sum(self.semiring, self.emissions))

    def stored_arcs(self) -> StoredArcs:
        sources, targets = np.nonzero(self.semiring.nonzero(self.transition))
        arcs = Arcs(sources, np.zeros_like(sources), targets, self.transition[sources, targets])
        return StoredArcs(arcs, self.emissions)

    def matrix(self, symbol: int) -> Weights:
        return np.asarray(self.semiring.times(self.emissions[symbol, :, None], self.transition))

    def stored(self) -> Iterator[Weights]:
        yield self.emissions
        yield self.transition

    def step(self, rows: Weights, symbol: int) -> Weights:
        emitted = self.semiring.times(rows, self.emissions[symbol])
        return self.semiring.matmul(emitted, self.transition)

    def outflow(self, vector: Weights) -> Weights:
        moved = self.semiring.matmul(self.transition, vector[:, None])[:, 0]
        return np.asarray(self.semiring.times(self.semiring.sum(self.emissions, axis=0), moved))

    def links(self) -> tuple[Indices, Indices]:
        emits = np.asarray(self.semiring.nonzero(self.emissions).any(axis=0))
        sources, targets = np.nonzero(self.semiring.nonzero(self.transition) & emits[:, None])
        return sources, targets

    def ahead(self, column: Weights) -> Weights:
        moved = self.semiring.matmul(self.transition, column[:, None])[:, 0]
        return np.asarray(self.semiring.times(self.emissions, moved))

    def by_symbol(self, row: Weights, column: Weights) -> Weights:
        moved = self.semiring.matmul(self.transition, column[:, None])
        return self.semiring.matmul(self.semiring.times(row, self.emissions), moved)[:, 0]

    def shortfall(self) -> tuple[Floats, Indices]:
        semiring = self.semiring
        emission_gap, n_labels = Dense(semiring, self.emissions[:, :, None]).shortfall()
        transition_gap, n_moves = Dense(semiring, self.transition[None]).shortfall()
        with np.errstate(over="ignore", invalid="ignore"):
            rough = 1 - semiring.to_floats(self.outflow(semiring.full(self.n_states, semiring.one)))
        near = np.maximum(abs(emission_gap), abs(transition_gap)) < 0.5
        return np.where(
            near, emission_gap + transition_gap - emission_gap * transition_gap, rough.clip(-4)
        ), n_labels + n_moves

    def is_deterministic(self) -> bool:
        sources, _ = self.links()
        return bool(np.diff(sources).all())

    def summed(self) -> Storage:
        emitted = self.semiring.sum(self.emissions, axis=0)
        return Dense(self.semiring, self.semiring.times(emitted[:, None], self.transition)[None])

    def transposed(self) -> Storage:
        check_cells((self.n_symbols, self.n_states, self.n_states), "the reversed matrices")
        turned = np.ascontiguousarray(self.transition.T)
        return Dense(self.semiring, self.semiring.times(self.emissions[:, None, :], turned))

    def mapped(self, semiring: AnySemiring, function: WeightMap) -> Storage:
        return Factored(semiring, function(self.emissions), function(self.transition))

    def restricted(self, keep: Flags) -> Storage:
        transition = self.transition[keep].compress(keep, axis=1)
        return Factored(self.semiring, self.emissions.compress(keep, axis=1), transition)

    def scaled(self, left: Weights, right: Weights) -> Storage:
        times = self.semiring.times
        return Factored(self.semiring, times(left, self.emissions), times(self.transition, right))

    def relabelled(self, symbols: Indices) -> Storage:
        emissions = take_or_zero(self.semiring, self.emissions, symbols)
        return Factored(self.semiring, emissions, self.transition)
