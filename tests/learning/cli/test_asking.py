"""`automata ask`, on a model whose answers are known: b comes before the end half the time."""

from pathlib import Path

import pytest

from automata import HMM, MA, NONNEGATIVE, PFA, REAL, save

LOG = "id,step,done\nk1,a,no\nk2,a,yes\nk3,z,no\nk4,a,no\nk4,b,no\n"

EVENTS = ["receive", "check stock", "restock", "refund"]


def test_each_open_case_gets_a_row_and_a_new_label_spoils_only_its_own(run):
    Path("open.csv").write_text(LOG)
    command = "ask coin.json open.csv -p '.*b.*' --case id --symbol step --finished done"
    done = run(command + " --header")
    assert done.rows == [
        ["id", "probability", "steps_left"],
        ["k1", "0.5", "3"],
        ["k3", "", ""],
        ["k4", "1", "3"],
    ]
    assert "unknown label ('z')" in done.err
    assert run(command + " --json").json[1] == {"id": "k3", "probability": None, "steps_left": None}


def test_a_prefix_may_be_typed_or_left_out(run):
    assert run("ask coin.json -p '.*b.*' --prefix a b").rows == [["1", "1", "3"]]
    assert run("ask coin.json -p 'a*' --prefix ? --missing ?").rows == [
        ["1", "0.333333333333", "3"]
    ]
    assert run("ask coin.json").rows == [["1", "3"]]
    assert "'c' is not in the alphabet" in run("ask coin.json -p c", status=2).err


def test_a_label_of_several_columns_is_named_as_it_is_written(run):
    save(PFA(NONNEGATIVE, [1], [0.5], {("scan", "start"): [[0.5]]}), "pairs.json")
    assert run("""ask pairs.json -p '"scan+start"'""").rows == [["1", "0.25", "1"]]


def test_a_process_needs_a_length(run):
    save(HMM(NONNEGATIVE, [1], [[1]], {"h": [0.5], "t": [0.5]}), "fair.json")
    assert run("ask fair.json -p 'h*' --length 3 --prefix h").rows == [["1", "0.25"]]
    assert "--length" in run("ask fair.json -p 'h*'", status=2).err


def test_only_a_clipped_model_is_said_to_give_approximate_answers(run):
    save(MA(REAL, [1], [0.5], {"a": [[0.6]], "b": [[-0.1]]}), "signed.json")
    assert "approximate" in run("ask signed.json").err
    assert "approximate" not in run("ask coin.json").err


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("ask m.json -p '.* stock .*'", 'did you mean "check stock" or "restock"?'),
        ("ask m.json -p '.* Refnud .*'", 'did you mean "refund"?'),
        ("predict m.json --prefix receive 'chek stock'", 'did you mean "check stock"?'),
    ],
)
def test_a_mistyped_event_gets_the_nearest_labels(run, line, message):
    save(PFA(NONNEGATIVE, [1], [0.2], {own: [[0.2]] for own in EVENTS}), "m.json")
    assert message in run(line, status=2).err


def test_a_pattern_that_cannot_repeat_gets_a_reminder(run):
    assert "whole case" in run("ask coin.json -p a").err
    assert "whole case" not in run("ask coin.json -p '.*a.*'").err
