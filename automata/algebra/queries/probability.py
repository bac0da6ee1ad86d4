"""The probability of a pattern and the number of symbols to come, at the start or after prefixes.

Defined for whatever `distribution` takes. Each costs one linear solve on the pairs of a model state
and a pattern state, or with a length, that many products. Prefixes add two forward passes.
"""

import math
from collections import deque
from collections.abc import Iterable
from typing import cast, overload

import numpy as np

from automata.algebra.constructions.distribution import is_unclipped
from automata.algebra.queries.arguments import (
    as_distribution,
    as_stochastic,
    checked_arguments,
    pairs_for,
)
from automata.algebra.queries.pairs import Pairs, from_wide
from automata.algebra.queries.patterns import Pattern, Recogniser, any_word
from automata.algebra.totals import expectations
from automata.alphabet import Word
from automata.arrays import Floats, Weights
from automata.engine.corpus.encoding import OnUnknown
from automata.errors import Argument, Divergent, InvalidSetting, LimitExceeded, WordIndex
from automata.models.clipped import Clipped
from automata.models.distribution import Distribution
from automata.models.ma import MA, AnyModel, ModelOver, Summing, T
from automata.models.parts import Parts
from automata.models.stochastic import PFA
from automata.semirings.base import Ordered
from automata.semirings.wide import floats_of


@overload
def probability(  # type: ignore[overload-overlap]
    model: ModelOver[Ordered[T]], pattern: Pattern, *, length: int | None = None
) -> T: ...
@overload
def probability(
    model: Summing | Distribution, pattern: Pattern, *, length: int | None = None
) -> float: ...
@overload
def probability(
    model: Summing | Distribution,
    pattern: Pattern,
    *,
    after: Iterable[Word],
    length: int | None = None,
    unknown: OnUnknown = "raise",
) -> Floats: ...
def probability(
    model: Summing | Distribution,
    pattern: Pattern,
    *,
    after: Iterable[Word] | None = None,
    length: int | None = None,
    unknown: OnUnknown = "raise",
) -> object:
    """The probability that a whole word matches `pattern`; exact for fractions and symbols.

    For a model that is clipped, such as a spectral estimate, it is only an approximation.

    Args:
        model: A distribution, or a model that `distribution` turns into one.
        pattern: The text of a `regex` over the model's labels, or a Boolean model.
        after: Prefixes. The result is then an array of floats: for each, the probability given
            that the word begins so. The pattern is matched against the prefix too.
        length: The number of symbols in the word, which a process needs. For a model that stops,
            only words of that length match.
        unknown: With "zero", a prefix that is impossible or has a new label gets 0, not an error.

    >>> from fractions import Fraction as F
    >>> from automata import PFA, RATIONAL
    >>> probability(PFA(RATIONAL, [1], [F(1, 2)], {"a": [[F(1, 4)]], "b": [[F(1, 4)]]}), ".*a.*")
    Fraction(1, 3)
    """
    found, matcher = checked_arguments(model, pattern, length)
    if after is not None:
        return _after(found, matcher, after, length, unknown)
    pairs = pairs_for(found, matcher)
    if pairs.signed and isinstance(model, MA) and model.semiring.exact:
        pairs = Pairs(model.working, matcher, signed=True)
    values = pairs.chances() if length is None else deque(pairs.chances_by_length(length), 1)[0]
    share, semiring = pairs.total(values), pairs.model.semiring
    if pairs.signed:
        whole = np.broadcast_to(pairs.totals(stops=found.stops), values.shape)
        share = pairs.numbers.divide(share, pairs.total(whole))
    if semiring.exact:
        return semiring.public_value(share[0])
    return float(semiring.to_floats(from_wide(share, semiring)).clip(0, 1)[0])


@overload
def expected_length(model: ModelOver[Ordered[T]]) -> T: ...
@overload
def expected_length(model: Distribution) -> float: ...
@overload
def expected_length(
    model: Summing | Distribution, *, after: Iterable[Word], unknown: OnUnknown = "raise"
) -> Floats: ...
def expected_length(
    model: Summing | Distribution,
    *,
    after: Iterable[Word] | None = None,
    unknown: OnUnknown = "raise",
) -> object:
    """The mean number of symbols in a word; or an array of those to come `after` each prefix.

    With `unknown="zero"`, a prefix that is impossible or has a new label gets 0, not an error.
    For a model that is clipped, such as a spectral estimate, the answer is approximate.
    """
    if after is None:
        if isinstance(model, Clipped):
            model = model.model if model.stops and is_unclipped(model) else as_stochastic(model)
        if isinstance(model, PFA) and model.semiring.sums_floats:
            return _mean_length(model.working)
        return expectations.expected_length(cast(AnyModel, model))
    from automata.algebra.queries.prefixes import Prefixes

    found = as_distribution(model)
    if not found.stops:
        raise Divergent("a process never stops, so its words have no length to average")
    prefixes = Prefixes(found, any_word(found.alphabet), after, unknown)
    means = np.zeros(len(prefixes.words))
    means[prefixes.possible] = prefixes.means(_lengths(prefixes.pairs), prefixes.possible)
    return means


def _lengths(pairs: Pairs) -> Weights:
    """The mean number of symbols to come from each state, in the product with `any_word`."""
    return pairs.sums(pairs.step(pairs.totals()[None]), np.ones(1, np.bool_))


def _mean_length(model: Parts) -> float:
    pairs = Pairs(model, any_word(model.alphabet))
    if math.isinf(mean := float(floats_of(pairs.total(_lengths(pairs)))[0])):
        raise LimitExceeded("the mean length is too large for a float; use over(RATIONAL)")
    return mean


def _after(
    model: Distribution,
    pattern: Recogniser,
    after: Iterable[Word],
    length: int | None,
    unknown: OnUnknown,
) -> Floats:
    from automata.algebra.queries.prefixes import Prefixes

    prefixes = Prefixes(model, pattern, after, unknown)
    chances, possible = np.zeros(len(prefixes.words)), prefixes.possible
    if length is None:
        chances[possible] = prefixes.means(prefixes.pairs.chances(), possible)
        return chances.clip(0, 1)
    left = length - prefixes.words.lengths
    if not model.stops and (left < 0).any():
        place = "the prefix at index ", WordIndex(int((left < 0).argmax()))
        raise InvalidSetting(place, " is longer than ", Argument("length", str(length)))
    wanted = set(left.tolist())
    for steps, values in enumerate(prefixes.pairs.chances_by_length(int(left.max(initial=0)))):
        if steps in wanted:
            chosen = possible & (left == steps)
            chances[chosen] = prefixes.means(values, chosen)
    return chances.clip(0, 1)
