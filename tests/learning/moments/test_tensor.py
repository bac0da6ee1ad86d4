from collections import Counter

import numpy as np
import pytest

from automata import END, FMA, NONNEGATIVE, PFA, InvalidSetting, StoppingHMM
from benchmarks.targets import Target
from learning import EM, Tensor, estimate_hankel, log_loss, model_hankel, to_pfa_approximately
from learning.moments.tensor import power_method
from tests.support.sources import drawn, stopping_hmm, words_up_to


def test_the_power_method_finds_orthogonal_components():
    random = np.random.default_rng(0)
    axes = np.linalg.qr(random.normal(size=(5, 5)))[0]
    tensor = np.einsum("h,ih,jh,kh->ijk", [5, 4, -3, 2, 1], axes, axes, axes)
    found, converged = power_method(tensor, random)
    assert converged
    assert np.allclose(np.abs(axes.T @ found).max(axis=1), 1)


def parameter_gap(learnt, source):
    """The largest difference in a probability, once the states are matched by how they stop."""
    order = np.argsort(learnt.final)
    gaps = [learnt.transition[np.ix_(order, order)] - source.transition]
    gaps += [learnt.emissions[label][order] - source.emissions[label] for label in source.alphabet]
    return max(np.abs(gap).max() for gap in gaps)


def test_a_models_block_gives_back_its_own_parameters():
    source, words = stopping_hmm(), words_up_to(3, "abcd")
    fit = Tensor(3).fit(model_hankel(source, 21))
    assert isinstance(fit.model, FMA)
    assert fit.converged
    assert np.allclose(fit.model.weights(words), source.weights(words))
    projected = to_pfa_approximately(fit.model, smoothing=0)
    assert isinstance(projected, StoppingHMM)
    assert parameter_gap(projected, source) < 1e-6


def test_a_sample_gives_about_the_sources_parameters():
    fit = Tensor(3).fit(drawn(stopping_hmm, 20_000))
    learnt = to_pfa_approximately(fit.model)
    assert not fit.settings["refined"]
    assert parameter_gap(learnt, stopping_hmm()) < 0.06


def test_more_states_than_labels_are_refused():
    with pytest.raises(InvalidSetting, match="n_states is 5, but the alphabet has 4"):
        Tensor(5).fit(drawn(stopping_hmm, 2000))


def test_more_states_than_the_data_hold_are_refused():
    with pytest.raises(InvalidSetting, match="can tell only 3 apart"):
        Tensor(4).fit(model_hankel(stopping_hmm(), 21))


def test_a_source_that_does_not_factor_is_fitted_better_than_by_plain_least_squares():
    source = Target("deterministic", 11, n_words=5000)
    # With no words to compare its candidates on, the learner returns the plain fit.
    plain, chosen = (Tensor(13).fit(own) for own in (estimate_hankel(source.train), source.train))
    assert log_loss(chosen.model, source.test) < log_loss(plain.model, source.test) - 0.02


@pytest.mark.parametrize("seed", [0, 2, 13])  # moments alone are worse than that on the last
@pytest.mark.parametrize("size", [None, 2, 3])
def test_no_source_is_fitted_worse_than_by_a_unigram_model(size, seed):
    words = sparse_deterministic(seed).sample(1500, seed=0)
    counts = np.array(list(Counter(x for word in words for x in (*word, END)).values()))
    entropy = -(counts @ np.log(counts / counts.sum())) / counts.sum()
    assert log_loss(Tensor(size).fit(words).model, words) < entropy + 1e-3


def test_refining_is_em_from_the_estimate_and_only_on_request():
    words = sparse_deterministic(2).sample(1500, seed=0)
    plain, fit = Tensor(3).fit(words), Tensor(3, refine=True).fit(words)
    by_hand = EM(init=plain.model, family=StoppingHMM).fit(words)
    assert (plain.settings["refined"], fit.settings["refined"]) == (False, True)
    assert not plain.history
    assert fit.history[:5] == pytest.approx(by_hand.history[:5], rel=1e-4)
    assert "EM's" in str(fit)
    assert log_loss(fit.model, words) == pytest.approx(log_loss(by_hand.model, words), abs=1e-3)
    assert log_loss(fit.model, words) < log_loss(plain.model, words) - 0.02


def test_a_poor_estimate_is_shrunk_but_not_replaced_and_the_fit_says_so():
    fit = Tensor(3).fit(sparse_deterministic(13).sample(1500, seed=0))
    assert 0.05 < fit.settings["smoothing"] < 1
    assert "of the way to the unigram model" in str(fit)


def test_a_fit_that_is_the_unigram_model_says_so():
    words = np.random.default_rng(0).integers(3, size=(3, 3)).tolist()
    assert "this is the unigram model" in str(Tensor().fit(words))


def sparse_deterministic(seed, size=6):
    """More states than labels, each of which emits two of the three."""
    random = np.random.default_rng(seed)
    shares = random.permuted(np.tile([0, 0.15, 0.75], (size, 1)), axis=1)
    moves = {
        label: np.eye(size)[random.permutation(size)] * shares[:, [i]]
        for i, label in enumerate("abc")
    }
    return PFA(NONNEGATIVE, np.eye(size)[0], np.full(size, 0.1), moves)
