"""Back-off models that are too large to expand: answered as they are stored, or refused at once."""

import numpy as np
import pytest

from automata import (
    BOOLEAN,
    LOG,
    MA,
    MISSING,
    NONNEGATIVE,
    REAL,
    TROPICAL,
    VITERBI,
    LimitExceeded,
    compose,
    convergence,
    counterexample,
    equivalent,
    expected_length,
    length_distribution,
    load,
    minimise,
    prefix_series,
    renormalise,
    save,
    shortest,
    total_weight,
)
from automata.algebra.equivalence.floating import decision
from automata.models.operations import listed
from automata.storage import backoff
from tests.support.algebra import back_off

HUGE = back_off(3_000, 5_000)


def expanded(model):
    return MA.from_operators(*listed(model.parts))


def altered(model, **changes):
    """The model with some of its stored arrays replaced."""
    held = model.operators
    arrays = held.own._asdict() | {"fallbacks": held.fallbacks, "discounts": held.discounts}
    arrays |= {"initial": model.initial, "final": model.final}
    for name, (place, value) in changes.items():
        arrays[name] = arrays[name].copy()
        arrays[name][place] = value
    *arcs, fallbacks, discounts, initial, final = arrays.values()
    operators = backoff.BackOff(
        NONNEGATIVE, held.n_symbols, held.own._make(arcs), fallbacks, discounts
    )
    return MA.from_operators(model.alphabet, initial, operators, final)


def test_a_huge_model_is_compared_with_its_renormalisation():
    stochastic = renormalise(HUGE)
    assert equivalent(HUGE, convergence(HUGE).total * stochastic)
    assert counterexample(HUGE, stochastic) == ()
    assert counterexample(2 * HUGE, HUGE * 0.5 + HUGE * 1.5) is None
    assert not equivalent(HUGE, altered(HUGE, weights=(-1, 0.3)))


@pytest.mark.parametrize(
    "call",
    [
        lambda model: minimise(model.over(REAL)),
        lambda model: model.over(LOG),
        lambda model: model.star(),
    ],
)
def test_what_needs_every_arc_of_a_huge_model_is_refused(call):
    with pytest.raises(LimitExceeded, match=r"labels.* more than the limit"):
        call(HUGE)


@pytest.mark.parametrize("seed", range(6))
def test_models_of_one_shape_differ_where_their_expansions_do(seed, monkeypatch):
    model, random = back_off(5, 3, seed), np.random.default_rng(seed)
    arc, state = random.integers(11), random.integers(1, 5)
    others = [
        MA.from_operators(*model.parts.rescaled(random.uniform(1, 9, 5))),
        altered(model, weights=(arc, 0.5)),
        altered(model, weights=(arc, 0)),
        altered(model, discounts=(state, 0.9)),
        altered(model, fallbacks=(state, -1)),
        altered(model, final=(state, 0)),
        altered(model, initial=([0, 4], [1, 0])),
    ]
    words = [counterexample(expanded(model), expanded(other)) for other in others]
    monkeypatch.setattr(decision, "MAX_DENSE_STATES", 0)
    for other, word in zip(others, words, strict=True):
        if word is not None:
            found = counterexample(model, other)
            assert len(found) == len(word)
            assert model(found) != pytest.approx(other(found), rel=1e-9, abs=0)
    assert [equivalent(model, other) for other in others] == [word is None for word in words]


def test_sums_and_averages_list_no_arcs(monkeypatch):
    def answers(model):
        lengths = length_distribution(model, 3)
        return [expected_length(model), *lengths, prefix_series(model)([0])]

    model = back_off(30, 4)
    expected = answers(expanded(model)), answers(renormalise(expanded(model)))
    monkeypatch.setattr(backoff, "_MOST_EXPLICIT_ARCS", 0)
    monkeypatch.setattr(backoff, "MAX_EXPANDED_ARCS", 0)
    np.testing.assert_allclose([answers(model), answers(renormalise(model))], expected)


def test_a_fallback_counts_only_where_no_own_arc_hides_it(monkeypatch):
    monkeypatch.setattr(decision, "MAX_DENSE_STATES", 0)
    model, own = back_off(2, 3), [3, 4]  # the arcs of state 1, which is the start
    muted = [altered(model, weights=(own, 0), symbols=(own, pair)) for pair in ([0, 1], [1, 2])]
    assert not equivalent(*muted)
    looping = altered(back_off(2, 2), targets=([2, 3], 1))
    assert equivalent(looping, altered(looping, discounts=(1, 0.9)))
    assert equivalent(model, expanded(model))
    assert equivalent(expanded(model), model)


@pytest.mark.parametrize("semiring", [TROPICAL, VITERBI, BOOLEAN], ids=str)
def test_best_paths_keep_the_back_off(semiring, tmp_path):
    model, word = HUGE.over(semiring), HUGE.alphabet[7:10]
    weight = semiring.boolean or semiring.from_logs(np.log([HUGE(word)]))[0]
    line = MA.from_words(semiring, {word: semiring.one})
    save(model, tmp_path / "model.json")
    for own in (model, model.trim(), load(tmp_path / "model.json")):
        assert own(word) == pytest.approx(weight)
        assert total_weight(compose(line, own)) == pytest.approx(weight)
    assert '"version":2' in (tmp_path / "model.json").read_text().replace(" ", "")


@pytest.mark.parametrize("semiring", [TROPICAL, VITERBI, BOOLEAN], ids=str)
def test_best_paths_with_back_off_are_those_of_the_listed_arcs(semiring, monkeypatch):
    small = back_off(12, 5)
    whole = expanded(small).over(semiring)
    monkeypatch.setattr(backoff, "_MOST_EXPLICIT_ARCS", 0)
    model, (a, b) = small.over(semiring), small.alphabet[:2]
    assert model.operators.backs_off
    words = [[], [a], [b, a, b], [a, MISSING, b], [MISSING, MISSING]]
    assert model.weights(words) == pytest.approx(whole.weights(words))
    assert model.matrix(b) == pytest.approx(whole.matrix(b))
    assert total_weight(model) == pytest.approx(total_weight(whole))
    assert dict(shortest(model + model, 4)) == pytest.approx(dict(shortest(whole, 4)))
    assert model.reverse()([a, b]) == pytest.approx(whole([b, a]))
