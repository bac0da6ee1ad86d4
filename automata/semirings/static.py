"""What a type checker knows of a semiring: the weights that it accepts, and its arrays' entries.

Python's types cannot say "the weights of `K`". These protocols read them from a semiring's
declarations instead. They do nothing at run time.
"""

from typing import TYPE_CHECKING, Any, Literal, Protocol, Self, TypeVar

import numpy as np

from automata.semirings.base import AnyField

V = TypeVar("V")
D = TypeVar("D", bound=np.generic)
_D_co = TypeVar("_D_co", bound=np.generic, covariant=True)
_S_co = TypeVar("_S_co", covariant=True)


class Accepting(Protocol[_S_co, V]):
    """A semiring of class `_S_co` in which a weight may be written as a `V`."""

    accepts: V

    def _itself(self) -> _S_co: ...


class Storing(Protocol[_D_co]):
    """A semiring whose arrays have entries of this NumPy type."""

    @property
    def _entry(self) -> _D_co: ...


class Embedding(Protocol):
    """A semiring that is known to lie in a field."""

    @property
    def embedding_field(self) -> AnyField: ...


class Selective(Protocol[_S_co]):
    """A semiring whose weights are `_S_co`, and whose sum is known to pick one of its terms."""

    @property
    def selective(self) -> Literal[True]: ...
    @property
    def zero(self) -> _S_co: ...


class SupportsRatio(Protocol):
    """An integer or a fraction, be it Python's, NumPy's or SymPy's."""

    @property
    def denominator(self) -> object: ...


class SupportsSubs(Protocol):
    """A SymPy expression, known without SymPy's types."""

    @property
    def subs(self) -> object: ...


if TYPE_CHECKING:

    class Formula:
        """What mypy sees of a `sympy.Expr`. It would see `Any`, as SymPy is not marked as typed."""

        def __add__(self, other: SupportsSubs | complex | SupportsRatio) -> Self: ...

        __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __add__
        __truediv__ = __rtruediv__ = __pow__ = __rpow__ = __mod__ = __floordiv__ = __add__

        def __neg__(self) -> Self: ...

        __pos__ = __abs__ = __neg__

        def __lt__(self, other: object) -> Self: ...

        __le__ = __gt__ = __ge__ = __lt__

        def subs(self, *arguments: object, **options: object) -> Self: ...

        cancel = diff = evalf = expand = factor = simplify = together = subs

        def __float__(self) -> float: ...
        def __int__(self) -> int: ...
        def __getattr__(self, name: str) -> Any: ...  # noqa: ANN401
