"""Random target automata, drawn in the manner of PAutomaC's (Verwer, Eyraud and de la Higuera).

A target has a share of its (state, symbol) pairs and a share of their possible successors. The
weights that leave a state, and those of its successors, are uniform on their simplex.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from automata.algebra.constructions.mixtures import mixture
from automata.arrays import Flags, Floats
from automata.graphs.reachability import reachable
from automata.models.ma import AnyModel
from automata.models.stochastic import PFA, StoppingHMM
from automata.semirings.floats import NONNEGATIVE, NonNegative
from learning.bayes.langevin.chain import LangevinChain
from learning.bayes.langevin.search import draw
from learning.bayes.pieces import Pieces, with_resumed_row
from learning.bayes.work import allowance
from learning.data.metrics import Scorer, perplexity
from learning.data.sample import Sample
from learning.em.batch import EM
from learning.estimation.baum_welch import e_step
from learning.estimation.parameters import Parameters

KINDS = ("deterministic", "sparse PFA", "dense PFA", "sparse HMM", "dense HMM")

_TEST_WORDS = 1000
_DRAWS = 16
_MEAN_LENGTHS = (4, 25)  # as in the competition, which also discarded targets


@dataclass(frozen=True)
class Target:
    """A generated problem. Only `train` may reach a learner."""

    kind: str
    seed: int
    n_words: int = 20_000

    @cached_property
    def truth(self) -> PFA[NonNegative]:
        """5 to 75 states, 4 to 23 symbols, and from one successor an arc to half of all states."""
        random = np.random.default_rng([KINDS.index(self.kind), self.seed])
        dense = self.kind.startswith("dense")
        n_states, n_symbols = random.integers((20 if dense else 5, 4), (76, 24)).tolist()
        successors = random.uniform(0.15, 0.5) * n_states if dense else random.uniform(1.2, 4)
        if self.kind == "deterministic":
            successors = 1
        while True:
            model = _draw(random, n_states, n_symbols, successors, self.kind.endswith("HMM"))
            if model is not None:
                return model

    @cached_property
    def train(self) -> Sample:
        return Sample(self.truth.sample(self.n_words, seed=0), alphabet=self.truth.alphabet)

    @cached_property
    def test(self) -> Sample:
        """The first thousand distinct words of another sample."""
        distinct = list(dict.fromkeys(self.truth.sample(20 * _TEST_WORDS, seed=1)))
        return Sample(distinct[:_TEST_WORDS], alphabet=self.truth.alphabet)

    def excess(self, model: Scorer) -> float:
        """How far the competition's score is above the true model's, in per cent."""
        solution = np.exp(self.truth.log_prob(self.test))
        ours, best = (perplexity(each, self.test, solution) for each in (model, self.truth))
        return 100 * (ours / best - 1)


def known_structure(truth: AnyModel, train: Sample) -> Scorer:
    """Ten passes of EM from the true model, in its own family."""
    return EM(init=truth, max_iter=10, tol=0).fit(train).model


def sampled_from_truth(truth: PFA[NonNegative], train: Sample) -> Scorer:
    """The mixture of draws of a Langevin chain from the true model, in its family and size.

    The true model is itself a draw from the posterior, so the chain needs no search. No learner can
    expect to beat the exact posterior's mixture; with the sampler's prior, this estimates it.
    """
    random = np.random.default_rng(0)
    pieces = Pieces(train, random)
    counts, _ = e_step(Parameters.from_model(truth), train.encoded, train.weights, train.finished)
    chain = LangevinChain(pieces, len(pieces), with_resumed_row(counts), random)
    drawn = draw(chain, 2 * allowance(pieces, 1), _DRAWS)
    return mixture(each.counts.normalised().model(train.alphabet) for each in drawn)


def _draw(
    random: np.random.Generator, n_states: int, n_symbols: int, successors: float, factored: bool
) -> PFA[NonNegative] | None:
    """One attempt; None if a state is of no use or the words are too short or too long."""
    emits = _pattern(random, n_states, n_symbols, random.uniform(0.2, 0.8) * n_symbols)
    stops = random.random((n_states, 1)) < emits.mean()
    outcomes = _weights(random, np.hstack([emits, stops]))
    emissions, final = outcomes[:, :-1].T, outcomes[:, -1]
    rows = n_states if factored else n_symbols * n_states
    moves = _weights(random, _pattern(random, rows, n_states, successors))
    initial = _weights(random, _pattern(random, 1, n_states, successors))[0]
    matrices = emissions[:, :, None] * moves.reshape(-1, n_states, n_states)
    step = matrices.sum(axis=0)
    sources, targets = np.nonzero(step)
    reached = reachable(initial > 0, sources, targets)
    if reached.mean() < 0.9 or not reachable(final > 0, targets, sources).all():
        return None
    mean_length = np.linalg.solve(np.eye(n_states) - step.T, initial).sum() - 1
    if not _MEAN_LENGTHS[0] <= mean_length <= _MEAN_LENGTHS[1]:
        return None
    if factored:
        return StoppingHMM(NONNEGATIVE, initial, moves, dict(enumerate(emissions)), final)
    return PFA(NONNEGATIVE, initial, final, dict(enumerate(matrices)))


def _pattern(random: np.random.Generator, rows: int, columns: int, each: float) -> Flags:
    """About `each` cells of every row, and at least one."""
    chosen = random.random((rows, columns)) < (each - 1) / (columns - 1)
    chosen[np.arange(rows), random.integers(columns, size=rows)] = True
    return chosen


def _weights(random: np.random.Generator, pattern: Flags) -> Floats:
    weights = random.exponential(size=pattern.shape) * pattern
    return np.asarray(weights / weights.sum(axis=1, keepdims=True))
