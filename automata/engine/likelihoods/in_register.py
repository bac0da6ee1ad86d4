"""The scaled passes and Viterbi for a chain whose states fit in one SIMD vector.

Such a step is so short that a trip through memory would be most of it. Here the vector stays in a
register, and the next likelihoods are worked out while it waits. The arguments and results are
those of the general kernels.
"""

import math

import numpy as np

from automata.arrays import Codes, Floats
from automata.engine.likelihoods.scaled import LEAST, RESCALE_BELOW, add_pairs, divide_row
from automata.engine.likelihoods.tables import ChainTables, StepBlock
from automata.engine.simd.exponential import exponential
from automata.engine.simd.jit import inlined, lean_kernel
from automata.engine.simd.vectors import (
    LANES,
    Vector,
    add,
    add_product,
    at_least,
    filled,
    lane,
    largest,
    load,
    maximum,
    minimum,
    smallest,
    store,
    times,
    total,
    where,
)

STATE_BASE = 2.0**52  # a state is added to this, so that its number is in the lowest bits
_AHEAD = 4  # rows by which the exponentials run ahead of the recursion, and the shifts of those


@lean_kernel
def register_forward(tables: ChainTables, block: StepBlock, cursors: Codes, logs: Floats) -> bool:
    """As `scaled_forward`."""
    bounds, likelihoods, forward, moves = (
        block.bounds,
        block.likelihoods,
        block.forward,
        tables.moves,
    )
    padding, unreached = load(tables.padding, 0, 0), load(tables.unreached, 0, 0)
    lowest = filled(1, 1.0)
    for word in range(len(logs)):
        first, end, log, predicted = bounds[word], bounds[word + 1], 0.0, filled(1, 1.0)
        if first < end:
            store(add(load(likelihoods, first, 0), load(block.start, 0, 0)), likelihoods, first, 0)
        for row in range(first - 2 * _AHEAD, end):
            if row + 2 * _AHEAD < end:
                own = add(load(likelihoods, row + 2 * _AHEAD, 0), padding)
                shift = largest(own)
                log += shift
                store(add(own, -shift), likelihoods, row + 2 * _AHEAD, 0)
            if first <= row + _AHEAD < end:
                store(exponential(load(likelihoods, row + _AHEAD, 0)), likelihoods, row + _AHEAD, 0)
            if row < first:
                continue
            joint = times(predicted, load(likelihoods, row, 0))
            if total(joint) < RESCALE_BELOW or row == end - 1:
                weight = total(joint)
                if not (weight >= LEAST and smallest(lowest) >= LEAST):
                    return False
                log, joint = log + math.log(weight), times(joint, 1 / weight)
                store(times(load(likelihoods, row, 0), 1 / weight), likelihoods, row, 0)
            store(joint, forward, row, 0)
            predicted = _product(joint, moves)
            lowest = minimum(lowest, add(predicted, unreached))
        logs[word] = log
    return smallest(lowest) >= LEAST


@lean_kernel
def register_backward(
    tables: ChainTables, block: StepBlock, cursors: Codes, pairs: Floats, counts: bool
) -> None:
    """As `scaled_backward`."""
    bounds, likelihoods, forward = block.bounds, block.likelihoods, block.forward
    posteriors, reverse = block.posteriors, tables.reverse
    for word in range(len(bounds) - 1):
        first, end = bounds[word], bounds[word + 1]
        if first == end:
            continue
        divide_row(posteriors, forward, end - 1)
        later = load(posteriors, end - 1, 0)
        for row in range(end - 1, first - 1, -1):
            onward = times(later, load(likelihoods, row, 0))
            store(onward, likelihoods, row, 0)
            store(times(later, load(forward, row, 0)), posteriors, row, 0)
            later = _product(onward, reverse)
        store(filled(1, 0.0), likelihoods, first, 0)
    if counts:
        add_pairs(tables, block, pairs)


@inlined
def _product(vector: Vector, matrix: Floats) -> Vector:
    """`matrix` has an even number of rows."""
    even, odd = (
        times(load(matrix, 0, 0), lane(vector, 0)),
        times(load(matrix, 1, 0), lane(vector, 1)),
    )
    for state in range(2, LANES, 2):
        if state < len(matrix):
            even = add_product(even, lane(vector, state), load(matrix, state, 0))
            odd = add_product(odd, lane(vector, state + 1), load(matrix, state + 1, 0))
    return add(even, odd)


@lean_kernel
def register_viterbi(tables: ChainTables, block: StepBlock) -> None:
    """As `viterbi_forward`, but it leaves back pointers in place of the likelihoods."""
    bounds, likelihoods, log_moves = block.bounds, block.likelihoods, tables.log_moves
    for word in range(len(bounds) - 1):
        first, end = bounds[word], bounds[word + 1]
        if first == end:
            continue
        logs = add(load(block.start, 0, 0), load(likelihoods, first, 0))
        for row in range(first + 1, end):
            best, sources = add(load(log_moves, 0, 0), lane(logs, 0)), filled(1, STATE_BASE)
            for state in range(1, LANES):
                if state < len(log_moves):
                    arriving = add(load(log_moves, state, 0), lane(logs, state))
                    sources = where(at_least(arriving, best), STATE_BASE + state, sources)
                    best = maximum(best, arriving)
            logs = add(best, load(likelihoods, row, 0))
            store(sources, likelihoods, row, 0)
        store(logs, block.forward, end - 1, 0)


@lean_kernel
def register_backtrack(tables: ChainTables, block: StepBlock, path: Codes) -> None:
    """As `backtrack`."""
    bounds, pointers = block.bounds, block.likelihoods.view(np.int64)
    for word in range(len(bounds) - 1):
        state = int(path[bounds[word + 1] - 1]) if bounds[word] < bounds[word + 1] else 0
        for row in range(bounds[word + 1] - 1, bounds[word], -1):
            path[row - 1] = state = pointers[row, np.uint64(state)] & (LANES - 1)
