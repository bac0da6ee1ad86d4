"""Model selection by hold-out validation, on a 75/25 split of the training words.

A learner fits each candidate to `Selection.train`, has it scored on the held-out words, and refits
the best on all words. Costs one fit and one scoring pass for each candidate.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from automata.alphabet import Word
from automata.arrays import Floats
from automata.errors import Divergent, InvalidSample
from automata.settings import check_choice, check_integer
from learning.data.metrics import Scorer, scoring, weighted_total, word_error_rate
from learning.data.sample import Sample, as_sample
from learning.fit import Trial
from learning.progress import report

Criterion: TypeAlias = Literal["log_loss", "word_error_rate"]
Settings: TypeAlias = Mapping[str, object]

CRITERIA = ("log_loss", "word_error_rate")

_HELD_OUT_SHARE = 0.25
_FEW_WORDS = 12  # fewer than this are split in time, if they are long
_LONG_WORD = 16
_CLEAR_GAIN = 2.0  # nats, or errors, over all the held-out words


class Split(NamedTuple):
    """Training words and validation words."""

    train: Sample
    held_out: Sample
    in_time: bool
    """True when `train` holds the beginnings of the held-out words; only the rest is scored."""


def split(sample: Iterable[Word], seed: int = 0) -> Split:
    """Three quarters of `sample` to fit and a quarter to validate on, both over its alphabet.

    A few long words are each cut in time. Weights that are counts, or shares of a total, stand for
    repeats, which may fall on both sides. A single short word has to serve on both.
    """
    check_integer("seed", seed, minimum=0)
    sample = as_sample(sample)
    present = np.flatnonzero(sample.weights > 0)
    weights, lengths = sample.weights[present], sample.encoded.lengths[present]
    random = np.random.default_rng(seed)
    if len(present) < _FEW_WORDS and lengths.sum() >= _LONG_WORD * max(len(present), weights.sum()):
        whole = sample.take(present)
        heads = whole.encoded.cut(
            whole.encoded.offsets[:-1], lengths - (lengths * _HELD_OUT_SHARE).astype(np.int64)
        )
        states = None if whole.states is None else whole.states.heads(heads.lengths)
        train = Sample.from_encoded(sample.alphabet, heads, weights, finished=False, states=states)
        return Split(train, whole, True)
    held = _held_repeats(weights, random)
    if not 0 < held.sum() < weights.sum():
        if len(present) < 2:
            return Split(sample, sample, False)
        chosen = random.permutation(len(present))[: max(1, round(_HELD_OUT_SHARE * len(present)))]
        held = np.zeros(len(present))
        held[chosen] = weights[chosen]
    train, held_out = (
        sample.take(present[own > 0], own[own > 0]) for own in (weights - held, held)
    )
    return Split(train, held_out, False)


def repeat_unit(weights: Floats) -> float | None:
    """The weight of one repeat, if these weights are counts or shares and some word is repeated."""
    for unit in (1.0, weights.min(initial=1)):
        if unit < weights.max(initial=0) < unit * 2**40 and np.allclose(
            np.round(weights / unit) * unit, weights, rtol=1e-9, atol=0
        ):
            return float(unit)
    return None


def _held_repeats(weights: Floats, random: np.random.Generator) -> Floats:
    """The part of each weight to hold out if the weights are counts or shares; otherwise zeros."""
    if (unit := repeat_unit(weights)) is None:
        return np.zeros(len(weights))
    repeats = np.round(weights / unit)
    held = random.binomial(repeats.astype(np.int64), _HELD_OUT_SHARE)
    return np.where(held == repeats, weights, held * unit)


class Selection:
    """Scores candidates on held-out words, and records the loss of each."""

    def __init__(
        self, sample: Iterable[Word], criterion: Criterion = "log_loss", seed: int = 0
    ) -> None:
        check_choice("criterion", criterion, CRITERIA)
        self.criterion = criterion
        sample = as_sample(sample)
        self._splits = [first := split(sample, seed)]
        self.train, self.held_out, self._first = first.train, first.held_out, first
        weights = sample.weights[sample.weights > 0]
        self._unit = repeat_unit(weights) or (min(1.0, weights.mean()) if len(weights) else 1.0)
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

    @property
    def choice(self) -> Trial:
        """`best` if it is clearly better than the first candidate, which is the simplest.

        By Markov's inequality, a model gains g nats on the true one with a chance of at most
        exp(-g).
        """
        best, plain = self.best, self.trials[0]
        clear = plain.loss == math.inf or (plain.loss - best.loss) * self.n_held_out > _CLEAR_GAIN
        return best if clear else plain

    @property
    def n_held_out(self) -> float:
        """How many held-out outcomes there are that were not also fitted."""
        fresh = (own for own in self._splits if own.train is not own.held_out)
        return sum(_held_out_weight(own, ends=True) for own in fresh) / self._unit

    def loss(self, model: Scorer) -> float:
        """The held-out loss for each symbol. Records nothing, so threads may call it."""
        return self._scored(model, self._first)[0]

    def _scored(self, model: Scorer, own: Split) -> tuple[float, float]:
        """The loss for each held-out outcome, and their total weight."""
        try:
            scorer = scoring(model)
        except Divergent:
            return math.inf, 1.0
        held, size = own.held_out, _held_out_weight(own, ends=scorer.stops)
        if not size:
            return 0.0, 0.0
        if self.criterion == "word_error_rate":
            return word_error_rate(scorer, held), size
        logs = scorer.log_prob(held)
        if own.in_time and (logs > -math.inf).all():
            logs = logs - scorer.log_prob(own.train)
        return -weighted_total(logs, held.weights) / size, size

    def record(self, settings: Settings, loss: float) -> float:
        """Record a candidate's loss, and return it."""
        self._trials.append(Trial(dict(settings), loss))
        report("choosing settings", len(self._trials))
        return loss

    def judge(self, settings: Settings, model: Scorer) -> float:
        """Score and record a candidate that was fitted to `train`."""
        return self.record(settings, self.loss(model))

    def climb(
        self,
        candidates: Iterable[Settings],
        fit: Callable[[Settings], Scorer],
        *,
        patience: int = 2,
        margin: float = 0.0,
    ) -> Trial:
        """Score `fit(settings)` for ever larger candidates, with early stopping; gives the best.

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


def _held_out_weight(own: Split, *, ends: bool) -> float:
    """The weight of the outcomes that a split holds out."""
    held = own.held_out
    sizes = held.encoded.lengths + (held.finished & ends)
    return float((sizes - own.train.encoded.lengths if own.in_time else sizes) @ held.weights)


def sizes_up_to(largest: int, growth: float = 1.5) -> Iterator[int]:
    """Numbers of states from one to `largest`, each about `growth` times the one before."""
    size = 1
    while size < largest:
        yield size
        size = max(size + 1, round(size * growth))
    yield largest
