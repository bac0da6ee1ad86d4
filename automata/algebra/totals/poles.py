"""The exact test of convergence for symbols, on an automaton of one label.

The total converges where the poles of its generating function lie outside the unit circle, which
is where the denominator's reflection coefficients have moduli under one (Schur-Cohn). Symbols are
real. Costs an elimination with one more symbol, and a factorisation.
"""

import math
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import cast

import sympy
from flint import fmpz_mpoly
from sympy.logic.boolalg import Boolean

from automata.algebra.equivalence.minimisation import minimal
from automata.errors import LimitExceeded
from automata.graphs.elimination import FieldElimination
from automata.graphs.reachability import cyclic_components
from automata.limits import check_limit
from automata.models.parts import Parts
from automata.semirings.base import once_each
from automata.semirings.flint_fields import reflections
from automata.semirings.inequalities import check_degree
from automata.semirings.ratios import Ratio, hold_roots, irreducible_factors, total
from automata.semirings.symbols import Symbolic, SymbolicRatios
from automata.semirings.work import MAX_REFUTING_STEPS, Work, metered

MAX_CONDITION_STEPS = 10_000_000
MAX_CONDITION_TERMS = 2_000
MAX_ROOT_STATES = 4


def exact_condition(lengths: Parts) -> Boolean:
    """The condition that is both necessary and sufficient, for generic values."""
    field = cast(SymbolicRatios, lengths.semiring)
    if any(map(hold_roots, lengths.stored())):
        return _by_eigenvalues(minimal(lengths), field)
    return _poles_outside(_generating_function(lengths, field, MAX_CONDITION_STEPS), field)


def diverges_everywhere(lengths: Parts) -> bool:
    """Whether it is proved, within the limits, that no values of the symbols give a total."""
    field = cast(SymbolicRatios, lengths.semiring)
    with suppress(LimitExceeded):
        if any(map(hold_roots, lengths.stored())):
            return exact_condition(lengths) is sympy.false
        series = _generating_function(lengths, field, MAX_REFUTING_STEPS)
        check_degree(series.denominator)
        with metered(field, MAX_REFUTING_STEPS):
            return field.is_never_stable(_factors(series, field))
    return False


def despite_heavy_loop(lengths: Parts) -> tuple[Ratio, Boolean] | None:
    """The total and its condition, if negative weights may offset a loop that is too heavy."""
    field = cast(SymbolicRatios, lengths.semiring)
    weights = field.to_public(lengths.operators.arcs().weights)
    if any(map(hold_roots, lengths.stored())) or all(own.is_nonnegative for own in weights):
        return None
    with suppress(LimitExceeded):
        series = _generating_function(lengths, field, MAX_CONDITION_STEPS)
        condition = _poles_outside(series, field)
        if condition is not sympy.false and not diverges_everywhere(lengths):
            sides = series.numerator, series.denominator
            above, below = (total(_reversed_coefficients(side, field)) for side in sides)
            return above / below, condition
    return None


def modulus_under_one(field: SymbolicRatios, weight: Ratio) -> Boolean:
    """That clause of a condition."""
    check_terms(weight.n_terms())
    return field.modulus_under_one(weight)


def check_terms(count: int) -> None:
    """Refuse a condition of so many terms."""
    check_limit(count, MAX_CONDITION_TERMS, "terms in a condition")


def _by_eigenvalues(lengths: Parts, field: SymbolicRatios) -> Boolean:
    """A component at a time, for weights that hold square roots."""
    matrix, clauses = lengths.operators, []
    for states in cyclic_components(matrix.n_states, *matrix.links()):
        what = "states on common cycles, in a condition with roots,"
        check_limit(int(states.sum()), MAX_ROOT_STATES, what)
        clauses.append(field.stability(matrix.restricted(states).matrix(0)))
    return sympy.And(*clauses)


def _generating_function(lengths: Parts, field: SymbolicRatios, steps: int) -> Ratio:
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
    elimination = FieldElimination(wider, converges=True, work=Work(wider, steps))
    backward = elimination.solve_column(links, once_each(widened, lengths.final))
    return wider.dot(once_each(widened, lengths.initial), backward)


def _poles_outside(series: Ratio, field: SymbolicRatios) -> Boolean:
    numbers = (own for factor in _factors(series, field) for own in _reflections(factor))
    return sympy.And(*(modulus_under_one(field, own) for own in numbers))


def _factors(series: Ratio, field: SymbolicRatios) -> list[list[Ratio]]:
    """The polynomials whose roots are the inverses of the poles, each from its constant term up."""
    check_terms(len(series.denominator))
    return [
        _reversed_coefficients(factor, field) for factor in irreducible_factors(series.denominator)
    ]


def _reflections(coefficients: list[Ratio]) -> Iterator[Ratio]:
    for done, number in enumerate(reflections(coefficients), 1):
        yield number
        # Each reflection is about twice the degree of the last.
        check_terms(number.n_terms() * (len(coefficients) - done) ** 2)


def _reversed_coefficients(factor: fmpz_mpoly, field: SymbolicRatios) -> list[Ratio]:
    """From the highest power of z down, in steps that pass over none."""
    terms: defaultdict[int, dict[tuple[int, ...], object]] = defaultdict(dict)
    for (power, *powers), number in factor.terms():
        terms[int(power)][tuple(powers)] = number
    degrees = range(max(terms, default=0), -1, -(math.gcd(*terms) or 1))
    return [Ratio(field.ring.from_dict(terms[degree]), field.one.numerator) for degree in degrees]
