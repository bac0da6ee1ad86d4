"""Scores, posteriors, expected counts and best paths, from each step's log-likelihoods.

The caller supplies the likelihoods a block at a time, and takes the posteriors likewise. A block
holds whole words or a stretch of a long one, and stays in the cache. A stretch begins with the last
step of the one before, whose filter is its checkpoint. The last few blocks are kept, and the
backward pass works out the others again. So memory does not grow as steps times states. A step
costs states squared.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property, partial
from itertools import pairwise
from typing import NamedTuple, TypeAlias, TypeVar

import numpy as np

from automata.arrays import Codes, Floats, Indices, log_of
from automata.engine.likelihoods.extended import (
    ExtendedMoves,
    extended_backward,
    extended_forward,
    extended_moves,
)
from automata.engine.likelihoods.in_register import (
    register_backtrack,
    register_backward,
    register_forward,
    register_viterbi,
)
from automata.engine.likelihoods.inter_sequence import (
    inter_sequence_forward,
    inter_sequence_viterbi,
    suits_inter_sequence,
)
from automata.engine.likelihoods.scaled import new_cursors, scaled_backward, scaled_forward
from automata.engine.likelihoods.tables import StepBlock, chain_tables
from automata.engine.likelihoods.viterbi import backtrack, viterbi_forward
from automata.engine.simd.vectors import LANES, aligned
from automata.engine.threads import in_order

AddLogs: TypeAlias = Callable[[slice, Floats], None]
"""Adds the log-likelihoods of a span of steps to a table: a row a step, and a column a state.

The table has spare columns, which must stay finite. Minus infinity rules a state out at a step.
"""
Collect: TypeAlias = Callable[[slice, Floats], Iterable[Floats]]
"""Takes the posteriors of a span of steps, in such a table, and gives arrays to be added up."""
_Slot: TypeAlias = tuple[Floats, ...]
"""Memory for the likelihoods, forward vectors and posteriors of a block."""
_Result = TypeVar("_Result")

_BLOCK_CELLS = 2**18
_BLOCK_STEPS = 2**14
_KEPT_CELLS = 2**22

_NUMBERS = np.arange(_BLOCK_STEPS, dtype=np.int32)
_spare_memory: list[Floats] = []  # fresh pages would cost more than a small model's pass


class ChainCounts(NamedTuple):
    """Each word's log-likelihood, and weighted sums over the words."""

    logs: Floats
    starts: Floats
    moves: Floats
    ends: Floats
    collected: tuple[Floats, ...]


class _Stretch(NamedTuple):
    """The steps of a block. If it is `resumed`, its first step belongs to the block before."""

    first: int
    bounds: Indices
    resumed: bool = False

    @property
    def own(self) -> slice:
        return slice(self.first + self.resumed, self.first + int(self.bounds[-1]))

    @property
    def filled(self) -> tuple[Indices, Indices]:
        """The words that are not empty, and the last row of each."""
        words = (self.bounds[1:] > self.bounds[:-1]).nonzero()[0]
        return words, self.bounds[words + 1] - 1


class _Run(NamedTuple):
    """Words that share a block, or a single word of several blocks."""

    words: slice
    stretches: list[_Stretch]


class _Passed(NamedTuple):
    """A block after its forward pass, its words' logs, and whether it was the scaled one."""

    block: StepBlock
    logs: Floats
    scaled: bool


class HiddenChain:
    """The states of a hidden Markov model. Words are given by their `offsets` among the steps."""

    def __init__(self, initial: Floats, transition: Floats) -> None:
        self._size, self._tables = len(initial), chain_tables(transition)
        self._start = self._tables.padding.copy()
        self._start[0, : self._size] = log_of(initial)
        self._width = self._start.shape[1]
        self._in_register = self._width == LANES
        self._height = min(_BLOCK_STEPS, max(_BLOCK_CELLS // self._width, 16))
        # If the second step cannot reach a state that a later one can, as from left to right,
        # the scaled pass would always give up.
        self._scalable = bool(
            transition.all() or ((initial @ transition > 0) == transition.any(axis=0)).all()
        )

    @cached_property
    def _extended(self) -> ExtendedMoves:
        return extended_moves(self._tables)

    def log_probs(self, offsets: Indices, add_logs: AddLogs) -> Floats:
        """The log-likelihood of each word."""

        def score(slots: list[_Slot], run: _Run) -> Floats:
            start, logs = self._start, np.zeros(len(run.stretches[0].bounds) - 1)
            if self._scalable and suits_inter_sequence(self._size, run.stretches[0].bounds):
                block = _filled(slots[0], run.stretches[0], start, add_logs)
                if inter_sequence_forward(self._tables, block, own := logs.copy()):
                    return own
            for stretch in run.stretches:
                block, more, scaled = self._forward(add_logs, slots[0], stretch, start)
                start, logs = _checkpoint(block, scaled), logs + more
            return logs

        return np.concatenate(list(self._each(offsets, score)))

    def filtered(self, offsets: Indices, add_logs: AddLogs) -> tuple[Floats, Floats]:
        """Each step's log-likelihood given those before it, and the logs of the last filter."""
        steps = np.empty(offsets[-1])

        def follow(slots: list[_Slot], run: _Run) -> Floats:
            start = self._start
            for stretch in run.stretches:
                block = _filled(slots[0], stretch, start, add_logs)
                extended_forward(
                    self._extended, block, own := np.empty(len(block.likelihoods)), True
                )
                steps[stretch.own], start = own[stretch.resumed :], _checkpoint(block)
            return start[0, : self._size]

        return steps, list(self._each(offsets, follow))[-1]

    def smoothed(
        self,
        offsets: Indices,
        add_logs: AddLogs,
        weights: Floats,
        collect: Collect,
        *,
        moves: bool = True,
    ) -> ChainCounts:
        """Forward-backward. Posteriors are multiplied by their word's weight.

        Those of an impossible word mean nothing. Without `moves`, the moves need not be counted.
        """
        logs, sums = [], list[Floats]()
        job = partial(self._smooth, add_logs, weights, collect, moves)
        for own, more in self._each(offsets, job, keep=True):
            logs.append(own)
            sums = _added(sums, more)
        starts, pairs, ends, *collected = sums
        return ChainCounts(np.concatenate(logs), starts, pairs, ends, tuple(collected))

    def viterbi(self, offsets: Indices, add_logs: AddLogs) -> tuple[Floats, Codes]:
        """The log-weight of each word's best path, and the state at each step."""
        path = np.empty(offsets[-1], np.int32)
        ahead, back = (
            (register_viterbi, register_backtrack)
            if self._in_register
            else (viterbi_forward, backtrack)
        )

        def forward(slot: _Slot, stretch: _Stretch, start: Floats) -> _Passed:
            ahead(self._tables, block := _filled(slot, stretch, start, add_logs))
            return _Passed(block, np.zeros(len(stretch.bounds) - 1), False)

        def decode(slots: list[_Slot], run: _Run) -> Floats:
            if suits_inter_sequence(self._size, (stretch := run.stretches[0]).bounds):
                block = _filled(slots[0], stretch, self._start, add_logs)
                logs = np.zeros(len(stretch.bounds) - 1)
                inter_sequence_viterbi(self._tables, block, logs, path[stretch.first :])
                return logs
            logs, blocks = _checkpointed(forward, slots, run, self._start)
            for stretch, (block, _, _) in blocks:
                if stretch is run.stretches[-1]:
                    words, rows = stretch.filled
                    ends = block.forward[rows]
                    logs[words], path[stretch.first + rows] = ends.max(axis=1), ends.argmax(axis=1)
                back(self._tables, block, path[stretch.first :])
            return logs

        return np.concatenate(list(self._each(offsets, decode, keep=True))), path

    def _smooth(
        self,
        add_logs: AddLogs,
        weights: Floats,
        collect: Collect,
        counts: bool,
        slots: list[_Slot],
        run: _Run,
    ) -> tuple[Floats, list[Floats]]:
        tables, size, last = self._tables, self._size, run.stretches[-1]
        backward, (words, rows) = (
            register_backward if self._in_register else scaled_backward,
            last.filled,
        )
        logs, blocks = _checkpointed(partial(self._forward, add_logs), slots, run, self._start)
        (pairs, moves), sums = np.zeros((2, self._width, self._width)), list[Floats]()
        edge = ends = self._start[:0]
        for stretch, (block, _, scaled) in blocks:
            if stretch is last:
                filters = block.forward[rows] if scaled else np.exp(block.forward[rows])
                block.posteriors[rows] = ends = filters * weights[run.words][words, None]
            else:
                block.posteriors[-1] = edge
            if scaled:
                backward(tables, block, new_cursors(), pairs, counts)
            else:
                extended_backward(self._extended, block, aligned(size, LANES), moves)
            edge = block.posteriors[stretch.bounds[words]]
            sums = _added(sums, collect(stretch.own, block.posteriors[stretch.resumed :]))
        moves = (moves[:size] + pairs[:size] * tables.moves[:size])[:, :size]
        return logs, [edge.sum(axis=0)[:size], moves, ends.sum(axis=0)[:size], *sums]

    def _forward(self, add_logs: AddLogs, slot: _Slot, stretch: _Stretch, start: Floats) -> _Passed:
        logs = np.zeros(len(stretch.bounds) - 1)
        if self._scalable:
            forward = register_forward if self._in_register else scaled_forward
            block = _filled(slot, stretch, start, add_logs)
            if forward(self._tables, block, new_cursors(), logs):
                return _Passed(block, logs, True)
        block, words = _filled(slot, stretch, start, add_logs), stretch.filled[0]
        extended_forward(self._extended, block, steps := np.empty(len(block.likelihoods)), False)
        logs[:] = 0
        logs[words] = np.add.reduceat(steps, stretch.bounds[words])
        return _Passed(block, logs, False)

    def _each(
        self, offsets: Indices, job: Callable[[list[_Slot], _Run], _Result], *, keep: bool = False
    ) -> Iterator[_Result]:
        """With `keep`, a long word has slots for as many of its blocks as `_KEPT_CELLS` allows."""
        runs, height = list(_runs(offsets, self._height)), self._height + 1
        most = max(keep * _KEPT_CELLS // (2 * height * self._width * len(runs)), 1)

        def with_memory(run: _Run) -> _Result:
            count = 2 * min(len(run.stretches), most) + 1
            with _memory(count * height * self._width) as memory:
                posteriors, *rest = memory.reshape(count, height, self._width)
                slots = [(*rest[at : at + 2], posteriors) for at in range(0, len(rest), 2)]
                return job(slots, run)

        return in_order(with_memory, runs)


def _filled(slot: _Slot, stretch: _Stretch, start: Floats, add_logs: AddLogs) -> StepBlock:
    height, (likelihoods, forward, posteriors) = int(stretch.bounds[-1]), slot
    likelihoods[:height].view(np.uint8).fill(0)
    add_logs(stretch.own, likelihoods[stretch.resumed : height])
    arrays = likelihoods[:height], forward[: height + 1], posteriors[:height]
    return StepBlock(stretch.bounds, start, *arrays, _NUMBERS)


def _checkpointed(
    forward: Callable[[_Slot, _Stretch, Floats], _Passed],
    slots: list[_Slot],
    run: _Run,
    start: Floats,
) -> tuple[Floats, Iterator[tuple[_Stretch, _Passed]]]:
    """The words' logs, and each block after its forward pass, from the last to the first."""
    lost, passed = len(run.stretches) - len(slots), list[_Passed]()
    for index, stretch in enumerate(run.stretches):
        passed.append(forward(slots[max(index - lost, 0)], stretch, start))
        start = _checkpoint(passed[-1].block, passed[-1].scaled)

    def backwards() -> Iterator[tuple[_Stretch, _Passed]]:
        for index in reversed(range(len(passed))):
            stretch, own = run.stretches[index], passed[index]
            yield stretch, own if index >= lost else forward(slots[0], stretch, own.block.start)

    return sum((own.logs for own in passed[1:]), passed[0].logs), backwards()


def _runs(offsets: Indices, height: int) -> Iterator[_Run]:
    """There is always one, though it may hold no word."""
    word, count = 0, len(offsets) - 1
    while True:
        first = int(offsets[word])
        end = int(offsets.searchsorted(first + height, "right")) - 1
        if end > word or not count:
            stretches = [_Stretch(first, offsets[word : end + 1] - first)]
        else:
            end, last = word + 1, int(offsets[word + 1]) - 1
            stretches = [
                _Stretch(low, np.array([0, high + 1 - low]), low > first)
                for low, high in pairwise([*range(first, last, height - 1), last])
            ]
        yield _Run(slice(word, end), stretches)
        if (word := end) == count:
            return


def _checkpoint(block: StepBlock, scaled: bool = False) -> Floats:
    """The logs of the last forward vector."""
    if not len(block.likelihoods):
        return block.start
    return log_of(block.forward[-2:-1]) if scaled else block.forward[-2:-1].copy()


def _added(sums: list[Floats], more: Iterable[Floats]) -> list[Floats]:
    return [old + new for old, new in zip(sums, more, strict=True)] if sums else list(more)


@contextmanager
def _memory(cells: int) -> Iterator[Floats]:
    try:
        memory = _spare_memory.pop()
    except IndexError:
        memory = np.empty(0)
    if len(memory) < cells:
        memory = aligned(1, cells)[0]
    yield memory[:cells]
    _spare_memory.append(memory)
