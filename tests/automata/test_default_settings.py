"""A user's first tests pass in a fresh process under Hypothesis's own settings, not our profile.

Hypothesis is given CPU time for its clock, so that other processes cannot fail a test, and no means
to leave our one-off work out, as in its older releases.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]

PRELUDE = """
import sys, time
time.perf_counter = time.process_time
from hypothesis import given, settings, strategies as st
from hypothesis.internal.conjecture import junkdrawer
vars(junkdrawer).pop("exclude_from_timing", None)
own = settings.get_profile("default")
settings.register_profile("first", own, derandomize=True, database=None, max_examples=25)
settings.load_profile("first")
assert settings().deadline and not settings().suppress_health_check
"""

FIRST_TESTS = """
import numpy as np
from automata import *
from automata.engine.notices import on_first_compile
from automata.strategies import hmms, pfas

@given(pfas(semiring=NONNEGATIVE))
def scores(model):
    words = model.sample(3, seed=0)
    assert np.allclose(model.log_prob(words), np.log(model.weights(words)))
    assert model.viterbi(words)[0][0] <= model.log_prob(words[:1])[0] + 1e-9
    assert np.allclose(model.posterior(words[0]).sum(axis=1), 1)

@given(st.data())
def drawn_inside(data):
    model = data.draw(hmms())
    assert model.log_prob(model.sample(2, seed=0, length=5)).min() > -np.inf

@given(pfas(semiring=REAL) | pfas(semiring=symbolic("p")))
def algebra(model):
    assert equivalent(model, minimise(model))
    assert abs(total_weight(model) - 1) < 1e-9
    assert expected_length(model) >= 0

before = set(sys.modules)
with on_first_compile(lambda: sys.exit("a kernel was compiled")):
    scores(), drawn_inside(), algebra()
heavy = {name.partition(".")[0] for name in set(sys.modules) - before}
assert not heavy & {"automata", "flint", "numba", "scipy", "sympy"}, set(sys.modules) - before
"""

WARM = """
from automata import NONNEGATIVE, PFA
model = PFA(NONNEGATIVE, [1], [0.5], {"a": [[0.5]]})
"""


def run(script, folder, **environment):
    environment = os.environ | {"PYTHONPATH": str(ROOT)} | environment
    command = [sys.executable, "-W", "error::RuntimeWarning", "-c", script]
    done = subprocess.run(command, env=environment, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("hook", ["present", "changed"])
def test_a_kernel_is_compiled_and_cached_if_the_wait_can_be_excused(hook, tmp_path):
    hooks = {"present": "excused.append", "changed": "lambda: None"}
    script = f"""
from automata.engine.simd.jit import kernel
import automata.strategies
excused = []
junkdrawer.exclude_from_timing = {hooks[hook]}

@kernel
def twice(number):
    return 2 * number

@settings(deadline=60_000)
@given(st.integers(0, 9))
def test(number):
    assert twice(number) == number + number

test()
assert bool(twice.signatures) == any(excused) == {hook == "present"}
"""
    (tmp_path / "first.py").write_text(PRELUDE + script, "utf-8")
    run("import first", tmp_path, NUMBA_CACHE_DIR=str(tmp_path))
    assert any(tmp_path.rglob("*twice*.nbc")) == (hook == "present")


@pytest.mark.parametrize("cache", ["cold", "warm"])
def test_first_tests_and_the_manual(cache, tmp_path):
    page = (ROOT / "docs" / "property-testing.md").read_text(encoding="utf-8")
    blocks = re.findall(r"^```python\n(.*?)^```$", page, re.MULTILINE | re.DOTALL)
    manual = "".join(block for block in blocks if ">>>" not in block)
    folder = {"NUMBA_CACHE_DIR": str(tmp_path)} if cache == "cold" else {}
    run(PRELUDE + FIRST_TESTS + manual, tmp_path, **folder)


def test_a_kernel_imported_after_the_strategies_is_read_from_disk(tmp_path):
    source = "from automata.engine.simd.jit import kernel\n@kernel\ndef twice(n): return 2 * n"
    (tmp_path / "late.py").write_text(source, "utf-8")
    script = """
import automata.strategies, late

@given(st.integers(0, 9))
def test(number):
    assert late.twice(number) == 2 * number

test()
assert late.twice.signatures
"""
    run("import late; late.twice(1)", tmp_path, NUMBA_CACHE_DIR=str(tmp_path))
    run(PRELUDE + script, tmp_path, NUMBA_CACHE_DIR=str(tmp_path))


def test_kernels_on_disk_are_loaded_before_any_example(tmp_path):
    run(WARM + "model('a')", tmp_path)
    loaded = """
import automata.strategies
from automata.engine.dense.single_word import read_word
assert read_word.signatures
"""
    run(loaded, tmp_path)
