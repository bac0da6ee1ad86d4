"""The weights of words, in any semiring.

Float semirings go through the compiled engine. The others multiply vectors by matrices in the
semiring itself, once for each distinct prefix.
"""

import math
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from automata.alphabet import GAP
from automata.arrays import Weights
from automata.engine.corpus.encoding import Encoded
from automata.engine.corpus.words import Words
from automata.errors import SemiringError, WordIndex
from automata.semirings.floats import FloatSemiring
from automata.storage.base import Storage

if TYPE_CHECKING:
    from automata.engine.backends.weights import FloatWeigher


class Weigher:
    """Weighs words under one automaton."""

    def __init__(self, initial: Weights, operators: Storage, final: Weights) -> None:
        self.initial = initial
        self.operators = operators
        self.final = final

    def weights(self, encoded: Encoded) -> Weights:
        """The weight of each word; zero for one that holds an unknown label."""
        words, semiring = encoded.words, self.operators.semiring
        if not self.operators.n_states:
            return semiring.public.zeros(len(words))
        compiled = self._compiled
        if compiled and len(words.offsets) == 2 and not len(encoded.unknown):
            weight = compiled.weight(words)
            if math.isfinite(weight) or weight == semiring.zero:
                return np.array((weight,))
        with np.errstate(over="ignore", invalid="ignore"):
            weights = compiled.weights(words) if compiled else self._in_semiring(words)
        if len(encoded.unknown):
            weights[encoded.with_unknown] = semiring.zeros(len(encoded.with_unknown))
        if isinstance(semiring, FloatSemiring) and not (inside := semiring.contains(weights)).all():
            raise SemiringError(
                "the weight of the word at index ",
                WordIndex(int(inside.argmin())),
                f" overflows in {semiring}; use over(LOG) or over(RATIONAL)",
            )
        return semiring.to_public(weights)

    def step(self, rows: Weights, symbol: int) -> Weights:
        """The matrix `rows` times that of `symbol`, which may be a gap."""
        return self._summed.step(rows, 0) if symbol == GAP else self.operators.step(rows, symbol)

    @cached_property
    def _summed(self) -> Storage:
        return self.operators.summed()

    @cached_property
    def _compiled(self) -> "FloatWeigher | None":
        if not isinstance(self.operators.semiring, FloatSemiring):
            return None
        from automata.engine.backends.weights import weigher_for

        return weigher_for(self.initial, self.operators, self.final)

    def _in_semiring(self, words: Words) -> Weights:
        semiring = self.operators.semiring
        weights = semiring.zeros(len(words))
        listed = [words[index].tolist() for index in range(len(words))]
        order = sorted(range(len(listed)), key=listed.__getitem__)
        rows = [self.initial[None, :]]  # after each prefix that this word shares with the last
        for rank, index in enumerate(order):
            word, row = listed[index], rows[-1]
            reused = _shared(word, listed[order[rank + 1]]) if rank + 1 < len(order) else 0
            for depth in range(len(rows) - 1, len(word)):
                row = self.step(row, word[depth])
                if depth < reused:
                    rows.append(row)
            weights[index] = semiring.dot(row[0], self.final)
            del rows[reused + 1 :]
        return weights


def _shared(left: list[int], right: list[int]) -> int:
    pairs = enumerate(zip(left, right, strict=False))
    return next((depth for depth, (a, b) in pairs if a != b), min(len(left), len(right)))
