"""The automaton of a table of back-off n-grams: a trie of contexts, with suffix links.

The links are those of Aho and Corasick (1975). A context that the table lacks is added, with the
probability that backing off gives it. An n-gram that nothing extends and that has no back-off
weight gets no state. Costs one sort for each order, and a binary search or so for each n-gram.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from automata.alphabet import Alphabet
from automata.arrays import Codes, Floats, Indices, offsets_of
from automata.limits import MAX_STATES, check_limit
from automata.models.parts import Parts
from automata.semirings.floats import NONNEGATIVE
from automata.storage.backoff import BackOff
from automata.storage.base import Arcs

NEVER = -99
"""A log probability this low stands for zero."""

BEGIN, END, UNKNOWN_WORD = "<s>", "</s>", "<unk>"


class NGrams(NamedTuple):
    """The entries of one order. The labels' symbols are followed by those of `END` and `BEGIN`."""

    words: Codes
    """Indexed [place in the n-gram, entry]."""
    probabilities: Floats
    discounts: Floats


class RepeatedEntry(Exception):
    """Its arguments are the order and the index of an entry that is listed twice."""


class ContextTrie:
    """Node 0 is the empty context. The rest are sorted by depth, parent and last word."""

    def __init__(self, tables: Sequence[NGrams], alphabet: Alphabet) -> None:
        self._alphabet, self._width = alphabet, len(alphabet) + 2
        levels, own = [np.array([-1])], list[Indices]()
        nodes = [np.zeros(len(table.discounts), np.int64) for table in tables]
        for depth in range(len(tables)):
            keys = [
                n * self._width + t.words[depth] for n, t in zip(nodes, tables[depth:], strict=True)
            ]
            level, places = _distinct(np.concatenate(keys), self._width if not depth else 0)
            places += sum(map(len, levels))
            listed, *nodes = np.split(places, np.cumsum(list(map(len, keys)))[:-1])
            levels.append(level)
            own.append(listed)
        self._bounds = offsets_of(np.array(list(map(len, levels)))).tolist()
        self._keys = np.concatenate(levels)
        self._parents, self._words = np.divmod(self._keys, self._width)
        self._parents[0] = 0
        size = len(self._keys)
        self._weights, self._discounts = np.full(size, -1.0), np.ones(size)  # -1 if not listed
        for order, (table, listed) in enumerate(zip(tables, own, strict=True), 1):
            self._weights[listed] = table.probabilities
            if order < len(tables):
                self._discounts[listed] = table.discounts
            level = self._weights[self._bounds[order] : self._bounds[order + 1]]
            if np.count_nonzero(level >= 0) < len(listed):
                firsts = np.unique(listed, return_index=True)[1]
                raise RepeatedEntry(order, int(np.setdiff1d(np.arange(len(listed)), firsts)[0]))

    def automaton(self) -> Parts:
        """Over `NONNEGATIVE`, in back-off storage."""
        parents, words, end = self._parents, self._words, len(self._alphabet)
        is_state = (self._discounts != 1) & (words != end)
        is_state[parents] = True
        check_limit(int(is_state.sum()), MAX_STATES, "contexts")
        states = np.cumsum(is_state) - 1  # then, for each node, its longest suffix that is a state
        links, final = np.zeros(len(parents), np.int64), np.full(states[-1] + 1, -1.0)
        ends = np.flatnonzero(words == end)
        final[states[parents[ends]]] = self._weights[ends]
        for first, last in zip(self._bounds[1:], self._bounds[2:], strict=False):
            level = slice(first, last)
            if first > 1:
                self._link(level, links)
            suffixes, own = states[links[level]], is_state[level]
            states[level] = np.where(own, states[level], suffixes)
            kept = states[level][own]
            inherited = self._discounts[level][own] * final[suffixes[own]]
            final[kept] = np.where(final[kept] < 0, inherited, final[kept])
        fallbacks = states[links[is_state]]
        fallbacks[0] = -1
        arcs = Arcs(states[parents], words, states, self._weights).take(words < end)
        operators = BackOff(NONNEGATIVE, end, arcs, fallbacks, self._discounts[is_state])
        initial = np.zeros(len(final))
        initial[states[self._width]] = 1
        return Parts(self._alphabet, initial, operators, final)

    def _link(self, level: slice, links: Indices) -> None:
        """Find each node's longest proper suffix, and weigh the nodes that no entry lists."""
        parents, words, weights = self._parents[level], self._words[level], self._weights[level]
        contexts, factors = links[parents], self._discounts[parents]
        found = words + 1  # every word has a node below the root
        pending = np.flatnonzero(contexts)
        while len(pending):
            keys = contexts[pending] * self._width + words[pending]
            order = np.argsort(keys)  # searches in order stay in the cache
            keys, pending = keys[order], pending[order]
            places = np.searchsorted(self._keys, keys)  # within bounds, as this level comes later
            present = self._keys[places] == keys
            found[pending[present]] = places[present]
            pending = pending[~present]
            factors[pending] *= self._discounts[contexts[pending]]
            contexts[pending] = links[contexts[pending]]
            pending = pending[contexts[pending] > 0]
        links[level] = found
        unlisted = np.flatnonzero(weights < 0)
        weights[unlisted] = factors[unlisted] * self._weights[found[unlisted]]


def _distinct(keys: Indices, everything: int) -> tuple[Indices, Indices]:
    """The distinct keys, or all those below `everything`, and the place of each key among them."""
    return (np.arange(everything), keys) if everything else np.unique(keys, return_inverse=True)
