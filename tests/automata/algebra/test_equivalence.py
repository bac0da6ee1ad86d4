import math
from contextlib import suppress
from fractions import Fraction as F
from itertools import islice

import numpy as np
import pytest
import sympy
from hypothesis import given
from hypothesis import strategies as st

from automata import (
    BOOLEAN,
    LOG,
    MA,
    NONNEGATIVE,
    RATIONAL,
    REAL,
    TROPICAL,
    VITERBI,
    Field,
    InvalidModel,
    InvalidSetting,
    LimitExceeded,
    SemiringError,
    basis_between,
    counterexample,
    determinise,
    equivalent,
    hankel_block,
    hankel_rank,
    laws,
    minimise,
    regex,
)
from automata.algebra.equivalence.boolean import _are_bisimilar
from automata.graphs import determinise as subsets
from automata.semirings.modular import prime_fields
from automata.strategies import (
    automata,
    equivalent_pairs,
    invertible_matrices,
    nearly_equivalent_pairs,
    weights,
)
from tests.support.algebra import (
    DECIDABLE,
    FIELDS,
    SYMBOLIC,
    all_words,
    conditioned,
    each,
    example,
    gaussian,
    p,
    q,
    with_entry,
)


def differ(semiring, a, b):
    return a != b if semiring.exact else a != pytest.approx(b, rel=1e-9, abs=1e-12)


@each(DECIDABLE)
@given(data=st.data())
def test_a_perturbed_model_is_told_apart_by_a_shortest_word(semiring, data):
    model = data.draw(automata(semiring=semiring, alphabet="ab", min_states=1, max_states=2))
    place = data.draw(st.tuples(*[st.integers(0, model.n_states - 1)] * 2))
    other = with_entry(model, "a", place, lambda _: data.draw(weights(semiring=semiring)))
    differing = [w for w in all_words("ab", 3) if differ(semiring, model(w), other(w))]
    word = counterexample(model, other)
    assert equivalent(model, other) == (word is None) == (not differing)
    assert word is None or (word in differing and len(word) == len(differing[0]))


@each([RATIONAL, REAL])
@given(data=st.data())
def test_minimise_reaches_the_hankel_rank(semiring, data):
    model = data.draw(automata(semiring=RATIONAL, alphabet="ab", max_states=4))
    words = all_words("ab", 3)
    block = hankel_block(model, words, words)
    assert block[2, 5] == model(words[2] + words[5])
    rank = sympy.Matrix(block).to_DM().rank()
    assert minimise(model.over(semiring)).n_states == hankel_rank(model.over(semiring)) == rank


@each(FIELDS)
@given(data=st.data())
def test_the_basis_between_minimal_models_is_found(semiring, data):
    model = minimise(data.draw(automata(semiring=semiring, max_states=2 + (semiring != SYMBOLIC))))
    basis = data.draw(invertible_matrices(semiring=semiring, size=model.n_states))
    found = basis_between(model, model.change_basis(basis))
    assert np.array_equal(found, basis) if semiring.exact else np.allclose(found, basis)


def test_there_is_no_basis_between_other_models():
    with pytest.raises(InvalidModel, match="not equivalent"):
        basis_between(example(), 2 * example())
    with pytest.raises(InvalidModel, match="second model is not minimal"):
        basis_between(2 * example(), example() + example())


def test_states_that_differ_by_a_factor_are_merged():
    model = MA.from_arcs(
        RATIONAL, [1, 0], [F(1, 4), 1], [(0, "a", 1, F(1, 8)), (1, "a", 1, F(1, 2))]
    )
    assert equivalent(model, MA(RATIONAL, [1], [F(1, 4)], {"a": [[F(1, 2)]]}))
    assert minimise(model).n_states == minimise(model.over(REAL)).n_states == 1


@each(FIELDS)
def test_minimising_adds_no_words(semiring):
    smallest = minimise(MA.from_words(semiring, {"a": 1, "b": 1, "aa": 1}))
    assert smallest.n_states == 3
    assert list(map(float, smallest.weights(["ba", "aaa", "aa"]))) == pytest.approx([0, 0, 1])


def test_agreement_modulo_the_first_primes_proves_nothing():
    unlucky = math.prod(field.prime for field in islice(prime_fields(), 3))
    assert not equivalent(MA(RATIONAL, [1], [unlucky], {}), MA(RATIONAL, [], [], {}))
    for weight in (unlucky, F(1, unlucky)):
        hidden = MA.from_words(RATIONAL, {"ab": 1}).change_basis(np.diag([F(1), 1, 1]))
        hidden = with_entry(hidden, "a", (0, 1), lambda _, weight=weight: F(weight))
        late = MA.from_words(RATIONAL, {"bbbb": 1})
        assert counterexample(hidden + late, 0 * late) == ("a", "b")
        assert not equivalent(hidden, 0 * late)
        assert minimise(hidden + hidden).n_states == 3


def test_a_difference_as_late_as_it_can_be():
    loop = MA(RATIONAL, [1], [1], {"a": [[1]]})
    for semiring in DECIDABLE:
        chain = MA.from_words(RATIONAL, dict.fromkeys(all_words("a", 39), 1))
        assert counterexample(chain.over(semiring), loop.over(semiring)) == ("a",) * 40


def test_symbols_are_compared_as_formulas():
    left = MA(SYMBOLIC, [p, 1 - p], [1, 1], {"a": [[q, 0], [0, q]]})
    assert equivalent(left, MA(SYMBOLIC, [1], [1], {"a": [[q]]}))
    assert counterexample(left, MA(SYMBOLIC, [1], [1], {"a": [[p]]})) == ("a",)


@each(DECIDABLE)
def test_alphabets_may_differ(semiring):
    one, zero = semiring.one, semiring.zero
    model = MA(semiring, [one], [one], {"a": [[one]]})
    assert equivalent(model, MA(semiring, [one], [one], {"z": [[zero]], "a": [[one]]}))
    assert counterexample(model, MA(semiring, [one], [one], {"z": [[one]], "a": [[one]]})) == ("z",)
    assert counterexample(model, MA(semiring, [], [], {})) == ()
    assert equivalent(MA(semiring, [], [], {}), MA(semiring, [zero], [one], {"a": [[one]]}))


@each([TROPICAL, VITERBI])
def test_the_undecidable_is_said_to_be(semiring):
    model = MA(semiring, [1], [1], {})
    with pytest.raises(SemiringError, match="undecidable"):
        equivalent(model, model)
    with pytest.raises(SemiringError, match="needs an exact field or REAL"):
        minimise(model)


@each([BOOLEAN, TROPICAL, VITERBI])
def test_minimise_names_the_call_that_needs_no_field(semiring):
    with pytest.raises(SemiringError, match="minimise_deterministic"):
        minimise(MA(semiring, [1], [1], {}))


@pytest.mark.parametrize(("semiring", "six"), [(TROPICAL, 5), (VITERBI, 6)])
def test_the_advice_decides_models_that_can_be_made_deterministic(semiring, six):
    texts = "(<2>a<3>b)*|(<2>a<3>b)*", f"(<{six}>ab)*", f"(<{six}.001>ab)*"
    models = [regex(text, semiring) for text in texts]
    with pytest.raises(SemiringError, match=r"determinise both.*over\(LOG\)"):
        equivalent(*models[:2])
    first, same, other = (determinise(model).over(LOG) for model in models)
    assert equivalent(first, same)
    assert counterexample(first, other) == ("a", "b")


def test_bad_arguments():
    with pytest.raises(SemiringError, match="mixed semirings"):
        equivalent(example(), example().over(REAL))
    with pytest.raises(SemiringError, match=r"over\(REAL\)"):
        minimise(example().over(NONNEGATIVE))
    with pytest.raises(InvalidSetting, match="tolerance"):
        equivalent(example(), example(), tolerance=math.nan)
    with pytest.raises(InvalidSetting, match="expected an automaton"):
        equivalent(example(), "model.json")


def test_boolean_work_has_a_limit(monkeypatch):
    arcs = [(state, "a", (state + 1) % 50, 1) for state in range(50)]
    ring = MA.from_arcs(BOOLEAN, {0: 1}, {0: 1}, arcs)
    assert equivalent(ring, ring + ring)
    monkeypatch.setattr(subsets, "MAX_STATES", 20)
    with pytest.raises(LimitExceeded):
        equivalent(ring, ring + ring)


def test_two_versions_of_an_nfa_are_equivalent_without_all_their_subsets(monkeypatch):
    def nfa(copies, last="ab"):
        """The 40th label from the end is `a`."""
        arcs = [(0, "a", 0), (0, "b", 0), (0, "a", 1)]
        arcs += [(s, x, s + 1) for s in range(1, 40) for x in (last if s == 39 else "ab")]
        arcs = [((s, i), x, (t, (i + s) % copies), 1) for s, x, t in arcs for i in range(copies)]
        return MA.from_arcs(BOOLEAN, {(0, 0): 1}, {(40, i): 1 for i in range(copies)}, arcs[::-1])

    monkeypatch.setattr(subsets, "MAX_STATES", 20_000)
    assert equivalent(nfa(1), nfa(3))
    with suppress(LimitExceeded):
        assert not equivalent(nfa(1), nfa(3, last="a"))


@given(equivalent_pairs(semiring=BOOLEAN) | nearly_equivalent_pairs(semiring=BOOLEAN, min_length=0))
def test_bisimilar_nfas_accept_the_same_words(pair):
    left, right = (model.trim() for model in pair)
    assert _are_bisimilar(left.parts, (left + left).parts)
    if _are_bisimilar(left.parts, right.parts):
        assert equivalent(determinise(left), determinise(right))


class Bits(Field[int]):
    zero, one = 0, 1

    def add(self, left, right):
        return left ^ right

    def multiply(self, left, right):
        return left & right

    def negate(self, weights):
        return weights

    def divide(self, left, right):
        return left * right


@given(automata(semiring=Bits()))
def test_a_users_field_is_minimised(model):
    assert minimise(model + model).n_states == 0
    laws.check_minimise(model)


def test_a_float_model_is_minimised_where_a_zero_weight_then_needs_cancellation():
    a = [[-0.5, 1, 0, 1], [0, 0, 0, 0], [0, 0, 1, 0.5], [-0.5, 1, 0, 1]]
    b = [[0, 0.5, 0, 0], [0, 0.5, 0, 0], [0, 0, 0, 0], [0, 0, 0, 0]]
    model = MA(REAL, [0, 0, 1, 0], [1.5, 0.5, 0, 1], {"a": a, "b": b})
    assert minimise(model).n_states == minimise(model.over(RATIONAL)).n_states == 3


def test_a_float_model_is_minimised_where_thirds_must_cancel():
    a = [[0.5, 1, 0, 0], [0, 1, 1, -0.5], [0, 0, 0, 0], [0, 1, 1, -0.5]]
    b = [[0, 0, 0, 0], [0, 0, 0, 0], [0, 0, 1 / 3, 0], [0, 0, 1 / 3, 0]]
    model = MA(REAL, [1, 0, 0, 0], [0, 1, 1 / 3, 4 / 3], {"a": a, "b": b})
    small = minimise(model)
    assert small.n_states == 3  # the last state is the sum of the two before it
    for word in all_words("ab", 6):
        assert small(word) == pytest.approx(model(word), rel=1e-12, abs=0)


@pytest.mark.parametrize(("size", "labels"), [(3, "ab"), (20, "a"), (45, "abc")])
@pytest.mark.parametrize("condition", [1, 1e2, 1e4, 1e6])
def test_floats_in_an_ill_conditioned_basis(size, labels, condition):
    model = gaussian(size, labels)
    basis = conditioned(size, condition)
    assert equivalent(model, model.change_basis(basis))
    if condition <= 1e4:
        other = with_entry(model, "a", (0, 1), lambda weight: weight + 1e-3)
        assert counterexample(model, other.change_basis(basis)) == ("a",)
    assert minimise(model.change_basis(basis)).n_states == size


@pytest.mark.parametrize("scale", [1e-200, 1e-30, 1, 1e30, 1e200])
def test_scaling_changes_nothing(scale):
    model = gaussian(6)
    same = model.change_basis(conditioned(6, 10))
    near = with_entry(model, "b", (2, 3), lambda weight: weight * (1 + 1e-6))

    def heavier(m):
        return MA(REAL, m.initial, m.final, {x: m.matrix(x) * scale for x in m.alphabet})

    def spread(m):
        return m.change_basis(np.diag(np.geomspace(1, scale**0.25, 6)))

    for scaled in (lambda m: scale * m, lambda m: scale * m * scale**0.5, heavier, spread):
        assert equivalent(scaled(model), scaled(same))
        assert counterexample(scaled(model), scaled(near)) == ("b",)
        assert equivalent(scaled(model), scaled(near), tolerance=1e-2)
        assert minimise(scaled(model) + scaled(same)).n_states == 6


@each([REAL, NONNEGATIVE, LOG])
def test_a_rare_branch_counts_as_much_as_a_common_one(semiring):
    def model(last):
        arcs = [(0, "a", 0, 0.5), *((state, "b", state + 1, 1e-9) for state in range(9))]
        return MA.from_arcs(REAL, {0: 1}, {0: 1, 9: last}, arcs).over(semiring)

    assert counterexample(model(1), model(1.001)) == ("b",) * 9
    assert hankel_rank(model(1)) == 10


@each([REAL, NONNEGATIVE, LOG])
def test_a_faint_part_that_wins_later_counts(semiring):
    plain = MA(REAL, [1], [1], {"a": [[0.1]], "b": [[0.5]]})
    richer = plain + MA(REAL, [1e-13], [1], {"a": [[0.2]], "b": [[0.5]]})
    word = counterexample(plain.over(semiring), richer.over(semiring))
    assert richer(word) / plain(word) > 1 + 1e-9
    assert len(word) < 25
    assert minimise(richer).n_states == 2


def test_logs_beyond_the_range_of_floats():
    def model(weight):
        return MA.from_arcs(
            LOG, {0: -5000}, [0, 0], [(0, "a", 0, 0), (0, "a", 1, -3000), (1, "b", 1, weight)]
        )

    assert equivalent(model(-900), math.log(0.5) * (model(-900) + model(-900)))
    assert counterexample(model(-900), model(-900.001)) == ("a", "b")


@given(automata(semiring=REAL, min_states=1), st.integers(0, 99))
def test_rounding_error_in_place_of_zeros_is_no_difference(model, seed):
    basis = conditioned(model.n_states, 10, seed)
    assert equivalent(model, model.change_basis(basis).change_basis(np.linalg.inv(basis)))


@pytest.mark.parametrize(("size", "labels"), [(12, "a"), (100, "ab")])
def test_a_dominant_eigenvalue_does_not_hide_redundant_states(size, labels):
    random = np.random.default_rng(0)
    matrices = {x: random.random((size, size)) / size for x in labels}
    model = MA(REAL, random.random(size), random.random(size), matrices)
    assert minimise(model).n_states == minimise(model + model).n_states == size


def test_a_weight_against_an_exact_zero_in_a_badly_scaled_basis():
    def model(weight):
        matrices = {"a": [[0.5, 1], [-1, 0.5]], "b": [[0, weight], [0, 0]]}
        return MA(REAL, [1, 1], [1, 1], matrices).change_basis(np.diag([1e-15, 1e15]))

    assert counterexample(model(0), model(1)) == ("b",)


@pytest.mark.parametrize("final", [[2, 2], [0, 1], [1, 0]])
def test_rounding_error_that_makes_useless_states_useful(final):
    model = MA(REAL, [1, 0], final, {"a": [[0, 0], [-1, 0]], "b": [[0, 1], [0, 0]]})
    noisy = {x: model.matrix(x) + 1e-17 for x in "ab"}
    assert equivalent(model, MA(REAL, model.initial - 1e-17, model.final + 1e-17, noisy))


def test_a_large_float_model_is_halved():
    model = gaussian(70)
    same = model.change_basis(conditioned(70, 100))
    assert equivalent(model, same)
    assert minimise(model + same).n_states == 70
    assert minimise(model - same).n_states == 0
