"""Matrices stored as a sorted list of arcs. Memory and each product are linear in the arcs."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np

from automata.arrays import Codes, Flags, Indices, Weights, frozen, offsets_of, ranges
from automata.errors import InvalidModel
from automata.limits import MAX_STATES, check_cells, check_limit
from automata.semirings.base import AnySemiring
from automata.semirings.maps import WeightMap
from automata.storage.base import Arcs, Rows, Storage, check_arcs
from automata.storage.dense import Dense

if TYPE_CHECKING:
    from scipy.sparse import csr_array


class Sparse(Storage):
    """Arcs in any order. Parallel arcs are summed and zero weights dropped.

    They are held as rows. The list, which takes twice the memory, is made when it is first read.
    """

    one_weight_per_arc = True

    def __init__(self, semiring: AnySemiring, n_symbols: int, n_states: int, arcs: Arcs) -> None:
        self.semiring = semiring
        self.n_symbols = n_symbols
        self.n_states = n_states
        arcs, distinct = _sorted(arcs, n_symbols, n_states)
        if not distinct:
            first = np.ones(len(arcs.weights), np.bool_)
            first[1:] = (np.diff(arcs.sources) | np.diff(arcs.symbols) | np.diff(arcs.targets)) != 0
            weights = semiring.sum_by(arcs.weights, np.cumsum(first) - 1, int(first.sum()))
            arcs = arcs.take(first)._replace(weights=weights)
        used = semiring.nonzero(arcs.weights)
        arcs = arcs._replace(weights=arcs.weights.copy()) if used.all() else arcs.take(used)
        self._rows = Rows.of(arcs, n_states)

    @classmethod
    def from_rows(cls, semiring: AnySemiring, n_symbols: int, rows: Rows) -> Self:
        """On rows that are already sorted, with no parallel arcs and no zero weight."""
        self = cls.__new__(cls)
        self.semiring, self.n_symbols, self.n_states = semiring, n_symbols, len(rows.starts) - 1
        self._rows = rows.sealed()
        return self

    @cached_property
    def _arcs(self) -> Arcs:
        return Arcs(*map(frozen, self._rows.listed()))

    def __getstate__(self) -> dict[str, object]:
        derived = ("_by_symbol", "_arcs")
        return {name: value for name, value in vars(self).items() if name not in derived}

    def __setstate__(self, state: dict[str, object]) -> None:
        vars(self).update(state)
        # A pickle by release 0.2.0 holds the list.
        self._rows = self._rows.sealed() if "_rows" in state else super().rows()

    def arcs(self) -> Arcs:
        return self._arcs

    def rows(self) -> Rows:
        return self._rows

    def stored(self) -> Iterator[Weights]:
        yield self._rows.weights

    def is_deterministic(self) -> bool:
        starts, symbols, _, _ = self._rows
        repeats = np.zeros(len(symbols) + 1, np.bool_)
        np.equal(symbols[1:], symbols[:-1], out=repeats[1:-1])
        repeats[starts] = False
        return not repeats.any()

    def layout(self) -> Iterator[Indices]:
        yield from self._arcs[:3]

    def matrix(self, symbol: int) -> Weights:
        check_cells((self.n_states, self.n_states), "a dense matrix")
        matrix = self.semiring.zeros((self.n_states, self.n_states))
        chosen = self._with_symbol(symbol)
        matrix[self._arcs.sources[chosen], self._arcs.targets[chosen]] = self._arcs.weights[chosen]
        return matrix

    def dense(self) -> Weights:
        matrices = self._zero_matrices()
        sources, symbols, targets, weights = self._arcs
        matrices[symbols, sources, targets] = weights
        return matrices

    def step(self, rows: Weights, symbol: int) -> Weights:
        arcs, chosen = self._arcs, self._with_symbol(symbol)
        chosen = chosen[np.asarray(self.semiring.nonzero(rows).any(axis=0))[arcs.sources[chosen]]]
        flows = self.semiring.times(rows[:, arcs.sources[chosen]], arcs.weights[chosen])
        return self.semiring.sum_by(flows.T, arcs.targets[chosen], self.n_states).T

    def outflow(self, vector: Weights) -> Weights:
        flows = self.semiring.times(self._arcs.weights, vector[self._arcs.targets])
        return self.semiring.sum_by(flows, self._arcs.sources, self.n_states)

    def summed(self) -> Storage:
        if self.n_symbols == 1:
            return self
        return self._with(self._arcs._replace(symbols=np.zeros_like(self._arcs.symbols)), 1)

    def transposed(self) -> Storage:
        sources, symbols, targets, weights = self._arcs
        return self._with(Arcs(targets, symbols, sources, weights), self.n_symbols)

    def mapped(self, semiring: AnySemiring, function: WeightMap) -> Storage:
        weights = function(self._rows.weights)
        if semiring.nonzero(weights).all():
            return Sparse.from_rows(semiring, self.n_symbols, self._rows._replace(weights=weights))
        return Sparse(semiring, self.n_symbols, self.n_states, self._arcs._replace(weights=weights))

    def restricted(self, keep: Flags) -> Storage:
        return Sparse(self.semiring, self.n_symbols, int(keep.sum()), arcs_among(self._arcs, keep))

    def scaled(self, left: Weights, right: Weights) -> Storage:
        return self._with(scaled_arcs(self.semiring, self._arcs, left, right), self.n_symbols)

    def relabelled(self, symbols: Indices) -> Storage:
        (places,) = np.nonzero(symbols >= 0)
        if np.array_equal(symbols[places], np.arange(self.n_symbols)):  # labels are only added
            rows = self._rows._replace(symbols=places.astype(np.int32)[self._rows.symbols])
            return Sparse.from_rows(self.semiring, len(symbols), rows)
        return self._with(relabelled_arcs(self._arcs, symbols), len(symbols))

    def _with(self, arcs: Arcs, n_symbols: int) -> Storage:
        return Sparse(self.semiring, n_symbols, self.n_states, arcs)

    def _with_symbol(self, symbol: int) -> Indices:
        order, offsets = self._by_symbol
        return order[offsets[symbol] : offsets[symbol + 1]]

    @cached_property
    def _by_symbol(self) -> tuple[Indices, Indices]:
        symbols = self._arcs.symbols
        counts = np.bincount(symbols, minlength=self.n_symbols)
        return np.argsort(symbols, kind="stable"), offsets_of(counts)


def sorted_arcs(arcs: Arcs, n_symbols: int, n_states: int) -> Arcs:
    """A copy of `arcs` sorted by source, symbol and target, after a check of their indices."""
    return Arcs._make(map(np.array, _sorted(arcs, n_symbols, n_states)[0]))


def _sorted(arcs: Arcs, n_symbols: int, n_states: int) -> tuple[Arcs, bool]:
    """`sorted_arcs`, copied only if need be, and whether they are known to be distinct."""
    check_limit(n_states, MAX_STATES, "states")
    sources, symbols, targets = (np.asarray(column, np.int64) for column in arcs[:3])
    columns = {"source": sources, "symbol": symbols, "target": targets}
    for name, column in columns.items():
        if column.shape != arcs.weights.shape:
            raise InvalidModel(f"there are {len(arcs.weights)} weights but {len(column)} {name}s")
        size = n_symbols if name == "symbol" else n_states
        for arc in np.flatnonzero((column < 0) | (column >= size))[:1]:
            raise InvalidModel(f"arc {arc} has {name} {column[arc]}, outside 0 to {size - 1}")
    moves = sources * n_symbols + symbols
    arcs = Arcs(sources, symbols, targets, arcs.weights)
    if int(n_symbols) * int(n_states) ** 2 >= 2**63:
        return arcs.take(np.lexsort((targets, moves))), False
    # One key sorts far faster than two, and in linear time if the arcs come in a few sorted runs.
    keys = moves * n_states + targets
    if (keys[1:] < keys[:-1]).any():
        order = np.argsort(keys, kind="stable")
        arcs, keys = arcs.take(order), keys[order]
    return arcs, not (keys[1:] == keys[:-1]).any()


def packed(semiring: AnySemiring, n_symbols: int, n_states: int, arcs: Arcs) -> Storage:
    """`arcs` in whichever of sparse and dense storage is smaller."""
    return smaller_of(Sparse(semiring, n_symbols, n_states, arcs))


def smaller_of(sparse: Storage) -> Storage:
    """Sparse storage as it is, or its dense form if that is smaller."""
    if len(Arcs._fields) * sum(map(len, sparse.stored())) < sparse.n_symbols * sparse.n_states**2:
        return sparse
    return Dense(sparse.semiring, sparse.dense())


def matrix_of(links: Arcs, size: int) -> "csr_array":
    """The SciPy matrix with these entries."""
    from scipy.sparse import csr_array

    places = links.sources.astype(np.int32), links.targets.astype(np.int32)
    return csr_array((links.weights, places), shape=(size, size))


def joined(pieces: Iterable[Arcs]) -> Arcs:
    """The arcs of one or more lists, in order."""
    return Arcs(*map(np.concatenate, zip(*pieces, strict=True)))


def arcs_among(arcs: Arcs, keep: Flags) -> Arcs:
    """The arcs between marked states, which are renumbered."""
    numbers = np.cumsum(keep) - 1
    sources, symbols, targets, weights = arcs.take(keep[arcs.sources] & keep[arcs.targets])
    return Arcs(numbers[sources], symbols, numbers[targets], weights)


def scaled_arcs(semiring: AnySemiring, arcs: Arcs, left: Weights, right: Weights) -> Arcs:
    """Each weight between the `left` of its source and the `right` of its target."""
    weights = semiring.times(left[arcs.sources], arcs.weights)
    return arcs._replace(weights=semiring.times(weights, right[arcs.targets]))


def relabelled_arcs(arcs: Arcs, symbols: Indices) -> Arcs:
    """A copy, on symbol `i`, of each arc on `symbols[i]`."""
    new, old = matches(symbols, arcs.symbols)
    return arcs.take(old)._replace(symbols=new)


def grouped(keys: Indices | Codes, bound: int) -> tuple[Indices, Indices]:
    """The distinct `keys`, which are below `bound`, in order; and each key's place among them."""
    if bound > 16 * len(keys):
        return np.unique(keys, return_inverse=True)
    present = np.zeros(bound, np.bool_)
    present[keys] = True
    return np.flatnonzero(present), (np.cumsum(present) - 1)[keys]


def matches(left: Indices, right: Indices) -> tuple[Indices, Indices]:
    """Every pair of places at which two arrays hold the same key."""
    order = np.argsort(right, kind="stable")
    keys = right[order]
    starts = np.searchsorted(keys, left)
    counts = np.searchsorted(keys, left, side="right") - starts
    check_arcs(int(counts.sum()))
    return np.repeat(np.arange(len(left)), counts), order[ranges(starts, counts)]
