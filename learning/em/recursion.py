"""The one EM update, of which a batch pass and a step of stepwise EM are both cases.

    counts <- keep * counts + E-step(parameters, data);  parameters <- M-step(counts)

A batch pass keeps nothing. Stepwise EM (Cappé and Moulines, 2009; Liang and Klein, 2009) with step
g keeps 1 - g; its running mean is `counts` over the weight that they hold.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from itertools import cycle
from typing import NamedTuple, TypeAlias

import numpy as np

from learning.em.family import Family, added, checked_expect
from learning.em.hooks import Arrays, Estimate
from learning.em.lbfgs import LBFGS
from learning.em.observations import D, data_type, weights_of
from learning.progress import report

EStep: TypeAlias = Callable[[Arrays], tuple[Arrays, float]]

_TOLERANCE = 1e-5
_NATS_PER_PARAMETER = 1e-3  # the most that a converged pass gains
_QUIET_PASSES = 12  # in a row: L-BFGS often takes several short steps before a long one
_LEAST_SCALE = 1e-6  # a log-likelihood that tends to zero never changes by a small fraction


class Passes(NamedTuple):
    """The outcome of batch passes. `history` has the log-likelihood that each pass began with."""

    parameters: Arrays
    history: tuple[float, ...]
    converged: bool
    counts: Arrays = ()
    """Those of the last pass, if it was a plain one."""


def updated(family: Family[D, object], estimate: Estimate, fresh: Arrays, keep: float) -> Estimate:
    """The estimate after an E-step that gave the counts `fresh`."""
    counts = added(estimate.counts, fresh, keep) if keep and estimate.counts else fresh
    return Estimate(tuple(family.maximise(counts, estimate.parameters)), counts)


def maximised(family: Family[D, object], counts: Arrays) -> Estimate:
    """The estimate that `counts` give. The family must smooth them, for there is no fallback."""
    return Estimate(family.maximise(counts, counts), counts)


def passes(
    family: Family[D, object], parameters: Arrays, expect: EStep, max_iter: int, tol: float | None
) -> Passes:
    """Batch passes, until one changes the log-likelihood by less than the fraction `tol`.

    With None it must also be small beside the half a nat that each parameter gains by chance.
    Only large data meets the first rule well before the second; L-BFGS then covers the rest.
    """
    history: list[float] = []
    counts: Arrays = ()
    converged, fraction = False, _TOLERANCE if tol is None else tol
    most = _NATS_PER_PARAMETER * sum(map(np.size, parameters)) if tol is None else math.inf
    while len(history) < max_iter and not converged:
        counts, score = expect(parameters)
        parameters = tuple(family.maximise(counts, parameters))
        change = abs(score - history[-1]) if history else math.inf
        scale = max(family.score_scale(counts, score), _LEAST_SCALE)
        slow = bool(fraction) and change <= fraction * scale
        converged = slow and change <= most
        history.append(score)
        report("EM passes", len(history), max_iter)
        if slow and not converged and family.em_tags.nonnegative_counts:
            return _accelerated(
                family, Estimate(parameters, counts), expect, history, max_iter, most
            )
    return Passes(parameters, tuple(history), converged, counts)


def _accelerated(
    family: Family[D, object],
    estimate: Estimate,
    expect: EStep,
    history: list[float],
    max_iter: int,
    most: float,
) -> Passes:
    """Go on until no recent pass has gained more than `most`. A step that loses is undone."""
    parameters, proposal = estimate
    lbfgs, converged = LBFGS(proposal), False
    while len(history) < max_iter and not converged:
        counts, score = expect(family.maximise(proposal, parameters))
        if lbfgs.extrapolated and score < history[-1]:
            proposal, score = lbfgs.backtrack(), history[-1]
        else:
            parameters, proposal = family.maximise(counts, parameters), lbfgs.accept(counts)
        history.append(score)
        converged = bool(np.abs(np.diff(history[-_QUIET_PASSES - 1 :])).max() <= most)
        report("EM passes", len(history), max_iter)
    return Passes(parameters, tuple(history), converged)


def mini_batches(data: D, count: int, random: np.random.Generator) -> list[D]:
    """`data` shuffled into up to `count` batches. Each keeps its trie between epochs."""
    if count > 1:
        # A heavy word is shared among batches, or each would be a poor picture of the whole.
        weights = weights_of(data)
        copies = np.ceil(weights / (2 * weights.mean())).astype(np.int64)
        if (copies != 1).any():
            owners = np.repeat(np.arange(len(data)), copies)
            data = data_type(data).take(data, owners, weights[owners] / copies[owners])
    if min(count, len(data)) < 2:
        return [data]
    return [
        data[part] for part in np.array_split(random.permutation(len(data)), min(count, len(data)))
    ]


def stepped(
    family: Family[D, object], estimate: Estimate, batches: Sequence[D], steps: Iterable[float]
) -> Estimate:
    """One update of stepwise EM for each of `steps`, going round `batches` from the first."""
    for step, batch in zip(steps, cycle(batches)):
        fresh, _ = checked_expect(family, estimate.parameters, batch)
        estimate = updated(family, estimate, fresh, 1 - step)
    return estimate
