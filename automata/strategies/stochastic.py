"""Strategies for the four stochastic classes. Their weights are drawn as exact fractions."""

from collections.abc import Sequence
from fractions import Fraction
from typing import Any, TypeVar

import numpy as np

from automata.alphabet import Label
from automata.arrays import Weights
from automata.errors import SemiringError
from automata.models.fma import FMA
from automata.models.ma import MA, AnyModel
from automata.models.stochastic import HMM, PFA, Process, StoppingHMM
from automata.semirings.base import AnySemiring, Ordered, P, entrywise
from automata.semirings.exact import RATIONAL
from automata.semirings.maps import convert
from automata.storage.base import Storage
from automata.storage.dense import Dense
from automata.storage.factored import Factored
from automata.strategies.values import (
    Given,
    drawn_labels,
    drawn_semiring,
    semirings,
    st,
    state_counts,
)

M = TypeVar("M", bound=AnyModel)

_COUNTS = st.sampled_from([0, 1, 0, 2, 3, 5])


def pfas(
    *,
    semiring: Given[P] | None = None,
    alphabet: Sequence[Label] | None = None,
    min_states: int = 1,
    max_states: int = 4,
) -> st.SearchStrategy[PFA[P]]:
    """Distributions over whole words, in a semiring that can hold probabilities."""
    return _stochastic(PFA, semiring, alphabet, min_states, max_states)


def stopping_hmms(
    *,
    semiring: Given[P] | None = None,
    alphabet: Sequence[Label] | None = None,
    min_states: int = 1,
    max_states: int = 4,
) -> st.SearchStrategy[StoppingHMM[P]]:
    """Factored distributions over whole words."""
    return _stochastic(StoppingHMM, semiring, alphabet, min_states, max_states)


def processes(
    *,
    semiring: Given[P] | None = None,
    alphabet: Sequence[Label] | None = None,
    min_states: int = 1,
    max_states: int = 4,
) -> st.SearchStrategy[Process[P]]:
    """Distributions over the words of each length."""
    return _stochastic(Process, semiring, alphabet, min_states, max_states)


def hmms(
    *,
    semiring: Given[P] | None = None,
    alphabet: Sequence[Label] | None = None,
    min_states: int = 1,
    max_states: int = 4,
) -> st.SearchStrategy[HMM[P]]:
    """Hidden Markov models."""
    return _stochastic(HMM, semiring, alphabet, min_states, max_states)


def _stochastic(
    family: type[M],
    semiring: Given[AnySemiring] | None,
    alphabet: Sequence[Label] | None,
    min_states: int,
    max_states: int,
) -> st.SearchStrategy[M]:
    stops, sizes = issubclass(family, PFA), state_counts(min_states, max_states, least=1)

    @st.composite
    def built(draw: st.DrawFn) -> M:
        chosen = drawn_semiring(draw, semirings(kind=Ordered) if semiring is None else semiring)
        if not isinstance(chosen, Ordered):
            raise SemiringError(f"{chosen} cannot hold probabilities")
        labels, size = drawn_labels(draw, alphabet, least=0 if stops else 1), draw(sizes)
        initial = _shares(_counts(draw, 1, size))[0]
        width = len(labels) * (1 if issubclass(family, FMA) else size)
        rows = _counts(draw, size, stops + width)
        moves = _counts(draw, size, size) if issubclass(family, FMA) else None
        for state in range(size if stops else 0):
            # A state stops, or leads to the one before it, so that every state can stop.
            if not (state and width):
                rows[state, 0] += 1
            elif moves is None:
                rows[state, state] += not rows[state, 0]
            elif not rows[state, 0]:
                moves[state, state - 1] += 1
        rows = _shares(rows)
        final = rows[:, 0] if stops else RATIONAL.full(size, RATIONAL.one)
        operators: Storage
        if moves is None:
            by_symbol = rows[:, int(stops) :].reshape(size, len(labels), size).transpose(1, 0, 2)
            operators = Dense(RATIONAL, by_symbol.copy())
        else:
            operators = Factored(RATIONAL, rows[:, int(stops) :].T.copy(), _shares(moves))
        exact = MA[Any].from_operators(labels, initial, operators, final.copy()).parts
        return family.from_operators(*exact.mapped(chosen, lambda w: convert(w, RATIONAL, chosen)))

    return built()


def _counts(draw: st.DrawFn, rows: int, columns: int) -> Weights:
    return np.array([draw(_COUNTS) for _ in range(rows * columns)]).reshape(rows, columns)


def _shares(counts: Weights) -> Weights:
    """Each row over its sum, exactly. A row of zeros puts everything on its first entry."""
    counts[:, 0] += ~counts.any(axis=1)
    return np.asarray(entrywise(Fraction, counts) / entrywise(int, counts.sum(axis=1))[:, None])
