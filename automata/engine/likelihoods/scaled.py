"""Forward-backward on a block, with scaled probabilities (Rabiner, 1989). States squared a step.

Each step's likelihoods are divided by the largest, so a forward vector loses less than 1e-300 to
underflow. While every state's predicted weight stays above `LEAST`, that loss is below rounding
in the next prediction, and so ever after. Otherwise the forward pass gives up.

Several words advance together, so that their steps make one matrix product.
"""

import math

import numpy as np

from automata.arrays import Codes, Floats
from automata.engine.likelihoods.tables import ChainTables, StepBlock
from automata.engine.simd.exponential import exponential
from automata.engine.simd.jit import inlined, inner, lean_kernel
from automata.engine.simd.products import add_outer_products, multiply, multiply_row
from automata.engine.simd.vectors import (
    LANES,
    add,
    divide,
    filled,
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

LEAST = 1e-140
RESCALE_BELOW = 1e-30  # rescaling at every step would put a division between each and the next
_TOGETHER = 8


def new_cursors() -> Codes:
    """Room for the words that advance together: each one's row, next row, last row and index."""
    return np.empty((4, _TOGETHER), np.int32)


@lean_kernel
def scaled_forward(tables: ChainTables, block: StepBlock, cursors: Codes, logs: Floats) -> bool:
    """Set each word's log-likelihood. False if underflow may have changed any."""
    bounds, likelihoods, forward = block.bounds, block.likelihoods, block.forward
    rows, nexts, lasts, words = cursors[0], cursors[1], cursors[2], cursors[3]
    width, size, unreached = forward.shape[1], len(tables.moves), tables.unreached
    lowest, active, word = filled(1, 1.0), 0, 0
    while active or word < len(logs):
        while active < _TOGETHER and word < len(logs):
            logs[word] = _exponentiate(tables, block, bounds[word], bounds[word + 1])
            if bounds[word] < bounds[word + 1]:
                nexts[active], lasts[active] = bounds[word], bounds[word + 1] - 1
                words[active] = word
                for column in range(0, width, LANES):
                    store(filled(1, 1.0), forward, bounds[word], column)
                active += 1
            word += 1
        going = 0
        for place in range(active):
            row, sums = nexts[place], filled(1, 0.0)
            for column in range(0, width, LANES):
                predicted = load(forward, row, column)
                lowest = minimum(lowest, add(predicted, load(unreached, 0, column)))
                joint = times(predicted, load(likelihoods, row, column))
                store(joint, forward, row, column)
                sums = add(sums, joint)
            weight = total(sums)
            if weight < RESCALE_BELOW or row == lasts[place]:
                if not (weight >= LEAST and smallest(lowest) >= LEAST):
                    return False
                logs[words[place]] += math.log(weight)
                for column in range(0, width, LANES):
                    store(times(load(forward, row, column), 1 / weight), forward, row, column)
                    scaled = times(load(likelihoods, row, column), 1 / weight)
                    store(scaled, likelihoods, row, column)
            if row < lasts[place]:
                rows[going], nexts[going] = row, row + 1
                lasts[going], words[going] = lasts[place], words[place]
                going += 1
        active = going
        if active == 1:
            multiply_row(forward, nexts[0], forward, rows[0], tables.moves, 0, size, False)
        else:
            multiply(forward, nexts[:active], forward, rows[:active], tables.moves, 0, size, False)
    end = bounds[len(logs)]
    if end > 0:  # another block may go on from the last step
        multiply_row(forward, end, forward, end - 1, tables.moves, 0, size, False)
        for column in range(0, width, LANES):
            lowest = minimum(lowest, add(load(forward, end, column), load(unreached, 0, column)))
    return smallest(lowest) >= LEAST


@inner
def _exponentiate(tables: ChainTables, block: StepBlock, first: int, end: int) -> float:
    """Turn a word's logs into likelihoods whose largest is one; gives the log of the divisor."""
    likelihoods, padding, shifts = block.likelihoods, tables.padding, 0.0
    width = likelihoods.shape[1]
    for column in range(0, width if first < end else 0, LANES):
        joint = add(load(likelihoods, first, column), load(block.start, 0, column))
        store(joint, likelihoods, first, column)
    # Two loops, since the processor overlaps the rows of a short one better.
    for row in range(first, end):
        highest = filled(1, -math.inf)
        for column in range(0, width, LANES):
            logs = add(load(likelihoods, row, column), load(padding, 0, column))
            highest = maximum(highest, logs)
        shift = largest(highest)
        shifts += shift
        for column in range(0, width, LANES):
            logs = add(load(likelihoods, row, column), load(padding, 0, column))
            store(add(logs, -shift), likelihoods, row, column)
    for row in range(first, end):
        for column in range(0, width, LANES):
            store(exponential(load(likelihoods, row, column)), likelihoods, row, column)
    return shifts


@lean_kernel
def scaled_backward(
    tables: ChainTables, block: StepBlock, cursors: Codes, pairs: Floats, counts: bool
) -> None:
    """Fill in the posteriors, given each word's last.

    With `counts`, add to `pairs` the expected number of each move, divided by its probability.
    """
    bounds, likelihoods, forward = block.bounds, block.likelihoods, block.forward
    rows, nexts, firsts, backward = cursors[0], cursors[1], cursors[2], block.posteriors
    width, size = forward.shape[1], len(tables.moves)
    active, word = 0, 0
    while active or word < len(bounds) - 1:
        while active < _TOGETHER and word < len(bounds) - 1:
            if bounds[word] < bounds[word + 1]:
                nexts[active], firsts[active] = bounds[word + 1] - 1, bounds[word]
                divide_row(backward, forward, nexts[active])
                active += 1
            word += 1
        going = 0
        for place in range(active):
            row = nexts[place]
            inside = row > firsts[place]
            for column in range(0, width, LANES):
                later = load(backward, row, column)
                onward = times(later, load(likelihoods, row, column))
                store(onward if inside else filled(1, 0.0), likelihoods, row, column)
                store(times(later, load(forward, row, column)), backward, row, column)
            if inside:
                rows[going], nexts[going], firsts[going] = row, row - 1, firsts[place]
                going += 1
        active, reverse = going, tables.reverse
        if active == 1:
            multiply_row(backward, nexts[0], likelihoods, rows[0], reverse, 0, size, False)
        else:
            multiply(backward, nexts[:active], likelihoods, rows[:active], reverse, 0, size, False)
    if counts:
        add_pairs(tables, block, pairs)


@inner
def add_pairs(tables: ChainTables, block: StepBlock, pairs: Floats) -> None:
    """Add each forward vector times the backward weights of the next step."""
    numbers, size = block.numbers[: max(len(block.likelihoods) - 1, 0)], len(tables.moves)
    onward = block.likelihoods[1:]
    add_outer_products(pairs, 0, size + -size % 4, block.forward, numbers, onward, numbers)


@inlined
def divide_row(posteriors: Floats, forward: Floats, row: int) -> None:
    """Turn a row of posteriors into the backward vector that gives it."""
    for column in range(0, forward.shape[1], LANES):
        weights = load(forward, row, column)
        ratios = divide(load(posteriors, row, column), weights)
        store(where(weights, ratios, 0.0), posteriors, row, column)
