"""The log-densities and weighted sums of the built-in emissions, on a block of steps.

`rows` has a row for each step, in which NaN is a gap. Every other table has a column for each
state, in whole SIMD vectors. A step costs the states times the columns, or times their square for a
full covariance. A deviation is taken before it is squared, so a large offset costs no digits.
"""

import math

import numpy as np

from automata.arrays import Floats
from automata.engine.simd.jit import inlined, kernel, lean_kernel
from automata.engine.simd.products import add_outer_products
from automata.engine.simd.vectors import (
    LANES,
    add,
    add_product,
    aligned,
    entry,
    filled,
    load,
    store,
    times,
    where,
)

_LOG_FACTORIALS = np.array([math.lgamma(count + 1) for count in range(1024)])
_CACHED_ROWS = 64


def by_state(table: Floats) -> Floats:
    """An array whose first axis is the state, with that axis last and padded, and the rest flat."""
    padded = aligned(math.prod(table.shape[1:]), len(table))
    padded[:, : len(table)] = table.reshape(len(table), -1).T
    return padded


@lean_kernel
def add_diagonal_logs(rows: Floats, table: Floats, out: Floats) -> None:
    """`table` has three rows a column: minus the mean, minus half the precision, and a constant."""
    for row in range(len(rows)):
        for place in range(0, out.shape[1], LANES):
            logs = load(out, row, place)
            for column in range(rows.shape[1]):
                value = entry(rows, row, column)
                if value == value:
                    deviation = add(load(table, 3 * column, place), value)
                    slope = times(deviation, load(table, 3 * column + 1, place))
                    logs = add(
                        logs, add_product(load(table, 3 * column + 2, place), deviation, slope)
                    )
            store(logs, out, row, place)


@kernel
def add_full_logs(rows: Floats, tables: tuple[Floats, ...], out: Floats) -> None:
    """`tables` are the means, inverse Cholesky factors and constants. Skips a row with gaps."""
    (means, roots, constants), size = tables, rows.shape[1]
    deviations = np.empty((size, LANES))
    for place in range(0, out.shape[1], LANES):
        for row in range(len(rows)):
            if _has_gap(rows, row):
                continue
            squares = filled(1, 0.0)
            for column in range(size):
                deviation = add_product(
                    filled(1, entry(rows, row, column)), -1.0, load(means, column, place)
                )
                store(deviation, deviations, column, 0)
                white = times(deviation, load(roots, column * size + column, place))
                for other in range(column):
                    root = load(roots, column * size + other, place)
                    white = add_product(white, root, load(deviations, other, 0))
                squares = add_product(squares, white, white)
            logs = add_product(load(constants, 0, place), -0.5, squares)
            store(add(load(out, row, place), logs), out, row, place)


@lean_kernel
def add_poisson_logs(rows: Floats, table: Floats, out: Floats) -> None:
    """`table` has two rows a column: minus the rate, and its log."""
    for row in range(len(rows)):
        for column in range(rows.shape[1]):
            count = entry(rows, row, column)
            if count == count:
                small = count < len(_LOG_FACTORIALS)
                constant = -(_LOG_FACTORIALS[int(count)] if small else math.lgamma(count + 1))
                for place in range(0, out.shape[1], LANES):
                    rates = where(filled(1, count), load(table, 2 * column + 1, place), 0.0)
                    logs = add_product(add(load(table, 2 * column, place), constant), count, rates)
                    store(add(load(out, row, place), logs), out, row, place)


@lean_kernel
def add_label_logs(rows: Floats, table: Floats, out: Floats) -> None:
    """`table` has a row for each symbol."""
    for row in range(len(rows)):
        symbol = entry(rows, row, 0)
        if 0 <= symbol < len(table):
            for place in range(0, out.shape[1], LANES):
                store(add(load(out, row, place), load(table, int(symbol), place)), out, row, place)


@lean_kernel
def count_labels(rows: Floats, weights: Floats, out: Floats) -> None:
    """Add each step's weights to the row of its symbol."""
    for row in range(len(rows)):
        value = entry(rows, row, 0)
        if 0 <= value < len(out):
            symbol = int(value)
            for place in range(0, out.shape[1], LANES):
                store(add(load(out, symbol, place), load(weights, row, place)), out, symbol, place)


def power_sums(rows: Floats, centre: Floats, weights: Floats) -> Floats:
    """For each column of `weights`, the weighted sums of the deviations to the powers 0, 1, 2."""
    _add_powers(rows, centre, weights, out := np.zeros((3 * len(centre), weights.shape[1])))
    return out.reshape(len(centre), 3, -1).T


@lean_kernel
def _add_powers(rows: Floats, centre: Floats, weights: Floats, out: Floats) -> None:
    for first in range(0, len(rows), _CACHED_ROWS):
        for column in range(rows.shape[1]):
            top, origin = 3 * column, centre[column]
            for place in range(0, out.shape[1], LANES):
                seen = sums = squares = filled(1, 0.0)
                for row in range(first, min(first + _CACHED_ROWS, len(rows))):
                    deviation = entry(rows, row, column) - origin
                    if deviation == deviation:
                        own = load(weights, row, place)
                        seen, sums = add(seen, own), add_product(sums, deviation, own)
                        squares = add_product(squares, deviation * deviation, own)
                store(add(load(out, top, place), seen), out, top, place)
                store(add(load(out, top + 1, place), sums), out, top + 1, place)
                store(add(load(out, top + 2, place), squares), out, top + 2, place)


@kernel
def product_sums(rows: Floats, centre: Floats, weights: Floats) -> Floats:
    """For each column of `weights`, the weighted sum of z z', where z is 1 and then the deviations.

    Rows with gaps are skipped.
    """
    size, width = rows.shape[1] + 1, weights.shape[1]
    count = (size * (size + 1) // 2 + 3) // 4 * 4
    products, packed = np.zeros((_CACHED_ROWS, count)), np.zeros((count, width))
    deviations, numbers = np.ones(size), np.arange(_CACHED_ROWS, dtype=np.int32)
    for first in range(0, len(rows), _CACHED_ROWS):
        some = numbers[: len(rows) - first]
        for row in range(len(some)):
            at, whole = 0, not _has_gap(rows, first + row)
            for column in range(size):
                own = entry(rows, first + row, column - 1) - centre[column - 1] if column else 1.0
                deviations[column] = own if whole else 0.0
                for other in range(column + 1):
                    products[row, at] = deviations[column] * deviations[other]
                    at += 1
        add_outer_products(packed, 0, count, products, some, weights[first:], some)
    sums, at = np.empty((width, size, size)), 0
    for column in range(size):
        for other in range(column + 1):
            for state in range(width):
                sums[state, column, other] = sums[state, other, column] = packed[at, state]
            at += 1
    return sums


@inlined
def _has_gap(rows: Floats, row: int) -> bool:
    found = False
    for column in range(rows.shape[1]):
        found |= math.isnan(entry(rows, row, column))
    return found
