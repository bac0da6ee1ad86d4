"""How often the summary's 95% intervals hold the true parameters, by simulation."""

import time
from typing import Any

import numpy as np

from automata.algebra.constructions.mixtures import mixture
from automata.models.emissions.discrete import Poisson
from automata.models.emissions.gaussian import Gaussian
from automata.models.emissions.hmm import EmissionHMM
from automata.models.stochastic import HMM
from automata.semirings.floats import NONNEGATIVE
from benchmarks.common import header, parser, row
from learning.em.batch import EM
from learning.em.families.mixtures import MixtureOf
from learning.em.families.rows.hmms import HMMOf
from learning.summary.grids import Tabled, aligned, grids_of

_START, _MOVES = [0.6, 0.4], [[0.9, 0.1], [0.2, 0.8]]


def covered(
    truth: Tabled, learner: EM[Any], words: list[Any], refits: int, seed: int
) -> list[bool]:
    """For each parameter with an interval, whether it holds the truth."""
    fit = learner.fit(words)
    wanted = np.concatenate(
        [own.ravel() for own in aligned(grids_of(fit.model), [grids_of(truth)])]
    )
    found = fit.summary(words, bootstrap=refits, seed=seed).parameters()
    return [
        own.low <= value <= own.high
        for own, value in zip(found, wanted, strict=True)
        if own.low is not None and own.high is not None
    ]


def main() -> None:
    arguments = parser(__doc__, data=False)
    arguments.add_argument("--trials", type=int, default=40)
    arguments.add_argument("--refits", type=int, default=39)
    options = arguments.parse_args()
    one, other = (
        HMM(NONNEGATIVE, _START, _MOVES, dict(zip("abc", own, strict=True)))
        for own in ([[0.7, 0.1], [0.2, 0.2], [0.1, 0.7]], [[0.1, 0.5], [0.85, 0.3], [0.05, 0.2]])
    )
    normal = EmissionHMM(_START, _MOVES, Gaussian(means=[0, 2], variances=[1, 2]))
    counts = EmissionHMM(_START, _MOVES, Poisson(rates=[1, 4]))
    cases: list[tuple[str, Any, Any, int, int]] = [
        ("Labels", one, HMM, 100, 30),
        ("Labels", one, HMM, 1, 3000),
        ("Mixture of two", mixture([one, other], [0.6, 0.4]), MixtureOf(HMM, 2), 150, 50),
        ("Gaussian", normal, HMMOf(Gaussian()), 100, 30),
        ("Gaussian", normal, HMMOf(Gaussian()), 1, 3000),
        ("Poisson", counts, HMMOf(Poisson()), 5, 400),
    ]
    header("Model", "Words", "Steps each", "Intervals", "Hold the truth", "CPU ms a refit")
    for name, truth, family, count, length in cases:
        start, hits = time.process_time(), []
        for seed in range(options.trials):
            words = truth.sample(count, length=length, seed=seed)
            hits += covered(truth, EM(2, family=family, restarts=2), words, options.refits, seed)
        each = 1000 * (time.process_time() - start) / options.trials / options.refits
        row(name, count, length, len(hits), f"{np.mean(hits):.1%}", each)


if __name__ == "__main__":
    main()
