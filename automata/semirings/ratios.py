"""Rational functions on FLINT's polynomials: the form in which symbolic weights are computed.

A sum over n different denominators can have 2^n terms, so a product of polynomials that could be
past the limit is refused before it is formed.
"""

import math
import operator
import random
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import ClassVar, TypeAlias, cast

import numpy as np
from flint import fmpq_mpoly, fmpz, fmpz_mpoly, fmpz_mpoly_ctx

from automata.arrays import Indices, Weights
from automata.errors import LimitExceeded
from automata.semirings.base import AnyField, in_pairs, once_each
from automata.semirings.flint_fields import FlintField
from automata.semirings.work import METER

MAX_WORKING_TERMS = 1_000_000

_SHORT_TERMS = 8  # such a formula costs about as much as a fraction, and is not metered

Roots: TypeAlias = frozenset[int]
"""Stands for the product of the square roots of these primes, or of -1."""


class Ratio:
    """A quotient of integer polynomials, in lowest terms, with a positive leading term below."""

    __slots__ = ("denominator", "numerator")
    has_roots: ClassVar[bool] = False
    """True in the subclass `Surd`, which has `parts` but no numerator or denominator."""

    def __init__(self, numerator: fmpz_mpoly, denominator: fmpz_mpoly) -> None:
        if not denominator.is_one():
            if denominator.is_zero():
                raise ZeroDivisionError("a denominator is zero")
            common = numerator.gcd(denominator)
            if denominator.leading_coefficient() < 0:
                common = -common
            numerator, denominator = numerator / common, denominator / common
        self.numerator, self.denominator = numerator, denominator
        if meter := METER.get():
            meter.spend(_steps(numerator, denominator))

    def __add__(self, other: "Ratio") -> "Ratio":
        if self.denominator.is_one() and other.denominator.is_one():
            return _as_it_is(self.numerator + other.numerator, self.denominator)
        if not self or not other:
            return self or other
        if self.denominator == other.denominator:
            return Ratio(self.numerator + other.numerator, self.denominator)
        common = self.denominator.gcd(other.denominator)
        ours, theirs = self.denominator / common, other.denominator / common
        crossed = _product(self.numerator, theirs) + _product(other.numerator, ours)
        # Only a factor that the denominators share can cancel.
        reduced = Ratio(crossed, common)
        reduced.denominator = _product(reduced.denominator, _product(ours, theirs))
        return reduced

    def __neg__(self) -> "Ratio":
        return _as_it_is(-self.numerator, self.denominator)

    def __sub__(self, other: "Ratio") -> "Ratio":
        return self + -other

    def __mul__(self, other: "Ratio") -> "Ratio":
        if self.denominator.is_one() and other.denominator.is_one():
            return _as_it_is(_product(self.numerator, other.numerator), self.denominator)
        # Each is in lowest terms, so only a numerator and the other's denominator can cancel.
        first, fourth = _cancelled(self.numerator, other.denominator)
        third, second = _cancelled(other.numerator, self.denominator)
        return _as_it_is(_product(first, third), _product(second, fourth))

    def __truediv__(self, other: "Ratio") -> "Ratio":
        return self * other.inverse()

    @property
    def parts(self) -> dict[Roots, "Ratio"]:
        """The factor of each square root in this weight."""
        return {frozenset(): self}

    def is_number(self) -> bool:
        """Whether it holds no symbol."""
        parts = self.parts.values()
        return all(own.numerator.is_constant() and own.denominator.is_constant() for own in parts)

    def n_terms(self) -> int:
        """Those above and below the line."""
        return len(self.numerator) + len(self.denominator)

    def scaled(self, factor: int) -> "Ratio":
        """One of the `parts`, times an integer."""
        return self if factor == 1 else Ratio(self.numerator * int(factor), self.denominator)

    def inverse(self) -> "Ratio":
        """One over this."""
        if not self:
            raise ZeroDivisionError("a denominator is zero")
        if self.numerator.leading_coefficient() < 0:
            return _as_it_is(-self.denominator, -self.numerator)
        return _as_it_is(self.denominator, self.numerator)

    def __pow__(self, exponent: int) -> "Ratio":
        parts = _power(self.numerator, abs(exponent)), _power(self.denominator, abs(exponent))
        return Ratio(*(parts if exponent > 0 else parts[::-1]))

    def __bool__(self) -> bool:
        return not self.numerator.is_zero()

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Ratio):
            return NotImplemented
        return bool(self.numerator == other.numerator and self.denominator == other.denominator)

    def __hash__(self) -> int:
        return hash((*self.numerator.coeffs(), *self.denominator.coeffs()))

    def __reduce__(self) -> tuple[object, ...]:
        sides = self.numerator.to_dict(), self.denominator.to_dict()
        return _from_terms, (self.numerator.context().nvars(), *sides)


def _from_terms(n_symbols: int, *sides: dict[tuple[int, ...], fmpz]) -> Ratio:
    return _as_it_is(*map(fmpz_mpoly_ctx.get(("x", n_symbols), "lex").from_dict, sides))


def _as_it_is(numerator: fmpz_mpoly, denominator: fmpz_mpoly) -> Ratio:
    """The ratio of polynomials that are in its normal form already."""
    ratio = Ratio.__new__(Ratio)
    ratio.numerator, ratio.denominator = numerator, denominator
    if meter := METER.get():
        meter.spend(_steps(numerator, denominator))
    return ratio


def _steps(above: fmpz_mpoly, below: fmpz_mpoly) -> float:
    """The cost of making a ratio. Unlike `Work.steps`, it is charged for each partial result."""
    if (terms := len(above) + len(below)) <= _SHORT_TERMS:
        return 0
    size = terms * (1 + int(above.coefficient(len(above) // 2).bit_length()) // 256)
    if len(below) == 1:
        return size / 2
    # A greatest common divisor is interpolated from its values at about so many points.
    return size * (2 + int(sorted([0, *below.degrees()])[-2]) / 4)


def _cancelled(numerator: fmpz_mpoly, denominator: fmpz_mpoly) -> tuple[fmpz_mpoly, fmpz_mpoly]:
    if denominator.is_one() or (common := numerator.gcd(denominator)).is_one():
        return numerator, denominator
    return numerator / common, denominator / common


class RationalFunctions(FlintField[Ratio]):
    """Quotients of polynomials in `n_symbols` unknowns."""

    symbolic = True

    def __init__(self, public: AnyField, n_symbols: int) -> None:
        super().__init__(public)
        self.ring = fmpz_mpoly_ctx.get(("x", n_symbols), "lex")
        self.zero = self.constant(0, 1)
        self.one = self.constant(1, 1)

    def constant(self, numerator: int, denominator: int) -> Ratio:
        """A rational number as a function."""
        return Ratio(self.ring.constant(numerator), self.ring.constant(denominator))

    def denominator(self, value: Ratio) -> int:
        return math.lcm(*(int(part.denominator.content()) for part in value.parts.values()))

    def numerator(self, value: Ratio, denominator: int) -> Ratio:
        return value if denominator == 1 else value * self.constant(denominator, 1)

    def fraction(self, numerator: object, denominator: int) -> Ratio:
        return cast(Ratio, numerator) * self.constant(1, denominator)

    def sum_by(self, weights: Weights, groups: Indices, n_groups: int) -> Weights:
        if weights.ndim > 1:
            return super().sum_by(weights, groups, n_groups)
        terms: defaultdict[int, list[Ratio]] = defaultdict(list)
        for group, weight in zip(groups.tolist(), weights, strict=True):
            terms[group].append(weight)
        sums = self.zeros(n_groups)
        for group, members in terms.items():
            sums[group] = total(members)
        return sums

    def sum(self, weights: Weights, axis: int) -> Weights:
        turned = np.moveaxis(weights, axis, -1)
        count = math.prod(turned.shape[:-1])
        groups = np.repeat(np.arange(count), turned.shape[-1])
        return self.sum_by(turned.ravel(), groups, count).reshape(turned.shape[:-1])

    def characteristic(self, matrix: Weights) -> list[Ratio]:
        """The characteristic polynomial, from the constant term up."""
        # Faddeev and LeVerrier's recurrence.
        coefficients, adjugate = [self.one], self.identity(len(matrix))
        for step in range(1, len(matrix) + 1):
            adjugate = self.matmul(matrix, adjugate)
            coefficients.append(sum(adjugate.diagonal(), self.zero) * self.constant(-1, step))
            adjugate[np.diag_indices(len(matrix))] += self.full(1, coefficients[-1])
        return coefficients[::-1]

    def factors(self, coefficients: list[Ratio]) -> Iterator[list[Ratio]]:
        """The irreducible factors of a polynomial that holds no root, in the same form."""
        common = unit = self.one.numerator
        for coefficient in coefficients:
            common = common * coefficient.denominator / common.gcd(coefficient.denominator)
        terms = {
            (degree, *powers): number
            for degree, term in enumerate(coefficients)
            for powers, number in (term.numerator * common / term.denominator).terms()
        }
        wider = fmpz_mpoly_ctx.get(("x", 1 + self.ring.nvars()), "lex")
        for factor in irreducible_factors(wider.from_dict(terms)):
            yield [
                Ratio(self.ring.from_dict({p[1:]: n for p, n in factor.terms() if p[0] == d}), unit)
                for d in range(factor.degrees()[0] + 1)
            ]

    def _terms(self, weights: Weights, prime: int) -> tuple[Indices, Indices]:
        point = random.Random(prime).sample(range(1, prime), self.ring.nvars())

        def terms(value: Ratio) -> tuple[int, int]:
            above, below = 0, 1
            for roots, part in value.parts.items():
                top = part.numerator(*point) * math.prod(_root(own, prime) for own in roots)
                bottom = part.denominator(*point)
                above, below = (above * bottom + top * below) % prime, below * bottom % prime
            return int(above), int(below)

        pairs = np.array(once_each(terms, weights).tolist(), np.int64).reshape(-1, 2)
        return pairs[:, 0], pairs[:, 1]


def _root(number: int, prime: int) -> int:
    """A square root modulo a prime, always the same one."""
    if pow(number, prime // 2, prime) != 1:
        raise ZeroDivisionError(f"{number} has no square root modulo {prime}")
    root = int(fmpz(number % prime).sqrtmod(prime))
    return min(root, prime - root)


def irreducible_factors(polynomial: fmpz_mpoly) -> list[fmpz_mpoly]:
    """Each once, and without the constant."""
    # Over the integers, python-flint 0.9 overflows as it sorts factors with long coefficients.
    factors, ring = fmpq_mpoly(polynomial).factor()[1], polynomial.context()
    return [ring.from_dict({powers: n.p for powers, n in own.terms()}) for own, _ in factors]


def hold_roots(weights: Weights) -> bool:
    """Whether any of some ratios is a `Surd`."""
    return bool(set(map(type, weights.flat)) - {Ratio})


def total(terms: list[Ratio]) -> Ratio:
    """The sum of one or more ratios. Those with one denominator go first, as it may cancel."""
    alike: defaultdict[str, list[Ratio]] = defaultdict(list)
    for term in terms:
        alike[str(term.denominator) if len(terms) > 2 and not term.has_roots else ""].append(term)
    return in_pairs([in_pairs(group) for group in alike.values()])


def _product(left: fmpz_mpoly, right: fmpz_mpoly) -> fmpz_mpoly:
    if len(left) * len(right) > MAX_WORKING_TERMS:
        degrees = map(operator.add, left.degrees(), right.degrees())
        _check_degrees(degrees, left.total_degree() + right.total_degree())
    return left * right


def _power(base: fmpz_mpoly, exponent: int) -> fmpz_mpoly:
    if len(base) > 1 and math.comb(exponent + len(base) - 1, exponent) > MAX_WORKING_TERMS:
        degrees = (degree * exponent for degree in base.degrees())
        _check_degrees(degrees, base.total_degree() * exponent)
    return base**exponent


def _check_degrees(degrees: Iterable[int], total_degree: int) -> None:
    """Refuse a polynomial of these degrees, unless they leave room for few enough terms."""
    sides = [int(degree) + 1 for degree in degrees if degree]
    room = min(math.prod(sides), math.comb(int(total_degree) + len(sides), len(sides)))
    if room > MAX_WORKING_TERMS:
        raise LimitExceeded(
            f"a symbolic formula could pass the limit of {MAX_WORKING_TERMS:,} terms, as sums over "
            "many denominators do; use fewer symbols, or one for each whole quotient"
        )
