"""Patterns, conditioning and the steps left, against `re`, sums over words, and closed forms."""

import itertools
import math
import pickle
import re
from fractions import Fraction as F

import numpy as np
import pytest
import sympy

from automata import (
    BOOLEAN,
    HMM,
    LOG,
    MA,
    MISSING,
    NONNEGATIVE,
    PFA,
    RATIONAL,
    REAL,
    AutomataError,
    Divergent,
    ImpossibleWord,
    InvalidSetting,
    SemiringError,
    UnknownSymbol,
    clip,
    condition,
    expected_length,
    load,
    minimise,
    mixture,
    probability,
    regex,
    residual,
    save,
    symbolic,
)
from automata.algebra.queries import pairs, products
from automata.engine.sparse.backoff_sums import nested_arcs
from automata.models.language_model import LanguageModel
from automata.storage import backoff
from learning import NGram, Sample
from tests.support.reference import all_words, fillings, random_model

STOPPING = ["pfa", "stopping", "sparse", "backoff", "blocks"]
PATTERNS = [".*01.*", "(0|00|1)*0", ".*1.1", "0*", "1{2,4}|()", ".*"]
PREFIXES = [(), (0,), (0, 1), (1, 1), (0, MISSING), (MISSING, MISSING, 1)]
COIN = PFA(RATIONAL, [1], [F(1, 2)], {"a": [[F(1, 4)]], "b": [[F(1, 4)]]})


def matching(pattern, words):
    return np.array([bool(re.fullmatch(pattern, "".join(map(str, word)))) for word in words])


def short(kind):
    """A model whose words seldom pass twelve symbols, with those words and their probabilities."""
    model = random_model(kind, zeros=0.2, seed=1)
    moves = model.operators.scaled(np.full(model.n_states, 0.1), np.ones(model.n_states))
    model = PFA.from_operators(range(2), model.initial, moves, 0.9 + 0.1 * model.final)
    return model, ENCODED, model.weights(ENCODED)


def beginning(prefix, words):
    starts = set(fillings(prefix, range(2)))
    return np.array([word[: len(prefix)] in starts for word in words])


WORDS = all_words(2, 12)
ENCODED = Sample(WORDS)
MATCHES = {pattern: matching(pattern, WORDS) for pattern in PATTERNS}
BEGINS = np.array([beginning(prefix, WORDS) for prefix in PREFIXES])


@pytest.fixture
def kind(request, monkeypatch):
    """A small model that is called large is treated as large ones are."""
    if request.param.startswith("large "):
        monkeypatch.setattr(pairs, "_LISTED_ARCS", 0)
        monkeypatch.setattr(pairs, "_COMPONENT_ARCS", 0)
        monkeypatch.setattr(products, "_SMALL_CELLS", 0)
        monkeypatch.setattr(backoff, "_MOST_EXPLICIT_ARCS", 0)
    return request.param.removeprefix("large ")


@pytest.mark.parametrize("kind", [*STOPPING, "large backoff", "large blocks"], indirect=True)
def test_answers_are_sums_over_words(kind):
    model, words, weights = short(kind)
    given = BEGINS * weights / (BEGINS @ weights)[:, None]
    for pattern, matches in MATCHES.items():
        assert probability(model, pattern) == pytest.approx(weights @ matches, abs=1e-11)
        assert probability(model, pattern, after=PREFIXES) == pytest.approx(
            given @ matches, abs=1e-8
        )
    assert expected_length(model) == pytest.approx(weights @ list(map(len, words)), abs=1e-9)
    left = given @ list(map(len, words)) - list(map(len, PREFIXES))
    assert expected_length(model, after=Sample(PREFIXES)) == pytest.approx(left, abs=1e-7)


@pytest.mark.parametrize("kind", [*STOPPING, "large backoff", "large blocks"], indirect=True)
def test_conditioning_keeps_the_ratios_of_matches(kind, tmp_path):
    model, words, weights = short(kind)
    for pattern, matches in MATCHES.items():
        given, wanted = condition(model, pattern), weights * matches / (weights @ matches)
        assert np.allclose(given.weights(words), wanted, rtol=1e-7, atol=0)
        assert matching(pattern, given.sample(50, seed=0)).all()
        assert probability(given, "0*") == pytest.approx(wanted @ MATCHES["0*"], abs=1e-7)
    save(given := condition(model, PATTERNS[0]), tmp_path / "given.json")
    # Factors are saved as the arcs that they stand for, whose sums round differently.
    rounding = 1e-13 * any(part.as_product() for part, _ in given.operators.blocks())
    for copy in (load(tmp_path / "given.json"), pickle.loads(pickle.dumps(given))):
        assert np.array_equal(copy.weights(words[:40]), given.weights(words[:40]))
        wanted = pytest.approx(given.log_prob(words[:40]), rel=rounding, abs=0)
        assert copy.log_prob(words[:40]) == wanted


@pytest.mark.parametrize("kind", ["process", "hmm", "blocks", "large blocks"], indirect=True)
def test_a_length_admits_only_words_of_that_length(kind):
    model, words = random_model(kind, seed=2), list(itertools.product(range(2), repeat=5))
    weights = model.weights(words)
    for pattern in PATTERNS[:4]:
        wanted = weights * matching(pattern, words)
        assert probability(model, pattern, length=5) == pytest.approx(wanted.sum())
        after = [wanted @ beginning(own, words) for own in PREFIXES]
        after = after / np.exp(model.prefix_log_prob(PREFIXES))
        assert probability(model, pattern, after=PREFIXES, length=5) == pytest.approx(after)
        given = condition(model, pattern, length=5)
        assert given.weights(words) == pytest.approx(wanted / wanted.sum())


@pytest.mark.parametrize("kind", [*STOPPING, "process", "hmm"])
def test_a_residual_scores_what_follows(kind):
    model, words = random_model(kind, seed=4), all_words(2, 3)
    for prefix in PREFIXES:
        rest = residual(model, prefix)
        wanted = model.log_prob([prefix + word for word in words]) - model.prefix_log_prob([prefix])
        assert type(rest) is type(model)
        assert rest.log_prob(words) == pytest.approx(wanted)


def test_fractions_give_fractions():
    assert probability(COIN, ".*a.*") == probability(COIN, regex("b*a(a|b)*")) == F(1, 3)
    assert probability(3 * COIN, "(a|a|aa)*") == F(2, 3)
    assert condition(COIN, ".*a.*")("ab") == F(3, 32)
    both = mixture([COIN, PFA(RATIONAL, [1], [F(1, 4)], {"a": [[F(3, 4)]]})])
    assert residual(both, "a").initial.tolist() == [F(1, 4), F(3, 4)]
    assert expected_length(both, after=["a", "b"]) == pytest.approx([2.5, 1])
    assert probability(minimise(both + 0 * COIN), ".*a.*") == F(13, 24)
    fair = HMM(RATIONAL, [1], [[1]], {"h": [F(1, 2)], "t": [F(1, 2)]})
    assert probability(fair, ".*hh.*", length=10) == 1 - F(144, 1024)  # a Fibonacci number


def test_symbols_give_formulas():
    p = sympy.Symbol("p")
    model = PFA(symbolic(p), [1], [F(1, 2)], {"a": [[p / 2]], "b": [[(1 - p) / 2]]})
    assert sympy.cancel(probability(model, ".*a.*") - p / (1 + p)) == 0
    assert sympy.cancel(condition(model, ".*a.*")("a") - (1 + p) / 4) == 0
    assert sympy.cancel(residual(model, "ab")("a") - p / 4) == 0
    with pytest.raises(SemiringError):
        probability(model, ".*a.*", after=["a"])


@pytest.mark.parametrize("semiring", [NONNEGATIVE, REAL, LOG])
def test_rare_patterns_keep_their_digits(semiring):
    model = COIN.over(semiring)
    for pattern in (".*a{50}.*", "(.*b){70}"):
        exact = float(probability(COIN, pattern))
        assert probability(model, pattern) == pytest.approx(exact, rel=1e-10, abs=0)
    given = condition(model, "a{700}b*")  # too rare for a float
    assert given.log_prob(["a" * 700]) == pytest.approx([math.log(3 / 4)])
    assert {word[:700] for word in given.sample(5, seed=0)} == {("a",) * 700}


def test_rare_exits_keep_their_digits():
    model = PFA(NONNEGATIVE, [1], [1e-17], {"a": [[1 - 4e-17]], "b": [[3e-17]]})
    assert probability(model, ".*b.*") == pytest.approx(0.75)
    assert expected_length(model, after=["ab"]) == pytest.approx([1e17])


@pytest.mark.parametrize("gain", [1e4, 0.5])
def test_an_ngram_agrees_with_its_listed_arcs(gain, monkeypatch):
    monkeypatch.setattr(products, "_MOST_GAIN", gain)
    source = PFA(NONNEGATIVE, [1], [0.1], {"a": [[0.5]], "b": [[0.39]], "c": [[0.01]]})
    model = NGram(4).fit(source.sample(100, seed=0)).model
    plain = PFA.from_operators(*model.reverse().reverse().parts)
    monkeypatch.setattr(pairs, "_LISTED_ARCS", 0)
    for pattern in (".*c{20}.*", "(a|b)*c{80}", ".*ab.*c", "(ab)*"):
        wanted = probability(plain, pattern)
        assert probability(model, pattern) == pytest.approx(wanted, rel=1e-9, abs=0)
        given = condition(model, pattern)
        words = given.sample(20, seed=0)
        assert matching(pattern, words).all()
        assert given.log_prob(words) == pytest.approx(model.log_prob(words) - math.log(wanted))
        chances = [probability(own, ".*aa.*") for own in (given, condition(plain, pattern))]
        assert chances[0] == pytest.approx(chances[1], rel=1e-9, abs=0)


def test_a_sweep_is_a_gauss_seidel_step():
    model, random = random_model("backoff", seed=3), np.random.default_rng(0)
    matrices, moves = model.operators.dense(), np.array([[0, 1], [2, 0]])
    columns, right = np.split(random.random((5, model.n_states)), [3])
    columns[2] = 0
    wanted = columns.copy()
    for state in reversed(range(model.n_states)):
        own = model.operators.stored_arcs().arcs
        for row, symbol in itertools.product(range(2), range(2)):
            is_own = ((own.sources == state) & (own.symbols == symbol)).any()
            fresh = is_own & (np.arange(model.n_states) > state)
            onward = np.where(fresh, wanted[moves[row, symbol]], columns[moves[row, symbol]])
            earlier = wanted[row, state] if symbol else right[row, state]
            wanted[row, state] = earlier + matrices[symbol, state] @ onward
    found = nested_arcs(model.operators).sweep(columns[:2].T, moves, right.T)
    assert found == pytest.approx(wanted[:2].T)


def test_a_clipped_model_agrees_with_its_own_scores():
    random = np.random.default_rng(0)
    matrices = dict(enumerate(random.uniform(-0.02, 0.05, (2, 3, 3))))
    model = clip(MA(REAL, [1, 0.2, -0.1], [0.8, 0.5, 0.9], matrices))
    weights = np.exp(model.log_prob(WORDS))
    given, matches = BEGINS * weights / (BEGINS @ weights)[:, None], MATCHES[".*01.*"]
    assert probability(model, ".*01.*") == pytest.approx(weights @ matches, rel=1e-4)
    assert probability(model, ".*01.*", after=PREFIXES) == pytest.approx(given @ matches, rel=1e-3)
    assert expected_length(model) == pytest.approx(weights @ list(map(len, WORDS)), rel=1e-4)
    assert matching(".*01.*", condition(model, ".*01.*").sample(50, seed=0)).all()
    for prefix in PREFIXES:
        wanted = model.log_prob([(*prefix, 1)]) - model.prefix_log_prob([prefix])
        assert residual(model, prefix).log_prob([[1]]) == pytest.approx(wanted, rel=1e-4)


@pytest.mark.parametrize(("kind", "length"), [("pfa", None), ("process", 6)])
def test_a_change_of_basis_changes_no_answer(kind, length):
    model, words = random_model(kind, seed=5), all_words(2, 6)
    signed = -2 * model.over(REAL).change_basis(np.random.default_rng(0).normal(size=(3, 3)))
    signed = signed if length is None else -0.5 * signed
    for pattern in [*PATTERNS[:4], "0{90}.*"][: 5 if length is None else 4]:
        for after in ({}, {"after": PREFIXES}):
            found, wanted = (
                probability(own, pattern, length=length, **after) for own in (signed, model)
            )
            assert found == pytest.approx(wanted, rel=1e-8, abs=0)
        found, wanted = (condition(own, pattern, length=length) for own in (signed, model))
        some = words + wanted.sample(5, seed=0)
        assert np.exp(found.log_prob(some)) == pytest.approx(wanted.weights(some), abs=1e-10)
    if length is None:
        wanted = expected_length(model, after=PREFIXES)
        assert expected_length(signed, after=PREFIXES) == pytest.approx(wanted)


def test_rounding_error_is_not_conditioned_on():
    model = PFA(REAL, [1, 0], [0, 0.5], {"a": [[0.25, 0.75], [0, 0]], "b": [[0, 0], [0, 0.5]]})
    signed = model.change_basis([[0.3, -1.1], [0.7, 0.9]])
    for pattern in ("b.*", ".*ba.*", ""):
        with pytest.raises(ImpossibleWord):
            condition(signed, pattern)


def test_a_language_model_is_asked_as_it_samples():
    model = LanguageModel(NONNEGATIVE, [1], [0.4], {"a": [[0.2]], "b": [[0.2]]})
    assert probability(model, ".*a.*", after=["b"]) == pytest.approx([1 / 3])
    assert condition(model, ".*a.*")("ab") == pytest.approx(3 / 32)


def test_one_bad_prefix_leaves_the_others():
    model = PFA(NONNEGATIVE, [1], [0.5], {"a": [[0.5]], "b": [[0]]})
    prefixes = ["", "ab", "z", "a"]
    assert probability(model, "a+", after=prefixes, unknown="zero").tolist() == [0.5, 0, 0, 1]
    assert expected_length(model, after=prefixes, unknown="zero").tolist() == [1, 0, 0, 1]
    assert probability(model, "a", after=[]).shape == (0,)
    with pytest.raises(ImpossibleWord, match="index 1"):
        probability(model, "a", after=prefixes[:2])
    with pytest.raises(UnknownSymbol):
        expected_length(model, after=prefixes)


def test_patterns_that_match_nothing_or_only_the_empty_word():
    nothing, silent = MA(BOOLEAN, [], [], {}), PFA(RATIONAL, [1], [1], {})
    assert probability(COIN, nothing) == probability(COIN, regex("z")) == 0
    assert probability(COIN, nothing, after=["a", [MISSING]]).tolist() == [0, 0]
    assert probability(silent, "") == condition(silent, ".*")("") == 1


NAMED = PFA(RATIONAL, [1], [F(1, 2)], {"pay": [[F(1, 2)]]})
PROCESS = HMM(NONNEGATIVE, [1], [[1]], {"a": [1], "b": [0]})


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: condition(COIN, regex("z")), ImpossibleWord, "probability zero"),
        (lambda: condition(PROCESS, ".*b.*", length=3), ImpossibleWord, "length 3"),
        (lambda: residual(PROCESS, "aab"), ImpossibleWord, "index 2"),
        (lambda: residual(PROCESS.over(RATIONAL), "aab"), ImpossibleWord, "index 2"),
        (lambda: probability(PROCESS, "a*"), InvalidSetting, "needs a length"),
        (lambda: probability(PROCESS, "a*", after=["aa"], length=1), InvalidSetting, "longer"),
        (lambda: expected_length(PROCESS, after=["a"]), Divergent, "never stops"),
        (lambda: probability(COIN, "c"), UnknownSymbol, "'c'"),
        (lambda: probability(NAMED, ".* Pay .*"), UnknownSymbol, 'did you mean "pay"'),
        (lambda: probability(NAMED, regex(".* pay .*")), UnknownSymbol, "alphabet=model"),
        (lambda: probability(COIN, COIN), SemiringError, "BOOLEAN"),
        (lambda: probability(COIN, ["a"]), InvalidSetting, "list"),
        (lambda: probability(COIN, "a", after="ab"), AutomataError, "one string"),
    ],
)
def test_errors_name_the_cause(call, error, message):
    with pytest.raises(error, match=message):
        call()
