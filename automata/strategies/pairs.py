"""Strategies for two automata whose relation is known from how they were made.

Neither uses the library's decision procedures, so both can test those, in any semiring.
"""

from collections.abc import Sequence

from automata.alphabet import Alphabet, Label
from automata.models.ma import MA
from automata.semirings.base import Field, Semifield, T
from automata.settings import check_integer
from automata.strategies.drafts import Draft
from automata.strategies.layouts import StoredDrafts
from automata.strategies.shapes import Chooser, Shape, ShapeRequest, add_cancelling, add_useless
from automata.strategies.values import Given, K, chosen_labels, drawn_chooser, st

_MOST_CHANGES = 3


def equivalent_pairs(
    *,
    semiring: Given[K] | None = None,
    alphabet: Sequence[Label] | None = None,
    min_states: int = 0,
    max_states: int | None = None,
    shape: Shape | None = None,
    elements: st.SearchStrategy[object] | None = None,
) -> st.SearchStrategy[tuple[MA[K], MA[K]]]:
    """Two automata that give every word the same weight.

    Each is one model after changes of its own: states split, useless or cancelling states added,
    a change of basis where that is exact, another order of states and another storage. The
    arguments are those of `automata`; `shape` is that of the model before the changes.
    """
    request = ShapeRequest.checked(shape, min_states, max_states, floor=0)

    @st.composite
    def equivalent_pairs(draw: st.DrawFn) -> tuple[MA[K], MA[K]]:
        chooser = drawn_chooser(draw, semiring, elements)
        labels = chosen_labels(chooser, alphabet, least=int(shape is not None and alphabet is None))
        size = request.size(chooser)
        size = max(request.least, min(size, request.largest - 1))
        model = request.draft(chooser, size, len(labels), factored=False)
        sides = [_changed(chooser.shuffled(model), chooser, request.largest) for _ in range(2)]
        return _finished(chooser, labels, sides)

    return equivalent_pairs()


def nearly_equivalent_pairs(
    *,
    semiring: Given[K] | None = None,
    alphabet: Sequence[Label] | None = None,
    min_length: int = 6,
    max_length: int | None = None,
    elements: st.SearchStrategy[object] | None = None,
) -> st.SearchStrategy[tuple[MA[K], MA[K]]]:
    """Two automata that differ, but only on long words.

    They differ on one word alone, or in one arc of a long cycle, or they are two cycles that agree
    for almost as long as models of their sizes can: twice the number of states.

    Args:
        semiring: As for `automata`.
        alphabet: Likewise, but with at least one label.
        min_length: They agree on all shorter words.
        max_length: They differ on a word that is no longer; by default `min_length` plus ten.
        elements: As for `automata`.
    """
    check_integer("min_length", min_length, minimum=0)
    check_integer("max_length", max_length, minimum=min_length, optional=True)
    lengths = range(min_length, 1 + (min_length + 10 if max_length is None else max_length))

    @st.composite
    def nearly_equivalent_pairs(draw: st.DrawFn) -> tuple[MA[K], MA[K]]:
        chooser = drawn_chooser(draw, semiring, elements)
        labels, length = chosen_labels(chooser, alphabet, least=1), chooser.among(lengths)
        kind = chooser.below(4) if length else 0
        if kind == 2 or (kind == 3 and not length % 2):
            sides = _apart_on_one_arc(chooser, len(labels), length)
        elif kind == 3:
            symbol, period = chooser.below(len(labels)), (length + 1) // 2
            sides = [_cycle(chooser, len(labels), symbol, period, spare) for spare in (0, 1)]
        else:
            sides = _apart_on_one_word(chooser, len(labels), length)
        return _finished(chooser, labels, sides[:: chooser.among((1, -1))])

    return nearly_equivalent_pairs()


def _changed(draft: Draft[T], chooser: Chooser[T], most: int) -> Draft[T]:
    """`draft` after a few changes that keep its series."""
    for _ in range(chooser.below(_MOST_CHANGES + 1) if draft.size else 0):
        change, room = chooser.below(5), most - draft.size
        if change < 2 and room and draft.arcs:
            entry = chooser.among(list(draft.arcs))
            draft.split(entry[2], entry)
        elif change == 2 and room:
            add_useless(draft, chooser, 1)
        elif chooser.minus_one is None or not chooser.semiring.exact:
            continue
        elif change == 3 and room > 1:
            add_cancelling(draft, chooser, 2)
        elif (state := chooser.below(draft.size)) != (other := chooser.below(draft.size)):
            draft.shear(state, other, chooser.minus_one)
    return draft


def _cycle(chooser: Chooser[T], n_symbols: int, symbol: int, period: int, spare: int) -> Draft[T]:
    """A cycle of `period + spare` states that first stops after `period - 1` symbols."""
    draft, one = Draft(chooser.semiring, n_symbols), chooser.semiring.one
    for state in range(period + spare):
        draft.add_arc(draft.add_state(), symbol, (state + 1) % (period + spare), one)
    draft.initial[0] = draft.final[period - 1] = one
    return draft


def _apart_on_one_arc(chooser: Chooser[T], n_symbols: int, length: int) -> list[Draft[T]]:
    """A cycle that stops where it starts, and the same with one label or one weight changed."""
    cycle, semiring = Draft(chooser.semiring, n_symbols), chooser.semiring
    for state in range(length):
        symbol = chooser.below(n_symbols)
        cycle.add_arc(cycle.add_state(), symbol, (state + 1) % length, semiring.one)
    cycle.initial[0] = cycle.final[0] = semiring.one
    changed = cycle.reordered(range(length))
    source, symbol, target = place = chooser.among(list(cycle.arcs))
    del changed.arcs[place]
    if n_symbols > 1 and chooser.below(2):
        changed.add_arc(source, symbol + 1, target, semiring.one)
    elif (weight := chooser.weight()) != semiring.one:
        changed.add_arc(*place, weight)
    return [cycle, changed]


def _apart_on_one_word(chooser: Chooser[T], n_symbols: int, length: int) -> list[Draft[T]]:
    """A model, and the same with one path unrolled and the final weight at its end changed."""
    semiring = chooser.semiring
    # Unless sums can be undone exactly, a word's other paths could hide the change.
    subtracts = isinstance(semiring, Field) and semiring.exact
    request = ShapeRequest(None if subtracts else "deterministic", 1, 6)
    model = request.draft(chooser, request.size(chooser), n_symbols, factored=False)
    starts = [state for state, weight in enumerate(model.initial) if weight != semiring.zero]
    path, symbols = starts[:1] or [0], []
    for _ in range(length):
        if not model.leaving(path[-1]):
            model.add_arc(
                path[-1], chooser.below(n_symbols), chooser.below(model.size), semiring.one
            )
        _, symbol, target = place = chooser.among(model.leaving(path[-1]))
        # A product of other weights could be zero, or a very long formula.
        if semiring.symbolic or not isinstance(semiring, Semifield):
            model.arcs[place] = semiring.one
        path.append(target)
        symbols.append(symbol)
    model.initial[path[0]] = semiring.one
    unrolled = model.reordered(range(model.size))
    copy = unrolled.split(path[0], None)
    for symbol, state in zip(symbols, path[1:], strict=True):
        copy = unrolled.split(state, (copy, symbol, state))
    unrolled.final[copy] = semiring.one if unrolled.final[copy] == semiring.zero else semiring.zero
    if subtracts and chooser.minus_one is not None:  # so that the arcs alone do not give it away
        for _ in range(chooser.below(3)):
            state, other = copy - chooser.below(length + 1), chooser.below(model.size)
            unrolled.shear(state, other, chooser.minus_one)
    return [model, unrolled]


def _finished(chooser: Chooser[T], labels: Alphabet, sides: list[Draft[T]]) -> tuple[MA[K], MA[K]]:
    left, right = (
        StoredDrafts([chooser.shuffled(side)], [chooser.among(("dense", "sparse"))]).parts(labels)
        for side in sides
    )
    return MA.from_operators(*left), MA.from_operators(*right)
