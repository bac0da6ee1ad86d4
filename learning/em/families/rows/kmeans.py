"""k-means on standardised rows, from the seeds of k-means++ (Arthur and Vassilvitskii, 2007).

It gives EM its starts. An iteration costs the rows times the centres times the columns.
"""

from collections.abc import Sequence

import numpy as np

from automata.arrays import Floats, Indices
from automata.models.emissions.base import Emission, placed

_TAIL = 200  # one value in so many, at each end, does not count towards a column's scale
_FARTHEST = 8.0  # deviations, so that an outlier does not take a centre from the other rows
_MOST_LABELS = 32
_SEED_TRIALS = 3
_ITERATIONS = 8


def coordinates(parts: Sequence[Emission], rows: Floats) -> Floats:
    """A point for each row, in which no column's units matter. A gap is at its column's mean."""
    columns = []
    for part, span in placed(parts):
        for values in rows[:, span].T:
            seen = np.sort(values[values == values])
            if not len(seen) or seen[0] == seen[-1]:
                continue
            if part.labels is None:
                tail, values = len(seen) // _TAIL, values - seen[len(seen) // 2]
                seen = seen - seen[len(seen) // 2]
                inner = seen.clip(seen[tail], seen[-1 - tail])
                scaled = (values - inner.mean()) / (inner.std() or seen.std() or 1)
                columns.append(np.nan_to_num(scaled).clip(-_FARTHEST, _FARTHEST))
                continue
            counts = np.bincount(seen.astype(np.int64))
            for symbol in np.argsort(-counts, kind="stable")[:_MOST_LABELS]:
                columns.append(
                    np.where(values == values, values == symbol, counts[symbol] / len(seen))
                )
    # Rounded, so that ties between equal distances fall the same way in any units.
    return np.column_stack([np.zeros(len(rows)), *columns]).round(5)


def kmeans(points: Floats, count: int, random: np.random.Generator) -> Floats:
    """`count` centres. They repeat if there are fewer distinct points."""
    centres = points[random.integers(len(points), size=count)]
    nearest = squared_distances(points, centres[:1])[:, 0]
    for index in range(1, count):
        if nearest.sum() > 0:
            trials = points[random.choice(len(points), _SEED_TRIALS, p=nearest / nearest.sum())]
            after = np.minimum(squared_distances(points, trials), nearest[:, None])
            best = after.sum(axis=0).argmin()
            centres[index], nearest = trials[best], after[:, best]
    for _ in range(_ITERATIONS):
        members = np.eye(count)[nearest_centres(points, centres)]
        sizes = members.sum(axis=0)[:, None]
        centres = np.where(sizes > 0, members.T @ points / np.maximum(sizes, 1), centres)
    return centres


def nearest_centres(points: Floats, centres: Floats) -> Indices:
    """The index of each point's nearest centre."""
    return np.asarray(squared_distances(points, centres).argmin(axis=1))


def squared_distances(points: Floats, centres: Floats) -> Floats:
    """A row for each point, and a column for each centre."""
    squares = np.add.outer((points**2).sum(axis=1), (centres**2).sum(axis=1))
    return np.asarray(np.maximum(squares - 2 * points @ centres.T, 0))
