"""Minimisation in floating point: lumping, then projections on invariant subspaces.

A projection is kept if its backward error is within the tolerance and `ZeroTest` finds no word
on which it differs from the model. Each costs O(k n^3) for k labels and n states.
"""

from collections.abc import Iterator

import numpy as np

from automata.algebra.equivalence.floating.arnoldi import ROUNDING, matrix_norms, norm
from automata.algebra.equivalence.floating.balancing import balanced, evenly_reached
from automata.algebra.equivalence.floating.error_bounds import ModelPair
from automata.algebra.equivalence.floating.invariant_subspaces import (
    MIN_TOLERANCE,
    echelon,
    invariant_subspaces,
)
from automata.algebra.equivalence.floating.lumping import can_list, lumped_model
from automata.algebra.equivalence.floating.zero_test import ZeroTest
from automata.algebra.equivalence.span import successors
from automata.algebra.equivalence.summands import collected
from automata.arrays import Weights
from automata.models.parts import Parts
from automata.models.unpairing import unpaired_parts
from automata.semirings.floats import REAL
from automata.storage.dense import Dense

_SHORT_BITS = 16
_ODD_DENOMINATOR = 9 * 25 * 7  # of the fractions that people write


def float_minimal(model: Parts, tolerance: float) -> Parts:
    """The smallest model found with the series of one over `REAL` or the complex numbers."""
    best, unsigned = model.trimmed(), False
    if model.semiring.arithmetic:
        best = collected(best)
        best = lumped_model(best, ROUNDING) if can_list(best) else best
        # With no sign in the matrices nothing has cancelled, so no weight is taken for an error.
        unsigned = not model.operators.has_negative()

    def keeps_series(smaller: Parts) -> bool:
        series = (
            [own] if own.semiring.arithmetic else unpaired_parts(own) for own in (model, smaller)
        )
        parts = zip(*series, strict=True)
        pairs = (ModelPair(left, right, tolerance, exact_right=True) for left, right in parts)
        return all(ZeroTest(pair).counterexample() is None for pair in pairs)

    current = balanced(
        best if unsigned or len(best.initial) < len(model.trimmed().initial) else model
    )
    backwards, idle = False, 0
    while idle < 2 and len(current.initial):
        found = _projections(current.transposed() if backwards else current, tolerance, unsigned)
        candidates = (each.transposed() if backwards else each for each in found)
        smaller = next(filter(keeps_series, candidates), None)
        current, idle = (current, idle + 1) if smaller is None else (smaller, 1)
        backwards = not backwards
    return current if len(current.initial) < len(best.initial) else best


def _projections(model: Parts, tolerance: float, unsigned: bool) -> Iterator[Parts]:
    """The model on subspaces that hold the rows of all words, smallest first."""
    scaled, scales = evenly_reached(model.trimmed()) if unsigned else (model, None)
    sizes, negligible = matrix_norms(scaled), max(tolerance, MIN_TOLERANCE)
    for basis in invariant_subspaces(scaled, sizes, tolerance):
        if not unsigned and norm(basis @ scaled.final) <= negligible * norm(scaled.final):
            yield model.restricted(np.zeros(len(model.initial), np.bool_))
        rows, pivots = echelon(basis)
        matrices, final = successors(rows, scaled.operators)[:, :, pivots], rows @ scaled.final
        moduli = scaled.mapped(REAL, np.abs)
        _drop_cancelled(matrices, successors(np.abs(rows), moduli.operators)[:, :, pivots])
        _drop_cancelled(final, np.abs(rows) @ moduli.final)
        matrices, final = _snapped(matrices), _snapped(final)
        if not unsigned:  # nothing would show afterwards that such a matrix is only rounding error
            matrices[np.abs(matrices).max(axis=(1, 2), initial=0) <= ROUNDING * sizes] = 0
        smaller = Parts(
            model.alphabet, scaled.initial[pivots], Dense(model.semiring, matrices), final
        )
        yield smaller if scales is None else smaller.rescaled(1 / scales[pivots]).trimmed()


def _drop_cancelled(sums: Weights, moduli: Weights) -> None:
    """Make zero, in place, the sums whose terms cancel but for rounding."""
    sums[np.abs(sums) <= ROUNDING * moduli] = 0


def _snapped(weights: Weights) -> Weights:
    """Weights within rounding of a short fraction become it, so that they cancel exactly."""
    units = np.ldexp(1.0, np.maximum(np.frexp(np.abs(weights))[1] - _SHORT_BITS, -1000))
    short = np.round(weights / units * _ODD_DENOMINATOR) / _ODD_DENOMINATOR * units
    return np.where(np.abs(short - weights) <= ROUNDING * np.abs(weights), short, weights)
