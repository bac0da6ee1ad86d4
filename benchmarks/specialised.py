"""Each specialised recursion beside the more general one that could do its job.

A ratio is the general one's time over the specialised one's. A copy that does not pay is deleted.
"""

from collections.abc import Callable, Iterator
from functools import partial, reduce
from typing import Any

import numpy as np

from automata.engine.backends.dense import DenseBackend
from automata.engine.backends.sparse import SparseBackend
from automata.engine.corpus.words import Words
from automata.engine.dense.passes import read_nodes
from automata.models.inference import Stochastic
from automata.semirings.floats import NONNEGATIVE
from automata.storage.dense import Dense
from benchmarks.common import header, parser, row, seconds
from benchmarks.operations import dense, sparse
from benchmarks.targets import Target
from learning.bayes.gibbs.search import Recipe, search
from learning.bayes.pieces import Pieces
from learning.bayes.work import allowance

_Job = Callable[[], object]


def _backends(model: Stochastic[Any]) -> tuple[DenseBackend, SparseBackend]:
    arrays = Dense(NONNEGATIVE, model.operators.dense())
    return (
        DenseBackend(NONNEGATIVE, model.initial, arrays, model.final),
        SparseBackend(NONNEGATIVE, model.initial, model.operators, model.final),
    )


def _words(count: int, length: int) -> Words:
    symbols = np.random.default_rng(0).integers(10, size=count * length, dtype=np.int32)
    return Words(symbols, np.arange(count + 1) * length)


def _pairs() -> Iterator[tuple[str, str, str, _Job, _Job]]:
    """The job, the specialised code, the general code, and a call of each."""
    many, one, stops = _words(2000, 20), _words(1, 20), np.ones(2000, np.bool_)
    model = dense(24, 10, 20)
    scaled, in_logs = _backends(model)

    def by_storage() -> object:
        steps = (reduce(model.operators.step, many[at], model.initial[None]) for at in range(2000))
        return [row @ model.final for row in steps]

    def by_trie() -> object:
        trie = Words(one.symbols, one.offsets).trie
        return read_nodes(scaled.tables, trie, trie.ends[0])

    scoring = partial(scaled.log_probs, many, stops)
    name = "Scoring, 24 dense states"
    yield name, "dense forward", "`Storage.step`", scoring, by_storage
    yield name, "dense forward", "sparse forward", scoring, partial(in_logs.log_probs, many, stops)
    alone = partial(scaled.log_probs, one, stops[:1])
    yield "Scoring one word", "dense steps with no trie", "the trie", alone, by_trie
    for name, call in (("Posteriors", "posteriors"), ("Viterbi", "viterbi")):
        ours, general = (partial(getattr(own, call), many, stops) for own in (scaled, in_logs))
        yield f"{name}, 24 dense states", "dense", "sparse", ours, general
    general, ours = (partial(own.log_probs, many, stops) for own in _backends(sparse(300, 10)))
    yield "Scoring, 300 sparse states", "sparse forward", "dense forward", ours, general
    yield "A Gibbs sweep", "pruned filter and sampling", "dense forward-backward", *_sweeps()


def _sweeps() -> tuple[_Job, _Job]:
    """A sweep of a chain, and the engine's passes over its words, with parameters held fixed."""
    sample, random = Target("sparse PFA", 0, 5000).train, np.random.default_rng(0)
    pieces = Pieces(sample, random)
    chain = search(pieces, Recipe("splitting", False, 128), allowance(pieces, 0.2), random)
    model = chain.counts.current().normalised().model(sample.alphabet)
    forward = partial(_backends(model)[0].posteriors, sample.encoded, sample.finished.copy())
    return partial(chain.run, pieces.n_tokens), forward


def main() -> None:
    parser(__doc__, data=False).parse_args()
    header("Job", "Specialised", "General", "Ratio")
    for *names, ours, general in _pairs():
        ours(), general()
        row(*names, seconds(general, repeats=20) / seconds(ours, repeats=20))


if __name__ == "__main__":
    main()
