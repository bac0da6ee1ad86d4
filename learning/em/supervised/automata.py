"""Known states in models over labels.

A label whose state is known acts as a label of its own, which only that state can emit. So the
ordinary E-step serves, on the pairs of a label and a state that occur.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from automata.alphabet import GAP
from automata.arrays import Codes, Flags, Floats, Indices
from automata.engine.corpus.words import Words
from automata.errors import InvalidSample
from automata.limits import check_cells
from automata.models.controlled import is_masked
from automata.semirings.floats import NONNEGATIVE
from learning.data.sample import Sample
from learning.em.families.automata import STRENGTH, Automata
from learning.em.family import added
from learning.em.hooks import Arrays
from learning.em.supervised.base import Damping, Supervised
from learning.estimation.baum_welch import e_step, smoothed
from learning.estimation.parameters import FINAL, Parameters, divided

_PER_LABEL = 0.1  # the pseudo-count of a label, over all the states


class _Pairs(NamedTuple):
    """The words with known states, over pairs of a symbol and a state. Either may be `GAP`."""

    symbols: Indices
    allowed: Flags
    groups: list[tuple[Indices, Words, int]]
    """Words that end in the same state: their indices, their pairs, and that state."""


@dataclass(frozen=True, eq=False)
class SupervisedAutomata(Supervised[Sample]):
    """For `PFA`, `StoppingHMM`, `Process` and `HMM`."""

    family: Automata[Any]

    @property
    def moves_last(self) -> bool:
        return bool(getattr(self.family.kind, "moves_last", True))

    @property
    def may_sharpen(self) -> bool:
        return self.family.smoothing is None and not self.family.prior

    def observed(self) -> Arrays:
        family, shapes = self.family, self.family.shapes(self.n_states)
        initial, moves = self.observed_chain()
        symbols, codes = self.data.encoded.following(GAP), self.codes
        final = self.tally(shapes[FINAL], self.ends[self._stopped], codes)
        if family.factored:
            return initial, final, moves, self.tally(shapes[-1], self.known, symbols, codes)
        arcs = self.tally(shapes[-2], self.known, symbols, codes, np.roll(codes, -1))
        return initial, final, arcs, np.zeros(shapes[-1])

    def counted(self, parameters: Arrays) -> tuple[Arrays, Floats]:
        family, pairs, logs = self.family, self._pairs, np.zeros(len(self.data))
        counts: Arrays = tuple(np.zeros_like(part) for part in parameters)
        if len(plain := self._plain):
            stopped = self._stopped[~self.marked]
            counts, logs[~self.marked] = family.count(parameters, plain, plain.weights, stopped)
        at, parts = family.labelled, list(parameters)
        by_label, gaps = parameters[at], pairs.symbols == GAP
        allowed = pairs.allowed if family.factored else pairs.allowed[:, :, None]
        parts[at] = by_label[pairs.symbols]
        parts[at][gaps] = any_label = by_label.sum(axis=0)
        parts[at] *= allowed
        for words, encoded, last in pairs.groups:
            stopped = self._stopped[words]
            stops = parameters[FINAL] if stopped[0] else np.ones(self.n_states)
            parts[FINAL] = stops if last == GAP else stops * (np.arange(self.n_states) == last)
            found, logs[words] = e_step(
                Parameters(*parts), encoded, self.weights[words], stopped | (last != GAP)
            )
            more = list(found._replace(final=found.final * stopped[0]))
            more[at] = divided(by_label, any_label, by_label) * found[at][gaps].sum(axis=0)
            np.add.at(more[at], pairs.symbols[~gaps], found[at][~gaps])
            counts = added(counts, tuple(more))
        return counts, logs

    def posteriors(self, parameters: Arrays, words: Indices) -> Floats:
        from automata.engine.backends.dense import DenseBackend

        own = Parameters(*parameters)
        backend = DenseBackend(NONNEGATIVE, own.initial, own.storage(), own.final)
        return backend.posteriors(self.data.encoded.take(words), self._stopped[words])[0]

    def renumbered(self, counts: Arrays, numbers: Indices) -> Arrays:
        return self.family.merge_counts(counts, numbers)

    def damped(self, counts: Arrays, previous: Arrays, damping: Damping) -> Arrays:
        """Under the default prior, estimates the state given the label, and then turns that round.

        How often each label comes can then be taken from all the words, undamped.
        """
        if not self.may_sharpen:
            return super().damped(counts, previous, damping)
        family, known, expected = self.family, Parameters(*self.tallies), Parameters(*counts)
        least, share = STRENGTH * family.unit, damping.weight
        mixed = Parameters(
            *((1 - share) * a + share * b for a, b in zip(known, expected, strict=True))
        )
        guessed = np.maximum(expected.emitted - known.emitted, 0)
        if damping.sharpened:
            guessed = _sharpened(guessed, family.unit)
        emitted = known.emitted + share * guessed + _PER_LABEL * family.unit * self._novelty
        totals = expected.emitted.sum(axis=1) + _PER_LABEL * family.unit
        emitted *= (totals / emitted.sum(axis=1))[:, None]
        emitted *= (mixed.emitted.sum(axis=0) + least) / emitted.sum(axis=0)
        if family.factored:
            mixed = mixed._replace(moves=mixed.moves + least, emissions=emitted)
        else:
            usual = mixed.moves.sum(axis=0) + least
            targets = mixed.moves + family.unit * usual / usual.sum(axis=1, keepdims=True)
            mixed = mixed._replace(moves=targets * (emitted / targets.sum(axis=2))[:, :, None])
        raised = smoothed(mixed, (least, least * _PER_LABEL, 0, 0), family.support or ())
        return family.normalised(raised, previous, family.fixed)

    @cached_property
    def _novelty(self) -> Floats:
        """The state of a new label: as in Good-Turing smoothing, that of the labels seen once."""
        emitted, unit = Parameters(*self.tallies).emitted, self.family.unit
        once = emitted[emitted.sum(axis=1) < 1.5 * unit].sum(axis=0)
        once += STRENGTH * unit / self.n_states
        return np.asarray(once / once.sum())

    @cached_property
    def _stopped(self) -> Flags:
        return self.data.finished & bool(self.family.kind.stops)

    @cached_property
    def _plain(self) -> Sample:
        return self.data[~self.marked]

    @cached_property
    def _pairs(self) -> _Pairs:
        marked, width = np.flatnonzero(self.marked), self.n_states + 1
        words = self.data.encoded.take(marked)
        states: Codes = Words(self.step_codes, self.offsets).take(marked).symbols
        keys = (words.symbols.astype(np.int64) - GAP) * width + states - GAP
        distinct, numbers = np.unique(np.append(keys, 0), return_inverse=True)
        symbols, states = (part + GAP for part in np.divmod(distinct, width))
        each = self.family.shapes(self.n_states)[self.family.labelled][1:]
        check_cells((len(distinct), *each), "the labels with their known states", copies=6)
        paired, lasts = (
            Words(numbers[:-1].astype(np.int32), words.offsets),
            self.codes[self.ends[marked]],
        )
        endings = 2 * lasts + self._stopped[marked]
        groups = [np.flatnonzero(endings == ending) for ending in np.unique(endings)]
        return _Pairs(
            symbols,
            (states[:, None] == GAP) | (states[:, None] == np.arange(self.n_states)),
            [(marked[own], paired.take(own), int(lasts[own[0]])) for own in groups],
        )


class SupervisedTransducer(SupervisedAutomata):
    """Its E-step differs from that of a process only at gaps."""

    def check(self) -> None:
        if self.data.encoded.has_gaps or is_masked(self.family.alphabet).any():
            raise InvalidSample("a Transducer can learn from gaps or from known states, not both")


def _sharpened(counts: Floats, unit: float) -> Floats:
    """Each label's counts, drawn towards its likeliest states, and less one occurrence.

    Otherwise EM spreads a label over every state that suits some context of it,
    and a label that comes once only confirms the last guess at its state.
    """
    squares, totals = counts**2, counts.sum(axis=1, keepdims=True)
    shares = divided(squares, squares.sum(axis=1, keepdims=True), squares)
    return np.asarray(shares * np.maximum(totals - unit, 0))
