"""A distribution given that a word matches a pattern, or given how it begins.

The first is the product with the pattern's automaton, with its weights pushed by the chance of a
match from each pair (Doob's h-transform). So sampling rejects nothing, however rare the pattern.
Each is defined when what is given has positive probability, and is exact where the semiring is.
"""

import math
from typing import Any, TypeVar, cast, overload

import numpy as np

from automata.algebra.constructions.distribution import clip, distribution, is_unclipped
from automata.algebra.queries.arguments import (
    as_distribution,
    as_stochastic,
    checked_arguments,
    pairs_for,
)
from automata.algebra.queries.pairs import Pairs, from_wide, to_wide
from automata.algebra.queries.patterns import Pattern
from automata.algebra.queries.products import factored_product, product_storage
from automata.alphabet import MISSING, Label, Word
from automata.arrays import Weights, log_of
from automata.engine.corpus.encoding import as_word, encode
from automata.errors import ImpossibleWord
from automata.limits import MAX_STATES, check_limit
from automata.models.clipped import Clipped
from automata.models.distribution import Distribution, impossible_prefix
from automata.models.inference import Stochastic
from automata.models.ma import MA, AnyModel, Summing
from automata.models.parts import Parts, direct_sum
from automata.models.stochastic import PFA
from automata.models.weighing import Weigher
from automata.semirings.base import AnyOrdered, P
from automata.semirings.wide import BITS, WIDE, floats_of

_PERTURBATION = 1e-13

_S = TypeVar("_S", bound=Stochastic[Any])


@overload
def condition(model: Stochastic[P], pattern: Pattern, *, length: int | None = None) -> PFA[P]: ...
@overload
def condition(
    model: Summing | Distribution, pattern: Pattern, *, length: int | None = None
) -> Distribution: ...
def condition(
    model: Summing | Distribution, pattern: Pattern, *, length: int | None = None
) -> Distribution:
    """The distribution of the words that match `pattern`. The arguments are `probability`'s.

    For a model that is clipped, such as a spectral estimate, it is only an approximation.

    Raises:
        ImpossibleWord: No word of positive probability matches.
    """
    found, matcher = checked_arguments(model, pattern, length)
    pairs, values = _chances(given := pairs_for(found, matcher), length)
    total = pairs.total(values)
    if not pairs.numbers.nonzero(total).all() or (given.signed and _is_noise(total, given, length)):
        shown = f" {pattern!r}" if isinstance(pattern, str) else ""
        among = "" if length is None else f" among words of length {length}"
        raise ImpossibleWord(
            f"the pattern{shown} has probability zero{among}, so there is nothing to condition on"
        )
    if not (isinstance(found, Clipped) and pairs.signed):
        return PFA.from_operators(*_pushed(pairs, values, total))
    # A signed value may be zero, so each pattern state is scaled by its largest.
    sizes = log_of(np.abs(values.real)) + values.imag * BITS * math.log(2)
    scales = np.take_along_axis(values, sizes.argmax(axis=1)[:, None], axis=1)
    pushed = _pushed(pairs, np.broadcast_to(scales, values.shape), total)
    return clip(MA.from_operators(*pushed), floor=found.floor)


@overload
def residual(model: _S, prefix: Word) -> _S: ...
@overload
def residual(model: Summing | Distribution, prefix: Word) -> Distribution: ...
def residual(model: Summing | Distribution, prefix: Word) -> Distribution:
    """The distribution of what follows `prefix`. Only the initial weights change.

    Raises:
        ImpossibleWord: The prefix has probability zero.
    """
    word = as_word(prefix)
    gapped = any(own is MISSING for own in word)
    found = as_distribution(model) if gapped else distribution(model)
    if isinstance(found, Clipped) and (not gapped or is_unclipped(found)):
        return _clipped_residual(found, word)
    own = as_stochastic(found)
    parts, semiring = own.working, cast(AnyOrdered, own.working.semiring)
    initial = own.filter(word).belief if semiring.arithmetic else _belief(parts, semiring, word)
    return own.from_operators(*parts._replace(initial=initial)).with_states(own.names)


def _chances(pairs: Pairs, length: int | None) -> tuple[Pairs, Weights]:
    """The chance of a match from each pair. With a length, the pairs also count symbols."""
    if length is None:
        return pairs, pairs.chances()
    size = len(pairs.model.initial)
    check_limit((length + 1) * len(pairs.pattern) * size, MAX_STATES, "states")
    values = np.vstack([*list(pairs.chances_by_length(length))[::-1], pairs.numbers.zeros(size)])
    return Pairs(pairs.model, pairs.pattern.counting(length), signed=pairs.signed), values


def _is_noise(total: Weights, pairs: Pairs, length: int | None) -> bool:
    """Whether a signed total is rounding error: a slight change of the weights would swamp it."""
    random = np.random.default_rng(0)

    def perturbed(weights: Weights) -> Weights:
        return random.normal(weights, _PERTURBATION * np.abs(weights).max(initial=0), weights.shape)

    other = Pairs(pairs.model.mapped(pairs.model.semiring, perturbed), pairs.pattern, signed=True)
    other, values = _chances(other, length)
    return not abs(floats_of(WIDE.divide(other.total(values), total))[0] - 1) < 1


def _belief(parts: Parts, semiring: AnyOrdered, word: tuple[Label, ...]) -> Weights:
    weigher, row = Weigher(parts), parts.initial[None]
    for place, symbol in enumerate(encode([word], parts.alphabet).words.symbols.tolist()):
        if not semiring.nonzero(row := weigher.step(row, symbol)).any():
            raise impossible_prefix(word[place], place)
        row = semiring.divide(row, semiring.sum(row, 1))
    return np.array(row[0])


def _pushed(pairs: Pairs, values: Weights, total: Weights) -> Parts:
    numbers, semiring, pattern, blocks = pairs.numbers, pairs.model.semiring, pairs.pattern, []
    for block, own in pairs.split(values):
        keep = block.reached & numbers.nonzero(own.ravel())
        rows, states = np.divmod(np.flatnonzero(keep), own.shape[1])
        chances, none = own[rows, states], semiring.zeros(())
        initial = np.where(rows == pattern.start, block.block.initial[states], none)
        final = np.where(pattern.accepting[rows], block.block.final[states], none)
        if semiring.nonzero(initial).any():
            initial = numbers.divide(numbers.times(to_wide(initial, semiring), chances), total)
            final = numbers.divide(to_wide(final, semiring), chances)
            moves = None if pairs.signed else factored_product(block, keep, own)
            moves = moves or product_storage(block, keep, own)
            ends = from_wide(initial, semiring), moves, from_wide(final, semiring)
            blocks.append(Parts(pairs.model.alphabet, *ends))
    return direct_sum(blocks)


def _clipped_residual(model: Clipped, word: Word) -> Clipped:
    vectors, backend = model.model.initial[None], model.signed_backend
    for symbol in encode([word], model.alphabet).words.symbols.tolist():
        vectors = backend.moved(vectors, symbol)
    signed: AnyModel = MA.from_operators(*model.model.parts._replace(initial=vectors[0]))
    return Clipped(signed, model.table, model.floor, stops=model.stops)
