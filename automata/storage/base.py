"""One interface over the ways to store a model's matrices, one matrix for each symbol.

A storage is immutable and takes ownership of the arrays that it is given, whose entries must
already be weights of the semiring. A new storage needs only the abstract methods; the rest have
defaults that go through dense matrices or arcs. Callers ask a storage, and never test its class.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from functools import cache
from typing import ClassVar, NamedTuple, Self, TypeAlias

import numpy as np

from automata.arrays import Codes, Flags, Floats, Indices, Weights, frozen, offsets_of
from automata.limits import check_cells
from automata.semirings.base import AnySemiring
from automata.semirings.floats import halves
from automata.semirings.maps import WeightMap

Product: TypeAlias = Callable[[Weights], Weights]
Step: TypeAlias = Callable[[Weights, int], Weights]
"""Moves a vector on by one symbol."""


class Arcs(NamedTuple):
    """Parallel arrays with one entry for each arc."""

    sources: Indices
    symbols: Indices
    targets: Indices
    weights: Weights

    def take(self, chosen: Indices | Flags | slice) -> "Arcs":
        """The chosen arcs."""
        return Arcs(*(column[chosen] for column in self))


class Rows(NamedTuple):
    """Sorted arcs in half the memory: state q owns those from `starts[q]` to `starts[q + 1]`."""

    starts: Indices
    symbols: Codes
    targets: Codes
    weights: Weights

    @classmethod
    def of(cls, arcs: Arcs, n_states: int) -> "Rows":
        """The rows of arcs that are sorted by source."""
        starts = offsets_of(np.bincount(arcs.sources, minlength=n_states))
        symbols, targets = arcs.symbols.astype(np.int32), arcs.targets.astype(np.int32)
        return cls(starts, symbols, targets, np.ascontiguousarray(arcs.weights)).sealed()

    def sealed(self) -> "Rows":
        """Read-only, in place. A kernel is compiled anew for each mixture of such arrays."""
        for column in self:
            frozen(column)
        return self

    def listed(self) -> Arcs:
        """The same arcs, each with its source."""
        sources = np.repeat(np.arange(len(self.starts) - 1), np.diff(self.starts))
        symbols, targets = self.symbols.astype(np.int64), self.targets.astype(np.int64)
        return Arcs(sources, symbols, targets, self.weights)


class StoredArcs(NamedTuple):
    """The arcs that are held, and whatever else it takes to make the matrices from them."""

    arcs: Arcs
    emissions: Weights | None = None
    """If given, an arc serves every symbol, times `emissions[symbol, source]`."""
    fallbacks: Indices | None = None
    """If given, a state with no arc on a symbol does as its fallback does, times its discount."""
    discounts: Weights | None = None


class ProductFactors(NamedTuple):
    """The product of `arrays` with a deterministic automaton, pushed by a value for each pair.

    Its states are the pairs that have a scale, row by row. An arc weighs what it does in `arrays`,
    times its target's value over its source's. No arc leads from a pair of value zero to a state.
    """

    arrays: "ArrayStorage"
    table: Indices
    """The automaton's next state, indexed [row, symbol]."""
    scales: Floats
    """Indexed [row, state of `arrays`], and at most one. A value is its scale times 2**exponent."""
    exponents: Indices
    """One for each row."""

    def onward(self, rows: Indices | int, moves: Indices) -> Floats:
        """The values in the rows `moves`, in the units of `rows`."""
        shifts = self.exponents[moves] - self.exponents[rows]
        return np.asarray(np.ldexp(self.scales[moves], shifts[:, None]))

    def numbers(self) -> Indices:
        """The state that each pair is, if it has a scale."""
        return np.cumsum(self.scales > 0).reshape(self.scales.shape) - 1


class Storage(ABC):
    """The square matrices A[symbol], indexed [source state, target state]."""

    semiring: AnySemiring
    n_symbols: int
    n_states: int
    factored: ClassVar[bool] = False
    """Whether the symbols share one transition matrix, as in an HMM."""
    block_diagonal: ClassVar[bool] = False
    """Whether it was built from `blocks`, as a mixture is, even from only one."""
    backs_off: ClassVar[bool] = False
    """Whether `stored_arcs` has fallbacks."""
    one_weight_per_arc: ClassVar[bool] = False
    """Whether each stored weight is that of one arc, and not a factor of several."""

    @abstractmethod
    def matrix(self, symbol: int) -> Weights:
        """A[symbol], dense."""

    @abstractmethod
    def stored(self) -> Iterator[Weights]:
        """Every array of weights that is held."""

    def layout(self) -> Iterator[Indices]:
        """Every array of indices that is held. With `stored`, it determines the matrices."""
        yield from ()

    @abstractmethod
    def outflow(self, vector: Weights) -> Weights:
        """The sum over all symbols of A[symbol] times the column `vector`."""

    def step(self, rows: Weights, symbol: int) -> Weights:
        """The matrix `rows` times A[symbol]."""
        return self.semiring.matmul(rows, self.matrix(symbol))

    def dense(self) -> Weights:
        """All the matrices, as one array indexed [symbol, source, target]."""
        matrices = self._zero_matrices()
        for symbol in range(self.n_symbols):
            matrices[symbol] = self.matrix(symbol)
        return matrices

    def _zero_matrices(self) -> Weights:
        shape = (self.n_symbols, self.n_states, self.n_states)
        check_cells(shape, "the dense matrices")
        return self.semiring.zeros(shape)

    def arcs(self) -> Arcs:
        """The entries that are not zero, sorted by source, symbol and target."""
        by_source = self.dense().transpose(1, 0, 2)
        used = self.semiring.nonzero(by_source)
        check_arcs(int(np.count_nonzero(used)))
        sources, symbols, targets = np.nonzero(used)
        return Arcs(sources, symbols, targets, by_source[used])

    def rows(self) -> Rows:
        """`arcs`, as the constructions read them."""
        return Rows.of(self.arcs(), self.n_states)

    def stored_arcs(self) -> StoredArcs:
        """The matrices as arcs, in no more memory than is held. The sparse kernels read these."""
        return StoredArcs(self.arcs())

    def as_arrays(self) -> "ArrayStorage | None":
        """The matrices as whole arrays, unless those would hold far more than is stored."""
        return None

    def as_factored(self) -> "ArrayStorage | None":
        """The matrices with one shared transition matrix, if every block is `factored`."""
        return self.as_arrays() if self.factored else None

    def as_product(self) -> ProductFactors | None:
        """The factors of the matrices, if they are held so."""
        return None

    def for_many_steps(self) -> "Storage":
        """The same matrices, with any preparation that makes repeated calls of `step` faster."""
        return self

    def blocks(self) -> list[tuple["Storage", slice]]:
        """The diagonal blocks that are stored apart, each with the states that it occupies."""
        return [(self, slice(0, self.n_states))]

    def links(self) -> tuple[Indices, Indices]:
        """The sources and targets of the arcs, whatever their symbols; pairs may repeat."""
        arcs = self.arcs()
        return arcs.sources, arcs.targets

    def dependencies(self) -> tuple[Indices, Indices]:
        """`links`; if they are `implicit`, a smaller graph with a path for every link."""
        return self.links()

    def inflow(self, vector: Weights) -> Weights:
        """The row `vector` times the sum over all symbols of A[symbol]."""
        return self.summed().step(vector[None, :], 0).flatten()

    def products(self) -> tuple[Product, Product]:
        """`outflow` and `inflow`, in the form that is fastest when they are called many times."""
        return self.outflow, self.inflow

    def ahead(self, column: Weights) -> Weights:
        """Each matrix times `column`, indexed [symbol, state]."""
        shape, arcs = (self.n_symbols, self.n_states), self.arcs()
        check_cells(shape, "a weight for each label and state")
        flows = self.semiring.times(arcs.weights, column[arcs.targets])
        places = arcs.symbols * self.n_states + arcs.sources
        return self.semiring.sum_by(flows, places, shape[0] * shape[1]).reshape(shape)

    def by_symbol(self, row: Weights, column: Weights) -> Weights:
        """For each symbol, `row` times A[symbol] times `column`."""
        semiring, arcs = self.semiring, self.arcs()
        flows = semiring.times(row[arcs.sources], arcs.weights)
        flows = semiring.times(flows, column[arcs.targets])
        return semiring.sum_by(flows, arcs.symbols, self.n_symbols)

    def shortfall(self) -> tuple[Floats, Indices]:
        """For floats, one minus the sum of each state's arcs, and how many terms that sum has.

        The sum is compensated where the storage allows. Below -1, only the sign is reliable.
        """
        return shortfall_of(self.semiring, self.arcs(), self.n_states)

    def is_deterministic(self) -> bool:
        """Whether no state has two arcs for one symbol."""
        arcs = self.arcs()
        return bool(np.all(np.diff(arcs.sources) | np.diff(arcs.symbols)))

    def has_negative(self) -> bool:
        """Whether some stored weight is known to be negative."""
        return any(self.semiring.negative(weights).any() for weights in self.stored())

    @property
    def implicit(self) -> bool:
        """Whether listing the links would take far more memory than is held."""
        return False

    @abstractmethod
    def summed(self) -> "Storage":
        """One matrix: the sum over all symbols."""

    @abstractmethod
    def transposed(self) -> "Storage":
        """Each matrix transposed, which reverses every arc."""

    @abstractmethod
    def mapped(self, semiring: AnySemiring, function: WeightMap) -> "Storage":
        """`function`, which keeps zeros and products, applied to every array of weights."""

    @abstractmethod
    def restricted(self, keep: Flags) -> "Storage":
        """The matrices on the states that `keep` marks."""

    @abstractmethod
    def scaled(self, left: Weights, right: Weights) -> "Storage":
        """diag(left) A[symbol] diag(right), for vectors that hold no zero."""

    @abstractmethod
    def relabelled(self, symbols: Indices) -> "Storage":
        """Matrix `i` is A[symbols[i]], or zero where that is -1."""


class ArrayStorage(Storage):
    """Matrices in whole arrays, which the dense kernels multiply."""

    transitions: Weights
    """Indexed [matrix, source, target]: one matrix for each symbol, or one that all share."""
    emissions: Weights
    """Indexed [symbol, state]. It has no rows unless the symbols share a matrix."""

    @abstractmethod
    def with_arrays(self, transitions: Weights, emissions: Weights) -> Self:
        """The same form of storage, on other arrays."""

    @abstractmethod
    def with_gap(self) -> Self:
        """The sum of the matrices, followed by the matrices: symbol 0 is then a gap."""

    def as_arrays(self) -> Self:
        return self


def after_their_sum(semiring: AnySemiring, rows: Weights) -> Weights:
    """The sum of `rows`, followed by `rows`."""
    return np.concatenate([semiring.sum(rows, axis=0)[None], rows])


def stepping(operators: Storage) -> Step:
    """A row times a symbol's matrix."""
    return lambda row, symbol: operators.step(row[None, :], symbol)[0]


def stepping_back(operators: Storage) -> Step:
    """A symbol's matrix times a column. Unlike `transposed`, this keeps the storage."""
    only = cache(lambda symbol: operators.relabelled(np.array([symbol])))
    return lambda column, symbol: only(symbol).outflow(column)


def shortfall_of(semiring: AnySemiring, arcs: Arcs, n_states: int) -> tuple[Floats, Indices]:
    """`Storage.shortfall` for a list of arcs."""
    coarse, fine = (
        np.bincount(arcs.sources, half, n_states) for half in halves(arcs.weights, semiring)
    )
    return (1.0 - coarse) - fine, np.bincount(arcs.sources, minlength=n_states)


def check_arcs(count: int) -> None:
    """Refuse a list of arcs that would not fit in memory, with the copies that sorting makes."""
    check_cells((count, len(Arcs._fields)), "the list of arcs", copies=4)


def take_or_zero(semiring: AnySemiring, weights: Weights, indices: Indices) -> Weights:
    """`weights[indices]`, with zeros where an index is -1."""
    shape = (len(indices), *weights.shape[1:])
    check_cells(shape, "the matrices")
    taken = semiring.zeros(shape)
    taken[indices >= 0] = weights[indices[indices >= 0]]
    return taken
