"""The engine that takes each step's likelihoods, against the textbook recursions in logs."""

from itertools import pairwise, product

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import logsumexp

from automata.arrays import log_of, offsets_of
from automata.engine.likelihoods import passes


def textbook(initial, transition, logs):
    """The log-likelihood, the posteriors, the expected moves and the best path's log-weight."""
    moves, size = log_of(transition), len(initial)
    if not len(logs):
        return 0.0, logs, np.zeros((size, size)), 0.0
    forward, backward, best = (
        [log_of(initial) + logs[0]],
        [np.zeros(size)],
        log_of(initial) + logs[0],
    )
    for row, back in zip(logs[1:], logs[:0:-1], strict=True):
        forward.append(np.logaddexp.reduce(forward[-1][:, None] + moves) + row)
        backward.append(np.logaddexp.reduce(moves + back + backward[-1], axis=1))
        best = (best[:, None] + moves).max(axis=0) + row
    forward, backward = np.array(forward), np.array(backward[::-1])
    total = logsumexp(forward[-1])
    pairs = np.exp(forward[:-1, :, None] + moves + (logs + backward)[1:, None] - total).sum(axis=0)
    return total, np.exp(forward + backward - total), pairs, best.max()


def adder(logs):
    def add_logs(steps, out):
        out[:, : logs.shape[1]] += logs[steps]

    return add_logs


def test_the_textbook_recursions_sum_over_paths():
    random = np.random.default_rng(0)
    (initial, *transition), logs = random.dirichlet([1, 1], 3), random.normal(size=(4, 2))
    weights = [
        initial[path[0]]
        * np.prod([transition[a][b] for a, b in pairwise(path)])
        * np.exp(logs[range(4), path].sum())
        for path in product(range(2), repeat=4)
    ]
    total, _, _, best = textbook(initial, np.array(transition), logs)
    assert_allclose([total, best], np.log([sum(weights), max(weights)]))


@pytest.mark.parametrize("size", [1, 2, 3, 8, 9, 37])
@pytest.mark.parametrize("shape", ["dense", "left to right", "tiny", "masked"])
@pytest.mark.parametrize("spread", [2, 400])
def test_every_pass_agrees_however_the_words_fall_into_blocks(size, shape, spread, monkeypatch):
    monkeypatch.setattr(passes, "_BLOCK_STEPS", 24)
    monkeypatch.setattr(passes, "_KEPT_CELLS", 8000)
    random = np.random.default_rng(size)
    initial, transition = random.dirichlet(np.ones(size)), random.random((size, size))
    if shape == "left to right":
        initial, transition = np.eye(size)[0], np.tril(np.triu(transition), 2)
    if shape == "tiny":
        transition = transition**200 + np.eye(size)
    transition /= transition.sum(axis=1, keepdims=True)
    offsets = offsets_of(np.array([0, 1, 2, 0, 3, 1, 2, 2, 1, 3, 2, 4, 24, 25, 47, 150, 0]))
    logs = random.normal(0, spread, (offsets[-1], size))
    if shape == "masked":
        logs[::3, 1:] = -np.inf
    weights, rows = random.random(len(offsets) - 1), np.empty_like(logs)

    def keep(steps, posteriors):
        rows[steps] = posteriors[:, :size]
        return [posteriors.sum(axis=0)]

    chain, given = passes.HiddenChain(initial, transition), (offsets, adder(logs))
    found, (best, path) = chain.smoothed(*given, weights, keep), chain.viterbi(*given)
    words = [logs[first:end] for first, end in pairwise(offsets)]
    totals, posteriors, pairs, bests = zip(
        *(textbook(initial, transition, word) for word in words), strict=True
    )
    weighted = [weight * own for weight, own in zip(weights, posteriors, strict=True) if len(own)]
    steps = chain.filtered(*given)[0]
    stepwise = [steps[first:end].sum() for first, end in pairwise(offsets)]
    for own in found.logs, chain.log_probs(*given), stepwise:
        assert_allclose(own, totals, rtol=1e-12, atol=1e-11)
    assert_allclose(rows, np.vstack(weighted), atol=1e-9)
    assert_allclose(found.moves, np.tensordot(weights, pairs, 1), atol=1e-7)
    assert_allclose(found.starts, sum(own[0] for own in weighted), atol=1e-9)
    assert_allclose(found.ends, sum(own[-1] for own in weighted), atol=1e-9)
    assert_allclose(found.collected[0][:size], rows.sum(axis=0), atol=1e-9)
    assert_allclose(best, bests, rtol=1e-12)
    for word, (first, end), log in zip(words, pairwise(offsets), bests, strict=True):
        own = path[first:end]
        walked = log_of(initial)[own[:1]].sum() + log_of(transition)[own[:-1], own[1:]].sum()
        assert walked + word[range(len(own)), own].sum() == pytest.approx(log, rel=1e-12)


@pytest.mark.parametrize("size", [2, 12])
def test_a_path_that_underflows_at_the_end_of_a_block_may_still_win(size, monkeypatch):
    monkeypatch.setattr(passes, "_BLOCK_STEPS", 16)
    logs = np.zeros((40, size))
    logs[15, 1:], logs[20, 0] = -5000, -9000
    chain = passes.HiddenChain(np.full(size, 1 / size), np.eye(size))
    assert chain.log_probs(np.array([0, 40]), adder(logs)) == pytest.approx(
        -5000 + np.log(1 - 1 / size)
    )


@pytest.mark.parametrize("outlier", [0, -3e15, -1e299])
def test_a_long_left_to_right_word_keeps_its_digits_after_any_outlier(outlier):
    transition = np.array([[0.99, 0.01, 0], [0, 0.99, 0.01], [0, 0, 1]])
    logs = np.random.default_rng(0).normal(-5, 1, (3000, 3)) + np.eye(3).repeat(1000, axis=0)
    logs[500] = [0, -np.inf, -np.inf]
    total, posteriors, pairs, _ = textbook(np.eye(3)[0], transition, logs)
    logs[500, 0] = outlier
    found = passes.HiddenChain(np.eye(3)[0], transition).smoothed(
        np.array([0, 3000]), adder(logs), np.ones(1), lambda _, rows: [rows[:, :3].copy()]
    )
    assert found.logs == pytest.approx(total + outlier, rel=1e-14)
    assert_allclose(found.collected[0], posteriors, atol=1e-9)
    assert_allclose(found.moves, pairs, rtol=1e-9)


def test_an_impossible_word_leaves_its_neighbours_alone():
    logs = np.zeros((6, 2))
    logs[3] = -np.inf
    chain = passes.HiddenChain(np.array([0.5, 0.5]), np.full((2, 2), 0.5))
    found = chain.smoothed(
        np.array([0, 2, 5, 6]), adder(logs), np.array([1, 0, 1.0]), lambda *_: []
    )
    assert_allclose(found.logs, [0, -np.inf, 0], atol=1e-15)
    assert_allclose(found.moves, 0.25)


@pytest.mark.parametrize("size", [1, 2, 3, 4])
@pytest.mark.parametrize("spread", [0, 3, 30, 400])
@pytest.mark.parametrize("triangular", [False, True])
def test_words_that_share_the_lanes_get_what_they_get_alone(size, spread, triangular):
    random = np.random.default_rng(size)
    transition = random.random((size, size)) ** spread + 1e-20
    transition = np.triu(transition) if triangular else transition
    chain = passes.HiddenChain(np.full(size, 1 / size), transition / transition.sum(1)[:, None])
    offsets = offsets_of(np.array([0, 1, *random.integers(50, 90, 27), 0, 2]))
    logs = random.normal(0, spread, (offsets[-1], size))
    assert passes.suits_inter_sequence(size, offsets)
    for _ in "possible", "one impossible":
        given = offsets, adder(logs)
        scores, (best, path) = chain.log_probs(*given), chain.viterbi(*given)
        for word, (first, end) in enumerate(pairwise(offsets)):
            alone = np.array([0, end - first]), adder(logs[first:end])
            log, states = chain.viterbi(*alone)
            assert_allclose(scores[word], chain.log_probs(*alone), rtol=1e-12, atol=1e-12)
            assert best[word] == log
            assert log == -np.inf or (path[first:end] == states).all()
        logs[100] = -np.inf
