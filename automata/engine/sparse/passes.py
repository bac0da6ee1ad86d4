"""Forward-backward and Viterbi on a graph, one word at a time, over the active states only."""

import math

import numpy as np

from automata.alphabet import GAP
from automata.arrays import Codes, Flags, Floats, Indices
from automata.engine.simd.jit import inner, kernel, lean_kernel
from automata.engine.sparse.gaps import predict_by_blocks, step, summed_arcs
from automata.engine.sparse.graph import (
    LOG_BEST,
    LOG_SUM,
    Frontier,
    Graph,
    add_next_symbols,
    arcs_for,
    begin,
    combine,
    total_of,
)


@lean_kernel
def weigh_words(
    graph: Graph,
    mode: int,
    symbols: Codes,
    offsets: Indices,
    finished: Flags,
    frontier: Frontier,
    weights: Floats,
) -> None:
    """The weight of each word. `frontier` has room for the states twice over."""
    size = len(graph.final)
    for word in range(len(weights)):
        first, last = 0, begin(graph, frontier)
        for place in range(offsets[word], offsets[word + 1]):
            start = size - first
            first, last = start, step(graph, mode, frontier, first, last, symbols[place], start)
        weights[word] = total_of(graph, mode, frontier, first, last, finished[word])


@lean_kernel
def read_positions(
    graph: Graph,
    symbols: Codes,
    offsets: Indices,
    positions: Indices,
    frontier: Frontier,
    taken: Indices,
    logs: Floats,
    rows: Floats,
    wholes: Floats,
) -> None:
    """The log-probability of the prefix at each position, which are in order.

    If `rows` has any, each gets the next-symbol distribution added to it. If `wholes` has any,
    every word's last position must be among those read, and it gets the finished words' logs.
    """
    size, reading = len(graph.final), 0
    for word in range(len(offsets) - 1):
        first, last = 0, begin(graph, frontier)
        for place in range(offsets[word], offsets[word + 1] + 1):
            if reading == len(positions) or positions[reading] > offsets[word + 1] + word:
                break
            if place > offsets[word]:
                start = size - first
                last = step(graph, LOG_SUM, frontier, first, last, symbols[place - 1], start)
                first = start
            if positions[reading] == place + word:
                logs[reading] = total_of(graph, LOG_SUM, frontier, first, last, False)
                if len(rows) and logs[reading] > -math.inf:
                    predict_next(graph, frontier, first, last, logs[reading], taken, rows[reading])
                reading += 1
        if len(wholes):
            wholes[word] = total_of(graph, LOG_SUM, frontier, first, last, True)


@lean_kernel
def run_table(table: Indices, start: int, symbols: Codes, offsets: Indices, ends: Indices) -> None:
    """The state in which each word leaves a complete deterministic automaton."""
    for word in range(len(ends)):
        state = start
        for place in range(offsets[word], offsets[word + 1]):
            state = table[state, symbols[place]]
        ends[word] = state


@lean_kernel
def step_once(graph: Graph, frontier: Frontier, count: int, symbol: int) -> int:
    """Move the first `count` places of `frontier` on `symbol`, into the places after them."""
    return step(graph, LOG_SUM, frontier, 0, count, symbol, count)


@lean_kernel
def predict_next(
    graph: Graph,
    frontier: Frontier,
    first: int,
    last: int,
    log_total: float,
    taken: Indices,
    row: Floats,
) -> None:
    """Add to `row` the next-symbol distribution from these places, whose weights have that sum."""
    if graph.backs_off and last - first > 1 and len(frontier.buffers.ends):
        predict_by_blocks(graph, frontier, first, last, log_total, row)
        return
    for place in range(first, last):
        add_next_symbols(
            graph, frontier.states[place], frontier.values[place] - log_total, taken, row
        )


@kernel
def trellis(graph: Graph, mode: int, word: Codes, frontier: Frontier) -> tuple[Frontier, Indices]:
    """The active states at every position of `word`, and where each position's places start.

    `frontier` is replaced by a larger one when it fills up.
    """
    starts = np.empty(len(word) + 2, np.int64)
    starts[0], starts[1] = 0, begin(graph, frontier)
    for position in range(len(word)):
        used = starts[position + 1]
        if used + len(graph.final) > len(frontier.states):
            room = 2 * used + len(graph.final)
            larger = Frontier(
                np.empty(room, np.int32),
                np.empty(room),
                np.empty(room, np.int64),
                frontier.places,
                frontier.buffers,
            )
            for place in range(used):
                larger.states[place] = frontier.states[place]
                larger.values[place] = frontier.values[place]
                larger.backs[place] = frontier.backs[place]
            frontier = larger
        first, symbol = starts[position], word[position]
        starts[position + 2] = step(graph, mode, frontier, first, used, symbol, used)
    return frontier, starts


@kernel
def best_paths(
    graph: Graph,
    symbols: Codes,
    offsets: Indices,
    finished: Flags,
    frontier: Frontier,
    logs: Floats,
    paths: Codes,
) -> None:
    """The best path of each word, with one state a position, and its log-weight."""
    for word in range(len(logs)):
        first, last = offsets[word], offsets[word + 1]
        frontier, starts = trellis(graph, LOG_BEST, symbols[first:last], frontier)
        logs[word], best = -math.inf, -1
        for place in range(starts[-2], starts[-1]):
            ending = graph.final[frontier.states[place]] if finished[word] else 0.0
            if frontier.values[place] + ending > logs[word]:
                logs[word], best = frontier.values[place] + ending, place
        if best >= 0:
            for position in range(last + word, first + word - 1, -1):
                paths[position], best = frontier.states[best], frontier.backs[best]


@kernel
def fill_posteriors(
    graph: Graph,
    symbols: Codes,
    offsets: Indices,
    finished: Flags,
    run: tuple[int, int],
    frontier: Frontier,
    rows: Floats,
    column: int,
    logs: Floats,
) -> None:
    """Put the posteriors of a run of words in `rows`, from `column` on, and fill in `logs`."""
    for index in range(*run):
        word = symbols[offsets[index] : offsets[index + 1]]
        frontier, starts = trellis(graph, LOG_SUM, word, frontier)
        shares = np.zeros(starts[-1])
        logs[index] = smooth(graph, word, finished[index], frontier, starts, shares, shares[:0])
        for position in range(len(word) + 1):
            row = rows[offsets[index] + index + position]
            for place in range(starts[position], starts[position + 1]):
                row[column + frontier.states[place]] = shares[place]


@lean_kernel
def smooth(
    graph: Graph,
    word: Codes,
    finished: bool,
    frontier: Frontier,
    starts: Indices,
    posteriors: Floats,
    arc_counts: Floats,
) -> float:
    """Run backward over a word's trellis, and return the word's log-probability.

    Each place gets its state's posterior probability, and each arc its expected count. A
    factored graph's move after the last symbol of an unfinished word is not counted.
    """
    log_prob = total_of(graph, LOG_SUM, frontier, starts[-2], starts[-1], finished)
    if log_prob == -math.inf:
        return log_prob
    backward = posteriors  # logs at first, turned into posteriors at the end
    for place in range(starts[-2], starts[-1]):
        backward[place] = graph.final[frontier.states[place]] if finished else 0.0
    for position in range(len(word) - 1, -1, -1):
        for place in range(starts[position + 1], starts[position + 2]):
            frontier.places[frontier.states[place]] = place
        counted = not graph.factored or finished or position < len(word) - 1
        counts = arc_counts[: len(arc_counts) * counted]
        for place in range(starts[position], starts[position + 1]):
            backward[place] = _pull(
                graph, frontier, place, word[position], backward, log_prob, counts
            )
    for place in range(starts[-1]):
        posteriors[place] = math.exp(frontier.values[place] + backward[place] - log_prob)
    return log_prob


@inner
def _pull(
    graph: Graph,
    frontier: Frontier,
    place: int,
    symbol: int,
    backward: Floats,
    log_prob: float,
    counts: Floats,
) -> float:
    """The backward log-weight of the state in `place`; its arcs are added to `counts`, if any.

    A gap's arcs are not counted.
    """
    total, buffers = -math.inf, frontier.buffers
    if symbol == GAP:
        for arc in range(summed_arcs(graph, frontier.states[place], buffers)):
            onward = buffers.values[arc] + backward[frontier.places[buffers.states[arc]]]
            total = combine(LOG_SUM, total, onward)
        return total
    first, last, factor = arcs_for(graph, LOG_SUM, frontier.states[place], symbol, 0.0)
    if factor + frontier.values[place] > -math.inf:
        for arc in range(first, last):
            onward = factor + graph.weights[arc] + backward[frontier.places[graph.targets[arc]]]
            total = combine(LOG_SUM, total, onward)
            if len(counts):
                counts[arc] += math.exp(frontier.values[place] + onward - log_prob)
    return total
