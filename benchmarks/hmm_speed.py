"""Hidden Markov models beside every installed peer, on random words that share nothing.

Each figure is the peer's time over ours. Ours starts from a NumPy array, so it includes encoding
the words and building their trie; for EM, that is spread over five passes.
"""

from functools import partial

import numpy as np

from automata.arrays import Indices
from automata.models.stochastic import HMM
from automata.semirings.floats import NonNegative
from benchmarks.common import header, parser, row, seconds
from benchmarks.peers import Jobs, installed, random_hmm
from learning.em.batch import EM

_SYMBOLS = 30
_PASSES = 5
_OPERATIONS = ("EM", "scoring", "Viterbi", "posterior", "sampling")
# States, words and their length. Larger models get fewer words, to keep the peers' time in bounds.
_CASES = [
    (24, 2000, 200),
    (24, 1, 400_000),
    (24, 1, 20),
    (2, 2000, 200),
    (2, 1, 400_000),
    (8, 2000, 200),
    (100, 200, 200),
    (500, 64, 50),
]
_MOST_SAMPLED = 20_000  # symbols; the peers draw them one by one, so their time is scaled up


def our_jobs(model: HMM[NonNegative], words: Indices) -> Jobs:
    """The same jobs as the peers', except that "EM" is `_PASSES` passes."""
    learner = EM(init=model, max_iter=_PASSES, tol=0, smoothing=0)
    return {
        "scoring": partial(model.log_prob, words),
        "Viterbi": partial(model.viterbi, words),
        "posterior": partial(model.posteriors, words),
        "sampling": partial(model.sample, len(words), length=words.shape[1], seed=0),
        "EM": partial(learner.fit, words),
    }


def main() -> None:
    arguments = parser(__doc__, data=False)
    arguments.add_argument("--peers", nargs="+", choices=installed(), default=list(installed()))
    peers = {name: installed()[name] for name in arguments.parse_args().peers}
    header("States", "Words", "Length", "Peer", *_OPERATIONS)
    for n_states, count, length in _CASES:
        model = random_hmm(n_states, _SYMBOLS)
        words = np.random.default_rng(1).integers(0, _SYMBOLS, (count, length))
        ours = {}
        for operation, job in our_jobs(model, words).items():
            ours[operation] = seconds(job, budget=0.5) / (_PASSES if operation == "EM" else 1)
        for name, jobs_of in peers.items():
            if name == "pomegranate" and length > 1000:
                continue  # it steps through a sequence in Python, which takes minutes
            times = {}
            for operation, job in jobs_of(model, list(words)).items():
                share = 1.0
                if operation == "sampling":
                    few = words[: max(1, _MOST_SAMPLED // length), :_MOST_SAMPLED]
                    job, share = jobs_of(model, list(few))[operation], few.size / words.size
                times[operation] = seconds(job, budget=0.5) / share
            ratios = (times[key] / ours[key] if key in times else "" for key in _OPERATIONS)
            row(n_states, f"{count:,}", f"{length:,}", name, *ratios)


if __name__ == "__main__":
    main()
