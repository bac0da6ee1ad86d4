"""The commands that build one model from others."""

import pytest

from automata import MA, TROPICAL, equivalent, is_deterministic, load, regex, save
from learning import NGram


@pytest.fixture
def files(run):
    save(regex("(a|b)*abb"), "ends.json")
    save(regex("((a|b)(a|b))*"), "even.json")
    arcs = [(0, ("a", "x"), 0, 1), (0, ("a", None), 0, 3), (0, ("b", "y"), 0, 2)]
    save(MA.from_arcs(TROPICAL, {0: 0}, {0: 0}, arcs), "t.json")
    save(regex("<1>ab|<4>b", TROPICAL), "words.json")


pytestmark = pytest.mark.usefixtures("files")


def test_languages(run):
    run("complement even.json -o odd.json --alphabet a c")
    assert load("odd.json")("cc")
    run("intersect ends.json odd.json -o both.json")
    assert run("shortest both.json -n 2").rows == [["a b b", "True"], ["a a a b b", "True"]]
    run("union both.json even.json ends.json -o any.json")
    assert equivalent(load("any.json"), load("even.json") | load("ends.json"))
    assert run("determinize ends.json -o small.json --minimise --json").json["n_states"] == 4
    assert is_deterministic(load("small.json"))


def test_transducers(run):
    run("compose words.json t.json -o c.json")
    assert run("shortest c.json -n 2 --json").json == [
        {"input": ["a", "b"], "output": ["x", "y"], "weight": 4},
        {"input": ["b"], "output": ["y"], "weight": 6},
    ]
    run("invert c.json -o i.json")
    run("project i.json -o p.json --side input")
    run("push p.json -o pushed.json")
    assert load("pushed.json").weights(["xy", "y"]).tolist() == [4, 6]
    outputs = run("shortest t.json --input ab -n 9")
    assert [(word, float(cost)) for word, cost in outputs.rows] == [("x y", 3), ("y", 5)]
    assert "no more" in outputs.err


def test_refusals_name_the_cause(run):
    save(regex("(<1>a)*b|(<2>a)*c", TROPICAL), "loops.json")
    assert "--max-states" in run("determinise loops.json -o x.json", status=2).err
    assert "mixed semirings" in run("compose ends.json t.json -o x.json", status=2).err
    assert "not in the alphabet" in run("shortest t.json --input z", status=2).err
    assert "TROPICAL" in run("shortest coin.json", status=2).err


def test_the_semiring_serves_every_model(run):
    ngram = NGram(order=2, discount=0.5).fit(["xy", "y", "yy"]).model
    save(ngram, "lm.arpa")
    save(load("t.json"), "t.att")
    run("compose t.att lm.arpa -o c.json --no-acceptor --semiring tropical")
    assert load("c.json")([("b", "y")]) == pytest.approx(2 - ngram.log_prob(["y"])[0])
    assert run("shortest lm.arpa --semiring viterbi").rows[0][0] == "y"


def test_tropical_models_are_minimised_and_compared_as_advised(run):
    for name, text in ("a", "(<2>a<3>b)*|<9>ab"), ("b", "(<5>ab)*"):
        run(f"regex '{text}' --semiring tropical -o {name}.json")
        assert "determinise --minimise" in run(f"minimise {name}.json -o m.json", status=2).err
        run(f"determinise {name}.json --minimise -o m.json")
        run(f"convert m.json --over log -o {name}.json")
    assert run("equivalent a.json b.json").out == "equivalent\n"
