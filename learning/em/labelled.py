"""Fitting from known states: EM's M-step on observed counts. Linear in the symbols."""

from collections.abc import Iterable
from typing import (
    Any,
    overload,
)

import numpy as np

from automata.alphabet import Word
from automata.errors import InvalidSample
from automata.models.stochastic import HMM
from automata.semirings.floats import NonNegative
from automata.settings import check_choice, check_number
from learning.data.sample import Sample, as_sample, training_sample
from learning.data.states import KnownStates
from learning.em.bootstrap import Bootstrap
from learning.em.families.automata import CLASSES, AnyStochastic, Automata
from learning.em.families.words import unit_weight
from learning.em.settings import Learnt, Trainable
from learning.em.sources import extent_of
from learning.em.supervised.fitting import supervised
from learning.fit import Fit


@overload
def fit_labelled(
    words: Iterable[Word], states: Iterable[Word], *, smoothing: float | None = None
) -> Fit[HMM[NonNegative]]: ...
@overload
def fit_labelled(
    words: Iterable[Word],
    states: Iterable[Word],
    *,
    family: type[Trainable[Learnt]],
    smoothing: float | None = None,
) -> Fit[Learnt]: ...
def fit_labelled(
    words: Iterable[Word],
    states: Iterable[Word],
    *,
    family: Any = HMM,
    smoothing: float | None = None,
) -> Fit[object]:
    """Learn from words whose paths are known, such as tagged sentences.

    Args:
        words: A `Sample` or any iterable of words.
        states: The path of each word, as `viterbi` lays it out: n states for n symbols in an
            `HMM`, otherwise n + 1. States are numbered in the sorted order of their names, which
            `fit.model.states` lists.
        family: `PFA`, `StoppingHMM`, `Process` or `HMM`.
        smoothing: As in `EM`.
    """
    check_choice("family", family, CLASSES)
    check_number("smoothing", smoothing, optional=True)
    sample, paths = training_sample(words, states=True), as_sample(states)
    _check_paths(sample, paths, family)
    own = Automata(
        family, alphabet=sample.alphabet, smoothing=smoothing, unit=unit_weight(sample.weights)
    )
    tagged = Sample(sample, states=KnownStates(paths.alphabet, paths.encoded))
    counts = supervised(own, sample, tagged, paths.alphabet).tallies
    parameters, names = own.maximise(counts, own.even(len(paths.alphabet))), tuple(paths.alphabet)
    model = own.model(parameters).with_states(names)
    bootstrap = Bootstrap(own, parameters, extent_of(own, sample), names)
    return Fit(model, "fit_labelled", True, settings={"states": names}, resampler=bootstrap)


def _check_paths(sample: Sample, paths: Sample, family: type[AnyStochastic]) -> None:
    if len(paths) != len(sample):
        raise InvalidSample(f"there are {len(sample)} words but {len(paths)} paths")
    paths.encoded.check_complete("every state of a path must be known; EM needs no paths")
    needed, given = sample.encoded.lengths + family.moves_last, paths.encoded.lengths
    for index in np.flatnonzero(needed != given)[:1]:
        raise InvalidSample(
            f"the path at index {index} has {given[index]} states, but its word passes through "
            f"{needed[index]} in a {family.__name__}"
        )
    if not paths.alphabet:
        raise InvalidSample("there is nothing to learn from: every path is empty")
