"""The total weight of a small graph of exact weights, by one depth-first search in plain Python.

The vectorised solver's calls to NumPy and SciPy cost more than all the arithmetic of a few hundred
arcs. Here a state is eliminated as the search leaves it. Defined when the graph is acyclic, or has
no negative weight and each loop weighs under one; for symbols, where they are near zero. Linear in
the arcs, plus a bounded fill-in.
"""

from contextlib import suppress
from typing import TYPE_CHECKING, Any, cast

from automata.arrays import Weights
from automata.errors import SemiringError
from automata.storage.base import Storage

if TYPE_CHECKING:
    from automata.semirings.flint_fields import AnyFlintField

_MOST_WEIGHTS = 1_400
_FEW_STATES = 80  # so many may fill in; more may take only the two products a state of a chain
_MOST_FILL = 4_000  # products
_MOST_BITS = 2_000  # longer fractions need the other solver's economies, and its limit on work
_MOST_TERMS = 400  # likewise, and longer formulas need its order of elimination
_OPEN = _MOST_WEIGHTS + 1  # the rank of a state that the search has not left


class _UnsuitedError(Exception):
    """The graph is left to the general solver."""


def small_total(initial: Weights, operators: Storage, final: Weights) -> object | None:
    """The sum of all paths over a `working` field, or None where this method does not suit."""
    size = max(len(final), sum(own.size for own in operators.stored()))
    if size <= _MOST_WEIGHTS and operators.one_weight_per_arc:
        with suppress(_UnsuitedError, RecursionError, SemiringError):  # the last, for square roots
            return _searched(initial, operators, final)
    return None


def _searched(initial: Weights, operators: Storage, final: Weights) -> object:
    field, rows, size = cast("AnyFlintField", operators.semiring), operators.rows(), len(final)
    zero, one, ends = field.zero, field.one, final.tolist()
    kind = type(one)
    length, longest = (
        (kind.height_bits, _MOST_BITS) if field.rational else (kind.n_terms, _MOST_TERMS)
    )
    starts, targets, weights = rows.starts.tolist(), rows.targets.tolist(), rows.weights.tolist()
    # A state is worth its value, plus its `onward` weights times states that were then still open.
    values: list[Any] = [None] * size
    onward: dict[int, dict[int, Any]] = {}
    ranks = [0] * (size + 1)  # for the states in `onward`, the order in which they were left
    room, looped = _MOST_FILL if size <= _FEW_STATES else 2 * size, False

    def visit(state: int) -> Any:  # noqa: ANN401  # FLINT has no types
        values[state], ranks[state] = zero, _OPEN
        total = ends[state]
        row: dict[int, Any] = {}
        for arc in range(starts[state], starts[state + 1]):
            target = targets[arc]
            if (value := values[target]) is None:
                value = visit(target)
            if ranks[target]:
                row[target] = row[target] + weights[arc] if target in row else weights[arc]
            elif value is not zero:
                term = weights[arc] if value is one else weights[arc] * value
                total = term if total is zero else total + term
        if row:
            total = closed(state, total, row)
        else:
            ranks[state] = 0
        if total is not zero and length(total) > longest:
            raise _UnsuitedError
        values[state] = total
        return total

    def closed(state: int, total: Any, row: dict[int, Any]) -> Any:  # noqa: ANN401
        nonlocal room, looped
        while row and ranks[first := min(row, key=ranks.__getitem__)] != _OPEN:
            weight, later = row.pop(first), onward.get(first, {})
            if values[first] is not zero:
                total = total + weight * values[first]
            for target, other in later.items():
                row[target] = row[target] + weight * other if target in row else weight * other
            if (room := room - len(later) - 1) < 0 or length(weight) > longest:
                raise _UnsuitedError
        loop = row.pop(state, None)
        if loop is not None and (row or total is not zero):  # or it is a dead end
            if not field.is_positive(pivot := one - loop):
                raise _UnsuitedError
            looped, star = True, one / pivot
            total = zero if total is zero else star * total
            for target in row:
                row[target] *= star
        if row:
            onward[state] = row
        ranks[state] = len(onward) if row else 0
        return total

    total = zero
    for state in field.nonzero(initial).nonzero()[0].tolist():
        if values[state] is None:
            visit(state)
        value = closed(size, zero, {state: one}) if ranks[state] else values[state]
        total = total + initial[state] * value
    if looped and not all(map(field.is_positive, {id(own): own for own in weights}.values())):
        raise _UnsuitedError
    return total
