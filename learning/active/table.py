"""The observation table of the exact learner (Beimel and others, 2000).

Rows are prefixes and columns are suffixes. The span search closes the table, and a counterexample
gives one more column, by binary search (Rivest and Schapire, 1993). For n states and k labels the
table has about k n² entries, and closing it costs O(k n³) operations. Wrong hypotheses have
huge fractions, so the work is done modulo a prime where the field allows: what is independent or
unequal there is so in the field.
"""

from collections.abc import Callable, Iterable, Iterator
from itertools import accumulate, compress, product
from typing import Any

import numpy as np

from automata.algebra.equivalence.span import Extensions, search
from automata.alphabet import Alphabet
from automata.arrays import Indices, Weights
from automata.models.ma import MA, AnyModel
from automata.semirings.base import AnyField, AnySemiring
from automata.semirings.echelon import Echelon
from automata.storage.base import Arcs, stepping
from automata.storage.dense import Dense
from automata.storage.sparse import Sparse, packed

Symbols = tuple[int, ...]


class UnluckyPrime(Exception):
    """The image modulo the prime is undefined, or has a lower rank than the table."""


class ObservationTable:
    """`ask` gives a word's weight in `field`. The rows of `prefixes` are independent.

    Attributes:
        image: Where the table is closed. After `UnluckyPrime`, set it to `field`.
    """

    def __init__(self, ask: Callable[[Symbols], Any], alphabet: Alphabet, field: AnyField) -> None:
        self._ask, self._alphabet, self.field = ask, alphabet, field
        self.image, self._to_image = field.cheap_image()
        self.prefixes: list[Symbols] = []
        self.suffixes: list[Symbols] = [()]
        self._rows: dict[tuple[Symbols, bool], Weights] = {}

    @property
    def image_is_faithful(self) -> bool:
        """Whether the image tells all weights apart, as that of a finite field does."""
        return self.image is self.field or hasattr(self.field, "order")

    def close(self) -> None:
        """Add prefixes until their rows span those of their extensions."""
        field, n_symbols, width = self.image, len(self._alphabet), len(self.suffixes)
        # The search starts from all the prefixes, so that no state is ever lost.
        echelon, known, words = Echelon(field, width), set(self.prefixes), [*self.prefixes] or [()]

        def admit(rows: Weights) -> tuple[Indices, Weights]:
            nonlocal words
            kept = echelon.admit(rows)
            words = [words[index] for index in kept]
            self.prefixes += [word for word in words if word not in known]
            return kept, rows[kept]

        def extend(rows: Weights) -> Iterator[Extensions]:
            nonlocal words
            words = self._extended(words)
            parents, symbols = np.divmod(np.arange(len(words)), n_symbols)
            yield Extensions(parents, symbols, self._filled(words, field))

        none = np.zeros(0, np.int64)
        shape = Sparse(field, n_symbols, width, Arcs(none, none, none, field.zeros(0)))
        for _ in search(self._filled(words, field), shape, admit, extend):
            pass

    def hypothesis(self, field: AnyField) -> AnyModel:
        """The automaton, over `self.field` or `image`, whose states are the prefixes."""
        n_symbols, size = len(self._alphabet), len(self.prefixes)
        rows = self._filled([*self.prefixes, *self._extended(self.prefixes), ()], field)
        # The reduced transpose holds each row's coordinates in the first independent ones.
        coordinates, pivots = field.row_reduce(rows.T)
        if len(pivots) > size:
            raise UnluckyPrime
        moves = coordinates.T[size:-1]
        places, targets = np.nonzero(field.nonzero(moves))
        arcs = Arcs(*np.divmod(places, n_symbols or 1), targets, moves[places, targets])
        initial, final = coordinates[:, -1].copy(), rows[:size, 0].copy()
        operators = packed(field, n_symbols, size, arcs)
        if field.dtype is not object:
            operators = Dense(field, operators.dense())
        return MA.from_operators(self._alphabet, initial, operators, final)

    def refuting(self, hypothesis: AnyModel, words: Iterable[Symbols]) -> list[Symbols]:
        """Those of `words` that the hypothesis weighs wrongly, shortest first."""
        listed = sorted(dict.fromkeys(words), key=len)
        spelt = [[self._alphabet[symbol] for symbol in word] for word in listed]
        found = hypothesis.semiring.lift(hypothesis.weights(spelt))
        return list(compress(listed, found != self._answers(listed, hypothesis.working.semiring)))

    def refine(self, hypothesis: AnyModel, word: Symbols) -> None:
        """Add the suffix at which the last hypothesis goes wrong on a counterexample."""
        _, initial, operators, _ = hypothesis.working
        field, step = operators.semiring, stepping(operators.for_many_steps())
        states = list(accumulate(word, step, initial=initial))

        def spliced(cut: int) -> object:
            """The weight if the hypothesis reads the word up to `cut`, and the teacher the rest."""
            used = np.flatnonzero(field.nonzero(states[cut]))
            asked = [self.prefixes[state] + word[cut:] for state in used]
            return field.dot(states[cut][used], self._answers(asked, field))

        right, wrong, weight = 0, len(word) if self.prefixes else 0, spliced(0)
        while wrong - right > 1:
            cut = (right + wrong) // 2
            right, wrong = (cut, wrong) if spliced(cut) == weight else (right, cut)
        if word[wrong:] not in self.suffixes:
            self.suffixes.append(word[wrong:])

    def _extended(self, words: list[Symbols]) -> list[Symbols]:
        return [(*word, symbol) for word, symbol in product(words, range(len(self._alphabet)))]

    def _filled(self, words: list[Symbols], field: AnySemiring) -> Weights:
        """The rows of `words`. Only their new entries are looked up."""
        keys, empty = [(word, field is self.field) for word in words], field.zeros(0)
        held = [self._rows.get(key, empty) for key in keys]
        rows = field.zeros((len(words), len(self.suffixes)))
        known = np.arange(len(self.suffixes)) < np.array([[len(row)] for row in held]).reshape(
            -1, 1
        )
        places = zip(*(side.tolist() for side in np.nonzero(~known)), strict=True)
        rows[known] = np.concatenate([empty, *held])
        rows[~known] = self._answers([words[u] + self.suffixes[v] for u, v in places], field)
        self._rows.update(zip(keys, rows, strict=True))
        return rows

    def _answers(self, words: list[Symbols], field: AnySemiring) -> Weights:
        answers: Weights = np.fromiter(map(self._ask, words), self.field.dtype, len(words))
        try:
            return answers if field == self.field else self._to_image(answers)
        except ZeroDivisionError as error:
            raise UnluckyPrime from error
