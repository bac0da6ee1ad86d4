"""A conditioned model that keeps its factors, against sums over words and its listed arcs."""

import math
import pickle
import re
from collections import Counter

import numpy as np
import pytest

from automata import (
    LOG,
    MISSING,
    NONNEGATIVE,
    PFA,
    LimitExceeded,
    condition,
    entropy,
    equivalent,
    expected_counts,
    expected_length,
    load,
    mixture,
    probability,
    residual,
    save,
)
from automata.algebra.queries import products
from automata.engine.backends import product as backend
from automata.storage import product as storage
from learning import EM
from tests.support.reference import all_words, random_model

WORDS = all_words(2, 6)
GAPPED = [(0, 1, 1), (MISSING, 1, 0), (), (0, MISSING, MISSING, 1), (1, 0, 0, 0, 0, 1)]


@pytest.fixture(autouse=True)
def _small_is_large(monkeypatch):
    monkeypatch.setattr(products, "_SMALL_CELLS", 0)
    monkeypatch.setattr(storage, "_DENSE_CELLS", 0)
    monkeypatch.setattr(backend, "_CHUNK_CELLS", 500)
    monkeypatch.setattr(backend, "_CHUNK_DRAWS", 1000)


def is_factored(model):
    return any(part.as_product() for part, _ in model.operators.blocks())


@pytest.mark.parametrize("kind", ["pfa", "stopping", "blocks", "hmm"])
@pytest.mark.parametrize("pattern", [".*01.*", "(0|00|1)*0", ".*1.1", "0.*0|1{2,4}"])
def test_scores_are_sums_over_the_words_that_match(kind, pattern):
    model = random_model(kind, zeros=0.2, seed=1)
    given, whole = condition(model, pattern, length=5), [own for own in WORDS if len(own) == 5]
    matches = [bool(re.fullmatch(pattern, "".join(map(str, word)))) for word in whole]
    weights = model.weights(whole) * matches
    wanted = Counter(dict(zip(whole, weights / weights.sum(), strict=True)))
    begun = Counter()
    for word in whole:
        begun.update({word[:size]: wanted[word] for size in range(6)})
    assert is_factored(given)
    assert np.exp(given.log_prob(WORDS)) == pytest.approx([wanted[own] for own in WORDS])
    assert np.exp(given.prefix_log_prob(WORDS)) == pytest.approx([begun[own] for own in WORDS])
    rows = [
        np.array([begun[(*own, 0)], begun[(*own, 1)], wanted[own]]) / (begun[own] or 1)
        for own in WORDS
    ]
    assert given.next_symbols(WORDS, unknown="zero") == pytest.approx(np.array(rows))
    drawn = Counter(given.sample(4000, seed=0))
    assert all(wanted[own] > 0 for own in drawn)
    for word, share in wanted.items():
        assert abs(drawn[word] - 4000 * share) <= 5 * math.sqrt(4000 * share) + 1


def reloaded(model, path):
    save(model, path / "model.json")
    return load(path / "model.json").log_prob(WORDS)


CALLS = [
    lambda model, _: model.log_prob(WORDS + GAPPED),
    lambda model, _: model.log_prob([]),
    lambda model, _: model.weights(WORDS + GAPPED),
    lambda model, _: np.concatenate(model.surprisal(WORDS + GAPPED)),
    lambda model, _: model.next_symbols(GAPPED + WORDS),
    lambda model, _: [model.filter(own).belief for own in GAPPED],
    lambda model, _: [list(model.filter(own).next_symbol().values()) for own in GAPPED],
    lambda model, _: model.posterior((0, 1, MISSING, 1)),
    lambda model, _: [score for score, _ in model.viterbi(GAPPED)],
    lambda model, _: model.weights(model.most_likely(3)),
    lambda model, _: [residual(model, own).prefix_log_prob(WORDS) for own in GAPPED],
    lambda model, _: probability(model, ".*11", after=GAPPED),
    lambda model, _: condition(model, ".*11").log_prob(WORDS),
    lambda model, _: [expected_length(model), *expected_counts(model).values()],
    lambda model, _: (model * model.reverse()).hadamard(model + model).weights(WORDS),
    lambda model, _: mixture([model, PFA(NONNEGATIVE, [1], [0.5], {2: [[0.5]]})]).log_prob(WORDS),
    lambda model, _: model.over(LOG).log_prob(WORDS),
    lambda model, _: EM(init=model, max_iter=2).fit([(0, 1), (1, 0, 1)]).history,
    lambda model, _: pickle.loads(pickle.dumps(model)).log_prob(WORDS),
    reloaded,
]


@pytest.mark.parametrize(("kind", "cells"), [("pfa", 0), ("stopping", 10_000), ("blocks", 0)])
def test_every_call_gives_what_the_listed_product_gives(kind, cells, monkeypatch, tmp_path):
    monkeypatch.setattr(storage, "_DENSE_CELLS", cells)
    model = random_model(kind, seed=2)
    given = condition(model, ".*0.*1.*")
    monkeypatch.setattr(products, "_SMALL_CELLS", math.inf)
    listed = condition(model, ".*0.*1.*")
    assert is_factored(given)
    assert not is_factored(listed)
    assert equivalent(given, listed)
    for call in CALLS:
        found, wanted = call(given, tmp_path), call(listed, tmp_path)
        np.testing.assert_allclose(found, wanted, rtol=1e-10, atol=1e-14)


def test_drawn_states_make_the_drawn_words():
    given = condition(random_model("pfa", zeros=0.3, seed=1), ".*0.*1.*")
    matrices = given.operators.dense()
    for prefix in [(), (0,), (MISSING, 0)]:
        for word, path in given.sample_with_states(30, seed=0, prefix=prefix):
            steps = list(zip(word, path, path[1:], strict=False))[len(prefix) :]
            assert all(matrices[step] > 0 for step in steps)
            assert given.final[path[-1]] > 0
    assert max(map(len, given.sample(30, seed=0, length=2))) == 2
    assert given.sample(0) == []


def test_too_many_symbols_are_not_drawn(monkeypatch):
    monkeypatch.setattr(backend, "MAX_SAMPLED", 1500)
    with pytest.raises(LimitExceeded, match="draw fewer"):
        condition(random_model("pfa"), ".{20}.*").sample(100, seed=0)


def test_scores_predictions_and_draws_list_no_arcs(monkeypatch):
    monkeypatch.delattr(storage.PushedProduct, "_pieces")
    given = condition(random_model("pfa"), "0.*1.*")
    words = given.sample(20, seed=0, prefix=[0])
    assert np.isfinite(given.log_prob(words + WORDS)[:20]).all()
    assert given.next_symbols(words).sum() == pytest.approx(20)
    assert sum(map(sum, given.surprisal(words))) == pytest.approx(-given.log_prob(words).sum())
    assert probability(given, "01.*", after=[(0, 1)]) == pytest.approx([1])


def test_a_path_that_underflows_and_then_wins_is_kept():
    matrices = {"a": [[0.5, 0], [0, 1e-3]], "b": [[0.25, 0], [0, 0.25]], "c": [[0, 0], [0, 0.25]]}
    model = PFA(NONNEGATIVE, [0.5, 0.5], [0.25, 0.499], matrices)
    given, word = condition(model, ".*b.*"), "a" * 200 + "cb"
    wanted = math.log(0.5 * 0.25**2 * 0.499 / probability(model, ".*b.*")) + 200 * math.log(1e-3)
    assert is_factored(given)
    assert given.log_prob(["b", word])[1] == pytest.approx(wanted)
    assert given.surprisal(["b", word])[1].sum() == pytest.approx(-wanted)
    assert given.next_symbols(["b", word])[1] == pytest.approx([1e-3, 0.25, 0.25, 0.499])


@pytest.mark.parametrize(("rare", "factored"), [(0.1, True), (1e-3, False)])
def test_chances_beyond_the_range_of_floats(rare, factored):
    """Between pattern states any range will do; within one, a vast range lists the arcs."""
    matrices = {"a": np.diag([0.1, rare]), "b": np.diag([0.4, 0.5 - rare])}
    given = condition(PFA(NONNEGATIVE, [0.5, 0.5], [0.5, 0.5], matrices), "a{400}")
    assert is_factored(given) == factored
    assert given.log_prob(["a" * 400]) == pytest.approx([0], abs=1e-10)
    assert given.sample(2, seed=0) == [("a",) * 400] * 2
    assert entropy(given, n_symbols=2000).value == pytest.approx(0, abs=1e-8)
