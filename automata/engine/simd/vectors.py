"""SIMD vectors for kernels: one register of `LANES` float64 numbers, or twice as many float32 ones.

A model's matrices are small and the rows that meet them are scattered. At that size BLAS spends
more time packing than multiplying, and Numba's vectoriser gives up on loops this short.

The body of each operation is its meaning in NumPy, and is what a kernel run as Python uses.
Arrays are two-dimensional, C-contiguous and a whole number of vectors wide. Compiled code checks no
index.
"""

import ctypes
from typing import TypeAlias, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from automata.arrays import Floats
from automata.engine.simd import codegen
from automata.engine.simd.codegen import LANES as LANES
from automata.engine.simd.codegen import WIDE_LANES as WIDE_LANES
from automata.engine.simd.codegen import compiled_as, lanewise, reduction

Singles: TypeAlias = NDArray[np.float32]
Rows: TypeAlias = NDArray[np.floating]
"""Padded rows, in either precision."""
Vector: TypeAlias = NDArray[np.floating]
_Operand: TypeAlias = Vector | np.floating | float
_Float = TypeVar("_Float", bound=np.floating)

_CACHE_LINE = 64


def padded(columns: int, lanes: int = LANES) -> int:
    """The width of the fewest vectors, but at least one, that hold `columns` numbers."""
    return columns + -columns % lanes or lanes


def aligned(rows: int, columns: int) -> Floats:
    """Float64 zeros, in rows of whole vectors."""
    return _zeros(rows, padded(columns), np.float64)


def aligned_like(array: Rows, rows: int, columns: int) -> Rows:
    """Zeros of the precision of `array`, in rows of whole vectors."""
    return _zeros(rows, padded(columns, lanes(array)), array.dtype.type)


def aligned_wide(rows: int, columns: int) -> Singles:
    """Float32 zeros, in rows of whole wide tiles."""
    return _zeros(rows, padded(columns, WIDE_LANES), np.float32)


def _zeros(rows: int, width: int, dtype: type[_Float]) -> NDArray[_Float]:
    memory = np.zeros(rows * width + _CACHE_LINE // 4, dtype)
    address = ctypes.addressof(ctypes.c_char.from_buffer(memory.data))
    skip = -address % _CACHE_LINE // memory.itemsize
    return memory[skip : skip + rows * width].reshape(rows, width)


@compiled_as(codegen.lanes)
def lanes(array: Rows) -> int:
    """The numbers in a vector of the precision of `array`. Compiled, it is a constant."""
    return LANES * 8 // array.itemsize


@compiled_as(codegen.filled_like)
def filled_like(array: Rows, count: int, value: float) -> Vector:
    """`filled`, in the precision of `array`."""
    return np.full(count * lanes(array), value, array.dtype)


@compiled_as(codegen.filled)
def filled(count: int, value: float) -> Vector:
    """A tile of `count` float64 vectors, with `value` in every lane. `count` is a literal."""
    return np.full(count * LANES, value)


@compiled_as(codegen.entry)
def entry(array: NDArray[_Float], row: int, column: int) -> _Float:
    """One number of an array, without the test for a negative index."""
    return array.dtype.type(array[row, column])


@compiled_as(codegen.lane)
def lane(vector: Vector, index: int) -> float:
    """One number of a vector. Fast if the loop over `index` unrolls."""
    return _number(vector[index])


@compiled_as(codegen.load)
def load(array: Vector, row: int, column: int) -> Vector:
    """The vector that starts at this place."""
    return array[row, column : column + lanes(array)].copy()


@compiled_as(codegen.load_wide)
def load_wide(array: Singles, row: int, column: int) -> Vector:
    """The tile of `WIDE_LANES` float32 numbers that starts at this place."""
    return array[row, column : column + WIDE_LANES].copy()


@compiled_as(codegen.load)
def load_tile(array: Vector, row: int, column: int, like: Vector) -> Vector:
    """As many vectors as the tile `like` has, from this place on."""
    return array[row, column : column + len(like)].copy()


@compiled_as(codegen.store)
def store(vector: Vector, array: Vector, row: int, column: int) -> None:
    """Write a vector or a tile, from this place on."""
    array[row, column : column + len(vector)] = vector


@compiled_as(lanewise(codegen.add))
def add(left: Vector, right: _Operand) -> Vector:
    return np.add(left, right, dtype=left.dtype)


@compiled_as(lanewise(codegen.times))
def times(left: Vector, right: _Operand) -> Vector:
    return np.multiply(left, right, dtype=left.dtype)


@compiled_as(lanewise(codegen.divide))
def divide(left: Vector, right: _Operand) -> Vector:
    return np.divide(left, right, dtype=left.dtype)


@compiled_as(lanewise(codegen.add_product))
def add_product(base: Vector, left: _Operand, right: Vector) -> Vector:
    """`base + left * right`, fused where the processor can."""
    return base + times(right, left)


@compiled_as(lanewise(codegen.absolute))
def absolute(vector: Vector) -> Vector:
    return np.abs(vector)


@compiled_as(lanewise(codegen.power_of_two))
def power_of_two(vector: Vector) -> Vector:
    """The float64 numbers whose exponent fields are the lowest bits of these."""
    return (vector.view(np.int64) << 52).view(np.float64)


@compiled_as(lanewise(codegen.maximum))
def maximum(left: Vector, right: _Operand) -> Vector:
    """The larger in each lane; `right` where either is NaN."""
    return np.where(left > right, left, right).astype(left.dtype)


@compiled_as(lanewise(codegen.minimum))
def minimum(left: Vector, right: _Operand) -> Vector:
    """The smaller in each lane; `right` where either is NaN."""
    return np.where(left < right, left, right).astype(left.dtype)


@compiled_as(lanewise(codegen.at_least))
def at_least(left: Vector, right: _Operand) -> Vector:
    """One where `left >= right`, and zero elsewhere."""
    return (left >= right).astype(left.dtype)


@compiled_as(lanewise(codegen.where))
def where(test: Vector, chosen: _Operand, otherwise: _Operand) -> Vector:
    """`chosen` where `test` is not zero."""
    return np.where(test, chosen, otherwise).astype(test.dtype)


@compiled_as(reduction(codegen.add))
def total(vector: Vector) -> float:
    return _number(vector.sum())


@compiled_as(reduction(codegen.maximum))
def largest(vector: Vector) -> float:
    return _number(vector.max())


@compiled_as(reduction(codegen.minimum))
def smallest(vector: Vector) -> float:
    return _number(vector.min())


@compiled_as(codegen.bits_at_least)
def bits_at_least(vector: Vector, bound: np.float32) -> int:
    """An integer with a bit set for each lane of a tile that reaches `bound`."""
    return sum(1 << place for place in np.flatnonzero(vector >= bound).tolist())


@compiled_as(codegen.lowest_bit)
def lowest_bit(bits: int) -> int:
    """The place of the lowest set bit of an integer that is not zero."""
    return (bits & -bits).bit_length() - 1


def _number(value: np.floating) -> float:
    """It stays NumPy's, so that a division by zero gives infinity, as it does in a kernel."""
    return cast(float, value)
