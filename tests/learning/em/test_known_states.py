"""EM from states that are known in places."""

import itertools
import pickle

import numpy as np
import pytest

import learning
from automata import HMM, MISSING, NONNEGATIVE, PFA, EmissionHMM, Process, StoppingHMM, Transducer
from automata.errors import ImpossibleWord, InvalidSample, InvalidSetting
from learning import EM, BagOfWords, MixtureOf, Sample, fit_labelled, memberships, split


def tagged():
    return Sample(["abc", "ba", "c"], states=[["N", None, "V"], None, "V"])


def random_hmm(seed, n_states=4, n_labels=12):
    random = np.random.default_rng(seed)
    emissions = dict(enumerate(random.dirichlet(np.full(n_labels, 0.3), n_states).T))
    moves = random.dirichlet(np.full(n_states, 0.4), n_states)
    return HMM(NONNEGATIVE, np.full(n_states, 1 / n_states), moves, emissions)


def accuracy(model, words, paths):
    decoded = [model.states[state] for _, path in model.viterbi(words) for state in path]
    return np.mean(np.array(decoded) == np.concatenate(paths))


def test_a_sample_keeps_its_states():
    sample, paths = tagged(), [("N", None, "V"), None, ("V",)]
    assert list(sample.states) == paths
    assert sample[[2, 0]].states == [paths[2], paths[0]]
    assert sample[1:].states == paths[1:]
    for again in (
        Sample(sample, alphabet="xcba"),
        Sample(sample, min_count=3),
        Sample(sample, missing=["a"]),
        pickle.loads(pickle.dumps(sample)),
    ):
        assert again.states == paths
    assert sample.without_states().states is None
    assert sample.states == paths


@pytest.mark.parametrize("words", [["abab", "bb", "aab"] * 10, ["ab" * 30]])
def test_a_split_keeps_each_state_with_its_symbol(words):
    for part in split(Sample(words, states=[word.upper() for word in words]))[:2]:
        assert part.states == ["".join(word).upper() for word in part]


@pytest.mark.parametrize(
    ("states", "message"),
    [
        (["NV"], "2 words but 1 paths"),
        ([None, "NVNV"], "index 1 has 2 symbols but 4 states"),
        ([[], None], "index 0 has 2 symbols but 0 states"),
        ([None, 3], "index 1 must be None or a list"),
        ("NV", "a path, or None, for each word"),
    ],
)
def test_states_that_do_not_fit_are_refused(states, message):
    with pytest.raises(InvalidSample, match=message):
        Sample(["ab", "ba"], states=states)


@pytest.mark.parametrize(
    "name",
    [
        *("Spectral", "SpectralProcess", "NNSpectral", "Convex", "Tensor", "StateMerging"),
        *("NGram", "Gibbs", "Langevin", "OnlineEM", "AutomatonDensity"),
    ],
)
def test_other_learners_refuse_known_states(name):
    with pytest.raises(InvalidSample, match="known states"):
        getattr(learning, name)().fit(tagged())


def test_learn_mixtures_and_clusters_refuse_them_too():
    for call in (
        learning.learn,
        EM(2, family=MixtureOf(HMM, 2)).fit,
        learning.OnlineEM(2).start().update,
        lambda words: learning.distribute(words).__enter__(),
    ):
        with pytest.raises(InvalidSample, match="known states"):
            call(tagged())
    assert learning.NGram(1).fit(tagged()[1:2]).model.log_prob(["ab"]) > -np.inf


@pytest.mark.parametrize("kind", [PFA, StoppingHMM, Process, HMM])
def test_a_pass_is_the_sum_over_the_paths_that_agree(kind):
    words = ["ab", ["b", MISSING, "a"], "bba", [MISSING, "a"], "a", "ab", ""]
    paths = [[0, None], [None, 1, 0], None, [None, 1], [1], [1, 1], []]
    if kind.moves_last:
        paths[0], paths[4], paths[6] = [0, None, 1], [None, 0], [1]
    weights, finished = np.arange(1.0, 8), np.array([1, 0, 1, 1, 0, 1, 1])
    sample = Sample(words, weights, states=paths, finished=finished)
    start = EM(2, family=kind, restarts=1, max_iter=0).fit(words).model
    arcs, factored = start.operators.dense(), kind in (HMM, StoppingHMM)
    starts, stops, moves = np.zeros(2), np.zeros(2), np.zeros((2, 2, 2))
    pairs, score = np.zeros((2, 2)), 0.0
    for word, known, weight, ends in zip(words, paths, weights, finished & kind.stops, strict=True):
        choices = [[0, 1] if own is MISSING else ["ab".index(own)] for own in word]
        padded = [*(known or []), *[None] * 4][: len(word) + 1]
        cases = []
        for symbols in itertools.product(*choices):
            for path in itertools.product(*([0, 1] if own is None else [own] for own in padded)):
                steps = list(zip(symbols, path, path[1:], strict=False))
                chance = start.initial[path[0]] * np.prod([arcs[step] for step in steps])
                cases.append((chance * (start.final[path[-1]] if ends else 1), path, steps))
        total = sum(case[0] for case in cases)
        score += weight * np.log(total)
        open_end = factored and not ends and padded[-1] is None
        for chance, path, steps in cases:
            share = weight * chance / total
            starts[path[0]] += share * (bool(steps) or not open_end)
            stops[path[-1]] += share * ends
            for place, step in enumerate(steps, 1):
                moves[step] += share
                pairs[step[1:]] += share * (place < len(steps) or not open_end)
    fit = EM(init=start, max_iter=1, tol=0, smoothing=0).fit(sample)
    expected = moves / (moves.sum(axis=(0, 2)) + stops)[:, None]
    if factored:
        expected = expected.sum(axis=2)[:, :, None] * pairs / pairs.sum(axis=1, keepdims=True)
    assert fit.history == pytest.approx([score])
    assert fit.model.initial == pytest.approx(starts / starts.sum())
    assert fit.model.operators.dense() == pytest.approx(expected)


@pytest.mark.parametrize("kind", [PFA, HMM])
def test_with_every_state_known_em_counts(kind):
    words, paths = ["ab", "bba"], ["NV", "VVN"] if kind is HMM else ["NVN", "VVNN"]
    model = EM(family=kind).fit(Sample(words, states=paths)).model
    counted = fit_labelled(words, paths, family=kind).model
    assert model.states == ("N", "V")
    assert model.operators.dense() == pytest.approx(counted.operators.dense())


@pytest.mark.parametrize("n_tagged", [2, 15])
def test_where_the_model_is_right_the_other_words_help_fully(n_tagged):
    truth = random_hmm(1)
    words, paths = zip(*truth.sample_with_states(500, length=15, seed=0), strict=True)
    sample = Sample(words, states=[*paths[:n_tagged], *[None] * (500 - n_tagged)])
    fit = EM(4, family=HMM).fit(sample)
    assert fit.settings["unlabelled_weight"] == 1
    assert accuracy(fit.model, words, paths) > accuracy(truth, words, paths) - 0.02


@pytest.mark.parametrize("lean", [0, 0.3])
def test_where_it_is_wrong_they_do_no_harm(lean):
    """Each word has a topic, which maximum likelihood would rather spend its states on."""
    random = np.random.default_rng(0)
    topics = random.integers(2, size=(1500, 1))
    paths = 1 * (random.random((1500, 12)) < 0.5 + lean * (topics - 0.5))
    kinds = np.where(random.random(paths.shape) < 0.9, paths, 1 - paths)
    words = 2 * topics + kinds
    sample = Sample(words, states=[*paths[:20], *[None] * 1480])
    by_topic = EM(2, family=HMM).fit(words).model
    plain = EM(init=by_topic, tol=0, max_iter=20).fit(sample).model
    model = EM(family=HMM).fit(sample).model
    assert plain.log_prob(words).sum() > model.log_prob(words).sum()
    assert accuracy(plain, words, paths) < 0.7
    assert accuracy(model, words, paths) > 0.88


def test_a_few_states_along_one_sequence_name_the_rest():
    truth = HMM(NONNEGATIVE, [1, 0], [[0.98, 0.02], [0.02, 0.98]], {0: [0.8, 0.2], 1: [0.2, 0.8]})
    [(word, path)] = truth.sample_with_states(length=4000, seed=0)
    names = np.array(["low", "high"])[path]
    known = [name if place % 400 == 0 else None for place, name in enumerate(names.tolist())]
    model = EM(family=HMM).fit(Sample([word], states=[known])).model
    assert accuracy(model, [word], [names]) > 0.9


def test_the_names_of_the_states():
    assert EM(3, family=HMM).fit(tagged()).model.states == ("N", "V", 0)
    assert EM(3, family=HMM).fit(Sample(["ab"], states=[[2, 0]])).model.states == (0, 1, 2)
    named = EM(2, family=HMM).fit(["abc"]).model.with_states("VN")
    assert EM(init=named).fit(tagged()).model.states == ("V", "N")
    assert EM(init=EM(family=HMM), family=HMM).fit(tagged()).model.states == ("N", "V")
    with pytest.raises(InvalidSample, match="no state 'N'"):
        EM(init=named.with_states("VW")).fit(tagged())
    with pytest.raises(InvalidSetting, match="names 2 states"):
        EM(1).fit(tagged())
    with pytest.raises(InvalidSample, match="index 0 has one state more"):
        EM(family=HMM).fit(Sample(["a"], states=["NV"]))


def test_zeros_and_fixed_parts_are_kept():
    start = HMM(NONNEGATIVE, [1, 0], [[0.5, 0.5], [0, 1]], {"x": [0.6, 0.4], "y": [0.4, 0.6]})
    sample = Sample(["xxy", "xyy"], states=[[0, 0, 1], None])
    model = EM(init=start, fixed=["emissions"]).fit(sample).model
    assert model.transition[1].tolist() == [0, 1]
    assert model.emissions["x"].tolist() == [0.6, 0.4]
    with pytest.raises(ImpossibleWord, match="index 1 with its known states"):
        EM(init=start).fit(Sample(["xy", "xy"], states=[None, [1, 0]]))


def test_a_few_documents_name_the_clusters():
    documents = [text.split() for text in ["goal match", "vote law", "match team", "law tax"] * 9]
    known = [["sport", None], ["politics"] * 2, *[None] * 34]
    model = EM(family=BagOfWords()).fit(Sample(documents, states=known)).model
    found = memberships(model, [["team"], ["tax"]]).argmax(axis=1)
    assert [model.states[index] for index in found] == ["sport", "politics"]
    with pytest.raises(InvalidSample, match="a bag has one"):
        EM(family=BagOfWords()).fit(Sample(["ab"], states=["NV"]))


@pytest.mark.parametrize("columns", [1, 2])
def test_real_numbers_take_them(columns):
    means = np.outer([0, 2, 4], np.ones(columns))
    gaussians = learning.Gaussian(means=means, variances=np.ones_like(means))
    truth = EmissionHMM(np.full(3, 1 / 3), 0.85 * np.eye(3) + 0.05, gaussians)
    words, paths = zip(*truth.sample_with_states(60, length=50, seed=0), strict=True)
    words[0][3, 0], names = np.nan, np.array(["low", "middle", "high"])[np.array(paths)]
    known = np.where(np.arange(3000).reshape(60, 50) % 200 == 0, names, None)
    model = EM(family=learning.HMMOf(learning.Gaussian())).fit(Sample(words, states=known)).model
    assert model.states == ("high", "low", "middle")
    assert model.emissions.means == pytest.approx(means[[2, 0, 1]], abs=0.15)
    counted = EM(init=model, smoothing=0).fit(Sample(words, states=names)).model
    highs = np.concatenate(words)[names.ravel() == "high"]
    assert counted.emissions.means[0] == pytest.approx(np.nanmean(highs, axis=0))


def test_rows_may_be_lists_but_not_frames():
    assert Sample([[[0.5, np.nan], [1, 2]]], states=["NV"])[0] == ((0.5, MISSING), (1, 2))
    with pytest.raises(InvalidSample, match="to_numpy"):
        Sample([pytest.importorskip("pandas").DataFrame(np.eye(2))], states=["NV"])


def test_a_transducer_takes_them():
    runs, paths = [], []
    for presses in itertools.product([0, 1], repeat=5):
        lit = np.cumsum(presses) % 2
        runs.append(list(zip(presses, lit.tolist(), strict=True)))
        paths.append(["off", *np.array(["off", "on"])[lit]] if len(runs) % 8 == 3 else None)
    model = EM(family=Transducer).fit(Sample(runs, states=paths)).model
    assert model.states == ("off", "on")
    assert model.initial[0] > 0.95
    assert model.next_output([(1, 1)], 0)[1] > 0.95
