"""Fits an HMM to the tensor of contexts: a non-negative decomposition whose factors are coupled.

The count of (past u, symbol a, future v) is about the sum over states h of P[u, h] O[a, h]
(T S)[h, v]. Here the factors P and S are not free, but are what the HMM itself gives each past and
each future. O and T take the multiplicative updates for the Kullback-Leibler divergence (Lee and
Seung, 2001), with momentum. Since the contexts partition the positions, the source is a fixed point
of its own moments. An update costs the tensor's entries times the states, and the basis times the
states squared, whatever the number of words.
"""

from typing import NamedTuple, cast

import numpy as np
from scipy.sparse import csr_array

from automata.arrays import Floats, Indices
from automata.engine.dense.tables import padded_rows
from automata.engine.simd.jit import lean_kernel
from automata.engine.simd.vectors import LANES, add, add_product, filled, load, store, times, total
from learning.estimation.parameters import Parameters
from learning.moments.counting import BlockSide
from learning.moments.hankel import Hankel

_MOST_UPDATES = 300
_LEAST_STEP = 1e-4  # squared, in roots of counts, for each parameter
_PSEUDO_COUNT = 0.5  # in each distribution
_TINY = 1e-250


class _Contexts(NamedTuple):
    """One side of the tensor. A context is a word, and the fact that no longer one matches.

    Attributes:
        edged: Which contexts reach the edge of a word.
        longer: For each context, a one at each outcome that would make a longer one.
        steps: From the far ends inwards: the contexts that have a symbol there, and those symbols.
    """

    edged: Indices
    longer: csr_array
    steps: list[tuple[Indices, Indices]]

    @classmethod
    def of(cls, side: BlockSide, edge: int) -> "_Contexts":
        (parents, symbols, depths, _), nodes = side.tree, side.members.copy()
        links = np.ones(len(parents) - 1), (parents[1:], symbols[1:])
        longer = csr_array(links, shape=(len(parents), edge + 1))[nodes]
        edged = np.flatnonzero((nodes > 0) & (symbols[nodes] == edge))
        nodes[edged], steps = parents[nodes[edged]], []
        for depth in range(int(depths[nodes].max()), 0, -1):
            own = np.flatnonzero(depths[nodes] == depth)
            steps.append((own, symbols[nodes[own]]))
            nodes[own] = parents[nodes[own]]
        return cls(edged, longer, steps)

    def beyond(self, outcomes: Floats) -> Floats:
        """For each context, the sum of the rows of `outcomes` that can stand beyond its word."""
        rows = np.maximum(outcomes.sum(axis=0) - self.longer @ outcomes, _TINY)
        rows[self.edged] = outcomes[-1]
        return np.asarray(rows)


class _Entries(NamedTuple):
    """`Shifts`, as the kernel reads them."""

    symbols: Indices
    rows: Indices
    starts: Indices
    columns: Indices
    counts: Floats


class _ContextTensor:
    """The counts of a block of the context series."""

    def __init__(self, hankel: Hankel) -> None:
        sides, self.hankel = cast(tuple[BlockSide, BlockSide], hankel.sides), hankel
        self.pasts, self.futures = (_Contexts.of(own, len(hankel.alphabet)) for own in sides)
        symbols, rows, entries = hankel.shifts
        places = symbols, rows, entries.indptr, entries.indices
        self.entries = _Entries._make([*(own.astype(np.int64) for own in places), entries.data])

    def factors(self, model: Parameters, visits: Floats) -> tuple[Floats, Floats]:
        """P and S transposed, each row in a scale of its own."""
        initial, _, moves, emissions = model
        pasts = self.pasts.beyond(np.vstack([(emissions * visits) @ moves, initial]))
        futures = self.futures.beyond(model.outcomes)
        for own, symbols in self.pasts.steps:
            pasts[own] = _shares(pasts[own] * emissions[symbols]) @ moves
        for own, symbols in self.futures.steps:
            futures[own] = _shares(futures[own]) @ moves.T * emissions[symbols]
        return _shares(pasts), _shares(futures)

    def explained(self, counts: Parameters) -> Parameters:
        """The moments, shared among the states in proportion to what each explains of them."""
        hankel, model = self.hankel, counts.normalised()
        pasts, futures = self.factors(model, counts.visits / counts.initial.sum())
        emissions, right = padded_rows(model.emissions), padded_rows(futures @ model.moves.T)
        by_symbol, by_column, size = np.zeros_like(emissions), np.zeros_like(right), model.n_states
        factors, left = (padded_rows(pasts), emissions, right), np.empty_like(right[:1])
        _share_out(self.entries, factors, left, by_symbol, by_column)
        return Parameters(
            hankel.starts @ _shares(futures * model.initial),
            hankel.ends @ _shares(pasts * model.final),
            model.moves * (by_column[:, :size].T @ futures),
            by_symbol[:, :size],
        )


def coupled(hankel: Hankel, counts: Parameters) -> tuple[Parameters, bool]:
    """The HMM that is reached from the one with these `counts` a word, and whether it settled."""
    tensor, n_words, size = _ContextTensor(hankel), hankel.n_words or 1, counts.n_states
    even, unit = np.full(size, 1 / size), _PSEUDO_COUNT / n_words
    outcomes = np.outer(hankel.outcomes, np.ones(size))
    prior = (even, outcomes[-1], np.tile(even, (size, 1)), outcomes[:-1])
    floor, cuts = unit * _flat(Parameters(*prior)), np.cumsum([part.size for part in counts])[:-1]

    def shaped(roots: Floats) -> Parameters:
        parts = zip(np.split(roots**2 + floor, cuts), counts, strict=True)
        return Parameters(*(part.reshape(like.shape) for part, like in parts))

    # In the roots of the counts, noise is alike in all directions and no count turns negative.
    current = ahead = np.sqrt(_flat(counts))
    run, settled = 0, False
    for _ in range(_MOST_UPDATES):
        following = np.sqrt(_flat(tensor.explained(shaped(ahead))))
        step, motion = following - np.abs(ahead), following - current
        run = run + 1 if step @ motion > 0 else 0
        current, ahead = following, following + run / (run + 3) * motion
        if settled := bool(n_words * (step @ step) <= _LEAST_STEP * size):
            break
    return shaped(current).normalised(), settled


def _flat(parameters: Parameters) -> Floats:
    return np.concatenate([part.ravel() for part in parameters])


def _shares(rows: Floats) -> Floats:
    return np.asarray(rows * (1 / (rows @ np.ones((rows.shape[1], 1)) + _TINY)))


@lean_kernel
def _share_out(
    entries: _Entries,
    factors: tuple[Floats, Floats, Floats],
    left: Floats,
    by_symbol: Floats,
    by_column: Floats,
) -> None:
    """Add each state's share of each count to `by_symbol`, and without `right` to `by_column`."""
    (pasts, emissions, right), width = factors, left.shape[1]
    for pair in range(len(entries.rows)):
        row, symbol = entries.rows[pair], entries.symbols[pair]
        for at in range(0, width, LANES):
            store(times(load(pasts, row, at), load(emissions, symbol, at)), left, 0, at)
        for entry in range(entries.starts[pair], entries.starts[pair + 1]):
            column, sums = entries.columns[entry], filled(1, 0.0)
            for at in range(0, width, LANES):
                sums = add_product(sums, load(left, 0, at), load(right, column, at))
            ratio = entries.counts[entry] / (total(sums) + _TINY)
            for at in range(0, width, LANES):
                share, emitted = times(load(left, 0, at), ratio), load(by_symbol, symbol, at)
                store(add(load(by_column, column, at), share), by_column, column, at)
                store(add_product(emitted, share, load(right, column, at)), by_symbol, symbol, at)
