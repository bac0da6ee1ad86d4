"""Seeded automata for the constructions' tests, and both ways to run their kernels."""

from fractions import Fraction as F

import numpy as np
import pytest

from automata import BOOLEAN, MA
from automata.engine.portable import Portable
from tests.support.algebra import p, q


@pytest.fixture(params=["plain", "compiled"])
def mode(request, monkeypatch):
    """Run every portable kernel as plain Python, or compiled wherever the weights allow."""
    usual = Portable._worth_compiling
    chosen = {"plain": lambda *_: None, "compiled": lambda kernel, _: usual(kernel, 10**9)}
    monkeypatch.setattr(Portable, "_worth_compiling", chosen[request.param])


def weights_of(semiring):
    if semiring.boolean:
        return [True]
    if semiring.symbolic:
        return [1, p, q, -p, 1 - p]
    if not semiring.numeric:
        return [frozenset(own) for own in (["x"], ["y"], ["", "xy"])]
    if semiring.logarithmic:
        return [0, 1, 2, 0.1, 0.7, -0.3]
    if semiring.signed:
        return [1, -1, 2, F(1, 2), F(-1, 3)]
    return [1, 2, 6] if semiring.exact else [1, 2, 0.1, 0.7]


def drawn(semiring, seed, labels="ab", *, size=5, acyclic=False, deterministic=False, weights=None):
    random, values = np.random.default_rng(seed), weights or weights_of(semiring)

    def weight():
        return values[random.integers(len(values))]

    arcs = [
        (source, label, int(target), weight())
        for source in range(size - acyclic)
        for label in labels
        for target in random.integers(
            (source + 1) * acyclic, size, random.choice([0, 1, 1, 1, 1 if deterministic else 2])
        )
    ]
    initial = {0: weight()} | ({} if deterministic or seed % 2 else {1: weight()})
    final = {state: weight() for state in range(size) if state == size - 1 or random.random() < 0.3}
    return MA.from_arcs(semiring, initial, final, arcs, alphabet=labels)


def nth_from_last(n, semiring=BOOLEAN):
    """The words whose nth symbol from the end is a: n + 1 states, or 2^n if deterministic."""
    one = semiring.one
    arcs = [(0, "a", 0, one), (0, "b", 0, one), (0, "a", 1, one)]
    arcs += [(state, label, state + 1, one) for state in range(1, n) for label in "ab"]
    return MA.from_arcs(semiring, {0: one}, {n: one}, arcs)


def assert_same_weights(found, wanted, semiring):
    if semiring.exact:
        assert list(found) == list(wanted)
    else:
        np.testing.assert_allclose(found, wanted, rtol=1e-12, atol=1e-12)


def to_pynini(model, numbers):
    """A TROPICAL model. `numbers` gives the labels' numbers, or those of their two sides."""
    pynini = pytest.importorskip("pynini")
    fst = pynini.Fst()
    fst.add_states(model.n_states + 1)
    fst.set_start(model.n_states)
    for source, symbol, target, cost in zip(*model.operators.arcs(), strict=True):
        label = model.alphabet[symbol]
        sides = label if isinstance(label, tuple) else (label, label)
        fst.add_arc(source, pynini.Arc(*(numbers.get(side, 0) for side in sides), cost, target))
    for state in range(model.n_states):
        fst.set_final(state, model.final[state])
        if model.initial[state] < np.inf:
            fst.add_arc(model.n_states, pynini.Arc(0, 0, model.initial[state], state))
    return fst.rmepsilon()
