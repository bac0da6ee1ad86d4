"""What the engine can do with a distribution over words, whatever its storage."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from automata.arrays import Codes, Flags, Floats, Indices
from automata.engine.corpus.words import Words
from automata.errors import Argument, LimitExceeded
from automata.limits import check_cells

if TYPE_CHECKING:
    from automata.engine.sparse.graph import Graph

MAX_SAMPLED = 2**27
"""The most symbols that one call may draw."""
LEAST_FLOOR = 1e-300
"""Alters no share that floats can hold, yet keeps every score finite."""

_CHUNK_CELLS = 1 << 22


class FilterState(ABC):
    """A back end after it has read a prefix. Immutable."""

    log_prob: float
    """The log-probability of the prefix."""

    @abstractmethod
    def advance(self, symbol: int) -> "FilterState":
        """The filter state after one more symbol."""

    @abstractmethod
    def next_symbol(self) -> Floats:
        """As one row of `Backend.next_symbols`. The prefix must be possible."""

    def log_belief(self) -> Floats | None:
        """The log-probability of each hidden state, if there are any, given a possible prefix."""
        return None


class Draws(NamedTuple):
    """Random continuations, and the hidden state at each of their positions, if there is one."""

    words: Words
    states: Codes


class Backend(ABC):
    """Probabilities of encoded words."""

    n_symbols: int
    n_states: int

    @abstractmethod
    def log_probs(self, words: Words, finished: Flags) -> Floats:
        """The log-probability of each word, or of its being a prefix if it is not finished."""

    @abstractmethod
    def log_prefixes(self, words: Words) -> tuple[Floats, Floats]:
        """The log-probability of the prefix at every position, and of each finished word."""

    @abstractmethod
    def next_symbols(self, words: Words, positions: Indices) -> tuple[Floats, Floats]:
        """For each position, in order, what comes next, and the prefix's log-probability.

        A row has a column for each symbol, then the final weight, which is the probability of
        the end if the model stops. It is all zeros after an impossible prefix.
        """

    @abstractmethod
    def start(self) -> FilterState:
        """The filter state before any symbol."""

    @abstractmethod
    def draw(
        self,
        after: FilterState,
        count: int,
        steps: int,
        random: np.random.Generator,
        *,
        stops: bool,
    ) -> Draws:
        """`count` continuations of at most `steps` symbols; they end early only if `stops`."""

    def each_next_symbol(self, words: Words) -> Iterator[tuple[slice, Floats]]:
        """The rows of `next_symbols` for all positions, a run of positions at a time."""
        most = max(1, _CHUNK_CELLS // (self.n_symbols + 1 + min(self.n_states, 1024)))
        ends = words.end_positions
        for first in range(0, words.n_positions, most):
            last = min(first + most, words.n_positions)
            first_word, last_word = np.searchsorted(ends, [first, last - 1]).tolist()
            base = words.offsets[first_word] + first_word
            some = words.stretch(first_word, last_word + 1)
            yield slice(first, last), self.next_symbols(some, np.arange(first, last) - base)[0]


class HiddenStateBackend(Backend):
    """A back end with non-negative weights, whose states can be decoded."""

    @abstractmethod
    def viterbi(self, words: Words, finished: Flags) -> tuple[Floats, Codes]:
        """Each word's best log-probability, and its best path, with one state a position."""

    @abstractmethod
    def graphs(self) -> list[tuple["Graph", int]]:
        """Each block's arcs, in logs, and the number of its first state."""

    def posteriors(self, words: Words, finished: Flags) -> tuple[Floats, Floats]:
        """The state's distribution at every position, and each word's log-probability."""
        shape = words.n_positions, self.n_states
        check_cells(shape, "the posteriors")
        rows = np.zeros(shape)
        return rows, self.fill_posteriors(words, finished.copy(), rows, 0)

    @abstractmethod
    def fill_posteriors(self, words: Words, finished: Flags, rows: Floats, column: int) -> Floats:
        """As `posteriors`, into the zeros of `rows` from `column` on; returns the logs."""


def too_long_to_draw() -> LimitExceeded:
    """The refusal of a call that would draw more than `MAX_SAMPLED` symbols."""
    return LimitExceeded(
        f"the sample would have more than the limit of {MAX_SAMPLED:,} symbols; "
        "draw fewer words at a time, or cut them off with ",
        Argument("length"),
    )
