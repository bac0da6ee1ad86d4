"""Clustering documents by which labels they hold: a mixture of multinomials."""

from dataclasses import dataclass

import numpy as np

from automata.arrays import Floats, Indices, log_of
from automata.errors import InvalidSample
from automata.limits import check_cells
from automata.models.stochastic import HMM
from automata.semirings.floats import NONNEGATIVE, NonNegative
from automata.storage.factored import Factored
from learning.data.sample import Sample
from learning.em.families.reseeding import cluster_weights
from learning.em.families.words import WordFamily, frequencies, log_likelihood_of, padded_rows
from learning.em.hooks import BURN_IN, Arrays, Estimate, FamilyTags
from learning.em.search.split_merge import SplitMerge, jittered
from learning.estimation.parameters import divided
from learning.estimation.split_merge import merge_axis, split_axis

_PER_LABEL = 0.3  # the default prior's mean pseudo-count
_MOST_CLUSTERS = 128
_SPLIT_JITTER = 0.05  # more would send every whole document to the same copy


@dataclass(frozen=True, eq=False)
class BagOfWords(WordFamily[HMM[NonNegative]], SplitMerge[Sample, HMM[NonNegative]]):
    """Each word is a document whose order is ignored. The learner's `n_states` counts the clusters.

    The model is an `HMM` that never leaves its first state, so `initial` holds the clusters'
    weights and `emissions` their label frequencies.
    """

    @property
    def em_tags(self) -> FamilyTags:
        # Whole documents pick their clusters at the first step, and no later one splits a cluster.
        return super().em_tags._replace(search_first=BURN_IN)

    def shapes(self, n_states: int) -> tuple[tuple[int, ...], ...]:
        labels = len(self.alphabet)
        check_cells((labels + n_states, n_states), f"a mixture of {n_states:,} bags", copies=10)
        return (n_states,), (labels, n_states)

    def most_states(self) -> int:
        return _MOST_CLUSTERS

    def n_estimated(self, n_states: int) -> int:
        return n_states * len(self.alphabet) - 1

    def initialise(self, data: Sample, n_states: int, random: np.random.Generator) -> Arrays:
        emissions = random.uniform(0.95, 1.05, self.shapes(n_states)[1])
        emissions *= frequencies(data.symbol_counts()[: len(self.alphabet)], self.unit)[:, None]
        return np.full(n_states, 1 / n_states), emissions / emissions.sum(axis=0)

    def expect(self, parameters: Arrays, data: Sample) -> tuple[Arrays, float]:
        from learning.em.families.bag_kernels import bag_counts

        weights, emissions = map(log_of, parameters)
        sizes, counts, log_probs = bag_counts(weights, emissions, data.encoded, data.weights)
        return (sizes, counts), log_likelihood_of(log_probs, data.weights)

    def maximise(self, counts: Arrays, previous: Arrays) -> Arrays:
        sizes, by_label = counts
        if self.smoothing is None:
            shares = frequencies(by_label.sum(axis=1), self.unit)
            raised = by_label + _PER_LABEL * self.unit * len(shares) * shares[:, None]
        else:
            raised = by_label + self.smoothing
        return cluster_weights(self, sizes, previous[0]), divided(
            raised, raised.sum(axis=0), previous[1]
        )

    def model(self, parameters: Arrays) -> HMM[NonNegative]:
        if not self.alphabet:
            raise InvalidSample("a bag needs a label, and the documents hold none")
        weights, emissions = parameters
        operators = Factored(NONNEGATIVE, emissions, np.eye(len(weights)))
        return HMM.from_operators(self.alphabet, weights, operators, np.ones(len(weights)))

    def cut_long(self, data: Sample) -> Sample:
        return data

    def visits(self, counts: Arrays) -> Floats:
        return np.asarray(counts[1].sum(axis=0))

    def predictions(self, estimate: Estimate) -> Floats:
        return estimate.parameters[1].T

    def split_counts(
        self, counts: Arrays, states: Indices, random: np.random.Generator, strong: bool
    ) -> Arrays:
        return jittered(tuple(split_axis(part, states) for part in counts), _SPLIT_JITTER, random)

    def merge_counts(self, counts: Arrays, groups: Indices) -> Arrays:
        return tuple(merge_axis(part, groups) for part in counts)

    def padded_arrays(self, arrays: Arrays) -> Arrays:
        return arrays[0], padded_rows(arrays[1], len(self.alphabet))
