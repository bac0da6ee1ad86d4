"""A running online fit, as its user holds it."""

from collections.abc import Iterable, Iterator
from typing import Generic, cast

from automata.alphabet import Label
from automata.arrays import Floats
from automata.errors import InvalidSample, InvalidSetting
from automata.files import FilePath
from automata.models.distribution import Distribution
from automata.settings import check_integer
from learning.data.sample import refuse_states
from learning.em import recursion
from learning.em.family import M_co, checked_expect, summed
from learning.em.hooks import Arrays
from learning.em.observations import total_weight
from learning.em.online import updates
from learning.em.online.drift import DriftTest, warn_in_python
from learning.em.online.reading import StreamCursor, chunks_of
from learning.em.online.state import OnlineState, RunPlan, RunProgress, best_parameters, widened
from learning.fit import Fit


class Run(Generic[M_co]):
    """An online fit in progress, made by `OnlineEM.start`, `follow` or `resume`.

    The model depends on the order of the words, but not on how they are shared among updates.
    Words that drift give one `DriftWarning`, unless the step is constant.
    """

    def __init__(self, plan: RunPlan, progress: RunProgress) -> None:
        self._plan = plan
        self._progress = progress
        self._drift = DriftTest()

    @property
    def seen(self) -> int:
        """The number of words given so far; of symbols, for one endless sequence."""
        return self._progress.seen

    def update(self, batch: Iterable[object]) -> None:
        """Learn from more words, or more symbols. A batch that is refused changes nothing."""
        plan, progress = self._plan, self._progress
        refuse_states(batch, "OnlineEM")
        updates.check_not_shuffling(progress)
        data, labels = progress.state.family.prepare_stream(batch, progress.labels, plan.closed)
        self._progress = updates.extended(plan, progress, data, labels)._replace(origin=None)
        if plan.needs_random_order:
            self._drift.add(data)
            self._drift.report(warn_in_python)

    def skip(self, words: Iterable[object]) -> Iterator[Iterable[object]]:
        """The rest of the stream that this run has begun, in pieces of bounded size.

        A stream is refused if any word that is skipped differs from the one that the run was given.
        """
        updates.check_not_shuffling(self._progress)
        reading = StreamCursor(self._plan, self._progress, chunks_of(words))
        reading.skip()
        yield from cast(Iterator[Iterable[object]], reading.take())

    @property
    def model(self) -> M_co:
        """The model of everything given so far. Asking does not disturb the run."""
        return self.result().model

    def result(self, words: Iterable[object] = (), passes: int = 0) -> Fit[M_co]:
        """The model, after `passes` batch passes that each read `words` in constant memory.

        The history begins with the log-likelihood that the words had when each was first met.
        """
        check_integer("passes", passes, minimum=0)
        state = updates.caught_up(self._plan, self._progress)
        if state.starts[0].estimate.counts:
            state = widened(state, state.family.with_implied_labels())
        family, best = state.family, state.starts[0]
        if passes:
            check_rereadable(words)

        def expect(parameters: Arrays) -> tuple[Arrays, float]:
            prepared = map(family.prepare, chunks_of(words))
            return summed(checked_expect(family, parameters, data) for data in prepared)

        last = recursion.passes(family, self._parameters(state), expect, passes, 0)
        settings = {"n_states": best.n_states, "family": family.name, "seen": self.seen}
        history = (best.log_likelihood, *last.history)
        model, free = family.model(last.parameters), family.n_estimated(best.n_states)
        return Fit(model, "OnlineEM", False, history, settings, n_estimated=free)

    @property
    def weight(self) -> float:
        """The total weight of the words given so far, and of a starting model."""
        return self._progress.state.totals.weight + sum(map(total_weight, self._progress.waiting))

    def next_symbol(self) -> dict[Label, float]:
        """For one endless sequence, the distribution of the symbol that comes next."""
        state = self._followed("next_symbol(prefix)")
        filtered = state.starts[0].estimate.parameters[0]
        model = state.family.model((filtered, *self._parameters(state)[1:]))
        if not isinstance(model, Distribution):
            raise InvalidSetting("this sequence has no symbols; run.belief is of its next state")
        return model.next_symbol()

    @property
    def belief(self) -> Floats:
        """For one endless sequence, the distribution of the state that the next step comes from."""
        return self._followed("filter(prefix).belief").starts[0].estimate.parameters[0].copy()

    def _followed(self, otherwise: str) -> OnlineState:
        if not self._plan.endless:
            raise InvalidSetting(f"this run is over whole words; use run.model.{otherwise}")
        return updates.caught_up(self._plan, self._progress)

    def save(self, path: FilePath) -> None:
        """Write a checkpoint, atomically. `OnlineEM.resume` goes on from it exactly."""
        from learning.em.online.checkpoints import write_checkpoint

        write_checkpoint(path, self._plan, self._progress)

    def __repr__(self) -> str:
        return f"<Run of OnlineEM: {self.seen:,} seen>"

    def _parameters(self, state: OnlineState) -> Arrays:
        return best_parameters(state, average=self._plan.average)


def check_rereadable(words: Iterable[object]) -> None:
    """Refuse words that can be read only once."""
    if isinstance(words, Iterator):
        raise InvalidSample("batch passes read the words again, so they cannot be an iterator")
