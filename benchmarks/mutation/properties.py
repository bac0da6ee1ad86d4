"""For each construction, the test that a user would write with default strategies and laws.

A release that lacks a strategy gets the nearest that its own can make.
"""

import math
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from hypothesis import strategies as st

import automata as library
from automata import BOOLEAN, MA, NATURAL, RATIONAL, TROPICAL, VITERBI, Divergent, laws, strategies
from automata.semirings.base import AnySemiring
from benchmarks.mutation import algorithms
from benchmarks.mutation import constructions as right
from benchmarks.mutation.constructions import Model, Word

Function = Callable[..., Any]
Strategy = st.SearchStrategy[Any]


def models(semiring: AnySemiring, alphabet: str | None = None) -> Strategy:
    return strategies.automata(semiring=semiring, alphabet=alphabet)


def two(semiring: AnySemiring) -> Strategy:
    return st.tuples(models(semiring, "ab"), models(semiring, "ab"))


def pairs(semiring: AnySemiring) -> Strategy:
    if hasattr(strategies, "equivalent_pairs"):
        same = strategies.equivalent_pairs(semiring=semiring)
        return same | strategies.nearly_equivalent_pairs(semiring=semiring) | two(semiring)

    def in_another_basis(model: Model) -> Strategy:
        bases = strategies.invertible_matrices(semiring=semiring, size=model.n_states)
        return bases.map(lambda basis: (model, model.change_basis(basis)))

    return models(semiring).flatmap(in_another_basis) | two(semiring)


def with_word(model: Model) -> Strategy:
    if hasattr(strategies, "words_of"):
        return st.tuples(st.just(model), strategies.words_of(model))
    return st.tuples(st.just(model), strategies.words(alphabet=model.alphabet))


def samples() -> Strategy:
    if hasattr(strategies, "samples"):
        return strategies.samples()
    return st.lists(strategies.words(alphabet="abc"), min_size=1)


def keeps_series(function: Function, model: Model) -> None:
    laws.check_equivalent(function(model), model)


def same_series(reference: Function, function: Function, *arguments: object) -> None:
    laws.check_equivalent(function(*arguments), reference(*arguments))


def same_value(reference: Function, function: Function, *arguments: object) -> None:
    assert function(*arguments) == reference(*arguments)


def trims(function: Function, model: Model) -> None:
    keeps_series(function, model)
    assert function(model).n_states == model.trim().n_states


def stars(function: Function, model: Model) -> None:
    if model(()) == model.semiring.zero:
        same_series(MA.star, function, model)


def removes_epsilon(function: Function, model: Model) -> None:
    arcs = right.graph(model).arcs
    wanted = MA.from_arcs(BOOLEAN, model.initial, model.final, arcs, alphabet="ab", epsilon="e")
    laws.check_equivalent(function(model), wanted)


def minimises(function: Function, model: Model) -> None:
    """Brzozowski's construction gives the size."""
    keeps_series(function, model)
    smallest = right.determinise(right.determinise(model.reverse()).reverse())
    assert function(model).n_states == smallest.n_states


def finds_cheapest(function: Function, model: Model) -> None:
    with suppress(Divergent):
        if (total := library.convergence(model).total) is not None:
            assert math.isclose(function(model), total, abs_tol=1e-9)


def has_no_long_word(model: Model) -> bool:
    size = model.n_states
    chain = [
        (at, label, min(at + 1, size), True) for at in range(size + 1) for label in model.alphabet
    ]
    long = MA.from_arcs(BOOLEAN, {0: True}, {size: True}, chain, alphabet=model.alphabet)
    return bool(model.hadamard(long).trim().n_states == 0)


def decodes(function: Function, model: Model, word: Word) -> None:
    assert math.isclose(
        function(model, word), laws.path_sum(model.map_weights(VITERBI, float), word)
    )


def counts_words(function: Function, words: list[Word]) -> None:
    table = {word: words.count(word) for word in words}
    laws.check_equivalent(function(words, "abc"), MA.from_words(NATURAL, table, alphabet="abc"))


def single(strategy: Strategy) -> Strategy:
    return st.tuples(strategy)


_RATIONALS, _BOOLEANS = single(models(RATIONAL)), single(models(BOOLEAN))
_PFAS = strategies.pfas(semiring=RATIONAL)

# For each test: the construction, a strategy for its arguments, and the check.
TESTS: dict[str, tuple[str, Strategy, Function]] = {
    "trim": ("trim", _RATIONALS, trims),
    "tropical trim": ("trim", single(models(TROPICAL)), keeps_series),
    "reverse": ("reverse", _RATIONALS, partial(same_series, MA.reverse)),
    "concatenate": ("concatenate", two(RATIONAL), partial(same_series, MA.__mul__)),
    "tropical concatenate": ("concatenate", two(TROPICAL), partial(same_series, MA.__mul__)),
    "intersect": ("intersect", two(RATIONAL), partial(same_series, MA.hadamard)),
    "star": ("star", _RATIONALS, stars),
    "epsilon removal": ("without_epsilon", single(models(BOOLEAN, "abe")), removes_epsilon),
    "determinise": ("determinise", _BOOLEANS, keeps_series),
    "minimal DFA": ("minimal_dfa", _BOOLEANS, minimises),
    "merge states": ("merge_alike", _RATIONALS, keeps_series),
    "equivalence": ("are_equivalent", pairs(RATIONAL), partial(same_value, library.equivalent)),
    "Boolean equivalence": (
        "same_language",
        pairs(BOOLEAN),
        partial(same_value, library.equivalent),
    ),
    "zero test": ("is_zero", _RATIONALS, partial(same_value, lambda m: not library.hankel_rank(m))),
    "cheapest path": ("cheapest", single(models(TROPICAL)), finds_cheapest),
    "finiteness": ("is_finite", _BOOLEANS, partial(same_value, has_no_long_word)),
    "expected length": (
        "mean_length",
        single(_PFAS.map(lambda model: model.trim())),
        partial(same_value, library.expected_length),
    ),
    "Viterbi": ("best_path", _PFAS.flatmap(with_word), decodes),
    "prefix tree": ("prefix_tree", single(samples()), counts_words),
    "support": (
        "support",
        _RATIONALS,
        partial(same_series, lambda m: m.map_weights(BOOLEAN, lambda _: True)),
    ),
    "components": ("components", _RATIONALS, partial(same_value, algorithms.components)),
    "Hopcroft": (
        "hopcroft",
        _BOOLEANS,
        partial(same_value, lambda m: right.minimal_dfa(m).n_states),
    ),
    "inclusion": (
        "included",
        pairs(BOOLEAN),
        partial(same_value, lambda a, b: library.equivalent(a + b, b)),
    ),
    "ambiguity": ("is_ambiguous", _BOOLEANS, partial(same_value, algorithms.is_ambiguous)),
    "shortest word": (
        "shortest_length",
        _BOOLEANS,
        partial(same_value, algorithms.shortest_length),
    ),
    "Dijkstra": ("likeliest_path", single(_PFAS), partial(same_value, algorithms.likeliest_path)),
    "lumping": ("lump", _RATIONALS, keeps_series),
    "complement": ("complement", _BOOLEANS, partial(same_series, algorithms.complement)),
    "prefixes": ("prefixes", _BOOLEANS, partial(same_series, algorithms.prefixes)),
    "shuffle": ("shuffle", two(RATIONAL), partial(same_series, algorithms.shuffle)),
    "forward": ("weigh", models(RATIONAL).flatmap(with_word), partial(same_value, laws.path_sum)),
    "longest word": ("longest_length", _BOOLEANS, partial(same_value, algorithms.longest_length)),
    "period": ("period", _RATIONALS, partial(same_value, algorithms.period)),
}
