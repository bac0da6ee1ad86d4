"""The tables of Glaude, Enderli and Pietquin (2015), rebuilt beside the published numbers.

    python -m benchmarks.paper DATA TARGETS [--tables learners series changes]
                                            [--learners Spectral NNSpectral] [--problems 1 14]

"learners" is the paper's Tables 2 and 3, "series" its Table 1, and "changes" goes from its method
to our default a step at a time. Every learner chooses its own settings, and is given the training
file alone. Problems that are not in the paper get tables of their own.
"""

import csv
import statistics
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeAlias, cast

from benchmarks.common import geometric_mean, header, parser, row
from benchmarks.datasets import Problem, problems
from learning.data.metrics import Scorer, word_error_rate
from learning.em.batch import EM
from learning.em.tensor import Tensor
from learning.estimation.parameters import Parameters
from learning.fit import Learner
from learning.moments.convex import Convex
from learning.moments.factorisation import Factors, fitted_automaton
from learning.moments.hankel import Series
from learning.moments.learner import MomentEstimate
from learning.moments.nnspectral import NNSpectral
from learning.moments.nntensor import NNTensor
from learning.moments.quadratic import Quadratic
from learning.moments.spectral import Spectral
from learning.moments.textbook import of_words, read_vectors

Scores: TypeAlias = dict[str, float]

LEARNERS: dict[str, Learner[Scorer]] = {
    "NNSpectral": NNSpectral(),
    "NNSpectral-WER": NNSpectral(criterion="word_error_rate"),
    "NNSpectral-textbook": NNSpectral(textbook=True),
    "Spectral": Spectral(),
    "Convex": Convex(),
    "Tensor": Tensor(),
    "Tensor-refined": Tensor(refine=True),
    "NNTensor": NNTensor(),
    "Quadratic": Quadratic(),
    "EM-from-NNSpectral": EM(init=NNSpectral()),
}
_PUBLISHED = {
    "nnspectral": "paper NNSpectral",
    "em": "paper EM",
    "best_moments": "paper best other",
}
# The paper's Table 1: the perplexity from strings and from substrings, then the word error rate.
_TABLE_1 = {
    1: (30.54, 65.48, 80.61, 72.69),
    14: (117.22, 116.98, 70.30, 68.76),
    33: (32.21, 32.42, 74.69, 74.27),
    45: (24.08, 25.61, 78.26, 78.24),
    6: (107.31, 76.99, 59.16, 47.05),
    7: (1e14, 51.26, 96.78, 48.41),
    27: (43.81, 1432.12, 82.81, 73.87),
    42: (16.12, 16.39, 66.18, 56.63),
    29: (118.53, 25.24, 70.32, 47.62),
    39: (10.18, 10.00, 62.49, 59.42),
    43: (32.85, 35.08, 77.29, 76.77),
    46: (12.28, 54.74, 90.53, 78.02),
}


@dataclass(frozen=True)
class _JointMatrices(NNSpectral):
    """The textbook method, with one least squares for each matrix."""

    def _automaton(self, factors: Factors) -> MomentEstimate:
        initial, final = read_vectors(factors)
        found = Parameters.dense(initial, fitted_automaton(factors).parameters.moves, final)
        return of_words(found, factors.subspace.hankel.series)


@dataclass(frozen=True)
class _FittedVectors(NNSpectral):
    """And with the initial and final weights fitted to the starts and ends of words."""

    def _automaton(self, factors: Factors) -> MomentEstimate:
        return fitted_automaton(factors)


_CHANGES: dict[str, Learner[Scorer]] = {
    "textbook": NNSpectral(textbook=True),
    "+ joint least squares": _JointMatrices(textbook=True),
    "+ fitted vectors": _FittedVectors(textbook=True),
    "+ contexts and log loss": NNSpectral(),
}


def measured(problem: Problem, learner: Learner[Scorer] | None) -> tuple[float, float]:
    """The perplexity, and the word error rate in per cent, of a learner or of the true model."""
    model = learner.fit(problem.train).model if learner else problem.truth
    return problem.perplexity(model), 100 * word_error_rate(model, problem.test)


def scores(problem: Problem, learners: dict[str, Learner[Scorer]]) -> tuple[Scores, Scores]:
    """Both measures, for the true model and each learner."""
    found = {name: measured(problem, own) for name, own in {"true": None, **learners}.items()}
    return {name: own[0] for name, own in found.items()}, {
        name: own[1] for name, own in found.items()
    }


def by_series(problem: Problem) -> tuple[Scores, Scores]:
    """The textbook method on each series. As in the paper, each measure chooses its own size."""
    perplexities, errors, published = Scores(), Scores(), _TABLE_1.get(problem.number)
    for index, series in enumerate(("string", "substring")):
        learner = NNSpectral(textbook=True, series=cast(Series, series))
        perplexities[series] = measured(problem, learner)[0]
        errors[series] = measured(problem, replace(learner, criterion="word_error_rate"))[1]
        if published:
            perplexities[f"paper {series}"], errors[f"paper {series}"] = published[index::2]
    return perplexities, errors


def table(
    title: str, rows: dict[int, Scores], mean: Callable[[Iterable[float]], float], digits: int
) -> None:
    """Print one row for each problem, then their mean."""
    columns = list(next(iter(rows.values())))
    print(f"\n{title}")
    header("problem", *columns)
    means = {column: mean(own[column] for own in rows.values()) for column in columns}
    for name, own in [*rows.items(), ("mean", means)]:
        row(name, *(_number(own[column], digits) for column in columns))


def _number(value: float, digits: int) -> str:
    return f"{value:.{digits}f}" if value < 1e6 else f"{value:.0e}"


def main() -> None:
    """Run the chosen learners on the chosen problems."""
    arguments = parser(__doc__)
    arguments.add_argument("targets", type=Path, help="folder holding paper.csv")
    kinds = ["learners", "series", "changes"]
    arguments.add_argument("--tables", nargs="+", choices=kinds, default=kinds)
    arguments.add_argument("--learners", nargs="+", choices=LEARNERS, default=list(LEARNERS))
    arguments.add_argument("--problems", nargs="+", type=int, help="all in the folder by default")
    options = arguments.parse_args()
    with (options.targets / "paper.csv").open(encoding="utf-8", newline="") as file:
        published = {int(line["problem"]): line for line in csv.DictReader(file)}
    numbers = options.problems or [problem.number for problem in problems(options.data)]
    groups = {
        "The paper's problems": [number for number in published if number in numbers],
        "Other problems": [number for number in numbers if number not in published],
    }

    def beside_the_paper(problem: Problem) -> tuple[Scores, Scores]:
        perplexities, errors = scores(problem, {name: LEARNERS[name] for name in options.learners})
        for key, column in _PUBLISHED.items() if problem.number in published else ():
            perplexities[column] = float(published[problem.number][f"{key}_perplexity"])
            errors[column] = float(published[problem.number][f"{key}_wer"])
        return perplexities, errors

    makers: dict[str, Callable[[Problem], tuple[Scores, Scores]]] = {
        "learners": beside_the_paper,
        "series": by_series,
        "changes": lambda problem: scores(problem, _CHANGES),
    }
    for group, members in groups.items():
        for kind in options.tables if members else ():
            rows = {number: makers[kind](Problem(options.data, number)) for number in members}
            perplexities, errors = ({n: own[at] for n, own in rows.items()} for at in (0, 1))
            table(f"{group}, {kind}: perplexity (geometric mean)", perplexities, geometric_mean, 3)
            table(f"{group}, {kind}: word error rate, per cent", errors, statistics.fmean, 2)


if __name__ == "__main__":
    main()
