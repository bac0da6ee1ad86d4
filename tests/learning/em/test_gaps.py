"""EM on words with gaps, against the counts of all their fillings."""

import numpy as np
import pytest

from automata import HMM, MISSING, NONNEGATIVE, InvalidSample
from learning import (
    EM,
    BagOfWords,
    Convex,
    Gibbs,
    Langevin,
    MixtureOf,
    NGram,
    NNSpectral,
    Quadratic,
    Sample,
    Spectral,
    SpectralProcess,
    StateMerging,
    Tensor,
    estimate_hankel,
    fit_labelled,
    log_loss,
    memberships,
)
from tests.support.reference import blanked, fillings, random_model

_ = MISSING
WORDS = [(0, _, 1), (_,), (2, _, _, 0), (), (1, 1, _), (_, 2)]
STICKY = HMM(NONNEGATIVE, [0.5, 0.5], [[0.95, 0.05], [0.1, 0.9]], {0: [0.9, 0.1], 1: [0.1, 0.9]})


@pytest.mark.parametrize("kind", ["pfa", "stopping", "process", "hmm"])
def test_a_pass_counts_each_filling_by_its_posterior(kind):
    start = random_model(kind, 3, 3, seed=4, zeros=0.2)
    filled, weights, flags, ends = [], [], [], np.arange(6) % 2 == 0
    for index, word in enumerate(WORDS):
        own = fillings(word, range(3))
        odds = np.exp(start.log_prob(Sample(own, finished=ends[index])))
        filled += own
        flags += [ends[index]] * len(own)
        weights += list((index + 1) * odds / odds.sum())
    learner = EM(init=start, max_iter=1, tol=0, smoothing=0)
    found = learner.fit(Sample(WORDS, np.arange(1, 7), finished=ends)).model
    expected = learner.fit(Sample(filled, weights, finished=flags)).model
    np.testing.assert_allclose(found.operators.dense(), expected.operators.dense(), atol=1e-12)
    np.testing.assert_allclose(found.initial, expected.initial, atol=1e-12)
    np.testing.assert_allclose(found.final, expected.final, atol=1e-12)


def test_dwell_times_survive_the_gaps():
    words = blanked(STICKY.sample(1500, length=40, seed=0), 0.3)
    model = EM(2, family=HMM).fit(words).model
    np.testing.assert_allclose(sorted(model.transition.diagonal()), [0.9, 0.95], atol=0.01)


def test_the_langevin_sampler_sums_gaps_out():
    words, fresh = (STICKY.sample(300, length=20, seed=seed) for seed in (0, 1))
    model = Langevin(4, effort=0.1).fit(Sample(blanked(words, 0.3), finished=False)).model
    assert log_loss(model, Sample(fresh, finished=False)) < log_loss(STICKY, fresh) + 0.015


def test_the_size_is_chosen_with_gaps():
    model = EM(family=HMM).fit(blanked(STICKY.sample(300, length=20, seed=0), 0.2)).model
    fresh = STICKY.sample(500, length=20, seed=1)
    assert log_loss(model, fresh) < log_loss(STICKY, fresh) + 0.005


@pytest.mark.parametrize("family", [BagOfWords(), MixtureOf(HMM, 2)], ids=["bags", "automata"])
def test_mixtures_cluster_words_with_gaps(family):
    words = blanked(["abababab", "cdcdcdcd"] * 30, 0.25)
    fit = EM(2, family=family, smoothing=0).fit(words)
    clusters = memberships(fit.model, words).argmax(axis=1)
    assert len(set(clusters[::2])) == len(set(clusters[1::2])) == 1 < len(set(clusters))
    assert fit.history[-1] == pytest.approx(fit.model.log_prob(words).sum(), rel=1e-3)


@pytest.mark.parametrize(
    "learner",
    [Spectral, NNSpectral, Convex, Tensor, Quadratic, SpectralProcess, NGram, StateMerging, Gibbs],
)
def test_other_learners_name_one_that_takes_gaps(learner):
    with pytest.raises(InvalidSample, match=r"index 1 has a gap.*learn, EM, OnlineEM"):
        learner().fit([[0, 1], [0, _]])


def test_counting_refuses_gaps():
    for call in (
        lambda: estimate_hankel([[0, _]]),
        lambda: fit_labelled([[0, _]], ["NV"]),
        lambda: fit_labelled([[0, 1]], [["N", _]]),
        lambda: EM(2).fit([[_, _]]),
    ):
        with pytest.raises(InvalidSample, match="MISSING"):
            call()
