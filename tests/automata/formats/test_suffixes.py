import json

import pytest

from automata import NONNEGATIVE, PFA, FormatError, load, save

MODEL = PFA(NONNEGATIVE, [1], [0.25], {1: [[0.5]], 2: [[0.25]]})


@pytest.mark.parametrize(
    "name", ["m.pnml", "M.BPMN", "m.svg", "m.dot", "m.json.xz", "m.pkl", "m.fst", "m.gz", "m.csv"]
)
def test_a_suffix_of_a_format_that_is_not_written_is_refused(name, tmp_path):
    with pytest.raises(FormatError, match=f"{name}: that suffix names"):
        save(MODEL, tmp_path / name)
    assert not list(tmp_path.iterdir())
    save(MODEL, tmp_path / name, "json")
    assert load(tmp_path / name)([1]) == 0.125


@pytest.mark.parametrize(
    ("name", "opening"),
    [
        ("m.att", "0\t0\t1\t1\t0.69"),
        ("m.FST.txt", "0\t0\t1\t0.69"),
        ("m.pautomac", "I: (state)"),
        ("m.splearn", '{"automaton"'),
    ],
)
def test_a_suffix_of_a_format_that_is_written_chooses_it(name, opening, tmp_path):
    save(MODEL, tmp_path / name)
    assert (tmp_path / name).read_text().startswith(opening)
    assert load(tmp_path / name).over(NONNEGATIVE)([1]) == pytest.approx(0.125)


@pytest.mark.parametrize("name", ["m", "m.json", "m.txt", "m.model", "rate-0.5", "m.pnml.json"])
def test_any_other_name_holds_json(name, tmp_path):
    save(MODEL, tmp_path / name)
    assert json.loads((tmp_path / name).read_text())["class"] == "PFA"


def test_json_under_the_name_of_openfst_text_still_opens(tmp_path):
    save(MODEL, tmp_path / "m.att", "json")
    assert isinstance(load(tmp_path / "m.att"), PFA)
