"""Which box of a process map each event belongs in.

A box is a state on the cases' best paths, if those can be named. A learnt model has too many, so
there a box is a label, and a label gets several boxes only where the model's states show that it
comes at different stages. Costs one Viterbi pass.
"""

from typing import Any, NamedTuple

import numpy as np

from automata.arrays import Flags, Floats, Indices, ranges
from automata.engine.corpus.encoding import Corpus, encode
from automata.engine.corpus.words import Words
from automata.models.inference import Stochastic

_FEW_STATES = 8
_MOST_STATES = 30  # between the two, most events must be their state's commonest
_LEAST_PURITY = 0.9
_MOST_KINDS = 30  # of states, and of neighbours, that are told apart for one label
_LEAST_GAIN = 0.015  # nats for each event of the log, for a label to get another box


class Decoded(NamedTuple):
    """A state for each symbol of the cases, or -1 in those that are not `possible`."""

    states: Indices
    possible: Flags


def decoded(model: Stochastic[Any], cases: Corpus, *, whole: bool) -> Decoded:
    """The state that each event enters or, in a factored model, that emits it.

    The components of an average number their states apart, so unless `whole` one is used for all.
    """
    from automata.engine.backends.choice import backend_for

    encoded = encode(cases, model.alphabet, "zero")
    words, blocks = encoded.words, model.operators.blocks()
    if whole:
        backend, first = model.backend, 0
    else:
        weights = [model.semiring.to_floats(model.initial[span]).sum() for _, span in blocks]
        # An n-gram's states say less than hidden ones.
        hidden = [part.as_arrays() is not None for part, _ in blocks]
        part, span = blocks[np.lexsort((weights, np.multiply(weights, hidden)))[-1]]
        backend = backend_for(model.semiring, model.initial[span], part, model.final[span])
        first = span.start
    logs, paths = backend.viterbi(words, encoded.finished & model.stops)
    possible = logs > -np.inf
    possible[encoded.with_unknown] = False
    emits = np.concatenate([np.full(part.n_states, part.factored) for part, _ in blocks])
    places = ranges(words.start_positions, words.lengths)
    states = paths[places + ~emits[paths[places] + first]].astype(np.int64)
    return Decoded(np.where(np.repeat(possible, words.lengths), states, -1), possible)


def can_be_named(words: Words, states: Indices, weights: Floats) -> bool:
    """Whether the states are few, or not many and each entered mostly by one label."""
    used, rows = np.unique(states, return_inverse=True)
    if not _FEW_STATES < len(used) <= _MOST_STATES:
        return len(used) <= _FEW_STATES
    symbols = words.shifted.symbols
    counts = np.zeros((len(used), symbols.max() + 1))
    np.add.at(counts, (rows, symbols), np.repeat(weights, words.lengths))
    return bool(counts.max(axis=1).sum() >= _LEAST_PURITY * counts.sum())


def split_labels(words: Words, states: Indices, weights: Floats) -> Indices:
    """A box for each symbol of `words`, given its state. `weights` are those of the words."""
    symbols: Indices = words.shifted.symbols.astype(np.int64)
    before: Indices = np.delete(np.insert(symbols, words.offsets[:-1], -1), words.end_positions)
    after: Indices = np.delete(np.insert(symbols, words.offsets[1:], -1), words.start_positions)
    weights, boxes = np.repeat(weights, words.lengths), symbols * (_MOST_KINDS + 1)
    least = _LEAST_GAIN * weights.sum()
    # No split gains more than log 31 nats for each event of its label.
    for label in np.flatnonzero(4 * np.bincount(symbols, weights) > least).tolist():
        own = np.flatnonzero(symbols == label)
        rows = _ranks(states[own], weights[own])
        tables: Floats = np.zeros((2, rows.max() + 1, _MOST_KINDS + 1))
        for side, neighbours in enumerate((before, after)):
            np.add.at(tables[side], (rows, _ranks(neighbours[own], weights[own])), weights[own])
        boxes[own] += _clusters(tables, least)[rows]
    return boxes


def _ranks(values: Indices, weights: Floats) -> Indices:
    """Number the values from the commonest on; the rare ones share the last number."""
    _, places = np.unique(values, return_inverse=True)
    order = np.argsort(-np.bincount(places, weights), kind="stable")
    return np.minimum(np.argsort(order), _MOST_KINDS)[places]


def _clusters(tables: Floats, least: float) -> Indices:
    """Agglomerative clustering of states, by counts of the labels before and after them.

    A best path looks ahead, so states that differ only in what follows are no stages of a process.
    Two clusters stay apart only if joining them would lose over `least` nats in both tables.
    """
    from scipy.special import xlogy

    def entropy(rows: Floats) -> Floats:
        totals = rows.sum(axis=-1)
        return np.asarray(xlogy(totals, totals) - xlogy(rows, rows).sum(axis=-1))

    leaders = np.arange(tables.shape[1])
    while len(live := np.unique(leaders)) > 1:
        first, second = (live[own] for own in np.triu_indices(len(live), 1))
        alone = entropy(tables)
        losses = entropy(tables[:, first] + tables[:, second]) - alone[:, first] - alone[:, second]
        allowed = np.flatnonzero(losses.min(axis=0) <= least)
        if not len(allowed):
            break
        best = allowed[losses.sum(axis=0)[allowed].argmin()]
        tables[:, first[best]] += tables[:, second[best]]
        leaders[leaders == second[best]] = first[best]
    return leaders
