"""The family of transducers: EM for P(outputs | inputs). It is a process, normalised by input.

A pair `(input, MISSING)` is a label of the data and not of the model. Its parameters stay zero, and
in the E-step it moves by the sum of its input's matrices.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress, product
from typing import Self

import numpy as np

from automata.alphabet import MISSING, Alphabet, Label
from automata.arrays import Flags, Floats, Indices
from automata.limits import MAX_LABELS, check_limit
from automata.models.controlled import input_of, is_masked, sides
from automata.models.ma import MA
from learning.data.sample import Sample
from learning.em.families.automata import STRENGTH, S
from learning.em.families.starts import AutomataWithOptions
from learning.em.families.words import frequencies
from learning.em.hooks import Arrays, FamilyOptions
from learning.estimation.parameters import MOVES, Parameters, divided


@dataclass(frozen=True, eq=False)
class InputOutput(AutomataWithOptions[S]):
    """`kind` is `Transducer`."""

    def _alphabet_for(self, options: FamilyOptions, labels: Iterable[Label]) -> Alphabet:
        alphabet = super()._alphabet_for(options, labels)
        if not isinstance(options.init, MA):
            return _all_pairs(alphabet)
        masked = Alphabet((given, MISSING) for given in sides(alphabet)[0])
        return alphabet.union(masked) if any(label in masked for label in labels) else alphabet

    def with_implied_labels(self) -> Self:
        alphabet = self.alphabet if self.support else _all_pairs(self.alphabet)
        return self._over(alphabet) if len(alphabet) > len(self.alphabet) else self

    @cached_property
    def _input_of(self) -> Indices:
        return input_of(self.alphabet)

    @cached_property
    def _masked(self) -> Flags:
        return is_masked(self.alphabet)[:, None, None]

    def count(
        self, parameters: Arrays, data: Sample, weights: Floats, finished: Flags
    ) -> tuple[Arrays, Floats]:
        if not (data.encoded.has_gaps or self._masked.any()):
            return super().count(parameters, data, weights, finished)
        initial, final, moves, emissions = parameters
        sums = self._within_input(moves)
        # The matrices must add up to a stochastic one, which is what a whole gap moves by.
        choices = (self._input_of.max() + 1) * (1 + self._masked.any())
        drawn = initial, final, np.where(self._masked, sums, moves) / choices, emissions
        (starts, stops, used, _), log_probs = super().count(drawn, data, weights, finished)
        unseen = self._within_input(used * self._masked) * divided(moves, sums, moves)
        counts = starts, stops, used * ~self._masked + unseen, emissions
        return counts, log_probs + data.encoded.seen_lengths * math.log(choices)

    def model(self, parameters: Arrays) -> S:
        if not self._masked.any():
            return super().model(parameters)
        initial, final, moves, emissions = parameters
        seen = ~self._masked.ravel()
        family = replace(self, alphabet=Alphabet(compress(self.alphabet, seen)))
        return family.model((initial, final, moves[seen], emissions))

    def _within_input(self, by_pair: Floats) -> Floats:
        """For each pair, the sum over the pairs that share its input."""
        sums = np.zeros_like(by_pair)
        np.add.at(sums, self._input_of, by_pair)
        return sums[self._input_of]

    def _default_prior(self, counts: Parameters) -> tuple[Floats | float, ...]:
        each = STRENGTH * self.unit / counts.n_states
        shares = frequencies(counts.moves.sum(axis=(1, 2)), self.unit)
        return each, 0.0, (each * shares / self._within_input(shares))[:, None, None], 0.0

    def normalised(
        self, weights: Sequence[Floats], previous: Arrays, fixed: frozenset[int] = frozenset()
    ) -> Arrays:
        initial, final, moves, emissions = super().normalised(weights, previous, fixed | {MOVES})
        if MOVES not in fixed:
            seen = weights[MOVES] * ~self._masked
            totals = self._within_input(seen.sum(axis=2))[:, :, None]
            final, moves = np.ones(len(final)), divided(seen, totals, moves)
        return initial, final, moves, emissions


def _all_pairs(known: Alphabet) -> Alphabet:
    """Every input paired with every output, so that smoothing can reach each answer."""
    inputs, outputs = sides(known)
    check_limit(len(inputs) * len(outputs), MAX_LABELS, "pairs of an input and an output")
    return known.union(product(inputs, [*outputs, *[MISSING] * bool(is_masked(known).any())]))
