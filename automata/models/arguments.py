"""The types of the vectors, matrices and tables that users write, for weights written as `V`."""

import numbers
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias, TypeVar

import numpy as np

from automata.alphabet import Label
from automata.semirings.static import V

_T_co = TypeVar("_T_co", covariant=True)
_T_contra = TypeVar("_T_contra", contravariant=True)


class _DType(Protocol[_T_co]):
    @property
    def type(self) -> type[_T_co]: ...


class _Array(Protocol[_T_co]):
    """NumPy's, SciPy's or JAX's."""

    @property
    def dtype(self) -> _DType[_T_co]: ...


class _Frame(Protocol):
    def to_numpy(self) -> object: ...


class _Tensor(Protocol):
    def numpy(self) -> object: ...


class _SymPyMatrix(Protocol):
    @property
    def is_Matrix(self) -> object: ...


if TYPE_CHECKING:

    class _NoParticularType(numbers.Real, list["_NoParticularType"]):  # type: ignore[misc]
        """Fits in a container only if that does not say what kind of number it holds."""


class _Holding(Protocol[_T_contra]):
    def __setitem__(self, key: Any, value: _T_contra, /) -> None: ...  # noqa: ANN401


class _Joined(Protocol[_T_co]):
    """A list or dict of mixed entries: mypy takes `row = [1, Fraction(1, 2)]` for `list[object]`.

    The union keeps a literal from being read as one of these, so its entries are still checked.
    """

    def clear(self) -> None: ...
    def copy(
        self,
    ) -> "_Holding[_NoParticularType] | _Holding[tuple[Any, Any, Any, _NoParticularType]]": ...


# mypy reads an argument whose type mentions a callable last, when the semiring has settled `V`.
Unchecked: TypeAlias = _Joined[Callable[[V], V]]

_Whole: TypeAlias = _Array[V | np.object_] | _Frame | _Tensor | _SymPyMatrix | Unchecked[V]

Vector: TypeAlias = Sequence[V] | _Whole[V]
Matrix: TypeAlias = Sequence[Vector[V]] | _Whole[V]
# A mapping is invariant in its keys, so only `Any` admits every kind of label, state or word.
Table: TypeAlias = Mapping[Any, V] | Unchecked[V]
Vectors: TypeAlias = Table[Vector[V]]
Matrices: TypeAlias = Table[Matrix[V]]
ByState: TypeAlias = Vector[V] | Table[V]
ArcList: TypeAlias = Iterable[tuple[Hashable, Label, Hashable, V]] | Unchecked[V]
Labels: TypeAlias = Iterable[Label] | None
Values: TypeAlias = Mapping[Any, object] | None
