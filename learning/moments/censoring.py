"""Moments of a sample in which some words are unfinished, that is, right-censored.

Whole words are weighted by the inverse of their chance of not being cut (Kaplan and Meier, 1958).
The other moments look some way ahead of a position. Leaving out the positions from which that runs
past a cut would favour words that end, and lose the states that are met only just before the cuts.
So the missing future is imputed from a *donor*: a position elsewhere in the sample with the same
last few symbols behind it (nearest-neighbour hot-deck imputation). Only real positions are counted.
Both assume that cuts do not depend on what comes after them. Linear in the sample, but for sorts.
"""

from typing import NamedTuple

import numpy as np

from automata.arrays import Codes, Floats, Indices, offsets_of, ranges
from automata.engine.corpus.words import Words
from automata.semirings.floats import REAL
from automata.storage.sparse import grouped
from learning.data.distinct import Distinct, distinct
from learning.data.sample import Sample

_LONGEST_MATCH = 8
# A match of more than one symbol needs this many donors, and this many for each cut that it serves.
# Otherwise many words would copy a few accidents.
_FEWEST_DONORS, _LEAST_SUPPLY = 30, 0.25
_SPARE_POSITIONS = 100_000  # for the copies of heavy words, each of which has its own donor
_LEAST_RELATIVE_WEIGHT = 1e-9


class Completed(NamedTuple):
    """Words with their imputed symbols, and weights that sum to one over the words."""

    words: Words
    weights: Floats
    each: Floats
    """The weight of each position, which is zero unless what follows it was really seen."""


def horizon(sample: Sample, weights: Floats) -> int | None:
    """How far a moment can look ahead and still be mostly seen; None if there is no limit.

    A moment that looks nowhere gives one state, so this is at least one.
    """
    seen = _chance_seen(sample, weights)
    return None if seen[-1] > 0.5 else max(int(np.count_nonzero(seen > 0.5)) // 2, 1)


def whole_word_weights(sample: Sample, weights: Floats) -> Floats:
    """Zero for an unfinished word; a finished one also stands for those like it that were cut."""
    if sample.finished.all():
        return weights
    seen = _chance_seen(sample, weights)[sample.encoded.lengths]
    return np.divide(weights, seen, out=np.zeros(len(weights)), where=sample.finished)


def _chance_seen(sample: Sample, weights: Floats) -> Floats:
    """For each t, the chance that no cut hides outcome number t."""
    lengths = sample.encoded.lengths
    size = int(lengths.max()) + 2
    reaching = np.bincount(lengths, weights, size)[::-1].cumsum()[::-1]
    shown = np.append(reaching[1:], 0) + np.bincount(lengths, weights * sample.finished, size)
    return np.cumprod(np.divide(shown, reaching, out=np.ones(size), where=reaching > 0))


def completed(sample: Sample, ahead: int) -> Completed:
    """The sample, with up to `ahead` symbols after each cut. Order and repeats do not matter."""
    data, edge = _in_copies(distinct(sample)), len(sample.alphabet)
    words, weights = data.words, data.counts / data.counts.sum()
    following, cuts = words.following(edge), words.end_positions[~data.finished]
    counts = np.repeat(data.counts, words.lengths + 1)
    counts[cuts] = 0
    added = np.full((len(words), ahead), edge, np.int32)
    if counts.any():
        sources = np.arange(words.n_positions + 1)
        sources[cuts] = places = _donors(following, counts, cuts, data.counts[~data.finished], edge)
        going = np.flatnonzero(~data.finished)
        for step in range(ahead):
            added[going, step] = symbols = following[places]
            going, places = going[symbols < edge], sources[places[symbols < edge] + 1]
    extra = (added < edge).sum(axis=1)
    symbols = np.insert(words.symbols, np.repeat(words.offsets[1:], extra), added[added < edge])
    longer = Words(symbols, offsets_of(words.lengths + extra))
    each, seen = np.zeros(longer.n_positions), words.lengths + data.finished
    each[ranges(longer.start_positions, seen)] = np.repeat(weights, seen)
    return Completed(longer, weights, each)


def _in_copies(data: Distinct) -> Distinct:
    """Each unfinished word about as many times as it counts, as far as there is room."""
    sizes = data.words.lengths + 1
    counts = np.maximum(data.counts, _LEAST_RELATIVE_WEIGHT * data.counts.max())
    wanted = np.where(data.finished, 0, counts)
    wanted *= _SPARE_POSITIONS / max(float(wanted @ sizes), _SPARE_POSITIONS)
    copies = np.maximum(np.round(wanted), 1).astype(np.int64)
    owners = np.repeat(np.arange(len(copies)), copies)
    shares = (counts / copies)[owners]
    return Distinct(data.words.take(owners), shares, data.finished[owners], data.places[:0])


def _donors(following: Codes, counts: Floats, cuts: Indices, needs: Floats, edge: int) -> Indices:
    """For each cut, a position drawn by its count from those that share the most of its past."""
    draws = np.random.default_rng(0).random(len(cuts))
    donors, waiting = np.zeros(len(cuts), np.int64), np.arange(len(cuts))
    places = np.flatnonzero(counts)
    # The donors that are still in play, and after them the cuts that are.
    behind = np.concatenate([places, cuts])
    groups, n_groups = np.zeros(len(behind), np.int64), 1
    for length in range(1, _LONGEST_MATCH + 2):
        symbols, split = following[behind - 1], len(places)
        keys, finer = grouped(groups * (edge + 1) + symbols, n_groups * (edge + 1))
        supply = REAL.sum_by(counts[places], finer[:split], len(keys))
        demand = REAL.sum_by(needs[waiting], finer[split:], len(keys))
        least = np.maximum(_FEWEST_DONORS, _LEAST_SUPPLY * demand) if length > 1 else 0
        goes_on = (supply > least)[finer[split:]] & (length <= _LONGEST_MATCH)
        settled = waiting[~goes_on]
        donors[settled] = places[
            _drawn(groups[:split], counts[places], groups[split:][~goes_on], draws[settled])
        ]
        if not goes_on.any():
            break
        kept = np.append(np.isin(finer[:split], finer[split:][goes_on]), goes_on)
        places, waiting = places[kept[:split]], waiting[goes_on]
        # Nothing lies behind the start of a word, so a match that reaches it stays there.
        behind, groups, n_groups = (behind - (symbols < edge))[kept], finer[kept], len(keys)
    return donors


def _drawn(groups: Indices, weights: Floats, wanted: Indices, draws: Floats) -> Indices:
    """For each wanted group, the member at that quantile of its weight."""
    members = np.flatnonzero(np.isin(groups, wanted))
    members = members[np.argsort(groups[members], kind="stable")]
    sums = np.append(0, np.cumsum(weights[members]))
    firsts, lasts = (np.searchsorted(groups[members], wanted, side) for side in ("left", "right"))
    found = np.searchsorted(sums, sums[firsts] + draws * (sums[lasts] - sums[firsts]), "right")
    return np.asarray(members[np.clip(found - 1, firsts, lasts - 1)])
