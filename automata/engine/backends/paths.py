"""The k best state paths of a word, and paths drawn from its posterior.

Both run forward once, over the active states of each block. Drawing is forward filtering, backward
sampling. The best paths come from the serial list Viterbi algorithm (Seshadri and Sundberg, 1994):
each is an earlier one with one more sidetrack. A path costs a walk back through the word.
"""

import heapq
import math
from collections.abc import Iterator
from itertools import islice

import numpy as np

from automata.alphabet import GAP
from automata.arrays import Codes, Floats, Indices, log_sum
from automata.engine.backends.base import HiddenStateBackend
from automata.engine.sparse.backtracking import fill_sidetracks, sample_backwards
from automata.engine.sparse.graph import LOG_BEST, LOG_SUM, Graph, blank_frontier
from automata.engine.sparse.passes import trellis
from automata.errors import ImpossibleWord
from automata.limits import check_cells


def best_paths(
    backend: HiddenStateBackend, word: Codes, count: int, *, moves_last: bool
) -> list[tuple[float, list[int]]]:
    """Up to `count` paths with their log-weights, best first."""
    each = [own.best(count) for own in _trellises(backend, LOG_BEST, word, moves_last)]
    return list(islice(heapq.merge(*each, key=lambda found: -found[0]), count))


def posterior_paths(
    backend: HiddenStateBackend,
    word: Codes,
    count: int,
    random: np.random.Generator,
    *,
    moves_last: bool,
) -> Indices:
    """A row of states for each of `count` paths."""
    blocks = _trellises(backend, LOG_SUM, word, moves_last)
    logs = np.concatenate([own.ending for own in blocks])
    if (total := log_sum(logs)) == -math.inf:
        raise ImpossibleWord("the word has probability zero, so it has no paths to draw", 0)
    check_cells((count, len(word) + 1), "the paths", copies=4)
    shares, states = np.exp(logs - total), np.concatenate([own.last_states for own in blocks])
    return _drawn(blocks, random.choice(states, count, p=shares / shares.sum()), random)


def paths_to(
    backend: HiddenStateBackend, prefix: Codes, ends: Codes, random: np.random.Generator
) -> Indices:
    """For each of the states `ends`, a random path that leads to it through `prefix`."""
    return _drawn(_trellises(backend, LOG_SUM, prefix, moves_last=True), ends, random)


class _Trellis:
    """One block's active states at each position. Its states are numbered from `first`."""

    def __init__(self, graph: Graph, first: int, mode: int, word: Codes, moves_last: bool) -> None:
        self.graph, self.first = graph, first
        self.word = word if moves_last else word[:-1]
        blank = blank_frontier(graph, 2 * len(graph.final), gaps=GAP in word)
        self.frontier, self.starts = trellis(graph, mode, self.word, blank)
        self.last_places = np.arange(*self.starts[-2:])
        states = self.frontier.states[self.last_places]
        self.last_states = states + first
        self.ending: Floats = self.frontier.values[self.last_places] + graph.final[states]
        if not moves_last and word[-1] != GAP:
            self.ending += graph.emissions[word[-1], states]

    def best(self, count: int) -> Iterator[tuple[float, list[int]]]:
        # A candidate reaches a place by the best way there, and goes on as its parent does.
        found = [np.zeros(len(self.word) + 1, np.int64)]
        logs, places, parents = self.ending, self.last_places, 0 * self.last_places
        for left in range(count, 0, -1):
            kept = np.argsort(-logs, kind="stable")[: min(left, int((logs > -math.inf).sum()))]
            if not len(kept):
                return
            check_cells((len(found), len(self.starts)), "the paths", copies=4)
            best, rest = kept[0], kept[1:]
            path, log = found[parents[best]].copy(), float(logs[best])
            position = int(np.searchsorted(self.starts, places[best], side="right")) - 1
            path[position], losses = places[best], np.empty(self.starts[position])
            given = self.graph, self.word, self.frontier, self.starts
            fill_sidetracks(*given, path[: position + 1], losses)
            yield log, (self.frontier.states[path] + self.first).tolist()
            worst = logs[rest[-1]] if 0 < len(rest) == left - 1 else -math.inf
            sidetracks = np.flatnonzero(log + losses > worst)
            logs = np.append(logs[rest], log + losses[sidetracks])
            places = np.append(places[rest], sidetracks)
            parents = np.append(parents[rest], np.full(len(sidetracks), len(found)))
            found.append(path)

    def draw(self, ends: Codes, random: np.random.Generator) -> Indices:
        order = np.argsort(self.last_states)
        paths = np.empty((len(ends), len(self.word) + 1), np.int64)
        paths[:, -1] = self.last_places[order[np.searchsorted(self.last_states[order], ends)]]
        sample_backwards(self.graph, self.word, self.frontier, self.starts, paths, random)
        return self.frontier.states[paths].astype(np.int64) + self.first


def _trellises(
    backend: HiddenStateBackend, mode: int, word: Codes, moves_last: bool
) -> list[_Trellis]:
    return [_Trellis(graph, first, mode, word, moves_last) for graph, first in backend.graphs()]


def _drawn(blocks: list[_Trellis], ends: Codes, random: np.random.Generator) -> Indices:
    paths = np.empty((len(ends), len(blocks[0].word) + 1), np.int64)
    for block in blocks:
        own = np.isin(ends, block.last_states)
        paths[own] = block.draw(ends[own], random)
    return paths
