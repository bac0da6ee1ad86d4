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
    table = np.empty((7, _TOGETHER), np.int64)
    words, places, states, wanted = table[0], table[1], table[2], table[3]
    arcs, spans, listed = table[4], table[5], table[6]
    count = started = 0
    while True:
        while count < _TOGETHER and started < len(weights):
            words[count], places[count] = started, offsets[started]
            states[count], weights[started] = graph.initial_states[0], graph.initial[0]
            count, started = count + 1, started + 1
        kept = 0
        for slot in range(count):
            word, state = words[slot], states[slot]
            if state < 0:
                weights[word] = nothing(mode)
            elif places[slot] < offsets[word + 1]:
                words[kept], places[kept], states[kept] = word, places[slot], state
                kept += 1
            elif finished[word]:
                weights[word] = extend(mode, weights[word], graph.final[state])
        count = kept
        if count == 0 and started == len(weights):
            return
        wide = 0
        for slot in range(count):
            first, symbol = graph.starts[states[slot]], symbols[places[slot]]
            size = graph.starts[states[slot] + 1] - first
            # With at most one arc a symbol, a state that lacks few symbols needs little search.
            least = max(0, symbol - (graph.n_symbols - size))
            arcs[slot], spans[slot] = first + least, min(size, symbol + 1) - least
            wanted[slot], listed[wide] = symbol, slot
            wide += spans[slot] > 1
        while wide:
            kept = 0
            for index in range(wide):
                slot = listed[index]
                half = spans[slot] >> 1
                arcs[slot] += half * (graph.symbols[arcs[slot] + half] <= wanted[slot])
                spans[slot] -= half
                listed[kept] = slot
                kept += spans[slot] > 1
            wide = kept
        # The slots that found an arc are listed from the front, and the others from the back.
        hits, misses = 0, count
        for slot in range(count):
            arc = min(arcs[slot], len(graph.symbols) - 1)
            found = (spans[slot] > 0) & (graph.symbols[arc] == wanted[slot])
            listed[hits] = listed[misses - 1] = slot
            hits, misses = hits + found, misses - 1 + found
        for slot in listed[:hits]:
            weights[words[slot]] = extend(mode, weights[words[slot]], graph.weights[arcs[slot]])
            states[slot], places[slot] = graph.targets[arcs[slot]], places[slot] + 1
        for slot in listed[hits:count]:
            weights[words[slot]] = extend(mode, weights[words[slot]], graph.discounts[states[slot]])
            states[slot] = graph.fallbacks[states[slot]]
