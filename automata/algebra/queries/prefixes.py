"""The mean, given each of many prefixes, of a value for each pair of model and pattern state.

It is the prefix's weight with those values as final weights, over its probability. So it costs two
forward passes, and holds no vector for a prefix. A gap leaves the pattern's state in doubt, so a
prefix that has one is read by the product automaton.
"""

from collections.abc import Iterable
from functools import cached_property
from typing import cast

import numpy as np

from automata.algebra.constructions.distribution import is_unclipped, with_positive_total
from automata.algebra.queries.arguments import possible_prefixes
from automata.algebra.queries.pairs import Pairs, from_wide
from automata.algebra.queries.patterns import Recogniser
from automata.algebra.queries.products import product_storage
from automata.algebra.queries.unfolding import unfolded
from automata.alphabet import Word
from automata.arrays import Flags, Floats, Indices, Weights, log_of
from automata.engine.backends.choice import backend_for
from automata.engine.corpus.encoding import OnUnknown, encode
from automata.engine.corpus.words import Words
from automata.engine.dense.forward import LOG_TWO, STOPPED
from automata.engine.dense.passes import read_nodes
from automata.engine.dense.tables import make_tables
from automata.engine.sparse.passes import run_table
from automata.models.clipped import Clipped
from automata.models.distribution import Distribution
from automata.models.inference import Stochastic
from automata.models.parts import Parts
from automata.semirings.base import AnyOrdered
from automata.semirings.floats import REAL
from automata.semirings.wide import floats_of
from automata.storage.blocks import side_by_side
from automata.storage.dense import Dense


class Prefixes:
    """Prefixes as a model and a pattern have read them."""

    def __init__(
        self, model: Distribution, pattern: Recogniser, after: Iterable[Word], unknown: OnUnknown
    ) -> None:
        encoded = encode(after, model.alphabet, unknown)
        self.words = words = encoded.words
        whole, self._states = Words(words.symbols.clip(0), words.offsets), None
        if isinstance(model, Clipped) and is_unclipped(model):
            self.pairs = Pairs(with_positive_total(model), pattern, signed=True)
            totals = floats_of(self.pairs.totals(stops=model.stops))
            self._logs = _signed_logs(self.pairs.model._replace(final=totals), words)
        else:
            if isinstance(model, Clipped):
                model, self._states = unfolded(model, whole)
            parts = cast(Stochastic[AnyOrdered], model).working
            self.pairs = Pairs(parts, pattern, everywhere=self._states is not None)
            self._logs = model.backend.log_probs(words, np.zeros(len(words), np.bool_))
        self.possible = possible_prefixes(self._logs, encoded, unknown)
        self._rows = np.zeros(len(words), np.int64)
        self._gapped = words.seen_lengths < words.lengths
        if len(pattern) > 1:
            run_table(pattern.table, pattern.start, whole.symbols, whole.offsets, self._rows)
            self._rows[self._gapped] = -1

    def means(self, values: Weights, chosen: Flags) -> Floats:
        """The mean of `values` for each of the `chosen` prefixes, which are possible."""
        model, indices = self.pairs.model, np.flatnonzero(chosen)
        weights = from_wide(values, model.semiring)
        rows, means = self._rows[chosen], np.empty(len(indices))
        for row in np.unique(rows).tolist():
            own = indices[rows == row]
            if row < 0:
                product, kept = self._product
                found = self._ratios(product._replace(final=weights.ravel()[kept]), own)
            elif (weights[row] == weights[row, 0]).all() and not self.pairs.signed:
                found = model.semiring.to_floats(weights[row, :1])
            else:
                found = self._in_row(weights[row], own)
            means[rows == row] = found
        return means

    def _in_row(self, final: Weights, own: Indices) -> Floats:
        model = self.pairs.model._replace(final=final)
        if self._states is None:
            return self._ratios(model, own)
        means, gapped = final[self._states[own]], self._gapped[own]
        means[gapped] = self._ratios(model, own[gapped])
        return means

    def _ratios(self, model: Parts, own: Indices) -> Floats:
        if not (len(own) and len(model.initial)):
            return np.zeros(len(own))
        words = self.words if len(own) == len(self.words) else self.words.take(own)
        if self.pairs.signed:
            return np.exp(_signed_logs(model, words) - self._logs[own])
        backend = backend_for(cast(AnyOrdered, model.semiring), *model[1:])
        return np.exp(backend.log_probs(words, np.ones(len(own), np.bool_)) - self._logs[own])

    @cached_property
    def _product(self) -> tuple[Parts, Indices]:
        """The product automaton, and the place of each of its states in an array of values."""
        model, pattern = self.pairs.model, self.pairs.pattern
        size, blocks, places = len(model.initial), [], []
        for block, own in self.pairs.split(np.arange(len(pattern) * size).reshape(-1, size)):
            keep = block.reached & np.repeat(~pattern.dead, own.shape[1])
            blocks.append(product_storage(block, keep))
            places.append(own.ravel()[keep])
        rows, states = np.divmod(kept := np.concatenate(places), size)
        initial = np.where(rows == pattern.start, model.initial[states], model.semiring.zeros(()))
        return Parts(model.alphabet, initial, side_by_side(blocks), initial), kept


def _signed_logs(model: Parts, words: Words) -> Floats:
    """The log of each word's weight. One that rounding has made negative counts as zero."""
    gapped, trie = Dense(REAL, model.operators.dense()).with_gap(), words.shifted.trie
    tables = make_tables(REAL, model.initial, gapped, model.final, stochastic=False)
    nodes, places = trie.ends
    readout = read_nodes(tables, trie, nodes)
    logs: Floats = log_of(readout.values[:, STOPPED].clip(0)) + readout.exponents * LOG_TWO
    return logs[places]
