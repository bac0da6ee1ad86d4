"""A falsifying example can be pasted into a test."""

from fractions import Fraction

import numpy as np
import pytest
import sympy
from hypothesis import given
from hypothesis import strategies as st

import automata as library
from automata import LOG, MA, NATURAL, RATIONAL, REAL, Transducer, expectation, symbolic
from automata.strategies import as_source, automata, fmas, hmms, pfas, processes, stopping_hmms
from tests.support.algebra import Languages, back_off, gaussian

NAMES = {name: getattr(library, name) for name in library.__all__}
NAMES |= {"Fraction": Fraction, "Languages": Languages, "Symbol": sympy.Symbol}


def contents(model):
    storages = [type(part) for part, _ in model.operators.blocks()]
    arrays = [*model.parts.stored(), *model.operators.layout()]
    return (
        type(model),
        model.semiring,
        model.alphabet,
        model.states,
        storages,
        [a.tolist() for a in arrays],
    )


@pytest.mark.parametrize("family", [automata, fmas, pfas, stopping_hmms, processes, hmms])
@given(data=st.data())
def test_every_drawn_model_is_rebuilt(family, data):
    model = data.draw(family(max_states=5))
    assert contents(eval(as_source(model), dict(NAMES))) == contents(model)


ROOT = sympy.Symbol("x", positive=True)
NAMED = MA.from_arcs(NATURAL, {"in": 1}, {"out": 2}, [("in", ("x", 1), "out", 3)])


@pytest.mark.parametrize(
    "model",
    [
        NAMED,
        (NAMED + NAMED).with_states("wxyz"),
        MA.from_arcs(LOG, [0], [-np.inf], [(0, None, 0, -0.1)], epsilon="none"),
        MA(symbolic(ROOT), [ROOT / 2 + Fraction(1, 3)], [1 / ROOT], {"it's\n": [[Fraction(1, 2)]]}),
        MA(Languages(), [frozenset("x")], [frozenset()], {library.UNKNOWN: [[frozenset([""])]]}),
        Transducer(RATIONAL, [1], {("in", 0): [[Fraction(1, 3)]], ("in", 1): [[Fraction(2, 3)]]}),
        gaussian(3),
        MA(expectation(symbolic(ROOT)), [(ROOT, 1)], [(1, 0)], {"a": [[(0, 1 / ROOT)]]}),
    ],
)
def test_odd_models_are_rebuilt(model):
    assert contents(eval(as_source(model), dict(NAMES))) == contents(model)


def test_a_back_off_model_keeps_its_matrices():
    model = back_off(5, 4)
    assert eval(as_source(model), dict(NAMES)).arcs() == model.arcs()


def test_hypothesis_prints_the_call():
    @given(fmas(semiring=REAL, min_states=1, max_states=1, alphabet="a"), st.data())
    def wrong(model, data):
        data.draw(pfas(semiring=RATIONAL))
        raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError) as caught:
        wrong()
    notes = "\n".join(caught.value.__notes__)
    assert "model=FMA(REAL, [0.0], [[0.0]], {'a': [0.0]}, [0.0])" in notes
    assert "PFA(RATIONAL, [1], [1], {})" in notes
