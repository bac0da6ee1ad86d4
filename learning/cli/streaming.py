"""`automata learn --learner online-em`: a file or a pipe, in constant memory, with checkpoints."""

import os
import sys
from argparse import Namespace
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from itertools import chain

from automata.alphabet import Alphabet
from automata.errors import InvalidSample
from automata.models.emissions.series import Series
from automata.models.ma import MA
from learning.cli.console import counted, note, say, warn
from learning.cli.inputs import stream_words
from learning.em.online.learner import OnlineEM, feeder_of
from learning.em.online.reading import Chunks, OtherWords, chunks_of
from learning.fit import Fit

_CHECKPOINT_SECONDS = 30


def learn_online(
    learner: OnlineEM[object], options: Namespace, table: Series | None = None
) -> Fit[object]:
    """The fit at the end of the stream, or at Ctrl-C. A checkpoint is kept whatever happens.

    A `table` of values, which has been read whole, takes the place of the stream.
    """
    alphabet = learner.init.alphabet if isinstance(learner.init, MA) else None
    read, rewind = partial(stream_words, options, alphabet), _rewinder(options.words)

    def again() -> Chunks:
        if rewind:
            rewind()
        yield from chunks_of(read(announced=True))

    reread: Callable[[], Chunks] | None
    if table is None:
        first = next(samples := read())
        labels, chunks = first.alphabet, chunks_of(chain([first], samples))
        reread = rewind and again
    else:
        labels, chunks, reread = Alphabet(), chunks_of(table), partial(chunks_of, table)
    every = options.checkpoint_every or _CHECKPOINT_SECONDS
    feeder = feeder_of(learner, labels, options.checkpoint, every)
    if seen := feeder.run.seen:
        note(f"Resuming from {options.checkpoint}, after {counted(seen, 'word')}.")
    try:
        feeder.feed(chunks, reread, warn, new=options.new_words)
    except OtherWords as error:
        raise InvalidSample(f"{error.cause}; if they are all new, pass --new-words") from error
    except KeyboardInterrupt:
        if not feeder.run.seen:
            raise
        say(f"Interrupted: keeping what was learnt from {counted(feeder.run.seen, 'word')}.")
    return feeder.run.result()


def _rewinder(path: str) -> Callable[[], object] | None:
    """What makes the input ready to be read again, if it is a file and not a pipe."""
    if path != "-":
        return (lambda: None) if os.path.isfile(path) else None
    with suppress(AttributeError, OSError, ValueError):
        if os.path.isfile(sys.stdin.fileno()):
            return partial(sys.stdin.buffer.seek, sys.stdin.buffer.tell())
    return None
