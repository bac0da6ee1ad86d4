"""Products, stars and changes of basis against their definitions, with factors kept in order."""

from functools import reduce

import numpy as np
import pytest
from scipy import sparse

from automata import FMA, LOG, MA, NONNEGATIVE, REAL, InvalidSetting, SemiringError, to_fma
from tests.support.algebra import Languages, all_words, gaussian

WORDS = all_words("ab", 3)


class Bounded(Languages):
    """Sets of strings of up to twelve letters, so that every star is finite."""

    def multiply(self, left, right):
        return frozenset(text for text in super().multiply(left, right) if len(text) <= 12)

    def star(self, value):
        total = self.one
        while (more := self.one | self.multiply(value, total)) != total:
            total = more
        return total


STRINGS = Bounded()


def spelling(start, stop, on_a, on_b):
    matrices = {"a": [[frozenset(on_a)]], "b": [[frozenset(on_b)]]}
    return MA(STRINGS, [frozenset(start)], [frozenset(stop)], matrices)


def cut(left, right, word, first=0):
    places = range(first, len(word) + 1)
    terms = (STRINGS.multiply(left(word[:place]), right(word[place:])) for place in places)
    return reduce(STRINGS.add, terms)


def test_products_keep_their_factors_in_order():
    left, right = spelling("(", ")", "A", "B"), spelling("[", "]", "X", "Y")
    assert list((left * right).weights(WORDS)) == [cut(left, right, word) for word in WORDS]
    assert (frozenset("<") * left * frozenset(">"))("ab") == {"<(AB)>"}


def test_a_star_keeps_its_factors_in_order():
    model = spelling("(", ")", "A", "B")
    pause = STRINGS.star(model(""))

    def starred(word):
        return STRINGS.multiply(pause, cut(model, starred, word, 1)) if word else pause

    assert list(model.star().weights(WORDS)) == [starred(word) for word in WORDS]


def test_a_few_weights_that_do_not_commute_are_found_among_many_ones():
    table = {"a" * 300: STRINGS.one, "b": frozenset("x"), "bb": frozenset("y")}
    with pytest.raises(SemiringError, match="commute"):
        MA.from_words(STRINGS, table).reverse()


def stored_as(storage, size):
    random = np.random.default_rng(size)
    initial, final, on_a, on_b = random.normal(size=(4, size))
    if "+" in storage:
        first, second = storage.split("+")
        return stored_as(first, size) + stored_as(second, size + 1)
    if storage == "factored":
        return FMA(REAL, initial, random.normal(size=(size, size)), {"a": on_a, "b": on_b}, final)
    dense = gaussian(size, "ab", seed=size)
    wrap = sparse.csr_array if storage == "sparse" else np.array
    return MA(REAL, initial, final, {label: wrap(dense.matrix(label)) for label in "ab"})


STORAGES = ["dense", "sparse", "factored", "factored+factored", "dense+factored", "sparse+dense"]


@pytest.mark.parametrize("one", STORAGES)
@pytest.mark.parametrize("other", STORAGES)
def test_a_hadamard_product_of_any_storages_has_kronecker_matrices(one, other):
    left, right = stored_as(one, 2), stored_as(other, 3)
    product = left.hadamard(right)
    for label in "ab":
        expected = np.kron(left.matrix(label), right.matrix(label))
        np.testing.assert_allclose(product.matrix(label), expected)
    np.testing.assert_allclose(product.initial, np.kron(left.initial, right.initial))
    np.testing.assert_allclose(product.final, np.kron(left.final, right.final))


@pytest.mark.parametrize("one", STORAGES)
@pytest.mark.parametrize("other", ["sparse", "factored"])
def test_a_product_of_any_storages_sums_over_every_cut(one, other):
    left, right = stored_as(one, 2), stored_as(other, 3)
    expected = [sum(left(w[:at]) * right(w[at:]) for at in range(len(w) + 1)) for w in WORDS]
    np.testing.assert_allclose((left * right).weights(WORDS), expected)


@pytest.mark.parametrize("storage", STORAGES)
def test_a_star_of_any_storage_sums_over_every_first_factor(storage):
    model = 0.1 * stored_as(storage, 2)

    def starred(word):
        rest = sum(model(word[:at]) * starred(word[at:]) for at in range(1, len(word) + 1))
        return (rest if word else 1) / (1 - model(""))

    np.testing.assert_allclose(model.star().weights(WORDS), list(map(starred, WORDS)))


def test_products_of_factored_sums_hold_no_matrix_for_each_label():
    emissions = dict(enumerate(np.full((5000, 10), 1e-4)))
    term = FMA(REAL, [0.01] * 10, np.eye(10), emissions, [1] * 10)
    model = term + term
    for result in (model * model, model.star(), model.hadamard(model), to_fma(model)):
        held = sum(weights.size for weights in result.operators.stored())
        assert held <= result.n_states * (5000 + result.n_states)


@pytest.mark.parametrize("scales", [[2, 1, 5], [1, 1, 1]])
def test_a_scaled_permutation_follows_the_formula_outside_a_field(scales):
    initial, final, *matrix = np.random.default_rng(0).random((5, 3))
    basis = np.diag(scales)[[1, 2, 0]]
    changed = MA(NONNEGATIVE, initial, final, {"a": matrix}).change_basis(basis)
    np.testing.assert_allclose(changed.initial, initial @ basis)
    np.testing.assert_allclose(changed.final, np.linalg.solve(basis, final))
    np.testing.assert_allclose(changed.matrix("a"), np.linalg.solve(basis, matrix @ basis))


@pytest.mark.parametrize("basis", [[[0, -np.inf], [0, -np.inf]], [[0, 0], [-np.inf, -np.inf]]])
def test_a_basis_with_an_empty_row_or_column_is_refused(basis):
    with pytest.raises(InvalidSetting, match="singular"):
        MA(LOG, [0, 0], [0, 0], {}).change_basis(basis)
