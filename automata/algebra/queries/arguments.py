"""What the queries make of their arguments: a distribution, and a pattern's automaton."""

import math

from automata.algebra.constructions.distribution import distribution, is_unclipped
from automata.algebra.queries.pairs import Pairs
from automata.algebra.queries.patterns import Pattern, Recogniser, recogniser
from automata.algebra.queries.unfolding import surrogate
from automata.arrays import Flags, Floats
from automata.engine.corpus.encoding import Encoded, OnUnknown
from automata.errors import InvalidSetting
from automata.limits import check_limit
from automata.models.clipped import Clipped
from automata.models.distribution import Distribution, check_length, nothing_follows
from automata.models.inference import Stochastic
from automata.models.language_model import LanguageModel
from automata.models.ma import Summing
from automata.models.stochastic import PFA
from automata.semirings.base import AnyOrdered

MAX_LENGTH = 1_000_000


def as_distribution(model: Summing | Distribution) -> Distribution:
    """The distribution that the model samples from."""
    if isinstance(model, LanguageModel):
        return PFA.from_operators(*model.normalised_parts)
    return distribution(model)


def checked_arguments(
    model: Summing | Distribution, pattern: Pattern, length: int | None
) -> tuple[Distribution, Recogniser]:
    """The distribution and the pattern's automaton, once the arguments have been checked."""
    found = as_distribution(model)
    check_length(length, 0, stops=found.stops)
    check_limit(length or 0, MAX_LENGTH, "symbols as a length")
    return found, recogniser(pattern, found.alphabet)


def as_stochastic(model: Distribution) -> Stochastic[AnyOrdered]:
    """The model itself, or for a clipped one its deterministic surrogate."""
    found = surrogate(model) if isinstance(model, Clipped) else model
    if not isinstance(found, Stochastic):
        raise InvalidSetting(f"this needs a distribution over labels, not {type(model).__name__}")
    return found


def possible_prefixes(logs: Floats, encoded: Encoded, unknown: OnUnknown) -> Flags:
    """Which prefixes have an answer, given their logs. The others are refused, if so asked."""
    possible = logs > -math.inf
    possible[encoded.with_unknown] = False
    if unknown == "raise" and not possible.all():
        raise nothing_follows(int(possible.argmin()))
    return possible


def pairs_for(model: Distribution, pattern: Recogniser) -> Pairs:
    """A model that clips nothing is asked through its signed weights."""
    if isinstance(model, Clipped) and is_unclipped(model):
        return Pairs(model.model.working, pattern, signed=True)
    return Pairs(as_stochastic(model).working, pattern)
