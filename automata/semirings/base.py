"""The interfaces that a weight set implements.

A semiring is an object that acts on plain values and on NumPy arrays of them. A subclass gives
`zero`, `one`, `add` and `multiply`; the array operations follow from those, and may be
overridden for speed. Multiplication need not commute.

As in OpenFst, a semiring declares its properties, and algorithms ask for those and never for a
particular semiring. Each default promises nothing.
"""

import operator
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from contextlib import suppress
from fractions import Fraction
from functools import cached_property
from numbers import Number, Rational
from typing import Any, ClassVar, Generic, Literal, Self, SupportsIndex, TypeAlias, TypeVar, cast

import numpy as np

from automata.arrays import Flags, Floats, Indices, Weights, by_identity, log_of
from automata.errors import InvalidModel, InvalidSetting, LimitExceeded, SemiringError
from automata.semirings.echelon import Echelon

T = TypeVar("T")

_PRODUCTS_PER_BATCH = 1 << 16  # products held at one time
_FEW_ENTRIES = 8  # finding repeats among fewer costs more than it saves


class Semiring(ABC, Generic[T]):
    """A set of weights of type `T`, with a sum and a product."""

    name: str = ""
    zero: T
    one: T
    accepts: Any
    """Never set: its annotation tells a type checker what `coerce` takes. By default, anything."""
    _entry: Any  # likewise, the entries of an array
    dtype: ClassVar[type] = object
    exact: bool = True
    """False when arithmetic rounds, so that comparisons need a tolerance."""
    selective: bool = False
    """A sum is always one of its terms (the path property), so a word weighs its best path."""
    signed: bool = False
    """Weights other than zero can sum to zero, so paths can cancel."""
    symbolic: bool = False
    """Weights are formulas, which stand for numbers only once `substitute` has been applied."""
    finite: bool = False
    """True only for `finite_field`, whose totals solve equations and are no limits."""
    stars_by_pivots: bool = True
    """False if only `star_times` can tell whether a matrix has a star, as its loops can cancel."""
    weight_scale: Literal["linear", "log", "cost"] | None = None
    """Whether a weight is a real number x itself, ln x or -ln x; None if it stands for no number.

    The product must multiply those numbers, and the sum add them or, if `selective`, take the
    greatest. Conversions between semirings follow from this.
    """

    @cached_property
    def commutative(self) -> bool:
        """Whether the product is known to commute. If not, the weights at hand are tested."""
        return self.dtype is not object or self.numeric

    @property
    def embedding_field(self) -> "AnyField | None":
        """The field in which this semiring's series are compared and minimised, if any."""
        return None

    @property
    def working(self) -> "AnySemiring":
        """The same semiring on the values that algorithms compute with; see `lift` and `lower`."""
        return self

    @property
    def public(self) -> "AnySemiring":
        """The semiring that users see: the one whose `working` this is, or else itself."""
        return self

    def lift(self, weights: Weights) -> Weights:
        """From this semiring to `working`."""
        return weights

    def lower(self, weights: Weights) -> Weights:
        """From `working` to this semiring."""
        return weights

    def to_public(self, weights: Weights) -> Weights:
        """From this semiring to `public`."""
        return weights if self.public is self else self.public.lower(weights)

    def public_value(self, entry: object) -> object:
        """One weight of this semiring as a plain value of `public`, for a result or a message."""
        value = self.scalar(entry)
        return value if self.public is self else self.to_public(self.full(1, value))[0]

    @property
    def numeric(self) -> bool:
        """Whether weights stand for real numbers; see `weight_scale`."""
        return self.weight_scale is not None

    @property
    def holds_logs(self) -> bool:
        """Whether a weight is the natural log of its number. A cost is not."""
        return self.weight_scale == "log"

    @property
    def logarithmic(self) -> bool:
        """Whether weights are logs or costs, so that the product adds them."""
        return self.weight_scale in ("log", "cost")

    @property
    def sums_floats(self) -> bool:
        """Whether weights are float64 numbers, or their logs, and the sum adds the numbers."""
        scaled = self.weight_scale in ("linear", "log")
        return scaled and self.dtype is np.float64 and not self.selective

    @property
    def arithmetic(self) -> bool:
        """Whether weights are float64 numbers under the usual + and *."""
        return self.sums_floats and not self.holds_logs

    @property
    def rational(self) -> bool:
        """Whether weights are integers or fractions under the usual + and *."""
        return (
            self.weight_scale == "linear" and self.exact and not (self.selective or self.symbolic)
        )

    @property
    def boolean(self) -> bool:
        """Whether weights are truth values under `or` and `and`."""
        return self.selective and self.dtype is np.bool_

    @abstractmethod
    def add(self, left: T, right: T) -> T:
        """The weight of a choice between two paths."""

    @abstractmethod
    def multiply(self, left: T, right: T) -> T:
        """The weight of one path followed by another."""

    def coerce(self, value: object) -> T:
        """Turn what a user wrote into a weight, or raise `ValueError` with the reason."""
        return cast(T, value)

    def star(self, value: T) -> T:
        """The sum of all powers of `value`. Raises `Divergent` when there is none."""
        if value == self.zero:
            return self.one
        raise SemiringError(f"{self} does not define star, so a cycle has no total weight")

    @cached_property
    def plus(self) -> np.ufunc:
        """`add`, entry by entry."""
        return cast(np.ufunc, np.frompyfunc(self.add, 2, 1))

    @cached_property
    def times(self) -> np.ufunc:
        """`multiply`, entry by entry."""
        return cast(np.ufunc, np.frompyfunc(self.multiply, 2, 1))

    def array(self, values: object, shape: tuple[int | None, ...], what: str) -> Weights:
        """A new, checked array. `None` in `shape` allows any size; errors name `what`."""
        given = np.array(_nested(values, shape, what), dtype=object)
        with suppress(TypeError, ValueError, OverflowError):
            return entrywise(self.coerce, given, self.dtype)
        weights: Weights = np.empty(given.size, self.dtype)
        for index, value in enumerate(given.flat):  # to find the place of the fault
            try:
                weights[index] = self.coerce(value)
            except (TypeError, ValueError, OverflowError) as error:
                place = list(map(int, np.unravel_index(index, given.shape)))
                if isinstance(error, LimitExceeded):
                    raise LimitExceeded(f"{what}, at {place}: {error}") from error
                raise SemiringError(
                    f"{what} holds {value!r} at {place}, which is not in {self}: {error}"
                ) from error
        return weights.reshape(given.shape)

    def check(self, weights: Weights) -> None:
        """Refuse a computed array that has left the semiring, as floats do by overflowing."""
        if weights.dtype != self.dtype:
            raise SemiringError(f"an array of {weights.dtype} does not hold weights of {self}")

    def scalar(self, entry: object) -> T:
        """An entry taken from an array of weights, as a plain value."""
        return cast(T, entry.item() if isinstance(entry, np.generic | np.ndarray) else entry)

    def full(self, shape: int | tuple[int, ...], value: T) -> Weights:
        """An array with `value` everywhere."""
        weights: Weights = np.empty(shape, self.dtype)
        weights.fill(value)
        return weights

    def zeros(self, shape: int | tuple[int, ...]) -> Weights:
        """An array with `zero` everywhere."""
        return self.full(shape, self.zero)

    def identity(self, size: int) -> Weights:
        """The identity matrix."""
        matrix = self.zeros((size, size))
        matrix[np.diag_indices(size)] = self.full(size, self.one)
        return matrix

    def nonzero(self, weights: Weights) -> Flags:
        """Where `weights` differs from `zero`."""
        return np.asarray(weights != self.zeros(()), dtype=np.bool_)

    def sum(self, weights: Weights, axis: int) -> Weights:
        """The sum along one axis of an array of two or more dimensions."""
        if weights.size == 0:
            return self.zeros(tuple(np.delete(weights.shape, axis)))
        return np.asarray(self.plus.reduce(weights, axis=axis), self.dtype)

    def sum_by(self, weights: Weights, groups: Indices, n_groups: int) -> Weights:
        """For each group, the sum of the entries (or rows) of `weights` that belong to it."""
        sums = self.zeros((n_groups, *weights.shape[1:]))
        if weights.dtype == np.longdouble:
            sums = sums.astype(np.longdouble)
        self.plus.at(sums, groups, weights)
        return sums

    def matmul(self, left: Weights, right: Weights) -> Weights:
        """The product of two matrices."""
        product = self.zeros((len(left), right.shape[1]))
        rows, inner = np.nonzero(self.nonzero(left))
        batch = max(1, _PRODUCTS_PER_BATCH // max(1, right.shape[1]))
        for first in range(0, len(rows), batch):
            some, used = rows[first : first + batch], inner[first : first + batch]
            starts = np.flatnonzero(np.diff(some, prepend=-1))
            sums = self.plus.reduceat(self.times(left[some, used, None], right[used]), starts)
            product[some[starts]] = self.plus(product[some[starts]], sums)
        return product

    def multiplier(self, matrix: Weights) -> Callable[[Weights], Weights]:
        """`matmul` by `matrix` on the right, in the form that is fastest for many calls."""
        return lambda rows: self.matmul(rows, matrix)

    def star_times(self, matrix: Weights, right: Weights) -> Weights:
        """The sum of all powers of a square matrix, times the matrix `right`.

        By Gauss-Jordan elimination (Lehmann, 1977). Raises `Divergent` when there is no such sum.
        """
        size = len(matrix)
        system = np.hstack([matrix, right])
        for state in range(size):
            loops = self.full((), self.star(self.scalar(system[state, state])))
            rows = np.flatnonzero(self.nonzero(system[:, state]))[:, None]
            columns = np.flatnonzero(self.nonzero(system[state, state + 1 :])) + state + 1
            onward = self.times(loops, system[state, columns])
            through = self.times(system[rows, state], onward)
            system[rows, columns] = self.plus(system[rows, columns], through)
            system[state, columns] = onward
        return system[:, size:]

    def dot(self, left: Weights, right: Weights) -> T:
        """The inner product of two vectors."""
        return self.scalar(self.matmul(left[None, :], right[:, None])[0, 0])

    def negative(self, weights: Weights) -> Flags:
        """Where a weight is known to stand for a number below zero."""
        if self.signed and self.numeric:
            return np.asarray(weights < 0, dtype=np.bool_)
        return np.zeros(weights.shape, np.bool_)

    def to_floats(self, weights: Weights) -> Floats:
        """The numbers that `weights` stand for. They may overflow or underflow."""
        if self._scale() == "linear":
            return np.asarray(weights, np.float64)
        return np.asarray(np.exp(self.to_logs(weights)))

    def to_logs(self, weights: Weights) -> Floats:
        """The natural logs of the non-negative numbers that `weights` stand for."""
        if self.logarithmic:
            values = np.asarray(weights, np.float64)
            return values if self.holds_logs else -values
        return log_of(self.to_floats(weights))

    def to_costs(self, weights: Weights) -> Floats:
        """Minus `to_logs`, which is what OpenFst holds."""
        return 0.0 - self.to_logs(weights)

    def to_fractions(self, weights: Weights) -> Weights:
        """The exact values of the numbers that `weights` stand for."""
        linear = self._scale() == "linear"
        return entrywise(Fraction, weights if linear else self.to_floats(weights))

    def log_moduli(self, weights: Weights) -> Floats:
        """The natural logs of the absolute values of the numbers that `weights` stand for."""
        return self.to_logs(np.abs(weights) if self.signed else weights)

    def complex_parts(self, weights: Weights) -> tuple[Weights, Weights]:
        """The weights that stand for the real parts of `weights`, and for the imaginary ones."""
        return weights, self.zeros(weights.shape)

    def from_floats(self, numbers: Floats) -> Weights:
        """The weights that stand for `numbers`, which are not negative unless `signed`."""
        if self._scale() != "linear":
            return self.from_logs(log_of(numbers))
        return self.coerced(entrywise(Fraction, numbers)) if self.exact else self._held(numbers)

    def from_logs(self, logs: Floats) -> Weights:
        """The inverse of `to_logs`. Raises `SemiringError` if a float cannot hold a weight."""
        if self._scale() != "linear":
            return self._held(logs if self.holds_logs else 0.0 - logs)
        with np.errstate(over="ignore"):
            numbers = np.exp(logs)
        for log in logs[(np.isinf(numbers) | (numbers == 0)) & np.isfinite(logs)][:1]:
            raise SemiringError(f"the weight exp({log}) is outside the range of a float")
        return self.from_floats(numbers)

    def from_costs(self, costs: Floats) -> Weights:
        """The inverse of `to_costs`."""
        return self.from_logs(0.0 - costs)

    def coerced(self, values: Weights) -> Weights:
        """`coerce`, entry by entry, on an array of any shape."""
        return self.array(values.ravel(), (None,), "the model").reshape(values.shape)

    def substitute(
        self, weights: Weights, at: Mapping[object, object], target: "AnySemiring"
    ) -> Weights:
        """Symbolic weights with values put in place of symbols, on their way to `target`."""
        raise InvalidSetting(f"at gives values to symbols, and {self} has none")

    def _itself(self) -> Self:
        """Lets a protocol name this semiring's class; see `Accepting`."""
        return self

    def _scale(self) -> str:
        if self.weight_scale is None:
            raise SemiringError(f"the weights of {self} do not stand for real numbers")
        return self.weight_scale

    def _held(self, values: Floats) -> Weights:
        return values if self.dtype is np.float64 else self.coerced(values)

    def __repr__(self) -> str:
        return self.name or type(self).__name__

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and repr(other) == repr(self)

    def __hash__(self) -> int:
        return hash(repr(self))

    def __reduce_ex__(self, protocol: SupportsIndex) -> str | tuple[object, ...]:
        # The library's constants are pickled by name, so that `model.semiring is REAL` survives.
        module, name = type(self).__module__, self.name
        if module.startswith("automata.") and vars(sys.modules[module]).get(name) is self:
            return name
        return super().__reduce_ex__(protocol)

    def __getstate__(self) -> dict[str, object]:
        # Generated ufuncs cannot be pickled; they are made again on demand.
        remade = ("plus", "times", "working")
        return {key: value for key, value in vars(self).items() if key not in remade}


class NativeOperators(Semiring[T]):
    """A semiring whose values implement Python's `+` and `*`."""

    plus = np.add
    times = np.multiply

    def add(self, left: T, right: T) -> T:
        return cast(T, operator.add(left, right))

    def multiply(self, left: T, right: T) -> T:
        return cast(T, operator.mul(left, right))


class Semifield(Semiring[T]):
    """A semiring in which every weight but zero has an inverse."""

    @abstractmethod
    def divide(self, left: Weights, right: Weights) -> Weights:
        """`left` over `right`, entry by entry, with broadcasting. `right` holds no zero."""


class Field(Semifield[T]):
    """A commutative semiring with division and subtraction: linear algebra works here."""

    signed = True
    commutative = True

    @property
    def embedding_field(self) -> "AnyField":
        return self

    @property
    def working(self) -> "AnyField":
        return self

    @cached_property
    def exact(self) -> bool:  # type: ignore[override]
        """Unless a subclass says, a field rounds if its one is a float, a complex or the like."""
        return not (is_rounded(self.one) or is_rounded(self.coerce(self.one)))

    def negate(self, weights: Weights) -> Weights:
        """The additive inverse, entry by entry."""
        return np.negative(weights)

    def subtract(self, left: Weights, right: Weights) -> Weights:
        """`left` minus `right`, entry by entry."""
        return np.asarray(self.plus(left, self.negate(right)), self.dtype)

    def opposite(self, value: T) -> T:
        """`negate`, for one value."""
        return self.scalar(self.negate(self.full(1, value))[0])

    def quotient(self, left: T, right: T) -> T:
        """`divide`, for one pair of values."""
        return self.scalar(self.divide(self.full(1, left), self.full(1, right))[0])

    def row_reduce(self, matrix: Weights) -> tuple[Weights, Indices]:
        """The rows of the reduced echelon form that are not zero, and their pivot columns."""
        echelon = Echelon(self, matrix.shape[1])
        echelon.admit(matrix)
        pivots = np.array(echelon.pivots, np.int64)
        return echelon.rows[np.argsort(pivots)], np.sort(pivots)

    def solve(self, matrix: Weights, right: Weights) -> Weights:
        """The inverse of `matrix`, times `right`. Raises `InvalidSetting` if it is singular."""
        size = len(matrix)
        if not self.exact:  # elimination in a fixed order would magnify rounding error
            numbers = np.hstack([matrix, right]).astype(np.complex128)
            if size and np.linalg.matrix_rank(numbers[:, :size]) < size:
                raise InvalidSetting("the matrix is singular, or so nearly that floats cannot tell")
            return self.from_numbers(np.linalg.solve(numbers[:, :size], numbers[:, size:]))
        rows, pivots = self.working.row_reduce(self.lift(np.hstack([matrix, right])))
        if np.count_nonzero(pivots < size) < size:
            raise InvalidSetting("the matrix is singular")
        return self.lower(rows[:, size:])

    def cheap_image(self) -> "tuple[AnyField, Callable[[Weights], Weights]]":
        """A field of machine words, if there is one, and a homomorphism to it.

        That raises `ZeroDivisionError` where it is not defined.
        """
        return self, lambda weights: weights

    def from_numbers(self, numbers: Weights) -> Weights:
        """Floats or complex numbers as weights of a field that rounds."""
        kind: Callable[..., object] = type(self.coerce(self.one))
        if kind is complex or numbers.imag.any():
            return entrywise(self.coerce, numbers.astype(np.complex128), self.dtype)
        kind = kind if is_rounded(self.coerce(self.one)) else float
        return entrywise(lambda value: self.coerce(kind(value)), numbers.real, self.dtype)


class Ordered(Semifield[T]):
    """Weights that stand for real numbers, so that they can be probabilities."""

    def negative(self, weights: Weights) -> Flags:
        """Where a weight is known to stand for a number below zero."""
        return super().negative(weights) if self.logarithmic else np.asarray(weights < 0, np.bool_)


# A semiring is invariant in its weight type, so only this can bound "a semiring of any weights".
AnySemiring: TypeAlias = Semiring[Any]
AnyField: TypeAlias = Field[Any]
AnyOrdered: TypeAlias = Ordered[Any]

F = TypeVar("F", bound=AnyField)
P = TypeVar("P", bound=AnyOrdered)  # its weights can be probabilities
P2 = TypeVar("P2", bound=AnyOrdered)
# A caller's own type variable meets these bounds and is kept, whereas `Accepting` would lose it.
FloatK = TypeVar("FloatK", bound=Semiring[float])
FloatP = TypeVar("FloatP", bound=Ordered[float])


def is_rounded(value: object) -> bool:
    """Whether a value is a number of a kind whose arithmetic rounds."""
    return isinstance(value, Number) and not isinstance(value, Rational)


def entrywise(function: Callable[[Any], object], weights: Weights, dtype: type = object) -> Weights:
    """An array with `function` of each entry of `weights`."""
    entries = map(function, weights.ravel().tolist())
    results: Weights = np.fromiter(entries, dtype, weights.size)
    return results.reshape(weights.shape)


def once_each(function: Callable[[Any], object], weights: Weights, dtype: type = object) -> Weights:
    """`entrywise` for a slow function: entries that are one object share one call."""
    if weights.size < _FEW_ENTRIES:
        return entrywise(function, weights, dtype)
    entries, places = by_identity(np.asarray(weights, object).ravel())
    return entrywise(function, entries, dtype)[places].reshape(weights.shape)


def in_pairs(terms: list[T], add: Callable[[T, T], T] = operator.add) -> T:
    """The sum of one or more terms. Adding one at a time would copy a growing formula for each."""
    while len(terms) > 1:
        terms = [*map(add, terms[::2], terms[1::2]), *terms[len(terms) // 2 * 2 :]]
    return terms[0]


def _nested(values: object, shape: tuple[int | None, ...], what: str) -> Weights:
    """Unpack exactly `len(shape)` levels, so that a weight may itself be a tuple or a set."""
    if len(shape) == 1 and getattr(values, "is_Matrix", False) and 1 in np.shape(cast(Any, values)):
        values = np.ravel(cast(Any, values))  # SymPy has no vectors, only thin matrices
    rows = _entries(values, shape[0], what)
    if len(shape) == 1:
        return np.fromiter(rows, dtype=object, count=len(rows))
    inner = shape[1:]
    parts = []
    for index, row in enumerate(rows):
        parts.append(_nested(row, inner, f"row {index} of {what}"))
        inner = parts[0].shape
    return np.stack(parts) if parts else np.empty((0, *(side or 0 for side in inner)), object)


def _entries(values: object, size: int | None, what: str) -> list[object]:
    # tolist gives Python numbers: a Fraction made from a NumPy integer overflows silently.
    listed = values.tolist() if hasattr(values, "tolist") else values
    if not isinstance(listed, list | tuple | range):
        raise InvalidModel(f"{what} must be a list or an array, not {type(listed).__name__}")
    if size is not None and len(listed) != size:
        raise InvalidModel(f"{what} has the wrong shape: its length is {len(listed)}, not {size}")
    return list(listed)
