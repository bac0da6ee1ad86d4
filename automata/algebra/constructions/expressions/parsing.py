"""The text of an expression to its syntax tree, in one pass and without recursion.

What `re` reads is either read in the same way or refused. The one exception is `<w>`, a weight.
"""

import re
import reprlib
from typing import Generic, NamedTuple, TypeVar

from automata.algebra.constructions.expressions.notation import (
    ESCAPE,
    OPERATORS,
    Notation,
    unescaped,
)
from automata.algebra.constructions.expressions.terms import Term, Terms
from automata.alphabet import UNKNOWN, Alphabet, Label
from automata.errors import AutomataError, InvalidExpression, SemiringError, UnknownSymbol
from automata.semirings.base import Semiring
from automata.semirings.text import read_weight

T = TypeVar("T")

_QUOTED = r'"(?:[^"\\]|\\.)*"'
_SHARED = (
    r"(?P<repeat>(?:[*+?]|\{(?:[0-9]{1,18}|[0-9]{0,18},[0-9]{0,18})\})\??)|(?P<weight><[^<>]*>)"
    r"|(?P<open>\((?:\?:|(?!\?)))|(?P<close>\))|(?P<bar>\|)|(?P<any>\.)|(?P<class>\[\^?)|(?P<bad>.)"
)
_CHARACTERS = re.compile(rf"(?P<run>[^{OPERATORS}^$]+)|(?P<name>{ESCAPE})|{_SHARED}", re.S)
_NAME = rf'{_QUOTED}|(?:[^{OPERATORS}\]"\s]|\\.)+'
_NAMES = re.compile(rf"(?P<space>\s+)|(?P<name>{_NAME})|{_SHARED}", re.S)
_CHARACTER_MEMBER = re.compile(rf"({ESCAPE}|[^\\])(?:-({ESCAPE}|[^\]\\]))?", re.S)
_NAMED_MEMBER = re.compile(rf"\s+|({_NAME})()", re.S)

_FAULTS = {
    "(": "of the groups that start with (?, only (?:...) is supported",
    "{": r"a count is written {3}, {2,5}, {2,} or {,5}; the label { is written \{",
    "<": r"this weight has no closing >; the label < is written \<",
    '"': "this quote is never closed",
    "\\": "nothing follows this backslash",
    "]": "this ] closes no class",
    "^": r"an expression always matches the whole word, so drop ^; the label is written \^",
    "$": r"an expression always matches the whole word, so drop $; the label is written \$",
}


class LabelSet(NamedTuple):
    """Some labels or, if `negated`, all the others."""

    labels: frozenset[Label]
    negated: bool = False


class ExpressionParser(Generic[T]):
    """Reads one expression.

    Attributes:
        groups: A term for each set of labels met so far, numbered in this order.
    """

    def __init__(self, text: str, semiring: Semiring[T], alphabet: Alphabet | None) -> None:
        self._text, self._terms, self._alphabet = text, Terms(semiring), alphabet
        self._notation = Notation(alphabet or Alphabet())
        self._place = self._end = 0  # where the token at hand starts and ends
        self._named: dict[str, Term[T]] = {}
        self._weights: dict[str, Term[T]] = {}
        self.groups: dict[LabelSet, Term[T]] = {}

    def parse(self) -> Term[T]:
        """The whole tree. Any error gives its column."""
        try:
            return self._parse()
        except AutomataError as error:
            if isinstance(error, InvalidExpression):
                error.column = self._place + 1
            ahead = self._text[self._place : self._place + 12]
            place = f"column {self._place + 1} of the expression, at {ahead!r}: "
            raise error.add_context(place) from None

    def _parse(self) -> Term[T]:
        terms, tokens = self._terms, _CHARACTERS if self._notation.by_character else _NAMES
        outer: list[tuple[int, list[Term[T]], list[Term[T]]]] = []
        choices: list[Term[T]] = []
        factors: list[Term[T]] = []
        last: str | None = "open"
        while token := tokens.match(self._text, self._end):
            kind, text, (self._place, self._end) = token.lastgroup, token[0], token.span()
            if kind == "space":
                continue
            if kind == "run":
                if not (run := self._run(text)):
                    continue
                factors += run
            elif kind == "name":
                factors.append(self._label(self._name(text)))
            elif kind == "bar":
                choices.append(terms.product(factors))
                factors = []
            elif kind == "open":
                outer.append((self._place, choices, factors))
                choices, factors = [], []
            elif kind == "close":
                if not outer:
                    raise InvalidExpression("this ) closes no group")
                group = terms.sum([*choices, terms.product(factors)])
                _, choices, factors = outer.pop()
                factors.append(group)
            elif kind == "repeat":
                if last == "repeat":
                    raise InvalidExpression("a repeat of a repeat needs parentheses, as in (a*)+")
                if last in ("open", "bar", "weight"):
                    raise InvalidExpression("there is nothing to repeat")
                factors.append(terms.repeat(factors.pop(), *_bounds(text)))
            elif kind == "weight":
                factors.append(self._weight(text[1:-1]))
            elif kind in ("any", "class"):
                members = self._members() if kind == "class" else frozenset()
                factors.append(self._group(LabelSet(members, negated=text != "[")))
            else:
                raise InvalidExpression(_FAULTS[text])
            last = kind
        if outer:
            self._place = outer[-1][0]
            raise InvalidExpression("this ( is never closed")
        return terms.sum([*choices, terms.product(factors)])

    def _run(self, text: str) -> list[Term[T]]:
        """The terms of characters that hold no operator."""
        try:
            return [self._named[character] for character in text]
        except KeyError:
            pass
        # UNKNOWN is a longer name, so it may be spelt out and spaced where that cannot mislead.
        labels, start, run = self._notation.labels, self._place, []
        lenient = "UNKNOWN" in labels
        for match in re.finditer("UNKNOWN|." if lenient and "U" not in labels else "(?s).", text):
            self._place = start + match.start()
            if not (lenient and match[0] == " " and " " not in labels):
                run.append(self._label(match[0]))
        return run

    def _members(self) -> frozenset[Label]:
        """The labels in a class, whose opening bracket has been read."""
        by_character, opening, first = self._notation.by_character, self._place, self._end
        pattern = _CHARACTER_MEMBER if by_character else _NAMED_MEMBER
        members: set[Label] = set()
        # As in `re`, a ] that comes first is a member.
        while not self._text.startswith("]", self._end) or self._end == first:
            if not (member := pattern.match(self._text, self._end)):
                if self._end == len(self._text):
                    self._place = opening
                    raise InvalidExpression("this [ is never closed")
                self._place = self._end
                raise InvalidExpression("a label was expected; one with operators needs quotes")
            self._place, self._end = member.span()
            if member[2]:
                members.update(self._range(self._name(member[1]), self._name(member[2])))
            elif member[1]:
                members.add(self._lookup(self._name(member[1])))
        self._end += 1
        return frozenset(members)

    def _range(self, low: str, high: str) -> list[Label]:
        if low > high:
            raise InvalidExpression("this range runs backwards")
        if self._alphabet is None:
            return list(map(chr, range(ord(low), ord(high) + 1)))
        names = self._notation.names
        return [own for own, name in names.items() if low <= name <= high and own is not UNKNOWN]

    def _name(self, text: str) -> str:
        """A name without its quotes and escapes."""
        if text.startswith('"') and not self._notation.by_character:
            text = text[1:-1]
        return re.sub(ESCAPE, _character, text, flags=re.S) if "\\" in text else text

    def _lookup(self, name: str) -> Label:
        if self._alphabet is None:
            return name
        labels = self._notation.labels.get(name, [])
        if len(labels) > 1:
            raise InvalidExpression(f"{len(labels)} labels of the alphabet print as {name}")
        if not labels:
            listed = reprlib.repr(list(self._notation.labels))
            hint = "; a name that holds spaces or operators goes in double quotes"
            if self._notation.by_character:
                hint = "; each character is a label here, a space too" * (name == " ")
            raise UnknownSymbol(f"the label {name!r} is not in the alphabet {listed}{hint}", name)
        return labels[0]

    def _label(self, name: str) -> Term[T]:
        if name not in self._named:
            self._named[name] = self._group(LabelSet(frozenset([self._lookup(name)])))
        return self._named[name]

    def _group(self, labels: LabelSet) -> Term[T]:
        term = Term("labels", self._terms.semiring.zero, group=len(self.groups))
        return self.groups.setdefault(labels, term)

    def _weight(self, text: str) -> Term[T]:
        if text not in self._weights:
            try:
                self._weights[text] = Term("constant", read_weight(self._terms.semiring, text))
            except SemiringError as error:
                raise InvalidExpression("the weight ", error) from None
        return self._weights[text]


def _bounds(repeat: str) -> tuple[int, int | None]:
    """The least and most counts. A lazy repeat matches the same whole words as a greedy one."""
    if repeat[0] != "{":
        return {"*": (0, None), "+": (1, None), "?": (0, 1)}[repeat[0]]
    counts = repeat.strip("{}?").split(",")
    least, most = int(counts[0] or 0), int(counts[-1]) if counts[-1] else None
    if most is not None and most < least:
        raise InvalidExpression("the least count is above the greatest")
    return least, most


def _character(escape: re.Match[str]) -> str:
    if (character := unescaped(escape[0])) is None:
        raise InvalidExpression(f"{escape[0]} is not supported; list the labels, as in [0-9]")
    return character
