import math
from pathlib import Path

import pytest

from automata import BOOLEAN, MA, RATIONAL, expectation, load, save


def test_an_expression_becomes_a_model_and_comes_back(run):
    run("regex '(a|b)*abb' -o m.json")
    assert load("m.json")("babb")
    assert run("to-regex m.json").out == "[ab]*abb\n"
    text = run("to-regex exact.json").out
    assert text == "(<1/2>a|<1/4>b)*\n"
    run("regex - -o again.json --semiring rational", stdin=text)
    run("equivalent exact.json again.json")


def test_names_come_from_the_line_or_from_a_model(run):
    run("""regex 'pay "check stock"' -o m.json --alphabet pay 'check stock' ship""")
    run("regex '.* ship' -o n.json --alphabet-of m.json")
    assert load("n.json")(["check stock", "ship"])
    assert run("to-regex m.json --json").json["expression"] == 'pay "check stock"'


def test_a_bad_expression_is_refused_with_its_column(run):
    assert "column 3" in run("regex 'ab(c' -o m.json", status=2).err
    assert not Path("m.json").exists()


def test_arcs_and_states_are_listed(run):
    assert run("arcs exact.json").rows == [["0", "a", "0", "1/2"], ["0", "b", "0", "1/4"]]
    assert run("arcs coin.json --states --json").json == [{"state": 0, "initial": 1, "final": 0.25}]
    save(MA.from_arcs(BOOLEAN, {"in": 1}, {"out": 1}, [("in", ("a", None), "out", 1)]), "t.json")
    assert run("arcs t.json --header").rows == [
        ["source", "input", "output", "target", "weight"],
        ["in", "a", "", "out", "True"],
    ]
    assert run("arcs t.json --json").json[0]["output"] is None


def test_pairs_of_weights_are_written_as_pairs(run):
    save(MA(expectation(RATIONAL), [1], [(1, 2)], {"a": [[(0, 3)]]}), "pairs.json")
    assert run("arcs pairs.json").rows == [["0", "a", "0", "(0, 3)"]]
    assert "(1, 5)" in run("info pairs.json").out


def test_an_ngram_is_converted_to_arpa_and_scored_from_it(run):
    run("learn words.txt -o lm.json --learner ngram --set order=3")
    run("convert lm.json -o lm.arpa.gz")
    before, after = (run(f"score {name} words.txt").rows for name in ("lm.json", "lm.arpa.gz"))
    assert [float(row[1]) for row in after] == pytest.approx([float(row[1]) for row in before])
    assert len(run("sample lm.arpa.gz -n 3 --seed 0").rows) == 3
    assert math.isclose(run("info lm.arpa.gz --json").json["total"], 1)
    assert "back-off n-gram" in run("convert coin.json -o coin.arpa", status=2).err


def test_a_transducer_is_converted_with_a_table_for_each_side(run):
    Path("t.fst.txt").write_text("0 1 k cat 0.5\n1 2 ae <eps>\n2\n")
    Path("in.syms").write_text("<eps> 0\nk 1\nae 2\n")
    Path("out.syms").write_text("<eps> 0\ncat 1\n")
    run("convert t.fst.txt -o t.json --symbols in.syms --output-symbols out.syms")
    run("convert t.json -o u.fst.txt --write-symbols i.syms --write-output-symbols o.syms")
    assert Path("o.syms").read_text() == "<eps>\t0\ncat\t1\n"
    listed = run("arcs u.fst.txt --symbols i.syms --output-symbols o.syms").rows
    assert listed == [["0", "k", "cat", "1", "0.5"], ["1", "ae", "", "2", "0"]]
