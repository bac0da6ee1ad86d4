"""The k best paths and posterior draws, against a sum over every path."""

import math
from collections import Counter

import numpy as np
import pytest

from automata import HMM, MISSING, NONNEGATIVE, PFA, ImpossibleWord, InvalidSetting
from tests.support.reference import KINDS, fillings, path_weights, random_model

WORDS = [(), (1,), (0, 1, 1), (1, MISSING, 0), (0, MISSING)]


def joint(model, word):
    weights = Counter()
    for filled in fillings(word, model.alphabet):
        for path, weight in path_weights(model, filled).items():
            weights[path if model.moves_last else path[:-1]] += weight
    return +weights


@pytest.mark.parametrize("kind", KINDS)
def test_best_paths_are_the_heaviest_in_order(kind):
    model = random_model(kind, zeros=0.2, seed=3)
    for word in WORDS:
        weights = joint(model, word)
        for count in (1, 7, len(weights) + 5):
            found = model.best_paths(word, count)
            logs = [log for log, _ in found]
            assert np.allclose(np.exp(logs), [own for _, own in weights.most_common(count)], atol=0)
            assert np.allclose(logs, [math.log(weights[tuple(path)]) for _, path in found])
            assert len({tuple(path) for _, path in found}) == len(found)
        assert found[0][0] == pytest.approx(model.viterbi([word])[0][0])


@pytest.mark.parametrize("kind", KINDS)
def test_drawn_paths_follow_the_posterior(kind):
    model, count = random_model(kind, zeros=0.2, seed=3), 10_000
    for word in WORDS:
        weights = joint(model, word)
        drawn = Counter(map(tuple, model.sample_paths(word, count, seed=0)))
        assert set(drawn) <= set(weights)
        for path, weight in weights.items():
            mean = count * weight / weights.total()
            assert abs(drawn[path] - mean) < 5 * math.sqrt(mean) + 2


def test_tied_paths_of_a_long_word_are_distinct():
    model = HMM(NONNEGATIVE, [0.5, 0.5], np.full((2, 2), 0.5), {"a": [1, 1]})
    found = model.best_paths("a" * 3000, 20)
    assert len({tuple(path) for _, path in found}) == 20
    assert [log for log, _ in found] == pytest.approx([3000 * math.log(0.5)] * 20)
    assert np.mean(model.sample_paths("a" * 3000, 10, seed=0)) == pytest.approx(0.5, abs=0.02)


def test_an_impossible_word_has_no_paths():
    model = PFA(NONNEGATIVE, [1], [0.5], {"a": [[0.5]], "b": [[0]]})
    assert (
        model.best_paths("aba", 3) == model.best_paths("a", 0) == model.sample_paths("a", 0) == []
    )
    with pytest.raises(ImpossibleWord):
        model.sample_paths("aba", 3)
    with pytest.raises(InvalidSetting, match="count"):
        model.best_paths("a", -1)
