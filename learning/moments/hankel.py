"""A block of a Hankel matrix, with the other moments that a learner needs.

For an automaton with n states there are matrices P and S, with n columns and n rows, such that
`block` is P S, the block of a symbol is P A[symbol] S, `starts` is initial S and `ends` is P final.
This holds for every series, so no learnt automaton has to be converted from one series to another.
Blocks are sparse, and counting them is linear in the sample.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
from scipy.sparse import csr_array

from automata.alphabet import END, Alphabet, Label, Word
from automata.arrays import Floats, Weights
from automata.errors import InvalidSample, InvalidSetting
from automata.limits import check_cells
from automata.semirings.base import AnyField
from automata.settings import check_choice
from automata.storage.sparse import grouped
from learning.data.sample import Sample, training_sample
from learning.estimation.unigram import smoothed_unigram
from learning.moments.basis import Basis, as_basis
from learning.moments.counting import BlockSide, Shifts, count

Series: TypeAlias = Literal["context", "string", "prefix", "substring"]

SERIES = ("context", "string", "prefix", "substring")

_PSEUDO_COUNT = 5
_DAMPING = 0.5  # of the mean count of a context
_NEGLIGIBLE = 1e-30  # a lighter word is raised to this share, whose powers do not underflow
_LEAST_SHARE = 0.03  # of an even one, so that an outcome never seen is not lost in rounding


class ExactMoments(NamedTuple):
    """The moments of a model over an exact field, as dense arrays."""

    field: AnyField
    block: Weights
    shifted: Weights
    starts: Weights
    ends: Weights


@dataclass(frozen=True, eq=False, repr=False)
class Hankel:
    """Moments of a sample or of a model, made by `estimate_hankel` or `model_hankel`.

    A learner's `fit` takes one in place of a sample.

    Attributes:
        alphabet: The labels.
        series: What was counted; see `estimate_hankel`.
        block: A row for each prefix u and a column for each suffix v: the series at uv.
        starts: For each suffix, its moment at the start of a word.
        ends: For each prefix, its moment at the end of a word.
        n_words: The weight of the words that were counted, or None if the moments are a model's.
        outcomes: The smoothed unigram model of the labels and the end, which smoothing draws from.
        novelty: The Good-Turing chance that a pair of adjacent outcomes has not been seen before.
    """

    alphabet: Alphabet
    series: Series
    block: csr_array
    shifts: Shifts
    starts: Floats
    ends: Floats
    n_words: float | None
    outcomes: Floats
    novelty: float
    sides: tuple[BlockSide, BlockSide] | tuple[list[tuple[Label, ...]], list[tuple[Label, ...]]]
    exact: ExactMoments | None = None

    @property
    def stops(self) -> bool:
        """False if the words were counted as beginnings of endless sequences."""
        return bool(self.outcomes[-1])

    @cached_property
    def prefixes(self) -> list[tuple[Label, ...]]:
        """The word of each row. In a context, END stands for the edge of a word."""
        return self._words(self.sides[0])

    @cached_property
    def suffixes(self) -> list[tuple[Label, ...]]:
        """The word of each column."""
        return self._words(self.sides[1])

    def shifted(self, label: Label) -> csr_array:
        """The block with `label` between each prefix and each suffix."""
        symbols, rows, entries = self.shifts
        own = np.flatnonzero(symbols == self.alphabet.symbol(label))
        part = entries[own].tocoo()
        return csr_array((part.data, (rows[own][part.row], part.col)), shape=self.block.shape)

    def project(self, left: Floats, right: Floats) -> Floats:
        """For each symbol, `left` transposed, times its block, times `right`."""
        symbols, rows, entries = self.shifts
        shape = (len(self.alphabet), left.shape[1], right.shape[1])
        check_cells(shape, "the learnt matrices", copies=4)
        matrices, moved = np.zeros(shape), entries @ right
        cuts = np.searchsorted(symbols, np.arange(shape[0] + 1)).tolist()
        for symbol, (first, last) in enumerate(pairwise(cuts)):
            np.matmul(left[rows[first:last]].T, moved[first:last], out=matrices[symbol])
        return matrices

    def scales(self) -> tuple[Floats, Floats]:
        """Factors for the rows and the columns that give the entries about equal variance.

        A word that was counted c times gets the square root of `n_words` / (c + 5). For contexts,
        half the mean count is added to c as well.
        """
        rows, columns = self.block.sum(axis=1), self.block.sum(axis=0)
        if self.n_words is None:
            return np.ones(len(rows)), np.ones(len(columns))
        extra = _PSEUDO_COUNT / self.n_words
        # Contexts share the counts out, so many are rare. Their noise would hide a weak signal.
        damping = _DAMPING if self.series == "context" else 0
        left, right = ((sums + extra + damping * sums.mean()) ** -0.5 for sums in (rows, columns))
        return left, right

    def _words(self, side: BlockSide | list[tuple[Label, ...]]) -> list[tuple[Label, ...]]:
        if isinstance(side, list):
            return side
        labels = (*self.alphabet, END)
        return [tuple(labels[s] for s in side.word(member)) for member in range(len(side.members))]

    def __repr__(self) -> str:
        rows, columns = self.block.shape
        return f"<Hankel block of the {self.series} series: {rows:,} x {columns:,}>"


def estimate_hankel(
    words: Iterable[Word],
    series: Series = "context",
    basis: Basis | int | None = None,
    *,
    stopping: bool = True,
) -> Hankel:
    """Count a Hankel block. Its entries are means over the words.

    Args:
        words: A `Sample`, or any iterable of words.
        series: At row u and column v, "string" counts the word uv, "prefix" the words that begin
            with uv, and "substring" the occurrences of uv. "context" is like "substring", but
            the edges of a word count as symbols, and each position counts once: for the longest
            row and the longest column that match there.
        basis: The rows and columns, or how many of the most frequent to take; 500 by default.
        stopping: False takes every word as the beginning of an endless sequence, for
            `SpectralProcess`.

    >>> hankel = estimate_hankel(["", "a", "a", "aa"], "string")
    >>> hankel.prefixes
    [(), ('a',), ('a', 'a')]
    >>> hankel.block.toarray().tolist()
    [[0.25, 0.5, 0.25], [0.5, 0.25, 0.0], [0.25, 0.0, 0.0]]
    """
    check_choice("series", series, SERIES)
    sample = training_sample(words)
    if not sample.weights.all():
        sample = sample.take(np.flatnonzero(sample.weights))
    if not stopping:
        sample = Sample(sample, finished=False)
    if series == "string" and not sample.finished.any():
        raise InvalidSample('no word has ended, so there is no string series; use "context"')
    shares = np.maximum(sample.weights / sample.weights.max(), _NEGLIGIBLE)
    shares /= shares.sum()
    # Weights that average less than one are shares, and each word is still one observation.
    n_words = min(max(sample.total_weight, len(sample)), 1e18)
    block, shifts, starts, ends, *sides = count(sample, shares, series, as_basis(basis))
    outcomes, novelty = _outcomes(sample, shares * n_words, stopping=stopping)
    return Hankel(
        sample.alphabet,
        series,
        block,
        shifts,
        starts,
        ends,
        n_words,
        outcomes,
        novelty,
        (sides[0], sides[1]),
    )


def check_counted(hankel: Hankel, series: Series | None, basis: Basis | int | None) -> None:
    """Refuse settings that would have to recount a block."""
    if basis is not None or series not in (None, hankel.series):
        raise InvalidSetting("a Hankel block has its own series and basis, so leave those unset")


def _outcomes(sample: Sample, weights: Floats, *, stopping: bool) -> tuple[Floats, float]:
    words, edge = sample.encoded, len(sample.alphabet)
    following, each = words.following(edge), np.repeat(weights, words.lengths + 1)
    each[words.end_positions[~sample.finished]] = 0
    keys = np.roll(following, 1) * np.int64(edge + 1) + following
    pairs, groups = grouped(keys, (edge + 1) ** 2)
    counts = np.bincount(groups, each)
    outcomes = np.bincount(pairs % (edge + 1), counts, edge + 1).astype(np.float64)
    if possible := edge + stopping:
        shares = smoothed_unigram(outcomes[:possible]).shares
        outcomes[:possible] = np.maximum(shares, _LEAST_SHARE / possible)
    novelty = (counts[counts < 1.5].sum() + 1) / (counts.sum() + 2)
    return outcomes / outcomes.sum(), float(novelty)
