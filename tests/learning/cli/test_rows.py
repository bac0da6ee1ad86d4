import csv
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

from automata import Categorical, Channels, EmissionHMM, Gaussian, Poisson, load, save

TRUTH = EmissionHMM(
    [0.5, 0.5],
    [[0.9, 0.1], [0.2, 0.8]],
    Channels(
        Categorical({"a, b": [0.9, 0.2], 7: [0.1, 0.8]}),
        Poisson([1, 5]),
        Gaussian(means=[[0, 0], [4, 1]], variances=np.ones((2, 2))),
    ),
    columns=["kind", "n", "x", "y"],
)
READ = "--case case --order step"
LEARN = f"learn t.csv -o m.json {READ} --symbol kind --counts n --reals x,y --states 2"


@pytest.fixture
def table(run):
    save(TRUTH, "truth.json")
    header, *rows = csv.reader(run("sample truth.json -n 20 --length 30 --seed 0").out.splitlines())
    assert header == ["case", "step", "kind", "n", "x", "y"]
    return [header, *rows[::-1]]


def write(rows, delimiter=","):
    with Path("t.csv").open("w", newline="") as file:
        csv.writer(file, delimiter=delimiter).writerows(rows)


@pytest.mark.parametrize("decimal_commas", [False, True])
def test_a_table_scores_as_its_arrays_do(run, table, decimal_commas):
    words = TRUTH.sample(20, length=30, seed=0)
    table[1][2:] = "", "NA", "?", ""
    words[-1][-1] = None
    if decimal_commas:
        table = [[cell.replace(".", ",") for cell in row] for row in table]
    write(table, ";" if decimal_commas else ",")
    found = run(f"score truth.json t.csv {READ} --missing ? --json").json[::-1]
    assert_allclose([own["log_prob"] for own in found], TRUTH.log_prob(words))
    assert found[0]["position"] == TRUTH.surprisal(words)[0].argmax() + 1


@pytest.mark.parametrize(
    "line",
    [
        f"{LEARN} --covariance full --set restarts=2",
        f"{LEARN} --learner online-em --checkpoint run.json",
        f"{LEARN} --clusters 2 --set restarts=2",
        f"learn t.csv -o m.json {READ} --learner em --init truth.json",
    ],
)
def test_a_model_is_learnt_described_and_drawn(run, table, line):
    write(table)
    assert run(f"{line} --json").json["columns"] == ["kind", "n", "x", "y"]
    learnt, true = (
        sum(float(row[1]) for row in run(f"score {name} t.csv {READ}").rows)
        for name in ("m.json", "truth.json")
    )
    assert learnt > true
    rates = run("info m.json --json").json["channels"][1]["rates"]
    assert rates == load("m.json").emissions[1].rates.tolist()
    assert "±" in run("info m.json").out
    assert "±" in run("draw m.json").out


@pytest.mark.parametrize(
    ("column", "cell", "message"),
    [(3, "-1", "a count must be"), (4, "inf", "no finite number"), (5, "1,200", "no finite")],
)
def test_a_bad_cell_is_refused_with_its_line(run, table, column, cell, message):
    table[9][column] = cell
    write(table)
    error = run(LEARN, status=2).err
    assert "t.csv, line 10" in error
    assert message in error


def test_without_a_case_column_the_table_is_one_word(run, table):
    write([row[4:5] for row in table])
    run("learn t.csv -o m.json --reals x --states 1")
    mean = np.mean([float(row[4]) for row in table[1:]])
    assert load("m.json").emissions.means.item() == pytest.approx(mean)
    assert len(run("score m.json t.csv").rows) == 1
    assert "is no automaton" in run("minimise m.json -o less.json", status=2).err
