"""Entropy and Kullback-Leibler divergence: in nats a word, or for a process, a symbol.

They have a closed form where a word has one path (`path_entropy`). Otherwise they are estimated
from random words, at the cost of scoring those. An infinite divergence is looked for first, by a
search for a word that only the first model gives.
"""

import math
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from automata.algebra.constructions.deterministic import minimise_deterministic
from automata.algebra.queries import path_entropy
from automata.algebra.queries.arguments import as_distribution
from automata.algebra.queries.monte_carlo import sampled_information
from automata.algebra.queries.pairs import blocks_of
from automata.errors import InvalidModel, LimitExceeded
from automata.models.distribution import Distribution, Seed, generator
from automata.models.ma import MA, AnyModel, Summing
from automata.models.operations import is_deterministic
from automata.models.parts import Parts, direct_sum
from automata.semirings.exact import BOOLEAN
from automata.settings import check_integer
from automata.storage.backoff import back_off_arcs
from automata.storage.dense import Dense

_SUPPORT_STATES = 100_000
_SUPPORT_WORK = 300_000_000  # the states of a subset construction, times the weights


@dataclass(frozen=True)
class Information:
    """An amount in nats.

    Attributes:
        value: The amount, which may be infinite.
        error: Zero if `value` is exact but for rounding. For an estimate from random words, a
            bound on how far off it is: three standard errors, and an allowance for bias.
    """

    value: float
    error: float

    def __float__(self) -> float:
        return self.value


def entropy(
    model: Summing | Distribution, *, n_symbols: int | None = None, seed: Seed = 0
) -> Information:
    """The entropy of a word, or the entropy rate of a process.

    Args:
        model: A distribution, or a model that `distribution` turns into one.
        n_symbols: About how many to draw, if there is no closed form. Four times as many halve
            the error. By default 500,000, or fewer if the model is slow to score.
        seed: For those draws.
    """
    check_integer("n_symbols", n_symbols, minimum=1, optional=True)
    found, random = as_distribution(model), generator(seed)
    with suppress(LimitExceeded):
        if own := path_entropy.unambiguous(found):
            return Information(path_entropy.entropy_of(own), 0.0)
    return Information(*sampled_information(found, None, n_symbols, random, finite=True))


def kl_divergence(
    p: Summing | Distribution,
    q: Summing | Distribution,
    *,
    n_symbols: int | None = None,
    seed: Seed = 0,
) -> Information:
    """The mean of ln p(w) - ln q(w) over the words of `p`; for two processes, its rate.

    It is infinite if `p` gives a word, or a label, that `q` does not. See `entropy` for the rest.
    """
    check_integer("n_symbols", n_symbols, minimum=1, optional=True)
    first, second, random = as_distribution(p), as_distribution(q), generator(seed)
    if first.stops != second.stops:
        raise InvalidModel("one model stops and the other is a process, so they have no divergence")
    if p is q or _are_copies(first, second):
        return Information(0.0, 0.0)
    finite = False
    with suppress(LimitExceeded):
        if not (finite := _is_covered(first, second)):
            return Information(math.inf, 0.0)
        if (left := path_entropy.unambiguous(first)) and (
            right := path_entropy.unambiguous(second)
        ):
            return Information(path_entropy.divergence_of(left, right), 0.0)
    return Information(*sampled_information(first, second, n_symbols, random, finite=finite))


def _are_copies(p: Distribution, q: Distribution) -> bool:
    if not (isinstance(p, MA) and isinstance(q, MA) and p.semiring == q.semiring):
        return False
    ours, theirs = ([*own.stored(), *own.operators.layout()] for own in (p.working, q.working))
    alike = p.alphabet == q.alphabet and len(ours) == len(theirs)
    return alike and all(map(np.array_equal, ours, theirs))


def _is_covered(p: Distribution, q: Distribution) -> bool:
    """Whether every word of `p` is possible under `q`."""
    allowed = _support(q).widened(p.alphabet)
    if _gives_every_word(allowed):
        return True
    if not is_deterministic(allowed):
        # A block's own words are seldom as hard to tell as its states, so each is reduced first.
        blocks = list(map(_minimal_support, blocks_of(allowed)))
        allowed = _minimal_support(direct_sum(blocks)) if len(blocks) > 1 else blocks[0]
    return path_entropy.stays_within(_support(p), allowed)


def _minimal_support(model: Parts) -> Parts:
    size = sum(weights.size for weights in model.stored()) + 1
    truths: AnyModel = MA.from_operators(*model.mapped(BOOLEAN, model.semiring.nonzero))
    states = min(_SUPPORT_WORK // size + 2, _SUPPORT_STATES)
    return minimise_deterministic(truths, max_states=states).parts


def _support(model: Distribution) -> Parts:
    """An automaton with the same possible words; of one state, if it is plain that all are."""
    if isinstance(model, MA) and not any(map(_gives_every_word, blocks_of(model.working))):
        return model.working
    one, loops = np.ones(1, np.bool_), np.ones((len(model.alphabet), 1, 1), np.bool_)
    return Parts(model.alphabet, one, Dense(BOOLEAN, loops), one)


def _gives_every_word(model: Parts) -> bool:
    """Whether every state can stop, and can read every symbol."""
    semiring, operators = model.semiring, model.operators
    if not (semiring.nonzero(model.initial).any() and semiring.nonzero(model.final).all()):
        return False
    if operators.backs_off:
        arcs, fallbacks, discounts = back_off_arcs(operators)
        whole = np.bincount(arcs.sources, minlength=len(fallbacks)) == operators.n_symbols
        return bool(arcs.weights.all() and (whole | ((fallbacks >= 0) & (discounts > 0))).all())
    if (
        sum(weights.size for weights in operators.stored())
        < operators.n_symbols * operators.n_states
    ):
        return False
    return bool(semiring.nonzero(operators.ahead(model.final)).all())
