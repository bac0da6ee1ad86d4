from fractions import Fraction as F

import numpy as np
import pytest
import sympy
from hypothesis import given
from hypothesis import strategies as st

from automata import (
    HMM,
    LOG,
    MA,
    NATURAL,
    PFA,
    RATIONAL,
    REAL,
    Divergent,
    InvalidModel,
    Process,
    equivalent,
    expected_counts,
    expected_length,
    from_prefix_series,
    from_substring_series,
    from_suffix_series,
    hankel_block,
    length_distribution,
    prefix_series,
    stationary_distribution,
    substring_series,
    suffix_series,
)
from automata.strategies import automata, hmms, invertible_matrices, pfas, processes, words
from tests.support.algebra import FIELDS, SYMBOLIC, all_words, each, example, p, q

tables = st.dictionaries(words(max_size=4), st.integers(1, 5), min_size=1, max_size=5)


@each([NATURAL, RATIONAL, REAL])
@given(table=tables, part=words(max_size=2))
def test_derived_series_count_occurrences(semiring, table, part):
    model, size = MA.from_words(semiring, table, alphabet="ab"), len(part)
    places = {
        prefix_series: lambda word: [0],
        suffix_series: lambda word: [max(0, len(word) - size)],
        substring_series: lambda word: range(len(word) + 1),
    }
    for series, starts in places.items():
        expected = sum(n for w, n in table.items() for i in starts(w) if w[i : i + size] == part)
        assert series(model)(part) == pytest.approx(expected)


@each(FIELDS)
@given(data=st.data())
def test_derived_series_convert_back(semiring, data):
    model = data.draw(pfas(semiring=semiring, max_states=2))
    basis = data.draw(invertible_matrices(semiring=RATIONAL, size=model.n_states))
    model = model.change_basis(basis)
    assert equivalent(from_prefix_series(prefix_series(model)), model)
    assert equivalent(from_suffix_series(suffix_series(model)), model)
    assert equivalent(from_substring_series(substring_series(model)), model)


@each(FIELDS)
def test_a_divergent_part_matters_unless_it_cancels(semiring):
    growing, model = MA(semiring, [1], [1], {"a": [[2]]}), example().over(semiring)
    with pytest.raises(Divergent):
        prefix_series(model + growing)
    assert equivalent(substring_series(model + growing - growing), substring_series(model))
    assert float(expected_length(model + growing - growing)) == pytest.approx(2.5)


@given(automata(alphabet="ab", max_states=2))
def test_a_hankel_block_holds_the_weights_of_joined_words(model):
    prefixes, suffixes = all_words("ab", 1), ["ab", "", "b"]
    block = hankel_block(model, prefixes, suffixes).ravel().tolist()
    expected = [model(u + tuple(v)) for u in prefixes for v in suffixes]
    assert block == (expected if model.semiring.exact else pytest.approx(expected))


@each([RATIONAL, REAL, LOG])
@given(table=tables)
def test_expectations_are_averages_over_words(semiring, table):
    model, total = MA.from_words(RATIONAL, table, alphabet="ab").over(semiring), sum(table.values())

    def mean(measure):
        exact = F(sum(measure(word) * n for word, n in table.items()), total)
        return exact if semiring.exact else pytest.approx(float(exact))

    assert expected_length(model) == mean(len)
    assert expected_counts(model) == {x: mean(lambda word, x=x: word.count(x)) for x in "ab"}
    lengths = [mean(lambda word, n=n: len(word) == n) for n in range(6)]
    assert length_distribution(model, 5).tolist() == lengths


def test_a_geometric_length_as_a_formula():
    model = PFA(SYMBOLIC, [1], [1 - p], {"a": [[p]]})
    assert sympy.simplify(expected_length(model) - p / (1 - p)) == 0


def test_what_has_no_average_is_refused():
    with pytest.raises(Divergent, match="never stops"):
        expected_length(HMM(REAL, [1], [[1]], {"a": [1]}))
    with pytest.raises(InvalidModel, match="total weight is zero"):
        expected_length(example() - example())
    with pytest.raises(InvalidModel, match="only a process"):
        stationary_distribution(example())


@given(hmms(semiring=RATIONAL) | processes(semiring=RATIONAL))
def test_the_stationary_distribution_is_the_long_run_average(process):
    moves = process.operators.dense().sum(axis=0)
    shares = stationary_distribution(process)
    assert (shares @ moves).tolist() == shares.tolist()
    lazy = (np.eye(process.n_states) + moves.astype(float)) / 2
    limit = process.initial.astype(float) @ np.linalg.matrix_power(lazy, 2**16)
    for semiring in (RATIONAL, REAL, LOG):
        found = stationary_distribution(process.over(semiring)).astype(float)
        assert found == pytest.approx(limit, abs=1e-9)


def test_a_stationary_distribution_as_a_formula():
    chain = HMM(SYMBOLIC, [1, 0], [[1 - p, p], [q, 1 - q]], {"a": [1, 1]})
    assert stationary_distribution(chain).tolist() == [q / (p + q), p / (p + q)]


def test_rare_states_keep_their_digits():
    moves = np.diag(np.full(99, 0.9), 1) + np.diag(np.full(99, 0.1), -1)
    moves[0, 0], moves[-1, -1] = 0.1, 0.9
    expected = 9.0 ** np.arange(100)
    shares = stationary_distribution(Process(REAL, np.eye(100)[0], {"a": moves}))
    assert shares == pytest.approx(expected / expected.sum(), rel=1e-9, abs=0)


def test_the_hankel_block_of_a_model_with_no_states_is_zero():
    words = all_words("ab", 3)
    assert not hankel_block(MA(RATIONAL, [], [], {"a": [], "b": []}), words, words).any()
