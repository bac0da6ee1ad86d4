"""The total weight over a finite field: the value at one of the generating function.

The first 2n weights of an automaton of one label and n states fix their shortest linear recurrence
(Berlekamp-Massey; Wiedemann, 1986). That is the function's denominator in lowest terms, so whatever
cancels is gone. Costs states times arcs, and fills nothing in.
"""

from itertools import accumulate
from typing import cast

from flint import fmpz_mod_poly_ctx

from automata.limits import check_limit
from automata.models.parts import Parts
from automata.semirings.finite_fields import FiniteField

MAX_VISITS = 500_000_000
_LONG_VISIT = 20  # a visit counts for so many where residues are Python's integers


def total_by_recurrence(lengths: Parts) -> int | None:
    """The total of an automaton of one label, or None if one is a pole."""
    field, count = cast(FiniteField, lengths.semiring), 2 * len(lengths.initial)
    image, residues = field.cheap_image()
    visits = count * len(lengths.operators.arcs().weights) * (_LONG_VISIT if image is field else 1)
    check_limit(visits, MAX_VISITS, "visits to arcs")
    _, initial, operators, column = lengths.mapped(image, residues)
    weights = []
    for _ in range(count):
        weights.append(int(image.dot(initial, column)))
        column = operators.outflow(column)
    recurrence = fmpz_mod_poly_ctx(field.order).minpoly(weights)
    if not (below := int(recurrence(1))):
        return None
    pairs = zip(recurrence.coeffs()[1:], accumulate(weights), strict=False)
    return field.quotient(sum(int(factor) * own for factor, own in pairs) % field.order, below)
