import errno
import importlib
import os
import subprocess
import sys

import pytest
from numba.core.caching import IndexDataCacheFile

SOURCES = {
    "far/__init__.py": "",
    "far/constants.py": """
from typing import NamedTuple
import numpy as np

NAMED, DOTTED, TABLE, UNUSED = 1, 10, np.array([100]), 5

class Pair(NamedTuple):
    first: int
    second: int
""",
    "far/helpers.py": """
import far.constants
from automata.engine.simd.jit import inner
from far.constants import NAMED, TABLE

@inner
def helper(default=1000):
    return NAMED + far.constants.DOTTED + TABLE[0] + default + 10000
""",
    "caller.py": """
from automata.engine.simd.jit import lean_kernel
from far.helpers import helper

@lean_kernel
def caller(pair):
    return helper() + pair.first
""",
}


class Project:
    def __init__(self, folder):
        self.folder = folder
        (folder / "far").mkdir()
        for name, text in SOURCES.items():
            (folder / name).write_text(text)

    def edit(self, old, new):
        for name in SOURCES:
            path = self.folder / name
            if old in (text := path.read_text()):  # older Numbas go by a file's time
                path.write_text(text.replace(old, new))

    def forget(self):
        for name in ("caller", "far", "far.helpers", "far.constants"):
            sys.modules.pop(name, None)

    def run(self, first=0):
        """The kernel's result after a fresh import, and whether it came from the cache."""
        self.forget()
        kernel = importlib.import_module("caller").caller
        pair = sys.modules["far.constants"].Pair(first=first, second=first + 7)
        return kernel(pair), bool(kernel.stats.cache_hits)

    def cached(self, suffix):
        kernel = sys.modules["caller"].caller
        folder = kernel.stats.cache_path
        return sorted(self.folder / folder / n for n in os.listdir(folder) if n.endswith(suffix))


@pytest.fixture
def project(tmp_path, monkeypatch):
    made = Project(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    assert made.run() == (11111, False)
    yield made
    made.forget()


@pytest.mark.parametrize(
    ("old", "new", "result"),
    [
        ("= 1, 10,", "= 2, 10,", 11112),
        ("= 1, 10,", "= 1, 20,", 11121),
        ("[100]", "[200]", 11211),
        ("default=1000", "default=2000", 12111),
        ("+ 10000", "+ 20000", 21111),
        ("first: int\n    second: int", "second: int\n    first: int", 11111),
        ("inner", "allocating", 11111),
    ],
)
def test_a_kernel_is_compiled_again_when_anything_frozen_in_it_changes(project, old, new, result):
    project.edit(old, new)
    assert [project.run(), project.run()] == [(result, False), (result, True)]


def test_a_change_to_what_a_kernel_does_not_use_keeps_its_cache(project):
    project.edit("]), 5", "]), 6")
    assert project.run() == (11111, True)


def _flipped(data):
    middle = len(data) // 2
    return data[:middle] + bytes([data[middle] ^ 1]) + data[middle + 1 :]


@pytest.mark.parametrize("suffix", [".nbi", ".nbc"])
@pytest.mark.parametrize("damage", [lambda _: b"", lambda data: data[:-40], _flipped])
def test_a_damaged_cache_file_is_replaced(project, suffix, damage):
    (path,) = project.cached(suffix)
    path.write_bytes(damage(path.read_bytes()))
    assert [project.run()[0], project.run()] == [11111, (11111, True)]


def test_the_code_of_another_signature_is_never_run(project):
    assert project.run(0.5) == (11111.5, False)
    for_integers, for_floats = project.cached(".nbc")
    for_floats.write_bytes(for_integers.read_bytes())
    assert project.run(0.5) == (11111.5, False)


@pytest.mark.parametrize("step", ["_save_index", "_save_data"])
def test_a_full_disk_only_costs_a_compilation(project, monkeypatch, step):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    project.edit("+ 10000", "+ 20000")
    with monkeypatch.context() as patch:
        patch.setattr(IndexDataCacheFile, step, full)
        assert project.run() == (21111, False)
    assert [project.run(), project.run()] == [(21111, False), (21111, True)]


KEYS = """
import importlib, pkgutil
import automata, learning
from numba.core.dispatcher import Dispatcher
from automata.engine.simd.cache import fingerprint

for package in (automata, learning):
    for found in pkgutil.walk_packages(package.__path__, package.__name__ + "."):
        with open(found.module_finder.find_spec(found.name).origin, encoding="utf-8") as source:
            if "simd.jit" in source.read():
                for name, value in vars(importlib.import_module(found.name)).items():
                    if isinstance(value, Dispatcher):
                        print(name, fingerprint(value))
"""
LOADING = """
from numba.core.base import BaseContext
from automata.engine.simd.jit import load_cached_kernels

BaseContext.refresh = None
load_cached_kernels()
print("loaded")
"""


def test_the_key_of_every_kernel_is_the_same_in_another_process():
    def keys(seed):
        environment = os.environ | {"PYTHONHASHSEED": seed}
        return subprocess.check_output([sys.executable, "-c", KEYS], env=environment).splitlines()

    first = keys("1")
    assert len(first) > 20
    assert first == keys("2")


def test_every_cached_kernel_loads_without_the_compiler():
    # A symbol that only the compiler's modules provide would abort the process.
    output = subprocess.check_output([sys.executable, "-c", KEYS + LOADING], text=True)
    assert output.split()[-1] == "loaded"
