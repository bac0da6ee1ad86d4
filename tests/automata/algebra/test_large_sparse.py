"""Long chains, cycles and trees, against closed forms and against the dense algorithms."""

import math
import pickle
from fractions import Fraction as F
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.linalg import eigvalsh_tridiagonal

from automata import (
    LOG,
    MA,
    NONNEGATIVE,
    PFA,
    RATIONAL,
    REAL,
    LimitExceeded,
    basis_between,
    convergence,
    counterexample,
    equivalent,
    from_prefix_series,
    minimise,
    prefix_series,
    renormalise,
    symbolic,
)
from automata.algebra.equivalence import exact as exact_span
from automata.algebra.equivalence import exact_sparse as sparse_span
from automata.algebra.equivalence import span
from automata.algebra.equivalence.floating import decision
from automata.semirings import work
from automata.strategies import automata


def cycle(weights, semiring=NONNEGATIVE):
    arcs = [(state, "a", (state + 1) % len(weights), w) for state, w in enumerate(weights)]
    return MA.from_arcs(semiring, {0: 1}, {0: 1}, arcs)


def walk(forwards, backwards):
    origin = np.eye(1, len(forwards) + 1)[0]
    moves = sparse.diags_array([forwards, backwards], offsets=[1, -1]).tocsr()
    return MA(NONNEGATIVE, origin, origin, {"a": moves})


@pytest.mark.parametrize("weights", [[0.5] * 3000, [0.5] * 3000 + [1.9] * 3000])
def test_a_long_cycle_has_the_geometric_mean_as_its_radius(weights):
    answer = convergence(cycle(weights))
    assert answer.spectral_radius == pytest.approx(np.exp(np.log(weights).mean()), rel=1e-10)
    assert answer.total == pytest.approx(1)


def test_a_walk_that_drifts_away_converges_though_its_rows_sum_to_more_than_one():
    size, away, back = 4000, 0.9, 0.2
    model = walk(np.full(size - 1, away), np.full(size - 1, back))
    answer, loop = convergence(model), away * back
    radius = 2 * math.sqrt(loop) * math.cos(math.pi / (size + 1))
    assert answer.spectral_radius == pytest.approx(radius, rel=1e-10)
    assert answer.total == pytest.approx((1 - math.sqrt(1 - 4 * loop)) / (2 * loop))  # Catalan
    assert renormalise(model)("aa") == pytest.approx(loop / answer.total)


@pytest.mark.parametrize("radius", [0.999, 1.001])
def test_a_disordered_walk_has_the_radius_of_its_symmetric_form(radius):
    moves = np.random.default_rng(0).lognormal(0, 0.2, (2, 2999)) * [[0.9], [0.2]]
    moves *= radius / eigvalsh_tridiagonal(np.zeros(3000), np.sqrt(moves.prod(axis=0)))[-1]
    answer = convergence(walk(*moves))
    assert answer.spectral_radius == pytest.approx(radius, rel=1e-10)
    assert answer.converges == (radius < 1)


def test_eigenvalues_that_crowd_near_one_are_not_refused():
    size, rng = 3000, np.random.default_rng(0)
    states = np.arange(size)
    jumps = {"a": 1, "b": rng.integers(100, size=size), "c": rng.integers(100, size=size)}
    matrices = {
        label: sparse.csr_array(
            (np.full(size, 0.333), (states, (states + jump) % size)), (size, size)
        )
        for label, jump in jumps.items()
    }
    for family in (MA, PFA):
        model = family(NONNEGATIVE, np.eye(1, size)[0], np.full(size, 0.001), matrices)
        answer = convergence(model)
        assert (answer.spectral_radius, answer.total) == pytest.approx((0.999, 1))


def test_a_rational_pfa_needs_no_solve():
    arcs = [(state, "a", (state + 1) % 1500, F(1, 2)) for state in range(1500)]
    answer = convergence(PFA.from_arcs(RATIONAL, {0: 1}, [F(1, 2)] * 1500, arcs))
    assert (answer.total, answer.spectral_radius) == (1, pytest.approx(0.5))


def test_long_exact_chains_are_minimised_compared_and_summed():
    size = 4000
    model = MA.from_words(RATIONAL, {"a" * size: 1, "b" + "a" * (size - 1): -3})
    smallest = minimise(model)
    assert smallest.n_states == size + 1
    assert equivalent(model, smallest)
    assert counterexample(model, 2 * smallest) == ("a",) * size
    assert convergence(model).total == -2


@given(st.data())
def test_sparse_rows_agree_with_dense_ones(data):
    models = automata(semiring=RATIONAL, alphabet="ab", max_states=4)
    one, other = data.draw(models), data.draw(models)
    left, right = one * other + one, one * (other + data.draw(models)) + one
    expected = counterexample(left, right), minimise(left + right).n_states
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(exact_span, "_MAX_DENSE_STATES", 0)
        patch.setattr(exact_span, "_ARCS_PER_STATE", math.inf)
        patch.setattr(sparse_span, "_WORK_PER_ARC", data.draw(st.sampled_from([1, 10**6])))
        smallest = minimise(left + right)
        assert (counterexample(left, right), smallest.n_states) == expected
    assert equivalent(smallest, left + right)


@pytest.mark.parametrize("semiring", [REAL, NONNEGATIVE, LOG])
def test_large_float_trees_are_compared_without_a_basis(semiring, monkeypatch):
    monkeypatch.setattr(span, "MAX_BASIS_CELLS", 0)
    words = list(product("ab", repeat=9))
    table = dict(zip(words, np.random.default_rng(0).random(len(words)), strict=True))
    tree = MA.from_words(REAL, table)
    pushed = (convergence(tree).total * renormalise(tree)).over(semiring)
    assert equivalent(tree.over(semiring), pushed)
    for factor in (0, 1 + 1e-6):
        changed = MA.from_words(REAL, table | {words[77]: factor * table[words[77]]})
        assert counterexample(changed.over(semiring), pushed) == words[77]
    assert equivalent(tree, from_prefix_series(prefix_series(tree)))  # zeros come back rounded


def test_the_product_search_finds_the_word_that_exact_arithmetic_finds(monkeypatch):
    monkeypatch.setattr(decision, "MAX_DENSE_STATES", 0)
    rng, lengths = np.random.default_rng(0), set()
    for _ in range(150):
        moves = {(q, a): (rng.integers(4), rng.choice([-1, 2])) for q in range(4) for a in "ab"}
        stops = rng.integers(2, size=4).tolist()
        arcs = [(q, a, to, weight) for (q, a), (to, weight) in moves.items()]
        doubled = [[q + k, a, to + 4 * rng.integers(2), w] for q, a, to, w in arcs for k in (0, 4)]
        doubled[rng.integers(16)][3] *= rng.choice([1, 0, -1, 2])
        left = MA.from_arcs(RATIONAL, {0: 1}, stops, arcs)
        right = MA.from_arcs(RATIONAL, {0: 1}, stops * 2, doubled)
        word = counterexample(left, right)
        assert counterexample(left.over(REAL), right.over(REAL)) == word
        lengths.add(word and len(word))
    assert {None, 1, 2, 3, 4} <= lengths


def test_states_that_pair_up_in_many_ways_go_to_the_general_search(monkeypatch):
    monkeypatch.setattr(decision, "MAX_DENSE_STATES", 0)
    rings = [
        MA.from_arcs(REAL, {0: 1}, [1] * n, [(q, "a", (q + 1) % n, 0.5) for q in range(n)])
        for n in (40, 41)
    ]
    assert equivalent(*rings)


def test_a_copy_is_equivalent_at_any_size(monkeypatch):
    monkeypatch.setattr(span, "MAX_BASIS_CELLS", 0)
    model = walk(np.full(99, 0.4), np.full(99, 0.3))
    assert equivalent(model, pickle.loads(pickle.dumps(model)))


def test_the_same_weights_on_other_arcs_are_no_copy():
    left, right = (MA.from_words(REAL, {word: 1}, alphabet="ab") for word in ("ab", "ba"))
    assert counterexample(left, right) == ("a", "b")


def test_a_long_chain_differs_from_a_dense_model_of_one_label():
    chain = MA.from_words(RATIONAL, {"a" * 70: 1})
    dense = MA(RATIONAL, [1, 0], [0, 1], {"a": [[0, 2], [0, 3]]})
    assert counterexample(chain, dense) == ("a",)


def resending(chunks):
    """Each chunk, and then its acknowledgement, may be lost; the third loss ends the run."""
    field = symbolic("p q")
    p, q = field.symbols
    arcs = []
    for chunk, lost in product(range(chunks), range(3)):
        sent, again = (chunk, lost, "sent"), (chunk, lost + 1)
        arcs += [((chunk, lost), "a", sent, 1 - p), ((chunk, lost), "a", again, p)]
        arcs += [(sent, "a", (chunk + 1, 0), 1 - q), (sent, "a", again, q)]
    return MA.from_arcs(field, {(0, 0): 1}, {(chunk, 3): 1 for chunk in range(chunks)}, arcs)


def test_a_symbolic_protocol_is_minimised_with_little_work(monkeypatch):
    monkeypatch.setattr(work, "MAX_FORMULA_STEPS", 2_000_000)
    model = resending(10)
    smallest, at = minimise(model), {"p": F(1, 3), "q": F(2, 7)}
    assert smallest.n_states == 61  # the longest word has six steps for each chunk
    ours, theirs = (own.over(RATIONAL, at=at) for own in (smallest, model))
    assert all(ours("a" * length) == theirs("a" * length) for length in range(0, 64, 3))


@pytest.mark.parametrize("chunks", [5, 10], ids=["dense", "sparse"])
def test_long_formulas_stop_at_the_limit_on_work(chunks, monkeypatch):
    model = resending(chunks)
    smallest = minimise(model)
    monkeypatch.setattr(work, "MAX_FORMULA_STEPS", 1_000)
    for call, *models in [
        (minimise, model),
        (equivalent, model, model.reverse()),
        (basis_between, smallest, smallest.reverse()),
    ]:
        with pytest.raises(LimitExceeded, match="give some symbols values"):
            call(*models)
    assert model("a" * 4 * chunks) == smallest("a" * 4 * chunks)
