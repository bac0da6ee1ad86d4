"""A deterministic surrogate for a clipped model, whose answers have no closed form.

Its states are forward vectors of the clipped model, with their true next-symbol distributions. An
arc leads to the state nearest to its true vector. States are added where the weight of an arc times
that distance is greatest, until every arc is right or a fixed budget of work is spent.
"""

from weakref import WeakKeyDictionary

import numpy as np

from automata.arrays import Floats, Indices
from automata.engine.corpus.words import Words
from automata.models.clipped import Clipped
from automata.models.inference import Stochastic
from automata.models.stochastic import PFA, Process
from automata.semirings.floats import NONNEGATIVE, NonNegative
from automata.storage.base import Arcs
from automata.storage.sparse import Sparse

_PRODUCTS = 2e10  # in all comparisons of an arc with a state
_MOST_STATES = 8000
_GROWTH = 0.2
_HORIZON = 8  # symbols of the future by which two vectors are compared
_SAME = 1e-14  # one less a cosine
_SMALL_ERROR = 1e-7  # the distances that a word meets, on average
_STEPS = 60
_BATCH_CELLS = 1 << 17
_SURROGATES: WeakKeyDictionary[Clipped, Stochastic[NonNegative]] = WeakKeyDictionary()


def surrogate(model: Clipped) -> Stochastic[NonNegative]:
    """The surrogate for questions about whole words. It is kept while `model` is."""
    if model not in _SURROGATES:
        _SURROGATES[model] = unfolded(model)[0]
    return _SURROGATES[model]


def unfolded(
    model: Clipped, prefixes: Words | None = None
) -> tuple[Stochastic[NonNegative], Indices]:
    """The surrogate, and its state after each of `prefixes`, which have no gaps."""
    backend, width = model.signed_backend, len(model.alphabet)
    start, metric = model.model.initial[None], _metric(model)
    vectors = start
    if prefixes:
        vectors = np.vstack([start, backend.states_at(prefixes, prefixes.end_positions)])
    roots, room = len(vectors), _PRODUCTS / (metric.shape[1] + 8)
    most = int(min(_MOST_STATES, np.sqrt(room / (width + 1)), max(room / roots, 1000)))
    # The candidates are the roots, and then the arcs of each state in turn.
    points, rows = _directions(vectors, metric), np.zeros((0, width + 1))
    targets, distances = np.zeros(roots, np.int64), np.full(roots, np.inf)
    states, chosen = points[:0], np.zeros(1, np.int64)
    while len(chosen):
        _assign_nearest(points, points[chosen], len(states), targets, distances)
        states = np.vstack([states, points[chosen]])
        rows = np.vstack([rows, backend.rows_from(vectors[chosen])])
        moved = np.empty((len(chosen) * width, vectors.shape[1]))
        for symbol in range(width):
            moved[symbol::width] = backend.moved(vectors[chosen], symbol)
        vectors = np.vstack([vectors, moved])
        points = np.vstack([points, _directions(moved, metric)])
        targets = np.append(targets, np.zeros(len(moved), np.int64))
        distances, new = np.append(distances, np.full(len(moved), np.inf)), len(points) - len(moved)
        _assign_nearest(points[new:], states, 0, targets[new:], distances[new:])
        errors = _flows(rows[:, :width], targets, roots) * np.sqrt(distances.clip(0))
        count = min(int(_GROWTH * len(states)) + 2, most - len(states))
        chosen = np.argsort(-errors)[: count * int(errors.sum() > _SMALL_ERROR)]
        chosen = chosen[distances[chosen] > _SAME]
        chosen = chosen[np.unique(points[chosen].round(9), axis=0, return_index=True)[1]]
    size = len(states)
    sources, symbols = np.indices((size, width)).reshape(2, -1)
    arcs = Arcs(sources, symbols, targets[roots:], rows[:, :width].ravel())
    family, final = (PFA, rows[:, width].copy()) if model.stops else (Process, np.ones(size))
    operators = Sparse(NONNEGATIVE, width, size, arcs)
    initial = np.eye(1, size)[0]
    return family.from_operators(model.alphabet, initial, operators, final), targets[1:roots]


def _metric(model: Clipped) -> Floats:
    """Coordinates in which forward vectors are near if they weigh the next few symbols alike."""
    matrices = model.model.operators.dense()
    factor = later = _compressed(model.table[:, : len(model.alphabet) + model.stops])
    for _ in range(_HORIZON):
        later = _compressed(np.hstack([0 * later, *(matrices @ later)]))
        factor = _compressed(np.hstack([factor, later]))
    return factor


def _compressed(columns: Floats) -> Floats:
    """No more columns than rows, which give any row a multiple of the same length."""
    return np.asarray(np.linalg.qr(columns.T / (np.abs(columns).max(initial=0) or 1), mode="r")).T


def _directions(vectors: Floats, metric: Floats) -> Floats:
    """Unit vectors, since clipping ignores scale. A last coordinate marks the zero vector."""
    points = vectors @ metric
    points = np.column_stack([points, ~points.any(axis=1)])
    points /= np.abs(points).max(axis=1, keepdims=True)
    return np.asarray(points / np.linalg.norm(points, axis=1, keepdims=True))


def _assign_nearest(
    points: Floats, states: Floats, first: int, targets: Indices, distances: Floats
) -> None:
    """Lead each point to one of `states`, which are numbered from `first`, if that is nearer."""
    batch = _BATCH_CELLS // len(states) + 1
    for start in range(0, len(points), batch):
        some = slice(start, start + batch)
        cosines = points[some] @ states.T
        best = np.abs(cosines, out=cosines).argmax(axis=1)
        found = 1 - cosines[np.arange(len(best)), best]
        targets[some] = np.where(found < distances[some], best + first, targets[some])
        distances[some] = np.minimum(found, distances[some])


def _flows(rows: Floats, targets: Indices, roots: int) -> Floats:
    """How often each candidate is met, in the first symbols after an even choice of root."""
    shares = np.full(roots, 1 / roots)
    visits = now = np.bincount(targets[:roots], shares, len(rows))
    for _ in range(_STEPS):
        now = np.bincount(targets[roots:], (now[:, None] * rows).ravel(), len(rows))
        visits = visits + now
    return np.append(shares, visits[:, None] * rows)
