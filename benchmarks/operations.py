"""Every call of a stochastic model, on inputs of many shapes, beside plain NumPy.

For each: the time at the usual size; how many times as long ten times the words take; the same for
NumPy to fill as much memory as a large result has, since the system charges for a large block's
pages at every call; the peak memory at the larger size; and the baseline's time over ours, for a
single word and at the usual size.
"""

import tracemalloc
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from automata.algebra.constructions.mixtures import mixture
from automata.alphabet import Label
from automata.models.inference import Stochastic
from automata.models.stochastic import PFA, StoppingHMM
from automata.semirings.floats import NONNEGATIVE
from automata.storage.base import Arcs
from automata.storage.sparse import Sparse
from benchmarks.baselines import Plain
from benchmarks.common import header, parser, row, seconds
from learning.data.sample import Sample
from learning.deterministic.ngram import NGram

_CALLS = ("log_prob", "weights", "surprisal", "next_symbols", "viterbi", "posteriors")
_LONGEST = 25_000
_LARGE_RESULT = 3_000_000  # bytes
_BASELINE_SYMBOLS = 2000  # its time is linear, so it is scaled up from this many


def dense(n_states: int, n_symbols: int, length: float) -> PFA[Any]:
    """A random PFA whose words have this mean length."""
    arcs = np.random.default_rng(0).random((n_symbols, n_states, n_states))
    arcs *= length / (length + 1) / arcs.sum(axis=(0, 2))[:, None]
    start, stop = np.full(n_states, 1 / n_states), np.full(n_states, 1 / (length + 1))
    return PFA(NONNEGATIVE, start, stop, dict(enumerate(arcs)))


def factored(n_states: int, n_symbols: int, length: float) -> PFA[Any]:
    """Likewise, factored."""
    random = np.random.default_rng(0)
    moves = random.dirichlet(np.ones(n_states), n_states + 1)
    emissions = random.dirichlet(np.ones(n_symbols), n_states).T * length / (length + 1)
    stop = np.full(n_states, 1 / (length + 1))
    return StoppingHMM(NONNEGATIVE, moves[0], moves[1:], dict(enumerate(emissions)), stop)


def sparse(n_states: int, n_symbols: int) -> PFA[Any]:
    """A random deterministic PFA, stored as arcs."""
    sources, symbols = np.indices((n_states, n_symbols)).reshape(2, -1)
    targets = np.random.default_rng(0).integers(0, n_states, len(sources))
    arcs = Arcs(sources, symbols, targets, np.full(len(sources), 0.9 / n_symbols))
    operators = Sparse(NONNEGATIVE, n_symbols, n_states, arcs)
    start = 1.0 * (np.arange(n_states) == 0)
    return PFA.from_operators(range(n_symbols), start, operators, np.full(n_states, 0.1))


def shapes() -> Iterator[tuple[str, Stochastic[Any], int]]:
    """A name, a model, and the usual number of words."""
    yield "short words", dense(20, 10, 10), 10_000
    yield "long words", dense(20, 10, 1e7), 4
    yield "large alphabet", factored(50, 5000, 10), 1000
    yield "many states", factored(400, 10, 10), 300
    yield "sparse", sparse(300, 10), 2000
    yield "back-off", NGram(2).fit(dense(5, 100, 10).sample(2000, seed=0)).model, 2000
    yield "mixture", mixture([dense(20, 10, 10), factored(20, 10, 10)] * 3), 2000


def traced_megabytes(job: Callable[[], object]) -> float:
    """The most memory that `job` holds at one time."""
    tracemalloc.start()
    job()
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return peak / 1e6


def memory_growth(result: object) -> float | str:
    """The growth of allocating and filling the bytes of `result`; nothing if they are few."""
    arrays = result if isinstance(result, list) else [result]
    size = sum(own.nbytes for own in arrays if isinstance(own, np.ndarray))
    if size < _LARGE_RESULT:
        return ""
    usual, larger = (seconds(partial(np.ones, times * size, np.uint8)) for times in (1, 10))
    return larger / usual


def time_calls(name: str, model: Stochastic[Any], count: int) -> None:
    """Print the rows of one shape."""
    timed = partial(seconds, budget=0.2)
    many = model.sample(10 * count, seed=1, length=_LONGEST)
    usual, plain = many[:count], Plain(model)
    sample, symbols = Sample(usual, alphabet=model.alphabet), sum(map(len, usual))
    few: list[tuple[Label, ...]] = []
    while sum(map(len, few)) < _BASELINE_SYMBOLS:
        few.append(usual[len(few)][:_BASELINE_SYMBOLS])
    one = [next(word for word in usual if len(word) >= 10)[:10]]
    for call in _CALLS:
        ours, theirs = getattr(model, call), getattr(plain, call)
        result = ours(usual)
        baseline = timed(partial(theirs, few)) * symbols / sum(map(len, few))
        listed = timed(partial(ours, usual))
        # First, since a virtual machine can take several calls to get its pages from the host.
        megabytes = traced_megabytes(partial(ours, many))
        row(
            name,
            call,
            1000 * listed,
            seconds(partial(ours, many), budget=1.0) / listed,
            memory_growth(result),
            megabytes,
            timed(partial(theirs, one), repeats=50) / timed(partial(ours, one), repeats=50),
            baseline / listed,
            baseline / timed(partial(ours, sample)),
        )
    drawn, more = (
        partial(model.sample, size, seed=0, length=_LONGEST) for size in (count, 10 * count)
    )
    row(
        name,
        "sample",
        1000 * timed(drawn),
        timed(more) / timed(drawn),
        "",
        traced_megabytes(more),
        *[""] * 3,
    )


def main() -> None:
    parser(__doc__, data=False).parse_args()
    growth = "Growth at 10x", "Of its memory alone", "MB at 10x"
    header("Shape", "Call", "ms", *growth, "One word", "Lists", "Sample")
    for shape in shapes():
        time_calls(*shape)


if __name__ == "__main__":
    main()
