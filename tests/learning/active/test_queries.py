from collections import Counter
from fractions import Fraction as F

import numpy as np
import pytest
import sympy
from hypothesis import given, settings

from automata import (
    MA,
    RATIONAL,
    REAL,
    InvalidSetting,
    LimitExceeded,
    SemiringError,
    counterexample,
    equivalent,
    finite_field,
    hankel_rank,
    regex,
    symbolic,
)
from automata.semirings.modular import prime_fields
from automata.strategies import automata
from learning import Basis, Spectral, learn_from_queries, model_hankel

PRIME = next(prime_fields()).prime


@settings(max_examples=25)
@given(automata(semiring=RATIONAL))
def test_a_teacher_gives_the_minimal_automaton_and_no_word_is_asked_twice(target):
    asked = Counter()

    def weight(word):
        asked[word] += 1
        return target(word)

    fit = learn_from_queries(
        weight, target.alphabet, RATIONAL, counterexample=lambda own: counterexample(own, target)
    )
    assert equivalent(fit.model, target)
    assert fit.model.n_states == hankel_rank(target)
    assert fit.settings["membership_queries"] == len(asked) == asked.total()
    assert fit.settings["equivalence_queries"] <= fit.model.n_states + 1


@pytest.mark.parametrize(
    ("function", "rank"),
    [
        (lambda word: 0, 0),
        (lambda word: word.count("a") ** 3, 4),
        (lambda word: len(word) == 25, 26),
        (lambda word: word[-8:-7] == ("a",), 9),
        (lambda word: PRIME * word.count("a") + 1, 2),
        (lambda word: PRIME * (word == tuple("abba")), 5),
        (lambda word: PRIME * (len(word) >= 8) + 1, 9),
        (lambda word: F(len(word), PRIME), 2),
    ],
)
def test_random_words_stand_in_for_a_teacher(function, rank):
    model = learn_from_queries(function, "ab", RATIONAL, tests=1000).model
    assert model.n_states == rank
    for word in map(tuple, ["", "abba", "a" * 25, "ab" * 300, "abbab" * 41]):
        assert model(word) == function(word)


def test_a_long_counterexample_costs_few_queries():
    target = regex("b*ab*", RATIONAL)

    def teacher(own):
        word = counterexample(own, target)
        long = word if word is None else ("b",) * 1000 + word
        return long if long and own(long) != target(long) else word

    fit = learn_from_queries(target, "ab", RATIONAL, counterexample=teacher)
    assert equivalent(fit.model, target)
    assert fit.settings["membership_queries"] < 60


def test_a_random_dfa_needs_few_calls_of_the_teacher():
    targets, final = np.random.default_rng(0).integers([[[40]], [[2]]], size=(2, 40, 2)).tolist()
    arcs = [(state, bit, targets[state][bit], 1) for state in range(40) for bit in (0, 1)]
    target = MA.from_arcs(RATIONAL, {0: 1}, [own[0] for own in final], arcs)
    fit = learn_from_queries(
        target, [0, 1], RATIONAL, counterexample=lambda own: counterexample(own, target)
    )
    assert fit.model.n_states == hankel_rank(target) > 25
    assert fit.settings["equivalence_queries"] < 10


def test_it_learns_over_a_finite_field_with_no_teacher():
    model = learn_from_queries(lambda w: w.count("a") ** 2, "ab", finite_field(7), tests=200).model
    assert (model.n_states, model("ab" * 100)) == (3, 100**2 % 7)


def test_it_learns_a_formula():
    x = sympy.Symbol("x")
    fit = learn_from_queries(lambda w: x ** len(w) + w.count("a"), "ab", symbolic("x"), tests=50)
    assert (fit.model.n_states, fit.model("abaab")) == (3, x**5 + 3)


@pytest.mark.parametrize(
    "function",
    [lambda w: w == w[::-1], lambda w: 2 * w.count("a") == len(w), lambda w: F(1, 1 + len(w))],
)
def test_a_function_that_is_not_rational_meets_the_limit(function):
    with pytest.raises(LimitExceeded, match="more than 45 states"):
        learn_from_queries(function, "ab", RATIONAL, max_states=45)


def test_mistakes_are_named():
    with pytest.raises(SemiringError, match="exact field"):
        learn_from_queries(len, "ab", REAL)
    with pytest.raises(SemiringError, match=r"gave None for \(\)"):
        learn_from_queries(lambda word: None, "ab", RATIONAL)
    with pytest.raises(InvalidSetting, match="both weigh it 0"):
        learn_from_queries(len, "ab", RATIONAL, counterexample=lambda own: "")


def test_the_block_of_a_function_is_exact_if_its_values_are():
    asked = []

    def square(word):
        asked.append(word)
        return len(word) ** 2

    exact = Spectral().fit(model_hankel(square, Basis(max_length=3), alphabet="ab")).model
    assert len(asked) == len(set(asked))
    assert (exact.n_states, exact("ab" * 50)) == (3, 10_000)
    floats = Spectral().fit(model_hankel(lambda w: 0.5 ** w.count("a"), 7, alphabet="ab")).model
    assert floats("abab" * 5) == pytest.approx(2**-10)
    with pytest.raises(InvalidSetting, match="alphabet"):
        model_hankel(square, 7)
    with pytest.raises(SemiringError, match=r"gave nan for \(\)"):
        model_hankel(lambda word: float("nan"), 7, alphabet="ab")


def test_a_function_may_answer_with_numpy_values():
    def fitted(function):
        return Spectral().fit(model_hankel(function, 7, alphabet="ab")).model

    assert fitted(lambda word: np.array([len(word) / 2]))("ab" * 5) == pytest.approx(5)
    assert fitted(lambda word: np.bool_(len(word) % 2)).semiring is RATIONAL
    with pytest.raises(SemiringError, match="real number"):
        fitted(lambda word: np.complex128(1j))
