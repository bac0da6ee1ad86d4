"""The backward pass of forward-backward over a trie, which gives Baum-Welch's expected counts.

Costs two more matrix products a node than the forward pass. A slice of several bands runs forward
once more, band by band, in place of storing every vector.
"""

from typing import NamedTuple

from automata.arrays import Codes, Floats
from automata.engine.corpus.trie import Layout
from automata.engine.dense.forward import (
    FACTOR,
    FINAL,
    INITIAL,
    OPEN,
    ROW_SUMS,
    STOPPED,
    DenseModel,
    Readout,
    Workspace,
    copy_rows,
    first_from,
    forward_band,
    forward_slice,
    goes_row_by_row,
    run_end,
)
from automata.engine.simd.jit import inlined, inner, lean_kernel
from automata.engine.simd.products import add_outer_products, multiply, multiply_row
from automata.engine.simd.vectors import (
    Rows,
    add,
    add_product,
    entry,
    filled_like,
    lanes,
    load,
    store,
    times,
    where,
)


class Backward(NamedTuple):
    """What the backward pass needs beyond the forward one."""

    transposed: Rows
    """`DenseModel.matrices` with each matrix transposed."""
    by_symbol: Codes
    """`Trie.by_symbol`, which only the counts of dense matrices need."""
    masses: Floats
    """For each reading, the weight of the words that stop there and of those left open."""
    beta: Rows
    """A row for each node of a band, then the rows that are carried from one band to the next."""
    open_masses: Floats
    """For each node of a band. A factored model does not move after an open word's last symbol."""


class Sums(NamedTuple):
    """What is accumulated. `matrices` has yet to be multiplied by the model's own weights."""

    matrices: Rows
    """A block of `block_rows` rows for each matrix."""
    block_rows: int
    emissions: Rows
    vectors: Rows
    """The counts of starting (row INITIAL) and of stopping (row FINAL)."""


@lean_kernel
def count_slices(
    tables: DenseModel,
    layout: Layout,
    first: int,
    last: int,
    space: Workspace,
    readout: Readout,
    back: Backward,
    sums: Sums,
) -> None:
    """Fill in the readout of these slices, and add their trusted words to `sums`."""
    levels, carried_beta = layout.levels, back.beta[len(back.open_masses) :]
    for part in range(first, last):
        carried = forward_slice(tables, layout, part, space, readout)
        first_band, last_band = layout.slices[part], layout.slices[part + 1] - 1
        for band in range(last_band, first_band - 1, -1):
            base, own = levels[layout.bands[band, 0]], levels[layout.bands[band, 0] + 1]
            deepest, beyond = levels[layout.bands[band, 1]], levels[layout.bands[band, 1] + 1]
            carried -= own - base
            _clear(back, beyond - base)
            if band < last_band:
                forward_band(tables, layout, band, space, carried)
                copy_rows(back.beta, deepest - base, carried_beta, 0, beyond - deepest)
            ending = first_from(readout.nodes, base if band == first_band else own)
            for reading in range(ending, first_from(readout.nodes, beyond)):
                _end(tables, space, readout.nodes[reading] - base, readout, reading, back, sums)
            _backward_band(tables, layout, band, space, back, sums)
            copy_rows(carried_beta, 0, back.beta, 0, own - base)
        for state in range(tables.n_states):
            sums.vectors[INITIAL, state] += space.alpha[0, state] * back.beta[0, state]


@inner
def _clear(back: Backward, count: int) -> None:
    for row in range(count):
        back.open_masses[row] = 0.0
        for column in range(0, back.beta.shape[1], lanes(back.beta)):
            store(filled_like(back.beta, 1, 0.0), back.beta, row, column)


@inner
def _end(
    tables: DenseModel,
    space: Workspace,
    row: int,
    readout: Readout,
    reading: int,
    back: Backward,
    sums: Sums,
) -> None:
    """Start the backward vector of the words that end at this row."""
    for kind in range(2):
        mass, value = back.masses[reading, kind], readout.values[reading, kind]
        if mass == 0 or value == 0 or not readout.trusted[reading, kind]:
            continue
        if kind == OPEN and tables.factored:
            back.open_masses[row] = mass / value
            continue
        for column in range(0, back.beta.shape[1], lanes(back.beta)):
            ending = times(load(tables.vectors, FINAL + kind, column), mass / value)
            store(add(load(back.beta, row, column), ending), back.beta, row, column)
            if kind == STOPPED:
                stops = load(sums.vectors, FINAL, column)
                stops = add_product(stops, load(space.alpha, row, column), ending)
                store(stops, sums.vectors, FINAL, column)


@inner
def _backward_band(
    tables: DenseModel, layout: Layout, band: int, space: Workspace, back: Backward, sums: Sums
) -> None:
    levels, alpha, beta, size = layout.levels, space.alpha, back.beta, tables.n_states
    first_level, last_level = layout.bands[band, 0], layout.bands[band, 1]
    base = levels[first_level]
    symbols, parents = layout.symbols[base:], layout.parents[base:]
    own, beyond = levels[first_level + 1], levels[last_level + 1]
    if goes_row_by_row(layout, band, tables):
        for row in range(beyond - base - 1, own - base - 1, -1):
            _unscale(space, back, row)
            if tables.factored:
                multiply_row(space.level, 0, beta, row, back.transposed, 0, size, False)
                _through_emission(tables, space, back, sums, row, 0, parents[row], symbols[row])
            else:
                top = symbols[row] * size
                multiply_row(beta, parents[row], beta, row, back.transposed, top, size, True)
    else:
        for level in range(last_level, first_level, -1):
            first, last = levels[level] - base, levels[level + 1] - base
            for row in range(first, last):
                _unscale(space, back, row)
            if tables.factored:
                rows, sources = space.rows[: last - first], space.rows[first:last]
                multiply(space.level, rows, beta, sources, back.transposed, 0, size, False)
                for row in range(first, last):
                    _through_emission(
                        tables, space, back, sums, row, row - first, parents[row], symbols[row]
                    )
                continue
            start = first
            while start < last:
                stop = run_end(symbols, start, last)
                rows, top = space.rows[start:stop], symbols[start] * size
                multiply(beta, parents[start:stop], beta, rows, back.transposed, top, size, True)
                start = stop
    if tables.factored:
        rows = space.rows[own - base : beyond - base]
        add_outer_products(sums.matrices, 0, sums.block_rows, alpha, space.rows, beta, rows)
    else:
        _count_arcs(symbols, parents, back.by_symbol[own:beyond], alpha, beta, sums)


@inlined
def _unscale(space: Workspace, back: Backward, row: int) -> None:
    """Once a node's backward vector is complete, undo the node's own rescaling."""
    factor = entry(space.scales, row, FACTOR)
    for column in range(0, back.beta.shape[1], lanes(back.beta)):
        before = load(space.alpha, row, column)
        # A state that cannot be here adds nothing, and its entry could overflow.
        after = where(before, load(back.beta, row, column), 0.0)
        store(times(after, factor), back.beta, row, column)


@inlined
def _through_emission(
    tables: DenseModel,
    space: Workspace,
    back: Backward,
    sums: Sums,
    row: int,
    moved: int,
    parent: int,
    symbol: int,
) -> None:
    """Take a factored model's backward vector, in `space.level[moved]`, through the emission."""
    open_mass = back.open_masses[row] * entry(space.scales, row, FACTOR)
    for column in range(0, back.beta.shape[1], lanes(back.beta)):
        after = load(space.level, moved, column)
        after = add_product(after, open_mass, load(tables.vectors, ROW_SUMS, column))
        emission = load(tables.emissions, symbol, column)
        emitted = times(load(space.alpha, parent, column), emission)
        seen = load(sums.emissions, symbol, column)
        store(add_product(seen, emitted, after), sums.emissions, symbol, column)
        behind = load(back.beta, parent, column)
        store(add_product(behind, emission, after), back.beta, parent, column)
        store(emitted, space.alpha, row, column)  # the node's own vector is needed no more


@inner
def _count_arcs(
    symbols: Codes, parents: Codes, rows: Codes, alpha: Rows, beta: Rows, sums: Sums
) -> None:
    start = 0
    for stop in range(1, len(rows) + 1):
        if stop == len(rows) or symbols[rows[stop]] != symbols[rows[start]]:
            top, group = symbols[rows[start]] * sums.block_rows, rows[start:stop]
            add_outer_products(sums.matrices, top, sums.block_rows, alpha, parents, beta, group)
            start = stop
