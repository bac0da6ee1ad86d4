"""What `convergence` returns: a record whose costly fields are worked out when first read."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import partial
from typing import TYPE_CHECKING, Generic, TypeVar, cast

if TYPE_CHECKING:
    from sympy.logic.boolalg import Boolean

T = TypeVar("T")
U = TypeVar("U")


class _Deferred(Generic[T]):
    """A field that may be given a `partial` in place of its value. Those can be pickled."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __set__(self, record: object, value: T | Callable[[], T]) -> None:
        vars(record)[self._name] = value

    def __get__(self, record: object, owner: type) -> T:
        value = None if record is None else vars(record)[self._name]
        if isinstance(value, partial):
            vars(record)[self._name] = value = value()
        return cast(T, value)


@dataclass(frozen=True, repr=False)
class Convergence(Generic[T]):
    """The answer of `convergence`. It is true when the sum is known to converge.

    The radius, the condition and a verdict on symbols are worked out when they are first read.
    Printing or pickling the answer does not read them.

    Attributes:
        converges: The verdict; None if it depends on the values of symbols or floats cannot tell.
        spectral_radius: Of the reduced matrix that decides; None if its weights are not numbers.
        total: The sum of the weights of all words; None if it diverges or floats cannot tell.
        condition: For symbols, when the sum converges and `total` holds.
    """

    converges: _Deferred[bool | None] = _Deferred()
    spectral_radius: _Deferred[float | None] = _Deferred()
    total: T | None = None
    condition: "_Deferred[Boolean | None]" = _Deferred()

    def with_total(self, total: U | None) -> "Convergence[U]":
        """The same answer with another total. Unlike `dataclasses.replace`, it reads no field."""
        held = vars(self)
        return Convergence(held["converges"], held["spectral_radius"], total, held["condition"])

    def __bool__(self) -> bool:
        return bool(self.converges)

    def __repr__(self) -> str:
        shown = (f"{own.name}={_shown(vars(self)[own.name])}" for own in fields(self))
        return f"Convergence({', '.join(shown)})"


def _shown(value: object) -> str:
    try:
        return "<not yet read>" if isinstance(value, partial) else repr(value)
    except ValueError:  # Python limits the digits of an integer that it prints
        return "<too long to print>"
