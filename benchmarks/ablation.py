"""What each part of the default learner is worth: excess perplexity on PAutomaC, in per cent.

The first table weighs the same candidates again without some of them, before they see the withheld
words. The second runs one Gibbs chain, like the best that began with online EM, with a part off.
"""

import statistics
from collections.abc import Iterable
from dataclasses import replace
from functools import partial

import numpy as np

from automata.algebra.mixtures import mixture
from automata.arrays import Floats
from benchmarks.common import header, parser, row
from benchmarks.datasets import Problem
from learning.default import mixed_model
from learning.portfolio.candidates import Candidate, GibbsRun
from learning.portfolio.rounds import Portfolio
from learning.portfolio.stacking import stack

_PROBLEMS = (1, 3, 26, 43)
_PARTS = {
    "learner": ("Langevin", "NGram"),
    "family": ("PFA", "StoppingHMM"),
    "start": ("random", "online EM", "splitting", "state merging"),
}


def _mixtures(problem: Problem, portfolio: Portfolio) -> dict[str, float]:
    everyone = portfolio.candidates

    def excess(candidates: Iterable[Candidate], emphasis: Floats = portfolio.emphasis) -> float:
        chosen = list(candidates)
        weights = stack(np.array([each.left_out for each in chosen]), emphasis).weights
        return problem.excess(mixture([each.model() for each in chosen], weights))

    scores = {
        "Everything": problem.excess(mixed_model(portfolio, finish=True)[0]),
        "No last stage on all the words": excess(everyone),
    }
    for setting, values in _PARTS.items():
        for value in values:
            others = (each for each in everyone if each.settings.get(setting) != value)
            scores[f"And no {value} {setting}"] = excess(others)
    scores["And withheld words count no more"] = excess(everyone, np.ones_like(portfolio.emphasis))
    scores["And the best candidate alone"] = excess([max(everyone, key=portfolio.merit)])
    return scores


def _chains(problem: Problem, portfolio: Portfolio) -> dict[str, float]:
    by_em = (run for run in portfolio.runs if run.settings["start"] == "online EM")
    recipe = max(by_em, key=portfolio.merit).recipe
    assert recipe
    recipes = {
        "One chain": recipe,
        "No window": replace(recipe, window=False),
        "Fixed priors": replace(recipe, learn_priors=False),
    }
    tasks = [(partial(GibbsRun, recipe=each), portfolio.work) for each in recipes.values()]
    runs = portfolio.perform(tasks)
    return {name: problem.excess(run.model()) for name, run in zip(recipes, runs, strict=True)}


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--problems", nargs="+", type=int, default=_PROBLEMS)
    options = arguments.parse_args()
    results = []
    for number in options.problems:
        problem = Problem(options.data, number)
        portfolio = Portfolio(problem.train, seed=0, effort=1.0)
        portfolio.explore()
        results.append((_mixtures(problem, portfolio), _chains(problem, portfolio)))
    for table in zip(*results, strict=True):
        header("Variant", *(f"Problem {number}" for number in options.problems), "Mean")
        for name in table[0]:
            scores = [column[name] for column in table]
            row(name, *(f"{score:.3f}" for score in (*scores, statistics.fmean(scores))))


if __name__ == "__main__":
    main()
