"""Exact totals of graphs large enough to be contracted, against dense linear algebra."""

import random
from fractions import Fraction as F

import numpy as np
import pytest
import sympy
from flint import fmpq, fmpq_mat

from automata import (
    MA,
    RATIONAL,
    Divergent,
    LimitExceeded,
    convergence,
    counterexample,
    equivalent,
    expected_counts,
    expected_length,
    prefix_series,
    suffix_series,
    symbolic,
    total_weight,
)
from automata.algebra.equivalence.large_sparse import are_bisimilar
from automata.algebra.totals.state_weights import StateWeights
from automata.graphs import contraction, lifting
from automata.graphs.small_total import small_total
from automata.semirings import canonical, work

p, q = sympy.symbols("p q")
PQ = symbolic(p, q)


@pytest.fixture
def eager(monkeypatch):
    """Small graphs are contracted as large ones are."""
    monkeypatch.setattr(contraction, "_FEWEST_STATES", 1)
    monkeypatch.setattr(contraction, "_LEAST_SHARE", 1000)


def scattered(seed, rows):
    """Arcs a few states on or back, whose weights are among `rows`, some repeated or left out."""
    draw, size = random.Random(seed), 40
    back, arcs, final = draw.choice([-1, 1, 4]), [], [0] * (size - 1) + [1]
    for state in range(size - 1):
        if not state or draw.random() < 0.8:
            row = [(state + draw.randint(-back, 4), w) for w in draw.choice(rows)]
        for target, weight in row:
            if target >= size or draw.random() < 0.05:
                final[state] += weight
            elif seed % 3 or draw.random() < 0.9:
                arcs.append((state, draw.choice("ab"), max(target, 0), weight))
    return dict.fromkeys([*range(0, size, 7), size - 1], F(1, 7)), final, arcs


def closure(model):
    """Initial (I - A)^-1 and (I - A)^-1 final."""
    size, system = model.n_states, RATIONAL.identity(model.n_states)
    system = system - sum(map(model.matrix, model.alphabet))
    inverse = fmpq_mat(size, size, [fmpq(*w.as_integer_ratio()) for w in system.flat]).inv()
    inverse = np.array([F(str(w)) for w in inverse.entries()], object).reshape(size, size)
    return model.initial @ inverse, inverse @ model.final


@pytest.mark.usefixtures("eager")
@pytest.mark.parametrize("seed", range(30))
def test_fractions_agree_with_the_inverse(seed):
    rows = [[1], [F(1, 3), F(2, 3)], [F(1, 2), F(1, 5), F(3, 10)]]
    rows += [[F(-1, 2), F(1, 3)]] * (seed % 5 == 0)
    model = MA.from_arcs(RATIONAL, *scattered(seed, rows)).trim()
    forward, backward = closure(model)
    assert total_weight(model) == (total := forward @ model.final)
    assert prefix_series(model).final.tolist() == backward.tolist()
    assert suffix_series(model).initial.tolist() == forward.tolist()
    assert expected_length(model) == forward @ backward / total - 1
    assert expected_counts(model)["a"] == forward @ model.matrix("a") @ backward / total


@pytest.mark.usefixtures("eager")
@pytest.mark.parametrize("seed", range(12))
def test_formulas_agree_with_the_inverse_at_a_point(seed):
    rows = [[1], [p, 1 - p], [q / 2, F(1, 2), (1 - q) / 2]]
    model = MA.from_arcs(PQ, *scattered(seed, rows)).trim()
    answer, at = convergence(model), {p: F(2, 7), q: F(5, 11)}
    numbers = model.over(RATIONAL, at=at)
    assert answer.total.subs(at) == closure(numbers)[0] @ numbers.final
    assert answer.condition.subs(at)


def test_rows_whose_hashes_collide_are_not_merged(monkeypatch):
    monkeypatch.setattr(contraction, "_MIXER", 2**32)  # a row's hash is then linear in its targets
    links = contraction.Links(np.array([0, 0, 1, 1]), np.array([2, 5, 3, 4]), np.zeros(4, int))
    assert contraction._lumped(links, 8)[1] == 0
    assert contraction._lumped(links._replace(targets=np.array([2, 5, 2, 5])), 8)[1] == 1


@pytest.mark.usefixtures("eager")
def test_contraction_allows_for_signs():
    swing = F(3, 4) * np.array([[-1, 1], [1, -1]])  # each loop is light, and the radius is 3/2
    assert not convergence(MA(RATIONAL, [1, 0], [1, 0], {"a": swing}))
    arcs = [(0, "a", 1, 1), (1, "a", 2, p), (1, "b", 2, -p)]
    assert prefix_series(MA.from_arcs(PQ, {0: 1}, {2: 3}, arcs)).final.tolist() == [0, 0, 3]
    for matrix in ([[1, p], [q, -q]], [[-q, q], [p, 1]]):
        heavy = MA(PQ, [1, 1], [1, 1], {"a": matrix})
        assert total_weight(heavy * MA.from_words(PQ, {"a" * 20: 1})) == total_weight(heavy)


def walk(size, up, down):
    arcs = [(s, "a", s + step, w) for s in range(1, size) for step, w in ((1, up), (-1, down))]
    return {size // 2: 1}, {size: 1}, arcs


def test_gamblers_ruin():
    ratio = F(3, 2)
    ruin = MA.from_arcs(RATIONAL, *walk(3000, F(2, 5), F(3, 5)))
    assert total_weight(ruin) == (ratio**1500 - 1) / (ratio**3000 - 1)
    with pytest.raises(Divergent):
        total_weight(MA.from_arcs(RATIONAL, *walk(3000, F(1, 2), F(51, 100))))


def test_signed_and_symbolic_cycles_of_any_size():
    def ring(semiring, first, others):
        arcs = [(s, "a", (s + 1) % 2100, others if s else first) for s in range(2100)]
        return MA.from_arcs(semiring, {0: 1}, {0: 1}, arcs)

    assert total_weight(ring(RATIONAL, F(1, 2), -1)) == F(2, 3)
    assert convergence(ring(RATIONAL, F(1, 2), -1)).spectral_radius < 1
    answer = convergence(ring(PQ, p, q))
    assert answer.total.equals(1 / (1 - p * q**2099))
    assert answer.condition == (abs(p * q**2099) < 1)


def test_a_chain_in_which_nearly_everything_cancels():
    arcs = [(s, "a", s + 1, F(s + 1, s + 2)) for s in range(3000)]
    assert total_weight(MA.from_arcs(RATIONAL, {0: 1}, {3000: 1}, arcs)) == F(1, 3001)


def test_rows_that_sum_to_one_by_cancelling_are_not_taken_for_probabilities():
    arcs = [(0, "a", 0, 1), (0, "a", 1, p), (0, "a", 2, -p)]
    assert total_weight(MA.from_arcs(PQ, {0: 1}, {1: 1, 2: 1}, arcs)) == 0


def test_a_heavy_loop_of_symbols_does_not_decide():
    model = MA(PQ, [1, 0], [1, 0], {"a": [[1, p], [q, F(-1, 2)]]})
    answer, at = convergence(model), {p: F(-1, 2), q: F(1)}
    assert answer.condition.subs(at)
    assert answer.total.subs(at) == total_weight(model.over(RATIONAL, at=at))


@pytest.mark.parametrize(
    ("semiring", "weight", "limit"),
    [(PQ, p, "MAX_FORMULA_STEPS"), (RATIONAL, F(1, 10**9), "MAX_FRACTION_STEPS")],
)
def test_weights_that_grow_too_long_are_refused(semiring, weight, limit, monkeypatch):
    monkeypatch.setattr(work, limit, 10_000)
    with pytest.raises(LimitExceeded, match="limit of 10,000 steps"):
        total_weight(MA.from_arcs(semiring, *walk(800, weight, 1 - weight)))


@pytest.mark.parametrize(
    ("symbols", "known"), [("p q", True), ("q:2 a", True), ("q:2 a b", True), ("p q", False)]
)
def test_formulas_are_in_sympys_own_form(symbols, known, monkeypatch):
    if not known:
        monkeypatch.setattr(canonical, "_KNOWN_RELEASES", ())
        monkeypatch.delattr(canonical, "_polynomial")
        monkeypatch.delattr(canonical, "_power")
    draw, names = random.Random(0), sympy.symbols(symbols)
    names = (*names[1:], sympy.Symbol("m", positive=True), sympy.Dummy("d"))
    names = names if "b" in symbols else names[:-1]
    field = symbolic(*names)

    def polynomial():
        terms = range(draw.choice([1, 1, 2, 8]))
        powers = (sympy.prod(x ** draw.choice([0, 0, 1, 2, 11]) for x in names) for _ in terms)
        return sum(draw.choice([-7, -2, -1, 1, 2, 3]) * power for power in powers)

    for _ in range(150):
        value = field.coerce(polynomial() / (draw.choice([1, 2, 6, polynomial()]) or 1))
        above, below = (
            sum(c * sympy.prod(map(pow, field.symbols, powers)) for powers, c in terms.items())
            for terms in field.terms(value)
        )
        assert value == sympy.S(above) / below


@pytest.mark.parametrize(("semiring", "up"), [(RATIONAL, F(2, 5)), (PQ, p)])
def test_a_large_chain_equals_one_with_its_states_split(semiring, up):
    initial, final, arcs = walk(300, up, 1 - up)
    split = [
        ((source, own), "a", (target, other), weight * share)
        for source, _, target, weight in arcs
        for own in "xy"
        for other, share in (("x", F(1, 3)), ("y", F(2, 3)))
    ]
    chain = MA.from_arcs(semiring, initial, final, arcs)
    ends = {(150, "x"): F(1, 2), (150, "y"): F(1, 2)}, {(300, "x"): 1, (300, "y"): 1}
    assert equivalent(chain, MA.from_arcs(semiring, *ends, split))
    # This changes no residue modulo the prime that finds the classes.
    changed = MA.from_arcs(semiring, *ends, [*split, ((9, "x"), "a", (8, "y"), 2**31 - 1)])
    assert not are_bisimilar(chain.working, changed.working)
    ours, theirs = (
        MA.from_arcs(semiring, initial, final, [*arcs, (9, x, 8, 2**31 - 1)], alphabet="abc")
        for x in "bc"
    )
    assert not are_bisimilar(ours.working, theirs.working)


def test_large_chains_differ_on_their_shortest_run():
    short, long = (MA.from_arcs(PQ, *walk(size, p, 1 - p)) for size in (80, 90))
    assert counterexample(short, long) == ("a",) * 40
    for length in (7, 39):
        hidden = MA.from_words(PQ, {"a" * length: 2**31 - 1})
        assert counterexample(short, long + hidden) == ("a",) * length


@pytest.mark.parametrize("scale", [F(99, 100), F(1), F(101, 100)])
def test_a_signed_component_whose_moduli_diverge(scale):
    """Rotations, coupled along a ring, make an orthogonal matrix."""
    turn = [[F(3, 5), F(-4, 5)], [F(4, 5), F(3, 5)]]
    pairs = [(s, i, j) for s in range(9) for i in (0, 1) for j in (0, 1)]
    arcs = [((s, i), "a", ((s + 1) % 9, j), scale * turn[i][j]) for s, i, j in pairs]
    model = MA.from_arcs(RATIONAL, {(0, 0): 1}, {(0, 0): 1}, arcs)
    assert convergence(model).converges == (scale < 1)


def tangle(seed, stop, gain=1):
    """A ring with three chords a state. Every other state's weights are multiplied by `gain`."""
    draw, size = random.Random(seed), 110
    arcs = [
        (s, "a", draw.randrange(size) if n else (s + 1) % size, gain ** (s % 2) * share)
        for s in range(size)
        for n, share in enumerate((1 - stop) * n / 10 for n in (1, 2, 3, 4))
    ]
    final = [F(draw.randint(-(9 ** (9 * seed)), 9), draw.randint(1, 9)) for _ in range(size)]
    return MA.from_arcs(RATIONAL, {0: 1}, final, arcs)


def test_lifting_trusts_neither_a_guess_nor_a_heavy_row(monkeypatch):
    with pytest.raises(Divergent):
        StateWeights(tangle(0, F(1, 7), gain=F(3, 2)).working).total()
    model = tangle(0, F(1, 7))
    total, guesses, real = total_weight(model), [(np.ones(110, object), 3)], lifting._fractions
    monkeypatch.setattr(lifting, "_fractions", lambda *a: guesses.pop() if guesses else real(*a))
    assert total_weight(model) == total


@pytest.mark.parametrize("seed", range(6))
def test_a_component_that_fills_in_is_lifted(seed, monkeypatch):
    real, solved = lifting.lifted_solution, []
    monkeypatch.setattr(
        lifting, "lifted_solution", lambda *a: solved.append(real(*a)) or solved[-1]
    )
    model = tangle(seed, [F(1, 7), F(1, 10**4)][seed % 2])
    backward = prefix_series(model).final
    assert (model.operators.outflow(backward) + model.final).tolist() == backward.tolist()
    assert total_weight(model) == backward[0]
    assert [found is not None for found in solved] == [True, True]


@pytest.mark.parametrize(("sign", "least"), [(1, 15), (-1, 1)])  # signed cycles are declined
def test_one_search_sums_a_small_graph_or_declines(sign, least):
    rows = [[F(1, 2), F(1, 2)], [1], [F(1, 3), F(sign, 3)], [F(3, 4), F(1, 2)], [F(sign, 5)]]
    answered = 0
    for seed in range(60):
        model = MA.from_arcs(RATIONAL, *scattered(seed, rows))
        if (found := small_total(*model.working[1:])) is not None:
            assert F(str(found)) == total_weight(model) == convergence(model).total
            answered += 1
    assert answered >= least


def test_one_search_sums_a_small_graph_of_formulas():
    rows, answered, at = [[1], [p, 1 - p], [q, (1 - q) / 2]], 0, {p: F(2, 7), q: F(5, 11)}
    for seed in range(12):
        model = MA.from_arcs(PQ, *scattered(seed, rows))
        if (found := small_total(*model.working[1:])) is not None:
            numbers = model.over(RATIONAL, at=at).trim()
            assert PQ.working.public_value(found).subs(at) == closure(numbers)[0] @ numbers.final
            answered += 1
    assert answered >= 3


def test_one_search_is_not_misled_by_a_dead_end_or_by_depth():
    arcs = [(0, "a", 1, 1), (1, "a", 0, F(1, 4)), (1, "a", 1, F(1, 2))]
    assert total_weight(MA.from_arcs(RATIONAL, {0: 1}, {0: 1}, arcs)) == 2
    arcs = [(0, "a", 1, F(1, 3)), (0, "a", 2, 1), (2, "a", 3, 5), (3, "a", 2, 1), (3, "a", 3, 1)]
    assert total_weight(MA.from_arcs(RATIONAL, {0: 1}, {1: 1}, arcs)) == F(1, 3)
    with pytest.raises(Divergent):
        total_weight(MA.from_arcs(RATIONAL, {0: 1}, {3: 1}, arcs))
    with pytest.raises(Divergent):
        total_weight(MA(RATIONAL, [1], [1], {"a": [[-2]]}))
    arcs = [(state, "a", state + 1, 2) for state in range(1300)]
    assert total_weight(MA.from_arcs(RATIONAL, {0: 1}, {1300: 1}, arcs)) == 2**1300


def test_negative_values_may_offset_a_heavy_loop():
    half = F(1, 2)
    moves = [(0, 1, half), (0, 2, half), (1, 2, p / 2), (1, 0, p / 2), (2, 3, 2 * p)]
    moves += [(2, 1, 1 - 2 * p), (3, 4, half), (3, 2, half), (4, 3, 2), (4, 2, p)]
    model = MA.from_arcs(PQ, {0: 1}, {1: 1 - p}, [(s, "a", t, w) for s, t, w in moves])
    answer, at = convergence(model), {p: F(-9, 20), q: 0}
    assert answer.converges is None
    assert answer.condition.subs(at)
    assert not answer.condition.subs(p, half)
    assert answer.total.subs(at) == total_weight(model.over(RATIONAL, at=at))


def test_formulas_that_fill_in_are_refused_before_the_work_is_spent(monkeypatch):
    arcs = [(s, "a", t, p / (40 + s * t % 7)) for s in range(30) for t in range(30)]
    meters, foresee = set(), work.Work.foresee
    monkeypatch.setattr(work.Work, "foresee", lambda own, n: (meters.add(own), foresee(own, n)))
    monkeypatch.setattr(work, "MAX_FORMULA_STEPS", 200_000)
    with pytest.raises(LimitExceeded, match="formulas grow too long"):
        total_weight(MA.from_arcs(PQ, {0: 1}, {29: 1}, arcs))
    assert max(own.spent for own in meters) < 150_000
