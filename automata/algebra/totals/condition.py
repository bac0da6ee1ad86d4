"""The condition on real values of the symbols under which a total weight converges.

For probabilities it is that they are not negative, and that each loop weighs under one. For other
weights it is the exact one of `poles.py`, or, where that is too long, the same test of loops.
Either way it implies convergence. Costs an elimination, within `MAX_CONDITION_STEPS`.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import cast

import numpy as np
import sympy
from sympy.logic.boolalg import Boolean

from automata.algebra.signs import is_signed
from automata.algebra.totals.poles import (
    MAX_CONDITION_STEPS,
    check_terms,
    exact_condition,
    modulus_under_one,
)
from automata.algebra.totals.state_weights import StateWeights
from automata.arrays import Flags
from automata.errors import Divergent, LimitExceeded
from automata.graphs.elimination import FieldElimination, Row
from automata.graphs.interned import row_sums
from automata.graphs.reachability import components
from automata.models.parts import Parts
from automata.semirings.base import once_each
from automata.semirings.ratios import Ratio, hold_roots, total
from automata.semirings.symbols import SymbolicRatios
from automata.semirings.work import Work

_SHORT_LOOP = 40  # terms; past this, probabilities are asked to be positive instead

_Cycles = dict[int, dict[int, Ratio]]


def condition_of(model: Parts) -> Boolean:
    """The condition for a model over `working` symbols, whose total has been found."""
    field, sums = cast(SymbolicRatios, model.semiring), StateWeights(model)
    lengths = sums.summed.restricted(sums.keep)
    if any(map(hold_roots, lengths.stored())):
        return exact_condition(lengths)
    stochastic = (row_sums(sums.summed.operators, model.final) == field.one)[sums.keep]
    found = list(_symbolic_components(lengths, stochastic))
    if not found:
        return sympy.true
    if is_signed(lengths) or not any(stochastic[list(cycles)].any() for cycles in found):
        with suppress(LimitExceeded):
            return exact_condition(lengths)
    loops = _Loops(field)
    with suppress(Divergent):
        clauses = {own for cycles in found for own in loops.clauses(cycles, stochastic)}
        return sympy.And(*clauses)
    return exact_condition(lengths)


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
        self._ratios, self._terms, self._short = field, 0, False
        self._met: list[Ratio] = []
        self._written: dict[Ratio, sympy.Expr] = {}

    def star(self, loop: object) -> object:
        self._met.append(self._ratios.coerce(loop))
        check_terms(size := self._met[-1].n_terms())
        if self._short and size > 4 * _SHORT_LOOP:
            raise LimitExceeded("the determinant will not be short")
        return super().star(loop)

    def clauses(self, cycles: _Cycles, stochastic: Flags) -> list[Boolean]:
        """Raises `Divergent` if the loops show no values for which the component converges."""
        field = self._ratios
        if all(len(row) == 1 for row in cycles.values()):
            return [modulus_under_one(field, *self._loops(cycles))]
        if not stochastic[list(cycles)].all():
            # The sum converges if it does with each weight's modulus.
            cycles = {
                state: {to: w if field.is_positive(w) else -w for to, w in row.items()}
                for state, row in cycles.items()
            }
            return self._signs(_weights(cycles), ">=") + self._under_one(self._loops(cycles))
        exits = (field.one - total(list(row.values())) for row in cycles.values())
        chances = _weights(cycles) | set(filter(None, exits))
        # Where no row weighs more than one, all loops are under one if the determinant is positive.
        with suppress(LimitExceeded):
            determinant = field.one
            for loop in self._loops(cycles, short=True):
                determinant *= field.one - loop
                self.work.charge(determinant, 1)
            if determinant.n_terms() <= _SHORT_LOOP:
                return self._signs(chances, ">=") + self._under_one([field.one - determinant])
        return self._signs(chances, ">")

    def _loops(self, cycles: _Cycles, *, short: bool = False) -> list[Ratio]:
        self._met, self._short = [], short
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
            self._terms += 0 if weight.is_number() else weight.n_terms()
            check_terms(self._terms)
            self._written[weight] = self._ratios.expression(weight)
        return self._written[weight]


def _possible(clauses: list[Boolean]) -> list[Boolean]:
    if sympy.false in clauses:
        raise Divergent("the loops cannot all weigh under one")
    return clauses


def _weights(cycles: _Cycles) -> set[Ratio]:
    return set({id(w): w for row in cycles.values() for w in row.values()}.values())
