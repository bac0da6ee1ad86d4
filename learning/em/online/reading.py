"""One pass over an input, in pieces of bounded size that are encoded and checksummed for a run."""

import operator
import sys
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import TypeAlias, cast

import numpy as np

from automata.alphabet import Word
from automata.engine.corpus.encoding import iterate_words
from automata.errors import InvalidSample
from automata.models.emissions.series import Series
from learning.data.sample import Sample, refuse_states
from learning.em.family import counted_from
from learning.em.observations import Data
from learning.em.online.drift import DriftTest
from learning.em.online.position import StreamPosition
from learning.em.online.state import RunPlan, RunProgress

Chunks: TypeAlias = Iterator[Iterable[object]]

CHUNK = 4096  # words read from an iterable at one time
_CHUNK_SYMBOLS = 1 << 18  # or fewer words, if they are long
_FIRST_CHUNK = 64


class OtherWords(InvalidSample):
    """An input does not begin with the words that a checkpoint has seen. `cause` says how."""

    def __init__(self, cause: str) -> None:
        super().__init__(
            f"{cause}; if they are all new, go on with run = learner.resume(path), "
            "run.update(words) and run.save(path)"
        )
        self.cause = cause

    def __reduce__(self) -> tuple[object, ...]:
        return OtherWords, (self.cause,)


class StreamCursor:
    """Reads an input whose first word is at `start` in a run's stream; by default, its first.

    Attributes:
        labels: The run's labels, then those that have been read since.
        position: How far in the run's stream it has read.
    """

    def __init__(
        self,
        plan: RunPlan,
        progress: RunProgress,
        chunks: Chunks,
        start: StreamPosition | None = None,
        drift: DriftTest | None = None,
    ) -> None:
        self.labels = progress.labels
        self.position = self.start = start or StreamPosition(unsummed=progress.position.unsummed)
        self._plan, self._progress = plan, progress
        self._chunks, self._drift = chunks, drift
        self._ahead: Data | None = None

    def take(self, until: int = sys.maxsize) -> Iterator[Data]:
        """The next words, up to the place `until` in the run's stream."""
        while (room := until - self.position.seen) > 0 and (data := self._next()) is not None:
            if room < len(data):
                data, self._ahead = data[np.arange(room)], data[np.arange(room, len(data))]
            self.position = self.position.after(data)
            if self._drift is not None:
                self._drift.add(data)
            yield data

    def pass_over(self, until: int) -> None:
        """Read on to the place `until`, and keep nothing."""
        deque(self.take(until), maxlen=0)

    def skip(self) -> None:
        """Pass the words that the run has read, and refuse them if any differs."""
        own = self._progress.position
        self.pass_over(own.seen)
        wanted, found = own.seen - self.start.seen, self.position.seen - self.start.seen
        if found < wanted:
            raise OtherWords(
                f"the checkpoint has seen {wanted:,} words, but the stream has {found:,}"
            )
        if self.position != own:
            raise OtherWords(
                f"the checkpoint was made from other words than the first {wanted:,} of these"
            )

    def has_more(self) -> bool:
        """Whether any word is left."""
        self._ahead = self._next()
        return self._ahead is not None

    def _next(self) -> Data | None:
        data, self._ahead = self._ahead, None
        while data is None or not len(data):
            if (chunk := next(self._chunks, None)) is None:
                if self._drift is not None:
                    self._drift.close()
                return None
            with counted_from(self.position.seen - self.start.seen):
                family = self._progress.state.family
                data, self.labels = family.prepare_stream(chunk, self.labels, self._plan.closed)
        return data


def chunks_of(words: Iterable[object]) -> Chunks:
    """`words`, or those of a series of samples, a bounded number at a time."""
    refuse_states(words, "OnlineEM")
    if isinstance(words, Sample | Series):
        if len(words) <= CHUNK:
            yield words
            return
        for first in range(0, len(words), CHUNK):
            indices = np.arange(first, min(first + CHUNK, len(words)))
            yield words.take(indices, words.weights[indices])
        return
    source, count = iterate_words(cast(Iterable[Word], words)), _FIRST_CHUNK
    opening = list(islice(source, 1))
    source = chain(opening, source)
    if opening and isinstance(opening[0], Sample):
        yield from chain.from_iterable(map(_chunks_of_sample, source))
        return
    while True:
        chunk: list[Word] = []
        try:
            chunk.extend(islice(source, count))
        except (Exception, KeyboardInterrupt):
            yield chunk  # a live stream cannot give these again
            raise
        if not chunk:
            return
        yield chunk
        symbols = sum(map(operator.length_hint, chunk)) + len(chunk)
        count = max(1, min(CHUNK, _CHUNK_SYMBOLS * len(chunk) // symbols))


def _chunks_of_sample(item: object) -> Chunks:
    if not isinstance(item, Sample):
        raise InvalidSample(f"a series of samples cannot also hold a {type(item).__name__}")
    return chunks_of(item)
