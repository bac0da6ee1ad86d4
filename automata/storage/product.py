"""The product of a model's arrays with a deterministic automaton, pushed, held as its factors.

Memory is the model's own weights and one for each pair of states. The arcs, which are as many as
the model's times the automaton's states, are listed only for the calls that read them.
"""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from automata.arrays import Flags, Indices, Weights, frozen, offsets_of
from automata.semirings.base import AnySemiring
from automata.semirings.maps import WeightMap
from automata.storage.base import Arcs, ArrayStorage, ProductFactors, Rows, Storage, check_arcs
from automata.storage.dense import Dense
from automata.storage.sparse import Sparse, joined

_CELLS_PER_ARC = 12  # dense kernels are faster than sparse ones even on so many zeros
_DENSE_CELLS = 1 << 24


class PushedProduct(Storage):
    """The matrices that `factors` stand for, over plain floats."""

    def __init__(self, factors: ProductFactors) -> None:
        for array in factors[1:]:
            frozen(array)
        self._factors, self.semiring = factors, factors.arrays.semiring
        self.n_symbols = factors.arrays.n_symbols
        self.n_states = int(np.count_nonzero(factors.scales))

    def __reduce__(self) -> tuple[object, ...]:
        return PushedProduct, (self._factors,)

    def as_product(self) -> ProductFactors:
        return self._factors

    def as_arrays(self) -> ArrayStorage | None:
        return self._dense

    def stored(self) -> Iterator[Weights]:
        yield from self._factors.arrays.stored()
        yield self._factors.scales

    def layout(self) -> Iterator[Indices]:
        yield self._factors.table
        yield self._factors.exponents

    def matrix(self, symbol: int) -> Weights:
        return self._only(symbol).matrix(0)

    def dense(self) -> Weights:
        matrices = self._zero_matrices()
        for sources, symbols, targets, weights in self._pieces():
            matrices[symbols, sources, targets] = weights
        return matrices

    def step(self, rows: Weights, symbol: int) -> Weights:
        return self._only(symbol).step(rows, 0)

    def for_many_steps(self) -> Storage:
        return self._dense or self._listed()

    def outflow(self, vector: Weights) -> Weights:
        return self._summed.outflow(vector)

    def links(self) -> tuple[Indices, Indices]:
        return self._summed.links()

    def summed(self) -> Storage:
        return self._summed

    def arcs(self) -> Arcs:
        return self.rows().listed()

    def rows(self) -> Rows:
        degrees, pieces, count = np.zeros(self.n_states, np.int64), [], 0
        for arcs in self._pieces():
            check_arcs(count := count + len(arcs.weights))
            starts, *columns = Rows.of(arcs, self.n_states)
            degrees += np.diff(starts)
            pieces.append(columns)
        return Rows(offsets_of(degrees), *map(np.concatenate, zip(*pieces, strict=True))).sealed()

    def transposed(self) -> Storage:
        return self.for_many_steps().transposed()

    def mapped(self, semiring: AnySemiring, function: WeightMap) -> Storage:
        return self.for_many_steps().mapped(semiring, function)

    def restricted(self, keep: Flags) -> Storage:
        return self.for_many_steps().restricted(keep)

    def scaled(self, left: Weights, right: Weights) -> Storage:
        return self.for_many_steps().scaled(left, right)

    def relabelled(self, symbols: Indices) -> "PushedProduct":
        arrays, table, scales, exponents = self._factors
        chosen = arrays.relabelled(symbols).as_arrays()
        assert chosen is not None
        return PushedProduct(ProductFactors(chosen, table[:, symbols], scales, exponents))

    def _only(self, symbol: int) -> Storage:
        return self.relabelled(np.array([symbol]))._listed()

    def _listed(self) -> Storage:
        return Sparse.from_rows(self.semiring, self.n_symbols, self.rows())

    @cached_property
    def _dense(self) -> Dense | None:
        arrays = self._factors.arrays
        own = sum(int(np.count_nonzero(arrays.matrix(each))) for each in range(self.n_symbols))
        roomy = is_roomy(self.n_symbols, self.n_states, own * self.n_states // arrays.n_states)
        return Dense(self.semiring, self.dense()) if roomy else None

    @cached_property
    def _summed(self) -> Storage:
        arrays, table, _, _ = self._factors
        none = np.zeros(0, np.int64)
        pieces = [Arcs(none, none, none, np.zeros(0))]
        for row, moves in enumerate(table):
            for onward in np.unique(moves):
                matrices = arrays.relabelled(np.flatnonzero(moves == onward)).summed().dense()
                pieces.append(self._arcs_from(row, matrices, onward[None]))
        return Sparse(self.semiring, 1, self.n_states, joined(pieces))

    def _pieces(self) -> Iterator[Arcs]:
        """The arcs in order, a state of the automaton at a time."""
        matrices = self._factors.arrays.dense()
        for row, moves in enumerate(self._factors.table):
            yield self._arcs_from(row, matrices, moves)

    def _arcs_from(self, row: int, matrices: Weights, moves: Indices) -> Arcs:
        scales, numbers = self._factors.scales[row], self._numbers
        kept = np.flatnonzero(scales)
        pushes = self._factors.onward(row, moves) / scales[kept, None, None]
        weights = matrices.transpose(1, 0, 2)[kept] * pushes
        sources, symbols, targets = used = np.nonzero(weights)
        targets = numbers[moves[symbols], targets]
        return Arcs(numbers[row, kept][sources], symbols, targets, weights[used])

    @cached_property
    def _numbers(self) -> Indices:
        return self._factors.numbers()


def is_roomy(n_symbols: int, n_states: int, n_arcs: int) -> bool:
    """Whether a product with so many arcs is better held as dense matrices."""
    return n_symbols * n_states**2 <= min(_CELLS_PER_ARC * n_arcs, _DENSE_CELLS)
