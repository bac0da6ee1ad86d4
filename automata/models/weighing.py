"""The weights of words, in any semiring.

Float semirings go through the compiled engine. The others multiply vectors by matrices in the
semiring itself, or on numerators if it is `FractionFree`, once for each distinct prefix.
"""

import math
from collections.abc import Callable, Iterator
from functools import cached_property, reduce
from itertools import groupby, pairwise
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from automata.alphabet import GAP
from automata.arrays import Weights
from automata.engine.corpus.encoding import Encoded
from automata.engine.corpus.words import Words
from automata.errors import SemiringError, WordIndex
from automata.models.parts import Parts
from automata.models.unpairing import unpaired_parts
from automata.semirings.base import AnySemiring
from automata.semirings.derived import Paired
from automata.semirings.floats import FloatSemiring
from automata.semirings.fraction_free import FractionFree
from automata.storage.base import Step, Storage

if TYPE_CHECKING:
    from automata.engine.backends.weights import FloatWeigher
    from automata.models.exact_steps import ArcSteps, MatrixSteps

R = TypeVar("R")

_MANY_WORDS = 16
_BATCH_CELLS = 1 << 16


class Weigher:
    """Weighs words under one automaton."""

    def __init__(self, model: Parts) -> None:
        self._model = model
        _, self.initial, self.operators, self.final = model

    def weights(self, encoded: Encoded) -> Weights:
        """The weight of each word; zero for one that holds an unknown label."""
        words, semiring = encoded.words, self.operators.semiring
        if not self.operators.n_states:
            return semiring.public.zeros(len(words))
        if isinstance(public := semiring.public, Paired):
            return public.join(*(side.weights(encoded) for side in self._sides))
        compiled = self._compiled
        if compiled and len(words.offsets) == 2 and not len(encoded.unknown):
            weight = compiled.weight(words)
            if math.isfinite(weight) or weight == semiring.zero:
                return np.array((weight,))
        with np.errstate(over="ignore", invalid="ignore"):
            weights = compiled.weights(words) if compiled else self._in_semiring(listed(words))
        if len(encoded.unknown):
            weights[encoded.with_unknown] = semiring.zeros(len(encoded.with_unknown))
        if isinstance(semiring, FloatSemiring) and not (inside := semiring.contains(weights)).all():
            raise SemiringError(
                "the weight of the word at index ",
                WordIndex(int(inside.argmin())),
                f" overflows in {semiring}; use over(LOG) or over(RATIONAL)",
            )
        return semiring.to_public(weights)

    def rows(self, words: list[list[int]]) -> Weights:
        """For each word of symbols, `initial` times its matrices."""
        if not self._exact:
            return vectors_after(self.operators.semiring, self.initial, words, self._step)
        rows = self.operators.semiring.zeros((len(words), len(self.initial)))
        for steps, span in self._exact:
            for places, row in _walk(steps.start, *steps.plan(words)):
                rows[places, span] = steps.vector(row)
        return rows

    def step(self, rows: Weights, symbol: int) -> Weights:
        """The matrix `rows` times that of `symbol`, which may be a gap."""
        return self._summed.step(rows, 0) if symbol == GAP else self._prepared.step(rows, symbol)

    @cached_property
    def _summed(self) -> Storage:
        return self.operators.summed()

    @cached_property
    def _compiled(self) -> "FloatWeigher | None":
        if not isinstance(self.operators.semiring, FloatSemiring):
            return None
        from automata.engine.backends.weights import weigher_for

        return weigher_for(self.initial, self.operators, self.final)

    @cached_property
    def _exact(self) -> "list[tuple[ArcSteps | MatrixSteps, slice]]":
        """For integers, fractions and formulas, how to step through each span of states."""
        operators, semiring = self.operators, self.operators.semiring
        if not isinstance(semiring, FractionFree):
            return []
        from automata.models.exact_steps import ArcSteps, MatrixSteps, suits_matrices

        blocks = [
            (MatrixSteps if suits_matrices(part) else ArcSteps, part, span)
            for part, span in operators.blocks()
        ]
        if any(kind is ArcSteps and part.factored for kind, part, _ in blocks):
            return []  # its arcs are far more than its weights
        if all(kind is ArcSteps for kind, _, _ in blocks):
            blocks = [(ArcSteps, operators, slice(None))]
        return [
            (kind(semiring, self.initial[span], part, self.final[span]), span)
            for kind, part, span in blocks
        ]

    @cached_property
    def _sides(self) -> list["Weigher"]:
        return list(map(Weigher, unpaired_parts(self._model)))

    @cached_property
    def _prepared(self) -> Storage:
        return self.operators.for_many_steps()

    def _step(self, row: Weights, symbol: int) -> Weights:
        return np.asarray(self.step(row[None, :], symbol)[0])

    def _in_semiring(self, words: list[list[int]]) -> Weights:
        semiring = self.operators.semiring
        if semiring.dtype is not object and len(words) >= _MANY_WORDS:
            return self._by_depth(words)
        weights = semiring.zeros((max(1, len(self._exact)), len(words)))
        for own, (steps, _) in zip(weights, self._exact, strict=False):
            for places, row in _walk(steps.start, *steps.plan(words)):
                own[places[0] if len(places) == 1 else places] = steps.weight(row)
        if not self._exact:
            for places, vector in _walk(self.initial, words, _by_symbols(self._step)):
                weights[0, places] = semiring.full(1, semiring.dot(vector, self.final))
        return np.asarray(weights[0]) if len(weights) == 1 else semiring.sum(weights, axis=0)

    def _by_depth(self, words: list[list[int]]) -> Weights:
        """Machine words cost less than calls do, so many words take each step together."""
        semiring, weights = self.operators.semiring, self.operators.semiring.zeros(len(words))
        order = sorted(range(len(words)), key=lambda place: -len(words[place]))
        batch = max(1, _BATCH_CELLS // len(self.initial))
        for places in (order[first : first + batch] for first in range(0, len(order), batch)):
            rows, live = np.tile(self.initial, (len(places), 1)), [words[own] for own in places]
            for depth in range(len(live[0])):
                while len(live[-1]) <= depth:
                    live.pop()
                symbols = np.array([word[depth] for word in live])
                for symbol in set(symbols.tolist()):
                    own = np.flatnonzero(symbols == symbol)
                    rows[own] = self.step(rows[own], symbol)
            weights[places] = semiring.matmul(rows, self.final[:, None])[:, 0]
        return weights


def listed(words: Words) -> list[list[int]]:
    """Each word as a list of symbols."""
    symbols = words.symbols.tolist()
    return [symbols[start:stop] for start, stop in pairwise(words.offsets.tolist())]


def vectors_after(
    semiring: AnySemiring, start: Weights, words: list[list[int]], step: Step
) -> Weights:
    """The vector that `step` makes from `start`, for each word of symbols."""
    vectors = semiring.zeros((len(words), len(start)))
    for places, vector in _walk(start, words, _by_symbols(step)):
        vectors[places] = vector
    return vectors


def _by_symbols(step: Step) -> Callable[[Weights, list[int]], Weights]:
    return lambda vector, symbols: reduce(step, symbols, vector)


def _walk(
    start: R, words: list[list[int]], run: Callable[[R, list[int]], R]
) -> Iterator[tuple[list[int], R]]:
    """The places of each distinct word, with what `run` makes of it. A prefix is run once."""
    waiting = [(sorted(range(len(words)), key=words.__getitem__), 0, start)] if words else []
    while waiting:
        places, done, row = waiting.pop()
        first, last, shared = words[places[0]], words[places[-1]], done
        if first is last or first == last:
            yield places, run(row, first[done:])
            continue
        while shared < len(first) and first[shared] == last[shared]:
            shared += 1
        row = run(row, first[done:shared])
        heads = {place: words[place][shared : shared + 1] for place in places}
        waiting += [(list(own), shared, row) for _, own in groupby(places, heads.__getitem__)]
