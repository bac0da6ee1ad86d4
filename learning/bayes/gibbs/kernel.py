"""One step of collapsed blocked Gibbs sampling: draw a new state path for a piece of text.

The piece's counts are taken out, a path is drawn by forward filtering and backward sampling under
the posterior-mean parameters, and its counts are put in. The filter is pruned: it follows every
state that has more than a small share of the mass, and each of the others with a probability in
proportion to its share, at a weight that makes up for it. The piece's old path is always followed,
so this is a slice sampler and the pruning adds no bias. A symbol costs (states followed) x (states)
operations. The engine's forward pass cannot serve, because the parameters change with every piece.
"""

import math
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from automata.arrays import Flags, Floats, Indices
from automata.engine.simd.jit import inlined, lean_kernel
from automata.engine.simd.vectors import (
    WIDE_LANES,
    Singles,
    add,
    add_product,
    aligned_wide,
    bits_at_least,
    divide,
    entry,
    load_wide,
    lowest_bit,
    maximum,
    store,
    times,
    total,
)
from learning.bayes.pieces import OPEN, PieceText

States: TypeAlias = NDArray[np.uint16]

_AHEAD, _WEIGHTS = range(2)


class CountTables(NamedTuple):
    """Counts and Dirichlet pseudo-counts, with a column for each state.

    A *group* of moves is those on one symbol or, in the factored family, all of them. Counts are
    whole numbers below 2**24, so single precision holds them exactly.
    """

    moves: Singles
    """Row `group * width + source`; then a row for initial states and one for resumed pieces."""
    leaving: Singles
    """The sum of each row of `moves`, indexed [group, source]; the two last rows are a group."""
    emissions: Singles
    """A row for each symbol, one for the stop, and one for their sum."""
    move_prior: Singles
    """Indexed [group, target]; zero for the columns that only pad a vector."""
    move_strength: Singles
    """The sum of each row of `move_prior`."""
    emission_prior: Singles
    """For each row of `emissions`."""


class StatePaths(NamedTuple):
    """What the sampler knows about each piece."""

    states: States
    """For each token, the state that emits it."""
    counted: Flags
    log_probs: Floats
    """Of each piece when it was last drawn, given the counts of the others."""


class FilterWorkspace(NamedTuple):
    """The forward pass of one piece: the states followed at each token, and their weights."""

    rows: Singles
    followed: States
    weights: Singles
    ends: Indices
    odds: Singles
    random: NDArray[np.uint64]


def workspace(longest: int, width: int, seed: int) -> FilterWorkspace:
    """Room for a piece of `longest` tokens."""
    return FilterWorkspace(
        aligned_wide(2, width),
        np.zeros(longest * width, np.uint16),
        np.zeros(longest * width, np.float32),
        np.zeros(longest + 1, np.int64),
        np.zeros(width, np.float32),
        np.array([seed], np.uint64),
    )


@lean_kernel
def slide(
    text: PieceText,
    tables: CountTables,
    paths: StatePaths,
    space: FilterWorkspace,
    first: int,
    count: int,
    window: int,
    share: float,
) -> int:
    """Draw paths for `count` pieces from `first` on, in a ring; return the states followed.

    Before each, the piece `window` places back is taken out of the counts. A window of all the
    pieces makes this a Gibbs sweep. `share` is the part of the mass from which a state is sure to
    be followed; it is at most one over the number of states.
    """
    size, followed = len(text.resumed), 0
    for step in range(first, first + count):
        piece, oldest = step % size, (step - window) % size
        has_path = paths.counted[piece]
        for turn in range(2):  # a loop, so that the tally is compiled once
            if turn:
                paths.log_probs[piece] = _filter(text, tables, paths, space, piece, has_path, share)
                followed += _draw_path(text, tables, paths, space, piece)
            if turn or paths.counted[oldest]:
                _tally(text, tables, paths, piece if turn else oldest, turn == 1)
    return followed


@lean_kernel
def set_counted(text: PieceText, tables: CountTables, paths: StatePaths, wanted: Flags) -> None:
    """Put pieces into the counts, or take them out, until just those `wanted` are in."""
    for piece in range(len(wanted)):
        if wanted[piece] != paths.counted[piece]:
            _tally(text, tables, paths, piece, wanted[piece])


@inlined
def _group(tables: CountTables, symbol: int) -> int:
    return symbol if len(tables.leaving) > 2 else 0


@inlined
def _uniform(space: FilterWorkspace) -> np.float32:
    """A number in (0, 1], from the top bits of Knuth's 64-bit congruential generator."""
    state = space.random[0] * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    space.random[0] = state
    return np.float32(np.int64(state >> np.uint64(40)) + 1) * np.float32(2.0**-24)


@inlined
def _tally(
    text: PieceText, tables: CountTables, paths: StatePaths, piece: int, counted: bool
) -> None:
    change = np.float32(1 if counted else -1)
    paths.counted[piece] = counted
    width, sums = np.uint64(tables.moves.shape[1]), np.uint64(len(tables.emissions) - 1)
    group, source = np.uint64(len(tables.leaving) - 1), np.uint64(text.resumed[piece])
    for place in range(text.offsets[piece], text.offsets[piece + 1]):
        token, state = text.tokens[np.uint64(place)], np.uint64(paths.states[np.uint64(place)])
        tables.moves[group * width + source, state] += change
        tables.leaving[group, source] += change
        if token != OPEN:
            tables.emissions[np.uint64(token), state] += change
            tables.emissions[sums, state] += change
        group, source = np.uint64(_group(tables, token)), state


@inlined
def _filter(
    text: PieceText,
    tables: CountTables,
    paths: StatePaths,
    space: FilterWorkspace,
    piece: int,
    has_path: bool,
    share: float,
) -> float:
    """Fill the workspace, and return the log of the piece's probability."""
    rows, width = space.rows, tables.moves.shape[1]
    first, last = text.offsets[piece], text.offsets[piece + 1] - 1
    group, source = len(tables.leaving) - 1, int(text.resumed[piece])
    scale = np.float32(1) / (tables.leaving[group, source] + tables.move_strength[group])
    for column in range(0, rows.shape[1], WIDE_LANES):
        counts = load_wide(tables.moves, group * width + source, column)
        store(
            times(add(counts, load_wide(tables.move_prior, group, column)), scale),
            rows,
            _AHEAD,
            column,
        )
    log_prob, product, end = 0.0, 1.0, 0
    for place in range(first, last + 1):
        token = text.tokens[np.uint64(place)]
        mass = _emit(tables, rows, token)
        product *= np.float64(mass)
        if product < 1e-200:
            log_prob, product = log_prob + math.log(product), 1.0
        sure = mass * np.float32(share)
        least = min(sure, entry(rows, _AHEAD, paths.states[np.uint64(place)])) if has_path else sure
        group = _group(tables, token) if place < last else -1
        start = end
        end = _choose(tables, space, group, start, mass, sure, least * _uniform(space))
        space.ends[np.uint64(place - first + 1)] = end
        if place < last:
            _advance(tables, space, group, start, end)
    return log_prob + math.log(product)


@inlined
def _emit(tables: CountTables, rows: Singles, token: int) -> np.float32:
    """Weigh each state ahead by its chance of emitting `token`, and return their sum."""
    mass, sums = np.float32(0), len(tables.emissions) - 1
    for column in range(0, rows.shape[1], WIDE_LANES):
        ahead = load_wide(rows, _AHEAD, column)
        if token != OPEN:
            own = add(
                load_wide(tables.emissions, token, column), tables.emission_prior[np.uint64(token)]
            )
            every = add(
                load_wide(tables.emissions, sums, column), tables.emission_prior[np.uint64(sums)]
            )
            ahead = times(ahead, divide(own, every))
            store(ahead, rows, _AHEAD, column)
        mass += total(ahead)
    return mass


@inlined
def _choose(
    tables: CountTables,
    space: FilterWorkspace,
    group: int,
    end: int,
    mass: np.float32,
    sure: np.float32,
    bound: np.float32,
) -> int:
    """List the states that reach `bound`, each weighed so as to multiply its row of counts."""
    rows, scale = space.rows, np.float32(1) / mass
    for column in range(0, rows.shape[1], WIDE_LANES):
        ahead = load_wide(rows, _AHEAD, column)
        weights = times(maximum(ahead, sure), scale)
        if group >= 0:
            sums = add(
                load_wide(tables.leaving, group, column), tables.move_strength[np.uint64(group)]
            )
            weights = divide(weights, sums)
        store(weights, rows, _WEIGHTS, column)
        bits = bits_at_least(ahead, max(bound, np.float32(1e-37)))
        while bits:
            state = column + lowest_bit(bits)
            space.followed[np.uint64(end)] = state
            space.weights[np.uint64(end)] = entry(rows, _WEIGHTS, state)
            end += 1
            bits &= bits - 1
    return end


@inlined
def _advance(tables: CountTables, space: FilterWorkspace, group: int, start: int, end: int) -> None:
    """Move the listed states on, to give the distribution of the state ahead."""
    width = tables.moves.shape[1]
    for column in range(0, space.rows.shape[1], WIDE_LANES):
        prior = load_wide(tables.move_prior, group, column)
        ahead, weight_sum = times(prior, 0.0), np.float32(0)
        for at in range(start, end):
            source, weight = space.followed[np.uint64(at)], space.weights[np.uint64(at)]
            ahead = add_product(
                ahead, weight, load_wide(tables.moves, group * width + source, column)
            )
            weight_sum += weight
        store(add_product(ahead, weight_sum, prior), space.rows, _AHEAD, column)


@inlined
def _draw_path(
    text: PieceText, tables: CountTables, paths: StatePaths, space: FilterWorkspace, piece: int
) -> int:
    """Draw the piece's states from last to first; return how many the filter followed."""
    first, last = text.offsets[piece], text.offsets[piece + 1] - 1
    width, target = tables.moves.shape[1], 0
    for place in range(last, first - 1, -1):
        start, end = space.ends[np.uint64(place - first)], space.ends[np.uint64(place - first + 1)]
        chosen = start
        if end - start > 1:
            group = _group(tables, text.tokens[np.uint64(place)]) if place < last else 0
            prior, running = entry(tables.move_prior, group, target), np.float32(0)
            for at in range(start, end):
                odds = space.weights[np.uint64(at)]
                if place < last:
                    row = group * width + space.followed[np.uint64(at)]
                    odds *= entry(tables.moves, row, target) + prior
                running += odds
                space.odds[np.uint64(at - start)] = running
            mark = running * _uniform(space)
            for at in range(end - start - 1):
                chosen += space.odds[np.uint64(at)] < mark
        target = int(space.followed[np.uint64(chosen)])
        paths.states[np.uint64(place)] = target
    return int(space.ends[last - first + 1])
