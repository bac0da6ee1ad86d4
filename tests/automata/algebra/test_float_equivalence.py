"""Float verdicts against exact arithmetic: slow models, refusals and users' fields that round."""

import numpy as np
import pytest

from automata import (
    HMM,
    LOG,
    MA,
    NONNEGATIVE,
    RATIONAL,
    REAL,
    Field,
    Undecided,
    basis_between,
    counterexample,
    equivalent,
    minimise,
)
from automata.algebra.equivalence.floating.error_bounds import ModelPair
from automata.algebra.equivalence.floating.word_search import WordSearch
from automata.algebra.equivalence.floating.zero_test import ZeroTest
from benchmarks.equivalence import KINDS, outcomes
from tests.support.algebra import all_words, conditioned, each, gaussian, with_entry

SLOW = pytest.mark.parametrize(("size", "stay"), [(12, 0.95), (5, 0.999), (20, 0.9)])


def slow(last, size, stay):
    """A left-to-right HMM whose states emit alike, but for the last."""
    transition = stay * np.eye(size) + (1 - stay) * np.eye(size, k=1)
    transition[-1, -1] = 1
    emissions = np.full((10, size), 0.1)
    emissions[8:, -1] = last
    return HMM(REAL, np.eye(size)[0], transition, dict(enumerate(emissions)))


@pytest.mark.parametrize("seed", range(2 * len(KINDS)))
def test_drawn_cases_agree_with_exact_arithmetic(seed):
    found = outcomes(seed)
    assert found["wrong verdict"] == found["wrong minimise"] == found["refused equal"] == 0


@pytest.mark.parametrize("seed", [700083, 700127])
def test_a_rebalanced_model_does_not_dwarf_the_other(seed):
    """These slow models differ, but pass the bound if one's initial weights are left too large."""
    assert not outcomes(seed)["wrong verdict"]


def test_a_difference_that_shows_after_thousands_of_symbols_is_found():
    assert +outcomes(700401) == {"cases": 1}


@SLOW
@each([REAL, NONNEGATIVE, LOG])
def test_a_state_that_takes_long_to_reach_tells_models_apart(semiring, size, stay):
    models = [slow(last, size, stay) for last in ([0.19, 0.01], [0.01, 0.19])]
    word = counterexample(*(model.over(semiring) for model in models))
    ours, theirs = (model.over(RATIONAL)(word) for model in models)
    assert abs(ours / theirs - 1) > 1e-9


@SLOW
def test_the_difference_of_slow_models_keeps_its_states(size, stay):
    left, right = slow([0.19, 0.01], size, stay), slow([0.01, 0.19], size, stay)
    smallest, word = minimise(left - right), [8] * 100
    assert smallest.n_states == size + 1
    assert smallest(word) == pytest.approx(left(word) - right(word), rel=1e-9, abs=0)


@SLOW
def test_a_slow_model_is_equivalent_to_its_change_of_basis(size, stay):
    model = slow([0.19, 0.01], size, stay)
    assert equivalent(model, model.change_basis(conditioned(size, 10)))


@pytest.mark.parametrize("cycle", ["ab", "aab"])
def test_a_late_state_is_found_where_no_label_may_repeat_for_long(cycle):
    def model(last):
        steps = slow(last, 8, 0.99).matrix(9) * 10
        shifts = np.roll(np.eye(len(cycle)), 1, axis=1)
        reads = {x: np.diag([x == y for y in cycle]) @ shifts for x in "ab"}
        matrices = {x: np.kron(steps, reads[x]) for x in "ab"}
        return MA(REAL, np.eye(8 * len(cycle))[0], np.ones(8 * len(cycle)), matrices)

    left, right = model([0.19, 0.01]), model([0.01, 0.19])
    word = counterexample(left, right)
    assert abs(left(word) / right(word) - 1) > 1e-9


def test_no_long_word_is_sought_where_rounding_explains_the_difference(monkeypatch):
    monkeypatch.delattr(WordSearch, "long_words")
    model = gaussian(60)
    other = model.change_basis(conditioned(60, 10))
    assert equivalent(model, other)
    assert minimise(model + other).n_states == 60


@pytest.mark.parametrize(("change", "explained"), [(1e-15, True), (1e-12, False)])
def test_rounding_explains_only_changes_of_its_own_size(change, explained):
    model = gaussian(8)
    other = with_entry(model, "b", (2, 3), lambda weight: weight + change)
    test = ZeroTest(ModelPair(model.parts, other.change_basis(conditioned(8, 3)).parts, 1e-9))
    assert test.within_tolerance()
    assert test.within_rounding == explained


def test_with_neither_a_word_nor_a_bound_there_is_no_verdict():
    def model(loop):
        return MA(NONNEGATIVE, [1, 0], [1, 1], {"a": [[0.5, 1e-12], [0, loop]]})

    with pytest.raises(Undecided, match=r"over\(RATIONAL\)"):
        equivalent(model(0.1), model(0.2))
    assert counterexample(model(0.1).over(RATIONAL), model(0.2).over(RATIONAL)) == ("a", "a")


class Complex(Field[complex]):
    zero, one = 0j, 1 + 0j

    def add(self, left, right):
        return left + right

    def multiply(self, left, right):
        return left * right

    def divide(self, left, right):
        return left / right

    def negate(self, weights):
        return -weights


@pytest.mark.parametrize("seed", range(4))
def test_a_users_field_of_complex_numbers_rounds(seed):
    field, random = Complex(), np.random.default_rng(seed)
    a, b, basis, ends = (random.normal(size=(4, 3, 3, 2)) @ [1, 1j]).tolist()
    model = MA(field, ends[0], ends[1], {"a": a, "b": b})
    other = model.change_basis(basis)
    assert not field.exact
    assert equivalent(model, other)
    np.testing.assert_allclose(basis_between(model, other).astype(complex), basis, atol=1e-9)
    assert counterexample(model, MA(field, ends[0], ends[1], {"a": a, "b": a})) == ("b",)
    smallest = minimise(model + other)
    assert (smallest.semiring, smallest.n_states) == (field, 3)
    for word in all_words("ab", 3):
        assert smallest(word) == pytest.approx(2 * model(word))


@pytest.mark.parametrize("loop", [-2.9e13, 0])
def test_rounded_zeros_that_could_be_a_bad_scaling_give_no_counterexample(loop):
    exact = MA(REAL, [-1, 0], [1, 0], {"a": [[0, 2.0**100], [0, 0]]})
    rounded = MA(REAL, [-1, 0], [1, 0], {"a": [[loop, 2.0**100], [3.4e13, 0]]})
    with pytest.raises(Undecided):
        equivalent(exact, rounded)
