"""Expressions against Python's `re`, and against the definition of a rational series."""

import itertools
import random
import re
from fractions import Fraction
from functools import reduce

import pytest
import sympy

from automata import (
    BOOLEAN,
    LOG,
    NATURAL,
    RATIONAL,
    REAL,
    TROPICAL,
    UNKNOWN,
    AutomataError,
    Divergent,
    InvalidExpression,
    LimitExceeded,
    UnknownSymbol,
    regex,
    symbolic,
)
from tests.support.algebra import Languages

WORDS = ["".join(word) for n in range(5) for word in itertools.product("ab", repeat=n)]
REPEATS = {"*": (0, None), "+": (1, None), "?": (0, 1), "{2}": (2, 2), "{1,3}": (1, 3)}
REPEATS |= {"{2,}": (2, None), "{,2}": (0, 2), "{0}": (0, 0)}


def cauchy(f, g):
    return {w: sum(f[w[:k]] * g[w[k:]] for k in range(len(w) + 1)) for w in WORDS}


def drawn(rng, depth):
    """An expression with signed weights and its series on WORDS, which is None if it diverges."""
    kind = rng.randrange(5) if depth else 0
    if kind == 0:
        text, words = rng.choice([("a", "a"), ("b", "b"), (".", "ab"), ("[^a]", "b"), ("()", [""])])
        return text, {w: Fraction(w in list(words)) for w in WORDS}
    (left, f), (right, g) = drawn(rng, depth - 1), drawn(rng, depth - 1)
    if f is None or g is None:
        return (left if f is None else right), None
    if kind == 1:
        return f"({left}|{right})", {w: f[w] + g[w] for w in WORDS}
    if kind == 2:
        return left + right, cauchy(f, g)
    weight = Fraction(rng.choice([-1, 1, 2]), rng.choice([1, 3, 5]))
    left, f = f"<{weight}>{left}", {w: weight * f[w] for w in WORDS}
    if kind == 3:
        return left, f
    repeat, (least, most) = rng.choice(list(REPEATS.items()))
    powers = [{w: Fraction(not w) for w in WORDS}]
    for _ in range(3):
        powers.append(cauchy(powers[-1], f))
    if most is not None:
        return f"({left}){repeat}", {w: sum(p[w] for p in powers[least : most + 1]) for w in WORDS}
    if abs(f[""]) >= 1:
        return f"({left}){repeat}", None
    star = {}
    for w in WORDS:  # s = 1 + f s
        star[w] = ((not w) + sum(f[w[:k]] * star[w[k:]] for k in range(1, len(w) + 1))) / (
            1 - f[""]
        )
    return f"({left}){repeat}", cauchy(powers[least], star)


def test_a_word_weighs_the_sum_over_its_matches():
    rng = random.Random(0)
    for _ in range(120):
        text, series = drawn(rng, 4)
        if series is None:
            with pytest.raises(Divergent, match="column"):
                regex(text, RATIONAL, alphabet="ab")
        else:
            found = regex(text, RATIONAL, alphabet="ab").weights(WORDS)
            assert list(found) == list(series.values()), text


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_any_text_is_read_as_re_reads_it_or_is_refused():
    pieces = [
        *"aaabbb(())||**+?.[]^$-{},\\12 ",
        "[^",
        "(?:",
        "(?=",
        "{1,2}",
        "[a-c]",
        r"\d",
        r"\x61",
    ]
    words = WORDS + [
        "".join(word) for n in (1, 2) for word in itertools.product("a1-]}^ z", repeat=n)
    ]
    rng, read = random.Random(0), 0
    for _ in range(2500):
        text = "".join(rng.choices(pieces, k=rng.randrange(8)))
        try:
            model = regex(text)
        except InvalidExpression as error:
            assert 1 <= error.column <= len(text)  # noqa: PT017
            continue
        read += 1
        expected = [bool(re.fullmatch(text, word)) for word in words]
        found = model.weights(words, unknown="zero") if model.alphabet else [model("")]
        assert list(found) == expected[: len(found)], text
    assert read > 400


@pytest.mark.parametrize(
    ("text", "column", "cause"),
    [
        ("ab(c|d", 3, "never closed"),
        ("ab)", 3, "closes no group"),
        ("a|*", 3, "nothing to repeat"),
        ("a*+", 3, "repeat of a repeat"),
        ("a[bc", 2, "never closed"),
        ("a[z-a]", 3, "backwards"),
        ("a{3,2}", 2, "least count"),
        ("a{x}", 2, "a count is written"),
        ("a(?=b)", 2, "only"),
        (r"a\d", 2, "not supported"),
        (r"(a)\1", 4, "not supported"),
        ("^a", 1, "whole word"),
        ("a<1/2", 2, "no closing"),
        ("a<1/0>", 2, "divides by zero"),
        ("a<>", 2, "missing"),
        ("<print(1)>a", 1, "no number or symbol"),
    ],
)
def test_a_syntax_error_gives_its_column(text, column, cause):
    with pytest.raises(InvalidExpression, match=f"column {column} .*{cause}") as caught:
        regex(text, RATIONAL)
    assert caught.value.column == column


def test_longer_names_are_parted_by_spaces_and_operators():
    alphabet = ["pay", "check stock", "a.b", 10, ("x", 1), 'say "hi"']
    model = regex('.* pay+ ("check stock"|10) [^pay "a.b"]?', alphabet=alphabet)
    assert model(["a.b", "pay", "pay", 10, ("x", 1)])
    assert not model(["pay", "check stock", "a.b"])
    assert regex(r""" "('x', 1)" "say \"hi\"" """, alphabet=alphabet)(alphabet[-2:])
    assert regex("01*", alphabet=range(2))([0, 1, 1])


def test_a_label_outside_the_alphabet_is_an_error_even_beside_unknown():
    for alphabet in "ab", ["a", "b", UNKNOWN]:
        with pytest.raises(UnknownSymbol, match="column 3") as caught:
            regex("abc", alphabet=alphabet)
        assert caught.value.label == "c"
    assert regex("a UNKNOWN b *", alphabet=["a", "b", UNKNOWN])("azbb")


def test_weights_are_those_of_the_semiring():
    p = sympy.Symbol("p")
    assert regex("<1/2>a*", RATIONAL)("aa") == Fraction(1, 2)
    assert regex("<0.1>a", RATIONAL)("a") == Fraction(1, 10)
    assert regex("(<1/4>a|<-2e-1>b)*", REAL)("ab") == pytest.approx(-0.05)
    assert regex("<1>a<2>b|<5>ab|<inf>b", TROPICAL).weights(["ab", "b"]).tolist() == [
        3,
        TROPICAL.zero,
    ]
    assert regex("(<-1>a)+", LOG)("aa") == pytest.approx(-2)
    assert regex("(a|aa)*", NATURAL)("a" * 10) == 89
    assert regex("(<p>a)*<(1-p)^2/2>", symbolic(p))("a") == sympy.expand(p * (1 - p) ** 2 / 2)
    assert regex("<0>a|<1>b", BOOLEAN).weights(["a", "b"]).tolist() == [False, True]


def test_weights_that_do_not_commute_keep_their_order():
    model = regex("((<{'x'}>|a)<{'y'}>(<{'z'}>|b)c)*", Languages())
    assert model("cabc") == {"xyzy"}


class ShortLanguages(Languages):
    """Words of over four letters are dropped, so every star is a finite sum."""

    def multiply(self, left, right):
        return frozenset(word for word in super().multiply(left, right) if len(word) <= 4)

    def star(self, value):
        return reduce(self.multiply, [self.one | value] * 4)


def test_optional_parts_in_a_loop_weigh_what_the_star_of_their_automaton_does():
    text, words = "(a|<{'x'}>)(b|<{'y'}>)(c|<{'z'}>)", ["", "a", "c", "ac", "ca", "abc"]
    found = regex(f"({text})*", ShortLanguages()).weights(words)
    assert list(found) == list(regex(text, ShortLanguages()).star().weights(words))


def test_a_range_holds_both_ends_and_never_unknown():
    model = regex("[B-Z]", alphabet=[*"ABZa", UNKNOWN])
    assert [label for label in model.alphabet if model([label])] == ["B", "Z"]


def test_long_and_deep_expressions_stay_small():
    assert regex("(a|b)*abb").n_states == 4
    assert regex("a{10000}").n_states == 10001
    assert len(regex("a{0,3000}").operators.arcs().weights) == 3000
    assert regex("(" * 5000 + "a" + ")+" * 5000)("aaa")
    words = [f"{n:05}" for n in range(0, 30000, 7)]
    model = regex(f"({'|'.join(words)})*")
    assert len(model.operators.arcs().weights) == 5 * len(words)
    assert model.weights(["0000700014", "00008"]).tolist() == [True, False]


@pytest.mark.parametrize(
    "text", ["a{999999999999}", "((a{999}){999}){999}", ".{30000}", "<((9^999)^999)^999>"]
)
def test_an_expression_past_a_limit_is_refused(text):
    with pytest.raises(LimitExceeded):
        regex(text, RATIONAL, alphabet=["a", *range(1000)])


def test_the_arguments_are_checked():
    for arguments in [(re.compile("a"),), ("a", "ab")]:
        with pytest.raises(AutomataError):
            regex(*arguments)
