"""The back end for lists of arcs. It works in logs, so it never underflows."""

import math
from functools import cached_property
from typing import NamedTuple, cast

import numpy as np

from automata.alphabet import GAP
from automata.arrays import Codes, Flags, Floats, Indices, Weights, log_sum, offsets_of
from automata.engine.backends.base import (
    MAX_SAMPLED,
    Draws,
    FilterState,
    HiddenStateBackend,
    too_long_to_draw,
)
from automata.engine.corpus.words import Words
from automata.engine.sparse import passes
from automata.engine.sparse.back_off import weigh_paths
from automata.engine.sparse.graph import LOG_SUM, Frontier, Graph, blank_frontier, make_graph
from automata.engine.sparse.sampling import Thresholds, draw_paths, thresholds_of
from automata.engine.threads import for_each
from automata.semirings.base import AnyOrdered
from automata.storage.base import Storage

_NO_ROWS, _NO_WORDS = np.zeros((0, 1)), np.zeros(0)
_CACHED_ARCS, _FEW_WORDS = 20_000, 8  # up to these, the general pass is as fast


class Smoothed(NamedTuple):
    """The states that can occur at each position of a word, with their posterior probabilities."""

    log_prob: float
    positions: Indices
    states: Codes
    posteriors: Floats


def weigh(graph: Graph, mode: int, words: Words, finished: Flags) -> Floats:
    """The weight of each word under `graph`, on all threads."""
    weights, flags = np.empty(len(words)), finished.copy()
    large = graph.backs_off and len(graph.symbols) > _CACHED_ARCS and len(words) > _FEW_WORDS

    def work(run: slice) -> None:
        offsets = words.offsets[run.start : run.stop + 1]
        if large and len(graph.initial) == 1 and not words.has_gaps:
            weigh_paths(graph, mode, words.symbols, offsets, flags[run], weights[run])
            return
        frontier = blank_frontier(graph, 2 * len(graph.final), gaps=words.has_gaps)
        passes.weigh_words(graph, mode, words.symbols, offsets, flags[run], frontier, weights[run])

    for_each(work, words.runs())
    return weights


class SparseBackend(HiddenStateBackend):
    """The weights are those of a stochastic model, or of a block of one."""

    def __init__(
        self, semiring: AnyOrdered, initial: Weights, operators: Storage, final: Weights
    ) -> None:
        self.graph = make_graph(initial, operators, final, semiring.to_logs)
        self.n_symbols = operators.n_symbols
        self.n_states = operators.n_states

    def log_probs(self, words: Words, finished: Flags) -> Floats:
        return weigh(self.graph, LOG_SUM, words, finished)

    def log_prefixes(self, words: Words) -> tuple[Floats, Floats]:
        wholes = np.empty(len(words))
        return self.read(words, np.arange(words.n_positions), wholes=wholes), wholes

    def next_symbols(self, words: Words, positions: Indices) -> tuple[Floats, Floats]:
        rows = np.zeros((len(positions), self.n_symbols + 1))
        return rows, self.read(words, positions, rows)

    def read(
        self, words: Words, positions: Indices, rows: Floats = _NO_ROWS, wholes: Floats = _NO_WORDS
    ) -> Floats:
        """The prefixes' logs at `positions`. `rows` and `wholes` are as in `read_positions`."""
        logs = np.empty(len(positions))
        frontier = self._frontier(gaps=words.has_gaps)
        given = self.graph, words.symbols, words.offsets, positions, frontier
        passes.read_positions(*given, self.taken(), logs, rows, wholes)
        return logs

    def taken(self) -> Indices:
        """The working memory that `add_next_symbols` needs."""
        return np.zeros(self.n_symbols + 1, np.int64)

    def viterbi(self, words: Words, finished: Flags) -> tuple[Floats, Codes]:
        logs, paths = np.empty(len(words)), np.zeros(words.n_positions, np.int32)
        given = self.graph, words.symbols, words.offsets, finished.copy()
        passes.best_paths(*given, self._frontier(gaps=words.has_gaps), logs, paths)
        return logs, paths

    def graphs(self) -> list[tuple[Graph, int]]:
        return [(self.graph, 0)]

    def fill_posteriors(self, words: Words, finished: Flags, rows: Floats, column: int) -> Floats:
        logs, given = np.empty(len(words)), (self.graph, words.symbols, words.offsets, finished)

        def work(run: slice) -> None:
            frontier = self._frontier(gaps=words.has_gaps)
            passes.fill_posteriors(*given, (run.start, run.stop), frontier, rows, column, logs)

        for_each(work, words.runs())
        return logs

    def smooth(self, word: Codes, finished: bool, arc_counts: Floats) -> Smoothed:
        """Run forward and backward over one word that has no gap, adding to `arc_counts`."""
        frontier, starts = passes.trellis(self.graph, LOG_SUM, word, self._frontier(gaps=False))
        posteriors = np.zeros(starts[-1])
        log_prob = passes.smooth(
            self.graph, word, finished, frontier, starts, posteriors, arc_counts
        )
        positions = np.repeat(np.arange(len(word) + 1), np.diff(starts))
        return Smoothed(log_prob, positions, frontier.states[: starts[-1]], posteriors)

    def _frontier(self, *, gaps: bool) -> Frontier:
        return blank_frontier(self.graph, 2 * self.n_states, gaps=gaps)

    def start(self) -> "SparseFilterState":
        return SparseFilterState(self, self.graph.initial_states, self.graph.initial, 0.0)

    def draw(
        self,
        after: FilterState,
        count: int,
        steps: int,
        random: np.random.Generator,
        *,
        stops: bool,
    ) -> Draws:
        logs = cast(Floats, after.log_belief())
        live = np.flatnonzero(logs > -math.inf)  # in an n-gram, one of very many
        belief = np.exp(logs[live])
        starts = live[random.choice(len(live), count, p=belief / belief.sum())].astype(np.int32)
        lengths = np.full(count, -1)
        if stops not in self._thresholds:
            self._thresholds[stops] = thresholds_of(self.graph, stops=stops)
        symbols, states = draw_paths(
            self.graph,
            self._thresholds[stops],
            self.n_symbols,
            starts,
            steps,
            MAX_SAMPLED,
            random,
            lengths,
        )
        if (lengths < 0).any():
            raise too_long_to_draw()
        offsets = offsets_of(lengths)
        return Draws(Words(symbols, offsets), np.insert(states, offsets[:-1], starts))

    @cached_property
    def _thresholds(self) -> dict[bool, Thresholds]:
        return {}


class SparseFilterState(FilterState):
    """The active states of a graph, with the logs of their conditional probabilities."""

    def __init__(self, backend: SparseBackend, states: Codes, logs: Floats, before: float) -> None:
        total = float(log_sum(logs))
        self.backend = backend
        self.states = states
        self.logs = logs - total if total > -math.inf else logs
        self.log_prob = before + total

    def advance(self, symbol: int) -> "SparseFilterState":
        graph, count = self.backend.graph, len(self.states)
        frontier = self._frontier(gaps=symbol == GAP)
        live = slice(count, passes.step_once(graph, frontier, count, symbol))
        states, logs = frontier.states[live].copy(), frontier.values[live].copy()
        return SparseFilterState(self.backend, states, logs, self.log_prob)

    def next_symbol(self) -> Floats:
        backend, count = self.backend, len(self.states)
        row = np.zeros(backend.n_symbols + 1)
        frontier = self._frontier(gaps=backend.graph.backs_off and count > 1)
        passes.predict_next(backend.graph, frontier, 0, count, 0.0, backend.taken(), row)
        return row

    def _frontier(self, *, gaps: bool) -> Frontier:
        count = len(self.states)
        frontier = blank_frontier(self.backend.graph, count + self.backend.n_states, gaps=gaps)
        frontier.states[:count], frontier.values[:count] = self.states, self.logs
        return frontier

    def log_belief(self) -> Floats:
        logs = np.full(self.backend.n_states, -math.inf)
        logs[self.states] = self.logs
        return logs
