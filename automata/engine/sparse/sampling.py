"""Drawing random paths from a stochastic graph. A step costs a binary search or two."""

from typing import NamedTuple

import numpy as np

from automata.arrays import Codes, Floats, Indices
from automata.engine.simd.jit import inlined, inner, kernel, lean_kernel
from automata.engine.sparse.graph import Graph, add_next_symbols, first_arc

_COUNTED = 64  # so few sums are faster to count than to halve, whose branches are mispredicted
_MOST_REJECTIONS = 1000


class Thresholds(NamedTuple):
    """Running sums of probabilities, to be searched with a uniform number."""

    arcs: Floats
    """Within each state, over its arcs."""
    emissions: Floats
    """Indexed [state, symbol]; no rows unless the graph is factored."""
    stops: Floats


def thresholds_of(graph: Graph, *, stops: bool) -> Thresholds:
    """The thresholds of a graph of log-probabilities."""
    arcs = np.exp(graph.weights)
    _accumulate(graph.starts, arcs)
    emissions = np.ascontiguousarray(np.exp(graph.emissions).cumsum(axis=0).T)
    return Thresholds(arcs, emissions, np.exp(graph.final) * stops)


@lean_kernel
def _accumulate(starts: Indices, values: Floats) -> None:
    for state in range(len(starts) - 1):
        for arc in range(starts[state] + 1, starts[state + 1]):
            values[arc] += values[arc - 1]


@kernel
def draw_paths(
    graph: Graph,
    thresholds: Thresholds,
    n_symbols: int,
    starts: Codes,
    steps: int,
    budget: int,
    random: np.random.Generator,
    lengths: Indices,
) -> tuple[Codes, Codes]:
    """From each start, walk until the model stops or has taken `steps` steps.

    Returns the symbols and the state after each. Gives up, leaving the remaining lengths as they
    were, after `budget` symbols in all.
    """
    drawn, count = np.empty((2, 1024), np.int32), 0
    row, taken = np.empty(n_symbols + 1), np.zeros(n_symbols + 1, np.int64)
    for word in range(len(starts)):
        state, first = starts[word], count
        while count - first < steps:
            stop = thresholds.stops[state]
            chance = random.random() - stop
            if chance < 0:
                break
            if count == budget:
                return drawn[0, :0], drawn[1, :0]
            if count == drawn.shape[1]:
                larger = np.empty((2, 2 * count), np.int32)
                for place in range(count):
                    larger[0, place], larger[1, place] = drawn[0, place], drawn[1, place]
                drawn = larger
            symbol, state = _move(graph, thresholds, state, chance, random, taken, row)
            if symbol < 0:
                break
            drawn[0, count], drawn[1, count] = symbol, state
            count += 1
        lengths[word] = count - first
    return drawn[0, :count], drawn[1, :count]


@inlined
def _move(
    graph: Graph,
    thresholds: Thresholds,
    state: int,
    chance: float,
    random: np.random.Generator,
    taken: Indices,
    row: Floats,
) -> tuple[int, int]:
    """The symbol and target drawn, or symbol -1 where only rounding kept a state from stopping."""
    first, last, uniform = graph.starts[state], graph.starts[state + 1], random.random()
    own = thresholds.arcs[last - 1] if last > first else 0.0
    if graph.fallbacks[state] >= 0 and chance >= own:
        if graph.n_symbols > _COUNTED:
            arc = _by_rejection(graph, thresholds, state, random)
            if arc >= 0:
                return graph.symbols[arc], graph.targets[arc]
        return _back_off(graph, state, uniform, taken, row)
    if own == 0 or (graph.factored and thresholds.emissions[state, -1] == 0):
        return -1, state
    arc = first + search_sums(thresholds.arcs[first:last], uniform * own)
    if graph.factored:
        emissions = thresholds.emissions[state]
        share = chance / (1 - thresholds.stops[state])
        return search_sums(emissions, share * emissions[-1]), graph.targets[arc]
    return graph.symbols[arc], graph.targets[arc]


@inlined
def _by_rejection(
    graph: Graph, thresholds: Thresholds, top: int, random: np.random.Generator
) -> int:
    """As `_back_off`, but an arc: draw from the fallback until the symbol is none of the state's.

    This visits few symbols. It gives -1 after many rejections, where the fallback has little else.
    """
    state = graph.fallbacks[top]
    for _ in range(_MOST_REJECTIONS):
        first, last = graph.starts[state], graph.starts[state + 1]
        chance = random.random() * (1 - thresholds.stops[state])
        if last > first and chance < thresholds.arcs[last - 1]:
            arc: int = first + search_sums(thresholds.arcs[first:last], chance)
            owner, above = -1, top  # the nearest state above that has the symbol rejects it
            while above != state:
                own = first_arc(graph, above, graph.symbols[arc])
                if own < graph.starts[above + 1] and graph.symbols[own] == graph.symbols[arc]:
                    owner = above
                above = graph.fallbacks[above]
            if owner < 0:
                return int(arc)
            state = graph.fallbacks[owner]
        elif graph.fallbacks[state] >= 0:
            state = graph.fallbacks[state]
    return -1


@inner
def _back_off(
    graph: Graph, state: int, uniform: float, taken: Indices, row: Floats
) -> tuple[int, int]:
    """Draw among the symbols for which `state` has no arc of its own."""
    for symbol in range(len(row)):
        row[symbol] = 0.0
    add_next_symbols(graph, state, 0.0, taken, row)
    for arc in range(graph.starts[state], graph.starts[state + 1]):
        row[graph.symbols[arc]] = 0.0
    for symbol in range(1, len(row) - 1):
        row[symbol] += row[symbol - 1]
    if row[-2] == 0:
        return -1, state
    symbol = search_sums(row[:-1], uniform * row[-2])
    while True:
        for arc in range(graph.starts[state], graph.starts[state + 1]):
            if graph.symbols[arc] == symbol:
                return symbol, graph.targets[arc]
        state = graph.fallbacks[state]


@inlined
def search_sums(sums: Floats, value: float) -> int:
    """The first place whose running sum exceeds `value`; never one that adds nothing."""
    value = min(value, sums[-1] * (1 - 2.0**-52))
    low, span = 0, len(sums)
    while span > _COUNTED:
        half = span >> 1
        low += half * (sums[low + half - 1] <= value)
        span -= half
    rest = sums[low : low + span]
    for place in range(span):
        low += rest[place] <= value
    return low
