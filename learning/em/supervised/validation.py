"""How far to trust the steps whose state is not known, by cross-validation on those that are.

If the model is right, maximum likelihood makes the best use of them. If not, it bends the states to
other ends, and decodes worse than the known states alone (Merialdo, 1994). So it is kept unless a
few damped passes (Nigam et al., 2000) decode held-out states clearly better. A fold costs up to 64
passes.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from automata.alphabet import GAP
from automata.arrays import Floats, Indices
from automata.engine.threads import in_order
from learning.em.family import added, scaled
from learning.em.hooks import Arrays
from learning.em.recursion import passes
from learning.em.supervised.base import Damping, Supervised
from learning.fit import Trial
from learning.progress import report, reporting

_FOLDS = 5
_POSITIONS = 1_000_000  # in all the folds that are run, though one always is
_FULL_PASSES = 32
_DAMPED_PASSES = (0, 1, 2, 4, 8)
_SHARES = (1.0, 0.25)  # of the known steps' weight, which the others may have between them
_CLEAR = 2.0  # standard errors
_NOISE = 0.1  # the share of a start's counts that are random


class Schedule(NamedTuple):
    """Damped passes from the known states."""

    damping: Damping
    passes: int


class Validation(NamedTuple):
    """The damped passes to run, or None for maximum likelihood, whose `errors` are by unit."""

    schedule: Schedule | None
    errors: Floats
    units: Indices
    """The unit of each known position, or `GAP` if it was never held out."""
    trials: tuple[Trial, ...]


def equal_weight(task: Supervised[Any]) -> float:
    """The weight at which the unknown steps count as much as the known ones; at most one."""
    known = float(task.weights[task.owners[task.known]].sum())
    return known / max(known, task.unknown_weight)


def known_start(task: Supervised[Any], noise: Arrays) -> Arrays:
    """The estimate from the known states, with some counts under `noise` to leave no zero."""
    random = scaled(task.expect(noise)[0], _NOISE * equal_weight(task))
    return task.family.maximise(added(task.tallies, random), noise)


def damped_passes(
    task: Supervised[Any], start: Arrays, damping: Damping
) -> Iterator[tuple[Arrays, float]]:
    """The estimate from the known states, and then after each pass, with its log-likelihood."""
    parameters = task.damped(task.expect(start)[0], start, Damping(damping.weight * 1e-6))
    while True:
        counts, score = task.expect(parameters)
        yield parameters, score
        parameters = task.damped(counts, parameters, damping)


def validate(
    task: Supervised[Any], start: Arrays, random: np.random.Generator, *, given: bool
) -> Validation:
    """Compare the candidates. `start` is random, unless the user has `given` it."""
    units = _units(task)
    folds = random.permutation(units[-1] + 1)[units] % _FOLDS
    count = int(np.clip(_POSITIONS // len(task.codes), 1, folds.max() + 1))
    dampings = [
        Damping(share * equal_weight(task), sharpened)
        for sharpened in (False, True)[: 1 + task.may_sharpen]
        for share in _SHARES
    ]
    schedules = [Schedule(own, number) for own in dampings for number in _DAMPED_PASSES]
    errors = np.zeros((1 + len(schedules), units[-1] + 1))
    held = [np.where(folds == fold, units, GAP) for fold in range(count)]
    for number, more in enumerate(in_order(partial(_fold, task, start, given, dampings), held)):
        errors += more
        report("held-out states", number + 1, count)
    best = int(errors[1:].sum(axis=1).argmin())
    total = task.weights[task.owners[task.known[folds < count]]].sum()
    trials = (
        Trial(settings_of(own), float(row.sum() / total))
        for own, row in zip([None, *schedules], errors, strict=True)
    )
    chosen = schedules[best] if clearly_worse(errors[0], errors[1 + best]) else None
    return Validation(chosen, errors[0], np.where(folds < count, units, GAP), tuple(trials))


def settings_of(schedule: Schedule | None) -> dict[str, object]:
    """What a fit says of its schedule."""
    if schedule is None:
        return {"unlabelled_weight": 1.0}
    (weight, sharpened), count = schedule
    return {"unlabelled_weight": weight, "passes": count, "sharpened": sharpened}


def unit_errors(task: Supervised[Any], parameters: Arrays, units: Indices) -> Floats:
    """For each unit, the weight of its states that are decoded wrongly when none is known.

    A state that is never known cannot be the answer, so the choice is among the rest.
    """
    positions, named = task.known[units != GAP], np.unique(task.codes[task.known])
    guesses = named[task.posteriors_at(parameters, positions)[:, named].argmax(axis=1)]
    wrong = task.weights[task.owners[positions]] * (guesses != task.codes[positions])
    return np.bincount(units[units != GAP], wrong, _units(task)[-1] + 1).astype(np.float64)


def clearly_worse(errors: Floats, other: Floats) -> bool:
    """A paired test, whose self-normalised sum needs no large number of units."""
    excess = errors - other
    return bool(excess.sum() > _CLEAR * np.sqrt(excess @ excess))


def _units(task: Supervised[Any]) -> Indices:
    """Groups of known positions that are held out together: a word's, or a stretch of them."""
    owners = task.owners[task.known]
    places = np.arange(len(owners)) - owners.searchsorted(owners)
    return np.cumsum(places % task.longest_unit() == 0, dtype=np.int64) - 1


def _fold(
    task: Supervised[Any], start: Arrays, given: bool, dampings: list[Damping], units: Indices
) -> Floats:
    """The errors of each candidate, when it is fitted without the states that have a unit."""
    codes = task.codes.copy()
    codes[task.known[units != GAP]] = GAP
    rest = replace(task, codes=codes)
    with reporting(None):
        first = start if given else known_start(rest, start)
        found = passes(task.family, first, rest.expect, _FULL_PASSES, 1e-5).parameters
    errors = [unit_errors(task, found, units)]
    for damping in dampings:
        steps = zip(
            range(_DAMPED_PASSES[-1] + 1), damped_passes(rest, start, damping), strict=False
        )
        errors += [unit_errors(task, own, units) for at, (own, _) in steps if at in _DAMPED_PASSES]
    return np.array(errors)
