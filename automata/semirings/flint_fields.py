"""Fields on FLINT's numbers, in which exact algorithms run; `ratios` adds rational functions.

Each can be mapped into the integers modulo a prime, where independence is cheap to decide. Rows
that are independent there are independent; rows that are dependent there only probably are.
"""

import operator
from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import reduce
from typing import Any, TypeAlias, TypeVar, cast

import numpy as np
from flint import arb_mat, fmpq, fmpq_mat, fmpz, fmpz_mat, nmod_mat

from automata.arrays import Flags, Floats, Indices, Weights, addresses_of, by_identity
from automata.errors import Divergent, InvalidSetting, SemiringError
from automata.semirings.base import AnyField, Field, Ordered, entrywise, once_each
from automata.semirings.fraction_free import FractionFree
from automata.semirings.modular import Modular, prime_fields

T = TypeVar("T")

_SCHUR_COHN_STATES = 12  # the test's fractions grow so fast that it suits only a few
_SQUARINGS = 24
_MANY_ENTRIES = 64
_WORD_PRIME = 2**61 - 1
_SHARED_BITS = 32  # two denominators have much in common if their multiple is only so much longer


class FlintField(FractionFree[T], Field[T]):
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
        return self._once_each(self.public.to_logs, weights)

    def log_moduli(self, weights: Weights) -> Floats:
        return self._once_each(self.public.log_moduli, weights)

    def _once_each(self, convert: Callable[[Weights], Floats], weights: Weights) -> Floats:
        entries, places = by_identity(np.asarray(weights, object).ravel())
        return convert(self.to_public(entries))[places].reshape(weights.shape)

    def opposite(self, value: T) -> T:
        return cast(T, operator.sub(self.zero, value))

    def quotient(self, left: T, right: T) -> T:
        return cast(T, operator.truediv(left, right))

    def subtract(self, left: Weights, right: Weights) -> Weights:
        return np.asarray(left - right)

    def divide(self, left: Weights, right: Weights) -> Weights:
        return np.asarray(left / right)

    def nonzero(self, weights: Weights) -> Flags:
        if weights.size < _MANY_ENTRIES or weights.dtype != object:
            return weights.astype(np.bool_)
        used = addresses_of(weights) != id(self.zero)  # most zeros are that very object
        used[used] = weights[used].astype(np.bool_)
        return np.asarray(used)

    def cheap_image(self) -> tuple[AnyField, Callable[[Weights], Weights]]:
        modular = next(prime_fields())
        return modular, lambda weights: self.residues(weights, modular)

    def residues(self, weights: Weights, modular: Modular) -> Indices:
        """The image of `weights` modulo a prime. Raises `ZeroDivisionError` if there is none."""
        used = self.nonzero(weights)
        images = np.zeros(weights.shape, np.int64)
        images[used] = modular.divide(*self._terms(weights[used], modular.prime))
        return images

    @abstractmethod
    def is_positive(self, value: T) -> bool:
        """For a formula, whether it is known to be where the symbols are small and positive."""

    @abstractmethod
    def _terms(self, weights: Weights, prime: int) -> tuple[Indices, Indices]:
        """The numerators and denominators of a vector, modulo `prime`."""

    def __eq__(self, other: object) -> bool:
        return isinstance(other, FlintField) and other.public == self.public

    def __hash__(self) -> int:
        return hash(self.public)

    def __reduce__(self) -> tuple[object, ...]:
        return getattr, (self.public, "working")


AnyFlintField: TypeAlias = FlintField[Any]


class FlintRationals(FlintField[fmpq], Ordered[fmpq]):
    """The rationals, as `flint.fmpq`."""

    zero = fmpq(0)
    one = fmpq(1)

    def coerce(self, value: object) -> fmpq:
        if type(value) is fmpq:
            return value
        return fmpq(*self._public.coerce(value).as_integer_ratio())

    def denominator(self, value: fmpq) -> fmpz:
        return value.q

    def numerator(self, value: fmpq, denominator: int) -> int:
        return int(value.p) * (denominator // int(value.q))

    def fraction(self, numerator: object, denominator: int) -> fmpq:
        return fmpq(numerator) / denominator

    def is_positive(self, value: fmpq) -> bool:
        return bool(value.p > 0)

    def negative(self, weights: Weights) -> Flags:
        return once_each(lambda value: value.p < 0, weights, np.bool_)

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
            square, sides = matrix_of(matrix), matrix_of(right)
            many = right.shape[1] > 2 * len(matrix)
            return entries_of(square.inv() * sides if many else square.solve(sides))
        except ZeroDivisionError as error:
            raise InvalidSetting("the matrix is singular") from error

    def matmul(self, left: Weights, right: Weights) -> Weights:
        return entries_of(matrix_of(left) * matrix_of(right))

    def multiplier(self, matrix: Weights) -> Callable[[Weights], Weights]:
        factors, denominator = cleared_factors(matrix)
        return lambda rows: entries_of(reduce(operator.mul, factors, matrix_of(rows)) / denominator)

    def row_reduce(self, matrix: Weights) -> tuple[Weights, Indices]:
        # For independent rows, p-adic solving at pivots found modulo a prime is far faster.
        numerators = matrix_of(matrix).numer_denom()[0]
        image, rank = nmod_mat(numerators, _WORD_PRIME).rref()
        if rank == len(matrix) > 0:
            pivots = entries_of(image).astype(np.bool_).argmax(axis=1)
            rows = self.solve(matrix[:, pivots], matrix)
            if np.array_equal(self.nonzero(rows).argmax(axis=1), pivots):
                return rows, pivots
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


def cleared_factors(matrix: Weights) -> tuple[list[fmpz_mat], int]:
    """A matrix of fractions as a product of integer matrices, over a denominator.

    If its columns' denominators have little in common, a second, diagonal factor holds the rest.
    """
    height, width = matrix.shape
    some = [matrix_of(column[None]).numer_denom()[1] for column in matrix.T[:2]]
    if width < 2 or some[0].lcm(some[1]) < max(some) << _SHARED_BITS:
        numerators, common = matrix_of(matrix).numer_denom()
        return [numerators], int(common)
    columns, own = zip(*(matrix_of(column[None]).numer_denom() for column in matrix.T), strict=True)
    entries = [entry for column in columns for entry in column.entries()]
    common, rest = reduce(fmpz.lcm, own), fmpz_mat(width, width)
    for place, denominator in enumerate(own):
        rest[place, place] = common // denominator
    return [fmpz_mat(width, height, entries).transpose(), rest], int(common)


def entries_of(matrix: fmpq_mat | nmod_mat) -> Weights:
    """A FLINT matrix as an array of its entries."""
    shape = matrix.nrows(), matrix.ncols()
    return np.fromiter(matrix.entries(), object, shape[0] * shape[1]).reshape(shape)


def reflections(
    coefficients: Sequence[T], conjugate: Callable[[T], T] | None = None
) -> Iterator[T]:
    """The reflection coefficients of a polynomial, given from its constant term up.

    All its roots are inside the unit circle exactly when each has modulus below one (Schur-Cohn).
    Complex coefficients need their `conjugate`.
    """
    terms = np.fromiter(coefficients, object)
    while len(terms) > 1:
        reflection = terms[:1] / terms[-1:]
        yield reflection[0]
        mirrored = entrywise(conjugate, terms[::-1]) if conjugate else terms[::-1]
        terms = (terms - reflection * mirrored)[1:]
        if not terms[-1]:
            return
        terms = terms / terms[-1:]


def is_stable(matrix: Weights) -> bool:
    """Whether a square matrix of `fmpq` has spectral radius below one, decided exactly."""
    if len(matrix) > _SCHUR_COHN_STATES:
        # Interval arithmetic on the powers settles all but a radius very near to one.
        power = arb_mat(matrix_of(matrix))
        for _ in range(_SQUARINGS):
            if (power * power.transpose()).trace() < 1:
                return True
            if abs(power.trace()) > len(matrix):
                return False
            power = power * power
    return all(abs(number) < 1 for number in reflections(matrix_of(matrix).charpoly().coeffs()))


def exact_radius(matrix: Weights) -> float:
    """The spectral radius of a square matrix of `fmpq`, from certified roots."""
    roots = matrix_of(matrix).charpoly().complex_roots()
    return max((float(abs(root)) for root, _ in roots), default=0.0)
