"""A dense or factored model in the padded rows that kernels read. Linear in what is stored."""

import math
from typing import TypeVar

import numpy as np

from automata.arrays import Floats, Weights
from automata.engine.dense.forward import FINAL, INITIAL, ONES, ROW_SUMS, DenseModel
from automata.engine.simd.jit import inner, lean_kernel
from automata.engine.simd.vectors import (
    LANES,
    Rows,
    absolute,
    add,
    aligned,
    aligned_like,
    entry,
    filled,
    load,
    minimum,
    smallest,
    total,
    where,
)
from automata.semirings.base import AnyOrdered
from automata.storage.base import ArrayStorage

_Rows = TypeVar("_Rows", bound=Rows)

_NO_ROWS, _SINGLES = np.zeros((0, LANES)), np.zeros(0, np.float32)


def make_tables(
    semiring: AnyOrdered,
    initial: Weights,
    operators: ArrayStorage,
    final: Weights,
    *,
    stochastic: bool,
) -> DenseModel:
    """The tables of a model. One that is `stochastic` is known never to make a vector grow."""
    size, factored = operators.n_states, operators.factored
    given = operators.transitions, operators.emissions, initial, final
    floats = list(map(semiring.to_floats, given))
    matrices, vectors = padded_rows(floats[0]), aligned(4, size)
    emissions = padded_rows(floats[1]) if factored else _NO_ROWS
    vectors[INITIAL, :size], vectors[FINAL, :size] = floats[2:]
    least = _least_weights(matrices, emissions, vectors, size, factored)
    if floats[0] is not given[0]:  # the conversion may have lost a weight altogether
        move, emission, start, stop = (
            own * bool(np.count_nonzero(after) == np.count_nonzero(semiring.nonzero(before)))
            for own, before, after in zip(least, given, floats, strict=True)
        )
    else:
        move, emission, start, stop = least
    growth = 1.0 if stochastic else _growth(size, matrices, emissions, vectors[FINAL])
    return DenseModel(
        size, factored, matrices, emissions, vectors, move * emission, start, stop, growth
    )


def single_tables(initial: Floats, operators: ArrayStorage, final: Floats) -> DenseModel:
    """The tables in single precision, of a stochastic model with no probability near zero."""
    size, factored = operators.n_states, operators.factored
    ones, row_sums = np.ones(size), operators.transitions[:1].sum(axis=(0, 2))
    parts = operators.transitions, operators.emissions, np.array([initial, final, ones, row_sums])
    matrices, emissions, vectors = (
        _copied(part, aligned_like(_SINGLES, part.size // size, size)) for part in parts
    )
    return DenseModel(size, factored, matrices, emissions, vectors, 1.0, 1.0, 1.0, 1.0)


def padded_rows(array: Floats) -> Floats:
    """The rows of `array`, whatever its other dimensions, as kernels need them."""
    return _copied(array, aligned(math.prod(array.shape[:-1]), array.shape[-1]))


def _copied(array: Floats, rows: _Rows) -> _Rows:
    target = rows if array.ndim == 2 else rows.reshape(*array.shape[:-1], rows.shape[1])
    target[..., : array.shape[-1]] = array
    return rows


def matrices_of(tables: DenseModel) -> Rows:
    """A view of the matrices without their padding, indexed [matrix, source, target]."""
    size, (rows, width) = tables.n_states, tables.matrices.shape
    return tables.matrices.reshape(rows // (size or 1), size, width)[:, :, :size]


def transposed_rows(tables: DenseModel) -> Rows:
    """`tables.matrices` with each matrix transposed, for a backward pass."""
    rows = aligned_like(tables.matrices, len(tables.matrices), tables.n_states)
    _transpose(tables.matrices, tables.n_states, rows)
    return rows


@lean_kernel
def _transpose(matrices: Rows, size: int, rows: Rows) -> None:
    for top in range(0, len(matrices), size):
        for source in range(size):
            for target in range(size):
                rows[top + source, target] = entry(matrices, top + target, source)


@lean_kernel
def _least_weights(
    matrices: Floats, emissions: Floats, vectors: Floats, size: int, factored: bool
) -> tuple[float, float, float, float]:
    """Complete `vectors`; give the least sizes of moves, emissions, initial and final weights."""
    for state in range(size):
        vectors[ONES, state] = 1.0
        if factored:
            sums = filled(1, 0.0)
            for column in range(0, matrices.shape[1], LANES):
                sums = add(sums, load(matrices, state, column))
            vectors[ROW_SUMS, state] = total(sums)
    starts, stops = vectors[INITIAL : INITIAL + 1], vectors[FINAL : FINAL + 1]
    return _least(matrices), _least(emissions), _least(starts), _least(stops)


@inner
def _least(rows: Floats) -> float:
    """The smallest size other than zero, or one if that is smaller."""
    lows = filled(1, 1.0)
    for row in range(len(rows)):
        for column in range(0, rows.shape[1], LANES):
            values = load(rows, row, column)
            lows = minimum(lows, where(values, absolute(values), lows))
    return smallest(lows)


def _growth(size: int, matrices: Floats, emissions: Floats, final: Floats) -> float:
    step, emission, stop = (
        float(np.abs(part).max(initial=0)) for part in (matrices, emissions, final)
    )
    return max(1.0, step * size * (emission if len(emissions) else 1), stop)
