"""Sums of rational functions times square roots of integers, the imaginary unit among them.

Products of the roots of -1 and of distinct primes are linearly independent over the rational
functions (Besicovitch, 1940), so each such sum has one form, and equality is decided exactly.
"""

import math
from collections import defaultdict
from collections.abc import Iterable
from typing import NoReturn

from flint import fmpz

from automata.errors import SemiringError
from automata.limits import check_limit
from automata.semirings.ratios import Ratio, Roots, total

MAX_ROOTS = 64
"""Different roots in one weight: all the products of six."""

MAX_RADICAND_BITS = 64  # so that it is factorised at once


class Surd(Ratio):
    """A weight that holds a root. Being a subclass, it takes over any operation with a `Ratio`."""

    __slots__ = ("_parts",)
    has_roots = True

    def __init__(self, parts: dict[Roots, Ratio]) -> None:
        check_limit(len(parts), MAX_ROOTS, "different square roots in a symbolic weight")
        self._parts = parts

    @property
    def parts(self) -> dict[Roots, Ratio]:
        return self._parts

    def __getattr__(self, name: str) -> NoReturn:
        if name in Ratio.__slots__:
            raise SemiringError("this needs rational coefficients, but a weight holds I or a root")
        raise AttributeError(name)

    def __add__(self, other: Ratio) -> Ratio:
        return gathered([*self.parts.items(), *other.parts.items()])

    def __mul__(self, other: Ratio) -> Ratio:
        return gathered(
            (ours ^ theirs, (left * right).scaled(math.prod(ours & theirs)))
            for ours, left in self.parts.items()
            for theirs, right in other.parts.items()
        )

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> Ratio:
        return Surd({roots: -part for roots, part in self.parts.items()})

    def inverse(self) -> Ratio:
        other = conjugate(self, _greatest_root(self))
        return other * (self * other).inverse()

    def __pow__(self, exponent: int) -> Ratio:
        if exponent < 0:
            return self.inverse() ** -exponent
        if exponent < 2:
            return self if exponent else self / self
        square = (self * self) ** (exponent // 2)
        return square * self if exponent % 2 else square

    def __bool__(self) -> bool:
        return True

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Surd) and self.parts == other.parts

    def __hash__(self) -> int:
        return hash(frozenset(self.parts.items()))


def gathered(terms: Iterable[tuple[Roots, Ratio]]) -> Ratio:
    """The sum of one or more ratios, each times its roots."""
    alike: defaultdict[Roots, list[Ratio]] = defaultdict(list)
    for roots, part in terms:
        alike[roots].append(part)
    sums = {roots: total(parts) for roots, parts in alike.items()}
    parts = {roots: part for roots, part in sums.items() if part}
    return Surd(parts) if any(parts) else next(iter((parts or sums).values()))


def times_root(factor: Ratio, radicand: int) -> Ratio:
    """`factor` times the principal square root of an integer that is not zero."""
    check_limit(radicand.bit_length(), MAX_RADICAND_BITS, "bits under a square root")
    powers = [(int(prime), count) for prime, count in fmpz(abs(radicand)).factor()]
    roots = frozenset([prime for prime, count in powers if count % 2] + [-1] * (radicand < 0))
    return gathered([(roots, factor.scaled(math.prod(p ** (n // 2) for p, n in powers)))])


def conjugate(value: Ratio, root: int = -1) -> Ratio:
    """`value` with the sign of one square root changed; by default, that of I."""
    return gathered((own, -part if root in own else part) for own, part in value.parts.items())


def split_at(value: Ratio, root: int = -1) -> tuple[Ratio, Ratio]:
    """The x and y of x + y sqrt(root); by default, the real and the imaginary part."""
    terms = value.parts.items()
    return (
        gathered((own, part.scaled(root not in own)) for own, part in terms),
        gathered((own - {root}, part.scaled(root in own)) for own, part in terms),
    )


def sign(number: Ratio) -> int:
    """-1, 0 or 1, exactly, for a real weight that holds no symbol."""
    if not number.has_roots:
        return (1 if number.numerator.leading_coefficient() > 0 else -1) if number else 0
    root = _greatest_root(number)
    first, second = map(sign, split_at(number, root))
    # If they differ, the larger square decides.
    return first * sign(number * conjugate(number, root)) if first == -second else first or second


def _greatest_root(value: Ratio) -> int:
    return max(root for roots in value.parts for root in roots)
