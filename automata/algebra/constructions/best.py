"""Weights pushed towards one end, and the best words.

Both start from each state's total weight to a stop, and are defined when that is finite.
"""

from itertools import pairwise
from typing import Any, Literal, TypeVar

import numpy as np

from automata.algebra.totals.state_weights import StateWeights
from automata.alphabet import FoundWord
from automata.errors import SemiringError
from automata.graphs.adjacency import trimmed
from automata.graphs.potentials import as_costs, forward_potentials, potentials, reduced
from automata.graphs.shortest_words import shortest_words
from automata.models.ma import MA, ModelOver, T, model_of, named_like, quietly, working_parts
from automata.models.parts import Parts
from automata.semirings.base import Semifield
from automata.semirings.exact import Boolean
from automata.semirings.static import Selective
from automata.settings import check_choice, check_integer

_Pushing = TypeVar("_Pushing", bound=Semifield[Any] | Boolean)


def shortest(model: ModelOver[Selective[T]], n: int = 1) -> list[tuple[FoundWord, T]]:
    """The `n` best distinct words, best first, each with its weight; fewer if there are no more.

    Of words that weigh the same, the shorter comes first, and then the first in the order of the
    alphabet. So over `BOOLEAN` these are the shortest words that are accepted.

    Args:
        model: Over a semiring in which the best path wins: `TROPICAL`, `VITERBI` or `BOOLEAN`.
            Costs may be negative.
        n: How many words.

    Raises:
        Divergent: A cycle makes words ever better.
    """
    check_integer("n", n, minimum=0)
    parts = working_parts(model)
    semiring = parts.semiring
    if not (semiring.selective and semiring.numeric):
        raise SemiringError(
            f"shortest needs numbers of which the best wins, as in TROPICAL, VITERBI or BOOLEAN, "
            f"not {semiring}; map_weights(VITERBI, float) weighs each word by its best path, and "
            "a distribution has most_likely"
        )
    symbols, offsets, weights = shortest_words(parts.adjacency(), int(n))
    # The search ordered them by rounded costs, in which equal weights may differ.
    listed, values = symbols.tolist(), semiring.to_public(weights).tolist()
    words = [listed[start:end] for start, end in pairwise(offsets.tolist())]
    ranked = sorted(
        zip(semiring.to_costs(weights).tolist(), map(len, words), words, values, strict=True)
    )
    return [(tuple(map(parts.alphabet.__getitem__, word)), value) for _, _, word, value in ranked]


@quietly
def push(model: MA[_Pushing], *, towards: Literal["initial", "final"] = "initial") -> MA[_Pushing]:
    """The same series on the useful states, with weights moved as early as they can be.

    Each state's arcs and final weight then sum to the semiring's one, and the initial weights sum
    to the total. Over `TROPICAL`, a best way on from any state costs nothing.

    Args:
        model: Over `BOOLEAN` or a semiring with division. A state whose paths cancel is not scaled.
        towards: With "final", it is each state's initial weight and incoming arcs that sum to one.

    Raises:
        Divergent: The total weight is not finite.
    """
    check_choice("towards", towards, ("initial", "final"))
    parts = working_parts(model)
    return named_like(model_of(model), MA.from_operators(*_pushed(parts, towards == "final")))


def _pushed(model: Parts, forwards: bool) -> Parts:
    semiring = model.semiring
    if semiring.boolean:
        return model.with_adjacency(trimmed(model.adjacency()))
    if semiring.selective and semiring.numeric and not semiring.exact:
        costs = as_costs(trimmed(model.adjacency()))
        best = forward_potentials(costs) if forwards else potentials(costs)
        pushed = model.with_adjacency(reduced(costs, best))
        return (
            pushed if costs.semiring == semiring else pushed.mapped(semiring, semiring.from_costs)
        )
    if not isinstance(semiring, Semifield):
        raise SemiringError(
            f"pushing divides weights, which {semiring} cannot do; move to a field with over()"
        )
    weights, one = StateWeights(model), semiring.full(1, semiring.one)
    totals = np.array(weights.forward() if forwards else weights.backward())
    totals[~semiring.nonzero(totals)] = one
    return weights.useful.rescaled(semiring.divide(one, totals) if forwards else totals)
