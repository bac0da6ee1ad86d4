"""The factored multiplicity automaton: each state emits a label, then moves."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, SupportsFloat, cast, overload

from numpy.typing import NDArray

from automata.alphabet import Label
from automata.errors import InvalidModel
from automata.limits import check_cells
from automata.models.arguments import Matrix, Values, Vector, Vectors
from automata.models.building import L, initial_weights, labels_of
from automata.models.ma import K2, MA, AnyModel, K, ModelOver
from automata.models.parts import Parts
from automata.semirings.base import FloatK
from automata.semirings.static import Accepting, D, Storing, V
from automata.storage.factored import Factored


class FMA(MA[K]):
    """An automaton whose matrices are `diag(emissions[label]) @ transition`.

    Args:
        semiring: Where the weights come from.
        initial: The weight of starting in each state.
        transition: A square matrix indexed [source, target].
        emissions: For each label, one weight for each state.
        final: The weight of stopping in each state.
    """

    operators: Factored

    @overload
    def __init__(
        self: "FMA[FloatK]",
        semiring: FloatK,
        initial: Vector[SupportsFloat],
        transition: Matrix[SupportsFloat],
        emissions: Vectors[SupportsFloat],
        final: Vector[SupportsFloat],
    ) -> None: ...
    @overload
    def __init__(
        self,
        semiring: Accepting[K, V],
        initial: Vector[V],
        transition: Matrix[V],
        emissions: Vectors[V],
        final: Vector[V],
    ) -> None: ...
    def __init__(  # type: ignore[misc]
        self,
        semiring: K,
        initial: Vector[Any],
        transition: Matrix[Any],
        emissions: Mapping[L, Vector[Any]],
        final: Vector[Any],
    ) -> None:
        start = initial_weights(semiring, initial)
        size, working = len(start), semiring.working
        alphabet = labels_of(emissions, "emissions")
        check_cells((len(alphabet) + size, size), "the emissions and transitions")
        moves = working.array(transition, (size, size), "transition")
        stacked = working.zeros((len(alphabet), size))
        for symbol, (label, row) in enumerate(emissions.items()):
            stacked[symbol] = working.array(row, (size,), f"the emission vector of {label!r}")
        stop = working.array(final, (size,), "final")
        parts = Parts(alphabet, start, Factored(working, stacked, moves), stop)
        self._assemble(*self._correct_rounding(parts, initial, [emissions, final], transition))

    def _validate(self) -> None:
        if not self._given.operators.factored:
            raise InvalidModel(f"{type(self).__name__} needs factored matrices; see to_fma")
        super()._validate()

    @classmethod
    def _general(cls) -> type[AnyModel]:
        return FMA

    @property
    def transition(self: ModelOver[Storing[D]]) -> NDArray[D]:
        """The transition matrix, indexed [source, target]."""
        return cast(Factored, self.parts.operators).transition

    @property
    def emissions(self: ModelOver[Storing[D]]) -> Mapping[Label, NDArray[D]]:
        """For each label, its weight in each state."""
        alphabet, _, factors, _ = self.parts
        return MappingProxyType(dict(zip(alphabet, cast(Factored, factors).emissions, strict=True)))

    if TYPE_CHECKING:  # inherited, with the result that this class gives

        def over(
            self, semiring: K2, *, max_denominator: int | None = None, at: Values = None
        ) -> "FMA[K2]": ...
