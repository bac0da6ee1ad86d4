"""Read a file or a pipe a little at a time, in memory that grows only with the alphabet."""

from collections.abc import Iterable, Iterator

import numpy as np

from automata.alphabet import Alphabet, Label
from automata.engine.words import Words
from automata.settings import check_choice
from learning.readers.batches import Batch, matcher, to_sample
from learning.readers.events import Columns
from learning.readers.read import read_batches
from learning.readers.text import Source, opened
from learning.sample import Sample

_BLOCK = 1 << 13  # characters: few, since a slow pipe yields nothing until they have come


def stream_samples(
    source: Source,
    format: str | None = None,
    *,
    case: Label = None,
    symbol: Label = None,
    order: Label = None,
    dates: str | None = None,
    alphabet: Iterable[Label] | None = None,
    finished: bool = True,
    encoding: str = "utf-8",
) -> Iterator[Sample]:
    """The words of a file, as a series of small samples. The arguments are `read_sample`'s.

    Each sample's alphabet holds the labels that occur in it, and the first also those that a header
    declares. A fault is raised when it is reached. An event log comes as one sample.
    """
    check_choice("finished", finished, (True, False))
    known = None if alphabet is None else Alphabet(alphabet)
    match = None if known is None else matcher(known)
    with opened(source, encoding, _BLOCK) as text:
        _, batches = read_batches(text, format, Columns(case, symbol, order, dates), known)
        first = True
        for batch in batches:
            if len(batch.words):
                used, symbols = np.unique(batch.words.symbols, return_inverse=True)
                labels = [batch.labels[at] for at in used.tolist()]
                labels = labels if match is None else list(map(match, labels))
                words = Words(symbols.astype(np.int32), batch.words.offsets)
                declared = batch.declared if first and match is None else None
                yield to_sample(Batch(labels, words, batch.details, declared), None, finished)
                first = False
        if first:
            raise text.error(None, "it holds no words")
