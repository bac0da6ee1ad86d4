"""Batch EM on a Dask cluster. Each worker keeps its shard and its trie; only counts travel.

A shard is the result of a task, so Dask rebuilds it when its worker dies. Counts are added in a
fixed order, so a result does not depend on where or when a task ran.
"""

import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import accumulate, chain, pairwise
from typing import TYPE_CHECKING, TypeAlias, TypeVar, cast

import numpy as np

from automata.alphabet import Alphabet, Word
from automata.engine.corpus.encoding import iterate_words
from automata.errors import InvalidSample, InvalidSetting
from learning.data.sample import Sample, as_sample, refuse_states
from learning.em.distributed.workers import Pending, Task, Workers, connected
from learning.em.family import Family, checked_expect, counted_from, summed
from learning.em.hooks import Arrays
from learning.em.observations import D
from learning.em.sources import Extent, Remote, Source, Thinning, extent_of

if TYPE_CHECKING:
    from distributed import Client

Loader: TypeAlias = Callable[[], Iterable[object]]
T = TypeVar("T")

_FAN_IN = 8  # results that one task adds up


@contextmanager
def distribute(
    words: Iterable[object], client: "Client | None" = None, *, workers: int | None = None
) -> Iterator["Shards"]:
    """Share `words` among Dask workers, for `EM.fit`. They are freed when the block ends.

    Args:
        words: A `Sample`, or whatever else the family takes.
        client: A cluster of your own, which is left running. Without one, a `LocalCluster`
            starts on the loopback interface, with no dashboard.
        workers: The number of one-thread processes to start; by default one for each core.
    """
    refuse_states(words, "EM on a cluster")
    source = (
        words
        if isinstance(words, Sample | np.ndarray)
        else list(iterate_words(cast(Iterable[Word], words)))
    )
    with connected(client, workers) as own:
        count = sum(own.threads().values())
        ends = (
            source.encoded.end_positions + 1
            if isinstance(source, Sample)
            else np.arange(1, len(source) + 1)
        )
        bounds = np.searchsorted(ends, np.arange(1, count) * ends.max(initial=0) / count, "right")
        cuts = sorted({0, len(source), *bounds.tolist()})
        loaders = [partial(_same, source[first:last]) for first, last in pairwise(cuts)]
        with distribute_parts(loaders, own.client) as shards:
            yield shards


@contextmanager
def distribute_parts(
    loaders: Iterable[Loader], client: "Client | None" = None, *, workers: int | None = None
) -> Iterator["Shards"]:
    """As `distribute`, for more words than one machine holds: a worker calls each of `loaders`.

    A loader, such as `partial(read_sample, path)`, must give the same words each time.
    """
    listed = list(loaders)
    if not all(map(callable, listed)):
        raise InvalidSetting("each loader must be a function, such as partial(read_sample, path)")
    with connected(client, workers) as own:
        shards = Shards(own, listed)
        try:
            yield shards
        finally:
            shards.close()


class Shards(Remote):
    """Words that are held by Dask workers."""

    def __init__(self, workers: Workers, loaders: Sequence[Loader]) -> None:
        self._workers = workers
        self._parts: list[Pending] | None = workers.on_shards(
            {shard: (partial(_load, loader),) for shard, loader in enumerate(loaders)}
        )

    @property
    def client(self) -> "Client":
        """The client of the cluster."""
        return self._workers.client

    def close(self) -> None:
        """Let the workers drop the words."""
        self._parts = None

    def labels(self) -> Alphabet:
        self._parts = self._each(as_sample)
        found = self._workers.gather(self._each(_contents))
        if not sum(weight for _, weight, _ in found) > 0:
            raise InvalidSample("there is nothing to learn from: the shards hold no words")
        alphabets = [alphabet for alphabet, _, _ in found]
        if not any(alphabets) and any(has_gaps for _, _, has_gaps in found):
            raise InvalidSample("there is nothing to learn from: every symbol is MISSING")
        if all(alphabet == alphabets[0] for alphabet in alphabets):
            return Alphabet(alphabets[0])
        return Alphabet.sorted(dict.fromkeys(chain.from_iterable(alphabets)))

    def each(self, function: Callable[[Iterable[object]], Alphabet]) -> list[Alphabet]:
        return self._workers.gather(self._each(function))

    def prepared(self, family: Family[D, object]) -> Source[D]:
        return _OnCluster(self._workers, family, self._each(family.prepare))

    def _each(self, function: Task) -> list[Pending]:
        if self._parts is None:
            raise InvalidSample("these shards were freed; fit inside the with block")
        return self._workers.on_shards(
            {shard: (function, part) for shard, part in enumerate(self._parts)}
        )


class _OnCluster(Source[D]):
    def __init__(self, workers: Workers, family: Family[D, object], parts: list[Pending]) -> None:
        measure = partial(extent_of, family)
        found: list[Extent] = workers.gather(
            workers.on_shards({shard: (measure, part) for shard, part in enumerate(parts)})
        )
        firsts = list(accumulate((own.length for own in found), initial=0))
        self._workers, self._family = workers, family
        self._parts = {
            shard: (parts[shard], firsts[shard]) for shard, own in enumerate(found) if own.length
        }
        self.extent = Extent(
            firsts[-1], sum(own.size for own in found), sum(own.weight for own in found)
        )

    def expect(self, family: Family[D, object], parameters: Arrays) -> tuple[Arrays, float]:
        results = self._each(partial(_expect, family, parameters))
        while len(results) > _FAN_IN:
            groups = range(0, len(results), _FAN_IN)
            results = [self._workers.submit(_total, *results[at : at + _FAN_IN]) for at in groups]
        return summed(self._workers.gather(results, numbered=False))

    def gather(self, thin: Thinning[D]) -> D:
        return self._family.join(self._workers.gather(self._each(thin)))

    def _each(self, function: Callable[[D, int], object]) -> list[Pending]:
        # The function holds the model, so it is sent once, and then from worker to worker.
        sent = self._workers.submit(partial(_same, function))
        return self._workers.on_shards(
            {shard: (operator.call, sent, *placed) for shard, placed in self._parts.items()}
        )


def _same(value: T) -> T:
    return value


def _load(loader: Loader) -> Iterable[object]:
    words = loader()
    refuse_states(words, "EM on a cluster")
    return list(words) if isinstance(words, Iterator) else words


def _contents(sample: Sample) -> tuple[Alphabet, float, bool]:
    return sample.alphabet, sample.total_weight, sample.encoded.has_gaps


def _expect(
    family: Family[D, object], parameters: Arrays, data: D, first: int
) -> tuple[Arrays, float]:
    with counted_from(first):
        return checked_expect(family, parameters, data)


def _total(*results: tuple[Arrays, float]) -> tuple[Arrays, float]:
    return summed(results)
