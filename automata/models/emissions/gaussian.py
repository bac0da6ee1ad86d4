"""Gaussian emissions, with a diagonal or a full covariance.

Sums are of deviations from the columns' medians, so an offset costs no digits. If some rows lie far
from those, a few are further origins, and sums have a part for each origin. The default M-step adds
a prior at the data's finest scale, and keeps each variance above a floor. Both come from the data,
so a fit does not depend on the units.

A gap is integrated out. With a full covariance, the E-step takes the moments of the missing values
given the others (Ghahramani and Jordan, 1994), at a cost of columns cubed for each pattern of gaps.
"""

import math
from collections.abc import Collection, Mapping
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from automata.arrays import Floats, Indices, frozen
from automata.errors import InvalidModel
from automata.models.emissions.base import BuiltIn, by_column, finite_array
from automata.models.emissions.series import Cells
from automata.settings import check_choice

_LOG_TWO_PI = math.log(2 * math.pi)
_SAMPLED = 4096  # steps that a column's scale is measured on
_QUANTILE, _NORMAL_QUANTILE = 0.05, 0.0887  # of the distance between two standard normal values
_WIDTHS = 10  # one over the median density, in deviations, for three states that lie apart
_GRID_VALUES = 10  # with fewer, the values may be exact levels
_ENOUGH_CHANGES = 30  # with fewer, a stream measures the column's scale again
_FLOOR = 1e-3  # of the finest variance
_CONSTANT_SCALE = 1e-3  # of the value, in a column that has only one
_ROUNDING = 1e-13  # of a second moment: a smaller variance is lost when the mean is taken off
_FAR = 1e4  # deviations from an origin, at which a variance loses half of its digits
_MOST_ORIGINS = 16
_KINDS = ("diagonal", "diag", "full")
_SPREADS = frozenset({"variances", "covariances"})


class Gaussian(BuiltIn):
    """Real numbers: a normal distribution over the columns.

    Args:
        covariance: "diagonal" (or "diag") for columns independent given the state, or "full".
        means: For a model of your own, a row for each state.
        variances: With `means`, a row for each state.
        covariances: Or, with `means`, a matrix for each state, which makes the covariance full.
        columns: How many columns it reads, among `Channels`.
    """

    separable = ("means", "variances", "covariances")

    def __init__(
        self,
        covariance: Literal["diagonal", "diag", "full"] = "diagonal",
        *,
        means: ArrayLike | None = None,
        variances: ArrayLike | None = None,
        covariances: ArrayLike | None = None,
        columns: int | None = None,
    ) -> None:
        check_choice("covariance", covariance if isinstance(covariance, str) else ..., _KINDS)
        super().__init__(columns=columns)
        self.full = covariance == "full" or covariances is not None
        spread = covariances if variances is None else variances
        if means is None and spread is None:
            return
        if means is None or spread is None or not (variances is None or covariances is None):
            raise InvalidModel("a Gaussian needs means, and either variances or covariances")
        centres = by_column(means, "the means", columns)
        size, self.columns = centres.shape
        if variances is None:
            spreads = finite_array(spread, "the covariances")
        else:
            spreads = by_column(spread, "the variances", self.columns)[:, None]
            spreads = spreads * np.eye(self.columns) if self.full else spreads
        if spreads.shape != (size, self.columns if self.full else 1, self.columns):
            raise InvalidModel(f"a spread of shape {np.shape(spread)} does not fit {centres.shape}")
        for state, own in enumerate(spreads):
            _check_spread(own, state)
        self.parameters = frozen(np.concatenate([centres[:, None], spreads], axis=1))

    @property
    def means(self) -> Floats:
        """A row for each state."""
        return self.parameters[:, 0]

    @property
    def variances(self) -> Floats:
        """A row for each state."""
        return self.covariances.diagonal(0, 1, 2) if self.full else self.parameters[:, 1]

    @property
    def covariances(self) -> Floats:
        """A matrix for each state."""
        spreads = self.parameters[:, 1:]
        return spreads if self.full else spreads * np.eye(spreads.shape[2])

    def tables(self) -> Mapping[str, Floats]:
        name = "covariances" if self.full else "variances"
        return {"means": self.means, name: getattr(self, name)}

    def n_free(self, zeros: bool, fixed: Collection[str]) -> int:
        means = self.means.size
        spreads = means * (self.means.shape[1] + 1) // 2 if self.full else means
        return means * ("means" not in fixed) + spreads * _SPREADS.isdisjoint(fixed)

    def draw(self, states: Cells, random: np.random.Generator) -> Cells:
        noise = random.standard_normal((len(states), self.means.shape[1]))
        if not self.full:
            return np.asarray(self.means[states] + noise * np.sqrt(self.variances)[states])
        for state, root in enumerate(np.linalg.cholesky(self.covariances)):
            noise[states == state] @= root.T
        return np.asarray(self.means[states] + noise)

    def __repr__(self) -> str:
        return 'Gaussian("full")' if self.full else "Gaussian()"

    # Densities

    @cached_property
    def _prepared(self) -> tuple[Floats, ...]:
        from automata.engine.likelihoods.densities import by_state

        if not self.full:
            logs = -(np.log(self.variances) + _LOG_TWO_PI) / 2
            return (by_state(np.stack([-self.means, -0.5 / self.variances, logs], axis=2)),)
        # The correlations are factorised, so that the columns' units cost no digits.
        scales = np.sqrt(self.variances)[:, None]
        factors = np.linalg.cholesky(self.covariances / scales / scales.mT)
        roots = np.tril(np.linalg.inv(factors)) / scales
        logs = (np.log(roots.diagonal(0, 1, 2)) - _LOG_TWO_PI / 2).sum(axis=1)
        return by_state(-self.means), by_state(roots), by_state(logs)

    def add_logs(self, rows: Floats, out: Floats) -> None:
        from automata.engine.likelihoods.densities import add_diagonal_logs, add_full_logs

        if not self.full:
            add_diagonal_logs(rows, self._prepared[0], out)
        elif add_full_logs(rows, self._prepared, out):
            self._add_incomplete(rows, np.zeros(0), out, np.zeros((0, 0, 0)))

    def _add_incomplete(self, rows: Floats, centre: Floats, table: Floats, sums: Floats) -> None:
        from automata.engine.likelihoods.conditioning import condition

        if (gaps := np.isnan(rows)).any():
            steps = np.flatnonzero(gaps.any(axis=1))
            steps = steps[np.lexsort(np.packbits(gaps[steps], axis=1).T)]  # each pattern together
            condition(rows, steps, self.parameters.copy(), centre.copy(), table, sums)

    # Learning

    def calibrate(self, rows: Floats) -> Floats:
        """The columns' finest variances, their floors and their evidence; then the origins."""
        centre, *scales = np.array([_measured(column) for column in rows.T]).T
        return np.vstack([*scales, _origins(rows, centre, _FAR * np.sqrt(scales[0]))]).ravel()

    def recalibrated(self, calibration: Floats, rows: Floats) -> Floats:
        table = calibration.reshape(-1, rows.shape[1]).copy()
        for column in np.flatnonzero(table[2] < _ENOUGH_CHANGES):
            if (scales := _measured(rows[:, column])[1:])[2] > table[2, column]:
                table[:3, column], calibration = scales, table.ravel()
        return calibration

    def sums(self, rows: Floats, weights: Floats, calibration: Floats) -> Floats:
        """For each state, a table for each origin. Only that nearest to its mean is filled."""
        if self.full and not len(self.parameters) and np.isnan(rows).any():
            # A start has no covariances yet, so it fills gaps as if the columns were independent.
            plain = Gaussian()
            rough = plain.estimate(plain.sums(rows, weights, calibration), calibration, 1e-3, ())
            filler = Gaussian("full", means=rough[:, 0], variances=rough[:, 1])
            return filler.sums(rows, weights, calibration)
        finest, _, origins = _unpacked(calibration)
        sums = self._sums_about(origins[0], rows, weights)[:, None]
        if len(origins) == 1:
            return sums
        totals, firsts, seconds = self._moments(sums[:, 0])
        shifts = firsts / np.maximum(totals, 1e-300)
        lossy = (firsts * shifts > (1 - _FAR**-2) * self._diagonals(seconds)).any(axis=(1, 2))
        nearest = _nearest(origins[0] + shifts, origins, finest) * lossy
        sums = sums * (np.arange(len(origins)) == nearest[:, None])[..., None, None]
        for index in np.unique(nearest[nearest > 0]):
            own = nearest == index
            sums[own, index] = self._sums_about(origins[index], rows, weights)[own]
        return np.asarray(sums)

    def _sums_about(self, centre: Floats, rows: Floats, weights: Floats) -> Floats:
        """Of the deviations to the powers 0, 1 and 2; if full, of z z' for z = (1, deviations)."""
        from automata.engine.likelihoods.densities import power_sums, product_sums

        if not self.full:
            return power_sums(rows, centre, weights)
        self._add_incomplete(
            rows, centre, weights, sums := product_sums(rows, centre, weights).copy()
        )
        return sums

    def estimate(
        self, sums: Floats, calibration: Floats, prior: float, fixed: Collection[str]
    ) -> Floats:
        finest, floor, origins = _unpacked(calibration)
        centre, weights, firsts, seconds = self._pooled(sums, origins)
        used = weights > 1e-300
        divisors = np.where(used, weights, 1)
        shifts, seconds = firsts / divisors, seconds / divisors
        means = self.parameters[:, :1] if "means" in fixed else centre + shifts
        spreads = seconds - self._squares(shifts)
        if "means" in fixed:
            spreads += self._squares(means - centre - shifts)
        least = _ROUNDING * self._diagonals(seconds)
        least = np.maximum(least, floor if prior else _ROUNDING * finest)
        if prior:
            spreads = weights * spreads + prior * (np.diag(finest) if self.full else finest)
            spreads /= weights + prior
        if not _SPREADS.isdisjoint(fixed):
            spreads = self.parameters[:, 1:]
        else:
            spreads = _floored(spreads, least) if self.full else np.maximum(spreads, least)
        parameters = np.concatenate([means, spreads], axis=1)
        if not used.all() and self.parameters.shape == parameters.shape:
            return np.where(used, parameters, self.parameters)
        return parameters

    def _pooled(self, sums: Floats, origins: Floats) -> tuple[Floats, ...]:
        """The origin that holds most of each state's weight, and all its moments about that."""
        if len(origins) == 1:
            return origins, *self._moments(sums[:, 0])
        weights, firsts, seconds = self._moments(sums)
        centres = origins[weights.argmax(axis=1), np.arange(origins.shape[1])]
        moved = origins[:, None] - centres[:, None]
        cross = (firsts + weights * moved / 2) * (moved.mT if self.full else moved)
        seconds = seconds + cross + (cross.mT if self.full else cross)
        return centres, *(own.sum(axis=1) for own in (weights, firsts + weights * moved, seconds))

    def _moments(self, sums: Floats) -> tuple[Floats, Floats, Floats]:
        if self.full:
            return sums[..., :1, :1], sums[..., :1, 1:], sums[..., 1:, 1:]
        return sums[..., :1, :], sums[..., 1:2, :], sums[..., 2:, :]

    def _diagonals(self, spreads: Floats) -> Floats:
        return spreads.diagonal(0, 1, 2)[:, None] if self.full else spreads

    def _squares(self, rows: Floats) -> Floats:
        return rows * (rows.mT if self.full else rows)

    def expected_sums(self, calibration: Floats) -> Floats:
        finest, _, origins = _unpacked(calibration)
        nearest = _nearest(means := self.parameters[:, :1], origins, finest)
        shifts = means - origins[nearest, None]
        seconds = self.parameters[:, 1:] + self._squares(shifts)
        if self.full:
            sums = np.block([[np.ones((len(shifts), 1, 1)), shifts], [shifts.mT, seconds]])
        else:
            sums = np.concatenate([np.ones_like(shifts), shifts, seconds], axis=1)
        return np.asarray(sums[:, None] * np.eye(len(origins))[nearest, :, None, None])


def _origins(rows: Floats, centre: Floats, reach: Floats) -> Floats:
    """`centre`, then rows out of `reach` of those before, then `centre` again in spare places."""
    origins = np.tile(centre, (_MOST_ORIGINS, 1))
    # Column by column is several times faster for a few of them.
    if not any((np.abs(rows[:, at] - own) > reach[at]).any() for at, own in enumerate(centre)):
        return origins
    random = np.random.default_rng(0)
    for index in range(1, _MOST_ORIGINS):
        rows = rows[(np.abs(rows - origins[index - 1]) > reach).any(axis=1)]
        if not len(rows):
            break
        rows = rows[random.choice(len(rows), min(len(rows), _SAMPLED), replace=False)]
        fullest = rows[np.isnan(rows).sum(axis=1).argmin()]
        origins[index] = np.where(np.isnan(fullest), centre, fullest)
    return origins


def _unpacked(calibration: Floats) -> tuple[Floats, Floats, Floats]:
    """The finest variances, the floors, and the origins that are in use."""
    table = calibration.reshape(3 + _MOST_ORIGINS, -1)
    return table[0], table[1], table[3 : 4 + np.count_nonzero((table[4:] != table[3]).any(axis=1))]


def _nearest(means: Floats, origins: Floats, finest: Floats) -> Indices:
    """The index of the origin nearest to each state's row of `means`."""
    return np.asarray((np.abs(means - origins) / np.sqrt(finest)).max(axis=2).argmin(axis=1))


def _measured(column: Floats) -> tuple[float, float, float, int]:
    """A column's median, finest variance and floor; and its changes, or -1 if it has no values.

    The spread of all the values may be mostly that between states. The smallest changes from one
    step to the next are within a state, unless states seldom last; so is the distance between
    neighbouring percentiles. No outlier moves either. On a grid, a deviation below half a cell
    would gain by putting more than a probability of one on the grid's points.
    """
    stride = max(len(column) // _SAMPLED, 1)
    values, changes = column[::stride], np.abs(column[1::stride] - column[:-1:stride])
    if np.count_nonzero(changes > 0) < _SAMPLED // 8:
        values = column[column == column]
        changes = np.abs(np.diff(values))
    values, changes = np.sort(values[values == values]), np.sort(changes[changes > 0])
    centre = float(values[len(values) // 2]) if len(values) else 0.0
    if not len(changes):
        variance = max((_CONSTANT_SCALE * (centre or 1)) ** 2, 1e-290)
        return centre, variance, variance, 0 if len(values) else -1
    gaps = np.diff(values)
    grid = float(gaps[gaps > 0].min(initial=changes[0]))
    # On a grid a small change is a whole cell, however small the spread.
    scale = (changes[int(_QUANTILE * len(changes))] - grid) / _NORMAL_QUANTILE
    reach = max(len(values) // 100, 1)
    if (widths := values[reach:] - values[:-reach]).any():
        scale = min(scale, np.median(widths[widths > 0]) * len(values) / reach / _WIDTHS)
    variance = max(max(min(scale, changes[len(changes) // 2]), grid / 2) ** 2, 1e-290)
    cell = np.clip(np.count_nonzero(gaps) / _GRID_VALUES, 1 / 3, 1) * grid**2 / 4
    return centre, variance, max(_FLOOR * variance, cell), len(changes)


def _floored(covariances: Floats, least: Floats) -> Floats:
    """The likeliest covariances whose variance in no direction is below that of diag(`least`)."""
    # Rounding would leave no positive definite matrix if the largest variance were far beyond.
    least = np.maximum(least, 100 * _ROUNDING * covariances.diagonal(0, 1, 2)[:, None])
    scales = np.sqrt(least) * np.sqrt(least).mT
    values, vectors = np.linalg.eigh(covariances / scales)
    lift = (vectors * np.maximum(1 - values, 0)[:, None]) @ vectors.mT
    return np.asarray(covariances + (lift + lift.mT) / 2 * scales)


def _check_spread(spread: Floats, state: int) -> None:
    """Refuse a row of variances, or a covariance matrix, that gives no density."""
    variances = spread[0] if len(spread) == 1 else spread.diagonal()
    if not (variances >= 1e-305).all():
        raise InvalidModel(f"a variance of state {state} is {variances.min()}: it must be positive")
    if len(spread) > 1:
        correlations = spread / np.sqrt(variances) / np.sqrt(variances)[:, None]
        try:
            np.linalg.cholesky(correlations)
        except np.linalg.LinAlgError:
            raise InvalidModel(
                f"the covariance of state {state} is not positive definite"
            ) from None
        if np.abs(correlations - correlations.T).max() > 1e-6:
            raise InvalidModel(f"the covariance of state {state} is not symmetric")
