"""What each state of an `EmissionHMM` emits, in a few short lines for its box."""

from collections.abc import Callable
from typing import Any

import numpy as np

from automata.alphabet import Label
from automata.models.emissions.base import Emission, placed
from automata.models.emissions.gaussian import Gaussian
from automata.models.emissions.hmm import EmissionHMM

_MOST_LINES = 8
_MOST_LABELS = 3
_RAREST = 0.01


def described(model: EmissionHMM[Any], state: int, shown: Callable[[Label], str]) -> list[str]:
    """A line for each column: its mean and deviation, its rate, or its likeliest labels."""
    lines = []
    for part, span in placed(model.emissions.parts):
        for column, text in enumerate(_texts(part, state, shown), span.start):
            name = shown(model.columns[column]) if model.columns else f"[{column}]"
            lines.append(f"{name}: {text}" if model.columns or model.n_columns > 1 else text)
    more = len(lines) - _MOST_LINES
    return lines if more <= 0 else [*lines[:_MOST_LINES], f"(+{more:,})"]


def _texts(part: Emission, state: int, shown: Callable[[Label], str]) -> list[str]:
    own = part.parameters[state]
    if isinstance(part, Gaussian):
        return list(map(_measurement, part.means[state], np.sqrt(part.variances[state])))
    if part.labels is not None:
        best = np.argsort(-own, kind="stable")[: max(1, min(_MOST_LABELS, (own >= _RAREST).sum()))]
        return [", ".join(f"{shown(part.labels[at])} {own[at]:.2g}" for at in best)]
    numbers = [f"{value:.4g}" for value in own.ravel().tolist()]
    if len(numbers) == part.columns:
        return numbers
    return [", ".join(numbers[:_MOST_LINES]) + "…" * (len(numbers) > _MOST_LINES)]


def _measurement(mean: float, deviation: float) -> str:
    """The mean has the digits that its deviation leaves meaningful."""
    digits = int(np.clip(np.log10(abs(mean) / deviation + 1) + 3, 3, 16))
    return f"{mean:.{digits}g} ± {deviation:.3g}"
