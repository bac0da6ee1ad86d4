"""The integers modulo a small prime, in machine words: where exact searches are first run.

A product of matrices is exact in floats, so it is one call of BLAS.
"""

import math
from collections.abc import Callable, Iterator
from fractions import Fraction
from typing import cast

import numpy as np
from flint import fmpz

from automata.arrays import Flags, Indices, Weights
from automata.semirings.base import AnyField, Field

PRIME_BOUND = 1 << 20
_EXACT_TERMS = 1 << 13  # so many products of residues have an exact sum in a float


class Modular(Field[int]):
    """The integers modulo a prime below 2^20."""

    dtype = np.int64
    zero = 0
    one = 1

    def __init__(self, prime: int) -> None:
        self.prime = prime
        self.name = f"integers modulo {prime}"
        self.plus, self.times = cast(np.ufunc, self.add), cast(np.ufunc, self.multiply)

    def add(self, left: int, right: int) -> int:
        return (left + right) % self.prime

    def multiply(self, left: int, right: int) -> int:
        return left * right % self.prime

    def subtract(self, left: Weights, right: Weights) -> Weights:
        difference = left - right
        return np.asarray(difference + self.prime * (difference < 0))

    def divide(self, left: Weights, right: Weights) -> Weights:
        if not right.all():
            raise ZeroDivisionError(f"a denominator is a multiple of {self.prime}")
        distinct, places = np.unique(right, return_inverse=True) if len(right) > 1 else (right, 0)
        inverses = np.array([pow(value, -1, self.prime) for value in distinct.tolist()], np.int64)
        return np.asarray(left * inverses[places] % self.prime) if len(right) else left

    def nonzero(self, weights: Weights) -> Flags:
        return np.asarray(weights != 0)

    def sum(self, weights: Weights, axis: int) -> Weights:
        return np.asarray(weights.sum(axis) % self.prime)

    def sum_by(self, weights: Weights, groups: Indices, n_groups: int) -> Weights:
        sums = self.zeros((n_groups, *weights.shape[1:]))
        np.add.at(sums, groups, weights)
        return sums % self.prime

    def matmul(self, left: Weights, right: Weights) -> Weights:
        product = np.zeros((len(left), right.shape[1]), np.int64)
        for first in range(0, len(right), _EXACT_TERMS):
            span = slice(first, first + _EXACT_TERMS)
            factors = left[:, span].astype(float), right[span].astype(float, copy=False)
            product += np.matmul(*factors).astype(np.int64)
        return product % self.prime

    def multiplier(self, matrix: Weights) -> Callable[[Weights], Weights]:
        return super().multiplier(matrix.astype(float))

    def small_fractions(self, residues: Weights, field: AnyField) -> Weights | None:
        """The fractions with short terms that have these residues, in `field`; None if one has not.

        By rational reconstruction (Wang, 1981).
        """
        distinct, places = np.unique(residues, return_inverse=True)
        bound, fractions = math.isqrt(self.prime // 2), []
        for residue in distinct.tolist():
            (above, below), (larger, smaller) = (residue, 1), (self.prime, 0)
            while above > bound:
                quotient, rest = divmod(larger, above)
                above, below, larger, smaller = rest, smaller - quotient * below, above, below
            if abs(below) > bound:
                return None
            fractions.append(field.coerce(Fraction(above, below)))
        return np.fromiter(fractions, object, len(fractions))[places].reshape(residues.shape)


def prime_fields() -> Iterator[Modular]:
    """The fields to try, in a fixed order."""
    return (Modular(n) for n in range(PRIME_BOUND - 1, 2, -2) if fmpz(n).is_prime())
