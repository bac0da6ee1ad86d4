"""Online, or stepwise, EM (Cappé and Moulines, 2009): constant memory and constant time a word."""

import zlib
from abc import ABCMeta
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from typing import (
    TYPE_CHECKING,
    Any,
    Unpack,
    cast,
    overload,
)

import numpy as np

from automata.alphabet import UNKNOWN, Alphabet, Label
from automata.arrays import Floats
from automata.errors import InvalidSample
from automata.files import FilePath
from automata.models.emissions.base import Emitted
from automata.models.emissions.hmm import EmissionHMM
from automata.models.inference import Stochastic
from automata.models.stochastic import HMM, PFA
from automata.semirings.floats import NonNegative
from automata.settings import check_integer, check_number
from learning.em.family import AnyFamily, Family
from learning.em.hooks import Arrays
from learning.em.observations import Data, data_type
from learning.em.online.drift import warn_in_python
from learning.em.online.feeding import Feeder
from learning.em.online.reading import chunks_of
from learning.em.online.run import Run, check_rereadable
from learning.em.online.schedule import StepSchedule
from learning.em.online.state import OnlineState, RunPlan, RunProgress, given_start, random_start
from learning.em.settings import EMSettings, Learnt, Model, SharedKeywords, Start, Trainable
from learning.fit import Fit

_STEADY_BATCH = 100
_USUAL_SIZE = 50  # of a word, where a schedule counts words
_FOR_A_LEARNER = 200_000  # the tokens that a learner given as init is fitted to


class OnlineKeywords(SharedKeywords, total=False):
    alphabet: Iterable[Label] | None
    batch_size: int | None
    step: float | None
    decay: float
    average: bool
    init_weight: float
    passes: int


@dataclass(frozen=True)
class OnlineEM(EMSettings[Model]):
    """EM that updates after each mini-batch and keeps no words.

    `n_states`, `family`, `init`, `smoothing`, `prior`, `fixed` and `seed` are as in `EM`.

    Args:
        restarts: Random starts, compared by successive halving over the first million symbols. If
            `n_states` is None, sizes up to 64 are compared instead.
        alphabet: If given, the only labels allowed. Otherwise labels are added as they appear.
        batch_size: Words in a mini-batch. By default it grows as the step shrinks.
        step: A constant step, for data that drifts: the share of the counts that each mini-batch
            (of 100 words, by default) replaces. None makes the step decrease.
        decay: The decreasing step is `t ** -decay` at mini-batch `t`. One keeps running totals.
        average: Give the model of the averaged counts, when the step decreases.
        init_weight: The number of words that a starting model counts as.
        passes: Batch passes after the online one. They read the words again, in constant memory.
    """

    _: KW_ONLY
    alphabet: Iterable[Label] | None = None
    batch_size: int | None = None
    step: float | None = None
    decay: float = 0.6
    average: bool = True
    init_weight: float = 1000
    passes: int = 0

    if TYPE_CHECKING:
        # mypy asks for an implementation, which the dataclass supplies.
        @overload  # type: ignore[no-overload-impl]
        def __init__(
            self,
            n_states: int | None = None,
            *,
            family: AnyFamily[Model],
            init: Start = None,
            **settings: Unpack[OnlineKeywords],
        ) -> None: ...
        @overload
        def __init__(
            self: "OnlineEM[Learnt]",
            n_states: int | None = None,
            *,
            family: type[Trainable[Learnt]],
            init: Start = None,
            **settings: Unpack[OnlineKeywords],
        ) -> None: ...
        @overload
        def __init__(
            self: "OnlineEM[Learnt]",
            n_states: int | None = None,
            *,
            family: None = None,
            init: Trainable[Learnt],
            **settings: Unpack[OnlineKeywords],
        ) -> None: ...
        @overload
        def __init__(
            self: "OnlineEM[EmissionHMM[Emitted]]",
            n_states: int | None = None,
            *,
            family: None = None,
            init: EmissionHMM[Emitted],
            **settings: Unpack[OnlineKeywords],
        ) -> None: ...
        @overload  # mypy knows no more than this of an item of `[PFA, HMM]`
        def __init__(
            self: "OnlineEM[Stochastic[NonNegative]]",
            n_states: int | None = None,
            *,
            family: ABCMeta,
            init: Start = None,
            **settings: Unpack[OnlineKeywords],
        ) -> None: ...
        @overload
        def __init__(
            self: "OnlineEM[PFA[NonNegative]]",
            n_states: int | None = None,
            *,
            family: None = None,
            init: Start = None,
            **settings: Unpack[OnlineKeywords],
        ) -> None: ...

    def __post_init__(self) -> None:
        super().__post_init__()
        check_integer("batch_size", self.batch_size, minimum=1, optional=True)
        check_integer("passes", self.passes, minimum=0)
        check_number("step", self.step, maximum=1, exclusive=True, optional=True)
        check_number("decay", self.decay, minimum=0.5, maximum=1)
        check_number("init_weight", self.init_weight)
        if self.alphabet is not None:
            object.__setattr__(self, "alphabet", Alphabet(self.alphabet))

    def start(self, labels: Iterable[Label] = ()) -> Run[Model]:
        """A run over words. `labels` are those known so far."""
        return Run(*self._opening(labels, endless=False))

    @overload
    def follow(
        self: "OnlineEM[PFA[NonNegative]]", labels: Iterable[Label] = ()
    ) -> Run[HMM[NonNegative]]: ...
    @overload
    def follow(self, labels: Iterable[Label] = ()) -> Run[Model]: ...
    def follow(self, labels: Iterable[Label] = ()) -> Run[object]:
        """A run over one endless sequence: each update gives its next symbols.

        The family is `HMM`, unless it is given as `Process` or follows `init`.
        """
        return Run(*self._opening(labels, endless=True))

    def resume(self, path: FilePath) -> Run[Model]:
        """The run that was saved at `path` by a learner with these settings."""
        from learning.em.online.checkpoints import read_checkpoint

        return Run(*read_checkpoint(path, self._opening))

    def fit(
        self, words: Iterable[object], /, *, checkpoint: FilePath | None = None, every: float = 60
    ) -> Fit[Model]:
        """Learn from any iterable of words.

        Words that turn out to be sorted, or to drift, are read again and shuffled, unless `step` is
        constant. An iterator cannot be read again, so it gives a `DriftWarning`.

        Args:
            words: A `Sample`, a list, any object with `__iter__`, or a generator of any length;
                or a series of samples, as `stream_samples` gives.
            checkpoint: A file to save the run in. If it exists, `words` must begin with those that
                it has seen, and the run goes on from there. It is also saved if the stream fails.
            every: Seconds between checkpoints.
        """
        check_number("every", every)
        self._family.with_options(self._options._replace(prior=None), ()).check_words(words)
        if self.passes:
            check_rereadable(words)
        labels = data_type(words).labels(words) if self._options.model is None else ()
        feeder = feeder_of(self, labels, checkpoint, every)
        again = None if isinstance(words, Iterator) else partial(chunks_of, words)
        feeder.feed(chunks_of(words), again, warn_in_python)
        run = feeder.run
        if not run.weight:
            reason = "every word has weight zero" if run.seen else "the stream holds no words"
            raise InvalidSample(f"there is nothing to learn from: {reason}")
        return run.result(words, self.passes)

    def _opening(self, labels: Iterable[Label], endless: bool) -> tuple[RunPlan, RunProgress]:
        options = self._options
        if endless and self.family is None and options.model is None:
            return replace(self, family=cast(type[Model], HMM))._opening(labels, endless)
        named = (part for part in (self.prior or {}).values() if isinstance(part, Mapping))
        known = Alphabet(labels).union(label for part in named for label in part)
        known = known if self.alphabet is None else Alphabet(self.alphabet)
        family, start = self._family.with_options(options, known), None
        if endless:
            family = family.as_endless()
        if options.model is not None:
            family, start = family.starting_point(options, family.prepare([]))
        known = family.known_labels.union(known)
        batch_size = self.batch_size or (_STEADY_BATCH if self.step else None)
        schedule = StepSchedule(batch_size, self.step, self.decay)
        held = 0 if self.init is options.model else _FOR_A_LEARNER
        if self.restarts > 1 and self.n_states and family.em_tags.search_first:
            held = family.em_tags.search_first
        plan = RunPlan(
            schedule,
            partial(self._begin, schedule),
            held // (_USUAL_SIZE if batch_size else 1),
            self.average and self.step is None and self.decay < 1,
            self.alphabet is not None or UNKNOWN in known,
            self._description(family, start),
            self.seed,
            endless,
        )
        return plan, RunProgress(OnlineState(family), known)

    def _begin(self, schedule: StepSchedule, state: OnlineState, batch: Data) -> OnlineState:
        family, options = state.family, self._options
        if options.model is None:
            family = family.with_labels_of(batch)
            if not len(batch):
                options = options._replace(init=None)
            elif family.em_tags.reads_words:
                batch = family.prepare(cast(Iterable[object], batch))  # without labels yet to come
        family, parameters = family.starting_point(options, batch)
        if parameters is None:
            return random_start(family, batch, self.n_states, self.restarts, self.seed)
        return given_start(family, parameters, batch, schedule, self.init_weight)

    def _description(self, family: Family[Any, object], start: Arrays | None) -> str:
        numbers = "n_states restarts smoothing seed batch_size step decay average init_weight"
        settings = {
            "family": family.name,
            "init": type(self.init).__name__ + _checksum(start or ()),
            **{name: getattr(self, name) for name in numbers.split()},
            "fixed": sorted(self.fixed),
            "prior": f"{sorted(self.prior or ())}{_checksum(family.checkpoint_prior())}",
        }
        return "; ".join(f"{name}={value}" for name, value in settings.items())


def feeder_of(
    learner: OnlineEM[Model], labels: Iterable[Label], checkpoint: FilePath | None, every: float
) -> Feeder[Model]:
    """What takes `learner` through one input, going on from `checkpoint` if that exists."""
    return Feeder(learner._opening, labels, checkpoint, every)


def _checksum(arrays: Iterable[Floats]) -> str:
    """Tells settings apart, whatever the rounding and however many zeros late labels have added."""
    values = [np.trim_zeros(own.ravel(), "b").astype("<f4").tobytes() for own in arrays]
    return f" (checksum {zlib.crc32(b''.join(values)):08x})" if values else ""
