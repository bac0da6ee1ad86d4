import collections
import json
import pickle
import subprocess
import sys
from fractions import Fraction as F
from pathlib import Path

import numpy as np
import pytest
import sympy

from automata.algebra.constructions.distribution import clip
from automata.errors import FormatError, InvalidSetting, LimitExceeded
from automata.formats.io import load, save
from automata.formats.native.document import to_document
from automata.models.ma import MA
from automata.models.stochastic import PFA
from automata.semirings.exact import NATURAL
from automata.semirings.floats import NONNEGATIVE, REAL
from automata.semirings.symbols import symbolic
from automata.storage.backoff import BackOff
from tests.support.saved_models import Sets, arcs, contents, examples, words_up_to

FILES = Path(__file__).parent / "files"
EXAMPLES = examples()


def reloaded(model, folder, **options):
    save(model, folder / "model.json")
    return load(folder / "model.json", **options)


def load_edited(folder, name, edit):
    document = to_document(EXAMPLES[name])
    edit(document)
    (folder / "edited.json").write_text(json.dumps(document))
    return load(folder / "edited.json")


@pytest.mark.parametrize("name", EXAMPLES)
def test_a_model_comes_back_bit_for_bit(name, tmp_path):
    assert contents(reloaded(EXAMPLES[name], tmp_path)) == contents(EXAMPLES[name])
    json.loads((tmp_path / "model.json").read_text("ascii"), parse_constant=pytest.fail)


def test_models_pickled_by_the_second_release_still_load():
    pickled = pickle.loads((FILES / "pickled-by-0.2.0.pkl").read_bytes())
    assert len(pickled) == 19
    for name, model in pickled.items():
        words = words_up_to(model.alphabet[:2], 1)
        assert contents(model) == contents(EXAMPLES[name])
        assert model.weights(words).tolist() == EXAMPLES[name].weights(words).tolist()


def test_sevenths_are_not_rounded(tmp_path):
    assert reloaded(EXAMPLES["rational"], tmp_path)("ab") == F(8, 343)
    floats = PFA(NONNEGATIVE, [1], [4 / 7], {"a": [[1 / 7]], "b": [[2 / 7]]})
    again = reloaded(floats, tmp_path)
    assert [again.matrix("a").item(), again.matrix("b").item()] == [1 / 7, 2 / 7]
    assert again("ab") == pytest.approx(8 / 343, rel=1e-15)


@pytest.mark.parametrize("stopping", [True, False])
def test_a_clipped_distribution_comes_back_as_one(stopping, tmp_path):
    signed = MA(REAL, [1], [1], {"a": [[0.5]], "b": [[-0.25]]})
    clipped, words = clip(signed, stopping=stopping, floor=0.01), words_up_to("ab", 2)
    assert np.array_equal(reloaded(clipped, tmp_path).log_prob(words), clipped.log_prob(words))
    with pytest.raises(FormatError, match="only json"):
        save(clipped, tmp_path / "other", "splearn")


def test_a_users_semiring_is_named_and_must_be_passed(tmp_path):
    sets = Sets()
    model = MA(sets, [sets.one], [sets.one], {"a": [[frozenset("xy")]]})
    assert reloaded(model, tmp_path, semiring=sets)("aa") == {"xx", "xy", "yx", "yy"}
    with pytest.raises(FormatError, match=r"'SETS' is not built in.*semiring="):
        reloaded(model, tmp_path)
    with pytest.raises(FormatError, match="over 'SETS', not REAL"):
        reloaded(model, tmp_path, semiring=REAL)


Point = collections.namedtuple("Point", "x y")


@pytest.mark.parametrize(
    ("label", "named"), [(Point(1, 2), "Point"), ((1, object()), "object"), ((np.nan,), "nan")]
)
def test_a_label_that_cannot_come_back_is_refused_and_the_old_file_kept(label, named, tmp_path):
    path = tmp_path / "model.json"
    path.write_text("old")
    with pytest.raises(FormatError, match=named):
        save(MA(REAL, [1], [1], {label: [[1]]}), path)
    assert path.read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]


def test_what_could_not_be_loaded_is_not_saved(tmp_path):
    deep = ()
    for _ in range(40):
        deep = (deep,)
    p, size = sympy.Symbol("p"), 1002
    chain = BackOff(REAL, 1, arcs((0, 0, 0, 1.0)), np.arange(size) - 1, np.ones(size))
    for model in (
        MA(REAL, [1], [1], {deep: [[1]]}),
        MA(NATURAL, [1], [2**1_000_001], {}),
        MA(symbolic(p), [1], [p**1001], {}),
        MA.from_operators("a", np.ones(size), chain, np.ones(size)),
    ):
        with pytest.raises(LimitExceeded):
            save(model, tmp_path / "model.json")


def set_final(*values):
    return lambda document: document["final"].update(values=list(values))


@pytest.mark.parametrize(
    ("name", "edit", "message"),
    [
        ("real", lambda d: d.update(version=3), "version 3 cannot be read.*upgrade"),
        ("real", lambda d: d.pop("format"), "not a saved model"),
        ("real", lambda d: d.pop("final"), "'final' is missing"),
        ("real", lambda d: d.update({"class": "os.system"}), "not one of MA"),
        ("real", lambda d: d.update(alphabet=["a", "b"]), "matrices has shape"),
        ("real", set_final(1, "2"), "value 1 of final is '2'"),
        ("real", set_final(1, True), "value 1 of final is True"),
        ("real", set_final(1), "final has 1 values"),
        ("real", set_final(1, np.nan), "NaN"),
        ("real", set_final(1, "inf"), "finite"),
        ("large", lambda d: d["operators"]["matrices"].update(base64="AA!A"), "damaged"),
        ("rational", set_final("1/2"), "sum to 13/14"),
        ("rational", set_final(hex(7**6000)), "thousands of digits"),
        ("rational", set_final("1/0"), "not a fraction"),
        ("rational", set_final("1e999999999"), "not a fraction"),
        ("natural", set_final("1", "-1"), "not in NATURAL"),
        ("sparse", lambda d: d["operators"]["targets"].update(values=[1, 2]), "target 2"),
        ("symbolic-pfa", set_final("__import__('os')"), "must be a list"),
        ("symbolic-pfa", set_final([[["1", [0]]], []]), "denominator of zero"),
        (
            "symbolic-pfa",
            set_final([[["1", [999]], ["-1", [0]]], [["1", [1]], ["-1", [0]]]]),
            "lowest terms",
        ),
    ],
)
def test_a_damaged_file_is_refused_with_its_name_and_the_cause(name, edit, message, tmp_path):
    with pytest.raises(FormatError, match=f"edited.json: .*{message}"):
        load_edited(tmp_path, name, edit)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "empty"),
        (b'{"format": "multi', "cut short.*line 1"),
        (b'{"version": 1, "version": 2}', "twice"),
        (b"0 1 1\n1\n", 'format="openfst"'),
        ("{}".encode("utf-16"), "UTF-8"),
    ],
)
def test_a_file_that_is_no_model_is_refused(content, message, tmp_path):
    (tmp_path / "file").write_bytes(content)
    with pytest.raises(FormatError, match=message):
        load(tmp_path / "file")


def test_bad_arguments_are_named(tmp_path):
    model, path = EXAMPLES["sparse"], tmp_path / "model.json"
    for call, kind, message in [
        (lambda: load(path), FormatError, "model.json: cannot be read"),
        (lambda: load(tmp_path), FormatError, "cannot be read"),
        (lambda: save(model, tmp_path / "no" / "x"), FormatError, "cannot write"),
        (lambda: save(path, model), InvalidSetting, "takes a model"),
        (lambda: save(model, 1), InvalidSetting, "string or a Path"),
        (lambda: save(model, path, "yaml"), InvalidSetting, "one of json"),
        (lambda: save(model, path, alphabet="ab"), InvalidSetting, "has no use for"),
        (lambda: load(path, "openfst", semiring="LOG"), InvalidSetting, "such as LOG"),
    ]:
        with pytest.raises(kind, match=message):
            call()


def test_a_loaded_model_scores_as_before(tmp_path):
    model, words = EXAMPLES["blocks"], words_up_to("ab", 3)
    assert np.array_equal(reloaded(model, tmp_path).log_prob(words), model.log_prob(words))


def test_loading_floats_imports_nothing_heavy():
    code = (
        "import sys; from automata.formats.io import load; load(sys.argv[1]); "
        "print([m for m in ('sympy', 'flint', 'sklearn', 'graphviz') if m in sys.modules])"
    )
    command = [sys.executable, "-c", code, FILES / "version-1" / "hmm.json"]
    assert subprocess.run(command, capture_output=True, text=True).stdout == "[]\n"
