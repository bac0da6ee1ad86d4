import io
import math
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from automata import END, UNKNOWN, AutomataError, UnknownSymbol
from automata.errors import InvalidSample
from learning import Sample

LABELS = st.one_of(st.integers(), st.text(max_size=3), st.binary(), st.tuples(st.integers(0, 2)))


@given(st.lists(st.lists(LABELS, max_size=5), max_size=8))
def test_a_sample_gives_its_words_back_in_order(words):
    sample = Sample(iter(words))
    assert list(sample) == [sample[i] for i in range(len(words))] == list(map(tuple, words))
    assert list(pickle.loads(pickle.dumps(sample))) == list(sample)


@pytest.mark.parametrize("repeats", [1, 20_000])
@pytest.mark.parametrize(
    "words",
    [
        ["ab", "", "\U0001f600\ud800\x00"],
        [np.array([5, 9]), np.array([]), np.array([7], np.int8)],
        [np.array([-3, 10**15]), np.array([2])],
        [np.array([2**63 + 1], np.uint64), np.array([1])],
        [np.array(["get", "put"]), ["put"], "g", range(2)],
    ],
)
def test_every_kind_of_word_is_read_alike_in_small_and_large_samples(words, repeats):
    plain = [tuple(word.tolist() if isinstance(word, np.ndarray) else word) for word in words]
    sample = Sample(words * repeats)
    assert list(sample) == plain * repeats
    assert {type(label) for label in sample.alphabet} <= {int, str}


def test_the_alphabet_is_sorted_unless_declared():
    assert Sample([[5, 9, 9], [7, 9]]).alphabet == (5, 7, 9)
    assert Sample([["put", "get"]]).alphabet == ("get", "put")
    assert Sample(np.array([[1, 0], [0, 0]])).alphabet == (0, 1)
    assert Sample(["a"], alphabet="zab").alphabet == ("z", "a", "b")
    assert Sample(["a"], alphabet=set("zab")).alphabet == ("a", "b", "z")


def test_rare_labels_become_unknown():
    sample = Sample(["aab", "c"], [1, 2], min_count=2)
    assert list(sample) == [("a", "a", UNKNOWN), ("c",)]
    assert sample.symbol_counts().tolist() == [2, 2, 1]


def test_a_part_keeps_what_goes_with_its_words():
    sample = Sample(["a", "b", "c"], [1, 2, 3], ids="xyz", finished=[1, 0, 1], classes=[7, 8, 9])
    for part in (sample[1:], sample[[1, -1]], sample[np.array([1, 2]), ...], Sample(sample[1:])):
        assert (list(part), part.alphabet) == ([("b",), ("c",)], ("a", "b", "c"))
        assert (part.weights.tolist(), part.finished.tolist()) == ([2, 3], [False, True])
        assert (part.ids, part.classes) == (("y", "z"), (8, 9))


@pytest.mark.parametrize(
    ("words", "options", "message"),
    [
        ("abc", {}, "one string"),
        ({"ab": 2}, {}, "mapping"),
        (3, {}, "collection of words"),
        (io.StringIO("a b\n"), {}, "read_sample reads files"),
        (["a", "b"], {"weights": [1e308, 1e308]}, "add up"),
        ([0, 1], {}, "word at index 0 is not a sequence"),
        (["a", {"b"}], {}, "word at index 1 is not a sequence"),
        (["a", [["b"]]], {}, r"index 1 holds \['b'\]"),
        ([[math.nan]], {}, "nan in the word at index 0.*missing="),
        ([[END]], {}, "END"),
        (["a", "b"], {"weights": [1, math.nan]}, "index 1 has weight nan"),
        (["a", "b"], {"weights": [-1, 1]}, "index 0 has weight -1"),
        (["a", "b"], {"weights": [1]}, "2 words, but weights"),
        (["a", "b"], {"ids": [1]}, "2 words but 1 ids"),
        (["a"], {"finished": ["no"]}, "True and False"),
        (["a"], {"alphabet": "aa"}, "'a' more than once"),
        (["a"], {"alphabet": range(10**12)}, "limit"),
    ],
)
def test_bad_input_is_refused_with_its_place(words, options, message):
    with pytest.raises(AutomataError, match=message):
        Sample(words, **options)


def test_a_label_outside_a_declared_alphabet_is_named():
    with pytest.raises(UnknownSymbol, match="'c' in the word at index 1"):
        Sample(["a", "bc"], alphabet="ab")


@pytest.mark.parametrize("series", [list, iter])
def test_a_sample_is_not_taken_for_a_word(series):
    with pytest.raises(InvalidSample, match="series of samples"):
        Sample(series([Sample(["ab", "a"])]))


def test_a_tuple_with_nan_in_it_is_no_label():
    with pytest.raises(InvalidSample, match="has no value"):
        Sample([[("a", float("nan")), ("a", float("nan"))]])
    assert Sample([[("a", None)]]).alphabet == (("a", None),)


def test_one_of_anything_is_printed_in_the_singular():
    assert repr(Sample(["a"])) == "<Sample: 1 word, 1 symbol, 1 label>"
    assert repr(Sample(["ab"] * 600)) == "<Sample: 600 words, 1,200 symbols, 2 labels>"
