"""Going on from a mixture of automata, so that its components stay apart and keep their class."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from automata.models.stochastic import PFA, Process
from learning.data.sample import Sample
from learning.em.families.mixtures import Mixed, MixtureOf, components
from learning.em.families.reseeding import cluster_weights, clusters_of, stacked
from learning.em.families.starts import parameters_of
from learning.em.hooks import Arrays, FamilyOptions


@dataclass(frozen=True, eq=False)
class StartedMixture(MixtureOf[Mixed]):
    """The family of a mixture that is given as `init`.

    Attributes:
        support: One for each parameter that is positive at the start, and zero for the rest.
    """

    support: Arrays = field(default=(), repr=False)

    def check_options(self, options: FamilyOptions) -> None:
        """`mixture_family` has checked them."""

    def starting_point(self, options: FamilyOptions, data: Sample) -> tuple[Self, Arrays | None]:
        assert isinstance(options.init, PFA | Process)
        family, _ = super().starting_point(options, data)
        weights, models = zip(*components(options.init), strict=True)
        parts = [parameters_of(model, family.component, 0.0) for model in models]
        parameters = stacked(np.array(weights), parts)
        return replace(family, support=tuple(map(np.sign, parameters))), parameters

    def maximise(self, counts: Arrays, previous: Arrays) -> Arrays:
        weights = cluster_weights(self, counts[0], previous[0]) * self.support[0]
        parts = [
            replace(self.component, support=support).maximise(own, old)
            for own, old, support in zip(
                *map(clusters_of, (counts, previous, self.support)), strict=True
            )
        ]
        return stacked(weights / weights.sum(), parts)

    def n_estimated(self, n_states: int) -> int:
        parts = (replace(self.component, support=own) for own in clusters_of(self.support))
        within = sum(part.n_estimated(self.states) or 0 for part in parts)
        return within + int(np.count_nonzero(self.support[0])) - 1


def mixture_family(options: FamilyOptions, asked: object) -> StartedMixture | None:
    """The family that `init` belongs to, if it is a mixture of like components.

    `asked` is the learner's `family`. Another one, a prior or a fixed part takes the model for one
    automaton, as does an `n_states` that counts its states.
    """
    model: Any = options.init
    if not isinstance(model, PFA | Process) or not model.operators.block_diagonal:
        return None
    parts = [part for _, part in components(model)]
    if options.prior or options.fixed or len({(type(own), own.n_states) for own in parts}) > 1:
        return None
    family = StartedMixture(type(parts[0]), parts[0].n_states)
    named = isinstance(asked, MixtureOf) and asked.name == family.name
    return family if (asked is None or named) and options.n_states in (None, len(parts)) else None
