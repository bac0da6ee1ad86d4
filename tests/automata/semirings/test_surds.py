"""Symbolic weights that hold I and square roots."""

import pickle
from fractions import Fraction as F

import numpy as np
import pytest
import sympy
from sympy import I, Matrix, Rational, sqrt

from automata import (
    COMPLEX,
    MA,
    PFA,
    RATIONAL,
    REAL,
    Divergent,
    InvalidModel,
    LimitExceeded,
    SemiringError,
    basis_between,
    convergence,
    counterexample,
    equivalent,
    laws,
    load,
    minimise,
    regex,
    save,
    total_weight,
)
from automata.semirings.text import write_weight
from tests.support.algebra import SYMBOLIC, p, q

HADAMARD, PHASE = Matrix([[1, 1], [1, -1]]) / sqrt(2), sympy.diag(1, (1 + I) / sqrt(2))
VALUES = [sqrt(2), I * p / (1 + sqrt(3) * q), sqrt(6) - 1]


def loop(weight):
    return MA(SYMBOLIC, [1], [1], {"a": [[weight]]})


def circuit():
    return MA(SYMBOLIC, [p, q], [1, 2], {"h": HADAMARD, "t": PHASE})


def test_the_axioms_hold():
    laws.check_semiring(SYMBOLIC, [*VALUES[::2], I * p])


@pytest.mark.parametrize(
    ("written", "plain"),
    [
        ((1 + sqrt(2)) * (1 - sqrt(2)), -1),
        ((p + I) * (p - I), p**2 + 1),
        (1 / (sqrt(2) + sqrt(3)), sqrt(3) - sqrt(2)),
        ((p**2 - 2) / (p - sqrt(2)), p + sqrt(2)),
        ((sqrt(6) + p) * (sqrt(-10) + 1) - p * (1 + sqrt(-10)) - sqrt(6), 2 * sqrt(-15)),
        (((1 + I) / sqrt(2)) ** -7, (1 + I) / sqrt(2)),
        (sympy.Pow(Rational(-8, 3), Rational(3, 2), evaluate=False), -16 * sqrt(6) * I / 9),
    ],
)
def test_equal_numbers_have_one_form(written, plain):
    assert SYMBOLIC.coerce(written) == SYMBOLIC.coerce(plain)
    assert sympy.simplify(SYMBOLIC.coerce(written) - plain) == 0


def test_a_root_is_no_free_symbol_and_is_not_its_conjugate():
    assert equivalent(loop(sqrt(2)).hadamard(loop(sqrt(2))), loop(2))
    assert counterexample(loop(sqrt(2)), loop(-sqrt(2))) == ("a",)
    assert minimise(loop(sqrt(2)) + loop(2 / sqrt(2)) + loop(I)).n_states == 2
    model = circuit()
    assert model("hh") == model("t" * 8) == model("")
    assert (
        sympy.expand(model("hth") - (Matrix([[p, q]]) * HADAMARD * PHASE * HADAMARD).dot([1, 2]))
        == 0
    )
    basis = [[1, sqrt(3)], [I, p]]
    other = model.change_basis(basis)
    assert basis_between(model, other).tolist() == basis
    assert minimise(model + other).n_states == 2


def test_more_roots_than_a_small_prime_has_are_compared_exactly():
    arcs = [(0, n, 0, sqrt(n)) for n in sympy.primerange(60)]
    model = MA.from_arcs(SYMBOLIC, [1], [1], arcs)
    assert equivalent(model + model, 2 * model)


def test_roots_are_saved_pickled_and_read_as_text(tmp_path):
    model = MA(SYMBOLIC, VALUES, VALUES, {})
    save(model, tmp_path / "model.json")
    for again in (load(tmp_path / "model.json"), pickle.loads(pickle.dumps(model))):
        assert again.final.tolist() == model.final.tolist()
    for weight in model.final:
        assert regex(f"<{write_weight(weight)}>a", SYMBOLIC)("a") == weight


def test_roots_become_floats_but_not_fractions():
    floats = circuit().over(COMPLEX, at={p: 0.5j, q: sqrt(3)})
    wanted = circuit()("hth").subs({p: I / 2, q: sqrt(3)})
    assert floats("hth") == pytest.approx(complex(wanted))
    assert loop((sqrt(2) - 1) ** 200).over(REAL)("a") == pytest.approx((2**0.5 - 1) ** 200, 1e-9, 0)
    assert loop(p**2).over(RATIONAL, at={p: sqrt(2)})("a") == 2
    for weight, target in ((sqrt(2), RATIONAL), (I, REAL)):
        with pytest.raises(SemiringError, match="can hold it"):
            loop(weight).over(target)
    with pytest.raises(SemiringError, match="divides by zero"):
        loop(1 / (p**2 - 2 * p + 2)).over(COMPLEX, at={p: 1 + I})


@pytest.mark.parametrize("scale", [F(1, 2), F(99, 100), 1, F(101, 100)])
@pytest.mark.parametrize(
    "unitary", [HADAMARD, HADAMARD * PHASE, Matrix([[I]]), Matrix([[0, sqrt(2)], [1 / sqrt(2), 0]])]
)
def test_a_total_is_there_exactly_when_the_radius_is_under_one(unitary, scale):
    ends = [1, 2][: unitary.rows]
    model = MA(SYMBOLIC, ends, ends[::-1], {"a": scale * unitary})
    assert convergence(model).converges == (scale < 1)
    if scale < 1:
        wanted = np.linalg.solve(np.eye(len(ends)) - np.array(scale * unitary, complex), ends[::-1])
        assert complex(total_weight(model)) == pytest.approx(wanted @ ends)


def test_a_finite_series_of_roots_has_a_total():
    assert total_weight(MA.from_words(SYMBOLIC, {"a": sqrt(2), "bb": p})) == sqrt(2) + p


def test_the_condition_is_on_the_modulus():
    answer = convergence(loop(p * (1 + I)))
    assert sympy.simplify(answer.total - 1 / (1 - p * (1 + I))) == 0
    assert [answer.condition.subs(p, x) for x in (F(7, 10), F(-71, 100))] == [True, False]
    with pytest.raises(Divergent):
        ((sqrt(2) + F(-1, 3)) * loop(p)).star()


def test_probabilities_may_be_irrational_but_not_complex():
    coin = PFA(SYMBOLIC, [1], [1 - 1 / sqrt(2)], {"a": [[1 / sqrt(2)]]})
    assert coin.log_prob(["a"]) == pytest.approx(np.log(0.5**0.5 - 0.5))
    assert total_weight(2 * coin) == 2
    for weight, fault in ((sqrt(2), "negative"), (I / 2, "not real")):
        with pytest.raises(InvalidModel, match=fault):
            PFA(SYMBOLIC, [1], [1 - weight], {"a": [[weight]]})


@pytest.mark.parametrize("weight", [sqrt(p), sympy.cbrt(2), sqrt(1 + sqrt(2)), sympy.pi])
def test_other_irrationals_are_refused(weight):
    with pytest.raises(SemiringError, match="square roots of rationals"):
        loop(weight)


def test_the_roots_in_one_weight_are_limited():
    with pytest.raises(LimitExceeded, match="different square roots"):
        loop(1 / sum(map(sqrt, sympy.primerange(60))))
