"""What every subcommand shares: help, failures, streams and start-up."""

import io
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from automata import NONNEGATIVE, Process, save
from automata.engine.notices import announce_compile
from learning.cli import console, help_texts, parser
from learning.progress import report

COMMAND = [sys.executable, "-m", "learning.cli"]


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.mark.parametrize("command", help_texts.COMMANDS)
def test_help_has_examples_that_parse(run, command):
    shown = run(f"{command} --help").out
    for example in help_texts.COMMANDS[command].examples:
        assert example in shown
        assert parser.parse(shlex.split(example.split(" < ")[0])[1:]).command == command


def test_the_version_is_shown(run):
    assert run("--version").out.startswith("multiplicity-automata ")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("", "required"),
        ("learn words.txt", "-o"),
        ("score coin.json words.txt --fast", "--fast"),
        ("score missing.json words.txt", "missing.json"),
        ("score coin.json missing.txt", "missing.txt"),
        ("score words.txt coin.json", "words.txt"),
        ("score coin.json coin.json", "coin.json"),
        ("score coin.json -", "standard input: it is empty"),
        ("score coin.json orders.csv --case id --symbol Step", "'Order', 'Step', 'Time'"),
        ("predict coin.json words.txt --prefix a", "not both"),
        ("sample coin.json -n 99999999999999999999", "limit|symbols"),
        ("info .", "directory"),
        ("minimise coin.json -o -", "not standard output"),
        ("convert coin.json -o coin.fst", "name the format of coin.fst with --to"),
        ("convert coin.json -o coin.pnml", "name the format of coin.pnml with --to"),
        ("minimise coin.json -o coin.pnml", "coin.pnml: save the model as JSON"),
        ("learn words.txt -o coin.bpmn", "coin.bpmn: save the model as JSON"),
    ],
)
def test_bad_input_gets_one_message_and_status_two(run, line, message):
    result = run(line, status=2)
    assert result.out == ""
    assert result.err.count("error:") == 1
    assert re.search(message, result.err)


LOG = "--case c --symbol s --order t"


@pytest.mark.parametrize(
    ("line", "stdin", "advice"),
    [
        ("score coin.json orders.csv", "", "--case and --symbol, and --order if.*--format rows"),
        ("score coin.json -", "3 2\n2 0 1\n", "--format tokens"),
        ("score coin.json -", "2 2\n1 0\n2 1 0\n", "--format pautomac or --format abbadingo"),
        ("score coin.json -", "a\0", "--encoding cp1252 or --encoding utf-16"),
        (f"score coin.json - {LOG}", "c,s,t\n1,a,1/2/2024\n1,b,2/1/2024", "--dates day-first"),
        ("score coin.json words.txt --process", "", "--process does not fit"),
        ("sample process.json", "", "pass --length"),
        ("info named.fst", "", "--from openfst"),
        ("info unclear.fst --from openfst", "", "--acceptor for costs, or --no-acceptor"),
        ("info forked.fst --from openfst", "", "--semiring TROPICAL"),
        ("info coin.json --from json --symbols table", "", "no use for --symbols"),
        ("score single.fst words.txt --from openfst", "", "--raw.*--semiring log"),
        ("convert coin.json -o out --to openfst", "", "with --write-symbols"),
        ("convert coin.json -o out --to splearn", "", "pass --number-labels to"),
        ("convert coin.json -o out --number-labels", "", "no use for --number-labels"),
    ],
)
def test_advice_names_options_not_arguments(run, line, stdin, advice):
    save(Process(NONNEGATIVE, [1], {"a": [[1]]}), "process.json")
    files = {"named": "0 1 a", "forked": "0 1 1\n0 0 1", "single": "0 1 1", "unclear": "0 1 1 2"}
    for name, arcs in files.items():
        Path(f"{name}.fst").write_text(f"{arcs}\n1\n")
    message = run(line, stdin, status=2).err
    assert re.search(advice, message)
    assert "=" not in message


def test_a_users_own_text_is_not_taken_for_advice(run):
    message = run(f"score coin.json - {LOG}", "c,the order=,s\n1,2,a\n", status=2).err
    assert "'the order='" in message
    assert "logs/format=csv" in run("info logs/format=csv", status=2).err


@pytest.mark.parametrize(
    ("stream", "quiet", "shown"),
    [(Terminal, False, True), (Terminal, True, False), (io.StringIO, False, False)],
)
def test_progress_is_shown_on_a_terminal_only(monkeypatch, stream, quiet, shown):
    monkeypatch.setattr(sys, "stderr", stream())
    with console.reporting_to_user(quiet=quiet):
        report("passes", 1, 4)
    assert ("passes" in sys.stderr.getvalue()) == shown


def test_compiling_is_announced_once(capsys):
    with console.reporting_to_user(quiet=False):
        announce_compile()
        announce_compile()
    assert capsys.readouterr().err.count("Compiling") == 1


def test_help_loads_nothing_heavy():
    result = subprocess.run(
        [sys.executable, "-X", "importtime", *COMMAND[1:], "--help"], capture_output=True, text=True
    )
    loaded = {line.split("|")[-1].strip() for line in result.stderr.splitlines()}
    assert "argparse" in loaded
    assert not loaded & {"numpy", "numba", "sympy", "sklearn"}


def test_a_closed_pipe_ends_the_command_quietly(run):
    reader, writer = os.pipe()
    os.close(reader)
    result = subprocess.run([*COMMAND, "draw", "coin.json"], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (result.returncode, result.stderr) == (141, b"")


def test_results_are_utf_8_in_any_locale(run):
    result = subprocess.run(
        [*COMMAND, "score", "exact.json", "-", "--raw", "-q"],
        input='{"id": "é", "word": "a"}'.encode(),
        env=os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"},
        capture_output=True,
    )
    assert result.stdout.decode().split() == ["é", "1/2"]


def test_a_command_loads_no_reader_that_it_does_not_use(run):
    script = "import sys, learning.cli.main as m; m.main(); print(*sys.modules)"
    line = [sys.executable, "-c", script, "score", "exact.json", "words.txt", "--raw"]
    loaded = subprocess.run(line, capture_output=True, text=True, check=True).stdout.split()
    assert "learning.data.readers.plain" in loaded
    assert not [name for name in loaded if re.search(r"\.(drn|arpa|pomdp|workbooks|dates)$", name)]
