import math
import pickle
from fractions import Fraction as F

import numpy as np
import pytest
import sympy
from hypothesis import given
from hypothesis import strategies as st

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
    symbolic,
)
from automata.semirings.flint_fields import is_stable
from automata.strategies import automata, weights
from tests.support.algebra import SEMIRINGS, SYMBOLIC, all_words, each, p, q


@pytest.mark.parametrize(
    ("semiring", "value", "reason"),
    [
        (RATIONAL, 0.5, "float is not exact"),
        (RATIONAL, np.float32(1), "float is not exact"),
        (RATIONAL, "1/2", "integers or Fractions"),
        (NATURAL, 1.0, "float is not exact"),
        (NATURAL, -1, "not negative"),
        (NATURAL, F(1, 2), "integers"),
        (BOOLEAN, 2, "True and False"),
        (BOOLEAN, 1.0, "True and False"),
        (REAL, math.nan, "finite"),
        (NONNEGATIVE, -1, "not negative"),
        (VITERBI, -1, "not negative"),
        (LOG, math.inf, "natural logs"),
        (TROPICAL, -math.inf, "costs"),
        (SYMBOLIC, 0.5, "float is not exact"),
        (SYMBOLIC, 0.5 * p, "float is not exact"),
        (SYMBOLIC, sympy.Symbol("r"), "not one of its symbols"),
        (SYMBOLIC, sympy.sqrt(p), "quotient of polynomials"),
        (SYMBOLIC, "p + 1", "SymPy expressions"),
        (SYMBOLIC, 1 / ((p + 1) ** 2 - p**2 - 2 * p - 1), "denominator is zero"),
    ],
)
def test_a_foreign_weight_is_refused_with_its_place(semiring, value, reason):
    with pytest.raises(SemiringError, match=f"the matrix of 'a' holds .* at .0, 0.*{reason}"):
        MA(semiring, [semiring.one], [semiring.one], {"a": [[value]]})


@each([RATIONAL, NATURAL, SYMBOLIC])
def test_numpy_integers_do_not_overflow(semiring):
    model = MA(semiring, [np.int64(1)], [1], {"a": [[F(np.int64(2**40))]]})
    assert model("aaa") == 2**120


@pytest.mark.parametrize(
    ("semiring", "value"),
    [(RATIONAL, F(-1)), (NATURAL, 1), (REAL, 2.0), (LOG, 0.0), (TROPICAL, -1.0), (VITERBI, 1.5)],
)
def test_a_star_that_diverges_is_refused(semiring, value):
    with pytest.raises(Divergent):
        semiring.star(value)


@each(SEMIRINGS)
@given(data=st.data())
def test_matrix_products_agree_with_add_and_multiply(semiring, data):
    entries = data.draw(st.lists(weights(semiring=semiring), min_size=12, max_size=12))
    left, right = semiring.array(entries, (12,), "entries").reshape(2, 6)
    left, right = left.reshape(2, 3), right.reshape(3, 2)
    expected = semiring.zeros((2, 2))
    for i, j, k in np.ndindex(2, 2, 3):
        expected[i, j] = semiring.add(expected[i, j], semiring.multiply(left[i, k], right[k, j]))
    product = semiring.matmul(left, right)
    assert product.tolist() == (
        expected.tolist() if semiring.exact else [pytest.approx(r) for r in expected]
    )


def test_log_products_keep_terms_far_below_the_largest():
    left = np.array([[0.0, -2000.0]] * 2)
    assert LOG.matmul(left, LOG.identity(2)).tolist() == left.tolist()


@given(automata())
def test_models_survive_pickling(model):
    words = all_words(model.alphabet, 2)
    copy = pickle.loads(pickle.dumps(model))
    assert copy.semiring == model.semiring
    assert copy.weights(words).tolist() == model.weights(words).tolist()


def test_sympy_matrices_serve_as_vectors_and_matrices():
    initial, final = sympy.Matrix([[1, 0]]), sympy.Matrix([0, 1])
    assert MA(SYMBOLIC, initial, final, {"a": sympy.Matrix([[p, 1], [0, q]])})("aa") == p + q


def test_symbolic_weights_have_one_form():
    assert SYMBOLIC.coerce((p**2 - q**2) / (2 * q - 2 * p)) == SYMBOLIC.coerce(-(p + q) / 2)
    assert symbolic("q, p") == SYMBOLIC != symbolic(p)
    weight = SYMBOLIC.coerce(p / (1 - 3 * q))
    assert SYMBOLIC.terms(weight) == ({(1, 0): -1}, {(0, 1): 3, (0, 0): -1})


@pytest.mark.parametrize("symbols", [(), (p, p), (p + 1,)])
def test_symbolic_needs_distinct_symbols(symbols):
    with pytest.raises(InvalidSetting):
        symbolic(*symbols)


@given(st.lists(st.integers(-6, 6), min_size=9, max_size=9))
def test_exact_stability_agrees_with_eigenvalues(entries):
    matrix = RATIONAL.array([F(x, 7) for x in entries], (9,), "entries").reshape(3, 3)
    radius = np.abs(np.linalg.eigvals(matrix.astype(float))).max()
    assert is_stable(RATIONAL.lift(matrix)) == (radius < 1 - 1e-9)


@each([TROPICAL, LOG])
def test_weights_agree_with_pynini(semiring):
    pytest.importorskip("pynini")
    from benchmarks import openfst_weights as peer

    words = peer.random_words(50)
    for seed, (size, fan) in enumerate([(1, 1), (4, 4), (12, 2)]):
        model = peer.random_model(semiring, size, fan, seed)
        fst = peer.to_pynini(model)
        expected = peer.pynini_weights(fst, peer.compiled(words, fst))
        assert model.weights(words) == pytest.approx(expected, abs=1e-4)
