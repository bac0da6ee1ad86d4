"""Sums over many denominators: quick where they cancel, and refused where they do not."""

from fractions import Fraction as F

import pytest
import sympy
from hypothesis import given
from hypothesis import strategies as st

from automata import HMM, MA, PFA, RATIONAL, InvalidModel, LimitExceeded, Process, symbolic
from automata.semirings import ratios
from tests.support.algebra import SYMBOLIC, p, q

ODDS = sympy.symbols("x:40")
MANY = symbolic(*ODDS)


def test_denominators_that_cancel_in_pairs_are_validated():
    matrices = {x.name: [[x / (1 + x) / 41, 1 / (1 + x) / 41], [0, 0]] for x in ODDS}
    model = PFA(MANY, [1, 0], [F(1, 41), 1], matrices)
    assert model.over(RATIONAL, at=dict.fromkeys(ODDS, 3))(["x7"]) == F(3, 4 * 41 * 41) + F(
        1, 4 * 41
    )
    shares = [1 / (1 + x) / 40 for x in ODDS] + [x / (1 + x) / 40 for x in ODDS]
    assert len(HMM(MANY, [1], [[1]], {k: [s] for k, s in enumerate(shares)}).alphabet) == 80
    assert len(Process(MANY, [1], {k: [[s]] for k, s in enumerate(shares)}).alphabet) == 80


@pytest.mark.parametrize(
    ("count", "error", "message"),
    [
        (1, InvalidModel, r"sum to 1/\(x0 \+ 1\), not 1"),
        (8, InvalidModel, "sum to a long formula"),
        (15, InvalidModel, "sum to a long formula"),
        (40, LimitExceeded, "1,000,000 terms"),
    ],
)
def test_denominators_that_do_not_cancel_are_refused(count, error, message):
    with pytest.raises(error, match=message):
        PFA(MANY, [1], [0], {x.name: [[1 / (1 + x)]] for x in ODDS[:count]})


@pytest.mark.parametrize("weight", [sum(1 / (1 + x) for x in ODDS), sum(ODDS) ** 1000])
def test_a_short_formula_with_too_many_terms_is_refused_with_its_place(weight):
    with pytest.raises(LimitExceeded, match=r"final, at \[1\]: .* terms"):
        MA(MANY, [1, 1], [1, weight], {})


def test_many_products_of_terms_are_allowed_if_they_fall_together(monkeypatch):
    monkeypatch.setattr(ratios, "MAX_WORKING_TERMS", 66)
    semiring, base = symbolic(p, q), (1 + p + q) ** 5
    assert semiring.multiply(base, base) == sympy.expand(base**2)
    with pytest.raises(LimitExceeded):
        semiring.multiply(base, base * (p + 2))


@given(st.lists(st.tuples(*[st.sampled_from([1, -2, p, 1 - p, 2 * q, p * q - q])] * 3), max_size=4))
def test_a_sum_is_in_the_normal_form(terms):
    quotients = [sympy.sympify(a) / (b * c) for a, b, c in terms]
    total = SYMBOLIC.coerce(sum(quotients))
    assert total == SYMBOLIC.coerce(sympy.cancel(sum(quotients)))
