"""Expressions of models, read back exactly and run through Python's `re`."""

import random
import re
from fractions import Fraction as F

import pytest

from automata import (
    BOOLEAN,
    MA,
    NATURAL,
    RATIONAL,
    REAL,
    UNKNOWN,
    LimitExceeded,
    Semiring,
    SemiringError,
    equivalent,
    regex,
    to_regex,
)
from tests.automata.algebra.test_regex import WORDS, drawn
from tests.support.algebra import Languages
from tests.support.saved_models import LABELS, examples, words_up_to

EXAMPLES = examples()


def read_back(model):
    return regex(to_regex(model), model.semiring, alphabet=model.alphabet)


def random_model(rng, semiring, weights, alphabet="ab"):
    states = range(rng.randint(1, 5))
    arcs = [
        (rng.choice(states), rng.choice(alphabet), rng.choice(states), rng.choice(weights))
        for _ in range(rng.randrange(3 * len(states)))
    ]
    ends = ({rng.choice(states): rng.choice(weights) for _ in range(2)} for _ in range(2))
    return MA.from_arcs(semiring, *ends, arcs, alphabet=alphabet, epsilon=...)


@pytest.mark.parametrize(
    ("semiring", "weights"), [(RATIONAL, [1, 1, -1, F(1, 2), F(-2, 3)]), (NATURAL, [1])]
)
def test_the_round_trip_is_exact(semiring, weights):
    rng = random.Random(0)
    for _ in range(100):
        model = random_model(rng, semiring, weights)
        assert equivalent(read_back(model), model), to_regex(model)


def test_repeats_and_optional_parts_keep_their_multiplicities():
    rng = random.Random(1)
    for text, series in (drawn(rng, 3) for _ in range(100)):
        if series is not None:
            model = read_back(regex(text, RATIONAL, alphabet="ab"))
            assert list(model.weights(WORDS)) == list(series.values()), text


def test_a_label_in_two_classes_counts_twice():
    model = read_back(regex("[ab]c|[bd]c", NATURAL))
    assert model.weights(["ac", "bc", "dc"]).tolist() == [1, 2, 1]


def test_floats_are_not_multiplied_out_of_their_range():
    model = MA.from_arcs(REAL, {0: 1e-200}, {1: 1e300}, [(0, "a", 1, 1e-200)])
    assert regex(to_regex(model), RATIONAL)("a") == F(1, 10**100)


def test_a_language_is_written_as_re_reads_it():
    rng = random.Random(0)
    for _ in range(200):
        alphabet = rng.sample([*"abcde^-]\\[.*\n {$", UNKNOWN], rng.randint(1, 6))
        model = random_model(rng, BOOLEAN, [True], alphabet)
        text, letters = to_regex(model), ["z" if own is UNKNOWN else own for own in alphabet]
        words = list(map("".join, words_up_to(letters, 3)))
        expected = model.weights(words).tolist()
        assert [bool(re.fullmatch(text, word, re.S)) for word in words] == expected, text
        if (bare := regex(text)).alphabet:
            assert bare.weights(words, unknown="zero").tolist() == expected, text


def test_any_label_reads_back():
    labels = [*LABELS, "a b", "<1>", "^", "]", '"', "\\", "a|b", "\u2028", "\x1c", "é", "x-y", "}"]
    rng = random.Random(0)
    for _ in range(60):
        model = random_model(
            rng, NATURAL, [1, 2], rng.sample(labels, rng.choice([2, 3, len(labels)]))
        )
        assert equivalent(read_back(model), model), to_regex(model)
    assert equivalent(
        read_back(model := MA(NATURAL, [1], [1], dict.fromkeys(labels[::2], ((1,),)))), model
    )


@pytest.mark.parametrize("name", sorted(EXAMPLES.keys() - {"large", "real"}))
def test_every_semiring_and_storage_reads_back(name):
    model = EXAMPLES[name]
    words = words_up_to(model.alphabet[:3], 3)
    expected = list(model.weights(words))
    found = list(read_back(model).weights(words))
    assert found == (expected if model.semiring.exact else pytest.approx(expected, rel=1e-12))


def test_weights_that_do_not_commute_keep_their_order():
    rng = random.Random(0)
    for _ in range(20):
        model = random_model(rng, Languages(), [frozenset(own) for own in ("x", "y", [""], "xy")])
        assert list(read_back(model).weights(WORDS[:15])) == list(model.weights(WORDS[:15]))


@pytest.mark.parametrize(
    "text",
    [
        *("[ab]*abb", "a{3000}", "a{2,40}", "(ab)+", "a*b?c+", "()", "<0>", "[a-z]+@[a-z]+"),
        *("(ca|do)t", "walk(s|ed|ing)?", ".*a[^b]"),
    ],
)
def test_a_short_expression_comes_back_about_as_short(text):
    assert len(to_regex(regex(text))) <= len(text)


def test_a_deep_automaton_needs_no_recursion():
    word = "".join(random.Random(0).choices("abc", k=3000))
    arcs = [(at, label, at + 1, True) for at, label in enumerate(word)]
    again = read_back(MA.from_arcs(BOOLEAN, {0: True}, [True] * 3001, arcs))
    assert again.weights([word, word[:77], word[1:]]).tolist() == [True, True, False]


def test_what_has_no_short_text_is_refused():
    with pytest.raises(LimitExceeded, match="5,000,000 characters"):
        to_regex(EXAMPLES["large"])

    class Opaque(Semiring):
        zero, one = None, ...
        add = multiply = staticmethod(lambda left, right: right)

    with pytest.raises(SemiringError):
        to_regex(MA(Opaque(), [...], [object()], {}))
