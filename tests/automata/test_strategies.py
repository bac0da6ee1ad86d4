from fractions import Fraction as F
from random import Random

import pytest
from hypothesis import Phase, find, given, settings
from hypothesis import strategies as st

from automata import (
    BOOLEAN,
    MA,
    NATURAL,
    NONNEGATIVE,
    RATIONAL,
    TROPICAL,
    Field,
    InvalidSetting,
    Ordered,
    SemiringError,
    counterexample,
    equivalent,
    hankel_rank,
    is_deterministic,
    laws,
)
from automata.algebra.queries.covers import Covering
from automata.storage.blocks import Blocks
from automata.strategies import (
    SHAPES,
    automata,
    equivalent_pairs,
    hmms,
    invertible_matrices,
    nearly_equivalent_pairs,
    pfas,
    processes,
    samples,
    semirings,
    stopping_hmms,
    words,
    words_of,
)
from learning import Sample
from tests.support.algebra import Languages
from tests.support.shapes import shapes_of

STRINGS = st.frozensets(st.sampled_from(["", "x", "y"]), max_size=2)
RECOGNISED = set(SHAPES) - {"arbitrary"}
UNSHRUNK = settings(phases=[Phase.generate], max_examples=2000)


def drawn(strategy, count):
    found = []

    @settings(max_examples=count)
    @given(strategy)
    def collect(value):
        found.append(value)

    collect()
    return found


def test_a_failure_shrinks_to_one_state_and_plain_weights():
    model = find(automata(semiring=RATIONAL, alphabet="a"), lambda model: model("a") != 0)
    assert (model.initial.tolist(), model.matrix("a").tolist(), model.final.tolist()) == (
        [1],
        [[1]],
        [1],
    )


def test_a_failure_that_needs_depth_shrinks_to_a_plain_chain():
    def is_deep(model):
        ways = Covering(model)
        return any(len(ways.endings[state]) >= 3 for state in ways.starts)

    quick = settings(phases=[Phase.generate, Phase.shrink])
    model = find(automata(semiring=RATIONAL), is_deep, settings=quick, random=Random(0))
    assert model.n_states == 4
    assert [weight for *_, weight in model.arcs()] == [1, 1, 1]


@pytest.mark.parametrize("family", [automata, pfas, stopping_hmms, processes, hmms])
def test_every_shape_turns_up_in_100_examples(family):
    found = set().union(*map(shapes_of, drawn(family(semiring=RATIONAL), 100)))
    assert found == RECOGNISED - (set() if family is automata else {"cancelling"})


@pytest.mark.parametrize(
    ("family", "shape"),
    [(automata, shape) for shape in sorted(RECOGNISED)]
    + [(pfas, shape) for shape in sorted(RECOGNISED - {"cancelling"})],
)
def test_a_shape_can_be_asked_for(family, shape):
    for model in drawn(family(semiring=RATIONAL, shape=shape, min_states=6, storage="dense"), 15):
        found = shapes_of(model, long=1)
        if is_deterministic(model):  # even if it accepts no word, and so has no other shape
            found.add("deterministic")
        assert shape in found or (shape == "sparse" and len(model.arcs()) <= 2 * model.n_states)


@given(st.sampled_from([None, *SHAPES]), st.integers(0, 5), st.integers(2, 20), st.data())
def test_sizes_and_storage_are_as_asked(shape, least, span, data):
    storage = data.draw(st.sampled_from(["dense", "sparse", "factored", "blocks"]))
    sizes = {"min_states": least, "max_states": least + span}
    model = data.draw(automata(semiring=RATIONAL, shape=shape, storage=storage, **sizes))
    assert least <= model.n_states <= least + span
    assert type(model.operators).__name__.lower() == storage


def test_large_models_pass_the_health_checks():
    strategy = automata(semiring=BOOLEAN, min_states=60, max_states=60)
    assert {model.n_states for model in drawn(strategy, 15)} == {60}


@given(equivalent_pairs(semiring=st.sampled_from([RATIONAL, BOOLEAN, NATURAL]), max_states=8))
def test_equivalent_pairs_are_equivalent(pair):
    assert equivalent(*pair)
    assert max(model.n_states for model in pair) <= 8


@given(
    equivalent_pairs(semiring=TROPICAL)
    | equivalent_pairs(semiring=Languages(), elements=STRINGS, max_states=4)
)
def test_pairs_are_equivalent_where_that_cannot_be_decided(pair):
    laws.check_equivalent(*pair)


@given(nearly_equivalent_pairs(semiring=st.sampled_from([RATIONAL, BOOLEAN]), max_length=9))
def test_nearly_equivalent_pairs_differ_first_on_a_long_word(pair):
    assert 6 <= len(counterexample(*pair)) <= 9


@given(pfas(semiring=RATIONAL) | hmms(semiring=RATIONAL), st.data())
def test_a_models_words_have_positive_probability(model, data):
    for word in (data.draw(words_of(model)), *data.draw(samples(model=model, max_size=3))):
        assert laws.path_sum(model, word) > 0


def test_samples_have_what_learners_trip_on():
    found = drawn(samples(alphabet=["x", 2], min_size=2, max_size=9), 100)
    assert all(2 <= len(Sample(own, alphabet=["x", 2])) <= 9 for own in found)
    assert any(() in own for own in found)
    assert any(len(set(own)) < len(own) for own in found)
    assert any(max(map(len, own)) > 20 for own in found)
    assert any(Sample(own).alphabet == ("x",) for own in found)


class Shares(Ordered[F]):
    """Declares no scale, so nothing can be converted to it."""

    zero, one = F(0), F(1)
    add, multiply = staticmethod(F.__add__), staticmethod(F.__mul__)

    def divide(self, left, right):
        return left / right


@given(pfas(semiring=Shares(), max_states=4))
def test_distributions_over_a_users_semiring(model):
    assert sum(model.initial) == 1


@pytest.mark.parametrize("semiring", [RATIONAL, NONNEGATIVE])
def test_a_model_with_no_labels_can_give_unknown_ones_zero(semiring):
    model = find(pfas(semiring=semiring, alphabet=""), lambda _: True)
    assert model.weights(["", "ab"], unknown="zero").tolist() == [1, 0]
    assert model.log_prob(["a", ""], unknown="zero").tolist() == [-float("inf"), 0]


def test_bases_shrink_to_the_identity():
    basis = find(invertible_matrices(semiring=RATIONAL, size=2), lambda _: True)
    assert basis.tolist() == [[1, 0], [0, 1]]


@pytest.mark.parametrize(
    "wanted",
    [
        lambda model: model.n_states == 0,
        lambda model: not model.alphabet,
        lambda model: isinstance(model.operators, Blocks),
        lambda model: hankel_rank(model) == 3,
    ],
)
def test_edge_cases_and_full_ranks_are_reached(wanted):
    assert wanted(find(automata(semiring=RATIONAL, max_states=3), wanted, settings=UNSHRUNK))


@given(automata(semiring=RATIONAL, min_states=2, max_states=2, elements=st.just(F(1, 7))))
def test_elements_are_used(model):
    assert model.initial.tolist() == [F(1, 7)] * 2


@given(automata(semiring=semirings(kind=Field)), st.data())
def test_words_are_over_the_alphabet(model, data):
    assert isinstance(model.semiring, Field)
    assert set(data.draw(words(alphabet=model.alphabet))) <= set(model.alphabet)


def test_bad_arguments():
    with pytest.raises(InvalidSetting, match="max_states"):
        automata(min_states=3, max_states=2)
    with pytest.raises(InvalidSetting, match="storage"):
        automata(storage="banded")
    with pytest.raises(SemiringError, match="probabilities"):
        find(pfas(semiring=TROPICAL), lambda _: True)
    with pytest.raises(InvalidSetting, match="shape"):
        automata(shape="star")
    with pytest.raises(InvalidSetting, match="at least 2"):
        automata(shape="useless", max_states=1)
    with pytest.raises(InvalidSetting, match="cancel"):
        pfas(shape="cancelling")
    with pytest.raises(SemiringError, match="cancel"):
        find(automata(semiring=NATURAL, shape="cancelling"), lambda _: True)
    with pytest.raises(InvalidSetting, match="max_length"):
        nearly_equivalent_pairs(min_length=5, max_length=4)
    with pytest.raises(InvalidSetting, match="only one"):
        samples(alphabet="a", model=MA(RATIONAL, [], [], {}))
