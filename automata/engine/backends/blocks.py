"""The back end for a block-diagonal model: each block runs and is scaled on its own."""

import math
from collections.abc import Sequence
from functools import reduce
from typing import cast

import numpy as np

from automata.arrays import Codes, Flags, Floats, Indices, log_sum, offsets_of, ranges
from automata.engine.backends.base import Draws, FilterState, HiddenStateBackend
from automata.engine.corpus.words import Words
from automata.engine.simd.jit import inlined, lean_kernel
from automata.engine.sparse.graph import LOG_SUM, Graph, combine


class BlockBackend(HiddenStateBackend):
    """The sum of `parts`, whose states follow one another."""

    def __init__(self, parts: Sequence[HiddenStateBackend]) -> None:
        self.parts = parts
        self.firsts = offsets_of(np.array([part.n_states for part in parts]))
        self.n_states = int(self.firsts[-1])
        self.n_symbols = parts[0].n_symbols

    def log_probs(self, words: Words, finished: Flags) -> Floats:
        return reduce(np.logaddexp, (part.log_probs(words, finished) for part in self.parts))

    def log_prefixes(self, words: Words) -> tuple[Floats, Floats]:
        prefixes, wholes = self.parts[0].log_prefixes(words)
        for part in self.parts[1:]:
            own = part.log_prefixes(words)
            prefixes, wholes = np.logaddexp(prefixes, own[0]), np.logaddexp(wholes, own[1])
        return prefixes, wholes

    def next_symbols(self, words: Words, positions: Indices) -> tuple[Floats, Floats]:
        mixed, total = self.parts[0].next_symbols(words, positions)
        for part in self.parts[1:]:
            _mix(mixed, total, *part.next_symbols(words, positions))
        return mixed, total

    def viterbi(self, words: Words, finished: Flags) -> tuple[Floats, Codes]:
        best, paths = np.full(len(words), -math.inf), np.zeros(words.n_positions, np.int32)
        for first, part in zip(self.firsts, self.parts, strict=False):
            logs, own = part.viterbi(words, finished)
            better = np.repeat(logs > best, words.lengths + 1)
            paths[better] = own[better] + first
            best = np.maximum(best, logs)
        return best, paths

    def graphs(self) -> list[tuple[Graph, int]]:
        placed = zip(self.parts, self.firsts.tolist(), strict=False)
        return [(graph, first + own) for part, first in placed for graph, own in part.graphs()]

    def fill_posteriors(self, words: Words, finished: Flags, rows: Floats, column: int) -> Floats:
        logs, totals = np.empty((len(self.parts), len(words))), np.empty(len(words))
        columns = self.firsts + column
        for index, (part, own) in enumerate(zip(self.parts, columns.tolist(), strict=False)):
            logs[index] = part.fill_posteriors(words, finished, rows, own)
        _weigh_blocks(rows, words.offsets, columns, logs, totals)
        return totals

    def start(self) -> FilterState:
        return _BlockFilterState(self, [part.start() for part in self.parts])

    def draw(
        self,
        after: FilterState,
        count: int,
        steps: int,
        random: np.random.Generator,
        *,
        stops: bool,
    ) -> Draws:
        state = cast(_BlockFilterState, after)
        chosen = random.choice(len(self.parts), count, p=state.shares / state.shares.sum())
        symbols, states = [np.zeros(0, np.int32)], [np.zeros(0, np.int32)]
        lengths = np.zeros(count, np.int64)
        for index in np.unique(chosen).tolist():
            own = chosen == index
            part, start = self.parts[index], state.filters[index]
            draws = part.draw(start, int(own.sum()), steps, random, stops=stops)
            symbols.append(draws.words.symbols)
            states.append(draws.states + int(self.firsts[index]))
            lengths[own] = draws.words.lengths
        grouped = np.argsort(chosen, kind="stable")
        back = np.argsort(grouped)
        words = Words(np.concatenate(symbols), offsets_of(lengths[grouped]))
        positions = ranges(words.offsets[back] + back, lengths + 1)
        return Draws(words.take(back), np.concatenate(states)[positions])


@lean_kernel
def _mix(mixed: Floats, totals: Floats, rows: Floats, logs: Floats) -> None:
    """Average `rows` into `mixed`. Each row weighs the exponential of its entry in the logs."""
    for row in range(len(mixed)):
        total = combine(LOG_SUM, totals[row], logs[row])
        old, new = _share(totals[row], total), _share(logs[row], total)
        for column in range(mixed.shape[1]):
            mixed[row, column] = old * mixed[row, column] + new * rows[row, column]
        totals[row] = total


@lean_kernel
def _weigh_blocks(
    rows: Floats, offsets: Indices, columns: Indices, logs: Floats, totals: Floats
) -> None:
    """Multiply each block's posteriors by its share of the word, and fill in the words' logs."""
    for word in range(len(totals)):
        totals[word] = -math.inf
        for part in range(len(logs)):
            totals[word] = combine(LOG_SUM, totals[word], logs[part, word])
        for part in range(len(logs)):
            share = _share(logs[part, word], totals[word])
            for row in range(offsets[word] + word, offsets[word + 1] + word + 1):
                own = rows[row, columns[part] : columns[part + 1]]
                for state in range(len(own)):
                    own[state] *= share


@inlined
def _share(log: float, total: float) -> float:
    return math.exp(log - total) if total > -math.inf else 0.0


class _BlockFilterState(FilterState):
    def __init__(self, backend: BlockBackend, filters: list[FilterState]) -> None:
        logs = [state.log_prob for state in filters]
        self.backend = backend
        self.filters = filters
        self.log_prob = float(log_sum(np.array(logs)))
        self.shares = np.array([_share(log, self.log_prob) for log in logs])

    def advance(self, symbol: int) -> FilterState:
        return _BlockFilterState(self.backend, [state.advance(symbol) for state in self.filters])

    def next_symbol(self) -> Floats:
        return np.asarray(self.shares @ np.array([own.next_symbol() for own in self.filters]))

    def log_belief(self) -> Floats:
        logs = [cast(Floats, own.log_belief()) + own.log_prob for own in self.filters]
        return np.concatenate(logs) - self.log_prob
