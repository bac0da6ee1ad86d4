"""Exact weights are held in FLINT's types, and users see none of them."""

import pickle
import random
from fractions import Fraction as F
from functools import reduce
from itertools import islice

import numpy as np
import pytest
import sympy

from automata import (
    FMA,
    MA,
    MISSING,
    NATURAL,
    PFA,
    RATIONAL,
    InvalidModel,
    Rational,
    basis_between,
    counterexample,
    equivalent,
    hankel_block,
    load,
    minimise,
    save,
)
from automata.semirings.modular import prime_fields
from tests.support.algebra import SYMBOLIC, all_words, each, example, p, q


def by_matrices(model, word):
    """The definition, on the values that users see."""
    whole = {x: model.matrix(x) for x in model.alphabet}
    whole[MISSING] = sum(whole.values())
    return reduce(np.dot, map(whole.get, word), model.initial).dot(model.final)


def drawn(size, weight, *, fan=None, semiring=RATIONAL):
    draw = random.Random(size)
    arcs = [
        (source, label, target, weight(draw))
        for source in range(size)
        for label in "ab"
        for target in draw.sample(range(size), fan or size)
    ]
    return MA.from_arcs(semiring, *([weight(draw) for _ in range(size)] for _ in "if"), arcs)


def short(draw):
    return F(draw.randint(-9, 9), draw.randint(1, 9))


def unrelated(draw):
    return F(draw.randint(-9, 9), draw.randint(10**9, 10**10))


def rotations():
    """Words only permute the states, so every denominator of a long word cancels."""
    turn, swap = np.roll(np.eye(3, dtype=int), 1, 0), np.eye(3, dtype=int)[[1, 0, 2]]
    model = MA(RATIONAL, [1, 2, 3], [5, 7, 11], {"a": turn, "b": swap})
    return model.change_basis([[101, 3, 7], [2, 103, 5], [1, 9, 107]])


MODELS = {
    "dense": drawn(4, short),
    "unrelated denominators": drawn(4, unrelated),
    "sparse": drawn(35, short, fan=2),
    "sparse, unrelated": drawn(12, unrelated, fan=1),
    "deterministic": drawn(5, short, fan=1),
    "blocks": drawn(3, short) + drawn(5, short, fan=1),
    "factored": FMA(RATIONAL, [1, 2], [[F(1, 2), 3], [1, -1]], {"a": [1, 2], "b": [0, 3]}, [1, 1]),
    "cancelling": rotations(),
    "natural": drawn(3, lambda draw: draw.randint(0, 3), semiring=NATURAL),
    "natural, sparse": drawn(3, lambda draw: draw.randint(1, 3), fan=1, semiring=NATURAL),
}


@pytest.mark.parametrize("name", MODELS)
def test_words_weigh_the_product_of_their_matrices(name):
    model, draw = MODELS[name], random.Random(0)
    longest = 20 if name == "sparse" else 60 if "unrelated" in name else 400
    words = [*all_words("ab", 2), ("a", MISSING), ("a", "b"), draw.choices("ab", k=longest + 1)]
    weights = model.weights(words).tolist()
    assert weights == [by_matrices(model, word) for word in words]
    assert {type(weight) for weight in weights} == {type(model.semiring.one)}
    assert model(words[-1]) == weights[-1]
    block = [[by_matrices(model, x + y) for y in words[:3]] for x in words[:4]]
    assert hankel_block(model, words[:4], words[:3]).tolist() == block


@pytest.mark.parametrize("weights", [[p / 2, (1 - q) / 3, 2], [p / (2 + 2 * q), 1 / p, q]])
def test_symbolic_words_weigh_the_product_of_their_matrices(weights):
    model = drawn(2, lambda draw: draw.choice(weights), semiring=SYMBOLIC)
    for word in ("", "ab", ("b", MISSING, "a")):
        assert sympy.cancel(model(word) - by_matrices(model, word)) == 0


@each([RATIONAL, SYMBOLIC])
def test_a_model_that_is_loaded_and_computed_with_is_not_converted(semiring, tmp_path, monkeypatch):
    save(example().over(semiring), tmp_path / "model.json")
    for conversion in ("lift", "lower"):
        monkeypatch.setattr(type(semiring), conversion, None)
    model = load(tmp_path / "model.json")
    larger = (model + model * model.hadamard(model)).star().reverse().trim()
    assert equivalent(minimise(larger), larger)
    save(2 * larger - model, tmp_path / "larger.json")


@each([RATIONAL, SYMBOLIC])
def test_users_see_their_own_types(semiring):
    model, kind = minimise(example().over(semiring)), F if semiring is RATIONAL else sympy.Expr
    seen = [model("ab"), *model.initial, *model.final, *model.matrix("a").flat]
    seen += [*basis_between(model, model).flat, *pickle.loads(pickle.dumps(model)).final]
    model.map_weights(semiring, lambda weight: seen.append(weight) or weight)
    assert all(isinstance(weight, kind) for weight in seen)
    assert model.semiring is semiring
    assert model.operators is model.operators


def test_messages_show_formulas():
    with pytest.raises(InvalidModel, match="sum to p \\+ q, not 1"):
        PFA(SYMBOLIC, [1], [p], {"a": [[q]]})


def test_a_subclass_of_the_rationals_keeps_its_class_and_its_coercion():
    class Written(Rational):
        name = "WRITTEN"

        def coerce(self, value):
            return F(value)

    model = MA(Written(), ["1/2"], [1], {"a": [["1/3"]]})
    assert (model + model).semiring == Written()
    assert (model + model)("a") == F(1, 3)


def test_a_prime_that_hides_a_short_word_does_not_make_a_longer_one_the_shortest():
    hidden = next(prime_fields()).prime
    zero = MA.from_words(RATIONAL, {}, alphabet="ab")
    assert counterexample(MA.from_words(RATIONAL, {"a": hidden, "bb": 1}), zero) == ("a",)
    arcs = [(0, "a", 1, 1), (0, "b", 1, 1), (0, "b", 2, hidden), (2, "a", 3, 1)]
    arcs += [(1, "b", 4, 1), (4, "b", 3, 1)]
    assert counterexample(MA.from_arcs(RATIONAL, {0: 1}, {3: 1}, arcs), zero) == ("b", "a")


def test_a_basis_that_only_looks_small_modulo_a_prime_is_not_taken():
    first, second = (field.prime for field in islice(prime_fields(), 2))
    model = minimise(drawn(3, short))
    for basis in ([[1, first, 0], [0, 1, 0], [0, 0, 1 + first]], np.diag([first, 1, second])):
        other = model.change_basis(basis)
        assert np.array_equal(basis_between(model, other), basis)
        assert equivalent(other, model)
        assert minimise(other + model).n_states == 3
