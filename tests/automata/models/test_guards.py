"""What a model refuses to be built from, to become, or to be asked."""

import numpy as np
import pytest
from scipy import sparse

from automata import (
    FMA,
    HMM,
    MA,
    RATIONAL,
    REAL,
    UNKNOWN,
    AutomataError,
    InvalidModel,
    InvalidSetting,
    LimitExceeded,
    limits,
    to_fma,
)
from automata.models import building, products
from tests.support.algebra import gaussian
from tests.support.reference import random_model


def test_a_model_cannot_be_changed_through_its_arrays():
    model = MA.from_words(REAL, {"ab": 1, "b": 2}) + gaussian(2, "ab")
    for array in (model.initial, model.final, model.matrix("a")):
        with pytest.raises(ValueError, match="read-only"):
            array[0] = 7


@pytest.mark.parametrize(
    ("part", "value", "message"),
    [
        ("initial", np.ones(3), "initial has shape"),
        ("final", np.ones(1), "final has shape"),
        ("alphabet", ["a"], "1 labels do not fit 3"),
    ],
)
def test_parts_that_do_not_fit_are_refused(part, value, message):
    with pytest.raises(InvalidModel, match=message):
        MA.from_operators(*gaussian(2).parts._replace(**{part: value}))


@pytest.mark.parametrize(
    "build",
    [
        lambda size: MA(REAL, [1] * size, [1] * size, {}),
        lambda size: MA.from_words(REAL, {"a" * (size - 1): 1}),
        lambda size: MA.from_arcs(REAL, {0: 1}, {size - 1: 1}, []),
    ],
)
def test_the_limit_on_states_is_exact(build, monkeypatch):
    monkeypatch.setattr(building, "MAX_STATES", 5)
    assert build(5).n_states == 5
    with pytest.raises(LimitExceeded, match="6 states"):
        build(6)


def test_matrices_past_the_limit_are_refused_before_they_are_read(monkeypatch):
    monkeypatch.setattr(limits, "MAX_CELLS", 0)
    with pytest.raises(LimitExceeded, match="the matrices"):
        MA(REAL, np.ones(2000), np.ones(2000), {"a": None})
    with pytest.raises(LimitExceeded, match="emissions and transitions"):
        FMA(REAL, np.ones(2000), None, {}, None)
    with pytest.raises(LimitExceeded, match="FMA of 1,200 states"):
        to_fma(gaussian(2, range(600)))


def test_a_product_with_too_many_states_is_refused(monkeypatch):
    monkeypatch.setattr(products, "MAX_STATES", 5)
    with pytest.raises(LimitExceeded, match="6 states"):
        gaussian(2).hadamard(gaussian(3))


def test_a_sparse_matrix_that_is_too_small_is_not_padded():
    with pytest.raises(InvalidModel, match="'a' has the wrong shape"):
        MA(REAL, [1, 1, 1], [1, 1, 1], {"a": sparse.csr_array(np.eye(2))})


@pytest.mark.parametrize(("target", "denominator"), [(REAL, 10), (RATIONAL, 0), (RATIONAL, 2.5)])
def test_a_denominator_that_cannot_apply_is_refused(target, denominator):
    with pytest.raises(InvalidSetting, match="max_denominator"):
        gaussian(1).over(target, max_denominator=denominator)


def test_a_label_that_one_term_lacks_weighs_zero_there_unless_it_is_unknown():
    other = MA.from_words(REAL, {"z": 1})
    assert (gaussian(2) + other)("z") == 1
    anything = MA(REAL, [1], [1], {"a": [[2]], "b": [[3]], UNKNOWN: [[5]]})
    assert (anything + other)("z") == 6


@pytest.mark.parametrize(
    ("call", "named"),
    [
        (lambda model: model.most_likely(), "length"),
        (lambda model: model.most_likely(length=-1), "length"),
        (lambda model: model.most_likely(-1, length=1), "count"),
        (lambda model: model.most_likely(length=1, max_prefixes=0), "max_prefixes"),
        (lambda model: model.sample(-1, length=1), "count"),
        (lambda model: model.sample(length=1, prefix=[0, 1]), "length"),
        (lambda model: model.sample(length=1, seed=-1), "seed"),
    ],
)
def test_a_bad_request_for_words_is_named(call, named):
    with pytest.raises(InvalidSetting, match=named):
        call(random_model("process"))


def test_requests_for_nothing_are_met():
    model = random_model("process")
    assert model.most_likely(length=0) == model.sample(length=0, seed=0) == [()]
    assert model.most_likely(0, length=1) == model.sample(0, length=1, seed=0) == []


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: MA(REAL, [1], [1], [[[1]]]), "must be a mapping"),
        (lambda: MA.from_words(REAL, ["a"]), "must map words"),
        (lambda: MA.from_arcs(REAL, [1], [1], [None]), "arc 0 is None"),
        (lambda: MA.from_arcs("REAL", [1], [1], []), "must be a semiring"),
        (lambda: gaussian(1).map_weights("REAL", float), "must be a semiring"),
        (lambda: gaussian(1).over(REAL, at=[1]), "at must map"),
        (lambda: gaussian(1).over(REAL, at={"p": 1}), "REAL has none"),
        (lambda: HMM(REAL, [1], [[1]], {"a": [1.5], "b": [-0.5]}), "on 'b' is negative"),
    ],
)
def test_a_bad_argument_is_named(call, message):
    with pytest.raises(AutomataError, match=message):
        call()
