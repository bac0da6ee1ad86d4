"""Forward-backward along one word at a time, where a trie would have nothing to share.

A word costs one vector-matrix product a symbol, or two with its posteriors, and needs no memory
beyond its results and a number a symbol.
"""

import math

import numpy as np

from automata.arrays import Codes, Flags, Floats, Indices
from automata.engine.dense.forward import (
    ERROR,
    EXPONENT,
    FACTOR,
    FINAL,
    LEAST,
    LOG_TWO,
    OPEN,
    STOPPED,
    DenseModel,
    Readout,
    Workspace,
    log_reading,
    read_row,
    start_row,
    step_row,
)
from automata.engine.simd.jit import allocating, inlined, kernel
from automata.engine.simd.products import multiply_row
from automata.engine.simd.vectors import Rows, entry

_BEYOND_FLOATS = 4096.0  # a power of two that ldexp can take without wrapping round


@kernel
def read_word(tables: DenseModel, word: Codes, logs: Floats, belief: Floats) -> float:
    """The word's weight, or NaN if that or anything else that is asked for cannot be trusted.

    `logs` gets, as far back from its end as it has room, the logs of each prefix's weight and then
    of the word's. `belief`, unless it is empty, gets the state's distribution at the end.
    """
    space, readout = two_rows(tables)
    unread = len(word) + 2 - len(logs)
    start_row(tables, space)
    for position in range(len(word) + 1):
        if position > 0:
            step_row(tables, space, position & 1, 1 - (position & 1), word[position - 1])
        if position >= unread:
            read_row(tables, space, position & 1, readout, 0)
            if not readout.trusted[0, OPEN]:
                return math.nan
            logs[position - unread] = log_reading(readout, 0, OPEN)
    read_row(tables, space, len(word) & 1, readout, 0)
    if len(logs):
        logs[-1] = log_reading(readout, 0, STOPPED)
    for state in range(len(belief)):
        belief[state] = space.alpha[len(word) & 1, state] / (readout.values[0, OPEN] or 1.0)
    if not readout.trusted[0, STOPPED]:
        return math.nan
    exponent = min(max(readout.exponents[0], -_BEYOND_FLOATS), _BEYOND_FLOATS)
    return float(np.ldexp(readout.values[0, STOPPED], int(exponent)))


@kernel
def step_in_logs(tables: DenseModel, before: Floats, symbol: int, after: Floats) -> bool:
    """One step from the logs of a forward vector to those of the next; False after underflow."""
    space, _ = two_rows(tables)
    least = 0.0
    for state in range(space.alpha.shape[1]):
        log = before[state] if state < len(before) else -math.inf
        space.alpha[0, state] = math.exp(log)
        least = min(least, log) if log > -math.inf else least
    scales = space.scales
    scales[0, EXPONENT], scales[0, LEAST], scales[0, ERROR] = 0.0, math.exp(least), 0.0
    step_row(tables, space, 1, 0, symbol)
    for state in range(len(after)):
        after[state] = np.log(space.alpha[1, state]) + scales[1, EXPONENT] * LOG_TWO
    return bool(scales[1, ERROR] == 0)


@kernel
def fill_posteriors(
    tables: DenseModel,
    transposed: Rows,
    symbols: Codes,
    offsets: Indices,
    finished: Flags,
    run: tuple[int, int],
    rows: Floats,
    column: int,
    logs: Floats,
) -> bool:
    """Put the posteriors of a run of words in `rows`, from `column` on, and fill in `logs`.

    Returns whether every word can be trusted. The log of one that cannot is NaN.
    """
    space, readout = two_rows(tables)
    longest, trusted = 0, True
    for index in range(*run):
        longest = max(longest, offsets[index + 1] - offsets[index])
    factors = np.empty(longest + 1)
    for index in range(*run):
        word, own = symbols[offsets[index] : offsets[index + 1]], rows[offsets[index] + index :]
        start_row(tables, space)
        keep_forward(tables, space, word, own, column, factors)
        read_row(tables, space, len(word) & 1, readout, 0)
        kind = STOPPED if finished[index] else OPEN
        if not readout.trusted[0, kind]:
            logs[index], trusted = math.nan, False
            continue
        logs[index], value = log_reading(readout, 0, kind), readout.values[0, kind]
        for state in range(tables.n_states):
            space.alpha[0, state] = tables.vectors[FINAL + kind, state] / value if value else 0.0
        _multiply_backward(tables, transposed, space.alpha, word, own, column, factors)
    return trusted


@allocating
def fill_messages(
    tables: DenseModel,
    transposed: Rows,
    word: Codes,
    finished: bool,
    forward: Floats,
    backward: Floats,
) -> None:
    """Fill in each position's forward and backward vector, scaled so that their product is one.

    Underflow is not checked for, so every weight of the model has to be positive.
    """
    space, readout = two_rows(tables)
    factors, kind = np.empty(len(word) + 1), STOPPED if finished else OPEN
    start_row(tables, space)
    keep_forward(tables, space, word, forward, 0, factors)
    read_row(tables, space, len(word) & 1, readout, 0)
    for state in range(tables.n_states):
        space.alpha[0, state] = tables.vectors[FINAL + kind, state] / readout.values[0, kind]
    backward[: len(word) + 1] = 1.0
    _multiply_backward(tables, transposed, space.alpha, word, backward, 0, factors)


@allocating
def two_rows(tables: DenseModel) -> tuple[Workspace, Readout]:
    """Working memory for a vector and its parent, and for one reading, in few allocations."""
    rows, numbers = np.empty((3, tables.vectors.shape[1]), tables.vectors.dtype), np.empty((4, 4))
    space = Workspace(rows[:2], numbers[:2], rows[:0], numbers[:0], rows[2:], np.empty(0, np.int32))
    trusted = np.empty((1, 2), np.bool_)
    return space, Readout(np.empty(0, np.int64), numbers[2:3], numbers[3], trusted, numbers[:0])


@inlined
def keep_forward(
    tables: DenseModel, space: Workspace, word: Codes, rows: Floats, column: int, factors: Floats
) -> None:
    """From the vector in row 0, put each position's in `rows` and its rescaling in `factors`."""
    for position in range(len(word) + 1):
        row, kept = position & 1, rows[position, column:]
        if position > 0:
            step_row(tables, space, row, 1 - row, word[position - 1])
        factors[position] = entry(space.scales, row, FACTOR)
        for state in range(tables.n_states):
            kept[state] = entry(space.alpha, row, state)


@inlined
def _multiply_backward(
    tables: DenseModel,
    transposed: Rows,
    beta: Rows,
    word: Codes,
    rows: Floats,
    column: int,
    factors: Floats,
) -> None:
    """Multiply `rows` by the backward vectors, of which the last is in row 0 of `beta`."""
    size = tables.n_states
    for position in range(len(word), -1, -1):
        kept, factor = rows[position, column:], factors[position]
        emits = tables.factored and position < len(word)
        symbol = word[position] if emits else 0
        for state in range(size):
            emission = entry(tables.emissions, symbol, state) if emits else 1.0
            # A state that cannot be here adds nothing, and its entry could overflow.
            after = entry(beta, 0, state) if kept[state] else 0.0
            kept[state] *= after * emission
            beta[1, state] = after * (emission * factor)
        if position > 0:
            top = 0 if tables.factored else word[position - 1] * size
            multiply_row(beta, 0, beta, 1, transposed, top, size, False)
