"""EM over real numbers, counts and channels."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from automata import (
    HMM,
    NONNEGATIVE,
    EmissionHMM,
    FormatError,
    ImpossibleWord,
    InvalidSample,
    InvalidSetting,
    load,
    save,
    to_hmmlearn,
)
from learning import (
    EM,
    Categorical,
    Channels,
    Emission,
    Gaussian,
    HMMOf,
    MixtureOf,
    OnlineEM,
    Poisson,
    Sample,
    bic,
    components,
    free_parameters,
    log_loss,
    memberships,
)


class Exponential(Emission):
    def log_density(self, rows):
        return np.log(self.parameters).sum(axis=1) - rows @ self.parameters.T

    def statistics(self, rows):
        return rows

    def maximise(self, means):
        return 1 / means

    def draw(self, states, random):
        return random.exponential(1 / self.parameters[states])


INITIAL, MOVES = [0.3, 0.7], np.array([[0.9, 0.1], [0.2, 0.8]])
MEANS, COVARIANCES = [[0, 1], [3, -1]], [[[1, 0.8], [0.8, 2]], [[2, -1], [-1, 1]]]
LABELS = {"a": [0.8, 0.1], "b": [0.1, 0.1], "c": [0.1, 0.8]}
KINDS = {
    "diagonal": (Gaussian(), Gaussian(means=MEANS, variances=[[1, 2], [2, 1]])),
    "full": (Gaussian("full"), Gaussian(means=MEANS, covariances=COVARIANCES)),
    "poisson": (Poisson(), Poisson([[1, 6], [5, 2]])),
    "categorical": (Categorical(), Categorical(LABELS)),
    "own": (Exponential(), Exponential([[1], [0.05]])),
    "channels": (
        Channels(Categorical(), Poisson(columns=1), Gaussian("full")),
        Channels(
            Categorical(LABELS), Poisson([1, 4]), Gaussian(means=MEANS, covariances=COVARIANCES)
        ),
    ),
}
each_kind = pytest.mark.parametrize("kind", KINDS)


def source(kind, count=60, length=40, gaps=0.0):
    """A family, a model of it, and words from that model."""
    truth = EmissionHMM(INITIAL, MOVES, KINDS[kind][1])
    words, random = truth.sample(count, length=length, seed=0), np.random.default_rng(1)
    if gaps:
        words = [np.where(random.random(word.shape) < gaps, np.nan, word) for word in words]
    return HMMOf(KINDS[kind][0]), truth, words


def gain(model, truth, words):
    """In nats a step."""
    return (model.log_prob(words) - truth.log_prob(words)).sum() / sum(map(len, words))


def assert_same(model, other, **tolerance):
    assert_allclose(model.transition, other.transition, **tolerance)
    for left, right in zip(model.emissions.parts, other.emissions.parts, strict=True):
        assert left.labels == right.labels
        assert_allclose(left.parameters, right.parameters, **tolerance)


@pytest.mark.parametrize("kind", ["diagonal", "full", "poisson"])
def test_passes_and_bic_agree_with_hmmlearn(kind):
    pytest.importorskip("hmmlearn")
    _, truth, words = source(kind, 10)
    fit = EM(init=truth, smoothing=0, max_iter=5, tol=0).fit(words)
    theirs, given = to_hmmlearn(truth), (np.concatenate(words), list(map(len, words)))
    theirs.n_iter, theirs.tol, theirs.covars_prior = 5, -np.inf, 0
    theirs.fit(*given)
    assert_allclose(fit.history, theirs.monitor_.history, rtol=1e-12)
    assert_allclose(fit.model.initial, theirs.startprob_, atol=1e-12)
    assert_allclose(fit.model.transition, theirs.transmat_, rtol=1e-10)
    assert fit.model.log_prob(words).sum() == pytest.approx(theirs.score(*given), rel=1e-12)
    assert log_loss(fit.model, words) == pytest.approx(-theirs.score(*given) / 400)
    assert bic(fit, words) == bic(fit.model, words) == pytest.approx(theirs.bic(*given))


def test_one_channel_of_labels_takes_the_passes_of_an_hmm():
    _, truth, words = source("categorical", 10)
    plain = {"smoothing": 0.5, "max_iter": 4, "tol": 0}
    ours = EM(init=truth, **plain).fit(words)
    other = EM(init=HMM(NONNEGATIVE, INITIAL, MOVES, LABELS), smoothing=0, max_iter=4, tol=0)
    exact = EM(init=truth, **plain | {"smoothing": 0}).fit(words)
    assert_allclose(exact.history, other.fit([word[:, 0] for word in words]).history, rtol=1e-12)
    smoothed = EM(init=other.init, **plain).fit([word[:, 0] for word in words])
    assert_allclose(ours.history, smoothed.history, rtol=1e-12)


@each_kind
def test_with_gaps_passes_climb_to_a_point_where_the_gradient_is_zero(kind):
    _, truth, words = source(kind, 20, gaps=0.3)
    fit = EM(init=truth, smoothing=0, max_iter=150, tol=0).fit(words)
    assert np.diff(fit.history).min() > -1e-9
    model, random = fit.model, np.random.default_rng(0)
    for index, part in enumerate(model.emissions.parts):
        step = random.normal(0, 1e-5, part.parameters.shape) * part.parameters
        if part.labels:
            step -= step.mean(axis=1, keepdims=True)
        if getattr(part, "full", False):
            step[:, 1:] += step[:, 1:].mT.copy()
        scores, parts = [], list(model.emissions.parts)
        for sign in 1, -1:
            parts[index] = part.changed(parameters=part.parameters + sign * step)
            moved = EmissionHMM(model.initial, model.transition, Channels(*parts))
            scores.append(moved.log_prob(words).sum())
        assert abs(scores[0] - scores[1]) < 1e-6


def test_a_pass_takes_the_moments_of_missing_values_given_the_others():
    random = np.random.default_rng(0)
    factor, mean, rows = (
        random.normal(size=(4, 6)),
        random.normal(size=4),
        random.normal(size=(30, 4)),
    )
    rows[:, 1:][random.random((30, 3)) < 0.5] = np.nan
    covariance, filled, spread = factor @ factor.T, rows.copy(), np.zeros((4, 4))
    for row, gaps in zip(filled, np.isnan(rows), strict=True):
        residual = np.linalg.inv((precision := np.linalg.inv(covariance))[gaps][:, gaps])
        row[gaps] = mean[gaps] - residual @ precision[gaps][:, ~gaps] @ (row - mean)[~gaps]
        spread[np.ix_(gaps, gaps)] += residual / len(rows)
    start = EmissionHMM([1], [[1]], Gaussian(means=[mean], covariances=[covariance]))
    found = EM(init=start, smoothing=0, max_iter=1).fit([rows]).model.emissions
    assert_allclose(found.means[0], filled.mean(axis=0))
    assert_allclose(found.covariances[0], np.cov(filled.T, bias=True) + spread)


@pytest.mark.parametrize(
    ("kind", "learner"),
    [*((kind, EM) for kind in KINDS), ("channels", OnlineEM), ("own", OnlineEM)],
)
def test_the_default_fit_reaches_the_source(kind, learner):
    family, truth, words = source(kind, gaps=0.1)
    assert 0 < gain(learner(2, family=family, restarts=2).fit(words).model, truth, words) < 0.02


def test_the_size_is_chosen():
    moves = np.eye(5) * 0.75 + 0.05
    truth = EmissionHMM([0.2] * 5, moves, Gaussian(means=np.arange(5) * 4, variances=[1] * 5))
    fit = EM(family=HMMOf(Gaussian()), restarts=2).fit(truth.sample(1, length=1500, seed=0))
    assert_allclose(np.sort(fit.model.emissions.means.ravel()), np.arange(5) * 4, atol=0.3)


@pytest.mark.parametrize("kind", ["diagonal", "full"])
@pytest.mark.parametrize(("scale", "offset"), [([1e-90, 1e60], 0), (1, [1e10, -1e9])])
def test_a_fit_depends_on_neither_units_nor_origin(kind, scale, offset):
    family, _, words = source(kind, 20, gaps=0.1)
    moved = [word * scale + offset for word in words]
    plain, other = (EM(3, family=family, restarts=3).fit(own).model for own in (words, moved))
    assert_allclose(other.transition, plain.transition, atol=1e-4)
    assert_allclose((other.emissions.means - offset) / scale, plain.emissions.means, atol=1e-4)
    assert_allclose(
        other.emissions.variances / np.square(scale), plain.emissions.variances, rtol=1e-3
    )


@pytest.mark.parametrize("covariance", ["diagonal", "full"])
def test_no_variance_collapses(covariance):
    random = np.random.default_rng(0)
    wet = np.repeat(random.random(40) < 0.5, 20)
    rain = random.gamma(2, 3, 800) * wet
    rows = np.column_stack([rain, np.full(800, 7.0), np.zeros(800), 2 * rain])
    model = EM(3, family=HMMOf(Gaussian(covariance)), restarts=2).fit([rows]).model
    assert model.emissions.variances[:, 0].min() > 1e-4 * rain.var()
    assert_allclose(model.emissions.variances[:, 1:3], [[49e-6, 1e-6]] * 3)
    assert np.isfinite(model.log_prob([rows + 0.01])).all()
    for smoothing in None, 0:
        tiny = EM(4, family=HMMOf(Gaussian(covariance)), smoothing=smoothing, restarts=2)
        assert np.isfinite(tiny.fit([[[1, 2]], [], [[1, None]]]).history).all()


def test_no_state_is_spent_on_one_value_of_rounded_data():
    truth = EmissionHMM(INITIAL, MOVES, Gaussian(means=[0, 4], variances=[1, 1]))
    words = np.round(truth.sample(1, length=3000, seed=0))
    assert EM(family=HMMOf(Gaussian()), restarts=2).fit(words).model.n_states == 2


def test_the_prior_leaves_distant_states_and_outliers_alone():
    truth = EmissionHMM(INITIAL, MOVES, Gaussian(means=[0, 1e4], variances=[1, 1]))
    (word,) = truth.sample(1, length=2000, seed=0)
    fit = EM(2, family=HMMOf(Gaussian()), restarts=2).fit([word])
    assert_allclose(fit.model.emissions.variances, 1, atol=0.12)
    cycle = EmissionHMM(INITIAL, [[0, 1], [1, 0]], truth.emissions).sample(1, length=2000, seed=0)
    assert_allclose(
        EM(2, family=HMMOf(Gaussian()), restarts=2).fit(cycle).model.emissions.variances,
        1,
        atol=0.12,
    )
    word[700] = 1000
    assert np.isfinite(EM(init=fit.model).fit([word]).history).all()
    counts = EmissionHMM(INITIAL, MOVES, Poisson([0.2, 1e6])).sample(1, length=2000, seed=0)
    rates = EM(2, family=HMMOf(Poisson()), restarts=2).fit(counts).model.emissions.rates
    assert_allclose(np.sort(rates.ravel()), [0.2, 1e6], rtol=1e-4, atol=0.04)


@pytest.mark.parametrize("learner", [EM, OnlineEM])
def test_zeros_fixed_parts_and_names_are_kept(learner):
    _, truth, words = source("full", 20)
    start = EmissionHMM([1, 0], [[0.9, 0.1], [0, 1]], truth.emissions, states="ab")
    fit = learner(init=start, fixed=["means"]).fit(words)
    assert (fit.model.initial[1], fit.model.transition[1, 0], fit.model.states) == (
        0,
        0,
        ("a", "b"),
    )
    assert (fit.model.emissions.means == MEANS).all()
    assert (fit.model.emissions.covariances != COVARIANCES).all()
    assert free_parameters(fit) == 1 + 6
    kept = learner(init=truth, fixed=["emissions", "initial"]).fit(words)
    assert (kept.model.emissions.parameters == truth.emissions.parameters).all()
    assert (kept.model.initial.tolist(), free_parameters(kept)) == (INITIAL, 2)
    with pytest.raises(ImpossibleWord, match="index 1"):
        learner(init=EmissionHMM([1], [[1]], Poisson([0]))).fit([[0], [2]])


def test_weights_count_as_repeats_and_a_learner_can_be_the_start():
    family, truth, words = source("channels", 6)
    sample = Sample([list(map(tuple, word)) for word in words], weights=[3, 1, 1, 1, 1, 0])
    plain = EM(init=truth, smoothing=0, max_iter=3, tol=0)
    assert_same(plain.fit(sample).model, plain.fit(words[:1] * 2 + words[:5]).model)
    fit = EM(2, family=family, init=OnlineEM(family=family, restarts=2)).fit(words)
    assert gain(fit.model, truth, words) > 0


@each_kind
def test_a_stream_resumes_exactly_however_it_is_cut(kind, tmp_path):
    family, truth, words = source(kind, 150, 20, gaps=0.1)
    learner = OnlineEM(2, family=family, restarts=1)
    whole, cut = learner.start(), learner.start()
    whole.update(words)
    for first in range(0, len(words), 37):
        cut.update(words[first : first + 37])
        cut.save(tmp_path / "run.json")
        cut = learner.resume(tmp_path / "run.json")
    assert_same(whole.model, cut.model, rtol=0)
    assert gain(cut.model, truth, words) > -0.1


@pytest.mark.parametrize("from_model", [False, True])
def test_labels_are_added_as_a_stream_brings_them(from_model, tmp_path):
    family, truth, words = source("channels", 40)
    learner = OnlineEM(init=truth) if from_model else OnlineEM(2, family=family, restarts=1)
    late = [[["new", 1, 0.0, 0.0]] * 300]
    for stream in words + late, late + words:
        fit = learner.fit(iter(stream), checkpoint=(path := tmp_path / "run.json"))
        assert set(fit.model.emissions[0].labels) == {*LABELS, "new"}
        assert np.isfinite(fit.model.log_prob(stream)).all()
        assert_same(learner.fit(iter(stream), checkpoint=path).model, fit.model, rtol=0)
        with pytest.raises(InvalidSample, match="other words"):
            learner.fit(stream[::-1], checkpoint=path)
        path.unlink()


def test_sorted_words_are_shuffled():
    family, truth, words = source("channels", 1500, 3)
    words.sort(key=lambda word: word[:, 2].sum())
    assert gain(OnlineEM(2, family=family, restarts=1).fit(words).model, truth, words) > -0.03


@each_kind
def test_one_endless_sequence(kind, tmp_path):
    family, truth, (word,) = source(kind, 1, 8000)
    learner = OnlineEM(2, family=family, restarts=2) if kind == "full" else OnlineEM(init=truth)
    run = learner.follow()
    assert kind == "full" or run.belief.tolist() == INITIAL
    for first in range(0, len(word), 1999):
        run.update(word[first : first + 1999])
    run.save(tmp_path / "run.json")
    run = learner.resume(tmp_path / "run.json")
    assert abs(gain(run.model, truth, [word])) < 0.01
    assert_allclose(run.belief, run.model.filter(word).belief, atol=0.05)


@pytest.mark.parametrize("learner", [EM, OnlineEM])
def test_a_mixture_tells_apart_words_that_differ_only_in_how_they_move(learner, tmp_path):
    family, truth, words = source("channels", 20, gaps=0.05)
    words += EmissionHMM(INITIAL, MOVES[::-1], truth.emissions).sample(20, length=40, seed=1)
    model = learner(2, family=MixtureOf(family, 2), restarts=2).fit(words).model
    save(model, tmp_path / "mixture.json")
    clusters = memberships(load(tmp_path / "mixture.json"), words).argmax(axis=1)
    assert clusters.tolist() == [clusters[0]] * 20 + [1 - clusters[0]] * 20
    logs = [np.log(weight) + part.log_prob(words) for weight, part in components(model)]
    assert_allclose(model.log_prob(words), np.logaddexp(*logs))
    assert free_parameters(model) == 1 + 2 * free_parameters(truth)


def test_an_emission_of_ones_own_is_saved_by_name(tmp_path):
    _, truth, words = source("own", 2)
    save(truth, path := tmp_path / "own.json")
    assert (load(path, emission=Exponential()).log_prob(words) == truth.log_prob(words)).all()
    with pytest.raises(FormatError, match="'Exponential', which is not built in"):
        load(path)


@pytest.mark.parametrize("learner", [EM, OnlineEM])
@pytest.mark.parametrize(
    ("words", "message"),
    [
        (np.zeros((100, 3)), r"ambiguous.*pass \[X\]"),
        ([np.zeros((2, 2))] * 99 + [np.zeros((2, 3))], "word at index 99 has 3 values, not 2"),
        ([[1.0]] * 99 + [[0, -np.inf]], "step 1 of the word at index 99 is -inf"),
        (pd.DataFrame({"id": [1], "x": [0.5]}).groupby("id"), "got groups"),
        (pd.DataFrame({"May": [0.1], "June": [0.5]}), "if each row is a word"),
        ([[], []], "nothing to learn"),
        ([[None]], "nothing to learn"),
        ([], "nothing to learn"),
    ],
)
def test_bad_words_are_refused(learner, words, message):
    with pytest.raises(InvalidSample, match=message):
        learner(2, family=HMMOf(Gaussian())).fit(words)


def test_bad_settings_are_refused():
    family, truth, _ = source("full", 0)
    for build in (
        lambda: HMMOf(Gaussian),
        lambda: HMMOf(truth.emissions),
        lambda: Gaussian("tied"),
        lambda: EM(2, family=Gaussian()),
        lambda: EM(3, init=truth),
        lambda: EM(family=HMMOf(Poisson()), init=truth),
        lambda: EM(family=HMM, init=truth),
        lambda: EM(family=family, init=truth.chain),
        lambda: EM(init=truth, fixed=["final"]),
    ):
        with pytest.raises(InvalidSetting):
            build()


@pytest.mark.parametrize("gaps", [0.0, 0.2])
@pytest.mark.parametrize("kind", ["diagonal", "full"])
def test_states_that_are_far_apart_keep_their_variances(kind, gaps):
    family, truth, _ = source(kind)
    drawn, random = truth.sample_with_states(30, length=40, seed=0), np.random.default_rng(0)
    holes = np.where(random.random((30, 40, 2)) < gaps, np.nan, 0)
    learners = EM(2, family=family, restarts=3), OnlineEM(2, family=family, restarts=2)
    spreads = []
    for distance in 1e2, 1e10:
        words = [word + distance * np.array(path)[:, None] for word, path in drawn] + holes
        fits = [learner.fit(words).model.emissions for learner in learners]
        spreads.append([own.covariances[own.means[:, 0].argsort()] for own in fits])
    assert_allclose(spreads[1], spreads[0], atol=0.02)


@pytest.mark.parametrize(("scale", "offset", "early"), [(1, 1e6, 1e6), (1e-6, 0, np.nan)])
def test_a_column_that_varies_only_later_in_a_stream_gets_its_own_scale(scale, offset, early):
    emissions = Gaussian(means=np.multiply(MEANS, scale) + offset, variances=[[scale**2] * 2] * 2)
    truth = EmissionHMM(INITIAL, MOVES, emissions)
    [rows] = truth.sample(1, length=40_000, seed=0)
    rows[:5000, 1] = early
    run = OnlineEM(init=truth, step=0.3, batch_size=1000).follow()
    for piece in np.split(rows, 40):
        run.update(piece)
    assert_allclose(run.model.emissions.variances, emissions.variances, rtol=0.2)


def test_an_own_emission_that_meets_only_gaps_keeps_its_parameters_or_says_so():
    words = [np.column_stack([np.arange(9.0), np.full(9, np.nan)])]
    start = Channels(Poisson([1, 5]), Exponential([[1], [2]]))
    model = EM(init=EmissionHMM(INITIAL, MOVES, start)).fit(words).model
    assert model.emissions[1].parameters.tolist() == [[1], [2]]
    with pytest.raises(InvalidSample, match="every step has a gap"):
        EM(2, family=HMMOf(Channels(Poisson(), Exponential()))).fit(words)
