"""What a learner is, and what it returns."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Generic, Protocol, TypeVar, runtime_checkable

from automata.alphabet import Word
from automata.errors import InvalidSetting
from automata.settings import check_integer, check_number
from learning.summary.refits import Resampler

if TYPE_CHECKING:
    from learning.summary.report import Summary

M_co = TypeVar("M_co", covariant=True)


@dataclass(frozen=True)
class Trial:
    """One candidate that a learner tried, and its loss: lower is better."""

    settings: Mapping[str, object]
    loss: float


@dataclass(frozen=True, repr=False)
class Fit(Generic[M_co]):
    """A learnt model, and how it was reached. Printing it says what was chosen.

    Attributes:
        model: The result.
        learner: The learner's name.
        converged: True only if the learner met its own stopping rule, not a limit on work.
        history: For an iterative learner, the training log-likelihood at each pass.
        settings: What was used, including what was chosen from the data.
        trials: The candidates that were compared.
        n_estimated: The number of free parameters, if constraints left fewer than the model
            stores. `free_parameters(fit)` gives the number in either case.
        notes: In words, anything that makes the model other than the method's own plain result.
        resampler: What `summary` refits with, if the learner offers intervals.
    """

    model: M_co
    learner: str
    converged: bool
    history: tuple[float, ...] = ()
    settings: Mapping[str, object] = field(default_factory=dict)
    trials: tuple[Trial, ...] = ()
    n_estimated: int | None = field(default=None, kw_only=True)
    notes: tuple[str, ...] = field(default=(), kw_only=True)
    resampler: Resampler | None = field(default=None, kw_only=True, compare=False)

    def summary(
        self,
        words: Iterable[object] | None = None,
        *,
        bootstrap: int = 0,
        level: float = 0.95,
        seed: int = 0,
        digits: int = 3,
        max_states: int = 24,
    ) -> "Summary":
        """Tables of the parameters by state name.

        Args:
            words: The training words, which add the log-likelihood, AIC and BIC of a fit by `EM`.
            bootstrap: The number of refits to take intervals from, such as 200. Needs `words`.
            level: The intervals' confidence level.
            seed: Decides the bootstrap samples.
            digits: The decimals of a probability, and the significant digits of another number.
            max_states: A larger model, or one whose weights are signed, is only described.
        """
        from learning.summary.report import summary_of, untabled

        check_integer("bootstrap", bootstrap, minimum=0)
        check_integer("seed", seed, minimum=0)
        check_number("level", level, maximum=1)
        # With fewer, the interval's ends would lie beyond the most extreme refits.
        if bootstrap and (bootstrap + 1) * (1 - level) < 2 - 1e-9:
            raise InvalidSetting(
                f"bootstrap={bootstrap} is too few refits for level {level:g}; try 200"
            )
        facts: dict[str, object] = {"learner": self.learner}
        if self.history:
            facts["fit"] = self._progress()
        reason, refits = untabled(self.model, max_states), None
        if bootstrap and reason:
            raise InvalidSetting(f"there can be no intervals for this model. {reason}")
        if bootstrap and self.resampler is None:
            raise InvalidSetting(
                "intervals need a fit by EM, such as EM(init=fit.model).fit(words)"
            )
        if bootstrap and words is None:
            raise InvalidSetting(
                "intervals need the training words: fit.summary(words, bootstrap=200)"
            )
        if self.resampler is not None and words is not None and not reason:
            words = list(words) if isinstance(words, Iterator) else words
            facts["fit"] = "converged" if self.converged else "did not converge"
            facts |= self.resampler.criteria(self.model, self.n_estimated, words)
            refits = self.resampler.refits(words, bootstrap, seed) if bootstrap else None
        return summary_of(self.model, facts, refits, level, digits, max_states, self.notes)

    def __repr__(self) -> str:
        return f"<Fit by {self.learner}: {self.model!r}>"

    def __str__(self) -> str:
        lines = [f"{self.learner} learnt {self.model!r}"]
        if self.settings:
            lines.append(f"  settings: {_listed(self.settings)}")
        lines += [f"  {note}" for note in self.notes]
        if self.history or not self.converged:
            lines.append(f"  {self._progress()}")
        if self.trials:
            best = sorted(self.trials, key=lambda trial: trial.loss)[:5]
            lines.append(f"  tried {len(self.trials)}; the lowest losses:")
            lines += [f"    {trial.loss:.5f}  {_listed(trial.settings)}" for trial in best]
        return "\n".join(lines)

    def _progress(self) -> str:
        state = "converged" if self.converged else "did not converge"
        if not self.history:
            return state
        passes = f"{len(self.history)} pass{'es' if len(self.history) > 1 else ''}"
        return f"{state} in {passes}; log-likelihood {self.history[-1]:,.2f}"


@runtime_checkable
class Learner(Protocol[M_co]):
    """A frozen set of hyperparameters with one method."""

    def fit(self, words: Iterable[Word], /) -> Fit[M_co]:
        """Learn from a `Sample` or from any iterable of words."""


def _listed(settings: Mapping[str, object]) -> str:
    return ", ".join(
        f"{name}={value:.4g}" if isinstance(value, float) else f"{name}={value}"
        for name, value in settings.items()
    )
