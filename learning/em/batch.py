"""Batch EM (Baum-Welch). A pass costs the trie's nodes times the square of the number of states."""

from abc import ABCMeta
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from itertools import pairwise
from typing import (
    TYPE_CHECKING,
    Any,
    Literal,
    Unpack,
    cast,
    overload,
)

import numpy as np

from automata.alphabet import Alphabet, Word
from automata.errors import InvalidSample
from automata.models.emissions.base import Emitted
from automata.models.emissions.hmm import EmissionHMM
from automata.models.inference import Stochastic
from automata.models.ma import MA
from automata.models.stochastic import PFA
from automata.models.transducer import Transducer
from automata.semirings.floats import NonNegative
from automata.settings import check_choice, check_integer, check_number
from learning.data.metrics import Scorer
from learning.data.sample import Sample, known_states, training_sample
from learning.data.selection import Selection, sizes_up_to
from learning.data.states import KnownStates
from learning.em.bootstrap import Bootstrap, Encoded
from learning.em.criteria import aic, bic
from learning.em.families.mixture_starts import mixture_family
from learning.em.family import AnyFamily
from learning.em.hooks import Arrays
from learning.em.recursion import Passes, passes
from learning.em.search.racing import Search, search
from learning.em.settings import EMSettings, Learnt, Model, SharedKeywords, Start, Trainable
from learning.em.sources import Local, Remote, Source, extent_of
from learning.em.supervised.fitting import SemiSupervised, state_names, supervised
from learning.em.supervised.validation import settings_of
from learning.fit import Fit, Trial
from learning.progress import report, reporting

_ROUNDING = 1e-9  # shards add up in another order, which must not change the winner


class BatchKeywords(SharedKeywords, total=False):
    max_iter: int
    tol: float | None
    criterion: Literal["aic", "bic"] | None


@dataclass(frozen=True)
class EM(EMSettings[Model]):
    """Expectation-maximisation over all the words at each pass.

    Args:
        n_states: The number of states, or of clusters in a mixture. None takes it from `init`,
            or chooses it by `criterion`.
        family: `PFA`, `StoppingHMM`, `Process`, `HMM`, `Transducer`, an `HMMOf` or any `Family`.
            None follows `init` if that is a stochastic model, and is otherwise `PFA`.
        init: A model to start from, whose zeros stay zero; or a learner, which is fitted first.
            A signed model is projected onto a `PFA`.
        restarts: Random starts, compared by successive halving, when there is no `init`. The
            third and each later one add split-and-merge moves, and more never fit worse. With
            one, the passes begin at the random start itself.
        smoothing: A pseudo-count added to every parameter. None is a weak prior that leaves no
            word impossible.
        prior: More pseudo-counts, by the names in `fixed`: a number, or values laid out as the
            model's constructor takes them.
        fixed: The parts of `init` to keep: "initial", "final", and "matrices" or "transition"
            and "emissions".
        seed: Decides the starts and the split.
        max_iter: The most passes.
        tol: Stop when a pass changes the log-likelihood by less than this fraction of itself.
            With zero, exactly `max_iter` passes run. None is 1e-5, or less if the data is so
            large that a pass still gains a thousandth of a nat for each parameter; those
            further passes are accelerated by L-BFGS.
        criterion: What chooses the size: "aic" or "bic". None is the loss on a split; for an
            `HMMOf`, BIC.
    """

    _: KW_ONLY
    max_iter: int = 200
    tol: float | None = None
    criterion: Literal["aic", "bic"] | None = None

    if TYPE_CHECKING:
        # mypy asks for an implementation, which the dataclass supplies.
        @overload  # type: ignore[no-overload-impl]
        def __init__(
            self,
            n_states: int | None = None,
            *,
            family: AnyFamily[Model],
            init: Start = None,
            **settings: Unpack[BatchKeywords],
        ) -> None: ...
        @overload
        def __init__(
            self: "EM[Learnt]",
            n_states: int | None = None,
            *,
            family: type[Trainable[Learnt]],
            init: Start = None,
            **settings: Unpack[BatchKeywords],
        ) -> None: ...
        @overload
        def __init__(
            self: "EM[Learnt]",
            n_states: int | None = None,
            *,
            family: None = None,
            init: Trainable[Learnt],
            **settings: Unpack[BatchKeywords],
        ) -> None: ...
        @overload
        def __init__(
            self: "EM[EmissionHMM[Emitted]]",
            n_states: int | None = None,
            *,
            family: None = None,
            init: EmissionHMM[Emitted],
            **settings: Unpack[BatchKeywords],
        ) -> None: ...
        @overload  # mypy knows no more than this of an item of `[PFA, HMM]`
        def __init__(
            self: "EM[Stochastic[NonNegative]]",
            n_states: int | None = None,
            *,
            family: ABCMeta,
            init: Start = None,
            **settings: Unpack[BatchKeywords],
        ) -> None: ...
        @overload
        def __init__(
            self: "EM[PFA[NonNegative]]",
            n_states: int | None = None,
            *,
            family: None = None,
            init: Start = None,
            **settings: Unpack[BatchKeywords],
        ) -> None: ...

    def __post_init__(self) -> None:
        super().__post_init__()
        check_integer("max_iter", self.max_iter, minimum=0)
        check_number("tol", self.tol, optional=True)
        check_choice("criterion", self.criterion, ("aic", "bic", None))

    def fit(self, words: Iterable[object] | Remote, /) -> Fit[Model]:
        """Learn from a `Sample`, any iterable of words, or the shards that `distribute` gives."""
        if known_states(words) is not None:
            return self._fit_known(cast(Sample, words))
        family, source = self._open(words)
        random = np.random.default_rng(self.seed)
        pilot = source.pilot(random)
        family, parameters = family.starting_point(
            self._options, source.data if isinstance(source, Local) else pilot
        )
        size, trials = self.n_states, cast(tuple[Trial, ...], ())
        if parameters is not None:
            size, found = len(parameters[0]), Search((parameters,))
        else:
            if size is None:
                size, trials = self._choose_size(family, pilot)
            found = search(family, pilot, size, self.restarts, random)
        whole = len(pilot) == source.extent.length
        result = self._finished(family, source, found.leaders if whole else found.leaders[-1:])
        model = family.model(result.parameters)
        if isinstance(self.init, MA) and isinstance(model, MA):
            kept = model.n_states == self.init.n_states
            model = model.with_states(self.init.names if kept else None)
        settings = {"n_states": size, "family": family.name}
        if found.trials:
            settings["starts_raced_first"] = self.restarts
        trials, free = trials or found.trials, family.n_estimated(size)
        resamples = isinstance(pilot, Encoded)
        bootstrap = Bootstrap(family, result.parameters, source.extent) if resamples else None
        outcome = result.converged, result.history, settings, trials
        notes = family.diagnostics(result.counts)
        return Fit(model, "EM", *outcome, n_estimated=free, notes=notes, resampler=bootstrap)

    @property
    def _family(self) -> AnyFamily[Model]:
        mixture = mixture_family(self._options, self.family)
        return super()._family if mixture is None else cast(AnyFamily[Model], mixture)

    def _fit_known(self, sample: Sample) -> Fit[Model]:
        """Learn from a sample in which some states are known."""
        states, given = cast(KnownStates, sample.states), self._options.model
        names = state_names(states, self.n_states, given)
        sized = self if given is not None else replace(self, n_states=len(names))
        family, source = sized._open(sample.without_states())
        data, random = cast(Local[Any], source).data, np.random.default_rng(self.seed)
        family, start = family.starting_point(sized._options, data)
        task = supervised(family, data, sample, names)

        def unsupervised() -> Arrays:
            if start is not None:
                return start
            pilot = source.pilot(random)
            return search(family, pilot, len(names), self.restarts, random).leaders[-1]

        searches = given is None and (start is not None or self.restarts > 1)
        result, schedule, trials = SemiSupervised(task, self.max_iter, self.tol).fit(
            None if given is None else start, unsupervised if searches else None, random
        )
        model = cast(Any, family.model(result.parameters)).with_states(names)
        settings = {"n_states": len(names), "family": family.name} | settings_of(schedule)
        free = family.n_estimated(len(names))
        bootstrap = Bootstrap(family, result.parameters, source.extent, names, schedule)
        outcome = result.converged, result.history, settings, trials
        return Fit(model, "EM", *outcome, n_estimated=free, resampler=bootstrap)

    def _finished(
        self, family: AnyFamily[Model], source: Source[Any], leaders: Sequence[Arrays]
    ) -> Passes:
        """The best result of batch passes from any of the search's successive leaders.

        An earlier one may overtake the last, and it is what fewer restarts would have given.
        """
        expect = partial(source.expect, family)
        results = (passes(family, own, expect, self.max_iter, self.tol) for own in leaders)
        if len(leaders) == 1:
            return next(results)
        scored = ((*expect(result.parameters), result) for result in results)
        counts, best, winner = next(scored)
        for _, score, result in scored:
            if score > best + _ROUNDING * family.score_scale(counts, best):
                best, winner = score, result
        return winner

    def _open(self, words: Iterable[object] | Remote) -> tuple[AnyFamily[Model], Source[Any]]:
        family, labels = self._family, Alphabet()
        if family.em_tags.reads_words:
            words, labels = self._with_labels(words)
        elif isinstance(words, Remote):
            labels = family.with_options(self._options, ()).shared_labels(words.each)
        family = family.with_options(self._options, labels)
        if isinstance(words, Remote):
            source = words.prepared(family)
        else:
            data = family.prepare(words)
            source = Local(data, extent_of(family, data))
        if not source.extent.length:
            raise InvalidSample("there is nothing to learn from: there are no observations")
        return family, source

    def _with_labels(self, words: Iterable[object] | Remote) -> tuple[Sample | Remote, Alphabet]:
        if isinstance(words, Remote):
            return words, words.labels()
        if isinstance(self.init, Stochastic) and not isinstance(words, Sample):
            words = Sample(cast(Iterable[Word], words), alphabet=self.init.alphabet)
        sample = training_sample(cast(Iterable[Word], words), gaps=True)
        return sample, sample.alphabet

    def _choose_size(self, family: AnyFamily[Model], data: Sample) -> tuple[int, tuple[Trial, ...]]:
        largest = family.most_states()
        quick = replace(
            self,
            restarts=min(self.restarts, 2),
            max_iter=min(self.max_iter, 10 if self.restarts > 1 else 100),
            smoothing=self.smoothing or None,
        )
        if self.criterion or family.em_tags.densities:
            return _penalised_size(replace(quick, max_iter=min(self.max_iter, 50)), data, largest)
        selection = Selection(data, seed=self.seed)

        def fitted(settings: Mapping[str, object]) -> Scorer:
            learner = replace(quick, n_states=cast(int, settings["n_states"]))
            with reporting(None):
                model = learner.fit(selection.train).model
            return model.masked_process if isinstance(model, Transducer) else cast(Scorer, model)

        selection.climb(({"n_states": n} for n in sizes_up_to(largest)), fitted, margin=1e-4)
        return cast(int, selection.choice.settings["n_states"]), selection.trials


def _penalised_size(learner: EM[Any], data: Sample, largest: int) -> tuple[int, tuple[Trial, ...]]:
    """Climb until two sizes in a row are worse, then bisect on both sides of the best."""
    losses: dict[int, float] = {}
    criterion = aic if learner.criterion == "aic" else bic

    def best_after(size: int) -> int:
        with reporting(None):
            losses[size] = criterion(replace(learner, n_states=size).fit(data), data)
        report("choosing settings", len(losses))
        return min(losses, key=losses.__getitem__)

    for size in sizes_up_to(largest):
        if (best := best_after(size)) not in list(losses)[-2:]:
            break
    while untried := [
        middle
        for low, high in pairwise(sorted(losses))
        if best in (low, high) and (middle := (low + high) // 2) > low
    ]:
        best = best_after(untried[0])
    return best, tuple(Trial({"n_states": size}, loss) for size, loss in losses.items())
