import numpy as np
import pytest
from scipy.optimize import nnls

from automata import (
    MA,
    NONNEGATIVE,
    PFA,
    REAL,
    InvalidSetting,
    convergence,
    equivalent,
    renormalise,
)
from learning import Basis, NNSpectral, estimate_hankel, log_loss, model_hankel
from learning.moments.factorisation import factorisations
from learning.moments.nonnegative import extreme_rows, least_squares
from learning.moments.subspace import Subspace
from tests.support.sources import deterministic, drawn, stopping_hmm, words_up_to


def test_least_squares_reaches_the_joint_optimum_of_an_active_set_solver():
    random = np.random.default_rng(0)
    left, right, targets = (
        random.random((9, 3)),
        random.random((4, 8)),
        random.normal(size=(5, 9, 8)),
    )
    solved, converged = least_squares(
        left.T @ left, left.T @ targets @ right.T, right @ right.T, 1e-12, 10_000
    )
    expected = [nnls(np.kron(left, right.T), target.ravel())[0].reshape(3, 4) for target in targets]
    assert converged
    assert np.allclose(solved, expected, atol=1e-8)


def test_extreme_rows_are_the_corners_of_a_mixture():
    random = np.random.default_rng(0)
    corners = random.random((4, 6))
    rows = np.vstack([random.dirichlet(np.ones(4), 50) @ corners, corners])
    assert sorted(extreme_rows(rows, 4)) == [50, 51, 52, 53]


def test_a_deterministic_source_is_recovered_from_its_block():
    fit = NNSpectral().fit(model_hankel(deterministic(), Basis(max_length=3)))
    words = words_up_to(6, "ab")
    assert fit.model.n_states == 3
    assert np.allclose(fit.model.weights(words), deterministic().weights(words), atol=1e-4)


def test_the_model_is_the_raw_automaton_renormalised():
    fit = NNSpectral(3, series="string", smoothing=0).fit(drawn(deterministic, 2000))
    assert (type(fit.raw), fit.raw.semiring) == (MA, NONNEGATIVE)
    assert equivalent(fit.model.over(REAL), renormalise(fit.raw).over(REAL), tolerance=1e-6)


def test_a_divergent_raw_series_still_gives_a_pfa():
    growing = MA(NONNEGATIVE, [1], [1], {"a": [[1.5]], "b": [[0.5]]})
    fit = NNSpectral().fit(model_hankel(growing, 7))
    assert not convergence(fit.raw).converges
    assert isinstance(fit.model, PFA)
    assert fit.model("a") / fit.model("b") == pytest.approx(3)


@pytest.mark.parametrize("series", ["prefix", "context"])
def test_derived_series_need_no_negative_conversion(series):
    fit = NNSpectral(3, series=series, smoothing=0).fit(["aa"] * 100)
    assert fit.model("aa") > 0.95


def test_restarts_never_fit_the_training_words_worse():
    sample = drawn(stopping_hmm, 2000)
    one, four = (
        log_loss(NNSpectral(5, basis=60, restarts=n).fit(sample).model, sample) for n in (1, 4)
    )
    assert four <= one


def test_the_textbook_matrices_are_two_active_set_solutions_in_turn():
    hankel = estimate_hankel(drawn(deterministic, 2000), "string", 12)
    subspace = Subspace(hankel, 3, scaling=False, seed=0)
    ((_, left, right, _),) = factorisations(subspace, 3, 0)
    raw = NNSpectral(3, textbook=True, scaling=False, restarts=1).fit(hankel).raw
    assert np.allclose([raw.initial, raw.final], [left[0], right[0]])
    for label in "ab":
        first = np.array([nnls(left, column)[0] for column in hankel.shifted(label).toarray().T])
        assert np.allclose(raw.matrix(label), [nnls(right, row)[0] for row in first.T], atol=1e-3)


@pytest.mark.parametrize("series", [None, "string", "prefix", "substring"])
def test_the_textbook_method_learns_from_each_series(series):
    train, test = drawn(deterministic, 20_000), drawn(deterministic, 2000, 1)
    fit = NNSpectral(textbook=True, series=series, basis=30).fit(train)
    assert log_loss(fit.model, test) < log_loss(deterministic(), test) + 0.03
    tried = {trial.settings["series"] for trial in fit.trials}
    assert tried == ({series} if series else {"string", "substring"})


def test_the_textbook_method_needs_the_empty_word():
    basis = Basis(prefixes=["a", "ab"], suffixes=["", "b"])
    with pytest.raises(InvalidSetting, match="empty word"):
        NNSpectral(2, textbook=True, basis=basis).fit(["ab", "abb"])
    with pytest.raises(InvalidSetting, match="context"):
        NNSpectral(textbook=True, series="context")
