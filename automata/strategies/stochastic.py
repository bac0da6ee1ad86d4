"""Strategies for the four stochastic classes. Their weights are drawn as exact fractions."""

from collections.abc import Sequence
from fractions import Fraction
from functools import reduce
from typing import TypeVar

import numpy as np

from automata.alphabet import Label
from automata.arrays import Weights
from automata.errors import InvalidSetting, SemiringError
from automata.graphs.reachability import reachable
from automata.models.ma import AnyModel
from automata.models.stochastic import HMM, PFA, Process, StoppingHMM
from automata.semirings.base import AnyOrdered, AnySemiring, Ordered, Semiring, entrywise
from automata.semirings.exact import RATIONAL
from automata.semirings.maps import convert
from automata.strategies.drafts import Draft
from automata.strategies.layouts import StorageName, check_storage, laid_out
from automata.strategies.shapes import Chooser, Shape, ShapeRequest
from automata.strategies.values import (
    RANDOMS,
    Given,
    P,
    chosen_labels,
    drawn_semiring,
    semirings,
    st,
)

M = TypeVar("M", bound=AnyModel)

_ONE = Fraction(1)
_COUNTS = [Fraction(count) for count in (1, 2, 3, 5)]


def pfas(
    *,
    semiring: Given[P] | None = None,
    alphabet: Sequence[Label] | None = None,
    min_states: int = 1,
    max_states: int | None = None,
    shape: Shape | None = None,
    storage: StorageName | None = None,
) -> st.SearchStrategy[PFA[P]]:
    """Distributions over whole words, in a semiring that can hold probabilities.

    See `automata` for the arguments. Probabilities cannot cancel, and no state is a dead end.
    """
    return _stochastic(PFA, semiring, alphabet, min_states, max_states, shape, storage)


def stopping_hmms(
    *,
    semiring: Given[P] | None = None,
    alphabet: Sequence[Label] | None = None,
    min_states: int = 1,
    max_states: int | None = None,
    shape: Shape | None = None,
) -> st.SearchStrategy[StoppingHMM[P]]:
    """Factored distributions over whole words."""
    return _stochastic(StoppingHMM, semiring, alphabet, min_states, max_states, shape, "factored")


def processes(
    *,
    semiring: Given[P] | None = None,
    alphabet: Sequence[Label] | None = None,
    min_states: int = 1,
    max_states: int | None = None,
    shape: Shape | None = None,
    storage: StorageName | None = None,
) -> st.SearchStrategy[Process[P]]:
    """Distributions over the words of each length."""
    return _stochastic(Process, semiring, alphabet, min_states, max_states, shape, storage)


def hmms(
    *,
    semiring: Given[P] | None = None,
    alphabet: Sequence[Label] | None = None,
    min_states: int = 1,
    max_states: int | None = None,
    shape: Shape | None = None,
) -> st.SearchStrategy[HMM[P]]:
    """Hidden Markov models."""
    return _stochastic(HMM, semiring, alphabet, min_states, max_states, shape, "factored")


def _stochastic(
    family: type[M],
    semiring: Given[AnySemiring] | None,
    alphabet: Sequence[Label] | None,
    min_states: int,
    max_states: int | None,
    shape: Shape | None,
    storage: StorageName | None,
) -> st.SearchStrategy[M]:
    stops, request = (
        issubclass(family, PFA),
        ShapeRequest.checked(shape, min_states, max_states, floor=1),
    )
    check_storage(storage)
    if shape == "cancelling":
        raise InvalidSetting("probabilities cannot cancel; ask automata() for that shape")
    if isinstance(semiring, Semiring):
        _ordered(semiring)
    least = int(not stops or (shape is not None and alphabet is None))

    @st.composite
    def distributions(draw: st.DrawFn) -> M:
        chosen = _ordered(
            drawn_semiring(draw, semirings(kind=Ordered) if semiring is None else semiring)
        )
        chooser = Chooser(RATIONAL, draw(RANDOMS), _COUNTS, dead_ends=False)
        labels = chosen_labels(chooser, alphabet, least=least)
        layout = laid_out(chooser, request, len(labels), storage)
        drafts = [draft for draft in layout.drafts if draft.size]
        if not any(any(draft.initial) for draft in drafts):
            drafts[0].initial[0] = _ONE
        total = sum(sum(draft.initial) for draft in drafts)
        for draft in drafts:
            draft.initial = [count / total for count in draft.initial]
            _normalise(draft, stops=stops)
        exact = layout.parts(labels)
        return family.from_operators(*exact.mapped(chosen, lambda w: _converted(w, chosen)))

    return distributions()


def _ordered(semiring: AnySemiring) -> AnyOrdered:
    if not isinstance(semiring, Ordered):
        raise SemiringError(f"{semiring} cannot hold probabilities")
    return semiring


def _normalise(draft: Draft[Fraction], *, stops: bool) -> None:
    """Give each state a way on or a way to stop, and divide its counts by their sum."""
    for state, emitted in enumerate(draft.emissions):
        if not draft.leaving(state) and (draft.factored or not stops):
            draft.add_arc(state, 0, state, _ONE)
            if stops:  # the loop only completes the transition matrix
                emitted[:] = [RATIONAL.zero] * len(emitted)
        if emitted and not (stops or any(emitted)):
            emitted[0] = _ONE
    if stops:
        _let_stop(draft)
    for state, emitted in enumerate(draft.emissions):
        places, stop = draft.leaving(state), draft.final[state] * stops
        moves = sum(draft.arcs[place] for place in places)
        total = stop + (sum(emitted) if draft.factored else moves)
        for place in places:
            draft.arcs[place] /= moves if draft.factored else total
        emitted[:] = [count / total for count in emitted]
        draft.final[state] = stop / total if stops else _ONE


def _let_stop(draft: Draft[Fraction]) -> None:
    """Make final, from the last on, each state that could not reach a final one."""
    links = [(s, t) for s, _, t in draft.arcs if not draft.factored or any(draft.emissions[s])]
    sources, targets = np.array(links, np.int64).reshape(-1, 2).T
    while not (fine := reachable(np.array(draft.final, np.bool_), targets, sources)).all():
        draft.final[np.flatnonzero(~fine)[-1]] = _ONE


def _converted(fractions: Weights, semiring: AnyOrdered) -> Weights:
    """Probabilities as weights. With no scale to convert by, each is a ratio of sums of ones."""
    if semiring.numeric:
        return convert(fractions, RATIONAL, semiring)

    def counted(count: int) -> object:
        return reduce(semiring.add, [semiring.one] * count, semiring.zero)

    above = entrywise(lambda share: counted(share.numerator), fractions, semiring.dtype)
    below = entrywise(lambda share: counted(share.denominator), fractions, semiring.dtype)
    return semiring.divide(above, below)
