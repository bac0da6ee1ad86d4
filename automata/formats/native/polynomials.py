"""Symbolic weights to and from JSON, as lists of terms: no text is ever parsed or evaluated.

A weight is a numerator and a denominator in lowest terms, and a term is an integer coefficient
with one exponent for each symbol. Degrees are bounded, so that a short file stays a small job.
"""

import math
import reprlib

import sympy

from automata.errors import FormatError
from automata.formats.fields import Document, expect, field
from automata.formats.native.labels import read_integer, write_fraction
from automata.limits import check_limit
from automata.semirings.ratios import Ratio
from automata.semirings.surds import MAX_ROOTS, times_root
from automata.semirings.symbols import Symbolic, SymbolicRatios, Terms

MAX_SYMBOLS = 1000
MAX_EXPONENT = 1000
MAX_SHARED_DEGREES = 1_000_000
"""The product of the degrees of the symbols that are in both numerator and denominator."""


def encode_symbols(semiring: Symbolic) -> list[Document]:
    """Each symbol's name and assumptions."""
    check_limit(len(semiring.symbols), MAX_SYMBOLS, "symbols")
    for symbol in semiring.symbols:
        if type(symbol) is not sympy.Symbol:
            raise FormatError(f"{symbol} is a {type(symbol).__name__}; only a Symbol can be saved")
    return [
        {"name": symbol.name, "assumptions": dict(sorted(symbol.assumptions0.items()))}
        for symbol in semiring.symbols
    ]


def decode_symbols(saved: list[object]) -> Symbolic:
    """The semiring that `encode_symbols` described."""
    check_limit(len(saved), MAX_SYMBOLS, "symbols")
    symbols = tuple(_decode_symbol(expect(each, dict, "a symbol")) for each in saved)
    semiring = Symbolic(*symbols)
    if semiring.symbols != symbols:
        raise FormatError("the symbols are not in the order of their names")
    return semiring


def encode_ratio(semiring: SymbolicRatios, weight: Ratio) -> object:
    """`[numerator, denominator]`, each a list of `[coefficient, exponents]`.

    A weight with square roots is `{"roots": [[integer under the root, its factor], ...]}`.
    """
    if weight.has_roots:
        factors = sorted((math.prod(roots), part) for roots, part in weight.parts.items())
        return {"roots": [[write_fraction(n), encode_ratio(semiring, x)] for n, x in factors]}
    parts = semiring.terms(weight)
    check_degrees(*parts)
    return [[[write_fraction(c), list(powers)] for powers, c in part.items()] for part in parts]


def decode_ratio(semiring: SymbolicRatios, saved: object) -> Ratio:
    """The weight that `encode_ratio` wrote."""
    if not isinstance(saved, dict):
        return _decode_quotient(semiring, saved)
    pairs = [_pair(own, "a square root") for own in field(saved, "roots", list)]
    check_limit(len(pairs), MAX_ROOTS, "different square roots in a symbolic weight")
    factors = {read_integer(radicand): factor for radicand, factor in pairs}
    if 0 in factors or len(factors) < len(pairs):
        raise FormatError("the numbers under a weight's square roots must differ, and not be zero")
    terms = (times_root(_decode_quotient(semiring, x), n) for n, x in factors.items())
    return sum(terms, semiring.zero)


def _decode_quotient(semiring: SymbolicRatios, saved: object) -> Ratio:
    size = len(semiring.symbols)
    above, below = (_decode_terms(part, size) for part in _pair(saved, "a symbolic weight"))
    if not any(below.values()):
        raise FormatError("a symbolic weight has a denominator of zero")
    check_degrees(above, below)
    # Cancelling x - 1 from x^1000 - 1 would turn two terms into a thousand.
    numerator, denominator = map(semiring.ring.from_dict, (above, below))
    if len(below) > 1 and not numerator.gcd(denominator).is_constant():
        raise FormatError("a symbolic weight is not in lowest terms")
    return Ratio(numerator, denominator)


def _decode_symbol(saved: Document) -> sympy.Symbol:
    name, assumptions = field(saved, "name", str), field(saved, "assumptions", dict)
    refusal = FormatError(f"the symbol {name!r} cannot assume {reprlib.repr(assumptions)}")
    if not all(type(value) is bool for value in assumptions.values()):
        raise refusal
    try:
        return sympy.Symbol(name, **assumptions)
    except (TypeError, ValueError) as error:
        raise refusal from error


def _decode_terms(saved: object, n_symbols: int) -> Terms:
    terms = {}
    for term in expect(saved, list, "a polynomial"):
        coefficient, listed = _pair(term, "a term")
        powers = tuple(expect(n, int, "an exponent") for n in expect(listed, list, "exponents"))
        if len(powers) != n_symbols or min(powers) < 0 or powers in terms:
            raise FormatError(f"{reprlib.repr(listed)} are not the exponents of a new term")
        terms[powers] = read_integer(coefficient)
    return terms


def check_degrees(above: Terms, below: Terms) -> None:
    """Refuse a weight whose degrees are past the limits for a file."""
    upper, lower = (list(map(max, zip(*part, strict=True))) for part in (above, below))
    check_limit(max(upper + lower), MAX_EXPONENT, "as an exponent")
    shared = math.prod(max(pair) for pair in zip(upper, lower, strict=False) if all(pair))
    check_limit(min(shared, 10**18), MAX_SHARED_DEGREES, "as a product of degrees")


def _pair(saved: object, what: str) -> list[object]:
    if len(pair := expect(saved, list, what)) != 2:
        raise FormatError(f"{what} must be a pair, not {reprlib.repr(saved)}")
    return pair
