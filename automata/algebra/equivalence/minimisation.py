"""The equivalent automaton with the fewest states (Schützenberger 1961).

Defined over fields. The span search runs forwards, then backwards: O(k n^3) operations for k
labels and n states. The number of states left is the rank of the Hankel matrix.
"""

from typing import overload

from automata.algebra.equivalence.span import TOLERANCE
from automata.algebra.signs import field_of, in_working_field
from automata.errors import SemiringError
from automata.models.controlled import Controlled
from automata.models.ma import MA, AnyModel, Summing, model_of, working_parts
from automata.models.parts import Parts
from automata.models.psr import PSR
from automata.models.transducer import Transducer
from automata.semirings.base import F
from automata.semirings.floats import REAL, Log, NonNegative, Real
from automata.semirings.work import metered
from automata.settings import check_number


@overload
def minimise(model: Controlled[F], *, tolerance: float = ...) -> PSR[F]: ...
@overload
def minimise(
    model: Transducer[NonNegative] | Transducer[Log], *, tolerance: float = ...
) -> PSR[Real]: ...
@overload
def minimise(model: MA[F], *, tolerance: float = ...) -> MA[F]: ...
def minimise(model: AnyModel, *, tolerance: float = TOLERANCE) -> AnyModel:
    """An equivalent `MA` with as few states as possible. Its weights may be negative.

    Exact over rationals; with symbols, minimal for generic values of them. In floats a state is
    dropped only within the error bound of `equivalent`, and is kept where that cannot be shown.
    A transducer gives its `PSR`, which is over `REAL` if the transducer's floats are no field.
    """
    if not isinstance(model, Controlled):
        return MA.from_operators(*minimal(working_parts(model), tolerance))
    parts = working_parts(model if model.semiring.signed else model.over(REAL))
    smallest = minimal(parts, tolerance)
    if len(smallest.initial) == model.n_states:
        return PSR.from_operators(*parts).with_states(model.names)
    return PSR.from_operators(*smallest)


def hankel_rank(model: Summing, *, tolerance: float = TOLERANCE) -> int:
    """The rank of the model's infinite Hankel matrix, in the field that its weights embed in."""
    parts = in_working_field(working_parts(model))
    if parts.semiring.sums_floats and not parts.semiring.signed:
        parts = model_of(model).over(REAL).parts
    return len(minimal(parts, tolerance).initial)


def minimal(model: Parts, tolerance: float = TOLERANCE) -> Parts:
    """`minimise` on parts."""
    check_number("tolerance", tolerance, maximum=1)
    if model.semiring.selective:
        raise SemiringError(
            f"minimisation needs an exact field or REAL, not {model.semiring}; "
            "minimise_deterministic gives the smallest deterministic automaton"
        )
    field = field_of(model, "minimisation")
    if not field.exact:
        from automata.algebra.equivalence.floating.fields import as_numbers
        from automata.algebra.equivalence.floating.minimisation import float_minimal

        smallest = float_minimal(as_numbers(model)[0], tolerance)
        return smallest if field.arithmetic else smallest.mapped(field, field.from_numbers)
    from automata.algebra.equivalence.exact import restricted_to_rows

    model = model.trimmed()
    with metered(field.working):
        reached = restricted_to_rows(model.lifted(), field.working)
        smallest = restricted_to_rows(reached.transposed(), field.working).transposed()
    if len(smallest.initial) == len(model.initial):
        return model
    return smallest if field.working is field else smallest.mapped(field, field.lower)
