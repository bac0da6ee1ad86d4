"""The search for a mixture of automata: each new cluster is fitted to a seed word's neighbours.

A random automaton explains every word worse than a trained one, so it gets no words and never
improves. One that is fitted to similar words starts with those. Comparing words costs one sort of
the symbols, and a new cluster a few passes over its words.
"""

import math
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import cycle, islice
from typing import Any, TypeVar

import numpy as np

from automata.alphabet import GAP
from automata.arrays import Floats, log_sum
from automata.models.emissions.series import Series
from learning.data.sample import Sample
from learning.em.families.automata import STRENGTH
from learning.em.families.words import WordFamily, log_likelihood_of
from learning.em.family import Family, M_co
from learning.em.hooks import Arrays, Estimate, FamilyTags, Move
from learning.em.recursion import maximised, stepped
from learning.em.search.split_merge import MOST_MOVES, SplitMerge

_Words = TypeVar("_Words", Sample, Series)

_MOST_CLUSTERS = 32
_FITTING_PASSES = 10  # that fit a new cluster to its own words
_COMPETING_PASSES = 4  # in which it competes for words, before a cluster is dropped
_NEGLIGIBLE = 0.01  # a membership, relative to the cluster's largest
_WORDS_PER_CLUSTER = 12  # in a mini-batch: with fewer, clusters go empty
_LEAST_MOVES = 4  # whatever they cost, since nothing else refills an empty cluster
_STATES_PER_MOVE = 3  # a cycle has two reseedings, and a split-and-merge move for so many states


class BigramProfiles:
    """How often each word has each label, and each pair in a row. Its ends count as a label."""

    def __init__(self, words: Sample) -> None:
        base = len(words.alphabet) + 1
        following = words.encoded.following(base - 1).astype(np.int64)
        preceding = np.roll(following, 1)
        owners = np.repeat(np.arange(len(words)), words.encoded.lengths + 1)
        seen = following != GAP
        paired = seen & (preceding != GAP)
        grams = np.concatenate([following[seen], ((preceding + 1) * base + following)[paired]])
        kinds, grams = np.unique(grams, return_inverse=True)
        keys = np.concatenate([owners[seen], owners[paired]]) * len(kinds) + grams
        keys, counts = np.unique(keys, return_counts=True)
        self._owners, self._grams = np.divmod(keys, len(kinds))
        self._roots = np.sqrt(counts / np.bincount(self._owners, counts)[self._owners])

    def similarity(self, word: int) -> Floats:
        """The Bhattacharyya coefficient of each word's profile with that of `word`."""
        own, roots = self._owners == word, np.zeros(self._grams.max() + 1)
        roots[self._grams[own]] = self._roots[own]
        return np.asarray(np.bincount(self._owners, self._roots * roots[self._grams]), np.float64)


class Reseeding(Family[_Words, M_co]):
    """Supplies the two steps and the search of a mixture whose arrays are `stacked`."""

    states: int
    smoothing: float | None
    unit: float

    @property
    @abstractmethod
    def component(self) -> SplitMerge[_Words, object]:
        """The family of one cluster."""

    @abstractmethod
    def joint_logs(self, parameters: Arrays, data: _Words) -> Floats:
        """A row for each cluster: the log-probability of it and each word together."""

    @abstractmethod
    def cluster_counts(self, parameters: Arrays, data: _Words, weights: Floats) -> Arrays:
        """The expected counts of one cluster, for words with these weights."""

    @abstractmethod
    def profiles(self, data: _Words) -> BigramProfiles:
        """What the words are compared by."""

    def misfits(self, log_probs: Floats, data: _Words) -> Floats:
        """How far each word is from being explained, in nats of either sign."""
        return log_probs

    def most_states(self) -> int:
        return _MOST_CLUSTERS

    def expect(self, parameters: Arrays, data: _Words) -> tuple[Arrays, float]:
        shares, log_probs = shares_of(self.joint_logs(parameters, data))
        log_likelihood = log_likelihood_of(log_probs, data.weights)
        shares *= data.weights
        pairs = zip(clusters_of(parameters), shares, strict=True)
        counts = [self.cluster_counts(own, data, weights) for own, weights in pairs]
        return stacked(shares.sum(axis=1), counts), log_likelihood

    def maximise(self, counts: Arrays, previous: Arrays) -> Arrays:
        parts = list(map(self.component.maximise, clusters_of(counts), clusters_of(previous)))
        return stacked(cluster_weights(self, counts[0], previous[0]), parts)

    @property
    def em_tags(self) -> FamilyTags:
        return super().em_tags._replace(nested_states=True, batch_per_state=_WORDS_PER_CLUSTER)

    def seeded_start(self, data: _Words, n_states: int, random: np.random.Generator) -> Estimate:
        """Clusters whose seeds are far apart, as in k-means++ (Arthur and Vassilvitskii, 2007)."""
        profiles, distances, parts = self.profiles(data), np.ones(len(data)), []
        for _ in range(n_states):
            similarity = profiles.similarity(_drawn(distances, data, random))
            parts.append(self._fitted(_nearest(data, similarity, n_states), random))
            distances = np.minimum(distances, 1 - similarity)
        sizes = np.full(n_states, data.total_weight / n_states)
        return Estimate(maximised(self, stacked(sizes, parts)).parameters)

    def search_moves(self, data: _Words, n_states: int, budget: float) -> list[Move]:
        among: Sequence[Move]
        within: Sequence[Move]
        among = [partial(self._reseed, data, self.profiles(data))] * 2 * (n_states > 1)
        within = [partial(self._split_and_merge, data)] * math.ceil(self.states / _STATES_PER_MOVE)
        count = int(np.clip(budget / _STATES_PER_MOVE, _LEAST_MOVES, MOST_MOVES))
        return list(islice(cycle([*among, *within]), count))

    def _reseed(
        self,
        data: _Words,
        profiles: BigramProfiles,
        estimate: Estimate,
        random: np.random.Generator,
    ) -> Estimate:
        """Seed a cluster at an unlikely word, and drop the old one whose loss costs least."""
        sizes, log_probs = estimate.counts[0], log_sum(self.joint_logs(estimate.parameters, data))
        seed = _drawn(self.misfits(log_probs, data), data, random)
        new = self._fitted(_nearest(data, profiles.similarity(seed), len(sizes)), random)
        counts = stacked(np.append(sizes, sizes.mean()), [*clusters_of(estimate.counts), new])
        wider = stepped(self, maximised(self, counts), [data], [1.0] * _COMPETING_PASSES)
        logs, weights = self.joint_logs(wider.parameters, data), wider.parameters[0]

        def score_without(cluster: int) -> float:
            others = np.arange(len(weights)) != cluster
            log_probs = log_sum(logs[others]) - np.log(weights[others].sum())
            return log_likelihood_of(log_probs, data.weights)

        dropped = max(range(len(sizes)), key=score_without)
        return maximised(self, tuple(np.delete(part, dropped, axis=0) for part in wider.counts))

    def _split_and_merge(
        self, data: _Words, estimate: Estimate, random: np.random.Generator
    ) -> Estimate:
        """A move among the states of one cluster."""
        parts, component = list(clusters_of(estimate.counts)), self.component
        own = random.integers(len(parts))
        shares = shares_of(self.joint_logs(estimate.parameters, data))[0][own]
        members = np.flatnonzero(shares >= _NEGLIGIBLE * shares.max())
        words = data.take(members, (shares * data.weights)[members])
        parts[own] = component.split_and_merge(
            words, maximised(component, parts[own]), random
        ).counts
        return maximised(self, stacked(estimate.counts[0], parts))

    def _fitted(self, words: _Words, random: np.random.Generator) -> Arrays:
        """The counts of one component for `words`, from a random start with spare states."""
        component = self.component
        size = self.states + component.spare_states(self.states)
        start = Estimate(component.initialise(words, size, random))
        wide = stepped(component, start, [words], [1.0] * _FITTING_PASSES)
        merged = component.merge_closest(wide, self.states)
        return stepped(component, merged, [words], [1.0] * (_FITTING_PASSES // 3)).counts


def cluster_weights(
    family: WordFamily[object] | Reseeding[Any, object], sizes: Floats, previous: Floats
) -> Floats:
    """The M-step for the share of each cluster."""
    raised = sizes + (STRENGTH * family.unit if family.smoothing is None else family.smoothing)
    return raised / raised.sum() if raised.any() else previous


def shares_of(logs: Floats) -> tuple[Floats, Floats]:
    """Each column as a distribution, or zeros if it is impossible; and the log of its sum."""
    totals = log_sum(logs)
    return np.exp(logs - np.where(totals > -math.inf, totals, 0)), totals


def clusters_of(arrays: Arrays) -> Iterator[Arrays]:
    """The parameters or the counts of each cluster."""
    return zip(*arrays[1:], strict=True)


def stacked(weights: Floats, parts: list[Arrays]) -> Arrays:
    """The arrays of a mixture, from those of its clusters."""
    return (weights, *(np.stack(own) for own in zip(*parts, strict=True)))


def _drawn(distances: Floats, data: _Words, random: np.random.Generator) -> int:
    """A word, with a chance that grows as its weight and the square of its distance."""
    chances = data.weights / data.weights.max() * (distances**2 + 1e-12)
    return int(random.choice(len(data), p=chances / chances.sum()))


def _nearest(data: _Words, similarity: Floats, clusters: int) -> _Words:
    """The most similar words, up to half the weight of an average cluster."""
    order = np.argsort(-similarity, kind="stable")
    last = np.searchsorted(np.cumsum(data.weights[order]), data.total_weight / (2 * clusters))
    return data[order[: last + 1]]
