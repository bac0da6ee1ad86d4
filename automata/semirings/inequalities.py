"""Whether strict polynomial inequalities have a common real solution, decided exactly.

They hold on an open set, so it is enough to try one rational point in each open cell of a
cylindrical algebraic decomposition (McCallum, 1993). That is doubly exponential in the number of
unknowns, so only a few, of low degree, are within the limits.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from fractions import Fraction
from itertools import combinations, pairwise

from flint import fmpq, fmpq_poly, fmpz_mpoly

from automata.limits import check_limit
from automata.semirings.ratios import irreducible_factors

MAX_DEGREE = 200
MAX_UNKNOWNS = 4
MAX_STEPS = 500_000
"""A step is a word of a coefficient, in a polynomial that is formed or evaluated."""

_Point = dict[int, Fraction]
_Spend = Callable[[int], None]


def are_contradictory(polynomials: Iterable[fmpz_mpoly]) -> bool:
    """Whether no real point makes all of them positive. Reads no more of them than it needs."""
    met: list[fmpz_mpoly] = []
    point: _Point | None = None
    spent = 0

    def spend(steps: int) -> None:
        nonlocal spent
        check_limit(spent := spent + steps, MAX_STEPS, "steps to decide inequalities")

    for polynomial in polynomials:
        if polynomial.is_constant():
            if polynomial.is_zero() or polynomial.leading_coefficient() < 0:
                return True
            continue
        check_degree(polynomial)
        met.append(polynomial)
        if point is None or _value(polynomial, point) <= 0:
            point = _solution(met, spend)
            if point is None:
                return True
    return False


def check_degree(polynomial: fmpz_mpoly) -> None:
    """Refuse a polynomial that could take long to factor."""
    check_limit(int(polynomial.total_degree()), MAX_DEGREE, "as a degree")


def _solution(polynomials: list[fmpz_mpoly], spend: _Spend) -> _Point | None:
    unknowns = sorted({x for own in polynomials for x, n in enumerate(own.degrees()) if n})
    check_limit(len(unknowns), MAX_UNKNOWNS, "symbols in inequalities")
    for point in _sample_points(polynomials, unknowns, spend):
        spend(sum(map(len, polynomials)))
        if all(_value(own, point) > 0 for own in polynomials):
            return point
    return None


def _sample_points(
    polynomials: list[fmpz_mpoly], unknowns: list[int], spend: _Spend
) -> Iterator[_Point]:
    """A point in each connected region where none of the polynomials is zero."""
    if not unknowns:
        yield {}
        return
    *others, x = unknowns
    factors = list({str(f): f for own in polynomials for f in irreducible_factors(own)}.values())
    holding = [own for own in factors if own.degrees()[x]]
    check_limit(sum(int(own.degrees()[x]) for own in holding), MAX_DEGREE, "as a degree")
    # Where these are not zero, the roots in x neither meet, nor appear, nor go to infinity.
    projection = [own for own in factors if not own.degrees()[x]]
    pairs = [*combinations(holding, 2), *((own, own.derivative(x)) for own in holding)]
    for left, right in pairs if others else ():
        (m, *ours), (n, *theirs) = (_sizes(own, x, others) for own in (left, right))
        bits, *degrees = (n * a + m * b for a, b in zip(ours, theirs, strict=True))
        check_limit(max(degrees), MAX_DEGREE, "as a degree")
        spend((m + n) * math.prod(1 + own for own in degrees) * (1 + bits // 64))
        projection.append(left.resultant(right, x))
    for point in _sample_points(projection, others, spend):
        spend(sum(map(len, holding)))
        product = math.prod((_restricted(own, point, x) for own in holding), start=fmpq_poly([1]))
        for value in _between_roots(product, spend):
            yield point | {x: value}


def _sizes(polynomial: fmpz_mpoly, x: int, others: list[int]) -> list[int]:
    """The degree in `x`, the bits of a coefficient, and the other degrees."""
    degrees, bits = polynomial.degrees(), max(own.bit_length() for own in polynomial.coeffs())
    return [int(own) for own in (degrees[x], bits, *(degrees[y] for y in others))]


def _between_roots(polynomial: fmpq_poly, spend: _Spend) -> Iterator[Fraction]:
    """A fraction in each of the intervals that the real roots part. No root may be repeated.

    Intervals are halved until Descartes' rule of signs shows one root or none (Collins and
    Akritas, 1976).
    """
    *others, leading = (own.bit_length() for own in polynomial.numer().coeffs())
    powers = ((bits - leading) // place for place, bits in enumerate(others[::-1], 1))
    far = fmpq(4) * 2 ** max([0, *powers])  # Fujiwara's bound
    yield Fraction(-int(far))
    intervals = [(-far, far)]
    while intervals:
        low, high = intervals.pop()
        scaled = polynomial(fmpq_poly([low, high - low])).numer()
        spend(len(scaled) * (1 + scaled.height_bits() // 64))
        positive = fmpq_poly(scaled.coeffs()[::-1])(fmpq_poly([1, 1]))
        changes = sum(a != b for a, b in pairwise(own > 0 for own in positive.coeffs() if own))
        if changes == 1:
            yield Fraction(int(high.p), int(high.q))
        elif changes:
            middle = (low + high) / 2
            while not polynomial(middle):
                middle = (low + middle) / 2
            intervals += [(middle, high), (low, middle)]


def _restricted(polynomial: fmpz_mpoly, point: _Point, x: int) -> fmpq_poly:
    """The polynomial in `x` alone. An unknown that has no value is zero."""
    coefficients = [Fraction(0)] * (1 + int(polynomial.degrees()[x]))
    for powers, number in polynomial.terms():
        values = (point.get(y, 0) ** int(n) for y, n in enumerate(powers) if n and y != x)
        coefficients[powers[x]] += int(number) * math.prod(values)
    return fmpq_poly([fmpq(*own.as_integer_ratio()) for own in coefficients])


def _value(polynomial: fmpz_mpoly, point: _Point) -> fmpq:
    return _restricted(polynomial, point, 0)(fmpq(*point.get(0, 0).as_integer_ratio()))
