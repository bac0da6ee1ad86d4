"""EM does not depend on luck: seeded clusters, split-and-merge moves, and more restarts."""

from itertools import pairwise

import numpy as np
import pytest
from numpy.testing import assert_allclose

from automata import HMM, MISSING, NONNEGATIVE, PFA, mixture
from learning import EM, MixtureOf, Sample, components
from learning.em.families import mixtures
from learning.em.families.automata import Automata
from learning.em.families.reseeding import BigramProfiles
from learning.em.hooks import Estimate
from learning.em.recursion import passes
from learning.em.search import moves
from tests.support.em import CLASSES, CYCLE


def careers(clusters, seed):
    """A mixture of sticky chains, each between two labels, and words from it."""
    random = np.random.default_rng(seed)
    pairs = [(first, second) for first in range(4) for second in range(4) if first != second]
    parts = [
        HMM(
            NONNEGATIVE,
            [1, 0],
            [[0.9, 0.1], [0.02, 0.98]],
            {label: [float(label == own) for own in pairs[place]] for label in range(4)},
        )
        for place in random.choice(len(pairs), clusters, replace=False)
    ]
    truth = mixture(parts, random.dirichlet([8] * clusters).tolist())
    return truth, Sample(truth.sample(200, length=30, seed=seed))


def score(model, words):
    return float(model.log_prob(words).sum())


@pytest.mark.parametrize("seed", range(4))
def test_every_seed_fits_a_mixture_as_well_as_the_truth_does(seed):
    truth, words = careers(5, seed)
    fit = EM(5, family=MixtureOf(HMM, 2), seed=seed).fit(words)
    assert score(fit.model, words) > 1.01 * score(truth, words)
    assert min(weight for weight, _ in components(fit.model)) > 0.02


def test_more_clusters_fit_better():
    words = careers(6, 9)[1][np.arange(60)]
    scores = [score(EM(k, family=MixtureOf(HMM, 2)).fit(words).model, words) for k in (1, 2, 4, 6)]
    assert all(fewer < more for fewer, more in pairwise(scores))


@pytest.mark.parametrize("family", [HMM, MixtureOf(PFA, 2)])
def test_more_restarts_are_never_worse_and_each_is_shown(family):
    words = Sample(np.random.default_rng(0).integers(0, 4, (30, 8)))  # noise has many optima
    fits = [EM(3, family=family, restarts=count).fit(words) for count in (2, 3, 4, 7)]
    scores = [score(fit.model, words) for fit in fits]
    assert scores == sorted(scores)
    assert scores[0] < scores[-1]
    assert [trial.settings["start"] for trial in fits[-1].trials] == list(range(7))
    assert sorted(trial.settings["rounds"] for trial in fits[-1].trials) == [1, 1, 1, 1, 2, 2, 3]


def stuck_and_moved(family, parameters, words):
    """The log-likelihood where plain EM ends, and after moves from there."""
    stuck = passes(family, parameters, lambda own: family.expect(own, words), 200, None)
    moved = moves.improved(family, Estimate(stuck.parameters), words, np.random.default_rng(0))
    return stuck.history[-1], family.expect(moved.parameters, words)[1]


def test_moves_bring_empty_clusters_back():
    words = Sample(["aaaaaaaa", "bbbbbbbb", "cccccccc"] * 100)
    family = MixtureOf(HMM, 1, alphabet=words.alphabet)
    _, initial, final, transition, _ = family.initialise(words, 3, np.random.default_rng(0))
    start = np.array([1.0, 0, 0]), initial, final, transition, np.full((3, 3, 1), 1 / 3)
    stuck, moved = stuck_and_moved(family, start, words)
    assert stuck == pytest.approx(300 * 8 * np.log(1 / 3), rel=0.01)
    assert moved == pytest.approx(300 * np.log(1 / 3), rel=0.01)


def test_moves_take_a_state_to_where_it_is_needed():
    words = Sample(["aaaaaaaa", "bbbbbbbb", "cccccccc"] * 100)
    emissions = np.array([[1, 1, 0], [0, 0, 0.5], [0, 0, 0.5]])
    start = np.full(3, 1 / 3), np.ones(3), np.eye(3), emissions
    stuck, moved = stuck_and_moved(Automata(HMM, alphabet=words.alphabet), start, words)
    assert stuck < 200 * 8 * np.log(1 / 2)
    assert moved == pytest.approx(300 * np.log(1 / 3), rel=0.01)


@pytest.mark.parametrize("kind", CLASSES)
def test_one_pass_counts_what_a_pass_for_each_cluster_does(kind, monkeypatch):
    listed = [[], [], [0, MISSING, 1], [MISSING], *([0, 1, 1][:n] for n in (1, 2, 3))]
    words = Sample(listed, weights=range(1, 8), finished=[True, False] * 3 + [True])
    family = MixtureOf(kind, 2, alphabet=words.alphabet)
    parameters = family.initialise(words, 3, np.random.default_rng(0))
    together, log_likelihood = family.expect(parameters, words)
    monkeypatch.setattr(mixtures, "_JOINT_STATES", 0)
    apart, expected = family.expect(parameters, words)
    assert log_likelihood == pytest.approx(expected)
    for own, other in zip(together, apart, strict=True):
        assert_allclose(own, other, atol=1e-12)


def test_words_are_alike_by_their_labels_and_pairs_and_not_by_their_gaps():
    words = Sample([["a", "b"], ["a", "b"], ["b", "a"], ["a", MISSING], ["c", MISSING]])
    # Of six features, ab shares its three labels with ba; with a gap, a word has three features.
    assert_allclose(BigramProfiles(words).similarity(0), [1, 1, 3 / 6, 3 / 18**0.5, 1 / 18**0.5])


@pytest.mark.parametrize(
    "words",
    [
        Sample(["a"]),
        Sample([""], alphabet="a"),
        Sample([["a", MISSING], [MISSING, MISSING]]),
        Sample(["ab", "ba", "b"], weights=[0, 1e-200, 1e-100]),
        Sample(["ab", "ba", "b"], weights=[1e100, 0, 1]),
        Sample(["ab" * 600 + "c" * 900]),
    ],
)
def test_there_may_be_more_clusters_than_words_to_seed_them(words):
    fit = EM(3, family=MixtureOf(PFA, 2), restarts=3).fit(words)
    assert np.isfinite(fit.model.log_prob(words)).all()


def test_a_mixture_of_one_is_searched_like_its_component():
    words = Sample(CYCLE.sample(300, seed=0))
    fit = EM(1, family=MixtureOf(PFA, 3)).fit(words)
    assert score(fit.model, words) > 1.01 * score(CYCLE, words)
