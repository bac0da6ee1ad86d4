"""A Gaussian with a full covariance, at steps where some of its values are missing.

Eliminating the columns that were seen from the covariance gives their marginal density, and leaves
the mean and covariance of the others given them. That costs columns cubed for each state, and only
columns squared while the same ones stay missing.
"""

import math

import numpy as np

from automata.arrays import Floats, Indices
from automata.engine.simd.jit import inner, kernel

_LOG_TWO_PI = math.log(2 * math.pi)


@kernel
def condition(
    rows: Floats, steps: Indices, parameters: Floats, centre: Floats, table: Floats, sums: Floats
) -> None:
    """Add the log-densities of the `steps` to `table`; or, given `sums`, take weights from it.

    A state's `parameters` are its mean and then its covariance. Its `sums` gain the expected z z',
    where z is 1 and then the deviations from `centre`.
    """
    size = rows.shape[1]
    order, factors, errors = np.arange(size), np.empty((size, size)), np.empty(size)
    for state in range(len(parameters)):
        seen, constant, means = -1, 0.0, parameters[state, 0]
        for step in steps:
            row = rows[step]
            if not _has_pattern(row, order, seen):
                seen = _seen_first(row, order)
                constant = _eliminate(parameters[state, 1:], order, seen, factors)
            log = constant
            for place in range(size if len(sums) else seen):
                column, predicted = order[place], 0.0
                for earlier in range(min(place, seen)):
                    predicted += factors[earlier, place] * errors[earlier]
                if place < seen:
                    errors[place] = row[column] - means[column] - predicted
                    log -= 0.5 * errors[place] * (errors[place] / factors[place, place])
                else:
                    errors[place] = means[column] - centre[column] + predicted
            if not len(sums):
                table[step, state] += log
            elif seen:
                for place in range(seen):
                    errors[place] = row[order[place]] - centre[order[place]]
                _add_moments(sums[state], table[step, state], errors, order, seen, factors)


@inner
def _has_pattern(row: Floats, order: Indices, seen: int) -> bool:
    for place in range(len(order)):
        if math.isnan(row[order[place]]) == (place < seen):
            return False
    return seen >= 0


@inner
def _seen_first(row: Floats, order: Indices) -> int:
    """Order the columns, and count those that were seen."""
    seen, last = 0, len(row) - 1
    for column in range(len(row)):
        if math.isnan(row[column]):
            order[last], last = column, last - 1
        else:
            order[seen], seen = column, seen + 1
    return seen


@inner
def _eliminate(covariance: Floats, order: Indices, seen: int, factors: Floats) -> float:
    """Fill the upper triangle with `seen` rows of D and L' in L D L', and the Schur complement.

    Gives the log of the marginal density's constant.
    """
    size, constant = len(order), 0.0
    for first in range(size):
        for second in range(first, size):
            factors[first, second] = covariance[order[first], order[second]]
    for pivot in range(seen):
        constant -= (math.log(factors[pivot, pivot]) + _LOG_TWO_PI) / 2
        for first in range(pivot + 1, size):
            slope = factors[pivot, first] / factors[pivot, pivot]
            for second in range(first, size):
                factors[first, second] -= slope * factors[pivot, second]
            factors[pivot, first] = slope
    return constant


@inner
def _add_moments(
    sums: Floats, weight: float, deviations: Floats, order: Indices, seen: int, factors: Floats
) -> None:
    sums[0, 0] += weight
    for first in range(len(order)):
        top = order[first] + 1
        sums[top, 0] = sums[0, top] = sums[0, top] + weight * deviations[first]
        for second in range(first, len(order)):
            side, moment = order[second] + 1, deviations[first] * deviations[second]
            if first >= seen:
                moment += factors[first, second]
            sums[side, top] = sums[top, side] = sums[top, side] + weight * moment
