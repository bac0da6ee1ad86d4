"""The back end for dense and factored matrices: scaled passes, redone in logs after underflow."""

import math
from functools import cached_property

import numpy as np

from automata.alphabet import GAP
from automata.arrays import Codes, Flags, Floats, Indices, Weights, log_sum, ranges
from automata.engine.backends.base import Draws, FilterState, HiddenStateBackend
from automata.engine.backends.sparse import SparseBackend, SparseFilterState
from automata.engine.corpus.words import Words
from automata.engine.dense.forward import FINAL, OPEN, DenseModel, Readout
from automata.engine.dense.imputation import fill_gaps
from automata.engine.dense.passes import read_nodes, word_logs
from automata.engine.dense.single_word import fill_posteriors, read_word, step_in_logs
from automata.engine.dense.tables import make_tables, matrices_of, transposed_rows
from automata.engine.dense.viterbi import Decoder
from automata.engine.simd.vectors import Rows
from automata.engine.sparse.graph import Graph
from automata.engine.threads import in_order
from automata.semirings.base import AnyOrdered
from automata.storage.base import ArrayStorage

_NO_BELIEF = np.zeros(0)


class DenseBackend(HiddenStateBackend):
    """The weights are those of a stochastic model, or of a part of one."""

    def __init__(
        self, semiring: AnyOrdered, initial: Weights, operators: ArrayStorage, final: Weights
    ) -> None:
        self.semiring = semiring
        self.initial = initial
        self.operators = operators
        self.final = final
        self.n_symbols = operators.n_symbols
        self.n_states = operators.n_states

    @cached_property
    def tables(self) -> DenseModel:
        """The model as the scaled passes read it."""
        return make_tables(self.semiring, self.initial, self.operators, self.final, stochastic=True)

    @cached_property
    def decoder(self) -> Decoder:
        """The model as the search for best paths reads it."""
        return Decoder(self.semiring, self.initial, self.operators, self.final)

    @cached_property
    def in_logs(self) -> SparseBackend:
        """The same model where nothing can underflow."""
        return SparseBackend(self.semiring, self.initial, self.operators, self.final)

    @cached_property
    def gapped(self) -> "DenseBackend":
        """The back end that reads `Words.shifted`."""
        return DenseBackend(self.semiring, self.initial, self.operators.with_gap(), self.final)

    @cached_property
    def next_table(self) -> Floats:
        """For each state, the probability of each symbol, then its final weight."""
        tables, size = self.tables, self.n_states
        leaving = matrices_of(tables).sum(axis=2)
        if tables.factored:
            leaving = leaving * tables.emissions[:, :size]
        return np.vstack([leaving, tables.vectors[FINAL, :size]]).T

    def log_probs(self, words: Words, finished: Flags) -> Floats:
        if words.has_gaps:
            return self.gapped.log_probs(words.shifted, finished)
        if len(finished) == 1 and self._read_alone(words, ends := np.empty(2), _NO_BELIEF):
            return ends[1:] if finished[0] else ends[:1]
        trie = words.trie_for_one_pass(self.n_states)
        nodes, places = trie.ends
        return self._ending(words, finished, read_nodes(self.tables, trie, nodes), places)

    def log_prefixes(self, words: Words) -> tuple[Floats, Floats]:
        if words.has_gaps:
            return self.gapped.log_prefixes(words.shifted)
        if len(words) == 1:
            logs = np.empty(words.n_positions + 1)
            if self._read_alone(words, logs, _NO_BELIEF):
                return logs[:-1], logs[-1:]
        trie = words.trie_for_one_pass(self.n_states)
        nodes = np.arange(trie.n_nodes)
        readout = read_nodes(self.tables, trie, nodes)
        by_node, untrusted = word_logs(readout, nodes, np.zeros(len(nodes), np.bool_))
        logs = by_node.take(trie.position_nodes)
        if len(untrusted):
            unsafe = np.flatnonzero(np.isnan(logs))
            logs[unsafe] = self.in_logs.read(words, unsafe)
        return logs, self._ending(words, np.ones(len(words), np.bool_), readout, trie.word_nodes)

    def next_symbols(self, words: Words, positions: Indices) -> tuple[Floats, Floats]:
        if words.has_gaps:
            rows, logs = self.gapped.next_symbols(words.shifted, positions)
            return np.ascontiguousarray(rows[:, 1:]), logs
        if len(words.offsets) == 2 and len(positions) == 1 and positions[0] == len(words.symbols):
            ends, belief = np.empty(2), np.empty(self.n_states)
            if self._read_alone(words, ends, belief):
                return belief.dot(self.next_table)[None], ends[:1]
        nodes, places = words.nodes_at(positions)
        readout = read_nodes(self.tables, words.trie, nodes, states=True)
        totals = readout.values[:, OPEN, None]
        rows = (readout.states / np.where(totals > 0, totals, 1))[places] @ self.next_table
        logs, unsafe = word_logs(readout, places, np.zeros(len(places), np.bool_))
        if len(unsafe):
            rows[unsafe], logs[unsafe] = self.in_logs.next_symbols(words, positions[unsafe])
        return rows, logs

    def _ending(self, words: Words, finished: Flags, readout: Readout, places: Indices) -> Floats:
        """Each word's log-probability from the reading at its place, or else from the graph."""
        logs, unsafe = word_logs(readout, places, finished)
        if len(unsafe):
            logs[unsafe] = self.in_logs.log_probs(words.take(unsafe), finished[unsafe])
        return logs

    def _read_alone(self, words: Words, logs: Floats, belief: Floats) -> bool:
        """Whether `read_word` can be trusted with the only word."""
        return not math.isnan(read_word(self.tables, words.symbols, logs, belief))

    def viterbi(self, words: Words, finished: Flags) -> tuple[Floats, Codes]:
        if words.has_gaps:
            return self.gapped.viterbi(words.shifted, finished)
        return self.decoder.best_paths(words, finished)

    def best_emitters(self, words: Words) -> tuple[Floats, Codes]:
        """As `viterbi` for a factored process, without the move after the last symbol."""
        if words.has_gaps:
            return self.gapped.best_emitters(words.shifted)
        return self.decoder.best_emitters(words)

    def graphs(self) -> list[tuple[Graph, int]]:
        return self.in_logs.graphs()

    def fill_posteriors(self, words: Words, finished: Flags, rows: Floats, column: int) -> Floats:
        if words.has_gaps:
            return self.gapped.fill_posteriors(words.shifted, finished, rows, column)
        logs = np.empty(len(finished))
        given = self.tables, self._transposed, words.symbols, words.offsets, finished

        def work(run: slice) -> bool:
            return fill_posteriors(*given, (run.start, run.stop), rows, column, logs)

        if False in list(in_order(work, words.runs())):
            unsafe = np.flatnonzero(np.isnan(logs))
            positions = ranges(words.start_positions[unsafe], words.lengths[unsafe] + 1)
            own, logs[unsafe] = self.in_logs.posteriors(words.take(unsafe), finished[unsafe])
            rows[positions, column : column + self.n_states] = own
        return logs

    def filled(self, words: Words, finished: Flags, random: np.random.Generator) -> Words:
        """`words`, which must be possible, with each gap drawn from its posterior."""
        symbols, chosen = words.symbols - GAP, np.flatnonzero(words.seen_lengths < words.lengths)
        given = self.gapped.tables, self.gapped.n_symbols, symbols, words.offsets
        fill_gaps(*given, finished.copy(), chosen, random)
        return Words(symbols + GAP, words.offsets)

    @cached_property
    def _transposed(self) -> Rows:
        """The matrices as the backward passes read them."""
        return transposed_rows(self.tables)

    def start(self) -> FilterState:
        return _DenseFilterState(self, self.semiring.to_logs(self.initial), 0.0)

    def draw(
        self,
        after: FilterState,
        count: int,
        steps: int,
        random: np.random.Generator,
        *,
        stops: bool,
    ) -> Draws:
        return self.in_logs.draw(after, count, steps, random, stops=stops)


class _DenseFilterState(FilterState):
    """Holds the log of each state's conditional probability."""

    def __init__(self, backend: DenseBackend, logs: Floats, before: float) -> None:
        total = float(log_sum(logs))
        self.backend = backend
        self.logs = logs - total if total > -math.inf else logs
        self.log_prob = before + total

    def advance(self, symbol: int) -> "_DenseFilterState":
        if symbol == GAP:
            after = _DenseFilterState(self.backend.gapped, self.logs, self.log_prob).advance(0)
            return _DenseFilterState(self.backend, after.logs, after.log_prob)
        backend, logs = self.backend, np.empty(len(self.logs))
        if not step_in_logs(backend.tables, self.logs, symbol, logs):
            states = np.flatnonzero(self.logs > -math.inf).astype(np.int32)
            exact = SparseFilterState(backend.in_logs, states, self.logs[states], self.log_prob)
            exact = exact.advance(symbol)
            return _DenseFilterState(backend, exact.log_belief(), exact.log_prob)
        return _DenseFilterState(backend, logs, self.log_prob)

    def next_symbol(self) -> Floats:
        return np.exp(self.logs) @ self.backend.next_table

    def log_belief(self) -> Floats:
        return self.logs
