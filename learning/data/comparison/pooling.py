"""Two samples as counts of the same distinct words, each seen as well as the other.

If one sample has more open cases or gaps, its cases are not exchangeable with the other's, though
the process is the same. So at each position the sample that hides less is cut off, or given gaps,
at random until the rates agree. That assumes that what is hidden does not depend on what would have
happened. Linear in the symbols.
"""

from typing import NamedTuple

import numpy as np

from automata.alphabet import GAP, Alphabet
from automata.arrays import Flags, Floats, Indices, offsets_of, ranges
from automata.engine.corpus.words import Words
from automata.limits import check_cells
from learning.data.distinct import distinct
from learning.data.sample import Sample

MOST_POSITIONS = 1_000_000
"""A larger sample is represented by random cases with about so many events and ends in all."""

_FEWEST_CASES = 200  # are kept, however long they are


class Pool(NamedTuple):
    """Distinct words, in an order that depends on them alone."""

    alphabet: Alphabet
    words: Words
    finished: Flags
    counts: Indices
    """A row for each of the two samples."""


class _Cases(NamedTuple):
    words: Words
    finished: Flags


def pooled(before: Sample, after: Sample, random: np.random.Generator) -> Pool:
    """Pool two samples, each of positive weight."""
    alphabet = Alphabet.sorted(before.alphabet.union(after.alphabet))
    first, second = (_cases(sample, alphabet, random) for sample in (before, after))
    if not (first.finished.any() and second.finished.any()):
        # A sample in which nothing ends does not record ends, so they cannot be compared.
        first, second = (_Cases(own.words, own.finished & False) for own in (first, second))
    first, second = _cut_like(first, second, random), _cut_like(second, first, random)
    first, second = _gapped_like(first, second, random), _gapped_like(second, first, random)
    symbols = np.append(first.words.symbols, second.words.symbols)
    both = Words(symbols, offsets_of(np.append(first.words.lengths, second.words.lengths)))
    finished = np.append(first.finished, second.finished)
    found = distinct(Sample.from_encoded(alphabet, both, finished=finished))
    sides = np.split(found.places, [len(first.words)])
    counts = np.array([np.bincount(own, minlength=len(found.words)) for own in sides])
    return Pool(alphabet, found.words, found.finished, counts)


def _cases(sample: Sample, alphabet: Alphabet, random: np.random.Generator) -> _Cases:
    """Each word as often as it counts."""
    weights = sample.weights
    if (weights % 1).any():
        # These are no counts, and a case that was repeated would pass for several that agree.
        weights = 1.0 * (random.random(len(weights)) < weights / weights.max())
    found = distinct(Sample(sample, weights, alphabet=alphabet))
    total, sizes = float(found.counts.sum()), found.words.lengths + 1
    most = max(int(MOST_POSITIONS / ((found.counts / total) @ sizes)), _FEWEST_CASES)
    if total <= most:
        counts = found.counts.astype(np.int64)
    elif total < 1e9:  # NumPy's limit; past it, drawing with replacement is as good
        counts = random.multivariate_hypergeometric(found.counts.astype(np.int64), most)
    else:
        counts = random.multinomial(most, found.counts / total)
    check_cells((int(counts @ sizes),), "the cases to compare", copies=20)
    chosen = np.repeat(np.arange(len(counts)), counts)
    return _Cases(found.words.take(chosen), found.finished[chosen])


def _cut_like(own: _Cases, other: _Cases, random: np.random.Generator) -> _Cases:
    if other.finished.all():
        return own
    size = 1 + max(own.words.lengths.max(), other.words.lengths.max())
    ours, theirs = (
        np.bincount(each.words.lengths[~each.finished], minlength=size)
        / np.maximum(np.bincount(each.words.lengths, minlength=size)[::-1].cumsum()[::-1], 1)
        for each in (own, other)
    )
    cut_by = 1 - np.cumprod(1 - _shortfall(ours, theirs))
    limits = np.searchsorted(cut_by, random.random(len(own.words)), side="right")
    lengths = own.words.lengths
    words = own.words.cut(own.words.offsets[:-1], np.minimum(lengths, limits))
    return _Cases(words, own.finished & (limits > lengths))


def _gapped_like(own: _Cases, other: _Cases, random: np.random.Generator) -> _Cases:
    if not other.words.has_gaps:
        return own
    size = max(own.words.lengths.max(), other.words.lengths.max())
    rates, places = [], []
    for words in (own.words, other.words):
        places.append(ranges(np.zeros(len(words), np.int64), words.lengths))
        gaps = np.bincount(places[-1][words.symbols == GAP], minlength=size)
        rates.append(gaps / np.maximum(np.bincount(places[-1], minlength=size), 1))
    hidden = random.random(len(places[0])) < _shortfall(*rates)[places[0]]
    return own._replace(words=Words(np.where(hidden, GAP, own.words.symbols), own.words.offsets))


def _shortfall(ours: Floats, theirs: Floats) -> Floats:
    """The share of what is not yet hidden that must be, to raise one rate to another."""
    return np.divide(theirs - ours, 1 - ours, out=np.zeros(len(ours)), where=theirs > ours)
