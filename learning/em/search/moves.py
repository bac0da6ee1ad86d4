"""Local search by split-and-merge moves (Ueda, Nakano, Ghahramani and Hinton, 2000).

EM cannot take a state from where there are too many to where there are too few. A move does: it
adds states or a cluster, lets EM place them, and takes as many away. It is kept if the likelihood
rises. A move costs about twenty passes, so fewer are tried on large data.
"""

import math

import numpy as np

from learning.em.family import Family, checked_expect
from learning.em.hooks import Estimate
from learning.em.observations import D
from learning.em.recursion import updated

_BUDGET = 6e6  # moves times states times tokens
_PASS_OVERHEAD = 20_000  # what a pass costs whatever its data, in tokens
_PASSES = (4, 30)  # the least and the most after a move
_TOLERANCE = 1e-4
_PATIENCE = 8  # EM is given up if this many passes like the last would not reach the goal


def improved(
    family: Family[D, object], estimate: Estimate, data: D, random: np.random.Generator
) -> Estimate | None:
    """The best that some random moves make of `estimate`, or None if none of them gains."""
    budget = _BUDGET / (family.sizes(data).sum() + _PASS_OVERHEAD)
    moves = family.search_moves(data, len(estimate.parameters[0]), budget)
    if not moves:
        return None
    best, estimate = _converged(family, estimate, data)
    found = None
    for move in moves:
        score, moved = _converged(family, move(estimate, random), data, best)
        if score > best:
            best, estimate, found = score, moved, moved
    return found


def _converged(
    family: Family[D, object], estimate: Estimate, data: D, goal: float = -math.inf
) -> tuple[float, Estimate]:
    """The score and the estimate after passes that stop once they gain little or lag behind."""
    score = -math.inf
    for number in range(1, _PASSES[1] + 1):
        before, (counts, score) = score, checked_expect(family, estimate.parameters, data)
        estimate, gain = updated(family, estimate, counts, 0), score - before
        if number >= _PASSES[0] and (
            gain <= _TOLERANCE * family.score_scale(counts, score)
            or score + _PATIENCE * gain < goal
        ):
            break
    return score, estimate
