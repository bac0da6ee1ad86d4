"""Emissions of counts and of labels. Their M-steps are the means of conjugate posteriors."""

from collections.abc import Collection, Iterable, Mapping
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from automata.alphabet import Alphabet, Label
from automata.arrays import Flags, Floats, frozen, log_of
from automata.errors import InvalidModel
from automata.models.emissions.base import BuiltIn, by_column, distributions, finite_array
from automata.models.emissions.series import Cells


class Poisson(BuiltIn):
    """Counts: an independent Poisson variable in each column.

    Args:
        rates: For a model of your own, a row for each state, with the mean of each column.
        columns: How many columns it reads, among `Channels`.
    """

    requirement = "but a count must be a whole number, and not negative"

    def __init__(self, rates: ArrayLike | None = None, *, columns: int | None = None) -> None:
        super().__init__(columns=columns)
        if rates is not None:
            self.parameters = frozen(by_column(rates, "the rates", columns))
            self.columns = self.parameters.shape[1]
            for state, _ in np.argwhere(self.parameters < 0)[:1]:
                raise InvalidModel(f"a rate of state {state} is negative")

    @property
    def rates(self) -> Floats:
        """A row for each state, with the mean of each column."""
        return self.parameters

    def tables(self) -> Mapping[str, Floats]:
        return {"rates": self.rates}

    def allowed(self, rows: Floats) -> Flags:
        return np.asarray(np.abs(np.floor(rows)) == rows)

    def draw(self, states: Cells, random: np.random.Generator) -> Cells:
        return random.poisson(self.rates[states])

    @cached_property
    def _prepared(self) -> Floats:
        from automata.engine.likelihoods.densities import by_state

        return by_state(np.stack([-self.rates, log_of(self.rates)], axis=2))

    def add_logs(self, rows: Floats, out: Floats) -> None:
        from automata.engine.likelihoods.densities import add_poisson_logs

        add_poisson_logs(rows, self._prepared, out)

    def calibrate(self, rows: Floats) -> Floats:
        """The prior's rate: a column's mean, but no more than one, so that it swamps no state."""
        means = (np.nansum(rows, axis=0) + 0.5) / (np.isfinite(rows).sum(axis=0) + 1)
        return np.asarray(np.minimum(means, 1))

    def sums(self, rows: Floats, weights: Floats, calibration: Floats) -> Floats:
        from automata.engine.likelihoods.densities import power_sums

        return power_sums(rows, np.zeros(rows.shape[1]), weights)[:, :2]

    def estimate(
        self, sums: Floats, calibration: Floats, prior: float, fixed: Collection[str]
    ) -> Floats:
        # The prior is one of a short exposure, which hardly shrinks a high rate.
        means = np.divide(sums[:, 1], sums[:, 0], out=0 * sums[:, 0], where=sums[:, 0] > 0)
        exposure = prior / np.maximum(means, 1)
        return _ratios(sums[:, 1] + prior * calibration, sums[:, 0] + exposure, self.parameters)

    def expected_sums(self, calibration: Floats) -> Floats:
        return np.stack([np.ones_like(self.rates), self.rates], axis=1)


class Categorical(BuiltIn):
    """One column of labels, of any hashable kind.

    Args:
        probabilities: For a model of your own, each label's probability in each state.
        labels: Labels to allow beside those that are seen in training.
    """

    labels: Alphabet

    def __init__(
        self,
        probabilities: Mapping[Label, ArrayLike] | None = None,
        *,
        labels: Iterable[Label] = (),
    ) -> None:
        super().__init__(columns=1)
        self.labels = Alphabet(labels)
        if probabilities is not None:
            if not isinstance(probabilities, Mapping) or self.labels:
                raise InvalidModel("give only a mapping, from each label to a probability a state")
            self.labels, what = Alphabet(probabilities), "the labels' probabilities"
            rows = list(probabilities.values())
            if finite_array(rows, what).ndim != 2:  # type: ignore[arg-type]
                raise InvalidModel(f"{what} must each be a vector, with one for each state")
            self.parameters = frozen(distributions(np.transpose(rows), what))  # type: ignore[arg-type]

    @property
    def probabilities(self) -> dict[Label, Floats]:
        """For each label, its probability in each state."""
        return dict(zip(self.labels, self.parameters.T, strict=False))

    def tables(self) -> Mapping[str, Floats]:
        return {"probabilities": self.parameters}

    def draw(self, states: Cells, random: np.random.Generator) -> Cells:
        symbols = np.empty(len(states), np.int64)
        for state, row in enumerate(self.parameters):
            steps = np.flatnonzero(states == state)
            symbols[steps] = random.choice(len(row), len(steps), p=row / row.sum())
        return np.fromiter(self.labels, object)[symbols, None]

    def n_free(self, zeros: bool, fixed: Collection[str]) -> int:
        stored = self.parameters.size if zeros else np.count_nonzero(self.parameters)
        return int(stored) - len(self.parameters)

    @cached_property
    def _prepared(self) -> Floats:
        from automata.engine.likelihoods.densities import by_state

        # The last column is for a label outside the alphabet.
        return by_state(log_of(np.column_stack([self.parameters, np.zeros(len(self.parameters))])))

    def add_logs(self, rows: Floats, out: Floats) -> None:
        from automata.engine.likelihoods.densities import add_label_logs

        add_label_logs(rows, self._prepared, out)

    def calibrate(self, rows: Floats) -> Floats:
        return np.zeros(0)

    def sums(self, rows: Floats, weights: Floats, calibration: Floats) -> Floats:
        from automata.engine.likelihoods.densities import count_labels

        count_labels(rows, weights, counts := np.zeros((len(self.labels), weights.shape[1])))
        return counts.T

    def estimate(
        self, sums: Floats, calibration: Floats, prior: float, fixed: Collection[str]
    ) -> Floats:
        """Each state backs off to the overall frequencies; more, for each label seen about once."""
        overall, times = sums.sum(axis=0) + 0.5, np.minimum(sums, 50)
        once = (times * np.exp(-times)).sum(axis=1, keepdims=True)
        raised = sums + (prior + min(prior, 0.5) * once) * overall / overall.sum()
        if self.parameters.shape == sums.shape:
            # Zeros stay zero. A label that no state has is new to a stream.
            raised *= (self.parameters > 0) | ~self.parameters.any(axis=0)
        return _ratios(raised, raised.sum(axis=1, keepdims=True), self.parameters)

    def expected_sums(self, calibration: Floats) -> Floats:
        return self.parameters


def _ratios(sums: Floats, totals: Floats, previous: Floats) -> Floats:
    """`sums / totals`, with the entries of `previous` where a total is zero."""
    kept = previous.copy() if previous.shape == sums.shape else np.ones(sums.shape)
    return np.divide(sums, totals, out=kept, where=totals > 0)
