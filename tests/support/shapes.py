"""Recognising the shapes of models from their matrices alone."""

import numpy as np
from scipy.sparse import csgraph

from automata import RATIONAL, hankel_rank, is_deterministic

LONG = 5


def shapes_of(model, long=LONG):
    """The shapes that the useful part has, at `long` states or more. A dense one needs three."""
    useful = model.trim()
    size = useful.n_states
    found = {"useless"} if 0 < size < model.n_states else set()
    if not (size and model.alphabet):
        return found
    arcs = np.array([model.semiring.nonzero(useful.matrix(x)) for x in model.alphabet])
    links, starts = arcs.any(axis=0), model.semiring.nonzero(useful.initial)
    _, component = csgraph.connected_components(links, connection="strong")
    onward = links.copy()
    if not getattr(model, "stops", True):  # a process must loop where it can go no further
        onward[np.diag_indices(size)] &= links.sum(axis=1) > 1
    ins, outs = onward.sum(axis=0), onward.sum(axis=1)
    cyclic = {component[s] for s, t in np.argwhere(links) if component[s] == component[t]}
    rooted = starts.sum() == 1 and (ins == ~starts).all()
    tests = {
        "chain": rooted and outs.max() <= 1,
        "tree": rooted and outs.max() > 1,
        "cycle": len(set(component)) == 1 and links.sum() == size,
        "series": starts.sum() == 1 and len(cyclic) >= 2,
        "sparse": ins.max() > 1
        and arcs.sum() <= 2 * size * (len(arcs) if model.operators.factored else 1),
        "deterministic": is_deterministic(model),
    }
    found |= {shape for shape, holds in tests.items() if holds and size >= long}
    if size >= min(3, long) and arcs.mean() > 0.75:
        found.add("dense")
    if model.semiring == RATIONAL and hankel_rank(useful) < size:
        found.add("redundant")
        if cancels(useful):
            found.add("cancelling")
    return found


def cancels(model):
    """Whether two states are entered with opposite weights, and leave alike."""
    rows = np.column_stack([model.final, *map(model.matrix, model.alphabet)])
    columns = np.vstack([model.initial, *map(model.matrix, model.alphabet)]).T
    return any(
        (rows[i] == rows[j]).all() and ((columns[i] == -columns[j]) & (columns[i] != 0)).any()
        for i in range(model.n_states)
        for j in range(i)
    )
