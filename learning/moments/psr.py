"""Spectral learning of a predictive state representation, from runs of (action, observation).

The first round groups steps by the pairs before them. Later rounds group them by the predictive
state that the best model so far gives them, which pools histories of any length that say the same
(efficiency sharpening; Jaeger and others, 2006). Time is linear in the steps.
"""

import warnings
from bisect import bisect_left
from collections.abc import Iterable
from dataclasses import KW_ONLY, dataclass
from itertools import product
from typing import ClassVar, NamedTuple

import numpy as np
from scipy.cluster.vq import kmeans2, vq

from automata.alphabet import Alphabet, Word
from automata.arrays import Indices
from automata.engine.dense.passes import read_nodes
from automata.engine.dense.tables import make_tables
from automata.errors import InvalidModel, InvalidSample
from automata.limits import MAX_LABELS, check_limit
from automata.models.controlled import is_masked, sides
from automata.models.psr import PSR
from automata.semirings.floats import REAL, Real
from automata.settings import check_integer
from automata.storage.dense import Dense
from learning.data.sample import Sample, training_sample
from learning.data.selection import Selection, sizes_up_to
from learning.estimation.blas import one_blas_thread
from learning.fit import Fit
from learning.moments.learner import MOST_STATES
from learning.moments.predictive_states import PSREstimate, Regression, Runs

_CELLS = 60
_CLUSTERED = 4000  # positions from which the cells are found
_STEPS_PER_ACTION = 40, 200  # in a context, in the first round and later
_SMOOTHINGS = (0.016, 0.004, 0.001, 0.00025, 0.06, 0.25, 0.6)
_SIZE_RATIO = 1.2
_PATIENCE = 4, 2, 2, 2  # in each round, the sizes tried past the best
_NATS_PER_STATE = 5  # what a state must gain, over all the held-out steps


class _Candidate(NamedTuple):
    loss: float
    estimate: PSREstimate
    smoothing: float
    guide: "PSREstimate | None"
    """The model whose states grouped the steps."""

    @property
    def size(self) -> int:
        return len(self.estimate.initial)


@dataclass(frozen=True)
class SpectralPSR:
    """Learns P(observations | actions) from runs of pairs (action, observation).

    The actions may have depended on earlier observations. Each must still have been tried in each
    situation that the model is to answer for.

    Attributes:
        n_states: The dimension of the state; less if the rank is lower. None chooses it on
            held-out runs.
        seed: For the split, and for grouping states.

    >>> runs = [[("press", "on"), ("wait", "on"), ("press", "off"), ("wait", "off")] * 50]
    >>> round(SpectralPSR().fit(runs).model.next_output(runs[0][:5], "wait")["on"], 1)
    1.0
    """

    n_states: int | None = None
    _: KW_ONLY
    seed: int = 0

    reads_pairs: ClassVar[bool] = True

    def __post_init__(self) -> None:
        check_integer("n_states", self.n_states, minimum=1, optional=True)
        check_integer("seed", self.seed, minimum=0)

    def fit(self, runs: Iterable[Word], /) -> Fit[PSR[Real]]:
        """Learn from a `Sample` or any iterable of runs. Pass one long run as `[run]`."""
        sample, n_actions = _by_action(training_sample(runs))
        selection = Selection(sample, seed=self.seed)
        with one_blas_thread():
            best = self._search(selection, Runs(selection.train, n_actions))
            whole = self._regression(Runs(sample, n_actions), best.guide).estimate(best.size)
        model = _model(sample.alphabet, whole, best.smoothing)
        settings = {"n_states": model.n_states, "smoothing": best.smoothing}
        return Fit(model, type(self).__name__, True, (), settings, selection.trials)

    def _search(self, selection: Selection, runs: Runs) -> _Candidate:
        def scored(estimate: PSREstimate, share: float, guide: PSREstimate | None) -> _Candidate:
            settings = {"n_states": len(estimate.initial), "smoothing": share}
            loss = selection.judge(settings, _model(selection.train.alphabet, estimate, share))
            price = _NATS_PER_STATE * len(estimate.initial) / max(selection.n_held_out, 1)
            return _Candidate(loss + price, estimate, share, guide)

        guide, regression = None, self._regression(runs, None)
        best = plain = scored(regression.estimate(self.n_states or 1), 1.0, None)
        # With nothing held out, the steps that were fitted would reward any overfitting.
        for patience in _PATIENCE if selection.n_held_out else ():
            regression = regression if guide is None else self._regression(runs, guide)
            share = _SMOOTHINGS[0] if best is plain else best.smoothing
            tried: list[_Candidate] = []
            for size in self._sizes(best.size):
                tried.append(scored(regression.estimate(size), share, guide))
                place = int(np.argmin([own.loss for own in tried]))
                if tried[-1].size < size or len(tried) > place + patience:
                    break
            others = [scored(tried[place].estimate, s, guide) for s in _SMOOTHINGS if s != share]
            best = min(best, tried[place], *others, key=lambda own: own.loss)
            if best is plain:
                break
            # A model larger than the best makes distinctions that the next round may confirm.
            guide = tried[-1].estimate
        return best

    def _sizes(self, best: int) -> list[int]:
        """The sizes to try, from a little below the best so far."""
        sizes = list(sizes_up_to(MOST_STATES, _SIZE_RATIO))
        return [self.n_states] if self.n_states else sizes[max(1, bisect_left(sizes, best) - 2) :]

    def _regression(self, runs: Runs, guide: PSREstimate | None) -> Regression:
        cells = np.zeros(runs.words.n_positions, np.int64)
        if guide is not None and len(guide.initial) > 1:
            cells = _cells(runs, guide, np.random.default_rng(self.seed))
        least = runs.n_actions * _STEPS_PER_ACTION[bool(cells.any())]
        return Regression(runs, runs.contexts(cells, least))


def _by_action(sample: Sample) -> tuple[Sample, int]:
    """The runs that count, over every action paired with every observation."""
    try:
        actions, observations = sides(sample.alphabet)
    except InvalidModel as error:
        raise InvalidSample(error) from error
    if is_masked(sample.alphabet).any():
        raise InvalidSample("this learner cannot use gaps; EM(family=Transducer) can")
    if not sample.symbol_counts().any():
        raise InvalidSample("there is nothing to learn from: the runs hold no steps")
    check_limit(len(actions) * len(observations), MAX_LABELS, "pairs")
    sample = sample.take(np.flatnonzero((sample.weights > 0) & (sample.encoded.lengths > 0)))
    return Sample(sample, alphabet=list(product(actions, observations))), len(actions)


def _model(pairs: Alphabet, estimate: PSREstimate, smoothing: float) -> PSR[Real]:
    initial, final, matrices, _ = estimate.smoothed(smoothing)
    return PSR.from_operators(pairs, initial.copy(), Dense(REAL, matrices), final)


def _cells(runs: Runs, guide: PSREstimate, random: np.random.Generator) -> Indices:
    """Each position's cluster, by k-means on the predictive states."""
    initial, final, matrices, _ = guide.smoothed(_SMOOTHINGS[0])
    tables = make_tables(REAL, initial, Dense(REAL, matrices), final, stochastic=False)
    nodes, places = runs.words.nodes_at(np.arange(runs.words.n_positions))
    states = read_nodes(tables, runs.words.trie, nodes, states=True).states[places]
    # After a surprise, a signed filter can stray far; such states are drawn in.
    totals, states = states[:, :1], states[:, 1:]
    norms = np.linalg.norm(states, axis=1, keepdims=True)
    reach = np.quantile(norms / np.maximum(np.abs(totals), 1e-12 * norms + 1e-300), 0.99)
    states = states / np.copysign(np.maximum(np.abs(totals), norms / (reach or 1)) + 1e-300, totals)

    some = np.unique(states[random.choice(len(states), _CLUSTERED)].round(6), axis=0)
    with warnings.catch_warnings(action="ignore"):  # a cell left empty does no harm
        centres, _ = kmeans2(some, min(_CELLS, len(some)), minit="++", rng=random)
    return np.asarray(vq(states, centres)[0], np.int64)
