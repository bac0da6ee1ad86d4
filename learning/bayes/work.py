"""A sampler's budget of work, counted in tokens drawn by a Gibbs chain and never in seconds.

A *token* is a symbol or the end of a word.
"""

import math
import threading

import numpy as np

from automata.limits import check_limit
from automata.settings import check_integer, check_number
from learning.bayes.pieces import Pieces

MAX_SAMPLED_STATES = 4096
MAX_EFFORT = 100_000
MOST_COUNTED = 4_000_000
"""The tokens that a sampler looks at together; single precision counts exactly up to 2**24."""

_USUAL_TEXT, _USUAL_ALLOWANCE = 500_000, 30_000_000  # tokens


class Abandoned(Exception):
    """The result is no longer wanted."""


def check_wanted(abandon: threading.Event | None) -> None:
    """Raise `Abandoned` if the event is set."""
    if abandon is not None and abandon.is_set():
        raise Abandoned


def check_states(n_states: int | None) -> None:
    """Refuse a bad `n_states` setting."""
    check_integer("n_states", n_states, minimum=1, optional=True)
    check_limit(n_states or 0, MAX_SAMPLED_STATES, "states to sample")


def check_effort(effort: float) -> None:
    """Refuse a bad `effort` setting."""
    check_number("effort", effort, maximum=MAX_EFFORT, exclusive=True)


def allowance(pieces: Pieces, effort: float, usual_text: int = _USUAL_TEXT) -> float:
    """The work of one run. It grows as the 3/2 power of a small text's size, then stays, and from
    `usual_text` tokens on grows slowly."""
    size = pieces.n_tokens
    large = _USUAL_ALLOWANCE * float(np.clip((size / usual_text) ** 0.7, 1, 3))
    return effort * min(large, size * max(100, 4 * math.sqrt(size)))


def supported_states(pieces: Pieces) -> int:
    """More states than a text of this length could tell apart."""
    return max(2, round(math.sqrt(pieces.n_tokens) / 1.5))
