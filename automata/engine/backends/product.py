"""The back end for the pushed product of a model's arrays with a deterministic automaton.

Along a word the scales cancel but for the last, so a prefix weighs the model's own forward vector
times the scales of the automaton's state. Scoring, predicting and drawing thus cost about what the
model's own do. Gaps, hidden paths and what may have underflowed go to the listed arcs.
"""

import math
from collections.abc import Callable
from functools import cached_property
from typing import cast

import numpy as np

from automata.alphabet import GAP
from automata.arrays import Codes, Flags, Floats, Indices, log_of, log_sum, offsets_of
from automata.engine.backends.base import (
    MAX_SAMPLED,
    Draws,
    FilterState,
    HiddenStateBackend,
    too_long_to_draw,
)
from automata.engine.backends.dense import DenseBackend
from automata.engine.backends.sparse import SparseBackend, SparseFilterState
from automata.engine.corpus.words import Words
from automata.engine.dense.forward import LOG_TWO, OPEN, STOPPED
from automata.engine.dense.passes import read_nodes
from automata.engine.simd.jit import kernel, lean_kernel
from automata.engine.sparse.graph import Graph
from automata.engine.sparse.sampling import search_sums
from automata.semirings.base import AnyOrdered
from automata.storage.base import ProductFactors

_LEAST_SHARE = 1e-150  # of a forward vector's sum; a smaller weight may be mostly underflow
_CHUNK_CELLS = 1 << 23
_CHUNK_DRAWS = 1 << 16
_END, _ANY = -2, -1  # the columns of a reading that follow the symbols'


class ProductBackend(HiddenStateBackend):
    """A state of the automaton is called a row, and the initial weights lie in only one.

    `listed` makes a back end for the same model, and is called only if that is needed.
    """

    def __init__(
        self,
        initial: Floats,
        factors: ProductFactors,
        final: Floats,
        listed: Callable[[], DenseBackend | SparseBackend],
    ) -> None:
        self.factors, self._make_listed = factors, listed
        self.n_symbols, self.n_states = factors.arrays.n_symbols, len(initial)
        self.rows, self.states = np.nonzero(factors.scales)
        self._start = int(self.rows[initial.argmax()])
        self.log_units = (factors.exponents - factors.exponents[self._start]) * LOG_TWO
        self._final, starts = np.zeros((2, *factors.scales.shape))
        self._final[self.rows, self.states] = final
        starts[self.rows, self.states] = initial / factors.scales[self.rows, self.states]
        # With these final weights, the pass says whether so small a share can be trusted.
        least, arrays = np.full(starts.shape[1], _LEAST_SHARE), factors.arrays
        self._inner = DenseBackend(
            cast(AnyOrdered, arrays.semiring), starts[self._start], arrays, least
        )

    @cached_property
    def listed(self) -> DenseBackend | SparseBackend:
        """The back end that reads the arcs."""
        return self._make_listed()

    @cached_property
    def columns(self) -> Floats:
        """For each row and model state, the scaled weight of each symbol, the end, and anything."""
        arrays, table, scales, _ = self.factors
        columns, rows = np.empty((*scales.shape, self.n_symbols + 2)), np.arange(len(table))
        for symbol, moves in enumerate(table.T):
            columns[..., symbol] = self.factors.onward(rows, moves) @ arrays.matrix(symbol).T
        columns[..., _END], columns[..., _ANY] = self._final * scales, scales
        columns[scales == 0] = 0
        return columns

    def log_probs(self, words: Words, finished: Flags) -> Floats:
        _, both = self._read(words, words.end_positions, with_symbols=False)
        logs = np.where(finished, both[:, _END], both[:, _ANY])
        if len(unsafe := np.flatnonzero(np.isnan(logs))):
            logs[unsafe] = self.listed.log_probs(words.take(unsafe), finished[unsafe])
        return logs

    def log_prefixes(self, words: Words) -> tuple[Floats, Floats]:
        _, both = self._read(words, np.arange(words.n_positions), with_symbols=False)
        logs, wholes = both[:, _ANY].copy(), both[words.end_positions, _END]
        if len(words):
            unsafe = np.isnan(np.add.reduceat(logs, words.start_positions) + wholes)
            if unsafe.any():
                found = self.listed.log_prefixes(words.take(np.flatnonzero(unsafe)))
                logs[np.repeat(unsafe, words.lengths + 1)], wholes[unsafe] = found
        return logs, wholes

    def next_symbols(self, words: Words, positions: Indices) -> tuple[Floats, Floats]:
        weights, both = self._read(words, positions, with_symbols=True)
        totals, logs = weights[:, _ANY:], both[:, _ANY].copy()
        shares = weights[:, :_ANY] / np.where(totals > 0, totals, 1)
        if len(unsafe := np.flatnonzero(np.isnan(logs))):
            owners = np.searchsorted(words.end_positions, positions[unsafe])
            chosen, places = np.unique(owners, return_inverse=True)
            some = words.take(chosen)
            own = positions[unsafe] - words.start_positions[owners] + some.start_positions[places]
            shares[unsafe], logs[unsafe] = self.listed.next_symbols(some, own)
        return shares, logs

    def _read(
        self, words: Words, positions: Indices, *, with_symbols: bool
    ) -> tuple[Floats, Floats]:
        """The columns' weights at each position, and the logs of the last two: NaN if in doubt."""
        columns = self.columns if with_symbols else self.columns[..., _END:]
        weights, logs = np.empty((len(positions), columns.shape[2])), np.empty((len(positions), 2))
        whole = Words(words.symbols.clip(0), words.offsets) if words.has_gaps else words
        most, ends = max(1, _CHUNK_CELLS // sum(columns.shape[1:])), words.end_positions
        for first in range(0, len(positions), most):
            own = positions[run := slice(first, first + most)]
            low, high = np.searchsorted(ends, own[[0, -1]]).tolist()
            some, base = whole.stretch(low, high + 1), words.offsets[low] + low
            weights[run], logs[run] = self._read_at_once(some, own - base, columns)
        if words.has_gaps:
            logs[(words.seen_lengths < words.lengths)[np.searchsorted(ends, positions)]] = np.nan
        return weights, logs

    def _read_at_once(
        self, words: Words, positions: Indices, columns: Floats
    ) -> tuple[Floats, Floats]:
        nodes, places = words.nodes_at(positions)
        readout = read_nodes(self._inner.tables, words.trie, nodes, states=True)
        visited, rows = np.empty(words.n_positions, np.int32), np.empty(len(nodes), np.int32)
        _visit(self.factors.table, self._start, words.symbols, words.offsets, visited)
        rows[places] = visited[positions]
        weights = np.empty((len(nodes), columns.shape[2]))
        for row in np.unique(rows).tolist():
            own = np.flatnonzero(rows == row)
            weights[own] = readout.states[own] @ columns[row]
        last = weights[:, _END:]
        logs = log_of(last) + (readout.exponents * LOG_TWO + self.log_units[rows])[:, None]
        doubted = last < _LEAST_SHARE * readout.values[:, OPEN, None]
        doubted |= ~readout.trusted[:, STOPPED, None]
        live = np.column_stack([self._final.any(axis=1), self.factors.scales.any(axis=1)])
        logs[doubted & live[rows]] = np.nan
        return weights[places], logs[places]

    def viterbi(self, words: Words, finished: Flags) -> tuple[Floats, Codes]:
        return self.listed.viterbi(words, finished)

    def graphs(self) -> list[tuple[Graph, int]]:
        return self.listed.graphs()

    def fill_posteriors(self, words: Words, finished: Flags, rows: Floats, column: int) -> Floats:
        return self.listed.fill_posteriors(words, finished, rows, column)

    def start(self) -> FilterState:
        return _ProductFilterState(self, self._start, self._inner.start())

    def draw(
        self,
        after: FilterState,
        count: int,
        steps: int,
        random: np.random.Generator,
        *,
        stops: bool,
    ) -> Draws:
        belief = np.exp(cast(Floats, after.log_belief()))
        starts = random.choice(len(belief), count, p=belief / belief.sum()).astype(np.int32)
        walks = np.column_stack([self.rows[starts], self.states[starts], np.zeros(count, np.int64)])
        given = self.factors.table, self.factors.scales, *self._thresholds, self.n_symbols + stops
        pieces, word = list[Codes](), 0
        while word < count or not pieces:
            drawn = np.empty((2, _CHUNK_DRAWS), np.int32)
            word, size = _draw(*given, steps, random, walks, word, drawn)
            if len(pieces) * _CHUNK_DRAWS + size > MAX_SAMPLED:
                raise too_long_to_draw()
            pieces.append(drawn[:, :size])
        (symbols, states), offsets = np.hstack(pieces), offsets_of(walks[:, 2])
        return Draws(Words(symbols, offsets), np.insert(states, offsets[:-1], starts))

    @cached_property
    def _thresholds(self) -> tuple[Floats, Floats, Indices]:
        transitions = np.array(self.factors.arrays.transitions, order="C")
        return self.columns[..., :_ANY].cumsum(axis=2), transitions, self.factors.numbers()


class _ProductFilterState(FilterState):
    def __init__(self, backend: ProductBackend, row: int, inner: FilterState) -> None:
        self.backend, self.row, self.inner = backend, row, inner
        scales = backend.factors.scales[row]
        self.kept = np.flatnonzero(scales)
        logs = cast(Floats, inner.log_belief()) + log_of(scales)
        total = float(log_sum(logs))
        self.logs = logs[self.kept] - (total if total > -math.inf else 0)
        self.log_prob = inner.log_prob + total + float(backend.log_units[row])

    def advance(self, symbol: int) -> FilterState:
        if symbol == GAP:
            listed, logs = self.backend.listed, self.log_belief()
            graph = listed.in_logs if isinstance(listed, DenseBackend) else listed
            states = np.flatnonzero(logs > -math.inf).astype(np.int32)
            return SparseFilterState(graph, states, logs[states], self.log_prob).advance(GAP)
        row = int(self.backend.factors.table[self.row, symbol])
        return _ProductFilterState(self.backend, row, self.inner.advance(symbol))

    def next_symbol(self) -> Floats:
        columns = self.backend.columns[self.row, self.kept]
        return np.asarray((np.exp(self.logs) / columns[:, _ANY]) @ columns[:, :_ANY])

    def log_belief(self) -> Floats:
        logs = np.full(self.backend.n_states, -math.inf)
        logs[self.backend.rows == self.row] = self.logs
        return logs


@lean_kernel
def _visit(table: Indices, start: int, symbols: Codes, offsets: Indices, rows: Codes) -> None:
    """The automaton's state at every position."""
    for word in range(len(offsets) - 1):
        row = rows[offsets[word] + word] = start
        for place in range(offsets[word], offsets[word + 1]):
            row = rows[place + word + 1] = table[row, symbols[place]]


@kernel
def _draw(
    table: Indices,
    scales: Floats,
    thresholds: Floats,
    transitions: Floats,
    numbers: Indices,
    n_outcomes: int,
    steps: int,
    random: np.random.Generator,
    walks: Indices,
    first: int,
    drawn: Codes,
) -> tuple[int, int]:
    """Go on with each walk (row, state, length) from the `first`, until `drawn` is full.

    Returns the walk to resume, and how many symbols and states were drawn.
    """
    count, sums = 0, np.empty(scales.shape[1])
    for word in range(first, len(walks)):
        row, state, length = walks[word, 0], walks[word, 1], walks[word, 2]
        while length < steps:
            if count == drawn.shape[1]:
                return word, count
            outcomes = thresholds[row, state, :n_outcomes]
            symbol = search_sums(outcomes, random.random() * outcomes[-1])
            if symbol >= table.shape[1]:
                break
            # A factored model's emission is the same for every target.
            row, moves = table[row, symbol], transitions[min(symbol, len(transitions) - 1), state]
            total = 0.0
            for target in range(len(sums)):
                total += moves[target] * scales[row, target]
                sums[target] = total
            state, length = search_sums(sums, random.random() * total), length + 1
            walks[word, 0], walks[word, 1], walks[word, 2] = row, state, length
            drawn[0, count], drawn[1, count] = symbol, numbers[row, state]
            count += 1
    return len(walks), count
