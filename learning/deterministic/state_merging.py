"""ALERGIA (Carrasco and Oncina, 1994) in the red-blue framework, which learns a deterministic PFA.

*Red* states are final; *blue* ones are their children in what is left of the prefix tree. The most
visited blue state is merged into the red state with the most evidence, among those that pass
Hoeffding's test at every continuation, or else turns red. The cost is at most the size of the tree
times the number of red states, and far less when tests fail early.

A few long words pass through each state of their tree too seldom to tell any apart. So states are
also sought in the tree of their pieces, and kept if the whole words are then more probable.

Where many arcs are taken only a few times, merging can find states in noise. The strength of the
prior behind the evidence is then chosen by cross-validation, up to an infinite one, which merges
all states and gives the smoothed unigram model.
"""

import heapq
import math
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import product, starmap
from typing import NamedTuple, cast

import numpy as np

from automata.alphabet import Alphabet, Word
from automata.arrays import Flags, Indices
from automata.models.stochastic import PFA
from automata.semirings.floats import NonNegative
from automata.settings import check_choice, check_integer, check_number
from learning.data.cross_validation import CrossValidation
from learning.data.distinct import Distinct, distinct
from learning.data.sample import Sample, training_sample
from learning.deterministic.arc_counts import ArcCounts, Smoothing
from learning.deterministic.cut_points import informative_contexts, most_visited, pieces_from
from learning.deterministic.frequencies import (
    Frequencies,
    MergeTest,
    best_merge,
    fold,
    live_arcs,
    prefix_tree,
    promote,
    recounted,
)
from learning.fit import Fit, Trial
from learning.progress import report, reporting

PRIOR_STRENGTH = 2.0
"""The usual strength of the prior, and the first that is tried."""

_STRENGTH_STEP = 8
_MOST_RARE_SHARE = 0.01  # of the counts, on rare arcs; past it the strength is cross-validated
# Hoeffding's test is blind to rare symbols, and to many small differences that agree. So a merge is
# also refused when the words are this much less probable with it, in logs.
_LEAST_EVIDENCE = -4.0
_FEW_WORDS, _LONG_WORD = 200, 32
_SPACINGS = (4, 12)  # short pieces show the most near the root, and long ones a long memory
_MOST_ROUNDS = 4


class _Found(NamedTuple):
    counts: ArcCounts
    converged: bool
    states: Indices
    """The state at each position of the words."""


@dataclass(frozen=True, kw_only=True)
class StateMerging:
    """Learns a small deterministic PFA by merging the states of the prefix tree.

    Args:
        alpha: The level of Hoeffding's test, above 0 and at most 1. A higher one keeps more states
            apart.
        smoothing: The pseudo-count that each state shares among all symbols and the end. With 0,
            probabilities are relative frequencies. By default it is chosen from the words, along
            with a discount.
        max_states: Once this many states are kept, every other is merged into the best of them,
            and the fit has not converged. The back-off state is not counted.
        merge: False keeps the whole prefix tree.
        prior_strength: The pseudo-count of the prior in the Bayes factor, and above 2 also the
            least smoothing that is chosen. By default it is 2, or cross-validated if many arcs are
            rare and `smoothing` is not given.

    Examples:
        >>> model = StateMerging(smoothing=0).fit(["", "a", "ab", "abb"]).model
        >>> model.n_states, round(model(""), 3)
        (1, 0.4)
    """

    alpha: float = 0.001
    smoothing: float | None = None
    max_states: int = 1000
    merge: bool = True
    prior_strength: float | None = None

    def __post_init__(self) -> None:
        check_number("alpha", self.alpha, maximum=1, exclusive=True)
        check_number("smoothing", self.smoothing, optional=True)
        check_integer("max_states", self.max_states, minimum=1)
        check_choice("merge", self.merge, (True, False))
        check_number(
            "prior_strength", self.prior_strength, maximum=1e100, exclusive=True, optional=True
        )

    def fit(self, words: Iterable[Word]) -> Fit[PFA[NonNegative]]:
        """Learn from a `Sample` or from any iterable of words."""
        sample = training_sample(words)
        data = distinct(sample)
        first = self.prior_strength or PRIOR_STRENGTH
        counts, converged = self._states(data, sample.alphabet, first)
        strength, trials = first, cast(tuple[Trial, ...], ())
        unset = self.smoothing is None and self.prior_strength is None
        if self.merge and unset and counts.rare_share() > _MOST_RARE_SHARE:
            with reporting(None):
                strength, trials = self._validated(data, sample.alphabet)
        settings = {"alpha": self.alpha, "prior_strength": strength}
        if strength == math.inf:
            settings |= {"smoothing": math.inf, "discount": 0.0}
            return Fit(counts.unigram(), "StateMerging", True, (), settings, trials)
        if strength != first:
            counts, converged = self._states(data, sample.alphabet, strength)
        chosen = self._smoothing(counts, strength)
        model = counts.smoothed(chosen) if chosen.pseudo_count else counts.unsmoothed()
        settings |= {"smoothing": chosen.pseudo_count, "discount": chosen.discount}
        return Fit(model, "StateMerging", converged, (), settings, trials)

    def _validated(self, data: Distinct, alphabet: Alphabet) -> tuple[float, tuple[Trial, ...]]:
        """The prior's strength, raised for as long as held-out words become more probable."""
        words = Sample.from_encoded(alphabet, data.words, data.counts, finished=data.finished)
        selection, previous = CrossValidation(words), math.inf
        trains, strength = [distinct(train) for train in selection.trains], PRIOR_STRENGTH
        while strength <= _STRENGTH_STEP * (len(alphabet) + 1):
            found = [self._states(train, alphabet, strength)[0] for train in trains]
            if not selection.trials:
                selection.score_each({"prior_strength": math.inf}, map(ArcCounts.unigram, found))
            models = (own.smoothed(self._smoothing(own, strength)) for own in found)
            loss = selection.score_each({"prior_strength": strength}, models)
            if loss >= previous:
                break
            previous, strength = loss, strength * _STRENGTH_STEP
        return cast(float, selection.choice.settings["prior_strength"]), selection.trials

    def _smoothing(self, counts: ArcCounts, strength: float) -> Smoothing:
        """A prior that was raised in merging is also the least pseudo-count."""
        if self.smoothing is not None:
            return Smoothing(self.smoothing, 0)
        return counts.best_smoothing(strength if strength > PRIOR_STRENGTH else 0)

    def _states(
        self, data: Distinct, alphabet: Alphabet, strength: float
    ) -> tuple[ArcCounts, bool]:
        """The automaton of counts, and whether no merge was forced."""
        tree, size = prefix_tree(data, len(alphabet))
        converged = self._merge(tree, size, len(alphabet), strength) if self.merge else True
        counts = ArcCounts(live_arcs(tree), alphabet)
        if self.merge and len(data.counts) < _FEW_WORDS and data.words.lengths.mean() >= _LONG_WORD:
            found = self._from_pieces(data, alphabet, strength)
            if _score(found) > counts.penalised_likelihood():
                return found.counts, found.converged
        return counts, converged

    def _from_pieces(self, data: Distinct, alphabet: Alphabet, strength: float) -> _Found:
        """Cut after an informative context, then at the states so found, while that helps."""

        def attempt(marked: Flags, spacing: int) -> _Found:
            tree, size = prefix_tree(pieces_from(data, marked, spacing), len(alphabet))
            converged = self._merge(tree, size, len(alphabet), strength)
            arcs, states = recounted(tree, data, len(alphabet))
            return _Found(ArcCounts(arcs, alphabet), converged, states)

        contexts = informative_contexts(data, len(alphabet))
        best = max((attempt(marked, _SPACINGS[0]) for marked in contexts), key=_score)
        for _ in range(_MOST_ROUNDS):
            cuts = product(most_visited(best.states, 2), _SPACINGS)
            found = max(starmap(attempt, cuts), key=_score)
            if _score(found) <= _score(best):
                break
            best = found
        return best

    def _merge(self, tree: Frequencies, size: int, end: int, strength: float) -> bool:
        """Fold `tree` until every state is red. False if a merge had to be forced."""
        usage = np.bincount(tree.symbols[:size], tree.counts[:size], end + 1) + 1
        width = math.sqrt((math.log(2) - math.log(self.alpha)) / 2)
        test = MergeTest(width, strength * usage / usage.sum(), strength)
        reds, frontier = np.zeros(1, np.int32), np.zeros(size, np.int32)
        blues: list[tuple[float, int]] = []
        listed, forced = promote(tree, 0, frontier), False
        while True:
            # An arc is listed anew whenever it grows, so its freshest entry comes out first.
            for arc in set(frontier[:listed].tolist()):
                if tree.symbols[arc] != end:
                    heapq.heappush(blues, (-float(tree.counts[arc]), arc))
            while blues and tree.red[tree.targets[blues[0][1]]]:
                heapq.heappop(blues)
            if not blues:
                return not forced
            _, entry = heapq.heappop(blues)
            blue = int(tree.targets[entry])
            red, evidence = best_merge(tree, test, reds, blue)
            if evidence <= _LEAST_EVIDENCE and len(reds) < self.max_states:
                reds, listed = np.append(reds, np.int32(blue)), promote(tree, blue, frontier)
                report("merging states", len(reds))
                continue
            if evidence <= _LEAST_EVIDENCE:
                forced = True
                red, _ = best_merge(tree, test._replace(width=math.inf), reds, blue)
            listed = fold(tree, entry, red, frontier)


def _score(found: _Found) -> float:
    return found.counts.penalised_likelihood()
