"""Automata for a chain to start from, each learnt from the pieces that are not withheld.

Online EM finds sparse automata quickly. Where states have many successors and differ little, the
likelihood has long shallow valleys in which EM and Gibbs sampling both crawl; gradient ascent with
momentum crosses them. State merging finds a deterministic automaton outright.
"""

from collections.abc import Iterator
from itertools import cycle, islice

import numpy as np

from automata.arrays import Floats
from learning.em.recursion import Estimate, mini_batches, stepped
from learning.gibbs.chain import Chain
from learning.gibbs.panels import Singles
from learning.gibbs.parameters import Parameters, family_of
from learning.merging.state_merging import StateMerging
from learning.sample import Sample

_BATCH_TOKENS = (4_000, 8_000)
_CELLS_PER_TOKEN = 50  # an update costs as much for this many parameters as for one token
_FEWEST_BATCHES, _FEWEST_STEPS = 5, 30
_EM_STEP = 0.5
_RATE, _LAST_RATE = 0.12, 0.035  # a rate that fell to zero would fit the noise
_MOMENTUM, _MEMORY = 0.9, 0.99
_PSEUDO_COUNT = 4.0  # for a whole distribution; it lets a parameter that has died come back
_MERGED_TOKENS = 2_000_000


def online_em(chain: Chain, tokens: float) -> Parameters:
    """The result of online EM over about that many tokens."""
    family = family_of(chain.pieces.alphabet, chain.counts.factored)
    batches, steps = _batches(chain, tokens)
    everything = family.join(batches)
    estimate = Estimate(family.initialise(everything, chain.counts.capacity, chain.random))
    for batch in _charged(chain, batches, steps):
        estimate = stepped(family, estimate, [batch], [_EM_STEP])
    return Parameters.from_arrays(estimate.parameters).normalised()


def gradient_ascent(chain: Chain, tokens: float) -> Parameters:
    """The result of Adam (Kingma and Ba, 2015) on the logits, over about that many tokens."""
    (batches, steps), counts = _batches(chain, tokens), chain.counts
    family = family_of(counts.alphabet, counts.factored)
    size, seen = counts.capacity, family.join(batches)
    frequencies = np.append(seen.symbol_counts(), seen.finished.sum()) + 0.5
    noise = chain.random.standard_normal
    parts = (
        _Logits(np.zeros((2, size)), axis=1),
        _Logits(noise((len(frequencies), size)) + np.log(frequencies)[:, None], axis=0),
        _Logits(noise((counts.groups, size, size)), axis=2),
    )
    pseudo_count = _PSEUDO_COUNT * len(batches[0]) / len(chain.pieces)
    for step, batch in enumerate(_charged(chain, batches, steps), 1):
        current = Parameters(*(part.shares.astype(np.float64) for part in parts))
        expected, _ = family.expect(current.arrays(counts.factored), batch)
        rate = np.interp(step / steps, (0.5, 1), (_RATE, _LAST_RATE))
        rate *= np.sqrt(1 - _MEMORY**step) / (1 - _MOMENTUM**step)
        for part, own in zip(parts, Parameters.from_arrays(expected), strict=True):
            part.ascend(own, pseudo_count, float(rate))
    return Parameters(*(part.shares.astype(np.float64) for part in parts)).normalised()


def state_merging(chain: Chain) -> Parameters:
    """The deterministic automaton that `StateMerging` finds."""
    sample = chain.pieces.searched(_MERGED_TOKENS, chain.random)
    model = StateMerging(max_states=max(1, chain.counts.capacity - 1)).fit(sample).model
    keep = slice(chain.counts.capacity)
    matrices = model.operators.dense()[:, keep, keep]
    arrays = model.initial[keep], model.final[keep], matrices, np.zeros(0)
    return Parameters.from_arrays(arrays).normalised()


class _Logits:
    """Distributions along one axis of an array, with Adam's running means of their gradient."""

    def __init__(self, logits: Floats, axis: int) -> None:
        self._logits: Singles = logits.astype(np.float32)
        self._mean, self._square = np.zeros_like(self._logits), np.zeros_like(self._logits)
        self._axis = axis
        self.shares = self._softmax()

    def ascend(self, counts: Floats, pseudo_count: float, rate: float) -> None:
        gradient = counts.astype(np.float32)
        gradient += pseudo_count / gradient.shape[self._axis]
        gradient -= gradient.sum(self._axis, keepdims=True) * self.shares
        self._mean += (1 - _MOMENTUM) * (gradient - self._mean)
        self._square += (1 - _MEMORY) * (gradient * gradient - self._square)
        self._logits += rate * self._mean / (np.sqrt(self._square) + 1e-8)
        self.shares = self._softmax()

    def _softmax(self) -> Singles:
        self._logits -= self._logits.max(self._axis, keepdims=True)
        shares: Singles = np.exp(np.maximum(self._logits, -40))
        shares /= shares.sum(self._axis, keepdims=True)
        return shares


def _batches(chain: Chain, tokens: float) -> tuple[list[Sample], int]:
    """Batches to go round, and the number of steps that reads about that many tokens."""
    everything = chain.pieces.n_tokens
    size = max(float(np.clip(everything / 100, *_BATCH_TOKENS)), _cells(chain) / _CELLS_PER_TOKEN)
    size = min(size, everything / _FEWEST_BATCHES)
    steps = max(_FEWEST_STEPS, round(tokens / size))
    sample = chain.pieces.searched(steps * size, chain.random)
    return mini_batches(sample, round(sample.encoded.n_positions / size), chain.random), steps


def _cells(chain: Chain) -> int:
    counts = chain.counts
    return counts.capacity * (counts.groups * counts.capacity + len(counts.alphabet))


def _charged(chain: Chain, batches: list[Sample], steps: int) -> Iterator[Sample]:
    """A batch for each step, whose cost is added to the chain's work."""
    for batch in islice(cycle(batches), steps):
        chain.spend(
            batch.encoded.n_positions * (15 + chain.counts.capacity**2 / 90) + 2 * _cells(chain)
        )
        yield batch
