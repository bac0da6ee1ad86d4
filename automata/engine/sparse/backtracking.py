"""Walking back through a word's trellis: random paths, and the sidetracks off a best path.

A path is held as a place of the trellis for each position. A step back costs a binary search for
each active state.
"""

import math

import numpy as np

from automata.alphabet import GAP
from automata.arrays import Codes, Floats, Indices
from automata.engine.simd.jit import inner, kernel, lean_kernel
from automata.engine.sparse.graph import LOG_SUM, Frontier, Graph, arcs_for, combine, first_arc


@kernel
def sample_backwards(
    graph: Graph,
    word: Codes,
    frontier: Frontier,
    starts: Indices,
    paths: Indices,
    random: np.random.Generator,
) -> None:
    """Fill in each row of `paths` from its last place, in a trellis that sums paths."""
    for path in paths:
        for position in range(len(word) - 1, -1, -1):
            chance = random.random()
            for place in range(starts[position], starts[position + 1]):
                share = _log_share(graph, frontier, place, word[position], path[position + 1])
                if share > -math.inf:
                    path[position], chance = place, chance - math.exp(share)
                    if chance < 0:
                        break


@lean_kernel
def fill_sidetracks(
    graph: Graph, word: Codes, frontier: Frontier, starts: Indices, path: Indices, losses: Floats
) -> None:
    """Fill in the best `path` to its last place, in a trellis of best paths.

    Each earlier place off that path gets the change in log-weight from joining it from there.
    """
    for position in range(len(path) - 2, -1, -1):
        onward = path[position + 1]
        for place in range(starts[position], starts[position + 1]):
            losses[place] = min(_log_share(graph, frontier, place, word[position], onward), 0.0)
        path[position] = frontier.backs[onward]
        losses[path[position]] = -math.inf


@inner
def _log_share(graph: Graph, frontier: Frontier, place: int, symbol: int, onward: int) -> float:
    """The log of the part of the weight in place `onward` that comes from `place`."""
    source, target, total = frontier.states[place], frontier.states[onward], -math.inf
    for own in range(graph.n_symbols) if symbol == GAP else range(symbol, symbol + 1):
        if graph.factored or graph.backs_off:
            first, last, factor = arcs_for(graph, LOG_SUM, source, own, 0.0)
        else:
            first, last = first_arc(graph, source, own), first_arc(graph, source, own + 1)
            factor = 0.0
        while last - first > 1:
            middle = (first + last) // 2
            first, last = (middle, last) if graph.targets[middle] <= target else (first, middle)
        if first < last and graph.targets[first] == target:
            total = combine(LOG_SUM, total, factor + graph.weights[first])
    return float(frontier.values[place] + total - frontier.values[onward])
