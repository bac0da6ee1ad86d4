"""The prefix, suffix and substring series of a model, and the way back.

All three share the model's matrices. Going there needs the total weight to converge and costs an
elimination; coming back multiplies by I - A, which needs subtraction.
"""

from collections.abc import Callable

from automata.algebra.equivalence.minimisation import minimal
from automata.algebra.signs import field_of, may_cancel
from automata.algebra.totals.state_weights import StateWeights
from automata.errors import Divergent
from automata.models.ma import MA, K, T, working_parts
from automata.models.parts import Parts
from automata.models.stochastic import PFA
from automata.semirings.base import F


def prefix_series(model: MA[K]) -> MA[K]:
    """The model that gives a word the total weight of the words that start with it."""
    return MA.from_operators(*summed_over_ends(model, before=False, after=True))


def suffix_series(model: MA[K]) -> MA[K]:
    """The model that gives a word the total weight of the words that end with it."""
    return MA.from_operators(*summed_over_ends(model, before=True, after=False))


def substring_series(model: MA[K]) -> MA[K]:
    """The model that counts occurrences: w gets each word's weight once for each w in that word.

    For a distribution that is the mean number of occurrences, not the chance that there is one.
    `probability(model, ".* w .*")` gives that.
    """
    return MA.from_operators(*summed_over_ends(model, before=True, after=True))


def from_prefix_series(model: MA[F]) -> MA[F]:
    """The model whose prefix series is `model`."""
    return MA.from_operators(*_without_suffixes(working_parts(model)))


def from_suffix_series(model: MA[F]) -> MA[F]:
    """The model whose suffix series is `model`."""
    return MA.from_operators(*_without_prefixes(working_parts(model)))


def from_substring_series(model: MA[F]) -> MA[F]:
    """The model whose substring series is `model`."""
    return MA.from_operators(*_without_prefixes(_without_suffixes(working_parts(model))))


def summed_over_ends(model: MA[K], *, before: bool, after: bool) -> Parts:
    """The automaton that sums over everything that comes before a word, after it, or both."""

    def summed(sums: StateWeights) -> Parts:
        useful = sums.useful
        return useful._replace(
            initial=sums.forward() if before else useful.initial,
            final=sums.backward() if after else useful.final,
        )

    return despite_cancelling(
        summed, StateWeights(working_parts(model), stochastic=isinstance(model, PFA))
    )


def despite_cancelling(compute: Callable[[StateWeights], T], sums: StateWeights) -> T:
    """`compute` on these weights; on the minimal automaton's if a divergent part may cancel out."""
    try:
        return compute(sums)
    except Divergent:
        if not may_cancel(sums.useful):
            raise
    return compute(StateWeights(minimal(sums.useful)))


def _without_suffixes(model: Parts) -> Parts:
    field = field_of(model, "undoing a sum over suffixes")
    return model._replace(final=field.subtract(model.final, model.operators.outflow(model.final)))


def _without_prefixes(model: Parts) -> Parts:
    field = field_of(model, "undoing a sum over prefixes")
    moved = model.operators.inflow(model.initial)
    return model._replace(initial=field.subtract(model.initial, moved))
