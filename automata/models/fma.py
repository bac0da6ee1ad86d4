"""The factored multiplicity automaton: each state emits a label, then moves."""

from collections.abc import Mapping
from types import MappingProxyType

from automata.alphabet import Label
from automata.arrays import Weights
from automata.errors import InvalidModel
from automata.limits import check_cells
from automata.models.building import L, initial_weights, labels_of
from automata.models.ma import MA, AnyModel, K
from automata.models.parts import Parts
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

    def __init__(
        self,
        semiring: K,
        initial: object,
        transition: object,
        emissions: Mapping[L, object],
        final: object,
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
    def transition(self) -> Weights:
        """The transition matrix, indexed [source, target]."""
        return self.operators.transition

    @property
    def emissions(self) -> Mapping[Label, Weights]:
        """For each label, its weight in each state."""
        return MappingProxyType(dict(zip(self.alphabet, self.operators.emissions, strict=True)))
