"""Which runs to make, and when to stop. It sees only sizes, weights and scores, and runs nothing.

No one recipe suits every source, so the first round races a short run, a *scout*, of each. Each
later round shares its tasks among the runs by their weights in the mixture. A run is refined by
Langevin sampling the first time that it is picked; after that, its recipe is repeated with a new
seed. Runs are longer while rounds gain much, and end once rounds gain little.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import cycle
from typing import NamedTuple

import numpy as np

from automata.arrays import Floats
from automata.engine.simd.vectors import WIDE_LANES
from learning.ensemble.recipes import (
    ANNEALED,
    ANNEALING,
    FEWEST_STATES,
    GROWTH,
    MERGE_COSTS,
    MOST_STATES,
    REFINING,
    REPEATING,
    SCOUTING,
    SCOUTS,
    SPLITTING,
    RunRecipe,
    Sampler,
)

USUAL_TASKS = 16

_ROUND = 2  # tasks
_LARGE_GAIN, _LONGER = 8.0, 1.6  # after a round that gains so much, runs are that much longer
_MOST_DENSE_LABELS, _MOST_DENSE_CELLS, _MOST_FACTORED_CELLS = 256, 2**21, 2**23
_PROMISING_WEIGHT, _DOMINANT_WEIGHT = 0.1, 0.5
_UNPRUNED = 0.7  # the part of its states that a scout still uses if it has not found the source's


class Task(NamedTuple):
    """A new run of `recipe`, or a Langevin chain that goes on from the run numbered `parent`.

    Such a chain first splits states, up to `recipe.n_states`. `share` is of the allowance of work.
    """

    recipe: RunRecipe
    share: float
    parent: int | None = None


class RunSummary(NamedTuple):
    """The recipe that a run descends from, its own sampler, and the states that it really uses."""

    recipe: RunRecipe
    sampler: Sampler
    size: int


class Standing(NamedTuple):
    """The mixture after a round. The weights are the n-gram's, then each run's."""

    runs: Sequence[RunSummary]
    weights: Floats
    score: float
    """Its log-likelihood, in units of the least gain that is worth a round."""
    final: bool = False
    """Whether no further run could help."""


class Scheduler:
    """Makes up to about `budget` tasks, for a sample that supports `most_states` states.

    It stops once rounds whose shares add up to `patience` have, one after another, gained little.
    """

    def __init__(
        self, budget: float, patience: float, n_labels: int, most_states: int, *, langevin: bool
    ) -> None:
        self._budget, self._patience, self._langevin = budget, patience, langevin
        self._n_labels, self._most_states = n_labels, most_states
        self._parents, self._merge_costs = set[int](), cycle(MERGE_COSTS)
        self._annealed_again = False  # a third random start seldom beats refining the first two

    def run(self, perform: Callable[[list[Task]], Standing], *, pilot: bool = False) -> bool:
        """Have rounds performed. True if they stopped helping before the budget was spent.

        With `pilot`, the first scout has a round to itself, for it may settle the matter.
        """
        tasks = self._fitted(SCOUTS, SCOUTING)
        first = int(pilot and len(tasks) > 1)
        if not tasks or (first and perform(tasks[:first]).final):
            return True
        standing, done, idle, length = perform(tasks[first:]), len(tasks), 0.0, 1.0
        tasks = self._annealed(standing)
        while not standing.final:
            # While the n-gram has weight, no one run explains the words, and any other may help.
            if idle >= self._patience * (2 if standing.weights[0] > _PROMISING_WEIGHT else 1):
                break
            tasks += self._offspring(standing, _ROUND - len(tasks), length)
            if not tasks or done + len(tasks) / 2 > self._budget:
                return not tasks
            before, standing = standing, perform(tasks)
            gain = standing.score - before.score
            idle = idle + sum(task.share for task in tasks) if gain < 1 else 0.0
            length, done, tasks = _LONGER if gain > _LARGE_GAIN else 1.0, done + len(tasks), []
        return True

    def _fitted(self, recipes: Sequence[RunRecipe], share: float) -> list[Task]:
        """Tasks for those of the recipes that there is room for."""
        tasks = []
        for recipe in recipes:
            factored = recipe.factored or (recipe.may_factor and not self._room(factored=False))
            if n_states := min(recipe.n_states, self._room(factored=factored)):
                tasks.append(Task(replace(recipe, factored=factored, n_states=n_states), share))
        return tasks

    def _annealed(self, standing: Standing) -> list[Task]:
        """Langevin runs from a random start, for a source whose states no scout could find.

        A family gets one if its scout by online EM shows promise, but emptied few of its states.
        If the n-gram dominates, so does any family with weight, and always the factored one, which
        is the least like an n-gram.
        """
        ngram, *weights = standing.weights
        families = {True} if ngram > _DOMINANT_WEIGHT else set[bool]()
        for (recipe, _, size), weight in zip(standing.runs, weights, strict=True):
            unpruned = recipe.start == "online EM" and size > _UNPRUNED * recipe.n_states
            promising = unpruned and weight > _PROMISING_WEIGHT * (1 - ngram)
            if promising or (weight and ngram > _DOMINANT_WEIGHT):
                families.add(recipe.factored)
        recipes = [ANNEALED[factored] for factored in sorted(families) if self._langevin]
        return self._fitted(recipes, ANNEALING)

    def _offspring(self, standing: Standing, count: int, length: float) -> list[Task]:
        runs, (ngram, *weights) = standing.runs, standing.weights
        by_langevin = np.array([run.sampler == "Langevin" for run in runs])
        promising = by_langevin @ weights >= _PROMISING_WEIGHT * sum(weights)
        # Langevin gets a try at a Gibbs run, unless the n-gram shows that no small model will do.
        refinable = by_langevin | (
            ngram < _DOMINANT_WEIGHT and (promising or not by_langevin.any())
        )
        # Sainte-Lague's apportionment: a run's second task needs three times the weight.
        claims = np.outer(1 / (2 * np.arange(count) + 1), weights).ravel()
        picks = [at % len(runs) for at in np.argsort(-claims)[:count].tolist() if claims[at]]
        tasks = [self._child(at, runs[at], refine=self._langevin and refinable[at]) for at in picks]
        return [task._replace(share=min(length * task.share, REPEATING)) for task in tasks]

    def _child(self, number: int, parent: RunSummary, *, refine: bool) -> Task:
        recipe, first_pick = parent.recipe, number not in self._parents
        self._parents.add(number)

        def grown(sampler: Sampler) -> int:
            wanted = max(FEWEST_STATES, round(GROWTH[sampler] * parent.size))
            return min(wanted, self._room(factored=recipe.factored))

        if refine and (first_pick or (recipe.sampler == "Langevin" and self._annealed_again)):
            if parent.sampler == "Gibbs":
                return Task(replace(recipe, n_states=0), REFINING, number)
            return Task(replace(recipe, n_states=grown("Langevin")), SPLITTING, number)
        self._annealed_again |= recipe.sampler == "Langevin"
        repeat = replace(recipe, start=recipe.repeat_start, n_states=grown(recipe.sampler))
        repeat = replace(repeat, deterministic=False, merge_cost=next(self._merge_costs))
        return Task(repeat, REPEATING if recipe.sampler == "Gibbs" else ANNEALING)

    def _room(self, *, factored: bool) -> int:
        """The most states that the sample supports and memory allows; zero if the family cannot."""
        room = _MOST_FACTORED_CELLS // (self._n_labels + 1)
        if not factored:
            fits = 0 < self._n_labels <= _MOST_DENSE_LABELS
            room = math.isqrt(_MOST_DENSE_CELLS // self._n_labels) if fits else 0
        return min(MOST_STATES, self._most_states, room // WIDE_LANES * WIDE_LANES)
