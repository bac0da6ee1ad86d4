"""Refits for intervals by bootstrap. Each costs a short run of EM.

Many words are drawn again with replacement. A few long ones cannot be, so new ones are simulated
from the model, with the same lengths, gaps and known places: the parametric bootstrap. A refit
starts from the estimate, so the intervals are those of its optimum.
"""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, cast

import numpy as np

from automata.alphabet import GAP, Word
from automata.arrays import Flags, Indices, offsets_of
from automata.engine.corpus.encoding import encode
from automata.engine.corpus.words import Words
from automata.engine.threads import in_order
from automata.errors import InvalidSample
from automata.models.emissions.hmm import EmissionHMM
from automata.models.emissions.series import Series
from learning.data.sample import Sample
from learning.data.segments import Decoder
from learning.data.selection import repeat_unit
from learning.em.criteria import aic, bic, free_parameters, scored
from learning.em.family import AnyFamily, checked_expect
from learning.em.hooks import Arrays
from learning.em.observations import data_type
from learning.em.recursion import passes
from learning.em.sources import Extent, extent_of
from learning.em.supervised.base import Supervised
from learning.em.supervised.fitting import SemiSupervised, supervised
from learning.em.supervised.validation import Schedule
from learning.fit import Fit
from learning.progress import report, reporting
from learning.summary.refits import Refits

_MANY_WORDS = 30
_NATS_PER_PARAMETER = 1e-4  # a refit that stopped sooner would make the intervals too narrow
_MOST_PASSES = 300

Encoded = Sample | Series


@dataclass(frozen=True, eq=False)
class Bootstrap:
    """What a fit keeps of EM: the family with its constraints, and where the passes ended.

    Attributes:
        names: The states' names, if some were known.
        schedule: The damping, if there was any.
    """

    family: AnyFamily[object]
    parameters: Arrays
    extent: Extent
    names: tuple[Hashable, ...] | None = None
    schedule: Schedule | None = None

    def criteria(
        self, model: object, free: int | None, words: Iterable[object]
    ) -> dict[str, object]:
        """The log-likelihood, AIC and BIC of the training words."""
        data, fit = (
            cast(Any, self._prepared(words)),
            Fit(cast(Any, model), "EM", True, n_estimated=free),
        )
        return {
            "words": f"{len(data):,}",
            "log-likelihood": scored(fit.model, data)[0],
            "free parameters": f"{free_parameters(fit):,}",
            "AIC": aic(fit, data),
            "BIC": bic(fit, data),
        }

    def refits(self, words: Iterable[object], count: int, seed: int) -> Refits:
        """The models of `count` bootstrap samples."""
        data, task = self._prepared(words), None
        if self.names is not None:
            task = supervised(self.family, data, cast(Sample, words), self.names)
        unit = repeat_unit(data.weights[data.weights > 0])
        repeats = np.round(data.weights / unit if unit else np.sign(data.weights)).astype(np.int64)
        many, model = repeats.sum() >= _MANY_WORDS, self.family.model(self.parameters)
        if not (many or hasattr(model, "sample_with_states")):
            raise InvalidSample(f"intervals for {model!r} need at least {_MANY_WORDS} words")
        scale = self.family.score_scale(*checked_expect(self.family, self.parameters, data))
        tol = _NATS_PER_PARAMETER * sum(map(np.size, self.parameters)) / max(scale, 1.0)

        def refit(random: np.random.Generator) -> object:
            draw = _resampled if many else partial(_simulated, cast(Decoder, model))
            with reporting(None):
                return self.family.model(self._fitted(*draw(data, task, repeats, random), tol))

        models = []
        for own in in_order(refit, np.random.default_rng(seed).spawn(count)):
            models.append(own)
            report("bootstrap refits", len(models), count)
        return Refits(models, "resampled words" if many else "simulated words", bool(many))

    def _prepared(self, words: Iterable[object]) -> Encoded:
        data: Encoded = self.family.prepare(words)
        if extent_of(self.family, data)[:2] != self.extent[:2]:
            raise InvalidSample(
                f"a summary needs the {self.extent.length:,} words that the model was fitted to, "
                "and these are others"
            )
        return data

    def _fitted(self, data: Encoded, task: Supervised[Any] | None, tol: float) -> Arrays:
        if task is None:
            expect = partial(checked_expect, self.family, data=data)
            return passes(self.family, self.parameters, expect, _MOST_PASSES, tol).parameters
        fitter = SemiSupervised(task, _MOST_PASSES, tol)
        if self.schedule is None:
            return fitter.full(self.parameters).parameters
        return fitter.damped(self.parameters, self.schedule).parameters


def _resampled(
    data: Encoded, task: Supervised[Any] | None, repeats: Indices, random: np.random.Generator
) -> tuple[Encoded, Supervised[Any] | None]:
    drawn = random.multinomial(repeats.sum(), repeats / repeats.sum())
    kept = np.flatnonzero(drawn)
    data = data_type(data).take(data, kept, data.weights[kept] * drawn[kept] / repeats[kept])
    if task is None:
        return data, None
    offsets, codes = offsets_of(np.diff(task.offsets)[kept]), task.codes[drawn[task.owners] > 0]
    return data, replace(task, data=data, offsets=offsets, weights=data.weights, codes=codes)


def _simulated(
    model: Decoder,
    data: Encoded,
    task: Supervised[Any] | None,
    repeats: Indices,
    random: np.random.Generator,
) -> tuple[Encoded, Supervised[Any] | None]:
    owners = np.repeat(np.arange(len(data)), repeats)
    data = data_type(data).take(data, owners, data.weights[owners] / repeats[owners])
    old = data.encoded.offsets if isinstance(data, Sample) else data.offsets
    ending = data.finished & model.stops if isinstance(data, Sample) else np.zeros(len(data), bool)
    drawn = [
        model.sample_with_states(seed=random, length=None if ends else length)[0]
        for length, ends in zip(np.diff(old).tolist(), ending.tolist(), strict=True)
    ]
    words, lengths = [word for word, _ in drawn], np.array([len(word) for word, _ in drawn])
    offsets = offsets_of(lengths)
    if isinstance(data, Sample):
        symbols = encode(cast(list[Word], words), data.alphabet).words.symbols
        symbols[_carried(data.encoded.symbols == GAP, old[:-1], np.diff(old), lengths)] = GAP
        # A word of a stopping model may end before it is cut.
        finished = data.finished | (lengths < np.diff(old))
        data = Sample.from_encoded(
            data.alphabet, Words(symbols, offsets), data.weights, finished=finished
        )
    else:
        values = cast(EmissionHMM[Any], model).encode(words).values
        data = replace(data, values=np.where(np.isnan(data.values), np.nan, values))
    if task is None:
        return data, None
    paths = np.concatenate([[*path, GAP][: len(word) + 1] for word, path in drawn])
    firsts = (task.ends - np.diff(task.offsets))[owners]
    known = _carried(task.codes != GAP, firsts, np.diff(old) + 1, lengths + 1)
    codes = np.where(known, paths, GAP).astype(np.int32)
    return data, replace(task, data=data, offsets=offsets, weights=data.weights, codes=codes)


def _carried(flags: Flags, starts: Indices, lengths: Indices, wanted: Indices) -> Flags:
    """Each word's stretch of `flags`, cut or repeated to its `wanted` length."""
    stretches = zip(starts, starts + lengths, wanted, strict=True)
    return np.concatenate([np.resize(flags[first:end], size) for first, end, size in stretches])
