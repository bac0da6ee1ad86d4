"""The scaled forward pass (Rabiner, 1989) over a trie: one matrix product a group of nodes.

A node's vector is rescaled by a power of two when it grows too large or too small, which is exact.
Scaling cannot save an entry that is tiny beside the others, and such an entry may win later. So
each node also carries a bound on its underflow error. A result that this error could change is
marked as not trusted, for the caller to redo in logs. Once every entry is far above the bound, the
loss is an ordinary rounding error, and the bound is reset.

The pass runs in the precision of the model's rows. Single precision has no such bound: it is for
stochastic models whose every probability is far from zero, so that no path can be lost.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from automata.arrays import Codes, Floats, Indices
from automata.engine.corpus.trie import Layout
from automata.engine.simd.jit import inlined, inner, lean_kernel
from automata.engine.simd.products import multiply, multiply_row
from automata.engine.simd.vectors import (
    LANES,
    Rows,
    absolute,
    add_product,
    entry,
    filled_like,
    lanes,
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

FLOOR = 1e-250  # so far above underflow that the backward pass cannot overflow either
_SMALL, _SMALL_SINGLE, _LARGE = 2.0**-64, 2.0**-20, 2.0**32
_LOSS = 1e-280  # more than one step can lose to underflow
_MARGIN = 2.0**60
LOG_TWO = math.log(2)

INITIAL, FINAL, ONES, ROW_SUMS = range(4)  # the rows of `DenseModel.vectors`
EXPONENT, LEAST, FACTOR, ERROR = range(4)  # the columns of `Workspace.scales`
STOPPED, OPEN = range(2)  # the columns of `Readout.values` and `Readout.trusted`


class DenseModel(NamedTuple):
    """A model in padded rows. A factored one has emissions and a single matrix."""

    n_states: int
    factored: bool
    matrices: Rows
    emissions: Rows
    vectors: Rows
    least_weight: float
    """No weight of an arc, other than zero, is smaller than this."""
    least_initial: float
    least_final: float
    growth: float
    """At least one, and no step or stop multiplies the sum of a vector's sizes by more."""


class Workspace(NamedTuple):
    """One thread's working memory, with a row for each node of a band."""

    alpha: Rows
    scales: Floats
    """The true vector is `alpha * 2**EXPONENT`. LEAST is its smallest non-zero size, and FACTOR is
    what this node's own rescaling multiplied by. ERROR bounds what underflow has lost."""
    carried_alpha: Rows
    carried_scales: Floats
    level: Rows
    rows: Codes
    """0, 1, 2 and so on."""


class Readout(NamedTuple):
    """The forward results (a *reading*) at each of the sorted `nodes`. `states` may be empty."""

    nodes: Indices
    values: Floats
    exponents: Floats
    trusted: NDArray[np.bool_]
    states: Floats


@lean_kernel
def read_slices(
    tables: DenseModel, layout: Layout, first: int, last: int, space: Workspace, readout: Readout
) -> None:
    """Fill in `readout` for its nodes in the slices from `first` to `last`."""
    for part in range(first, last):
        root = layout.levels[layout.bands[layout.slices[part], 0]]
        beyond = layout.levels[layout.bands[layout.slices[part + 1] - 1, 1] + 1]
        if first_from(readout.nodes, root) < first_from(readout.nodes, beyond):
            forward_slice(tables, layout, part, space, readout)


@inner
def forward_slice(
    tables: DenseModel, layout: Layout, part: int, space: Workspace, readout: Readout
) -> int:
    """Run through one slice, keeping each band's first level; return how many rows were kept."""
    levels = layout.levels
    start_row(tables, space)
    reading = first_from(readout.nodes, levels[layout.bands[layout.slices[part], 0]])
    carried, source = 0, 0
    for band in range(layout.slices[part], layout.slices[part + 1]):
        first, last = layout.bands[band, 0], layout.bands[band, 1]
        base, count = levels[first], levels[first + 1] - levels[first]
        copy_rows(space.carried_alpha, carried, space.alpha, source, count)
        copy_rows(space.carried_scales, carried, space.scales, source, count)
        forward_band(tables, layout, band, space, carried)
        while reading < len(readout.nodes) and readout.nodes[reading] < levels[last + 1]:
            read_row(tables, space, readout.nodes[reading] - base, readout, reading)
            reading += 1
        carried, source = carried + count, levels[last] - base
    return carried


@inner
def forward_band(
    tables: DenseModel, layout: Layout, band: int, space: Workspace, carried: int
) -> None:
    """Compute a band's vectors from its first level, which is kept from row `carried` on."""
    levels, alpha, size = layout.levels, space.alpha, tables.n_states
    first_level = layout.bands[band, 0]
    base = levels[first_level]
    symbols, parents = layout.symbols[base:], layout.parents[base:]
    copy_rows(alpha, 0, space.carried_alpha, carried, levels[first_level + 1] - base)
    copy_rows(space.scales, 0, space.carried_scales, carried, levels[first_level + 1] - base)
    if goes_row_by_row(layout, band, tables):
        for row in range(levels[first_level + 1] - base, levels[layout.bands[band, 1] + 1] - base):
            step_row(tables, space, row, parents[row], symbols[row])
        return
    for level in range(first_level + 1, layout.bands[band, 1] + 1):
        first, last = levels[level] - base, levels[level + 1] - base
        if tables.factored:
            for row in range(first, last):
                _emit(space.level, row - first, alpha, parents[row], tables.emissions, symbols[row])
            rows = space.rows[first:last]
            multiply(alpha, rows, space.level, space.rows, tables.matrices, 0, size, False)
        else:
            start = first
            while start < last:
                stop = run_end(symbols, start, last)
                rows, top = space.rows[start:stop], symbols[start] * size
                multiply(alpha, rows, alpha, parents[start:stop], tables.matrices, top, size, False)
                start = stop
        for row in range(first, last):
            _rescale(
                alpha, space.scales, row, parents[row], size, tables.least_weight, tables.growth
            )


@inlined
def step_row(tables: DenseModel, space: Workspace, row: int, parent: int, symbol: int) -> None:
    """Compute one node's vector from its parent's."""
    alpha, size = space.alpha, tables.n_states
    if tables.factored and size <= lanes(alpha):
        # A step this small mostly waits for the one before, so the emission is kept off that path.
        sums = filled_like(alpha, 1, 0.0)
        for state in range(size):
            moves = load(tables.matrices, state, 0)
            arcs = times(moves, entry(tables.emissions, symbol, state))
            sums = add_product(sums, entry(alpha, parent, state), arcs)
        store(sums, alpha, row, 0)
    elif tables.factored:
        _emit(space.level, 0, alpha, parent, tables.emissions, symbol)
        multiply_row(alpha, row, space.level, 0, tables.matrices, 0, size, False)
    else:
        multiply_row(alpha, row, alpha, parent, tables.matrices, symbol * size, size, False)
    _rescale(alpha, space.scales, row, parent, size, tables.least_weight, tables.growth)


@inlined
def goes_row_by_row(layout: Layout, band: int, tables: DenseModel) -> bool:
    """Whether a band's groups are too thin, or the model too small, to gain from tiles."""
    first, last = layout.bands[band, 0], layout.bands[band, 1]
    nodes = layout.levels[last + 1] - layout.levels[first + 1]
    return bool(tables.n_states <= lanes(tables.vectors) or nodes < 3 * (last - first))


@inlined
def _emit(out: Rows, row: int, alpha: Rows, parent: int, emissions: Rows, symbol: int) -> None:
    for column in range(0, alpha.shape[1], lanes(alpha)):
        emitted = times(load(alpha, parent, column), load(emissions, symbol, column))
        store(emitted, out, row, column)


@inner
def start_row(tables: DenseModel, space: Workspace) -> None:
    """Put the initial vector in row 0."""
    copy_rows(space.alpha, 0, tables.vectors, INITIAL, 1)
    space.scales[0, EXPONENT], space.scales[0, LEAST], space.scales[0, ERROR] = 0.0, 1.0, 0.0
    _rescale(space.alpha, space.scales, 0, 0, tables.n_states, tables.least_initial, 1.0)


@inlined
def _rescale(
    alpha: Rows,
    scales: Floats,
    row: int,
    parent: int,
    size: int,
    least_weight: float,
    growth: float,
) -> None:
    highs, lows = filled_like(alpha, 1, 0.0), filled_like(alpha, 1, math.inf)
    for column in range(0, alpha.shape[1], lanes(alpha)):
        sizes = absolute(load(alpha, row, column))
        highs, lows = maximum(highs, sizes), minimum(lows, where(sizes, sizes, lows))
    high, low = np.float64(largest(highs)).item(), np.float64(smallest(lows)).item()
    exponent, factor = entry(scales, parent, EXPONENT), 1.0
    error: float = entry(scales, parent, ERROR)
    if error != 0 or low < FLOOR or entry(scales, parent, LEAST) * least_weight < FLOOR:
        error, lowest = error * growth + _LOSS, low
        for state in range(size):
            lowest = min(lowest, abs(float(entry(alpha, row, state))))
        if lowest >= max(error * _MARGIN, FLOOR):
            error = 0.0
    if 0 < high < (_SMALL if lanes(alpha) == LANES else _SMALL_SINGLE) or high > _LARGE:
        # On the bits: a call to frexp or ldexp would make the loop around it spill its registers.
        shift = min(max((np.float64(high).view(np.int64).item() >> 52) - 1022, -1000), 1000)
        exponent, factor = exponent + shift, np.int64((1023 - shift) << 52).view(np.float64).item()
        error = error * factor + _LOSS * (low * factor < FLOOR) if high < math.inf else math.inf
        for column in range(0, alpha.shape[1], lanes(alpha)):
            store(times(load(alpha, row, column), factor), alpha, row, column)
    scales[row, EXPONENT], scales[row, LEAST] = exponent, min(low * factor, 1.0)
    scales[row, FACTOR], scales[row, ERROR] = factor, error


@inlined
def read_row(
    tables: DenseModel, space: Workspace, row: int, readout: Readout, reading: int
) -> None:
    """Fill in one reading from the vector in `row`."""
    error = space.scales[row, ERROR] * tables.growth
    if space.scales[row, LEAST] * tables.least_final < FLOOR:
        error += _LOSS
    readout.exponents[reading] = space.scales[row, EXPONENT]
    for kind in range(2):
        sums = filled_like(space.alpha, 1, 0.0)
        for column in range(0, space.alpha.shape[1], lanes(space.alpha)):
            ending = load(tables.vectors, FINAL + kind, column)
            sums = add_product(sums, load(space.alpha, row, column), ending)
        readout.values[reading, kind] = total(sums)
        readout.trusted[reading, kind] = error * _MARGIN <= abs(total(sums)) < math.inf
    if len(readout.states):
        for state in range(tables.n_states):
            readout.states[reading, state] = space.alpha[row, state]


@inlined
def log_reading(readout: Readout, reading: int, kind: int) -> float:
    """The log of one result, with its scale."""
    return float(np.log(readout.values[reading, kind]) + readout.exponents[reading] * LOG_TWO)


@inner
def copy_rows(target: Rows, target_row: int, source: Rows, source_row: int, count: int) -> None:
    """Copy `count` rows between two different arrays of one width."""
    for row in range(count):
        for column in range(target.shape[1]):
            target[target_row + row, column] = source[source_row + row, column]


@inlined
def run_end(symbols: Codes, start: int, limit: int) -> int:
    """Where the run of equal symbols that begins at `start` ends."""
    stop = start + 1
    while stop < limit and symbols[stop] == symbols[start]:
        stop += 1
    return stop


@inner
def first_from(ordered: Indices, value: int) -> int:
    """The first place in `ordered` that holds `value` or more."""
    low, high = 0, len(ordered)
    while low < high:
        middle = (low + high) // 2
        if ordered[middle] < value:
            low = middle + 1
        else:
            high = middle
    return low
