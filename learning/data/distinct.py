"""A sample as its distinct words, so that neither order nor repetition changes what is learnt."""

from typing import NamedTuple

import numpy as np

from automata.arrays import Flags, Floats, Indices
from automata.engine.corpus.words import Words
from learning.data.sample import Sample


class Distinct(NamedTuple):
    """The different words of positive weight, in an order that depends on them alone."""

    words: Words
    counts: Floats
    finished: Flags
    places: Indices
    """For each word of the sample, its place here, or -1 if it weighs nothing."""


def distinct(sample: Sample) -> Distinct:
    """Merge repeated words. Weights too small to be counts are scaled up to a mean of one."""
    present = np.flatnonzero(sample.weights > 0)
    words = sample.encoded if len(present) == len(sample) else sample.encoded.take(present)
    keys = (
        2 * (words.shifted if words.has_gaps else words).trie.word_nodes + sample.finished[present]
    )
    _, firsts, inverse = np.unique(keys, return_index=True, return_inverse=True)
    counts = np.bincount(inverse, sample.weights[present])
    places = np.full(len(sample), -1)
    places[present] = inverse
    scaled = counts / min(counts.mean(), 1)
    return Distinct(words.take(firsts), scaled, sample.finished[present][firsts], places)
