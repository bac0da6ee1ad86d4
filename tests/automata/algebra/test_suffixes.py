"""Guessing the rest of a word, checked against the textbook table of edit distances."""

from fractions import Fraction
from itertools import product

import numpy as np
import pytest

from automata import (
    MA,
    MISSING,
    NONNEGATIVE,
    PFA,
    RATIONAL,
    REAL,
    ImpossibleWord,
    InvalidSetting,
    LimitExceeded,
    Process,
    UnknownSymbol,
    distribution,
    mixture,
    predict_suffixes,
)
from automata.engine.consensus import search
from automata.engine.consensus.similarity import references_of
from learning import NGram, Sample


def similarity(left, right):
    table = [[i + j for j in range(len(right) + 1)] for i in range(len(left) + 1)]
    for i, j in product(range(1, len(left) + 1), range(1, len(right) + 1)):
        changed = table[i - 1][j - 1] + (left[i - 1] != right[j - 1])
        table[i][j] = min(table[i - 1][j] + 1, table[i][j - 1] + 1, changed)
        if min(i, j) > 1 and (left[i - 1], left[i - 2]) == (right[j - 2], right[j - 1]):
            table[i][j] = min(table[i][j], table[i - 2][j - 2] + 1)
    return 1 - table[-1][-1] / max(len(left), len(right), 1)


def listing(shares):
    """The distribution that gives just these words."""
    arcs = [((w, i), label, (w, i + 1), 1.0) for w in shares for i, label in enumerate(w)]
    initial, final = {(w, 0): shares[w] for w in shares}, {(w, len(w)): 1.0 for w in shares}
    return PFA.from_arcs(NONNEGATIVE, initial, final, arcs)


@pytest.mark.parametrize("n_symbols", [2, 5])
def test_bit_parallel_similarity_is_the_textbook_one(n_symbols):
    random = np.random.default_rng(0)
    words = [random.integers(n_symbols, size=n).tolist() for n in (140, 128, 65, 64, 63, 9, 1, 0)]
    words[0][63:65], words[0][127:129] = [0, 1], [0, 1]
    swapped = list(words[0])
    swapped[63:65], swapped[127:129] = [1, 0], [1, 0]  # across the edges of blocks
    words.insert(1, swapped)
    shares = random.dirichlet(np.ones(len(words)))
    references = references_of(Sample(words).encoded, shares, n_symbols)
    column, room = np.empty((3, len(references.used)), np.uint64), np.empty(140, np.int32)
    for index, word in enumerate(words):
        _, score = search.medoid(references, np.array([index]), column, room)
        assert score == pytest.approx(shares @ [similarity(word, other) for other in words])


@pytest.mark.parametrize("seed", range(8))
def test_the_guess_is_nearly_the_best_of_all_words(seed):
    random = np.random.default_rng(seed)
    words = sorted({"".join(random.choice(list("abc"), random.integers(6))) for _ in range(6)})
    shares = dict(zip(words, random.dirichlet(np.full(len(words), 3)), strict=True))

    def expected(guess):
        return sum(share * similarity(guess, word) for word, share in shares.items())

    best = max(expected(word) for size in range(6) for word in product("abc", repeat=size))
    assert expected(predict_suffixes(listing(shares), [""])[0]) > best - 0.02


def test_edits_find_a_word_that_no_sample_holds():
    model = listing(dict.fromkeys(["xbcd", "axcd", "abxd", "abcx"], 0.25))
    assert predict_suffixes(model, [""]) == [tuple("abcd")]


def test_an_answer_depends_on_its_own_prefix_alone(monkeypatch):
    random = np.random.default_rng(0)
    words = ["".join(random.choice(list("abc"), random.integers(30))) for _ in range(30)]
    model = mixture([NGram(3).fit(words).model, listing({"abc": 1.0})], [0.5, 0.5])
    prefixes = [word[:size] for word in words for size in range(9)] + [["a", MISSING]]
    together = predict_suffixes(model, prefixes, seed=3)
    assert len(set(together)) > 5
    for at in [*range(0, len(prefixes), 17), -1]:
        assert predict_suffixes(model, [prefixes[at]], seed=3) == [together[at]]
    monkeypatch.setenv("AUTOMATA_THREADS", "1")
    assert predict_suffixes(model, prefixes[::-1], seed=3) == together[::-1]


def test_gaps_are_summed_out_and_impossible_prefixes_are_named():
    model = listing({"abc": 0.5, "bad": 0.5})
    assert predict_suffixes(model, [[MISSING, "a"], "abc"]) == [("d",), ()]
    assert predict_suffixes(model, []) == []
    assert predict_suffixes(model, ["aa", "z", "b"], unknown="zero") == [None, None, ("a", "d")]
    with pytest.raises(ImpossibleWord, match="index 1"):
        predict_suffixes(model, ["a", "aa"])
    with pytest.raises(UnknownSymbol):
        predict_suffixes(model, ["z"])


def test_any_distribution_will_do():
    exact = PFA(RATIONAL, [1, 0], [0, 1], {("x", 1): [[0, Fraction(1)], [0, 0]]})
    assert predict_suffixes(exact, [()]) == [(("x", 1),)]
    assert predict_suffixes(PFA(NONNEGATIVE, [1], [1], {}), [()]) == [()]
    signed = MA(REAL, [-1, 0], [0, 1], {"a": [[0, -1], [0, 0]]})
    assert predict_suffixes(distribution(signed), [""]) == [("a",)]
    assert predict_suffixes(signed, [""]) == [("a",)]


def test_words_that_run_on_need_a_length():
    turns = Process(NONNEGATIVE, [1, 0], {"a": [[0, 1], [0, 0]], "b": [[0, 0], [1, 0]]})
    assert predict_suffixes(turns, ["a", "ababa"], length=4) == [tuple("bab"), ()]
    with pytest.raises(InvalidSetting, match="length"):
        predict_suffixes(turns, ["a"])
    with pytest.raises(LimitExceeded, match="length"):
        predict_suffixes(PFA(NONNEGATIVE, [1], [1e-9], {"a": [[1 - 1e-9]]}), [""])
