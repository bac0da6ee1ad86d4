"""Run the examples of the README and of every page of the manual.

A page's `python` blocks run in order in one namespace, as doctests if they have prompts. In a
`console` block, each line after `$ ` must succeed. The shell runs those that need it; a plain
`automata` line runs in this process, which saves starting Python.
"""

import doctest
import os
import re
import shlex
import shutil
import subprocess
import sys
import types
from pathlib import Path

import pytest

import automata
import learning
from learning.cli.main import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(python|console)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
SHELL_SYNTAX = re.compile(r"[|&;<>()$`*?~#]")
WITH_EXAMPLES = [page for page in PAGES if BLOCK.search(page.read_text(encoding="utf-8"))]


def run_commands(block):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    for command in re.findall(r"^\$ (.*)", block.replace("\\\n", " "), re.MULTILINE):
        if re.search(r"automata draw .*\.(svg|png)", command) and not shutil.which("dot"):
            continue
        program, *arguments = shlex.split(command)
        if program == "automata" and not SHELL_SYNTAX.search(re.sub("'[^']*'", "", command)):
            assert main(arguments) == 0, command
            continue
        done = subprocess.run(
            command, shell=True, env={**os.environ, "PATH": path}, capture_output=True, text=True
        )
        assert done.returncode == 0, f"{command}\n{done.stderr}"


def run_doctest(block, page, line, namespace):
    test = doctest.DocTestParser().get_doctest(block, {}, page.name, str(page), line)
    test.globs, report = namespace, []
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    assert not runner.run(test, out=report.append, clear_globs=False).failed, "".join(report)


@pytest.mark.parametrize("page", WITH_EXAMPLES, ids=lambda page: page.name)
def test_the_examples_run(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "docs" / "examples", tmp_path / "docs" / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    module = types.ModuleType("example")  # dataclasses look their module up
    monkeypatch.setitem(sys.modules, "example", module)
    text = page.read_text(encoding="utf-8")
    for match in BLOCK.finditer(text):
        language, block = match.groups()
        line = text.count("\n", 0, match.start(2))
        if language == "console":
            run_commands(block)
        elif ">>>" in block:
            run_doctest(block, page, line, vars(module))
        else:
            exec(compile("\n" * line + block, str(page), "exec"), vars(module))


@pytest.mark.parametrize("package", [automata, learning])
def test_every_public_name_is_in_the_reference(package):
    page = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
    listed = re.findall(rf"^::: {package.__name__}\.(?:\w+\.)*(\w+)$", page, re.MULTILINE)
    shared = automata.__all__ if package is learning else []  # the emissions, listed once
    assert set(package.__all__) <= {*listed, *shared}
