"""A model whose weights are pairs x + y u, as one model for the x of each word and one for the y.

Both are over the pairs' base, with at most twice the states. Linear in the arcs.
"""

from typing import cast

import numpy as np

from automata.models.parts import Parts
from automata.semirings.base import AnyField
from automata.semirings.derived import AnyPaired
from automata.storage.base import Arcs
from automata.storage.sparse import joined, packed


def unpaired_parts(model: Parts) -> tuple[Parts, Parts]:
    """Each weight becomes the block [[x, y], [y u^2, x]], so that products are kept."""
    semiring = cast(AnyPaired, model.semiring)
    base, arcs, size = semiring.base, model.operators.arcs(), len(model.initial)
    (sources, symbols, targets, _), (first, second) = arcs, semiring.split(arcs.weights)
    starts, (stops, stop_values) = semiring.split(model.initial), semiring.split(model.final)
    upper = Arcs(sources, symbols, targets, first)
    blocks = [upper, Arcs(sources + size, symbols, targets + size, first)]
    blocks.append(Arcs(sources, symbols, targets + size, second))
    if not semiring.nilpotent:
        blocks.append(Arcs(sources + size, symbols, targets, cast(AnyField, base).negate(second)))
    doubled = packed(base, model.operators.n_symbols, 2 * size, joined(blocks))
    values = Parts(
        model.alphabet, np.concatenate(starts), doubled, np.concatenate([stop_values, stops])
    )
    if semiring.nilpotent:
        alone = packed(base, model.operators.n_symbols, size, upper)
        return Parts(model.alphabet, starts[0], alone, stops), values
    final = np.concatenate([stops, cast(AnyField, base).negate(stop_values)])
    return values._replace(final=final), values
