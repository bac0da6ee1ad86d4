import numpy as np
import pytest

from learning.ensemble.stacking import informed_prior, stack


def test_weights_are_frequencies_when_candidates_share_no_word():
    logs = np.where(np.eye(3, dtype=bool), 0, -np.inf)
    weights, score = stack(logs, np.array([99.5, 299.5, 599.5]))
    assert weights == pytest.approx([0.1, 0.3, 0.6])
    assert score == pytest.approx(np.log(weights) @ [99.5, 299.5, 599.5])


def test_the_mixture_of_two_close_candidates_is_recovered_and_a_poor_one_dropped():
    first, second = np.array([0.51, 0.49]), np.array([0.49, 0.51])
    logs = np.log([first, second, 0.5 * first])
    weights, _ = stack(logs, 1e8 * (0.25 * first + 0.75 * second))
    assert weights == pytest.approx([0.25, 0.75, 0], abs=1e-3)
    assert weights[2] == 0


def test_a_candidate_that_alone_explains_one_word_is_kept():
    weights, _ = stack(np.array([[-1.0, -90], [-3, -5]]), np.array([1000.0, 1]))
    assert 0 < weights[1] < 0.01


def test_the_prior_favours_candidates_within_the_noise_of_the_best():
    noise = np.resize([1.0, -1.0], 100)  # its sum has a standard error of 10
    logs = np.array([noise * 0, noise * 0, noise - 0.1, noise - 1]) - 5
    first, best, near, far = informed_prior(logs, np.ones(100))
    assert near / best == pytest.approx(np.exp(-0.5))
    assert first == pytest.approx(best + near)
    assert far < best / 20
