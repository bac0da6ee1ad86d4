"""Known clusters in a mixture of bags: semi-supervised naive Bayes."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from automata.alphabet import GAP
from automata.arrays import Codes, Floats, Indices, log_of
from automata.errors import InvalidSample, WordIndex
from learning.data.sample import Sample
from learning.em.families.bags import BagOfWords
from learning.em.families.reseeding import shares_of
from learning.em.family import added
from learning.em.hooks import Arrays
from learning.em.supervised.base import Supervised


@dataclass(frozen=True, eq=False)
class SupervisedBags(Supervised[Sample]):
    """A document never leaves its state, so one that is known anywhere in it is its cluster."""

    family: BagOfWords

    def check(self) -> None:
        super().check()
        owners = self.owners[self.known]
        for index in owners[self.codes[self.known] != self._clusters[owners]][:1].tolist():
            cause = " has two states, but a bag has one: its cluster"
            raise InvalidSample("the word at index ", WordIndex(index), cause)

    def observed(self) -> Arrays:
        sizes, by_label = self.family.shapes(self.n_states)
        clusters, symbols = self._clusters[self.owners], self.data.encoded.following(GAP)
        everywhere = np.arange(len(clusters))
        return self.tally(sizes, self.ends, clusters), self.tally(
            by_label, everywhere, symbols, clusters
        )

    def counted(self, parameters: Arrays) -> tuple[Arrays, Floats]:
        from learning.em.families.bag_kernels import bag_counts, joint_logs

        (weights, emissions), words = map(log_of, parameters), self.data.encoded
        sizes, counts, logs = bag_counts(weights, emissions, words, self.weights * ~self.marked)
        marked = np.flatnonzero(self.marked)
        joint = joint_logs(weights, emissions, words.take(marked))
        logs[marked] = joint[np.arange(len(marked)), self._clusters[marked]]
        return added(self.tallies, (sizes, counts)), logs

    def posteriors(self, parameters: Arrays, words: Indices) -> Floats:
        from learning.em.families.bag_kernels import joint_logs

        chosen = self.data.encoded.take(words)
        shares, _ = shares_of(joint_logs(log_of(parameters[0]), log_of(parameters[1]), chosen).T)
        return np.repeat(shares.T, chosen.lengths + 1, axis=0)

    def renumbered(self, counts: Arrays, numbers: Indices) -> Arrays:
        return self.family.merge_counts(counts, numbers)

    def longest_unit(self) -> int:
        return len(self.codes)

    @cached_property
    def _clusters(self) -> Codes:
        clusters = np.full(len(self.data), GAP, np.int32)
        clusters[self.owners[self.known]] = self.codes[self.known]
        return clusters
