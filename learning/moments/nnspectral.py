"""Non-negative spectral learning (Glaude, Enderli and Pietquin, 2015).

The scaled Hankel block is factorised as P S with no negative entry, and the weights come from
non-negative least squares. The factorisation is a local search, so the method is not consistent in
general. A sweep of it costs the block's entries times the states.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from automata.alphabet import Word
from automata.errors import InvalidSetting
from automata.models.ma import MA
from automata.models.stochastic import PFA
from automata.semirings.floats import NonNegative
from automata.settings import check_choice, check_integer
from learning.data.cross_validation import CrossValidation
from learning.data.sample import Sample
from learning.fit import Fit
from learning.moments.basis import DEFAULT_SIZE, Basis
from learning.moments.factorisation import (
    Factors,
    affordable_rank,
    factorisations,
    fitted_automaton,
)
from learning.moments.hankel import Hankel, Series
from learning.moments.learner import MomentEstimate, MomentLearner
from learning.moments.normalising import normalised
from learning.moments.subspace import Subspace
from learning.moments.textbook import PerplexityValidation, textbook_automaton

_STRING_BASIS = 3000  # few words are a frequent prefix and a frequent suffix, so it takes more


@dataclass(frozen=True, repr=False)
class NNSpectralFit(Fit[PFA[NonNegative]]):
    """A `Fit` with `raw`, the non-negative automaton before normalising. Its series may diverge."""

    raw: MA[NonNegative] = field(kw_only=True)


@dataclass(frozen=True)
class NNSpectral(MomentLearner[PFA[NonNegative]]):
    """Learns a `PFA` from a non-negative factorisation of the Hankel block.

    The other settings are those of `MomentLearner`.

    Attributes:
        restarts: How many factorisations are made for the final model. The one that makes the
            training words most likely is kept.
        textbook: Whether to take the paper's seven steps as printed: two least squares in turn for
            each matrix, and the initial and final weights read from the factors. The series is
            then "string" or "substring", by default the first if the size is fixed, and
            candidates are judged by the paper's perplexity in place of the log loss.
    """

    restarts: int = field(default=3, kw_only=True)
    textbook: bool = field(default=False, kw_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        check_integer("restarts", self.restarts, minimum=1)
        check_choice("textbook", self.textbook, (True, False))
        if self.textbook and self.series == "context":
            raise InvalidSetting('the textbook method has no "context" series; use "substring"')

    def fit(self, words: Iterable[Word] | Hankel, /) -> NNSpectralFit:
        """Learn from a `Sample`, from any iterable of words, or from a `Hankel` block."""
        fit, (found, *_), _ = self._learn(words)
        parts = fit.model.alphabet, found.initial, found.storage(), found.final
        return NNSpectralFit(**vars(fit), raw=MA[NonNegative].from_operators(*parts))

    def _most_states(self, n_symbols: int) -> int:
        return min(affordable_rank(n_symbols), super()._most_states(n_symbols))

    def _most_rank_ratio(self) -> int:
        # The noise of the string series is uneven, so its estimate hides much of the signal.
        return 16 if self.textbook else super()._most_rank_ratio()

    def _blocks(self, sample: Sample) -> Iterator[tuple[Series, Basis | int]]:
        if not self.textbook:
            yield from super()._blocks(sample)
            return
        usual: tuple[Series, ...] = (
            ("string", "substring") if sample.finished.all() else ("substring",)
        )
        for series in (self.series,) if self.series else usual:
            size = _STRING_BASIS if series == "string" else DEFAULT_SIZE
            yield series, size if self.basis is None else self.basis

    def _selection(self, sample: Sample) -> CrossValidation:
        if self.textbook and self.criterion == "log_loss":
            return PerplexityValidation(sample, self.seed)
        return super()._selection(sample)

    def _solve(self, subspace: Subspace, size: int) -> MomentEstimate:
        return self._automaton(*factorisations(subspace, size, self.seed))

    def _final_estimates(self, subspace: Subspace, size: int) -> Iterator[MomentEstimate]:
        return map(self._automaton, factorisations(subspace, size, self.seed, self.restarts))

    def _automaton(self, factors: Factors) -> MomentEstimate:
        if self.textbook:
            return textbook_automaton(factors)._replace(settings={"textbook": True})
        return fitted_automaton(factors)

    def _finish(
        self, raw: MomentEstimate, subspace: Subspace, smoothing: float
    ) -> PFA[NonNegative]:
        hankel = subspace.hankel
        found = normalised(raw.parameters, raw.backward, hankel.outcomes, smoothing)
        return found.model(hankel.alphabet)
