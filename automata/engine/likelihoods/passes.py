"""Scores, posteriors, expected counts and best paths, from each step's log-likelihoods.

The caller supplies the likelihoods a block at a time, and takes the posteriors likewise. A block
holds whole words or a stretch of a long one, and stays in the cache. A stretch begins with the last
step of the one before, whose filter is its checkpoint; the backward pass works out the rest again.
So memory does not grow as steps times states. A step costs states squared.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import pairwise
from typing import NamedTuple, TypeAlias, TypeVar

import numpy as np

from automata.arrays import Codes, Floats, Indices, log_of
from automata.engine.likelihoods.logs import backtrack, best_forward, log_backward, log_forward
from automata.engine.likelihoods.scaled import new_cursors, scaled_backward, scaled_forward
from automata.engine.likelihoods.tables import StepBlock, chain_tables
from automata.engine.simd.vectors import aligned
from automata.engine.threads import in_order

AddLogs: TypeAlias = Callable[[slice, Floats], None]
"""Adds the log-likelihoods of a span of steps to a table: a row a step, and a column a state.

The table has spare columns, which must stay finite. Minus infinity rules a state out at a step.
"""
Collect: TypeAlias = Callable[[slice, Floats], Iterable[Floats]]
"""Takes the posteriors of a span of steps, in such a table, and gives arrays to be added up."""
_Result = TypeVar("_Result")

_BLOCK_CELLS = 2**18
_BLOCK_STEPS = 2**13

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


class HiddenChain:
    """The states of a hidden Markov model. Words are given by their `offsets` among the steps."""

    def __init__(self, initial: Floats, transition: Floats) -> None:
        self._size, self._tables = len(initial), chain_tables(transition)
        self._start = self._tables.padding.copy()
        self._start[0, : self._size] = log_of(initial)
        self._width = self._start.shape[1]
        self._height = min(_BLOCK_STEPS, max(_BLOCK_CELLS // self._width, 16))

    def log_probs(self, offsets: Indices, add_logs: AddLogs) -> Floats:
        """The log-likelihood of each word."""

        def score(memory: Floats, run: _Run) -> Floats:
            start, logs = self._start, np.zeros(len(run.stretches[0].bounds) - 1)
            for stretch in run.stretches:
                block, more, scaled = self._forward(memory, stretch, start, add_logs)
                start, logs = _checkpoint(block, scaled), logs + more
            return logs

        return np.concatenate(list(self._each(offsets, score)))

    def filtered(self, offsets: Indices, add_logs: AddLogs) -> tuple[Floats, Floats]:
        """Each step's log-likelihood given those before it, and the logs of the last filter."""
        steps = np.empty(offsets[-1])

        def follow(memory: Floats, run: _Run) -> Floats:
            start = self._start
            for stretch in run.stretches:
                block = self._block(memory, stretch, start, add_logs)
                log_forward(self._tables, block, own := np.empty(len(block.likelihoods)))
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
        for own, more in self._each(offsets, job):
            logs.append(own)
            sums = _added(sums, more)
        starts, pairs, ends, *collected = sums
        return ChainCounts(np.concatenate(logs), starts, pairs, ends, tuple(collected))

    def viterbi(self, offsets: Indices, add_logs: AddLogs) -> tuple[Floats, Codes]:
        """The log-weight of each word's best path, and the state at each step."""
        path = np.empty(offsets[-1], np.int32)

        def decode(memory: Floats, run: _Run) -> Floats:
            def forward(stretch: _Stretch, start: Floats) -> StepBlock:
                best_forward(self._tables, block := self._block(memory, stretch, start, add_logs))
                return block

            starts, last = [self._start], run.stretches[-1]
            for stretch in run.stretches:
                starts.append(_checkpoint(block := forward(stretch, starts[-1])))
            (words, rows), logs = last.filled, np.zeros(len(last.bounds) - 1)
            endings = block.forward[rows]
            logs[words], path[last.first + rows] = endings.max(axis=1), endings.argmax(axis=1)
            for stretch, start in zip(run.stretches[::-1], starts[-2::-1], strict=True):
                block = block if stretch is last else forward(stretch, start)
                backtrack(self._tables, block, path[stretch.first :])
            return logs

        return np.concatenate(list(self._each(offsets, decode))), path

    def _smooth(
        self,
        add_logs: AddLogs,
        weights: Floats,
        collect: Collect,
        counts: bool,
        memory: Floats,
        run: _Run,
    ) -> tuple[Floats, list[Floats]]:
        tables, size, last = self._tables, self._size, run.stretches[-1]
        starts, logs, sums = [self._start], np.zeros(len(last.bounds) - 1), list[Floats]()
        for stretch in run.stretches:
            block, more, scaled = self._forward(memory, stretch, starts[-1], add_logs)
            starts.append(_checkpoint(block, scaled))
            logs += more
        words, rows = last.filled
        filters = block.forward[rows] if scaled else np.exp(block.forward[rows])
        edge = filters * weights[run.words][words, None]
        ends, (pairs, moves) = edge.sum(axis=0), np.zeros((2, self._width, self._width))
        for stretch, start in zip(run.stretches[::-1], starts[-2::-1], strict=True):
            if stretch is not last:
                block, _, scaled = self._forward(memory, stretch, start, add_logs)
            block.posteriors[rows if stretch is last else -1] = edge
            if scaled:
                scaled_backward(tables, block, new_cursors(), pairs, counts)
            else:
                log_backward(tables, block, moves)
            edge = block.posteriors[stretch.bounds[words]]
            sums = _added(sums, collect(stretch.own, block.posteriors[stretch.resumed :]))
        moves = (moves[:size] + pairs[:size] * tables.moves)[:, :size]
        return logs, [edge.sum(axis=0)[:size], moves, ends[:size], *sums]

    def _forward(
        self, memory: Floats, stretch: _Stretch, start: Floats, add_logs: AddLogs
    ) -> tuple[StepBlock, Floats, bool]:
        """The block after a forward pass, its words' logs, and whether scaling was enough."""
        block = self._block(memory, stretch, start, add_logs)
        logs = np.zeros(len(stretch.bounds) - 1)
        if scaled_forward(self._tables, block, new_cursors(), logs):
            return block, logs, True
        block, words = self._block(memory, stretch, start, add_logs), stretch.filled[0]
        log_forward(self._tables, block, steps := np.empty(len(block.likelihoods)))
        logs[:] = 0
        logs[words] = np.add.reduceat(steps, stretch.bounds[words])
        return block, logs, False

    def _block(
        self, memory: Floats, stretch: _Stretch, start: Floats, add_logs: AddLogs
    ) -> StepBlock:
        height = int(stretch.bounds[-1])
        rows = memory[: (3 * height + 1) * self._width].reshape(-1, self._width)
        likelihoods, posteriors, forward = (
            rows[:height],
            rows[height : 2 * height],
            rows[2 * height :],
        )
        likelihoods.fill(0)
        add_logs(stretch.own, likelihoods[stretch.resumed :])
        return StepBlock(stretch.bounds, start, likelihoods, forward, posteriors, _NUMBERS)

    def _each(self, offsets: Indices, job: Callable[[Floats, _Run], _Result]) -> Iterator[_Result]:
        def with_memory(run: _Run) -> _Result:
            with _memory((3 * self._height + 1) * self._width) as memory:
                return job(memory, run)

        return in_order(with_memory, list(_runs(offsets, self._height)))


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
    yield memory
    _spare_memory.append(memory)
