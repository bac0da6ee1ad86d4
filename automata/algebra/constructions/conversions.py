"""Move a model between classes without changing the weight of any word.

`to_ma` is free. `to_fma` reads each matrix once, and may multiply the states by the labels.
`to_pfa` costs a validation, or a linear solve when the weights have to be moved between states.
"""

import math
from contextlib import suppress

import numpy as np

from automata.algebra.signs import order_of
from automata.algebra.totals.renormalisation import pushed
from automata.arrays import Weights
from automata.errors import Divergent, InvalidModel
from automata.limits import check_cells
from automata.models.fma import FMA
from automata.models.ma import MA, K, named_like, working_parts
from automata.models.parts import Parts
from automata.models.stochastic import PFA, TOLERANCE, Process
from automata.semirings.base import AnySemiring, Ordered, P, Semifield
from automata.semirings.floats import EPSILON
from automata.storage.base import ArrayStorage, Storage
from automata.storage.factored import Factored


def to_ma(model: MA[K]) -> MA[K]:
    """The same automaton as a plain `MA`. A process's has final weight one in every state."""
    return MA.from_operators(*working_parts(model)).with_states(model.names)


def to_fma(model: MA[K]) -> FMA[K]:
    """An `FMA` with the same series.

    It has the same states if the matrices factor, which they do when each state's rows are
    multiples of one row. Otherwise it has a state for each pair of a state and a label.
    """
    parts = working_parts(model)
    factored = _factors(parts.operators)
    parts = _split_by_label(parts) if factored is None else parts._replace(operators=factored)
    return FMA.from_operators(*parts).with_states(None if factored is None else model.names)


def to_pfa(model: MA[P]) -> PFA[P]:
    """A `PFA` with the same series. Needs weights that are not negative and a total of one."""
    parts = working_parts(model)
    semiring = order_of(parts, "a PFA")
    if isinstance(model, Process):
        raise InvalidModel("the model is not stochastic over whole words: a process never stops")
    try:
        return PFA.from_operators(*parts).with_states(model.names)
    except InvalidModel as error:
        fault = str(error)
    # The series may still be a distribution, with its weight spread otherwise over the states.
    with suppress(InvalidModel, Divergent):
        stochastic, total = pushed(parts)
        number = (
            semiring.public_value(total)
            if semiring.exact
            else float(semiring.to_floats(np.array(total)))
        )
        if total == semiring.one or (isinstance(number, float) and abs(number - 1) <= TOLERANCE):
            return named_like(model, PFA.from_operators(*stochastic))
        fault = f"its total weight is {number}, which renormalise would divide by ({fault})"
    raise InvalidModel(f"the model is not stochastic: {fault}")


def _factors(operators: Storage) -> ArrayStorage | None:
    if (stored := operators.as_factored()) is not None:
        return stored
    semiring, size = operators.semiring, operators.n_states
    check_cells((operators.n_symbols + size, size), "the emissions and transitions", copies=4)
    emissions, transition = semiring.zeros((operators.n_symbols, size)), semiring.identity(size)
    settled = np.zeros(size, np.bool_)
    for symbol in range(operators.n_symbols):
        matrix = operators.matrix(symbol)
        states = np.flatnonzero(semiring.nonzero(matrix).any(axis=1))
        if not len(states):
            continue
        emissions[symbol, states], shapes = _split_rows(semiring, matrix[states])
        known = settled[states]
        if not _agree(semiring, shapes[known], transition[states[known]]):
            return None
        transition[states[~known]], settled[states] = shapes[~known], True
    return Factored(semiring, emissions, transition)


def _split_rows(semiring: AnySemiring, rows: Weights) -> tuple[Weights, Weights]:
    """Each row as a factor times a row that all its multiples share."""
    if not isinstance(semiring, Semifield):
        if semiring.rational and isinstance(semiring.one, int):
            factors = np.array([math.gcd(*row) for row in rows.tolist()], object)
            return factors, rows // factors[:, None]
        return semiring.full(len(rows), semiring.one), rows
    factors = rows[np.arange(len(rows)), semiring.nonzero(rows).argmax(axis=1)]
    if isinstance(semiring, Ordered) and not semiring.symbolic:
        # Dividing by the sum makes probabilities come out as probabilities.
        sums, negative = semiring.sum(rows, axis=1), semiring.negative(rows)
        one_sign = (negative == semiring.nonzero(rows)).all(axis=1) | ~negative.any(axis=1)
        factors = np.where(one_sign & semiring.nonzero(sums), sums, factors)
    return factors, semiring.divide(rows, factors[:, None])


def _agree(semiring: AnySemiring, left: Weights, right: Weights) -> bool:
    if semiring.exact or semiring.dtype is object:
        return bool(np.array_equal(left, right))
    slack = 64 * EPSILON
    return np.allclose(left, right, rtol=slack, atol=slack if semiring.logarithmic else 0)


def _split_by_label(model: Parts) -> Parts:
    """State (q, a) can emit only a, and moves as q does on a. One copy of q stops."""
    semiring, n_symbols, size = model.semiring, len(model.alphabet), len(model.initial)
    states = n_symbols * size
    check_cells((states, states), f"the transitions of an FMA of {states:,} states")
    transition = np.tile(model.operators.dense().reshape(states, size), n_symbols)
    emissions = np.repeat(semiring.identity(n_symbols), size, axis=1)
    final = np.concatenate([model.final, semiring.zeros(states - size)])
    operators = Factored(semiring, emissions, transition)
    return Parts(model.alphabet, np.tile(model.initial, n_symbols), operators, final)
