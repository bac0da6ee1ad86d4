"""The complex numbers, in floating point."""

import cmath
from contextlib import suppress
from typing import SupportsComplex, SupportsFloat

import numpy as np

from automata.arrays import Weights
from automata.errors import Divergent, SemiringError
from automata.semirings.base import AnySemiring, Field, NativeOperators
from automata.semirings.derived import Convert, Paired
from automata.semirings.floats import MARGIN, REAL, spectral_radius


class Complex(NativeOperators[complex], Field[complex], Paired[complex]):
    """The complex numbers, as Python's `complex`: amplitudes, or a Fourier transform."""

    accepts: SupportsComplex | SupportsFloat
    _entry: np.complex128
    name = "COMPLEX"
    dtype = np.complex128
    zero, one = 0j, 1 + 0j
    base, nilpotent, stars_by_pivots = REAL, False, False

    def coerce(self, value: object) -> complex:
        if isinstance(value, SupportsComplex | SupportsFloat) and not getattr(value, "ndim", 0):
            with suppress(TypeError):  # as of a formula that holds a symbol
                if cmath.isfinite(number := complex(value)):
                    return number
        raise ValueError("weights are finite complex numbers")

    def array(self, values: object, shape: tuple[int | None, ...], what: str) -> Weights:
        with suppress(TypeError, ValueError):
            if (given := np.asarray(values)).dtype.kind in "biufc":
                return self.join(*(REAL.array(own, shape, what) for own in self.split(given)))
        return super().array(values, shape, what)

    def check(self, weights: Weights) -> None:
        super().check(weights)
        for weight in weights[~np.isfinite(weights)][:1]:
            raise SemiringError(f"a weight is {weight}, but those of {self} are finite")

    def divide(self, left: Weights, right: Weights) -> Weights:
        return np.asarray(left / right)

    def matmul(self, left: Weights, right: Weights) -> Weights:
        return np.asarray(left @ right)

    def star(self, value: complex) -> complex:
        if abs(value) >= 1 - MARGIN:
            raise Divergent(f"the sum of the powers of {value} diverges")
        return 1 / (1 - value)

    def star_times(self, matrix: Weights, right: Weights) -> Weights:
        if (radius := spectral_radius(matrix)) >= 1 - MARGIN:
            raise Divergent(f"the sum of the powers of a matrix of radius {radius:.6g} diverges")
        return np.linalg.solve(np.eye(len(matrix)) - matrix, right)

    def from_numbers(self, numbers: Weights) -> Weights:
        return numbers.astype(np.complex128)

    def split(self, weights: Weights) -> tuple[Weights, Weights]:
        return weights.real.copy(), weights.imag.copy()

    def join(self, first: Weights, second: Weights) -> Weights:
        numbers = first.astype(np.complex128)
        numbers.imag = second
        return numbers

    def embedded(self, weights: Weights, source: AnySemiring, convert: Convert) -> Weights:
        if isinstance(source, Paired) and source.nilpotent:
            return convert(source.projected(weights), source.base, self)
        return self.join(*(convert(own, source, REAL) for own in source.complex_parts(weights)))

    def projected(self, weights: Weights) -> Weights:
        for weight in weights[weights.imag != 0][:1]:
            raise SemiringError(f"the weight {weight} is not a real number")
        return super().projected(weights)


COMPLEX = Complex()
