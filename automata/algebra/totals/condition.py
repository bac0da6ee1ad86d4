"""The condition on real values of the symbols under which a total weight converges.

For probabilities it is that they are not negative, and that each loop weighs under one. For other
weights it is that the poles of the lengths' generating function lie outside the unit circle
(Schur-Cohn), or, where that is too long, the same test of loops. Either way it implies convergence.
Costs an elimination, within `MAX_CONDITION_STEPS`.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import cast

import numpy as np
import sympy
from flint import fmpz_mpoly
from sympy.logic.boolalg import Boolean

from automata.algebra.equivalence.minimisation import minimal
from automata.algebra.signs import is_signed
from automata.algebra.totals.state_weights import StateWeights
from automata.arrays import Flags
from automata.errors import Divergent, LimitExceeded
from automata.graphs.elimination import FieldElimination, Row
from automata.graphs.exact_system import is_positive_near_zero
from automata.graphs.interned import row_sums
from automata.graphs.reachability import components
from automata.graphs.work import Work
from automata.limits import check_limit
from automata.models.parts import Parts
from automata.semirings.base import once_each
from automata.semirings.flint_fields import reflections
from automata.semirings.ratios import Ratio, hold_roots, total
from automata.semirings.symbols import Symbolic, SymbolicRatios
from automata.storage.base import Storage

MAX_CONDITION_STEPS = 10_000_000
MAX_CONDITION_TERMS = 2_000
MAX_ROOT_STATES = 4

_SHORT_LOOP = 40  # terms; past this, probabilities are asked to be positive instead

_Cycles = dict[int, dict[int, Ratio]]


def condition_of(model: Parts) -> Boolean:
    """The condition for a model over `working` symbols, whose total has been found."""
    field, sums = cast(SymbolicRatios, model.semiring), StateWeights(model)
    lengths = sums.summed.restricted(sums.keep)
    if any(map(hold_roots, lengths.stored())):
        return _by_eigenvalues(minimal(lengths).operators, field)
    stochastic = (row_sums(sums.summed.operators, model.final) == field.one)[sums.keep]
    found = list(_symbolic_components(lengths, stochastic))
    if not found:
        return sympy.true
    if is_signed(lengths) or not any(stochastic[list(cycles)].any() for cycles in found):
        with suppress(LimitExceeded):
            return _by_poles(lengths, field)
    loops = _Loops(field)
    with suppress(Divergent):
        clauses = {own for cycles in found for own in loops.clauses(cycles, stochastic)}
        return sympy.And(*clauses)
    return _by_poles(lengths, field)


def _by_eigenvalues(matrix: Storage, field: SymbolicRatios) -> Boolean:
    """The exact condition, a component at a time, for weights that hold square roots."""
    sources, targets = matrix.links()
    labels = components(matrix.n_states, sources, targets)
    cyclic = np.unique(labels[sources[labels[sources] == labels[targets]]])
    largest = int(np.bincount(labels)[cyclic].max(initial=0))
    check_limit(largest, MAX_ROOT_STATES, "states on common cycles, in a condition with roots,")
    return sympy.And(*(field.stability(matrix.restricted(labels == n).matrix(0)) for n in cyclic))


def _symbolic_components(lengths: Parts, stochastic: Flags) -> Iterator[_Cycles]:
    """One of each form of strongly connected component that has a symbol on a cycle."""
    links = lengths.operators.arcs()
    labels = components(len(stochastic), links.sources, links.targets)
    links = links.take(labels[links.sources] == labels[links.targets])
    varying = labels[links.sources[~once_each(Ratio.is_number, links.weights, np.bool_)]]
    links = links.take(np.isin(labels[links.sources], varying))
    grouped: defaultdict[int, _Cycles] = defaultdict(dict)
    columns = labels[links.sources], links.sources, links.targets, links.weights
    for label, source, target, weight in zip(*(own.tolist() for own in columns), strict=True):
        grouped[label].setdefault(source, {})[target] = weight
    forms = {}
    for cycles in grouped.values():
        place = {state: index for index, state in enumerate(cycles)}
        arcs = ((place[at], place[to], id(w)) for at in cycles for to, w in cycles[at].items())
        forms[bool(stochastic[list(cycles)].all()), *arcs] = cycles
    yield from forms.values()


class _Loops(FieldElimination):
    """Conditions from the loops that arise as the states of a component are eliminated."""

    def __init__(self, field: SymbolicRatios) -> None:
        super().__init__(field, converges=True, work=Work(field, MAX_CONDITION_STEPS))
        self._ratios, self._terms, self._longest = field, 0, MAX_CONDITION_TERMS
        self._met: list[Ratio] = []
        self._written: dict[Ratio, sympy.Expr] = {}

    def star(self, loop: object) -> object:
        self._met.append(self._ratios.coerce(loop))
        check_limit(_size(self._met[-1]), self._longest, "terms in a condition")
        return super().star(loop)

    def clauses(self, cycles: _Cycles, stochastic: Flags) -> list[Boolean]:
        """Raises `Divergent` if the loops show no values for which the component converges."""
        field = self._ratios
        if all(len(row) == 1 for row in cycles.values()):
            return [_is_small(field, *self._loops(cycles))]
        if not stochastic[list(cycles)].all():
            # The sum converges if it does with each weight's modulus.
            cycles = {
                state: {to: w if is_positive_near_zero(w) else -w for to, w in row.items()}
                for state, row in cycles.items()
            }
            return self._signs(_weights(cycles), ">=") + self._under_one(self._loops(cycles))
        exits = (field.one - total(list(row.values())) for row in cycles.values())
        chances = _weights(cycles) | set(filter(None, exits))
        # Where no row weighs more than one, all loops are under one if the determinant is positive.
        with suppress(LimitExceeded):
            determinant = field.one
            for loop in self._loops(cycles, 4 * _SHORT_LOOP):
                determinant *= field.one - loop
                self.work.charge(determinant, 1)
            if _size(determinant) <= _SHORT_LOOP:
                return self._signs(chances, ">=") + self._under_one([field.one - determinant])
        return self._signs(chances, ">")

    def _loops(self, cycles: _Cycles, longest: int = MAX_CONDITION_TERMS) -> list[Ratio]:
        self._met, self._longest = [], longest
        copy: dict[int, Row] = {state: dict(row) for state, row in cycles.items()}
        self.solve_component(copy, {state: {} for state in cycles}, set())
        return self._met

    def _signs(self, weights: Iterable[Ratio], relation: str) -> list[Boolean]:
        factors = {factor for weight in weights for factor in self._chances_in(weight)}
        return _possible([sympy.Rel(self._formula(factor), 0, relation) for factor in factors])

    def _chances_in(self, weight: Ratio) -> Iterator[Ratio]:
        """Each factor x or 1 - x, and then the rest, so that many products need few clauses."""
        above, unit = weight.numerator, self._ratios.one.numerator
        for symbol, degree in zip(self._ratios.ring.gens(), above.degrees(), strict=True):
            for factor in (symbol, 1 - symbol) if degree > 0 else ():
                while (division := divmod(above, factor))[1].is_zero():
                    above = division[0]
                    yield Ratio(factor, unit)
        yield Ratio(above / above.content(), weight.denominator / weight.denominator.content())

    def _under_one(self, loops: list[Ratio]) -> list[Boolean]:
        return _possible([sympy.Lt(self._formula(w), 1, evaluate=w.is_number()) for w in loops])

    def _formula(self, weight: Ratio) -> sympy.Expr:
        if weight not in self._written:
            self._terms += 0 if weight.is_number() else _size(weight)
            check_limit(self._terms, MAX_CONDITION_TERMS, "terms in a condition")
            self._written[weight] = self._ratios.expression(weight)
        return self._written[weight]


def despite_heavy_loop(lengths: Parts) -> tuple[Ratio, Boolean] | None:
    """The total and its condition, if negative weights may offset a loop that is too heavy."""
    field = cast(SymbolicRatios, lengths.semiring)
    weights = field.to_public(lengths.operators.arcs().weights)
    if any(map(hold_roots, lengths.stored())) or all(own.is_nonnegative for own in weights):
        return None
    with suppress(LimitExceeded):
        series = _generating_function(lengths, field)
        if (condition := _poles_outside(series, field)) is not sympy.false:
            sides = series.numerator, series.denominator
            above, below = (total(_reversed_coefficients(side, field)) for side in sides)
            return above / below, condition
    return None


def _by_poles(lengths: Parts, field: SymbolicRatios) -> Boolean:
    """The exact condition."""
    return _poles_outside(_generating_function(lengths, field), field)


def _generating_function(lengths: Parts, field: SymbolicRatios) -> Ratio:
    """The total with a factor z on each arc."""
    wider = Symbolic(sympy.Dummy(""), *field.symbols).working  # z, whose name sorts first

    def widened(weight: Ratio, power: int = 0) -> Ratio:
        above, below = (
            wider.ring.from_dict({(z, *powers): factor for powers, factor in side.terms()})
            for z, side in ((power, weight.numerator), (0, weight.denominator))
        )
        return Ratio(above, below)

    links = lengths.operators.arcs()
    links = links._replace(weights=once_each(lambda weight: widened(weight, 1), links.weights))
    elimination = FieldElimination(wider, converges=True, work=Work(wider, MAX_CONDITION_STEPS))
    backward = elimination.solve_column(links, once_each(widened, lengths.final))
    return wider.dot(once_each(widened, lengths.initial), backward)


def _poles_outside(series: Ratio, field: SymbolicRatios) -> Boolean:
    check_limit(len(series.denominator), MAX_CONDITION_TERMS, "terms in a condition")
    clauses = []
    for factor, _ in series.denominator.factor()[1]:
        coefficients = _reversed_coefficients(factor, field)
        for done, number in enumerate(reflections(coefficients), 1):
            # Each reflection is about twice the degree of the last.
            foreseen = _size(number) * (len(coefficients) - done) ** 2
            check_limit(foreseen, MAX_CONDITION_TERMS, "terms in a condition")
            clauses.append(_is_small(field, number))
    return sympy.And(*clauses)


def _reversed_coefficients(factor: fmpz_mpoly, field: SymbolicRatios) -> list[Ratio]:
    """From the highest power of z down, in steps that pass over none."""
    terms: defaultdict[int, dict[tuple[int, ...], object]] = defaultdict(dict)
    for (power, *powers), number in factor.terms():
        terms[int(power)][tuple(powers)] = number
    degrees = range(max(terms, default=0), -1, -(math.gcd(*terms) or 1))
    return [Ratio(field.ring.from_dict(terms[degree]), field.one.numerator) for degree in degrees]


def _is_small(field: SymbolicRatios, weight: Ratio) -> Boolean:
    check_limit(_size(weight), MAX_CONDITION_TERMS, "terms in a condition")
    return field.stability(field.full((1, 1), weight))


def _possible(clauses: list[Boolean]) -> list[Boolean]:
    if sympy.false in clauses:
        raise Divergent("the loops cannot all weigh under one")
    return clauses


def _weights(cycles: _Cycles) -> set[Ratio]:
    return set({id(w): w for row in cycles.values() for w in row.values()}.values())


def _size(weight: Ratio) -> int:
    return len(weight.numerator) + len(weight.denominator)
