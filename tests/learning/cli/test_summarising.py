"""`automata summary` and `automata decode`."""

from pathlib import Path

import pytest

from automata import HMM, NONNEGATIVE, EmissionHMM, save
from learning import Gaussian

MOVES = [[0.9, 0.1], [0.1, 0.9]]


def test_a_summary_is_written_in_each_layout(run):
    assert "0.500  0.250  0.250" in run("summary coin.json").out
    assert "0.5 & 0.2 & 0.2" in run("summary coin.json --to latex --digits 1").out
    assert "Emissions,,0,a,,0.5,," in run("summary coin.json --to csv").out
    assert "not probabilities" in run("summary exact.json").out
    assert "needs the file of words" in run("summary coin.json --bootstrap 50", status=2).err


def test_the_words_give_intervals(run):
    found = run("summary coin.json - --bootstrap 50 --json", "a a b\na\n" * 50).json
    [share] = (own for own in found["parameters"] if own["column"] == "b")
    assert share["low"] < share["estimate"] == pytest.approx(1 / 6, abs=0.01)
    assert share["high"] > 1 / 6


def test_a_genome_is_cut_into_segments(run):
    hmm = HMM(NONNEGATIVE, [0.5, 0.5], MOVES, {"A": [0.9, 0.1], "C": [0.1, 0.9]})
    save(hmm.with_states(["poor", "rich"]), "gc.json")
    Path("genome.fa").write_text(">one\nAANAACCCC\n>two\nCC\n")
    assert run("decode gc.json genome.fa").rows == [
        ["one", "0", "5", "poor"],
        ["one", "5", "9", "rich"],
        ["two", "0", "2", "rich"],
    ]


def test_both_take_a_model_over_numbers(run):
    normal = Gaussian(means=[0, 9], variances=[1, 1])
    save(EmissionHMM([0.5, 0.5], MOVES, normal, columns=["heat"], states="ab"), "heat.json")
    Path("heat.csv").write_text("unit,heat\nu,0.5\nu,9\nu,8\n")
    assert run("decode heat.json heat.csv --case unit").rows == [
        ["u", "0", "1", "a"],
        ["u", "1", "3", "b"],
    ]
    assert "BIC" in run("summary heat.json heat.csv --case unit").out
