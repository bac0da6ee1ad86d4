"""Choosing a learner's settings on a 75/25 split of its training words.

A learner fits candidates to `Selection.train`, has them judged, and refits the best on all words.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from automata.algebra.distribution import distribution
from automata.alphabet import Word
from automata.arrays import Floats
from automata.errors import Divergent, InvalidSample
from automata.settings import check_choice, check_integer
from learning.fit import Trial
from learning.metrics import Scorer, weighted_total, word_error_rate
from learning.progress import report
from learning.sample import Sample, as_sample

Criterion: TypeAlias = Literal["log_loss", "word_error_rate"]
Settings: TypeAlias = Mapping[str, object]

CRITERIA = ("log_loss", "word_error_rate")

_HELD_OUT = 0.25
_FEW_WORDS = 12  # fewer than this are split in time, if they are long
_LONG = 16


class Split(NamedTuple):
    """Words to fit, and words to judge by."""

    train: Sample
    held_out: Sample
    in_time: bool
    """True when `train` holds the beginnings of the held-out words; only the rest is judged."""


def split(sample: Iterable[Word], seed: int = 0) -> Split:
    """Three quarters of `sample` to fit and a quarter to judge by, both over its alphabet.

    A few long words are each cut in time. Weights that are counts, or shares of a total, stand for
    repeats, which may fall on both sides. A single short word has to serve on both.
    """
    check_integer("seed", seed, minimum=0)
    sample = as_sample(sample)
    present = np.flatnonzero(sample.weights > 0)
    weights, lengths = sample.weights[present], sample.encoded.lengths[present]
    random = np.random.default_rng(seed)
    if len(present) < _FEW_WORDS and lengths.sum() >= _LONG * max(len(present), weights.sum()):
        whole = sample.take(present)
        heads = whole.encoded.cut(
            whole.encoded.offsets[:-1], lengths - (lengths * _HELD_OUT).astype(np.int64)
        )
        return Split(
            Sample.from_encoded(sample.alphabet, heads, weights, finished=False), whole, True
        )
    held = _held_repeats(weights, random)
    if not 0 < held.sum() < weights.sum():
        if len(present) < 2:
            return Split(sample, sample, False)
        chosen = random.permutation(len(present))[: max(1, round(_HELD_OUT * len(present)))]
        held = np.zeros(len(present))
        held[chosen] = weights[chosen]
    train, held_out = (
        sample.take(present[own > 0], own[own > 0]) for own in (weights - held, held)
    )
    return Split(train, held_out, False)


def _held_repeats(weights: Floats, random: np.random.Generator) -> Floats:
    """The part of each weight to hold out if the weights are counts or shares; otherwise zeros."""
    for unit in (1.0, weights.min(initial=1)):
        if unit < weights.max(initial=0) < unit * 2**40:
            repeats = np.round(weights / unit)
            if np.allclose(repeats * unit, weights, rtol=1e-9, atol=0):
                held = random.binomial(repeats.astype(np.int64), _HELD_OUT)
                return np.where(held == repeats, weights, held * unit)
    return np.zeros(len(weights))


class Selection:
    """Judges candidates on held-out words and remembers how each did."""

    def __init__(
        self, sample: Iterable[Word], criterion: Criterion = "log_loss", seed: int = 0
    ) -> None:
        check_choice("criterion", criterion, CRITERIA)
        self.criterion = criterion
        self.train, self.held_out, self._in_time = split(sample, seed)
        self._trials: list[Trial] = []

    @property
    def trials(self) -> tuple[Trial, ...]:
        """Every candidate so far, for `Fit.trials`."""
        return tuple(self._trials)

    @property
    def best(self) -> Trial:
        """The candidate with the lowest loss; the earliest, if several share it."""
        if not self._trials:
            raise InvalidSample("no candidate model could be fitted to these words")
        return min(self._trials, key=lambda trial: trial.loss)

    def loss(self, model: Scorer) -> float:
        """The held-out loss for each symbol. Records nothing, so threads may call it."""
        try:
            scorer = distribution(model)
        except Divergent:
            return math.inf
        held = self.held_out
        sizes = held.encoded.lengths + (held.finished & scorer.stops)
        if not sizes.any():
            return 0.0
        if self.criterion == "word_error_rate":
            return word_error_rate(scorer, held)
        logs = scorer.log_prob(held)
        if self._in_time and (logs > -math.inf).all():
            sizes, logs = sizes - self.train.encoded.lengths, logs - scorer.log_prob(self.train)
        return -weighted_total(logs, held.weights) / float(sizes @ held.weights)

    def record(self, settings: Settings, loss: float) -> float:
        """Note a candidate's loss, and return it."""
        self._trials.append(Trial(dict(settings), loss))
        report("choosing settings", len(self._trials))
        return loss

    def judge(self, settings: Settings, model: Scorer) -> float:
        """Score and note a candidate that was fitted to `train`."""
        return self.record(settings, self.loss(model))

    def climb(
        self,
        candidates: Iterable[Settings],
        fit: Callable[[Settings], Scorer],
        *,
        patience: int = 2,
        margin: float = 0.0,
    ) -> Trial:
        """Judge `fit(settings)` for ever larger candidates, and return the best of them.

        Stops after `patience` in a row have failed to beat the best by the fraction `margin`.
        """
        best, misses = None, 0
        for settings in candidates:
            loss = self.judge(settings, fit(settings))
            misses = 0 if best is None or loss < best.loss * (1 - margin) else misses + 1
            if best is None or loss < best.loss:
                best = self._trials[-1]
            if misses >= patience:
                break
        return best or self.best


def sizes_up_to(largest: int, growth: float = 1.5) -> Iterator[int]:
    """Numbers of states from one to `largest`, each about `growth` times the one before."""
    size = 1
    while size < largest:
        yield size
        size = max(size + 1, round(size * growth))
    yield largest
