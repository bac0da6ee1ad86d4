"""The state of stepwise EM, and the step from one state to the next. Nothing changes in place.

Several starts run side by side over the burn-in, and successive halving leaves one. Each is scored
prequentially, on each mini-batch before it learns from it, so no data is held back or kept.
"""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from automata.alphabet import Alphabet, Label
from automata.engine.threads import in_order
from learning.em.family import AnyFamily, added, checked_expect, scaled
from learning.em.hooks import BURN_IN, Arrays, Estimate
from learning.em.observations import Data, total_weight
from learning.em.online.position import StreamPosition
from learning.em.online.schedule import StepSchedule
from learning.em.recursion import mini_batches, stepped, updated
from learning.em.search.racing import search

_HALVINGS = (BURN_IN // 4, BURN_IN // 2, BURN_IN)  # tokens after which starts are dropped
_WORTH_THREADS = 4000  # tokens in a mini-batch
_LEAST_WARM_UP = 4  # steps


class OnlineStart(NamedTuple):
    """One start, and where it has got to."""

    n_states: int
    estimate: Estimate
    average: Arrays = ()
    """The counts of every mini-batch so far, later ones weighing more."""
    score: float = 0.0
    """The log-likelihood of the mini-batches, weighted likewise."""
    log_likelihood: float = 0.0


class Totals(NamedTuple):
    """What the starts have learnt from."""

    clock: float = 0.0
    """The schedule's time, which a starting model puts ahead."""
    size: float = 0.0
    weight: float = 0.0
    averaged_weight: float = 0.0


class OnlineState(NamedTuple):
    """The starts, best first. There are none before the first mini-batch."""

    family: AnyFamily[Any]
    starts: tuple[OnlineStart, ...] = ()
    totals: Totals = Totals()


class RunPlan(NamedTuple):
    """What a run takes from its learner."""

    schedule: StepSchedule
    begin: Callable[[OnlineState, Data], OnlineState]
    """Makes the starts, given the first mini-batch."""
    first_batch: int
    average: bool
    closed: bool
    """Whether a label outside the alphabet is refused or read as `UNKNOWN`, not added."""
    description: str
    """The settings, which a checkpoint must match."""
    seed: int
    endless: bool
    """Whether the observations are the steps of one sequence."""

    @property
    def needs_random_order(self) -> bool:
        """False for a constant step and for one sequence, which are there to use the order."""
        return not (self.schedule.step or self.endless)


class Shuffle(NamedTuple):
    """The words from `first` up to `last` are learnt from in the random order that `seed` gives."""

    first: int
    last: int
    seed: int


class RunProgress(NamedTuple):
    """All that a run knows. An update builds a new one, so a failure changes nothing."""

    state: OnlineState
    labels: Alphabet
    """The model's labels, then those that only waiting words hold."""
    seen: int = 0
    waiting: tuple[Data, ...] = ()
    """Observations that do not yet fill a mini-batch."""
    waiting_amount: int = 0
    position: StreamPosition = StreamPosition()
    """What has been read, in the order given. It is ahead of `seen` only during a shuffle."""
    shuffle: Shuffle | None = None
    """The latest shuffle."""
    origin: "RunProgress | None" = None
    """While a file of new words is unfinished, the run as it was before them."""


Opening: TypeAlias = Callable[[Iterable[Label], bool], tuple[RunPlan, RunProgress]]
"""A learner's empty run, given the labels known so far and whether the sequence is endless."""


def random_start(
    family: AnyFamily[object], data: Data, n_states: int | None, restarts: int, seed: int
) -> OnlineState:
    """Random starts; of several sizes if `n_states` is None."""
    if n_states is None:
        sizes = [size for size in (1, 2, 4, 8, 16, 24, 32, 64) if size <= family.most_states()]
    elif family.em_tags.search_first and len(data):
        found = search(family, data, n_states, restarts, np.random.default_rng(seed))
        return OnlineState(family, (OnlineStart(n_states, Estimate(found.leaders[-1])),))
    else:
        sizes = [n_states] * (restarts if n_states > 1 else 1)
    randoms = np.random.default_rng(seed).spawn(len(sizes))
    starts = tuple(
        OnlineStart(size, Estimate(tuple(family.initialise(data, size, random))))
        for size, random in zip(sizes, randoms, strict=True)
    )
    return OnlineState(family, starts)


def given_start(
    family: AnyFamily[object], parameters: Arrays, batch: Data, schedule: StepSchedule, words: float
) -> OnlineState:
    """A starting model, which counts as `words` words like those of `batch`."""
    size = len(parameters[0])
    if not len(batch):
        return OnlineState(family, (OnlineStart(size, Estimate(parameters)),))
    rough = family.rough_counts(parameters, max(words, 1))
    state = OnlineState(family, (OnlineStart(size, Estimate(parameters, rough), rough),))
    state = widened(state, family.with_labels_of(batch))
    family, parameters = state.family, state.starts[0].estimate.parameters
    fresh, _ = checked_expect(family, parameters, batch)
    implied = family.implied_counts(parameters, fresh)
    amount, times = schedule.amount(family, batch), words / len(batch)
    clock = times * amount
    counts = scaled(implied, schedule.window(clock) * schedule.gain(clock) / amount)
    start = OnlineStart(size, Estimate(parameters, counts), scaled(implied, times))
    weight = times * total_weight(batch)
    return OnlineState(family, (start,), Totals(clock, 0.0, weight, weight))


def widened(state: OnlineState, family: AnyFamily[object]) -> OnlineState:
    """`state` under `family`, which may have more labels than its own."""
    if family is state.family:
        return state
    pad, starts = family.padded_arrays, []
    for start in state.starts:
        parameters, counts = map(pad, start.estimate)
        estimate = Estimate(family.with_default_prior().maximise(counts, parameters), counts)
        starts.append(start._replace(estimate=estimate, average=pad(start.average)))
    return OnlineState(family, tuple(starts), state.totals)


def scaled_schedule(schedule: StepSchedule, state: OnlineState) -> StepSchedule:
    """`schedule` with windows that are long enough for the largest model."""
    needs = (state.family.min_batch_tokens(start.estimate.parameters) for start in state.starts)
    return schedule.at_least(max(needs, default=0))


def advanced(state: OnlineState, batch: Data, schedule: StepSchedule) -> OnlineState:
    """The state after one mini-batch."""
    family, before = state.family, state.totals
    working = family.with_default_prior()
    schedule = scaled_schedule(schedule, state)
    amount, weight = schedule.amount(family, batch), total_weight(batch)
    keep, gain = schedule.keep(before.clock, amount), schedule.gain(before.clock + amount)
    kept = schedule.average_keep(before.clock, amount)
    pieces = _warm_up(state, batch, schedule)
    averaging = len(pieces) // 4
    steps = [0.5] * (len(pieces) - averaging) + [0.0] * averaging

    def advance(start: OnlineStart) -> OnlineStart:
        warmed = stepped(working, Estimate(start.estimate.parameters), pieces, steps)
        fresh, score = checked_expect(family, warmed.parameters, batch)
        estimate = updated(working, start.estimate, scaled(fresh, gain), keep)
        estimate = Estimate(family.carry_filter(estimate.parameters, fresh), estimate.counts)
        average = added(start.average, fresh, kept) if start.average else fresh
        # A random start's own score says nothing of where it leads.
        recent = kept * start.score + score if start.estimate.counts or pieces else 0.0
        return OnlineStart(start.n_states, estimate, average, recent, start.log_likelihood + score)

    size = before.size + int(family.sizes(batch).sum())
    each = in_order if size - before.size >= _WORTH_THREADS else map
    starts = sorted(each(advance, state.starts), key=lambda start: -start.score)
    for _ in (point for point in _HALVINGS if before.size < point <= size):
        starts = starts[: (len(starts) + 1) // 2 if size < _HALVINGS[-1] else 1]
    totals = Totals(
        before.clock + amount, size, before.weight + weight, kept * before.averaged_weight + weight
    )
    return OnlineState(family, tuple(starts), totals)


def _warm_up(state: OnlineState, batch: Data, schedule: StepSchedule) -> list[Data]:
    """Mini-batches cut from words so long that a step for each would be too few to converge.

    They only move the parameters. The counts that are kept come from the whole words.
    """
    family, clock = state.family, state.totals.clock
    if schedule.batch_size or clock >= BURN_IN:
        return []
    amount = schedule.amount(family, batch)
    count = amount // schedule.batch(clock + amount)
    if count < _LEAST_WARM_UP or not family.em_tags.warm_up:
        return []
    pieces = family.cut_long(batch)
    return [] if pieces is batch else mini_batches(pieces, count, np.random.default_rng(int(clock)))


def best_parameters(state: OnlineState, *, average: bool) -> Arrays:
    """The leading start's parameters, from averaged counts or from its latest ones."""
    start, totals = state.starts[0], state.totals
    parameters, counts = start.estimate
    if average and totals.averaged_weight > 0:
        # Scaled to all the data, so that pseudo-counts weigh what they do in batch EM.
        counts = scaled(start.average, totals.weight / totals.averaged_weight)
    return tuple(state.family.maximise(counts, parameters)) if counts else parameters
