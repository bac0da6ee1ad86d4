"""The public laws, over every semiring and storage; and that they catch what is broken."""

from fractions import Fraction as F

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from automata import MA, RATIONAL, REAL, TROPICAL, Semiring, SemiringError, laws
from automata.strategies import automata, hmms, invertible_matrices, pfas, processes, stopping_hmms
from tests.support.algebra import FIELDS, ORDERED, SEMIRINGS, SYMBOLIC, Languages, each, example

LANGUAGES = Languages()
STRINGS = st.frozensets(st.sampled_from(["", "x", "y"]), max_size=2)
some = settings(max_examples=settings().max_examples // 2)


def models(semiring, **options):
    elements = STRINGS if semiring == LANGUAGES else None
    most = 2 if semiring == SYMBOLIC else 3
    return automata(semiring=semiring, max_states=most, elements=elements, **options)


@each(SEMIRINGS)
def test_axioms(semiring):
    laws.check_semiring(semiring)


def test_axioms_of_a_users_semiring():
    laws.check_semiring(LANGUAGES, [frozenset("x"), frozenset(["y", "xy"])])


@each([*SEMIRINGS, LANGUAGES])
@some
@given(data=st.data())
def test_weights_and_operations_are_sums_over_paths(semiring, data):
    left = data.draw(models(semiring, alphabet=data.draw(st.sampled_from(["", "a", "ab"]))))
    laws.check_weights(left)
    laws.check_operations(left, data.draw(models(semiring, alphabet=left.alphabet)))


@each([*SEMIRINGS, LANGUAGES])
@some
@given(data=st.data())
def test_changes_of_basis_and_conversions_keep_the_series(semiring, data):
    model = data.draw(models(semiring))
    basis = data.draw(invertible_matrices(semiring=semiring, size=model.n_states))
    laws.check_change_of_basis(model, basis)
    laws.check_conversions(model)


@each(FIELDS)
@given(data=st.data())
def test_minimise_is_idempotent(semiring, data):
    model = data.draw(models(semiring))
    basis = data.draw(invertible_matrices(semiring=semiring, size=model.n_states))
    laws.check_minimise(model + model.change_basis(basis))


@each(ORDERED)
@some
@given(data=st.data())
def test_renormalise_keeps_ratios(semiring, data):
    family = data.draw(st.sampled_from([pfas, stopping_hmms]))
    model = data.draw(family(semiring=semiring, max_states=3))
    laws.check_renormalise(model * model + 2 * model)
    laws.check_renormalise(model.hadamard(model))


@pytest.mark.parametrize("family", [pfas, stopping_hmms, processes, hmms])
@some
@given(data=st.data())
def test_stochastic_classes_convert_exactly(family, data):
    model = data.draw(family(max_states=3))
    laws.check_conversions(model)


class Lopsided(Semiring[int]):
    zero, one = 0, 1

    def add(self, left, right):
        return left + right

    def multiply(self, left, right):
        return left * right if 1 in (left, right) or not left * right else left * right + 1


def test_a_broken_semiring_is_caught_with_a_witness():
    with pytest.raises(laws.LawViolation, match=r"in Lopsided, .* fails for \(\d, \d, \d\)"):
        laws.check_semiring(Lopsided())


def test_different_models_are_caught_with_the_word():
    with pytest.raises(AssertionError, match=r"differ on \('a',\)"):
        laws.check_equivalent(example(), 2 * example())
    with pytest.raises(SemiringError, match="mixed"):
        laws.check_equivalent(example(), example().over(REAL))


def test_a_wrong_operation_is_caught(monkeypatch):
    monkeypatch.setattr(MA, "reverse", lambda model: model)
    with pytest.raises(laws.LawViolation, match="reversal"):
        laws.check_operations(example(), example())


def test_a_difference_deep_in_a_model_is_caught_where_equivalence_is_undecidable():
    def ring(cost):
        arcs = [
            (state, "ab"[state % 2], (state + 1) % 9, cost * (state == 8)) for state in range(9)
        ]
        return MA.from_arcs(TROPICAL, {0: 0}, {2: 0}, arcs)

    with pytest.raises(laws.LawViolation, match="equivalence fails"):
        laws.check_equivalent(ring(1), ring(2))


def test_operations_on_two_semirings_are_refused_and_not_passed_over():
    with pytest.raises(SemiringError):
        laws.check_operations(example(), example().over(REAL))


def test_path_sum():
    assert laws.path_sum(example(), "aab") == F(1, 24)
    assert laws.path_sum(MA(RATIONAL, [], [], {}), "") == 0
