"""Gaussian and Poisson hidden Markov models beside hmmlearn and, if it is installed, dynamax.

Each figure is the time of the fastest peer over ours: hmmlearn in either implementation, or dynamax
in float64 once it is compiled. Ours starts from a list of arrays, so it includes checking them; for
EM, that and the fit's other fixed costs are spread over five passes. dynamax starts from its own
array and ends with one, unless `--lists` has it take and give lists, as we do.
"""

import importlib.util
import logging
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from automata import EmissionHMM, Gaussian, Poisson, to_hmmlearn
from automata.arrays import Floats
from benchmarks.common import geometric_mean, header, parser, row, seconds
from benchmarks.peers import Jobs, compiled_jobs
from learning import EM

_PASSES = 5
_LENGTH = 200
_STEPS = {2: 200_000, 4: 200_000, 8: 100_000, 24: 40_000, 100: 10_000}  # by number of states
_OPERATIONS = ("EM", "scoring", "Viterbi")
_KINDS = ("diagonal", "full", "poisson")


def random_model(kind: str, size: int, columns: int = 3) -> EmissionHMM[Any]:
    """A seeded model whose states overlap, and stay put about half of the time."""
    random = np.random.default_rng(0)
    moves = (random.dirichlet(np.ones(size), size) + np.eye(size)) / 2
    means, factors = (
        random.normal(0, 2, (size, columns)),
        random.normal(size=(size, columns, 3 * columns)),
    )
    covariances = factors @ factors.mT / (3 * columns)
    emissions = {
        "diagonal": Gaussian(means=means, variances=covariances.diagonal(0, 1, 2)),
        "full": Gaussian(means=means, covariances=covariances),
        "poisson": Poisson(5 * np.exp(means / 2)),
    }
    return EmissionHMM(np.full(size, 1 / size), moves, emissions[kind])


def hmmlearn_jobs(implementation: str, model: EmissionHMM[Any], words: Sequence[Floats]) -> Jobs:
    """`fit` goes on from the model, for one pass."""
    logging.getLogger("hmmlearn").setLevel(logging.ERROR)
    peer = to_hmmlearn(model).set_params(implementation=implementation, n_iter=1)
    given = np.concatenate(words), list(map(len, words))
    jobs = {"scoring": peer.score, "Viterbi": peer.decode, "EM": peer.fit}
    return {name: partial(job, *given) for name, job in jobs.items()}


def dynamax_jobs(model: EmissionHMM[Any], words: Sequence[Floats], lists: bool = False) -> Jobs:
    """The jobs, already compiled."""
    import jax

    jax.config.update("jax_enable_x64", True)
    from dynamax import hidden_markov_model as classes

    own = model.emissions
    if isinstance(own, Poisson):
        kind, arrays = classes.PoissonHMM, {"emission_rates": own.rates}
    elif own.full:
        kind = classes.GaussianHMM
        arrays = {"emission_means": own.means, "emission_covariances": own.covariances}
    else:
        kind = classes.DiagonalGaussianHMM
        arrays = {"emission_means": own.means, "emission_scale_diags": np.sqrt(own.variances)}
    arrays |= {"initial_probs": model.initial, "transition_matrix": model.transition}
    peer = kind(model.n_states, model.n_columns)
    given = {name: jax.numpy.array(array) for name, array in arrays.items()}
    start, properties = peer.initialize(**given)
    jobs = compiled_jobs(peer, start, properties, jax.numpy.array(np.array(words, np.float64)))
    if isinstance(own, Poisson):
        del jobs["EM"]  # its M-step is many steps of gradient descent
    for job in jobs.values():
        job()

    def listed(job: Callable[[], object]) -> object:
        jax.device_put(np.array(words, np.float64)).block_until_ready()
        return np.asarray(job()).tolist()

    return jobs | {own: partial(listed, jobs[own]) for own in ("scoring", "Viterbi") if lists}


def main() -> None:
    arguments = parser(__doc__, data=False)
    arguments.add_argument("--kinds", nargs="+", choices=_KINDS, default=_KINDS)
    arguments.add_argument("--states", nargs="+", type=int, choices=_STEPS, default=list(_STEPS))
    arguments.add_argument("--columns", type=int, default=3)
    arguments.add_argument("--lists", action="store_true", help="time dynamax's conversions too")
    arguments.add_argument("--cpu", action="store_true", help="measure processor time")
    options = arguments.parse_args()
    clock = time.process_time if options.cpu else time.perf_counter
    timed = partial(seconds, repeats=9, budget=0.15, clock=clock)
    peers: dict[str, Callable[[EmissionHMM[Any], Sequence[Floats]], Jobs]] = {
        f"hmmlearn ({own})": partial(hmmlearn_jobs, own) for own in ("scaling", "log")
    }
    if importlib.util.find_spec("dynamax"):
        peers["dynamax"] = partial(dynamax_jobs, lists=options.lists)
    header("Emission", "States", "Words", *(f"{own} (ns a step, peer)" for own in _OPERATIONS))
    ratios: dict[str, list[float]] = {operation: [] for operation in _OPERATIONS}
    cases = [(kind, size) for kind in options.kinds for size in options.states]
    for (kind, size), long in ((case, long) for case in cases for long in (False, True)):
        model, steps = random_model(kind, size, options.columns), _STEPS[size]
        length = steps if long else _LENGTH
        words = model.sample(steps // length, length=length, seed=1)
        learner = EM(init=model, max_iter=_PASSES, tol=0, smoothing=0)
        ours: dict[str, Callable[[Sequence[Floats]], object]]
        ours = {"EM": learner.fit, "scoring": model.log_prob, "Viterbi": model.viterbi}
        theirs, cells = {name: jobs_of(model, words) for name, jobs_of in peers.items()}, []
        for operation in _OPERATIONS:
            own = timed(partial(ours[operation], words)) / (_PASSES if operation == "EM" else 1)
            best, name = min(
                (timed(jobs[operation]), name) for name, jobs in theirs.items() if operation in jobs
            )
            ratios[operation].append(best / own)
            cells.append(f"{best / own:.1f} ({own / steps * 1e9:,.0f}, {name})")
        row(kind, size, f"{len(words):,}", *cells)
    row("Geometric mean", "", "", *map(geometric_mean, ratios.values()))
    row("Least", "", "", *map(min, ratios.values()))


if __name__ == "__main__":
    main()
