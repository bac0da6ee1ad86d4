"""Epsilon removal: one arc for each path that takes any number of epsilon arcs and then another.

Defined when the useful epsilon cycles have a finite sum (Mohri, 2002). Costs one elimination among
the states that epsilon arcs join, and is linear in the size of the result. Unlike `relabel`, it
keeps every state, stays linear on a chain of epsilon arcs, and needs no compiler.
"""

from itertools import chain
from typing import TYPE_CHECKING, cast

import numpy as np

from automata.arrays import Flags, Indices, Weights
from automata.errors import Divergent
from automata.graphs.elimination import Elimination, FieldElimination, Row, Rows, elimination_for
from automata.graphs.exits import component_exits, exits_of, exits_without
from automata.graphs.reachability import components
from automata.limits import check_limit
from automata.semirings.base import AnyField, AnySemiring
from automata.semirings.wide import narrowed, widened
from automata.storage.base import Arcs, Storage
from automata.storage.sparse import Sparse, joined, matches

if TYPE_CHECKING:
    from automata.semirings.symbols import SymbolicRatios

MAX_COPIED_ARCS = 30_000_000

_REFUTED_STATES = 8  # on common cycles; more are not tested for diverging at all values
_STOP = -1  # the column of the final weights; each lower one stands for all the arcs of a state


class _FloatElimination(Elimination):
    """Solves each component by GTH elimination, given its states' `exits`."""

    def __init__(self, semiring: AnySemiring, exits: Weights) -> None:
        super().__init__(semiring)
        self._exits = exits

    def solve_component(
        self, cycles: dict[int, Row], rows: Rows, wanted: set[int] | None = None
    ) -> None:
        self.solve_dense(cycles, rows)

    def star_times(self, states: list[int], cycles: Arcs, right: Weights) -> Weights:
        from automata.graphs.float_system import solve_component

        semiring = self.semiring
        if semiring.negative(cycles.weights).any():
            return super().star_times(states, cycles, right)
        links = cycles._replace(weights=widened(cycles.weights, semiring))
        solved = solve_component(links, self._exits[states], widened(right, semiring))
        return narrowed(solved, semiring)


class _SymbolicElimination(FieldElimination):
    """Refuses a component whose formulas would hold for no values of the symbols."""

    def solve_component(
        self, cycles: dict[int, Row], rows: Rows, wanted: set[int] | None = None
    ) -> None:
        field, arcs, size = cast("SymbolicRatios", self.semiring), self._arcs(cycles), len(cycles)
        self.pivots_are_positive = True
        super().solve_component(cycles, rows, wanted)
        converges = self.pivots_are_positive and all(map(field.is_positive, arcs.weights))
        if not converges and size <= _REFUTED_STATES:
            matrix = field.zeros((size, size))
            matrix[arcs.sources, arcs.targets] = arcs.weights
            if field.never_has_star(matrix):
                raise Divergent("its sum diverges, whatever the symbols are")


def remove_epsilon(whole: Sparse, final: Weights, followed: Flags) -> tuple[Arcs, Weights]:
    """The arcs and final weights once the arcs of the last symbol, epsilon, are removed.

    Only epsilon arcs between the states that `followed` marks count.
    """
    semiring, arcs, size = whole.semiring, whole.arcs(), whole.n_states
    epsilon = arcs.symbols == whole.n_symbols - 1
    linking = epsilon & followed[arcs.sources] & followed[arcs.targets]
    states = np.union1d(arcs.sources[linking], arcs.targets[linking])
    if not len(states):
        return arcs.take(~epsilon), final
    places = np.full(size, -1)
    places[states] = np.arange(len(states))
    links, linked = arcs.take(linking), np.zeros(size, np.bool_)
    linked[links.sources] = True
    own, rest = (arcs.take(~epsilon & (linked[arcs.sources] == side)) for side in (True, False))
    links = links._replace(sources=places[links.sources], targets=places[links.targets])
    elimination = elimination_for(semiring)
    if semiring.sums_floats:
        elimination = _FloatElimination(semiring, _exits(whole, final, linking, links, states))
    elif isinstance(elimination, FieldElimination) and semiring.symbolic:
        elimination = _SymbolicElimination(cast(AnyField, semiring), converges=False)
    stops = states[semiring.nonzero(final[states])]
    # A closure leads each word's end back to a state of many arcs, so those are copied afterwards.
    ends = states[np.bincount(rest.sources, minlength=size)[states] > 0]
    sources = places[np.concatenate([own.sources, stops, ends])]
    columns = np.concatenate(
        [own.symbols * size + own.targets, 0 * stops + _STOP, _STOP - 1 - ends]
    )
    weights = np.concatenate([own.weights, final[stops], semiring.full(len(ends), semiring.one)])
    weights = elimination.lift(weights)
    rows: list[Row] = [{} for _ in states]
    for source, column, weight in zip(
        sources.tolist(), columns.tolist(), weights.tolist(), strict=True
    ):
        rows[source][column] = weight
    try:
        elimination.solve(links._replace(weights=elimination.lift(links.weights)), rows)
    except Divergent as error:
        raise type(error)(f"a cycle of epsilon arcs has no total weight: {error}") from error
    sources = np.repeat(states, list(map(len, rows)))
    columns = np.fromiter(chain.from_iterable(rows), np.int64)
    values = chain.from_iterable(row.values() for row in rows)
    weights = elimination.lower(np.fromiter(values, semiring.dtype))
    closed = Arcs(sources, columns // size, columns % size, weights)
    final, stopping = final.copy(), columns == _STOP
    final[sources[stopping]] = weights[stopping]
    reaching = closed._replace(targets=_STOP - 1 - columns).take(
        (columns < _STOP) & linked[sources]
    )
    return joined([rest, closed.take(columns >= 0), _followed_by(reaching, rest, whole)]), final


def _followed_by(paths: Arcs, arcs: Arcs, whole: Storage) -> Arcs:
    """Each of `paths`, and then each of `arcs` that leaves its target."""
    count = np.bincount(arcs.sources, minlength=whole.n_states)[paths.targets].sum()
    check_limit(int(count), MAX_COPIED_ARCS, "new arcs in a closure")
    first, second = matches(paths.targets, arcs.sources)
    with np.errstate(over="ignore"):  # such a weight is refused when the model is validated
        weights = whole.semiring.times(paths.weights[first], arcs.weights[second])
    return Arcs(paths.sources[first], arcs.symbols[second], arcs.targets[second], weights)


def _exits(whole: Sparse, final: Weights, linking: Flags, links: Arcs, states: Indices) -> Weights:
    """The weight with which each of `states` leaves its component of `links`."""
    semiring = whole.semiring
    moduli: Storage = whole
    if semiring.negative(whole.arcs().weights).any():
        moduli, links = whole.mapped(semiring, np.abs), links._replace(weights=abs(links.weights))
    exits = exits_without(exits_of(moduli, final), semiring, moduli.arcs().take(~linking))
    labels = components(len(states), links.sources, links.targets)
    inside = labels[links.sources] == labels[links.targets]
    return component_exits(exits[states], semiring, links, inside, summed=False)
