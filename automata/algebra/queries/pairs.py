"""Sums over paths in the product of a stochastic model and a pattern's automaton.

A value is held for each pair, indexed [pattern state, model state]. Floats are wide and nothing is
subtracted, so every value keeps its relative accuracy. Each block of a mixture is solved alone. Its
matrices are summed over the symbols of each edge of the pattern, and the product is eliminated. A
large back-off block is never listed: it costs a few hundred products for each pattern state.
"""

from collections.abc import Callable, Iterator
from functools import cached_property, partial
from typing import TYPE_CHECKING, cast

import numpy as np

from automata.algebra.queries.patterns import Recogniser
from automata.algebra.totals.state_weights import StateWeights, backward_weights
from automata.alphabet import Alphabet
from automata.arrays import Flags, Floats, Indices, Weights
from automata.graphs.reachability import reachable
from automata.limits import MAX_STATES, check_cells, check_limit
from automata.models.parts import Parts
from automata.semirings.base import AnySemiring, Semifield
from automata.semirings.wide import BITS, WIDE, floats_of, narrowed, wide, widened
from automata.storage.base import Arcs, Storage, check_arcs
from automata.storage.sparse import Sparse, joined, matrix_of

if TYPE_CHECKING:
    from automata.engine.sparse.backoff_sums import NestedArcs

_LISTED_ARCS = 20_000  # a back-off block with fewer is eliminated sooner than it is iterated
_COMPONENT_ARCS = 5_000  # for each pattern state; with more, its components are solved apart
_MOST_SWEEPS = 20_000
_LAST_GAIN = 1e-15


class Pairs:
    """The product of `model` and `pattern`.

    Args:
        model: A stochastic automaton, unless it is `signed`.
        pattern: Over the model's alphabet.
        everywhere: Whether values are needed for pairs that the start does not lead to.
        signed: Whether the model is a multiple of a distribution, in any basis.
    """

    def __init__(
        self, model: Parts, pattern: Recogniser, *, everywhere: bool = False, signed: bool = False
    ) -> None:
        check_limit(len(pattern) * len(model.initial), 4 * MAX_STATES, "pairs of states")
        self.model, self.pattern, self.numbers = model, pattern, wide_semiring(model.semiring)
        self.signed, self.blocks = signed, list[ListedPairs]()
        for block in blocks_of(model):
            kind = _BackOffPairs if keeps_back_off(block.operators) else ListedPairs
            self.blocks.append((_SignedPairs if signed else kind)(block, pattern, everywhere))
        self._spans = [span for part, span in model.operators.blocks() if part.n_states]

    def ends(self) -> Weights:
        """The weight of stopping at once, in a match."""
        final = to_wide(self.model.final, self.model.semiring)
        return np.where(self.pattern.accepting[:, None], final, self.numbers.zeros(()))

    def totals(self, *, stops: bool = True) -> Weights:
        """For each model state, the weight of all that can follow: one, unless it is `signed`."""
        model = self.model
        if not self.signed:
            return self.numbers.full(len(model.initial), self.numbers.one)
        return to_wide(backward_weights(model) if stops else model.final, model.semiring)

    def step(self, values: Weights) -> Weights:
        """The sum of `values` over the moves from each pair."""
        return np.hstack([block.step(own) for block, own in self.split(values)])

    def sums(self, values: Weights, rows: Flags) -> Weights:
        """The sum of `values` along all paths that stay in the marked pattern states."""
        return np.hstack([block.sums(own, rows) for block, own in self.split(values)])

    def chances(self) -> Weights:
        """The probability of ending in a match, for a model that stops."""
        pattern, numbers, ends = self.pattern, self.numbers, self.ends()
        sure = numbers.zeros(ends.shape)
        sure[pattern.accepting & ~pattern.open] = self.totals()
        right = numbers.plus(ends, self.step(sure))
        return np.where(pattern.open[:, None], self.sums(right, pattern.open), sure)

    def chances_by_length(self, length: int) -> Iterator[Weights]:
        """The probability of ending in a match after just 0, 1, … `length` more symbols."""
        yield (values := self.ends())
        for _ in range(length):
            yield (values := self.step(values))

    def total(self, values: Weights) -> Weights:
        """The mean of `values` at the start, in an array of one."""
        initial = to_wide(self.model.initial, self.model.semiring)
        terms = self.numbers.times(initial, values[self.pattern.start])
        return self.numbers.sum_by(terms, np.zeros(len(terms), np.int64), 1)

    def split(self, values: Weights) -> Iterator[tuple["ListedPairs", Weights]]:
        """Each block, with its columns of `values`."""
        return zip(self.blocks, (values[:, span] for span in self._spans), strict=True)


class ListedPairs:
    """One block's pairs. Flat arrays hold them row by row."""

    def __init__(self, block: Parts, pattern: Recogniser, everywhere: bool) -> None:
        self.block, self.pattern, self._everywhere = block, pattern, everywhere
        self._shape = len(pattern), len(block.initial)

    @cached_property
    def reached(self) -> Flags:
        """The pairs that the start leads to; with back-off, also what those fall back to."""
        seeds = np.full(self._shape, self._everywhere)
        seeds[self.pattern.start] |= self.block.semiring.nonzero(self.block.initial)
        return reachable(seeds.ravel(), *self._dependencies())

    def step(self, values: Weights) -> Weights:
        """As `Pairs.step`."""
        semiring, links, flat = self.block.semiring, self._links, values.ravel()
        if semiring.arithmetic:
            return _by_exponent(self._product, flat).reshape(self._shape)
        numbers = wide_semiring(semiring)
        links = links.take(numbers.nonzero(flat)[links.targets])
        flows = numbers.times(to_wide(links.weights, semiring), flat[links.targets])
        return numbers.sum_by(flows, links.sources, len(flat)).reshape(self._shape)

    def sums(self, values: Weights, rows: Flags) -> Weights:
        """As `Pairs.sums`."""
        semiring, links, size = self.block.semiring, self._links, self._shape[1]
        if not semiring.arithmetic or len(links.weights) < _COMPONENT_ARCS * len(rows):
            return self._solved(values, rows, links)
        sums, leaving = WIDE.zeros(self._shape), links.sources // size
        for own in self.pattern.components(rows):
            marked = np.isin(np.arange(len(rows)), own)
            some = links.take(np.flatnonzero(marked[leaving]))
            onward = _by_exponent(matrix_of(some, sums.size).dot, sums.ravel())
            sums[own] = self._solved(WIDE.plus(values.ravel(), onward), marked, some)[own]
        return sums

    def _solved(self, values: Weights, rows: Flags, links: Arcs) -> Weights:
        """`sums` by one elimination. `links` has at least those that leave the marked rows."""
        semiring, flat = self.block.semiring, values.ravel()
        numbers, keep = wide_semiring(semiring), self.reached & np.repeat(rows, self._shape[1])
        keep &= reachable(keep & numbers.nonzero(flat), links.targets, links.sources)
        sums = numbers.zeros(len(flat))
        if keep.any():
            product = self._chain(links, np.tile(self.block.final, len(rows)))
            solver = StateWeights(product, stochastic=True, keep=keep).solver
            if semiring.sums_floats:
                sums[keep] = solver.solve(flat[keep])
            else:
                sums[keep] = solver.lower(solver.solve(solver.lift(flat[keep])))
        return sums.reshape(self._shape)

    def _chain(self, links: Arcs, final: Weights) -> Parts:
        semiring, size = self.block.semiring, len(final)
        return Parts(Alphabet([0]), semiring.zeros(size), Sparse(semiring, 1, size, links), final)

    def _dependencies(self) -> tuple[Indices, Indices]:
        return self._links.sources, self._links.targets

    @cached_property
    def _product(self) -> Callable[[Floats], Floats]:
        return matrix_of(self._links, self._shape[0] * self._shape[1]).dot

    @cached_property
    def _links(self) -> Arcs:
        operators, size, count = self.block.operators, self._shape[1], 0
        none = np.zeros(0, np.int64)
        pieces = [Arcs(none, none, none, operators.semiring.zeros(0))]
        for symbols, sources, targets in self.pattern.edges:
            own = operators.relabelled(symbols).summed().arcs()
            check_arcs(count := count + len(sources) * len(own.weights))
            pieces.append(
                Arcs(
                    (size * sources[:, None] + own.sources).ravel(),
                    np.tile(own.symbols, len(sources)),
                    (size * targets[:, None] + own.targets).ravel(),
                    np.tile(own.weights, len(sources)),
                )
            )
        return joined(pieces)


class _SignedPairs(ListedPairs):
    """Rows need not sum to one, and sums may cancel."""

    def sums(self, values: Weights, rows: Flags) -> Weights:
        semiring, kept = self.block.semiring, np.repeat(rows, self._shape[1])
        final = np.where(kept, from_wide(values.ravel(), semiring), semiring.zeros(()))
        chain = self._chain(self._links.take(kept[self._links.sources]), final)
        return to_wide(backward_weights(chain), semiring).reshape(self._shape)


class _BackOffPairs(ListedPairs):
    """Solved by iteration, a strongly connected component of the pattern at a time."""

    def step(self, values: Weights) -> Weights:
        return _by_exponent(partial(self._arcs.outflow, moves=self.pattern.table), values)

    def sums(self, values: Weights, rows: Flags) -> Weights:
        table, sums = self.pattern.table, WIDE.zeros(self._shape)
        for own in self.pattern.components(rows):
            onward, moves = np.unique(table[own], return_inverse=True)
            outflow = partial(self._arcs.outflow, moves=moves.reshape(len(own), -1))
            found = right = WIDE.plus(values[own], _by_exponent(outflow, sums[onward]))
            if own[0] in onward and right.any():
                if (solved := self._iterated(own, right)) is None:
                    return super().sums(values, rows)
                found = solved
            sums[own] = found
        return sums

    def _iterated(self, own: Indices, right: Weights) -> Weights | None:
        """The sums within one component; None if it is left too rarely for iteration."""
        from automata.graphs.krylov import KrylovSystem

        places = np.full(self._shape[0], len(own))
        places[own] = np.arange(len(own))
        moves, arcs = places[self.pattern.table[own]], self._arcs
        leaving = np.where(moves == len(own), 0, 1)  # to a column of ones; the others to zeros
        exits = arcs.outflow(np.ones((1, self._shape[1])), leaving) + self.block.final
        shape = right.T.shape  # a state's pairs stand together, as a sweep reads them

        def outflow(vector: Floats) -> Floats:
            return arcs.outflow(vector.reshape(right.shape), moves).ravel()

        def swept(vector: Floats) -> Floats:
            return arcs.sweep(vector.reshape(shape), moves).ravel()

        def constant(rows: Floats) -> Floats:
            return arcs.sweep(np.zeros(shape), moves, rows.T).ravel()

        def inflow(vector: Floats) -> Floats:  # only to guess which states are often visited
            rows = map(self.block.operators.inflow, vector.reshape(shape).T)
            return np.column_stack(list(rows)).ravel()

        # A sweep is the step of a chain with the same sums, which needs about half the products.
        system = KrylovSystem(swept, inflow, constant(exits))
        first = _by_exponent(constant, right)
        if (found := system.solve(first[:, None], transposed=False)) is not None:
            return found.reshape(shape).T
        # Zeros, long chains and a vast range all stop that method, and none stops the plain sum.
        total = gain = right.ravel()
        for _ in range(_MOST_SWEEPS):
            total = WIDE.plus(total, gain := _by_exponent(outflow, gain))
            if (floats_of(gain, total.imag) <= _LAST_GAIN * total.real).all():
                return np.asarray(total.reshape(right.shape))
        return None

    def _dependencies(self) -> tuple[Indices, Indices]:
        arcs, (count, size) = self._arcs, self._shape
        check_cells((count, len(arcs.weights) + size), "the arcs of the product", copies=6)
        firsts, backed = size * np.arange(count)[:, None], np.flatnonzero(arcs.fallbacks >= 0)
        onward = size * self.pattern.table[:, arcs.symbols] + arcs.targets
        targets = np.hstack([onward, firsts + arcs.fallbacks[backed]])
        return (firsts + np.append(arcs.sources, backed)).ravel(), targets.ravel()

    @cached_property
    def _arcs(self) -> "NestedArcs":
        from automata.engine.sparse.backoff_sums import nested_arcs

        return nested_arcs(self.block.operators)


def blocks_of(model: Parts) -> list[Parts]:
    """The automata whose sum is `model`, one for each block that has states."""
    return [
        Parts(model.alphabet, model.initial[span], part, model.final[span])
        for part, span in model.operators.blocks()
        if part.n_states
    ]


def wide_semiring(semiring: AnySemiring) -> "Semifield[object]":
    """The semiring in which values are held: floats get an unbounded exponent."""
    return cast("Semifield[object]", WIDE if semiring.sums_floats else semiring)


def to_wide(weights: Weights, semiring: AnySemiring) -> Weights:
    """From `semiring` to `wide_semiring(semiring)`."""
    return widened(weights, semiring) if semiring.sums_floats else weights


def from_wide(values: Weights, semiring: AnySemiring) -> Weights:
    """The inverse of `to_wide`."""
    return narrowed(values, semiring) if semiring.sums_floats else values


def keeps_back_off(operators: Storage) -> bool:
    """Whether the storage backs off, and has so many arcs that they are better not listed."""
    large = operators.implicit or operators.n_states * operators.n_symbols > _LISTED_ARCS
    return large and operators.backs_off


def _by_exponent(product: Callable[[Floats], Floats], values: Weights) -> Weights:
    """A linear map of floats, applied to wide floats: once to those of each exponent."""
    exponents, total = values.imag, None
    for exponent in np.unique(exponents).tolist() if exponents.any() else [0]:
        # The factor keeps the least weight times the least mantissa from underflowing.
        mantissas = np.where(exponents == exponent, values.real * 2.0**BITS, 0)
        image = wide(product(mantissas), exponent - 1)
        total = image if total is None else WIDE.plus(total, image)
    assert total is not None
    return total
