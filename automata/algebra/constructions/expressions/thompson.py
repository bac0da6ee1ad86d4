"""The automaton of a weighted expression: Thompson's construction, then epsilon removal.

Defined when what each unbounded repeat gives the empty word has a star. That weight is taken out of
the loop, as in the star normal form (Brüggemann-Klein, 1993), so epsilon arcs form no cycle. States
are linear in the expression with its repeats written out. So are arcs, but for runs of optional
parts, such as `a?b?c?`, where they are quadratic. A class counts as one label until the last step.
"""

from collections.abc import Iterable
from itertools import chain
from typing import Generic, TypeVar, cast, overload

import numpy as np

from automata.algebra.constructions.expressions.parsing import ExpressionParser, LabelSet
from automata.algebra.constructions.expressions.terms import Term
from automata.alphabet import UNKNOWN, Alphabet, Label
from automata.arrays import Indices, offsets_of, ranges
from automata.collector import collector_paused
from automata.errors import InvalidSetting, LimitExceeded
from automata.limits import check_limit
from automata.models.building import check_semiring_argument, without_epsilon
from automata.models.ma import MA, AnyModel, quietly
from automata.models.parts import Parts
from automata.semirings.base import AnySemiring, Semiring
from automata.semirings.exact import BOOLEAN, Boolean
from automata.storage.base import Arcs
from automata.storage.sparse import Sparse, joined

K = TypeVar("K", bound=AnySemiring)
T = TypeVar("T")

MAX_EXPRESSION_ARCS = 20_000_000

_START, _STOP = 0, 1


@overload
def regex(text: str, *, alphabet: Iterable[Label] | None = None) -> MA[Boolean]: ...
@overload
def regex(text: str, semiring: K, *, alphabet: Iterable[Label] | None = None) -> MA[K]: ...
@quietly
@collector_paused()
def regex(
    text: str, semiring: AnySemiring = BOOLEAN, *, alphabet: Iterable[Label] | None = None
) -> AnyModel:
    """The automaton of a regular expression. A word weighs the sum over the ways that it matches.

    Args:
        text: `| * + ? {m,n} ( ) . [ab] [^a]` are as in `re`, and `<w>` weighs what follows. Each
            character is a label, unless the alphabet has longer names. Then spaces and operators
            part the names, and double quotes hold any name.
        semiring: Where the weights come from.
        alphabet: By default the characters of `text`, and `UNKNOWN` if it has `.` or `[^a]`.

    >>> regex("(a|b)*abb")("babb")
    True
    """
    if not isinstance(text, str):
        raise InvalidSetting(f"an expression is text, not {type(text).__name__}")
    check_semiring_argument(semiring)
    letters = None if alphabet is None else Alphabet(alphabet)
    parser = ExpressionParser(text, semiring, letters)
    term, groups = parser.parse(), list(parser.groups)
    if letters is None:
        named = (own.labels | {UNKNOWN} if own.negated else own.labels for own in groups)
        letters = Alphabet.sorted(set(chain.from_iterable(named)))
    try:
        grouped = _Thompson(semiring, len(groups)).automaton(term).trimmed()
        return MA.from_operators(*_ungrouped(grouped, groups, letters))
    except LimitExceeded as error:
        raise error.add_context("the expression's automaton is too large: ") from None


class _Thompson(Generic[T]):
    """Puts each term between two states, adding no arc into the first or out of the second."""

    def __init__(self, semiring: Semiring[T], n_groups: int) -> None:
        self._semiring, self._epsilon, self._size = semiring, n_groups, 2
        self._reading: list[int] = []  # source, group, target, and so on
        self._silent: list[int] = []
        self._weights: list[T] = []  # of the silent arcs
        self._pending: list[tuple[Term[T], int, int, bool]] = []

    def automaton(self, term: Term[T]) -> Parts:
        """Its symbols are the groups of labels."""
        semiring = self._semiring
        self._pending.append((term, _START, _STOP, True))
        while self._pending:
            self._place(*self._pending.pop())
        reading, silent = (
            np.array(own, np.int64).reshape(-1, 3).T for own in (self._reading, self._silent)
        )
        weights = semiring.array(self._weights, (None,), "the expression")
        links = Arcs(silent[0], silent[1], silent[2], weights)
        ones = semiring.full(reading.shape[1], semiring.one)
        arcs = joined([Arcs(reading[0], reading[1], reading[2], ones), links])
        # A state whose only arc is a weightless epsilon is the state that it leads to.
        alone = np.bincount(arcs.sources, minlength=self._size)[links.sources] == 1
        skipped = links.take(alone & (links.weights == semiring.full((), semiring.one)))
        same = np.arange(self._size)
        same[skipped.sources] = skipped.targets
        while (same != (further := same[same])).any():
            same = further
        arcs = arcs._replace(targets=same[arcs.targets]).take(same[arcs.sources] == arcs.sources)
        initial, final = semiring.zeros(self._size), semiring.zeros(self._size)
        initial[[same[_START]]] = final[[_STOP]] = semiring.full(1, semiring.one)
        return without_epsilon(semiring, Alphabet(range(self._epsilon)), initial, arcs, final)

    def _place(self, term: Term[T], source: int, target: int, whole: bool) -> None:
        """Add the arcs of `term`; unless `whole`, without its weight for the empty word."""
        semiring, kind, pending = self._semiring, term.kind, self._pending
        nullable = term.empty != semiring.zero
        whole = whole and nullable
        if kind == "labels":
            self._reading += source, term.group, target
        elif kind == "sum":
            pending += [(part, source, target, whole) for part in reversed(term.parts)]
        elif kind == "product" and (whole or not nullable):
            states = [source, *self._states(len(term.parts) - 1), target]
            for part, before, after in zip(term.parts, states, states[1:], strict=False):
                if part.kind == "labels":
                    self._reading += before, part.group, after
                else:
                    pending.append((part, before, after, True))
        elif kind == "product":
            self._place_proper_product(term, source, target)
        elif kind == "star" and whole and term.parts[0].empty == semiring.zero:
            (hub,) = self._states(1)
            self._link(source, hub, semiring.one)
            self._link(hub, target, semiring.one)
            pending.append((term.parts[0], hub, hub, False))
        else:
            if whole:
                self._link(source, target, term.empty)
            if kind != "constant":
                pause, (entry, done) = semiring.star(term.parts[0].empty), self._states(2)
                for before, after in (source, entry), (done, entry), (done, target):
                    self._link(before, after, pause)
                pending.append((term.parts[0], entry, done, False))

    def _place_proper_product(self, term: Term[T], source: int, target: int) -> None:
        """Any factor may be the first to read a label, and any later one may be skipped."""
        semiring, skipped, previous = self._semiring, self._semiring.one, None
        for part in term.parts:
            entry, done = self._states(2)
            self._link(source, entry, skipped)
            if previous is not None:
                self._link(previous, entry, semiring.one)
                self._link(previous, done, part.empty)
            self._pending.append((part, entry, done, False))
            skipped, previous = semiring.multiply(skipped, part.empty), done
        self._link(cast(int, previous), target, semiring.one)

    def _states(self, count: int) -> range:
        self._size += count
        return range(self._size - count, self._size)

    def _link(self, source: int, target: int, weight: T) -> None:
        self._silent += source, self._epsilon, target
        self._weights.append(weight)


def _ungrouped(grouped: Parts, groups: list[LabelSet], alphabet: Alphabet) -> Parts:
    """One arc for each label of each arc's group."""
    arcs = grouped.operators.arcs()
    sizes = np.array(
        [len(alphabet) - len(own.labels) if own.negated else len(own.labels) for own in groups],
        np.int64,
    )
    sizes[np.bincount(arcs.symbols, minlength=len(groups)) == 0] = 0
    counts = sizes[arcs.symbols]
    check_limit(int(counts.sum()), MAX_EXPRESSION_ARCS, "arcs")
    members = [_symbols(own, alphabet) for own, size in zip(groups, sizes, strict=True) if size]
    places = ranges(offsets_of(sizes)[arcs.symbols], counts)
    arcs = arcs.take(np.repeat(np.arange(len(counts)), counts))
    arcs = arcs._replace(symbols=np.concatenate([counts[:0], *members])[places])
    operators = Sparse(grouped.semiring, len(alphabet), len(grouped.initial), arcs)
    return grouped._replace(alphabet=alphabet, operators=operators)


def _symbols(group: LabelSet, alphabet: Alphabet) -> Indices:
    symbols = np.array(sorted(alphabet.symbols[label] for label in group.labels), np.int64)
    return np.delete(np.arange(len(alphabet)), symbols) if group.negated else symbols
