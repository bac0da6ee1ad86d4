"""Forward-backward on a block in extended range, where nothing underflows.

Each weight is a mantissa times a power of two, whose exponent is a float of its own. That has the
range of logs, but a sum needs no exponential and no logarithm. The exponent of zero is minus
infinity. A step costs a few operations for each pair of states in the band that holds the arcs.
"""

import math
from typing import NamedTuple

import numpy as np

from automata.arrays import Floats, Indices
from automata.engine.likelihoods.tables import ChainTables, StepBlock
from automata.engine.simd.exponential import exponential
from automata.engine.simd.jit import inlined, lean_kernel
from automata.engine.simd.vectors import (
    LANES,
    Vector,
    add,
    add_product,
    at_least,
    divide,
    entry,
    filled,
    largest,
    load,
    maximum,
    minimum,
    power_of_two,
    store,
    times,
    total,
    where,
)

_LOG_2 = math.log(2)
_ROUNDER = 1.5 * 2**52  # a number that is added to this is rounded to an integer
_BIAS = 1023
# A step multiplies a mantissa by between 1/6 and three times the states, so in this many steps
# none drifts far enough for a term with a negligible exponent to matter.
_NORMALISE_EVERY = 32
_NEGLIGIBLE = -700.0


class ExtendedMoves(NamedTuple):
    """The transition matrix in extended range, and `ChainTables.sources`."""

    mantissas: Floats
    exponents: Floats
    sources: Indices


def extended_moves(tables: ChainTables) -> ExtendedMoves:
    """The moves of `tables`."""
    mantissas, exponents = np.frexp(tables.moves)
    return ExtendedMoves(mantissas, np.where(mantissas > 0, exponents, -np.inf), tables.sources)


@lean_kernel
def extended_forward(moves: ExtendedMoves, block: StepBlock, steps: Floats, every: bool) -> None:
    """Set the log-likelihood of each step, given those before; without `every`, only their sum.

    The forward vectors' mantissas take the place of the likelihoods, and `block.forward` has their
    exponents. In a word's last row it has the logs of the filter instead.
    """
    bounds, mantissas, exponents = block.bounds, block.likelihoods, block.forward
    width = exponents.shape[1]
    for word in range(len(bounds) - 1):
        first, end, log_total = bounds[word], bounds[word + 1], 0.0
        for row in range(first, end):
            highest = filled(1, -math.inf)
            for column in range(0, width, LANES):
                logs = load(block.likelihoods, row, column)
                predicted, common = filled(1, 1.0), filled(1, 0.0)
                if row == first:
                    logs = add(logs, load(block.start, 0, column))
                else:
                    common, predicted = _exponent(moves, block, row - 1, column), filled(1, 0.0)
                    place = column // LANES
                    for state in range(moves.sources[place, 0], moves.sources[place, 1]):
                        term = _arriving(moves, block, row - 1, state, column, common)
                        predicted = add(predicted, term)
                whole = add(add_product(filled(1, _ROUNDER), 1 / _LOG_2, logs), -_ROUNDER)
                # The bounds act only on a log so large that its rounding error is beyond them.
                rest = minimum(maximum(add_product(logs, -_LOG_2, whole), -1.0), 1.0)
                store(times(predicted, exponential(rest)), mantissas, row, column)
                store(add(common, whole), exponents, row, column)
                highest = maximum(highest, add(common, whole))
            shift = largest(highest)
            steps[row] = shift * _LOG_2
            if shift == -math.inf:
                continue
            for column in range(0, width, LANES):
                store(add(load(exponents, row, column), -shift), exponents, row, column)
            if every or row == end - 1:
                sums = filled(1, 0.0)
                for column in range(0, width, LANES):
                    powers = _power(load(exponents, row, column))
                    sums = add_product(sums, powers, load(mantissas, row, column))
                before, log_total = log_total, math.log(total(sums))
                steps[row] += log_total - before
            if (row - first) % _NORMALISE_EVERY == _NORMALISE_EVERY - 1:
                for state in range(width):
                    mantissas[row, state], more = math.frexp(mantissas[row, state])
                    exponents[row, state] += more
        for state in range(width if first < end else 0):
            if exponents[end - 1, state] > -math.inf:
                log = math.log(mantissas[end - 1, state]) - log_total
                exponents[end - 1, state] = exponents[end - 1, state] * _LOG_2 + log


@lean_kernel
def extended_backward(moves: ExtendedMoves, block: StepBlock, terms: Floats, used: Floats) -> None:
    """Fill in the posteriors, given each word's last, and add the expected moves to `used`.

    `terms` is room for a SIMD vector a state.
    """
    bounds, posteriors = block.bounds, block.posteriors
    for word in range(len(bounds) - 1):
        for row in range(bounds[word + 1] - 2, bounds[word] - 1, -1):
            for column in range(0, posteriors.shape[1], LANES):
                store(filled(1, 0.0), posteriors, row, column)
            for column in range(0, posteriors.shape[1], LANES):
                later, place = load(posteriors, row + 1, column), column // LANES
                if largest(later) == 0:
                    continue
                common, predicted = _exponent(moves, block, row, column), filled(1, 0.0)
                for state in range(moves.sources[place, 0], moves.sources[place, 1]):
                    term = _arriving(moves, block, row, state, column, common)
                    store(term, terms, state, 0)
                    predicted = add(predicted, term)
                ratios = times(later, where(predicted, divide(filled(1, 1.0), predicted), 0.0))
                for state in range(moves.sources[place, 0], moves.sources[place, 1]):
                    taken = times(load(terms, state, 0), ratios)
                    store(add(load(used, state, column), taken), used, state, column)
                    posteriors[row, state] += total(taken)


@inlined
def _exponent(moves: ExtendedMoves, block: StepBlock, row: int, column: int) -> Vector:
    """For each of a vector of states, the largest exponent of a way into it from `row`."""
    highest, place = filled(1, -math.inf), column // LANES
    for state in range(moves.sources[place, 0], moves.sources[place, 1]):
        own = add(load(moves.exponents, state, column), entry(block.forward, row, state))
        highest = maximum(highest, own)
    return highest


@inlined
def _arriving(
    moves: ExtendedMoves, block: StepBlock, row: int, state: int, column: int, common: Vector
) -> Vector:
    """The weights that go from `state` to a vector of states, in units of 2 ** `common`."""
    own = add(load(moves.exponents, state, column), entry(block.forward, row, state))
    weights = times(load(moves.mantissas, state, column), entry(block.likelihoods, row, state))
    return times(weights, _power(add_product(own, -1.0, common)))


@inlined
def _power(exponents: Vector) -> Vector:
    """Two to these integers, none positive. It is zero for NaN, and where it is negligible."""
    powers = power_of_two(add(maximum(exponents, _NEGLIGIBLE), _ROUNDER + _BIAS))
    return where(at_least(exponents, _NEGLIGIBLE), powers, 0.0)
