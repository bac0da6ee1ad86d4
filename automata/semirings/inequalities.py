"""Whether strict polynomial inequalities have a common real solution, decided exactly.

They hold on an open set, so it is enough to try one rational point in each open cell of a
cylindrical algebraic decomposition (McCallum, 1993). That is doubly exponential in the number of
unknowns, so only a few, of low degree, are within the limits.
"""

import math
from collections.abc import Iterable, Iterator
from fractions import Fraction
from itertools import combinations, pairwise

from flint import arb, fmpq, fmpq_poly, fmpz_mpoly

from automata.limits import check_limit

MAX_DEGREE = 200
"""Of a resultant, and of the product of all the polynomials in one unknown."""
MAX_UNKNOWNS = 4
MAX_CELLS = 2_000

_Point = dict[int, Fraction]


def are_contradictory(polynomials: Iterable[fmpz_mpoly]) -> bool:
    """Whether no real point makes all of them positive. Reads no more of them than it needs."""
    met: list[fmpz_mpoly] = []
    point: _Point | None = None
    for polynomial in polynomials:
        if polynomial.is_constant():
            if polynomial.is_zero() or polynomial.leading_coefficient() < 0:
                return True
            continue
        met.append(polynomial)
        if point is None or _value(polynomial, point) <= 0:
            point = _solution(met)
            if point is None:
                return True
    return False


def _solution(polynomials: list[fmpz_mpoly]) -> _Point | None:
    unknowns = sorted({x for own in polynomials for x, n in enumerate(own.degrees()) if n})
    check_limit(len(unknowns), MAX_UNKNOWNS, "symbols in inequalities")
    for count, point in enumerate(_sample_points(polynomials, unknowns)):
        check_limit(count, MAX_CELLS, "cells to decide inequalities")
        if all(_value(own, point) > 0 for own in polynomials):
            return point
    return None


def _sample_points(polynomials: list[fmpz_mpoly], unknowns: list[int]) -> Iterator[_Point]:
    """A point in each connected region where none of the polynomials is zero."""
    if not unknowns:
        yield {}
        return
    *others, x = unknowns
    factors = list({str(f): f for own in polynomials for f, _ in own.factor()[1]}.values())
    holding = [own for own in factors if own.degrees()[x]]
    check_limit(sum(int(own.degrees()[x]) for own in holding), MAX_DEGREE, "as a degree")
    # Where these are not zero, the roots in x neither meet, nor appear, nor go to infinity.
    projection = [own for own in factors if not own.degrees()[x]]
    pairs = [*combinations(holding, 2), *((own, own.derivative(x)) for own in holding)]
    for left, right in pairs if others else ():
        check_limit(int(left.total_degree() * right.total_degree()), MAX_DEGREE, "as a degree")
        projection.append(left.resultant(right, x))
    for point in _sample_points(projection, others):
        product = math.prod((_restricted(own, point, x) for own in holding), start=fmpq_poly([1]))
        for value in _between_roots(product):
            yield point | {x: value}


def _between_roots(polynomial: fmpq_poly) -> Iterator[Fraction]:
    """A short fraction in each of the intervals that the real roots part."""
    roots = (root.real for root, _ in polynomial.numer().complex_roots() if root.imag == 0)
    balls = sorted((_fraction(root.mid()), _fraction(root.rad())) for root in roots)
    zero = Fraction(0)
    far = 3 + max((abs(middle) + radius for middle, radius in balls), default=zero)
    for (left, above), (right, below) in pairwise([(-far, zero), *balls, (far, zero)]):
        low, high = left + above, right - below
        steps = math.ceil(2 / (high - low))
        yield Fraction(round((low + high) / 2 * steps), steps)


def _fraction(exact: arb) -> Fraction:
    mantissa, exponent = exact.man_exp()
    return int(mantissa) * Fraction(2) ** int(exponent)


def _restricted(polynomial: fmpz_mpoly, point: _Point, x: int) -> fmpq_poly:
    """The polynomial in `x` alone. An unknown that has no value is zero."""
    coefficients = [Fraction(0)] * (1 + int(polynomial.degrees()[x]))
    for powers, number in polynomial.terms():
        values = (point.get(y, 0) ** int(n) for y, n in enumerate(powers) if n and y != x)
        coefficients[powers[x]] += int(number) * math.prod(values)
    return fmpq_poly([fmpq(*own.as_integer_ratio()) for own in coefficients])


def _value(polynomial: fmpz_mpoly, point: _Point) -> fmpq:
    return _restricted(polynomial, point, 0)(fmpq(*point.get(0, 0).as_integer_ratio()))
