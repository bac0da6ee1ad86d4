"""Which states can be reached along arcs, and which share cycles. Linear in the number of links."""

import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from automata.arrays import Flags, Indices

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_SWEEPS = 16
_FEW_LINKS = 300  # all the sweeps over so many cost less than one call to SciPy


def reachable(seeds: Flags, sources: Indices, targets: Indices) -> Flags:
    """The states that some path of links leads to from a seed, the seeds included."""
    # Most graphs are shallow, and a few sweeps cost less than loading SciPy.
    found, loaded = seeds.copy(), "scipy.sparse.csgraph" in sys.modules
    for _ in range(1 if loaded and len(sources) > _FEW_LINKS else _SWEEPS):
        new = targets[found[sources] & ~found[targets]]
        if not len(new):
            return found
        found[new] = True
    return _searched(found, sources, targets)


def _searched(seeds: Flags, sources: Indices, targets: Indices) -> Flags:
    from scipy.sparse import csgraph

    # One extra state, linked to every seed, makes this a single search.
    origin = len(seeds)
    starts = np.flatnonzero(seeds)
    rows, columns = np.append(sources, np.full(len(starts), origin)), np.append(targets, starts)
    graph = _graph(origin + 1, rows, columns)
    found = np.zeros(origin + 1, np.bool_)
    found[csgraph.breadth_first_order(graph, origin, return_predecessors=False)] = True
    return found[:origin]


def components(n_states: int, sources: Indices, targets: Indices) -> Indices:
    """For each state, the number of its strongly connected component, sinks first."""
    from scipy.sparse import csgraph

    _, labels = csgraph.connected_components(
        _graph(n_states, sources, targets), connection="strong"
    )
    # SciPy numbers them as Pearce's search closes them, though it does not promise to.
    assert (labels[sources] >= labels[targets]).all()
    return labels.astype(np.int64)


def cyclic_components(n_states: int, sources: Indices, targets: Indices) -> Iterator[Flags]:
    """The states of each strongly connected component that has a cycle."""
    labels = components(n_states, sources, targets)
    cyclic = np.unique(labels[sources[labels[sources] == labels[targets]]])
    return (labels == label for label in cyclic)


def distances_to(goals: Indices, n_states: int, sources: Indices, targets: Indices) -> Indices:
    """The fewest links from each state to a goal, or the number of states if there is no way."""
    from scipy.sparse import csgraph

    backward = _graph(n_states, targets, sources)
    found = csgraph.dijkstra(backward, indices=goals, unweighted=True, min_only=True)
    return np.minimum(found, n_states).astype(np.int64)


def _graph(n_states: int, sources: Indices, targets: Indices) -> "csr_array[np.float64]":
    from scipy.sparse import coo_array

    places = sources.astype(np.int32), targets.astype(np.int32)
    return coo_array((np.ones(len(sources)), places), shape=(n_states, n_states)).tocsr()
