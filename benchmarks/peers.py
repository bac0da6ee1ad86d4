"""Other libraries' hidden Markov models, behind one interface. All work in float64."""

import importlib.util
import logging
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from automata.arrays import Indices
from automata.models.stochastic import HMM
from automata.semirings.floats import NONNEGATIVE, NonNegative

Jobs: TypeAlias = dict[str, Callable[[], object]]
"""By operation, a call that does it once; "EM" is one pass."""


def random_hmm(n_states: int, n_symbols: int) -> HMM[NonNegative]:
    """A seeded model with no zero."""
    random = np.random.default_rng(0)
    moves = random.dirichlet(np.ones(n_states), n_states + 1)
    emissions = random.dirichlet(np.ones(n_symbols), n_states)
    return HMM(NONNEGATIVE, moves[0], moves[1:], dict(enumerate(emissions.T)))


def hmmlearn_jobs(model: HMM[NonNegative], words: Sequence[Indices]) -> Jobs:
    """hmmlearn at its fastest, with scaling. It cannot take empty words, so it is spared them."""
    from hmmlearn.hmm import CategoricalHMM

    logging.getLogger("hmmlearn").setLevel(logging.ERROR)
    peer = CategoricalHMM(
        model.n_states,
        n_features=len(model.alphabet),
        implementation="scaling",
        init_params="",
        n_iter=1,
    )
    peer.startprob_, peer.transmat_ = model.initial.copy(), model.transition.copy()
    peer.emissionprob_ = model.operators.emissions.T.copy()
    joined, lengths = np.concatenate(words)[:, None], [len(word) for word in words if len(word)]
    return {
        "scoring": lambda: peer.score(joined, lengths),
        "Viterbi": lambda: peer.decode(joined, lengths),
        "posterior": lambda: peer.predict_proba(joined, lengths),
        "sampling": lambda: [peer.sample(length, random_state=0) for length in lengths],
        "EM": lambda: peer.fit(joined, lengths),
    }


def pomegranate_jobs(model: HMM[NonNegative], words: Sequence[Indices]) -> Jobs:
    """pomegranate on words of one length."""
    import torch
    from pomegranate.distributions import Categorical
    from pomegranate.hmm import DenseHMM

    torch.set_default_dtype(torch.float64)
    peer = DenseHMM(
        [Categorical(torch.tensor(row[None])) for row in model.operators.emissions.T],
        edges=torch.tensor(model.transition),
        starts=torch.tensor(model.initial),
        max_iter=1,
    )
    batch = torch.tensor(np.array(words))[:, :, None]

    def one_pass() -> None:
        peer.summarize(batch)
        peer.from_summaries()

    return {
        "scoring": lambda: peer.log_probability(batch),
        "Viterbi": lambda: peer.viterbi(batch),
        "EM": one_pass,
    }


def dynamax_jobs(model: HMM[NonNegative], words: Sequence[Indices]) -> Jobs:
    """dynamax on words of one length. The first call of each job compiles it."""
    import jax

    jax.config.update("jax_enable_x64", True)
    from dynamax.hidden_markov_model import CategoricalHMM

    peer = CategoricalHMM(model.n_states, 1, len(model.alphabet))
    parameters, properties = peer.initialize(
        initial_probs=jax.numpy.array(model.initial),
        transition_matrix=jax.numpy.array(model.transition),
        emission_probs=jax.numpy.array(model.operators.emissions.T[:, None, :]),
    )
    return compiled_jobs(peer, parameters, properties, jax.numpy.array(np.array(words)[:, :, None]))


def compiled_jobs(peer: Any, parameters: object, properties: object, batch: object) -> Jobs:  # noqa: ANN401
    """The jobs of any hidden Markov model of dynamax's, which ships no types."""
    import jax

    state = peer.initialize_m_step_state(parameters, properties)

    def one_pass(given: object, data: object) -> object:
        statistics, _ = jax.vmap(lambda word: peer.e_step(given, word, None))(data)
        return peer.m_step(given, properties, statistics, state)[0]

    def job(function: Callable[[object, object], object]) -> Callable[[], object]:
        compiled = jax.jit(function)
        return lambda: jax.block_until_ready(compiled(parameters, batch))

    return {
        "scoring": job(jax.vmap(peer.marginal_log_prob, in_axes=(None, 0))),
        "Viterbi": job(jax.vmap(peer.most_likely_states, in_axes=(None, 0))),
        "EM": job(one_pass),
    }


def installed() -> dict[str, Callable[[HMM[NonNegative], Sequence[Indices]], Jobs]]:
    """The peers that can be imported."""
    peers = {"hmmlearn": hmmlearn_jobs, "pomegranate": pomegranate_jobs, "dynamax": dynamax_jobs}
    return {name: jobs for name, jobs in peers.items() if importlib.util.find_spec(name)}
