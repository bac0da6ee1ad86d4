"""A start from kernel features, which sees how steps follow one another where k-means does not."""

from collections.abc import Sequence

import numpy as np

from automata.arrays import Floats
from automata.models.emissions.base import Emission
from automata.models.emissions.series import Series
from learning.em.families.rows.kmeans import coordinates, kmeans, squared_distances
from learning.moments.kernel import kernel_features, kernel_states

_STEPS = 10_000
_PIECE = 100
_CLUSTERED = 1000
_LEAST_LANDMARKS = 12
_MOST_COLUMNS = 40  # that have a kernel of their own
_LEVELS = np.linspace(-2, 2, 5)  # such a kernel's landmarks, in deviations


def kernel_guess(
    parts: Sequence[Emission], data: Series, n_states: int, random: np.random.Generator
) -> tuple[Floats, Floats, Floats] | None:
    """Some rows of `data`, each one's share in each state, and the transitions."""
    pieces = data.cut(_PIECE)
    order = random.permutation(np.flatnonzero(pieces.weights))
    chosen = pieces[order[pieces.lengths[order].cumsum() <= _STEPS]]
    if not len(chosen):
        return None
    points = coordinates(parts, chosen.values)
    some = points[random.integers(len(points), size=_CLUSTERED)]
    distances = squared_distances(points, kmeans(some, max(_LEAST_LANDMARKS, 2 * n_states), random))
    groups = [kernel_features(distances, float(distances.min(axis=1).mean()) / points.shape[1])]
    # Among many columns, the distance between rows hides a change in a few.
    if points.shape[1] > 2:
        columns = random.permutation(points.T[1:])[:_MOST_COLUMNS]
        groups += [kernel_features((own[:, None] - _LEVELS) ** 2, 0.1) for own in columns]
    found = kernel_states(groups, chosen.offsets, n_states, random)
    return found and (chosen.values, *found)
