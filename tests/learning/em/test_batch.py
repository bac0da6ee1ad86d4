import math
from collections import Counter
from fractions import Fraction

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from automata import (
    HMM,
    NONNEGATIVE,
    PFA,
    RATIONAL,
    REAL,
    ImpossibleWord,
    InvalidSample,
    InvalidSetting,
    LimitExceeded,
    Process,
    StoppingHMM,
    UnknownSymbol,
)
from automata.models.ma import MA
from learning import EM, OnlineEM, Sample, Spectral
from tests.support.em import (
    CLASSES,
    CYCLE,
    LEFT_TO_RIGHT,
    D,
    H,
    Poissons,
    divergence,
    one_pass,
    poisson_counts,
    random_model,
    weights_of,
)

WORDS = ["ab", "", "abca", "ab", "c", "bba"]
WEIGHTS = [1, 2, 0.5, 1, 3, 1]
FINISHED = [True, True, False, False, True, True]


def plain(init, passes=1, **settings):
    return EM(init=init, max_iter=passes, **{"tol": 0, "smoothing": 0} | settings)


def emissions(model):
    return np.array(list(model.emissions.values())).T


@pytest.mark.parametrize("kind", CLASSES)
@pytest.mark.parametrize("smoothing", [0, 0.5])
def test_a_pass_is_the_sum_over_every_path(kind, smoothing):
    start = random_model(kind, 3, "cab", seed=1)
    fit = plain(start, smoothing=smoothing).fit(Sample(WORDS, WEIGHTS, finished=FINISHED))
    assert type(fit.model) is kind
    assert_allclose(weights_of(fit.model), one_pass(start, WORDS, WEIGHTS, FINISHED, smoothing))


def test_passes_agree_with_hmmlearn():
    from hmmlearn.hmm import CategoricalHMM

    start = random_model(HMM, 5, range(4), seed=0)
    words = [
        word[: 1 + index % 30] for index, word in enumerate(start.sample(90, length=30, seed=1))
    ]
    peer = CategoricalHMM(5, n_iter=12, tol=-math.inf, init_params="", n_features=4)
    peer.startprob_, peer.transmat_ = start.initial.copy(), start.transition.copy()
    peer.emissionprob_ = emissions(start)
    peer.fit(np.concatenate(words)[:, None], list(map(len, words)))
    fit = plain(start, 12).fit(words)
    assert_allclose(fit.history, list(peer.monitor_.history), rtol=1e-10)
    assert_allclose(fit.model.initial, peer.startprob_, atol=1e-10)
    assert_allclose(fit.model.transition, peer.transmat_, atol=1e-10)
    assert_allclose(emissions(fit.model), peer.emissionprob_, atol=1e-10)


@pytest.mark.parametrize("kind", CLASSES)
def test_without_a_tolerance_every_pass_runs_and_none_loses(kind):
    fit = EM(3, family=kind, restarts=1, max_iter=40, tol=0, smoothing=0).fit(WORDS)
    assert (len(fit.history), fit.converged) == (40, False)
    assert np.diff(fit.history).min() > -1e-9


def test_one_pass_is_one_update_and_not_convergence():
    fit = plain(H, tol=1e-6).fit(D)
    assert not fit.converged
    assert_allclose([*fit.history, fit.model.log_prob(D).sum()], [-5.155020, -4.806004], atol=1e-6)
    assert_allclose(fit.model.initial, [0.319594, 0.680406], atol=1e-6)
    assert_allclose(fit.model.transition, [[0.445678, 0.554322], [0.147341, 0.852659]], atol=1e-6)
    assert_allclose(emissions(fit.model), [[0.836850, 0.163150], [0.280609, 0.719391]], atol=1e-6)
    assert plain(H, 5000, tol=1e-6).fit(D).converged


def test_training_goes_on_from_a_model():
    twice = plain(plain(H).fit(D).model).fit(D).model
    assert twice.log_prob(D).sum() == pytest.approx(-4.756244, abs=1e-6)


def test_a_state_that_is_never_left_keeps_its_row():
    start = HMM(NONNEGATIVE, [1, 0], [[0.5, 0.5], [0.5, 0.5]], {0: [1, 0], 1: [0, 1]})
    model = plain(start).fit([[0, 0, 1], [0, 1]]).model
    assert_allclose(model.transition, [[1 / 3, 2 / 3], [0.5, 0.5]])


@pytest.mark.parametrize(
    ("sample", "smoothing", "expected"),
    [
        (Sample([[0, 0, 0]], alphabet=[0, 1]), 0.5, {0: 7 / 8, 1: 1 / 8}),
        (Sample([[0, 1, 0, 0]], alphabet=[0, 1, 2]), 1, {0: 4 / 7, 1: 2 / 7, 2: 1 / 7}),
        (Sample(["xz", "zz"], alphabet="xyz"), 0, {"x": 1 / 4, "y": 0, "z": 3 / 4}),
        ([[5, 9, 9], [7, 9]], 0, {5: 1 / 5, 7: 1 / 5, 9: 3 / 5}),
        ([["get", "put", "put"], ["put"]], 0, {"get": 1 / 4, "put": 3 / 4}),
        ([[0], [0, 1], [0, 1, 0]], 0, {0: 2 / 3, 1: 1 / 3}),
        (Sample([[0, 0], [1]], [1, 3]), 0, {0: 2 / 5, 1: 3 / 5}),
    ],
)
def test_one_state_learns_the_frequencies(sample, smoothing, expected):
    model = EM(1, family=HMM, smoothing=smoothing, max_iter=5, tol=0).fit(sample).model
    assert model.next_symbol() == pytest.approx(expected)


def test_where_words_end_is_learnt():
    model = EM(1, smoothing=0).fit([[0], [0, 0, 1]]).model
    assert_allclose(weights_of(model), [1, 1 / 3, 1 / 2, 1 / 6])


def test_an_impossible_training_word_is_named_unless_it_has_no_weight():
    words = [[0, 1], [0, 1, 0]]
    with pytest.raises(ImpossibleWord, match="index 1"):
        EM(init=LEFT_TO_RIGHT).fit(words)
    assert EM(init=LEFT_TO_RIGHT).fit(Sample(words, [1, 0])).converged
    with pytest.raises(UnknownSymbol, match=r"2.*index 1"):
        EM(init=H).fit([[0], [2]])


def test_a_path_that_scaling_would_lose_is_counted():
    start = HMM(NONNEGATIVE, [0.5, 0.5], np.eye(2), {0: [0.9, 0.1], 1: [0.1, 0.9]})
    fit = plain(start).fit([[0] * 400 + [1] * 1000])
    assert fit.history[0] == pytest.approx(-1027.09, abs=0.01)
    assert_allclose(fit.model.initial, [0, 1], atol=1e-12)


@pytest.mark.parametrize("smoothing", [None, 0, 1])
def test_structural_zeros_stay(smoothing):
    model = EM(init=CYCLE, smoothing=smoothing).fit(CYCLE.sample(300, seed=0)).model
    assert_array_equal(weights_of(model) > 0, weights_of(CYCLE) > 0)


@pytest.mark.parametrize("part", ["initial", "transition", "emissions", "final"])
def test_a_fixed_part_keeps_its_bits_and_the_rest_improves(part):
    def value(model, name):
        return emissions(model) if name == "emissions" else getattr(model, name)

    start = random_model(StoppingHMM, 3, "abc", seed=2)
    fit = plain(start, 10, fixed=[part]).fit(WORDS)
    assert_array_equal(value(fit.model, part), value(start, part))
    assert np.diff(fit.history).min() > 0


def test_fixed_matrices_leave_only_the_start():
    start = random_model(PFA, 2, "abc", seed=2)
    model = plain(start, fixed=["matrices"]).fit(WORDS).model
    assert_array_equal(weights_of(model)[2:], weights_of(start)[2:])
    assert_allclose(model.initial, one_pass(start, WORDS, [1] * 6, [True] * 6)[:2])


def test_a_prior_adds_pseudo_counts_part_by_part():
    start = HMM(NONNEGATIVE, [1, 0], [[0.5, 0.5], [0.5, 0.5]], {0: [1, 0], 1: [0, 1]})
    model = plain(start, prior={"transition": 3 * np.eye(2)}).fit([[0, 0, 1], [0, 1]]).model
    assert_allclose(model.transition, [[4 / 6, 2 / 6], [0, 1]])
    learner = EM(1, family=HMM, smoothing=0, prior={"emissions": {"b": [2]}})
    assert learner.fit(["aaab"]).model.next_symbol() == pytest.approx({"a": 0.5, "b": 0.5})


def test_unfinished_words_do_not_count_as_ends():
    model = EM(1, smoothing=0).fit(Sample(["aa", "aaaa"], finished=[True, False])).model
    assert model.final[0] == pytest.approx(1 / 7)
    with pytest.raises(InvalidSample, match="unfinished"):
        EM(1, smoothing=0).fit(Sample(["aa"], finished=False))


@pytest.mark.parametrize("given", CLASSES)
@pytest.mark.parametrize("kind", CLASSES)
def test_a_start_of_any_class_serves_any_family(given, kind):
    fit = plain(random_model(given, 2, "abc", seed=0), 3, family=kind).fit(WORDS)
    assert type(fit.model) is kind
    assert fit.history[0] < fit.history[-1]


def test_an_exact_or_unnormalised_start_is_taken_at_its_value():
    exact = MA(RATIONAL, [2], [3], {"a": [[Fraction(1, 4)]]})
    assert plain(exact).fit(["a"]).history[0] == pytest.approx(math.log(3 / 16))


def test_a_learner_or_a_signed_model_can_be_the_start():
    words, test = CYCLE.sample(3000, seed=0), CYCLE.sample(3000, seed=1)
    signed = CYCLE.over(REAL).change_basis([[1, -1, 0], [0, 1, 1], [1, 0, 2]])
    for learner in (EM(init=signed), EM(4, init=Spectral(3)), EM(3, init=OnlineEM(), max_iter=3)):
        model = learner.fit(words).model
        assert model.n_states == (learner.n_states or 3)
        assert divergence(CYCLE, model, test) < 0.02


def test_the_size_is_chosen_on_a_split():
    fit = EM().fit(CYCLE.sample(600, seed=0))
    assert 3 <= fit.model.n_states == fit.settings["n_states"] <= 6
    assert min(fit.trials, key=lambda trial: trial.loss).settings["n_states"] == fit.model.n_states


def counter(size):
    """Each label is as likely in every state, and only the count of a's decides when to stop."""
    go_on = np.where(np.arange(size) == 0, 0.25, 0.5)
    matrices = {"a": np.roll(np.diag(go_on), 1, axis=1), "b": np.diag(go_on)}
    return PFA(NONNEGATIVE, np.eye(size)[0], 1 - 2 * go_on, matrices)


@pytest.mark.parametrize("seed", range(3))
def test_the_defaults_escape_poor_optima(seed):
    truth = counter(5)
    words = truth.sample(2000, seed=0)
    assert divergence(truth, EM(5, seed=seed).fit(words).model, words) < 0.005


def test_a_strong_prior_does_not_drown_the_race():
    truth = counter(5)
    words = truth.sample(20_000, seed=0)
    assert divergence(truth, EM(12, smoothing=1).fit(words).model, words) < 0.03


def test_a_prior_can_say_which_state_is_which():
    words = H.sample(300, length=10, seed=0)
    for state in (0, 1):
        prior = {"emissions": {0: 30 * np.eye(2)[state], 1: 30 * np.eye(2)[1 - state]}}
        assert EM(2, family=HMM, prior=prior).fit(words).model.emissions[0].argmax() == state


def test_counted_words_serve_as_well_as_listed_ones(monkeypatch):
    monkeypatch.setattr("learning.em.sources._PILOT", 30_000)
    counts = Counter(CYCLE.sample(30_000, seed=0))
    model = EM(3, max_iter=3).fit(Sample(counts.keys(), list(counts.values()))).model
    assert divergence(CYCLE, model, CYCLE.sample(20_000, seed=1)) < 0.001


def test_one_long_sequence_is_learnt():
    model = EM(2, family=HMM).fit(H.sample(1, length=40_000, seed=0)).model
    assert divergence(H, model, H.sample(1, length=40_000, seed=1)) / 40_000 < 2e-4


def test_small_weights_are_not_swamped_by_the_default_prior():
    counted, shares = (EM(1).fit(Sample(["ab", "a"], [unit] * 2)).model for unit in (1, 1e-6))
    assert_allclose(weights_of(shares), weights_of(counted))


def test_a_family_of_your_own():
    fit = EM(2, family=Poissons()).fit(poisson_counts(5000))
    assert fit.converged
    assert_allclose(fit.model, [[0.3, 0.7], [2, 15]], rtol=0.05)
    with pytest.raises(InvalidSample, match="index 1"):
        EM(2, family=Poissons()).fit([1, math.nan])
    with pytest.raises(InvalidSetting, match="n_states"):
        EM(family=Poissons()).fit([1, 2])


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        ({"n_states": 0}, "n_states"),
        ({"n_states": 3, "init": H}, "init has 2"),
        ({"family": MA}, "family"),
        ({"family": Poissons}, "instance"),
        ({"init": "random"}, "init"),
        ({"smoothing": -1}, "smoothing"),
        ({"tol": math.nan}, "tol"),
        ({"fixed": ["initial"]}, "needs init"),
        ({"init": H, "fixed": ["final"]}, "transition, 'emissions'|'transition', 'emissions'"),
        ({"init": H, "prior": {"transition": [1, 2, 3]}}, "does not fit"),
        ({"init": H, "prior": {"initial": -1}}, "negative"),
        ({"family": Process, "prior": {"initial": [1, 2]}}, "n_states"),
        ({"family": Poissons(), "init": H}, "takes no init"),
    ],
)
def test_a_bad_setting_is_named(settings, named):
    with pytest.raises(InvalidSetting, match=named):
        EM(**settings).fit(D)


def test_a_model_too_large_for_memory_is_refused():
    with pytest.raises(LimitExceeded, match="1,000,000 states"):
        EM(1_000_000).fit(D)


def test_huge_weights_leave_no_word_impossible():
    model = EM(3).fit(Sample(["ab", "a", "c"], [1e300, 1e300, 1])).model
    assert np.isfinite(model.log_prob(["cc", "bc", "ca", ""])).all()
