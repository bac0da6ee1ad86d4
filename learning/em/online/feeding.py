"""Taking a run through one input, for `OnlineEM.fit` and the command alike.

Words are learnt from as they come, while a test watches for drift. If it finds some in an input
that can be read again, the run starts over on the words shuffled. So words in random order cost one
pass and no disk, and give the same model from a file as from a pipe.

A resumed run reads the words that it has seen, to check them and to bring the test up to date. It
then takes the decisions that an unbroken run would, even if that means starting over.
"""

import os
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import chain
from typing import Generic, TypeAlias, cast

import numpy as np

from automata.alphabet import Alphabet, Label
from automata.errors import ImpossibleWord, InvalidSample
from automata.files import FilePath
from learning.em.family import M_co, counted_from
from learning.em.observations import Data, data_type
from learning.em.online import updates
from learning.em.online.drift import FEW_WORDS, DriftTest, Warn
from learning.em.online.reading import CHUNK, Chunks, OtherWords, StreamCursor
from learning.em.online.run import Run
from learning.em.online.shuffling import Numbered, Spool, shuffled
from learning.em.online.state import Opening, RunProgress, Shuffle
from learning.progress import report

Again: TypeAlias = Callable[[], Chunks]


class Feeder(Generic[M_co]):
    """A run, new or from its checkpoint, which is saved every so often and whatever happens."""

    def __init__(
        self, opening: Opening, labels: Iterable[Label], checkpoint: FilePath | None, every: float
    ) -> None:
        self._plan, self._progress = opening(labels, False)
        self._origin = self._progress  # the run before the input's first word
        self._new = False
        if checkpoint is not None and os.path.exists(checkpoint):
            from learning.em.online.checkpoints import read_checkpoint

            self._plan, self._progress = read_checkpoint(checkpoint, opening)
        self._family = self._progress.state.family
        self._checkpoint, self._every = checkpoint, every
        self._saved, self._saved_at = self._progress, time.monotonic()

    @property
    def run(self) -> Run[M_co]:
        """The run as it stands."""
        return Run(self._plan, self._progress)

    def feed(self, chunks: Chunks, again: Again | None, warn: Warn, *, new: bool = False) -> None:
        """Learn from an input that begins with the words seen so far, or is all `new`.

        `again`, if there is one, reads the same input from its beginning.
        """
        self._new = new and again is not None
        try:
            (self._feed_new if new else self._feed)(chunks, again, warn)
            if self._progress.origin is not None:
                self._progress = self._progress._replace(origin=None)
        finally:
            self._save()

    def _feed_new(self, chunks: Chunks, again: Again | None, warn: Warn) -> None:
        if again is not None and self._progress.origin is not None:
            # The last file of new words was not finished, and this may be the same one.
            self._origin = self._progress.origin
            with suppress(OtherWords):
                return self._feed(chunks, again, warn)
            chunks = again()
        if self._progress.seen < self._progress.position.seen:
            raise InvalidSample(
                "the checkpoint stopped part of the way through a shuffled file; "
                "finish that first, with the same command and the same file"
            )
        self._origin = self._progress._replace(origin=None)
        return self._feed(chunks, again, warn)

    def _feed(self, chunks: Chunks, again: Again | None, warn: Warn) -> None:
        drift, first = DriftTest(), self._origin.seen
        watched = self._plan.needs_random_order
        start = self._origin.position if first else None
        cursor = StreamCursor(self._plan, self._progress, chunks, start, drift if watched else None)
        self._catch_up(cursor)
        earlier = self._progress.shuffle
        if earlier and earlier[:2] == (first, cursor.position.seen) and not cursor.has_more():
            return
        if again is not None and watched:
            self._feed_rereadable(cursor, again, drift, warn)
            return
        for data in cursor.take():
            self._extend(data, cursor.labels)
            drift.report(warn)
        drift.report(warn)

    def _catch_up(self, cursor: StreamCursor) -> None:
        """Skip the words that have been read, and finish a shuffle of them that was cut short."""
        progress, shuffle = self._progress, self._progress.shuffle
        if shuffle is None or progress.seen == progress.position.seen:
            cursor.skip()
            return
        cursor.pass_over(shuffle.first)
        parts = shuffled(self._family, cursor.take(shuffle.last), shuffle.seed)
        cursor.skip()
        self._learn_shuffled(progress, shuffle, parts)

    def _feed_rereadable(
        self, cursor: StreamCursor, again: Again, drift: DriftTest, warn: Warn
    ) -> None:
        origin, earlier = self._origin, self._progress.shuffle
        # An unbroken run would not have come here: it would have begun with more words or labels.
        stale = bool(earlier and earlier.last > origin.seen) or (
            self._progress.labels[: len(origin.labels)] != origin.labels
        )
        with Spool(self._family) as ahead, Spool(self._family) as rest, Spool(self._family) as head:
            # Whether a few long words are all there is can be known before any work is spent.
            pieces = chain(ahead.fill(cursor.take(origin.seen + FEW_WORDS)), cursor.take())
            while not (stale or drift.should_shuffle):
                if (data := next(pieces, None)) is not None:
                    self._extend(data, cursor.labels)
                elif not drift.should_shuffle:
                    return
            # The first reading is finished before the second begins, so that nothing is lost
            # if the input proves unable to repeat itself.
            unlearnt = rest.fill(pieces)
            second = StreamCursor(self._plan, self._progress, again(), cursor.start)
            learnt = head.fill(second.take(self._progress.seen))
            if second.position == self._progress.position:
                self._start_over(chain(learnt, unlearnt), shuffle=drift.should_shuffle)
                return
            for data in unlearnt:
                self._extend(data, cursor.labels)
            drift.report(warn)

    def _start_over(self, pieces: Iterable[Data], *, shuffle: bool) -> None:
        origin = self._origin
        labels, position = origin.labels, origin.position

        def renumbered() -> Iterator[Data]:
            nonlocal labels, position
            for data in pieces:
                if data_type(data).labels(data):
                    words = cast(Iterable[object], data)
                    data, labels = self._family.prepare_stream(words, labels, self._plan.closed)
                position = position.after(data)
                yield data

        if not shuffle:
            self._progress = origin
            for data in renumbered():
                self._extend(data, labels)
            return
        seed = int(np.random.default_rng(self._plan.seed).integers(2**53))
        parts = shuffled(self._family, renumbered(), seed)
        order = Shuffle(origin.seen, position.seen, seed)
        self._learn_shuffled(
            origin._replace(labels=labels, position=position, shuffle=order), order, parts
        )

    def _learn_shuffled(
        self, progress: RunProgress, order: Shuffle, parts: Iterator[Numbered]
    ) -> None:
        done = progress.seen - order.first
        for part in parts:
            for first in range(done, len(part.data), CHUNK):
                data, places = part.pick(np.arange(first, min(first + CHUNK, len(part.data))))
                try:
                    progress = updates.learnt(self._plan, progress, data)
                except ImpossibleWord as error:
                    index = error.index or 0
                    place = int(places[index]) + order.first - self._origin.seen
                    with counted_from(place - index):
                        raise
                self._advance(progress)
            done = max(done - len(part.data), 0)

    def _extend(self, data: Data, labels: Alphabet) -> None:
        with counted_from(self._progress.seen - self._origin.seen):
            progress = updates.extended(self._plan, self._progress, data, labels)
        self._advance(progress)

    def _advance(self, progress: RunProgress) -> None:
        self._progress = progress._replace(origin=self._origin if self._new else None)
        report("words", progress.seen)
        if time.monotonic() - self._saved_at >= self._every:
            self._save()

    def _save(self) -> None:
        if self._checkpoint is not None and self._progress is not self._saved and self.run.weight:
            self.run.save(self._checkpoint)
        self._saved, self._saved_at = self._progress, time.monotonic()
