"""Models that are almost something else: almost equal, almost factored, almost too large."""

from fractions import Fraction as F

import numpy as np
import pytest

from automata import (
    BOOLEAN,
    FMA,
    LOG,
    MA,
    NONNEGATIVE,
    PFA,
    RATIONAL,
    REAL,
    TROPICAL,
    UNKNOWN,
    VITERBI,
    InvalidModel,
    InvalidSetting,
    LimitExceeded,
    SemiringError,
    convergence,
    counterexample,
    equivalent,
    expected_length,
    length_distribution,
    minimise,
    mixture,
    prefix_series,
    reduce,
    renormalise,
    to_fma,
)
from automata.algebra.equivalence import exact as exact_span
from automata.algebra.equivalence import span
from automata.algebra.equivalence.floating import arnoldi as float_span
from automata.algebra.equivalence.floating import decision, word_search
from automata.graphs import elimination, shortest_distance
from tests.support.algebra import all_words, each, example, gaussian, with_entry

WORDS = all_words("ab", 3)


@pytest.fixture(params=["span", "screened", "product"])
def search(request, monkeypatch):
    if request.param == "screened":
        monkeypatch.setattr(word_search, "_MAX_UNSCREENED_CELLS", 0)
    if request.param == "product":
        monkeypatch.setattr(decision, "MAX_DENSE_STATES", 0)


@each([REAL, NONNEGATIVE, LOG])
@pytest.mark.parametrize("word", ["", "b", "ab"])
def test_the_tolerance_is_relative_to_the_larger_weight(search, semiring, word):
    table = {"": 3e5, "b": 2e-7, "ab": 1.0}
    left, right = (
        MA.from_words(REAL, table | {word: table[word] * factor}).over(semiring)
        for factor in (1, 0.9)
    )
    for pair in [(left, right), (right, left)]:
        assert equivalent(*pair, tolerance=0.101)
        assert counterexample(*pair, tolerance=0.099) == tuple(word)


@each([REAL, LOG])
def test_a_word_that_only_one_model_reads_is_found_from_either_side(search, semiring):
    left = MA.from_words(REAL, {"a": 2, "bb": 3}).over(semiring)
    right = MA.from_words(REAL, {"a": 2}).over(semiring)
    assert counterexample(left, right) == counterexample(right, left) == ("b", "b")
    assert counterexample(right, MA.from_words(semiring, {})) == ("a",)


def test_a_faint_part_is_found_at_the_length_where_it_shows():
    plain = MA(NONNEGATIVE, [1], [1], {"a": [[0.5]]})
    word = counterexample(plain, plain + MA(NONNEGATIVE, [1e-30], [1], {"a": [[0.9]]}))
    assert len(word) == next(n for n in range(1, 200) if 1e-30 * 1.8**n > 1e-9 * n)


def test_a_divergent_state_that_is_never_reached_has_no_effect():
    model = MA(NONNEGATIVE, [1, 0], [1, 1], {"a": np.diag([0.5, 2])})
    assert prefix_series(model)("a") == pytest.approx(1)


def test_a_probability_rounded_above_one_is_one():
    model = PFA(NONNEGATIVE, [1, 0], [0, 1 + 5e-8], {"a": [[0, 1 + 5e-8], [0, 0]]})
    assert model.log_prob(["a"]).tolist() == [0]
    assert model.surprisal(["a"])[0].tolist() == [0, 0]


def test_rounding_in_a_large_log_is_no_difference():
    left = MA(LOG, [-1e9 + 0.1], [0.3], {"a": [[-1.0]]})
    right = MA(LOG, [np.nextafter(-1e9 + 0.4, 0)], [0.0], {"a": [[-1.0]]})
    assert equivalent(left, right)
    assert not equivalent(left, 1e-4 * right)


def test_weights_that_nearly_cancel_are_allowed_their_rounding():
    model, large = gaussian(2, "ab"), 1e9 * gaussian(2, "ab", seed=1)
    assert equivalent(model, model + large - large.change_basis([[1, 0.3], [0.7, 2]]))
    assert not equivalent(1.1 * model, model + large - large)


@each([REAL, NONNEGATIVE, LOG])
@pytest.mark.parametrize(("change", "states"), [(0, 2), (1e-11, 4), (0.5, 4)])
@pytest.mark.parametrize("small", [0.5, 1e-30])
def test_matrices_that_almost_factor_are_split(semiring, change, states, small):
    emissions = {"a": [0.3, 0.2], "b": [0.1, 0.7]}
    model = FMA(REAL, [1, 2], [[0.4, small], [0.3, 0.7]], emissions, [3, 1])
    model = with_entry(model, "b", (0, 1), lambda weight: weight * (1 + change)).over(semiring)
    factored = to_fma(model)
    assert factored.n_states == states
    np.testing.assert_allclose(factored.weights(WORDS), model.weights(WORDS), 1e-12, 1e-14)


def test_signs_are_refused_only_if_an_arc_keeps_them():
    cancelling = FMA(RATIONAL, [1], [[-1]], {"a": [F(-1, 4)]}, [1])
    assert type(renormalise(cancelling)) is PFA
    assert renormalise(cancelling)("a") == F(3, 16)
    with pytest.raises(InvalidModel, match=r"distribution\(\)"):
        renormalise(FMA(RATIONAL, [1], [[-1]], {"a": [F(1, 4)]}, [1]))


@pytest.mark.parametrize(("start", "stop"), [(1e300, 1e100), (1e-200, 1e-200), (1e-300, 1e308)])
def test_a_total_or_a_mass_beyond_floats_is_divided_out(start, stop):
    model = renormalise(MA(NONNEGATIVE, [start], [stop], {"a": [[0.75]]}))
    assert model("a") == pytest.approx(3 / 16)


@pytest.mark.parametrize(("start", "stop"), [(1e-170, 1e170), (1e170, 1e-170), (1e-90, 1e-90)])
def test_reducing_does_not_depend_on_where_the_scale_sits(start, stop):
    model = gaussian(3, "ab", scale=0.4)
    expected, found = reduce(model, 2), reduce(start * model * stop, 2)
    scale = start * stop
    np.testing.assert_allclose(found.singular_values / scale, expected.singular_values)
    np.testing.assert_allclose(found.model.weights(WORDS) / scale, expected.model.weights(WORDS))
    assert found.error / scale == pytest.approx(expected.error)


def test_averages_and_shares_are_plain_numbers_over_logs():
    short, long = (MA.from_words(LOG, {word: 0}) for word in ("a", "aba"))
    mixed = mixture([short, long], [3, 1])
    assert mixed("a") == pytest.approx(np.log(0.75))
    assert expected_length(mixed) == pytest.approx(1.5)
    np.testing.assert_allclose(length_distribution(mixed, 3), [0, 0.75, 0, 0.25])


def test_a_pfa_may_have_a_trap_that_it_never_reaches():
    model = PFA(NONNEGATIVE, [1, 0], [0.25, 0], {"a": [[0.75, 0], [0, 1]]})
    assert expected_length(model) == pytest.approx(3)
    assert length_distribution(model, 0).tolist() == [0.25]
    with pytest.raises(LimitExceeded):
        length_distribution(model, 10**12)


@each([RATIONAL, REAL])
def test_a_minimal_model_keeps_its_own_weights(semiring):
    model = example().change_basis([[2, 1], [1, 3]]).over(semiring)
    assert all(map(np.array_equal, minimise(model).parts.stored(), model.parts.stored()))


@pytest.mark.parametrize("call", [minimise, lambda m, **given: equivalent(m, m, **given)])
@pytest.mark.parametrize("tolerance", [-1e-9, 1.5])
def test_a_tolerance_is_a_share(call, tolerance):
    with pytest.raises(InvalidSetting, match="tolerance"):
        call(example(), tolerance=tolerance)


@each([RATIONAL, REAL])
def test_a_basis_past_the_limit_is_refused(semiring, monkeypatch):
    for module in (span, float_span):
        monkeypatch.setattr(module, "MAX_BASIS_CELLS", 50)
    with pytest.raises(LimitExceeded, match="weights in a basis"):
        minimise(MA.from_words(semiring, {"a" * 9: 1}))


def test_an_exact_chain_needs_no_dense_basis(monkeypatch):
    monkeypatch.setattr(span, "MAX_BASIS_CELLS", 0)
    size = 2 * exact_span._MAX_DENSE_STATES
    assert minimise(MA.from_words(RATIONAL, {"a" * size: 1, "b" * size: 2})).n_states == 2 * size


def test_the_search_for_a_best_path_has_a_limit(monkeypatch):
    monkeypatch.setattr(elimination, "MAX_PRODUCTS", 0)
    monkeypatch.setattr(type(TROPICAL), "exact", True)  # as a semiring of one's own may be
    ring = MA.from_arcs(TROPICAL, {1: 0}, {0: 0}, [(q, "a", (q + 1) % 9, 1) for q in range(9)])
    assert convergence(ring).total == 8
    monkeypatch.setattr(shortest_distance, "MAX_RELAXATIONS", 20)
    with pytest.raises(LimitExceeded, match="visits to arcs"):
        convergence(ring)


@pytest.mark.parametrize("semiring", [TROPICAL, VITERBI, BOOLEAN], ids=str)
@pytest.mark.parametrize("transposed", [False, True])
def test_deep_best_paths_are_those_that_sweeps_find(semiring, transposed, monkeypatch):
    random = np.random.default_rng(0)
    ends, shares = random.integers(30, size=(50, 2)).tolist(), random.random(50).tolist()
    arcs = [(s, "a", t, semiring.boolean or w) for (s, t), w in zip(ends, shares, strict=True)]
    model = MA.from_arcs(semiring, {0: semiring.one}, {29: semiring.one, 3: semiring.one}, arcs)
    solver = shortest_distance.BellmanFordSolver(model.operators)
    swept = solver.solve(model.final, transposed=transposed)
    assert semiring.nonzero(swept).sum() > 2
    monkeypatch.setattr(shortest_distance, "_VISITS_BEFORE_DIJKSTRA", 0)
    assert np.allclose(solver.solve(model.final, transposed=transposed), swept, rtol=1e-13, atol=0)


def test_a_cycle_whose_costs_cancel_but_for_rounding_has_a_total():
    arcs = [(0, "a", 1, -0.1), (1, "a", 2, -0.2), (2, "a", 0, 0.3)]
    assert convergence(MA.from_arcs(TROPICAL, {0: 0}, {0: 0}, arcs)).total == 0


def test_signs_on_different_arcs_may_cancel(search):
    def chain(first, second, last):
        return MA.from_arcs(REAL, {0: first}, {2: last}, [(0, "a", 1, second), (1, "b", 2, -1)])

    assert equivalent(chain(-1, 1, -1), chain(1, 1, 1))
    assert counterexample(chain(1, -1, 1), chain(1, 1, 1)) == ("a", "b")


def test_only_deterministic_models_are_searched_as_a_product(search):
    single = MA.from_words(REAL, {"a": 1})
    for pair in [(single, single + single), (single + single, single)]:
        assert counterexample(*pair) == ("a",)


def test_a_mixture_gives_no_part_a_label_that_it_lacks():
    anything = PFA(RATIONAL, [1], [F(1, 2)], {UNKNOWN: [[F(1, 2)]]})
    mixed = mixture([anything, MA.from_words(RATIONAL, {"z": 3})])
    assert (type(mixed), mixed("z")) == (MA, F(3, 2))


def test_a_weight_or_a_total_that_overflows_is_refused():
    model = MA(NONNEGATIVE, [1e200], [1e200], {"a": [[0.5]]})
    with pytest.raises(LimitExceeded, match="too large for a float"):
        convergence(model)
    with pytest.raises(SemiringError, match="index 0 overflows"):
        model("a")


def test_a_signed_total_that_overflows_is_refused_and_a_verdict_does_not_overflow():
    def model(loop):
        return MA(REAL, [1e200, -1e200], [1e200, 1e200], {"a": np.diag([0.5, loop])})

    with pytest.raises(LimitExceeded, match=r"too large for a float; use over\(RATIONAL"):
        convergence(model(0.25))
    assert not convergence(model(2))


def test_a_deep_path_may_underflow_where_the_best_does_not():
    arcs = [(0, "b", 1200, 0.25), *((q, "a", q + 1, 0.25) for q in range(1200))]
    assert convergence(MA.from_arcs(VITERBI, {0: 1}, {1200: 1}, arcs)).total == 0.25
