import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import logsumexp

from automata import HMM, NONNEGATIVE, PFA, StoppingHMM
from automata.engine.backends.counts import expected_counts
from automata.engine.dense.passes import read_nodes
from automata.storage.factored import Factored
from learning import Sample
from learning.estimation.parameters import Parameters
from tests.support.reference import log_forward_backward, random_model


def textbook_counts(model, sample, finished):
    n, k = model.n_states, len(model.alphabet)
    factored = isinstance(model.operators, Factored)
    initial, final, arcs, moves = np.zeros(n), np.zeros(n), np.zeros((k, n, n)), np.zeros((n, n))
    log_probs = []
    for word, weight, stopped in zip(sample, sample.weights, finished, strict=True):
        alpha, beta, logs = log_forward_backward(model, word, stopped)
        log_probs.append(total := logsumexp(alpha[0] + beta[0]))
        if total == -np.inf or (factored and not word and not stopped):
            continue
        initial += weight * np.exp(alpha[0] + beta[0] - total)
        final += stopped * weight * np.exp(alpha[-1] + beta[-1] - total)
        used = weight * np.exp(alpha[:-1, :, None] + logs[list(word)] + beta[1:, None] - total)
        np.add.at(arcs, list(word), used)
        moves += (used if stopped else used[:-1]).sum(axis=0)
    if factored:
        return initial, final, moves[None], arcs.sum(axis=2), log_probs
    return initial, final, arcs, np.zeros((0, n)), log_probs


def counts_of(model, sample, **options):
    arrays = model.initial, model.operators, model.final
    words = sample.encoded, sample.weights, sample.finished & model.stops
    return expected_counts(*arrays, *words, **options)


def assert_as_textbook(model, sample):
    expected = textbook_counts(model, sample, sample.finished & model.stops)
    for ours, theirs in zip(counts_of(model, sample), expected, strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-7, atol=1e-12)


def random_sample(lengths, k):
    random = np.random.default_rng(1)
    words = [random.integers(0, k, length) for length in lengths]
    words += words[:2]
    weights, finished = random.integers(0, 4, len(words)) / 2, random.random(len(words)) < 0.7
    return Sample(
        words, weights + (np.arange(len(words)) < 2), alphabet=range(k), finished=finished
    )


@pytest.mark.parametrize("kind", ["pfa", "stopping", "process", "hmm"])
@pytest.mark.parametrize(("n", "zeros"), [(1, 0), (3, 0.6), (9, 0), (22, 0.9), (31, 0), (41, 0)])
def test_counts_match_forward_backward_in_logs(kind, n, zeros):
    sample = random_sample(np.arange(60) % 7, 3)
    assert_as_textbook(random_model(kind, n, 3, zeros=zeros), sample)


@pytest.mark.parametrize("kind", [PFA, StoppingHMM])
@pytest.mark.parametrize("n", [1, 9, 17, 50, 70])
@pytest.mark.parametrize("floor", [0.1, 1e-10])
def test_single_precision_is_enough_where_no_probability_is_zero(kind, n, floor):
    random = np.random.default_rng(n)
    shapes = n, n, (3, n, n) if kind is PFA else (n, n), (3, n)
    counts = Parameters(*(floor + (random.random(shape) < 0.2) for shape in shapes))
    model = counts.normalised().model(Sample([range(3)]).alphabet)
    sample = random_sample([*np.arange(40) % 7, 512], 3)
    expected = textbook_counts(model, sample, sample.finished)
    for ours, theirs in zip(counts_of(model, sample, single=True), expected, strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize("kind", ["pfa", "hmm", "stopping"])
def test_counts_carry_across_the_bands_of_long_words(kind):
    sample = random_sample([1, 0, 17_000, 900, *[1500] * 3], 2)
    assert sample.encoded.trie.layout.slices[-1] > len(sample.encoded.trie.layout.slices) - 1
    assert_as_textbook(random_model(kind, 2, 2), sample)


@pytest.mark.parametrize("kind", ["pfa", "stopping"])
def test_counts_carry_across_bands_that_many_words_share(kind):
    sample = random_sample([*range(1090, 1160)], 2)
    assert sample.encoded.trie.carried_rows > 10
    assert_as_textbook(random_model(kind, 9, 2), sample)


@pytest.mark.parametrize("kind", ["pfa", "hmm"])
def test_counts_of_a_single_long_word(kind):
    word = np.random.default_rng(0).integers(0, 3, 9000)
    assert_as_textbook(random_model(kind, 27, 3), Sample([word]))


@pytest.mark.parametrize("kind", ["hmm", "stopping", "pfa"])
def test_counts_follow_a_path_that_scaling_loses(kind):
    emissions = np.array([[0.9, 0.1], [0.1, 0.9]])
    start, stop = [0.5, 0.5], [0.01, 0.01]
    model = {
        "hmm": HMM(NONNEGATIVE, start, np.eye(2), dict(enumerate(emissions))),
        "stopping": StoppingHMM(
            NONNEGATIVE, start, np.eye(2), dict(enumerate(emissions * 0.99)), stop
        ),
        "pfa": PFA(NONNEGATIVE, start, stop, dict(enumerate(map(np.diag, emissions * 0.99)))),
    }[kind]
    lost = [0] * 400 + [1] * 1000
    words = [lost, [0, 1], [*lost, *[0] * 500], lost]
    assert_as_textbook(model, Sample(words, [2, 1, 1, 3], finished=[True, True, True, False]))


def test_huge_weights_do_not_overflow():
    model, words = random_model("pfa"), [[0, 1] * 30, [1]]
    small, huge = (counts_of(model, Sample(words, [w, w])) for w in (1, 1e300))
    np.testing.assert_allclose(huge.transitions, small.transitions * 1e300)


@pytest.mark.parametrize("kind", ["pfa", "hmm"])
def test_counts_do_not_depend_on_the_number_of_threads(kind, monkeypatch):
    model, sample = random_model(kind, 20, 4), random_sample([30] * 2000, 4)
    results = []
    for threads in ("1", "2", "5"):
        monkeypatch.setenv("AUTOMATA_THREADS", threads)
        results.append([part.tobytes() for part in counts_of(model, sample)])
    assert results[0] == results[1] == results[2]


@pytest.mark.parametrize("tiny", [1e-200, 1e-260, 1e-310])
def test_a_tiny_weight_in_a_model_that_mixes_needs_no_logs(tiny):
    moves = [[0.5, 0.5, tiny], [0.3, 0.3, 0.4], [0.5, 0.25, 0.25]]
    model = HMM(NONNEGATIVE, [1, tiny, 0], moves, {0: [0.5, tiny, 0.7], 1: [0.5, 1, 0.3]})
    sample = Sample([np.random.default_rng(0).integers(0, 2, 3000)])
    trie = sample.encoded.trie
    assert read_nodes(model.backend.tables, trie, trie.ends[0]).trusted.all()
    assert_as_textbook(model, sample)


@given(st.sampled_from(["pfa", "hmm", "stopping"]), st.integers(0, 10**6), st.integers(1, 400))
def test_counts_are_right_however_small_the_weights(kind, seed, power):
    random = np.random.default_rng(seed)

    def skewed(*shape):
        values = (
            random.random(shape) * (random.random(shape) < 0.7) + (np.arange(shape[-1]) == 0) * 0.1
        )
        values = (values / values.max(axis=-1, keepdims=True)) ** power
        return values / values.sum(axis=-1, keepdims=True)

    stop = np.full(3, 0.1)
    if kind == "pfa":
        arcs = 0.9 * skewed(3, 6).reshape(3, 2, 3).transpose(1, 0, 2)
        model = PFA(NONNEGATIVE, skewed(3), stop, dict(enumerate(arcs)))
    elif kind == "hmm":
        model = HMM(NONNEGATIVE, skewed(3), skewed(3, 3), dict(enumerate(skewed(3, 2).T)))
    else:
        emissions = dict(enumerate(0.9 * skewed(3, 2).T))
        model = StoppingHMM(NONNEGATIVE, skewed(3), skewed(3, 3), emissions, stop)
    words = [random.integers(0, 2, length) for length in (0, 1, 2, 3, 5, 8, 40)]
    assert_as_textbook(model, Sample(words, alphabet=range(2)))
