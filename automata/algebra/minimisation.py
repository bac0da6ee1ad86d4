"""The equivalent automaton with the fewest states (Schützenberger 1961).

Defined over fields. The span search runs forwards, then backwards: O(k n^3) operations for k
labels and n states. The number of states left is the rank of the Hankel matrix.
"""

import numpy as np

from automata.algebra.equivalence import TOLERANCE, differing_word
from automata.algebra.signs import field_of, without_naturals
from automata.algebra.summands import collected
from automata.models.ma import MA, parts_of
from automata.models.parts import Parts
from automata.semirings.base import AnySemiring, F
from automata.semirings.floats import LOG, NONNEGATIVE, REAL
from automata.settings import check_number

_MODAL_STATES = 1_500  # a dense eigenvalue problem


def minimise(model: MA[F], *, tolerance: float = TOLERANCE) -> MA[F]:
    """An equivalent `MA` with as few states as possible. Its weights may be negative.

    Exact over rationals; with symbols, minimal for generic values of them. Over `REAL` a state is
    dropped only if the result is `equivalent` within `tolerance`.
    """
    return MA.from_operators(*minimal(parts_of(model), tolerance))


def hankel_rank(model: MA[AnySemiring], *, tolerance: float = TOLERANCE) -> int:
    """The rank of the model's infinite Hankel matrix, in the field that its weights embed in."""
    parts = without_naturals(parts_of(model))
    if parts.semiring in (NONNEGATIVE, LOG):
        parts = model.over(REAL).parts
    return len(minimal(parts, tolerance).initial)


def minimal(model: Parts, tolerance: float = TOLERANCE) -> Parts:
    """`minimise` on parts."""
    check_number("tolerance", tolerance, maximum=1)
    field = field_of(model, "minimisation")
    model = model.trimmed()
    if not field.exact:
        return _float_minimal(model, tolerance)
    from automata.algebra.exact_span import lifted, restricted_to_rows

    reached = restricted_to_rows(lifted(model, field), field.working)
    smallest = restricted_to_rows(reached.transposed(), field.working).transposed()
    if len(smallest.initial) == len(model.initial):
        return model
    return smallest.mapped(field, field.lower)


def _float_minimal(model: Parts, tolerance: float) -> Parts:
    from automata.algebra.balancing import balanced
    from automata.algebra.float_span import ROUNDING

    def confirmed(start: Parts, threshold: float, *, by_modes: bool) -> Parts | None:
        while threshold >= ROUNDING / 100:
            smaller = _deflated(start, threshold, by_modes=by_modes)
            if len(smaller.initial) == len(start.initial):
                break
            if differing_word(level, smaller, tolerance, shortest=False) is None:
                return smaller
            threshold /= 100  # a small direction mattered, as it can in an ill-conditioned basis
        return None

    model = collected(model)
    # Results are held to the balanced form, since a badly scaled one would excuse any error.
    level, threshold = balanced(model), max(tolerance, ROUNDING)
    nothing = model.restricted(np.zeros(len(model.initial), np.bool_))
    if differing_word(level, nothing, tolerance, shortest=False) is None:
        return nothing
    smaller = confirmed(level, threshold, by_modes=False)
    if len((smaller or level).initial) <= _MODAL_STATES:
        smaller = confirmed(smaller or level, 100 * threshold, by_modes=True) or smaller
    return smaller or model


def _deflated(model: Parts, threshold: float, *, by_modes: bool) -> Parts:
    """Without the directions that are under `threshold`, forwards or backwards."""
    from automata.algebra.float_span import matrix_sizes, norm, orthonormal_rows, projected

    sizes, start, stop = matrix_sizes(model), norm(model.initial), norm(model.final)
    for size in (start, stop):
        basis = orthonormal_rows(model, threshold, sizes, size, by_modes=by_modes)
        if len(basis) < len(model.initial):
            model = projected(model, basis, sizes)
        model = model.transposed()
    return model
