"""What the four stochastic classes share: a distribution whose hidden states can be decoded."""

import math
from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar, cast

import numpy as np

from automata.alphabet import FoundWord, Word
from automata.arrays import Codes, Floats
from automata.collector import collector_paused
from automata.engine.backends.base import HiddenStateBackend
from automata.engine.backends.best_words import Lookahead, lookahead_for
from automata.engine.corpus.encoding import OnUnknown, as_word, decode, encode
from automata.errors import ImpossibleWord, WordIndex
from automata.models.distribution import Distribution, Seed, generator
from automata.models.ma import MA
from automata.models.parts import Parts
from automata.models.precision import correct_rounding
from automata.semirings.base import AnyOrdered, P
from automata.settings import check_integer

if TYPE_CHECKING:
    from automata.engine.backends.dense import DenseBackend


class Stochastic(MA[P], Distribution):
    """The base of `PFA`, `StoppingHMM`, `Process` and `HMM`.

    A word of n symbols passes through n + 1 states, except in an `HMM`, where only the n states
    that emit count.
    """

    moves_last: ClassVar[bool] = True

    @classmethod
    def _correct_rounding(
        cls, parts: Parts, initial: object, rows: object, transition: object = None
    ) -> Parts:
        return correct_rounding(parts, initial, rows, transition, stops=cls.stops)

    @cached_property
    def backend(self) -> HiddenStateBackend:
        """The engine's view of this model."""
        from automata.engine.backends.choice import backend_for

        return backend_for(cast(AnyOrdered, self.working.semiring), *self.working[1:])

    def viterbi(
        self, words: Iterable[Word], *, unknown: OnUnknown = "raise"
    ) -> list[tuple[float, list[int]]]:
        """For each word, the joint log-probability of the word and its best path, and that path.

        An impossible word gets minus infinity and no states.
        """
        encoded = encode(words, self.alphabet, unknown)
        if self.moves_last:
            logs, paths = self.backend.viterbi(encoded.words, self._stopped(encoded))
        else:
            logs, paths = cast("DenseBackend", self.backend).best_emitters(encoded.words)
        logs[encoded.with_unknown] = -math.inf
        with collector_paused():
            listed = listed_paths(paths, encoded.words.spans(self.moves_last))
            decoded = zip(logs.tolist(), listed, strict=True)
            return [(log, path if log > -math.inf else []) for log, path in decoded]

    def best_paths(self, word: Word, count: int = 1) -> list[tuple[float, list[int]]]:
        """The `count` likeliest paths of `word`, best first, each as `viterbi` gives it.

        There are fewer if fewer are possible.
        """
        from automata.engine.backends.paths import best_paths

        check_integer("count", count, minimum=0)
        symbols = encode([word], self.alphabet).words[0]
        if not (len(symbols) or self.moves_last):
            return [(0.0, [])] if count else []
        return best_paths(self.backend, symbols, int(count), moves_last=self.moves_last)

    def sample_paths(self, word: Word, count: int = 1, *, seed: Seed = None) -> list[list[int]]:
        """Draw `count` paths, each with its probability given `word`, which must be possible."""
        from automata.engine.backends.paths import posterior_paths

        check_integer("count", count, minimum=0)
        symbols, random = encode([word], self.alphabet).words[0], generator(seed)
        if not (len(symbols) or self.moves_last):
            return [[] for _ in range(count)]
        drawn = posterior_paths(self.backend, symbols, count, random, moves_last=self.moves_last)
        return cast(list[list[int]], drawn.tolist())

    def posterior(self, word: Word) -> Floats:
        """A row for each position of `word`: the distribution of the state, given all the word."""
        return self.posteriors([word])[0]

    def posteriors(self, words: Iterable[Word]) -> list[Floats]:
        """The `posterior` of each of `words`."""
        encoded = encode(words, self.alphabet)
        rows, logs = self.backend.posteriors(encoded.words, self._stopped(encoded))
        for index in (logs == -math.inf).nonzero()[0][:1].tolist():
            cause = " has probability zero, so it has no posterior"
            raise ImpossibleWord(("the word at index ", WordIndex(index), cause))
        return [rows[span] for span in encoded.words.spans(self.moves_last)]

    def sample_with_states(
        self, count: int = 1, *, seed: Seed = None, prefix: Word = (), length: int | None = None
    ) -> list[tuple[FoundWord, list[int]]]:
        """As `sample`, and the same words for a seed, each with the path that made it."""
        from automata.engine.backends.paths import paths_to

        start, random = as_word(prefix), generator(seed)
        words, states = self._draw(self._after(start), count, len(start), length, random)
        tails = listed_paths(states, words.spans(self.moves_last))
        heads: list[list[int]] = [[]] * count
        if start:
            symbols, ends = encode([start], self.alphabet).words[0], states[words.start_positions]
            heads = paths_to(self.backend, symbols, ends, random)[:, :-1].tolist()
        return [
            (start + word, head + tail)
            for word, head, tail in zip(decode(words, self.alphabet), heads, tails, strict=True)
        ]

    def _lookahead(self, length: int | None) -> Lookahead | None:
        return lookahead_for(self.semiring, self.operators, self.final, length)


def listed_paths(states: Codes, spans: Iterable[slice]) -> list[list[int]]:
    """The states in each span of positions."""
    if states.max(initial=0) < 256:  # lists are made from bytes several times faster
        small = states.astype(np.uint8).tobytes()
        return [list(small[span]) for span in spans]
    return [states[span].tolist() for span in spans]
