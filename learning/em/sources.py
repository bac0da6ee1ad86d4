"""Where batch EM gets its counts: data in this process, or shards on a cluster."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Generic, NamedTuple, TypeAlias, cast

import numpy as np

from automata.alphabet import Alphabet
from learning.em.family import Family, checked_expect
from learning.em.hooks import Arrays
from learning.em.observations import D, data_type, total_weight, weights_of

_PILOT = 2_000_000  # the tokens that starts and sizes are chosen on
_LEAST_PILOT = 64  # observations

Thinning: TypeAlias = Callable[[D, int], D]


class Extent(NamedTuple):
    """The number of observations in some data, and the sums of their sizes and weights."""

    length: int
    size: int
    weight: float


def extent_of(family: Family[D, object], data: D) -> Extent:
    """How much `data` holds."""
    return Extent(len(data), int(family.sizes(data).sum()), total_weight(data))


class Source(ABC, Generic[D]):
    """Prepared data, wherever it is."""

    extent: Extent

    @abstractmethod
    def expect(self, family: Family[D, object], parameters: Arrays) -> tuple[Arrays, float]:
        """The E-step on all the data."""

    @abstractmethod
    def gather(self, thin: Thinning[D]) -> D:
        """What `thin(part, index of its first observation)` leaves of each part, joined."""

    def pilot(self, random: np.random.Generator) -> D:
        """All the data, or a random part of it if there is more than a search needs."""
        length, size, weight = self.extent
        share = max(_PILOT / size, _LEAST_PILOT / length)
        return self.gather(partial(_thinned, int(random.integers(2**63)), share, weight / length))


def _thinned(seed: int, share: float, mean_weight: float, data: D, first: int) -> D:
    """A Poisson sample of about `share`, in proportion to weight, however the data is sharded."""
    if share >= 1:
        return data
    draws = np.random.Generator(np.random.PCG64(seed).advance(first)).random(len(data))
    weights = weights_of(data) * share
    kept = np.flatnonzero(draws * mean_weight < weights)
    return cast(D, data_type(data).take(data, kept, np.maximum(weights[kept], mean_weight)))


@dataclass
class Local(Source[D]):
    """Data in this process."""

    data: D
    extent: Extent

    def expect(self, family: Family[D, object], parameters: Arrays) -> tuple[Arrays, float]:
        return checked_expect(family, parameters, self.data)

    def gather(self, thin: Thinning[D]) -> D:
        return thin(self.data, 0)


class Remote(ABC):
    """Observations that are held elsewhere, and are yet to be prepared."""

    @abstractmethod
    def labels(self) -> Alphabet:
        """Read the observations as words, and give their labels."""

    @abstractmethod
    def each(self, function: Callable[[Iterable[object]], Alphabet]) -> list[Alphabet]:
        """What `function` finds in each part."""

    @abstractmethod
    def prepared(self, family: Family[D, object]) -> Source[D]:
        """The observations as the data of `family`."""
