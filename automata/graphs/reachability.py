"""Which states can be reached along arcs, and which share cycles. Linear in the number of links."""

import sys

import numpy as np

from automata.arrays import Flags, Indices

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
    from scipy.sparse import coo_array, csgraph

    # One extra state, linked to every seed, makes this a single search.
    origin = len(seeds)
    starts = np.flatnonzero(seeds)
    rows = np.concatenate([sources, np.full(len(starts), origin)]).astype(np.int32)
    columns = np.concatenate([targets, starts]).astype(np.int32)
    graph = coo_array((np.ones(len(rows)), (rows, columns)), shape=(origin + 1, origin + 1))
    found = np.zeros(origin + 1, np.bool_)
    found[csgraph.breadth_first_order(graph.tocsr(), origin, return_predecessors=False)] = True
    return found[:origin]


def components(n_states: int, sources: Indices, targets: Indices) -> Indices:
    """For each state, the number of its strongly connected component, sinks first."""
    from scipy.sparse import coo_array, csgraph

    places = sources.astype(np.int32), targets.astype(np.int32)
    graph = coo_array((np.ones(len(sources)), places), shape=(n_states, n_states))
    _, labels = csgraph.connected_components(graph.tocsr(), connection="strong")
    # SciPy numbers them as Pearce's search closes them, though it does not promise to.
    assert (labels[sources] >= labels[targets]).all()
    return labels.astype(np.int64)
