"""The share of seeds that reach the best known optimum of HMMs over real numbers and counts."""

import logging
import time
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike

from automata.arrays import Floats
from automata.formats.hmmlearn import from_hmmlearn
from automata.models.emissions.discrete import Poisson
from automata.models.emissions.gaussian import Gaussian
from automata.models.emissions.hmm import EmissionHMM
from automata.models.emissions.series import Series
from benchmarks.common import header, parser, row
from learning.em.batch import EM
from learning.em.families.rows.hmms import HMMOf, unlearnt
from learning.em.hooks import Arrays, Estimate

_NATS = 3.0  # a fit within so many of the best has reached it


class KMeansOnly(HMMOf[Any]):
    def second_start(self, data: Series, n_states: int, random: np.random.Generator) -> None:
        return None


class KernelOnly(HMMOf[Any]):
    def initialise(self, data: Series, n_states: int, random: np.random.Generator) -> Arrays:
        return cast(Estimate, self.second_start(data, n_states, random)).parameters


def sticky(size: int, stay: float) -> Floats:
    return stay * np.eye(size) + (1 - stay) / size


def problems(seed: int) -> Iterator[tuple[str, Floats, Any]]:
    """Each one's name, transitions and emissions."""
    random = np.random.default_rng(seed)

    def normal(means: ArrayLike, variances: ArrayLike = 1.0) -> Gaussian:
        table = np.column_stack([means]).astype(float)
        return Gaussian(means=table, variances=np.reshape(variances, (-1, 1)) + 0 * table)

    def sparse(size: int) -> Floats:
        return 0.98 * random.dirichlet(np.full(size, 2 / size), size) + 0.02 / size

    rare = sticky(5, 0.9)
    rare[:3, 3:] /= 25
    cycle = 0.9 * np.roll(np.eye(6), 1, axis=1) + 0.1 / 6
    few = np.hstack([random.normal(0, 1.5, (5, 3)), np.zeros((5, 27))])
    yield "Well separated, 12 states", sticky(12, 0.8), normal(random.normal(0, 8, (12, 2)))
    yield "Overlapping, sticky, 6", sticky(6, 0.95), normal(random.normal(0, 1, (6, 2)))
    yield "Overlapping, fast, 8", sparse(8), normal(random.normal(0, 1.5, (8, 2)))
    yield "Only dynamics differ, 6", cycle, normal([0, 0, 4, 4, 0, 4])
    yield "Only variances differ, 4", sticky(4, 0.97), normal([0] * 4, [1, 4, 16, 64])
    yield (
        "Two rare states, 5",
        rare / rare.sum(1, keepdims=True),
        normal([0, 4, 8, 2, 12], [1, 1, 1, 0.05, 1]),
    )
    yield "3 of 30 columns differ, 5", sticky(5, 0.8), normal(few)
    yield "30 columns, 10", sparse(10), normal(random.normal(0, 0.4, (10, 30)))
    yield "Counts, 5", sticky(5, 0.9), Poisson(rates=[0.3, 2, 5, 10, 30])
    yield "Counts in 6 columns, 8", sparse(8), Poisson(rates=random.gamma(1, 1.5, (8, 6)))
    yield "Overlapping, 20", (sparse(20) + np.eye(20)) / 2, normal(random.normal(0, 2, (20, 3)))
    shapes = random.normal(0, 1, (6, 4, 4))
    full = Gaussian(
        "full", means=random.normal(0, 0.5, (6, 4)), covariances=shapes @ shapes.mT + np.eye(4) / 2
    )
    yield "Full covariances, 6", sticky(6, 0.6), full


def hmmlearn_fit(words: list[Floats], truth: EmissionHMM[Any], seed: int) -> EmissionHMM[Any]:
    """One run of hmmlearn from its own start, until it converges."""
    from hmmlearn import hmm

    own = truth.emissions
    settings = {"n_iter": 200, "random_state": seed, "implementation": "scaling"}
    peer = (
        hmm.GaussianHMM(truth.n_states, "full" if own.full else "diag", **settings)
        if isinstance(own, Gaussian)
        else hmm.PoissonHMM(truth.n_states, **settings)
    )
    peer.fit(np.concatenate(words), list(map(len, words)))
    return cast(EmissionHMM[Any], from_hmmlearn(peer))


def learners(
    words: list[Floats], truth: EmissionHMM[Any]
) -> dict[str, Callable[[int], EmissionHMM[Any]]]:
    """Each fits `words`, given a seed. They know only the size and the kind of `truth`."""
    size, emission = truth.n_states, unlearnt(truth.emissions)

    def fit(kind: type[HMMOf[Any]], restarts: int, seed: int) -> EmissionHMM[Any]:
        return EM(size, family=kind(emission), restarts=restarts, seed=seed).fit(words).model

    return {
        "hmmlearn": partial(hmmlearn_fit, words, truth),
        "One k-means start": partial(fit, KMeansOnly, 1),
        "One kernel start": partial(fit, KernelOnly, 1),
        "Search, k-means only": partial(fit, KMeansOnly, 4),
        "Default": partial(fit, HMMOf, 4),
    }


def main() -> None:
    arguments = parser(__doc__, data=False)
    arguments.add_argument("--seeds", type=int, default=3)
    arguments.add_argument("--problems", type=int, default=0, help="the seed of the problems")
    arguments.add_argument("--words", type=int, default=50, help="that share 10,000 steps")
    arguments.add_argument("--skip", nargs="*", default=(), help="columns to leave out")
    options = arguments.parse_args()
    logging.getLogger("hmmlearn").setLevel(logging.ERROR)
    reached, spent = Counter[str](), dict[str, float]()
    for count, (name, moves, emissions) in enumerate(problems(options.problems), 1):
        truth = EmissionHMM(np.full(len(moves), 1 / len(moves)), moves, emissions)
        words = truth.sample(options.words, length=10_000 // options.words, seed=1)
        best, scores = EM(init=truth).fit(words).model.log_prob(words).sum(), {}
        for column, fit in learners(words, truth).items():
            if column not in options.skip:
                start = time.process_time()
                scores[column] = [fit(seed).log_prob(words).sum() for seed in range(options.seeds)]
                spent[column] = spent.get(column, 0) + time.process_time() - start
        best = max(best, *map(max, scores.values()))
        hits = {key: sum(own >= best - _NATS for own in found) for key, found in scores.items()}
        if count == 1:
            header("Problem, states", *hits)
        row(name, *(f"{own}/{options.seeds}" for own in hits.values()))
        reached.update(hits)
    fits = count * options.seeds
    row("All", *(f"{reached[column] / fits:.0%}" for column in spent))
    row("CPU seconds a fit", *(own / fits for own in spent.values()))


if __name__ == "__main__":
    main()
