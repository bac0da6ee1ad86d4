"""Entropy and divergence estimated from random words, with a bound on the error.

Each position adds the entropy, or divergence, of what may come next, which varies less than the
surprisal of what did. A word's length, whose mean is known, is a control variate. A process is run
in many separate words, without their first quarters. Costs a next-symbol row for each symbol drawn.
"""

import math
import sys
from contextlib import suppress

import numpy as np

from automata.algebra.queries.probability import expected_length
from automata.algebra.totals.expectations import stationary_distribution
from automata.alphabet import UNKNOWN
from automata.arrays import Floats, log_of
from automata.engine.backends.base import MAX_SAMPLED
from automata.engine.corpus.encoding import Corpus
from automata.engine.corpus.words import Words
from automata.errors import LimitExceeded
from automata.graphs.reachability import reachable
from automata.models.distribution import Distribution
from automata.models.inference import Stochastic
from automata.semirings.floats import NONNEGATIVE

_SYMBOLS = 500_000
_WORK = 3e8  # arcs followed by the sparse pass
_LEAST_WORDS = 100
_BATCH_POSITIONS = 1 << 16
_MOST_LABELS = 256  # with more, whole rows cost more than they gain
_RUN = 1000  # symbols in a word of a process
_BURN_IN = _RUN // 4
_MIXING_TOLERANCE = 1e-4


def sampled_information(
    p: Distribution,
    q: Distribution | None,
    n_symbols: int | None,
    random: np.random.Generator,
    *,
    finite: bool,
) -> tuple[float, float]:
    """The entropy of `p`, or its divergence from `q`, and the error. Say if it is `finite`."""
    if not p.stops:
        p, q = _in_the_long_run(p, q)
    cost = _arcs_a_symbol(p) + (0 if q is None else _arcs_a_symbol(q))
    n_symbols = n_symbols or int(min(_SYMBOLS, _WORK / (cost + 1)))
    labels = max(len(p.alphabet), len((q or p).alphabet))
    by_rows = labels <= _MOST_LABELS and cost * labels * n_symbols <= _WORK
    batches, drawn, count, more = list[Floats](), 0, 0, 4
    while drawn < n_symbols or count < _LEAST_WORDS:
        steps = MAX_SAMPLED + 1 if p.stops else _RUN
        words = p.backend.draw(p.backend.start(), more, steps, random, stops=p.stops).words
        terms = _expected(p, q, words, finite=finite) if by_rows else _observed(p, q, words)
        if np.isinf(terms).any():
            return math.inf, 0.0
        if p.stops:
            batches.append(np.stack([np.add.reduceat(terms, words.start_positions), words.lengths]))
        else:
            runs = terms.reshape(more, -1)[:, _BURN_IN:_RUN]
            early, late = (half.mean(axis=1) for half in np.split(runs, 2, axis=1))
            batches.append(np.stack([(early + late) / 2, late - early]))
        drawn, count = drawn + words.n_positions, count + more
        wanted = max(min(n_symbols - drawn, _BATCH_POSITIONS) * count // drawn, 0) + 1
        more = min(4 * count, max(wanted, min(_LEAST_WORDS - count, 4)))
    values, others = np.hstack(batches)
    # The rule of three bounds the chance of whatever has not been drawn.
    bias, unseen = 0.0, 3 / count
    if not p.stops:
        bias, unseen = abs(float(others.mean())), unseen / _RUN
    elif isinstance(p, Stochastic):
        gaps = others - expected_length(p)
        slope = np.cov(values, gaps, bias=True)[0, 1] / (others.var() or 1)
        values = values - slope * gaps
        # Words that are far longer on average than those drawn show a rare, long kind.
        missed = abs(gaps.mean()) - 4 * gaps.std() / math.sqrt(count)
        bias = max(missed, 0) * max(abs(slope), math.log(labels + 1))
    error = 3 * values.std(ddof=2) / math.sqrt(count) + unseen * np.abs(values).max() + bias
    return max(0.0, float(values.mean())), float(error)


def _arcs_a_symbol(model: Distribution) -> float:
    """Roughly, the arcs that the sparse pass follows in a step. Other passes are far faster."""
    blocks = model.working.operators.blocks() if isinstance(model, Stochastic) else []
    return sum(
        (len(part.stored_arcs().arcs.weights) / (part.n_states * part.n_symbols + 1)) ** 2
        for part, _ in blocks
        if not (part.as_product() or part.as_arrays())
    )


def _observed(p: Distribution, q: Distribution | None, words: Words) -> Floats:
    """What each position adds, by the symbol that came."""
    sample = Corpus(p.alphabet, words, np.ones(len(words), np.bool_))
    terms = np.concatenate(p.surprisal(sample))
    if q is not None:
        terms = np.concatenate(q.surprisal(sample, unknown="zero")) - terms
    return terms if p.stops else np.insert(terms, words.offsets[1:], 0)


def _expected(p: Distribution, q: Distribution | None, words: Words, *, finite: bool) -> Floats:
    """What each position adds, on average over the symbols that could come."""
    rows = _rows(p, words)
    logs = -np.log(np.where(rows > 0, rows, 1))
    if q is not None:
        lacking = q.alphabet.symbols.get(UNKNOWN, -1)
        symbols = np.array([q.alphabet.symbols.get(own, lacking) for own in p.alphabet], np.int64)
        others = _rows(q, Words(symbols.clip(0).astype(np.int32)[words.symbols], words.offsets))
        columns = np.append(symbols, len(q.alphabet)) if p.stops else symbols
        others = (others[:, columns] * (columns >= 0)).clip(finite * sys.float_info.min)
        logs = -logs - log_of(np.where(rows > 0, others, 1))
    return np.asarray((rows * logs).sum(axis=1))


def _rows(model: Distribution, words: Words) -> Floats:
    rows = np.vstack([own for _, own in model.backend.each_next_symbol(words)])
    return rows[:, : len(model.outcomes)]


def _in_the_long_run(
    p: Distribution, q: Distribution | None
) -> tuple[Distribution, Distribution | None]:
    """If `p` mixes more slowly than the burn-in, it starts stationary, and `q` in any state."""
    if not isinstance(p, Stochastic):
        return p, q
    with suppress(LimitExceeded):
        chain = p.working.mapped(NONNEGATIVE, p.working.semiring.to_floats)
        stationary = stationary_distribution(p.from_operators(*chain))
        now, gap, inflow = chain.initial, np.zeros(len(stationary)), chain.operators.products()[1]
        for step in range(_RUN):
            now = inflow(now)
            gap += (now - stationary) * (step >= _BURN_IN)
        if np.abs(gap).sum() > _MIXING_TOLERANCE * _RUN:
            p = p.from_operators(*chain._replace(initial=stationary))
            if isinstance(q, Stochastic):
                other = q.working.mapped(NONNEGATIVE, q.working.semiring.to_floats)
                reached = reachable(other.initial > 0, *other.operators.dependencies())
                q = q.from_operators(*other._replace(initial=reached / reached.sum()))
    return p, q
