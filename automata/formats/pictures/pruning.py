"""Prune a model to the states and edges that a picture shows: those that carry the most flow.

The magnitudes of the weights define a random walk; for a stochastic model, that is the model
itself. States and edges are ranked by the walk's expected visits. An edge stands for all the arcs
between two states. Nearly linear in the weights stored: no storage is expanded.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from automata.arrays import Floats, Weights
from automata.formats.pictures.routes import STOP, Edges, best_next_edges, choose_routes, exit_edges
from automata.semirings.base import AnySemiring
from automata.semirings.derived import Paired
from automata.semirings.floats import NONNEGATIVE
from automata.storage.base import Storage

CROWDED_EDGES = 24
"""A picture with more edges than this shows fewer labels, and has a higher threshold."""

_MOST_STEPS = 200
_MOST_WALK_OPERATIONS = 20_000_000
_LARGEST_LOG = 300.0
_RAREST_EXIT = 1e-4  # a lower chance of leaving a state counts as this, to bound its visits
_CROWDED_THRESHOLD = 0.05
_HIDDEN_SHARE_NOTED = 0.25


class Subgraph(NamedTuple):
    """The chosen states and edges. An edge's size is its share of all that leaves its source."""

    states: list[int]
    starts: list[int]
    stops: list[int]
    edges: Edges
    n_edges: int
    coverage: float
    """The share of the walk's moves that take a chosen edge."""
    complete: bool
    hidden: dict[int, float]
    """For each state that the picture would misrepresent, the share of its exits not shown."""


def magnitudes(semiring: AnySemiring, weights: Weights) -> Floats:
    """The magnitude of each weight, as a float; one, in a semiring that has no magnitudes."""
    if isinstance(semiring, Paired):
        first, second = (magnitudes(semiring.base, own) for own in semiring.split(weights))
        return np.where(first > 0, first, second) if semiring.nilpotent else np.hypot(first, second)
    if semiring.weight_scale == "linear" and not semiring.exact:
        return np.minimum(np.abs(weights), np.exp(_LARGEST_LOG))
    if semiring.numeric and (not semiring.exact or (semiring.rational and semiring.signed)):
        logs = semiring.log_moduli(weights)
    else:
        logs = np.zeros(weights.shape)
    sizes = np.exp(np.clip(logs, -_LARGEST_LOG, _LARGEST_LOG))
    return np.where(semiring.nonzero(weights), sizes, 0.0)


def prune(
    part: Storage, start: Floats, stop: Floats, max_states: int, max_edges: int, threshold: float
) -> Subgraph:
    """Choose from `part`, given the sizes of its initial and final weights."""
    edges = _edges(part)
    leaving = np.bincount(edges.sources, edges.sizes, part.n_states) + stop
    leaving[leaving == 0] = 1
    edges = edges._replace(sizes=edges.sizes / leaving[edges.sources])
    start, stop = start / (start.sum() or 1), stop / leaving
    # Exits are compared in the jump chain, without self-loops, which could outweigh them all.
    loops = edges.sources == edges.targets
    exits = np.bincount(edges.sources, edges.sizes * ~loops, part.n_states) + stop
    holding_time = 1 / np.maximum(exits, _RAREST_EXIT)
    shares, stop = (
        edges.sizes * np.where(loops, 1, holding_time[edges.sources]),
        stop * holding_time,
    )
    entries = _expected_visits(part, edges, start, leaving, holding_time)
    flows = (entries * holding_time)[edges.sources] * edges.sizes
    # Backing off is smoothing: the state that it leads to is not one that the word passes.
    usable = np.flatnonzero(~loops & ~(edges.fallbacks & (threshold > 0)))
    moves = edges._replace(sizes=shares).take(usable)
    # A state that many faint edges lead to may still be busy, so its threshold is lower.
    wanted = entries >= threshold**2 * entries.sum()
    wanted |= start >= (start.max(initial=0) or 1)
    grown = partial(
        choose_routes,
        moves,
        flows[usable],
        start,
        wanted,
        max_states,
        max_edges,
        unreached=not threshold,
    )
    routes = grown(best_next_edges(moves, stop, threshold))
    if start[list(routes.starts)].max(initial=0) < start.max(initial=0) / 2 or not routes.states:
        # No whole route from a main start fits, so the picture shows how words begin.
        routes = grown(np.full(part.n_states, STOP))._replace(ends=set())
    inside = np.zeros(part.n_states, np.bool_)
    inside[routes.states] = True
    ranked = np.flatnonzero(inside[edges.sources] & inside[edges.targets] & (shares >= threshold))
    ranked = ranked[np.argsort(-flows[ranked], kind="stable")]
    cutoff = threshold
    if len(ranked) > CROWDED_EDGES:
        # A crowded picture keeps what is strong for its state, or busy for the whole walk.
        cutoff = max(threshold, min(5 * threshold, _CROWDED_THRESHOLD))
        busy = flows[ranked] >= threshold * flows[~loops].sum()
        ranked = ranked[busy | (shares[ranked] >= cutoff)]
    # An edge that only smoothing added does not count as an exit from an absorbing component.
    leaks = flows[usable] * (edges.sizes[usable] >= threshold * _RAREST_EXIT)
    needed = usable[routes.edges + exit_edges(moves, leaks, entries * stop, routes)]
    offered = dict.fromkeys(np.append(needed, ranked[: max_edges + 1]).tolist())
    chosen = np.array(list(offered)[:max_edges], np.int64)
    if len(offered) > max_edges:
        cutoff = max(cutoff, _CROWDED_THRESHOLD)
    starts, stops = (
        [at for at in routes.states if share[at] > 0 and (share[at] >= cutoff or at in kept)]
        for share, kept in ((start, routes.starts), (stop, routes.ends))
    )
    shown = (len(routes.states), len(chosen), len(starts), len(stops))
    whole = (part.n_states, len(flows), int((start > 0).sum()), int((stop > 0).sum()))
    coverage = float(flows[chosen].sum() / flows.sum()) if flows.any() else 1.0
    hidden = exits * holding_time - np.bincount(
        edges.sources[chosen], (shares * ~loops)[chosen], len(stop)
    )
    hidden[stops] -= stop[stops]
    much = {at: float(hidden[at]) for at in routes.states if hidden[at] >= _HIDDEN_SHARE_NOTED}
    drawn = edges.take(chosen)
    return Subgraph(routes.states, starts, stops, drawn, len(flows), coverage, shown == whole, much)


def _edges(part: Storage) -> Edges:
    semiring, size = part.semiring, part.n_states
    if whole := part.as_arrays():
        totals = sum(
            (magnitudes(semiring, own) for own in whole.transitions), np.zeros((size, size))
        )
        if whole.factored:
            totals *= magnitudes(semiring, whole.emissions).sum(axis=0)[:, None]
        sources, targets = np.nonzero(totals)
        return Edges(sources, targets, totals[sources, targets], np.zeros(len(sources), np.bool_))
    arcs, _, fallbacks, _ = part.stored_arcs()
    keys, sizes = 2 * (arcs.sources * size + arcs.targets), magnitudes(semiring, arcs.weights)
    if fallbacks is not None:
        with np.errstate(all="ignore"):
            sized = part.mapped(NONNEGATIVE, partial(magnitudes, semiring))
            rest = sized.outflow(np.ones(size)) - np.bincount(arcs.sources, sizes, size)
        backed = np.flatnonzero(fallbacks >= 0)
        keys = np.concatenate([keys, 2 * (backed * size + fallbacks[backed]) + 1])
        sizes = np.concatenate([sizes, np.abs(np.nan_to_num(rest[backed]))])
    pairs, pair_of = np.unique(keys, return_inverse=True)
    totals = np.bincount(pair_of, sizes).astype(np.float64)
    return Edges(pairs // 2 // size, pairs // 2 % size, totals, pairs % 2 == 1)


def _expected_visits(
    part: Storage, edges: Edges, start: Floats, leaving: Floats, holding_time: Floats
) -> Floats:
    """The expected visits to each state in the jump chain, which skips self-loops."""
    sized = None
    if edges.fallbacks.any():
        sized = part.mapped(NONNEGATIVE, partial(magnitudes, part.semiring))
    entries, here = start.copy(), start
    for _ in range(
        min(_MOST_STEPS, 5 + _MOST_WALK_OPERATIONS // (1 + len(start) + len(edges.sizes)))
    ):
        visits = here * holding_time
        if sized is None:
            moved = np.bincount(edges.targets, visits[edges.sources] * edges.sizes, len(start))
        else:
            moved = sized.inflow(visits / leaving)
        here = np.maximum(moved - (visits - here), 0)
        entries += here
    return entries
