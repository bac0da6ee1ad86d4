import numpy as np

from automata import NONNEGATIVE, StoppingHMM
from learning import NNTensor, Sample, Tensor, estimate_hankel, log_loss, model_hankel
from learning.estimation.baum_welch import e_step
from learning.estimation.parameters import Parameters
from learning.moments.coupling import coupled
from tests.learning.moments.test_tensor import parameter_gap
from tests.support.sources import deterministic, drawn, stopping_hmm, words_up_to


def test_a_sample_gives_about_the_sources_parameters():
    fit = NNTensor(3).fit(drawn(stopping_hmm, 20_000))
    assert type(fit.model) is StoppingHMM
    assert parameter_gap(fit.model, stopping_hmm()) < 0.03


def test_more_states_than_labels_fit_what_the_tensor_method_cannot():
    train, test = drawn(deterministic, 5000), drawn(deterministic, 2000, 1)
    ours, theirs = (own.fit(train).model for own in (NNTensor(), Tensor()))
    assert ours.n_states > len(ours.alphabet)
    assert log_loss(ours, test) < log_loss(deterministic(), test) + 0.005 < log_loss(theirs, test)


def test_the_counts_alone_decide_the_model():
    sample = drawn(stopping_hmm, 2000)
    fits = (NNTensor(3, restarts=1).fit(own) for own in (sample, estimate_hankel(sample)))
    assert np.array_equal(*(fit.model.transition for fit in fits))


def test_a_models_block_gives_back_its_series():
    words = words_up_to(4, "ab")
    learnt = NNTensor(6).fit(model_hankel(deterministic(), 15)).model
    assert np.allclose(learnt.weights(words), deterministic().weights(words), atol=2e-3)


def test_the_source_is_a_fixed_point_of_its_own_moments_however_short_the_contexts():
    emissions = {"a": [0.25, 0.05], "b": [0.05, 0.15]}
    source = StoppingHMM(NONNEGATIVE, [0.7, 0.3], [[0.2, 0.8], [0.9, 0.1]], emissions, [0.7, 0.8])
    words = words_up_to(12, "ab")
    exact = Sample(words, 1e12 * source.weights(words))
    truth = Parameters.from_model(source)
    counts = e_step(truth, exact.encoded, exact.weights / 1e12, exact.finished)[0]
    found, _ = coupled(estimate_hankel(exact, basis=9), counts)
    assert all(np.allclose(*pair, atol=1e-4) for pair in zip(found, truth, strict=True))
