"""The syntax tree of a weighted expression. Equal parts may be shared, so repeats cost little."""

from collections.abc import Sequence
from functools import reduce
from typing import Generic, Literal, NamedTuple, TypeVar

from automata.limits import check_limit
from automata.semirings.base import Semiring

T = TypeVar("T")

MAX_POSITIONS = 5_000_000
"""The labels, classes, weights and loops in an expression, once its repeats are written out."""


class Term(NamedTuple, Generic[T]):
    """A node, with the weight that it gives the empty word."""

    kind: Literal["labels", "constant", "sum", "product", "star", "plus"]
    empty: T
    parts: Sequence["Term[T]"] = ()
    size: int = 1
    group: int = -1
    """For labels, which set of them."""


class Terms(Generic[T]):
    """Makes the terms of one semiring."""

    def __init__(self, semiring: Semiring[T]) -> None:
        self.semiring = semiring
        self.one: Term[T] = Term("constant", semiring.one)

    def sum(self, parts: Sequence[Term[T]]) -> Term[T]:
        """A choice among one or more terms."""
        if len(parts) == 1:
            return parts[0]
        zero = self.semiring.zero
        empty = reduce(self.semiring.add, (own.empty for own in parts if own.empty != zero), zero)
        return _joined("sum", empty, parts)

    def product(self, parts: Sequence[Term[T]]) -> Term[T]:
        """Terms one after another."""
        if len(parts) <= 1:
            return parts[0] if parts else self.one
        zero = self.semiring.zero
        if any(own.empty == zero for own in parts):
            return _joined("product", zero, parts)
        return _joined("product", reduce(self.semiring.multiply, (p.empty for p in parts)), parts)

    def repeat(self, term: Term[T], least: int, most: int | None) -> Term[T]:
        """The sum of the powers from `least` to `most`. Without `most`, it may be `Divergent`."""
        _check_size(term.size * (least if most is None else most))
        if most is None:
            loops = self.semiring.star(term.empty)
            if not least:
                return Term("star", loops, [term], term.size + 1)
            rest = Term("plus", self.semiring.multiply(term.empty, loops), [term], term.size + 1)
            return self.product([self._power(term, least - 1), rest]) if least > 1 else rest
        if least == most:
            return self._power(term, least)
        _check_size(term.size * most + most - least)
        # Nested as (e(e(e)?)?)?, so that each power counts once and the arcs stay linear.
        rest = self.sum([self.one, term])
        for _ in range(most - least - 1):
            rest = self.sum([self.one, self.product([term, rest])])
        return self.product([self._power(term, least), rest]) if least else rest

    def _power(self, term: Term[T], count: int) -> Term[T]:
        if count < 2:
            return term if count else self.one
        half = self._power(term, count // 2)
        return self.product([half, half, term][: 2 + count % 2])


def _joined(kind: Literal["sum", "product"], empty: T, parts: Sequence[Term[T]]) -> Term[T]:
    size = sum([own.size for own in parts])
    _check_size(size)
    if all(own.kind == "constant" for own in parts):
        return Term("constant", empty, (), size)
    return Term(kind, empty, parts, size)


def _check_size(size: int) -> None:
    check_limit(size, MAX_POSITIONS, "positions, once the repeats are written out,")
