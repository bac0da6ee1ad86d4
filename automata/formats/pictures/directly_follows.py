"""Which label follows which under a stochastic model: its directly-follows graph.

This sums the states out, so it suits a model with too many to draw. It is the bigram model with the
model's expected counts. Costs a pass over the stored weights for each position and each kept label.
"""

from typing import Any, NamedTuple

import numpy as np

from automata.alphabet import Label
from automata.models.inference import Stochastic
from automata.models.ma import MA, AnyModel
from automata.semirings.floats import NONNEGATIVE
from automata.storage.dense import Dense

_POSITIONS = (100, 1000)  # the fewest and the most
_MOST_OPERATIONS = 200_000_000
_NEGLIGIBLE_MASS = 1e-4


class LabelChain(NamedTuple):
    """A chain with a state for each of `labels`, and a last one for any other labels."""

    chain: AnyModel
    labels: list[Label]
    horizon: int | None
    """How many positions of a word were counted, if that is not all of them."""


def directly_follows(model: Stochastic[Any], max_states: int) -> LabelChain:
    """The chance of each label, and of the end, after each of the most frequent labels."""
    _, initial, operators, final = model.over(NONNEGATIVE).parts
    stored = 1 + sum(weights.size for weights in operators.stored())
    horizon = int(np.clip(_MOST_OPERATIONS // stored, *_POSITIONS))
    visits, here = np.zeros(model.n_states), initial
    for _ in range(horizon):
        visits += here
        here = operators.inflow(here)
        if ended := bool(here.sum() < _NEGLIGIBLE_MASS):
            break
    ones = np.ones(model.n_states)
    counts = operators.by_symbol(visits, ones)
    kept = np.argsort(-counts, kind="stable")[: max_states - (len(counts) > max_states)]
    after = [operators.step(visits[None, :], symbol)[0] for symbol in kept.tolist()]
    if len(kept) < len(counts):
        after.append(np.maximum(operators.inflow(visits) - sum(after), 0))
    table = np.zeros((1 + len(after), len(kept) + 2))  # kept labels, other labels, the end
    for row, mass in zip(table, [initial, *after], strict=True):
        flows = np.maximum(operators.by_symbol(mass, ones), 0)
        row[:] = [*flows[kept], np.delete(flows, kept).sum(), model.stops * (mass @ final)]
        row /= row.sum() or 1
    moves = Dense(NONNEGATIVE, table[None, 1:, : len(after)].copy())
    first, last = table[0, : len(after)].copy(), table[1:, -1].copy()
    chain: AnyModel = MA.from_operators([0], first, moves, last)
    return LabelChain(
        chain, [model.alphabet[at] for at in kept.tolist()], None if ended else horizon
    )
