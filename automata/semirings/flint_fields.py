"""Fields on FLINT's numbers, in which exact algorithms run; `ratios` adds rational functions.

Each can be mapped into the integers modulo a prime, where independence is cheap to decide. Rows
that are independent there are independent; rows that are dependent there only probably are.
"""

import operator
from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import TypeVar, cast

import numpy as np
from flint import fmpq, fmpq_mat, fmpz, fmpz_mat

from automata.arrays import Flags, Floats, Indices, Weights
from automata.errors import Divergent, InvalidSetting, SemiringError
from automata.semirings.base import AnyField, Field, NativeOperators, Ordered, entrywise

T = TypeVar("T")

_PRIME_BOUND = 1 << 20
_EXACT_TERMS = 1 << 13  # so many products of residues have an exact sum in a float


class FlintField(NativeOperators[T], Field[T]):
    """The `working` form of a field. Its values have Python's operators, and images modulo primes.

    It has the name and properties of its `public` field, so any algorithm runs on either.
    """

    weight_scale = "linear"

    def __init__(self, public: AnyField) -> None:
        self._public, self.name = public, repr(public)

    @property
    def public(self) -> AnyField:
        return self._public

    def to_fractions(self, weights: Weights) -> Weights:
        return self.public.to_fractions(self.to_public(weights))

    def to_floats(self, weights: Weights) -> Floats:
        return self.public.to_floats(self.to_public(weights))

    def to_logs(self, weights: Weights) -> Floats:
        return self.public.to_logs(self.to_public(weights))

    def log_moduli(self, weights: Weights) -> Floats:
        return self.public.log_moduli(self.to_public(weights))

    def opposite(self, value: T) -> T:
        """`negate`, for one value."""
        return cast(T, operator.sub(self.zero, value))

    def quotient(self, left: T, right: T) -> T:
        """`divide`, for one pair of values."""
        return cast(T, operator.truediv(left, right))

    def subtract(self, left: Weights, right: Weights) -> Weights:
        return np.asarray(left - right)

    def divide(self, left: Weights, right: Weights) -> Weights:
        return np.asarray(left / right)

    def nonzero(self, weights: Weights) -> Flags:
        return weights.astype(np.bool_)

    def residues(self, weights: Weights, modular: "Modular") -> Indices:
        """The image of `weights` modulo a prime. Raises `ZeroDivisionError` if there is none."""
        used = self.nonzero(weights)
        images = np.zeros(weights.shape, np.int64)
        images[used] = modular.divide(*self._terms(weights[used], modular.prime))
        return images

    @abstractmethod
    def _terms(self, weights: Weights, prime: int) -> tuple[Indices, Indices]:
        """The numerators and denominators of a vector, modulo `prime`."""

    def __eq__(self, other: object) -> bool:
        return isinstance(other, FlintField) and other.public == self.public

    def __hash__(self) -> int:
        return hash(self.public)

    def __reduce__(self) -> tuple[object, ...]:
        return getattr, (self.public, "working")


class Modular(Field[int]):
    """The integers modulo a prime below 2^20. Products are reduced by what consumes them."""

    dtype = np.int64
    zero = 0
    one = 1
    times = np.multiply

    def __init__(self, prime: int) -> None:
        self.prime = prime
        self.name = f"integers modulo {prime}"

    def add(self, left: int, right: int) -> int:
        return (left + right) % self.prime

    def multiply(self, left: int, right: int) -> int:
        return left * right % self.prime

    def subtract(self, left: Weights, right: Weights) -> Weights:
        return np.asarray((left - right) % self.prime)

    def divide(self, left: Weights, right: Weights) -> Weights:
        if not right.all():
            raise ZeroDivisionError(f"a denominator is a multiple of {self.prime}")
        distinct, places = np.unique(right, return_inverse=True) if len(right) > 1 else (right, 0)
        inverses = np.array([pow(value, -1, self.prime) for value in distinct.tolist()], np.int64)
        return np.asarray(left * inverses[places] % self.prime) if len(right) else left

    def nonzero(self, weights: Weights) -> Flags:
        return np.asarray(weights != 0)

    def matmul(self, left: Weights, right: Weights) -> Weights:
        product = np.zeros((len(left), right.shape[1]), np.int64)
        for first in range(0, len(right), _EXACT_TERMS):
            span = slice(first, first + _EXACT_TERMS)
            product += (left[:, span].astype(float) @ right[span].astype(float)).astype(np.int64)
        return product % self.prime


def prime_fields() -> Iterator[Modular]:
    """The fields to try, in a fixed order."""
    return (Modular(n) for n in range(_PRIME_BOUND - 1, 2, -2) if fmpz(n).is_prime())


class FlintRationals(FlintField[fmpq], Ordered[fmpq]):
    """The rationals, as `flint.fmpq`."""

    zero = fmpq(0)
    one = fmpq(1)

    def coerce(self, value: object) -> fmpq:
        return value if type(value) is fmpq else fmpq(*self.public.coerce(value).as_integer_ratio())

    def negative(self, weights: Weights) -> Flags:
        return np.asarray(weights < self.zeros(()), np.bool_)

    def to_floats(self, weights: Weights) -> Floats:
        try:  # FLINT's own conversion truncates
            return entrywise(lambda value: int(value.p) / int(value.q), weights, np.float64)
        except OverflowError as error:
            raise SemiringError("a weight is too large for a float; LOG can hold it") from error

    def star(self, value: fmpq) -> fmpq:
        if abs(value) >= 1:
            raise Divergent(f"the sum of the powers of {value} diverges")
        return 1 / (1 - value)

    def star_times(self, matrix: Weights, right: Weights) -> Weights:
        system = self.identity(len(matrix)) - matrix
        if self.negative(matrix).any():
            if is_stable(matrix):
                return self.solve(system, right)
        else:
            # A non-negative A has radius below one exactly when x = A x + 1 has a positive root.
            with suppress(InvalidSetting):
                ones = self.full((len(matrix), 1), self.one)
                solution = self.solve(system, np.hstack([ones, right]))
                if (solution[:, 0] > 0).all():
                    return solution[:, 1:]
        raise Divergent("the sum of the powers of a matrix diverges: its radius is one or more")

    def solve(self, matrix: Weights, right: Weights) -> Weights:
        try:
            return entries_of(matrix_of(matrix).solve(matrix_of(right)))
        except ZeroDivisionError as error:
            raise InvalidSetting("the matrix is singular") from error

    def matmul(self, left: Weights, right: Weights) -> Weights:
        return entries_of(matrix_of(left) * matrix_of(right))

    def multiplier(self, matrix: Weights) -> Callable[[Weights], Weights]:
        # Denominators are cleared once, column by column, which leaves an integer matrix.
        height, width = matrix.shape
        columns = [fmpq_mat(1, height, column).numer_denom() for column in matrix.T.tolist()]
        entries = [entry for column, _ in columns for entry in column.entries()]
        numerators = fmpz_mat(width, height, entries).transpose()
        denominators = np.fromiter((denominator for _, denominator in columns), object, width)
        return lambda rows: np.asarray(entries_of(matrix_of(rows) * numerators) / denominators)

    def row_reduce(self, matrix: Weights) -> tuple[Weights, Indices]:
        reduced, rank = matrix_of(matrix).rref()
        rows = entries_of(reduced)[:rank]
        return rows, self.nonzero(rows).argmax(axis=1) if rank else np.zeros(0, np.int64)

    def _terms(self, weights: Weights, prime: int) -> tuple[Indices, Indices]:
        return (
            entrywise(lambda value: int(value.p % prime), weights, np.int64),
            entrywise(lambda value: int(value.q % prime), weights, np.int64),
        )


def matrix_of(weights: Weights) -> fmpq_mat:
    """An array of `fmpq` as a FLINT matrix."""
    return fmpq_mat(*weights.shape, weights.ravel().tolist())


def entries_of(matrix: fmpq_mat) -> Weights:
    """A FLINT matrix as an array of `fmpq`."""
    shape = matrix.nrows(), matrix.ncols()
    return np.fromiter(matrix.entries(), object, shape[0] * shape[1]).reshape(shape)


def reflections(coefficients: Sequence[T]) -> Iterator[T]:
    """The reflection coefficients of a polynomial, given from its constant term up.

    All its roots are inside the unit circle exactly when each has modulus below one (Schur-Cohn).
    """
    terms = np.fromiter(coefficients, object)
    while len(terms) > 1:
        reflection = terms[:1] / terms[-1:]
        yield reflection[0]
        terms = (terms - reflection * terms[::-1])[1:]
        if not terms[-1]:
            return
        terms = terms / terms[-1:]


def is_stable(matrix: Weights) -> bool:
    """Whether a square matrix of `fmpq` has spectral radius below one, decided exactly."""
    return all(abs(number) < 1 for number in reflections(matrix_of(matrix).charpoly().coeffs()))


def exact_radius(matrix: Weights) -> float:
    """The spectral radius of a square matrix of `fmpq`, from certified roots."""
    roots = matrix_of(matrix).charpoly().complex_roots()
    return max((float(abs(root)) for root, _ in roots), default=0.0)
