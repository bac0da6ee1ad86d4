"""What the moment learners share: their settings, and cross-validation of those left unset.

The search starts at the number of singular values above the noise, moves from there while the
held-out loss falls, and then tries other bases and series around the best size. Smoothing shrinks
the estimate towards the unigram model, which is also the baseline that a candidate has to beat.
"""

from abc import ABC, abstractmethod
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator
from dataclasses import KW_ONLY, dataclass
from functools import cache, lru_cache
from types import MappingProxyType
from typing import ClassVar, Generic, NamedTuple, TypeAlias, TypeVar, cast

import numpy as np

from automata.alphabet import Word
from automata.arrays import Floats
from automata.errors import InvalidSetting
from automata.settings import check_choice, check_integer, check_number
from learning.data.cross_validation import CrossValidation
from learning.data.metrics import Scorer, log_loss, word_error_rate
from learning.data.sample import Sample, training_sample
from learning.data.selection import CRITERIA, Criterion, Settings, sizes_up_to
from learning.estimation.blas import one_blas_thread
from learning.estimation.parameters import Parameters
from learning.fit import Fit, Trial
from learning.moments.basis import DEFAULT_SIZE, Basis, as_basis
from learning.moments.hankel import SERIES, Hankel, Series, check_counted, estimate_hankel
from learning.moments.subspace import Subspace

M = TypeVar("M", bound=Scorer)
_Fitter: TypeAlias = Callable[[Settings], list[Scorer]]
"""Gives a candidate's fit to the training words of each split."""

MOST_STATES = 128
"""The most states that are tried when the size is chosen from the data."""

_MOST_WEIGHTS = 2**24  # in the matrices of a model whose size is chosen
_SMALL_BASIS, _LARGE_BASIS = 150, 1000
_SIZE_RATIO = 1.3
_SMOOTHING_STEP = 4
_SMALLEST_SMOOTHING = 2.5e-4
_FEW_OUTCOMES = 100
_MOST_SMOOTHING = 0.95
_NOTABLE_SMOOTHING = 0.05
_SUBSAMPLE_POSITIONS = 5000  # on which a fit is checked against the unigram model


class MomentEstimate(NamedTuple):
    """What a method of moments gives, before smoothing.

    Attributes:
        parameters: The automaton. Its weights may be negative.
        backward: Each state's backward weight, if the method needs it to finish the model.
        converged: Whether every iteration in the method did.
        settings: Any of the method's own that it chose.
    """

    parameters: Parameters
    backward: Floats = np.zeros(0)
    converged: bool = True
    settings: Settings = MappingProxyType({})


class Solution(NamedTuple, Generic[M]):
    """A fit, with what it was made from."""

    fit: Fit[M]
    raw: MomentEstimate
    subspace: Subspace


@dataclass(frozen=True)
class MomentLearner(ABC, Generic[M]):
    """The settings of every moment learner.

    Attributes:
        n_states: The number of states. There are fewer if the Hankel block's rank is lower. None
            chooses it on held-out words, and with it whichever of `series`, `basis` and
            `smoothing` are None.
        series: See `estimate_hankel`. With a fixed size, None means "context", or "string" for a
            basis of your own words.
        basis: A `Basis`, or how many frequent words to take. With a fixed size, None means 500.
        scaling: Whether rows and columns are scaled to equal variance.
        smoothing: The chance, at each step, of drawing from the unigram model and forgetting the
            past. With a fixed size, None means `Hankel.novelty`, or more if the fit is poor.
        criterion: What is minimised on the held-out words: "log_loss" or "word_error_rate".
        seed: For the split, and for any random start.
    """

    n_states: int | None = None
    _: KW_ONLY
    series: Series | None = None
    basis: Basis | int | None = None
    scaling: bool = True
    smoothing: float | None = None
    criterion: Criterion = "log_loss"
    seed: int = 0

    _stops: ClassVar[bool] = True
    _exhaustive: ClassVar[bool] = False
    """Whether to try every size and block, because the loss is not smooth in them."""

    def __post_init__(self) -> None:
        check_integer("n_states", self.n_states, minimum=1, optional=True)
        check_choice("series", self.series, (None, *SERIES))
        as_basis(self.basis)
        check_choice("scaling", self.scaling, (True, False))
        check_number("smoothing", self.smoothing, maximum=1, optional=True)
        check_choice("criterion", self.criterion, CRITERIA)
        check_integer("seed", self.seed, minimum=0)

    def _solve(self, subspace: Subspace, size: int) -> MomentEstimate:
        """The method itself, by default the spectral one. It may give fewer than `size` states."""
        return MomentEstimate(subspace.automaton(size))

    @abstractmethod
    def _finish(self, raw: MomentEstimate, subspace: Subspace, smoothing: float) -> M:
        """The model that the user gets."""

    def _rank_for(self, size: int) -> int:
        """How many singular vectors `_solve` needs."""
        return size

    def _states_from(self, subspace: Subspace) -> int:
        """The most states that `_solve` can make use of."""
        return subspace.rank

    def _most_rank_ratio(self) -> int:
        """The largest size to try, as a multiple of the rank above the noise."""
        return 4

    def _large_basis(self, size: int) -> int:
        """The large basis to try, when `size` states are best on the usual one."""
        return _LARGE_BASIS

    def _most_states(self, n_symbols: int) -> int:
        """The largest size to try."""
        return max(1, min(MOST_STATES, int((_MOST_WEIGHTS / max(1, n_symbols)) ** 0.5)))

    def _final_estimates(self, subspace: Subspace, size: int) -> Iterator[MomentEstimate]:
        """Candidates for the returned model, of which the one that fits the sample best is kept.

        A method that searches locally can do worse on all the words than it did on the split.
        """
        yield self._solve(subspace, size)

    def _learn(self, words: Iterable[Word] | Hankel) -> Solution[M]:
        with one_blas_thread():
            if isinstance(words, Hankel):
                check_counted(words, self.series, self.basis)
                if words.stops != self._stops or not (self._stops or words.series == "context"):
                    raise InvalidSetting(
                        f"{type(self).__name__} needs a block counted with stopping={self._stops}"
                        + ("" if self._stops else ', of the "context" series')
                    )
                return self._solution(words, None, {"n_states": self.n_states}, ())
            sample = training_sample(words)
            series, basis = next(self._blocks(sample))
            settings: Settings = {"n_states": self.n_states, "series": series, "basis": basis}
            trials: tuple[Trial, ...] = ()
            if self.n_states is None:
                selection = self._selection(sample)
                self._search(selection)
                if trials := selection.trials:  # there are none if the split left nothing to count
                    settings = selection.choice.settings
            hankel = self._count(sample, cast(Series, settings["series"]), settings["basis"])
            return self._solution(hankel, sample, settings, trials)

    def _solution(
        self, hankel: Hankel, sample: Sample | None, settings: Settings, trials: tuple[Trial, ...]
    ) -> Solution[M]:
        size = cast(int | None, settings["n_states"])
        known = hankel.n_words is None
        largest = min(hankel.block.shape) if known else self._most_states(len(hankel.alphabet))
        subspace = self._decompose(hankel, size or largest)
        smoothing = cast(float, settings.get("smoothing", self._smoothing(hankel)))
        estimates = list(
            self._final_estimates(subspace, size or min(largest, subspace.signal_rank))
        )
        raw = estimates[0]
        if len(estimates) > 1 and sample is not None and sample.symbol_counts().any():
            raw = min(
                estimates,
                key=lambda own: self._loss(self._finish(own, subspace, smoothing), sample),
            )
        if sample is not None:
            smoothing = self._enough_smoothing(raw, subspace, smoothing, sample)
        used = {**settings, "n_states": raw.parameters.n_states, "smoothing": smoothing}
        model = self._finish(raw, subspace, smoothing)
        notes = shrinkage_notes(smoothing) if self.smoothing is None else ()
        name, used = type(self).__name__, {**used, **raw.settings}
        fit = Fit(model, name, raw.converged, (), used, trials, notes=notes)
        return Solution(fit, raw, subspace)

    def _enough_smoothing(
        self, raw: MomentEstimate, subspace: Subspace, least: float, sample: Sample
    ) -> float:
        """`least`, unless the unigram model then fits even the training words better.

        Moments do not maximise likelihood, so that can happen even to settings that won on a split.
        A size that was asked for is never given up for the unigram model itself.
        """
        if self.smoothing is not None or not (words := subsample(sample)).symbol_counts().any():
            return least

        @cache
        def loss(share: float) -> float:
            return log_loss(self._finish(raw, subspace, share), words)

        if loss(least) <= loss(1.0):
            return least
        return min([least, *_larger_smoothings(least), *([] if self.n_states else [1.0])], key=loss)

    def _selection(self, sample: Sample) -> CrossValidation:
        return CrossValidation(sample, self.criterion, self.seed)

    def _loss(self, model: Scorer, sample: Sample) -> float:
        return (log_loss if self.criterion == "log_loss" else word_error_rate)(model, sample)

    def _blocks(self, sample: Sample) -> Iterator[tuple[Series, Basis | int]]:
        """The series and bases to try, the usual one first."""
        own = as_basis(self.basis)
        given = own.prefixes is not None or own.suffixes is not None
        series = self.series or ("string" if given and self._stops else "context")
        basis = DEFAULT_SIZE if self.basis is None else self.basis
        yield series, basis
        if self.basis is None:
            yield series, _LARGE_BASIS
            yield series, _SMALL_BASIS
        if self.series is None and self._stops and sample.finished.all():
            yield ("context" if series == "string" else "string"), basis

    def _search(self, selection: CrossValidation) -> None:
        """Score candidates until `selection.choice` is settled."""
        train, shapes = selection.trains[0], set()
        leader: _Fitter | None = None
        largest = self._most_states(len(train.alphabet))
        for series, offered in self._blocks(train):
            best = _leading(selection).settings if leader and not self._exhaustive else {}
            start, basis = cast(int | None, best.get("n_states")), offered
            if start and self.basis is None:
                if basis == _SMALL_BASIS and best["basis"] != DEFAULT_SIZE:
                    continue
                if basis == _LARGE_BASIS:
                    basis = self._large_basis(start)
            hankels = [self._count(train, series, basis)]
            # A larger basis is the same one when the sample has no more words to offer.
            if (shape := (series, hankels[0].block.shape)) in shapes:
                continue
            hankels += [self._count(own, series, basis) for own in selection.trains[1:]]
            if not all(hankel.block.nnz for hankel in hankels):
                continue
            shapes.add(shape)
            rank = min(largest, 2 * start + 2) if start else largest
            subspaces = [self._decompose(hankel, rank) for hankel in hankels]
            subspace, fit = subspaces[0], self._fitter(subspaces)
            block = {"series": series, "basis": basis, "smoothing": self._smoothing(hankels[0])}
            if leader is None:
                largest = min(largest, self._most_rank_ratio() * (subspace.signal_rank + 2))
                share = 1.0 if self.smoothing is None else self.smoothing
                baseline = {"n_states": 1, **block, "smoothing": share}
                selection.score_each(baseline, fit(baseline))
            sizes = list(sizes_up_to(min(largest, self._states_from(subspace)), _SIZE_RATIO))
            candidates = [{"n_states": size, **block} for size in sizes]
            first = min(bisect_left(sizes, start or subspace.signal_rank), len(sizes) - 1)
            if self._exhaustive:
                won = _descend(selection, candidates, fit, len(sizes))
            # A later block is explored only if it wins at the size that is best so far.
            elif won := _descend(selection, [candidates[first]], fit, 1):
                patience = 1 if leader else 2
                if not _descend(selection, candidates[first + 1 :], fit, patience):
                    _descend(selection, candidates[:first][::-1], fit, patience)
            leader = fit if won else leader
        if leader is not None and self.smoothing is None:
            _search_smoothing(selection, leader)

    def _fitter(self, subspaces: list[Subspace]) -> _Fitter:
        solve = lru_cache(4)(lambda size: [self._solve(own, size) for own in subspaces])
        return lambda settings: [
            self._finish(raw, own, cast(float, settings["smoothing"]))
            for raw, own in zip(solve(settings["n_states"]), subspaces, strict=True)
        ]

    def _count(self, sample: Sample, series: Series, basis: object) -> Hankel:
        return estimate_hankel(sample, series, cast(Basis | int, basis), stopping=self._stops)

    def _decompose(self, hankel: Hankel, size: int) -> Subspace:
        return Subspace(hankel, self._rank_for(size), scaling=self.scaling, seed=self.seed)

    def _smoothing(self, hankel: Hankel) -> float:
        return hankel.novelty if self.smoothing is None else self.smoothing


def shrinkage_notes(smoothing: float) -> tuple[str, ...]:
    """What a fit says if much of its model, or all, is the unigram model."""
    if smoothing == 1:
        return ("this is the unigram model: no estimate predicted the words clearly better",)
    if smoothing >= _NOTABLE_SMOOTHING:
        return (f"the estimate is shrunk {smoothing:.0%} of the way to the unigram model",)
    return ()


def subsample(sample: Sample, most: int = _SUBSAMPLE_POSITIONS) -> Sample:
    """Words, or their beginnings, of about `most` positions, spread evenly over the weight."""
    words, sums = sample.encoded, np.cumsum(sample.weights)
    if words.n_positions <= most:
        return sample
    count = max(1, most * len(words) // words.n_positions)
    chosen = np.searchsorted(sums, sums[-1] * ((np.arange(count) + 0.5) / count))
    lengths = np.minimum(words.lengths[chosen], most)
    finished = sample.finished[chosen] & (lengths < most)
    heads = words.cut(words.offsets[chosen], lengths)
    return Sample.from_encoded(sample.alphabet, heads, finished=finished)


def _leading(selection: CrossValidation) -> Trial:
    """The best candidate other than the unigram baseline, from which no search can go on."""
    return min(selection.trials[1:], key=lambda trial: trial.loss)


def _larger_smoothings(smoothing: float) -> list[float]:
    """Larger smoothings, whose odds rise geometrically."""
    odds = max(smoothing, _SMALLEST_SMOOTHING) / max(1 - smoothing, _SMALLEST_SMOOTHING)
    raised = (odds * _SMOOTHING_STEP**step for step in range(1, 10))
    return [share for own in raised if (share := own / (1 + own)) < _MOST_SMOOTHING]


def _search_smoothing(selection: CrossValidation, fit: _Fitter) -> None:
    best = _leading(selection)
    usual = cast(float, best.settings["smoothing"])
    less = [
        share for step in (1, 2) if (share := usual / _SMOOTHING_STEP**step) > _SMALLEST_SMOOTHING
    ]
    # A few held-out words may hold no surprise by luck, so they cannot ask for less.
    enough = selection.n_held_out >= _FEW_OUTCOMES
    for shares in (_larger_smoothings(usual), less if enough else []):
        candidates = ({**best.settings, "smoothing": share} for share in shares)
        if _descend(selection, candidates, fit, 1):
            return


def _descend(
    selection: CrossValidation, candidates: Iterable[Settings], fit: _Fitter, patience: int
) -> bool:
    """Score candidates until `patience` in a row have not been the best; says whether any was."""
    won, misses = False, 0
    for settings in candidates:
        selection.score_each(settings, fit(settings))
        leads = _leading(selection) is selection.trials[-1]
        won, misses = won or leads, 0 if leads else misses + 1
        if misses == patience:
            break
    return won
