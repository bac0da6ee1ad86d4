"""The candidates for one sample: making them, and weighting them by stacking (Wolpert, 1992).

Each run has its own seed, so the result does not depend on the number of threads. A run's
leave-one-out probabilities are optimistic, because its slowly mixing parameters still depend on the
word left out. So a tenth of the words are held out of every search, and count most in the stacking.
"""

import math
import threading
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import count
from typing import TypeVar

import numpy as np

from automata.arrays import Floats
from automata.engine.threads import in_order
from learning.bayes.pieces import Pieces
from learning.bayes.work import allowance, supported_states
from learning.data.sample import Sample
from learning.ensemble.candidates import (
    Candidate,
    GibbsRun,
    Job,
    LangevinRun,
    Model,
    NGramCandidate,
    SampledRun,
)
from learning.ensemble.scheduler import USUAL_TASKS, Scheduler, Standing, Task
from learning.ensemble.stacking import Stack, informed_prior, stack
from learning.progress import report

_T = TypeVar("_T")

_WITHHELD_SHARE, _SEARCHED_EMPHASIS = 0.1, 0.02
_FEWEST_TASKS = 6
_USUAL_TEXT = 1_000_000  # tokens; up to here a run is lengthened by what it gains, not by the text
# The work that may be spent for little gain. A longer text than this measures gains more surely.
_PATIENCE, _PATIENT_TEXT = 60_000_000, 400_000
# The nats that a round has to gain. Less than what cutting long words loses is not worth seeking.
_WORTHWHILE, _WORTHWHILE_A_TOKEN, _WORTHWHILE_A_CUT = 3.0, 1.5e-4, 0.5
_LONG_TEXT, _AGREEMENT = 600_000, 2.0  # tokens, and a multiple of that gain
_LEAST_GAIN = 1.0  # the nats by which a mixture must do better, to count as better
_WORDS_TO_PROVE_DETERMINISM = 10_000
_LEAST_LANGEVIN_WORK = 150_000  # a step costs so much in Python that less would go nowhere


class Ensemble:
    """At first the only candidate is the n-gram.

    Attributes:
        work: The allowance of each task.
        emphasis: How much each word of the pieces counts when candidates are compared.
        scored_tokens: The tokens in those words, counted likewise.
        history: The mixture's left-out log-likelihood after each round.
    """

    def __init__(self, sample: Sample, seed: int, effort: float) -> None:
        self._budget, self._done = max(_FEWEST_TASKS, USUAL_TASKS * math.sqrt(effort)), 0
        self.sample, self._seeds = sample, ([seed, number] for number in count(1))
        self.pieces = pieces = Pieces(sample, np.random.default_rng(seed), _WITHHELD_SHARE)
        length = effort * USUAL_TASKS / self._budget
        self.work = allowance(pieces, length, usual_text=_USUAL_TEXT)
        self._patience = effort * _PATIENCE * min(1, _PATIENT_TEXT / pieces.n_tokens) / self.work
        withheld = pieces.withheld_shares()
        searched = _SEARCHED_EMPHASIS if withheld.any() else 1.0
        self.emphasis = pieces.copy_weights * (withheld + searched * (1 - withheld))
        self.scored_tokens = float((self.emphasis * pieces.by_word(pieces.sizes)).sum())
        a_token = max(
            _WORTHWHILE_A_TOKEN, _WORTHWHILE_A_CUT * pieces.text.resumed.sum() / pieces.n_tokens
        )
        self._worthwhile = max(_WORTHWHILE, a_token * self.scored_tokens) / max(1, effort)
        self.ngram, self.runs = NGramCandidate(sample, pieces), list[SampledRun]()
        self.history: list[float] = []

    @property
    def candidates(self) -> list[Candidate]:
        return [self.ngram, *self.runs]

    def explore(self) -> bool:
        """Make rounds of runs. True if they stopped helping before all were made."""
        sizes = len(self.pieces.alphabet), supported_states(self.pieces)
        langevin = self.work >= _LEAST_LANGEVIN_WORK
        scheduler = Scheduler(self._budget, self._patience, *sizes, langevin=langevin)
        return scheduler.run(self._round, pilot=self.pieces.n_tokens > _LONG_TEXT)

    def score(self, candidate: Candidate) -> float:
        """The left-out log-likelihood of one candidate, each word counting as `emphasis` says."""
        return float((self.emphasis * candidate.left_out).sum())

    def memoryless(self) -> bool:
        """Whether the n-gram is a unigram model, and no run has found more than chance would give.

        That is taken to be a nat for each outcome, which is AIC's penalty for a second state.
        """
        gain = max(map(self.score, self.candidates)) - self.score(self.ngram)
        penalty = (len(self.pieces.alphabet) + 1) * self.emphasis.mean()
        return self.ngram.order == 1 and bool(gain < penalty)

    def weights(self) -> Floats:
        """Each candidate's weight in the best mixture so far."""
        if self.memoryless():
            return self._alone(0).weights
        found, deterministic = self._stacked()
        if not deterministic:
            left_out = np.array([each.left_out for each in self.candidates])
            found = stack(left_out, self.emphasis, informed_prior(left_out, self.emphasis))
        return found.weights

    def finish(self, weights: Floats) -> list[list[Model]]:
        """For each candidate that has weight, its models once it has seen every word.

        Work in proportion to the weights would leave the light candidates too noisy.
        """
        pairs = zip(self.candidates, np.sqrt(weights).tolist(), strict=True)
        calls = [partial(each.finished, share=share) for each, share in pairs if share]
        return list(self.perform(calls))

    def perform(self, calls: Sequence[Callable[[Job], _T]]) -> Iterator[_T]:
        """Give each call a job, on all threads. If the caller stops, so do they."""
        abandon = threading.Event()
        randoms = [np.random.default_rng(next(self._seeds)) for _ in calls]
        jobs = [Job(self.pieces, self.work, random, abandon) for random in randoms]
        try:
            yield from in_order(lambda at: calls[at](jobs[at]), range(len(calls)))
        finally:
            abandon.set()

    def _round(self, tasks: list[Task]) -> Standing:
        expected = max(round(self._budget), self._done + len(tasks))
        report("chains", self._done, expected)
        slots: list[SampledRun | None] = [None] * len(tasks)

        def make(at: int, job: Job) -> None:
            slots[at] = self._made(tasks[at], job)

        try:
            for _ in self.perform([partial(make, at) for at in range(len(tasks))]):
                self._done += 1
                report("chains", self._done, expected)
        finally:  # after Ctrl-C, a run is kept even if an earlier one had not finished
            self.runs += filter(None, slots)
        (weights, score), deterministic = self._stacked()
        self.history.append(score / self.emphasis.mean())
        # On so much evidence, two kinds of model that agree have both found all that there is.
        # A tie can be chance: they agree only if the mixture does no better than either.
        apart = score - min(max(map(self.score, self.runs)), self.score(self.ngram))
        agreed = self.pieces.n_tokens > _LONG_TEXT and apart < _AGREEMENT * self._worthwhile
        final = deterministic or agreed or self.memoryless()
        summaries = [run.summary for run in self.runs]
        return Standing(summaries, weights, score / self._worthwhile, final)

    def _made(self, task: Task, job: Job) -> SampledRun:
        recipe, job = task.recipe, job._replace(work=task.share * job.work)
        if task.parent is not None:
            return LangevinRun(job, recipe, self.runs[task.parent], recipe.n_states)
        return GibbsRun(job, recipe) if recipe.sampler == "Gibbs" else LangevinRun(job, recipe)

    def _stacked(self) -> tuple[Stack, bool]:
        """The best mixture, and whether the source has proved to be deterministic.

        State merging is exact on such a source, and other runs could only add noise.
        """
        mixed = stack(np.array([each.left_out for each in self.candidates]), self.emphasis)
        if len(self.emphasis) >= _WORDS_TO_PROVE_DETERMINISM:
            for index, run in enumerate(self.runs, 1):
                level = self.score(run) > mixed.log_likelihood - _LEAST_GAIN
                if run.recipe.deterministic and level:
                    return self._alone(index), True
        return mixed, False

    def _alone(self, index: int) -> Stack:
        return Stack(np.eye(len(self.candidates))[index], self.score(self.candidates[index]))
