import pickle
from fractions import Fraction as F
from itertools import product
from pathlib import Path

import numpy as np
import pytest

from automata import (
    MISSING,
    NONNEGATIVE,
    PSR,
    RATIONAL,
    REAL,
    ImpossibleWord,
    InvalidModel,
    SemiringError,
    draw,
    equivalent,
    load,
    minimise,
    save,
)

PUMP = load(Path(__file__).parents[3] / "docs/examples/pump.POMDP", semiring=RATIONAL)
RUNS = [run for size in range(4) for run in product(PUMP.alphabet, repeat=size)]
MODELS = {
    "exact": lambda: minimise(PUMP),
    "real": lambda: minimise(PUMP.over(REAL)),
    "nonnegative": lambda: minimise(PUMP.over(NONNEGATIVE)),
    "signed": lambda: PSR.from_operators(*minimise(PUMP).change_basis([[1, -3], [2, 7]]).parts),
}


@pytest.fixture(params=MODELS)
def psr(request):
    return MODELS[request.param]()


def test_it_scores_as_the_transducer_weighs_and_knows_what_is_impossible(psr):
    assert (type(psr), psr.n_states) == (PSR, 2)
    with np.errstate(divide="ignore"):
        exact = np.log(PUMP.weights(RUNS).astype(float))
    assert np.isinf(exact).any()
    assert np.allclose(psr.log_prob(RUNS), exact)
    with pytest.raises(ImpossibleWord):
        psr.next_output([("service", "noisy")], "run")


def test_it_predicts_responds_and_sums_out_gaps(psr):
    heard = [("run", "noisy")]
    chance = PUMP([*heard, *heard]) / PUMP(heard)
    assert psr.next_output(heard, "run")["noisy"] == pytest.approx(float(chance))
    actions = ["run", "run", "service"] * 20
    assert psr.respond(actions, seed=1) == PUMP.respond(actions, seed=1)
    gaps = [[("run", MISSING), *heard], [MISSING, *heard], [MISSING, ("run", MISSING), *heard]]
    for runs in (gaps, gaps[1:2]):
        assert np.allclose(psr.log_prob(runs), PUMP.log_prob(runs))
    long = [heard * 5000]
    assert psr.log_prob(long) == pytest.approx(PUMP.log_prob(long))


def test_it_survives_saving_and_pickling(psr, tmp_path):
    save(psr, tmp_path / "psr.json")
    for copy in (load(tmp_path / "psr.json"), pickle.loads(pickle.dumps(psr))):
        assert type(copy) is PSR
        assert equivalent(copy, psr)


def test_a_negative_share_is_clipped_within_its_own_input():
    shares = {("a", 0): 1.1, ("a", 1): -0.1, ("b", 0): 0.999, ("b", 1): 0.001}
    psr = PSR(REAL, [1], [1], {pair: [[share]] for pair, share in shares.items()})
    assert psr.next_output([], "a") == pytest.approx({0: 11 / 12, 1: 1 / 12})
    assert psr.next_output([("a", 1)], "b") == pytest.approx({0: 0.999, 1: 0.001})


def test_its_conditions_are_checked():
    halves = {("a", 0): [[F(1, 2)]], ("a", 1): [[F(1, 2)]]}
    with pytest.raises(InvalidModel, match="empty word"):
        PSR(RATIONAL, [2], [1], halves)
    with pytest.raises(InvalidModel, match="input 'b'"):
        PSR(RATIONAL, [1], [1], halves | {("b", 0): [[F(1, 2)]]})
    with pytest.raises(SemiringError, match="field"):
        PSR(NONNEGATIVE, [1], [1], halves)


def test_it_is_drawn_with_a_transducers_labels():
    assert "a / x" in draw(PSR(REAL, [1], [1], {("a", "x"): [[1]]})).source
