"""Forward-backward and Viterbi on a block, in logs, where nothing underflows.

A step costs an exponential for each pair of states in the band that holds the arcs. Viterbi keeps
no back pointers: it finds the one that it needs again, at a cost linear in the states.
"""

import math

from automata.arrays import Codes, Floats
from automata.engine.likelihoods.tables import ChainTables, StepBlock
from automata.engine.simd.exponential import exponential
from automata.engine.simd.jit import inlined, lean_kernel
from automata.engine.simd.vectors import (
    LANES,
    Vector,
    add,
    entry,
    filled,
    largest,
    load,
    load_tile,
    maximum,
    store,
    times,
    total,
)

_TILE = 4  # SIMD vectors


@lean_kernel
def log_forward(tables: ChainTables, block: StepBlock, steps: Floats, every: bool) -> None:
    """Set the logs of each step's filter, and of its likelihood given the steps before.

    Without `every`, only a word's last filter sums to one, and only the sum of its `steps` counts.
    The logs of the predictions take the place of the likelihoods.
    """
    bounds, likelihoods, forward = block.bounds, block.likelihoods, block.forward
    width = forward.shape[1]
    for word in range(len(bounds) - 1):
        for row in range(bounds[word], bounds[word + 1]):
            highest = filled(1, -math.inf)
            for column in range(0, width, LANES):
                predicted = load(block.start, 0, column)
                if row > bounds[word]:
                    predicted = _predicted(tables, forward, row, column)
                joint = add(predicted, load(likelihoods, row, column))
                store(predicted, likelihoods, row, column)
                store(joint, forward, row, column)
                highest = maximum(highest, joint)
            shift, sums, rest = largest(highest), filled(1, 0.0), 0.0
            if every or row == bounds[word + 1] - 1:
                for column in range(0, width, LANES):
                    sums = add(sums, exponential(add(load(forward, row, column), -shift)))
                rest = math.log(max(total(sums), 1.0))
            steps[row] = shift + rest
            for column in range(0, width if shift > -math.inf else 0, LANES):
                store(add(add(load(forward, row, column), -shift), -rest), forward, row, column)


@inlined
def _predicted(tables: ChainTables, forward: Floats, row: int, column: int) -> Vector:
    highest = _best_arrivals(filled(1, -math.inf), tables, forward, row - 1, column)
    sums, shift, place = filled(1, 0.0), times(highest, -1.0), column // LANES
    for state in range(tables.sources[place, 0], tables.sources[place, 1]):
        arriving = add(load(tables.log_moves, state, column), entry(forward, row - 1, state))
        sums = add(sums, exponential(add(arriving, shift)))
    if largest(sums) <= 1:  # one arc into each state has all the weight, as is usual here
        return highest
    store(sums, forward, row, column)
    for state in range(column, column + LANES):
        forward[row, state] = math.log(forward[row, state]) if forward[row, state] > 1 else 0.0
    return add(highest, load(forward, row, column))


@inlined
def _best_arrivals(
    best: Vector, tables: ChainTables, forward: Floats, row: int, column: int, count: int = 1
) -> Vector:
    """The best way from `row` into each state of a tile of `count` vectors."""
    first, end = len(tables.log_moves), 0
    for place in range(column // LANES, column // LANES + count):
        first, end = min(first, tables.sources[place, 0]), max(end, tables.sources[place, 1])
    for state in range(first, end):
        moves = load_tile(tables.log_moves, state, column, best)
        best = maximum(best, add(moves, entry(forward, row, state)))
    return best


@lean_kernel
def log_backward(tables: ChainTables, block: StepBlock, moves: Floats) -> None:
    """Fill in the posteriors, given each word's last, and add the expected moves to `moves`."""
    bounds, forward, posteriors = block.bounds, block.forward, block.posteriors
    for word in range(len(bounds) - 1):
        for row in range(bounds[word + 1] - 2, bounds[word] - 1, -1):
            for column in range(0, forward.shape[1], LANES):
                store(filled(1, 0.0), posteriors, row, column)
            for column in range(0, forward.shape[1], LANES):
                later, place = load(posteriors, row + 1, column), column // LANES
                if largest(later) == 0:
                    continue
                shift = times(load(block.likelihoods, row + 1, column), -1.0)
                for state in range(tables.sources[place, 0], tables.sources[place, 1]):
                    logs = add(load(tables.log_moves, state, column), entry(forward, row, state))
                    taken = times(exponential(add(logs, shift)), later)
                    store(add(load(moves, state, column), taken), moves, state, column)
                    posteriors[row, state] += total(taken)


@lean_kernel
def best_forward(tables: ChainTables, block: StepBlock) -> None:
    """Set the log-weight of the best path to each state at each step."""
    bounds, likelihoods, forward = block.bounds, block.likelihoods, block.forward
    width = forward.shape[1]
    tiled = width - width % (_TILE * LANES)
    for word in range(len(bounds) - 1):
        first, end = bounds[word], bounds[word + 1]
        for column in range(0, width if first < end else 0, LANES):
            joint = add(load(block.start, 0, column), load(likelihoods, first, column))
            store(joint, forward, first, column)
        for row in range(first + 1, end):
            for column in range(0, tiled, _TILE * LANES):
                tile = filled(_TILE, -math.inf)
                tile = _best_arrivals(tile, tables, forward, row - 1, column, _TILE)
                store(add(tile, load_tile(likelihoods, row, column, tile)), forward, row, column)
            for column in range(tiled, width, LANES):
                best = _best_arrivals(filled(1, -math.inf), tables, forward, row - 1, column)
                store(add(best, load(likelihoods, row, column)), forward, row, column)


@lean_kernel
def backtrack(tables: ChainTables, block: StepBlock, path: Codes) -> None:
    """Fill in the best paths, given each word's last state."""
    bounds, forward, log_moves = block.bounds, block.forward, tables.log_moves
    for word in range(len(bounds) - 1):
        if bounds[word] == bounds[word + 1]:
            continue
        target = int(path[bounds[word + 1] - 1])
        for row in range(bounds[word + 1] - 2, bounds[word] - 1, -1):
            best, source = -math.inf, 0
            for state in range(len(log_moves)):
                log = entry(forward, row, state) + entry(log_moves, state, target)
                source = state if log >= best else source
                best = log if log >= best else best
            path[row] = target = source
