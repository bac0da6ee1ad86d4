"""Predictive states of a controlled system, by two-stage regression (Hefny and others, 2015).

Steps are grouped into contexts by their past. Each level of the recursion regresses, for each
action apart, the next observation and the next level's estimate of the state on the context, and
keeps the best approximation of a given rank. So tests of any length are used, and none is listed.
Conditioning on the action and adding back the weighted residual makes this the doubly robust
estimator (Bang and Robins, 2005): the actions may depend on the past, in a way that is not known.
A level costs O(n²) a step for n states.
"""

from typing import NamedTuple

import numpy as np
from scipy import linalg
from scipy.sparse import csr_array

from automata.arrays import Floats, Indices
from automata.limits import check_cells
from learning.data.sample import Sample
from learning.estimation.parameters import Parameters
from learning.estimation.unigram import smoothed_unigram

_LEVELS = 5
_SWEEPS = 3  # of alternating least squares
_LONGEST_CONTEXT = 20
_MOST_CONTEXTS = 600
_MOST_CELLS = 2**20  # contexts times pairs
_DAMPING = 0.3  # of the scaling of rare observations
_PRIOR = 0.1  # steps, in each regression
_GAIN_RIDGE = 0.3  # bounds the weight of a step whose action is rare in its context
_MOST_RUNS = 1e10  # beside more, the prior would be lost to rounding
_FEW_STARTS = 30  # runs, at which the start is half the mean state


class Runs:
    """The steps of a sample whose symbols are numbered by action, and then by observation.

    Attributes:
        at: The position of each step. A run of n steps has n + 1 positions.
        shares: For each pair, the smoothed chance of its observation given its action.
    """

    def __init__(self, sample: Sample, n_actions: int) -> None:
        self.words = words = sample.encoded
        self.n_actions, self.n_pairs = n_actions, len(sample.alphabet)
        self.n_observations = self.n_pairs // n_actions
        # Weights that average less than one are shares, and each run is still one observation.
        mean = float(sample.weights.mean())
        self.run_weights = sample.weights / mean * float(np.clip(mean, 1, _MOST_RUNS / len(sample)))
        self.at = np.delete(np.arange(words.n_positions), words.end_positions)
        self.pairs = words.symbols.astype(np.int64)
        self.actions = self.pairs // self.n_observations
        self.weights = np.repeat(self.run_weights, words.lengths)
        counts = np.bincount(self.pairs, self.weights, self.n_pairs).astype(np.float64)
        by_action = counts.reshape(n_actions, -1)
        self.shares = np.concatenate([smoothed_unigram(own).shares for own in by_action])
        self.by_pair = _members(self.pairs)

    def contexts(self, cells: Indices, least: float) -> Indices:
        """For each position, its cell, split by the pairs before it while `least` steps remain.

        The start of a run is always a context of its own.
        """
        edge, weights = self.n_pairs, np.zeros(len(cells))
        weights[self.at] = self.weights
        most = min(_MOST_CONTEXTS, 1 + _MOST_CELLS // edge)
        least = max(least, weights.sum() / most)
        before = np.roll(self.words.following(edge), 1)
        contexts, live = np.where(before == edge, 0, cells + 1), np.flatnonzero(before != edge)
        for depth in range(_LONGEST_CONTEXT):
            keys = contexts[live] * (edge + 1) + before[live - depth]
            groups = np.unique(keys, return_inverse=True)[1]
            sizes = np.bincount(groups, weights[live])
            # The last pair says the most, so it needs fewer steps.
            enough = sizes >= (least if depth or cells.any() else weights.sum() / most)
            live, groups = live[enough[groups]], groups[enough[groups]]
            contexts[live] = contexts.max() + 1 + groups
            live = live[before[live - depth] != edge]
        return np.unique(contexts, return_inverse=True)[1]


class PSREstimate(NamedTuple):
    """A PSR whose final vector is (1, 0, ..., 0), and each pair's matrix if the past is ignored."""

    initial: Floats
    matrices: Floats
    memoryless: Floats

    def smoothed(self, share: float) -> Parameters:
        """At each step, with chance `share`, forget the past."""
        matrices = (1 - share) * self.matrices
        matrices[:, 0] += share * self.memoryless
        return Parameters.dense(self.initial, matrices, np.eye(len(self.initial))[0])


class Regression:
    """The regressions for one grouping of the runs' positions into contexts."""

    def __init__(self, runs: Runs, contexts: Indices) -> None:
        self._runs, self._contexts = runs, contexts
        size, self._own = int(contexts.max()) + 1, contexts[runs.at]
        places = runs.pairs * size + self._own
        shape = (runs.n_pairs * size, len(contexts))
        self._summing = csr_array((runs.weights, (places, runs.at + 1)), shape=shape)
        sums = np.bincount(runs.actions * size + self._own, runs.weights, runs.n_actions * size)
        self._counts = sums.reshape(runs.n_actions, size)
        self._totals: Floats = self._counts.sum(axis=0)
        self._by_context = _members(self._own)

    def estimate(self, n_states: int) -> PSREstimate:
        """The PSR of that many states, or fewer if the rank is lower."""
        runs, size = self._runs, len(self._totals)
        check_cells((runs.n_pairs, size + n_states, n_states), "the regressions", copies=6)
        check_cells((len(self._contexts), n_states), "the predictive states", copies=4)
        states, futures = np.ones((size, 1)), np.ones((len(self._contexts), 1))
        for _ in range(_LEVELS * (n_states > 1)):
            states, futures = self._level(futures, n_states - 1)
        sums, first = self._sums(futures), np.eye(states.shape[1])[0]
        means = sums.sum(axis=1) + _PRIOR * first
        memoryless = runs.shares[:, None] * means / means[:, :1]
        gram, prior = self._grams(states)
        right = states.T @ sums + prior[:, :1] * memoryless[:, None, :]
        matrices = np.linalg.solve(np.repeat(gram + prior, runs.n_observations, axis=0), right)
        trust = 1 / (1 + (_FEW_STARTS / runs.run_weights.sum()) ** 2)
        return PSREstimate(first + trust * (states[0] - first), matrices, memoryless)

    def _sums(self, futures: Floats) -> Floats:
        """For each pair and context, the sum of the states that follow."""
        sums = np.asarray(self._summing @ futures)
        return sums.reshape(self._runs.n_pairs, len(self._totals), -1)

    def _grams(self, states: Floats) -> tuple[Floats, Floats]:
        """Each action's Gram matrix of the states, and that of the prior."""
        gram = (states.T * self._counts[:, None, :]) @ states
        return gram, _PRIOR * gram.sum(axis=0) / self._totals.sum() + 1e-9 * np.eye(len(gram[0]))

    def _level(self, futures: Floats, rank: int) -> tuple[Floats, Floats]:
        """Each context's state, and an unbiased estimate of each position's, one step deeper."""
        runs, counts = self._runs, self._counts
        following, scales = futures[runs.at + 1], self._whitening(futures)
        by_pair = np.array(np.split(self._sums(futures) @ scales, runs.n_actions))
        sums = by_pair.transpose(0, 2, 1, 3).reshape(*counts.shape, -1)
        states = self._principal(sums, rank)
        if not states.shape[1]:
            return _with_ones(states), futures[:, :1]
        identity = np.eye(states.shape[1])
        # A context takes some actions rarely, so its entries differ in weight; an SVD ignores that.
        for _ in range(_SWEEPS):
            means, loadings = self._loadings(states, sums)
            by_action = loadings @ loadings.mT
            information = np.tensordot(counts.T, by_action, 1)
            scores = ((sums - counts[:, :, None] * means) @ loadings.mT).sum(axis=0)
            states = np.linalg.solve(information + _PRIOR * identity, scores[:, :, None])[:, :, 0]
        projections = scales @ loadings.mT.reshape(runs.n_pairs, -1, len(identity))
        residuals = -(means @ loadings.mT + states @ by_action)[runs.actions, self._own]
        for pair, steps in runs.by_pair:
            residuals[steps] += following[steps] @ projections[pair]
        per_step = information / np.maximum(self._totals, 1e-300)[:, None, None]
        gains = (1 + _GAIN_RIDGE) * np.linalg.inv(per_step + _GAIN_RIDGE * identity)
        for context, steps in self._by_context:
            residuals[steps] = residuals[steps] @ gains[context]
        states = _with_ones(states)
        futures = states[self._contexts]
        futures[runs.at, 1:] += residuals
        return states, futures

    def _whitening(self, futures: Floats) -> Floats:
        """For each pair, the matrix that gives the noise in its sums about unit variance."""
        runs, size = self._runs, futures.shape[1]
        moments = np.zeros((runs.n_pairs, size, size))
        taken = self._counts.sum(axis=1)
        for pair, steps in runs.by_pair:
            own = futures[runs.at[steps] + 1]
            moments[pair] = (own.T * runs.weights[steps]) @ own / taken[pair // runs.n_observations]
        values, vectors = np.linalg.eigh(moments + _DAMPING / runs.n_observations * np.eye(size))
        return np.asarray(vectors / np.sqrt(values)[:, None, :])

    def _principal(self, sums: Floats, rank: int) -> Floats:
        """The contexts' principal components, once each action's mean is taken out."""
        counts = np.maximum(self._counts, 1e-300)[:, :, None]
        means = sums.sum(axis=1, keepdims=True) / counts.sum(axis=1, keepdims=True)
        scaled = np.hstack(list((sums - counts * means) / np.sqrt(counts)))
        values, vectors = linalg.eigh(scaled @ scaled.T, driver="evd", check_finite=False)
        rank = min(rank, int(np.count_nonzero(values > 1e-9 * max(values[-1], 1))))
        best = np.arange(len(values))[::-1][:rank]
        return np.asarray(
            vectors[:, best] * np.sqrt(values[best] / np.maximum(self._totals, 1)[:, None])
        )

    def _loadings(self, states: Floats, sums: Floats) -> tuple[Floats, Floats]:
        """Each action's regression on the states, in the basis in which a step's noise is one."""
        totals, taken = self._totals, self._counts.sum(axis=1)
        regressors = _with_ones(states - totals @ states / totals.sum())
        gram, prior = self._grams(regressors)
        prior[0, 0] = 1e-9
        fitted = np.asarray(np.linalg.solve(gram + prior, regressors.T @ sums), np.float64)
        means, loadings = fitted[:, :1], fitted[:, 1:]
        values, vectors = np.linalg.eigh(
            np.tensordot(taken / taken.sum(), loadings @ loadings.mT, 1)
        )
        return means, (vectors / np.sqrt(np.maximum(values, 1e-12))).T @ loadings


def _with_ones(rows: Floats) -> Floats:
    return np.column_stack([np.ones(len(rows)), rows])


def _members(groups: Indices) -> list[tuple[int, Indices]]:
    """Each group that occurs, with its places."""
    order = np.argsort(groups, kind="stable")
    present, firsts = np.unique(groups[order], return_index=True)
    return list(zip(present.tolist(), np.split(order, firsts[1:]), strict=True))
