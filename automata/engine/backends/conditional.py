"""The back end for signed weights over pairs: each input's outputs are clipped on their own.

Inputs are drawn evenly. Costs what `ClippedBackend` costs.
"""

from collections.abc import Sequence

import numpy as np

from automata.arrays import Floats, Indices
from automata.engine.backends.base import LEAST_FLOOR
from automata.engine.backends.clipped import ClippedBackend, clip_rows
from automata.engine.dense.tables import padded_rows
from automata.storage.base import Storage

_ROUNDING = 1e-13  # of the terms of a weight, below which it is zero


class ConditionalBackend(ClippedBackend):
    """`groups` holds the symbols of each input. A share can be zero, so only scoring and
    filtering are defined."""

    def __init__(
        self, initial: Floats, operators: Storage, table: Floats, groups: Sequence[Indices]
    ) -> None:
        super().__init__(initial, operators, table, LEAST_FLOOR, stops=False)
        self._groups = [(own, padded_rows(table[:, own])) for own in groups]

    def rows_from(self, states: Floats) -> Floats:
        rows = np.zeros((len(states), self.n_symbols + 1))
        noise = _ROUNDING * np.abs(states).max(axis=1, keepdims=True, initial=0)
        for symbols, table in self._groups:
            shares = states @ table
            shares[np.abs(shares) <= noise * np.abs(table).sum(axis=0)] = 0
            clip_rows(shares, len(symbols), LEAST_FLOOR)
            rows[:, symbols] = shares[:, : len(symbols)]
        rows[rows < 2 * LEAST_FLOOR] = 0
        return rows / len(self._groups)
