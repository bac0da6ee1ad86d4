"""Finite fields, the complex numbers and expectation semirings."""

import cmath
import math
import pickle
import random
from fractions import Fraction as F

import numpy as np
import pytest
import sympy
from hypothesis import given, settings
from hypothesis import strategies as st

from automata import (
    BOOLEAN,
    COMPLEX,
    LOG,
    MA,
    NATURAL,
    NONNEGATIVE,
    RATIONAL,
    REAL,
    TROPICAL,
    Divergent,
    FormatError,
    InvalidSetting,
    LimitExceeded,
    SemiringError,
    basis_between,
    convergence,
    counterexample,
    draw,
    equivalent,
    expectation,
    expected_length,
    finite_field,
    hankel_rank,
    laws,
    load,
    minimise,
    prefix_series,
    regex,
    save,
    total_weight,
)
from automata.algebra.totals.recurrence import total_by_recurrence
from automata.strategies import automata, invertible_matrices
from tests.support.algebra import SYMBOLIC, all_words, each, example, p, q

LARGE = finite_field(2**127 - 1)
FIELDS = [finite_field(2), LARGE, COMPLEX]
PAIRS = [expectation(own) for own in (RATIONAL, SYMBOLIC, REAL, LOG, expectation(NATURAL))]
WORDS = all_words("ab", 3)
few = settings(max_examples=8)


@each(FIELDS + PAIRS)
def test_axioms(semiring):
    laws.check_semiring(semiring)


@each(FIELDS + PAIRS)
@few
@given(data=st.data())
def test_models_obey_the_laws(semiring, data):
    models = automata(semiring=semiring, alphabet="ab", max_states=2)
    left = data.draw(models)
    laws.check_weights(left, WORDS)
    laws.check_operations(left, data.draw(models), WORDS[:5])
    basis = data.draw(invertible_matrices(semiring=semiring, size=left.n_states))
    laws.check_change_of_basis(left, basis)
    laws.check_conversions(left)
    if semiring in FIELDS:
        laws.check_minimise(left + left.change_basis(basis))


@each(FIELDS + PAIRS)
def test_models_are_saved_pickled_and_drawn(semiring, tmp_path):
    weights = laws.sample_weights(semiring)
    rows = [[weights[-1], weights[1]], [weights[0], weights[-2]]]
    model = MA(semiring, rows[0], rows[0], {"a": rows, "b": rows[::-1]})
    save(model, tmp_path / "model.json")
    for again in (load(tmp_path / "model.json"), pickle.loads(pickle.dumps(model))):
        assert again.semiring == semiring
        assert again.matrix("a").tolist() == rows
        assert again.weights(WORDS).tolist() == model.weights(WORDS).tolist()
    assert "0 -> 1" in draw(model).source


@pytest.mark.parametrize("order", [1, 0, -7, 4, 561, 2**128 + 1, 7.0, "7", True])
def test_an_order_that_is_not_prime_is_refused(order):
    with pytest.raises(InvalidSetting, match="order of a finite field"):
        finite_field(order)


@pytest.mark.parametrize(
    ("saved", "error"),
    [
        ('"finite_field", "order": "9"', FormatError),
        (f'"finite_field", "order": "0x{"f" * 9000}"', LimitExceeded),
        ('"finite_field"', FormatError),
        ('"expectation", "of": {"name": "TROPICAL"}', FormatError),
        ('"expectation", "of": {"name": "REAL"}', FormatError),
    ],
    ids=range(5),
)
def test_a_file_with_a_bad_semiring_is_refused(saved, error, tmp_path):
    save(example(), path := tmp_path / "model.json")
    path.write_text(path.read_text().replace('"RATIONAL"', saved))
    with pytest.raises(error):
        load(path)


@pytest.mark.parametrize("order", [5, 2**61 - 1, LARGE.order])
def test_reduction_modulo_a_prime_keeps_the_series_and_its_total(order):
    field, model = finite_field(order), example()
    reduced = model.over(field)
    assert reduced.weights(WORDS).tolist() == list(map(field.coerce, model.weights(WORDS)))
    assert total_weight(reduced) * 4 % order == 3
    other = reduced.change_basis([[1, 2], [3, 4]])
    assert basis_between(reduced, other).tolist() == [[1, 2], [3, 4]]
    assert counterexample(other, reduced + MA.from_words(field, {"bab": 1})) == tuple("bab")


def test_the_rank_depends_on_the_field():
    table = {x + y: int(x != y) for x in "abc" for y in "abc"}  # the determinant is two
    model = MA.from_words(NATURAL, table)
    assert hankel_rank(model.over(finite_field(2))) == hankel_rank(model) - 1


def test_a_large_tree_over_a_finite_field_is_minimised():
    choose = random.Random(0).choices
    table = {"".join(choose("ab", k=12)): 3 for _ in range(40)}
    smallest = minimise(MA.from_words(finite_field(7), table))
    assert set(smallest.weights(list(table))) == {3}
    assert smallest.n_states == hankel_rank(MA.from_words(RATIONAL, table))


def test_cycles_in_a_finite_field_need_no_pivot_and_may_cancel():
    field = finite_field(7)
    assert total_weight(MA(field, [1, 0], [1, 0], {"a": [[1, 1], [1, 1]]})) == 0
    endless = MA(field, [1], [1], {"a": [[1]]})
    assert (convergence(endless).converges, total_weight(endless - endless)) == (False, 0)
    with pytest.raises(Divergent):
        endless.star()


@pytest.mark.parametrize(
    ("source", "target", "message"),
    [
        (RATIONAL, finite_field(3), "multiple of 3"),
        (REAL, finite_field(5), "rounded"),
        (finite_field(5), RATIONAL, "map_weights"),
        (finite_field(5), finite_field(7), "map_weights"),
    ],
)
def test_conversions_with_no_meaning_are_refused(source, target, message):
    with pytest.raises(SemiringError, match=message):
        example().over(source).over(target)


def test_complex_totals_go_by_the_eigenvalues():
    turn = 0.6 * cmath.exp(1j)
    matrix = np.array([[2 * turn, -turn], [turn, 0]])  # a loop above one, and radius 0.6
    model = MA(COMPLEX, [1, 1j], [2, -1j], {"a": matrix})
    wanted = np.linalg.solve(np.eye(2) - matrix, [2, -1j]) @ [1, 1j]
    assert total_weight(model) == pytest.approx(wanted)
    assert prefix_series(model)("") == pytest.approx(wanted)
    assert convergence(model).spectral_radius == pytest.approx(0.6, rel=1e-3)
    with pytest.raises(Divergent):
        total_weight(MA(COMPLEX, [1, 0], [1, 0], {"a": [[0.8j, 0.8], [-0.8, 0.8j]]}))
    with pytest.raises(Divergent):
        COMPLEX.star(2j)


def test_complex_models_are_compared_and_converted():
    model = MA(COMPLEX, [1], [1], {"a": [[1j]]})
    conjugate = model.map_weights(COMPLEX, np.conj)
    assert counterexample(model, conjugate) == ("a",)
    for early, late in ((1, 1j), (1j, 1)):
        assert counterexample(MA.from_words(COMPLEX, {"a": early, "aaa": late}), 0 * model) == (
            "a",
        )
    assert minimise(model + conjugate + model).n_states == 2
    assert model.hadamard(conjugate).over(NONNEGATIVE)("aaa") == 1
    assert example().over(COMPLEX)("ab") == pytest.approx(1 / 12)
    with pytest.raises(SemiringError, match="not a real number"):
        model.over(BOOLEAN)
    for bad in (math.nan, complex(0, math.inf), "1j", p):
        with pytest.raises(SemiringError, match="finite complex"):
            MA(COMPLEX, [bad], [1], {})


def with_lengths(model):
    """Each arc has the value one."""
    arcs = [(source, label, target, (w, w)) for source, label, target, w in model.arcs()]
    return MA.from_arcs(expectation(model.semiring), model.initial, model.final, arcs)


@each([RATIONAL, SYMBOLIC, REAL, NONNEGATIVE, LOG])
def test_the_total_gives_an_expectation(semiring):
    model = with_lengths(example().over(semiring))
    for total in (total_weight(model), prefix_series(model)("")):
        numbers = semiring.to_floats(semiring.array(total, (2,), "the total"))
        assert numbers.tolist() == pytest.approx([3 / 4, 3 / 4 * expected_length(example())])
    assert equivalent(model.over(semiring), example().over(semiring))
    assert counterexample(model, example().over(model.semiring)) == ("a",)


def test_a_symbolic_expectation_has_a_condition_and_takes_values():
    model = with_lengths(MA(SYMBOLIC, [1], [1 - p], {"a": [[p]]}))
    answer = convergence(model)
    assert sympy.cancel(answer.total[1] - p / (1 - p)) == 0
    assert [answer.condition.subs(p, x) for x in (F(1, 2), 2)] == [True, False]
    assert total_weight(model.over(expectation(RATIONAL), at={p: F(1, 3), q: 0})) == (1, F(1, 2))
    assert regex("<(p, 1/2)>a", model.semiring)("a") == (p, F(1, 2))


def test_a_value_sets_a_condition_of_its_own():
    arcs = [(0, "a", 0, p), (0, "b", 1, (0, 1)), (1, "b", 1, q)]
    found = convergence(MA.from_arcs(expectation(SYMBOLIC), {0: 1}, [1, 1], arcs)).condition
    assert found == (abs(p) < 1) & (abs(q) < 1)


@each([RATIONAL, NONNEGATIVE])
def test_starts_and_stops_have_values_too(semiring):
    model = MA(expectation(semiring), [(1, 3)], [(1, 5)], {"a": [[(F(1, 2), F(1, 2))]]})
    assert total_weight(model) == (2, 2 * (3 + 5 + 1))


@each([NONNEGATIVE, LOG])
def test_an_expectation_is_accurate_however_rare_the_exit(semiring):
    model = MA(NONNEGATIVE, [1], [1e-13], {"a": [[1 - 1e-13]]}).over(semiring)
    total = np.array(total_weight(with_lengths(model)))
    assert semiring.to_floats(total) == pytest.approx([1, 1e13], rel=1e-9)


def test_values_may_be_negative_and_may_diverge_alone():
    arcs = [(0, "a", 0, (F(1, 2), -1)), (0, "b", 1, (0, 1)), (1, "b", 1, 2)]
    for semiring in map(expectation, (RATIONAL, REAL)):
        assert total_weight(MA.from_arcs(semiring, {0: 1}, {0: 1}, arcs)) == (2, -4)
        assert convergence(MA.from_arcs(semiring, {0: 1}, [1, 1], arcs)).converges is False


@pytest.mark.parametrize("base", [TROPICAL, BOOLEAN, "REAL"])
def test_expectation_needs_a_semiring_that_adds(base):
    with pytest.raises(SemiringError, match="adds paths up"):
        expectation(base)


@pytest.mark.parametrize("order", [101, 2**61 - 1])
def test_a_long_cycle_over_a_finite_field_has_a_total(order):
    size, field = 1_001, finite_field(order)
    ring = [(state, "a", (state + 1) % size, 3) for state in range(size)]
    total = total_weight(MA.from_arcs(field, {0: 1}, {5: 2}, ring))
    assert total == field.coerce(F(2 * 3**5, 1 - 3**size))


@given(automata(semiring=finite_field(5), alphabet="a"))
def test_the_recurrence_gives_the_total_of_the_minimal_automaton(model):
    _, initial, operators, final = minimise(model).parts
    try:
        column = model.semiring.star_times(operators.matrix(0), final[:, None])[:, 0]
        expected = initial @ column % 5
    except Divergent:
        expected = None
    assert total_by_recurrence(model.parts) == expected
