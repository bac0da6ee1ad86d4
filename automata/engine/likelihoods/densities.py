"""The log-densities and weighted sums of the built-in emissions, on a block of steps.

`rows` has a row for each step, in which NaN is a gap. Every other table has a column for each
state, in whole SIMD vectors. A step costs the states times the columns, or times their square for a
full covariance. A deviation is taken before it is squared, so a large offset costs no digits.
"""

import math

import numpy as np

from automata.arrays import Floats
from automata.engine.simd.jit import inlined, lean_kernel
from automata.engine.simd.vectors import (
    LANES,
    Vector,
    add,
    add_product,
    aligned,
    entry,
    filled,
    lane,
    load,
    padded,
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
    for first in range(0, len(rows), _CACHED_ROWS // 4):
        for place in range(0, out.shape[1], LANES):
            for column in range(rows.shape[1]):
                mean, factor = load(table, 3 * column, place), load(table, 3 * column + 1, place)
                constant = load(table, 3 * column + 2, place)
                for row in range(first, min(first + _CACHED_ROWS // 4, len(rows))):
                    value = entry(rows, row, column)
                    if value == value:
                        deviation = add(mean, value)
                        logs = add_product(constant, deviation, times(deviation, factor))
                        store(add(load(out, row, place), logs), out, row, place)


@lean_kernel
def add_full_logs(rows: Floats, tables: tuple[Floats, ...], out: Floats) -> bool:
    """`tables` are minus the means, the inverse Cholesky factors and the constants.

    Rows with gaps are skipped, and the result says whether there were any.
    """
    (means, roots, constants), size, skipped = tables, rows.shape[1], False
    for place in range(0, out.shape[1], LANES):
        # Four rows at a time share their loads of the tables; the last may be repeated.
        for row in range(0, len(rows), 4):
            last = len(rows) - 1
            second, third, fourth = min(row + 1, last), min(row + 2, last), min(row + 3, last)
            a = b = c = d = filled(1, 0.0)
            for column in range(size):
                w = x = y = z = filled(1, 0.0)
                for other in range(column + 1):
                    mean, root = (
                        load(means, other, place),
                        load(roots, column * size + other, place),
                    )
                    w = add_product(w, root, add(mean, entry(rows, row, other)))
                    x = add_product(x, root, add(mean, entry(rows, second, other)))
                    y = add_product(y, root, add(mean, entry(rows, third, other)))
                    z = add_product(z, root, add(mean, entry(rows, fourth, other)))
                a, b = add_product(a, w, w), add_product(b, x, x)
                c, d = add_product(c, y, y), add_product(d, z, z)
            constant = load(constants, 0, place)
            skipped |= _add_squares(a, constant, rows, out, row, place)
            skipped |= _add_squares(b, constant, rows, out, row + 1, place)
            skipped |= _add_squares(c, constant, rows, out, row + 2, place)
            skipped |= _add_squares(d, constant, rows, out, row + 3, place)
    return skipped


@inlined
def _add_squares(
    squares: Vector, constant: Vector, rows: Floats, out: Floats, row: int, place: int
) -> bool:
    if row >= len(rows):
        return False
    if math.isnan(lane(squares, 0)) and _has_gap(rows, row):
        return True
    store(add(load(out, row, place), add_product(constant, -0.5, squares)), out, row, place)
    return False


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


def product_sums(rows: Floats, centre: Floats, weights: Floats) -> Floats:
    """For each column of `weights`, the weighted sum of z z', where z is 1 and then the deviations.

    Rows with gaps are skipped.
    """
    size = len(centre) + 1
    out = np.zeros((size, padded(size, 4), weights.shape[1]))
    _add_products(rows, centre, weights, np.zeros((_CACHED_ROWS, out.shape[1])), out)
    sums = out[:, :size].T
    return np.where(np.tri(size, dtype=np.bool_), sums.mT, sums)


@lean_kernel
def _add_products(rows: Floats, centre: Floats, weights: Floats, z: Floats, out: Floats) -> None:
    """Fills at least the lower triangle, four entries at a time."""
    for first in range(0, len(rows), _CACHED_ROWS):
        count = min(_CACHED_ROWS, len(rows) - first)
        for row in range(count):
            whole = not _has_gap(rows, first + row)
            z[row, 0] = whole
            for column in range(len(centre)):
                deviation = entry(rows, first + row, column) - centre[column]
                z[row, column + 1] = deviation if whole else 0.0
        for place in range(0, weights.shape[1], LANES):
            for column in range(len(out)):
                sums = out[column]
                for top in range(0, column + 1, 4):
                    a = b = c = d = filled(1, 0.0)
                    for row in range(count):
                        own = times(load(weights, first + row, place), entry(z, row, column))
                        a = add_product(a, entry(z, row, top), own)
                        b = add_product(b, entry(z, row, top + 1), own)
                        c = add_product(c, entry(z, row, top + 2), own)
                        d = add_product(d, entry(z, row, top + 3), own)
                    store(add(load(sums, top, place), a), sums, top, place)
                    store(add(load(sums, top + 1, place), b), sums, top + 1, place)
                    store(add(load(sums, top + 2, place), c), sums, top + 2, place)
                    store(add(load(sums, top + 3, place), d), sums, top + 3, place)


@inlined
def _has_gap(rows: Floats, row: int) -> bool:
    found = False
    for column in range(rows.shape[1]):
        found |= math.isnan(entry(rows, row, column))
    return found
