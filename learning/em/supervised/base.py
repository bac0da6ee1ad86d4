"""What semi-supervised EM asks of a family: an E-step that keeps to the known states.

States are held by *position*: one for each step of a word, and one after its last.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Generic, NamedTuple

import numpy as np

from automata.alphabet import GAP
from automata.arrays import Codes, Flags, Floats, Indices
from automata.errors import ImpossibleWord, InvalidSample, WordIndex
from learning.em.family import Family
from learning.em.hooks import Arrays
from learning.em.observations import D

_UNITS = 40
_LEAST_UNIT = 5


class Damping(NamedTuple):
    """How far the counts at unknown states are trusted."""

    weight: float
    sharpened: bool = False
    """Whether each label is taken to keep to few states."""


@dataclass(frozen=True, eq=False)
class Supervised(ABC, Generic[D]):
    """A family's data, with the index of the state, or `GAP`, at each position."""

    family: Family[D, object]
    data: D
    offsets: Indices
    weights: Floats
    codes: Codes
    n_states: int

    @abstractmethod
    def counted(self, parameters: Arrays) -> tuple[Arrays, Floats]:
        """The expected counts given the known states, and each word's log-probability with them."""

    @abstractmethod
    def observed(self) -> Arrays:
        """The counts that the known states settle, whatever the parameters."""

    @abstractmethod
    def posteriors(self, parameters: Arrays, words: Indices) -> Floats:
        """A row for each position of `words`: the state's distribution, if none were known."""

    @abstractmethod
    def renumbered(self, counts: Arrays, numbers: Indices) -> Arrays:
        """`counts` with each state given its entry of `numbers`."""

    @property
    def moves_last(self) -> bool:
        """Whether there is a state after a word's last step."""
        return False

    @property
    def may_sharpen(self) -> bool:
        """Whether `Damping.sharpened` means anything."""
        return False

    def longest_unit(self) -> int:
        """The most known states of one word to hold out together."""
        return max(_LEAST_UNIT, len(self.known) // _UNITS)

    def check(self) -> None:
        """Refuse states that have no meaning in this family."""
        ends = self.codes[self.ends] != GAP
        for index in np.flatnonzero(ends & (not self.moves_last))[:1].tolist():
            cause = f" has one state more than symbols, but in {self.family.name} each state emits"
            raise InvalidSample("the word at index ", WordIndex(index), cause)

    def expect(self, parameters: Arrays) -> tuple[Arrays, float]:
        """The E-step."""
        counts, logs = self.counted(parameters)
        logs = np.where(self.weights > 0, logs, 0)
        for index in np.flatnonzero(logs == -np.inf)[:1].tolist():
            word = "the starting model cannot produce the word at index ", WordIndex(index)
            raise ImpossibleWord((word, " with its known states, and EM keeps zeros at zero"))
        return counts, float(logs @ self.weights)

    def damped(self, counts: Arrays, previous: Arrays, damping: Damping) -> Arrays:
        """The M-step, with what `counts` add to the observed ones weighted down."""
        share = damping.weight
        pairs = zip(self.tallies, counts, strict=True)
        return self.family.maximise(tuple((1 - share) * a + share * b for a, b in pairs), previous)

    @cached_property
    def tallies(self) -> Arrays:
        """`observed`, worked out once."""
        return self.observed()

    @cached_property
    def ends(self) -> Indices:
        """Each word's last position."""
        return self.offsets[1:] + np.arange(len(self.weights))

    @cached_property
    def owners(self) -> Indices:
        """The word of each position."""
        return np.repeat(np.arange(len(self.weights)), np.diff(self.offsets) + 1)

    @cached_property
    def known(self) -> Indices:
        """The positions whose state is known, in words that count."""
        return np.flatnonzero((self.codes != GAP) & (self.weights[self.owners] > 0))

    @cached_property
    def marked(self) -> Flags:
        """Which words have a known state."""
        return np.bincount(self.owners[self.known], minlength=len(self.weights)) > 0

    @cached_property
    def unknown_weight(self) -> float:
        """The weight of the steps whose state is not known."""
        return float(self.weights[np.delete(self.owners, self.ends)] @ (self.step_codes == GAP))

    @cached_property
    def step_codes(self) -> Codes:
        """The state at each step."""
        return np.delete(self.codes, self.ends)

    def posteriors_at(self, parameters: Arrays, positions: Indices) -> Floats:
        """The rows of `posteriors` at `positions`, which are in order."""
        words = np.unique(self.owners[positions])
        covered = np.flatnonzero(np.isin(self.owners, words))
        return self.posteriors(parameters, words)[covered.searchsorted(positions)]

    def tally(self, shape: tuple[int, ...], positions: Indices, *indices: Codes) -> Floats:
        """The weight of the `positions` in each cell. One with an index of `GAP` is left out."""
        cells = np.array([own[positions] for own in indices], np.int64)
        whole = (cells != GAP).all(axis=0)
        flat = np.ravel_multi_index(cells[:, whole], shape)
        totals = np.bincount(flat, self.weights[self.owners[positions[whole]]], int(np.prod(shape)))
        return totals.astype(np.float64).reshape(shape)

    def observed_chain(self) -> tuple[Floats, Floats]:
        """The known starts, and the moves between known states."""
        size, firsts = self.n_states, self.ends - np.diff(self.offsets)
        moving = self.known[~np.isin(self.known, self.ends)]
        moves = self.tally((size, size), moving, self.codes, np.roll(self.codes, -1))
        return self.tally((size,), firsts, self.codes), moves
