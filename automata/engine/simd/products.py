"""Matrix products over scattered rows, in tiles of four rows by up to three registers.

Rows are named by index arrays, so nothing is gathered or packed first. Each sum runs in index
order whatever the tiling, so a row's result does not depend on the rows beside it.
"""

from automata.arrays import Codes
from automata.engine.simd.jit import inlined, inner
from automata.engine.simd.vectors import (
    Rows,
    Vector,
    add_product,
    entry,
    filled_like,
    lanes,
    load_tile,
    store,
)

_OUTER_ROWS = 96  # summed between two visits to the result, so that they stay in the cache


@inner
def multiply(
    out: Rows,
    out_rows: Codes,
    left: Rows,
    left_rows: Codes,
    matrices: Rows,
    top: int,
    size: int,
    accumulate: bool,
) -> None:
    """Set (or add to) `out[out_rows]` the product of `left[left_rows]` and a matrix.

    The matrix is `matrices[top : top + size]`. `out_rows` holds no repeat.
    """
    column = 0
    while column < out.shape[1]:
        count = _registers_for((out.shape[1] - column) // lanes(out))
        place = (top, size, column, accumulate)
        if count == 3:
            _multiply_tile(
                filled_like(out, 3, 0.0), out, out_rows, left, left_rows, matrices, place
            )
        elif count == 2:
            _multiply_tile(
                filled_like(out, 2, 0.0), out, out_rows, left, left_rows, matrices, place
            )
        else:
            _multiply_tile(
                filled_like(out, 1, 0.0), out, out_rows, left, left_rows, matrices, place
            )
        column += count * lanes(out)


@inlined
def multiply_row(
    out: Rows,
    out_row: int,
    left: Rows,
    left_row: int,
    matrices: Rows,
    top: int,
    size: int,
    accumulate: bool,
) -> None:
    """`multiply` for a single row, without the cost of a call."""
    tiled = out.shape[1] // (3 * lanes(out)) * (3 * lanes(out))
    for column in range(0, tiled, 3 * lanes(out)):
        place = (top, size, column, accumulate)
        _multiply_row_tile(filled_like(out, 3, 0.0), out, out_row, left, left_row, matrices, place)
    for column in range(tiled, out.shape[1], lanes(out)):
        place = (top, size, column, accumulate)
        _multiply_row_tile(filled_like(out, 1, 0.0), out, out_row, left, left_row, matrices, place)


@inner
def add_outer_products(
    out: Rows, top: int, size: int, left: Rows, left_of: Codes, right: Rows, rows: Codes
) -> None:
    """Add the outer product of `left[left_of[row]]` and `right[row]`, for each of `rows`.

    The sum goes to `out[top : top + size]`; `size` is a multiple of four.
    """
    for first in range(0, len(rows), _OUTER_ROWS):
        some = rows[first : first + _OUTER_ROWS]
        column = 0
        while column < out.shape[1]:
            count = _registers_for((out.shape[1] - column) // lanes(out))
            place = (top, size, column)
            if count == 3:
                _outer_tile(filled_like(out, 3, 0.0), out, left, left_of, right, some, place)
            elif count == 2:
                _outer_tile(filled_like(out, 2, 0.0), out, left, left_of, right, some, place)
            else:
                _outer_tile(filled_like(out, 1, 0.0), out, left, left_of, right, some, place)
            column += count * lanes(out)


@inlined
def _registers_for(remaining: int) -> int:
    # Four registers run as 2 + 2, not 3 + 1: a tile of one is bound by addition latency.
    return 2 if remaining == 4 else min(remaining, 3)


@inlined
def _multiply_tile(
    zero: Vector,
    out: Rows,
    out_rows: Codes,
    left: Rows,
    left_rows: Codes,
    matrices: Rows,
    place: tuple[int, int, int, bool],
) -> None:
    top, size, column, accumulate = place
    tiled = len(out_rows) // 4 * 4
    for i in range(0, tiled, 4):
        a, b, c, d = zero, zero, zero, zero
        if accumulate:
            a, b = (
                load_tile(out, out_rows[i], column, a),
                load_tile(out, out_rows[i + 1], column, b),
            )
            c, d = (
                load_tile(out, out_rows[i + 2], column, c),
                load_tile(out, out_rows[i + 3], column, d),
            )
        row_a, row_b, row_c, row_d = (
            left_rows[i],
            left_rows[i + 1],
            left_rows[i + 2],
            left_rows[i + 3],
        )
        for state in range(size):
            weights = load_tile(matrices, top + state, column, zero)
            a = add_product(a, entry(left, row_a, state), weights)
            b = add_product(b, entry(left, row_b, state), weights)
            c = add_product(c, entry(left, row_c, state), weights)
            d = add_product(d, entry(left, row_d, state), weights)
        store(a, out, out_rows[i], column)
        store(b, out, out_rows[i + 1], column)
        store(c, out, out_rows[i + 2], column)
        store(d, out, out_rows[i + 3], column)
    for i in range(tiled, len(out_rows)):
        _multiply_row_tile(zero, out, out_rows[i], left, left_rows[i], matrices, place)


@inlined
def _multiply_row_tile(
    zero: Vector,
    out: Rows,
    out_row: int,
    left: Rows,
    left_row: int,
    matrices: Rows,
    place: tuple[int, int, int, bool],
) -> None:
    top, size, column, accumulate = place
    sums = load_tile(out, out_row, column, zero) if accumulate else zero
    for state in range(size):
        weights = load_tile(matrices, top + state, column, zero)
        sums = add_product(sums, entry(left, left_row, state), weights)
    store(sums, out, out_row, column)


@inlined
def _outer_tile(
    like: Vector,
    out: Rows,
    left: Rows,
    left_of: Codes,
    right: Rows,
    rows: Codes,
    place: tuple[int, int, int],
) -> None:
    top, size, column = place
    for state in range(0, size, 4):
        at = top + state
        a, b = load_tile(out, at, column, like), load_tile(out, at + 1, column, like)
        c, d = load_tile(out, at + 2, column, like), load_tile(out, at + 3, column, like)
        for i in range(len(rows)):
            source = left_of[rows[i]]
            values = load_tile(right, rows[i], column, like)
            a = add_product(a, entry(left, source, state), values)
            b = add_product(b, entry(left, source, state + 1), values)
            c = add_product(c, entry(left, source, state + 2), values)
            d = add_product(d, entry(left, source, state + 3), values)
        store(a, out, at, column)
        store(b, out, at + 1, column)
        store(c, out, at + 2, column)
        store(d, out, at + 3, column)
