"""Semi-supervised EM: name the states, choose how far to trust the rest, and fit.

Maximum likelihood starts from the known states. A few of them may be a poor start, so the ordinary
search also runs, and its states are matched to the names by the Hungarian method.
"""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import singledispatch
from itertools import count, islice
from typing import Any, NamedTuple

import numpy as np

from automata.alphabet import GAP
from automata.errors import InvalidSample, InvalidSetting
from learning.data.sample import Sample, known_states
from learning.data.states import KnownStates
from learning.em.families.automata import Automata
from learning.em.families.bags import BagOfWords
from learning.em.families.rows.hmms import HMMOf
from learning.em.families.transducers import InputOutput
from learning.em.family import AnyFamily
from learning.em.hooks import Arrays
from learning.em.recursion import Passes, passes
from learning.em.supervised.automata import SupervisedAutomata, SupervisedTransducer
from learning.em.supervised.bags import SupervisedBags
from learning.em.supervised.base import Supervised
from learning.em.supervised.rows import SupervisedRows
from learning.em.supervised.validation import (
    Schedule,
    clearly_worse,
    damped_passes,
    known_start,
    unit_errors,
    validate,
)
from learning.fit import Trial

_TIE = 1e-6  # a gain of less than this fraction does not displace the start from known states


@singledispatch
def supervised_kind(family: AnyFamily[object]) -> type[Supervised[Any]]:
    """The class that holds the data of `family` with known states."""
    raise InvalidSample(f"the sample has known states, which {family.name} cannot use")


supervised_kind.register(Automata, lambda _: SupervisedAutomata)
supervised_kind.register(InputOutput, lambda _: SupervisedTransducer)
supervised_kind.register(BagOfWords, lambda _: SupervisedBags)
supervised_kind.register(HMMOf, lambda _: SupervisedRows)


def supervised(
    family: AnyFamily[object], data: object, sample: Sample, names: Sequence[Hashable]
) -> Supervised[Any]:
    """`data`, which is `sample` as `family` prepared it, with the states numbered as in `names`."""
    if (states := known_states(sample)) is None:
        raise InvalidSample("this fit had known states: pass a Sample that has them too")
    offsets = sample.encoded.offsets
    numbers = {name: number for number, name in enumerate(names)}
    codes = states.by_position(offsets)
    for code in np.unique(codes[codes != GAP]).tolist():
        if states.names[code] not in numbers:
            raise InvalidSample(
                f"the model has no state {states.names[code]!r}; its states are {tuple(names)!r}"
            )
    table = np.array([*(numbers.get(name, GAP) for name in states.names), GAP], np.int32)
    kind = supervised_kind(family)
    task = kind(family, data, offsets, sample.weights, table[codes], len(names))
    task.check()
    return task


def state_names(states: KnownStates, n_states: int | None, init: object) -> tuple[Hashable, ...]:
    """Those of a starting model; or the known ones, and numbers for any others."""
    own: tuple[Hashable, ...] | None = getattr(init, "states", None)
    if own is not None:
        unnamed = own == tuple(range(len(own))) and set(own).isdisjoint(states.names)
        return tuple(states.names) if unnamed and len(own) == len(states.names) else own
    names = list(states.names)
    if n_states is not None and n_states < len(names):
        raise InvalidSetting(f"n_states is {n_states}, but the sample names {len(names)} states")
    spare = (number for number in count() if number not in states.names)
    names += islice(spare, (n_states or len(names)) - len(names))
    return tuple(range(len(names)) if set(names) == set(range(len(names))) else names)


class Outcome(NamedTuple):
    """The passes, the damping that they had, and the candidates that were compared."""

    passes: Passes
    schedule: Schedule | None = None
    trials: tuple[Trial, ...] = ()


@dataclass(frozen=True)
class SemiSupervised:
    """The passes on one task, with `EM`'s limits."""

    task: Supervised[Any]
    max_iter: int
    tol: float | None

    def fit(
        self,
        init: Arrays | None,
        unsupervised: Callable[[], Arrays] | None,
        random: np.random.Generator,
    ) -> Outcome:
        """Fit from `init`, or from the known states and from what `unsupervised` finds."""
        task = self.task
        start = init or task.family.initialise(task.data, task.n_states, random)
        first = init or known_start(task, start)
        if not (task.unknown_weight and len(task.known)):
            return Outcome(self.full(first))
        validation = None
        if self.tol != 0 and self.max_iter:
            validation = validate(task, start, random, given=init is not None)
            if validation.schedule is not None:
                schedule = validation.schedule
                schedule = schedule._replace(passes=min(schedule.passes, self.max_iter))
                return Outcome(self.damped(start, schedule), schedule, validation.trials)
        result = self.full(first)
        if unsupervised is not None:
            found = self._matched(unsupervised())
            if validation is None or not clearly_worse(
                unit_errors(task, found, validation.units), validation.errors
            ):
                other = self.full(found)
                counts, best = task.expect(result.parameters)
                tie = _TIE * task.family.score_scale(counts, best)
                result = other if task.expect(other.parameters)[1] > best + tie else result
        return Outcome(result, None, validation.trials if validation else ())

    def full(self, start: Arrays) -> Passes:
        """Passes towards the maximum likelihood of the words and their known states."""
        return passes(self.task.family, start, self.task.expect, self.max_iter, self.tol)

    def damped(self, start: Arrays, schedule: Schedule) -> Passes:
        """The passes of `schedule`, which is their stopping rule."""
        history = []
        steps = damped_passes(self.task, start, schedule.damping)
        for parameters, score in islice(steps, schedule.passes + 1):
            history.append(score)
            start = parameters
        return Passes(start, tuple(history), True)

    def _matched(self, parameters: Arrays) -> Arrays:
        """`parameters` with the states renumbered to agree with as many known ones as can be."""
        from scipy.optimize import linear_sum_assignment

        task, known = self.task, self.task.known
        rows = task.posteriors_at(parameters, known) * task.weights[task.owners[known], None]
        agreement = np.zeros((task.n_states, task.n_states))
        np.add.at(agreement, task.codes[known], rows)
        numbers = linear_sum_assignment(agreement.T, maximize=True)[1]
        counts = task.renumbered(task.family.expect(parameters, task.data)[0], numbers)
        return task.family.with_default_prior().maximise(counts, parameters)
