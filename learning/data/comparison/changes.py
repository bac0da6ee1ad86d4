"""Which steps to report as changed, and in what order.

A step's size is the change in its chance, times how often a case reaches its context, less what
noise could explain. One edit changes several steps about equally: where B is skipped in A B C, B is
rarer after A and C is commoner. Only B is rarer in all, so a step counts up to double if its
label's total moves with it. Where cases stop early, all that would have followed is rarer too, so
a label's change anywhere counts only as far as the events before it do not account for it.
"""

from dataclasses import dataclass

import numpy as np

from automata.alphabet import END, Label
from automata.arrays import Floats
from learning.data.comparison.permutation import Tested
from learning.data.comparison.pooling import Pool
from learning.data.comparison.steps import Steps, outcomes_of

LEVEL = 0.05
"""A p-value above this is no evidence of a difference."""

_MOST_CHANGES = 50
_CANDIDATES = 2000
# A size's factor, by the length of the context: one event says the most for its length.
_PREFERENCE = np.array([0.7, 1.0, 0.9, 0.8, 0.7])


@dataclass(frozen=True)
class Change:
    """A step whose chance differs between two samples.

    Attributes:
        context: The events just before the step. If it is empty, the step may be anywhere.
        label: The next event, or `END`.
        before: How often `label` comes next after `context` in the first sample, as a share.
        after: The same in the second.
        p_value: The chance of so clear a change in any step at all, if nothing had changed.
        at_start: Whether `context` is the whole case so far.
    """

    context: tuple[Label, ...]
    label: Label
    before: float
    after: float
    p_value: float
    at_start: bool


def largest_changes(pool: Pool, steps: Steps, tested: Tested) -> tuple[Change, ...]:
    """A step that is listed stands for the same one in longer and shorter contexts."""
    n_labels, n_steps = steps.n_labels, len(steps.symbols) - steps.n_labels
    contexts, symbols = steps.contexts[:n_steps], steps.symbols[:n_steps]
    scores, p_values = tested.scores[:n_steps].copy(), tested.p_values[:n_steps].copy()
    scores[:n_labels] = np.maximum(scores[:n_labels], tested.scores[n_steps:])
    p_values[:n_labels] = np.minimum(p_values[:n_labels], tested.p_values[n_steps:])
    taken = (steps.taken @ pool.counts.T)[:n_steps]
    reached = (steps.reached @ pool.counts.T)[contexts]
    shares, n_cases = taken / np.maximum(reached, 1), pool.counts.sum(axis=1)
    shifts, totals = _shifts(taken, reached, pool), np.zeros(len(pool.alphabet) + 1)
    totals[symbols[:n_labels]] = np.diff(taken[:n_labels] / n_cases)[:, 0]
    # Every case ends once. One event fewer is a skip, and two or more are an earlier end.
    totals[-1] = np.diff(pool.counts @ pool.words.lengths / n_cases)[0] / -2
    totals[symbols[:n_labels]] *= _soft_threshold(scores[:n_labels], 3)
    signs, sizes = np.sign(shifts), np.abs(shifts)
    direct = _standardised_shifts(pool)[symbols[:n_labels]] * signs[:n_labels]
    sizes[:n_labels] = np.clip(direct, 0, sizes[:n_labels])
    sizes = sizes * _soft_threshold(scores, 2) + np.clip(totals[symbols] * signs, 0, sizes)
    spans, anchored = steps.spans[contexts], steps.anchored[contexts]
    sizes *= _PREFERENCE.take(spans[:, 1] - spans[:, 0] + anchored, mode="clip")
    sizes *= 1 - 0.01 * shares.mean(axis=1)  # of a step and its alternative, the rarer is the news
    outcomes, changes = (*pool.alphabet, END), list[Change]()
    ranked = np.lexsort((-scores, -sizes, p_values > LEVEL))
    for step in ranked[(scores * shifts)[ranked] != 0][:_CANDIDATES].tolist():
        context = tuple(outcomes[own] for own in pool.words.symbols[slice(*spans[step])].tolist())
        label, (first, second) = outcomes[symbols[step]], shares[step].tolist()
        change = Change(context, label, first, second, float(p_values[step]), bool(anchored[step]))
        if not any(_repeats(change, listed) for listed in changes):
            changes.append(change)
            if len(changes) == _MOST_CHANGES:
                break
    return tuple(changes)


def _standardised_shifts(pool: Pool) -> Floats:
    """Each outcome's change in count a case, if both samples had one mix of preceding events."""
    words, size = pool.words, len(pool.alphabet) + 1
    owners, following, seen = outcomes_of(pool)
    # The start of a case has the number of the end, and a gap is one more context.
    previous = np.insert(words.symbols, words.offsets[:-1], size - 1)[seen].astype(np.int64) + 1
    keys, steps = np.unique(previous * size + following[seen], return_inverse=True)
    (contexts, symbols), weights = np.divmod(keys, size), pool.counts[:, owners[seen]]
    taken = np.array([np.bincount(steps, own) for own in weights], np.float64)
    reached = np.array([np.bincount(contexts, own)[contexts] for own in taken], np.float64)
    return np.bincount(symbols, _shifts(taken.T, reached.T, pool), size).astype(np.float64)


def _shifts(taken: Floats, reached: Floats, pool: Pool) -> Floats:
    """The change in each step's chance, times how often a case of either sample gets there."""
    changes = np.diff(taken / np.maximum(reached, 1))[:, 0]
    return np.asarray(changes * (reached / pool.counts.sum(axis=1)).min(axis=1))


def _soft_threshold(scores: Floats, errors: float) -> Floats:
    """The share of an estimate that is left after so many standard errors are taken off."""
    return 1 - errors / np.sqrt(np.maximum(scores, errors**2))


def _repeats(change: Change, listed: Change) -> bool:
    return (
        change.label == listed.label
        and (change.after > change.before) == (listed.after > listed.before)
        and all(a == b for a, b in zip(change.context[::-1], listed.context[::-1], strict=False))
    )
