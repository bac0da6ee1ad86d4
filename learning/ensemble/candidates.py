"""The models that may join the mixture: an n-gram, Gibbs chains and Langevin chains.

A run searches without the withheld pieces, and is scored on them. Only if it is chosen does it go
on with all the pieces.
"""

import threading
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import ClassVar, NamedTuple, TypeAlias

import numpy as np

from automata.arrays import Floats
from automata.models.stochastic import PFA
from automata.semirings.floats import NonNegative
from learning.bayes.average import Average
from learning.bayes.gibbs.chain import GibbsChain
from learning.bayes.gibbs.moves import shrink
from learning.bayes.gibbs.search import Recipe, conclude, search, settle
from learning.bayes.langevin.chain import LangevinChain
from learning.bayes.langevin.search import anneal, assess, draw, random_counts, refine
from learning.bayes.pieces import Pieces
from learning.data.sample import Sample
from learning.deterministic.ngram import NGram
from learning.ensemble.recipes import RunRecipe, Sampler
from learning.ensemble.scheduler import RunSummary
from learning.estimation.parameters import Parameters

Model: TypeAlias = PFA[NonNegative]

_ASSESSING_SHARE = 0.15  # of a Langevin run's work
_USED_TOKENS = 0.995  # the states that hold this share of the tokens are a run's size
_DRAWS, _MOST_DRAWN_CELLS = 12, 2**21  # for a Langevin run that has all the weight


class Job(NamedTuple):
    """What a run is given."""

    pieces: Pieces
    work: float
    random: np.random.Generator
    abandon: threading.Event


class Candidate(ABC):
    """A model that may join the mixture.

    Attributes:
        settings: What it is.
        left_out: For each word of the pieces, its log-probability given the others.
    """

    settings: Mapping[str, object]
    left_out: Floats

    @abstractmethod
    def model(self) -> Model:
        """The model as it stands."""

    def finished(self, job: Job, share: float) -> list[Model]:
        """Models that have seen every word, to be mixed equally, for that share of the work."""
        return [self.model()]


class NGramCandidate(Candidate):
    """The n-gram. Its model can be large, so it is built only if it is wanted."""

    def __init__(self, sample: Sample, pieces: Pieces) -> None:
        self._ngram = NGram().estimate(sample)
        self.order = self._ngram.order
        self.settings = {"learner": "NGram", "order": self.order}
        self.left_out = self._ngram.left_out[pieces.words]

    def model(self) -> Model:
        return self._ngram.fit().model


class SampledRun(Candidate):
    """A sampler's result.

    Attributes:
        recipe: That of the run which it descends from, or its own.
        position: Counts for a Langevin chain to start from.
    """

    sampler: ClassVar[Sampler]
    position: Parameters

    def __init__(
        self, pieces: Pieces, recipe: RunRecipe, average: Average, earlier: list[Parameters]
    ) -> None:
        """Pieces that `average` has not seen are scored by its mixture with `earlier` counts."""
        self.recipe, self._alphabet, self._counts = recipe, pieces.alphabet, average.counts
        seen, mixed = len(average.left_out), [*earlier, average.counts]
        unseen = pieces.parts(np.arange(seen, len(pieces)))
        logs = [pieces.log_probs(unseen, counts) for counts in mixed]
        left_out = np.logaddexp.reduce(logs) - np.log(len(logs))
        left_out[:seen] = average.left_out
        self.left_out = pieces.by_word(left_out)
        usage = np.cumsum(np.sort(average.counts.visits)[::-1])
        size = 1 + int(np.searchsorted(usage, _USED_TOKENS * usage[-1]))
        self.summary = RunSummary(recipe, self.sampler, size)
        self.settings = {
            "learner": self.sampler,
            "family": "StoppingHMM" if recipe.factored else "PFA",
            "start": recipe.start or "random",
            "n_states": self.n_states,
        }

    @property
    def n_states(self) -> int:
        return self._counts.n_states

    def model(self) -> Model:
        return self._built(self._counts)

    @abstractmethod
    def smallest(self, job: Job) -> Model:
        """One model that has seen every word, without the states that it can spare."""

    def _built(self, counts: Parameters) -> Model:
        return counts.normalised().model(self._alphabet)


class GibbsRun(SampledRun):
    """A new Gibbs chain."""

    sampler = "Gibbs"

    def __init__(self, job: Job, recipe: RunRecipe) -> None:
        assert recipe.start
        own = Recipe(recipe.start, recipe.factored, recipe.n_states, merge_cost=recipe.merge_cost)
        self._chain = search(job.pieces, own, job.work, job.random, job.abandon)
        super().__init__(job.pieces, recipe, settle(self._chain, job.work / 8), [])
        self.position = Parameters(*(np.where(part >= 1, part, 0) for part in self._counts))

    def finished(self, job: Job, share: float) -> list[Model]:
        return [self._built(conclude(self._resumed(job), job.work * share).counts)]

    def smallest(self, job: Job) -> Model:
        chain = self._resumed(job)
        chain.admit_withheld()
        shrink(chain)
        return self._built(settle(chain, job.work / 6).counts)

    def _resumed(self, job: Job) -> GibbsChain:
        self._chain.abandon = job.abandon
        return self._chain


class LangevinRun(SampledRun):
    """A chain from a random start, or from `parent`'s states once split into up to `split_to`."""

    sampler = "Langevin"

    def __init__(
        self, job: Job, recipe: RunRecipe, parent: SampledRun | None = None, split_to: int = 0
    ) -> None:
        (pieces, work, random, abandon), factored = job, recipe.factored
        start = (
            parent.position if parent else random_counts(pieces, recipe.n_states, factored, random)
        )
        chain = LangevinChain(pieces, pieces.n_searched, start, random, abandon)
        searching = (1 - _ASSESSING_SHARE) * work
        earlier = refine(chain, searching, split_to) if parent else anneal(chain, searching)
        super().__init__(pieces, recipe, assess(chain, _ASSESSING_SHARE * work), earlier)
        self.position = chain.position

    def finished(self, job: Job, share: float) -> list[Model]:
        most = min(_DRAWS, _MOST_DRAWN_CELLS / self.position.size)
        work, count = job.work * share, max(1, round(most * share))
        return [self._built(each.counts) for each in draw(self._resumed(job), work, count)]

    def smallest(self, job: Job) -> Model:
        chain = self._resumed(job)
        refine(chain, job.work / 2, 0)
        return self._built(assess(chain, job.work / 4).counts)

    def _resumed(self, job: Job) -> LangevinChain:
        pieces, _, random, abandon = job
        return LangevinChain(pieces, len(pieces), self.position, random, abandon)
