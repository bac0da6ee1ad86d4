"""Model files of every format version load. Those of version 1 were written by release 0.2.0."""

import json
from fractions import Fraction as F
from pathlib import Path

import numpy as np
import pytest
import sympy

import automata as au
from automata.formats.native import document, emissions, weights
from automata.storage.backoff import Fallbacks
from tests.support.saved_models import Sets, arcs, contents, examples

FILES = Path(__file__).parent / "files"


class Exponential(au.Emission):
    def log_density(self, rows):
        return np.log(self.parameters).sum(axis=1) - rows @ self.parameters.T

    def statistics(self, rows):
        return rows

    def maximise(self, means):
        return 1 / means


def kinds():
    """All that a file can hold."""
    p, sets, moves = sympy.Symbol("p"), Sets(), [[0.75, 0.25], [0.5, 0.5]]
    signed = au.MA(au.REAL, [1], [1], {"a": [[0.5]], "b": [[-0.25]]})
    costs = Fallbacks(au.TROPICAL, 2, arcs((0, 0, 1, 1.0), (1, 1, 0, 2.0)), [-1, 0], np.ones(2))
    answers = {("x", 0): [[F(1, 2), -1], [0, 0]], ("x", 1): [[F(1, 2), 1], [0, 0]]}
    channels = au.Channels(
        au.Categorical({"x": [0.25, 1], 7: [0.75, 0]}),
        au.Poisson([[1], [9]]),
        au.Gaussian(means=[[0], [3]], variances=[[1], [0.5]]),
    )
    full = au.Gaussian(means=[[0, 1], [2, 3]], covariances=[[[2, 1], [1, 2]], np.eye(2)])
    return examples() | {
        "own-semiring": au.MA(sets, [sets.one], [sets.one], {"a": [[frozenset("xy")]]}),
        "clipped": au.clip(signed, floor=0.01),
        "clipped-process": au.clip(signed, stopping=False),
        "clipped-named": au.clip(signed.with_states(["only"])),
        "square": au.Square(au.MA(au.REAL, [1], [0.8], {"a": [[-0.6]]})),
        "square-process": au.Square(
            au.MA(au.REAL, [1], [0], {"a": [[-0.6]], "b": [[0.8]]}), stops=False
        ),
        "psr": au.PSR(au.RATIONAL, [1, 0], [1, 0], answers),
        "complex": au.MA(au.COMPLEX, [1], [1j], {"a": [[0.5 - 0.25j]]}),
        "expectation": au.MA(au.expectation(au.RATIONAL), [(1, 0)], [(F(1, 3), 2)], {}),
        "finite-field": au.MA(au.finite_field(2**127 - 1), [1], [-1], {"a": [[F(1, 2)]]}),
        "roots": au.MA(au.symbolic(p), [1], [sympy.I], {"a": [[p * sympy.sqrt(2) + 1]]}),
        "tropical-back-off": au.MA.from_operators("ab", np.zeros(2), costs, np.zeros(2)),
        "channels": au.EmissionHMM([1, 0], moves, channels, columns="ijk", states=["low", "high"]),
        "gaussian-clusters": au.EmissionHMM([0.5, 0.5], np.eye(2), full, clusters=2),
        "own-emission": au.EmissionHMM([0.5, 0.5], moves, Exponential([[1], [10]])),
    }


KINDS = kinds()
OPTIONS = {"own-semiring": {"semiring": Sets()}, "own-emission": {"emission": Exponential()}}


def described(model):
    if isinstance(model, au.EmissionHMM):
        parts = [(type(own), own.labels, own.tables()) for own in model.emissions.parts]
        names = type(model.emissions), model.states, model.columns, model.clusters
        return names, parts, model.initial, model.transition
    if isinstance(model, au.Clipped):
        inner = model.root if isinstance(model, au.Square) else model.model
        return type(model), model.stops, model.floor, contents(inner)
    return contents(model)


@pytest.mark.parametrize("name", KINDS)
def test_each_kind_is_kept_in_the_version_that_it_is_saved_in(name, tmp_path):
    au.save(KINDS[name], saved := tmp_path / f"{name}.json")
    folder = FILES / f"version-{json.loads(saved.read_text())['version']}"
    assert (folder / saved.name).exists(), f"copy {saved} to {folder}"
    for path in (saved, *FILES.glob(f"version-*/{name}.json")):
        found = au.load(path, **OPTIONS.get(name, {}))
        np.testing.assert_equal(described(found), described(KINDS[name]))


def test_every_version_class_and_semiring_has_a_file():
    paths = list(FILES.glob("version-*/*.json"))
    documents = [json.loads(path.read_text()) for path in paths]
    assert {path.stem for path in paths} == KINDS.keys()
    assert [f"version-{own['version']}" for own in documents] == [own.parent.name for own in paths]
    assert {own["version"] for own in documents} == set(range(1, document.VERSION + 1))
    assert {own["class"] for own in documents} == {*document._CLASSES, "EmissionHMM"}
    semirings = {own["semiring"]["name"] for own in documents if "semiring" in own}
    assert semirings >= weights.NAMED_SEMIRINGS.keys()
    parts = {part["kind"] for own in documents for part in own.get("emissions", ())}
    assert parts >= {own.__name__ for own in emissions._BUILT_IN}
