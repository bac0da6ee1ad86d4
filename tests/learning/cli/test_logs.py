"""The commands for event logs."""

from pathlib import Path

import pytest

LOG = "--case Order --symbol Step --order Time"


def test_score_says_what_was_expected(run):
    run(f"learn orders.csv -o m.json --learner merging {LOG}")
    rows = {row["id"]: row for row in run(f"score m.json new-orders.csv {LOG} --json").json}
    assert (rows["0122"]["event"], rows["0122"]["expected"]) == ("pack", "take payment")
    assert rows["0122"]["expected_probability"] == pytest.approx(104 / 142, abs=0.02)
    assert (rows["0124"]["event"], rows["0124"]["expected"]) == ("refund", "END")
    assert run("score coin.json - --events", "a z a\n").rows[0][3:] == ["2", "z", "inf", "a", "0.5"]


def test_compare_lists_the_clear_changes(run):
    Path("old.txt").write_text("1 2 3\n" * 100)
    Path("new.jsonl").write_text("[1, 2, 3]\n" * 75 + '[1, "=x", 3]\n' * 25)
    rows = run("compare old.txt new.jsonl --top 1").rows
    assert rows[1:] == [
        ["p_value", "0.001"],
        [""],
        ["context", "label", "before", "after", "p_value"],
        ["1", "'=x", "0", "0.25", "0.001"],
    ]
    found = run("compare old.txt new.jsonl --json").json
    assert found["distance"] == pytest.approx(0.25, abs=0.04)
    assert found["changes"][0]["label"] == "=x"
    assert run("compare old.txt old.txt").rows == [["distance", "0"], ["p_value", "1"]]
    assert "standard input" in run("compare - -", status=2).err


def test_draw_counts_the_cases(run):
    run(f"learn orders.csv -o m.json --learner merging {LOG}")
    assert "take payment\\n104 cases" in run(f"draw m.json {LOG} orders.csv").out
    assert "already uses" in run(f"draw m.json orders.csv -o orders.csv {LOG}", status=2).err


def test_ask_guesses_the_rest(run):
    run(f"learn orders.csv -o m.json --learner merging {LOG}")
    cases = '["receive", "check stock", "take payment"]\n["receive", "fly"]\n'
    rows = run("ask m.json - --rest", cases).rows
    assert [row[-1] for row in rows] == ["pack > ship > deliver > END", ""]
    rows = run("ask m.json - --rest --json", cases).json
    assert [row["rest"] for row in rows] == [["pack", "ship", "deliver"], None]
