"""A quotient of FLINT's polynomials as a SymPy expression, in the form that SymPy would give it.

SymPy's constructors query each coefficient's assumptions and sort terms by comparisons in Python,
which can take longer than finding the formula did. Here terms are put in that order by a key.
That leans on SymPy's internals, so any release but those known to agree uses the constructors.
"""

from collections.abc import Sequence
from functools import cache, cmp_to_key
from operator import itemgetter
from typing import TypeAlias

import sympy
from flint import fmpz_mpoly

_Keyed: TypeAlias = tuple[tuple[object, ...], sympy.Expr]

_KNOWN_RELEASES = ("1.14.0",)

# `Basic.compare` goes by class, in this order, and then by the number of arguments.
_HALF, _MINUS_ONE, _INTEGER, _RATIONAL, _SYMBOL, _POWER, _PRODUCT = range(7)


def quotient(above: fmpz_mpoly, below: fmpz_mpoly, symbols: Sequence[sympy.Expr]) -> sympy.Expr:
    """The expanded numerator over the expanded denominator. They have no common factor."""
    # Other classes, such as `Dummy`, are sorted elsewhere, so they too are left to SymPy.
    direct = sympy.__version__ in _KNOWN_RELEASES and all(
        type(symbol) is sympy.Symbol and symbol.is_commutative for symbol in symbols
    )
    build = _polynomial if direct else _by_constructors
    if below.is_constant():
        return build(above, int(below.leading_coefficient()), symbols)
    numerator, denominator = (build(side, 1, symbols) for side in (above, below))
    if len(below) == 1 or not direct:
        return numerator / denominator
    inverse = _power(denominator, -1)
    factors = () if above.is_one() else sympy.Mul.make_args(numerator)
    ordered = (inverse, numerator) if len(above) > 1 else (*factors, inverse)
    return sympy.Mul._from_args(ordered, is_commutative=True)


def _by_constructors(terms: fmpz_mpoly, divisor: int, symbols: Sequence[sympy.Expr]) -> sympy.Expr:
    products = (
        sympy.Mul(sympy.Rational(int(whole), divisor), *map(sympy.Pow, symbols, map(int, powers)))
        for powers, whole in terms.terms()
    )
    return sympy.Add(*products)


def _polynomial(polynomial: fmpz_mpoly, divisor: int, symbols: Sequence[sympy.Expr]) -> sympy.Expr:
    ranks = sorted(symbols, key=cmp_to_key(sympy.Basic.compare))

    @cache
    def power(place: int, exponent: int) -> _Keyed:
        symbol = symbols[place]
        if exponent == 1:
            return (_SYMBOL, ranks.index(symbol)), symbol
        return (_POWER, ranks.index(symbol), exponent), _power(symbol, exponent)

    constant, terms = [], []
    for exponents, whole in zip(polynomial.monoms(), polynomial.coeffs(), strict=True):
        factors = sorted([power(place, int(n)) for place, n in enumerate(exponents) if n])
        number = sympy.Integer(int(whole)) if divisor == 1 else sympy.Rational(int(whole), divisor)
        if not factors:
            constant.append(number)
            continue
        if number is not sympy.S.One:
            factors.insert(0, ((_class_of(number), number.p, number.q), number))
        keys, arguments = zip(*factors, strict=True)
        product = sympy.Mul._from_args(arguments, is_commutative=True)
        terms.append((keys[0] if len(keys) == 1 else (_PRODUCT, len(keys), keys), product))
    terms.sort(key=itemgetter(0))
    ordered = constant + [term for _, term in terms]
    return sympy.Add._from_args(ordered, is_commutative=True)


def _power(base: sympy.Expr, exponent: int) -> sympy.Expr:
    power = sympy.Expr.__new__(sympy.Pow, base, sympy.Integer(exponent))
    power.is_commutative = True
    return power


def _class_of(number: sympy.Rational) -> int:
    if number.q == 1:
        return _MINUS_ONE if number.p == -1 else _INTEGER
    return _HALF if number is sympy.S.Half else _RATIONAL
