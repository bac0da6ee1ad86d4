"""CPU time of totals, expectations and stationary distributions on large models of each shape.

Each is the best of a few runs. Name models to run only those.
The figures of two versions are compared as ratios.
"""

import argparse
import time
from collections.abc import Callable
from fractions import Fraction
from functools import partial

import numpy as np
from scipy import sparse

import automata
import learning
from automata import HMM, NONNEGATIVE, PFA, RATIONAL, AutomataError, Process, StoppingHMM
from automata.arrays import Indices
from automata.models.ma import AnyModel

Model = AnyModel


def _walk(sources: Indices, targets: Indices, stop: float) -> Model:
    """Random weights on these arcs; a process if `stop` is zero."""
    size, weights = sources.max() + 1, np.random.default_rng(0).uniform(1, 2, len(sources))
    weights *= (1 - stop) / np.bincount(sources, weights)[sources]
    moves = {"a": sparse.csr_array((weights, (sources, targets)), shape=(size, size))}
    start = np.eye(1, size)[0]
    if not stop:
        return Process(NONNEGATIVE, start, moves)
    return PFA(NONNEGATIVE, start, np.full(size, stop), moves)


def grid(sides: tuple[int, ...], stop: float) -> Model:
    """A walk between neighbours."""
    states = np.arange(np.prod(sides)).reshape(sides)
    low, high = (
        np.concatenate([np.delete(states, end, axis).ravel() for axis in range(len(sides))])
        for end in (-1, 0)
    )
    return _walk(np.append(low, high), np.append(high, low), stop)


def scattered(size: int, stop: float) -> Model:
    """A ring with two random chords a state, which fills in when states are eliminated."""
    states, chords = np.arange(size), np.random.default_rng(0).integers(size, size=2 * size)
    return _walk(np.tile(states, 3), np.append(np.roll(states, 1), chords), stop)


def dense(size: int) -> Model:
    """Two full matrices."""
    moves = np.random.default_rng(0).dirichlet(np.ones(2 * size), size) * 0.99
    matrices = {"a": moves[:, :size], "b": moves[:, size:]}
    return PFA(NONNEGATIVE, np.eye(1, size)[0], np.full(size, 0.01), matrices)


def factored(size: int) -> Model:
    """Fifty labels and a full transition matrix."""
    random = np.random.default_rng(0)
    emissions = dict(enumerate(random.dirichlet(np.ones(50), size).T * 0.99))
    moves = random.dirichlet(np.ones(size), size)
    return StoppingHMM(NONNEGATIVE, np.eye(1, size)[0], moves, emissions, np.full(size, 0.01))


def hidden(size: int) -> Model:
    """The same, without stopping."""
    random = np.random.default_rng(0)
    emissions = dict(enumerate(random.dirichlet(np.ones(50), size).T))
    return HMM(NONNEGATIVE, np.eye(1, size)[0], random.dirichlet(np.ones(size), size), emissions)


def ngram(n_labels: int, *, stopping: bool = True) -> Model:
    """A back-off model of Zipfian words."""
    random = np.random.default_rng(0)
    words = [(random.zipf(1.2, random.geometric(0.05)) % n_labels).tolist() for _ in range(4_000)]
    return learning.NGram(3).fit(learning.Sample(words, finished=stopping)).model


def mixed(n_labels: int) -> Model:
    """What `learn` returns: an n-gram beside a small dense model."""
    large = ngram(n_labels)
    share = 0.9 / len(large.alphabet)
    unigram = PFA(NONNEGATIVE, [1], [0.1], {label: [[share]] for label in large.alphabet})
    return automata.mixture([large, unigram], [0.5, 0.5])


def exact(sides: tuple[int, ...]) -> Model:
    """A walk over the rationals that may stop anywhere."""
    sources, _, targets, _ = grid(sides, 0).operators.arcs()
    degrees = np.bincount(sources).tolist()
    pairs = zip(sources.tolist(), targets.tolist(), strict=True)
    arcs = [(source, "a", target, Fraction(1, degrees[source] + 1)) for source, target in pairs]
    return PFA.from_arcs(RATIONAL, {0: 1}, [Fraction(1, n + 1) for n in degrees], arcs)


def unnormalised(model: Model) -> Model:
    """Twice the series, with states rescaled so that no row sums to one."""
    semiring, random = model.semiring, np.random.default_rng(0)
    scales = [
        semiring.coerce(Fraction(n, 64)) for n in random.integers(32, 128, model.n_states).tolist()
    ]
    return 2 * AnyModel.from_operators(*model.parts.rescaled(np.array(scales, semiring.dtype)))


MODELS: dict[str, Callable[[], Model]] = {
    "small": partial(dense, 20),
    "dense": partial(dense, 500),
    "factored": partial(factored, 500),
    "hmm": partial(hidden, 500),
    "dense-large": partial(dense, 2_000),
    "hmm-large": partial(hidden, 2_000),
    "chain": partial(grid, (200_000,), 1e-3),
    "chain-process": partial(grid, (200_000,), 0),
    "grid": partial(grid, (300, 300), 1e-4),
    "grid-short": partial(grid, (300, 300), 0.1),
    "grid-process": partial(grid, (300, 300), 0),
    "cube": partial(grid, (30, 30, 30), 1e-3),
    "scattered": partial(scattered, 100_000, 0.01),
    "scattered-process": partial(scattered, 100_000, 0),
    "n-gram": partial(ngram, 2_000),
    "n-gram-listed": partial(ngram, 30),
    "n-gram-endless": partial(ngram, 100, stopping=False),
    "mixture": partial(mixed, 2_000),
    "mixture-listed": partial(mixed, 100),
    "exact-chain": partial(exact, (500,)),
    "exact-grid": partial(exact, (20, 20)),
}
CALLS: dict[str, Callable[[Model], object]] = {
    "convergence": lambda model: automata.convergence(model).total,
    "renormalise": lambda model: automata.renormalise(model).final[0],
    "expected_length": automata.expected_length,
}
PROCESS_CALLS: dict[str, Callable[[Model], object]] = {
    "stationary": lambda model: automata.stationary_distribution(model)[0]
}


def main() -> None:
    """Print a line for each model and call, with its answer."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", help=f"any of: {', '.join(MODELS)}")
    names = parser.parse_args().models
    if unknown := [name for name in names if name not in MODELS]:
        parser.error(f"there is no model {unknown[0]!r}")
    automata.expected_length(grid((500,), 0.5))  # loads the compiled code
    for name in names or MODELS:
        model = MODELS[name]()
        for title, call in (PROCESS_CALLS if isinstance(model, Process) else CALLS).items():
            given = unnormalised(model) if title in ("convergence", "renormalise") else model
            times: list[float] = []
            while len(times) < 7 and sum(times) < 1.5:
                start = time.process_time()
                try:
                    answer = f"{np.asarray(call(given), np.float64):.12g}"
                except AutomataError as error:
                    answer = type(error).__name__
                times.append(time.process_time() - start)
            seconds = min(times)
            print(f"{name:18}{model.n_states:8,} {title:16}{seconds:8.4f} s  {answer}", flush=True)


if __name__ == "__main__":
    main()
