import copy
import json
import pickle
from itertools import pairwise, product

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from automata import (
    MISSING,
    AutomataError,
    Categorical,
    Channels,
    EmissionHMM,
    FormatError,
    Gaussian,
    ImpossibleWord,
    InvalidModel,
    InvalidSample,
    Poisson,
    UnknownSymbol,
    draw,
    from_hmmlearn,
    load,
    save,
    stationary_distribution,
    to_hmmlearn,
)

INITIAL, MOVES = [0.3, 0.7], [[0.9, 0.1], [0.2, 0.8]]
MEANS, COVARIANCES = (
    np.array([[0, 1], [2, -1]]),
    np.array([[[1, 0.5], [0.5, 2]], [[3, -1], [-1, 1]]]),
)
LABELS, RATES = {"a": [0.75, 0.125], ("b", 1): [0.25, 0.875]}, [2, 0.5]
MIXED = EmissionHMM(
    INITIAL,
    MOVES,
    Channels(Categorical(LABELS), Poisson(RATES), Gaussian(means=MEANS, covariances=COVARIANCES)),
    columns=["kind", "count", "x", "y"],
    states=["calm", "busy"],
)
PLAIN = EmissionHMM(INITIAL, MOVES, Gaussian(means=[0, 3], variances=[1, 2]))
WORD = [["a", 1, 0.5, 1], [("b", 1), None, MISSING, -2], None, [np.nan, 2000, 1, np.nan]]


def path_logs():
    """The joint log-density of `WORD` and each path, from SciPy's densities."""
    emitted = [
        [
            np.log(LABELS["a"][state])
            + stats.poisson.logpmf(1, RATES[state])
            + stats.multivariate_normal.logpdf([0.5, 1], MEANS[state], COVARIANCES[state]),
            np.log(LABELS["b", 1][state])
            + stats.norm.logpdf(-2, MEANS[state, 1], COVARIANCES[state, 1, 1] ** 0.5),
            0,
            stats.poisson.logpmf(2000, RATES[state])
            + stats.norm.logpdf(1, MEANS[state, 0], COVARIANCES[state, 0, 0] ** 0.5),
        ]
        for state in range(2)
    ]
    return {
        path: np.log(INITIAL[path[0]])
        + sum(np.log(MOVES[a][b]) for a, b in pairwise(path))
        + sum(emitted[state][step] for step, state in enumerate(path))
        for path in product(range(2), repeat=4)
    }


def test_every_answer_agrees_with_the_sum_over_paths():
    logs = path_logs()
    total, ranked = np.logaddexp.reduce([*logs.values()]), sorted(logs, key=logs.get, reverse=True)
    assert_allclose(MIXED.log_prob([WORD, []]), [total, 0], rtol=1e-12)
    assert MIXED.surprisal([WORD])[0].sum() == pytest.approx(-total, rel=1e-12)
    busy = sum(np.exp(log - total) * np.array(path) for path, log in logs.items())
    assert_allclose(MIXED.posterior(WORD)[:, 1], busy, atol=1e-11)
    expected = [(pytest.approx(logs[path]), list(path)) for path in ranked[:3]]
    assert MIXED.best_paths(WORD, 3) == expected
    assert MIXED.viterbi([WORD, []]) == [expected[0], (0, [])]
    assert_allclose(np.mean(MIXED.sample_paths(WORD, 4000, seed=0), axis=0), busy, atol=0.03)
    follower = MIXED.filter(WORD[:1])
    assert_allclose(
        [follower.update(row) for row in WORD[1:]], MIXED.surprisal([WORD])[0][1:], atol=1e-9
    )
    assert follower.log_prob == pytest.approx(total)
    assert_allclose(follower.belief, MIXED.posterior(WORD)[-1] @ MOVES)


def test_any_columns_of_a_full_covariance_are_integrated_out():
    random = np.random.default_rng(0)
    factors, rows = random.normal(size=(2, 5, 7)), random.normal(size=(40, 5))
    emission = Gaussian(means=rows[:2].copy(), covariances=factors @ factors.mT)
    rows[:, 1:][random.random((40, 4)) < 0.5] = np.nan
    expected = [
        [
            stats.multivariate_normal.logpdf(row[seen], mean[seen], covariance[seen][:, seen])
            for mean, covariance in zip(emission.means, emission.covariances, strict=True)
        ]
        for row, seen in zip(rows, ~np.isnan(rows), strict=True)
    ]
    assert_allclose(EmissionHMM(INITIAL, MOVES, emission).log_densities(rows), expected, rtol=1e-12)


def test_a_word_may_be_given_in_many_ways():
    values = [0.5, np.nan, 2.0]
    frozen = np.array(values)
    frozen.flags.writeable = False
    forms = [
        frozen,
        [0.5, None, 2],
        (0.5, MISSING, 2),
        iter(values),
        [[0.5], [None], [2]],
        np.float32(values)[:, None],
        np.ma.masked_equal([0.5, 9, 2], 9),
        pd.Series([0.5, pd.NA, 2], dtype="Float64"),
        pd.DataFrame({"x": values}),
        pl.DataFrame({"x": [0.5, None, 2]}),
    ]
    assert_allclose(PLAIN.log_prob(forms), PLAIN.log_prob([values])[0])
    assert_allclose(PLAIN.log_prob(np.array([values] * 2)[..., None]), PLAIN.log_prob([values] * 2))
    assert PLAIN.log_prob([]).shape == (0,)
    assert PLAIN.viterbi([]) == PLAIN.posteriors([]) == PLAIN.surprisal([]) == []
    frame = {"y": [1.0], "note": ["-"], "x": [0.5], "count": [1], "kind": ["a"]}
    assert_allclose(
        MIXED.log_prob([pd.DataFrame(frame), pl.DataFrame(frame)]), MIXED.log_prob([WORD[:1]])[0]
    )


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (["a", 1, np.inf, 0], "column 'x' of step 1 of the word at index 1 is inf"),
        (["a", -1, 0, 0], "column 'count' of step 1 of the word at index 1 is -1, but a count"),
        (["a", 1.5, 0, 0], "is 1.5, but a count must be a whole number"),
        (["a", 1, "high", 0], "step 1 of the word at index 1 is 'high', which is no number"),
        (["a", 1, 0], "step 1 of the word at index 1 has 3 values, not 4"),
        ([[], 1, 0, 0], "cannot be a label"),
        (["c", 1, 0, 0], "column 'kind' of step 1 of the word at index 1, the label 'c' is not"),
    ],
)
def test_a_bad_value_is_refused_with_its_place(row, message):
    with pytest.raises((InvalidSample, UnknownSymbol), match=message) as caught:
        MIXED.log_prob([WORD, [WORD[0], row]])
    assert caught.value.index == 1


def test_a_label_may_be_a_tuple():
    model = EmissionHMM([1], [[1]], Categorical({(1, 2): [0.25], (3, 4): [0.75]}))
    assert_allclose(np.exp(model.log_prob([[(1, 2), (3, 4)], [[(1, 2)], [(3, 4)]]])), 3 / 16)


def test_one_word_is_not_taken_for_a_collection():
    for word in np.zeros((9, 1)), np.zeros(9), [1.0, 2.0], pd.DataFrame({"x": [1.0]}):
        with pytest.raises(InvalidSample, match="one word"):
            PLAIN.log_prob(word)


def test_an_impossible_word():
    word = [["c", 1, 0, 0]]
    assert MIXED.viterbi([word], unknown="zero") == [(-np.inf, [])]
    silent = EmissionHMM([1], [[1]], Poisson([0]))
    assert silent.log_prob([[0, 0], [0, 1]]).tolist() == [0, -np.inf]
    for call in silent.posterior, silent.filter, silent.filter().update, silent.sample_paths:
        with pytest.raises(ImpossibleWord):
            call([1])


def test_an_outlier_does_not_underflow_where_transitions_hold_zeros():
    model = EmissionHMM([1, 0], [[0.5, 0.5], [0, 1]], Gaussian(means=[0, 1000], variances=[1, 1]))
    word = [0, 1000, 0, 0]  # the second state is far likelier at one step, but cannot be left
    expected = stats.norm.logpdf(word).sum() + 3 * np.log(0.5)
    assert model.log_prob([word])[0] == pytest.approx(expected, rel=1e-14)
    assert_allclose(model.posterior(word)[:, 0], 1)


def test_samples_have_the_moments_of_their_states():
    ((word, path),) = MIXED.sample_with_states(1, length=20_000, seed=0)
    assert (word == MIXED.sample(1, length=20_000, seed=0)[0]).all()
    own = word[np.array(path) == 1]
    assert np.mean(path) == pytest.approx(stationary_distribution(MIXED)[1], abs=0.03)
    assert np.mean(own[:, 0] == "a") == pytest.approx(0.125, abs=0.02)
    assert_allclose(own[:, 1:].astype(float).mean(axis=0), [0.5, 2, -1], atol=0.08)
    assert_allclose(np.cov(own[:, 2:].astype(float).T), COVARIANCES[1], atol=0.15)
    drawn = PLAIN.sample_with_states(3000, prefix=[1.5, 2], length=3, seed=0)
    assert {tuple(word[:2, 0]) for word, _ in drawn} == {(1.5, 2)}
    busy = PLAIN.posterior([1.5, 2, None])[:, 1]
    assert_allclose(np.mean([path for _, path in drawn], axis=0), busy, atol=0.03)
    assert [word.shape for word in MIXED.sample(2, length=0)] == [(0, 4)] * 2
    assert MIXED.sample(0, length=3) == []


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Gaussian(means=[0, 1], variances=[1, 0]), "variance of state 1"),
        (lambda: Gaussian(means=[[0, 0]], covariances=[[[1, 2], [2, 1]]]), "positive definite"),
        (lambda: Gaussian(means=[[0, 0]], covariances=[[[1, 0.5], [0, 1]]]), "symmetric"),
        (lambda: Gaussian(means=[0, np.nan], variances=[1, 1]), "means of state 1"),
        (lambda: Gaussian(means=[0, 1], variances=[1]), "does not fit"),
        (lambda: Poisson([1, -1]), "state 1 is negative"),
        (lambda: Categorical({"a": [0.5, 1], "b": [0.5, 1]}), "state 1 sum to 2"),
        (lambda: EmissionHMM([1], [[1]], Gaussian()), "for 0 states"),
        (lambda: EmissionHMM(INITIAL, MOVES, Poisson(RATES), clusters=2), "blocks"),
    ],
)
def test_bad_parameters_are_refused(build, message):
    with pytest.raises(InvalidModel, match=message):
        build()


@pytest.mark.parametrize(("model", "word"), [(MIXED, WORD), (PLAIN, [1, 2])])
def test_a_model_survives_a_file_and_a_pickle(model, word, tmp_path):
    save(model, tmp_path / "model.json")
    expected = model.log_prob([word])
    for own in (
        load(tmp_path / "model.json"),
        pickle.loads(pickle.dumps(model)),
        copy.deepcopy(model),
    ):
        assert (repr(own), own.states, own.columns) == (repr(model), model.states, model.columns)
        assert own.log_prob([word]) == expected
    with pytest.raises(FormatError, match="only json"):
        save(model, tmp_path / "model.att")


def test_a_damaged_file_is_refused_or_gives_a_working_model(tmp_path):
    def variants(value):
        yield from (None, -1, [], {}, "x", 0.5)
        keys = (
            value if isinstance(value, dict) else range(len(value)) if type(value) is list else ()
        )
        for key in keys:
            for changed in variants(value[key]):
                (other := copy.copy(value))[key] = changed
                yield other

    save(MIXED, path := tmp_path / "model.json")
    refused = 0
    for document in variants(json.loads(path.read_text())):
        path.write_text(json.dumps(document))
        try:
            assert not np.isnan(load(path).log_prob([[[None, 1, 0, 0]]])).any()
        except AutomataError:
            refused += 1
    assert refused > 300


def test_a_picture_says_what_each_state_emits():
    assert r"busy\nkind: b+1 0.88, a 0.12\ncount: 0.5\nx: 2 ± 1.73\ny: -1 ± 1" in draw(MIXED).source
    assert '0 -> 1 [label=" 0.1 "' in draw(PLAIN).source


@pytest.mark.parametrize("kind", ["spherical", "diag", "full", "tied", "poisson"])
def test_conversions_keep_hmmlearns_scores_paths_and_posteriors(kind):
    hmm = pytest.importorskip("hmmlearn.hmm")
    rows = np.random.default_rng(0).poisson(np.repeat([[2, 9], [7, 3], [1, 1]], 50, axis=0))
    theirs = hmm.PoissonHMM(3) if kind == "poisson" else hmm.GaussianHMM(3, kind)
    model = from_hmmlearn(theirs.set_params(n_iter=2, random_state=0).fit(rows))
    for peer in theirs, to_hmmlearn(model):
        assert model.log_prob([rows])[0] == pytest.approx(peer.score(rows), rel=1e-12)
        assert model.viterbi([rows])[0][1] == peer.predict(rows).tolist()
        assert_allclose(model.posterior(rows), peer.predict_proba(rows), atol=1e-11)
    with pytest.raises(FormatError, match="one Gaussian or Poisson"):
        to_hmmlearn(MIXED)
