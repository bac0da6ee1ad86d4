"""A Langevin chain on an automaton's parameters, with gradients from Baum-Welch's expected counts.

A pass over the words costs one E-step, in mini-batches. Where the words say little about the
states, momentum covers in a few passes what takes EM or a Gibbs sampler hundreds.
"""

import math
import threading

import numpy as np

from automata.arrays import Floats
from learning.bayes.average import Average
from learning.bayes.langevin.dynamics import Distributions, Stepping
from learning.bayes.pieces import PieceGroup, Pieces
from learning.bayes.work import MOST_COUNTED, check_wanted
from learning.estimation.baum_welch import e_step
from learning.estimation.parameters import Parameters

_MOST_MOVE_DENSITY, _MOST_OUTCOME_DENSITY = 0.5, 0.8
# Work, as measured beside a Gibbs chain's.
_TOKEN_COST, _PAIR_COST, _CELL_COST, _STEP_COST = 0.07, 1 / 4800, 0.06, 800.0
_DENSE_COST, _FEWEST_CHARGED = 1.5, 44
_TRIAL_TOKENS = 75_000  # on which a merge is tried


class LangevinChain:
    """Samples the posterior given the first `n_pieces` pieces, starting at the given counts."""

    def __init__(
        self,
        pieces: Pieces,
        n_pieces: int,
        counts: Parameters,
        random: np.random.Generator,
        abandon: threading.Event | None = None,
    ) -> None:
        self.pieces, self.random, self._abandon = pieces, random, abandon
        self.n_pieces = min(n_pieces, pieces.holding(MOST_COUNTED))
        self.n_tokens = int(pieces.text.offsets[self.n_pieces])
        self._batches: list[list[PieceGroup]] = []
        self.restart(counts)

    def restart(self, counts: Parameters) -> None:
        """Go on from these counts, with zero velocity. They may have another number of states."""
        self.n_states, self._moves_shape = counts.n_states, counts.moves.shape
        self._pair_cost = 1 if counts.factored else _DENSE_COST
        limits = (_MOST_MOVE_DENSITY, _MOST_OUTCOME_DENSITY, _MOST_MOVE_DENSITY)
        self._tables = [Distributions(*each) for each in zip(_in_rows(counts), limits, strict=True)]

    @property
    def position(self) -> Parameters:
        """The present parameters, as counts to restart from. Some may be exactly zero."""
        return self._from_rows([table.position for table in self._tables])

    @property
    def token_cost(self) -> float:
        """The work of one token. A small model is charged more, as it needs no more passes."""
        pairs = max(self.n_states**2 * self._pair_cost, _FEWEST_CHARGED**2)
        return _TOKEN_COST + _PAIR_COST * pairs

    def cost(self, stepping: Stepping) -> float:
        """The work of one pass."""
        cells = sum(table.shares.size for table in self._tables)
        return self.n_tokens * self.token_cost + stepping.batches * (
            _STEP_COST + _CELL_COST * cells
        )

    def run(self, stepping: Stepping, passes: int) -> Average:
        """Make that many passes over the pieces, and average them."""
        batches = self._divided(stepping.batches)
        sums = [np.zeros_like(table.shares) for table in self._tables]
        inverse, history = np.full(self.n_pieces, -np.inf), list[float]()
        log_probs = np.empty(self.n_pieces)
        for _ in range(passes):
            for batch in batches:
                check_wanted(self._abandon)
                found = self._expect(batch, log_probs)
                for table, counts, total in zip(self._tables, found, sums, strict=True):
                    total += counts
                    table.advance(counts * len(batches), stepping, self.random)
            for table, total in zip(self._tables, sums, strict=True):
                total += table.pseudo_counts()
            inverse = np.logaddexp(inverse, -log_probs)
            history.append(float(log_probs.sum()))
        means = self._from_rows([total / passes for total in sums])
        return Average(means, np.log(passes) - inverse, tuple(history))

    def log_likelihood(self, counts: Parameters) -> float:
        """Of the pieces, under the automaton with these proportions; estimated if they are many."""
        batches = self._batches[: math.ceil(len(self._batches) * _TRIAL_TOKENS / self.n_tokens)]
        logs = self.pieces.log_probs([part for batch in batches for part in batch], counts)
        return float(logs.sum()) * len(self._batches) / len(batches)

    def _expect(self, batch: list[PieceGroup], log_probs: Floats) -> list[Floats]:
        """The expected counts of a batch. Its pieces' places in `log_probs` are filled in."""
        current, found = self._from_rows([table.shares for table in self._tables]), []
        for resumed, places, sample in batch:
            own = current._replace(initial=current.initial[int(resumed)])
            words = sample.encoded, sample.weights, sample.finished
            counts, log_probs[places] = e_step(own, *words, single=True)
            initial = np.zeros_like(current.initial)
            initial[int(resumed)] = counts.initial
            found.append(_in_rows(counts._replace(initial=initial)))
        return found[0] if len(found) == 1 else list(map(np.add, *found))

    def _divided(self, count: int) -> list[list[PieceGroup]]:
        """That many batches. They are kept, so that their noise cancels over each pass."""
        count = min(count, self.n_pieces)
        if count != len(self._batches):
            order = self.random.permutation(self.n_pieces)
            self._batches = [self.pieces.parts(places) for places in np.array_split(order, count)]
        return self._batches

    def _from_rows(self, tables: list[Floats]) -> Parameters:
        initial, outcomes, moves = tables[0], tables[1].T.copy(), tables[2]
        return Parameters(initial, outcomes[-1], moves.reshape(self._moves_shape), outcomes[:-1])


def _in_rows(counts: Parameters) -> list[Floats]:
    """Three tables with a distribution in each row: initial states, outcomes and targets."""
    return [counts.initial, counts.outcomes.T, counts.moves.reshape(-1, counts.n_states)]
