"""`OnlineEM.fit` on sorted words, and on checkpoints of every kind of run."""

import json
import random
import shutil
import warnings
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from automata import HMM, MISSING, FormatError, ImpossibleWord, InvalidSample
from learning import DriftWarning, OnlineEM, Sample, log_loss, reporting
from learning.em.online import feeding, shuffling
from tests.support.em import CYCLE, LEFT_TO_RIGHT, Poissons, poisson_counts, weights_of

pytestmark = pytest.mark.filterwarnings("error::learning.DriftWarning")

FILES = Path(__file__).parent / "files"
LEARNER = OnlineEM(2, restarts=1)
WORDS = CYCLE.sample(1500, seed=0)
SORTED = sorted(WORDS)
OTHERS = [("d", *word[::-1]) for word in CYCLE.sample(500, seed=1)]


@pytest.fixture
def path(tmp_path, monkeypatch):
    """A checkpoint's path, in a test whose shuffles are in small pieces and go through files."""
    monkeypatch.setattr(feeding, "CHUNK", 100)
    monkeypatch.setattr("learning.em.online.reading.CHUNK", 200)
    monkeypatch.setattr(shuffling, "_HELD", 9000)
    return tmp_path / "run.json"


class Readable:
    def __init__(self, words):
        self.words, self.readings = words, 0

    def __iter__(self):
        self.readings += 1
        return iter(self.words)


def assert_same(fit, other):
    assert (fit.history, fit.settings) == (other.history, other.settings)
    assert_array_equal(weights_of(fit.model), weights_of(other.model))


def cut_short(learner, words, path, steps):
    """Stop a fit after so many pieces."""
    left = iter(range(steps - 1))

    def listener(*_):
        if next(left, None) is None:
            raise KeyboardInterrupt

    with reporting(listener), pytest.raises(KeyboardInterrupt):
        learner.fit(words, checkpoint=path)


@pytest.fixture(scope="module")
def shuffled():
    """Words from two sources in random order, and the loss of their online fit."""
    words = CYCLE.sample(6000, seed=2) + OTHERS * 8
    random.Random(0).shuffle(words)
    return words, log_loss(OnlineEM(6).fit(words).model, words)


@pytest.mark.parametrize("key", [None, len, lambda word: "d" in word])
def test_sorted_words_give_as_good_a_model_as_shuffled_ones(key, shuffled):
    words, best = shuffled
    learner, ordered = OnlineEM(6), sorted(words, key=key)
    with pytest.warns(DriftWarning, match="the words drift") as caught:
        piped = learner.fit(iter(ordered))
    assert [own.filename for own in caught] == [__file__]
    assert log_loss(learner.fit(ordered).model, words) < best + 0.03
    assert log_loss(piped.model, words) > best + 0.06


def test_whatever_can_be_read_again_is_shuffled_by_the_seed():
    rows = np.sort(np.random.default_rng(0).integers(3, size=(900, 4)), axis=0)
    words = list(map(tuple, rows.tolist()))
    learner = OnlineEM(1, family=HMM)
    fit = learner.fit(words)
    assert fit.model.next_symbol()[0] == pytest.approx((rows == 0).mean(), abs=0.05)
    for same in (tuple(words), rows, Readable(words), Sample(words)):
        assert_allclose(weights_of(learner.fit(same).model), weights_of(fit.model), rtol=1e-3)
    assert_same(learner.fit(words), fit)
    assert OnlineEM(1, family=HMM, seed=1).fit(words).history != fit.history


def test_words_in_random_order_are_read_once_and_taken_as_they_come():
    words, run = Readable(WORDS), LEARNER.start()
    run.update(WORDS)
    assert_same(LEARNER.fit(words), run.result())
    assert words.readings == 1


def test_a_constant_step_keeps_the_order_in_silence():
    learner = OnlineEM(2, step=0.3)
    assert_same(learner.fit(SORTED), learner.fit(iter(SORTED)))


def test_updates_that_drift_are_warned_of_once():
    run = LEARNER.start()
    with warnings.catch_warnings(record=True, action="always") as caught:
        for first in range(0, 1500, 100):
            run.update(SORTED[first : first + 100])
    assert [(own.category, own.filename) for own in caught] == [(DriftWarning, __file__)]


def test_an_object_that_cannot_repeat_itself_loses_no_word(path):
    with pytest.warns(DriftWarning):
        once, piped = (LEARNER.fit(own) for own in (Readable(iter(SORTED)), iter(SORTED)))
    assert_same(once, piped)


def test_a_family_of_your_own_is_shuffled_too(path):
    counts, learner = np.sort(poisson_counts(5000)), OnlineEM(2, family=Poissons())
    whole = learner.fit(counts).model
    assert_allclose(whole, [[0.3, 0.7], [2, 15]], rtol=0.1)
    cut_short(learner, counts, path, 20)
    assert_array_equal(learner.fit(counts, checkpoint=path).model, whole)
    counts[4000] += 1
    with pytest.raises(InvalidSample, match="other words"):
        learner.fit(counts, checkpoint=path)


def test_an_impossible_word_keeps_its_place_in_a_shuffle(path):
    words = [[0] * (1 + at // 100) + [1] for at in range(1000)]
    words[987] = [1, 0]
    with pytest.raises(ImpossibleWord, match="index 987,") as refusal:
        OnlineEM(init=LEFT_TO_RIGHT).fit(words)
    assert refusal.value.index == 987


@pytest.mark.parametrize("steps", [1, 3, 6, 14])
@pytest.mark.parametrize("wrap", [list, Sample])
def test_a_shuffled_run_resumes_to_the_same_bits(steps, wrap, path):
    cut_short(LEARNER, wrap(SORTED), path, steps)
    assert 0 < LEARNER.resume(path).seen < 1500
    assert_same(LEARNER.fit(wrap(SORTED), checkpoint=path), LEARNER.fit(wrap(SORTED)))


def test_a_shuffled_run_goes_on_from_where_it_was(path):
    cut_short(LEARNER, SORTED, path, 12)
    run, counts = LEARNER.resume(path), []
    with pytest.raises(InvalidSample, match="shuffled words still to learn"):
        run.update(WORDS)
    with reporting(lambda _, done, total: counts.append(done)):
        fit = LEARNER.fit(iter(SORTED), checkpoint=path)
        assert_same(LEARNER.fit(SORTED, checkpoint=path), fit)
    assert run.seen < counts[0]
    assert counts == sorted(set(counts))
    assert_same(fit, LEARNER.fit(SORTED))


@pytest.mark.parametrize("wrap", [list, Sample])
@pytest.mark.parametrize(
    ("first", "more", "steps"),
    [
        (WORDS[:1000], WORDS[1000:], None),
        (WORDS[:1000], ["ab", "Aa"], None),
        (WORDS, OTHERS, None),
        (SORTED, [("A", *word) for word in OTHERS], None),
        (SORTED, WORDS, 9),
        (["ab" * 300] * 20, ["ab" * 300] * 300, None),
    ],
)
def test_an_input_that_has_grown_gives_the_unbroken_run(first, more, steps, wrap, path):
    if steps:
        cut_short(LEARNER, wrap(first), path, steps)
    else:
        LEARNER.fit(wrap(first), checkpoint=path)
    assert_same(LEARNER.fit(wrap(first + more), checkpoint=path), LEARNER.fit(wrap(first + more)))


def changed(words, place, word):
    return [*words[:place], word, *words[place + 1 :]]


@pytest.mark.parametrize("words", [WORDS, SORTED])
@pytest.mark.parametrize(
    "change",
    [
        lambda words: changed(words, 1499, (*words[1499], "a")),
        lambda words: changed(words, 700, (MISSING, *words[700][1:])),
        lambda words: [*words[:100], *words[:99:-1]],
        lambda words: [[label.upper() for label in word] for word in words],
        lambda words: Sample([["bca"["abc".index(label)] for label in word] for word in words]),
        lambda words: Sample(words, [1] * 1499 + [2]),
        lambda words: Sample(words, finished=np.arange(1500) != 1000),
        lambda words: iter(changed(words, 64, "cccc") + words),
    ],
)
def test_any_skipped_word_that_differs_is_refused_and_the_checkpoint_kept(words, change, path):
    LEARNER.fit(words, checkpoint=path)
    before = path.read_bytes(), path.stat().st_ino, path.stat().st_mtime_ns
    with pytest.raises(InvalidSample, match=r"other words.*resume\(path\), run.update"):
        LEARNER.fit(change(words), checkpoint=path, every=0)
    assert (path.read_bytes(), path.stat().st_ino, path.stat().st_mtime_ns) == before


def test_the_same_words_in_another_numbering_are_the_same(path):
    LEARNER.fit(Sample(WORDS[:900], alphabet="cba"), checkpoint=path)
    assert LEARNER.fit(iter(WORDS), checkpoint=path).settings["seen"] == 1500


def test_a_failing_iterator_loses_none_of_the_words_that_it_gave(path):
    def failing():
        yield from WORDS[:777]
        raise OSError("the line is down")

    with pytest.raises(OSError, match="down"):
        LEARNER.fit(failing(), checkpoint=path)
    assert LEARNER.resume(path).seen == 777


@pytest.mark.parametrize(
    "damage", [{"seen": 1501}, {"shuffle": [0, 1500]}, {"mark": [1500, 0, 0, -1, 0, 0, 0]}]
)
def test_a_damaged_record_of_the_stream_is_refused(damage, path):
    LEARNER.fit(SORTED, checkpoint=path)
    path.write_text(json.dumps(json.loads(path.read_text()) | damage))
    with pytest.raises(FormatError, match=r"run\.json"):
        LEARNER.resume(path)


@pytest.mark.parametrize(("name", "seen"), [("fit", 200), ("short", 30)])
def test_a_checkpoint_of_version_1_keeps_its_check_and_gains_one_for_later_words(name, seen, path):
    words = (FILES / "words.txt").read_text().replace(" ", "").split()
    learner = OnlineEM(2, restarts=2)
    shutil.copy(FILES / f"version-1-{name}.json", path)
    for extent in (250, 300):
        for place in {min(seen, 64) - 1, learner.resume(path).seen - 1} - {199}:
            with pytest.raises(InvalidSample, match="other words"):
                learner.fit(changed(words, place, "cccccc"), checkpoint=path)
        unchecked = changed(words, 64, "cccccc") if seen > 64 else words
        resumed = learner.fit(unchecked[:extent], checkpoint=path).model
        assert_allclose(weights_of(resumed), weights_of(learner.fit(words[:extent]).model), 1e-9)


def test_an_endless_run_of_version_1_resumes():
    words = (FILES / "words.txt").read_text().replace(" ", "").split()
    learner = OnlineEM(2, restarts=2)
    run, alone = learner.resume(FILES / "version-1-endless.json"), learner.follow()
    run.update("".join(words[100:]))
    alone.update("".join(words))
    assert run.next_symbol() == pytest.approx(alone.next_symbol(), rel=1e-9)
