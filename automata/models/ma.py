"""The multiplicity automaton: a word weighs initial, times its symbols' matrices, times final."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Mapping
from fractions import Fraction
from functools import cached_property
from itertools import compress
from typing import (
    TYPE_CHECKING,
    Any,
    Generic,
    NoReturn,
    Protocol,
    Self,
    SupportsFloat,
    TypeAlias,
    TypeVar,
    overload,
)

import numpy as np
from numpy.typing import NDArray

from automata.alphabet import Alphabet, Label, Word
from automata.arrays import Weights, frozen
from automata.display import mime_bundle, pretty
from automata.engine.corpus.encoding import OnUnknown, encode
from automata.errors import InvalidModel, InvalidSetting, SemiringError
from automata.limits import MAX_STATES, check_limit
from automata.models import building, languages, operations, products
from automata.models.arguments import (
    ArcList,
    ByState,
    Labels,
    Matrices,
    Matrix,
    Table,
    Values,
    Vector,
)
from automata.models.building import L, W
from automata.models.parts import Parts, Terms, check_one_semiring, sum_of
from automata.models.weighing import Weigher
from automata.semirings.base import (
    AnyField,
    AnyOrdered,
    AnySemiring,
    Field,
    FloatK,
    Semiring,
    entrywise,
)
from automata.semirings.exact import Boolean
from automata.semirings.static import (
    Accepting,
    D,
    Embedding,
    Storing,
    V,
)
from automata.settings import check_integer
from automata.storage.base import Storage

K_co = TypeVar("K_co", covariant=True)
K = TypeVar("K", bound=AnySemiring)
K2 = TypeVar("K2", bound=AnySemiring)
T = TypeVar("T")
M = TypeVar("M", bound="AnyModel")

# A weight that overflows is refused by name when the result is validated.
quietly = np.errstate(over="ignore", invalid="ignore")


class ModelOver(Protocol[K_co]):
    """A model whose semiring is a `K_co` or narrower.

    `MA` is invariant in its semiring, so that two semirings never mix. This view is for calls
    that ask something of one model's semiring, or name its weights: `ModelOver[Field[T]]`.
    """

    @property
    def semiring(self) -> K_co: ...
    @property
    def parts(self) -> Parts: ...


if TYPE_CHECKING:
    from automata.semirings.formula import Formula

    class array_property:
        """A `cached_property` whose array has the entries of the model's semiring."""

        def __init__(self, compute: Callable[[Any], Weights]) -> None: ...
        def __get__(self, model: ModelOver[Storing[D]], owner: object) -> NDArray[D]: ...
        def __set__(self, model: object, value: NoReturn) -> None: ...

else:
    from functools import cached_property as array_property


class MA(Generic[K]):
    """A weighted automaton over the semiring `K`. Immutable, and validated when built.

    Args:
        semiring: Where the weights come from, such as `REAL` or `RATIONAL`.
        initial: The weight of starting in each state.
        final: The weight of stopping in each state.
        matrices: For each label, a square matrix indexed [source, target]. SciPy sparse matrices
            stay sparse; an entry that they do not store is the semiring's zero.

    `m + n` adds two series and `m * n` is their Cauchy product; `2 * m` scales one. `m ** 3`
    and `sum([m, n])` repeat those. Over a field there are `-m` and `m - n` too. Models need one
    semiring, but their alphabets may differ.

    Attributes:
        names: The states' names, or None if they have only their indices. See `states`.
    """

    alphabet: Alphabet
    names: tuple[Hashable, ...] | None = None
    _semiring: K
    _size: int
    _terms: "Terms | None" = None  # of a sum that is not yet assembled

    __array_ufunc__ = None  # so that a NumPy scalar leaves `scalar * model` to the model

    @overload
    def __init__(
        self: "MA[FloatK]",
        semiring: FloatK,
        initial: Vector[SupportsFloat],
        final: Vector[SupportsFloat],
        matrices: Matrices[SupportsFloat],
    ) -> None: ...
    @overload
    def __init__(
        self, semiring: Accepting[K, V], initial: Vector[V], final: Vector[V], matrices: Matrices[V]
    ) -> None: ...
    def __init__(  # type: ignore[misc]
        self,
        semiring: K,
        initial: Vector[Any],
        final: Vector[Any],
        matrices: Mapping[L, Matrix[Any]],
    ) -> None:
        parts = building.from_matrices(semiring, initial, final, matrices)
        self._assemble(*self._correct_rounding(parts, initial, [matrices, final]))

    @classmethod
    def from_operators(
        cls, alphabet: Iterable[Label], initial: Weights, operators: Storage, final: Weights
    ) -> Self:
        """Build a model on matrices in any storage. It takes ownership of the arrays.

        They may be over a semiring or over its `working`; the model's is the `public` one.
        """
        model = cls.__new__(cls)
        model._assemble(Alphabet(alphabet), initial, operators, final)
        return model

    @overload
    @classmethod
    def from_arcs(
        cls,
        semiring: FloatK,
        initial: ByState[SupportsFloat],
        final: ByState[SupportsFloat],
        arcs: ArcList[SupportsFloat],
        *,
        alphabet: Labels = None,
        epsilon: Label = None,
    ) -> "MA[FloatK]": ...
    @overload
    @classmethod
    def from_arcs(
        cls,
        semiring: Accepting[K2, V],
        initial: ByState[V],
        final: ByState[V],
        arcs: ArcList[V],
        *,
        alphabet: Labels = None,
        epsilon: Label = None,
    ) -> "MA[K2]": ...
    @classmethod  # type: ignore[misc]
    def from_arcs(
        cls,
        semiring: AnySemiring,
        initial: ByState[Any],
        final: ByState[Any],
        arcs: Iterable[tuple[Hashable, Label, Hashable, object]],
        *,
        alphabet: Labels = None,
        epsilon: Label = None,
    ) -> "AnyModel":
        """Build a sparse model of this class from `(source, label, target, weight)` tuples.

        Args:
            semiring: Where the weights come from.
            initial: A weight for each state, or a mapping from some states to theirs.
            final: Likewise.
            arcs: Parallel arcs add up. States are indices, or names, which `states` then lists.
            alphabet: By default, the labels of the arcs, sorted.
            epsilon: The label of arcs that read nothing. They are removed, which needs their
                cycles to have a finite sum.
        """
        listed = list(arcs)
        parts, names = building.from_arcs(semiring, initial, final, listed, alphabet, epsilon)
        parts = cls._correct_rounding(parts, initial, [[arc[3] for arc in listed], final])
        return cls.from_operators(*parts).with_states(names)

    @overload
    @classmethod
    def from_words(
        cls, semiring: FloatK, table: Table[SupportsFloat], *, alphabet: Labels = None
    ) -> "MA[FloatK]": ...
    @overload
    @classmethod
    def from_words(
        cls, semiring: Accepting[K2, V], table: Table[V], *, alphabet: Labels = None
    ) -> "MA[K2]": ...
    @classmethod  # type: ignore[misc]
    def from_words(
        cls, semiring: AnySemiring, table: Mapping[W, object], *, alphabet: Labels = None
    ) -> "AnyModel":
        """The prefix tree that gives each word of `table` its weight, and any other word zero."""
        return cls.from_operators(*building.from_words(semiring, table, alphabet))

    def _assemble(
        self, alphabet: Alphabet, initial: Weights, operators: Storage, final: Weights
    ) -> None:
        if len(alphabet) != operators.n_symbols:
            raise InvalidModel(f"{len(alphabet)} labels do not fit {operators.n_symbols} matrices")
        for name, vector in (("initial", initial), ("final", final)):
            if vector.shape != (operators.n_states,):
                raise InvalidModel(f"{name} has shape {vector.shape}, not ({operators.n_states},)")
        for weights in (initial, final, *operators.stored()):
            operators.semiring.check(weights)
        given = Parts(alphabet, frozen(initial), operators, frozen(final))
        vars(self).update(alphabet=alphabet, _given=given, _size=operators.n_states)
        vars(self).update(_semiring=given.semiring.public)
        if given.semiring.public is given.semiring:
            vars(self).update(initial=initial, operators=operators, final=final)
        self._validate()

    @classmethod
    def _correct_rounding(
        cls, parts: Parts, initial: object, rows: object, transition: object = None
    ) -> Parts:
        """Subclasses rescale sums that miss one because the caller's arrays were not float64."""
        return parts

    def _validate(self) -> None:
        """Subclasses refuse here what breaks their own conditions."""

    @cached_property
    def _given(self) -> Parts:
        """Only a sum comes here. It is assembled on first use, so that `sum` takes linear time."""
        given = sum_of(self._terms or self._given)
        given = given._replace(initial=frozen(given.initial), final=frozen(given.final))
        vars(self).update(_given=given, _terms=None)
        return given

    if not TYPE_CHECKING:  # only a sum lacks the attribute

        @cached_property
        def alphabet(self) -> Alphabet:
            """The labels, in the order of the matrices."""
            return self._given.alphabet

    @property
    def semiring(self) -> K:
        """Where the weights come from."""
        return self._semiring

    @property
    def n_states(self) -> int:
        """The number of states."""
        return self._size

    @cached_property
    def states(self) -> tuple[Hashable, ...]:
        """The states' names, in the order of the matrices; their indices if they have none."""
        return tuple(range(self.n_states)) if self.names is None else self.names

    def with_states(self, names: Iterable[Hashable] | None) -> Self:
        """The same model with these distinct names for its states, or with no names."""
        if names is None and self.names is None:
            return self
        named = object.__new__(type(self))
        vars(named).update(vars(self), names=building.state_names(names, self.n_states))
        vars(named).pop("states", None)
        return named

    def arcs(self: ModelOver[Semiring[T]]) -> list[tuple[Hashable, Label, Hashable, T]]:
        """Each arc whose weight is not zero, as `(source, label, target, weight)`.

        States are as in `states`, and the order is by source, label and target.
        """
        model = model_of(self)
        sources, symbols, targets, weights = (own.tolist() for own in model.operators.arcs())
        if model.names is not None:
            sources, targets = (map(model.names.__getitem__, own) for own in (sources, targets))
        labels = map(model.alphabet.__getitem__, symbols)
        return list(zip(sources, labels, targets, weights, strict=True))

    @array_property
    def initial(self) -> Weights:
        """The weight of starting in each state."""
        return frozen(self.semiring.lower(self._given.initial))

    @array_property
    def final(self) -> Weights:
        """The weight of stopping in each state."""
        return frozen(self.semiring.lower(self._given.final))

    @cached_property
    def operators(self) -> Storage:
        """The matrices, as they are stored."""
        held = self._given.operators
        public = held.semiring.public is held.semiring
        return held if public else held.mapped(self.semiring, self.semiring.lower)

    @cached_property
    def working(self) -> Parts:
        """`parts` over the semiring's `working`: for fractions and symbols, in FLINT's types."""
        return self._given.lifted()

    @cached_property
    def _weigher(self) -> Weigher:
        return Weigher(self.working)

    @property
    def parts(self) -> Parts:
        """The alphabet, initial weights, matrices and final weights."""
        return Parts(self.alphabet, self.initial, self.operators, self.final)

    def matrix(self: ModelOver[Storing[D]], label: Label) -> NDArray[D]:
        """The dense matrix of `label`, indexed [source, target]."""
        model = model_of(self)
        return frozen(model.operators.matrix(model.alphabet.symbol(label)))

    def __call__(self: ModelOver[Semiring[T]], word: Word, *, unknown: OnUnknown = "raise") -> T:
        """The weight of one word."""
        return self.semiring.scalar(model_of(self).weights([word], unknown=unknown)[0])

    def weights(
        self: ModelOver[Storing[D]], words: Iterable[Word], *, unknown: OnUnknown = "raise"
    ) -> NDArray[D]:
        """An array with the weight of each word."""
        model = model_of(self)
        return model._weigher.weights(encode(words, model.alphabet, unknown))

    def __add__(self, other: "MA[K]") -> "MA[K]":
        if not isinstance(other, MA):
            return NotImplemented
        check_one_semiring(self.semiring, other.semiring)
        check_limit(size := self.n_states + other.n_states, MAX_STATES, "states")
        total: MA[K] = object.__new__(MA)
        # Not the models themselves, which would keep all that they have cached.
        terms = self._terms or self._given, other._terms or other._given
        vars(total).update(_terms=terms, _semiring=self.semiring, _size=size)
        return total if size else MA.from_operators(*total._given)  # or no limit bounds the terms

    def __radd__(self, other: int) -> "MA[K]":
        """`sum` starts from 0."""
        return self if type(other) is int and other == 0 else NotImplemented

    def __neg__(self: ModelOver[AnyField]) -> "MA[K]":
        model = model_of(self)
        parts, semiring = model.working, model.working.semiring
        if not isinstance(semiring, Field):
            advice = "move to a field with over()"
            if semiring.boolean:
                advice = "the words of a that b lacks are a & complement(b, alphabet=a.alphabet)"
            raise SemiringError(f"{semiring} has no subtraction; {advice}")
        return model._on_same_states(parts._replace(initial=semiring.negate(parts.initial)))

    def __sub__(self: ModelOver[AnyField], other: "MA[K]") -> "MA[K]":
        return model_of(self) + -model_of(other) if isinstance(other, MA) else NotImplemented

    @overload
    def __mul__(self, other: "MA[K]") -> "MA[K]": ...
    @overload
    def __mul__(self: ModelOver[Accepting[object, V]], other: V) -> "MA[K]": ...
    @quietly
    def __mul__(self, other: object) -> "MA[K]":
        if isinstance(other, MA):
            return MA.from_operators(*products.cauchy(self.working, other.working))
        parts, semiring = self.working, self.working.semiring
        final = semiring.times(parts.final, semiring.array([other], (1,), "the factor"))
        return self._on_same_states(parts._replace(final=final))

    @quietly
    def __rmul__(self: ModelOver[Accepting[object, V]], other: V) -> "MA[K]":
        model = model_of(self)
        (factor,) = model.working.semiring.array([other], (1,), "the factor")
        return model._on_same_states(model.working.times(factor))

    @quietly
    def __pow__(self, exponent: int) -> "MA[K]":
        check_integer("the exponent", exponent, minimum=0)
        return MA.from_operators(*products.power(self.working, int(exponent)))

    def __and__(self: "MA[Boolean]", other: "MA[Boolean]") -> "MA[Boolean]":
        if not isinstance(other, MA):
            return NotImplemented
        return MA.from_operators(*languages.both(self.working, other.working))

    def __or__(self: "MA[Boolean]", other: "MA[Boolean]") -> "MA[Boolean]":
        if not isinstance(other, MA):
            return NotImplemented
        return MA.from_operators(*languages.union(self.working, other.working))

    def __invert__(self: "MA[Boolean]") -> "MA[Boolean]":
        return MA.from_operators(*languages.complement(self.working))

    @quietly
    def hadamard(self, other: "MA[K]") -> "MA[K]":
        """The model that multiplies each word's two weights, on all pairs of states."""
        return MA.from_operators(*products.hadamard(self.working, working_parts(other)))

    @quietly
    def star(self) -> "MA[K]":
        """The sum of all Cauchy powers. Raises `Divergent` if the empty word's powers have none."""
        return MA.from_operators(*products.star(self.working))

    def reverse(self) -> "MA[K]":
        """The model that gives each word the weight of its mirror image."""
        return self._on_same_states(operations.reverse(self.working))

    def trim(self) -> Self:
        """This model without the states that lie on no path from an initial to a final state.

        A back-off model too large to expand also keeps the states that useful ones fall back to,
        and what those lead to.
        """
        trimmed = self.working.trimmed()
        if len(trimmed.initial) == self.n_states:
            return self
        return named_like(self, self.from_operators(*trimmed))

    @quietly
    def change_basis(self: ModelOver[Accepting[object, V]], basis: Matrix[V]) -> "MA[K]":
        """The equivalent `MA` with matrices R^-1 A R, initial R^T initial and final R^-1 final.

        Outside a field the basis R must be a scaled permutation, as no other has an inverse.
        """
        return MA.from_operators(*operations.change_basis(working_parts(self), basis))

    def over(
        self, semiring: K2, *, max_denominator: int | None = None, at: Values = None
    ) -> "MA[K2]":
        """The same series in another semiring, or a `SemiringError` that says why there is none.

        The class is kept if the result meets its conditions. Probabilities that sum to one only
        within rounding give a plain `MA` or `FMA` over `RATIONAL`; `renormalise` mends that.

        Args:
            semiring: A cost c of `TROPICAL` stands for the number exp(-c), and `BOOLEAN` keeps
                whether a weight is zero.
            max_denominator: Round to fractions, instead of taking each float's exact value.
            at: Values for symbols.
        """
        building.check_semiring_argument(semiring)
        if not isinstance(at, Mapping | None):
            raise InvalidSetting(f"at must map symbols to values; it is a {type(at).__name__}")
        values = None if at is None else dict[object, object](at.items())
        parts = operations.over(self.working, semiring, max_denominator, values)
        own: type[AnyModel] = type(self)
        try:
            return own.from_operators(*parts).with_states(self.names)
        except (InvalidModel, SemiringError):
            return self._general().from_operators(*parts).with_states(self.names)

    @overload
    def map_weights(
        self: ModelOver[Semiring[T]], semiring: FloatK, function: Callable[[T], SupportsFloat]
    ) -> "MA[FloatK]": ...
    @overload
    def map_weights(
        self: ModelOver[Semiring[T]], semiring: Accepting[K2, V], function: Callable[[T], V]
    ) -> "MA[K2]": ...
    def map_weights(  # type: ignore[misc]
        self, semiring: AnySemiring, function: Callable[[Any], object]
    ) -> "AnyModel":
        """The same states and arcs, with `function` of each weight that is not zero.

        Unlike `over`, this may change the series: `p.map_weights(VITERBI, float)` weighs a word
        by its best path.
        """
        building.check_semiring_argument(semiring)
        parts = operations.listed(self._given)
        source, target = parts.semiring, semiring.working

        def mapped(weights: Weights) -> Weights:
            results, used = target.zeros(weights.shape), source.nonzero(weights)
            values = entrywise(function, source.to_public(weights[used]))
            results[used] = target.array(values.tolist(), (None,), "the function's result")
            return results

        return self._on_same_states(parts.mapped(target, mapped))

    def _on_same_states(self, parts: Parts) -> "AnyModel":
        return MA.from_operators(*parts).with_states(self.names)

    @classmethod
    def _general(cls) -> "type[AnyModel]":
        """The class that has this one's form, with no condition on the weights."""
        return MA

    def _repr_mimebundle_(self, include: object = None, exclude: object = None) -> object:
        return mime_bundle(self)

    def _repr_pretty_(self, printer: "_Printer", cycle: bool) -> None:
        printer.text(pretty(self))

    def __repr__(self) -> str:
        counts = {"state": self.n_states, "label": len(self.alphabet)}
        sizes = ", ".join(f"{n} {noun}{'' if n == 1 else 's'}" for noun, n in counts.items())
        return f"<{type(self).__name__} over {self.semiring}: {sizes}>"

    def __reduce__(self) -> tuple[object, ...]:
        named = None if self.names is None else {"names": self.names}
        return self.from_operators, tuple(self.parts), named

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError(f"a model is immutable, so {name} cannot be set")

    def __delattr__(self, name: str) -> NoReturn:
        raise AttributeError(f"a model is immutable, so {name} cannot be deleted")


AnyModel: TypeAlias = MA[Any]
"""A model over any semiring."""

Summing: TypeAlias = ModelOver[Embedding | AnyOrdered]
"""A model whose weights add up as a field's do: not a Boolean one, nor one of best paths."""

ExactModel: TypeAlias = "ModelOver[Semiring[Fraction] | Semiring[Formula]]"
"""A model over fractions or symbols, whose sums are exactly one in any semiring that holds them."""


class StandsForModel(ABC):
    """Something that has exactly the weights of an automaton, and is taken for it."""

    @property
    @abstractmethod
    def model(self) -> AnyModel:
        """That automaton."""


def model_of(model: ModelOver[object]) -> AnyModel:
    """What a caller passed as a model, if it is one."""
    if not isinstance(model, MA):
        if isinstance(model, StandsForModel):
            return model.model
        hint = "; a fit holds its model in .model" if hasattr(model, "model") else ""
        raise InvalidSetting(f"expected an automaton, not {type(model).__name__}{hint}")
    return model


def named_like(source: AnyModel, result: M) -> M:
    """`result`, which has all the states of `source` or just the useful ones, with their names."""
    if source.names is None or result.n_states == source.n_states:
        return result.with_states(source.names)
    kept = tuple(compress(source.names, source.working.useful()))
    return result.with_states(kept) if len(kept) == result.n_states else result


def parts_of(model: ModelOver[object]) -> Parts:
    """The parts of what a caller passed as a model, if it is one."""
    return model_of(model).parts


def working_parts(model: ModelOver[object]) -> Parts:
    """`parts_of` over the semiring's `working`, which is where exact algorithms should run."""
    return model_of(model).working


class _Printer(Protocol):
    """The pretty printer of Hypothesis or IPython."""

    def text(self, text: str, /) -> None: ...
