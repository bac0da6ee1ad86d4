"""Information criteria, to compare models of different sizes on their training words."""

import math
from collections.abc import Iterable
from functools import singledispatch
from typing import Any, TypeAlias, cast

import numpy as np

from automata.alphabet import Word
from automata.errors import InvalidModel, InvalidSample
from automata.models.controlled import is_masked
from automata.models.emissions.hmm import EmissionHMM
from automata.models.inference import Stochastic
from automata.models.square import Square
from automata.models.transducer import Transducer
from automata.storage.base import Storage
from learning.data.metrics import weighted_total
from learning.data.sample import as_sample
from learning.fit import Fit

Fitted: TypeAlias = Stochastic[Any] | Transducer[Any] | EmissionHMM[Any] | Square


def free_parameters(model: Fitted | Fit[Fitted], *, zeros: bool = True) -> int:
    """The number of probabilities that were estimated, less one for each distribution.

    A fit knows which were fixed, or kept at zero. Of a bare model every stored one counts, or with
    `zeros=False` those that are not zero. A `Square` counts the dimension of the squares of its
    size, whatever its zeros.
    """
    if isinstance(model, Fit) and model.n_estimated is not None:
        return model.n_estimated
    if isinstance(bare := _model_of(model), EmissionHMM):
        return bare.n_free(zeros=zeros)
    model = _checked(bare)
    if isinstance(model, Square):
        # Normal form takes n (n + 1) / 2 + 1 weights, and a rotation n (n - 1) / 2 changes nothing.
        size = model.n_states
        return max(0, (len(model.alphabet) - 1) * size**2 + (1 + model.stops) * size - 1)
    arrays = [model.initial, *model.operators.stored()] + [model.final] * model.stops
    count = sum(
        own.size if zeros else np.count_nonzero(model.semiring.nonzero(own)) for own in arrays
    )
    inputs = len(model.inputs) if isinstance(model, Transducer) else 1
    return int(count - 1 - inputs * model.n_states - _transition_rows(model.operators))


def aic(model: Fitted | Fit[Fitted], words: Iterable[object], *, zeros: bool = True) -> float:
    """Akaike's criterion, 2 k - 2 log L, for k `free_parameters`. Lower is better."""
    free = free_parameters(model, zeros=zeros)
    return 2 * free - 2 * scored(_model_of(model), words)[0]


def bic(model: Fitted | Fit[Fitted], words: Iterable[object], *, zeros: bool = True) -> float:
    """The Bayesian criterion, k log n - 2 log L. Lower is better.

    n counts the symbols that are not gaps, and the ends of words if the model stops.
    """
    free = free_parameters(model, zeros=zeros)
    log_likelihood, events = scored(_model_of(model), words)
    if not events > 0:
        raise InvalidSample("there is nothing to score: the words hold no symbols")
    return free * math.log(events) - 2 * log_likelihood


@singledispatch
def scored(given: object, words: Iterable[object]) -> tuple[float, float]:
    """The log-likelihood and BIC's sample size. A model of other observations registers its own."""
    model, sample = _checked(given), as_sample(cast(Iterable[Word], words))
    lengths = 1.0 * sample.encoded.seen_lengths + (sample.finished & model.stops)
    events = weighted_total(lengths, sample.weights)
    if isinstance(model, Transducer):
        events -= float(sample.symbol_counts()[is_masked(sample.alphabet)].sum())
    return weighted_total(model.log_prob(sample), sample.weights), events


@scored.register(EmissionHMM)
def _scored_rows(given: EmissionHMM[Any], words: Iterable[object]) -> tuple[float, float]:
    data = given.encode(words)
    return weighted_total(given.log_prob(data), data.weights), data.seen_weight


def _model_of(given: Fitted | Fit[Fitted]) -> Fitted:
    return given.model if isinstance(given, Fit) else given


def _checked(model: object) -> Stochastic[Any] | Transducer[Any] | Square:
    if not isinstance(model, Stochastic | Transducer | Square):
        raise InvalidModel(f"expected a stochastic model, or the fit of one, not {model!r}")
    return model


def _transition_rows(storage: Storage) -> int:
    return sum(part.n_states for part, _ in storage.blocks() if part.factored)
