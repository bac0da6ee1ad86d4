"""One weight to and from text, such as `1/3`, `2.5e-3`, `inf`, `(1-p)^2` or `(1/2, 3)`.

The text is parsed, in linear time, and is never evaluated as code. The semiring's `coerce` has the
last word, so a new semiring whose weights are numbers, or tuples of them, needs nothing more.
"""

import ast
import inspect
import math
import operator
import re
import reprlib
from collections.abc import Callable
from fractions import Fraction
from functools import partial
from typing import TypeVar

from automata.errors import LimitExceeded, SemiringError
from automata.limits import MAX_NESTING, check_limit
from automata.semirings.base import AnySemiring, Semiring, in_pairs, is_rounded
from automata.semirings.maps import innermost

T = TypeVar("T")

MAX_POWER = 1000
"""The exponent in a weight's text; those of nested powers multiply."""
MAX_RADICAND = 2**64

_DECIMAL_BITS = 2000  # Python may be set to refuse more than 640 decimal digits
_NUMBER = r"0x[0-9a-f]+|(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]{1,4})?j?"
_CONSTANTS = {"inf": math.inf, "True": 1, "False": 0}
_OPERATORS: dict[str, Callable[..., object]] = {
    "+": operator.add,
    "-": operator.neg,
    "*": operator.mul,
    "/": operator.truediv,
    "^": operator.pow,
}


def read_weight(semiring: Semiring[T], text: str) -> T:
    """The weight that `text` stands for, or a `SemiringError` that says why there is none."""
    try:
        if text.lstrip().startswith(("'", '"', "{")):
            literal = ast.literal_eval(text.strip())
            return semiring.coerce(frozenset(literal) if isinstance(literal, set) else literal)
        rounded = not semiring.exact or is_rounded(semiring.one)
        return semiring.coerce(_plain(_Arithmetic(semiring, text).read(), rounded))
    except LimitExceeded:
        raise
    except (ArithmeticError, SyntaxError, TypeError, ValueError) as error:
        cause = "it divides by zero" if isinstance(error, ZeroDivisionError) else error
        raise SemiringError(f"{reprlib.repr(text)} is not in {semiring}: {cause}") from error


def write_weight(weight: object) -> str:
    """Text for `read_weight`. Floats keep every digit."""
    if isinstance(weight, int | Fraction):
        sides = weight.as_integer_ratio()[: 1 if weight.denominator == 1 else 2]
        return "/".join(str(n) if n.bit_length() <= _DECIMAL_BITS else hex(n) for n in sides)
    if isinstance(weight, float):
        return str(weight).removesuffix(".0")
    if isinstance(weight, tuple):
        return f"({', '.join(map(write_weight, weight))}{',' * (len(weight) == 1)})"
    if isinstance(weight, frozenset):
        return f"{{{', '.join(sorted(map(repr, weight)))}}}" if weight else "{}"
    return repr(weight) if isinstance(weight, str) else str(weight)


def _plain(value: object, rounded: bool) -> object:
    if isinstance(value, tuple):
        return tuple(_plain(part, rounded) for part in value)
    if not isinstance(value, Fraction):
        return value
    if rounded:
        return float(value)
    return value.numerator if value.denominator == 1 else value


class _Arithmetic:
    """A recursive-descent parser that computes with fractions and the semiring's symbols."""

    def __init__(self, semiring: AnySemiring, text: str) -> None:
        symbols = {str(symbol): symbol for symbol in getattr(innermost(semiring), "symbols", ())}
        if symbols:
            import sympy

            symbols = {"I": sympy.I, "sqrt": sympy.sqrt} | symbols
        self._names: dict[str, object] = _CONSTANTS | symbols
        names = "|".join(map(re.escape, sorted(self._names, key=len, reverse=True)))
        self._tokens: list[str] = re.findall(rf"(?:{names})(?!\w)|{_NUMBER}|\w+|\*\*|\S", text)
        self._tokens = ["", *reversed(self._tokens)]
        self._power = 1  # the greatest product of nested exponents in what was just read

    def read(self) -> object:
        return self._listed("", 0)

    def _take(self, *tokens: str) -> str:
        return self._tokens.pop() if self._tokens[-1] in tokens else ""

    def _listed(self, closing: str, depth: int) -> object:
        check_limit(depth, MAX_NESTING, "levels of nesting in a weight")
        parts, is_tuple = [self._sum(depth)], False
        while self._take(","):
            is_tuple = True
            if self._tokens[-1] != closing:
                parts.append(self._sum(depth))
        if (token := self._tokens.pop()) != closing:
            raise ValueError(f"{token!r} is out of place" if token else "a ')' is missing")
        return tuple(parts) if is_tuple else parts[0]

    def _sum(self, depth: int) -> object:
        terms = [self._product(depth)]
        while self._tokens[-1] in ("+", "-"):
            terms.append(self._product(depth))
        return in_pairs(terms, partial(_apply, "+"))

    def _product(self, depth: int) -> object:
        value = self._factor(depth)
        while sign := self._take("*", "/"):
            value = _apply(sign, value, self._factor(depth))
        return value

    def _factor(self, depth: int) -> object:
        negated = False
        while sign := self._take("+", "-"):
            negated ^= sign == "-"
        outer, self._power = self._power, 1
        value = self._listed(")", depth + 1) if self._take("(") else self._atom()
        if inspect.isfunction(value):
            if not self._take("(") or not isinstance(
                under := self._listed(")", depth + 1), Fraction
            ):
                raise ValueError("sqrt takes a number in brackets")
            check_limit(abs(under.numerator * under.denominator), MAX_RADICAND, "under a root")
            value = value(under)
        if self._take("^", "**"):
            exponent = self._exponent()
            self._power *= max(abs(exponent), 1)
            check_limit(self._power, MAX_POWER, "as an exponent")
            value = _apply("^", value, exponent)
        self._power = max(outer, self._power)
        return _apply("-", value) if negated else value

    def _exponent(self) -> int:
        opened, sign = self._take("("), self._take("-")
        digits = self._tokens.pop()
        if not digits.isdecimal() or (opened and not self._take(")")):
            raise ValueError("an exponent is a whole number, such as 2")
        return int(sign + digits)

    def _atom(self) -> object:
        token = self._tokens.pop()
        if token in self._names:
            return self._names[token]
        if not re.fullmatch(_NUMBER, token):
            raise ValueError(
                f"{token!r} is no number or symbol" if token else "a number is missing"
            )
        if token.startswith("0x"):
            return Fraction(int(token, 16))
        return complex(token) if token.endswith("j") else Fraction(token)


def _apply(sign: str, *values: object) -> object:
    if any(isinstance(value, tuple) for value in values):
        raise ValueError(f"{sign} does not apply to a tuple")
    if sign == "/" and values[1] == 0:
        raise ZeroDivisionError
    return _OPERATORS[sign](*values)
