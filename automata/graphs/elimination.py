"""State elimination in any semiring: the least solution of X = A X + B, on sparse rows.

Strongly connected components are solved sinks first, so a state on no cycle is one substitution.
Inside a component, states go in Markowitz's order (fewest arcs in times arcs out), and what fills
in is solved as a dense matrix. Defined when the loops that arise have a star. Linear on chains and
trees, and at worst cubic in the largest component.
"""

import heapq
import operator
from collections.abc import Callable, Iterator
from itertools import count, islice, pairwise
from typing import TYPE_CHECKING, TypeAlias, TypeGuard, cast

import numpy as np

from automata.arrays import Flags, Indices, Weights, offsets_of
from automata.errors import Divergent, SemiringError
from automata.graphs.reachability import components
from automata.limits import check_limit
from automata.semirings.base import AnyField, AnySemiring, Field
from automata.semirings.exact import RATIONAL
from automata.semirings.work import Work
from automata.storage.base import Arcs

if TYPE_CHECKING:
    from automata.semirings.flint_fields import AnyFlintField

MAX_DENSE_STATES = 1_000
MAX_PRODUCTS = 50_000_000
MAX_NEW_ARCS = 3_000_000
_STABILITY_STATES = 3
"""The largest component of symbols whose eigenvalues are consulted when a loop is too heavy."""

_CHEAP_PIVOT = 100  # products for which a state is always worth eliminating on its own
_DENSE_RATIO = 50  # a dense solve pays once eliminating a state touches one entry in so many
_LIFTED_STATES = range(100, 20_001)
_FILL_STEPS = 8  # both factors are long, so a product that fills in counts for so many
_BATCH = 64  # substitutions between two readings of the work

Row: TypeAlias = dict[int, object]
"""The weights of one state, by column."""

_ZERO = object()  # stands for zero, to save adding and multiplying by it

Rows: TypeAlias = list[Row] | dict[int, Row]

_Operation: TypeAlias = Callable[[object, object], object]


class Elimination:
    """Solves systems over `semiring`. A subclass may close loops and components in its own way."""

    def __init__(self, semiring: AnySemiring, work: Work | None = None) -> None:
        self.semiring, self.work = semiring, work or Work(semiring)
        plain = semiring.plus is np.add and semiring.times is np.multiply
        self._add = cast(_Operation, operator.add if plain else semiring.add)
        self._multiply = cast(_Operation, operator.mul if plain else semiring.multiply)

    def lift(self, weights: Weights) -> Weights:
        """From a model's weights to those that are eliminated."""
        return weights

    def lower(self, weights: Weights) -> Weights:
        """The inverse of `lift`."""
        return weights

    def solve(self, links: Arcs, rows: list[Row]) -> None:
        """Turn `rows`, which hold B, into X. `links` holds A, with no two arcs in parallel."""
        labels = components(len(rows), links.sources, links.targets)
        links = links.take(np.argsort(links.sources, kind="stable"))
        starts = offsets_of(np.bincount(links.sources, minlength=len(rows))).tolist()
        inside = (labels[links.sources] == labels[links.targets]).tolist()
        targets, weights = links.targets.tolist(), links.weights.tolist()
        order, room = np.argsort(labels, kind="stable").tolist(), len(rows) + sum(map(len, rows))
        for first, last in pairwise(offsets_of(np.bincount(labels)).tolist()):
            cycles: dict[int, Row] = {}
            for state in order[first:last]:
                for arc in range(starts[state], starts[state + 1]):
                    if inside[arc]:
                        cycles.setdefault(state, {})[targets[arc]] = weights[arc]
                    else:
                        self._add_multiple(rows[state], weights[arc], rows[targets[arc]])
            # Each state of a component reaches every column that another does.
            width = len(_columns(cycles, rows) if cycles else rows[order[first]])
            room -= (last - first) * width
            if room < 0:
                check_limit(-room, MAX_NEW_ARCS, "new arcs in a closure")
            if cycles:
                self.solve_component(cycles, rows)

    def solve_column(
        self,
        links: Arcs,
        column: Weights,
        *,
        wanted: int | None = None,
        labels: Indices | None = None,
    ) -> Weights:
        """`solve`, faster, for a B of one column. Pass the `labels` of `components` if at hand.

        If one state is `wanted`, only its entry is right, and others are dropped once used.
        """
        semiring, size = self.semiring, len(column)
        labels = components(size, links.sources, links.targets) if labels is None else labels
        inside = labels[links.sources] == labels[links.targets]
        # A component's arcs to earlier ones come first, and then its own.
        keys = 2 * labels[links.sources] + inside
        order = np.argsort(keys, kind="stable")
        links, keys, last = links.take(order), keys[order], np.zeros(len(order), np.bool_)
        entered = np.ones(size, np.bool_)
        if wanted is not None:
            outer = ~inside[order]
            entries = np.append(links.targets[outer], wanted)
            last[outer], entered = (
                last_uses(entries, size)[:-1],
                np.bincount(entries, None, size) > 0,
            )
        values: list[object] = [_ZERO] * size
        used = np.flatnonzero(semiring.nonzero(column))
        for state, weight in zip(used.tolist(), column[used].tolist(), strict=True):
            values[state] = weight
        arcs = zip(*(own.tolist() for own in (links[0], *links[2:], last)), strict=True)
        closing, done = np.unique(keys[keys & 1 == 1]), 0
        bounds = (np.searchsorted(keys, closing, side).tolist() for side in ("left", "right"))
        for first, end in zip(*bounds, strict=True):
            self._substitute(arcs, first - done, values)
            cycles: dict[int, Row] = {}
            for source, target, weight, _ in islice(arcs, end - first):
                cycles.setdefault(source, {})[target] = weight
            rows = {state: {} if values[state] is _ZERO else {0: values[state]} for state in cycles}
            self.solve_component(cycles, rows, {state for state in rows if entered[state]})
            for state, row in rows.items():
                values[state] = row.get(0, _ZERO)
            done = end
        self._substitute(arcs, len(keys) - done, values)
        found = (semiring.zero if value is _ZERO else value for value in values)
        return np.fromiter(found, semiring.dtype, size)

    def _substitute(
        self, arcs: Iterator[tuple[int, int, object, bool]], count: int, values: list[object]
    ) -> None:
        add, multiply, one, zero = self._add, self._multiply, self.semiring.one, _ZERO
        for done in range(0, count, _BATCH):
            batch, term = min(_BATCH, count - done), one
            for source, target, weight, last in islice(arcs, batch):
                if (value := values[target]) is not zero:
                    term = value if weight is one else multiply(weight, value)
                    value = values[source]
                    values[source] = term if value is zero else add(value, term)
                    if last:
                        values[target] = zero
            self.work.charge(term, batch)

    def cost(self, state: int, sources: set[int], cycles: dict[int, Row]) -> int:
        """What it takes to eliminate a state now; the cheapest goes first. By default, products."""
        return len(sources) * len(cycles[state])

    def is_dense(self, size: int, cost: int) -> bool:
        """Whether to solve so many states as one matrix, if the next takes `cost` products."""
        return size <= MAX_DENSE_STATES and cost > max(_CHEAP_PIVOT, size**2 / _DENSE_RATIO)

    def star(self, loop: object) -> object:
        """The sum of the powers of one weight."""
        return self.semiring.star(loop)

    def star_times(self, states: list[int], cycles: Arcs, right: Weights) -> Weights:
        """The sum of the powers of the matrix `cycles`, which numbers `states`, times `right`."""
        check_limit(len(states), MAX_DENSE_STATES, "states on common cycles, solved as one matrix,")
        matrix = self.semiring.zeros((len(states), len(states)))
        matrix[cycles.sources, cycles.targets] = cycles.weights
        return self.dense_star_times(matrix, right)

    def dense_star_times(self, matrix: Weights, right: Weights) -> Weights:
        """The sum of the powers of `matrix`, times `right`."""
        return self.semiring.star_times(matrix, right)

    def solve_component(
        self, cycles: dict[int, Row], rows: Rows, wanted: set[int] | None = None
    ) -> None:
        """Finish the rows of the states that `cycles` connects, or only of the `wanted` ones."""
        eliminated = self._eliminate(cycles, rows) if self.semiring.stars_by_pivots else []
        if cycles:
            self.solve_dense(cycles, rows)
        if wanted is not None:
            for state, onward in eliminated:
                wanted.update(onward if state in wanted else ())
            eliminated = [(state, onward) for state, onward in eliminated if state in wanted]
        for state, onward in reversed(eliminated):
            for target, weight in onward.items():
                self._add_multiple(rows[state], weight, rows[target])

    def solve_dense(self, cycles: dict[int, Row], rows: Rows) -> None:
        """`solve_component`, by `star_times`."""
        semiring, columns = self.semiring, _columns(cycles, rows)
        place, arcs = list(cycles), self._arcs(cycles)
        entries = (rows[state].get(column, semiring.zero) for state in place for column in columns)
        right: Weights = np.fromiter(entries, semiring.dtype).reshape(len(place), len(columns))
        for state, row in zip(place, self.star_times(place, arcs, right), strict=True):
            rows[state] = dict(zip(columns, row.tolist(), strict=True))

    def _arcs(self, cycles: dict[int, Row]) -> Arcs:
        """The arcs of a component, whose states are numbered in order."""
        place = {state: index for index, state in enumerate(cycles)}
        sources = np.repeat(np.arange(len(place)), [len(row) for row in cycles.values()])
        targets: Indices = np.array([place[to] for row in cycles.values() for to in row], np.int64)
        weights = (weight for row in cycles.values() for weight in row.values())
        return Arcs(sources, 0 * sources, targets, np.fromiter(weights, self.semiring.dtype))

    def _eliminate(self, cycles: dict[int, Row], rows: Rows) -> list[tuple[int, Row]]:
        """Take states out of `cycles` until it is dense; gives each with its arcs at that time."""
        entering: dict[int, set[int]] = {state: set() for state in cycles}
        for source, row in cycles.items():
            for target in row:
                entering[target].add(source)
        # Among equals the longest untouched goes first, so that a chain's products are balanced.
        clock, touched = count(1), dict.fromkeys(cycles, 0)
        queue = sorted((self.cost(state, entering[state], cycles), 0, state) for state in cycles)
        eliminated: list[tuple[int, Row]] = []
        products = 0
        while cycles:
            cost, time, state = heapq.heappop(queue)
            if time != touched[state]:
                continue  # a later entry has the state's present cost
            if self.is_dense(len(cycles), cost):
                break
            # No state that is left is cheaper, so this foresees the limit long before it is met.
            foreseen = products + cost * max(len(cycles) - MAX_DENSE_STATES, 1)
            check_limit(foreseen, MAX_PRODUCTS, "products to eliminate the states on common cycles")
            products, spent = products + cost, self.work.spent
            onward, sources = cycles.pop(state), entering.pop(state) - {state}
            if state in onward:
                loops = self.star(onward.pop(state))
                onward, rows[state] = (self._multiple(loops, row) for row in (onward, rows[state]))
            for source in sources:
                weight = cycles[source].pop(state)
                self._add_multiple(cycles[source], weight, onward)
                self._add_multiple(rows[source], weight, rows[state])
            if cost > _CHEAP_PIVOT and self.semiring.symbolic:
                # Formulas only grow, and n states that are all joined cost n/3 times their first.
                self.work.foresee((self.work.spent - spent) * len(cycles) / 3)
            for target in onward:
                entering[target].remove(state)
                entering[target] |= sources
            time = next(clock)
            for other in sources.union(onward):
                touched[other] = time
                heapq.heappush(queue, (self.cost(other, entering[other], cycles), time, other))
            eliminated.append((state, onward))
        return eliminated

    def _multiple(self, weight: object, row: Row) -> Row:
        return {column: self._multiply(weight, entry) for column, entry in row.items()}

    def _add_multiple(self, row: Row, weight: object, other: Row) -> None:
        add, multiply = self._add, self._multiply
        for column, entry in other.items():
            term = multiply(weight, entry)
            row[column] = term = add(row[column], term) if column in row else term
        if other:
            self.work.charge(term, len(other) * (1 if self.semiring.symbolic else _FILL_STEPS))


class FieldElimination(Elimination):
    """Elimination for fractions and symbols, in their `working`.

    Where no weight is negative the pivots decide convergence: each loop must weigh under one. That
    also clears signed numbers whose moduli converge. Any other component goes to the field's own
    test as one matrix. Pass `converges` if that is known already.
    """

    def __init__(self, field: AnyField, *, converges: bool, work: Work | None = None) -> None:
        super().__init__(field.working, work)
        self._field, self._converges = field, converges
        self.pivots_are_positive = True
        """For symbols, whether each loop so far weighs under one where they are near zero."""

    def lift(self, weights: Weights) -> Weights:
        return self._field.lift(weights)

    def lower(self, weights: Weights) -> Weights:
        return self._field.lower(weights)

    def star(self, loop: object) -> object:
        field = cast("AnyFlintField", self.semiring)
        pivot = field.one - loop
        if not field.symbolic:
            diverges = pivot <= 0
        else:
            self.pivots_are_positive &= field.is_positive(pivot)
            sides = np.array([pivot, field.one + loop])
            diverges = not sides.all() or (not self._converges and field.negative(sides).any())
        if diverges:
            raise Divergent("the total weight diverges: the spectral radius is one or more")
        return field.one / pivot

    def is_dense(self, size: int, cost: int) -> bool:
        return not self.semiring.symbolic and super().is_dense(size, cost)

    def dense_star_times(self, matrix: Weights, right: Weights) -> Weights:
        field = self._field.working
        if field.symbolic and (numbers := self._numbers(matrix)) is not None:
            closure = RATIONAL.working.star_times(numbers, RATIONAL.working.identity(len(matrix)))
            return field.matmul(field.coerced(RATIONAL.lower(closure)), right)
        if self._converges and not field.symbolic:
            return field.solve(field.subtract(field.identity(len(matrix)), matrix), right)
        return field.star_times(matrix, right)

    def solve_component(
        self, cycles: dict[int, Row], rows: Rows, wanted: set[int] | None = None
    ) -> None:
        if self._lifts(cycles, rows, wanted):
            return
        if not (self._converges or self._pivots_decide(cycles)):
            self.solve_dense(cycles, rows)
        elif self.semiring.symbolic and 1 < len(cycles) <= _STABILITY_STATES:
            before = {state: (dict(row), dict(rows[state])) for state, row in cycles.items()}
            try:
                super().solve_component(cycles, rows, wanted)
            except Divergent:  # symbols can be negative, and then a heavy loop proves nothing
                for state, (onward, row) in before.items():
                    cycles[state], rows[state] = onward, row
                self.solve_dense(cycles, rows)
        else:
            super().solve_component(cycles, rows, wanted)

    def _lifts(self, cycles: dict[int, Row], rows: Rows, wanted: set[int] | None) -> bool:
        """Solve a large component of fractions by lifting, if that suits it."""
        if not self.semiring.rational or len(cycles) not in _LIFTED_STATES:
            return False
        if len(columns := _columns(cycles, rows)) != 1:
            return False
        from automata.graphs.lifting import lifted_solution

        ends = [rows[state].get(columns[0], self.semiring.zero) for state in cycles]
        if (found := lifted_solution(self._arcs(cycles), ends)) is None:
            return False
        for state, numerator in zip(cycles, found[0], strict=True):
            if wanted is None or state in wanted:
                rows[state] = {columns[0]: self.semiring.one * numerator / found[1]}
        return True

    def _pivots_decide(self, cycles: dict[int, Row]) -> bool:
        weights = np.fromiter(
            (weight for row in cycles.values() for weight in row.values()), object
        )
        if not self.semiring.negative(weights).any():
            return True
        if (found := self._numbers(weights)) is None:
            return not any(weight.has_roots for weight in weights)
        moduli = map(abs, found)
        absolute = {state: dict(zip(row, moduli, strict=False)) for state, row in cycles.items()}
        try:
            rows: Rows = {state: {} for state in cycles}
            FieldElimination(RATIONAL, converges=False).solve_component(absolute, rows, set())
        except Divergent:
            return False
        return True

    def _numbers(self, weights: Weights) -> Weights | None:
        """The weights as `working` rationals, unless one holds a symbol."""
        if not self.semiring.symbolic:
            return weights
        try:
            return RATIONAL.lift(self.semiring.to_fractions(weights))
        except SemiringError:
            return None


def last_uses(states: Indices, size: int) -> Flags:
    """Where a state, of so many, occurs for the last time."""
    places, lasts = np.arange(len(states)), np.zeros(size, np.int64)
    np.maximum.at(lasts, states, places)
    return np.asarray(lasts[states] == places)


def has_exact_numbers(semiring: AnySemiring) -> TypeGuard[AnyField]:
    """Whether the weights are fractions or formulas in FLINT's types, for `FieldElimination`."""
    working = semiring.working
    return isinstance(working, Field) and working.public is not working


def elimination_for(semiring: AnySemiring, *, converges: bool = False) -> Elimination:
    """The elimination that suits a semiring whose sums do not round."""
    if has_exact_numbers(semiring):
        return FieldElimination(semiring, converges=converges)
    return Elimination(semiring)


def _columns(cycles: dict[int, Row], rows: Rows) -> list[int]:
    return list(dict.fromkeys(column for state in cycles for column in rows[state]))
