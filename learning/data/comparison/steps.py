"""How often each word takes each step: a label, or the end, after a context.

A context is the last few symbols, or else the whole prefix. Contexts are told apart by 64-bit
hashes, and none holds a gap. Costs a sort of the positions for each length of context.
"""

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from automata.alphabet import GAP
from automata.arrays import Codes, Flags, Indices, ranges
from learning.data.comparison.pooling import Pool

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_Hashes: TypeAlias = NDArray[np.uint64]

_LONGEST_CONTEXT = 3
_MOST_STEPS = 10_000  # of each kind of context; the commonest are kept


class Steps(NamedTuple):
    """The steps whose context has more than one outcome.

    The first `n_labels` have the empty context. As many rows at the end are no steps, but say
    whether a word has each of those labels at all, since that can vary far less than its count.
    """

    taken: "csr_array"
    """How often each word takes each step; a row a step."""
    reached: "csr_array"
    """How often each word is seen to go on from each context, or end there; a row a context."""
    contexts: Indices
    """The context of each step."""
    symbols: Indices
    """The symbol of each step; the end comes after the alphabet."""
    spans: Indices
    """For each context, where in the pool's symbols one instance of it starts and stops."""
    anchored: Flags
    """Whether each context is a whole prefix."""
    n_labels: int


def steps_of(pool: Pool) -> Steps:
    """Tabulate the pool. Which sample a word is from plays no part, as the test requires."""
    from scipy.sparse import csr_array, vstack

    words, end = pool.words, len(pool.alphabet)
    owners, following, seen = outcomes_of(pool)
    weights = pool.counts.sum(axis=0)[owners]
    parts, n_contexts = [], 0

    def table(rows: Indices, positions: Indices, kept: Indices) -> "csr_array":
        shape = rows.max(initial=-1) + 1, len(words)
        return csr_array((np.ones(len(rows), np.int32), (rows, owners[positions])), shape)[kept]

    for hashes, sizes, whole, anchored in _contexts(pool):
        positions = np.flatnonzero(seen & whole)
        _, examples, contexts = np.unique(hashes[positions], return_index=True, return_inverse=True)
        keys, steps = np.unique(contexts * (end + 1) + following[positions], return_inverse=True)
        sources, symbols = np.divmod(keys, end + 1)
        totals = np.bincount(steps, weights[positions])
        kept = np.flatnonzero((np.bincount(sources)[sources] > 1) & (totals > 1))
        kept = np.sort(kept[np.argsort(-totals[kept], kind="stable")[:_MOST_STEPS]])
        used, numbers = np.unique(sources[kept], return_inverse=True)
        at = positions[examples[used]]
        stops = at - owners[at]
        spans = np.column_stack([stops - sizes[at], stops])
        tables = table(steps, positions, kept), table(contexts, positions, used)
        flags = np.full(len(used), anchored)
        parts.append((*tables, numbers + n_contexts, symbols[kept], spans, flags))
        n_contexts += len(used)
    counted, _, _, symbols, _, _ = parts[0]
    once = csr_array(np.ones((1, len(words)), np.int32))
    no_context = np.zeros((1, 2), np.int64), np.zeros(1, np.bool_)
    parts.append((counted.sign(), once, np.full(len(symbols), n_contexts), symbols, *no_context))
    taken, reached, sources, labels, spans, flags = zip(*parts, strict=True)
    return Steps(
        vstack(taken, "csr"),
        vstack(reached, "csr"),
        np.concatenate(sources),
        np.concatenate(labels),
        np.concatenate(spans),
        np.concatenate(flags),
        len(symbols),
    )


def outcomes_of(pool: Pool) -> tuple[Indices, Codes, Flags]:
    """At every position: its word, the symbol or end that follows, and whether that was seen."""
    words, end = pool.words, len(pool.alphabet)
    owners, following = np.repeat(np.arange(len(words)), words.lengths + 1), words.following(end)
    return owners, following, (following != GAP) & ((following != end) | pool.finished[owners])


def _contexts(pool: Pool) -> Iterator[tuple[_Hashes, Indices, Flags, bool]]:
    """For each kind of context, at every position: its hash, its length, and if it is all seen."""
    words, random = pool.words, np.random.default_rng(0)
    starts = np.repeat(words.start_positions, words.lengths + 1)
    places = ranges(np.zeros(len(words), np.int64), words.lengths + 1)
    previous = np.insert(words.symbols, words.offsets[:-1], GAP)
    positions = np.arange(len(places))
    clear = positions - np.maximum.accumulate(np.where(previous == GAP, positions, 0))
    codes = random.integers(2**64, size=len(pool.alphabet) + 1, dtype=np.uint64)[previous]
    factors = random.integers(2**64, size=places.max() + _LONGEST_CONTEXT, dtype=np.uint64) | 1
    hashes = np.zeros(len(places), np.uint64)
    for size in range(_LONGEST_CONTEXT + 1):
        if size:
            hashes = hashes + np.roll(codes, size - 1) * factors[size - 1]
        yield hashes, np.full(len(places), size), clear >= size, False
    sums = np.cumsum(codes * factors[places])
    yield sums - sums[starts], places, clear == places, True
