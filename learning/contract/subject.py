"""A learner under test, with the fits that several clauses share; each is made once."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import fields, is_dataclass, replace
from functools import cached_property
from itertools import product
from typing import Any, cast

import numpy as np

from automata.algebra.constructions.distribution import clip, distribution
from automata.alphabet import END, Alphabet, Label, Word
from automata.engine.backends.base import LEAST_FLOOR
from automata.errors import AutomataError
from automata.models.controlled import Controlled
from automata.models.distribution import Distribution
from automata.models.ma import MA
from learning.data.metrics import Scorer
from learning.data.sample import Sample, as_sample
from learning.fit import Fit, Learner

LABELS = "abc"
SHORT_WORDS = [word for length in range(4) for word in product(LABELS, repeat=length)]


class Subject:
    """The learner, with its fit to words from a fixed source."""

    def __init__(self, learner: Learner[object]) -> None:
        self.learner = learner
        generator = np.random.default_rng(0)
        follow = {END: "aaaaaaab", "a": "aabbbbb.", "b": "aaaaaac.", "c": "aa.."}
        self.words: list[tuple[Label, ...]] = []
        for _ in range(300):
            word: list[str] = []
            while (label := str(generator.choice(list(follow[word[-1] if word else END])))) != ".":
                word.append(label)
            self.words.append(tuple(word))

    @cached_property
    def fit(self) -> Fit[object]:
        return fitted(self.learner, list(self.words))

    @cached_property
    def model(self) -> Distribution:
        return scorer_of(self.fit)

    @cached_property
    def untuned(self) -> Learner[object]:
        """The learner, left to choose each setting whose default is None, such as its size."""
        learner: object = self.learner
        if is_dataclass(learner) and not isinstance(learner, type):
            unset = {own.name: None for own in fields(learner) if own.init and own.default is None}
            with suppress(AutomataError):
                return cast(Learner[object], replace(learner, **unset))
        return self.learner

    @cached_property
    def degenerate_fits(self) -> list[tuple[str, Sample, Distribution]]:
        """The models for those degenerate samples that the learner does not refuse."""
        samples = {
            "a declared label that never occurs": Sample(self.words, alphabet="abcz"),
            "one word": Sample(["abcab"]),
            "one word, repeated": Sample(["a"] * 20, alphabet=LABELS),
            "only empty words": Sample([""] * 5),
            "only empty words over an alphabet": Sample([""] * 5, alphabet=LABELS),
        }
        fits = []
        for what, sample in samples.items():
            try:
                fit = fitted(self.learner, sample)
            except AutomataError:
                continue
            fits.append((what, sample, scorer_of(fit)))
        return fits

    def learnt(self, words: Iterable[Word]) -> Distribution:
        return scorer_of(fitted(self.learner, words))

    def agrees(self, other: Distribution, tolerance: float = 0) -> bool:
        own, others = self.model.log_prob(SHORT_WORDS), other.log_prob(SHORT_WORDS)
        return np.allclose(own, others, rtol=tolerance, atol=tolerance)


def fitted(learner: Learner[object], words: Iterable[Word]) -> Fit[object]:
    """The fit to `words`. A learner that `reads_pairs` gets them as the outputs of one input."""
    if not getattr(learner, "reads_pairs", False):
        return learner.fit(words)
    sample = as_sample(words)
    pairs = Alphabet((0, label) for label in sample.alphabet)
    fit = learner.fit(Sample.from_encoded(pairs, sample.encoded, sample.weights))
    model = cast(Controlled[Any], fit.model)
    outputs = MA[Any].from_operators(model.outputs, *model.parts[1:])
    return replace(fit, model=clip(outputs, stopping=False, floor=LEAST_FLOOR))


def scorer_of(fit: Fit[object]) -> Distribution:
    """The distribution of the fit's model."""
    return distribution(cast(Scorer, fit.model))
