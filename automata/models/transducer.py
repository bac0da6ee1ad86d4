"""The stochastic transducer: a controlled system whose weights are probabilities."""

# mypy: disable-error-code="no-overload-impl"

from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, SupportsFloat, overload

from automata.alphabet import Label
from automata.errors import InvalidModel
from automata.models.arguments import ArcList, ByState, Labels, Matrices, Matrix, Values, Vector
from automata.models.building import L
from automata.models.controlled import Controlled, input_of
from automata.models.distribution import Distribution
from automata.models.ma import K2, MA, ExactModel
from automata.models.stochastic import Process, unit_final_weights
from automata.semirings.base import P2, FloatP, P
from automata.semirings.static import Accepting, V
from automata.storage.dense import Dense
from automata.storage.sparse import Sparse, joined


class Transducer(Controlled[P]):
    """A machine that answers each input with one random output, and moves to a random state.

    Takes the arguments of `Process`. Each label is a pair `(input, output)`, and the matrices of
    any one input sum to a matrix whose rows sum to one.
    """

    @overload
    def __init__(
        self: "Transducer[FloatP]",
        semiring: FloatP,
        initial: Vector[SupportsFloat],
        matrices: Matrices[SupportsFloat],
    ) -> None: ...
    @overload
    def __init__(
        self, semiring: Accepting[P, V], initial: Vector[V], matrices: Matrices[V]
    ) -> None: ...
    def __init__(  # type: ignore[misc]
        self, semiring: P, initial: Vector[Any], matrices: Mapping[L, Matrix[Any]]
    ) -> None:
        super().__init__(semiring, initial, unit_final_weights(semiring, initial), matrices)

    def _validate(self) -> None:
        super()._validate()
        for given, symbols in self._by_input.items():
            _, initial, operators, final = self.working
            labels = [self.alphabet[each] for each in symbols]
            try:
                Process.from_operators(labels, initial, operators.relabelled(symbols), final)
            except InvalidModel as error:
                raise InvalidModel(f"for the input {given!r}, {error}") from error

    @cached_property
    def process(self) -> Process[P]:
        """The pairs that result when each input is drawn evenly. It has the same `posterior`."""
        semiring = self.semiring
        counts = semiring.sum(
            semiring.full((self.n_states, len(self.inputs)), semiring.one), axis=1
        )
        operators = self.operators.scaled(semiring.divide(self.final, counts), self.final)
        return Process.from_operators(self.alphabet, self.initial, operators, self.final)

    @cached_property
    def masked_process(self) -> Process[P]:
        """`process`, with each output replaced by `MISSING` half of the time."""
        semiring, seen = self.semiring, self.process.operators.arcs()
        symbols = len(self.alphabet) + input_of(self.alphabet)[seen.symbols]
        arcs = joined([seen, seen._replace(symbols=symbols)])
        halves = semiring.divide(self.final, semiring.plus(self.final, self.final))
        operators = Sparse(semiring, len(self._masked), self.n_states, arcs).scaled(
            halves, self.final
        )
        if self.operators.as_arrays():
            operators = Dense(semiring, operators.dense())
        return Process.from_operators(self._masked, self.initial, operators, self.final)

    def _evenly(self, *, masked: bool) -> Distribution:
        return self.masked_process if masked else self.process

    if TYPE_CHECKING:  # inherited methods, with the results that this class gives

        @overload  # type: ignore[override]
        @classmethod
        def from_arcs(
            cls,
            semiring: FloatP,
            initial: ByState[SupportsFloat],
            final: ByState[SupportsFloat],
            arcs: ArcList[SupportsFloat],
            *,
            alphabet: Labels = None,
            epsilon: Label = None,
        ) -> "Transducer[FloatP]": ...
        @overload
        @classmethod
        def from_arcs(
            cls,
            semiring: Accepting[P2, V],
            initial: ByState[V],
            final: ByState[V],
            arcs: ArcList[V],
            *,
            alphabet: Labels = None,
            epsilon: Label = None,
        ) -> "Transducer[P2]": ...

        @overload
        def over(self, semiring: FloatP, *, at: Values = None) -> "Transducer[FloatP]": ...
        @overload
        def over(self: ExactModel, semiring: P2, *, at: Values = None) -> "Transducer[P2]": ...
        @overload
        def over(
            self, semiring: K2, *, max_denominator: int | None = None, at: Values = None
        ) -> MA[K2]: ...
