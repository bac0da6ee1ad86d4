import json
import multiprocessing
import os
import signal
import tracemalloc
from itertools import cycle, islice, pairwise
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from automata import (
    HMM,
    MA,
    MISSING,
    NONNEGATIVE,
    REAL,
    UNKNOWN,
    AutomataError,
    FormatError,
    ImpossibleWord,
    InvalidSample,
    InvalidSetting,
    Process,
    Transducer,
    UnknownSymbol,
)
from learning import EM, BagOfWords, MixtureOf, OnlineEM, Sample
from tests.support.em import (
    CLASSES,
    CYCLE,
    LEFT_TO_RIGHT,
    H,
    Poissons,
    divergence,
    poisson_counts,
    weights_of,
)

WORDS = CYCLE.sample(20_000, seed=0)
TEST = Sample(CYCLE.sample(20_000, seed=1))
LATE = [*WORDS[:400], "adb", *WORDS[400:700], "e", *WORDS[700:900]]


def fed(run, words, size):
    for first in range(0, len(words), size):
        run.update(words[first : first + size])
    return run


def test_one_pass_comes_close_to_batch_em():
    online = divergence(CYCLE, OnlineEM(3).fit(iter(WORDS)).model, TEST)
    assert online < divergence(CYCLE, EM(init=CYCLE).fit(WORDS).model, TEST) + 0.003


def test_the_size_can_be_left_to_the_stream():
    model = OnlineEM().fit(WORDS[:4000]).model
    assert 3 <= model.n_states <= 8
    assert divergence(CYCLE, model, TEST) < 0.03


def test_it_is_the_recursion_of_cappe():
    words, mean = ["aab", "b", "abbb", "a", "bb"], np.zeros(2)
    for time, word in enumerate(words, 1):
        mean += time**-0.7 * (np.array([word.count("a"), word.count("b")]) - mean)
    learner = OnlineEM(1, family=HMM, smoothing=0, batch_size=1, decay=0.7, average=False)
    assert learner.fit(words).model.next_symbol()["a"] == pytest.approx(mean[0] / mean.sum())


@pytest.mark.parametrize("settings", [{}, {"batch_size": 1, "decay": 1}])
def test_a_second_batch_adds_to_the_first(settings):
    run = OnlineEM(1, family=HMM, smoothing=0, **settings).start([0, 1])
    run.update([[0, 0, 0]])
    assert run.model.next_symbol() == {0: 1, 1: 0}
    run.update([[1]])
    assert run.model.next_symbol() == pytest.approx({0: 3 / 4, 1: 1 / 4})


def test_weights_count_across_batches():
    learner = OnlineEM(1, family=HMM, smoothing=0, batch_size=1, decay=1)
    assert learner.fit(Sample([[0, 0], [1]], [1, 3])).model.next_symbol()[0] == pytest.approx(2 / 5)


@pytest.mark.parametrize("family", [*CLASSES, BagOfWords(), MixtureOf()])
def test_the_model_does_not_depend_on_the_calls_and_late_labels_are_taken(family):
    learner = OnlineEM(2, family=family, restarts=2)
    whole = learner.fit(LATE).model
    assert set(whole.alphabet) == set("abcde")
    assert np.isfinite(whole.log_prob(["ed", "dea"])).all()
    for size in (3, 333):
        run = fed(learner.start(), LATE[:333], size)
        assert run.model.n_states == whole.n_states
        assert_array_equal(weights_of(fed(run, LATE[333:], size).model), weights_of(whole))


def test_there_is_a_model_before_any_word():
    assert np.isfinite(OnlineEM(2).start("ab").model.log_prob(["abba"])).all()
    assert_allclose(weights_of(OnlineEM(init=CYCLE).start().model), weights_of(CYCLE))


def test_a_declared_alphabet_is_closed():
    with pytest.raises(UnknownSymbol, match="'d' in the word at index 5000") as refusal:
        OnlineEM(2, alphabet="abc").fit([*WORDS[:5000], "ad"])
    assert refusal.value.index == 5000
    assert OnlineEM(2, alphabet=["a", UNKNOWN]).fit(LATE).model.alphabet == ("a", UNKNOWN)


@pytest.mark.parametrize("bad", ["ab", None, [None], [["a", ["b"]]], [*WORDS[:900], 3], [[np.nan]]])
def test_a_malformed_batch_changes_nothing(bad):
    run, twin = (fed(OnlineEM(2).start("abc"), WORDS[:300], 100) for _ in range(2))
    with pytest.raises(AutomataError):
        run.update(bad)
    assert run.seen == 300
    assert_array_equal(*(weights_of(fed(own, WORDS[:99], 50).model) for own in (run, twin)))


@pytest.mark.parametrize("place", [1, 700])
def test_an_impossible_word_is_refused_in_its_own_batch(place):
    run = fed(OnlineEM(init=LEFT_TO_RIGHT).start(), [[0, 1]] * 10, 5)
    with pytest.raises(ImpossibleWord, match=f"index {place},"):
        run.update([[0, 0, 1]] * place + [[0, 1, 0]] + [[0]] * (place - 1))
    assert run.seen == 10
    assert run.model.transition[1, 0] == 0


def test_a_starting_model_is_not_forgotten_and_takes_new_labels():
    run = OnlineEM(init=CYCLE).start()
    run.update(["ab", "ad"])
    assert 0 < divergence(CYCLE, run.model, TEST) < 0.02
    assert run.model.log_prob(["ad"])[0] > -15


def test_a_constant_step_follows_a_drift():
    words = ["aaab"] * 3000 + ["abbb"] * 1500
    steady, settling = (OnlineEM(1, family=HMM, step=step).fit(words).model for step in (0.4, None))
    assert steady.next_symbol()["b"] == pytest.approx(0.75, abs=0.01)
    assert settling.next_symbol()["b"] < 0.65


def test_batch_passes_after_the_online_one_are_those_of_em():
    words = WORDS[:5000]
    online = OnlineEM(3, smoothing=0.01).fit(words).model
    polished = OnlineEM(3, smoothing=0.01, passes=2).fit(words)
    expected = EM(init=online, smoothing=0.01, max_iter=2, tol=0).fit(words)
    assert_allclose(weights_of(polished.model), weights_of(expected.model))
    assert_allclose(polished.history[1:], expected.history)
    with pytest.raises(InvalidSample, match="iterator"):
        OnlineEM(3, passes=2).fit(iter(words))


def test_memory_does_not_grow():
    def held(count):
        run.update(islice(cycle(WORDS), count))
        return tracemalloc.get_traced_memory()[0]

    run = fed(OnlineEM(3, restarts=1).start(), WORDS, 5000)
    tracemalloc.start()
    try:
        sizes = [held(5000) for _ in range(12)]
    finally:
        tracemalloc.stop()
    assert max(sizes) - sizes[0] < 300_000


@pytest.mark.parametrize("family", [None, Process])
def test_one_endless_sequence(family):
    truth = HMM(NONNEGATIVE, [1, 0], [[0.95, 0.05], [0.1, 0.9]], {0: [0.9, 0.2], 1: [0.1, 0.8]})
    (symbols,) = truth.sample(1, length=100_000, seed=0)
    run = fed(OnlineEM(2, family=family).follow(), symbols, 999)
    assert run.seen == 100_000
    assert divergence(truth, run.model, truth.sample(1, length=50_000, seed=1)) / 50_000 < 1e-3
    assert run.next_symbol() == pytest.approx(truth.next_symbol(symbols), abs=0.03)


def test_a_learner_starts_an_endless_run_from_the_sequence_itself():
    symbols = "aab" * 300
    run = fed(OnlineEM(3, init=EM(family=HMM)).follow(), symbols, 100)
    assert run.model.log_prob([symbols])[0] > -20


def test_the_filter_is_carried_from_block_to_block():
    (symbols,) = H.sample(1, length=100, seed=0)
    learner = OnlineEM(init=H, fixed=["transition", "emissions"], batch_size=7)
    run = fed(learner.follow(), symbols, 10)
    assert run.result().history[0] == pytest.approx(H.log_prob([symbols])[0])
    assert run.next_symbol() == pytest.approx(H.next_symbol(symbols))
    with pytest.raises(InvalidSetting, match="HMM"):
        OnlineEM(init=CYCLE).follow()


def test_a_family_of_your_own(tmp_path):
    learner, counts = OnlineEM(2, family=Poissons()), poisson_counts(20_001)
    whole = learner.fit(iter(counts)).model
    assert_allclose(whole, EM(2, family=Poissons()).fit(counts).model, rtol=0.04)
    run = fed(learner.start(), counts[:777], 100)
    with pytest.raises(InvalidSample, match="shape"):
        run.update([[1, 2]])
    run.save(tmp_path / "run")
    assert_array_equal(fed(learner.resume(tmp_path / "run"), counts[777:], 5000).model, whole)


@pytest.mark.parametrize(
    "learner",
    [
        OnlineEM(3),
        OnlineEM(2, family=HMM, step=0.2, alphabet="edcba"),
        OnlineEM(init=EM(2, restarts=1, max_iter=2)),
        OnlineEM(init=CYCLE, prior={"matrices": {"a": 1}}),
        OnlineEM(2, family=BagOfWords()),
        OnlineEM(2, family=MixtureOf(), restarts=1),
    ],
)
def test_a_resumed_run_is_the_run_left_alone(learner, tmp_path):
    words = LATE[:701] if learner.init is CYCLE else LATE
    words = [word if word != "adb" else "ad" for word in words]
    run, alone = learner.start(), learner.fit(words)
    for first, end in pairwise([0, 0, 5, 401]):
        fed(run, words[first:end], 50).save(tmp_path / "run")
        run = learner.resume(tmp_path / "run")
    resumed = fed(run, words[401:], 50).result()
    assert resumed.history == alone.history
    assert_array_equal(weights_of(resumed.model), weights_of(alone.model))


def test_a_checkpoint_of_version_1_still_resumes():
    words = ["ab" * (n % 4) + "c" * (n % 3) for n in range(120)]
    learner = OnlineEM(2, restarts=2, batch_size=20)
    run = learner.resume(Path(__file__).parent / "files" / "version-1.json")
    assert run.seen == 70
    for chunk in run.skip(words):
        run.update(chunk)
    assert_allclose(weights_of(run.model), weights_of(learner.fit(words).model), rtol=1e-9)


def test_an_endless_run_resumes(tmp_path):
    learner, (symbols,) = OnlineEM(2), H.sample(1, length=3000, seed=0)
    fed(learner.follow(), symbols[:1234], 100).save(tmp_path / "run")
    resumed = fed(learner.resume(tmp_path / "run"), symbols[1234:], 100)
    assert resumed.next_symbol() == fed(learner.follow(), symbols, 3000).next_symbol()


def fit_until_killed(path):
    def words():
        yield from WORDS[:9000]
        os.kill(os.getpid(), signal.SIGKILL)

    OnlineEM(3).fit(words(), checkpoint=path, every=0)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_killed_fit_ends_with_the_same_model(tmp_path):
    expected = OnlineEM(3).fit(WORDS[:12_000]).model
    child = multiprocessing.get_context("fork").Process(
        target=fit_until_killed, args=[tmp_path / "run"]
    )
    child.start()
    child.join()
    assert child.exitcode == -signal.SIGKILL
    assert 0 < OnlineEM(3).resume(tmp_path / "run").seen < 9000
    resumed = OnlineEM(3).fit(iter(WORDS[:12_000]), checkpoint=tmp_path / "run").model
    assert_array_equal(weights_of(resumed), weights_of(expected))


def test_a_checkpoint_that_does_not_fit_is_refused(tmp_path):
    path = tmp_path / "run"
    OnlineEM(3).fit(WORDS[:500], checkpoint=path)
    text = path.read_text()
    with pytest.raises(FormatError, match="n_states=3, but this learner has n_states=4"):
        OnlineEM(4).resume(path)
    with pytest.raises(InvalidSample, match="seen 500 words, but the stream has 20"):
        OnlineEM(3).fit(WORDS[:20], checkpoint=path)
    with pytest.raises(InvalidSample, match="other words"):
        OnlineEM(3).fit(WORDS[1:600], checkpoint=path)
    assert path.read_text() == text
    document = json.loads(text)
    damaged = [json.dumps(document | {key: None}) for key in document]
    for wrong in [text[:-40], json.dumps(document | {"labels in use": 2}), *damaged]:
        path.write_text(wrong)
        with pytest.raises(FormatError, match="run: "):
            OnlineEM(3).resume(path)


def sticky(leave):
    moves = [[1 - leave, leave], [leave, 1 - leave]]
    return HMM(NONNEGATIVE, [0.5, 0.5], moves, {"x": [0.9, 0.1], "y": [0.1, 0.9]})


@pytest.mark.parametrize(("leave", "length"), [(0.05, 20_000), (0.004, 100_000)])
def test_an_endless_run_learns_transitions_from_the_smallest_batches(leave, length):
    run = OnlineEM(2, batch_size=1, restarts=1).follow()
    run.update(sticky(leave).sample(1, length=length, seed=1)[0])
    assert_allclose(1 - run.model.transition.diagonal(), leave, rtol=0.3)


def test_an_endless_run_can_be_fed_one_symbol_at_a_time():
    (symbols,) = sticky(0.05).sample(1, length=700, seed=1)
    single, whole = (fed(OnlineEM(2).follow(), symbols, size).model for size in (1, 700))
    assert_array_equal(single.transition, whole.transition)


def test_an_endless_run_has_no_start_to_fix():
    with pytest.raises(InvalidSetting, match="initial"):
        OnlineEM(init=H, fixed=["initial"]).follow()


@pytest.mark.parametrize("count", [1, 5])
def test_a_few_long_words_are_enough(count):
    words = sticky(0.05).sample(count, length=50_000 // count, seed=0)
    model = OnlineEM(2, family=HMM).fit(words).model
    assert_allclose(model.transition.diagonal(), 0.95, atol=0.01)


def test_a_stream_that_fails_loses_nothing(tmp_path):
    def failing():
        yield from WORDS[:5000]
        raise OSError("the disk has gone")

    learner, path = OnlineEM(3), tmp_path / "run.json"
    with pytest.raises(OSError, match="gone"):
        learner.fit(failing(), checkpoint=path)
    assert learner.resume(path).seen > 4000
    resumed, alone = learner.fit(WORDS[:6000], checkpoint=path), learner.fit(WORDS[:6000])
    assert_array_equal(resumed.model.log_prob(TEST), alone.model.log_prob(TEST))


@pytest.mark.parametrize(
    "change", [{"init": sticky(0.2)}, {"prior": {"transition": 2}}, {"init_weight": 5}]
)
def test_a_checkpoint_knows_the_values_of_its_settings(change, tmp_path):
    settings = {"init": sticky(0.1), "prior": {"transition": 1}}
    OnlineEM(**settings).fit(["xy"], checkpoint=tmp_path / "run.json")
    with pytest.raises(FormatError, match=f"made with {next(iter(change))}="):
        OnlineEM(**settings | change).resume(tmp_path / "run.json")


def test_a_prior_can_name_labels_that_have_not_come_yet(tmp_path):
    learner = OnlineEM(1, family=HMM, smoothing=0, prior={"emissions": {"x": [2]}})
    assert learner.fit(["yyx"]).model.next_symbol() == pytest.approx({"x": 0.6, "y": 0.4})
    learner.fit(["yz"] * 500, checkpoint=tmp_path / "run.json")
    assert learner.resume(tmp_path / "run.json").seen == 500


def test_declared_labels_are_kept_when_a_learner_is_the_start():
    model = OnlineEM(2, init=EM(restarts=1)).fit(Sample(["ab"], alphabet="abc")).model
    assert np.isfinite(model.log_prob(["c"])).all()


def test_a_transducer_allows_every_output_for_every_input():
    runs = [[("a", 1)]] * 300 + [[("b", 2)]] * 300
    answers = OnlineEM(1, family=Transducer).fit(runs).model.next_output([], "a")
    assert 0 < answers[2] < 0.05
    assert sum(answers.values()) == pytest.approx(1)


def with_gaps(words, share):
    random = np.random.default_rng(0)
    return [[MISSING if random.random() < share else label for label in word] for word in words]


def test_gaps_are_summed_out_and_not_closed_up():
    words = with_gaps(WORDS, 0.2)
    closed = [[label for label in word if label is not MISSING] for word in words]
    summed, dropped = (OnlineEM(3).fit(iter(own)).model for own in (words, closed))
    assert set(summed.alphabet) == set("abc")
    assert divergence(CYCLE, summed, TEST) < 0.02 < 0.2 < divergence(CYCLE, dropped, TEST)


@pytest.mark.parametrize("family", [*CLASSES, BagOfWords(), MixtureOf()])
@pytest.mark.parametrize("cut", [70, 150, 301])
@pytest.mark.filterwarnings("ignore::learning.DriftWarning")
def test_gaps_may_come_before_any_label_and_wait_in_a_checkpoint(family, cut, tmp_path):
    words = [[]] * 50 + [[MISSING] * 3] * 150 + with_gaps(LATE[300:500], 0.3)
    learner = OnlineEM(2, family=family, restarts=2)
    fed(learner.start(), words[:cut], 7).save(tmp_path / "run")
    resumed = learner.fit(iter(words), checkpoint=tmp_path / "run").model
    assert set(resumed.alphabet) == set("abcd")
    assert_array_equal(weights_of(resumed), weights_of(fed(learner.start(), words, 400).model))


def test_gaps_alone_are_nothing_to_learn_from():
    with pytest.raises(InvalidSample, match="every symbol is MISSING"):
        OnlineEM(2).fit([[MISSING] * 3] * 200)


def test_the_filter_is_carried_over_gaps(tmp_path):
    symbols = [*with_gaps(H.sample(1, length=300, seed=0), 0.3)[0], MISSING]
    learner = OnlineEM(init=H, fixed=["transition", "emissions"])
    fed(learner.follow(), symbols[:77], 10).save(tmp_path / "run")
    run = fed(learner.resume(tmp_path / "run"), symbols[77:], 10)
    assert run.result().history[0] == pytest.approx(H.log_prob([symbols])[0])
    assert run.next_symbol() == pytest.approx(H.next_symbol(symbols))


def test_an_endless_run_learns_through_gaps():
    (symbols,) = with_gaps(sticky(0.05).sample(1, length=40_000, seed=0), 0.3)
    run = fed(OnlineEM(2).follow(), [MISSING] * 500 + symbols, 999)
    assert_allclose(run.model.transition.diagonal(), 0.95, atol=0.015)


def test_a_series_of_samples_is_learnt_from_as_its_words():
    whole = Sample(["ab", "b", "aab", "ba"], [1, 2, 3, 4], finished=[1, 0, 1, 1])
    learner = OnlineEM(2)
    parts = learner.fit([whole[:1], whole[1:]]).model
    assert parts.alphabet == ("a", "b")
    assert_allclose(parts.log_prob(whole), learner.fit(whole).model.log_prob(whole))
    with pytest.raises(InvalidSample, match="series of samples"):
        learner.fit([whole, "ab"])


def test_a_signed_model_starts_a_run_as_it_does_a_batch_fit():
    matrices = {"a": [[0.3, -0.05], [0.1, 0.2]], "b": [[0.2, 0.1], [0, 0.2]]}
    signed = MA(REAL, [1, 0.1], [0.3, 0.2], matrices)
    start = OnlineEM(init=signed, smoothing=0).start().model
    assert_allclose(
        weights_of(start), weights_of(EM(init=signed, max_iter=0).fit(["ab"]).model), atol=0.03
    )
