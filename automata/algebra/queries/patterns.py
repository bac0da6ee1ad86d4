"""A pattern as a minimal complete deterministic automaton, so that a word matches in one way only.

Costs a subset construction, and a table of the pattern's states times the model's labels.
"""

from functools import cached_property
from typing import TypeAlias

import numpy as np

from automata.algebra.constructions.deterministic import minimise_deterministic
from automata.algebra.constructions.expressions.thompson import regex
from automata.algebra.queries.suggestions import suggesting
from automata.alphabet import UNKNOWN, Alphabet
from automata.arrays import Flags, Indices
from automata.errors import InvalidSetting, SemiringError, UnknownSymbol
from automata.graphs.reachability import components
from automata.limits import check_cells
from automata.models.ma import MA
from automata.models.parts import Parts
from automata.semirings.exact import Boolean

Pattern: TypeAlias = str | MA[Boolean]


class Recogniser:
    """`table[state, symbol]` is the next state."""

    def __init__(self, table: Indices, accepting: Flags, start: int) -> None:
        self.table, self.accepting, self.start = table, accepting, start
        settled = np.asarray((table == np.arange(len(table))[:, None]).all(axis=1))
        self.open: Flags = ~settled
        """The states from which the rest of a word still matters."""
        self.dead: Flags = settled & ~accepting

    def __len__(self) -> int:
        return len(self.table)

    @cached_property
    def edges(self) -> list[tuple[Indices, Indices, Indices]]:
        """Sets of symbols, each with the sources and targets between which just those lead."""
        if not self.table.size:
            return []
        size = len(self)
        moves, classes = np.unique(self.table, axis=1, return_inverse=True)
        pairs, edges = np.unique(np.arange(size)[:, None] * size + moves, return_inverse=True)
        check_cells((len(pairs), moves.shape[1]), "the pattern's edges")
        on = np.zeros((len(pairs), moves.shape[1]), np.bool_)
        on[edges.reshape(moves.shape), np.arange(moves.shape[1])] = True
        sets, kinds = np.unique(on, axis=0, return_inverse=True)
        (sources, targets), kinds = np.divmod(pairs, size), kinds.ravel()
        return [
            (np.flatnonzero(own[classes.ravel()]), sources[kinds == kind], targets[kinds == kind])
            for kind, own in enumerate(sets)
        ]

    def components(self, rows: Flags) -> list[Indices]:
        """The strongly connected components of the marked states, each after those it leads to."""
        sources = np.repeat(np.arange(len(self)), self.table.shape[1])
        labels = components(len(self), sources, self.table.ravel())
        return [np.flatnonzero(labels == label) for label in np.unique(labels[rows]).tolist()]

    def counting(self, length: int) -> "Recogniser":
        """What matches and has `length` symbols: a copy for each count, then a dead state."""
        size, width = self.table.shape
        check_cells((length + 1, size, width + 1), "the pattern's table", copies=3)
        table = np.full(((length + 1) * size + 1, width), (length + 1) * size)
        onward = self.table + size * np.arange(1, length + 1)[:, None, None]
        table[: length * size] = onward.reshape(length * size, width)
        accepting = np.zeros(len(table), np.bool_)
        accepting[length * size : -1] = self.accepting
        return Recogniser(table, accepting, self.start)


def recogniser(pattern: Pattern, alphabet: Alphabet) -> Recogniser:
    """For a user's pattern, on words over `alphabet`."""
    if isinstance(pattern, str):
        with suggesting(alphabet):
            pattern = regex(pattern, alphabet=alphabet)
    if not isinstance(pattern, MA):
        raise InvalidSetting(
            f"a pattern is an expression's text or a Boolean model, not {type(pattern).__name__}"
        )
    if not pattern.semiring.boolean:
        raise SemiringError(
            f"a pattern must be over BOOLEAN, not {pattern.semiring}; see over(BOOLEAN)"
        )
    _check_not_spelt_out(pattern.alphabet, alphabet)
    own: MA[Boolean] = MA.from_operators(*pattern.parts.widened(alphabet))
    return _completed(minimise_deterministic(own).parts)


def _check_not_spelt_out(letters: Alphabet, alphabet: Alphabet) -> None:
    """With no alphabet, `regex` reads a name as characters, which no word of names would match."""
    if any(own in alphabet for own in letters if own is not UNKNOWN):
        return
    for name in alphabet:
        if isinstance(name, str) and len(name) > 1 and all(own in letters for own in name):
            raise UnknownSymbol(
                f"the pattern's labels are characters, but the model's are names such as {name!r}; "
                "pass the pattern's text, or use regex(text, alphabet=model.alphabet)",
                name[0],
            )


def _completed(model: Parts) -> Recogniser:
    """A dead state takes the arcs that a deterministic model lacks."""
    size, nonzero, arcs = len(model.initial), model.semiring.nonzero, model.operators.arcs()
    check_cells((size + 1, len(model.alphabet)), "the pattern's table", copies=3)
    table = np.full((size + 1, len(model.alphabet)), size)
    table[arcs.sources, arcs.symbols] = arcs.targets
    start = int(np.append(nonzero(model.initial), True).argmax())
    return Recogniser(table, np.append(nonzero(model.final), False), start)


def any_word(alphabet: Alphabet) -> Recogniser:
    """The pattern that every word matches."""
    return Recogniser(np.zeros((1, len(alphabet)), np.int64), np.ones(1, np.bool_), 0)
