"""A model that scores words by a table of probabilities, which need not sum exactly to one."""

from functools import cached_property
from typing import TYPE_CHECKING, overload

import numpy as np

from automata.engine.backends.base import Backend
from automata.errors import InvalidModel
from automata.models.arguments import Values
from automata.models.inference import Stochastic
from automata.models.ma import K2, MA
from automata.models.parts import Parts
from automata.models.stochastic import check_start
from automata.semirings.base import FloatP, P


class LanguageModel(Stochastic[P]):
    """What an ARPA file loads as: a deterministic `PFA`, but for how well its states sum to one.

    Such files are rounded, and often pruned. Weights, `log_prob` and `surprisal` are the file's
    own, as in KenLM. `sample` and `next_symbol` divide each state's probabilities by their sum.
    """

    stops = True

    def _validate(self) -> None:
        super()._validate()
        semiring = check_start(self)
        if np.count_nonzero(semiring.nonzero(self.working.initial)) > 1 or not (
            self.working.operators.is_deterministic()
        ):
            raise InvalidModel("a language model is deterministic, with one initial state")

    @cached_property
    def _sampler(self) -> Backend:
        from automata.engine.backends.choice import backend_for

        return backend_for(self.semiring, *self.normalised_parts[1:])

    @cached_property
    def normalised_parts(self) -> Parts:
        """The automaton that `sample` draws from."""
        semiring, ones = self.semiring, self.semiring.full(self.n_states, self.semiring.one)
        totals = semiring.plus(self.operators.outflow(ones), self.final)
        shares = semiring.divide(ones, np.where(semiring.to_floats(totals) > 0, totals, ones))
        operators = self.operators.scaled(shares, ones)
        return Parts(self.alphabet, self.initial, operators, semiring.times(shares, self.final))

    if TYPE_CHECKING:  # inherited; with the results that this class gives

        @overload  # type: ignore[no-overload-impl]
        def over(self, semiring: FloatP, *, at: Values = None) -> "LanguageModel[FloatP]": ...
        @overload
        def over(
            self, semiring: K2, *, max_denominator: int | None = None, at: Values = None
        ) -> MA[K2]: ...
