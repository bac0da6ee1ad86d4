"""A word with the greatest mean similarity to a sample of words: its generalised median.

Such problems are NP-hard. This takes the medoid of some of the words, and improves it by small
edits (Kohonen, 1985). A sweep of edits costs the square of the word's length for each block of the
sample, so the search stops after a fixed amount of work.
"""

import numpy as np

from automata.arrays import Codes, Floats, Indices
from automata.engine.consensus.similarity import (
    Bits,
    References,
    first_column,
    mean_similarity,
    next_column,
    references_of,
)
from automata.engine.corpus.sorting import sort_words
from automata.engine.corpus.words import Words
from automata.engine.simd.jit import inner, lean_kernel

_FEWEST_CANDIDATES, _MOST_CANDIDATES = 4, 64
_MOST_WORK = 200_000_000  # steps of one block, for the medoid and again for the edits
_PROPOSALS = 5  # labels tried at each place
_REACH = 2  # they are taken from the sample's places up to so far away
_LEAST_GAIN = 1e-9


def median_word(sample: Words, n_symbols: int) -> Codes:
    """The best word found for `sample`, which has at least one word and no gap."""
    order, shared = sort_words(sample.symbols, sample.offsets, n_symbols)
    # In sorted order, only a repeat shares all its symbols with the word before it.
    firsts = np.flatnonzero(np.append(True, (shared < sample.lengths[order])[1:]))
    words, counts = sample.take(order[firsts]), np.diff(firsts, append=len(sample))
    if len(words) == 1:
        return words.symbols
    present = np.bincount(words.symbols) > 0
    symbols = np.flatnonzero(present).astype(np.int32)
    words = Words((np.cumsum(present, dtype=np.int32) - 1)[words.symbols], words.offsets)
    references = references_of(words, counts / len(sample), len(symbols))
    columns = np.empty((2, 3, len(references.used)), np.uint64)
    cost = len(references.used) * words.lengths.mean()
    count = int(min(max(_MOST_WORK / cost, _FEWEST_CANDIDATES), _MOST_CANDIDATES))
    quantiles = np.searchsorted(references.shares.cumsum(), (np.arange(count) + 0.5) / count)
    word = np.empty(int(references.lengths[0]) + 2, np.int32)
    length, score = medoid(references, np.unique(quantiles), columns[0], word)
    votes, edits = np.empty(len(symbols)), np.empty((4 + 2 * _PROPOSALS, 4), np.int32)
    return symbols[word[: _local_search(references, word, length, score, columns, votes, edits)]]


@lean_kernel
def medoid(
    references: References, candidates: Indices, column: Bits, best: Codes
) -> tuple[int, float]:
    """Copy the best of some of the references into `best`, and give its length and score."""
    length, score = 0, -1.0
    for index in candidates:
        word = references.symbols[references.offsets[index] : references.offsets[index + 1]]
        first_column(column)
        _read(references, column, -1, word)
        own = mean_similarity(references, column, len(word))
        if own > score:
            length, score = len(word), own
            for place in range(length):
                best[place] = word[place]
    return length, score


@inner
def _read(references: References, column: Bits, previous: int, symbols: Codes) -> None:
    for place in range(len(symbols)):
        next_column(references, column, symbols[place - 1] if place else previous, symbols[place])


@lean_kernel
def _local_search(
    references: References,
    word: Codes,
    length: int,
    score: float,
    columns: Bits,
    votes: Floats,
    edits: Codes,
) -> int:
    """Edit the first `length` symbols of `word` until no edit helps, and give the new length."""
    kept, trial = columns[0], columns[1]
    place = unchanged = work = 0
    first_column(kept)
    while unchanged <= length and work < _MOST_WORK:
        previous = word[place - 1] if place else -1
        best = -1
        _propose(references, word[:length], place, votes, edits)
        for index in range(len(edits)):
            removed, added = edits[index, 0], edits[index, 1]
            fits = length - removed + added <= len(word)
            if not (fits and _applies(word[:length], place, edits[index])):
                continue
            for row in range(3):
                for block in range(kept.shape[1]):
                    trial[row, block] = kept[row, block]
            _read(references, trial, previous, edits[index][2 : 2 + added])
            last = edits[index, 1 + added] if added else previous
            _read(references, trial, last, word[place + removed : length])
            work += (length - place + 1) * kept.shape[1]
            own = mean_similarity(references, trial, length - removed + added)
            if own > score + _LEAST_GAIN:
                best, score = index, own
        if best >= 0:
            length, unchanged = _apply(word, length, place, edits[best]), 0
        elif place < length:
            next_column(references, kept, previous, word[place])
            place, unchanged = place + 1, unchanged + 1
        else:
            first_column(kept)
            place, unchanged = 0, unchanged + 1
    return length


@inner
def _propose(references: References, word: Codes, place: int, votes: Floats, edits: Codes) -> None:
    """Fill in edits at `place`. Some may change nothing, or not fit."""
    _vote(references, word[place - 1] if place else -1, place, votes)
    for row in range(4, len(edits), 2):
        symbol = _pop_best(votes)
        _set(edits[row], 0, symbol, -1)
        _set(edits[row + 1], 1, symbol, -1)
    _set(edits[0], 1, -1, -1)
    # A loop of two labels is often no better for half a turn more or less.
    _set(edits[1], 2, -1, -1)
    _vote(references, edits[4, 2], place + 1, votes)
    _set(edits[2], 0, edits[4, 2], _pop_best(votes))
    _set(edits[3], 0, -1, -1)
    if place + 1 < len(word):
        _set(edits[3], 2, word[place + 1], word[place])


@inner
def _set(edit: Codes, removed: int, first: int, second: int) -> None:
    """An edit is how many symbols go, how many come, and those; -1 is no symbol."""
    edit[0], edit[1] = removed, 0 if first < 0 else 1 if second < 0 else 2
    edit[2], edit[3] = first, second


@inner
def _applies(word: Codes, place: int, edit: Codes) -> bool:
    if place + edit[0] > len(word):
        return False
    return bool(edit[0] != edit[1] or (edit[0] and edit[2] != word[place]))


@inner
def _vote(references: References, previous: int, place: int, votes: Floats) -> None:
    """Weigh the symbols that the references have near `place`, above all after `previous`."""
    for symbol in range(len(votes)):
        votes[symbol] = 0.0
    for index in range(len(references.shares)):
        word = references.symbols[references.offsets[index] : references.offsets[index + 1]]
        for at in range(max(place - _REACH, 0), min(place + _REACH + 1, len(word))):
            follows = (word[at - 1] if at else -1) == previous
            votes[word[at]] += references.shares[index] * (1.0 if follows else 0.1)


@inner
def _pop_best(votes: Floats) -> int:
    """Withdraw the symbol with the most votes, and return it; -1 if none has any."""
    best, most = -1, 0.0
    for symbol in range(len(votes)):
        if votes[symbol] > most:
            best, most = symbol, votes[symbol]
    if best >= 0:
        votes[best] = 0.0
    return best


@inner
def _apply(word: Codes, length: int, place: int, edit: Codes) -> int:
    shift, first = int(edit[1] - edit[0]), place + edit[0]
    for step in range(length - first):
        at = length - 1 - step if shift > 0 else first + step
        word[at + shift] = word[at]
    for step in range(edit[1]):
        word[place + step] = edit[2 + step]
    return length + shift
