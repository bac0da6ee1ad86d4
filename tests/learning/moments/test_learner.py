from functools import partial

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from threadpoolctl import threadpool_info, threadpool_limits

from automata import AutomataError, InvalidSample, InvalidSetting, distribution
from learning import (
    Basis,
    Convex,
    NNSpectral,
    NNTensor,
    Sample,
    Spectral,
    SpectralProcess,
    Tensor,
    estimate_hankel,
    log_loss,
    split,
    word_error_rate,
)
from tests.support.sources import drawn, stopping_hmm, words_up_to

LEARNERS = [Spectral, NNSpectral, Convex, Tensor]


@pytest.mark.parametrize("learner", LEARNERS)
def test_defaults_come_close_to_the_source_and_to_what_selection_saw(learner):
    train, test = drawn(stopping_hmm, 5000), drawn(stopping_hmm, 2000, 1)
    fit = learner().fit(train)
    assert log_loss(fit.model, test) < log_loss(stopping_hmm(), test) + 0.005
    best = min(fit.trials, key=lambda trial: trial.loss)
    assert log_loss(fit.model, split(train).held_out) < best.loss + 0.001
    for name in ("n_states", "series", "basis"):
        assert len({trial.settings[name] for trial in fit.trials}) > 1
        assert name in str(fit)


@pytest.mark.parametrize(
    ("criterion", "metric"), [("log_loss", log_loss), ("word_error_rate", word_error_rate)]
)
def test_a_trial_is_the_held_out_score_of_its_settings(criterion, metric):
    sample = drawn(stopping_hmm, 2000)
    train, held_out, _ = split(sample, 3)
    for trial in Spectral(basis=30, criterion=criterion, seed=3).fit(sample).trials:
        assert metric(Spectral(**trial.settings).fit(train).model, held_out) == pytest.approx(
            trial.loss
        )


def test_what_is_given_is_not_searched():
    sample = drawn(stopping_hmm, 2000)
    assert Spectral(3).fit(sample).trials == ()
    trials = Spectral(series="prefix", basis=20, smoothing=0.5).fit(sample).trials
    assert {tuple(trial.settings.values())[1:] for trial in trials} == {("prefix", 20, 0.5)}


@pytest.mark.parametrize("learner", [Spectral, Convex, NNSpectral])
def test_a_size_above_the_datas_gives_fewer_states_and_says_so(learner):
    fit = learner(1000).fit(["ab"] * 200)
    assert fit.settings["n_states"] == fit.model.n_states == 3
    assert fit.model("ab") > 0.98


@pytest.mark.parametrize("learner", [Spectral, NNSpectral])
@pytest.mark.parametrize("longest", [None, 6])
def test_cut_words_give_the_model_of_whole_ones(learner, longest):
    whole, test = drawn(stopping_hmm, 20_000), drawn(stopping_hmm, 2000, 1)
    cuts = (
        np.random.default_rng(0).geometric(0.15, len(whole))
        if longest is None
        else [longest] * len(whole)
    )
    words = [word[:end] for word, end in zip(whole, cuts, strict=True)]
    model = learner(3).fit(Sample(words, finished=whole.encoded.lengths < cuts)).model
    assert log_loss(model, test) < log_loss(stopping_hmm(), test) + 0.005


def test_whole_weights_are_repeats():
    weighted, repeated = Sample(["ab", "b", "aab"], [3, 1, 2]), ["ab"] * 3 + ["b"] + ["aab"] * 2
    words = words_up_to(3, "ab")
    assert np.allclose(*(Spectral(3).fit(own).model.weights(words) for own in (weighted, repeated)))


@pytest.mark.parametrize(
    "learner", [*LEARNERS, SpectralProcess, NNTensor, partial(NNSpectral, textbook=True)]
)
@settings(max_examples=15)
@example([("a", 1e200, True), ("aaa", 1, False), ("aab", 1, False)], None, None)
@given(
    st.lists(
        st.tuples(
            st.text("abc", max_size=7), st.sampled_from([1, 1, 7, 1e-200, 1e200]), st.booleans()
        ),
        min_size=1,
        max_size=5,
    ),
    st.sampled_from([None, 1, 2, 9]),
    st.sampled_from([None, None, "string", "prefix", "substring"]),
)
def test_any_small_sample_gives_a_model_with_no_zero_or_a_refusal(learner, rows, size, series):
    words, weights, finished = zip(*rows, strict=True)
    sample = Sample(words, weights, finished=finished, alphabet="abcz")
    try:
        model = learner(size, series=series).fit(sample).model
    except (InvalidSample, InvalidSetting):
        return
    assert np.isfinite(distribution(model).log_prob(words_up_to(3, "abcz"))).all()


def test_blas_threads_change_nothing_and_are_restored():
    sample, models = drawn(stopping_hmm, 2000), []
    for threads in (1, 2):
        with threadpool_limits(threads, "blas"):
            before = threadpool_info()
            models.append(Spectral(40).fit(sample).model.operators.dense())
            assert threadpool_info() == before
    assert np.array_equal(*models)


@pytest.mark.parametrize(
    "bad",
    [
        {"n_states": 0},
        {"n_states": 2.5},
        {"series": "x"},
        {"basis": "all"},
        {"smoothing": 2},
        {"criterion": "x"},
        {"seed": -1},
    ],
    ids=str,
)
def test_bad_settings_are_refused_at_once(bad):
    with pytest.raises(InvalidSetting, match=next(iter(bad))):
        Spectral(**bad)


@pytest.mark.parametrize("size", [None, 2])
def test_a_basis_that_never_occurs_is_refused(size):
    with pytest.raises(AutomataError, match="no prefix of the basis"):
        Spectral(size, series="string", basis=Basis(prefixes=["bb"], suffixes=["bb"])).fit(
            ["ab"] * 9
        )


def test_a_block_cannot_be_given_another_basis():
    with pytest.raises(InvalidSetting, match="its own series and basis"):
        Spectral(2, basis=10).fit(estimate_hankel(["ab"]))
