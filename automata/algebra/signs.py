"""Preconditions on an automaton's weights: signs, a field, an order. Linear in what is stored."""

from automata.errors import SemiringError
from automata.models.parts import Parts
from automata.semirings.base import AnyField, AnyOrdered, Field, Ordered, entrywise


def is_signed(model: Parts) -> bool:
    """Whether some weight is known to be negative, so that paths can cancel."""
    return any(model.semiring.negative(weights).any() for weights in model.stored())


def may_cancel(model: Parts) -> bool:
    """Whether some weight is negative, or might be."""
    return model.semiring.symbolic or is_signed(model)


def without_naturals(model: Parts) -> Parts:
    """Exact weights in the field that they embed in, as naturals do; any others as they are."""
    field = model.semiring.embedding_field
    if field is None or field == model.semiring or not field.exact:
        return model
    return model.mapped(field, lambda weights: entrywise(field.coerce, weights, field.dtype))


def in_working_field(model: Parts) -> Parts:
    """`without_naturals` over `working`, with no fraction made on the way."""
    field = model.semiring.embedding_field
    if field is None or field == model.semiring or not field.exact:
        return model.lifted()
    fast = field.working
    return model.mapped(fast, lambda weights: entrywise(fast.coerce, weights, fast.dtype))


def field_of(model: Parts, operation: str) -> AnyField:
    """The model's semiring, if linear algebra can be done in it."""
    semiring = model.semiring
    if isinstance(semiring, Field):
        return semiring
    field = semiring.embedding_field
    advice = f"; call over({field}) first" if field else ""
    raise SemiringError(f"{operation} needs an exact field or REAL, not {semiring}{advice}")


def order_of(model: Parts, operation: str) -> AnyOrdered:
    """The model's semiring, if its weights can be probabilities."""
    semiring = model.semiring
    if isinstance(semiring, Ordered):
        return semiring
    advice = "; call over(RATIONAL) first" if semiring.rational else ""
    raise SemiringError(
        f"{operation} needs a semiring with division and an order, which {semiring} lacks{advice}"
    )
