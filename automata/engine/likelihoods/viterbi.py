"""Viterbi on a block, in logs. A step costs an addition for each pair of states in the arcs' band.

It keeps no back pointers: it finds the one that it needs again, at a cost linear in the states.
"""

import math

from automata.arrays import Codes, Floats
from automata.engine.likelihoods.tables import ChainTables, StepBlock
from automata.engine.simd.jit import inlined, lean_kernel
from automata.engine.simd.vectors import (
    LANES,
    Vector,
    add,
    entry,
    filled,
    load,
    load_tile,
    maximum,
    store,
)

_TILE = 4  # SIMD vectors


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
def viterbi_forward(tables: ChainTables, block: StepBlock) -> None:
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
