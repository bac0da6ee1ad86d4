"""Entropy and divergence where each word has one path, so that its log is a sum over arcs.

That holds for deterministic and other unambiguous models (Cortes, Mohri, Rastogi and Riley, 2008).
Each arc then counts as often as it is taken, which is one linear solve: on the model for entropy,
and on the pairs of states that two models reach together for divergence.
"""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from automata.algebra.constructions.deterministic import determinise
from automata.algebra.constructions.distribution import distribution
from automata.algebra.queries.pairs import Pairs
from automata.algebra.queries.patterns import any_word
from automata.algebra.totals.expectations import stationary_distribution
from automata.algebra.totals.state_weights import StateWeights
from automata.alphabet import Alphabet
from automata.arrays import Floats, Indices, offsets_of, ranges
from automata.errors import LimitExceeded, SemiringError
from automata.graphs.reachability import reachable
from automata.limits import check_limit
from automata.models.distribution import Distribution
from automata.models.inference import Stochastic
from automata.models.operations import is_deterministic
from automata.models.parts import Parts
from automata.models.stochastic import Process
from automata.semirings.base import AnyOrdered
from automata.semirings.floats import NONNEGATIVE
from automata.semirings.wide import floats_of, wide
from automata.storage.base import Arcs
from automata.storage.sparse import Sparse

_MOST_ARCS = 10_000_000
_SEARCH_WORK = 2_000_000  # weights read in the search for a form with one path a word
_SEARCH_STATES = 5000


def unambiguous(model: Distribution) -> Stochastic[AnyOrdered] | None:
    """The same distribution with one path for each word, if a short search finds that."""
    if not isinstance(model, Stochastic):
        return None
    parts = model.working
    if is_deterministic(parts):
        return model
    size = sum(weights.size for weights in parts.stored())
    work = _SEARCH_WORK // (50 if parts.semiring.exact else 1)
    with suppress(LimitExceeded):
        if model.stops and size <= work and _has_one_path(parts):
            return model
    with suppress(LimitExceeded, SemiringError):
        if (states := min(work // size, _SEARCH_STATES)) > 1:
            found = distribution(determinise(model, max_states=states), stopping=model.stops)
            return found if isinstance(found, Stochastic) else None
    return None


def entropy_of(model: Stochastic[AnyOrdered]) -> float:
    """For what `unambiguous` gives."""
    parts = model.working
    if parts.operators.backs_off:
        return _back_off_entropy(model)
    arcs, logs = parts.operators.arcs(), _logs_of(parts)
    return max(0.0, -_mean(arcs, logs, logs, stops=model.stops, stochastic=True))


def divergence_of(p: Stochastic[AnyOrdered], q: Stochastic[AnyOrdered]) -> float:
    """For what `unambiguous` gives, where `q` gives every word that `p` does."""
    left, right = p.working, q.working.widened(p.alphabet)
    product = _product(left, right, _MOST_ARCS)
    ours = _Logs(*map(np.take, _logs_of(left), product.left))
    theirs = _Logs(*map(np.take, _logs_of(right, whole=q.alphabet == p.alphabet), product.right))
    ours = _Logs(*(np.where(b > -np.inf, a, b) for a, b in zip(ours, theirs, strict=True)))
    with np.errstate(invalid="ignore"):
        ratios = _Logs(*map(np.subtract, ours, theirs))
    mean = _mean(product.arcs, ours, ratios, stops=p.stops, stochastic=is_deterministic(right))
    return max(0.0, mean)


def stays_within(model: Parts, allowed: Parts) -> bool:
    """Whether the deterministic `allowed` gives every word of `model`, which has no dead end."""
    stops, may_stop = (own.semiring.nonzero(own.final) for own in (model, allowed))
    for level in _levels(model, allowed, _MOST_ARCS):
        states, others = np.divmod(level.pairs, len(may_stop))
        if not level.complete or (stops[states] & ~may_stop[others]).any():
            return False
    return bool(allowed.semiring.nonzero(allowed.initial).any())


class _Logs(NamedTuple):
    """A number for each start, arc and stop."""

    initial: Floats
    arcs: Floats
    final: Floats


class _Level(NamedTuple):
    """The pairs first met after some number of symbols, and the arcs that leave them."""

    pairs: Indices
    ours: Indices
    theirs: Indices
    sources: Indices
    targets: Indices
    complete: bool
    """Whether each arc of the first model has a partner."""


class _Product(NamedTuple):
    """Arcs between pairs, and in each model, the place of each start, arc and stop."""

    arcs: Arcs
    left: tuple[Indices, Indices, Indices]
    right: tuple[Indices, Indices, Indices]


def _levels(left: Parts, right: Parts, limit: int) -> Iterator[_Level]:
    """A breadth-first search of the pairs, each numbered `ours * their size + theirs`."""
    ours, theirs, size = left.operators.arcs(), right.operators.arcs(), len(right.initial)
    starts = offsets_of(np.bincount(ours.sources, minlength=len(left.initial)))
    degrees, keys = np.diff(starts), theirs.sources * len(left.alphabet) + theirs.symbols
    first, second = (np.flatnonzero(own.semiring.nonzero(own.initial)) for own in (left, right))
    check_limit(len(first) * len(second), limit, "pairs of states")
    pairs, count = (size * first[:, None] + second).ravel(), 0
    seen = set(pairs.tolist())
    while len(pairs):
        states = pairs // size
        check_limit(count + int(degrees[states].sum()), limit, "arcs between pairs of states")
        own, sources = ranges(starts[states], degrees[states]), np.repeat(pairs, degrees[states])
        wanted = sources % size * len(left.alphabet) + ours.symbols[own]
        low = np.searchsorted(keys, wanted)
        partners = np.searchsorted(keys, wanted, side="right") - low
        check_limit(count := count + int(partners.sum()), limit, "arcs between pairs of states")
        own, other = np.repeat(own, partners), ranges(low, partners)
        targets = size * ours.targets[own] + theirs.targets[other]
        yield _Level(pairs, own, other, np.repeat(sources, partners), targets, bool(partners.all()))
        new = [pair for pair in np.unique(targets).tolist() if pair not in seen]
        seen.update(new)
        pairs = np.array(new, np.int64)


def _product(left: Parts, right: Parts, limit: int) -> _Product:
    levels = [level[:-1] for level in _levels(left, right, limit)]
    pairs, ours, theirs, *ends = map(np.concatenate, zip(*levels, strict=True))
    pairs.sort()
    sources, targets = (np.searchsorted(pairs, own) for own in ends)
    states, others = np.divmod(pairs, len(right.initial))
    arcs = Arcs(sources, np.zeros_like(sources), targets, np.ones(len(sources)))
    return _Product(arcs, (states, ours, states), (others, theirs, others))


def _has_one_path(model: Parts) -> bool:
    """Whether no word leads to two states from which one word leads to a stop."""
    stops = model.semiring.nonzero(model.final)
    if (stops & model.semiring.nonzero(model.initial)).sum() > 1:
        return False
    arcs, (states, _, _), (others, _, _) = _product(model, model, _SEARCH_WORK)
    return not (states != others)[
        reachable(stops[states] & stops[others], arcs.targets, arcs.sources)
    ].any()


def _logs_of(model: Parts, *, whole: bool = True) -> _Logs:
    """If the model is `whole`, a weight near one is one less the rest, whose digits it has lost."""
    semiring, arcs = model.semiring, model.operators.arcs()
    logs = np.append(semiring.to_logs(arcs.weights), semiring.to_logs(model.final))
    states = np.append(arcs.sources, np.arange(len(model.final)))
    near = logs > -1e-3
    rest = np.bincount(states, np.exp(logs) * ~near)[states]
    near &= whole & (rest < 0.5) & (np.bincount(states, near)[states] == 1)
    logs[near] = np.log1p(-rest[near])
    return _Logs(semiring.to_logs(model.initial), *np.split(logs, [len(arcs.weights)]))


def _mean(arcs: Arcs, logs: _Logs, terms: _Logs, *, stops: bool, stochastic: bool) -> float:
    """The mean sum of `terms` along a path with these log-weights; for a process, the mean term."""
    initial, weights, final = map(np.exp, logs)
    first, along, last = (
        np.where(own > 0, term, 0) * own
        for own, term in zip((initial, weights, final), terms, strict=True)
    )
    size, links = len(final), arcs._replace(symbols=np.zeros_like(arcs.symbols), weights=weights)
    chain = Parts(Alphabet([0]), initial, Sparse(NONNEGATIVE, 1, size, links), final)
    if not stops:
        return float(stationary_distribution(Process.from_operators(*chain))[arcs.sources] @ along)
    keep, (visits, onward) = chain.useful(), np.zeros((2, size))
    sums = StateWeights(chain, stochastic=stochastic, keep=keep)
    visits[keep], onward[keep] = sums.forward(), sums.backward()
    return float(
        first @ onward + (visits[arcs.sources] * onward[arcs.targets]) @ along + visits @ last
    )


def _back_off_entropy(model: Stochastic[AnyOrdered]) -> float:
    """A move's log-weight is a term for its state, plus a term for the stored arc that it uses."""
    from scipy.special import entr

    from automata.engine.sparse.backoff_sums import nested_arcs

    arcs, pattern = nested_arcs(model.operators), any_word(model.alphabet)
    depths, above = np.log(np.where(arcs.discounts > 0, arcs.discounts, 1)), arcs.fallbacks
    while (above >= 0).any():  # each round doubles the stretch of the chain that is summed
        depths, above = depths + depths[above] * (above >= 0), np.where(above < 0, -1, above[above])
    ones = np.ones((1, len(depths)))
    shifted = arcs._replace(weights=entr(arcs.weights) + arcs.weights * depths[arcs.sources])
    local = shifted.outflow(ones, pattern.table) - depths * arcs.outflow(ones, pattern.table)
    local = (local + entr(model.final)).clip(0)
    if not model.stops:
        return float(stationary_distribution(model) @ local[0])
    pairs = Pairs(model.working, pattern)
    return float(floats_of(pairs.total(pairs.sums(wide(local), pattern.accepting)))[0])
