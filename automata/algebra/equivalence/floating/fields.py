"""Models over a user's field of floats or complex numbers, as arrays that LAPACK can take."""

import numpy as np

from automata.errors import SemiringError
from automata.models.parts import Parts
from automata.semirings.base import AnyField, Field
from automata.semirings.complex_numbers import COMPLEX
from automata.semirings.floats import REAL
from automata.storage.dense import Dense


def as_numbers(*models: Parts) -> list[Parts]:
    """Models over one field that rounds, all over `REAL` or else all with complex arrays."""
    field = models[0].semiring
    if field.sums_floats:
        return list(models)
    assert isinstance(field, Field)
    _check_arithmetic(field)
    numbers = [m.mapped(COMPLEX, lambda weights: weights.astype(np.complex128)) for m in models]
    held = [weights for model in numbers for weights in model.stored()]
    if not all(np.isfinite(weights).all() for weights in held):
        raise SemiringError(f"a weight of a model over {field} is not a finite number")
    if any(weights.imag.any() for weights in held):
        return [m._replace(operators=Dense(COMPLEX, m.operators.dense())) for m in numbers]
    return [model.mapped(REAL, lambda weights: weights.real.copy()) for model in numbers]


def _check_arithmetic(field: AnyField) -> None:
    try:
        one, other = field.from_numbers(np.array([1.5, 2.25]))
        results = complex(field.add(one, other)), complex(field.multiply(one, other))
    except (TypeError, ValueError):
        results = 0j, 0j
    if results != (3.75, 3.375):
        raise SemiringError(
            f"{field} rounds, so it must be real or complex numbers under + and *; "
            "if its arithmetic is exact, give it exact = True"
        )
