"""`automata learn`, from files and from pipes."""

import io
import re
from pathlib import Path

import numpy as np
import pytest

from automata import HMM, UNKNOWN, load
from learning import EM, OnlineEM, read_sample
from learning.cli.parser import LEARNERS

ONLINE = "learn - --learner online-em --states 3"
USUAL = ("login", "search", "view", "add", "pay", "logout")


class Interrupted(io.StringIO):
    """A pipe that stalls after its text, until the user presses Ctrl-C."""

    def read(self, size):
        if size and not (text := super().read(size)):
            raise KeyboardInterrupt
        return text if size else ""


def test_the_default_learner_finds_the_process_behind_the_example(run):
    result = run("learn words.txt -o model.json --effort 0.2 --no-average")
    assert result.out == ""
    assert " ".join(USUAL) in result.err
    assert load("model.json")(USUAL) == pytest.approx(0.9 * 0.8 * 0.6 * 0.8, abs=0.05)


def test_the_process_learner_learns_words_that_are_cut_from_a_process(run):
    words = "".join(" ".join(("abc" * 10)[:length]) + "\n" for length in range(10, 30))
    report = run("learn - -o model.json --learner spectral-process --states 3 --json", words).json
    assert report["n_states"] == load("model.json").n_states == 3
    rows = run("score model.json - --json", "a b c a b c\nc b a c b a\n").json
    assert rows[0]["log_prob"] > -2 > -10 > rows[1]["log_prob"]


def test_the_psr_learner_takes_two_columns_as_a_pair(run):
    steps = [("press", "on"), ("wait", "on"), ("press", "off"), ("wait", "off")] * 5
    table = "run,do,see\n" + "".join(f"{n},{a},{o}\n" for n in range(40) for a, o in steps)
    columns = "--format csv --case run --symbol do,see"
    run(f"learn - -o model.json --learner spectral-psr {columns}", table)
    fresh = "run,do,see\n1,press,on\n1,wait,on\n2,press,on\n2,wait,off\n"
    rows = run(f"score model.json - --json {columns}", fresh).json
    assert rows[0]["log_prob"] > -0.5 > -2 > rows[1]["log_prob"]


@pytest.mark.parametrize("learner", [name for name in LEARNERS if name != "spectral-psr"])
def test_every_learner_saves_a_model_that_scores(run, learner):
    size = "" if learner in ("merging", "ngram") else "--states 3"
    report = run(f"learn words.txt -o model.json --learner {learner} {size} --seed 0 --json").json
    assert report["n_states"] == load("model.json").n_states
    rows = run("score model.json - --json", f"{' '.join(USUAL)}\n{' '.join(USUAL[::-1])}\n").json
    assert rows[0]["log_prob"] > rows[1]["log_prob"]


def test_options_reach_the_learner(run):
    options = "--states 2 --seed 5 --family hmm --set max-iter=3 --set tol=0 --set restarts=1"
    run(f"learn words.txt -o model.json --learner em {options}")
    fit = EM(2, seed=5, family=HMM, max_iter=3, tol=0, restarts=1).fit(read_sample("words.txt"))
    assert np.array_equal(load("model.json").transition, fit.model.transition)


def test_em_starts_from_a_file_or_a_learner(run):
    options = "--learner em --set max_iter=1 --set smoothing=0 --json"
    report = run(f"learn - -o model.json --init coin.json {options}", "ab\nb\n").json
    assert (report["n_states"], load("model.json")("")) == (1, pytest.approx(2 / 5))
    assert run(f"learn words.txt -o model.json --init merging {options}").json["n_states"] >= 7


def test_learning_from_several_classes_is_pointed_out(run):
    result = run("learn - -o model.json --learner ngram", "3 2\n1 2 a b\n0 1 b\n1 0\n")
    assert "all the classes: 1, 0" in result.err


def test_rare_labels_become_unknown(run):
    run("learn - -o model.json --learner ngram --min-count 2", "ab\nac\n")
    assert load("model.json").alphabet == ("a", UNKNOWN)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--states 3", "--states does not apply to the default learner"),
        ("--learner merging --states 3", "--states does not apply to the learner merging"),
        ("--learner spectral --family hmm", "--family does not apply"),
        ("--learner em --no-average", "--no-average does not apply"),
        ("--learner em --set speed=9", "--set speed does not apply.*max_iter"),
        ("--learner em --set tol", "NAME=VALUE"),
        ("--learner em --set tol=small", "tol must be"),
        ("--learner em --states 2 --set n_states=3", "set twice"),
        ("--learner em --checkpoint run", "needs --learner online-em"),
        ("--learner online-em --new-words", "need --checkpoint"),
        ("--states 0", "at least 1"),
        ("--learner em --states 1000000000", "limit|too large"),
    ],
)
def test_a_bad_option_is_refused_and_the_output_kept(run, options, message):
    before = Path("coin.json").read_bytes()
    assert re.search(message, run(f"learn words.txt -o coin.json {options}", status=2).err)
    assert Path("coin.json").read_bytes() == before


@pytest.mark.parametrize(
    "output", ["missing/model.json", ".", "''", "words.txt", "x" * 300, "m.svg"]
)
def test_an_unwritable_output_is_found_before_any_work(run, output):
    error = run(f"learn words.txt -o {output}", status=2).err
    assert error.startswith("automata: error: cannot write")


def test_a_pipe_gives_the_librarys_online_model(run):
    run(f"{ONLINE} -o model.json", Path("words.txt").read_text())
    fit = OnlineEM(3).fit(read_sample("words.txt"))
    assert load("model.json")(USUAL) == pytest.approx(fit.model(USUAL), rel=1e-12)


def test_an_interrupted_stream_saves_its_model_and_resumes_to_the_same_end(run):
    lines = Path("words.txt").read_text().splitlines(keepends=True) * 3
    text, start, rest = "".join(lines), "".join(lines[:500]), "".join(lines[500:])
    run(f"{ONLINE} -o whole.json", text)
    for stdin, flag in ((text, ""), (rest, "--new-words")):
        Path("run").unlink(missing_ok=True)
        stopped = run(f"{ONLINE} -o part.json --checkpoint run", Interrupted(start))
        assert "learnt from 500 words" in stopped.err
        assert load("part.json").n_states == 3
        run(f"{ONLINE} -o resumed.json --checkpoint run --checkpoint-every 1e-9 {flag}", stdin)
        assert Path("resumed.json").read_text() == Path("whole.json").read_text()
    assert "--new-words" in run(f"{ONLINE} -o short.json --checkpoint run", start, status=2).err


def test_a_fault_in_a_stream_keeps_the_checkpoint_and_writes_no_model(run):
    text = '["a", "b"]\n' * 3000 + "oops\n"
    assert "line 3001" in run(f"{ONLINE} -o model.json --checkpoint run", text, status=2).err
    assert OnlineEM(3).resume("run").seen > 2000
    assert not Path("model.json").exists()


def test_ctrl_c_before_anything_is_learnt_writes_nothing(run):
    for command in (ONLINE, "learn - --learner em"):
        assert "interrupted" in run(f"{command} -o model.json", Interrupted(), status=130).err
    assert not Path("model.json").exists()


def test_a_table_with_standard_names_is_summed_up_as_a_log(run):
    table = "case:concept:name,concept:name\n1,Pack\n1,pack\n2,pack\n"
    said = run("learn - --format csv -o m.json --learner ngram", table).err
    assert "an event log in CSV: 2 cases, 3 events" in said
    assert "look alike" in said
