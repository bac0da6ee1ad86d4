"""Comparing samples drawn from a process whose differences are known."""

import pickle

import numpy as np
import pytest
from scipy.stats import fisher_exact

from automata import END, MISSING, InvalidSample
from learning import Sample, compare
from learning.data.comparison import permutation, pooling


def cases(random, count):
    """Start, a loop of random checks, then one of two endings."""
    return [
        "sa"
        + "".join(random.choice(list("xyz"), random.geometric(0.25)))
        + random.choice(["bc", "d"])
        for _ in range(count)
    ]


def cut_off(words, random):
    cuts = random.integers(1, 12, len(words)).tolist()
    pairs = list(zip(words, cuts, strict=True))
    return Sample([word[:cut] for word, cut in pairs], finished=[c > len(w) for w, c in pairs])


DISGUISES = {
    "plain": lambda words, random: words,
    "few": lambda words, random: words[:6],
    "open": cut_off,
    "gaps": lambda words, random: [
        [MISSING if random.random() < 0.3 else label for label in word] for word in words
    ],
    "weights": lambda words, random: Sample(words, random.uniform(0.5, 3, len(words))),
}


@pytest.mark.parametrize("disguise", DISGUISES)
def test_one_process_is_rarely_found_to_differ(disguise, monkeypatch):
    monkeypatch.setattr(permutation, "PERMUTATIONS", 111)
    random = np.random.default_rng(0)
    found = [
        compare(cases(random, 80), DISGUISES[disguise](cases(random, 80), random), seed)
        for seed in range(40)
    ]
    p_values = np.array([each.p_value for each in found])
    assert (p_values <= 0.05).sum() <= 6  # two are expected; seven have a chance of 0.003
    assert 0.35 < p_values.mean() < 0.75
    assert np.mean([each.distance for each in found]) < 0.02


def test_the_p_value_of_one_choice_is_fishers():
    found = compare(["a"] * 30 + ["b"] * 20, ["a"] * 22 + ["b"] * 28)
    assert found.p_value == pytest.approx(fisher_exact([[30, 20], [22, 28]]).pvalue, abs=0.04)


@pytest.mark.parametrize("disguise", ["plain", "open", "gaps"])
@pytest.mark.parametrize(
    ("old", "new", "step"),
    [
        ("sa", "sn", (("s",), "n", 0.0, 0.25)),
        ("sa", "sda", (("s",), "d", 0.0, 0.25)),
        ("sa", "s", (("s",), "a", 1.0, 0.75)),
    ],
)
def test_a_planted_change_comes_first(old, new, step, disguise):
    random = np.random.default_rng(1)
    before, after = cases(random, 600), cases(random, 600)
    after[::4] = [word.replace(old, new) for word in after[::4]]
    found = compare(before, DISGUISES[disguise](after, random))
    top = found.changes[0]
    assert found.p_value == top.p_value == 0.001
    if disguise == "plain":
        assert (top.context, top.label, top.before, top.after) == step
        assert found.distance == pytest.approx(0.25, abs=0.04)
    else:
        assert top.label in {step[1], "a"}


@pytest.mark.parametrize(("ending", "label"), [("", END), ("n", "n")])
def test_an_early_end_comes_before_all_that_it_makes_rarer(ending, label):
    random = np.random.default_rng(1)
    before, after = (
        ["pqrstuvwab" + "xy" * random.geometric(0.1) for _ in range(600)] for _ in range(2)
    )
    after[::4] = ["pqrstuvwa" + ending] * 150
    first, second = compare(before, after).changes[:2]
    assert first.context == second.context == ("a",)
    assert {first.label, second.label} == {label, "b"}


def test_cases_of_which_nothing_was_seen_do_not_differ():
    unseen = Sample([[], [MISSING]], finished=[False, False])
    assert compare(unseen, unseen).changes == ()


def test_the_distance_is_the_total_variation():
    before, after = (
        Sample(list("abc"), [5000, 3000, 2000]),
        Sample(list("abd"), [2000, 7000, 1000]),
    )
    assert compare(before, after).distance == pytest.approx(0.5, abs=0.01)
    words = cases(np.random.default_rng(2), 800)
    long, short = [own for own in words if len(own) > 6], [own for own in words if len(own) <= 6]
    assert compare(long, short).distance > 0.85
    same = compare(words, words)
    assert (same.distance, same.p_value, same.changes) == (0, 1, ())


def test_a_difference_beyond_any_short_context_is_found():
    found = compare(["a----a", "b----b"] * 50, ["a----b", "b----a"] * 50)
    assert found.distance > 0.95
    assert found.changes[0].at_start
    assert found.changes[0].context[1:] == tuple("----")


def test_order_and_counting_do_not_matter():
    random = np.random.default_rng(3)
    before, after = cases(random, 90), [word + "e" * (len(word) % 2) for word in cases(random, 60)]
    found, turned = compare(before * 2, after), compare(after, before * 2)
    assert found == compare(Sample([*before, "e"], [2] * 90 + [0]), after[::-1])
    assert (found.distance, found.p_value) == (turned.distance, turned.p_value)
    assert found == pickle.loads(pickle.dumps(found))


def test_ends_count_only_where_they_are_recorded():
    assert compare(["ab"] * 50, Sample(["a"] * 50, finished=False)).p_value == 1
    changes = compare(["ab"] * 50, ["a"] * 50).changes
    assert (("a",), END, 0, 1) in [
        (own.context, own.label, own.before, own.after) for own in changes
    ]


@pytest.mark.parametrize("scale", [1e5, 1e15])
def test_a_huge_sample_is_represented_by_some_of_its_cases(scale, monkeypatch):
    monkeypatch.setattr(pooling, "MOST_POSITIONS", 20_000)
    found = compare(*(Sample(["a", "b"], [scale, scale * odds]) for odds in (1, 3)))
    assert found.distance == pytest.approx(0.25, abs=0.03)


@pytest.mark.parametrize("pair", [(["a"], ["b"]), ([""], [""]), ([[MISSING]] * 9, [[1]] * 9)])
def test_too_little_is_no_evidence(pair):
    found = compare(*pair)
    assert (found.distance, found.p_value) == (0, 1)


def test_an_empty_sample_is_refused():
    with pytest.raises(InvalidSample, match=r"second sample.*no words"):
        compare(["a"], [])
