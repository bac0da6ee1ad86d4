"""Names of states, the list of arcs, powers and sums."""

import copy
import enum
import json
import math
import pickle
import weakref
from fractions import Fraction as F

import pytest

from automata import (
    HMM,
    MA,
    NATURAL,
    NONNEGATIVE,
    RATIONAL,
    REAL,
    UNKNOWN,
    VITERBI,
    AutomataError,
    InvalidModel,
    LimitExceeded,
    SemiringError,
    distribution,
    draw,
    equivalent,
    load,
    regex,
    renormalise,
    save,
    to_ma,
    to_pfa,
)
from learning import EM, fit_labelled
from tests.support.saved_models import examples, words_up_to

ARCS = [
    ("in", "a", "dead", F(1, 5)),
    ("in", "a", ("out", 1), F(1, 2)),
    ("in", "b", "in", F(1, 2)),
]
NAMED = MA.from_arcs(RATIONAL, {"in": 1}, {("out", 1): 1}, ARCS)
EXAMPLES = examples()


def test_arcs_are_listed_as_they_were_given():
    assert NAMED.states == ("in", "dead", ("out", 1))
    assert NAMED.arcs() == ARCS
    assert type(NAMED.arcs()[0][3]) is F


@pytest.mark.parametrize("name", sorted(EXAMPLES.keys() - {"large", "named-states"}))
def test_the_arcs_of_any_storage_rebuild_the_model(name):
    model = EXAMPLES[name]
    assert model.states == tuple(range(model.n_states))
    ends = model.initial, model.final
    rebuilt = MA.from_arcs(
        model.semiring, *ends, model.arcs(), alphabet=model.alphabet, epsilon=...
    )
    assert (rebuilt.operators.dense() == model.operators.dense()).all()


def test_names_survive_whatever_keeps_the_states(tmp_path):
    save(NAMED, tmp_path / "named.json")
    kept = [load(tmp_path / "named.json"), pickle.loads(pickle.dumps(NAMED)), copy.deepcopy(NAMED)]
    kept += [NAMED.over(REAL), NAMED.map_weights(VITERBI, float), NAMED.reverse(), to_ma(NAMED)]
    for model in [*kept, -NAMED, 2 * NAMED, NAMED * 2]:
        assert model.states == NAMED.states
    for model in NAMED.trim(), renormalise(NAMED), to_pfa(NAMED), distribution(NAMED):
        assert model.states == ("in", ("out", 1))
    assert 'label="in"' in draw(NAMED).source
    assert NAMED.with_states(None).states == (0, 1, 2)


def test_only_a_file_with_names_needs_the_second_version(tmp_path):
    for model, version in (NAMED, 2), (NAMED.with_states(None), 1), (regex("a*").trim(), 1):
        save(model, tmp_path / "model.json")
        assert json.loads((tmp_path / "model.json").read_text())["version"] == version


def test_a_name_with_no_saved_form_is_saved_as_its_text(tmp_path):
    save(NAMED.with_states(enum.Enum("Light", "RED AMBER GREEN")), tmp_path / "model.json")
    assert load(tmp_path / "model.json").states == ("Light.RED", "Light.AMBER", "Light.GREEN")


def test_files_and_labelled_paths_give_names(tmp_path):
    (tmp_path / "m.fst.txt").write_text("3 10 a\n10 7 b\n7\n")
    assert load(tmp_path / "m.fst.txt").arcs() == [(3, "a", 10, 0), (10, "b", 7, 0)]
    model = fit_labelled(["xy"], [["verb", "noun"]]).model
    assert (type(model), model.states) == (HMM, ("noun", "verb"))
    assert EM(init=model, max_iter=1).fit(["xy"]).model.states == model.states


@pytest.mark.parametrize("names", ["ab", "aab", [[], 1, 2], 3])
def test_each_state_needs_a_name_of_its_own(names):
    with pytest.raises(InvalidModel):
        NAMED.with_states(names)


@pytest.mark.parametrize("name", ["rational", "factored", "no-states", "no-labels", "boolean"])
def test_a_power_is_a_repeated_product(name):
    model = product = EXAMPLES[name]
    words = words_up_to(model.alphabet, 3)
    assert list((model**0).weights(words)) == [not word for word in words]
    for exponent in range(1, 11):
        assert list((model**exponent).weights(words)) == list(product.weights(words))
        product = product * model


def test_a_high_power_stays_sparse_and_a_bad_one_is_refused():
    model = MA(NONNEGATIVE, [1, 0], [0, 1], {"a": [[0, 1], [0, 1]]})
    assert (model**500)("a" * 502) == pytest.approx(math.comb(501, 2))
    assert len((model**5000).arcs()) < 20_000
    with pytest.raises(LimitExceeded):
        model**10**9
    for exponent in -1, 0.5, True:
        with pytest.raises(AutomataError, match="exponent"):
            model**exponent


def test_a_sum_of_many_models_is_one_list_of_arcs():
    table = {f"{n:x}": n for n in range(1, 1500)}
    total = sum(MA.from_words(NATURAL, {word: n}) for word, n in table.items())
    assert total.n_states == sum(len(word) + 1 for word in table)
    assert total.weights(["5d9", "f", "0"]).tolist() == [0x5D9, 15, 0]
    assert len(total.operators.blocks()) == 1


def test_a_sum_reads_new_labels_as_its_terms_do():
    anything, letter = regex(".", NATURAL), regex("b", NATURAL)
    for count in 1, 40:
        total = sum([anything, letter] * count)
        assert total.weights(["b", "z", [UNKNOWN]]).tolist() == [2 * count, count, count]


def test_a_sum_is_checked_at_once_and_behaves_as_any_model():
    with pytest.raises(SemiringError):
        NAMED + NAMED.over(REAL)
    with pytest.raises(TypeError):
        1 + NAMED
    assert equivalent(pickle.loads(pickle.dumps(sum([NAMED, NAMED]))), 2 * NAMED)
    assert not (NAMED + NAMED).initial.flags.writeable


def test_a_deep_sum_keeps_neither_its_terms_nor_its_partial_sums():
    term = MA.from_words(NAMED.semiring, {"a": 1})
    total = term + term
    held = weakref.ref(term), weakref.ref(total)
    for _ in range(5_000):
        total += term
    del term
    assert [own() for own in held] == [None, None]
    assert pickle.loads(pickle.dumps(total))("a") == 5_002


def test_doubling_a_model_of_no_states_takes_no_time():
    total = MA.from_arcs(NAMED.semiring, {}, {}, [])
    for _ in range(100):
        total += total
    assert total("") == 0
