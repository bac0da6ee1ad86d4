"""The weights of words under a model over a float semiring, stochastic or not."""

import math
import operator
from collections.abc import Callable
from functools import cached_property, reduce

import numpy as np

from automata.alphabet import GAP
from automata.arrays import Codes, Floats, Indices, log_of
from automata.engine.backends.sparse import weigh
from automata.engine.corpus.words import Words
from automata.engine.dense.forward import STOPPED, DenseModel
from automata.engine.dense.passes import read_nodes, word_logs
from automata.engine.dense.single_word import read_word
from automata.engine.dense.tables import make_tables
from automata.engine.sparse.graph import LOG_BEST, LOG_SUM, PLAIN_BEST, PLAIN_SUM, Graph, make_graph
from automata.semirings.base import Ordered
from automata.semirings.wide import WIDE, floats_of, wide
from automata.storage.base import Storage
from automata.storage.sparse import Sparse

_Conversion = Callable[[Floats], Floats]

# For each pair of operations: how the graph combines paths, and the way into its numbers and out.
_MODES: dict[tuple[np.ufunc, np.ufunc], tuple[int, _Conversion, _Conversion]] = {
    (np.add, np.multiply): (PLAIN_SUM, np.asarray, np.asarray),
    (np.logaddexp, np.add): (LOG_SUM, np.asarray, np.asarray),
    (np.maximum, np.add): (LOG_BEST, np.asarray, np.asarray),
    (np.minimum, np.add): (LOG_BEST, np.negative, lambda logs: 0.0 - logs),
    (np.maximum, np.multiply): (PLAIN_BEST, np.asarray, np.asarray),
}
_IN_LOGS = {PLAIN_SUM: LOG_SUM, PLAIN_BEST: LOG_BEST}
_LARGEST_LOG = 600  # a weight must fit in a float for a scaled pass
_UNWANTED = np.zeros(0)
_ONE_FINISHED = np.ones(1, np.bool_)


def weigher_for(initial: Floats, operators: Storage, final: Floats) -> "FloatWeigher | None":
    """None if the semiring's operations are not among those that kernels know."""
    known = (operators.semiring.plus, operators.semiring.times) in _MODES
    return FloatWeigher(initial, operators, final) if known else None


class FloatWeigher:
    """Uses the scaled pass where that is possible and safe, and the graph elsewhere."""

    def __init__(self, initial: Floats, operators: Storage, final: Floats) -> None:
        self.initial = initial
        self.operators = operators
        self.final = final
        self.semiring = operators.semiring
        self.mode, self.inward, self.outward = _MODES[self.semiring.plus, self.semiring.times]

    def weight(self, words: Words) -> float:
        """The weight of the only word, at a fraction of the fixed cost of `weights`."""
        if self._parts:
            add = operator.add if self.mode == PLAIN_SUM else self.semiring.add
            return float(reduce(add, [part.weight(words) for part in self._parts]))
        if words.has_gaps and self._gapped:
            return self._gapped.weight(words.shifted)
        if self._tables is not None:
            logs = np.empty(1) if self.mode == LOG_SUM else _UNWANTED
            weight = read_word(self._tables, words.symbols, logs, _UNWANTED)
            if not math.isnan(weight):
                return float(logs[0]) if len(logs) else weight
        weight = float(self.outward(weigh(self._graph, self.mode, words, _ONE_FINISHED))[0])
        if not weight and len(words.symbols) > self._safe_length:
            return float(self._on_graph(words)[0])
        return weight

    def weights(self, words: Words) -> Floats:
        """The weight of each word."""
        if self._parts:
            return reduce(self.semiring.plus, (part.weights(words) for part in self._parts))
        if words.has_gaps and self._gapped:
            return self._gapped.weights(words.shifted)
        if self._tables is None:
            return self._on_graph(words)
        nodes, places = words.trie.ends
        readout = read_nodes(self._tables, words.trie, nodes)
        if self.mode == LOG_SUM:
            weights, _ = word_logs(readout, places, np.ones(len(words), np.bool_))
        else:
            exponents = readout.exponents.astype(np.int64)
            weights = np.ldexp(readout.values[:, STOPPED], exponents)[places]
        unsafe: Indices = np.flatnonzero(~readout.trusted[places, STOPPED])
        if len(unsafe):
            weights[unsafe] = self._on_graph(words.take(unsafe))
        return weights

    def _on_graph(self, words: Words) -> Floats:
        finished = np.ones(len(words), np.bool_)
        weights = weigh(self._graph, self.mode, words, finished)
        if self.mode in _IN_LOGS:  # perhaps only a value on the way left the range of floats
            vanished = (weights == 0) & (np.diff(words.offsets) > self._safe_length)
            if len(lost := np.flatnonzero(vanished | ~np.isfinite(weights))):
                logs = weigh(self._logs, _IN_LOGS[self.mode], words.take(lost), finished[lost])
                with np.errstate(over="ignore"):
                    weights[lost] = np.exp(logs)
                if self._signed:  # those were the sums of the moduli, so only a zero stands
                    for place in lost[weights[lost] > 0]:
                        weights[place] = self._in_wide_floats(words[place])
        return self.outward(weights)

    def _in_wide_floats(self, word: Codes) -> float:
        row = wide(self.initial)[None]
        for symbol in word.tolist():
            row = self._wide.inflow(row[0])[None] if symbol == GAP else self._wide.step(row, symbol)
        terms = WIDE.times(row[0], wide(self.final))
        return float(floats_of(WIDE.sum_by(terms, np.zeros(len(terms), np.int64), 1))[0])

    @cached_property
    def _wide(self) -> Storage:
        operators, arcs = self.operators, self.operators.arcs()
        arcs = arcs._replace(weights=wide(arcs.weights))
        return Sparse(WIDE, operators.n_symbols, operators.n_states, arcs)

    @cached_property
    def _signed(self) -> bool:
        return any((own < 0).any() for own in self._stored())

    @cached_property
    def _safe_length(self) -> float:
        """Up to this length no path underflows and then grows again."""
        stored = np.abs(np.concatenate([own.ravel() for own in self._stored()]))
        if self.mode not in _IN_LOGS or stored.max(initial=0) <= 1:
            return math.inf
        factors = _LARGEST_LOG / -math.log(stored.min(where=stored > 0, initial=0.999))
        return factors / 2 - 1  # a step may take two factors

    @cached_property
    def _logs(self) -> Graph:
        """The graph of a plain mode, in the logs of the moduli."""
        model = self.initial, self.operators, self.final
        return make_graph(*model, lambda own: log_of(np.abs(own)), _IN_LOGS[self.mode])

    def _stored(self) -> list[Floats]:
        return [self.initial, self.final, *self.operators.stored()]

    @cached_property
    def _graph(self) -> Graph:
        return make_graph(self.initial, self.operators, self.final, self.inward, self.mode)

    @cached_property
    def _gapped(self) -> "FloatWeigher | None":
        """What reads `Words.shifted`; None for lists of arcs, whose graph sums gaps out itself."""
        if not (arrays := self.operators.as_arrays()):
            return None
        with np.errstate(over="ignore", invalid="ignore"):
            return FloatWeigher(self.initial, arrays.with_gap(), self.final)

    @cached_property
    def _parts(self) -> list["FloatWeigher"]:
        blocks = self.operators.blocks() if self.operators.block_diagonal else []
        return [FloatWeigher(self.initial[span], part, self.final[span]) for part, span in blocks]

    @cached_property
    def _tables(self) -> DenseModel | None:
        semiring, arrays = self.semiring, self.operators.as_arrays()
        if not (arrays and isinstance(semiring, Ordered)):
            return None
        stored = self.initial, self.final, *arrays.stored()
        if self.mode == LOG_SUM and any((part > _LARGEST_LOG).any() for part in stored):
            return None
        return make_tables(semiring, self.initial, arrays, self.final, stochastic=False)
