import math
import pickle
from fractions import Fraction as F

import numpy as np
import pytest
import sympy
from hypothesis import given
from hypothesis import strategies as st

from automata import (
    BOOLEAN,
    FMA,
    HMM,
    LOG,
    MA,
    NATURAL,
    NONNEGATIVE,
    PFA,
    RATIONAL,
    REAL,
    TROPICAL,
    VITERBI,
    Divergent,
    InvalidModel,
    SemiringError,
    StoppingHMM,
    convergence,
    expected_counts,
    renormalise,
    total_weight,
)
from automata.storage import backoff
from automata.storage.sparse import Sparse
from automata.strategies import automata
from tests.support.algebra import (
    ORDERED,
    SYMBOLIC,
    back_off,
    each,
    example,
    gaussian,
    p,
    q,
)


def number(semiring, weight):
    return math.exp(weight) if semiring == LOG else float(weight)


@each(ORDERED)
def test_the_total_needs_no_guess_about_state_numbers(semiring):
    arcs = [(2, "a", 0, F(1, 2)), (2, "b", 1, F(1, 4)), (0, "a", 0, F(1, 2))]
    model = MA.from_arcs(RATIONAL, {2: 1}, [F(1, 4), 1, 0], arcs)
    answer = convergence(model.over(semiring))
    assert answer
    assert answer.spectral_radius == pytest.approx(0.5)
    assert number(semiring, answer.total) == pytest.approx(0.5)
    assert convergence(model.over(VITERBI)).total == 0.25
    assert convergence(model.over(TROPICAL)).total == pytest.approx(math.log(4))


@given(automata(semiring=RATIONAL), st.sampled_from([1, 2, 4, 8]))
def test_exact_and_float_verdicts_agree_with_partial_sums(model, divisor):
    matrices = {x: model.matrix(x) / divisor for x in model.alphabet}
    model = MA(RATIONAL, model.initial, model.final, matrices)
    exact, rounded = convergence(model), convergence(model.over(REAL))
    assert exact.converges == (exact.spectral_radius < 1)
    # Rounded, a cycle such as 3 times 1/3 lies too near the edge to be decided.
    on_edge = rounded.converges is None and exact.spectral_radius == pytest.approx(1)
    assert on_edge or rounded.converges == exact.converges
    assert rounded.spectral_radius == pytest.approx(exact.spectral_radius, abs=1e-3)
    row, terms = model.initial, []
    for _ in range(120):
        terms.append(RATIONAL.dot(row, model.final))
        row = model.operators.inflow(row)
    if not exact.converges:
        assert exact.total is None
        assert max(map(abs, terms[-20:])) > 1e-9
    elif exact.spectral_radius < 0.8:
        assert float(sum(terms)) == pytest.approx(float(exact.total), abs=1e-6)
        assert rounded.total == pytest.approx(float(exact.total))


def test_rationals_are_decided_however_close_to_the_edge():
    tiny = F(1, 10**40)
    for sign in (1, -1):
        assert convergence(MA(RATIONAL, [1], [1], {"a": [[sign * (1 - tiny)]]})).converges
        assert not convergence(MA(RATIONAL, [1], [1], {"a": [[sign]]}))
    turn = np.array([[F(3, 5), F(-4, 5)], [F(4, 5), F(3, 5)]])
    assert not convergence(MA(RATIONAL, [1, 0], [1, 0], {"a": turn}))
    assert convergence(MA(RATIONAL, [1, 0], [1, 0], {"a": turn * (1 - tiny)}))


def test_a_hidden_growing_direction_does_not_grow_out_of_rounding_error():
    model = gaussian(25, "a")
    basis = np.random.default_rng(0).normal(size=(26, 26))
    for start in (0, 1e-6):
        answer = convergence((model + MA(REAL, [start], [1], {"a": [[2]]})).change_basis(basis))
        assert answer.converges == (start == 0)
        assert answer.spectral_radius == pytest.approx(
            2 if start else convergence(model).spectral_radius
        )
        assert start or answer.total == pytest.approx(convergence(model).total)


def test_symbols_give_a_formula_and_its_condition():
    answer = convergence(MA(SYMBOLIC, [1], [1 - p], {"a": [[p]], "b": [[q]]}))
    assert answer.converges is None
    assert sympy.simplify(answer.total - (1 - p) / (1 - p - q)) == 0
    assert answer.condition == (abs(p + q) < 1)
    assert convergence(MA(SYMBOLIC, [1, 0], [0, 1], {"a": [[0, p], [0, 0]]})).converges is True
    assert convergence(MA(SYMBOLIC, [p], [1], {"a": [[1]]})).converges is False


def test_a_symbolic_condition_is_that_of_the_eigenvalues():
    matrix = [[p, q], [1, F(1, 2)]]
    condition = convergence(MA(SYMBOLIC, [1, 0], [1, 0], {"a": matrix})).condition
    for x, y in np.random.default_rng(0).uniform(-1.5, 1.5, (30, 2)):
        radius = np.abs(np.linalg.eigvals([[x, y], [1, 0.5]])).max()
        assert bool(condition.subs({p: x, q: y})) == (radius < 1)


def test_other_semirings():
    assert convergence(MA.from_words(NATURAL, {"a": 2, "bb": 3})).total == 5
    assert not convergence(MA(NATURAL, [1], [1], {"a": [[1]]}))
    assert convergence(MA(BOOLEAN, [1], [1], {"a": [[1]]})).total is True
    assert convergence(MA(BOOLEAN, [1], [0], {"a": [[1]]})).total is False
    assert not convergence(MA(TROPICAL, [0], [0], {"a": [[-1]]}))


@each(ORDERED)
def test_no_states(semiring):
    answer = convergence(MA(semiring, [], [], {}))
    assert (answer.converges, answer.spectral_radius, answer.total) == (True, 0, semiring.zero)


def test_a_pfa_converges_however_seldom_it_stops():
    answer = convergence(PFA(REAL, [1], [1e-13], {"a": [[1 - 1e-13]]}))
    assert (answer.converges, answer.total) == (True, 1)


@pytest.mark.parametrize(
    ("model", "error", "reason"),
    [
        (MA(RATIONAL, [1], [1], {"a": [[1]]}), Divergent, "diverges"),
        (MA(LOG, [0], [0], {"a": [[0]]}), Divergent, "diverges"),
        (HMM(REAL, [1], [[1]], {"a": [1]}), Divergent, "diverges"),
        (MA(REAL, [1], [0], {"a": [[1]]}), InvalidModel, "total weight is zero"),
        (MA(RATIONAL, [], [], {}), InvalidModel, "total weight is zero"),
        (MA(REAL, [1], [1], {"a": [[-0.5]]}), InvalidModel, "negative"),
        (MA(TROPICAL, [0], [0], {}), SemiringError, "division and an order"),
    ],
)
def test_what_cannot_be_renormalised_is_refused(model, error, reason):
    with pytest.raises(error, match=reason):
        renormalise(model)


def test_renormalising_is_exact_and_keeps_a_factored_form():
    assert renormalise(example())("aab") == F(1, 24) / F(3, 4)
    model = FMA(RATIONAL, [1, 2], [[1, 3], [0, 0]], {"a": [F(1, 4), 5], "b": [F(1, 8), 0]}, [0, 3])
    stochastic = renormalise(model)
    assert isinstance(stochastic, StoppingHMM)
    assert stochastic.transition.sum(axis=1).tolist() == [1, 1]
    assert stochastic("ab") == model("ab") / convergence(model).total


@each([NONNEGATIVE, LOG])
@pytest.mark.parametrize("weight", [1e-3, 1e3])
def test_masses_beyond_the_range_of_floats(semiring, weight):
    arcs = [(state, x, state + 1, weight) for state in range(2000) for x in "ab"]
    stochastic = renormalise(MA.from_arcs(REAL, {0: 1}, {2000: 1}, arcs).over(semiring))
    assert stochastic.log_prob(["ab" * 1000])[0] == pytest.approx(-2000 * math.log(2))


def ring(size, chords, seed=0):
    """Each state's arcs sum to 0.9 in a basis that is then hidden."""
    random = np.random.default_rng(seed)
    sources = np.append(np.arange(size), random.integers(0, size, chords))
    targets = np.append(np.roll(np.arange(size), 1), random.integers(0, size, chords))
    hidden = random.uniform(0.1, 10, size)
    weights = 0.9 / np.bincount(sources)[sources] * hidden[targets] / hidden[sources]
    arcs = zip(sources.tolist(), [0] * len(sources), targets.tolist(), weights, strict=True)
    return MA.from_arcs(NONNEGATIVE, {0: hidden[0]}, 0.3 / hidden, arcs)


@pytest.mark.parametrize(
    ("size", "chords"), [(300, 0), (5000, 0), (5000, 20), (5000, 800), (5000, 20000)]
)
def test_large_sparse_models(size, chords):
    model = ring(size, chords)
    answer = convergence(model)
    assert answer.spectral_radius == pytest.approx(0.9, rel=1e-9)
    assert answer.total == pytest.approx(3, rel=1e-10)
    stochastic = renormalise(model)
    assert isinstance(stochastic.operators, Sparse)
    assert stochastic.final == pytest.approx(0.1, rel=1e-9)


def test_a_large_signed_model_whose_eigenvalues_lie_on_a_circle():
    arcs = [(state, "a", (state + 1) % 2500, -0.5) for state in range(2500)]
    answer = convergence(MA.from_arcs(REAL, {0: 1}, np.ones(2500), arcs))
    assert (answer.spectral_radius, answer.total) == pytest.approx((0.5, 2 / 3))


def test_a_lattice_with_more_paths_than_a_float_can_count():
    arcs = [((t, i), "a", (t + 1, j), -1.0) for t in range(1500) for i in (0, 1) for j in (0, 1)]
    lattice = MA.from_arcs(LOG, {(0, 0): 0}, {(1500, 0): 0, (1500, 1): 0}, arcs)
    assert convergence(lattice).total == pytest.approx(1500 * (math.log(2) - 1))
    assert renormalise(lattice)("a" * 1500) == pytest.approx(0, abs=1e-8)


def test_the_cheapest_word_of_a_large_component():
    def model(cost):
        arcs = [(state, "a", (state + 1) % 1200, cost) for state in range(1200)]
        return MA.from_arcs(TROPICAL, {0: 0}, {1100: 0}, arcs)

    assert convergence(model(1)).total == 1100
    assert not convergence(model(-1))


def test_a_large_exact_tree():
    table = {format(n, "b"): F(1, 2000) for n in range(1000)}
    assert renormalise(MA.from_words(RATIONAL, table))("101") == F(1, 1000)


def test_a_back_off_too_large_to_expand_gives_the_same_answers(monkeypatch):
    model = back_off(60, 5)
    expected, counts = convergence(model), expected_counts(model)
    monkeypatch.setattr(backoff, "_MOST_EXPLICIT_ARCS", 0)
    monkeypatch.delattr(backoff.Fallbacks, "arcs")
    monkeypatch.setattr(backoff.BackOff, "dense", None)
    assert convergence(model).total == pytest.approx(expected.total)
    assert renormalise(model)([1, 2]) == pytest.approx(model([1, 2]) / expected.total)
    assert expected_counts(model) == pytest.approx(counts)


def test_the_total_weight_is_in_the_semiring_or_is_refused():
    assert total_weight(example()) == F(3, 4)
    assert total_weight(example().over(LOG)) == pytest.approx(math.log(0.75))
    assert total_weight(MA.from_words(NATURAL, {"a": 2, "bb": 3})) == 5
    assert total_weight(MA(BOOLEAN, [1], [0], {"a": [[1]]})) is False
    assert total_weight(MA(SYMBOLIC, [1], [q], {"a": [[p]]})).equals(q / (1 - p))
    for model in (
        MA(RATIONAL, [1], [1], {"a": [[-1]]}),
        MA(SYMBOLIC, [p], [1], {"a": [[2]]}),
        MA(TROPICAL, [0], [0], {"a": [[-1]]}),
        MA(REAL, [1, 0], [1, 0], {"a": [[0, 3], [1 / 3, 0]]}),
        HMM(REAL, [1], [[1]], {"a": [1]}),
    ):
        with pytest.raises(Divergent):
            total_weight(model)


def test_the_radius_is_found_only_when_read(monkeypatch):
    with monkeypatch.context() as patch:
        patch.delattr("automata.algebra.totals.radius.radius_of")
        answer = pickle.loads(pickle.dumps(convergence(example())))
        assert "spectral_radius=<not yet read>, total=Fraction(3, 4)" in repr(answer)
    assert answer.spectral_radius == 0.5
    assert answer == convergence(example())
