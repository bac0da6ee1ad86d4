"""Automata for a chain to start from, each learnt from the pieces that are not withheld.

Online EM finds sparse automata quickly. Where states have many successors and differ little, the
likelihood has long shallow valleys in which EM and Gibbs sampling are both slow; Langevin
dynamics crosses them. State merging finds a deterministic automaton outright.
"""

from collections.abc import Iterator
from itertools import cycle, islice
from typing import Any

import numpy as np

from automata.arrays import Flags, Floats
from automata.models.stochastic import PFA, StoppingHMM
from learning.bayes.gibbs.chain import GibbsChain
from learning.bayes.langevin.chain import LangevinChain
from learning.bayes.langevin.search import anneal, random_counts
from learning.bayes.pieces import with_resumed_row
from learning.data.sample import Sample
from learning.deterministic.state_merging import PRIOR_STRENGTH, StateMerging
from learning.em.families.automata import Automata
from learning.em.hooks import Arrays, Estimate
from learning.em.recursion import mini_batches, stepped
from learning.estimation.baum_welch import e_step
from learning.estimation.parameters import Parameters

_BATCH_TOKENS = (4_000, 8_000)
_CELLS_PER_TOKEN = 50  # an update costs as much for this many parameters as for one token
_FEWEST_BATCHES, _FEWEST_STEPS = 5, 30
_EM_STEP = 0.5
_MERGED_TOKENS = 2_000_000


class _InSinglePrecision(Automata[PFA[Any]]):
    """The default prior keeps every probability far enough from zero for that."""

    def count(
        self, parameters: Arrays, data: Sample, weights: Floats, finished: Flags
    ) -> tuple[Arrays, Floats]:
        return e_step(Parameters(*parameters), data.encoded, weights, finished, single=True)


def online_em(chain: GibbsChain, tokens: float) -> Parameters:
    """The result of online EM over about that many tokens."""
    kind = StoppingHMM if chain.counts.factored else PFA
    family = _InSinglePrecision(kind, alphabet=chain.pieces.alphabet)
    batches, steps = _batches(chain, tokens)
    everything = family.join(batches)
    estimate = Estimate(family.initialise(everything, chain.counts.capacity, chain.random))
    for batch in _charged(chain, batches, steps):
        estimate = stepped(family, estimate, [batch], [_EM_STEP])
    return with_resumed_row(Parameters(*estimate.parameters)).normalised()


def gradient(chain: GibbsChain, work: float) -> Parameters:
    """The posterior mean of a Langevin chain that was annealed from a random start."""
    pieces, factored, random = chain.pieces, chain.counts.factored, chain.random
    start = random_counts(pieces, chain.counts.capacity, factored, random)
    langevin = LangevinChain(pieces, pieces.n_searched, start, random, chain.abandon)
    return anneal(langevin, work)[-1].normalised()


def state_merging(chain: GibbsChain) -> Parameters:
    """The deterministic automaton that `StateMerging` finds."""
    sample = chain.pieces.searched(_MERGED_TOKENS, chain.random)
    # The chain empties any states that were found in noise, so the prior need not be validated.
    most = max(1, chain.counts.capacity - 1)
    model = StateMerging(max_states=most, prior_strength=PRIOR_STRENGTH).fit(sample).model
    keep = slice(chain.counts.capacity)
    matrices = model.operators.dense()[:, keep, keep]
    found = Parameters.dense(model.initial[keep], matrices, model.final[keep])
    return with_resumed_row(found).normalised()


def _batches(chain: GibbsChain, tokens: float) -> tuple[list[Sample], int]:
    """Batches to go round, and the number of steps that reads about that many tokens."""
    everything = chain.pieces.n_tokens
    size = max(float(np.clip(everything / 100, *_BATCH_TOKENS)), _cells(chain) / _CELLS_PER_TOKEN)
    size = min(size, everything / _FEWEST_BATCHES)
    steps = max(_FEWEST_STEPS, round(tokens / size))
    sample = chain.pieces.searched(steps * size, chain.random)
    return mini_batches(sample, round(sample.encoded.n_positions / size), chain.random), steps


def _cells(chain: GibbsChain) -> int:
    counts = chain.counts
    return counts.capacity * (counts.groups * counts.capacity + len(counts.alphabet))


def _charged(chain: GibbsChain, batches: list[Sample], steps: int) -> Iterator[Sample]:
    """A batch for each step, whose cost is added to the chain's work."""
    for batch in islice(cycle(batches), steps):
        chain.spend(
            batch.encoded.n_positions * (15 + chain.counts.capacity**2 / 90) + 2 * _cells(chain)
        )
        yield batch
