"""The change of basis between two minimal models that are equivalent. It costs O(k n^3)."""

from typing import overload

from automata.algebra.equivalence.decision import counterexample
from automata.algebra.equivalence.minimisation import hankel_rank
from automata.algebra.equivalence.span import TOLERANCE
from automata.algebra.signs import field_of
from automata.arrays import Floats, Weights
from automata.errors import InvalidModel
from automata.models.ma import MA, AnyModel, model_of, working_parts
from automata.models.parts import aligned, direct_sum
from automata.semirings.base import F
from automata.semirings.floats import Real
from automata.semirings.work import metered


@overload
def basis_between(source: MA[Real], target: MA[Real], *, tolerance: float = ...) -> Floats: ...
@overload
def basis_between(source: MA[F], target: MA[F], *, tolerance: float = ...) -> Weights: ...
def basis_between(source: AnyModel, target: AnyModel, *, tolerance: float = TOLERANCE) -> Weights:
    """The matrix R for which `source.change_basis(R)` has the weights of `target`.

    There is exactly one when the models are equivalent and minimal; others are refused.
    """
    source, target = model_of(source), model_of(target)
    left, right = aligned(working_parts(source), working_parts(target))
    field, size = field_of(left, "a change of basis"), source.n_states
    if (word := counterexample(source, target, tolerance=tolerance)) is not None:
        raise InvalidModel(f"the models are not equivalent: they differ on {word!r}")
    rank = hankel_rank(source, tolerance=tolerance)
    for name, model in (("first", source), ("second", target)):
        if model.n_states != rank:
            raise InvalidModel(
                f"the {name} model is not minimal: it has {model.n_states} states, "
                f"and {rank} would do; minimise it"
            )
    if not size:
        return field.zeros((0, 0))
    if not field.exact:
        from automata.algebra.equivalence.floating.decision import float_basis
        from automata.algebra.equivalence.floating.fields import as_numbers

        left, right = as_numbers(left, right)
        basis = float_basis(left, right, tolerance)
        return basis if field.arithmetic else field.from_numbers(basis)
    from automata.algebra.equivalence.exact import row_space

    # A word's row in the second model is its row in the first, times R.
    with metered(field):
        rows = row_space(direct_sum([left, right]), field)[0]
    return field.to_public(rows[:, size:])
