"""A stochastic model close to a signed automaton, after Gybels, Denis and Habrard (2014).

The automaton is rewritten on a basis of its own residuals (what can follow a prefix), chosen so
that the other residuals are as nearly as possible mixtures of them. Where the original method then
takes absolute values, each weight here comes from non-negative least squares. The result is exact
when the chosen residuals' cone holds all the others, as for a deterministic model. A factored model
keeps its states, and its negative weights are dropped. Distillation then improves either result.
Costs the alphabet times the states cubed.
"""

from typing import Any, overload

import numpy as np
from scipy.optimize import nnls

from automata.algebra.constructions.distribution import clip
from automata.algebra.signs import is_signed
from automata.arrays import Floats, Indices
from automata.errors import InvalidModel
from automata.limits import check_cells
from automata.models.clipped import Clipped
from automata.models.fma import FMA
from automata.models.ma import MA, AnyModel, parts_of
from automata.models.stochastic import PFA, Process, StoppingHMM
from automata.semirings.floats import REAL, NonNegative, Real
from automata.settings import check_integer, check_number
from learning.estimation.blas import one_blas_thread
from learning.estimation.parameters import Parameters
from learning.moments.distillation import distilled, towards_uniform
from learning.moments.nonnegative import combinations, extreme_rows
from learning.moments.normalising import damped_backward_weights, normalised
from learning.moments.signed import state_weights

_SMOOTHING = 1e-3
_BEAM_WIDTH = 256
_BEAM_DEPTH = 8
_MOST_SWAPS = 10
_WEIGHT_POWERS = (0.15, 0.35)  # of a prefix's probability, by which its residual is weighted


@overload
def to_pfa_approximately(
    model: FMA[Any], n_states: None = None, *, smoothing: float = ...
) -> StoppingHMM[NonNegative]: ...
@overload
def to_pfa_approximately(
    model: AnyModel | Clipped, n_states: int | None = None, *, smoothing: float = ...
) -> PFA[NonNegative]: ...
def to_pfa_approximately(
    model: AnyModel | Clipped, n_states: int | None = None, *, smoothing: float = _SMOOTHING
) -> PFA[NonNegative]:
    """A `PFA` close to any automaton with real weights, even a signed or divergent one.

    Args:
        model: The automaton. An `FMA` that keeps its size gives a `StoppingHMM`.
        n_states: The size of the result; that of `model` by default. More can fit better.
        smoothing: The chance, at each step, of an outcome drawn evenly. It makes every weight
            positive, so that EM can move them all.
    """
    real, size = _checked(model, n_states, smoothing)
    signed, given = is_signed(parts_of(real)), Parameters.from_model(real)
    with one_blas_thread():
        if given.factored and size == real.n_states:
            found = factored_start(given, signed=signed)
        else:
            found = _dense_start(given, size, signed=signed)
        if signed or size != real.n_states:
            found = distilled(clip(real), found, smoothing)
    return towards_uniform(found, smoothing).model(real.alphabet)


def to_process_approximately(
    model: AnyModel | Clipped, n_states: int | None = None, *, smoothing: float = _SMOOTHING
) -> Process[NonNegative]:
    """A `Process` close to an observable operator model. See `to_pfa_approximately`."""
    real, size = _checked(model, n_states, smoothing)
    if not real.alphabet:
        raise InvalidModel("a process needs at least one label")
    with one_blas_thread():
        linear = Parameters.dense(real.initial, real.operators.dense(), np.zeros(real.n_states))
        total, visits = linear.moves.sum(axis=0), [real.initial]
        for _ in range(_BEAM_WIDTH):
            following = visits[-1] @ total
            visits.append(following / (float(following @ real.final) or np.inf))
        linear = _on_residuals(linear, np.sum(visits, axis=0), real.final, size, stops=False)
        outcomes = np.append(np.full(len(real.alphabet), 1 / len(real.alphabet)), 0)
        found = normalised(linear, np.ones(size), outcomes, smoothing)
    return Process.from_operators(real.alphabet, found.initial, found.storage(), np.ones(size))


def _checked(
    model: AnyModel | Clipped, n_states: int | None, smoothing: float
) -> tuple[MA[Real], int]:
    check_integer("n_states", n_states, minimum=1, optional=True)
    check_number("smoothing", smoothing, maximum=1)
    automaton = model.model if isinstance(model, Clipped) else model
    if not parts_of(automaton).initial.any():
        raise InvalidModel(
            "the model gives every word weight zero, so no distribution is close to it"
        )
    size = n_states or automaton.n_states
    check_cells((len(automaton.alphabet), size, size), "the projected matrices", copies=8)
    return automaton.over(REAL), size


def _on_residuals(
    model: Parameters, before: Floats, after: Floats, size: int, *, stops: bool
) -> Parameters:
    """A non-negative automaton whose states are `size` residuals, each of total weight one."""
    initial, final, matrices, _ = model
    sign = -1 if initial @ after < 0 else 1
    initial, before = sign * initial, before * (-1 if before @ after < 0 else 1)
    pasts, chances = _likely(np.stack([initial, before]), matrices, after)
    endings = np.stack([after, final] if stops else [after])
    futures, shares = _likely(endings, matrices.transpose(0, 2, 1), before)
    if not (len(pasts) and len(futures)):
        return Parameters.dense(
            np.zeros(size), np.zeros((len(matrices), size, size)), np.zeros(size)
        )
    # Residuals are compared by the chi-squared distance between what they say of likely futures.
    metric = np.linalg.qr(futures * np.sqrt(shares)[:, None]).R.T
    points = pasts @ metric
    states = pasts[_anchors(points, chances, size)]
    arrivals = np.vstack([initial, *(states @ matrices)])
    shares = combinations(arrivals @ metric, states @ metric, 1e-8, 2000)
    return Parameters.dense(
        shares[0], shares[1:].reshape(-1, size, size), np.maximum(states @ final, 0)
    )


def _anchors(points: Floats, chances: Floats, size: int) -> Indices:
    """`size` of the points, whose cone the likely others lie close to."""
    weighted = points * np.sqrt(chances)[:, None]

    def misfits(chosen: Indices) -> tuple[Floats, Floats]:
        shares = combinations(weighted, points[chosen], 1e-5, 300)
        return np.square(weighted - shares @ points[chosen]).sum(axis=1), shares

    # A rare prefix is extreme partly by the model's own error, so it has to be more so to count.
    choices = (extreme_rows(points * chances[:, None] ** power, size) for power in _WEIGHT_POWERS)
    chosen = min(choices, key=lambda choice: misfits(choice)[0].sum())
    distances = misfits(chosen)[0]
    tried = np.zeros(len(points), np.bool_)
    for _ in range(_MOST_SWAPS):
        if distances.sum() <= 1e-9 * np.vdot(weighted, weighted):
            break
        newcomer = int(np.where(tried, -1, distances).argmax())
        tried[newcomer], wider = True, np.append(chosen, newcomer)
        shares, anchors = misfits(wider)[1], points[wider]
        # The anchor to drop is the one that the others' cone can best replace.
        others = [np.delete(anchors, own, axis=0) for own in range(size + 1)]
        gaps = [
            nnls(rest.T, anchor, maxiter=100 * size)[1] ** 2
            for rest, anchor in zip(others, anchors, strict=True)
        ]
        swapped = np.delete(wider, (np.square(shares).sum(axis=0) * gaps)[:-1].argmin())
        if (new := misfits(swapped)[0]).sum() < distances.sum():
            chosen, distances = swapped, new
    return chosen


def _likely(vectors: Floats, matrices: Floats, probe: Floats) -> tuple[Floats, Floats]:
    """The heaviest products of `vectors` with words' matrices, normalised; and their weights.

    A vector's weight is its product with `probe`.
    """
    onward, found, weights = matrices @ probe, [], []
    weight = vectors @ probe
    for _ in range(_BEAM_DEPTH):
        kept = weight > 1e-12 * weight.max(initial=0)
        vectors, weight = vectors[kept], weight[kept]
        found.append(vectors / weight[:, None])
        weights.append(weight)
        # A signed model can make an extension outweigh its own prefix, which is an artefact.
        extended = vectors @ onward.T
        extended[extended > 1.1 * weight[:, None]] = 0
        best = np.argsort(-extended, axis=None, kind="stable")[: max(_BEAM_WIDTH, 4 * len(probe))]
        rows, symbols = np.divmod(best, max(1, len(matrices)))
        moved = [vectors[row] @ matrices[symbol] for row, symbol in zip(rows, symbols, strict=True)]
        vectors, weight = np.reshape(moved, (len(best), len(probe))), extended[rows, symbols]
    return np.vstack(found), np.concatenate(weights)


def _dense_start(model: Parameters, size: int, *, signed: bool) -> Parameters:
    model = Parameters.dense(model.initial, model.storage(REAL).dense(), model.final)
    if signed or size != model.n_states:
        model, backward = (
            _on_residuals(model, *state_weights(model), size, stops=True),
            np.ones(size),
        )
    else:
        backward = damped_backward_weights(model.moves.sum(axis=0), model.final)
    n_outcomes = len(model.moves) + 1
    return normalised(model, backward, np.full(n_outcomes, 1 / n_outcomes), 0)


def factored_start(model: Parameters, *, signed: bool) -> Parameters:
    """The probabilities that are left when a factored model loses its negative weights."""
    total = model.emissions.sum(axis=0)[:, None] * model.moves
    if signed:
        backward = state_weights(Parameters.dense(model.initial, total[None], model.final))[1]
    else:
        backward = damped_backward_weights(total, model.final)
    initial, moves, signs = model.initial * backward, model.moves * backward, np.sign(backward)
    leaving = moves.sum(axis=1)
    pushed = (
        initial * np.sign(initial.sum()),
        model.final * signs,
        moves * np.sign(leaving)[:, None],
        model.emissions * leaving * signs,
    )
    kept = Parameters(*(np.maximum(part, 0) for part in pushed))
    return kept.normalised(towards_uniform(kept, 1))
