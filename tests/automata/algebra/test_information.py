"""Entropy and divergence, against closed forms and sums over words."""

import math
from fractions import Fraction as F

import numpy as np
import pytest
from scipy.special import entr, rel_entr

from automata import (
    HMM,
    LOG,
    MA,
    NONNEGATIVE,
    PFA,
    RATIONAL,
    REAL,
    Information,
    InvalidModel,
    Process,
    clip,
    condition,
    entropy,
    kl_divergence,
    mixture,
)
from automata.algebra.queries import monte_carlo
from learning import NGram
from tests.automata.algebra.test_questions import WORDS, short
from tests.support.reference import all_words, random_model

INFINITE = Information(math.inf, 0.0)


def geometric(stop, label="a"):
    return PFA(NONNEGATIVE, [1], [stop], {label: [[1 - stop]]})


def exactly(value):
    return Information(pytest.approx(value, rel=1e-9), 0.0)


def chain(stay):
    return HMM(
        NONNEGATIVE, [1, 0], [[stay, 1 - stay], [1 - stay, stay]], {"x": [1, 0], "y": [0, 1]}
    )


def test_geometric_lengths_have_their_closed_forms():
    model = PFA(RATIONAL, [1], [F(1, 2)], {"a": [[F(1, 2)]]})
    for own in (model, model.over(LOG), 5 * model):
        assert entropy(own) == exactly(2 * math.log(2))
    assert entropy(geometric(1e-17)) == exactly(1 - math.log(1e-17))
    assert kl_divergence(model, geometric(0.25)) == exactly(math.log(2) + math.log(2 / 3))
    assert entropy(PFA(RATIONAL, [1], [1], {})) == exactly(0)


def test_ngrams_are_exact():
    p = NGram(3).fit(short("pfa")[0].sample(3000, seed=0)).model
    q = NGram(2).fit(short("stopping")[0].sample(3000, seed=0)).model
    listed = PFA.from_operators(*p.reverse().reverse().parts)
    assert entropy(p) == exactly(entropy(listed).value)
    assert entropy(p).value == pytest.approx(entr(p.weights(WORDS)).sum(), rel=1e-5)
    wanted = rel_entr(p.weights(WORDS), q.weights(WORDS)).sum()
    assert kl_divergence(p, q) == Information(pytest.approx(wanted, rel=1e-5), 0.0)


def test_one_path_a_word_is_enough():
    def two_ways(first, second, share):
        arcs = [
            (0, "a", 0, 1 - first),
            (0, "b", 2, first),
            (1, "a", 1, 1 - second),
            (1, "c", 2, second),
        ]
        return PFA.from_arcs(NONNEGATIVE, [share, 1 - share, 0], [0, 0, 1], arcs)

    p, q = two_ways(0.5, 0.25, 0.5), two_ways(0.3, 0.6, 0.1)
    words = ["a" * count + last for count in range(200) for last in "bc"]
    assert entropy(p) == exactly(entr(p.weights(words)).sum())
    assert kl_divergence(p, q) == exactly(rel_entr(p.weights(words), q.weights(words)).sum())
    assert entropy(mixture([geometric(0.5), geometric(0.5)])) == exactly(2 * math.log(2))


def test_markov_chains_have_exact_rates():
    assert entropy(chain(0.9)) == exactly(entr([0.9, 0.1]).sum())
    assert kl_divergence(chain(0.9), chain(0.6)) == exactly(rel_entr([0.9, 0.1], [0.6, 0.4]).sum())
    assert kl_divergence(chain(0.9), chain(1.0)) == INFINITE


@pytest.mark.parametrize("labels", [256, 1])
@pytest.mark.parametrize("kind", ["pfa", "stopping", "blocks"])
def test_estimates_are_within_their_errors(kind, labels, monkeypatch):
    monkeypatch.setattr(monte_carlo, "_MOST_LABELS", labels)
    (p, _, ours), (q, _, theirs) = short(kind), short("backoff")
    found = entropy(p, n_symbols=30_000), kl_divergence(p, q, n_symbols=30_000)
    for own, wanted in zip(found, (entr(ours).sum(), rel_entr(ours, theirs).sum()), strict=True):
        assert abs(own.value - wanted) <= own.error + 1e-9 < 0.03


def test_the_error_allows_for_long_words_that_are_too_rare_to_draw():
    long = PFA(NONNEGATIVE, [1], [1e-9], {0: [[0.5]], 1: [[0.5 - 1e-9]]})
    p, _, weights = short("pfa")
    found = entropy(mixture([p, long], [1 - 1e-8, 1e-8]), n_symbols=5000)
    assert abs(found.value - (entr(weights).sum() + 10 * math.log(2))) < found.error


def test_a_clipped_model_is_sampled():
    model = clip(MA(REAL, [1], [0.9], {0: [[-0.01]], 1: [[0.11]]}))
    found = entropy(model, n_symbols=30_000)
    assert abs(found.value - entr(np.exp(model.log_prob(WORDS))).sum()) < found.error < 0.01


def test_a_hidden_chain_has_the_rate_of_its_long_blocks():
    p, q = random_model("hmm", seed=1), random_model("process", seed=2)
    blocks = [[word for word in all_words(2, n) if len(word) == n] for n in (10, 11)]
    entropies = [entr(p.weights(own)).sum() for own in blocks]
    divergences = [rel_entr(p.weights(own), q.weights(own)).sum() for own in blocks]
    found = entropy(p, n_symbols=1), kl_divergence(p, q, n_symbols=1)
    for own, (before, after) in zip(found, (entropies, divergences), strict=True):
        assert abs(own.value - (after - before)) <= own.error + 1e-9 < 0.01


def test_a_rate_is_that_of_the_long_run():
    moves = [[1 - 1e-7, 1e-7], [0, 1]]
    slow = HMM(NONNEGATIVE, [1, 0], moves, {"x": [0.99, 0.5], "y": [0.01, 0.5]})
    found = entropy(slow, n_symbols=1)
    assert abs(found.value - math.log(2)) <= found.error < 0.01


def test_a_word_that_is_never_drawn_still_makes_it_infinite():
    p = random_model("blocks")
    q = condition(random_model("pfa"), "(0{0,60}1)*0{0,60}")
    assert kl_divergence(p, q) == INFINITE
    assert kl_divergence(q, p, n_symbols=1000).value < math.inf
    assert (
        kl_divergence(mixture([geometric(0.5), geometric(0.5, "b")], [1, 1e-30]), geometric(0.5))
        == INFINITE
    )
    assert kl_divergence(p, random_model("blocks")) == exactly(0)


def test_a_process_is_not_compared_with_words_that_end():
    with pytest.raises(InvalidModel, match="process"):
        kl_divergence(geometric(0.5), Process(NONNEGATIVE, [1], {"a": [[1]]}))
