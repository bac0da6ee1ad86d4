"""A non-negative factorisation P S of a Hankel block, and the automaton that fits it best.

Each A[symbol] is the non-negative matrix that brings P A[symbol] S closest to that symbol's block,
and likewise the initial and final weights. The factorisation is a local search by coordinate
descent, a sweep of which costs the block's entries times the states.
"""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from automata.arrays import Floats
from learning.estimation.parameters import Parameters
from learning.moments.learner import MomentEstimate
from learning.moments.nonnegative import combinations, extreme_rows, least_squares
from learning.moments.normalising import damped_backward_weights
from learning.moments.subspace import Subspace

_SWEEPS = 20  # between two evaluations of the loss
_MOST_PRODUCTS = 2**27  # in one step of least squares, for a size that is chosen
_DENSE_SHARE = 0.04  # of a block's entries, above which dense products are the faster


class _StoppingRule(NamedTuple):
    """When to stop the factorisation (`gain`, `rounds`), and the least squares after it."""

    gain: float
    rounds: int
    tolerance: float
    steps: int


_FOR_COUNTS = _StoppingRule(gain=1e-3, rounds=25, tolerance=1e-5, steps=1000)
_FOR_A_MODEL = _StoppingRule(gain=1e-6, rounds=250, tolerance=1e-12, steps=20_000)


class Factors(NamedTuple):
    """The scaled block is about `left` times `right` transposed; each has a column a state."""

    subspace: Subspace
    left: Floats
    right: Floats
    converged: bool

    def unscaled(self) -> tuple[Floats, Floats]:
        """The factors of the block as it was counted."""
        rows, columns = self.subspace.row_scales, self.subspace.column_scales
        return self.left / rows[:, None], self.right / columns[:, None]

    def weighted(self) -> tuple[Floats, Floats]:
        """What multiplies a block as it was counted, to give the factors times the scaled one."""
        rows, columns = self.subspace.row_scales, self.subspace.column_scales
        return self.left * rows[:, None], self.right * columns[:, None]

    def solve(self, left: Floats, targets: Floats, right: Floats) -> tuple[Floats, bool]:
        """`least_squares`, as precisely as the block is known."""
        rule = _stopping_rule(self.subspace)
        return least_squares(left, targets, right, rule.tolerance, rule.steps)


def affordable_rank(n_symbols: int) -> int:
    """The largest rank to try when it is chosen from the data."""
    return max(1, int((_MOST_PRODUCTS / max(1, n_symbols)) ** (1 / 3)))


def factorisations(subspace: Subspace, size: int, seed: int, count: int = 1) -> list[Factors]:
    """The results of `count` starts, the closest first. States that are not used are left out."""
    found = [_factorise(subspace, *own) for own in islice(_starts(subspace, size, seed), count)]
    factors = []
    for left, right, converged in sorted(found, key=lambda own: _loss(subspace, *own[:2])):
        used = np.asarray(left.any(axis=0) & right.any(axis=1))
        used[0] |= not used.any()
        factors.append(Factors(subspace, left[:, used], right[used].T, converged))
    return factors


def fitted_automaton(factors: Factors) -> MomentEstimate:
    """The weights that bring the factors closest to the shifted blocks, the starts and the ends."""
    hankel, one = factors.subspace.hankel, np.ones((1, 1))
    pasts, futures = factors.left.T @ factors.left, factors.right.T @ factors.right
    left, right = factors.weighted()
    problems = (
        (one, (hankel.starts @ right)[None, None, :], futures),
        (pasts, hankel.project(left, right), futures),
        (pasts, (hankel.ends @ left)[None, :, None], one),
    )
    solved = [factors.solve(*problem) for problem in problems]
    model = Parameters.dense(solved[0][0].ravel(), solved[1][0], solved[2][0].ravel())
    # Contexts partition the futures, so a row of S sums to its state's backward weight.
    if factors.subspace.centred:
        backward = factors.unscaled()[1].sum(axis=0)
    else:
        backward = damped_backward_weights(model.moves.sum(axis=0), model.final)
    return MomentEstimate(model, backward, factors.converged and all(own for _, own in solved))


def _starts(subspace: Subspace, size: int, seed: int) -> Iterator[tuple[Floats, Floats]]:
    """Factors to start from: extreme rows, then singular vectors, then rows chosen with noise."""
    rank, rule = min(size, subspace.rank), _stopping_rule(subspace)
    left, right = (
        side[:, :rank] * subspace.values[:rank] ** 0.5 for side in (subspace.left, subspace.right)
    )
    rows = subspace.left[:, :rank] * subspace.values[:rank]
    # A series can need more non-negative states than its rank, but not more than the block's side.
    size = min(size, *subspace.scaled.shape)

    def from_rows(emphasis: Floats) -> tuple[Floats, Floats]:
        anchors = rows[extreme_rows(rows * emphasis[:, None], size)]
        shares = combinations(rows, anchors, rule.tolerance, rule.steps // 10)
        return shares, np.maximum(anchors @ subspace.right[:, :rank].T, 0)

    yield from_rows(np.ones(len(rows)))
    if rank == size:
        plus, minus = (
            np.linalg.norm(np.maximum(sign * left, 0), axis=0)
            * np.linalg.norm(np.maximum(sign * right, 0), axis=0)
            for sign in (1, -1)
        )
        signs = np.where(plus >= minus, 1, -1)
        yield np.maximum(left * signs, 0), np.maximum(right * signs, 0).T.copy()
    random = np.random.default_rng(seed)
    while True:
        yield from_rows(random.lognormal(sigma=0.5, size=len(rows)))


def _factorise(subspace: Subspace, left: Floats, right: Floats) -> tuple[Floats, Floats, bool]:
    """Improve the factors by coordinate descent; also says whether the loss stopped falling."""
    from learning.moments.coordinate_descent import descend

    scaled, rule = subspace.scaled, _stopping_rule(subspace)
    if not (left.any() and right.any()):
        return left, right, True
    block = scaled.maximum(0)
    dense = block.toarray() if block.nnz > _DENSE_SHARE * np.prod(block.shape) else block
    loss, floor = np.inf, 1e-15 * float(scaled.data @ scaled.data)
    for _ in range(rule.rounds):
        left, right = descend(dense, left, right, _SWEEPS)
        previous, loss = loss, _loss(subspace, left, right)
        if previous - loss <= rule.gain * loss + floor:
            return left, right, True
    return left, right, False


def _loss(subspace: Subspace, left: Floats, right: Floats) -> float:
    """The squared distance of the product from the scaled block, without forming the product."""
    block = subspace.scaled
    cross = np.vdot(left, block @ right.T)
    return float(block.data @ block.data - 2 * cross + np.vdot(left.T @ left, right @ right.T))


def _stopping_rule(subspace: Subspace) -> _StoppingRule:
    return _FOR_A_MODEL if subspace.hankel.n_words is None else _FOR_COUNTS
