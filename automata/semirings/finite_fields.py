"""The integers modulo a prime of any size. Products of large matrices are taken in FLINT."""

import numbers
from collections.abc import Callable
from typing import SupportsIndex

import numpy as np
from flint import fmpz, fmpz_mat, nmod_mat

from automata.arrays import Flags, Indices, Weights
from automata.errors import Divergent, InvalidSetting, SemiringError
from automata.limits import check_limit
from automata.semirings.base import AnyField, AnySemiring, Field, entrywise
from automata.semirings.derived import Convert, Derived
from automata.semirings.exact import RATIONAL
from automata.semirings.flint_fields import entries_of
from automata.semirings.modular import PRIME_BOUND, Modular
from automata.semirings.static import SupportsRatio
from automata.settings import check_integer

MAX_PRIME_BITS = 2000

_WORD_BITS = 62


class FiniteField(Field[int], Derived[int]):
    """The integers from 0 to `order` - 1, modulo that prime. Made by `finite_field`."""

    accepts: SupportsIndex | SupportsRatio
    zero, one = 0, 1
    base, finite, stars_by_pivots = RATIONAL, True, False

    def __init__(self, order: int) -> None:
        check_integer("the order of a finite field", order, minimum=2)
        self.order = int(order)
        check_limit(self.order.bit_length(), MAX_PRIME_BITS, "bits in the order of a finite field")
        if not fmpz(self.order).is_probable_prime():  # Baillie-PSW
            raise InvalidSetting(f"the order of a finite field must be a prime, and {order} is not")
        self.name = f"finite_field({self.order})"

    def coerce(self, value: object) -> int:
        if not isinstance(value, int | numbers.Rational):
            raise ValueError("weights are integers or Fractions")
        if not (below := int(value.denominator) % self.order):
            raise ValueError(f"its denominator is a multiple of {self.order}")
        return int(value.numerator) * pow(below, -1, self.order) % self.order

    def add(self, left: int, right: int) -> int:
        return (left + right) % self.order

    def multiply(self, left: int, right: int) -> int:
        return left * right % self.order

    def negate(self, weights: Weights) -> Weights:
        return np.asarray(-weights % self.order, object)

    def subtract(self, left: Weights, right: Weights) -> Weights:
        return np.asarray((left - right) % self.order, object)

    def divide(self, left: Weights, right: Weights) -> Weights:
        inverses = entrywise(lambda value: pow(value, -1, self.order), right)
        return np.asarray(left * inverses % self.order, object)

    def nonzero(self, weights: Weights) -> Flags:
        return weights.astype(np.bool_)

    def star(self, value: int) -> int:
        """The solution of x = 1 + `value` x. No sum of powers has a limit here."""
        if value == 1:
            raise Divergent(f"1 has no star in {self}, as x = 1 + x has no solution")
        return pow(1 - value, -1, self.order)

    def star_times(self, matrix: Weights, right: Weights) -> Weights:
        try:
            return self.solve(self.subtract(self.identity(len(matrix)), matrix), right)
        except InvalidSetting as error:
            raise Divergent(f"a matrix has no star in {self}, as 1 is an eigenvalue") from error

    def matmul(self, left: Weights, right: Weights) -> Weights:
        return self.multiplier(right)(left)

    def multiplier(self, matrix: Weights) -> Callable[[Weights], Weights]:
        held = _integers(matrix)
        return lambda rows: entrywise(int, entries_of(_integers(rows) * held)) % self.order

    def cheap_image(self) -> tuple[AnyField, Callable[[Weights], Weights]]:
        if self.order >= PRIME_BOUND:
            return super().cheap_image()
        return Modular(self.order), lambda weights: weights.astype(np.int64)

    def row_reduce(self, matrix: Weights) -> tuple[Weights, Indices]:
        if self.order.bit_length() > _WORD_BITS or not matrix.size:
            return super().row_reduce(matrix)
        reduced, rank = nmod_mat(_integers(matrix), self.order).rref()
        rows = entrywise(int, entries_of(reduced)[:rank])
        return rows, self.nonzero(rows).argmax(axis=1)

    def embedded(self, weights: Weights, source: AnySemiring, convert: Convert) -> Weights:
        if not source.exact:
            raise SemiringError(f"the weights of {source} are rounded; call over(RATIONAL) first")
        return self.coerced(convert(weights, source, RATIONAL))

    def projected(self, weights: Weights) -> Weights:
        raise SemiringError(f"no map from {self} keeps the series; give your own to map_weights")

    def __reduce__(self) -> tuple[object, ...]:
        return finite_field, (self.order,)


def finite_field(order: int) -> FiniteField:
    """The field of the integers modulo a prime. Any integer is taken, and so is a fraction.

    >>> finite_field(7).multiply(3, 5)
    1
    """
    return FiniteField(order)


def _integers(weights: Weights) -> fmpz_mat:
    return fmpz_mat(*weights.shape, weights.ravel().tolist())
