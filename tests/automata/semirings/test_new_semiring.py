"""A semiring that the library has never seen works from its declared properties alone."""

import math
from fractions import Fraction

import numpy as np
import pytest

from automata import (
    BOOLEAN,
    LOG,
    MA,
    RATIONAL,
    TROPICAL,
    VITERBI,
    Divergent,
    Field,
    SemiringError,
    convergence,
    equivalent,
    load,
    minimise,
    prefix_series,
    save,
    total_weight,
)
from automata.laws import LawViolation, check_operations, check_semiring, check_weights
from automata.semirings.floats import FloatSemiring
from tests.support.algebra import SEMIRINGS, all_words, each


class MaxPlus(FloatSemiring):
    name = "MAX_PLUS"
    zero, one = -math.inf, 0.0
    plus, times = np.maximum, np.add
    selective, weight_scale = True, "log"

    def star(self, value):
        if value > 0:
            raise Divergent("a cycle gains")
        return 0.0


class Sevens(Field[int]):
    name = "GF(7)"
    zero, one = 0, 1

    def add(self, left, right):
        return (left + right) % 7

    def multiply(self, left, right):
        return left * right % 7

    def negate(self, weights):
        return -weights % 7

    def divide(self, left, right):
        return left * right**5 % 7


class Fractions(Field[Fraction]):
    zero, one, weight_scale = Fraction(0), Fraction(1), "linear"
    add, multiply = staticmethod(Fraction.__add__), staticmethod(Fraction.__mul__)
    coerce, divide, star = staticmethod(Fraction), RATIONAL.divide, RATIONAL.star


MAX_PLUS, SEVENS = MaxPlus(), Sevens()
WORDS = all_words("ab", 3)
ARCS = [(0, "a", 1, 2), (0, "a", 2, 3), (1, "b", 2, 4), (2, "b", 3, 1), (1, "a", 3, 5)]


def acyclic(semiring):
    return MA.from_arcs(semiring, {0: semiring.one}, {2: 6, 3: 1}, ARCS)


@each([MAX_PLUS, SEVENS])
def test_the_laws_hold(semiring):
    check_semiring(semiring, [2, 3, 6])
    check_weights(model := acyclic(semiring))
    check_operations(model, model.reverse())


@each([MAX_PLUS, SEVENS])
def test_the_total_is_the_sum_over_words(semiring):
    model, total = acyclic(semiring), semiring.zero
    for word in WORDS:
        total = semiring.add(total, model(word))
    assert convergence(model).total == prefix_series(model)("") == total


@each([MAX_PLUS, SEVENS])
def test_a_saved_model_comes_back(semiring, tmp_path):
    save(model := acyclic(semiring), tmp_path / "model.json")
    loaded = load(tmp_path / "model.json", semiring=semiring)
    assert loaded.weights(WORDS).tolist() == model.weights(WORDS).tolist()


def test_max_plus_converts_as_the_library_s_best_path_semirings_do():
    model = acyclic(MAX_PLUS)
    scores = model.weights(WORDS)
    assert model.over(TROPICAL).weights(WORDS).tolist() == (-scores).tolist()
    assert model.over(VITERBI).weights(WORDS) == pytest.approx(np.exp(scores))
    assert model.over(VITERBI).over(MAX_PLUS).weights(WORDS) == pytest.approx(scores)
    assert model.over(BOOLEAN).weights(WORDS).tolist() == np.isfinite(scores).tolist()
    with pytest.raises(SemiringError, match="not deterministic"):
        model.over(LOG)


def test_max_plus_cycles_converge_unless_they_gain():
    def ring(back):
        return MA.from_arcs(MAX_PLUS, {0: 0}, {1: 1}, [(0, "a", 1, 2), (1, "a", 0, back)])

    assert convergence(ring(-3)).total == 3
    assert convergence(ring(-1)).converges is False


@pytest.mark.parametrize("back", [Fraction(0), Fraction(1, 5), Fraction(-1, 5)])
def test_a_users_own_fractions_have_totals(back):
    matrix = [[back, Fraction(1, 3)], [back, 0]]
    model = MA(Fractions(), [1, 0], [0, 1], {"a": matrix})
    assert total_weight(model) == prefix_series(model)("") == 1 / (3 - 4 * back)
    radius = np.abs(np.linalg.eigvals(np.array(matrix, float))).max()
    assert convergence(model).spectral_radius == pytest.approx(radius)


def test_a_finite_field_has_linear_algebra_but_no_real_numbers():
    model = acyclic(SEVENS)
    assert equivalent(model + model, 2 * model)
    assert minimise(3 * model + 4 * model).n_states == 0
    with pytest.raises(SemiringError, match="map_weights"):
        model.over(RATIONAL)


@each([s for s in SEMIRINGS if s.numeric])
def test_conversions_to_numbers_have_inverses(semiring):
    numbers = np.array([0.0, 1.0] if semiring.boolean else [0.0, 1.0, 4.0])
    weights = semiring.from_floats(numbers)
    assert weights[:2].tolist() == [semiring.zero, semiring.one]
    assert semiring.to_floats(weights) == pytest.approx(numbers)
    assert np.exp(-semiring.to_costs(weights)) == pytest.approx(numbers)
    assert semiring.from_costs(np.array([math.inf, 0])).tolist() == weights[:2].tolist()


@pytest.mark.parametrize(
    ("base", "claim", "law"),
    [
        (MaxPlus, {"weight_scale": "cost"}, "weight_scale"),
        (MaxPlus, {"selective": False}, "weight_scale"),
        (Sevens, {"selective": True}, "a or b"),
    ],
)
def test_a_false_property_is_found(base, claim, law):
    with pytest.raises(LawViolation, match=law):
        check_semiring(type("Boastful", (base,), claim)(), [2, 3])
