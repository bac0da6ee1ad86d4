"""Random restarts by successive halving, then split-and-merge moves on the leader.

Starts run stepwise EM, whose updates move as far as batch passes at a fraction of the cost, and
whose noise carries them off plateaus. A start has spare states, which are then merged away. After
each round the mini-batches grow, so that weaker signals show.

For every second arrival in a round, the best of those that wait goes on to the next (asynchronous
successive halving; Li et al., 2020). So no step depends on later starts, and a search with more
starts includes the whole of one with fewer. The cost is linear in their number.
"""

from dataclasses import dataclass
from functools import partial
from typing import Generic, NamedTuple

import numpy as np

from automata.engine.threads import in_order
from learning.em.family import Family, checked_expect
from learning.em.hooks import Arrays, Estimate
from learning.em.observations import D, weights_of
from learning.em.recursion import mini_batches, stepped
from learning.em.search import moves
from learning.fit import Trial
from learning.progress import report

_LEAST_BATCH = 1000  # tokens
_BATCH_GROWTH = 3  # from one round to the next
_ROUNDS = 3
_UPDATES = (160, 1500)  # in a round: one for each mini-batch of the first, within these bounds
_AVERAGING_STEPS = 40
_STEP = 0.6
_MERGE_STAGES = 4
_BATCHES_FOR_MOVES = 30  # moves are tried on the data of this many mini-batches
_FIRST_WITH_MOVES = 2  # the index of a start, so that `restarts=2` makes no moves
_TIE = 1e-6  # a gain of less than this fraction does not change the leader


class _Start(NamedTuple):
    score: float
    estimate: Estimate
    random: np.random.Generator
    start: int
    rounds: int = 1
    since: int = 0
    """The latest start that had to be run before this entry could be."""


class Search(NamedTuple):
    """Each of the parameters that took the lead, in order, and how far each start got."""

    leaders: tuple[Arrays, ...]
    trials: tuple[Trial, ...] = ()


def search(
    family: Family[D, object], data: D, n_states: int, restarts: int, random: np.random.Generator
) -> Search:
    """Compare `restarts` random starts, and improve the leader. A single start is left as it is."""
    parameters = family.initialise(data, n_states, random)
    tags = family.em_tags
    if restarts == 1 or (n_states == 1 and not tags.nested_states):
        return Search((parameters,))
    family, sizes = family.with_default_prior(), family.sizes(data)
    count = sizes.sum() / max(_LEAST_BATCH, family.min_batch_tokens(parameters))
    pieces = family.cut_long(data) if count >= 2 else data
    if tags.batch_per_state:
        count = min(count, len(pieces) / (tags.batch_per_state * n_states))
    updates, randoms = int(np.clip(count, *_UPDATES)), random.spawn(restarts)
    parts = mini_batches(pieces, int(count / _BATCHES_FOR_MOVES), randoms[0].spawn(1)[0])

    running, entries = list[_Start](), list[_Start]()
    rounds = min(_ROUNDS, restarts.bit_length())
    for number in range(rounds):
        batches = mini_batches(pieces, int(count / _BATCH_GROWTH**number), random)
        stage = _Round(family, data, batches, n_states, updates, resplit=number == 1)
        if number:
            running = list(in_order(stage.continued, _promoted(running)))
        else:
            running = list(in_order(partial(stage.started, parts[0]), list(enumerate(randoms))))
        entries += running
        report("EM starts", number + 1, rounds)

    leaders, leader, best = list[Arrays](), entries[0], dict[int, _Start]()
    for start in range(restarts):
        for entry in (entry for entry in entries if entry.since == start):
            best[entry.start] = entry
            leader = entry if _beats(family, entry, leader) else leader
        if start >= _FIRST_WITH_MOVES:
            (own,) = randoms[start].spawn(1)
            moved = moves.improved(family, leader.estimate, parts[start % len(parts)], own)
            found = leader if moved is None else _scored(family, leader, moved, data)
            leader = found if _beats(family, found, leader) else leader
            report("EM moves", start + 1, restarts)
        if start and not (leaders and leaders[-1] is leader.estimate.parameters):
            leaders.append(leader.estimate.parameters)

    tokens = float((sizes * weights_of(data)).sum())
    trials = (
        Trial({"start": own.start, "rounds": own.rounds}, -own.score / tokens)
        for own in best.values()
    )
    return Search(tuple(leaders), tuple(trials))


def _promoted(running: list[_Start]) -> list[_Start]:
    """At every second arrival, the best entry that has not yet gone on."""
    waiting, promoted = list[_Start](), []
    for first, second in zip(running[::2], running[1::2], strict=False):
        waiting = sorted([*waiting, first, second], key=lambda entry: -entry.score)
        best = waiting.pop(0)
        promoted.append(best._replace(rounds=best.rounds + 1, since=second.since))
    return promoted


def _beats(family: Family[D, object], entry: _Start, leader: _Start) -> bool:
    return entry.score > leader.score + _TIE * family.score_scale(
        leader.estimate.counts, leader.score
    )


def _scored(family: Family[D, object], entry: _Start, estimate: Estimate, data: D) -> _Start:
    """`entry` with `estimate` after one pass over all the data, and its score there."""
    estimate = stepped(family, estimate, [data], [1.0])
    score = checked_expect(family, estimate.parameters, data)[1]
    return entry._replace(score=score, estimate=estimate)


@dataclass(frozen=True)
class _Round(Generic[D]):
    """The mini-batches that every start in a round runs on."""

    family: Family[D, object]
    data: D
    batches: list[D]
    n_states: int
    updates: int
    resplit: bool

    def started(self, part: D, numbered: tuple[int, np.random.Generator]) -> _Start:
        family, (start, random) = self.family, numbered
        spare = family.spare_states(self.n_states)
        size = self.n_states + spare
        estimate = None if start % 2 else family.second_start(self.data, size, random)
        estimate = estimate or family.seeded_start(part, size, random)
        estimate = estimate or Estimate(family.initialise(self.data, size, random))
        return self._run(_Start(-np.inf, estimate, random, start, since=start), estimate, spare)

    def continued(self, entry: _Start) -> _Start:
        spare, estimate = 0, Estimate(entry.estimate.parameters)
        if self.resplit:
            spare = self.family.spare_states(self.n_states)
            estimate = self.family.split_busiest(entry.estimate, spare, entry.random)
        found = self._run(entry, estimate, spare)
        return found if found.score > entry.score else entry

    def _run(self, entry: _Start, estimate: Estimate, spare: int) -> _Start:
        family, estimate = self.family, self._stepped(estimate, 0, self.updates)
        for left in reversed(range(_MERGE_STAGES if spare else 0)):
            size = self.n_states + spare * left**2 // _MERGE_STAGES**2
            estimate = family.merge_closest(estimate, size)
            estimate = self._stepped(
                estimate, (left + 1) * self.updates, self.updates // _MERGE_STAGES
            )
        # Steps that keep every count average out the noise of the large ones.
        steps = [0.0] * min(len(self.batches) - 1, _AVERAGING_STEPS)
        estimate = stepped(family, estimate, self.batches[::-1], steps)
        return _scored(family, entry, estimate, self.data)

    def _stepped(self, estimate: Estimate, first: int, updates: int) -> Estimate:
        if len(self.batches) == 1:
            return stepped(self.family, estimate, self.batches, [1.0] * (updates // 4))
        turn = first % len(self.batches)
        batches = self.batches[turn:] + self.batches[:turn]
        return stepped(self.family, estimate, batches, [_STEP] * updates)
