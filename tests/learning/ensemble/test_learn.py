import threading
from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
import pytest

from automata import END, PFA, InvalidSample, InvalidSetting
from learning import NGram, Sample, check_learner, learn, log_loss
from learning.bayes.work import Abandoned
from learning.ensemble.ensemble import Ensemble
from learning.ensemble.recipes import SCOUTS
from learning.ensemble.scheduler import RunSummary
from learning.progress import reporting
from tests.support.sources import deterministic, drawn, hmm, stopping_hmm


@dataclass(frozen=True)
class Default:
    average: bool

    def fit(self, words):
        return learn(words, effort=0.03, average=self.average)


@pytest.mark.parametrize("average", [True, False])
def test_it_keeps_the_learners_contract(average):
    check_learner(Default(average))


@pytest.mark.parametrize("source", [deterministic, stopping_hmm])
def test_it_comes_close_to_the_source_and_beats_the_ngram(source):
    train, test = drawn(source, 1000), drawn(source, 5000, 1)
    model = learn(train, effort=0.09).model
    assert isinstance(model, PFA)
    assert log_loss(model, test) < log_loss(source(), test) + 0.007
    assert log_loss(model, test) < log_loss(NGram().fit(train).model, test)


def test_without_averaging_it_finds_the_states_of_the_source():
    model = learn(drawn(deterministic, 1000), effort=0.09, average=False).model
    assert model.n_states == 3
    assert np.sort(model.final) == pytest.approx(np.sort(deterministic().final), abs=0.03)


def test_a_source_that_proves_deterministic_gets_one_automaton():
    fit = learn(drawn(deterministic, 10_000), effort=0.005)
    assert fit.converged
    assert fit.settings["models_averaged"] == 1
    assert fit.model("aab") == pytest.approx(deterministic()("aab"), rel=0.05)


def test_one_long_unfinished_sequence_is_enough():
    train, test = (Sample(hmm().sample(1, length=6000, seed=s), finished=False) for s in (0, 1))
    model = learn(train, effort=0.06).model
    assert log_loss(model, test) < log_loss(hmm(), test) + 0.01
    assert model.next_symbol("abc")[END] < 0.01


def test_huge_weights_give_the_words_their_frequencies():
    model = learn(Sample(["ab", "ba", "aab"], [5e12, 3e12, 2e12]), effort=0.03).model
    assert model.weights(["ab", "ba", "aab"]) == pytest.approx([0.5, 0.3, 0.2], abs=0.01)


def test_one_heavy_word_does_not_erase_the_others():
    light, test = list(drawn(stopping_hmm, 600)), drawn(stopping_hmm, 1000, 1)
    sample = Sample([*light, "z"], [1] * 600 + [1e9])
    ours, ngram = learn(sample, effort=0.03).model, NGram().fit(sample).model
    assert log_loss(ours, test) < 1.02 * log_loss(ngram, test)
    assert log_loss(ours, sample) < 2 * log_loss(ngram, sample)


def test_weights_that_would_overflow_are_refused():
    with pytest.raises(InvalidSample, match="1e\\+308"):
        learn(Sample(["ab", "b", "aab"], [1e308, 1, 1e300]))


def test_a_step_is_learnt_wherever_long_words_are_cut():
    random = np.random.default_rng(0)
    train, test = (random.integers(2, size=(n, 80)) + 2 * (np.arange(80) >= 40) for n in (25, 300))
    assert log_loss(learn(train, effort=0.3).model, test) < log_loss(NGram().fit(train).model, test)


def test_a_large_alphabet_is_learnt_by_the_factored_family():
    random = np.random.default_rng(0)
    train, test = (random.integers(300, size=(800, 6)) + 300 * (np.arange(6) % 2) for _ in range(2))
    fit = learn(Sample(train, alphabet=range(600)), effort=0.09)
    assert {trial.settings.get("family") for trial in fit.trials} == {"StoppingHMM", None}
    # Two states that take turns, the first of which stops one time in four.
    two_states = (6 * np.log(300) - 3 * np.log(3 / 4) - np.log(1 / 4)) / 7
    assert log_loss(fit.model, test) < two_states + 0.1


def test_only_empty_words_give_the_empty_word():
    assert learn([""] * 3).model("") == pytest.approx(1)


def test_the_seed_matters():
    first, second = (learn(drawn(stopping_hmm, 50), seed=seed).model("ab") for seed in (0, 1))
    assert first != second


@pytest.mark.parametrize("average", [True, False])
@pytest.mark.parametrize("chains", [0, 2])
def test_an_interrupt_returns_the_best_so_far(average, chains, monkeypatch):
    monkeypatch.setenv("AUTOMATA_THREADS", "1")

    def interrupt(stage, done, _total):
        if (stage, done) == ("chains", chains):
            raise KeyboardInterrupt

    train = drawn(stopping_hmm, 300)
    with reporting(interrupt):
        fit = learn(train, average=average)
    assert not fit.converged
    assert len(fit.trials) == 1 + chains
    assert average or fit.model.n_states < 30
    assert log_loss(fit.model, train) < log_loss(stopping_hmm(), train) + 0.05


def test_an_interrupt_keeps_runs_that_finished_before_their_turn(monkeypatch):
    monkeypatch.setenv("AUTOMATA_THREADS", "2")
    make, last_begun = Ensemble._made, threading.Event()

    def first_is_slow(ensemble, task, job):
        if task.recipe.start == "splitting":
            assert last_begun.wait(600)
            raise KeyboardInterrupt
        if task.recipe.start == "state merging":
            last_begun.set()
            assert job.abandon.wait(600)
            raise Abandoned
        return make(ensemble, task, job)

    monkeypatch.setattr(Ensemble, "_made", first_is_slow)
    fit = learn(drawn(stopping_hmm, 300), effort=0.1)
    assert not fit.converged
    assert [trial.settings.get("start") for trial in fit.trials] == [None, "online EM", "online EM"]


def test_words_without_memory_get_only_the_scouts():
    random = np.random.default_rng(0)
    words = [random.zipf(1.5, size).clip(max=30) for size in random.geometric(0.1, 400) - 1]
    fit = learn(words, effort=0.2)
    assert (len(fit.trials), fit.model.n_states, fit.converged) == (5, 1, True)


def test_one_run_is_enough_where_it_agrees_with_the_ngram_on_a_long_word():
    flips = np.random.default_rng(0).random(700_000) < 0.2
    fit = learn([(np.cumsum(flips) % 2).tolist()], effort=0.2)
    assert (len(fit.trials), fit.converged) == (2, True)
    assert fit.model.next_symbol([0, 1] * 5)[0] == pytest.approx(0.2, abs=0.005)


@pytest.mark.parametrize(("spread", "agreed"), [(0, True), (1, False)])
def test_a_run_that_only_ties_with_the_ngram_does_not_end_the_search(spread, agreed, monkeypatch):
    random = np.random.default_rng(0)
    words = np.cumsum(random.random((14_000, 50)) < 0.2, axis=1) % 2
    ensemble = Ensemble(Sample(words.tolist()), 0, 1.0)
    errors = random.normal(0, spread, len(ensemble.emphasis))
    left_out = ensemble.ngram.left_out + errors - np.average(errors, weights=ensemble.emphasis)

    def tied(task, job):
        summary = RunSummary(task.recipe, "Gibbs", 2)
        return SimpleNamespace(left_out=left_out, recipe=SCOUTS[0], summary=summary)

    monkeypatch.setattr(ensemble, "_made", tied)
    ensemble.explore()
    assert (len(ensemble.runs) == 1) == agreed


@pytest.mark.parametrize(
    "settings", [{"effort": 0}, {"effort": 1e308}, {"seed": 0.5}, {"average": "no"}]
)
def test_bad_settings_are_refused(settings):
    with pytest.raises(InvalidSetting, match=next(iter(settings))):
        learn(["ab"], **settings)
