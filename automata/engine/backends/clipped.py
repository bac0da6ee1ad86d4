"""The back end for signed weights: it clips each next-symbol distribution and renormalises it.

Costs one row of next-symbol weights at every position, on top of the forward pass. Clipping is
not linear, so the fillings of a word's gaps are followed one by one, unless there is no floor.
"""

import math
from functools import cached_property
from typing import cast

import numpy as np

from automata.alphabet import GAP
from automata.arrays import Flags, Floats, Indices, log_of, offsets_of
from automata.engine.backends.base import (
    LEAST_FLOOR,
    MAX_SAMPLED,
    Backend,
    Draws,
    FilterState,
    too_long_to_draw,
)
from automata.engine.corpus.words import Words
from automata.engine.dense.passes import read_nodes
from automata.engine.dense.tables import make_tables, padded_rows
from automata.engine.simd.jit import lean_kernel
from automata.engine.simd.vectors import (
    LANES,
    absolute,
    add,
    filled,
    load,
    maximum,
    store,
    times,
    total,
)
from automata.errors import Argument, LimitExceeded
from automata.semirings.floats import EPSILON, REAL
from automata.storage.base import Storage
from automata.storage.dense import Dense

MAX_FILLINGS = 100_000

_MOST_STEPS = 100_000  # of a word drawn with no length given: these steps run in Python


class ClippedBackend(Backend):
    """`table` has, for each state, the weight of going on with each symbol, then of the end."""

    def __init__(
        self, initial: Floats, operators: Storage, table: Floats, floor: float, *, stops: bool
    ) -> None:
        self.initial = initial
        self.operators = operators
        self._padded_table = padded_rows(table)
        self._padded_table[:, operators.n_symbols + stops :] = 0
        self.floor = floor
        self.stops = stops
        self.n_symbols = operators.n_symbols
        self.n_states = operators.n_states
        arrays = operators.as_arrays() or Dense(REAL, operators.dense())
        self.tables = make_tables(REAL, initial, arrays, table[:, -1], stochastic=False)

    def rows_from(self, states: Floats) -> Floats:
        """The clipped distribution that follows each forward vector."""
        with np.errstate(over="ignore", invalid="ignore"):
            rows = states @ self._padded_table
        clip_rows(rows, self.n_symbols + self.stops, self.floor)
        return rows[:, : self.n_symbols + 1]

    def log_probs(self, words: Words, finished: Flags) -> Floats:
        steps = self._step_logs(words)
        steps[words.end_positions[~finished]] = 0
        return np.add.reduceat(steps, words.start_positions)

    def log_prefixes(self, words: Words) -> tuple[Floats, Floats]:
        steps, firsts = self._step_logs(words), words.start_positions
        wholes = np.add.reduceat(steps, firsts)
        steps = np.roll(steps, 1)
        steps[firsts] = 0
        # Taking each word's sum off again keeps the running sum small, and so accurate.
        steps[firsts[1:]] = -np.add.reduceat(steps, firsts)[:-1]
        logs = np.cumsum(steps)
        return logs - np.repeat(logs[firsts], words.lengths + 1), wholes

    def _step_logs(self, words: Words) -> Floats:
        """The log-probability of what follows each position."""
        following, steps = words.following(self.n_symbols), np.empty(words.n_positions)
        for run, rows in self.each_next_symbol(words):
            own = rows[np.arange(len(rows)), following[run]]
            if words.has_gaps:
                own = np.where(following[run] == GAP, rows[:, :-1].sum(axis=1), own)
            steps[run] = own
        if not self.stops:
            steps[words.end_positions] = 1
        return log_of(steps)

    def next_symbols(self, words: Words, positions: Indices) -> tuple[Floats, Floats]:
        if words.has_gaps:
            return self._after_gaps(words, positions)
        # Every prefix is possible, and callers ask no more of these logs than that.
        return self.rows_from(self.states_at(words, positions)), np.zeros(len(positions))

    def states_at(self, words: Words, positions: Indices) -> Floats:
        """The forward vector at each position of words that have no gaps, in any scale."""
        nodes, places = words.nodes_at(positions)
        return read_nodes(self.tables, words.trie, nodes, states=True).states[places]

    def _after_gaps(self, words: Words, positions: Indices) -> tuple[Floats, Floats]:
        """`next_symbols`, with the words that have gaps read by a filter state."""
        rows, logs = self.next_symbols(Words(words.symbols.clip(0), words.offsets), positions)
        starts = words.start_positions
        bounds = np.searchsorted(positions, np.append(starts, words.n_positions))
        for index in np.flatnonzero(words.seen_lengths < words.lengths).tolist():
            state, read = self.start(), 0
            for row in range(bounds[index], bounds[index + 1]):
                for symbol in words[index][read : positions[row] - starts[index]].tolist():
                    state, read = state.advance(symbol), read + 1
                rows[row] = state.next_symbol()
        return rows, logs

    def start(self) -> FilterState:
        return ClippedFilterState(self, self.initial[None], np.ones(1), 0.0)

    def draw(
        self,
        after: FilterState,
        count: int,
        steps: int,
        random: np.random.Generator,
        *,
        stops: bool,
    ) -> Draws:
        states = cast(ClippedFilterState, after).drawn(count, random)
        live, lengths = np.arange(count), np.zeros(count, np.int64)
        owners, drawn, n_drawn = [live[:0]], [live[:0]], 0
        for step in range(steps):
            sums = self.rows_from(states)[:, : self.n_symbols + stops].cumsum(axis=1)
            symbols = (sums[:, :-1] <= random.random((len(live), 1))).sum(axis=1)
            going = symbols < self.n_symbols
            live, states, symbols = live[going], states[going], symbols[going]
            if not len(live):
                break
            if (n_drawn := n_drawn + len(live)) > MAX_SAMPLED:
                raise too_long_to_draw()
            if step == _MOST_STEPS and steps > MAX_SAMPLED:
                raise LimitExceeded(
                    f"a word has not ended after {_MOST_STEPS:,} symbols; cut it off with ",
                    Argument("length"),
                )
            lengths[live] += 1
            owners.append(live)
            drawn.append(symbols)
            for symbol in np.unique(symbols).tolist():
                states[symbols == symbol] = self.moved(states[symbols == symbol], symbol)
        flat = np.concatenate(drawn)[np.argsort(np.concatenate(owners), kind="stable")]
        return Draws(Words(flat.astype(np.int32), offsets_of(lengths)), np.zeros(0, np.int32))

    def moved(self, states: Floats, symbol: int) -> Floats:
        """Forward vectors after `symbol`, rescaled."""
        states = (
            self._summed.step(states, 0) if symbol == GAP else self.operators.step(states, symbol)
        )
        sizes = np.abs(states).max(axis=1, keepdims=True, initial=0)
        return np.asarray(states / np.where(sizes > 0, sizes, 1))

    @cached_property
    def _summed(self) -> Storage:
        return self.operators.summed()


class ClippedFilterState(FilterState):
    """A forward vector for each filling of the gaps so far, and each filling's probability."""

    def __init__(
        self, backend: ClippedBackend, states: Floats, shares: Floats, log_prob: float
    ) -> None:
        self.backend = backend
        self.states = states
        self.shares = shares
        self.log_prob = log_prob

    def advance(self, symbol: int) -> FilterState:
        backend, labels = self.backend, self._rows[:, :-1]
        if symbol != GAP or backend.floor <= LEAST_FLOOR:
            steps = labels.sum(axis=1) if symbol == GAP else labels[:, symbol]
            states, shares = backend.moved(self.states, symbol), self.shares * steps
        elif labels.size > MAX_FILLINGS:
            raise LimitExceeded(
                f"the gaps of a word have over {MAX_FILLINGS:,} fillings, which a clipped model "
                "must score one by one; use a PFA, such as to_pfa_approximately gives"
            )
        else:
            moved = [backend.moved(self.states, own) for own in range(backend.n_symbols)]
            states, shares = np.vstack(moved), (self.shares * labels.T).ravel()
        if not (total := float(shares.sum())):
            return ClippedFilterState(backend, states, self.shares, -math.inf)
        return ClippedFilterState(backend, states, shares / total, self.log_prob + math.log(total))

    def next_symbol(self) -> Floats:
        return np.asarray(self.shares @ self._rows)

    def drawn(self, count: int, random: np.random.Generator) -> Floats:
        """The forward vectors of `count` random fillings."""
        if len(self.states) == 1:
            return np.tile(self.states, (count, 1))
        return self.states[random.choice(len(self.states), count, p=self.shares)]

    @cached_property
    def _rows(self) -> Floats:
        return self.backend.rows_from(self.states)


@lean_kernel
def clip_rows(rows: Floats, n_outcomes: int, floor: float) -> None:
    """Turn each row of weights, padded with zeros, into a distribution."""
    zero, width = filled(1, 0.0), rows.shape[1]
    for row in range(len(rows)):
        sums, sizes = zero, zero
        for column in range(0, width, LANES):
            weights = load(rows, row, column)
            sums, sizes = add(sums, weights), add(sizes, absolute(weights))
        net, gross = total(sums), total(sizes)
        # Dividing by a negative total is right: only ratios of weights mean anything.
        unit = math.copysign(max(abs(net), max(floor, EPSILON) * gross, LEAST_FLOOR), net)
        # Negative shares show how large the model's error is here; no share is believed below it.
        lowest = max(floor, (gross - abs(net)) / abs(unit) / n_outcomes)
        sums = zero
        for column in range(0, width, LANES):
            shares = times(load(rows, row, column), 1 / unit)
            shares = maximum(filled(1, lowest), shares)
            sums = add(sums, shares)
            store(shares, rows, row, column)
        mass = total(sums) - (width - n_outcomes) * lowest
        for column in range(0, width, LANES):
            store(times(load(rows, row, column), 1 / mass), rows, row, column)
        if not gross < math.inf:  # the weights overflowed, so they say nothing
            for column in range(n_outcomes):
                rows[row, column] = 1 / n_outcomes
