"""A hidden Markov model of real vectors, by the non-negative moment method on kernel features.

This is the closing idea of Glaude, Enderli and Pietquin (2015). A step's features are its Gaussian
kernel with some landmarks, scaled to sum to one, so they stand where a symbol's indicator would.
The Hankel block of past and future features is factorised as P S with no negative entry, as in
`NNSpectral`. A row of S then says what a state emits, and the transitions A bring P A S closest to
the block one step on. Costs the steps times the features squared.
"""

from collections.abc import Sequence

import numpy as np

from automata.arrays import Floats, Indices
from learning.moments.nonnegative import combinations, extreme_rows, least_squares

_WINDOW = 3  # steps of the past, and of the future
_ROUNDS = 8
_TOLERANCE, _STEPS = 1e-4, 60
_FLOOR = 0.02  # of a uniform distribution, so that the estimate rules nothing out


def kernel_features(distances: Floats, width: float) -> Floats:
    """From each step's squared `distances` to the landmarks, and the kernel's squared `width`."""
    kernel = np.exp((distances.min(axis=1, keepdims=True) - distances) / (2 * width + 1e-12))
    return np.asarray(kernel / kernel.sum(axis=1, keepdims=True))


def kernel_states(
    groups: Sequence[Floats], offsets: Indices, size: int, random: np.random.Generator
) -> tuple[Floats, Floats] | None:
    """Each step's share in each of `size` states, and the transitions; None if the words are short.

    `groups` holds the features of each kernel, with a row for each step of the words at `offsets`.
    """
    features = np.hstack(groups)
    steps, width = np.arange(len(features)), features.shape[1]
    words = offsets.searchsorted(steps, "right")
    now = steps[(steps - _WINDOW >= offsets[words - 1]) & (steps + _WINDOW < offsets[words])]
    if len(now) < width or size > width:
        return None
    means = features.mean(axis=0) + 1e-9
    scaled = features / np.sqrt(means)  # so that each entry of the block is as noisy as any other

    def window(first: int, direction: int) -> Floats:
        further = sum(scaled[now + first + direction * lag] for lag in range(1, _WINDOW))
        return np.hstack([scaled[now + first], further / np.sqrt(_WINDOW - 1)])

    past = window(-1, -1) / len(now)
    left, right = _factors(past.T @ window(0, 1), size, random)
    masses = right[:, :width] @ np.sqrt(means) / len(groups) + 1e-12
    left, right = left * masses, right / masses[:, None]
    shifted = left.T @ past.T @ (window(1, 1) @ right.T)
    moves = least_squares(left.T @ left, shifted[None], right @ right.T, _TOLERANCE, 5 * _STEPS)[0][
        0
    ]
    moves += _FLOOR / size
    ratios = right[:, :width] / np.sqrt(means) + _FLOOR
    visits = np.sqrt(means) @ left[:width] + 1e-12
    bounds = np.cumsum([own.shape[1] for own in groups])[:-1]
    pairs = zip(groups, np.split(ratios, bounds, axis=1), strict=True)
    logs = np.log(visits) + sum(np.log(own @ ratio.T) for own, ratio in pairs)
    shares = np.exp(logs - logs.max(axis=1, keepdims=True))
    return shares / shares.sum(axis=1, keepdims=True), moves / moves.sum(axis=1, keepdims=True)


def _factors(block: Floats, size: int, random: np.random.Generator) -> tuple[Floats, Floats]:
    """Alternating least squares from extreme rows, after the noise beyond rank `size` is cut."""
    _, vectors = np.linalg.eigh(block.T @ block)
    basis = vectors[:, -size:]
    rows = block @ basis
    chosen = extreme_rows(rows * random.lognormal(sigma=0.25, size=(len(rows), 1)), size)
    right = np.maximum(rows[chosen] @ basis.T, 0)
    for _ in range(_ROUNDS):
        left = combinations(block, right, _TOLERANCE, _STEPS)
        right = combinations(block.T, left.T, _TOLERANCE, _STEPS).T
    return left, right
