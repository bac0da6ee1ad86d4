"""Inter-sequence SIMD: scores and best paths under a few states, with a word in each lane.

A few states would leave most of a vector empty, and each step would wait for the one before. Here a
group of words is copied to a table with a row for each step and state. A word that is shorter than
its group goes on with gaps.
"""

import math

import numpy as np

from automata.arrays import Codes, Floats, Indices
from automata.engine.likelihoods.in_register import STATE_BASE
from automata.engine.likelihoods.scaled import LEAST, RESCALE_BELOW
from automata.engine.likelihoods.tables import ChainTables, StepBlock
from automata.engine.simd.exponential import exponential
from automata.engine.simd.jit import inlined, lean_kernel
from automata.engine.simd.vectors import (
    LANES,
    add,
    add_product,
    at_least,
    entry,
    filled,
    load,
    maximum,
    minimum,
    smallest,
    store,
    times,
    where,
)

_MOST_STATES = 4


def suits_inter_sequence(size: int, bounds: Indices) -> bool:
    """Whether the words would fill half of the lanes, and a group's table fits in their block."""
    if size > _MOST_STATES or len(bounds) <= LANES:
        return False
    longest = np.maximum.reduceat(bounds[1:] - bounds[:-1], np.arange(0, len(bounds) - 1, LANES))
    return bool(size * longest.max() < bounds[-1] and LANES * longest.sum() <= 2 * bounds[-1])


@lean_kernel
def inter_sequence_forward(tables: ChainTables, block: StepBlock, logs: Floats) -> bool:
    """Set each word's log-likelihood, as `scaled_forward` does."""
    table, size, lowest = block.forward, len(tables.log_moves), filled(1, 1.0)
    for first in range(0, len(logs), LANES):
        count, shifts = min(LANES, len(logs) - first), filled(1, 0.0)
        for step in range(_transpose(block, size, first, count)):
            top, weight = step * size, filled(1, 0.0)
            shift = load(table, top, 0)
            for state in range(1, size):
                shift = maximum(shift, load(table, top + state, 0))
            shifts = add(shifts, shift)
            for state in range(size):
                joint = exponential(add_product(load(table, top + state, 0), -1.0, shift))
                if step:
                    predicted = filled(1, 0.0)
                    for source in range(size):
                        move = entry(tables.moves, source, state)
                        predicted = add_product(
                            predicted, move, load(table, top - size + source, 0)
                        )
                    lowest = minimum(lowest, add(predicted, entry(tables.unreached, 0, state)))
                    joint = times(joint, predicted)
                store(joint, table, top + state, 0)
                weight = add(weight, joint)
            if smallest(weight) < RESCALE_BELOW:
                lowest = minimum(lowest, weight)
                for own in range(count):
                    if step < _length(block, first + own):
                        logs[first + own] += _normalise(table, top, size, own)
        if not smallest(lowest) >= LEAST:
            return False
        store(shifts, table, len(table) - 1, 0)
        for own in range(count):
            length = _length(block, first + own)
            if length > 0:
                rest = _normalise(table, (length - 1) * size, size, own)
                logs[first + own] += rest + entry(table, len(table) - 1, own)
    return True


@lean_kernel
def inter_sequence_viterbi(
    tables: ChainTables, block: StepBlock, logs: Floats, path: Codes
) -> None:
    """Set each word's best path and its log-weight. Ties fall as they do in `backtrack`."""
    table, pointers, size = block.forward, block.posteriors, len(tables.log_moves)
    for first in range(0, len(logs), LANES):
        count = min(LANES, len(logs) - first)
        longest = _transpose(block, size, first, count)
        for top in range(size, longest * size, size):
            for state in range(size):
                best, sources = filled(1, -math.inf), filled(1, STATE_BASE)
                for source in range(size):
                    move = entry(tables.log_moves, source, state)
                    arriving = add(load(table, top - size + source, 0), move)
                    sources = where(at_least(arriving, best), STATE_BASE + source, sources)
                    best = maximum(best, arriving)
                store(add(best, load(table, top + state, 0)), table, top + state, 0)
                store(sources, pointers, top + state, 0)
        numbers = pointers.view(np.int64)
        for own in range(count):
            length = _length(block, first + own)
            if length > 0:
                top, target = (length - 1) * size, 0
                for state in range(1, size):
                    if entry(table, top + state, own) > entry(table, top + target, own):
                        target = state
                logs[first + own] = entry(table, top + target, own)
                path[block.bounds[first + own + 1] - 1] = target
        for step in range(longest - 1, 0, -1):
            for own in range(count):
                at = np.uint64(block.bounds[np.uint64(first + own)] + step)
                if at < np.uint64(block.bounds[np.uint64(first + own + 1)]):
                    row = np.uint64(step * size + path[at])
                    path[at - np.uint64(1)] = numbers[row, np.uint64(own)] & (LANES - 1)


@inlined
def _transpose(block: StepBlock, size: int, first: int, count: int) -> int:
    """Copy `count` words to the lanes, with the initial weights, and give the longest length."""
    table, longest, shortest = block.forward, 0, _length(block, first) * (count == LANES)
    for word in range(first, first + count):
        longest, shortest = max(longest, _length(block, word)), min(shortest, _length(block, word))
    for row in range(shortest * size, longest * size):
        store(filled(1, 0.0), table, row, 0)
    for own in range(count):
        start, length = block.bounds[first + own], _length(block, first + own)
        for state in range(size):
            for step in range(length):
                value = entry(block.likelihoods, start + step, state)
                table[np.uint64(step * size + state), np.uint64(own)] = value
    for state in range(size if longest else 0):
        store(add(load(table, state, 0), entry(block.start, 0, state)), table, state, 0)
    return longest


@inlined
def _length(block: StepBlock, word: int) -> int:
    return int(block.bounds[word + 1] - block.bounds[word])


@inlined
def _normalise(table: Floats, top: int, size: int, own: int) -> float:
    """Make one lane of a step sum to one, and give the log of what it summed to."""
    weight = 0.0
    for row in range(top, top + size):
        weight += entry(table, row, own)
    for row in range(top, top + size):
        table[row, own] /= max(weight, LEAST)
    return math.log(max(weight, LEAST))
