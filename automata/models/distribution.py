"""The calls that every distribution over words answers, written once on top of a back end."""

import math
import sys
from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import TypeAlias

import numpy as np

from automata.alphabet import END, MISSING, Alphabet, FoundWord, Label, Word
from automata.arrays import Flags, Floats
from automata.engine.backends.base import MAX_SAMPLED, Backend, Draws, FilterState, too_long_to_draw
from automata.engine.backends.best_words import Lookahead, most_likely_words
from automata.engine.corpus.encoding import Encoded, OnUnknown, as_word, decode, encode
from automata.errors import Argument, ImpossibleWord, InvalidSetting, WordIndex
from automata.limits import check_cells
from automata.models.filtering import Filter
from automata.settings import check_integer

Seed: TypeAlias = "int | np.random.Generator | None"


class Distribution(ABC):
    """Probabilities of words: what the stochastic classes and `distribution` have in common.

    Results are float64 whatever the semiring, and logs are natural. A label outside the alphabet
    raises `UnknownSymbol`; where a call takes `unknown="zero"`, that gives it probability zero.
    A symbol that is `MISSING` is summed out.
    """

    alphabet: Alphabet
    stops: bool
    """True for a distribution over whole words, False for one over each length."""

    @property
    @abstractmethod
    def backend(self) -> Backend:
        """The engine's view of this model."""

    def log_prob(self, words: Iterable[Word], *, unknown: OnUnknown = "raise") -> Floats:
        """The log-probability of each word: minus infinity if it is impossible, never NaN.

        A word that a `Sample` marks as not finished is scored as a prefix.
        """
        encoded = encode(words, self.alphabet, unknown)
        return self._log_probs(encoded, self._stopped(encoded))

    def prefix_log_prob(self, words: Iterable[Word], *, unknown: OnUnknown = "raise") -> Floats:
        """The log-probability that a word begins with each of `words`."""
        encoded = encode(words, self.alphabet, unknown)
        return self._log_probs(encoded, np.zeros(len(encoded.words), np.bool_))

    def surprisal(self, words: Iterable[Word], *, unknown: OnUnknown = "raise") -> list[Floats]:
        """For each word, -log P of each symbol, and of the end, given what came before.

        There is no end for a process or an unfinished word. From the first impossible symbol on,
        every entry is infinite.
        """
        encoded = encode(words, self.alphabet, unknown)
        before, wholes = self.backend.log_prefixes(encoded.words)
        after = np.empty(len(before))
        after[:-1] = before[1:]
        after[encoded.words.end_positions] = wholes
        if len(encoded.unknown):
            after[encoded.from_unknown()] = -math.inf
        # After an impossible symbol this takes infinity from a finite number, not from itself.
        steps = np.maximum(before, -sys.float_info.max) - after
        np.maximum(steps, 0, out=steps)  # rounding must not give a probability above one
        return [steps[span] for span in encoded.words.spans(self._stopped(encoded))]

    def next_symbols(self, prefixes: Iterable[Word], *, unknown: OnUnknown = "raise") -> Floats:
        """A row for each prefix: the probability of each label, then of END if words stop.

        With `unknown="zero"`, a prefix of probability zero, such as one with a label outside the
        alphabet, gets a row of zeros instead of an error.
        """
        encoded = encode(prefixes, self.alphabet, unknown)
        words = encoded.words
        check_cells((len(words), len(self.alphabet) + 1), "the next-symbol table", copies=3)
        rows, logs = self.backend.next_symbols(words, words.end_positions)
        rows = rows[:, : len(self.alphabet) + self.stops]
        totals = np.add.reduce(rows, axis=1, keepdims=True)
        if len(impossible := (logs == -math.inf).nonzero()[0]) or len(encoded.unknown):
            if unknown == "raise":
                raise nothing_follows(int(impossible[0]))
            totals[impossible] = totals[encoded.with_unknown] = math.inf
        rows /= totals
        return rows

    def next_symbol(self, prefix: Word = (), *, unknown: OnUnknown = "raise") -> dict[Label, float]:
        """The distribution of what follows `prefix`, over the labels and, if it stops, END."""
        (row,) = self.next_symbols([prefix], unknown=unknown).tolist()
        return dict(zip(self.outcomes, row, strict=True))

    @property
    def outcomes(self) -> tuple[Label, ...]:
        """What the columns of `next_symbols` stand for."""
        return (*self.alphabet, END) if self.stops else self.alphabet

    def filter(self, prefix: Word = ()) -> Filter:
        """A filter that has read `prefix`, and takes further symbols one at a time."""
        return Filter(self.alphabet, self.outcomes, self._after(prefix))

    def sample(
        self, count: int = 1, *, seed: Seed = None, prefix: Word = (), length: int | None = None
    ) -> list[FoundWord]:
        """Draw `count` words that begin with `prefix`, which is part of each.

        A process needs `length`, the number of symbols in each word. For a model that stops,
        `length` cuts longer words off.
        """
        start = as_word(prefix)
        draws = self._draw(self._after(start), count, len(start), length, generator(seed))
        words = decode(draws.words, self.alphabet)
        return [start + word for word in words] if start else list(words)

    def most_likely(
        self, count: int = 1, *, length: int | None = None, max_prefixes: int = 100_000
    ) -> list[FoundWord]:
        """The `count` most probable words, best first; fewer if fewer are possible.

        `length`, which a process needs, admits only words of that length. The problem is NP-hard:
        the search raises `LimitExceeded` after it has extended `max_prefixes` prefixes.
        """
        check_integer("count", count, minimum=0)
        check_integer("max_prefixes", max_prefixes, minimum=1)
        check_length(length, 0, stops=self.stops)
        search = self.backend, self._lookahead(length)
        found = most_likely_words(*search, count, length, max_prefixes, stops=self.stops)
        return [tuple(self.alphabet[symbol] for symbol in word) for word in found]

    @property
    def _sampler(self) -> Backend:
        return self.backend

    def _lookahead(self, length: int | None) -> Lookahead | None:
        return None

    def _stopped(self, encoded: Encoded) -> Flags:
        return encoded.finished if self.stops else np.zeros(len(encoded.finished), np.bool_)

    def _log_probs(self, encoded: Encoded, stopped: Flags) -> Floats:
        logs = np.minimum(self.backend.log_probs(encoded.words, stopped), 0)
        logs[encoded.with_unknown] = -math.inf
        return logs

    def _after(self, prefix: Word) -> FilterState:
        state = self.backend.start()
        for place, symbol in enumerate(encode([prefix], self.alphabet).words.symbols.tolist()):
            state = state.advance(symbol)
            if state.log_prob == -math.inf:
                raise impossible_prefix((*self.alphabet, MISSING)[symbol], place)
        return state

    def _draw(
        self,
        after: FilterState,
        count: int,
        given: int,
        length: int | None,
        random: np.random.Generator,
    ) -> Draws:
        check_integer("count", count, minimum=0)
        check_length(length, given, stops=self.stops)
        steps = MAX_SAMPLED + 1 if length is None else min(int(length) - given, MAX_SAMPLED + 1)
        if int(count) * (max(given, 1) if self.stops else max(given + steps, 1)) > MAX_SAMPLED:
            raise too_long_to_draw()
        return self._sampler.draw(after, int(count), steps, random, stops=self.stops)


def check_length(length: int | None, given: int, *, stops: bool) -> None:
    """Refuse a length below the symbols that are `given`, or none for a process."""
    if length is None and not stops:
        raise InvalidSetting(
            "a process never stops, so it needs a length: pass ", Argument("length")
        )
    check_integer("length", length, minimum=given, optional=True)


def impossible_prefix(label: Label, place: int) -> ImpossibleWord:
    """The error for a prefix that is possible only as far as `label`."""
    return ImpossibleWord(
        f"the prefix has probability zero: {label!r} at index {place} cannot occur"
    )


def nothing_follows(index: int) -> ImpossibleWord:
    """The error for one of several prefixes that is impossible."""
    cause = " has probability zero, so nothing follows it"
    return ImpossibleWord(("the prefix at index ", WordIndex(index), cause))


def generator(seed: Seed) -> np.random.Generator:
    """The random generator for a user's seed; None gives a fresh one."""
    if not isinstance(seed, np.random.Generator):
        check_integer("seed", seed, minimum=0, optional=True)
    return np.random.default_rng(seed)
