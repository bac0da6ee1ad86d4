"""Short text for an expression, by rules that hold in every semiring.

Common prefixes and suffixes of alternatives are factored out, single labels join in classes, and
runs become `+`, `?` and counts. Equal atoms are stored once, so comparing two costs one step.
"""

import re
from collections.abc import Hashable, Iterable, Iterator, Sequence
from itertools import groupby, takewhile
from typing import Generic, NamedTuple, TypeAlias, TypeVar

from automata.algebra.constructions.expressions.notation import Notation
from automata.alphabet import UNKNOWN, Alphabet
from automata.errors import SemiringError
from automata.semirings.base import Semiring
from automata.semirings.text import read_weight, write_weight

T = TypeVar("T")

_DEEPEST_FACTORING = 100
_SHORTEST_RANGE = 4


class Factor(NamedTuple):
    """The sum of the powers of an atom, from `least` to `most`."""

    atom: int
    least: int = 1
    most: int | None = 1


Form: TypeAlias = tuple[Factor, ...]
"""A product. The empty one is the empty word."""


class Simplifier(Generic[T]):
    """Makes forms, and prints them. An atom is a set of symbols, a weight, or a sum of forms."""

    def __init__(self, semiring: Semiring[T], alphabet: Alphabet) -> None:
        self._semiring, self._alphabet, self._notation = semiring, alphabet, Notation(alphabet)
        self._atoms: dict[Hashable, int] = {}
        self._texts: dict[int, str] = {}
        self._classes: dict[int, frozenset[int]] = {}
        self._weights: dict[int, T] = {}
        self._sums: dict[int, tuple[Form, ...]] = {}

    def labels(self, symbols: frozenset[int]) -> Form:
        """Any one of some symbols."""
        if (atom := self._atom(symbols)) not in self._classes:
            self._classes[atom], self._texts[atom] = symbols, self._class_text(symbols)
        return (Factor(atom),)

    def weight(self, value: T) -> Form:
        """The empty word, with a weight."""
        semiring = self._semiring
        if value == semiring.one:
            return ()
        text = write_weight(value)
        if (atom := self._atom(text)) not in self._weights:
            if semiring.dtype is object and (
                re.search("[<>]", text) or read_weight(semiring, text) != value
            ):
                raise SemiringError(f"the weight {value!r} has no text that regex would read back")
            self._weights[atom], self._texts[atom] = value, f"<{text}>"
        return (Factor(atom),)

    def star(self, form: Form) -> Form:
        """Of a form that does not hold the empty word."""
        return self._repeated(form, 0, None)

    def product(self, forms: Iterable[Form]) -> Form:
        """One after another."""
        factors: list[Factor] = []
        pending = [factor for form in forms for factor in form][::-1]
        while pending:
            new = pending.pop()
            if len(group := self._sums.get(new.atom, ())) == 1:
                # x (yx)* y is (xy)+, and so on for other counts; x or y may be empty.
                body = list(group[0])
                pairs = zip(reversed(factors), reversed(body), strict=False)
                cut = len(body) - len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))
                if pending[len(pending) - cut :][::-1] == body[:cut]:
                    del factors[len(factors) - len(body) + cut :], pending[len(pending) - cut :]
                    atom = self._group((tuple(body[cut:] + body[:cut]),))
                    pending.append(Factor(atom, new.least + 1, new.most and new.most + 1))
                    continue
            self._append(factors, new)
        return tuple(factors)

    def sum(self, forms: Sequence[Form], depth: int = 0) -> Form:
        """A choice among one or more."""
        choices = [choice for form in forms for choice in self._choices(form)]
        if len(choices) > 1 and depth < _DEEPEST_FACTORING:
            choices = self._factored(self._factored(choices, 1, depth), -1, depth)
        symbols: set[int] = set()
        constant, rest = self._semiring.zero, []
        for choice in choices:
            atom = choice[0].atom if len(choice) == 1 and choice[0][1:] == (1, 1) else -1
            if not choice or atom in self._weights:
                constant = self._semiring.add(constant, self._weights.get(atom, self._semiring.one))
            elif atom in self._classes and (
                self._semiring.selective or symbols.isdisjoint(self._classes[atom])
            ):
                symbols |= self._classes[atom]
            else:
                rest.append(choice)
        if symbols:
            rest.insert(0, self.labels(frozenset(symbols)))
        optional = bool(rest) and constant == self._semiring.one
        if not rest or not (optional or constant == self._semiring.zero):
            rest.append(self.weight(constant))
        form = rest[0] if len(rest) == 1 else (Factor(self._group(tuple(rest))),)
        return self._repeated(form, 0, 1) if optional else form

    def text(self, form: Form) -> str:
        """As `regex` reads it."""
        pieces: list[str] = []
        pending = [self._pieces(self._choices(form) if form else [])]
        while pending:
            for piece in pending[-1]:
                if isinstance(piece, str):
                    pieces.append(piece)
                else:
                    pending.append(self._pieces(piece))
                    break
            else:
                pending.pop()
        return "".join(pieces) or "()"

    def _pieces(self, choices: Sequence[Form]) -> Iterator[str | Sequence[Form]]:
        """Text, and the choices of each group that has yet to be printed."""
        space = "" if self._notation.by_character else " "
        for index, choice in enumerate(choices):
            gap = f"{space}|{space}" if index else ""
            for atom, least, most in choice:
                count = _count_text(least, most)
                if (text := self._texts.get(atom)) is None:
                    yield from (gap + "(", self._sums[atom], ")" + count)
                elif most in (least, None) and len(text + space) * (least - 1) <= len(count) - 1:
                    yield (
                        gap + space.join([text] * max(least, 1)) + ("" if most else "*+"[least > 0])
                    )
                else:
                    yield gap + text + count
                gap = "" if atom in self._weights else space

    def _atom(self, key: Hashable) -> int:
        return self._atoms.setdefault(key, len(self._atoms))

    def _group(self, choices: tuple[Form, ...]) -> int:
        self._sums[atom := self._atom(choices)] = choices
        return atom

    def _choices(self, form: Form) -> Sequence[Form]:
        plain = len(form) == 1 and form[0][1:] == (1, 1)
        return self._sums.get(form[0].atom, [form]) if plain else [form]

    def _repeated(self, form: Form, least: int, most: int | None) -> Form:
        if len(form) == 1 and form[0].least == 1 and 1 in (most, form[0].most):
            return (Factor(form[0].atom, least, form[0].most if most == 1 else most),)
        return (Factor(self._group((form,)), least, most),)

    def _append(self, factors: list[Factor], new: Factor) -> None:
        if new.atom in self._weights:
            # A product of floats might leave their range.
            if factors and factors[-1].atom in self._weights and self._semiring.exact:
                both = self._weights[factors.pop().atom], self._weights[new.atom]
                factors += self.weight(self._semiring.multiply(*both))
            else:
                factors.append(new)
            return
        # Unless one count is fixed, the same power would arise in several ways.
        while (
            factors
            and (last := factors[-1]).atom == new.atom
            and (last.least == last.most or new.least == new.most)
        ):
            most = last.most and new.most and last.most + new.most
            new = Factor(new.atom, factors.pop().least + new.least, most)
        factors.append(new)

    def _factored(self, choices: list[Form], step: int, depth: int) -> list[Form]:
        """Join the choices that start alike or, if `step` is -1, end alike."""
        alike: dict[Factor | None, list[Form]] = {}
        for choice in choices:
            alike.setdefault(choice[min(step, 0)] if choice else None, []).append(choice)
        joined = alike.pop(None, [])
        for members in alike.values():
            if len(members) == 1:
                joined += members
                continue
            turned = [member[::step] for member in members]
            shared = min(map(len, turned))
            columns = enumerate(zip(*turned, strict=False))
            shared = next((at for at, column in columns if len(set(column)) > 1), shared)
            rest = self.sum([own[shared:][::step] for own in turned], depth + 1)
            joined.append(self.product([turned[0][:shared][::step], rest][::step]))
        return joined

    def _class_text(self, symbols: frozenset[int]) -> str:
        alphabet, notation = self._alphabet, self._notation
        # Text of characters is read without the alphabet too, where `[^a]` takes in UNKNOWN.
        if notation.by_character:
            negated = alphabet.symbols.get(UNKNOWN) in symbols
        else:
            negated = 2 * len(symbols) > len(alphabet) + 1
        listed = set(range(len(alphabet))) - symbols if negated else symbols
        labels = [alphabet[symbol] for symbol in sorted(listed)]
        if len(labels) == 1 - negated:
            return "." if negated else notation.written(labels[0])
        members = [notation.written(label, in_class=True) for label in labels]
        if notation.by_character:
            codes = sorted(zip((ord(notation.names[own]) for own in labels), members, strict=True))
            runs = groupby(enumerate(codes), lambda pair: pair[1][0] - pair[0])
            members = [_run_text([text for _, (_, text) in run]) for _, run in runs]
        return f"[{'^' * negated}{('' if notation.by_character else ' ').join(members)}]"


def _run_text(texts: list[str]) -> str:
    return "".join(texts) if len(texts) < _SHORTEST_RANGE else f"{texts[0]}-{texts[-1]}"


def _count_text(least: int, most: int | None) -> str:
    if least == most:
        return "" if least == 1 else f"{{{least}}}"
    signs = {(0, None): "*", (1, None): "+", (0, 1): "?"}
    return signs.get((least, most)) or f"{{{least},{most or ''}}}"
