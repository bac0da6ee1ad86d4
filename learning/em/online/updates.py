"""From a run's progress to the next: batches of any size are cut into the schedule's mini-batches.

Nothing changes in place, so a batch that is refused leaves the run as it was.
"""

from bisect import bisect_left

import numpy as np

from automata.alphabet import Alphabet
from automata.errors import InvalidSample
from learning.em.family import checked_expect, counted_from
from learning.em.observations import Data
from learning.em.online.state import (
    OnlineState,
    RunPlan,
    RunProgress,
    advanced,
    scaled_schedule,
    widened,
)

_MOST_PARTS = 256  # that wait, before they are joined
_LEAST_BLOCK = 50  # of an endless sequence: blocks of one step would never change the transitions


def extended(plan: RunPlan, progress: RunProgress, data: Data, labels: Alphabet) -> RunProgress:
    """`progress` after `data`, the next words of its stream, which are encoded over `labels`."""
    position = progress.position.after(data)
    return learnt(plan, progress, data)._replace(labels=labels, position=position)


def learnt(plan: RunPlan, progress: RunProgress, data: Data) -> RunProgress:
    """`progress` after each mini-batch that `data` fills. The rest of `data` waits."""
    if not len(data):
        return progress
    state, waiting = progress.state, progress.waiting
    counts_words = plan.schedule.batch_size
    ends = np.arange(1, len(data) + 1) if counts_words else np.cumsum(state.family.sizes(data))
    first, amount = 0, -progress.waiting_amount
    while (last := int(np.searchsorted(ends, amount + _wanted(plan, state))) + 1) <= len(data):
        parts = (*waiting, data[np.arange(first, last)])
        if state.family.awaits_labels(parts):
            last = _first_label(state, parts, data, last) + 1
            if last > len(data):
                break
            parts = (*waiting, data[np.arange(first, last)])
        with counted_from(first - sum(map(len, waiting))):
            state = _stepped(plan, state, parts)
        first, amount, waiting = last, int(ends[last - 1]), ()
    if first < len(data):
        rest = data[np.arange(first, len(data))] if first else data
        with counted_from(first - sum(map(len, waiting))):
            waiting = _queued(plan, state, (*waiting, rest))
    seen, amount = progress.seen + len(data), int(ends[-1]) - amount
    return progress._replace(state=state, seen=seen, waiting=waiting, waiting_amount=amount)


def caught_up(plan: RunPlan, progress: RunProgress) -> OnlineState:
    """The state that includes the words that wait."""
    state = progress.state
    if state.family.awaits_labels(progress.waiting):
        raise InvalidSample("there is nothing to learn from: every symbol is MISSING")
    if progress.waiting:
        return _stepped(plan, state, progress.waiting)
    if state.starts:
        return state
    if not (state.family.em_tags.reads_words or state.family.known_labels):
        raise InvalidSample("there is no model yet: the run has been given no observations")
    return plan.begin(state, state.family.prepare_stream((), progress.labels, True)[0])


def check_not_shuffling(progress: RunProgress) -> None:
    """Refuse to take a run further while some words of its shuffle are still to come."""
    if left := progress.position.seen - progress.seen:
        raise InvalidSample(
            f"the run stopped with {left:,} of its shuffled words still to learn from; "
            "finish it first, with fit(words, checkpoint=path) on the same words"
        )


def _wanted(plan: RunPlan, state: OnlineState) -> int:
    batch = scaled_schedule(plan.schedule, state).batch(state.totals.clock)
    if plan.endless:
        batch = max(batch, _LEAST_BLOCK)
    return batch if state.starts else max(batch, plan.first_batch)


def _first_label(state: OnlineState, parts: tuple[Data, ...], data: Data, first: int) -> int:
    """The index of the first observation from `first` on that ends the wait of `parts`."""

    def reached(index: int) -> bool:
        return not state.family.awaits_labels((*parts, data[np.arange(first, index + 1)]))

    return bisect_left(range(len(data)), True, first, key=reached)


def _stepped(plan: RunPlan, state: OnlineState, parts: tuple[Data, ...]) -> OnlineState:
    batch = state.family.join(parts)
    return advanced(_ready(plan, state, batch), batch, plan.schedule)


def _ready(plan: RunPlan, state: OnlineState, batch: Data) -> OnlineState:
    if not state.starts:
        return plan.begin(state, batch)
    return widened(state, state.family.with_labels_of(batch))


def _queued(plan: RunPlan, state: OnlineState, parts: tuple[Data, ...]) -> tuple[Data, ...]:
    """`parts`, as what waits. The last is refused if it would spoil the mini-batch."""
    family, may_fail = state.family, state.family.em_tags.may_reject
    if may_fail or len(parts) > _MOST_PARTS:
        parts = (family.join(parts),)
    if may_fail:
        trial = _ready(plan, state, parts[0])
        checked_expect(trial.family, trial.starts[0].estimate.parameters, parts[0])
    return parts
