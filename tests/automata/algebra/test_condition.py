import itertools
import math
import pickle
from fractions import Fraction as F

import numpy as np
import pytest
import sympy
from flint import fmpq_poly
from hypothesis import given
from hypothesis import strategies as st

from automata import (
    MA,
    PFA,
    RATIONAL,
    Divergent,
    LimitExceeded,
    SemiringError,
    convergence,
    expected_length,
    prefix_series,
    renormalise,
    symbolic,
    total_weight,
)
from automata.algebra.totals import condition, poles
from automata.semirings import inequalities

p, q = sympy.symbols("p q")
PQ = symbolic(p, q)


def probes(count, *, sink=True):
    """Start again unless `count` probes in a row are lost."""
    arcs = [(0, "a", 1, q)] + [(0, "a", count + 2, 1 - q), (count + 2, "a", count + 2, 1)] * sink
    arcs += [(s, "a", to, w) for s in range(1, count + 1) for to, w in ((s + 1, p), (0, 1 - p))]
    return MA.from_arcs(PQ, {0: 1}, {count + 1: 1}, arcs)


def walk(size, pace=1):
    moves = (1, p * pace), (-1, (1 - p) * pace), (0, 1 - pace)
    arcs = [(s, "a", s + step, w) for s in range(1, size) for step, w in moves]
    return MA.from_arcs(PQ, {size // 2: 1}, {size: 1}, arcs)


def square(matrix, final=(1, 2)):
    return MA(PQ, [1, 0], final, {"a": matrix})


def radius(model, at):
    matrix = model.trim().over(RATIONAL, at=at).matrix("a").astype(float)
    return np.abs(np.linalg.eigvals(matrix)).max()


@pytest.mark.parametrize("sink", [True, False])
def test_probabilities_need_each_loop_under_one(sink):
    found = convergence(probes(11, sink=sink)).condition
    assert (q - p**11 * q < 1) in found.args
    assert len(str(found)) < 90


@pytest.mark.parametrize(
    "model",
    [
        probes(3),
        probes(3, sink=False),
        walk(6),
        2 * walk(5) - probes(2),
        walk(50, pace=q),
        square([[p / 2, q / 2], [q / 2, p / 2]], [1 - p / 2 - q / 2] * 2),
        square([[p, 1 - p], [0, q]], [0, 1 - q]),
        walk(40).map_weights(PQ, lambda weight: {p: -p / 8, 1 - p: q / 8}.get(weight, weight))
        + probes(2),
    ],
)
def test_the_condition_implies_convergence_and_holds_for_probabilities(model):
    found = convergence(model).condition
    values = [F(-3, 2), F(-1, 3), F(0), F(1, 3), F(9, 10), F(1), F(5, 2)]
    for x, y in itertools.product(values, repeat=2):
        if found.subs({p: x, q: y}):
            assert radius(model, {p: x, q: y}) < 1 - 1e-9
        else:
            assert not (0 < x < 1 and 0 < y < 1)


def test_it_is_exact_at_the_edge_of_the_probabilities():
    found = convergence(probes(3)).condition
    assert found.subs({p: 0, q: F(1, 2)})
    assert found.subs({p: 1, q: 1})
    assert not found.subs({p: 0, q: 1})


def test_what_cancels_sets_no_condition():
    loop, heavy = (MA(PQ, [1], [1], {"a": [[weight]]}) for weight in (p, 2))
    assert convergence(loop - loop).converges is True
    assert convergence(heavy + loop - heavy).condition == (abs(p) < 1)
    assert total_weight(heavy * q + heavy * -q) == 0


def test_assumptions_can_settle_the_verdict():
    r = sympy.Symbol("r", positive=True)
    assert convergence(MA(symbolic(r), [1], [1], {"a": [[r / (1 + r)]]})).converges is True
    assert convergence(MA(symbolic(r), [1], [1], {"a": [[1 + r]]})).converges is False


def test_it_is_found_only_when_read(monkeypatch):
    with monkeypatch.context() as patch:
        patch.delattr(condition, "condition_of")
        answer = pickle.loads(pickle.dumps(convergence(probes(3))))
        assert "condition=<not yet read>" in repr(answer)
        assert answer.total == total_weight(probes(3))
    assert (answer.converges, answer.spectral_radius) == (None, None)
    assert answer.condition == convergence(probes(3)).condition


def test_a_long_condition_is_refused_and_the_total_is_not(monkeypatch):
    monkeypatch.setattr(poles, "MAX_CONDITION_TERMS", 3)
    answer = convergence(MA(PQ, [1, 0], [1, 0], {"a": [[p, q], [q, p + q]]}))
    assert answer.converges is None
    assert answer.total is not None
    with pytest.raises(LimitExceeded, match="terms in a condition"):
        _ = answer.condition


def test_products_of_probabilities_share_their_clauses():
    arcs = [(0, "a", 0, p * q / 2), (0, "a", 1, p * (1 - q)), (0, "a", 1, p * q / 2)]
    arcs += [(1, "a", 0, p**2), (1, "a", 1, p * (1 - p))]
    found = convergence(MA.from_arcs(PQ, {0: 1}, [1 - p, 1 - p], arcs)).condition
    assert {own.lhs for own in found.args if own.rhs == 0} == {p, 1 - p, q, 2 - q}


@pytest.mark.parametrize(
    "matrix",
    [
        [[1 + p**2, 0], [0, 0]],
        [[0, 2], [-2, p]],  # the determinant is four
        [[p, 1], [0, p + 3]],
        [[p, 1], [0, 1 / p]],
        [[p, q], [(1 - p**2) / q, -p]],  # the eigenvalues are 1 and -1
        [[p * q, 1], [0, 3 - p**2 * q**2]],
        [[p**2 + q**2, 1], [0, p + q - F(5, 2)]],  # a disc, and a strip that passes it by
        [[0, 2 * sympy.I], [1, 0]],
    ],
    ids=str,
)
def test_a_sum_that_converges_for_no_values_has_no_formula(matrix):
    answer = convergence(model := square(matrix))
    assert (answer.converges, answer.total, answer.condition) == (False, None, sympy.false)
    for call in (total_weight, expected_length, prefix_series):
        with pytest.raises(Divergent):
            call(model)
    assert total_weight(model + square([[q, 0], [0, 0]]) - model) == PQ.coerce(1 / (1 - q))


@pytest.mark.parametrize(
    ("matrix", "x", "y"),
    [
        ([[p, 1], [0, p + F(199, 100)]], F(-995, 1000), 0),
        ([[p**2 + q**2, 1], [0, p + q - F(12, 5)]], F(701, 1000), F(701, 1000)),
        ([[(p - 7) ** 2 + (q - 9) ** 2 + F(1, 2), 0], [0, 0]], 7, 9),
        ([[1000 * (p**2 - 2), 1], [0, p * q - 100]], F(14142, 10000), 71),
    ],
    ids=range(4),
)
def test_a_sum_that_converges_for_a_few_values_keeps_its_formula(matrix, x, y):
    model, at = square(matrix), {p: x, q: y}
    assert total_weight(model).subs(at) == total_weight(model.over(RATIONAL, at=at))


def test_a_sum_may_fail_only_the_full_schur_cohn_test():
    last = [F(1, 2) + p**2 / (1000 + 1000 * p**2), F(5, 2), -1, F(-3, 2)]
    companion = [*np.eye(4, dtype=int)[1:].tolist(), last]
    model = MA(PQ, [1, 0, 0, 0], [0, 0, 0, 1], {"a": companion})
    assert min(radius(model, {p: x, q: 0}) for x in (0, 1, 1000)) > 1.1
    assert convergence(model).total is None


def test_assumptions_can_leave_no_values():
    r, n = sympy.Symbol("r", positive=True), sympy.Symbol("n", negative=True)
    for weight in (r**2 - 2 * r + 2 + r**3, 1 - n, n**2 + 2 * n + 2 - n**3):
        model = MA(symbolic(r, n), [1], [1], {"a": [[weight]]})
        for call in (total_weight, renormalise):
            with pytest.raises(Divergent):
                call(model)
    with pytest.raises(Divergent):
        MA.from_arcs(symbolic(r), [1], [1], [(0, None, 0, -1 - r)])


@pytest.mark.parametrize("loop", [1 + p**2, -2 - p**2 * q**2, p + 1 / p], ids=str)
def test_a_loop_that_is_always_too_heavy_is_refused_by_every_call(loop):
    pfa = PFA(PQ, [1], [1 - loop], {"a": [[loop]]})
    assert convergence(pfa).converges is False
    for call in (
        lambda: total_weight(pfa),
        lambda: expected_length(pfa),
        lambda: MA(PQ, [1], [loop], {}).star(),
        lambda: MA.from_arcs(PQ, [1], [1], [(0, None, 0, loop)]),
        lambda: MA.from_arcs(PQ, {0: 1}, {0: 1}, [(0, None, 1, loop / q), (1, None, 0, q)]),
    ):
        with pytest.raises(Divergent):
            call()


def test_a_loop_that_is_heavy_only_near_zero_keeps_its_star():
    loop, star = 5 - p, PQ.coerce(1 / (p - 4))
    assert total_weight(PFA(PQ, [1], [1 - loop], {"a": [[loop]]})) == 1
    assert MA(PQ, [1], [loop], {}).star()("") == star
    assert MA.from_arcs(PQ, {0: 1}, {0: 1}, [(0, None, 1, loop), (1, None, 0, 1)])("") == star


def test_long_coefficients_are_factored():
    model, at = square([[2**40 * p, 1], [0, -(3**40) * p]]), {p: F(1, 2**70), q: 0}
    answer = convergence(model)
    assert answer.total.subs(at) == total_weight(model.over(RATIONAL, at=at))
    assert answer.condition.subs(at)
    assert not answer.condition.subs(p, F(1, 2**50))


@pytest.mark.parametrize(
    "loop", [2 - p - p**20_000, 1 + p**90 - 2 * (10**40 * p - 1) ** 2], ids=["high", "close"]
)
def test_a_hard_search_for_values_is_given_up(loop):
    assert total_weight(MA(PQ, [1], [1], {"a": [[loop]]})) == PQ.coerce(1 / (1 - loop))


@given(st.sets(st.fractions(-300, 300, max_denominator=50), max_size=6), st.integers(1, 999))
def test_one_point_is_tried_between_each_two_roots(roots, square):
    factors = (fmpq_poly([-own.numerator, own.denominator]) for own in roots)
    polynomial = math.prod(factors, start=fmpq_poly([square, 0, 1]))
    points = list(inequalities._between_roots(polynomial, lambda steps: None))
    assert not roots & set(points)
    assert [sum(root < own for root in roots) for own in points] == list(range(len(roots) + 1))


def test_an_imaginary_symbol_is_refused_on_a_cycle_and_the_way_round_works():
    z = sympy.Symbol("z", imaginary=True)
    loop = MA(symbolic(z), [1], [1], {"a": [[1 + z**2]]})  # it converges at z = I/2
    for call in (convergence, total_weight):
        with pytest.raises(SemiringError, match="z is declared not to be real"):
            call(loop)
    assert total_weight(MA(symbolic(z), [1, 0], [0, 1], {"a": [[0, z], [0, 0]]})) == z
    rewritten = convergence(loop.over(symbolic(p), at={z: sympy.I * p}))
    assert rewritten.total == 1 / p**2
    assert rewritten.condition.subs(p, sympy.Rational(1, 2))
