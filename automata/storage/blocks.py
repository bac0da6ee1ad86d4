"""Block-diagonal matrices, as in a sum or a mixture of models. Costs add up over the blocks."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from automata.arrays import Flags, Floats, Indices, Weights, offsets_of
from automata.errors import InvalidModel
from automata.limits import check_cells
from automata.semirings.base import AnySemiring
from automata.semirings.maps import WeightMap
from automata.storage.base import Arcs, ArrayStorage, Product, Rows, Storage, check_arcs
from automata.storage.dense import Dense
from automata.storage.factored import Factored
from automata.storage.sparse import joined

_MOST_CELLS_PER_ENTRY = 16  # blocks that fill one entry in so many are worth merging


class Blocks(Storage):
    """One or more parts side by side, each in its own storage. Nested blocks are flattened."""

    block_diagonal = True
    parts: tuple[Storage, ...]

    def __init__(self, parts: Sequence[Storage]) -> None:
        if len({(part.semiring, part.n_symbols) for part in parts}) != 1:
            raise InvalidModel("blocks need at least one part, with one semiring and one alphabet")
        self.parts = tuple(inner for part in parts for inner, _ in part.blocks())
        self.semiring = parts[0].semiring
        self.n_symbols = parts[0].n_symbols
        offsets = offsets_of(np.array([part.n_states for part in self.parts])).tolist()
        self.n_states = offsets[-1]
        self.spans = tuple(slice(start, stop) for start, stop in pairwise(offsets))

    def blocks(self) -> list[tuple[Storage, slice]]:
        return list(zip(self.parts, self.spans, strict=True))

    def as_arrays(self) -> ArrayStorage | None:
        filled = sum(part.n_states**2 for part in self.parts)
        if _MOST_CELLS_PER_ENTRY * filled < self.n_states**2 or not all(
            own.as_arrays() for own in self.parts
        ):
            return None
        return self.as_factored() or Dense(self.semiring, self.dense())

    def as_factored(self) -> ArrayStorage | None:
        parts = [own for part in self.parts if (own := part.as_factored())]
        if len(parts) < len(self.parts):
            return None
        transition = Blocks([Dense(self.semiring, part.transitions) for part in parts]).matrix(0)
        return Factored(self.semiring, np.hstack([part.emissions for part in parts]), transition)

    def for_many_steps(self) -> Storage:
        return Blocks([part.for_many_steps() for part in self.parts])

    def matrix(self, symbol: int) -> Weights:
        check_cells((self.n_states, self.n_states), "a dense matrix")
        matrix = self.semiring.zeros((self.n_states, self.n_states))
        for part, span in self.blocks():
            matrix[span, span] = part.matrix(symbol)
        return matrix

    def dense(self) -> Weights:
        matrices = self._zero_matrices()
        for part, span in self.blocks():
            matrices[:, span, span] = part.dense()
        return matrices

    def stored(self) -> Iterator[Weights]:
        for part in self.parts:
            yield from part.stored()

    def layout(self) -> Iterator[Indices]:
        for part in self.parts:
            yield np.array(part.n_states)
            yield from part.layout()

    def step(self, rows: Weights, symbol: int) -> Weights:
        return np.hstack([part.step(rows[:, span], symbol) for part, span in self.blocks()])

    def outflow(self, vector: Weights) -> Weights:
        return np.concatenate([part.outflow(vector[span]) for part, span in self.blocks()])

    def arcs(self) -> Arcs:
        shifted: list[Arcs] = []
        count = 0
        for part, span in self.blocks():
            sources, symbols, targets, weights = part.arcs()
            check_arcs(count := count + len(weights))
            shifted.append(Arcs(sources + span.start, symbols, targets + span.start, weights))
        return joined(shifted)

    def rows(self) -> Rows:
        shifted: list[Rows] = []
        count = 0
        for part, span in self.blocks():
            starts, symbols, targets, weights = part.rows()
            starts = starts[bool(shifted) :] + count
            check_arcs(count := count + len(weights))
            shifted.append(Rows(starts, symbols, targets + span.start, weights))
        return Rows._make(map(np.concatenate, zip(*shifted, strict=True))).sealed()

    def links(self) -> tuple[Indices, Indices]:
        return self._shifted([part.links() for part in self.parts])

    def dependencies(self) -> tuple[Indices, Indices]:
        return self._shifted([part.dependencies() for part in self.parts])

    def _shifted(self, pairs: list[tuple[Indices, Indices]]) -> tuple[Indices, Indices]:
        sources, targets = np.hstack(
            [np.array(pair) + span.start for pair, span in zip(pairs, self.spans, strict=True)]
        )
        return sources, targets

    def inflow(self, vector: Weights) -> Weights:
        return np.concatenate([part.inflow(vector[span]) for part, span in self.blocks()])

    def ahead(self, column: Weights) -> Weights:
        return np.hstack([part.ahead(column[span]) for part, span in self.blocks()])

    def by_symbol(self, row: Weights, column: Weights) -> Weights:
        flows = [part.by_symbol(row[span], column[span]) for part, span in self.blocks()]
        return self.semiring.sum(np.stack(flows), axis=0)

    def products(self) -> tuple[Product, Product]:
        def blockwise(products: tuple[Product, ...]) -> Product:
            placed = list(zip(products, self.blocks(), strict=True))
            return lambda vector: np.concatenate([own(vector[span]) for own, (_, span) in placed])

        outflows, inflows = zip(*(part.products() for part in self.parts), strict=True)
        return blockwise(outflows), blockwise(inflows)

    def shortfall(self) -> tuple[Floats, Indices]:
        rests, terms = zip(*(part.shortfall() for part in self.parts), strict=True)
        return np.concatenate(rests), np.concatenate(terms)

    def is_deterministic(self) -> bool:
        return all(part.is_deterministic() for part in self.parts)

    @property
    def implicit(self) -> bool:
        return any(part.implicit for part in self.parts)

    def summed(self) -> Storage:
        return Blocks([part.summed() for part in self.parts])

    def transposed(self) -> Storage:
        # The transpose of a factored part is dense.
        cells = sum(part.n_states**2 for part in self.parts if part.factored)
        check_cells((self.n_symbols, cells), "the reversed matrices")
        return Blocks([part.transposed() for part in self.parts])

    def mapped(self, semiring: AnySemiring, function: WeightMap) -> Storage:
        return Blocks([part.mapped(semiring, function) for part in self.parts])

    def restricted(self, keep: Flags) -> Storage:
        parts = [
            part if keep[span].all() else part.restricted(keep[span])
            for part, span in self.blocks()
        ]
        return side_by_side(parts)

    def scaled(self, left: Weights, right: Weights) -> Storage:
        return Blocks([part.scaled(left[span], right[span]) for part, span in self.blocks()])

    def relabelled(self, symbols: Indices) -> Storage:
        return Blocks([part.relabelled(symbols) for part in self.parts])


def side_by_side(parts: Sequence[Storage]) -> Storage:
    """`Blocks` of the parts that have states, or the only such part itself."""
    used = [part for part in parts if part.n_states] or parts[:1]
    return used[0] if len(used) == 1 else Blocks(used)
