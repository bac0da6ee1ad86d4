"""Determinising, minimising and complementing keep or flip each word's weight."""

import math
import pickle
import subprocess
import sys
from fractions import Fraction as F

import numpy as np
import pytest
from hypothesis import given

from automata import (
    BOOLEAN,
    LOG,
    MA,
    NATURAL,
    NONNEGATIVE,
    PFA,
    RATIONAL,
    REAL,
    TROPICAL,
    VITERBI,
    InvalidSetting,
    LimitExceeded,
    Semifield,
    SemiringError,
    complement,
    counterexample,
    determinise,
    equivalent,
    is_deterministic,
    is_stochastic,
    minimise_deterministic,
)
from automata.strategies import automata
from tests.support.algebra import SEMIRINGS, SYMBOLIC, Languages, all_words, each, p, q
from tests.support.constructions import (
    assert_same_weights,
    drawn,
    mode,  # noqa: F401
    nth_from_last,
    to_pynini,
)

WORDS = all_words("ab", 4)
both_ways = pytest.mark.usefixtures("mode")


def assert_same(found, wanted):
    assert is_deterministic(found)
    assert_same_weights(found.weights(WORDS), wanted.weights(WORDS), wanted.semiring)


@both_ways
@each([*SEMIRINGS, Languages()])
def test_an_acyclic_automaton_keeps_its_weights(semiring):
    for seed in range(4 if semiring.dtype is object else 12):
        model = drawn(semiring, seed, acyclic=True)
        assert_same(determinise(model), model)
        assert_same(minimise_deterministic(model), model)


@both_ways
@each([own for own in SEMIRINGS if own is not NATURAL])
def test_a_rescaled_copy_adds_no_state(semiring):
    """Cycles here may be negative or divergent."""
    for seed in range(3 if semiring.dtype is object else 12):
        model = drawn(semiring, seed, deterministic=True)
        scales = semiring.zeros((5, 5))
        scales[np.diag_indices(5)] = drawn(semiring, seed, size=40).operators.arcs().weights[:5]
        copy, one = model.change_basis(scales), semiring.one
        assert_same(determinise(model + copy), model + model)
        # "x" leads to the model, and "y" to its copy.
        x, y = (MA.from_words(semiring, {label: one}) for label in "xy")
        fewest = minimise_deterministic(model).n_states
        small = minimise_deterministic(x * model + y * copy)
        assert small.n_states == fewest + (fewest > 0)
        found = small.weights([(first, *word) for first in "xy" for word in WORDS])
        assert_same_weights(found, np.tile(model.weights(WORDS), 2), semiring)


@given(automata(semiring=BOOLEAN, alphabet="ab"), automata(semiring=BOOLEAN, alphabet="ab"))
def test_the_boolean_operators_act_word_by_word(left, right):
    ours, theirs = left.weights(WORDS), right.weights(WORDS)
    assert ((~left).weights(WORDS) == ~ours).all()
    assert ((left | right).weights(WORDS) == ours | theirs).all()
    assert ((left & right).weights(WORDS) == ours & theirs).all()
    assert equivalent(~~left, left)
    # Brzozowski: determinising the reversal of a deterministic automaton gives a minimal one.
    twice = determinise(determinise(left.reverse()).reverse())
    assert minimise_deterministic(left).n_states == twice.n_states
    word = counterexample(left, right)
    differing = [own for own, differs in zip(WORDS, ours != theirs, strict=True) if differs]
    if word is None or len(word) > 4:
        assert not differing
    else:
        assert word in differing
        assert len(word) == len(differing[0])


@both_ways
def test_sizes_are_those_of_openfst():
    pynini = pytest.importorskip("pynini")
    for seed in range(30):
        costs = [0, 1, 2] if seed % 2 else [0]
        model = drawn(TROPICAL, seed, size=14, acyclic=seed % 2, weights=costs).trim()
        theirs = pynini.determinize(to_pynini(model, {"a": 1, "b": 2})).minimize()
        ours = minimise_deterministic(model)
        assert ours.n_states == theirs.num_states()
        if ours.n_states:
            assert pynini.equivalent(to_pynini(ours, {"a": 1, "b": 2}), theirs)


@each([BOOLEAN, TROPICAL])
def test_the_exponential_example(semiring):
    small = nth_from_last(14, semiring)
    large = determinise(small)
    assert large.n_states == minimise_deterministic(large).n_states == 2**14
    words = np.random.default_rng(0).choice(list("ab"), (5, 20)).tolist()
    assert large.weights(words).tolist() == small.weights(words).tolist()


def test_equivalence_with_an_exponential_automaton():
    small = nth_from_last(14)
    large = determinise(small)
    assert equivalent(small, large)
    assert counterexample(small | MA.from_words(BOOLEAN, {"b" * 17: 1}), large) == ("b",) * 17
    # Sets that are unions of others are skipped, or there would be 2^60.
    assert equivalent(nth_from_last(60), nth_from_last(60) + nth_from_last(60))


def two_loops(semiring, slow, fast):
    one = semiring.one
    arcs = [(0, "a", 0, slow), (1, "a", 1, fast), (0, "b", 2, one), (1, "c", 2, one)]
    return MA.from_arcs(semiring, {0: one, 1: one}, {2: one}, arcs)


@pytest.mark.parametrize(
    "loops",
    [
        (TROPICAL, 1, 1 + 1e-6),
        (LOG, -1, -2),
        (VITERBI, 0.5, 0.25),
        (REAL, 1, -2),
        (RATIONAL, F(1, 2), F(1, 3)),
        (NATURAL, 2, 3),
        (SYMBOLIC, 1 - p - q, q),
    ],
    ids=lambda loops: repr(loops[0]),
)
def test_no_deterministic_equivalent_is_said_to_be_the_cause(loops):
    with pytest.raises(LimitExceeded, match="no deterministic equivalent"):
        determinise(two_loops(*loops))


def test_dead_ends_do_not_prevent_determinising():
    arcs = [(0, "a", 0, 1), (1, "a", 1, 2)]
    assert determinise(MA.from_arcs(TROPICAL, [0, 0], {0: 0}, arcs)).n_states == 1


def test_a_signed_set_is_one_state_in_whatever_order_it_is_met():
    arcs = [(0, "a", 1, 1), (0, "a", 2, 1), (1, "a", 4, -2), (2, "a", 3, 1)]
    arcs += [(0, "b", 3, 1), (0, "b", 4, -2)]
    found = determinise(MA.from_arcs(RATIONAL, {0: 1}, {3: 1, 4: 1}, arcs))
    assert found.arcs() == [(0, "a", 1, 1), (0, "b", 2, 1), (1, "a", 2, 1)]


def test_paths_that_cancel_leave_no_arc_and_the_others_are_sorted():
    arcs = [(0, "c", 2, 1), (0, "b", 2, 1), (1, "b", 2, -1), (1, "a", 2, 3)]
    found = determinise(MA.from_arcs(REAL, {0: 1, 1: 1}, {2: 1}, arcs))
    assert found.arcs() == [(0, "a", 1, 3), (0, "c", 1, 1)]


def test_integers_give_up_their_common_factor():
    found = determinise(two_loops(NATURAL, 2, 2), max_states=2)
    assert found.weights(["aaab", "ac"]).tolist() == [8, 2]


@pytest.mark.parametrize(("stop", "arc"), [(1e-200, 1), (1, 1e-200)])
def test_a_weight_that_would_underflow_is_not_lost_in_silence(stop, arc):
    arcs = [(0, "a", 2, 1), (1, "b", 2, arc)]
    with pytest.raises(LimitExceeded, match="range of floats"):
        determinise(MA.from_arcs(NONNEGATIVE, {0: 1e200, 1: 1}, {1: stop, 2: 1}, arcs))


def test_max_states():
    assert determinise(nth_from_last(5), max_states=32).n_states == 32
    for call in (determinise, minimise_deterministic, complement):
        with pytest.raises(LimitExceeded, match=r"31 states.*exponential"):
            call(nth_from_last(5), max_states=31)
        with pytest.raises(InvalidSetting, match="max_states"):
            call(nth_from_last(5), max_states=0)


@both_ways
@pytest.mark.parametrize("gap", [1e-4, 1e-11])
def test_near_weights_are_kept_apart(gap):
    table = {"ac": 1, "ad": 2, "bc": 1, "bd": 2 + gap}
    arcs = [(0, x, state, table[x + y]) for x in "ab" for state, y in ((1, "c"), (2, "d"))]
    model = MA.from_arcs(TROPICAL, {0: 0}, {3: 0}, [*arcs, (1, "c", 3, 0), (2, "d", 3, 0)])
    for result in (determinise(model), minimise_deterministic(model)):
        np.testing.assert_allclose(result.weights(list(table)), list(table.values()), rtol=1e-15)


@pytest.mark.parametrize("scale", [1e-15, 1, 1e9])
def test_rounding_keeps_no_states_apart_at_any_scale(scale):
    random = np.random.default_rng(0)
    arcs = [
        (state, label, int(random.integers(300)), scale * random.uniform(1, 2))
        for state in range(300)
        for label in "ab"
    ]
    model = MA.from_arcs(TROPICAL, {0: 0}, {299: 0, 150: 0, 7: 0}, arcs).trim()
    copy = MA.from_operators(*model.parts.rescaled(scale * random.random(model.n_states)))
    x, y = (MA.from_words(TROPICAL, {label: 0}) for label in "xy")
    assert minimise_deterministic(x * model + y * copy).n_states == model.n_states + 1
    assert determinise(model + copy).n_states < 1.1 * model.n_states


@pytest.mark.parametrize("bits", range(29, 34))
def test_equal_costs_merge_though_they_lie_on_either_side_of_a_hash_boundary(bits):
    low, high = (1 + 2.0**-bits + side * 2.0**-50 for side in (-1, 1))
    model = MA.from_words(TROPICAL, {"xa": 0, "xb": low, "ya": 0, "yb": high})
    assert minimise_deterministic(model).n_states == 3


def test_a_huge_cost_hides_no_difference():
    table = {"xa": 1e30, "xbb": 1, "xcc": 2, "ya": 1e30, "ybb": 1, "ycc": 3}
    small = minimise_deterministic(MA.from_words(TROPICAL, table))
    assert small.weights(list(table)).tolist() == list(table.values())


def test_long_words_do_not_underflow():
    def chain(label):
        arcs = [(0, label, 1, 1)] + [(state, "a", state + 1, 0.5) for state in range(1, 2000)]
        return MA.from_arcs(NONNEGATIVE, {0: 1}, {2000: 1}, arcs)

    small = minimise_deterministic(chain("x") + chain("y"))
    assert small.n_states == 2001
    assert small.over(LOG)("y" + "a" * 1999) == pytest.approx(1999 * math.log(0.5))


def test_a_pfa_stays_stochastic():
    arcs = [(0, "a", 1, F(1, 3)), (0, "a", 2, F(2, 3)), (1, "b", 2, F(1, 2))]
    model = PFA.from_arcs(RATIONAL, {0: 1}, {1: F(1, 2), 2: 1}, arcs)
    assert is_stochastic(minimise_deterministic(model))


def test_integers_merge_up_to_a_factor():
    table = {"ac": 4, "ad": 6, "bc": 6, "bd": 9}
    small = minimise_deterministic(MA.from_words(NATURAL, table))
    assert (small.n_states, small.weights(list(table)).tolist()) == (3, [4, 6, 6, 9])
    for seed in range(10):
        model = drawn(NATURAL, seed, size=4, deterministic=True)
        assert_same(small := minimise_deterministic(model), model)
        assert small.n_states == minimise_deterministic(model.over(RATIONAL)).n_states


class Shuffles(Semifield):
    """The permutations of three things under composition, with the least of two as their sum."""

    zero, one = "none", "012"

    def add(self, left, right):
        return min(left, right)

    def multiply(self, left, right):
        return self.zero if self.zero in (left, right) else "".join(left[int(i)] for i in right)

    def divide(self, left, right):
        inverses = ["".join(str(own.index(i)) for i in "012") for own in right]
        return self.times(left, np.array(inverses, object))


def test_factors_that_do_not_commute_keep_their_side():
    for seed in range(20):
        model = drawn(Shuffles(), seed, size=3, deterministic=True, weights=["102", "120", "021"])
        assert_same(minimise_deterministic(model), model)
    table = {"ac": "102", "bc": "120"}
    small = minimise_deterministic(MA.from_words(Shuffles(), table))
    assert (small.n_states, small.weights(list(table)).tolist()) == (3, ["102", "120"])


@each(SEMIRINGS)
def test_empty_automata(semiring):
    one, zero = semiring.one, semiring.zero
    for model, size in [
        (MA(semiring, [], [], {}), 0),
        (MA(semiring, [one], [zero], {"a": [[one]]}), 0),
        (MA(semiring, [one, one], [one, zero], {}), 1),
    ]:
        for result in (determinise(model), minimise_deterministic(model)):
            assert (result.n_states, result(""), result.alphabet) == (
                size,
                model(""),
                model.alphabet,
            )


def test_the_complement_is_complete_and_may_have_more_labels():
    others = complement(MA.from_words(BOOLEAN, {"a": True}), alphabet="ab")
    assert [word for word in WORDS if not others(word)] == [("a",)]
    assert len(others.operators.arcs().sources) == 2 * others.n_states
    assert (~MA(BOOLEAN, [], [], {}))("")
    assert equivalent(pickle.loads(pickle.dumps(others)), others)


def test_the_boolean_operators_refuse_weights():
    model = nth_from_last(2, TROPICAL)
    for operation in (lambda: ~model, lambda: model | model, lambda: model & model):
        with pytest.raises(SemiringError, match=r"over\(BOOLEAN\)"):
            operation()


def test_subtracting_languages_is_refused_with_the_way_to_do_it():
    with pytest.raises(SemiringError, match=r"a & complement\(b, alphabet=a.alphabet\)"):
        nth_from_last(2) - nth_from_last(1)


def test_a_tiny_automaton_does_not_wait_for_the_compiler():
    program = (
        "import sys; from automata import *;"
        "m = regex('(a|b)*abb'); assert shortest(m & m);"
        "assert equivalent(~~m, minimise_deterministic(m)); assert 'numba' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
