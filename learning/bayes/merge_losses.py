"""How much likelihood would be lost by merging each pair of states.

The estimate is that of Petrov, Barrett, Thibaux and Klein (2006): merge the pair at one position at
a time, and add up the losses. It is near zero when two states have the same future and, unless
they are factored, when they have the same past. A symbol costs (states) x (states) operations.
"""

import math

import numpy as np

from automata.arrays import Codes, Flags, Floats, Indices
from automata.engine.dense.forward import DenseModel
from automata.engine.dense.single_word import fill_messages
from automata.engine.dense.tables import padded_rows, single_tables, transposed_rows
from automata.engine.simd.jit import inlined, inner, kernel
from automata.engine.simd.vectors import (
    LANES,
    Rows,
    add,
    add_product,
    at_least,
    divide,
    entry,
    filled,
    load,
    maximum,
    minimum,
    store,
    times,
    total,
    where,
)
from learning.bayes.pieces import PieceGroup
from learning.estimation.parameters import Parameters

_LEAST_MASS = 2e-3  # a pair is compared where either state has this share of the forward mass
# Likelihood ratios are clipped, and logged after this many, to keep their products within range.
_LEAST_RATIO, _RATIOS_PER_LOG = 1e-4, 64
_SMALL_PARTNER = 0.05  # of a state's visits
_ALPHA, _BETA, _EMITTED, _AFTER = range(4)  # the rows that describe one position


def merge_losses(groups: list[PieceGroup], counts: Parameters) -> Floats:
    """The loss in nats on these pieces, for each pair of states; they mix as their visits do."""
    parameters, visits = counts.normalised(), counts.visits + 1e-3
    shares, storage = visits[:, None] / np.add.outer(visits, visits), parameters.storage()
    losses, shares = np.zeros_like(shares), padded_rows(shares)
    for resumed, _, sample in groups:
        words, initial = sample.encoded, parameters.initial[int(resumed)]
        words, own = (words.shifted, storage.with_gap()) if words.has_gaps else (words, storage)
        tables = single_tables(initial, own, parameters.final)
        emissions = padded_rows(own.emissions)
        text = words.symbols, words.offsets, sample.finished.copy()
        _add_losses(tables, transposed_rows(tables), *text, emissions, shares, losses)
    return np.asarray(losses + losses.T)


def cheapest_pairs(losses: Floats, visits: Floats) -> list[tuple[int, int]]:
    """Pairs (kept, lost) of states in use that can all be merged at once, the cheapest first."""
    firsts, seconds = np.nonzero(np.triu(np.outer(visits > 0, visits > 0), 1))
    order = np.argsort(losses[firsts, seconds], kind="stable")
    pairs, gone, changed = list[tuple[int, int]](), set[int](), set[int]()
    for pair in zip(firsts[order].tolist(), seconds[order].tolist(), strict=True):
        kept, lost = pair if visits[pair[0]] >= visits[pair[1]] else pair[::-1]
        # A merge makes the losses of both its states stale, unless the lost one was small.
        fresh = kept not in changed or visits[lost] <= _SMALL_PARTNER * visits[kept]
        if fresh and kept not in gone and lost not in changed:
            pairs.append((kept, lost))
            gone.add(lost)
            changed.update(pair)
    return pairs


@kernel
def _add_losses(
    tables: DenseModel,
    transposed: Rows,
    symbols: Codes,
    offsets: Indices,
    finished: Flags,
    emissions: Floats,
    shares: Floats,
    losses: Floats,
) -> None:
    """Add each position's losses, each in the row of the pair's more probable state there."""
    size, width, longest = tables.n_states, shares.shape[1], np.diff(offsets).max()
    forward, backward = np.zeros((longest + 1, width)), np.zeros((longest + 1, width))
    ratios, pending, here = np.ones((size, width)), np.zeros(size), np.zeros((4, width))
    for index in range(len(finished)):
        word = symbols[offsets[index] : offsets[index + 1]]
        fill_messages(tables, transposed, word, finished[index], forward, backward)
        for place in range(len(word) + finished[index]):
            least = 0.0
            for column in range(0, width, LANES):
                alpha, beta = load(forward, place, column), load(backward, place, column)
                emitted, after = beta, filled(1, 0.0)
                # A factored state that is merged forgets what it emitted before it moves on.
                if tables.factored and place < len(word):
                    emitted = load(emissions, word[place], column)
                    after = where(emitted, divide(beta, emitted), 0.0)
                store(alpha, here, _ALPHA, column)
                store(beta, here, _BETA, column)
                store(emitted, here, _EMITTED, column)
                store(after, here, _AFTER, column)
                least += _LEAST_MASS * total(alpha)
            for state in range(size):
                if entry(here, _ALPHA, state) >= least:
                    _multiply(ratios, state, shares, here)
                    pending[state] += 1
                    if pending[state] == _RATIOS_PER_LOG:
                        _take_logs(losses[state], ratios[state])
                        pending[state] = 0
    for state in range(size):
        _take_logs(losses[state], ratios[state])


@inlined
def _multiply(ratios: Floats, state: int, shares: Floats, here: Floats) -> None:
    """Multiply in the likelihood ratio of merging `state` with each less probable one.

    Row `_AFTER` is the backward vector after the emission, where a merge makes the two independent.
    """
    own_alpha, own_beta = entry(here, _ALPHA, state), entry(here, _BETA, state)
    own_emitted, own_after = entry(here, _EMITTED, state), entry(here, _AFTER, state)
    for column in range(0, ratios.shape[1], LANES):
        share, alpha = load(shares, state, column), load(here, _ALPHA, column)
        taken = times(share, add(alpha, own_alpha))
        spread = times(
            add(load(here, _EMITTED, column), -own_emitted),
            add(load(here, _AFTER, column), -own_after),
        )
        ratio = times(times(taken, add(share, -1.0)), spread)
        ratio = add_product(
            ratio, add(taken, -own_alpha), add(times(load(here, _BETA, column), -1.0), own_beta)
        )
        ratio = minimum(maximum(add(ratio, 1.0), _LEAST_RATIO), 1 / _LEAST_RATIO)
        ratio = where(at_least(alpha, own_alpha), 1.0, ratio)
        store(times(load(ratios, state, column), ratio), ratios, state, column)


@inner
def _take_logs(losses: Floats, ratios: Floats) -> None:
    for other in range(len(losses)):
        losses[other] -= math.log(ratios[other])
        ratios[other] = 1
