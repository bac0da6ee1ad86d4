"""Learns a quadratic weighted automaton (Bailly, 2011), or a Norm-OOM (Zhao and Jaeger, 2010).

Maximum likelihood starts from the spectral estimate of the square roots of the counts, which suits
a source whose root has no negative weight. Square roots lose the signs, so other starts are random.
Those have complex weights, fit ever longer substrings and then the words, and are made real last.
It is a local search, within a budget of work. An iteration costs the symbols times the states
squared.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property
from typing import cast

import numpy as np

from automata.alphabet import Word
from automata.arrays import Floats
from automata.errors import InvalidSample
from automata.limits import check_cells
from automata.models.ma import MA
from automata.models.square import Square
from automata.semirings.floats import REAL
from automata.settings import check_choice, check_integer
from automata.storage.dense import Dense
from learning.data.distinct import Distinct, distinct
from learning.data.sample import Sample, training_sample
from learning.data.selection import Selection, sizes_up_to
from learning.estimation.blas import one_blas_thread
from learning.fit import Fit, Trial
from learning.moments.hankel import Hankel, estimate_hankel
from learning.moments.learner import subsample
from learning.moments.square_likelihood import Amplitudes, Optimum, maximise, nearly_real
from learning.moments.subspace import Subspace

_MOST_STATES, _MOST_WEIGHTS = 32, 2**16  # for a size that is chosen
_SUBSTRINGS = (100, 700, 4000)  # about how many differ, at each length that is fitted
_SUBSTRING_POSITIONS, _PILOT_POSITIONS = 300_000, 20_000
_STEPS, _MOST_STEPS = 60, 300
_LEAST_STARTS = 12
_PENALTY = 0.1
_NOISE = 0.02
_SAME = 5e-4  # nats a symbol, between two searches that found one optimum
# Budgets, in multiplications of a forward pass: 1e9 take well under a second, gradient included.
_TRIAL_WORK, _FINAL_WORK, _LAST_SEARCH_WORK = 1e9, 4e10, 5e9
_TRIAL_STARTS_WORK = 7e5  # for each position of the pilot, so a small sample stays quick
_STEP_WORK, _PASS_WORK = 40, 2e5  # what a symbol and a pass cost besides


@dataclass(frozen=True)
class Quadratic:
    """Learns a `Square`: a distribution that is the square of a signed automaton's series.

    Attributes:
        n_states: The number of states of that automaton. None chooses it on held-out words.
        stopping: False gives a process, a Norm-OOM, and takes each word as a beginning.
        restarts: The most random starts. After twelve, they end once the best result has been
            found twice. A large model gets fewer, or none.
        seed: For the split and the starts.
    """

    n_states: int | None = None
    _: KW_ONLY
    stopping: bool = True
    restarts: int = 24
    seed: int = 0

    def __post_init__(self) -> None:
        check_integer("n_states", self.n_states, minimum=1, optional=True)
        check_choice("stopping", self.stopping, (True, False))
        check_integer("restarts", self.restarts, minimum=0)
        check_integer("seed", self.seed, minimum=0)

    def fit(self, words: Iterable[Word], /) -> Fit[Square]:
        """Learn from a `Sample` or any iterable of words. Pass one sequence as `[sequence]`."""
        sample = training_sample(words)
        if not self.stopping:
            if not sample.symbol_counts().any():
                raise InvalidSample("a process cannot be learnt from words that hold no symbols")
            sample = Sample(sample.take(np.flatnonzero(sample.encoded.lengths)), finished=False)
        with one_blas_thread():
            size, starts, trials = (
                (self.n_states, [], ()) if self.n_states else self._choose(sample)
            )
            work = _TRIAL_WORK if starts else _FINAL_WORK
            found = _Search(self, sample).best(size, work, _LAST_SEARCH_WORK, starts)
            model = self._model(found.root, sample)
        settings = {"n_states": model.n_states, "stopping": self.stopping}
        return Fit(model, "Quadratic", found.converged, found.history, settings, trials)

    def _choose(self, sample: Sample) -> tuple[int, list[Amplitudes], tuple[Trial, ...]]:
        selection, roots = Selection(sample, seed=self.seed), dict[object, Amplitudes]()
        search = _Search(self, selection.train)
        # Without random starts a signed source looks no better at its own size than at any other.
        work = max(_TRIAL_WORK, _TRIAL_STARTS_WORK * search.pilot.words.n_positions)

        def fitted(settings: Mapping[str, object]) -> Square:
            size = cast(int, settings["n_states"])
            roots[size] = search.best(size, work, _TRIAL_WORK, []).root
            return self._model(roots[size], sample)

        affordable = int((_MOST_WEIGHTS / (len(sample.alphabet) + 1)) ** 0.5)
        sizes = sizes_up_to(max(2, min(_MOST_STATES, affordable)))
        selection.climb(({"n_states": size} for size in sizes), fitted, margin=1e-4)
        size = cast(int, selection.choice.settings["n_states"])
        return size, [roots[size]], selection.trials

    def _model(self, root: Amplitudes, sample: Sample) -> Square:
        initial, matrices = root.real
        parts = initial[0], Dense(REAL, matrices[:-1].copy()), matrices[-1, :, 0].copy()
        return Square(MA.from_operators(sample.alphabet, *parts), stops=self.stopping)


class _Search:
    """What the searches on one sample share, whatever their size."""

    def __init__(self, learner: Quadratic, sample: Sample) -> None:
        self.learner, self.sample, self.whole = learner, sample, distinct(sample)
        self.pilot = distinct(subsample(sample, _PILOT_POSITIONS))
        self.random = np.random.default_rng(learner.seed)
        self.hankel: Hankel = estimate_hankel(sample, stopping=learner.stopping)

    def best(self, size: int, work: float, last_work: float, known: list[Amplitudes]) -> Optimum:
        """The best start on a part of the words, taken on with all of them."""
        if size == 1 or not self.sample.symbol_counts().any():
            roots = np.sqrt(self.hankel.outcomes)[:, None, None]
            return Optimum(Amplitudes(np.ones((1, 1)), roots), (), True)
        check_cells((len(self.hankel.outcomes), size, size), "the learnt matrices", copies=64)
        found = [maximise(own, self.pilot, _STEPS) for own in known or [self._spectral(size)]]
        same = _SAME * float(self.pilot.counts @ (self.pilot.words.lengths + 1))
        for start in self._random_starts(size, work):
            found.append(maximise(start, self.pilot, _STEPS))
            found.sort(key=lambda own: -own.history[-1])
            if found[0].history[-1] - found[1].history[-1] < same and len(found) > _LEAST_STARTS:
                break
        steps = np.clip(last_work // _work(self.whole, size), _STEPS // 2, _MOST_STEPS)
        last = maximise(found[0].root, self.whole, int(steps))
        if self.sample.encoded.n_positions > _PILOT_POSITIONS:
            return last
        return last._replace(history=found[0].history + last.history)

    def _noise(self, size: int) -> Floats:
        """Random matrices, each about as large as its outcome is frequent."""
        outcomes = self.hankel.outcomes
        matrices = self.random.normal(size=(len(outcomes), size, size))
        matrices[-1, :, 1:] = 0
        return np.asarray(matrices * np.sqrt(outcomes / size)[:, None, None])

    def _spectral(self, size: int) -> Amplitudes:
        counts = self.hankel
        roots = replace(
            counts,
            series="string",  # which is decomposed as it stands, with no mean taken out
            block=counts.block.sqrt(),
            shifts=counts.shifts._replace(entries=counts.shifts.entries.sqrt()),
            starts=np.sqrt(counts.starts),
            ends=np.sqrt(counts.ends),
        )
        found = Subspace(roots, size, scaling=False, seed=self.learner.seed).automaton(size)
        initial, matrices = _NOISE * self.random.normal(size=(1, size)), _NOISE * self._noise(size)
        rank = found.n_states
        initial[0, :rank] += found.initial
        matrices[:-1, :rank, :rank] += found.moves
        matrices[-1, :rank, 0] += found.final * self.learner.stopping
        return Amplitudes(initial, matrices)

    def _random_starts(self, size: int, work: float) -> Iterator[Amplitudes]:
        each = 2 * _work(self.pilot, 2 * size)
        if _STEPS * each > work or not self.learner.restarts:
            return
        each += sum(size * _work(own, 2 * size) for own in self._substrings)
        for _ in range(min(self.learner.restarts, int(work / (_STEPS * each)))):
            # A substring may begin in any state, so there is a row of initial weights for each.
            root = Amplitudes(np.eye(size) + 0j, self._noise(size) + 1j * self._noise(size))
            for substrings in self._substrings:
                root = maximise(root, substrings, _STEPS).root
            root = maximise(root, self.pilot, _STEPS // 4).root
            root = root._replace(initial=np.linalg.svd(root.initial)[2][:1])
            root = nearly_real(maximise(root, self.pilot, _STEPS).root, self.random)
            yield Amplitudes(*maximise(root, self.pilot, _STEPS // 2, _PENALTY).root.real)

    @cached_property
    def _substrings(self) -> list[Distinct]:
        shares = self.hankel.outcomes[self.hankel.outcomes > 0]
        entropy = max(-float(shares @ np.log(shares)), 0.5)
        lengths = {max(2, round(np.log(count) / entropy)): count for count in _SUBSTRINGS}
        sample = subsample(self.sample, _SUBSTRING_POSITIONS)
        return [_substrings(sample, length, count) for length, count in lengths.items()]


def _substrings(sample: Sample, length: int, count: int) -> Distinct:
    """What follows each position, up to `length` outcomes; not many more than `count` of them."""
    words = sample.encoded
    owners = np.repeat(np.arange(len(words)), words.lengths + 1)
    starts = np.arange(words.n_positions) - owners
    left = words.offsets[owners + 1] - starts
    pieces, ended = words.cut(starts, np.minimum(left, length)), sample.finished[owners]
    found = Sample.from_encoded(
        sample.alphabet, pieces, sample.weights[owners], finished=ended & (left < length)
    )
    merged = distinct(found)
    if len(merged.words) <= 2 * count:
        return merged
    return distinct(subsample(found, 2 * count * length))


def _work(data: Distinct, size: int) -> float:
    return _PASS_WORK + data.words.n_positions * (size**2 + _STEP_WORK)
