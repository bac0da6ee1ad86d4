"""Weighing words under a back-off model, in which a word has one path.

A large model misses the cache at almost every step. So many words advance together, and each
stage of a step is a short loop without branches, whose loads the processor can overlap.
"""

import numpy as np

from automata.arrays import Codes, Flags, Floats, Indices
from automata.engine.simd.jit import kernel
from automata.engine.sparse.graph import Graph, extend, nothing

_TOGETHER = 256


@kernel
def weigh_paths(
    graph: Graph, mode: int, symbols: Codes, offsets: Indices, finished: Flags, weights: Floats
) -> None:
    """`weigh_words` for a graph that backs off and has one initial state, and words with no gap."""
    lanes = np.empty((7, _TOGETHER), np.int64)
    words, places, states, wanted = lanes[0], lanes[1], lanes[2], lanes[3]
    arcs, spans, listed = lanes[4], lanes[5], lanes[6]
    count = started = 0
    while True:
        while count < _TOGETHER and started < len(weights):
            words[count], places[count] = started, offsets[started]
            states[count], weights[started] = graph.initial_states[0], graph.initial[0]
            count, started = count + 1, started + 1
        kept = 0
        for lane in range(count):
            word, state = words[lane], states[lane]
            if state < 0:
                weights[word] = nothing(mode)
            elif places[lane] < offsets[word + 1]:
                words[kept], places[kept], states[kept] = word, places[lane], state
                kept += 1
            elif finished[word]:
                weights[word] = extend(mode, weights[word], graph.final[state])
        count = kept
        if count == 0 and started == len(weights):
            return
        wide = 0
        for lane in range(count):
            first, symbol = graph.starts[states[lane]], symbols[places[lane]]
            size = graph.starts[states[lane] + 1] - first
            # With at most one arc a symbol, a state that lacks few symbols needs little search.
            least = max(0, symbol - (graph.n_symbols - size))
            arcs[lane], spans[lane] = first + least, min(size, symbol + 1) - least
            wanted[lane], listed[wide] = symbol, lane
            wide += spans[lane] > 1
        while wide:
            kept = 0
            for index in range(wide):
                lane = listed[index]
                half = spans[lane] >> 1
                arcs[lane] += half * (graph.symbols[arcs[lane] + half] <= wanted[lane])
                spans[lane] -= half
                listed[kept] = lane
                kept += spans[lane] > 1
            wide = kept
        # The lanes that found an arc are listed from the front, and the others from the back.
        hits, misses = 0, count
        for lane in range(count):
            arc = min(arcs[lane], len(graph.symbols) - 1)
            found = (spans[lane] > 0) & (graph.symbols[arc] == wanted[lane])
            listed[hits] = listed[misses - 1] = lane
            hits, misses = hits + found, misses - 1 + found
        for lane in listed[:hits]:
            weights[words[lane]] = extend(mode, weights[words[lane]], graph.weights[arcs[lane]])
            states[lane], places[lane] = graph.targets[arcs[lane]], places[lane] + 1
        for lane in listed[hits:count]:
            weights[words[lane]] = extend(mode, weights[words[lane]], graph.discounts[states[lane]])
            states[lane] = graph.fallbacks[states[lane]]
