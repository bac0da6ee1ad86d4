"""What the kernels read and write: a chain's matrices, and a block of steps.

Every array has a column for each state, and is padded to whole SIMD vectors.
"""

from typing import NamedTuple

import numpy as np

from automata.arrays import Codes, Floats, Indices, log_of
from automata.engine.simd.vectors import LANES, aligned


class ChainTables(NamedTuple):
    """The transition matrix, in the forms that the kernels need."""

    moves: Floats
    """With a row of zeros, if that makes their number even."""
    reverse: Floats
    """The transpose."""
    log_moves: Floats
    unreached: Floats
    """One row: one for a column that no arc leads to, and otherwise zero."""
    padding: Floats
    """One row: minus infinity for a column that is no state, and otherwise zero."""
    sources: Indices
    """For each SIMD vector of targets, the range of states that have an arc to any."""


class StepBlock(NamedTuple):
    """Whole words, with a row for each step."""

    bounds: Indices
    """The row where each word starts, and then where the last one ends."""
    start: Floats
    """One row: the logs of the initial distribution."""
    likelihoods: Floats
    """Logs at first. The forward pass leaves here what its backward pass needs."""
    forward: Floats
    """The forward vectors. There is a spare row after the last step."""
    posteriors: Floats
    numbers: Codes
    """0, 1, 2, ..., to name rows by."""


def chain_tables(transition: Floats) -> ChainTables:
    """The tables of a square matrix."""
    size = len(transition)
    even = size + size % 2
    whole = aligned(2 * even + size + 2, size)
    moves, reverse, log_moves = whole[:even], whole[even : 2 * even], whole[2 * even : -2]
    moves[:size, :size], reverse[:size, :size] = transition, transition.T
    log_moves[:], whole[-2], whole[-1, size:] = log_of(moves[:size]), ~moves.any(axis=0), -np.inf
    leads = moves[:size].reshape(size, -1, LANES).max(axis=2) > 0
    sources = np.column_stack([leads.argmax(axis=0), size - leads[::-1].argmax(axis=0)])
    return ChainTables(moves, reverse, log_moves, whole[-2:-1], whole[-1:], sources)
