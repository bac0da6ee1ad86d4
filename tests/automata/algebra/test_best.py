"""The best words are those of an exhaustive search, and pushing keeps the series."""

import math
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
    RATIONAL,
    REAL,
    TROPICAL,
    VITERBI,
    Divergent,
    InvalidSetting,
    SemiringError,
    push,
    regex,
    shortest,
)
from automata.graphs import shortest_words
from automata.strategies import automata
from tests.support.algebra import SYMBOLIC, all_words, each, p
from tests.support.constructions import (
    assert_same_weights,
    drawn,
    mode,  # noqa: F401
    nth_from_last,
    to_pynini,
)

both_ways = pytest.mark.usefixtures("mode")
WORDS = all_words("ab", 7)


def ranked(model):
    """Words come shortest first, and the sort is stable."""
    weights = model.weights(WORDS)
    costs = model.semiring.to_costs(weights)
    return [
        (WORDS[at], weights[at]) for at in np.argsort(costs, kind="stable") if costs[at] < np.inf
    ]


@both_ways
def test_every_word_of_an_acyclic_automaton_is_ranked():
    for seed in range(15):
        model = drawn(TROPICAL, seed, size=8, acyclic=True, weights=[-2, -1, 0, 1, 3])
        assert shortest(model, 1000) == ranked(model)
        model = drawn(VITERBI, seed, size=8, acyclic=True)
        found = shortest(model, 1000)
        assert dict(found) == pytest.approx(dict(ranked(model)), rel=1e-14)
        assert [weight for _, weight in found] == sorted(dict(found).values(), reverse=True)


@both_ways
@pytest.mark.parametrize("weights", [[0], [0, 1], [1, 2, 5]])
def test_cycles_and_ties(weights):
    for seed in range(15):
        model = drawn(TROPICAL, seed, weights=weights)
        # Potentials make some costs negative, and leave each cycle's as it is.
        shifts = np.where(np.eye(5), np.random.default_rng(seed).integers(0, 30, 5), np.inf)
        found = shortest(model.change_basis(shifts), 12)
        assert all(model(word) == weight for word, weight in found)
        short = [own for own in found if len(own[0]) <= 7]
        assert short == ranked(model)[: len(short)]
        assert len(dict(found)) == len(found) >= min(12, len(ranked(model)))


@given(automata(semiring=BOOLEAN, alphabet="ab"))
def test_boolean_words_come_shortest_first(model):
    wanted = ranked(model)[:9]
    assert shortest(model, 9)[: len(wanted)] == wanted


def test_costs_are_those_of_openfst():
    pynini = pytest.importorskip("pynini")
    for seed in range(5):
        model = drawn(TROPICAL, seed, size=300, weights=[1, 2, 3, 7])
        best = pynini.shortestpath(to_pynini(model, {"a": 97, "b": 98}), nshortest=50, unique=True)
        wanted = sorted(map(float, best.paths().weights()))
        assert [weight for _, weight in shortest(model, 50)] == wanted


def test_looking_near_the_start_first_changes_nothing(monkeypatch):
    models = [drawn(TROPICAL, seed, size=4000, weights=[0, 1, 2, 9]) for seed in range(2)]
    rare = np.where(np.arange(4000) % 200 == 199, 0, np.inf)
    models += [MA.from_operators(*own.parts._replace(final=rare)) for own in models]
    found = [shortest(model, n) for model in models for n in (1, 20)]
    monkeypatch.setattr(shortest_words, "neighbourhoods", lambda *_: [])
    assert found == [shortest(model, n) for model in models for n in (1, 20)]


@pytest.mark.parametrize(("step", "detour", "stop"), [(0, 0, 0), (1, 5000, -5000)])
def test_a_far_word_wins_by_its_final_cost_or_by_a_tie(step, detour, stop):
    arcs = [(state, "a", (state + 1) % 3000, step) for state in range(3000)]
    model = MA.from_arcs(TROPICAL, {0: 0}, {9: 0, 3000: stop}, [*arcs, (0, "b", 3000, detour)])
    assert shortest(model) == [(("b",), 0)]


@both_ways
@pytest.mark.parametrize("loop", ["", "|<9>d*"])
@pytest.mark.parametrize(
    ("text", "best"),
    [
        ("c(a|bbb)|baa", "ca"),  # the longer way on has the later arc
        ("c<1>a|cbbbb|<0>baa|b<1>", "baa"),  # the short way on from c is not a best one
    ],
)
def test_of_words_that_tie_the_shortest_is_found_first(text, best, loop):
    assert shortest(regex(text + loop, TROPICAL)) == [(tuple(best), 0)]


def test_a_tie_is_found_after_a_longer_path_of_the_same_cost():
    arcs = [(0, "b", 1, 0), (1, "a", 2, 1), (2, "a", 3, 0), (1, "b", 4, 0), (3, "c", 3, 1)]
    arcs += [(0, "a", 5, 1), (5, "a", 2, 0)]
    assert shortest(MA.from_arcs(TROPICAL, {0: 0}, {3: 0, 4: 1}, arcs)) == [(("b", "b"), 1)]


def test_only_a_useful_negative_cycle_diverges():
    loop = [(0, "a", 1, 1), (1, "b", 2, -3), (2, "a", 1, 2)]
    with pytest.raises(Divergent, match="cycle"):
        shortest(MA.from_arcs(TROPICAL, {0: 0}, {2: 0}, loop))
    with pytest.raises(Divergent, match="cycle"):
        push(MA.from_arcs(VITERBI, [1], [1], [(0, "a", 0, 1.001)]))
    assert shortest(MA.from_arcs(TROPICAL, {0: 0}, {0: 4}, loop), 2) == [((), 4)]
    assert shortest(MA.from_arcs(TROPICAL, {3: 0}, {2: 0, 3: 4}, loop), 2) == [((), 4)]


def test_a_cycle_that_cancels_but_for_rounding_is_free():
    arcs = [(0, "a", 1, -0.1), (1, "a", 2, -0.2), (2, "a", 0, 0.3)]
    found = shortest(MA.from_arcs(TROPICAL, {0: 0}, {0: 0}, arcs), 3)
    assert sorted(len(word) for word, _ in found) == [0, 3, 6]


def test_exponentially_many_ties_cost_nothing():
    words = ["".join(word) for word, _ in shortest(nth_from_last(300), 3)]
    assert words == ["a" * 300, "a" * 299 + "b", "a" * 298 + "ba"]


def test_words_too_light_for_a_float_are_still_found():
    arcs = [
        (state, label, state + 1, w)
        for state in range(1500)
        for label, w in (("a", 0.2), ("b", 0.5))
    ]
    assert shortest(MA.from_arcs(VITERBI, {0: 1}, {1500: 1}, arcs))[0][0] == ("b",) * 1500


def test_few_words_or_none():
    assert shortest(regex("a|b"), 10**30) == [(("a",), True), (("b",), True)]
    assert shortest(regex("a"), 0) == shortest(MA(TROPICAL, [], [], {})) == []


@both_ways
@pytest.mark.parametrize("towards", ["initial", "final"])
@each([TROPICAL, VITERBI, LOG, NONNEGATIVE, REAL, RATIONAL, SYMBOLIC, BOOLEAN])
def test_pushing_keeps_the_series_and_makes_each_state_sum_to_one(semiring, towards):
    weights = (
        [2, 3.5] if semiring is TROPICAL else [-2, -3.5] if semiring is LOG else [F(1, 9), F(1, 7)]
    )
    weights = {BOOLEAN: None, SYMBOLIC: [p / 9, F(1, 7)]}.get(semiring, weights)
    for seed in range(3):
        model = drawn(semiring, seed, size=4, weights=weights)
        pushed = push(model, towards=towards)
        assert_same_weights(pushed.weights(WORDS[:15]), model.weights(WORDS[:15]), semiring)
        pushed = pushed if towards == "initial" else pushed.reverse()
        ones = semiring.full(pushed.n_states, semiring.one)
        sums = semiring.plus(pushed.operators.outflow(ones), pushed.final)
        assert_same_weights(sums, ones, semiring)


def test_pushing_keeps_names_and_states_that_cancel():
    arcs = [("s", "a", "t", 3), ("t", "a", "u", 1), ("t", "b", "u", -1), ("s", "b", "dead", 1)]
    pushed = push(MA.from_arcs(RATIONAL, {"s": 1}, {"u": 2}, arcs))
    assert (pushed.states, pushed("ab")) == (("s", "t", "u"), -6)


def test_bad_arguments():
    with pytest.raises(SemiringError, match="map_weights"):
        shortest(regex("a", REAL))
    with pytest.raises(InvalidSetting, match="n must be"):
        shortest(regex("a"), math.inf)
    with pytest.raises(SemiringError, match="divides"):
        push(regex("a", NATURAL))
    with pytest.raises(InvalidSetting, match="towards"):
        push(regex("a"), towards="end")
