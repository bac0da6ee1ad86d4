"""A small model whose result would be too large is refused before the memory is taken."""

import tracemalloc

import numpy as np
import pytest

from automata import (
    FMA,
    MA,
    REAL,
    LimitExceeded,
    hankel_block,
    limits,
    load,
    save,
    to_fma,
)
from automata.algebra.equivalence.span import successors
from automata.storage.sparse import matches
from tests.support.algebra import back_off, gaussian

MEMORY = 2**23  # bytes: 2^20 numbers, which any machine is taken to hold


def factored(size, n_labels):
    ones = np.ones(size)
    return FMA(REAL, ones, np.ones((size, size)), dict.fromkeys(range(n_labels), ones), ones)


def chain(size, n_labels=1):
    return MA.from_words(REAL, {(0,) * size: 1}, alphabet=range(n_labels))


def splearn_file(path):
    save(gaussian(40, [0]), path, "splearn")
    return path


def no_labels_file(path):
    save(MA(REAL, np.ones(1500), np.ones(1500), {}), path)
    return path


# What is built first, the call to refuse, and what the refusal names.
CASES = {
    "sparse matrix": (lambda _: chain(1500), lambda m: m.matrix(0), "a dense matrix"),
    "back-off matrix": (lambda _: back_off(1500, 3), lambda m: m.matrix(0), "a dense matrix"),
    "sum's matrix": (lambda _: chain(700) + chain(700), lambda m: m.matrix(0), "a dense matrix"),
    "sparse dense": (lambda _: chain(500, 9), lambda m: m.operators.dense(), "dense matrices"),
    "factored dense": (lambda _: factored(50, 900), lambda m: m.operators.dense(), "dense matr"),
    "sum's dense": (lambda _: chain(300, 9) + chain(300), lambda m: m.operators.dense(), "dense m"),
    "factored reverse": (lambda _: factored(50, 900), MA.reverse, "reversed"),
    "sum's reverse": (lambda _: factored(30, 900) + factored(30, 900), MA.reverse, "reversed"),
    "back-off arcs": (lambda _: back_off(1500, 1500), MA.reverse, "arcs of a back-off"),
    "back-off ahead": (
        lambda _: back_off(1500, 1500),
        lambda m: m.operators.ahead(m.final),
        "each label and state",
    ),
    "sparse ahead": (
        lambda _: chain(1500, 1500),
        lambda m: m.operators.ahead(m.final),
        "each label and state",
    ),
    "factored arcs": (lambda _: factored(20, 900), lambda m: m.operators.arcs(), "list of arcs"),
    "pairs of arcs": (lambda _: np.zeros(1500, int), lambda a: matches(a, a), "list of arcs"),
    "more labels": (lambda _: gaussian(50, "a") + chain(1, 900), lambda m: m.parts, "the matrices"),
    "factored product": (lambda _: factored(40, 2), lambda m: m.hadamard(m), "the product"),
    "dense product": (lambda _: gaussian(30), lambda m: m.hadamard(m), "the product"),
    "factors": (lambda _: chain(1500), to_fma, "emissions and transitions"),
    "block": (lambda _: chain(1), lambda m: hankel_block(m, [()] * 1500, [()] * 1500), "Hankel"),
    "block's rows": (lambda _: chain(1500), lambda m: hankel_block(m, [[0] * 1500], []), "factors"),
    "successors": (
        lambda _: factored(50, 900),
        lambda m: successors(m.transition, m.operators),
        "rows of the model's words",
    ),
    "no labels": (no_labels_file, load, "a dense matrix"),
    "unused labels": (splearn_file, lambda path: load(path, alphabet=range(900)), "the matrices"),
    "large numbers": (
        lambda path: path,
        lambda path: save(gaussian(40, [900]), path, "splearn"),
        "numbered symbols",
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_a_result_past_the_memory_is_refused_first(name, monkeypatch, tmp_path):
    build, call, message = CASES[name]
    given = build(tmp_path / "file")
    monkeypatch.setattr(limits, "_memory_bytes", lambda: MEMORY)
    tracemalloc.start()
    try:
        with pytest.raises(LimitExceeded, match=message):
            call(given)
        assert tracemalloc.get_traced_memory()[1] < MEMORY
    finally:
        tracemalloc.stop()


def test_the_arcs_of_a_sum_are_counted_together(monkeypatch):
    model = factored(15, 900) + factored(15, 900)
    monkeypatch.setattr(limits, "_memory_bytes", lambda: MEMORY)
    with pytest.raises(LimitExceeded, match="list of arcs"):
        model.operators.arcs()


def test_a_star_needs_room_for_two_copies(monkeypatch):
    model = 1e-3 * gaussian(30, range(1500))
    monkeypatch.setattr(limits, "_memory_bytes", lambda: 2 * MEMORY)
    with pytest.raises(LimitExceeded, match="matrices of the result"):
        model.star()


def test_copies_count_against_a_cap_on_the_address_space(monkeypatch):
    resource = pytest.importorskip("resource")
    monkeypatch.setattr(resource, "getrlimit", lambda _: (8 * MEMORY, resource.RLIM_INFINITY))
    limits.check_cells((2, 2**20), "it", copies=4)
    with pytest.raises(LimitExceeded, match="2 x 1,048,577 numbers"):
        limits.check_cells((2, 2**20 + 1), "it", copies=4)
