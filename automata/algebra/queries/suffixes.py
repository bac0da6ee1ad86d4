"""The rest of a word, guessed by minimum Bayes risk under edit distance.

The likeliest rest is a poor guess, as it is often far too short. So continuations are drawn
from the model, and the guess is the word most like them. Defined for any distribution. Each
distinct prefix costs a few milliseconds, for continuations of tens of symbols.
"""

from collections.abc import Iterable
from typing import Literal, overload

import numpy as np

from automata.algebra.queries.arguments import as_distribution, possible_prefixes
from automata.alphabet import FoundWord, Word
from automata.arrays import Codes, Indices
from automata.engine.backends.base import FilterState
from automata.engine.corpus.encoding import OnUnknown, encode
from automata.engine.threads import for_each
from automata.errors import Argument, LimitExceeded
from automata.models.distribution import Distribution, Seed, check_length, generator
from automata.models.ma import Summing

MAX_SUFFIX = 100_000
"""The most symbols in a continuation."""

_FEWEST_DRAWS, _MOST_DRAWS = 64, 4096
_SYMBOLS_DRAWN = 12_000  # between those bounds; twice as many add about 0.001 to the similarity
_PREFIXES_A_TASK = 128


@overload
def predict_suffixes(
    model: Summing | Distribution,
    prefixes: Iterable[Word],
    seed: Seed = 0,
    *,
    length: int | None = None,
    unknown: Literal["raise"] = "raise",
) -> list[FoundWord]: ...
@overload
def predict_suffixes(
    model: Summing | Distribution,
    prefixes: Iterable[Word],
    seed: Seed = 0,
    *,
    length: int | None = None,
    unknown: Literal["zero"],
) -> list[FoundWord | None]: ...
def predict_suffixes(
    model: Summing | Distribution,
    prefixes: Iterable[Word],
    seed: Seed = 0,
    *,
    length: int | None = None,
    unknown: OnUnknown = "raise",
) -> list[FoundWord] | list[FoundWord | None]:
    """For each prefix, the rest of the word with the greatest expected similarity to the true one.

    Similarity is one less the Damerau-Levenshtein distance (optimal string alignment) over the
    longer length. The guess is a compromise among the possible rests, and may not be one itself.

    Args:
        model: A distribution, or a model that `distribution` turns into one.
        prefixes: The words so far, which may have gaps. They are not part of the answers.
        seed: With the same seed, a prefix gets the same answer whatever else is in the call.
        length: Cuts words off at so many symbols, prefix included. A process needs it.
        unknown: With "zero", a prefix of probability zero gets None instead of an error.

    Examples:
        >>> from automata import PFA, NONNEGATIVE
        >>> arcs = [(0, "a", 1, 1.0), (1, "b", 2, 0.8), (1, "c", 2, 0.2)]
        >>> model = PFA.from_arcs(NONNEGATIVE, {0: 1.0}, {2: 1.0}, arcs)
        >>> predict_suffixes(model, ["", "a", "ac"])
        [('a', 'b'), ('b',), ()]
    """
    model = as_distribution(model)
    check_length(length, 0, stops=model.stops)
    entropy = int(generator(seed).integers(2**63))
    encoded = encode(prefixes, model.alphabet, unknown)
    words, backend = encoded.words, model.backend
    logs = backend.log_probs(words, np.zeros(len(words), np.bool_))
    possible = possible_prefixes(logs, encoded, unknown)
    kept = np.flatnonzero(possible)
    words = words.take(kept)
    from automata.engine.corpus.sorting import sort_words

    order, shared = sort_words(words.shifted.symbols, words.offsets, len(model.alphabet) + 1)
    is_new = shared < words.lengths[order]
    is_new[:1] = True
    distinct, shared = order[is_new], shared[is_new]
    guesses: list[FoundWord] = [()] * len(distinct)

    def work(first: int) -> None:
        task = slice(first, first + _PREFIXES_A_TASK)
        states = _filter_states(backend.start(), [words[at] for at in distinct[task]], shared[task])
        for index, state in enumerate(states, first):
            steps = None if length is None else max(int(length) - len(words[distinct[index]]), 0)
            symbols = _guess(model, state, steps, np.random.default_rng(entropy))
            guesses[index] = tuple(model.alphabet[symbol] for symbol in symbols.tolist())

    for_each(work, range(0, len(distinct), _PREFIXES_A_TASK))
    answers: list[FoundWord | None] = [None] * len(possible)
    for at, place in zip(kept[order].tolist(), (is_new.cumsum() - 1).tolist(), strict=True):
        answers[at] = guesses[place]
    return answers


def _filter_states(
    start: FilterState, prefixes: list[Codes], shared: Indices
) -> Iterable[FilterState]:
    """The state after each sorted prefix. Only states that a later one goes on from are kept."""
    forks, saved = set(shared[1:].tolist()), [(0, start)]
    for prefix, common in zip(prefixes, shared.tolist(), strict=True):
        while saved[-1][0] > common:
            saved.pop()
        done, state = saved[-1]
        for depth, symbol in enumerate(prefix[done:].tolist(), done + 1):
            state = state.advance(symbol)
            if depth in forks:
                saved.append((depth, state))
        yield state


def _guess(
    model: Distribution, after: FilterState, steps: int | None, random: np.random.Generator
) -> Codes:
    """Short continuations are cheap, so a first few decide how many are drawn."""
    steps = MAX_SUFFIX + 1 if steps is None else min(steps, MAX_SUFFIX + 1)
    draws = model.backend.draw(after, _FEWEST_DRAWS, steps, random, stops=model.stops).words
    count = min(_SYMBOLS_DRAWN * len(draws) // draws.n_positions, _MOST_DRAWS)
    if count > len(draws):
        draws = model.backend.draw(after, count, steps, random, stops=model.stops).words
    if draws.lengths.max() > MAX_SUFFIX:
        raise LimitExceeded(
            f"a word can go on for more than the limit of {MAX_SUFFIX:,} symbols; cut it off with ",
            Argument("length"),
        )
    from automata.engine.consensus.search import median_word

    return median_word(draws, len(model.alphabet))
