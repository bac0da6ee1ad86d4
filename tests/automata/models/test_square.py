import json
import pickle
from collections import Counter

import numpy as np
import pytest

import automata as au
from automata import MA, MISSING, RATIONAL, REAL, Square, square
from benchmarks.squares import random_square
from tests.support.sources import words_up_to

ROOT = MA(REAL, [1, 2], [1, -0.3], {"a": [[0.3, 0.2], [-0.2, 0.1]], "b": [[0.1, 0], [0.2, -0.3]]})
WORDS = words_up_to(4, "ab")


def test_probabilities_are_squares_over_their_sum():
    total = np.square(ROOT.weights(words_up_to(13, "ab"))).sum()
    expected, model = ROOT.weights(WORDS) ** 2 / total, square(ROOT + ROOT)
    assert (model.n_states, model.model.n_states) == (2, 4)
    assert np.allclose(np.exp(model.log_prob(WORDS)), expected)
    assert np.allclose(model.model.weights(WORDS), expected)


@pytest.mark.parametrize("stops", [True, False])
def test_n_states_answer_as_the_ordinary_model_does_without_building_it(stops):
    model = random_square(5, 2, stops=stops, seed=0)
    words = [*words_up_to(3, (0, 1)), (0, MISSING, 1), (MISSING,) * 4 + (1,), (1, MISSING)]

    def answers(own):
        state = own.filter([0, MISSING, 1])
        tables = own.log_prob(words), own.prefix_log_prob(words), own.next_symbols(words).ravel()
        steps = list(state.next_symbol().values())
        return np.concatenate([*tables, *own.surprisal(words), steps, [state.log_prob]])

    ours = answers(model)
    model.sample(3, seed=0, length=5)
    assert "model" not in vars(model)
    assert np.allclose(ours, answers(au.distribution(model.model, stopping=stops)))


def test_samples_follow_the_probabilities():
    model = square(ROOT)
    counts = Counter(model.sample(20_000, seed=0))
    assert np.allclose([counts[w] / 20_000 for w in WORDS], model.model.weights(WORDS), atol=0.01)


def test_the_algebra_takes_a_square_for_its_ordinary_model():
    model = square(ROOT)
    assert au.total_weight(model) == pytest.approx(1)
    assert au.minimise(model).n_states == 3  # the square of a vector is symmetric
    assert au.equivalent(model, au.to_ma(model))
    assert model("ab") == pytest.approx(model.model("ab"))


def test_questions_are_exact():
    model = square(ROOT)
    assert au.probability(model, "a.*") == pytest.approx(np.exp(model.prefix_log_prob(["a"])[0]))
    assert au.expected_length(model) == pytest.approx(au.expected_length(model.model))
    assert au.residual(model, "ab").next_symbol() == pytest.approx(model.next_symbol("ab"))
    assert au.kl_divergence(model, model).value == pytest.approx(0, abs=1e-6)


@pytest.mark.parametrize("stops", [True, False])
def test_saving_and_pickling_keep_the_root(tmp_path, stops):
    model, words = random_square(3, 2, stops=stops, seed=0), words_up_to(3, (0, 1))
    au.save(model, tmp_path / "square.json")
    assert json.loads((tmp_path / "square.json").read_text())["version"] == 2
    for copy in (au.load(tmp_path / "square.json"), pickle.loads(pickle.dumps(model))):
        assert (type(copy), copy.n_states) == (Square, 3)
        assert np.array_equal(copy.log_prob(words), model.log_prob(words))


def test_a_word_of_weight_zero_scores_the_least_floor():
    model = square(MA.from_words(RATIONAL, {"ab": 3, "b": -4}))
    assert np.allclose(np.exp(model.log_prob(["ab", "b", "aa", "bbb"])), [0.36, 0.64, 0, 0])
    assert set(model.sample(50, seed=0)) == {("a", "b"), ("b",)}
    assert np.isfinite(model.next_symbols(["bbb"])).all()


def test_what_is_no_distribution_is_refused():
    with pytest.raises(au.Divergent):
        square(MA(REAL, [1], [1], {"a": [[0.8]], "b": [[-0.8]]}))
    with pytest.raises(au.InvalidModel, match="weight zero"):
        square(ROOT - ROOT)
    with pytest.raises(au.InvalidModel, match="normal form"):
        Square(ROOT)


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_the_scale_of_the_root_does_not_matter(scale):
    assert square(MA(REAL, [scale], [scale], {"a": [[0.5]]}))("a") == pytest.approx(3 / 16)
