"""Interpolated smoothing of a context tree, and the choice of its coefficients.

In a context, an event keeps a mass that is linear in its features. The context's back-off mass is
linear in their sums, plus a constant:

    P(outcome | context) = (kept(outcome) + backoff * P(outcome | parent)) / (all kept + backoff).

Modified Kneser-Ney (Chen and Goodman, 1998) is one setting of the coefficients. They are held in a
*table* indexed [depth, kind of context, coefficient], and tuned to the leave-one-out likelihood by
L-BFGS; an evaluation costs one step a row.
"""

import math

import numpy as np

from automata.arrays import Floats
from automata.engine.simd.jit import inlined, kernel, lean_kernel
from learning.deterministic.contexts import ContextEvents, Contexts
from learning.deterministic.leave_one_out import (
    N_FEATURES,
    N_KINDS,
    EventCounts,
    FeatureRows,
    add_features,
    kind_of,
)

_CONSTANT = 2 * N_FEATURES
# Where tuning starts: what each feature keeps, what each gives to the back-off, and the constant.
_START = np.array([0.3, 0.7, 0.8, 1, 0.1, 0.7, 0.3, 0.2, 0.02, 0.01, 0.5])
_BANDS = np.array([1, 2, 3, 4, 5, 6, 7, 9, 12, 16, 24, 36])  # depths that share coefficients
_PRIOR_PRECISION = 3.0
_MOST_LOG_CHANGE = 14.0  # of a coefficient
_MOST_EVALUATIONS = 60
_TINY = 1e-300


def kneser_ney(order: int, discount: float) -> Floats:
    """The table of plain interpolated Kneser-Ney."""
    row = np.zeros(len(_START))
    row[:4], row[0], row[N_FEATURES] = 1, 1 - discount, discount
    return np.tile(row, (order, N_KINDS, 1))


def tuned(rows: FeatureRows, weights: Floats, uniform: float, order: int) -> Floats:
    """The table under which `rows` are most probable, with a prior centred on Kneser-Ney.

    The log of a coefficient is a sum of effects: one shared, one for the kind of context, one for
    each band of depth so far, and one for the pair. So rare contexts borrow from common ones.
    """
    from scipy.optimize import minimize

    from learning.estimation.blas import one_blas_thread

    bands = np.searchsorted(_BANDS, np.arange(order), side="right")
    shape = (bands[-1] + 2, N_KINDS + 1, len(_START))
    # Effects that many rows bear on take smaller steps, which evens out the curvature.
    support = np.zeros((order, N_KINDS, 1))
    lengths = np.diff(rows.starts)
    depths = np.arange(len(rows.kinds)) - np.repeat(rows.starts[:-1], lengths)
    np.add.at(support[:, :, 0], (depths, rows.kinds), np.repeat(weights, lengths))

    def gathered(cells: Floats) -> Floats:
        effects = np.zeros((*shape[:2], cells.shape[2]))
        np.add.at(effects[1:, 1:], bands, cells)
        effects[0] = effects[1:].sum(axis=0)
        effects[:, 0] = effects[:, 1:].sum(axis=1)
        return effects

    steps = 1 / np.sqrt(_PRIOR_PRECISION + 0.003 * gathered(support))

    def logs_of(effects: Floats) -> Floats:
        summed = effects[1:, 1:] + effects[:1, 1:] + effects[1:, :1] + effects[:1, :1]
        return np.asarray(
            np.log(_START) + np.clip(summed[bands], -_MOST_LOG_CHANGE, _MOST_LOG_CHANGE)
        )

    def objective(point: Floats) -> tuple[float, Floats]:
        effects = point.reshape(shape) * steps
        table = np.exp(logs_of(effects))
        gradients = np.zeros_like(table)
        gain = _differentiate(rows, weights, table, uniform, np.empty((order, 3)), gradients)
        gradient = (_PRIOR_PRECISION * effects - gathered(gradients * table)) * steps
        return _PRIOR_PRECISION * float((effects**2).sum()) / 2 - gain, gradient.ravel()

    with one_blas_thread():
        result = minimize(
            objective,
            np.zeros(math.prod(shape)),
            jac=True,
            method="L-BFGS-B",
            options={"maxfun": _MOST_EVALUATIONS, "ftol": 3e-6},
        )
    return np.exp(logs_of(result.x.reshape(shape) * steps))


def log_probs(rows: FeatureRows, table: Floats, uniform: float) -> Floats:
    """The log-probability of each position, from those of its contexts that are within `table`."""
    probabilities = np.empty(len(rows.starts) - 1)
    _score(rows, table, uniform, probabilities)
    return np.log(probabilities)


@inlined
def _dot(left: Floats, left_start: int, right: Floats, right_start: int) -> float:
    total = 0.0
    for feature in range(N_FEATURES):
        total += left[left_start + feature] * right[right_start + feature]
    return total


@inlined
def _shares(coefficients: Floats, row: Floats) -> tuple[float, float, float]:
    """The share that the event keeps, the back-off weight, and one over the whole mass."""
    backoff = _dot(coefficients, N_FEATURES, row, N_FEATURES) + coefficients[_CONSTANT]
    whole = _dot(coefficients, 0, row, N_FEATURES) + backoff
    if whole < _TINY:
        return 0.0, 1.0, 0.0
    scale = 1 / whole
    return _dot(coefficients, 0, row, 0) * scale, backoff * scale, scale


@lean_kernel
def _differentiate(
    rows: FeatureRows,
    weights: Floats,
    table: Floats,
    uniform: float,
    trail: Floats,
    gradients: Floats,
) -> float:
    """The weighted log-likelihood of the rows. Its derivatives are added to `gradients`."""
    gain = 0.0
    for position in range(len(weights)):
        first = rows.starts[position]
        levels, probability = rows.starts[position + 1] - first, uniform
        for depth in range(levels):
            kind, row = rows.kinds[first + depth], rows.features[first + depth]
            kept, backoff, scale = _shares(table[depth, kind], row)
            trail[depth, 0], trail[depth, 1], trail[depth, 2] = probability, backoff, scale
            probability = max(kept + backoff * probability, _TINY)
        gain += weights[position] * math.log(probability)
        derivative = weights[position] / max(probability, 1e-200)
        for depth in range(levels - 1, -1, -1):
            row, cell = rows.features[first + depth], gradients[depth, rows.kinds[first + depth]]
            below, factor = trail[depth, 0], derivative * trail[depth, 2]
            rise, fall = factor * (below - probability), factor * probability
            for feature in range(N_FEATURES):
                cell[feature] += factor * row[feature] - fall * row[N_FEATURES + feature]
                cell[N_FEATURES + feature] += rise * row[N_FEATURES + feature]
            cell[_CONSTANT] += rise
            probability, derivative = below, derivative * trail[depth, 1]
    return gain


@lean_kernel
def _score(rows: FeatureRows, table: Floats, uniform: float, probabilities: Floats) -> None:
    for position in range(len(probabilities)):
        first, probability = rows.starts[position], uniform
        for depth in range(min(rows.starts[position + 1] - first, len(table))):
            kind, row = rows.kinds[first + depth], rows.features[first + depth]
            kept, backoff, _ = _shares(table[depth, kind], row)
            probability = max(kept + backoff * probability, _TINY)
        probabilities[position] = probability


@kernel
def interpolate(
    contexts: Contexts, events: ContextEvents, tally: EventCounts, table: Floats, n_symbols: int
) -> tuple[Floats, Floats, Floats]:
    """The probability of each event; each context's back-off weight, and its chance to stop.

    Every context has at least one event.
    """
    size, row = len(contexts.parents), np.zeros(2 * N_FEATURES)
    probabilities, shares, stops = np.empty(len(events.counts)), np.empty(size), np.empty(size)
    uniform = 1 / (n_symbols + 1)
    for event, context in enumerate(events.contexts):
        for feature in range(N_FEATURES):
            row[feature], row[N_FEATURES + feature] = 0.0, tally.sums[context, feature]
        add_features(tally.counts[event], tally.continuations[event], 1.0, row)
        kind = kind_of(contexts.anchored, tally.sums, context)
        kept, backoff, _ = _shares(table[contexts.depths[context], kind], row)
        below = probabilities[events.parents[event]] if context else uniform
        probabilities[event] = max(kept + backoff * below, _TINY)
        if event == 0 or events.contexts[event - 1] != context:
            inherited = stops[contexts.parents[context]] if context else uniform
            shares[context], stops[context] = backoff, max(backoff * inherited, _TINY)
        if events.outcomes[event] == n_symbols:
            stops[context] = probabilities[event]
    return probabilities, shares, stops
