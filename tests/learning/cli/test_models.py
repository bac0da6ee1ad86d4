"""`info`, `convert`, `minimise`, `equivalent` and `draw`."""

import math
from fractions import Fraction
from pathlib import Path

import pytest

from automata import (
    FMA,
    HMM,
    MA,
    NONNEGATIVE,
    PFA,
    RATIONAL,
    REAL,
    TROPICAL,
    clip,
    load,
    mixture,
    save,
)


def test_info_gives_the_facts_of_a_model(run):
    facts = run("info exact.json --json").json
    assert (facts["class"], facts["n_states"], facts["alphabet"]) == ("MA", 1, ["a", "b"])
    assert (facts["stochastic"], facts["deterministic"], facts["converges"]) == (False, True, True)
    assert (facts["total"], facts["expected_length"]) == ("4", "3")
    assert "expected length: 3\n" in run("info coin.json").out


def test_info_serves_models_without_probabilities(run):
    save(MA(REAL, [1], [1], {"a": [[2]]}), "growing.json")
    facts = run("info growing.json --json").json
    assert (facts["converges"], facts["spectral_radius"], facts["total"]) == (False, 2, None)
    save(MA(TROPICAL, [0], [1], {"a": [[2]]}), "costs.json")
    assert run("info costs.json --json").json["total"] == 1


@pytest.mark.parametrize(
    ("writing", "reading"),
    [
        ("--to pautomac --number-labels", ""),
        ("--to splearn --number-labels", ""),
        ("--to openfst --write-symbols table", "--symbols table --semiring nonnegative"),
    ],
)
def test_a_model_comes_back_from_each_format(run, writing, reading):
    run(f"convert coin.json -o there {writing}")
    run(f"convert there -o back.json {reading}")
    model = load("back.json")
    assert model([*model.alphabet]) == pytest.approx(1 / 32)


def test_a_suffix_names_the_format(run):
    run("convert coin.json -o coin.att")
    assert Path("coin.att").read_text().startswith("0\t0\ta\ta\t0.693")
    run("equivalent coin.json coin.att --semiring nonnegative")


def test_the_fourth_field_is_a_cost_or_an_output_as_the_user_says(run):
    Path("fst").write_text("0 1 97 120\n1 2 98 121\n2\n")
    run("convert fst --acceptor -o costs.json")
    run("convert fst --no-acceptor -o pairs.json")
    assert (load("costs.json")([97, 98]), load("pairs.json")([(97, 120), (98, 121)])) == (241, 0)
    run("convert pairs.json -o again --to openfst")
    assert load("again", acceptor=False)([(97, 120), (98, 121)]) == 0


@pytest.mark.skipif(not Path("/dev/fd").is_dir(), reason="no path names a descriptor")
def test_output_to_a_descriptor_is_appended(run):
    Path("log").write_text("before\n")
    with open("log", "a") as log:
        run(f"convert coin.json -o /dev/fd/{log.fileno()} --to json")
    assert Path("log").read_text() == "before\n" + Path("coin.json").read_text()


def test_convert_changes_class_and_semiring(run):
    run("convert exact.json -o pfa.json --renormalise")
    assert load("pfa.json")("ab") == Fraction(1, 32)
    run("convert exact.json -o fma.json --as fma --over real")
    assert isinstance(load("fma.json"), FMA)
    assert load("fma.json")("ab") == 0.125


def test_what_a_format_cannot_hold_is_refused_in_the_commands_terms(run):
    assert "--number-labels" in run("convert coin.json -o out --to pautomac", status=2).err
    assert "--write-symbols" in run("convert coin.json -o o --to openfst --symbols s", status=2).err
    assert not Path("out").exists()


def test_minimise_removes_what_is_not_needed(run):
    for name in ("exact.json", "coin.json"):
        save(load(name) + load(name), "twice.json")
        assert run("minimise twice.json -o small.json --json").json["n_states"] == 1
        assert run("equivalent twice.json small.json").out == "equivalent\n"
    run("minimise coin.json -o same.json")
    assert isinstance(load("same.json"), PFA)


def test_models_that_differ_exit_with_one_and_the_word(run):
    save(MA(RATIONAL, [1], [1], {"a": [[Fraction(1, 2)]], "b": [[Fraction(1, 5)]]}), "other.json")
    result = run("equivalent exact.json other.json", status=1)
    assert result.out == "b\n"
    assert "1/4 in exact.json, but 1/5 in other.json" in result.err
    assert run("equivalent exact.json coin.json --json", status=1).json == {
        "equivalent": False,
        "counterexample": [],
        "weights": [1.0, 0.25],
    }
    run("equivalent exact.json missing.json", status=2)


def test_equivalence_looks_past_the_types_that_a_format_gives_labels(run):
    save(PFA(NONNEGATIVE, [1], [0.5], {"0": [[0.5]]}), "text.json")
    save(MA(REAL, [1], [0.5], {0: [[0.5]]}), "numbers.json")
    assert run("equivalent text.json numbers.json --json").json["equivalent"]


def test_an_openfst_file_is_compared_with_a_model_in_another_format(run):
    run("convert coin.json -o coin.fst --to openfst --write-symbols table")
    for pair in ("coin.json coin.fst", "coin.fst coin.json"):
        assert run(f"equivalent {pair} --symbols table --semiring log").out == "equivalent\n"
    run("equivalent exact.json coin.fst --symbols table --semiring log", status=1)


def test_numbered_labels_are_listed(run):
    result = run("convert coin.json -o out --to openfst --number-labels")
    assert "from 1, the labels are 'a', 'b'" in result.err


def test_draw_writes_or_prints_dot(run):
    run("draw coin.json -o coin.dot")
    assert Path("coin.dot").read_text() == run("draw coin.json").out
    assert "digraph" in Path("coin.dot").read_text()
    assert "svg" in run("draw coin.json -o coin.bmp", status=2).err


def test_draw_can_sum_the_states_out(run):
    assert "summed out" in run("draw coin.json --by label").out
    assert "summed out" not in run("draw coin.json").out


def test_drawing_a_mixture_points_to_the_single_model(run):
    save(mixture([load("coin.json")] * 2, [0.5, 0.5]), "mixed.json")
    assert "--no-average" in run("draw mixed.json").err
    assert "--no-average" not in run("draw coin.json").err


@pytest.mark.parametrize("kind", ["floats", "exact", "clipped"])
def test_a_minimised_process_still_scores_as_one(run, kind):
    half, third = Fraction(1, 2), Fraction(1, 3)
    twice = HMM(RATIONAL, [1, 0], [[half] * 2] * 2, {"a": [third] * 2, "b": [2 * third] * 2})
    models = {"exact": twice, "floats": twice.over(REAL), "clipped": clip(twice, stopping=False)}
    save(models[kind], "twice.json")
    assert run("minimize twice.json -o small.json --json").json["n_states"] == 1
    [row] = run("score small.json - --json", "ab\n").json
    assert row["log_prob"] == pytest.approx(math.log(2 / 9))
    facts = run("info small.json --json").json
    assert (facts["process"], facts["total"]) == (True, None)
    assert not run("info coin.json --json").json["process"]


def test_a_clipped_model_that_is_minimal_is_saved_as_it_was(run):
    save(clip(load("coin.json"), stopping=False, floor=0.01), "process.json")
    run("minimise process.json -o same.json")
    assert Path("same.json").read_text() == Path("process.json").read_text()


def test_a_refusal_to_compare_is_an_error_whose_advice_works(run):
    for name, loop in (("left", 0.1), ("right", 0.2)):
        model = MA(NONNEGATIVE, [1, 0], [1, 1], {"a": [[0.5, 1e-12], [0, loop]]})
        save(model, f"{name}.json")
        run(f"convert {name}.json -o exact-{name}.json --over rational")
    assert "convert --over rational" in run("equivalent left.json right.json", status=2).err
    assert run("equivalent exact-left.json exact-right.json", status=1).out == "a a\n"


def test_markov_chains_are_described_converted_and_compared(run):
    facts = run("info zeroconf.drn --goal collision --json").json
    assert facts["total"] == "loss**3*taken/(loss**3*taken - taken + 1)"
    assert "name the goal with --goal" in run("info zeroconf.drn", status=2).err
    run("convert zeroconf.drn --goal collision -o chain.json")
    run("convert chain.json --goal collision -o again.drn.gz")
    run("equivalent again.drn.gz zeroconf.drn --goal collision")
    run("equivalent zeroconf.drn chain.json --goal collision")
    # With no parameters, and a total of thousands of digits.
    text = Path("zeroconf.drn").read_text().replace("taken loss", "").replace("taken", "1/2")
    Path("fixed.drn").write_text(text.replace("loss", "1e-2000"))
    assert (
        run("equivalent fixed.drn zeroconf.drn --goal collision", status=1).out.count("step") == 4
    )
    assert "about 1.00000000000e-6000" in run("info fixed.drn --goal collision").out
    assert run("info fixed.drn --goal collision --json").json["total"] == f"1/1{'0' * 5999}1"


@pytest.mark.filterwarnings("default:.*label 'init'")
def test_a_chain_with_several_initial_states_gives_a_warning(run):
    states = "".join(f"state {n} init goal\naction 0\n{n} : 1\n" for n in range(2))
    Path("two.drn").write_text(f"@type: DTMC\n@nr_states\n2\n@model\n{states}")
    assert "automata: warning: 2 states have the label 'init'" in run("info two.drn").err
    Path("two.drn").write_text("@type: DTMC\n@model\n", "utf-16")
    assert "not UTF-8" in run("info two.drn", status=2).err


def test_info_does_not_round_the_radius_of_a_convergent_model_up_to_one(run):
    moves = "0 : 0.999999999\n1 : 1e-9\nstate 1 goal\naction 0\n1 : 1\n"
    Path("slow.drn").write_text(
        f"@type: DTMC\n@nr_states\n2\n@model\nstate 0 init\naction 0\n{moves}"
    )
    assert "spectral radius: just under 1" in run("info slow.drn").out
