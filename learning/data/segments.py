"""The runs of one state in a decoded word. Costs one Viterbi pass."""

from collections.abc import Hashable, Iterable, Iterator
from typing import Any, NamedTuple, TypeAlias, cast

import numpy as np

from automata.alphabet import Word
from automata.errors import ImpossibleWord, InvalidModel, WordIndex
from automata.models.emissions.hmm import EmissionHMM
from automata.models.inference import Stochastic

Decoder: TypeAlias = Stochastic[Any] | EmissionHMM[Any]


class Segment(NamedTuple):
    """The steps `word[start:end]`, which the state of this name emits."""

    start: int
    end: int
    state: Hashable


def segments(model: Decoder, word: Iterable[object]) -> list[Segment]:
    """Cut `word` wherever the state changes on its likeliest path.

    Examples:
        >>> from automata import HMM, NONNEGATIVE
        >>> emissions = {"x": [0.9, 0.1], "y": [0.1, 0.9]}
        >>> hmm = HMM(NONNEGATIVE, [0.5, 0.5], [[0.9, 0.1], [0.1, 0.9]], emissions)
        >>> segments(hmm.with_states(["dry", "wet"]), "xxyxxyyy")
        [Segment(start=0, end=5, state='dry'), Segment(start=5, end=8, state='wet')]
    """
    [path] = emitting_paths(model, [word])
    return runs(path, model.states)


def runs(path: list[int], names: tuple[Hashable, ...]) -> list[Segment]:
    """The segments of a path."""
    starts = np.flatnonzero(np.diff(path, prepend=-1)).tolist()
    spans = zip(starts, [*starts[1:], len(path)], strict=False)
    return [Segment(start, end, names[path[start]]) for start, end in spans]


def emitting_paths(model: Decoder, words: Iterable[object]) -> Iterator[list[int]]:
    """For each word, the state that emits each step on its likeliest path."""
    if not isinstance(model, Stochastic | EmissionHMM):
        raise InvalidModel(f"{model!r} has no hidden states to decode: pass a PFA or an HMM")
    for index, (log, path) in enumerate(model.viterbi(cast(Iterable[Word], words))):
        if log == -np.inf:
            cause = " has probability zero, so it has no path"
            raise ImpossibleWord(("the word at index ", WordIndex(index), cause))
        yield path[:-1] if isinstance(model, Stochastic) and model.moves_last else path
