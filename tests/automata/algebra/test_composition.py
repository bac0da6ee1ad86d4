"""Composition, inversion and projection agree with sums over all paths."""

from fractions import Fraction as F
from itertools import product

import numpy as np
import pytest

from automata import (
    BOOLEAN,
    LOG,
    MA,
    NATURAL,
    NONNEGATIVE,
    RATIONAL,
    TROPICAL,
    UNKNOWN,
    Divergent,
    InvalidSetting,
    SemiringError,
    compose,
    equivalent,
    invert,
    load,
    project,
    save,
    total_weight,
)
from automata.algebra.constructions import transducers
from automata.storage.backoff import BackOff
from automata.storage.base import Arcs
from automata.storage.sparse import Sparse
from tests.support.algebra import SEMIRINGS, Languages, all_words, back_off, each, gaussian
from tests.support.constructions import assert_same_weights, drawn, mode, to_pynini  # noqa: F401

both_ways = pytest.mark.usefixtures("mode")
FIRST = [("a", "x"), ("b", "y"), ("a", None), (None, "x"), (None, "y")]
SECOND = [("x", "c"), ("y", "c"), ("x", None), ("z", "d"), (None, "d")]


def summed(semiring, pairs):
    table = {}
    for key, weight in pairs:
        table[key] = semiring.add(table.get(key, semiring.zero), weight)
    return table


def relation(model):
    """The weight of each pair of words in an acyclic model, path by path."""
    semiring, arcs = model.semiring, list(model.arcs())

    def paths(state, given, made, weight):
        yield (given, made), semiring.multiply(weight, model.final[state])
        for source, label, target, own in arcs:
            if source == state:
                x, y = label if isinstance(label, tuple) else (label, label)
                onward = semiring.multiply(weight, own)
                yield from paths(target, given + (x or ""), made + (y or ""), onward)

    starts = np.flatnonzero(semiring.nonzero(model.initial)).tolist()
    return summed(semiring, (own for at in starts for own in paths(at, "", "", model.initial[at])))


def assert_relation(model, wanted):
    found, zero = relation(model), model.semiring.zero
    keys = sorted({*found, *wanted})
    tables = ([table.get(key, zero) for key in keys] for table in (found, wanted))
    assert_same_weights(*tables, model.semiring)


def composed(left, right):
    semiring, theirs = left.semiring, relation(right).items()
    terms = (
        ((x, z), semiring.multiply(first, second))
        for (x, y), first in relation(left).items()
        for (middle, z), second in theirs
        if y == middle
    )
    return summed(semiring, terms)


@both_ways
@each(SEMIRINGS)
def test_each_pair_of_paths_counts_once(semiring):
    for seed, (ours, theirs) in enumerate(product([FIRST, FIRST, "xy"], [SECOND, "yxz"])):
        size = 3 if semiring.symbolic else 4
        left = drawn(semiring, seed, ours, size=size, acyclic=True)
        right = drawn(semiring, seed + 9, theirs, size=size, acyclic=True)
        result = compose(left, right)
        assert_relation(result, composed(left, right))
        assert (None, None) not in result.alphabet
        assert semiring.signed or result.trim().n_states == result.n_states


@both_ways
@each([*SEMIRINGS, Languages()])
def test_projecting_sums_over_the_other_side(semiring):
    for seed, (at, side) in product(range(2), enumerate(["input", "output"])):
        model = drawn(semiring, seed, FIRST, size=4, acyclic=True)
        table = relation(model).items()
        wanted = summed(semiring, (((key[at], key[at]), weight) for key, weight in table))
        assert_relation(project(model, side), wanted)
        assert_relation(invert(model), {key[::-1]: weight for key, weight in table})


@pytest.mark.parametrize("n_labels", [3, 40, 50_000])
def test_many_labels(n_labels):
    names = [f"{number}." for number in range(n_labels)]
    alphabet = list(zip(names, np.roll(names, 1).tolist(), strict=True))
    arcs = [(state, label, state + 1, 2) for state in range(2) for label in alphabet[-40:]]
    model = MA.from_arcs(TROPICAL, {0: 0}, {2: 0}, arcs, alphabet=alphabet)
    twice = compose(model, model)
    assert twice([(names[-1], names[-3])] * 2) == 8


def test_a_wide_state_keeps_its_arcs_sorted(monkeypatch):
    monkeypatch.setattr(transducers, "_MOST_UNUSED_PAIRS", 0)
    random = np.random.default_rng(0)
    arcs = [(0, (f"{x}.", f"{y}."), 1, 1) for x, y in random.integers(0, 30, (600, 2))]
    model = MA.from_arcs(NATURAL, {0: 1}, {1: 1}, arcs)
    result = compose(model, model)
    assert_relation(result, composed(model, model))
    assert (np.diff(result.operators.arcs().symbols) > 0).all()


@both_ways
def test_costs_are_those_of_openfst():
    pynini = pytest.importorskip("pynini")
    numbers = {label: number + 1 for number, label in enumerate("abcdxyz")}

    def string(word):
        return to_pynini(MA.from_words(TROPICAL, {word: 0}), numbers)

    for seed in range(6):
        left = drawn(TROPICAL, seed, FIRST, weights=[0, 1, 2, 5])
        right = drawn(TROPICAL, seed + 9, SECOND, weights=[0, 1, 3])
        ours, theirs = compose(left, right), to_pynini(left, numbers) @ to_pynini(right, numbers)
        for given, made in product(all_words("ab", 2), all_words("cd", 1)):
            paths = string(given) @ theirs @ string(made)
            wanted = np.inf
            if paths.num_states():
                wanted = float(pynini.shortestdistance(paths, reverse=True)[paths.start()])
            outputs = project(compose(MA.from_words(TROPICAL, {given: 0}), ours), "output")
            assert outputs(made, unknown="zero") == wanted


@pytest.mark.parametrize("semiring", [RATIONAL, NONNEGATIVE, LOG])
def test_what_one_inserts_and_the_other_deletes_is_summed(semiring):
    def loop(label, weight):
        return MA.from_arcs(RATIONAL, [1], [1], [(0, label, 0, weight)]).over(semiring)

    result = compose(loop((None, "x"), F(1, 2)), loop(("x", None), F(1, 3)))
    assert result.over(NONNEGATIVE)(()) == pytest.approx(6 / 5)
    with pytest.raises(Divergent, match="cycle of epsilon"):
        compose(loop((None, "x"), 2), loop(("x", None), 1))


def test_composition_is_associative_with_cycles():
    weights = [F(1, 20), F(1, 30)]
    first, second = (drawn(RATIONAL, 1, own, size=2, weights=weights) for own in (FIRST, SECOND))
    third = invert(second)
    one, other = compose(compose(first, second), third), compose(first, compose(second, third))
    assert total_weight(one) > 0
    for side in ("input", "output"):
        assert equivalent(project(one, side), project(other, side))


@both_ways
def test_a_back_off_model_is_not_expanded(monkeypatch):
    model, dense = back_off(30, 6), gaussian(2, range(6)).map_weights(NONNEGATIVE, abs)
    words = all_words(range(6), 3)
    lexicon = MA.from_words(NONNEGATIVE, dict.fromkeys(words[::3], 0.5), alphabet=range(6))
    cases = [(own, own.weights(words) * lexicon.weights(words)) for own in (model, dense + model)]
    square = project(compose(model, model), "input").weights(words)
    np.testing.assert_allclose(square, model.weights(words) ** 2)
    monkeypatch.setattr(BackOff, "arcs", None)
    for own, wanted in cases:
        for result in (compose(lexicon, own), compose(own, lexicon)):
            np.testing.assert_allclose(project(result, "output").weights(words), wanted)


def test_a_state_with_no_arc_of_its_own_still_lets_the_other_side_insert():
    own = Arcs(*np.zeros((3, 1), np.int64), np.array([0.5]))
    operators = BackOff(NONNEGATIVE, 1, own, np.array([-1, 0]), np.array([0, 0.25]))
    model = MA.from_operators("a", np.array([0.0, 1]), operators, np.array([1.0, 0]))
    word = (None, "x"), ("a", "y")
    assert compose(model, MA.from_words(NONNEGATIVE, {word: 1}))(word) == 0.125


def test_pairs_of_states_whose_hashes_collide_stay_apart():
    def chain(order):
        arcs = Arcs(order[:-1], 0 * order[1:], order[1:], np.ones(size - 1, np.bool_))
        initial, final = (np.arange(size) == order[at] for at in (0, -1))
        return MA.from_operators("a", initial, Sparse(BOOLEAN, 1, size, arcs), final)

    size = 150_000  # about five pairs share a hash of 31 bits
    shuffled = np.random.default_rng(0).permutation(size)
    assert compose(chain(np.arange(size)), chain(shuffled)).n_states == size


@both_ways
def test_projecting_takes_the_best_way_round_cycles_of_epsilon():
    def cheapest(direct, detour, back):
        costs = [(0, 1, direct), (0, 2, 2), (2, 1, detour), (1, 0, back)]
        arcs = [(source, ("a", None), target, cost) for source, target, cost in costs]
        arcs.append((1, ("a", "x"), 3, 0))
        return project(MA.from_arcs(TROPICAL, {0: 0}, {3: 0}, arcs), "output")("x")

    assert (cheapest(5, 1, 0), cheapest(1, -3, 4)) == (3, -1)
    with pytest.raises(Divergent, match="cycle of epsilon"):
        cheapest(1, 1, -2)


def test_states_keep_their_names_if_all_are_kept():
    model = MA.from_arcs(NATURAL, {"s": 1}, {"t": 1}, [("s", ("a", None), "t", 2)])
    assert project(model, "input").states == invert(model).states == ("s", "t")
    assert project(model, "output").states == (0,)


def test_unknown_stands_for_labels_that_an_acceptor_lacks():
    model = MA.from_arcs(NATURAL, [1], [1], [(0, "x", 0, 2), (0, UNKNOWN, 0, 3)])
    spelt = MA.from_words(NATURAL, {(("a", "x"), ("b", "y")): 1})
    assert compose(spelt, model)([("a", "x"), ("b", "y")]) == 6
    assert compose(model, invert(spelt))([("x", "a"), ("y", "b")]) == 6


@each([BOOLEAN, TROPICAL, RATIONAL])
def test_empty_transducers(semiring):
    nothing, model = MA(semiring, [], [], {}), drawn(semiring, 0, FIRST)
    for result in (compose(nothing, model), compose(model, nothing), compose(nothing, nothing)):
        assert project(invert(result), "input").n_states == 0


def test_a_composition_can_be_saved(tmp_path):
    result = compose(*(drawn(RATIONAL, 0, own, acyclic=True) for own in (FIRST, SECOND)))
    save(result, tmp_path / "result.json")
    assert equivalent(load(tmp_path / "result.json"), result)


def test_bad_arguments():
    model = drawn(TROPICAL, 0, FIRST)
    with pytest.raises(SemiringError, match="mixed semirings"):
        compose(model, drawn(BOOLEAN, 0))
    with pytest.raises(SemiringError, match="commute"):
        compose(*[drawn(Languages(), 0)] * 2)
    with pytest.raises(InvalidSetting, match="expected an automaton"):
        compose(model, "ab")
    with pytest.raises(InvalidSetting, match="side must be"):
        project(model, "left")
