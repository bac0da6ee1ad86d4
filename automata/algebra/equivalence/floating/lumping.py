"""Merge the states of a floating-point automaton whose futures, or pasts, are proportional.

This is weighted bisimulation (Buchholz 2008) after weight pushing (Mohri 2009). Weights are held as
logs and compared one by one, so a tiny one counts as much as any other. A pass moves each weight by
at most a given share of itself. It costs a sort of the arcs for each round of refinement.
"""

from typing import NamedTuple

import numpy as np

from automata.arrays import Flags, Floats, Indices, Weights, splitmix
from automata.graphs.reachability import distances_to, reachable
from automata.models.parts import Parts
from automata.semirings.floats import EPSILON, REAL
from automata.storage.base import Arcs, Storage
from automata.storage.sparse import joined, packed

SOURCE, SINK = 0, 1
MAX_LISTED_ARCS = 10_000_000
_LOCAL_ROUNDS = 6  # later rounds of refinement also split classes by distances


class LogGraph(NamedTuple):
    """An automaton whose initial and final weights are arcs from `SOURCE` and to `SINK`.

    Symbols past the alphabet's read nothing. `precision` is the relative error of a log.
    """

    size: int
    sources: Indices
    symbols: Indices
    targets: Indices
    logs: Weights
    negative: Flags
    precision: float

    def take(self, chosen: Indices | Flags) -> "LogGraph":
        """The chosen arcs."""
        size, sources, symbols, targets, logs, negative, precision = self
        ends = sources[chosen], symbols[chosen], targets[chosen]
        return LogGraph(size, *ends, logs[chosen], negative[chosen], precision)

    def transposed(self) -> "LogGraph":
        """The reverse automaton."""
        swap = np.append([SINK, SOURCE], np.arange(2, self.size))
        return self._replace(sources=swap[self.targets], targets=swap[self.sources])

    def trimmed(self) -> "LogGraph":
        """Only the arcs on a path from the source to the sink."""
        states = np.arange(self.size)
        reached = reachable(states == SOURCE, self.sources, self.targets)
        live = reachable(states == SINK, self.targets, self.sources)
        return self.take(reached[self.sources] & live[self.targets])


def graph_of(model: Parts, *, as_stored: bool, negated_from: int | None = None) -> LogGraph:
    """The trim graph of a model, with the initial weights from some state on negated.

    `as_stored` leaves factored and back-off matrices unexpanded, as paths through extra symbols.
    Such a path stands for one word or none, so paths that cancel there cancel in the model.
    """
    semiring, size, extra = model.semiring, len(model.initial), len(model.alphabet)
    inner, total = _stored(model.operators) if as_stored else (model.operators.arcs(), size)
    states, mark = np.arange(size), np.full(size, extra)
    starts = Arcs(np.full(size, SOURCE - 2), mark, states, model.initial)
    stops = Arcs(states, mark + 1, np.full(size, SINK - 2), model.final)
    sources, symbols, targets, weights = joined([starts, inner, stops])
    silent = symbols >= extra
    symbols[silent] = extra + np.unique(symbols[silent], return_inverse=True)[1]
    negative = semiring.negative(weights)
    negative[size if negated_from is None else negated_from : size] ^= True
    with np.errstate(divide="ignore"):
        logs = weights.astype(np.longdouble)
        logs = logs if semiring.holds_logs else np.log(np.abs(logs))
    precision = 4 * (EPSILON if semiring.holds_logs else float(np.finfo(np.longdouble).eps))
    graph = LogGraph(total + 2, sources + 2, symbols, targets + 2, logs, negative, precision)
    return graph.take(logs > -np.inf).trimmed()


def _stored(operators: Storage) -> tuple[Arcs, int]:
    """The arcs that are held, and the number of states, with one more for each that emits."""
    n_symbols, total, pieces = operators.n_symbols, operators.n_states, []
    for block, span in operators.blocks():
        (sources, symbols, targets, weights), emissions, fallbacks, discounts = block.stored_arcs()
        first = span.start
        if fallbacks is not None and discounts is not None:
            # Falling back reads any label but the state's own, so its symbol is a hash of that set.
            backed = np.flatnonzero(fallbacks >= 0)
            sets = n_symbols + 3 + np.abs(_hashes(sources, symbols, block.n_states)[backed] >> 2)
            pieces.append(Arcs(first + backed, sets, first + fallbacks[backed], discounts[backed]))
        if emissions is None:
            pieces.append(Arcs(first + sources, symbols, first + targets, weights))
        else:
            emitted, states = np.indices(emissions.shape).reshape(2, -1)
            pieces.append(Arcs(first + states, emitted, total + states, emissions.ravel()))
            pieces.append(Arcs(total + sources, symbols + n_symbols + 2, first + targets, weights))
            total += block.n_states
    return joined(pieces), total


def can_list(model: Parts) -> bool:
    """Whether a model has few enough arcs to be lumped one by one."""
    ones = np.ones(len(model.initial))
    counted = model.operators.mapped(REAL, lambda weights: 1.0 * model.semiring.nonzero(weights))
    return not model.operators.implicit and counted.outflow(ones).sum() <= MAX_LISTED_ARCS


def lumped(graph: LogGraph, tolerance: float) -> LogGraph:
    """Passes backwards and forwards, until two in a row merge nothing."""
    idle = passes = 0
    while len(graph.logs) and (idle < 2 or passes % 2):
        smaller = _quotient(graph, tolerance) if idle < 2 else graph
        idle = idle + 1 if len(smaller.logs) == len(graph.logs) else 0
        graph, passes = smaller.transposed(), passes + 1
    return graph


def vanishes(graph: LogGraph, tolerance: float) -> bool:
    """Whether lumping cancels every path."""
    return not len(lumped(graph, tolerance).logs)


def lumped_model(model: Parts, tolerance: float) -> Parts:
    """`lumped`, for a trim model over `REAL`. Each class keeps the weights of its first state."""
    graph = lumped(graph_of(model, as_stored=False), tolerance)
    kept = np.unique(graph.targets[graph.targets != SINK])
    with np.errstate(over="ignore"):
        weights = np.exp(graph.logs).astype(np.float64) * np.where(graph.negative, -1, 1)
    if len(kept) == len(model.initial) or not (np.isfinite(weights) & (weights != 0)).all():
        return model
    sources, targets = np.searchsorted(kept, graph.sources), np.searchsorted(kept, graph.targets)
    starts, stops = graph.sources == SOURCE, graph.targets == SINK
    arcs = Arcs(sources, graph.symbols, targets, weights).take(~(starts | stops))
    return Parts(
        model.alphabet,
        REAL.sum_by(weights[starts], targets[starts], len(kept)),
        packed(REAL, len(model.alphabet), len(kept), arcs),
        REAL.sum_by(weights[stops], sources[stops], len(kept)),
    )


def _quotient(graph: LogGraph, tolerance: float) -> LogGraph:
    """One state for each class of states with proportional futures."""
    depths = distances_to(np.array([SINK]), graph.size, graph.sources, graph.targets)
    logs, negative = _potentials(graph, depths)
    sources, targets = graph.sources, graph.targets
    pushed = graph._replace(
        logs=(graph.logs + (logs[targets] - logs[sources])).astype(np.float64),
        negative=graph.negative ^ negative[targets] ^ negative[sources],
    )
    slack = (tolerance + 2 * graph.precision * np.abs(logs)).astype(np.float64)
    classes = _classes(pushed, depths, slack)
    first = np.unique(classes, return_index=True)[1][classes]
    moved = graph._replace(
        targets=first[targets],
        logs=graph.logs + (logs[targets] - logs[first[targets]]),
        negative=graph.negative ^ negative[targets] ^ negative[first[targets]],
    )
    return _merged(moved.take(first[sources] == sources), slack).trimmed()


def _potentials(graph: LogGraph, depths: Indices) -> tuple[Weights, Flags]:
    """For each state, the log of the moduli of its shortest paths to the sink, and a sign."""
    tight = graph.take(depths[graph.sources] == depths[graph.targets] + 1)
    tight = tight.take(np.argsort(depths[tight.sources] * graph.size + tight.sources))
    starts, groups = _runs(tight.sources)
    states = tight.sources[starts]
    # Random shares keep the signs of different words from cancelling.
    shares = (1 + np.abs(splitmix(tight.symbols) / 2**63)) * np.where(tight.negative, -1, 1)
    logs, signs = np.zeros(graph.size, np.longdouble), np.ones(graph.size)
    levels, bounds = _runs(depths[states])[0].tolist(), [*starts.tolist(), len(groups)]
    for low, high in zip(levels, [*levels[1:], len(states)], strict=True):
        arcs, cuts = slice(bounds[low], bounds[high]), starts[low:high] - bounds[low]
        terms = tight.logs[arcs] + logs[tight.targets[arcs]]
        logs[states[low:high]] = np.logaddexp.reduceat(terms, cuts)
        terms = np.exp((terms - logs[tight.sources[arcs]]).astype(np.float64))
        sums = np.add.reduceat(terms * shares[arcs] * signs[tight.targets[arcs]], cuts)
        signs[states[low:high]] = np.copysign(1, sums)
    return logs, signs < 0


def _classes(pushed: LogGraph, depths: Indices, slack: Floats) -> Indices:
    """The coarsest partition in which the states of a class send the same weights to each class."""
    classes = np.unique(
        np.where(np.arange(pushed.size) == SOURCE, -1, depths), return_inverse=True
    )[1]
    rounds, strict = 0, False
    while (counts := np.bincount(classes))[classes[pushed.sources]].max(initial=1) > 1:
        pushed = pushed.take(counts[classes[pushed.sources]] > 1)
        arcs = _merged(pushed._replace(targets=classes[pushed.targets]), slack)
        kinds = splitmix(splitmix(splitmix(classes[arcs.sources]) + arcs.symbols) + arcs.targets)
        kinds += arcs.negative
        order = np.lexsort((arcs.logs, kinds))
        logs, sources = arcs.logs[order], arcs.sources[order]
        allowed = slack[sources] + 4 * EPSILON * np.abs(logs)
        # Split at gaps first, which keeps close weights together; then cut runs that are wide.
        starts, groups = _runs(kinds[order], np.diff(logs, prepend=0) > allowed)
        steps = np.floor((logs - logs[starts][groups]) / allowed).astype(np.int64)
        keys = _hashes(sources, splitmix(groups) + strict * steps, pushed.size) + splitmix(classes)
        if (rounds := rounds + 1) > _LOCAL_ROUNDS:  # else a long ring would lose one state a round
            rarest = np.argmin(np.where(counts > 1, counts, pushed.size))
            goals = np.flatnonzero((counts[classes] == 1) | (classes == rarest))
            keys = splitmix(keys) + distances_to(goals, pushed.size, pushed.sources, pushed.targets)
        classes = np.unique(keys, return_inverse=True)[1]
        if classes.max() < len(counts):
            if not steps.any():
                break
            strict = True
    return classes


def _merged(graph: LogGraph, slack: Floats) -> LogGraph:
    """Parallel arcs summed. A sum within its source's `slack` of cancelling is dropped."""
    keys = splitmix(splitmix(splitmix(graph.sources) + graph.symbols) + graph.targets)
    order = np.argsort(keys)
    starts, groups = _runs(keys[order])
    if len(starts) == len(keys):
        return graph
    graph = graph.take(order)
    peaks = np.maximum.reduceat(graph.logs, starts)
    sizes = np.exp(graph.logs - peaks[groups])
    sums = np.add.reduceat(np.where(graph.negative, -sizes, sizes), starts)
    allowed = slack[graph.sources[starts]] + graph.precision * np.abs(peaks)
    left = np.abs(sums) > np.tanh(allowed / 2) * np.add.reduceat(sizes, starts)
    logs = peaks[left] + np.log(np.abs(sums[left]))
    return graph.take(starts[left])._replace(logs=logs, negative=sums[left] < 0)


def _runs(keys: Indices, breaks: Flags | bool = False) -> tuple[Indices, Indices]:
    """Where each run of equal keys starts, and the number of each entry's run."""
    new = (np.diff(keys, prepend=keys[:1] + 1) != 0) | breaks
    return np.flatnonzero(new), np.cumsum(new) - 1


def _hashes(owners: Indices, members: Indices, size: int) -> Indices:
    """A 64-bit hash of each owner's set of members."""
    sums = np.zeros(size, np.int64)
    np.add.at(sums, owners, splitmix(~members))
    return sums
