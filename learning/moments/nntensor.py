"""The non-negative tensor method, which Glaude, Enderli and Pietquin (2015) leave as future work.

The moments of past, present symbol and future are a sum of non-negative rank-one tensors, one for
each state of an HMM. NNSpectral's factors compress them to a small core, which multiplicative
updates decompose; for the context series, `coupling` then fits the result to the whole tensor.
Nothing is inverted, so there may be more states than labels, or than the block's rank. It is a
local search. An update of the core costs its entries times the states.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import cast

import numpy as np

from automata.alphabet import Word
from automata.arrays import Floats
from automata.limits import check_cells
from automata.models.stochastic import StoppingHMM
from automata.semirings.floats import NonNegative
from automata.settings import check_integer
from learning.data.sample import Sample
from learning.estimation.parameters import Parameters
from learning.fit import Fit
from learning.moments.basis import Basis
from learning.moments.coupling import coupled
from learning.moments.factorisation import affordable_rank, factorisations, fitted_automaton
from learning.moments.hankel import Hankel, Series
from learning.moments.learner import MomentEstimate, MomentLearner
from learning.moments.normalising import LEAST_SMOOTHING, normalised
from learning.moments.signed import state_weights
from learning.moments.subspace import Subspace

_SPARE_RANK = 2
_FEW_STATES, _LARGEST_BASIS = 20, 3000
_UPDATES = 100
_START_NOISE = 0.1
_TINY = 1e-100


class _Compressed(Subspace):
    """Keeps the core of each rank, since the larger sizes share one."""

    @cached_property
    def _cores(self) -> dict[int, Parameters]:
        return {}

    def core(self, rank: int, seed: int) -> Parameters:
        """NNSpectral's automaton, as probabilities."""
        if rank not in self._cores:
            found, backward, *_ = fitted_automaton(*factorisations(self, rank, seed))
            hankel = self.hankel
            self._cores[rank] = normalised(found, backward, hankel.outcomes, hankel.novelty)
        return self._cores[rank]


@dataclass(frozen=True)
class NNTensor(MomentLearner[StoppingHMM[NonNegative]]):
    """Learns a `StoppingHMM` from a non-negative decomposition of the tensor of moments.

    It may have more states than labels. The other settings are those of `MomentLearner`.

    Attributes:
        restarts: How many decompositions are made for the final model. The one that makes the
            training words most likely is kept.
    """

    restarts: int = field(default=2, kw_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        check_integer("restarts", self.restarts, minimum=1)

    def fit(self, words: Iterable[Word] | Hankel, /) -> Fit[StoppingHMM[NonNegative]]:
        """Learn from a `Sample`, from any iterable of words, or from a `Hankel` block."""
        return self._learn(words).fit

    def _blocks(self, sample: Sample) -> Iterator[tuple[Series, Basis | int]]:
        blocks = list(super()._blocks(sample))
        return (block for block in blocks if block[0] == blocks[0][0])

    def _large_basis(self, size: int) -> int:
        # More contexts bring the fit nearer to maximum likelihood, which a small model can afford.
        return _LARGEST_BASIS if size <= _FEW_STATES else super()._large_basis(size)

    def _decompose(self, hankel: Hankel, size: int) -> Subspace:
        return _Compressed(hankel, size, scaling=self.scaling, seed=self.seed)

    def _states_from(self, subspace: Subspace) -> int:
        # Any automaton is an HMM with a state for each of its own states and each label.
        return subspace.rank * max(1, len(subspace.hankel.alphabet))

    def _most_rank_ratio(self) -> int:
        return 8

    def _solve(self, subspace: Subspace, size: int) -> MomentEstimate:
        return next(self._final_estimates(subspace, size))

    def _final_estimates(self, subspace: Subspace, size: int) -> Iterator[MomentEstimate]:
        hankel, random = subspace.hankel, np.random.default_rng(self.seed)
        rank = min(size, subspace.signal_rank + _SPARE_RANK, affordable_rank(len(hankel.alphabet)))
        automaton = cast(_Compressed, subspace).core(rank, self.seed)
        for restart in range(self.restarts):
            counts, settled = _decomposed(automaton, size, random, perturbed=restart > 0), True
            if subspace.centred:
                counts, settled = coupled(hankel, counts)
            yield MomentEstimate(counts.normalised(), converged=settled)

    def _finish(
        self, raw: MomentEstimate, subspace: Subspace, smoothing: float
    ) -> StoppingHMM[NonNegative]:
        found, hankel, share = raw.parameters, subspace.hankel, max(smoothing, LEAST_SMOOTHING)
        initial, moves = (
            (1 - share) * own + share / found.n_states for own in (found.initial, found.moves)
        )
        outcomes = (1 - share) * found.outcomes + share * hankel.outcomes[:, None]
        model = found._replace(initial=initial, moves=moves).with_outcomes(outcomes)
        return cast(StoppingHMM[NonNegative], model.model(hankel.alphabet))


def _decomposed(
    automaton: Parameters, size: int, random: np.random.Generator, *, perturbed: bool
) -> Parameters:
    """The counts, for each word, of an HMM with `size` states that is close to `automaton`.

    Its arcs' counts are fitted as a sum over h of entering[source, h] emitting[symbol, h]
    leaving[target, h], and its stops as the same without the last factor. The start is
    greedy, so another start has to be `perturbed` to differ.
    """
    visits = np.maximum(state_weights(automaton)[0], _TINY)
    n_symbols, rank, _ = automaton.moves.shape
    check_cells((n_symbols * rank + size, size), "the decomposition", copies=8)
    core = (automaton.moves * visits[:, None]).reshape(-1, rank)
    ends = automaton.final * visits
    guide = core * random.lognormal(size=core.shape) if perturbed else core
    entering, emitting, leaving = _start(guide.reshape(automaton.moves.shape), size, random)
    for _ in range(_UPDATES):
        pairs = (emitting[:-1, None, :] * entering).reshape(-1, size)
        ratios, stops = core / (pairs @ leaving.T + _TINY), entering * emitting[-1]
        stops *= (ends / (stops.sum(axis=1) + _TINY))[:, None]
        shares = (pairs * (ratios @ leaving)).reshape(n_symbols, rank, size)
        leaving = leaving * (ratios.T @ pairs) + _TINY
        leaving /= leaving.sum(axis=0)
        entering = shares.sum(axis=0) + stops + _TINY
        emitting = np.vstack([shares.sum(axis=1), stops.sum(axis=0)]) + _TINY
        emitting /= emitting.sum(axis=0)
    choices, outcomes = entering / entering.sum(axis=1)[:, None], emitting * entering.sum(axis=0)
    moves = outcomes[:-1].sum(axis=0)[:, None] * (leaving.T @ choices)
    return Parameters(automaton.initial @ choices, outcomes[-1], moves, outcomes[:-1])


def _start(core: Floats, size: int, random: np.random.Generator) -> tuple[Floats, Floats, Floats]:
    """Cross approximation: each state takes the fibres through the largest count that is left."""
    n_symbols, rank, _ = core.shape
    entering, emitting, leaving = (
        _START_NOISE * random.dirichlet(np.ones(own), size).T for own in (rank, n_symbols + 1, rank)
    )
    rest = core + _TINY
    for state in range(size if n_symbols else 0):
        symbol, source, target = np.unravel_index(rest.argmax(), rest.shape)
        fibres = rest[:, source, target], rest[symbol, :, target], rest[symbol, source]
        for factor, fibre in zip((emitting[:-1], entering, leaving), fibres, strict=True):
            factor[:, state] += fibre / fibre.sum()
        peak = fibres[0][symbol]
        cross = fibres[0][:, None, None] * np.outer(fibres[1] / peak, fibres[2] / peak)
        rest = np.maximum(rest - cross, _TINY)
    return entering, emitting, leaving
