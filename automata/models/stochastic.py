"""The four stochastic classes, and the conditions that make each a distribution."""

# mypy: disable-error-code="no-overload-impl"

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, SupportsFloat, cast, overload

import numpy as np

from automata.alphabet import Label
from automata.arrays import Flags, Weights
from automata.errors import CannotStop, InvalidModel, SemiringError
from automata.graphs.reachability import reachable
from automata.models.arguments import (
    ArcList,
    ByState,
    Labels,
    Matrices,
    Matrix,
    Table,
    Values,
    Vector,
    Vectors,
)
from automata.models.building import L, initial_weights
from automata.models.fma import FMA
from automata.models.inference import Stochastic
from automata.models.ma import K2, MA, AnyModel, ExactModel
from automata.semirings.base import P2, AnyOrdered, AnySemiring, FloatP, Ordered, P
from automata.semirings.static import Accepting, V
from automata.storage.base import Storage
from automata.storage.factored import Factored

TOLERANCE = 1e-7
"""How far from one a sum of floating-point probabilities may be."""

_SHOWN_TERMS = 40


class PFA(Stochastic[P]):
    """A distribution over whole words. Takes the arguments of `MA`.

    The initial weights sum to one, as do each state's arcs and final weight, and every state that
    can be reached can also stop.
    """

    stops = True

    def _validate(self) -> None:
        super()._validate()
        semiring, (_, initial, operators, final) = check_start(self), self.working
        totals = _row_sums(operators, final)
        _check_ones(semiring, totals, "the arcs and final weight of state {}")
        starts, stops = semiring.nonzero(initial), semiring.nonzero(final)
        for part, span in operators.blocks():
            for state in np.flatnonzero(_trapped(part, starts[span], stops[span]))[:1] + span.start:
                raise CannotStop(
                    f"state {state} can be reached but can never stop, so the words' "
                    "probabilities sum to less than one; build an MA and renormalise it"
                )

    if TYPE_CHECKING:  # inherited methods, with the results that this class gives

        @overload
        def __init__(
            self: "PFA[FloatP]",
            semiring: FloatP,
            initial: Vector[SupportsFloat],
            final: Vector[SupportsFloat],
            matrices: Matrices[SupportsFloat],
        ) -> None: ...
        @overload
        def __init__(
            self,
            semiring: Accepting[P, V],
            initial: Vector[V],
            final: Vector[V],
            matrices: Matrices[V],
        ) -> None: ...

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
        ) -> "PFA[FloatP]": ...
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
        ) -> "PFA[P2]": ...

        @overload  # type: ignore[override]
        @classmethod
        def from_words(
            cls, semiring: FloatP, table: Table[SupportsFloat], *, alphabet: Labels = None
        ) -> "PFA[FloatP]": ...
        @overload
        @classmethod
        def from_words(
            cls, semiring: Accepting[P2, V], table: Table[V], *, alphabet: Labels = None
        ) -> "PFA[P2]": ...

        @overload
        def over(self, semiring: FloatP, *, at: Values = None) -> "PFA[FloatP]": ...
        @overload
        def over(self: ExactModel, semiring: P2, *, at: Values = None) -> "PFA[P2]": ...
        @overload
        def over(
            self, semiring: K2, *, max_denominator: int | None = None, at: Values = None
        ) -> MA[K2]: ...


class StoppingHMM(FMA[P], PFA[P]):
    """A factored `PFA`: a state stops, or emits a label and moves. Takes the arguments of `FMA`."""

    if TYPE_CHECKING:  # inherited methods, with the results that this class gives

        @overload
        def __init__(
            self: "StoppingHMM[FloatP]",
            semiring: FloatP,
            initial: Vector[SupportsFloat],
            transition: Matrix[SupportsFloat],
            emissions: Vectors[SupportsFloat],
            final: Vector[SupportsFloat],
        ) -> None: ...
        @overload
        def __init__(
            self,
            semiring: Accepting[P, V],
            initial: Vector[V],
            transition: Matrix[V],
            emissions: Vectors[V],
            final: Vector[V],
        ) -> None: ...

        @overload  # type: ignore[override]
        def over(self, semiring: FloatP, *, at: Values = None) -> "StoppingHMM[FloatP]": ...
        @overload
        def over(self: ExactModel, semiring: P2, *, at: Values = None) -> "StoppingHMM[P2]": ...
        @overload
        def over(
            self, semiring: K2, *, max_denominator: int | None = None, at: Values = None
        ) -> FMA[K2]: ...


class Process(Stochastic[P]):
    """A distribution over the words of each length: it runs on, and has no final weights.

    As an automaton, every state has final weight one.
    """

    stops = False

    @overload
    def __init__(
        self: "Process[FloatP]",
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
        MA.__init__(self, semiring, initial, unit_final_weights(semiring, initial), matrices)

    def _validate(self) -> None:
        super()._validate()
        semiring = check_start(self)
        _check_ones(semiring, self.working.final, "the final weights of state {} of a process")
        self._check_rows(semiring)

    def _check_rows(self, semiring: AnyOrdered) -> None:
        totals = _row_sums(self.working.operators, semiring.zeros(self.n_states))
        _check_ones(semiring, totals, "the arcs of state {}")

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
        ) -> "Process[FloatP]": ...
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
        ) -> "Process[P2]": ...

        @overload
        def over(self, semiring: FloatP, *, at: Values = None) -> "Process[FloatP]": ...
        @overload
        def over(self: ExactModel, semiring: P2, *, at: Values = None) -> "Process[P2]": ...
        @overload
        def over(
            self, semiring: K2, *, max_denominator: int | None = None, at: Values = None
        ) -> MA[K2]: ...


class HMM(FMA[P], Process[P]):
    """A hidden Markov model: a factored `Process`. The start state emits first."""

    moves_last = False

    @overload
    def __init__(
        self: "HMM[FloatP]",
        semiring: FloatP,
        initial: Vector[SupportsFloat],
        transition: Matrix[SupportsFloat],
        emissions: Vectors[SupportsFloat],
    ) -> None: ...
    @overload
    def __init__(
        self,
        semiring: Accepting[P, V],
        initial: Vector[V],
        transition: Matrix[V],
        emissions: Vectors[V],
    ) -> None: ...
    def __init__(  # type: ignore[misc]
        self,
        semiring: P,
        initial: Vector[Any],
        transition: Matrix[Any],
        emissions: Mapping[L, Vector[Any]],
    ) -> None:
        final = unit_final_weights(semiring, initial)
        FMA.__init__(self, semiring, initial, transition, emissions, final)

    def _check_rows(self, semiring: AnyOrdered) -> None:
        factors = cast(Factored, self.working.operators)
        emitted, moved = semiring.sum(factors.emissions, 0), semiring.sum(factors.transition, 1)
        _check_ones(semiring, emitted, "the emissions of state {}")
        _check_ones(semiring, moved, "the transitions of state {}")

    if TYPE_CHECKING:  # inherited methods, with the results that this class gives

        @overload  # type: ignore[override]
        def over(self, semiring: FloatP, *, at: Values = None) -> "HMM[FloatP]": ...
        @overload
        def over(self: ExactModel, semiring: P2, *, at: Values = None) -> "HMM[P2]": ...
        @overload
        def over(
            self, semiring: K2, *, max_denominator: int | None = None, at: Values = None
        ) -> FMA[K2]: ...


def unit_final_weights(semiring: AnySemiring, initial: object) -> Weights:
    """The final weights of a model that never stops: one for each entry of `initial`."""
    size = len(initial_weights(semiring, initial))
    return semiring.full(size, semiring.one)


def check_start(model: AnyModel) -> AnyOrdered:
    """Check what all four classes need: an order, no negative weight, and a start distribution."""
    semiring, (_, initial, operators, final) = model.working.semiring, model.working
    if not isinstance(semiring, Ordered):
        raise SemiringError(
            f"a {type(model).__name__} needs a semiring with division and an order, "
            f"which {semiring} lacks"
        )
    for name, vector in (("initial", initial), ("final", final)):
        for state in np.flatnonzero(semiring.negative(vector))[:1]:
            fault = _sign_fault(semiring, vector[state])
            raise InvalidModel(f"the {name} weight of state {state} {fault}")
    if operators.has_negative():
        arcs = operators.arcs()
        for arc in np.flatnonzero(semiring.negative(arcs.weights))[:1]:
            raise InvalidModel(
                f"the arc from state {arcs.sources[arc]} to state {arcs.targets[arc]} on "
                f"{model.alphabet[arcs.symbols[arc]]!r} " + _sign_fault(semiring, arcs.weights[arc])
            )
        raise InvalidModel("a factor of the matrices holds a negative weight")
    _check_ones(semiring, semiring.sum(initial[None, :], axis=1), "the initial weights")
    return semiring


def _trapped(operators: Storage, starts: Flags, stops: Flags) -> Flags:
    """The states that can be reached but can never stop."""
    if stops.all():
        return ~stops
    if operators.implicit and operators.backs_off:
        from automata.engine.sparse.backoff_sums import nested_arcs

        if (stops := nested_arcs(operators).leading_to(stops, operators.n_symbols)).all():
            return ~stops
    sources, targets = operators.links()
    trapped = ~reachable(stops, targets, sources)
    return trapped & reachable(starts, sources, targets) if trapped.any() else trapped


def _sign_fault(semiring: AnyOrdered, weight: object) -> str:
    imaginary = semiring.complex_parts(semiring.full(1, weight))[1]
    fault = "not real" if semiring.nonzero(imaginary).any() else "negative"
    return f"is {fault}: {semiring.public_value(weight)}"


def _row_sums(operators: Storage, final: Weights) -> Weights:
    """For each state, the sum of its arcs and its final weight."""
    semiring, size = operators.semiring, operators.n_states
    if semiring.symbolic:
        # All in one sum, since a part of it can be a far longer formula than the whole.
        arcs = operators.arcs()
        states = np.append(arcs.sources, np.arange(size))
        return semiring.sum_by(np.append(arcs.weights, final), states, size)
    return np.asarray(semiring.plus(operators.outflow(semiring.full(size, semiring.one)), final))


def _check_ones(semiring: AnyOrdered, totals: Weights, what: str) -> None:
    if semiring.exact:
        wrong = totals != semiring.full((), semiring.one)
    else:
        totals = semiring.to_floats(totals)
        wrong = ~(np.abs(totals - 1) <= TOLERANCE)
    for state in np.flatnonzero(wrong)[:1]:
        parts = totals[state].parts.values() if semiring.symbolic else ()
        long = sum(len(own.numerator) + len(own.denominator) for own in parts) > _SHOWN_TERMS
        total = "a long formula" if long else semiring.public_value(totals[state])
        raise InvalidModel(f"{what.format(state)} sum to {total}, not 1")
