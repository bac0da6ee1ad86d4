"""Callers use the interfaces, so that a new storage, semiring or family touches no other file."""

import ast
from collections import Counter
from functools import cache
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
ABSTRACT = {"Storage", "Family", "Semiring", "Semifield", "Field", "Ordered"}
ABSTRACT |= {"FloatSemiring", "FlintField", "FractionFree", "Derived", "Paired"}


@cache
def sources():
    """The kinds of node that these tests look at, in each file."""
    kinds = ast.ClassDef, ast.MatchClass, ast.Call, ast.Compare
    return [
        (path.relative_to(ROOT).as_posix(), node)
        for package in ("automata", "learning")
        for path in (ROOT / package).rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text("utf-8")))
        if isinstance(node, kinds)
    ]


@cache
def classes():
    return [node for _, node in sources() if isinstance(node, ast.ClassDef)]


def descendants(name):
    heads = {own.name: [getattr(base, "value", base) for base in own.bases] for own in classes()}
    children = [child for child, bases in heads.items() if name in names_in(*bases)]
    return {name}.union(*map(descendants, children))


def names_in(*nodes):
    return {own.id for node in nodes for own in ast.walk(node) if isinstance(own, ast.Name)}


def found_outside(folder, is_fault):
    return [
        f"{path}:{node.lineno}"
        for path, node in sources()
        if not path.startswith(folder) and is_fault(node)
    ]


def test_no_two_classes_share_a_name():
    counts = Counter(own.name for own in classes())
    assert [name for name, count in counts.items() if count > 1] == []


@pytest.mark.parametrize(
    ("base", "folder"),
    [
        ("Storage", "automata/storage"),
        ("Semiring", "automata/semirings"),
        ("Family", "learning/em/families"),
    ],
)
def test_no_caller_asks_which_class_it_has(base, folder):
    concrete = descendants(base) - ABSTRACT
    assert len(concrete) > 3

    def tests_class(node):
        if isinstance(node, ast.MatchClass):
            return names_in(node.cls) & concrete
        is_test = isinstance(node, ast.Call) and names_in(node.func) == {"isinstance"}
        return is_test and names_in(node.args[1]) & concrete

    assert found_outside(folder, tests_class) == []


def test_no_caller_compares_with_a_named_semiring():
    named = {"REAL", "NONNEGATIVE", "LOG", "TROPICAL", "VITERBI", "RATIONAL", "NATURAL", "BOOLEAN"}

    def compares(node):
        sides = [node.left, *node.comparators] if isinstance(node, ast.Compare) else []
        sides = [own for side in sides for own in getattr(side, "elts", [side])]
        return any(getattr(own, "id", None) in named for own in sides)

    assert found_outside("automata/semirings", compares) == []
