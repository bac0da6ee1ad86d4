"""The linear predictive state representation (Littman, Sutton and Singh, 2001), in any basis."""

from functools import cached_property

import numpy as np

from automata.alphabet import Alphabet
from automata.arrays import Weights
from automata.engine.backends.base import Backend
from automata.errors import InvalidModel, SemiringError
from automata.models.controlled import Controlled, input_of
from automata.models.distribution import Distribution
from automata.models.ma import MA
from automata.models.stochastic import TOLERANCE
from automata.models.transducer import Transducer
from automata.semirings.base import F, Field
from automata.semirings.floats import REAL, Real
from automata.storage.dense import Dense


class PSR(Controlled[F]):
    """A transducer whose weights may be negative. Takes the arguments of `MA`.

    The empty word weighs one, and the matrices of any one input sum to a matrix that keeps
    `final`. `minimise` makes one from a `Transducer`, and `SpectralPSR` learns one. A learnt one
    may give an output a negative share; `log_prob`, `next_output` and `respond` then clip the
    shares of that input as `clip` does.
    """

    def _validate(self) -> None:
        super()._validate()
        _, initial, operators, final = self.working
        field = operators.semiring
        if not isinstance(field, Field):
            raise SemiringError(f"a PSR needs a field, such as REAL, which {field} is not")

        def agree(found: Weights, wanted: Weights) -> bool:
            if field.exact:
                return bool(np.all(found == wanted))
            return bool(np.abs(found - wanted).max() <= 10 * TOLERANCE * np.abs(wanted).max())

        if not agree(field.full(1, field.dot(initial, final)), field.full(1, field.one)):
            raise InvalidModel("the empty word must weigh 1 in a PSR")
        for given, symbols in self._by_input.items():
            if not agree(operators.relabelled(symbols).outflow(final), final):
                raise InvalidModel(f"the outputs of the input {given!r} do not sum to 1")

    def _evenly(self, *, masked: bool) -> Distribution:
        return self._masked_view if masked else self._view

    @cached_property
    def _view(self) -> Distribution:
        return self._drawn_evenly(self.alphabet)

    @cached_property
    def _masked_view(self) -> Distribution:
        return self._drawn_evenly(self._masked)

    def _drawn_evenly(self, pairs: Alphabet) -> Distribution:
        real = MA.from_operators(*self.working).over(REAL)
        try:  # with no negative weight nothing cancels, so even tiny probabilities are accurate
            plain: Transducer[Real] = Transducer.from_operators(*real.parts)
        except InvalidModel:
            return _Evenly(real, pairs)
        return plain._evenly(masked=pairs is not self.alphabet)


class _Evenly(Distribution):
    """The pairs that result when each input, and whether its output is seen, is drawn evenly."""

    stops = False

    def __init__(self, model: MA[Real], pairs: Alphabet) -> None:
        self.model = model
        self.alphabet = pairs

    @cached_property
    def backend(self) -> Backend:
        from automata.engine.backends.conditional import ConditionalBackend

        model, inputs = self.model, input_of(self.model.alphabet)
        groups = [np.flatnonzero(inputs == given) for given in range(inputs.max() + 1)]
        matrices = model.operators.dense()
        if len(self.alphabet) > len(matrices):
            matrices = np.concatenate([matrices, [matrices[own].sum(axis=0) for own in groups]])
            groups += list(np.arange(len(inputs), len(matrices))[:, None])
        table = np.column_stack([(matrices @ model.final).T, model.final])
        return ConditionalBackend(model.initial, Dense(REAL, matrices), table, groups)
