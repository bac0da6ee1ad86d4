"""The back end for a square, which works on the n states of its root.

Scoring costs n^2 a symbol, and a row of next symbols that for each label. After a gap the state is
a mixture of at most n vectors, so a step costs n times as much.
"""

import math

import numpy as np

from automata.alphabet import GAP
from automata.arrays import Floats
from automata.engine.backends.base import FilterState
from automata.engine.backends.clipped import ClippedBackend, ClippedFilterState
from automata.engine.corpus.words import Words
from automata.engine.dense.squares import LEAST_CHANCE, Root, step_chances
from automata.storage.base import Storage

_BATCH_CELLS = 1 << 18


class SquareBackend(ClippedBackend):
    """For a root in normal form. It follows forward vectors as its base does, and squares them."""

    def __init__(self, initial: Floats, operators: Storage, final: Floats, *, stops: bool) -> None:
        size = len(initial)
        table = np.zeros((size, operators.n_symbols + 1))
        super().__init__(initial, operators, table, LEAST_CHANCE, stops=stops)
        ending = np.outer(final, np.eye(1, size))
        self.root = Root(initial[None], np.concatenate([operators.dense(), ending[None]]))
        self._side_by_side = self.root.matrices.transpose(1, 0, 2).reshape(size, -1)

    def rows_from(self, states: Floats) -> Floats:
        rows = np.empty((len(states), self.n_symbols + 1))
        batch = 1 + _BATCH_CELLS // self._side_by_side.shape[1]
        for first in range(0, len(states), batch):
            some = states[first : first + batch]
            some = some / np.abs(some).max(axis=1, keepdims=True).clip(LEAST_CHANCE)
            moved = (some @ self._side_by_side).reshape(len(some), -1, self.n_states)
            rows[first : first + batch] = np.einsum("wsi,wsi->ws", moved, moved)
        rows[:, : self.n_symbols + self.stops] += LEAST_CHANCE
        return np.asarray(rows / rows.sum(axis=1, keepdims=True))

    def _step_logs(self, words: Words) -> Floats:
        if words.has_gaps:
            return super()._step_logs(words)
        steps = np.log(step_chances(self.root, words))
        if not self.stops:
            steps[words.end_positions] = 0
        return steps

    def start(self) -> FilterState:
        return _SquareFilterState(self, self.initial[None], np.ones(1), 0.0)


class _SquareFilterState(ClippedFilterState):
    """Unit vectors and their shares. Only their second moment matters, so n are enough."""

    def advance(self, symbol: int) -> FilterState:
        operators = self.backend.operators
        rows = self.states * np.sqrt(self.shares)[:, None]
        if symbol == GAP:
            rows = np.asarray(np.linalg.qr(np.vstack(list(rows @ operators.dense())), mode="r"))
        else:
            rows = operators.step(rows, symbol)
        squares = np.square(rows).sum(axis=1).clip(LEAST_CHANCE)
        states, total = rows / np.sqrt(squares)[:, None], float(squares.sum())
        log_prob = self.log_prob + math.log(total)
        return _SquareFilterState(self.backend, states, squares / total, log_prob)
