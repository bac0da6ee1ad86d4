"""The total variation distance between the distributions behind two samples, by a classifier.

That distance is the most by which the two can differ on any set of words. Counting shared words
overstates it badly when most words are rare. So logistic regression on the steps finds a set, and
cases that it has not seen measure the difference. This errs low, if at all. Costs five fits.
"""

from typing import TYPE_CHECKING

import numpy as np

from automata.arrays import Floats, Indices
from learning.data.comparison.steps import Steps

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_FOLDS = 5
_LEAST_Z = 3.0  # weaker features would mostly add noise
_MOST_FEATURES = 500
_ITERATIONS = 50


def total_variation(steps: Steps, counts: Indices, random: np.random.Generator) -> float:
    """Estimate it from the two rows of `counts`, each with at least two cases."""
    from scipy.sparse import vstack

    counts = np.array(sorted(counts.tolist()))  # the order of the samples must not matter
    taken = steps.taken.astype(np.float64)
    features = vstack([taken.sign(), taken.log1p()], "csr")
    held = np.zeros((_FOLDS, *counts.shape))
    for side, own in enumerate(counts):
        cases = random.permutation(np.repeat(np.arange(len(own)), own))
        for fold in range(_FOLDS):
            held[fold, side] = np.bincount(cases[fold::_FOLDS], minlength=len(own))
    hits = np.zeros(2)
    for unseen in held:
        hits += unseen @ _scheffe_set(features, counts - unseen)
    sizes = counts.sum(axis=1)
    found = float(hits[1] / sizes[1] - hits[0] / sizes[0])
    # The non-negative garrote: what is within a standard error of zero becomes zero.
    shares = (hits + 1) / (sizes + 2)
    variance = float((shares * (1 - shares) / (sizes + 2)).sum())
    return max(found - variance / found, 0.0) if found > 0 else 0.0


def _scheffe_set(features: "csr_array", counts: Floats) -> Floats:
    """The indicator of the estimated Scheffé set: the words likelier in the second sample."""
    shares = counts / counts.sum(axis=1, keepdims=True)
    pooled = counts.sum(axis=0) / counts.sum()
    variances = np.maximum(features.power(2) @ pooled - (features @ pooled) ** 2, 1e-12)
    z = np.abs(features @ (shares[1] - shares[0]))
    z /= np.sqrt(variances * (1 / counts.sum(axis=1)).sum())
    best = np.argsort(-z, kind="stable")[:_MOST_FEATURES]
    best = best[z[best] >= min(_LEAST_Z, 0.9 * z.max(initial=0))]
    scores = _logistic_scores(features[best], shares * counts.sum(axis=1).min())
    levels, ranks = np.unique(scores, return_inverse=True)
    # Where the samples are alike the sign of a score is noise, so the threshold is fitted too.
    at = int(np.bincount(ranks, shares[0] - shares[1]).cumsum().argmax())
    above = scores[(scores > levels[at]) & (pooled > 0)].min(initial=np.inf)
    return np.where(scores > (levels[at] + above) / 2, 1.0, 0.0)


def _logistic_scores(features: "csr_array", weights: Floats) -> Floats:
    """Each word's log-odds of being from the second sample, with a unit normal prior."""
    from scipy.optimize import minimize
    from scipy.special import expit

    both = weights.sum(axis=0)

    def loss(point: Floats) -> tuple[float, Floats]:
        slopes = point[1:]
        scores = features.T @ slopes + point[0]
        errors = both * expit(scores) - weights[1]
        value = both @ np.logaddexp(0, scores) - weights[1] @ scores + slopes @ slopes / 2
        return float(value), np.append(errors.sum(), features @ errors + slopes)

    start = np.zeros(features.shape[0] + 1)
    point = minimize(loss, start, jac=True, method="L-BFGS-B", options={"maxiter": _ITERATIONS}).x
    return np.asarray(features.T @ point[1:] + point[0])
