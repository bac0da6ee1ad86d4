"""The l2 distance between series, and approximation by truncating singular values.

The singular value automaton is due to Balle, Panangaden and Precup. Defined for square-summable
series; computed in floats, from Gramians, on dense matrices.
"""

from contextlib import suppress
from typing import NamedTuple

import numpy as np

from automata.algebra.equivalence.decision import equivalent
from automata.algebra.equivalence.floating.arnoldi import ROUNDING, norm
from automata.algebra.equivalence.floating.balancing import balanced
from automata.algebra.equivalence.minimisation import minimal
from automata.algebra.queries.gramians import check_square_summable, gramian_root
from automata.algebra.signs import is_signed
from automata.arrays import Floats
from automata.errors import Divergent, Undecided
from automata.limits import check_limit
from automata.models.ma import MA, AnyModel, K, parts_of
from automata.models.operations import over
from automata.models.parts import Parts, aligned, direct_sum
from automata.semirings.floats import REAL, Real
from automata.settings import check_integer
from automata.storage.dense import Dense

MAX_STATES = 2_000
MAX_WEIGHTS = 50_000_000
_CANCELLATION = 1e-3  # a distance under this share of the norms has lost digits


class Reduction(NamedTuple):
    """The answer of `reduce`.

    Attributes:
        model: The smaller model, over `REAL`. It may give a word a negative weight.
        error: Its l2 distance from the original.
        singular_values: Those of the original's infinite Hankel matrix, largest first.
    """

    model: MA[Real]
    error: float
    singular_values: Floats


def distance(left: MA[K], right: MA[K]) -> float:
    """The square root of the sum, over all words, of the squared difference of their weights.

    Both are converted to `REAL`, though a type checker asks for one semiring, as in every other
    call on two models. Raises `Divergent` if either is not square-summable.
    """
    return _distance(_summable(left), _summable(right))


def reduce(model: AnyModel, n_states: int) -> Reduction:
    """Keep the `n_states` most important states of the singular value automaton.

    That is the minimal automaton whose states are the singular directions of the Hankel matrix.
    If the series has a lower rank, the result has that many states and is equivalent.
    """
    check_integer("n_states", n_states, minimum=0)
    whole = _summable(model)
    alphabet, initial, operators, final = whole
    matrices, start, stop = operators.dense(), norm(initial) or 1, norm(final) or 1
    before = gramian_root(matrices.transpose(0, 2, 1), initial / start, refined=True)
    after = gramian_root(matrices, final / stop, refined=True)
    left, values, right = np.linalg.svd(before.T @ after)
    rank = int(np.sum(values > ROUNDING * norm(before) * norm(after)))
    rank = min(rank, len(minimal(whole).initial))
    size = min(n_states, rank)
    roots = np.sqrt(values[:size])
    into, out_of = after @ right[:size].T / roots, (before @ left[:, :size] / roots).T
    shift = np.sqrt(stop) / np.sqrt(start)
    smaller = Parts(
        alphabet,
        initial @ into * shift,
        Dense(REAL, out_of @ matrices @ into),
        out_of @ final / shift,
    )
    reduced: MA[Real] = MA.from_operators(*smaller)
    return Reduction(reduced, _distance(whole, _summable(reduced)), values[:rank] * start * stop)


def _summable(model: AnyModel) -> Parts:
    """The model over `REAL`, dense, in a form whose Gramians exist."""
    useful = parts_of(model).trimmed()
    check_limit(len(useful.initial), MAX_STATES, "states in an l2 computation")
    weights = len(useful.alphabet) * len(useful.initial) ** 2
    check_limit(weights, MAX_WEIGHTS, "labels times states squared in an l2 computation")
    try:
        return _checked(useful)
    except Divergent:
        if not is_signed(useful):
            raise
    return _checked(minimal(useful))


def _checked(model: Parts) -> Parts:
    real = over(model, REAL, None, None)
    real = balanced(real._replace(operators=Dense(REAL, real.operators.dense())).trimmed())
    check_square_summable(real.operators.dense())
    return real


def _distance(left: Parts, right: Parts) -> float:
    # Each model's scale goes into its initial weights, so that squares neither overflow nor vanish.
    left, right = (
        model._replace(initial=model.initial * scale, final=model.final / scale)
        for model in aligned(left, right)
        for scale in [norm(model.final) or 1]
    )
    both = direct_sum([left, right._replace(initial=-right.initial)])
    matrices = both.operators.dense()
    root = gramian_root(matrices, both.final, refined=False)
    if norm(both.initial @ root) < _CANCELLATION * norm(both.initial) * norm(root):
        with suppress(Undecided):
            if equivalent(MA.from_operators(*left), MA.from_operators(*right), tolerance=ROUNDING):
                return 0.0
        root = gramian_root(matrices, both.final, refined=True)
    return norm(both.initial @ root)
