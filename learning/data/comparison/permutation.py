"""A permutation test of whether any step has another chance in one sample than in the other.

A step's score is the G statistic of its two-by-two table, divided by its design effect, since the
events of one case are not independent. Whole cases are permuted, so p-values are exact whatever
that dependence is. A step's p-value is adjusted by the max-T method (Westfall and Young, 1993). The
test as a whole joins the greatest score, which finds one sharp change, with the sum, which finds
many faint ones. Each permutation costs a pass over the table of steps.
"""

from typing import Literal, NamedTuple

import numpy as np

from automata.arrays import Floats, Indices
from automata.engine.threads import in_order
from learning.data.comparison.steps import Steps

PERMUTATIONS = 999
_PER_TASK = 37
_TIE = 1 - 1e-9  # a score that differs only by rounding is no smaller


class Tested(NamedTuple):
    """The p-value of the whole; and each step's score, and p-value allowing for all the others."""

    p_value: float
    scores: Floats
    p_values: Floats


def permutation_test(steps: Steps, counts: Indices, random: np.random.Generator) -> Tested:
    """Test the two rows of `counts`, which say how often each sample has each word."""
    totals, smaller = counts.sum(axis=0), counts[counts.sum(axis=1).argmin()]
    score = _Scorer(steps, totals)
    # The faster of NumPy's two methods.
    method: Literal["count", "marginals"] = "count" if totals.mean() < 20 else "marginals"

    def permuted(own: np.random.Generator) -> Floats:
        drawn = own.multivariate_hypergeometric(totals, smaller.sum(), _PER_TASK, method=method)
        return _summaries(score(drawn.T))

    scores = score(smaller[:, None])
    summaries = np.hstack(
        [_summaries(scores), *in_order(permuted, random.spawn(PERMUTATIONS // _PER_TASK))]
    )
    by_greatest, by_sum = (_share_as_large(row, row) for row in summaries)
    # The larger of the two breaks ties, which would otherwise double the least p-value.
    joint = np.minimum(by_greatest, by_sum) + np.maximum(by_greatest, by_sum) / (2 * PERMUTATIONS)
    p_values = _share_as_large(summaries[0], scores[:, 0])
    return Tested(float((joint <= joint[0]).mean()), scores[:, 0], p_values)


def _summaries(scores: Floats) -> Floats:
    return np.array([scores.max(axis=0, initial=0), scores.sum(axis=0)])


def _share_as_large(values: Floats, bounds: Floats) -> Floats:
    return (len(values) - np.searchsorted(np.sort(values), bounds * _TIE)) / len(values)


class _Scorer:
    """The score of each step, for each column of counts that one sample might have."""

    def __init__(self, steps: Steps, totals: Indices) -> None:
        from scipy.special import xlogy

        self.contexts = steps.contexts
        # By columns, a product reads the words in order, which is several times faster.
        self.tables = [own.astype(np.float64).tocsc() for own in (steps.taken, steps.reached)]
        taken, reached = steps.taken, steps.reached
        self.n_taken, self.n_reached = taken @ totals, reached @ totals
        n_reached = self.n_reached[steps.contexts]
        chance = self.n_taken / n_reached
        # The variance of taken - chance * reached among cases, beside that for independent events.
        entries = taken.tocoo()
        rows, words = entries.coords
        met = reached[steps.contexts[rows], words] if len(rows) else np.zeros(0)
        own = entries.data * (entries.data - 2 * chance[rows] * met) * totals[words]
        squares = (reached.astype(np.float64).power(2) @ totals)[steps.contexts]
        variance = np.bincount(rows, own, len(chance)) + chance**2 * squares
        independent = np.maximum(self.n_taken * (1 - chance), 0.5)
        self.design_effect = np.maximum(variance / independent, 1)
        numbers = np.arange(self.n_reached.max(initial=0) + 1)
        self.x_log_x = xlogy(numbers, numbers)
        self.pooled = self._log_likelihood(self.n_taken[:, None], self.n_reached[:, None])

    def __call__(self, counts: Indices) -> Floats:
        drawn = np.ascontiguousarray(counts, np.float64)
        taken, reached = ((table @ drawn).astype(np.int64) for table in self.tables)
        gain = self._log_likelihood(taken, reached) - self.pooled
        gain += self._log_likelihood(
            self.n_taken[:, None] - taken, self.n_reached[:, None] - reached
        )
        return np.where(gain > 1e-6, 2 * gain / self.design_effect[:, None], 0)

    def _log_likelihood(self, taken: Indices, reached: Indices) -> Floats:
        table, contexts = self.x_log_x, self.contexts
        others = reached[contexts] - taken
        return np.asarray(table[taken] + table[others] - table[reached][contexts])
