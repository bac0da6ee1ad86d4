"""Tables with a row a word and blank cells, from learning to decoding."""

import csv
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import norm

from automata import HMM, PFA, Channels, EmissionHMM, Gaussian, Poisson, load, save
from learning import EM, HMMOf, MixtureOf, read_sample, segments

CAREERS = "careers.csv --case id --columns Jan:Jun"
VALUES = "t.csv --case id --columns d1:d4"
ROWS = [["a", 1, "", 9, 8], ["b", "", "", "", ""], ["c", "NA", 2, 1, "NA"], ["d", 8, 9, 0, 1]]
WORDS = [[1, None, 9, 8], [], [None, 2, 1], [8, 9, 0, 1]]


def write(rows, delimiter=","):
    with Path("t.csv").open("w", newline="") as file:
        csv.writer(file, delimiter=delimiter).writerows([["id", "d1", "d2", "d3", "d4"], *rows])


@pytest.mark.parametrize(
    ("options", "learner"),
    [
        ("--clusters 2 --states 3", EM(2, family=MixtureOf(PFA, 3), restarts=1)),
        ("--clusters 3 --states 2 --family hmm", EM(3, family=MixtureOf(HMM, 2), restarts=1)),
        ("--family hmm --criterion aic", EM(family=HMM, criterion="aic", restarts=1)),
        (
            "--clusters auto --states 1 --family hmm --criterion bic",
            EM(family=MixtureOf(HMM, 1), criterion="bic", restarts=1),
        ),
    ],
)
def test_labels_are_fitted_as_in_python(run, options, learner):
    run(f"learn {CAREERS} -o m.json {options} --set restarts=1")
    words = read_sample("careers.csv", case="id", columns="Jan:Jun")
    assert_allclose(load("m.json").log_prob(words), learner.fit(words).model.log_prob(words))


def test_each_case_gets_its_cluster(run):
    run(f"learn {CAREERS} -o m.json --family hmm --clusters 2 --states 1")
    found = run(f"decode m.json {CAREERS} --clusters --json").json
    assert [own["id"] for own in found] == list("12345678")
    assert [own["cluster"] == found[0]["cluster"] for own in found] == [True] * 4 + [False] * 4
    assert min(own["probability"] for own in found) > 0.99
    assert "Clusters" in run(f"summary m.json {CAREERS}").out
    assert "is no mixture" in run(f"decode coin.json {CAREERS} --clusters", status=2).err


@pytest.mark.parametrize(("option", "emission"), [("--reals", Gaussian()), ("--counts", Poisson())])
def test_numbers_are_fitted_and_decoded_as_in_python(run, option, emission):
    write(ROWS)
    said = run(f"learn {VALUES} {option} -o m.json --states 2 --set restarts=1").err
    assert "2 of the 11 values are gaps" in said
    model = EM(2, family=HMMOf(emission), restarts=1).fit(WORDS).model
    scores = run(f"score m.json {VALUES} --json").json
    assert_allclose([own["log_prob"] for own in scores], model.log_prob(WORDS))
    assert run(f"decode m.json {VALUES}").rows == [
        [name, *map(str, segment)]
        for name, word in zip("abcd", WORDS, strict=True)
        for segment in segments(model, word)
    ]
    assert "BIC" in run(f"summary m.json {VALUES}").out
    assert "give --columns" in run("decode m.json t.csv --case id", status=2).err


def test_decimal_commas_are_told_from_all_the_columns(run):
    save(EmissionHMM([1], [[1]], Gaussian(means=[0], variances=[1])), "m.json")
    write([["a", "1,250", "0,5", "-99", "2"]], ";")
    [found] = run(f"score m.json {VALUES} --missing=-99 --json").json
    assert found["log_prob"] == pytest.approx(norm.logpdf([1.25, 0.5, 2]).sum())


def test_measurements_that_are_read_as_labels_are_pointed_out(run):
    write([[case, *row] for case, row in enumerate(np.arange(16).reshape(4, 4) / 4)])
    assert "pass --reals" in run(f"learn {VALUES} -o m.json --learner ngram").err
    write([["a", 1, 2, 2, 3]])
    assert "pass --reals" not in run(f"learn {VALUES} -o m.json --learner ngram").err


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (f"learn {VALUES} -o m.json --reals", "line 6: the column 'd3' holds 'n/a'"),
        (f"learn {VALUES} -o m.json --counts", "name it with --missing"),
        (f"learn {VALUES} -o m.json --reals d1", "no name after it"),
        (f"learn {VALUES} -o m.json --reals --counts", "one of --reals and --counts"),
        (f"learn {VALUES} -o m.json --covariance full", "needs --reals"),
        ("learn t.csv -o m.json --reals", "give --columns"),
        (f"score two.json {VALUES}", "this model reads 2"),
        (f"learn {CAREERS} -o m.json --clusters 2", "needs --states"),
        (f"learn {CAREERS} -o m.json --clusters some", "a whole number or auto"),
        (f"learn {CAREERS} -o m.json --clusters 2 --learner ngram", "needs --learner em"),
        (f"learn {CAREERS} -o m.json --clusters 2 --states 2 --init coin.json", "with --init"),
        (f"learn {CAREERS} -o m.json --criterion bic --states 2", "leave out --states"),
    ],
)
def test_what_cannot_be_done_is_explained(run, line, message):
    write([*ROWS, ["e", 1, 2, "n/a", 3]])
    save(EmissionHMM([1], [[1]], Channels(Poisson([1]), Poisson([2]))), "two.json")
    assert message in run(line, status=2).err
