"""A distribution over words from any model whose weights stand for real numbers.

Non-negative weights are renormalised, which keeps all ratios. Signed weights are clipped one
next-symbol distribution at a time, because whether a signed series is ever negative is undecidable.
A floor is added only if likely prefixes show negative shares. Costs one linear solve.
"""

from typing import Any

import numpy as np

from automata.algebra.properties import never_stops, weighs_outputs
from automata.algebra.signs import is_signed
from automata.arrays import Floats
from automata.engine.backends.base import LEAST_FLOOR
from automata.errors import Argument, Divergent, InvalidModel, InvalidSetting, SemiringError
from automata.models.clipped import Clipped
from automata.models.distribution import Distribution
from automata.models.ma import MA, AnyModel, Summing, model_of, named_like
from automata.models.parts import Parts
from automata.models.stochastic import TOLERANCE, Process
from automata.semirings.base import Ordered
from automata.semirings.floats import NONNEGATIVE, REAL, Real
from automata.settings import check_number
from automata.storage.dense import Dense

DEFAULT_FLOOR = 1e-6

_WALKS = _STEPS = 16  # in the search for negative shares
_MORE_WALKS = 2048


def distribution(
    model: Summing | Distribution,
    *,
    stopping: bool | None = None,
    floor: float | None = None,
) -> Distribution:
    """Something that scores, predicts and samples as `model` weighs.

    A model that is already a distribution is returned as it is. One with no negative weight
    becomes a `PFA` (or a `Process`), and any other is clipped: see `clip`. A transducer, in any
    basis, is refused.

    Args:
        model: Any model over the reals, the rationals, the naturals or logs.
        stopping: False for a distribution over each length. True by default, unless the model
            is a process, in any basis.
        floor: See `clip`. By default it is 1e-6 if likely prefixes have negative shares. Otherwise
            it is 1e-300, so a distribution that is written with signed weights keeps its scores.
    """
    if isinstance(model, Distribution):
        if stopping not in (None, model.stops):
            kind = "whole words" if model.stops else "each length"
            raise InvalidSetting(
                Argument("stopping", str(stopping)), f" does not fit a distribution over {kind}"
            )
        return model
    if not isinstance(model, MA):
        hint = "; pass fit.model" if hasattr(model, "model") else ""
        raise InvalidModel(f"expected a model, not {type(model).__name__}{hint}")
    if not isinstance(model.semiring, Ordered):
        return distribution(_real(model), stopping=stopping, floor=floor)
    if weighs_outputs(model):
        raise InvalidModel(
            "the model is a transducer: a word's weight is the probability of its outputs given "
            "its inputs, and the inputs have no distribution. Use the weights as they are "
            "(model.weights, or score --raw), or the model's own log_prob, next_output and respond"
        )
    signed = is_signed(model.parts)
    stops = not never_stops(model) if stopping is None else stopping
    if not signed:
        if stops or stopping is None:
            from automata.algebra.totals.renormalisation import renormalise

            try:  # only divergence tells a process from a model whose exits are rare
                return renormalise(model)
            except Divergent:
                if stops:
                    raise
        if process := _as_process(_real(model).trim()):
            return named_like(model, process)
    if floor is not None:
        return clip(model, stopping=stops, floor=floor)
    bare = clip(model, stopping=stops, floor=LEAST_FLOOR)
    if _has_no_total(bare) or _shows_negative_shares(bare):
        return Clipped(bare.model, bare.table, DEFAULT_FLOOR, stops=stops)
    return bare


def clip(model: Summing, *, stopping: bool = True, floor: float = DEFAULT_FLOOR) -> Clipped:
    """The distribution that raises each next-symbol share of `model` to at least `floor`.

    Where some shares are negative, their size shows how far off the model is there, so the floor
    rises to twice their sum, spread over all outcomes. The shares are then renormalised. No word
    is impossible, whatever the weights.
    """
    check_number("floor", floor, maximum=1, exclusive=True)
    model = model_of(model)
    real = _real(model)
    if not (stopping or real.alphabet):
        raise InvalidModel("a process needs at least one label")
    whole = real.operators.as_arrays() or Dense(REAL, real.operators.dense())
    if whole is not real.operators:
        real = MA.from_operators(real.alphabet, real.initial, whole, real.final)
        real = real.with_states(model.names)
    backward = _backward_weights(real) if stopping else real.final
    leaving = real.operators.ahead(backward)
    return Clipped(real, np.vstack([leaving, real.final]).T.copy(), floor, stops=stopping)


def is_unclipped(model: Clipped) -> bool:
    """Whether the model has no floor, and a longer search finds no negative share to clip."""
    return model.floor <= LEAST_FLOOR and not _shows_negative_shares(model, _MORE_WALKS)


def with_positive_total(model: Clipped) -> Parts:
    """The signed automaton, negated if its total is negative, which clipping ignores."""
    parts = model.model.parts
    return parts.times(np.sign(parts.initial @ model.table[:, : len(model.outcomes)].sum(axis=1)))


def _has_no_total(clipped: Clipped) -> bool:
    """Whether the weights of all words cancel out, so that their shares are rounding error."""
    initial, backward = clipped.model.initial, clipped.table.sum(axis=1)
    with np.errstate(over="ignore", invalid="ignore"):
        terms = np.abs(initial).max(initial=0) * np.abs(backward).max(initial=0)
        return not abs(initial @ backward) > TOLERANCE * min(terms, 1)


def _shows_negative_shares(clipped: Clipped, walks: int = _WALKS) -> bool:
    """Whether a few random walks meet a share that is negative by more than rounding.

    They follow the model's own shares, since after a rare symbol rounding error is magnified.
    """
    model, random = clipped.model, np.random.default_rng(0)
    n_symbols, states = len(model.alphabet), np.tile(model.initial, (walks, 1))
    for _ in range(_STEPS):
        with np.errstate(all="ignore"):
            weights = states @ clipped.table[:, : n_symbols + clipped.stops]
            totals = weights.sum(axis=1, keepdims=True)
            shares, states = weights / totals, states / totals
            if not (shares > -TOLERANCE).all():
                return True
            drawn = (shares.cumsum(axis=1)[:, :-1] <= random.random((walks, 1))).sum(axis=1)
            for symbol in set(drawn.tolist()) - {n_symbols}:
                states[drawn == symbol] = model.operators.step(states[drawn == symbol], symbol)
        states[drawn == n_symbols] = model.initial
    return False


def _real(model: AnyModel) -> MA[Real]:
    if model.semiring.selective or not model.semiring.numeric:
        raise SemiringError(f"weights in {model.semiring} do not add up as probabilities do")
    return model.over(REAL)


def _backward_weights(model: MA[Real]) -> Floats:
    """The solution of z = final + A z. A learnt series often diverges slightly; z serves anyway."""
    system = np.eye(model.n_states) - model.operators.summed().matrix(0)
    try:
        return np.asarray(np.linalg.solve(system, model.final), np.float64)
    except np.linalg.LinAlgError:
        return np.asarray(np.linalg.lstsq(system, model.final)[0], np.float64)


def _as_process(model: MA[Real]) -> "Process[Any] | None":
    """The process, if the total weight of every state grows by one factor with each symbol."""
    final = model.final
    if not (len(final) and final.all()):
        return None
    growth = model.operators.outflow(final) / final
    if not growth.min() > growth.max() * (1 - TOLERANCE):
        return None
    operators = model.over(NONNEGATIVE).operators.scaled(1 / (growth * final), final)
    initial = model.initial * final
    return Process.from_operators(
        model.alphabet, initial / initial.sum(), operators, np.ones(len(final))
    )
