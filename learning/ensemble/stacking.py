"""The weights of a mixture that make left-out words most probable.

Candidates are often so alike that EM on the weights would take thousands of passes; Newton's method
takes about twenty, each of which costs (words) x (candidates) squared.
"""

from typing import NamedTuple

import numpy as np

from automata.arrays import Floats

_PSEUDO_COUNT = 0.5  # words; it spreads weight over candidates that the words cannot tell apart
_MOST_PRIOR = 0.02  # all the pseudo-counts, as a part of the words
_FINAL_STRENGTH, _LEAST_PLAUSIBLE = 8.0, 0.02
_MOST_STEPS = 200
_SMALL_SHARE, _SMALL_LOSS = 0.02, 1.0


class Stack(NamedTuple):
    """A weight for each candidate, and the mixture's log-likelihood."""

    weights: Floats
    log_likelihood: float


def stack(log_probs: Floats, emphasis: Floats, prior: Floats | float = 1.0) -> Stack:
    """Weigh candidates by `log_probs[candidate, word]`, each word counting as `emphasis` says.

    A candidate that explains few words, and that they can do without, gets no weight. `prior`
    multiplies each candidate's pseudo-count.
    """
    best = log_probs.max(axis=0)
    odds = np.exp(np.maximum(log_probs - best, -200))
    weights = _optimum(odds, emphasis, prior)

    def score(shares: Floats) -> float:
        return float(np.einsum("w,w", emphasis, np.log(_mixed(shares, odds) / shares.sum()) + best))

    explained = weights * np.einsum("cw,w", odds, emphasis / _mixed(weights, odds)) / emphasis.sum()
    for candidate in np.argsort(explained)[:-1]:
        without = np.where(np.arange(len(weights)) == candidate, 0, weights)
        if explained[candidate] < _SMALL_SHARE and score(without) > score(weights) - _SMALL_LOSS:
            weights = without
    return Stack(weights / weights.sum(), score(weights))


def informed_prior(log_probs: Floats, emphasis: Floats) -> Floats:
    """A `prior` for the candidates that are within the noise of the best one.

    Left-out words are too few to weigh those, and an even prior would also favour poor ones. The
    first candidate is of another kind than the rest, so it counts as much as all of them.
    """
    behind = log_probs[np.einsum("cw,w", log_probs, emphasis).argmax()] - log_probs
    lags = np.einsum("cw,w", behind, emphasis)
    variances = np.einsum("cw,w", (behind - lags[:, None] / emphasis.sum()) ** 2, emphasis**2)
    plausible = np.exp(-(lags**2) / (2 * variances + 1e-12))
    plausible[0] *= max(1, plausible[1:].sum())
    return np.asarray(_FINAL_STRENGTH * np.maximum(plausible, _LEAST_PLAUSIBLE))


def _mixed(weights: Floats, odds: Floats) -> Floats:
    # Unlike BLAS, einsum adds in an order that does not depend on the number of threads.
    return np.asarray(np.einsum("c,cw", weights, odds))


def _optimum(odds: Floats, emphasis: Floats, prior: Floats | float) -> Floats:
    """Newton's method on the Lagrangian, whose multiplier is known: the total count."""
    size = len(odds)
    pseudo_counts = prior * np.full(size, min(_PSEUDO_COUNT, _MOST_PRIOR * emphasis.sum() / size))
    weights, total = np.full(size, 1 / size), emphasis.sum() + pseudo_counts.sum()
    for _ in range(_MOST_STEPS):
        shares = weights[:, None] * odds / _mixed(weights, odds)
        weighted = shares * emphasis
        gradient = weighted.sum(axis=1) + pseudo_counts - total * weights
        # A weight that has to fall is given the curvature that stops it short of zero.
        own = pseudo_counts + np.maximum(-gradient, 0)
        step = np.linalg.solve(np.einsum("cw,dw", weighted, shares) + np.diag(own), gradient)
        weights *= 1 + step / max(1, -step.min() / 0.9)
        if gradient @ step < 1e-6:
            break
    return np.asarray(weights / weights.sum())
