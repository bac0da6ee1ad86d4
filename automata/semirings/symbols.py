"""Weights that are rational functions of named symbols, as SymPy expressions.

Coefficients are rational, or hold I and square roots of rationals; see `surds`. Every weight is in
one normal form, an expanded numerator over an expanded denominator in lowest terms (one for each
root), so `==` decides equality. A result holds for generic values of the symbols: wherever no
denominator met on the way is zero.
"""

import math
import numbers
import operator
from collections.abc import Iterator, Mapping
from contextlib import suppress
from fractions import Fraction
from functools import lru_cache, reduce
from itertools import chain
from typing import TypeAlias

import numpy as np
import sympy
from flint import fmpz_mpoly

from automata.arrays import Flags, Floats, Indices, Weights
from automata.errors import Divergent, InvalidSetting, LimitExceeded, SemiringError
from automata.limits import check_limit
from automata.semirings.base import AnySemiring, Field, Ordered, entrywise, once_each
from automata.semirings.canonical import quotient
from automata.semirings.exact import RATIONAL
from automata.semirings.flint_fields import reflections
from automata.semirings.formula import Formula
from automata.semirings.inequalities import are_contradictory
from automata.semirings.ratios import Ratio, RationalFunctions, hold_roots, total
from automata.semirings.static import SupportsRatio, SupportsSubs
from automata.semirings.surds import conjugate, sign, split_at, times_root
from automata.semirings.work import MAX_REFUTING_STEPS, metered

MAX_TERMS = 20_000
"""In the numerator or the denominator of a weight. SymPy takes a second or so to build as many."""

_ROOT_STATES = (3, 12)
"""Of a matrix with roots whose stability is decided: if it holds symbols, and if it holds none."""

Terms: TypeAlias = Mapping[tuple[int, ...], int]
"""A polynomial: the integer coefficient of each tuple of exponents, one exponent a symbol."""


class Symbolic(Field[Formula], Ordered[Formula]):
    """Rational functions of `symbols`, which may hold I and square roots. Made by `symbolic`."""

    accepts: SupportsSubs | SupportsRatio
    zero: Formula = sympy.S.Zero
    one: Formula = sympy.S.One
    symbolic = True
    weight_scale = "linear"

    def __init__(self, *symbols: sympy.Symbol) -> None:
        for symbol in symbols:
            if not isinstance(symbol, sympy.Symbol):
                raise InvalidSetting(f"symbolic takes SymPy symbols or their names, not {symbol!r}")
        if not symbols or len({symbol.name for symbol in symbols}) < len(symbols):
            raise InvalidSetting("symbolic needs at least one symbol, and no name twice")
        self.symbols = tuple(sorted(symbols, key=lambda symbol: symbol.name))
        self.name = f"symbolic({', '.join(symbol.name for symbol in self.symbols)})"
        self._working = SymbolicRatios(self)

    @property
    def working(self) -> "SymbolicRatios":
        return self._working

    def lift(self, weights: Weights) -> Weights:
        return once_each(self.working.ratio, weights)

    def lower(self, weights: Weights) -> Weights:
        return once_each(self.working.expression, weights)

    def add(self, left: sympy.Expr, right: sympy.Expr) -> sympy.Expr:
        return self.working.expression(self.working.ratio(left) + self.working.ratio(right))

    def multiply(self, left: sympy.Expr, right: sympy.Expr) -> sympy.Expr:
        return self.working.expression(self.working.ratio(left) * self.working.ratio(right))

    def coerce(self, value: object) -> sympy.Expr:
        return self.working.expression(self.working.coerce(value))

    def terms(self, value: sympy.Expr) -> tuple[Terms, Terms]:
        """The numerator and denominator of a weight, as plain integers."""
        return self.working.terms(self.working.ratio(value))

    def star(self, value: sympy.Expr) -> sympy.Expr:
        return self.working.expression(self.working.star(self.working.ratio(value)))

    def star_times(self, matrix: Weights, right: Weights) -> Weights:
        return self.lower(self.working.star_times(self.lift(matrix), self.lift(right)))

    def negate(self, weights: Weights) -> Weights:
        return self.lower(-self.lift(weights))

    def divide(self, left: Weights, right: Weights) -> Weights:
        return self.lower(np.asarray(self.lift(left) / self.lift(right)))

    def sum(self, weights: Weights, axis: int) -> Weights:
        return self.lower(self.working.sum(self.lift(weights), axis))

    def sum_by(self, weights: Weights, groups: Indices, n_groups: int) -> Weights:
        return self.lower(self.working.sum_by(self.lift(weights), groups, n_groups))

    def matmul(self, left: Weights, right: Weights) -> Weights:
        return self.lower(self.working.matmul(self.lift(left), self.lift(right)))

    def nonzero(self, weights: Weights) -> Flags:
        return entrywise(lambda value: value is not self.zero, weights, np.bool_)

    def negative(self, weights: Weights) -> Flags:
        """A weight that is not real counts too, as it can cancel and is no probability."""
        return self.working.negative(self.lift(weights))

    def to_fractions(self, weights: Weights) -> Weights:
        """Weights that hold no symbol, as fractions."""
        return entrywise(_fraction, weights)

    def to_floats(self, weights: Weights) -> Floats:
        return RATIONAL.to_floats(once_each(_nearly, weights))

    def to_logs(self, weights: Weights) -> Floats:
        return RATIONAL.to_logs(once_each(_nearly, weights))

    def log_moduli(self, weights: Weights) -> Floats:
        return RATIONAL.log_moduli(once_each(_nearly, weights))

    def complex_parts(self, weights: Weights) -> tuple[Weights, Weights]:
        real, imaginary = self.working.complex_parts(self.lift(weights))
        return self.lower(real), self.lower(imaginary)

    def substitute(
        self, weights: Weights, at: Mapping[object, object], target: AnySemiring
    ) -> Weights:
        """Substitution is exact. A float is taken only if `target` rounds anyway."""
        by_name = {symbol.name: symbol for symbol in self.symbols}
        values = {}
        for key, value in at.items():
            if str(key) not in by_name:
                raise InvalidSetting(f"{key} is not a symbol of {self}")
            try:
                exact = value
                if isinstance(value, float | complex) and not target.exact:
                    exact = Fraction(value.real) + Fraction(value.imag) * sympy.I
                values[by_name[str(key)]] = (target if target.symbolic else self).coerce(exact)
            except (ValueError, OverflowError) as error:
                raise SemiringError(f"{value!r} cannot be the value of {key}: {error}") from error

        def evaluated(weight: sympy.Expr) -> sympy.Expr:
            result = weight.xreplace(values)
            if result.is_Rational:
                return result
            with suppress(ZeroDivisionError):  # roots cancel only in the normal form
                if not result.has(sympy.zoo, sympy.nan):
                    numeric = not result.free_symbols
                    return (
                        self.working.expression(self.working.ratio(result)) if numeric else result
                    )
            raise SemiringError(f"the weight {weight} divides by zero at {values}")

        return once_each(evaluated, weights)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Symbolic) and other.symbols == self.symbols

    def __hash__(self) -> int:
        return hash(self.symbols)

    def __reduce__(self) -> tuple[object, ...]:
        return Symbolic, self.symbols


class SymbolicRatios(RationalFunctions, Ordered[Ratio]):
    """The `working` form of `Symbolic`. It calls SymPy only for signs and conditions."""

    def __init__(self, public: Symbolic) -> None:
        super().__init__(public, len(public.symbols))
        self.symbols = public.symbols
        self.ratio = lru_cache(1 << 14)(self._parse)
        self._assumes = any(len(symbol.assumptions0) > 1 for symbol in self.symbols)
        self._not_real = [symbol for symbol in self.symbols if symbol.is_real is False]

    def _check_real(self) -> None:
        """Signs and moduli are worked out for real values."""
        for symbol in self._not_real:
            raise SemiringError(
                f"{symbol} is declared not to be real, but sums over cycles need real symbols; "
                "write x + I*y in its place"
            )

    def coerce(self, value: object) -> Ratio:
        if isinstance(value, Ratio):
            return value
        if isinstance(value, numbers.Real):
            return self.constant(*RATIONAL.coerce(value).as_integer_ratio())
        if not isinstance(value, sympy.Expr):
            raise ValueError("weights are integers, Fractions or SymPy expressions")
        try:
            return _checked(self.ratio(value))
        except ZeroDivisionError as error:
            raise ValueError(str(error)) from error

    def check(self, weights: Weights) -> None:
        super().check(weights)
        entrywise(_checked, weights)

    def terms(self, value: Ratio) -> tuple[Terms, Terms]:
        """The numerator and denominator of a weight, as plain integers."""
        return _terms(value.numerator), _terms(value.denominator)

    def expression(self, ratio: Ratio) -> sympy.Expr:
        """The inverse of `ratio`."""
        if ratio.has_roots:
            parts = ratio.parts.items()
            return sympy.Add(*(self.expression(x) * sympy.sqrt(math.prod(n)) for n, x in parts))
        return quotient(_checked(ratio).numerator, ratio.denominator, self.symbols)

    def is_positive(self, value: Ratio) -> bool:
        self._check_real()
        if value.has_roots or not value or (self._assumes and self._is_negative(value)):
            return False
        # The last terms decide if each symbol is far smaller than the next.
        above, below = value.numerator, value.denominator
        return bool(above.coefficient(len(above) - 1) * below.coefficient(len(below) - 1) > 0)

    def negative(self, weights: Weights) -> Flags:
        return once_each(self._is_negative, weights, np.bool_)

    def complex_parts(self, weights: Weights) -> tuple[Weights, Weights]:
        pairs = once_each(split_at, weights)
        return entrywise(operator.itemgetter(0), pairs), entrywise(operator.itemgetter(1), pairs)

    def substitute(
        self, weights: Weights, at: Mapping[object, object], target: AnySemiring
    ) -> Weights:
        return self.public.substitute(self.to_public(weights), at, target)

    def star(self, value: Ratio) -> Ratio:
        # One that is under one where the symbols are near zero needs no search for values.
        light = self.is_positive(self.one - value) and self.is_positive(self.one + value)
        if self.modulus_under_one(value) is sympy.false or (
            not light and self.never_has_star(self.full((1, 1), value))
        ):
            raise Divergent(
                f"the sum of the powers of {self.expression(value)} diverges"
                + ("" if value.is_number() else ", whatever the symbols are")
            )
        return (self.one - value).inverse()

    def star_times(self, matrix: Weights, right: Weights) -> Weights:
        # With roots and symbols together the test is slow, and seldom says no.
        skipped = hold_roots(matrix) and not all(map(Ratio.is_number, matrix.flat))
        if (len(matrix) == 1 or not skipped) and self.stability(matrix) is sympy.false:
            raise Divergent("the sum of the powers of a matrix diverges, whatever the symbols are")
        return self.solve(self.subtract(self.identity(len(matrix)), matrix), right)

    def stability(self, matrix: Weights) -> sympy.logic.boolalg.Boolean:
        """The condition on real values of the symbols for the spectral radius to be below one."""
        if not hold_roots(matrix):
            factors = list(self.factors(self.characteristic(matrix)))
        elif len(matrix) == 1:
            return self.modulus_under_one(matrix[0, 0])
        else:
            limit = _ROOT_STATES[all(map(Ratio.is_number, matrix.flat))]
            check_limit(len(matrix), limit, "states on cycles whose weights hold I or square roots")
            factors = [self.characteristic(matrix)]
        return sympy.And(
            *(
                self.modulus_under_one(n)
                for factor in factors
                for n in reflections(factor, conjugate)
            )
        )

    def never_has_star(self, matrix: Weights) -> bool:
        """Whether it is proved, within the limits, that no values make a small matrix stable."""
        if not hold_roots(matrix):
            with suppress(LimitExceeded), metered(self, MAX_REFUTING_STEPS):
                return self.is_never_stable([self.characteristic(matrix)])
        return False

    def is_never_stable(self, factors: list[list[Ratio]]) -> bool:
        """Whether all values leave a root of some polynomial on or outside the unit circle."""
        return are_contradictory(self._inequalities(factors))

    def _inequalities(self, factors: list[list[Ratio]]) -> Iterator[fmpz_mpoly]:
        """Polynomials that are all positive where the factors are stable and assumptions hold."""
        self._check_real()
        for symbol, unknown in zip(self.symbols, self.ring.gens(), strict=True):
            if symbol.is_nonnegative or symbol.is_nonpositive:
                yield unknown if symbol.is_nonnegative else -unknown
        # These follow from the full test, but are of far lower degree.
        positive: list[Ratio] = []
        for *others, leading in factors:
            monic = [*(own / leading for own in others), self.one][::-1]
            positive += [total(monic), total([*monic[::2], *(-own for own in monic[1::2])])]
            for place, own in enumerate(monic[1:], 1):
                bound = self.constant(math.comb(len(others), place), 1)
                positive += [bound - own, bound + own]
        tested = chain.from_iterable(map(reflections, factors))
        sides = (side for own in tested for side in (self.one - own, self.one + own))
        for own in chain(sorted(positive, key=Ratio.n_terms), sides):
            yield own.numerator * own.denominator

    def modulus_under_one(self, number: Ratio) -> sympy.logic.boolalg.Boolean:
        """That the modulus is below one; true or false if the symbols' assumptions settle it."""
        self._check_real()
        if not _is_real(number):
            number *= conjugate(number)
        if number.is_number():
            return sympy.S(sign(self.one - number * number) > 0)
        if not number.has_roots and number.numerator.leading_coefficient() < 0:
            number = -number
        value, one = self.expression(number), self.one
        # SymPy is slow to find that it cannot decide.
        if all(symbol.is_real for symbol in value.free_symbols):
            signs = [self.expression(side).is_positive for side in (one - number, one + number)]
            if False in signs or all(signs):
                return sympy.true if all(signs) else sympy.false
        return sympy.Lt(sympy.Abs(value, evaluate=False), 1, evaluate=False)

    def _is_negative(self, value: Ratio) -> bool:
        if not _is_real(value):
            return True
        if value.is_number():
            return sign(value) < 0
        return self._assumes and bool(self.expression(value).is_negative)

    def _parse(self, value: sympy.Expr) -> Ratio:
        if value.is_Rational:
            return self.constant(int(value.p), int(value.q))
        if value.is_Add:
            return total(list(map(self._parse, value.args)))
        if value.is_Mul:
            return reduce(operator.mul, map(self._parse, value.args))
        if value.is_Pow and value.exp.is_Integer:
            return self._parse(value.base) ** int(value.exp)
        if value is sympy.I:
            return times_root(self.one, -1)
        if value.is_Pow and value.base.is_Rational and value.exp.is_Rational and value.exp.q == 2:
            above, below = int(value.base.p), int(value.base.q)
            return times_root(self.constant(1, below), above * below) ** int(value.exp.p)
        if value in self.symbols:
            return Ratio(self.ring.gen(self.symbols.index(value)), self.one.numerator)
        if value.is_Float:
            raise ValueError("a float is not exact; write a Fraction or a SymPy Rational")
        if value.is_Symbol:
            raise ValueError(f"{value} is not one of its symbols, or has other assumptions")
        raise ValueError(
            f"{value} is not a quotient of polynomials in its symbols, rationals, I and square "
            "roots of rationals; for sqrt(p), write q**2 in place of p"
        )


def symbolic(*symbols: sympy.Symbol | str) -> Symbolic:
    """The field of rational functions of SymPy symbols; a string names some, as in `"p q"`.

    >>> p = sympy.Symbol("p")
    >>> symbolic(p).add(p, 1 - p)
    1
    """
    listed: list[sympy.Symbol] = []
    for given in symbols:
        is_text = isinstance(given, str)
        listed += map(sympy.Symbol, given.replace(",", " ").split()) if is_text else [given]
    return Symbolic(*listed)


def _checked(ratio: Ratio) -> Ratio:
    if ratio.has_roots:
        list(map(_checked, ratio.parts.values()))
    elif (size := max(len(ratio.numerator), len(ratio.denominator))) > MAX_TERMS:
        check_limit(size, MAX_TERMS, "terms in a symbolic weight")
    return ratio


def _terms(polynomial: fmpz_mpoly) -> Terms:
    return {tuple(map(int, powers)): int(factor) for powers, factor in polynomial.terms()}


def _is_real(value: Ratio) -> bool:
    return not (value.has_roots and any(-1 in roots for roots in value.parts))


def _fraction(value: Formula) -> Fraction:
    if value.free_symbols:
        raise SemiringError(
            f"the weight {value} is not a number; give the symbols values first, "
            "as in model.over(RATIONAL, at={p: Fraction(1, 2)})"
        )
    if not value.is_Rational:
        wider = "COMPLEX" if value.has(sympy.I) else "REAL"
        raise SemiringError(f"the weight {value} is not rational; {wider} can hold it")
    return Fraction(int(value.p), int(value.q))


def _nearly(value: Formula) -> Fraction:
    """A real number, to more digits than a float has."""
    if value.is_Rational or value.free_symbols or value.has(sympy.I):
        return _fraction(value)
    return _fraction(sympy.Rational(value.evalf(30, maxn=100_000)))
