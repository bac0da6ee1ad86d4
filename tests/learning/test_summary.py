"""Summaries, their intervals, and decoded segments."""

import csv
import io
import pickle
from html.parser import HTMLParser
from itertools import pairwise

import numpy as np
import pytest

from automata import HMM, LOG, MISSING, NONNEGATIVE, PFA, EmissionHMM, mixture
from automata.errors import ImpossibleWord, InvalidModel, InvalidSample, InvalidSetting
from learning import (
    EM,
    BagOfWords,
    Categorical,
    Channels,
    Fit,
    Gaussian,
    HMMOf,
    MixtureOf,
    Poisson,
    Sample,
    fit_labelled,
    segments,
    summarise,
)
from learning.summary.grids import aligned, grids_of
from tests.support.saved_models import examples

WEATHER = HMM(
    NONNEGATIVE, [0.6, 0.4], [[0.9, 0.1], [0.2, 0.8]], {"x": [0.9, 0.2], "y": [0.1, 0.8]}
).with_states(["dry", "wet"])


def by_name(summary):
    return {(own.table, own.cluster, own.state, own.column): own for own in summary.parameters()}


def random_hmm(size, labels, seed=0):
    random = np.random.default_rng(seed)
    moves, emissions = (random.dirichlet(np.ones(width), size) for width in (size, labels))
    return HMM(NONNEGATIVE, moves[0], moves, dict(enumerate(emissions.T)))


@pytest.mark.parametrize("model", [WEATHER, WEATHER.over(LOG)])
def test_the_tables_hold_the_parameters_by_name(model):
    summary = Fit(model, "mine", True).summary()
    lines = [line.split() for line in str(summary).splitlines()]
    assert ["wet", "0.200", "0.800"] in lines
    assert by_name(summary)["Transitions", None, "dry", "wet"].estimate == pytest.approx(0.1)
    rows = list(csv.DictReader(io.StringIO(summary.to_csv())))
    assert [float(row["estimate"]) for row in rows] == pytest.approx(
        [0.6, 0.4, 0.9, 0.1, 0.2, 0.8, 0.9, 0.1, 0.2, 0.8]
    )
    assert summary.to_frame()["state"].tolist() == [row["state"] for row in rows]


def test_the_arcs_of_a_pfa_are_listed():
    pfa = PFA(NONNEGATIVE, [1, 0], [0, 0.5], {"a": [[0.25, 0.75], [0, 0]], "b": [[0, 0], [0.5, 0]]})
    lines = [line.split() for line in str(summarise(pfa)).splitlines()]
    assert lines[-3:] == [
        ["0", "a", "0", "0.250"],
        ["0", "a", "1", "0.750"],
        ["1", "b", "0", "0.500"],
    ]
    assert ["1", "0.000", "0.500", "0.500"] in lines


def test_channels_and_clusters_have_their_tables():
    parts = (
        Gaussian("full", means=[[1e6, 0], [2e6, 1e-3]], covariances=[[[4, 1], [1, 2]]] * 2),
        Poisson(rates=[1, 7.5]),
        Categorical({"on": [0.9, 0.3], "off": [0.1, 0.7]}),
    )
    model = EmissionHMM([0.25, 0.75], np.eye(2), Channels(*parts), columns="uvwz", clusters=2)
    found = by_name(summarise(model))
    assert found["Clusters", 1, None, "weight"].estimate == 0.75
    assert found["Covariances of u, v", 0, 0, "u, v"].estimate == 1
    assert found["Rates of w", 1, 0, "w"].estimate == 7.5
    assert found["Emissions of z", 1, 0, "off"].estimate == 0.7
    assert "2000000  0.00100" in str(summarise(model))


def test_rare_moves_are_not_rounded_away():
    slow = HMM(NONNEGATIVE, [1, 0], [[0.99987, 0.00013], [0.0002, 0.9998]], {"x": [1, 1]})
    assert "0.00013" in str(summarise(slow))


@pytest.mark.parametrize(
    "model", [*examples().values(), random_hmm(200, 3), random_hmm(20, 5000), {"rates": [1] * 999}]
)
def test_any_model_has_a_short_summary(model):
    summary = Fit(model, "mine", True).summary()
    assert len(str(summary).splitlines()) < 100
    assert max(map(len, str(summary).splitlines())) < 120
    assert summary.to_latex().count(r"\begin") == summary.to_latex().count(r"\end")


def test_names_stay_text():
    names = ["<b>&amp;$x$|\\", "=1+1 % _[a](b)\n"]
    summary = summarise(WEATHER.with_states(names))
    parser, texts, tags = HTMLParser(), [], set()
    parser.handle_data, parser.handle_starttag = texts.append, lambda tag, _: tags.add(tag)
    parser.feed(summary._repr_html_())
    assert names[0] in "".join(texts)
    assert "b" not in tags
    assert r"\textless{}b\textgreater{}\&amp;\$x\$\textbar{}\textbackslash{}" in summary.to_latex()
    assert r"\% \_{[}a]" in summary.to_latex()
    assert not set("<$[_") & set(summary.to_markdown())
    assert summary.to_markdown().splitlines()[-1].count("|") == 4
    states = [row["state"] for row in csv.DictReader(io.StringIO(summary.to_csv()))]
    assert states[:2] == [names[0], "'" + names[1]]


def test_refits_are_aligned_by_cluster_and_by_state():
    def turned(model):
        emissions = {label: row[[1, 2, 0]] for label, row in model.emissions.items()}
        moves = model.transition[[1, 2, 0]][:, [1, 2, 0]]
        return HMM(NONNEGATIVE, model.initial[[1, 2, 0]], moves, emissions)

    one, other = random_hmm(3, 4, 1), random_hmm(3, 4, 2)
    reference = grids_of(mixture([one, other], [0.3, 0.7]))
    refit = grids_of(mixture([turned(other), turned(turned(one))], [0.7, 0.3]))
    for grid, (values,) in zip(reference, aligned(reference, [refit]), strict=True):
        assert values == pytest.approx(grid.values)


@pytest.mark.parametrize(
    "words",
    [
        ["a"] * 120 + ["b"] * 280,
        Sample(["a", "b"], [120, 280]),
        [["a"] * 120 + ["b"] * 280 + [MISSING] * 400],
    ],
)
def test_the_interval_of_a_share_is_the_binomial_one(words):
    fit = pickle.loads(pickle.dumps(EM(1, family=HMM, smoothing=0).fit(words)))
    share = by_name(fit.summary(words, bootstrap=300))["Emissions", None, 0, "a"]
    margin = 1.96 * np.sqrt(0.3 * 0.7 / 400)
    assert (share.low, share.high) == pytest.approx((0.3 - margin, 0.3 + margin), abs=0.012)


@pytest.mark.parametrize("count", [1, 100])
def test_the_interval_of_a_mean_is_the_normal_one(count):
    words = list(np.random.default_rng(0).normal(5, 2, (count, 400 // count, 1)))
    summary = EM(1, family=HMMOf(Gaussian())).fit(words).summary(words, bootstrap=200)
    mean = by_name(summary)["Means", None, 0, "column 0"]
    assert mean.high - mean.low == pytest.approx(2 * 1.96 * np.std(words) / 20, rel=0.2)
    assert summary.facts["BIC"] == pytest.approx(
        2 * np.log(400) - 2 * summary.facts["log-likelihood"]
    )


@pytest.mark.parametrize("count", [2, 40])
def test_refits_keep_to_the_known_states_and_the_fixed_parts(count):
    words, paths = zip(
        *WEATHER.sample_with_states(count, length=2000 // count, seed=0), strict=True
    )
    names = [[WEATHER.states[state] for state in path] for path in paths]
    fit = fit_labelled(words, names)
    move = by_name(fit.summary(Sample(words, states=names), bootstrap=99))[
        "Transitions", None, "dry", "wet"
    ]
    assert move.high - move.low == pytest.approx(2 * 1.96 * np.sqrt(0.09 / 1333), rel=0.3)
    with pytest.raises(InvalidSample, match="had known states"):
        fit.summary(words, bootstrap=39)
    fixed = EM(init=WEATHER, fixed=["emissions"]).fit(words).summary(words, bootstrap=39)
    assert by_name(fixed)["Emissions", None, "dry", "x"][-3:] == pytest.approx((0.9, 0.9, 0.9))


@pytest.mark.parametrize("family", [PFA, MixtureOf(PFA, 1), BagOfWords()])
@pytest.mark.parametrize("copies", [2, 20])
def test_every_family_has_intervals(family, copies):
    words = Sample(
        ["aaba", "bbcbb", "", "ca"] * copies, finished=[True, False, True, True] * copies
    )
    summary = EM(2, family=family, restarts=1).fit(words).summary(words, bootstrap=9, level=0.8)
    bounds = np.array([own[-2:] for own in summary.parameters() if own.table == "Emissions"])
    assert (bounds[:, 0] <= bounds[:, 1]).all()
    assert np.diff(bounds).max() > 0.01


def test_intervals_that_cannot_be_given_are_refused():
    fit = EM(1, family=HMM).fit(["ab", "b"])
    with pytest.raises(InvalidSetting, match="need the training words"):
        fit.summary(bootstrap=200)
    with pytest.raises(InvalidSetting, match="too few refits"):
        fit.summary(["ab", "b"], bootstrap=10)
    with pytest.raises(InvalidSample, match="the 2 words that the model was fitted to"):
        fit.summary(["ab"], bootstrap=200)
    with pytest.raises(InvalidSetting, match="need a fit by EM"):
        Fit(WEATHER, "mine", True).summary(["x"], bootstrap=200)


def test_segments_spell_the_likeliest_path():
    [word] = WEATHER.sample(length=500, seed=0)
    found = segments(WEATHER, word)
    spelt = [own.state for own in found for _ in word[own.start : own.end]]
    assert spelt == [WEATHER.states[state] for state in WEATHER.viterbi([word])[0][1]]
    assert all(a.end == b.start and a.state != b.state for a, b in pairwise(found))
    assert segments(WEATHER, "") == []
    levels = EmissionHMM([0.5, 0.5], WEATHER.transition, Gaussian(means=[0, 9], variances=[1, 1]))
    assert segments(levels, [0.1, np.nan, 0, 9]) == [(0, 3, 0), (3, 4, 1)]
    pfa = PFA(NONNEGATIVE, [1, 0], [0, 1], {"a": [[0.5, 0.5], [0, 0]]})
    assert segments(pfa, "aa") == [(0, 2, 0)]
    with pytest.raises(ImpossibleWord):
        segments(pfa, "")
    with pytest.raises(InvalidModel, match="no hidden states"):
        segments(pfa + pfa, "a")


def test_a_large_offset_hides_no_difference_and_rounding_adds_no_digits():
    means = [[1.7e9, 0.3], [1.7e9 + 4, 0.1 + 0.2]]
    model = EmissionHMM([0.5, 0.5], np.eye(2), Gaussian(means=means, variances=np.ones((2, 2))))
    assert {"1.70000000400e+09", "0.300"} <= set(str(summarise(model)).split())
