"""The start from kernel features."""

import numpy as np
import pytest

from automata import EmissionHMM
from learning import EM, Gaussian, HMMOf, Poisson
from learning.em.hooks import FamilyOptions


def kernel_start(emission, words, size):
    family = HMMOf(emission)
    data = family.prepare(words)
    family, _ = family.starting_point(FamilyOptions(size, None, None, None, (), 0), data)
    found = family.second_start(data, size, np.random.default_rng(0))
    return found and family.model(found.parameters)


def test_the_moments_alone_give_the_means_and_the_moves():
    moves = 0.85 * np.roll(np.eye(3), 1, axis=1) + 0.05
    truth = EmissionHMM(np.full(3, 1 / 3), moves, Gaussian(means=[0, 5, 10], variances=[1, 1, 1]))
    start = kernel_start(Gaussian(), truth.sample(length=5000, seed=0), 3)
    order = start.emissions.means[:, 0].argsort()
    assert start.emissions.means[order, 0] == pytest.approx([0, 5, 10], abs=1)
    assert start.transition[order][:, order] == pytest.approx(moves, abs=0.2)


def test_it_tells_apart_the_low_rates_that_k_means_lumps_together():
    rates = Poisson(rates=[0.3, 2, 5, 10, 30])
    truth = EmissionHMM(np.full(5, 0.2), 0.9 * np.eye(5) + 0.02, rates)
    words = truth.sample(50, length=200, seed=0)
    model = EM(init=kernel_start(Poisson(), words, 5)).fit(words).model
    assert np.sort(model.emissions.rates, axis=0) == pytest.approx(rates.rates, rel=0.15)


@pytest.mark.parametrize("kind", ["constant", "two values", "gaps", "outlier"])
def test_awkward_data_gives_a_finite_start(kind):
    values = np.random.default_rng(0).normal(size=(600, 3))
    if kind == "gaps":
        values[::2] = values[:, 1] = np.nan
    values = {"constant": 0 * values, "two values": np.sign(values[:, :1])}.get(kind, values)
    values[7] *= 1e9 if kind == "outlier" else 1
    assert np.isfinite(kernel_start(Gaussian(), [values], 6).log_prob([values]))


def test_short_words_have_no_such_start():
    assert kernel_start(Gaussian(), [[0.5, 1.5, 2.5]] * 100, 2) is None
