"""Baum-Welch's expected counts: the E-step of every model with dense or factored matrices."""

from typing import NamedTuple

import numpy as np

from automata.arrays import Codes, Flags, Floats, Indices
from automata.engine.backends.sparse import SparseBackend
from automata.engine.corpus.words import Words
from automata.engine.dense.forward import FINAL, INITIAL, OPEN, STOPPED
from automata.engine.dense.passes import count_uses, word_logs
from automata.engine.dense.tables import make_tables, single_tables, transposed_rows
from automata.engine.simd.jit import lean_kernel
from automata.engine.threads import in_order
from automata.semirings.floats import NONNEGATIVE
from automata.storage.base import ArrayStorage


class ExpectedCounts(NamedTuple):
    """How often each parameter is expected to have been used, summed over weighted words."""

    initial: Floats
    final: Floats
    transitions: Floats
    """Laid out as in `ArrayStorage`, as are the emissions."""
    emissions: Floats
    log_probs: Floats
    """For each word. An impossible word has minus infinity and adds nothing to the counts."""


def expected_counts(
    initial: Floats,
    operators: ArrayStorage,
    final: Floats,
    words: Words,
    weights: Floats,
    finished: Flags,
    *,
    single: bool = False,
) -> ExpectedCounts:
    """The expected counts of `words` under a stochastic model, given by its float arrays.

    Nothing follows a word that is not finished: it has no stop, and under a factored model no move
    after its last symbol. Every word of a process is unfinished. A gap counts for each symbol by
    its posterior probability. A model with no probability near zero may ask for `single`
    precision, which takes about half the time.
    """
    if words.has_gaps:
        found = expected_counts(
            initial, operators.with_gap(), final, words.shifted, weights, finished, single=single
        )
        if operators.factored:
            return found._replace(emissions=_shared_out(found.emissions, operators.emissions))
        return found._replace(transitions=_shared_out(found.transitions, operators.transitions))
    if single:
        tables = single_tables(initial, operators, final)
    else:
        tables = make_tables(NONNEGATIVE, initial, operators, final, stochastic=True)
    size, (nodes, places) = tables.n_states, words.trie.ends
    masses = np.zeros((len(nodes), 2))
    unit = _add_masses(places, weights.copy(), finished.copy(), masses)
    readout, sums = count_uses(tables, transposed_rows(tables), words.trie, masses)
    log_probs, unsafe = word_logs(readout, places, finished)
    blocks = sums.matrices.reshape(-1, sums.block_rows, sums.matrices.shape[1])
    moves = np.multiply(blocks[:, :size, :size], operators.transitions, dtype=np.float64)
    vectors, emissions = (
        own[:, :size].astype(np.float64) for own in (sums.vectors, sums.emissions)
    )
    counts = ExpectedCounts(vectors[INITIAL], vectors[FINAL], moves, emissions, log_probs)
    if unit != 1:
        for part in counts[:4]:
            part *= unit
    if len(unsafe):
        in_logs, again = SparseBackend(NONNEGATIVE, initial, operators, final), words.take(unsafe)
        log_probs[unsafe] = _add_in_logs(in_logs, again, weights[unsafe], finished[unsafe], counts)
    return counts


def _shared_out(counts: Floats, probabilities: Floats) -> Floats:
    """Counts under `with_gap`, with the gap's given to each symbol by its share of the sum."""
    totals = probabilities.sum(axis=0)
    return np.asarray(counts[1:] + counts[0] * (probabilities / np.where(totals > 0, totals, 1)))


@lean_kernel
def _add_masses(places: Indices, weights: Floats, finished: Flags, masses: Floats) -> float:
    """Add up the weights in units of the largest, which is returned: huge ones could overflow."""
    unit = 0.0
    for weight in weights:
        unit = max(unit, weight)
    unit = unit or 1.0
    for word in range(len(places)):
        masses[places[word], STOPPED if finished[word] else OPEN] += weights[word] / unit
    return unit


def _add_in_logs(
    backend: SparseBackend, words: Words, weights: Floats, finished: Flags, counts: ExpectedCounts
) -> Floats:
    """Add the counts of words that scaling cannot be trusted with; return their logs."""
    graph = backend.graph
    sources = np.repeat(np.arange(backend.n_states), np.diff(graph.starts))
    log_probs = np.empty(len(words))

    def work(run: slice) -> tuple[Floats, Floats]:
        # A row for each symbol if the graph is factored, then one for starts and one for stops.
        by_state = np.zeros((len(counts.emissions) + 2, backend.n_states))
        by_arc = np.zeros(len(sources))
        for index in range(run.start, run.stop):
            own = np.zeros(len(sources))
            log_probs[index] = _add_word(
                backend, words[index], weights[index], bool(finished[index]), own, by_state
            )
            by_arc += weights[index] * own
        return by_arc, by_state

    for by_arc, by_state in in_order(work, words.runs()):
        counts.transitions[graph.symbols, sources, graph.targets] += by_arc
        counts.emissions[:] += by_state[:-2]
        counts.initial[:] += by_state[-2]
        counts.final[:] += by_state[-1]
    return log_probs


def _add_word(
    backend: SparseBackend,
    word: Codes,
    weight: float,
    finished: bool,
    by_arc: Floats,
    by_state: Floats,
) -> float:
    factored = backend.graph.factored
    log_prob, positions, states, posteriors = backend.smooth(word, finished, by_arc)
    first, last, masses = positions == 0, positions == len(word), weight * posteriors
    if len(word) or finished or not factored:
        by_state[-2, states[first]] += masses[first]
    if finished:
        by_state[-1, states[last]] += masses[last]
    if factored:
        np.add.at(by_state, (word[positions[~last]], states[~last]), masses[~last])
    return log_prob
