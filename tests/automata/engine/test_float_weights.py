import math

import numpy as np
import pytest

from automata import LOG, MA, MISSING, NONNEGATIVE, REAL, TROPICAL, VITERBI, SemiringError


@pytest.mark.parametrize("word", ["aa", "a" * 100])
def test_a_weight_that_overflows_is_refused(word):
    model = MA(REAL, [1, 1], [1, 0], {"a": [[1e200, 0], [0, 1e200]]})
    with pytest.raises(SemiringError, match="index 1 overflows"):
        model.weights(["a", word])
    assert model.over(LOG)(word) == pytest.approx(460.517 * len(word))


def test_a_weight_may_pass_outside_the_floats_on_its_way():
    model = MA(REAL, [1], [-1], {"a": [[2.0**40]], "b": [[2.0**-40]]})
    assert model.weights(["a" * 100 + "b" * 100, "b" * 100 + "a" * 101]).tolist() == [-1, -(2**40)]


def test_a_short_word_alone_may_pass_outside_the_floats_too():
    model = MA(REAL, [1], [-1], {"a": [[2.0**600]], "b": [[2.0**-600]]})
    assert [model(word) for word in ("aabb", "bbaa", "bb")] == [-1, -1, 0]
    for word in ("aa", "a" * 4_000_000):  # the second has an exponent past 2**31
        with pytest.raises(SemiringError, match="index 0 overflows"):
            model(word)


@pytest.mark.parametrize("semiring", [NONNEGATIVE, REAL, VITERBI], ids=str)
def test_so_may_a_weight_on_a_list_of_arcs(semiring):
    model = MA.from_arcs(semiring, [1] + [0] * 30, [1] * 31, [(0, "a", 0, 10), (0, "b", 0, 0.1)])
    words = ["a" * 400 + "b" * 400, "b" * 400 + "a" * 401, "b" * 400]
    assert model.weights(words).tolist() == list(map(model, words)) == pytest.approx([1, 10, 0])
    with pytest.raises(SemiringError, match="index 1 overflows"):
        model.weights([words[0], "a" * 400])


def test_a_log_too_small_for_a_float_is_not_lost():
    model = MA(LOG, [0, -2000], [-math.inf, 0], {"a": [[0, -900], [-math.inf, -1]]})
    assert model("") == -2000
    assert model("a") == model.weights(["a", "aa"])[0] == pytest.approx(-900)


@pytest.mark.parametrize("semiring", [REAL, LOG, TROPICAL, VITERBI], ids=str)
@pytest.mark.parametrize("size", [2, 11])
def test_a_word_alone_weighs_exactly_what_it_does_in_a_batch(semiring, size):
    random = np.random.default_rng(size)
    parts = [
        MA(semiring, *random.random((2, size)), dict(enumerate(random.random((2, size, size)))))
        for _ in range(2)
    ]
    words = random.integers(0, 2, (30, 12)).tolist()
    for model in (parts[0], parts[0] + parts[1]):
        assert [model(word) for word in words] == model.weights(words).tolist()


def test_best_products_are_exact():
    assert MA.from_words(VITERBI, {"": 3.0, "a": 7.0}).weights(["", "a", "aa"]).tolist() == [
        3,
        7,
        0,
    ]


@pytest.mark.parametrize("size", [1e200, 1e-200])
def test_signed_sparse_paths_may_leave_the_range_of_floats_on_the_way(size):
    weights = [size, -size, size, 3 / size, 1 / size, 1 / size]
    arcs = [(state, "a", state + 1, weight) for state, weight in enumerate(weights)]
    model = MA.from_arcs(REAL, {0: 1}, {6: 1}, arcs)
    assert model("a" * 6) == pytest.approx(-3)
    assert list(model.weights(["a" * 6, "a" * 7, [MISSING] * 6])) == pytest.approx([-3, 0, -3])
    assert (model - model)("a" * 6) == 0
