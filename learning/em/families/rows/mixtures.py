"""A mixture of hidden Markov models over rows. The learner's `n_states` counts the clusters.

A pass scores every word under every component, then counts each with its memberships as weights.
"""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import cast

import numpy as np

from automata.alphabet import Alphabet
from automata.arrays import Floats, log_of
from automata.engine.corpus.words import Words
from automata.errors import InvalidModel
from automata.limits import check_cells
from automata.models.emissions.base import AnyEmission, E_co, Emitted
from automata.models.emissions.hmm import EmissionHMM
from automata.models.emissions.series import Series
from automata.settings import check_integer
from learning.data.sample import Sample
from learning.em.families.reseeding import BigramProfiles, Reseeding, clusters_of, stacked
from learning.em.families.rows.base import RowFamily
from learning.em.families.rows.hmms import HMMOf
from learning.em.families.rows.kmeans import coordinates, kmeans, nearest_centres
from learning.em.hooks import Arrays

_CELLS = 12  # that rows are sorted into, so that words can be compared as words of labels are
_CLUSTERED = 2000


@dataclass(frozen=True, eq=False)
class MixtureOfRows(Reseeding[Series, EmissionHMM[E_co]], RowFamily[EmissionHMM[E_co]]):
    """What `MixtureOf` gives for an `HMMOf`."""

    kind: HMMOf[E_co]
    states: int = 2

    def __post_init__(self) -> None:
        check_integer("states", self.states, minimum=1)

    @property
    def template(self) -> AnyEmission:
        return self.kind.emission

    @property
    def name(self) -> str:
        return f"MixtureOf({self.kind.name}, {self.states})"

    @cached_property
    def component(self) -> HMMOf[E_co]:
        shared = {own.name: getattr(self, own.name) for own in fields(RowFamily)}
        return HMMOf(self.kind.emission, **shared)

    def initialise(self, data: Series, n_states: int, random: np.random.Generator) -> Arrays:
        check_cells((n_states * self.states,) * 2, f"a mixture of {n_states:,} models", copies=3)
        # From all the words, k-means would give every cluster the same states.
        groups = np.array_split(random.permutation(max(len(data), n_states)) % len(data), n_states)
        parts = [self.component.initialise(data[own[:8]], self.states, random) for own in groups]
        return stacked(np.full(n_states, 1 / n_states), parts)

    def joint_logs(self, parameters: Arrays, data: Series) -> Floats:
        check_cells((len(parameters[0]), len(data)), "the memberships", copies=3)
        logs = np.array([self.component.log_probs(own, data) for own in clusters_of(parameters)])
        return logs + log_of(parameters[0])[:, None]

    def cluster_counts(self, parameters: Arrays, data: Series, weights: Floats) -> Arrays:
        return self.component.count(parameters, data, weights)[0]

    def model(self, parameters: Arrays) -> EmissionHMM[E_co]:
        weights, initial, moves, *tables = parameters
        own, blocks = np.arange(len(weights)), np.zeros((*initial.shape, *initial.shape))
        blocks[own, :, own, :] = moves
        starts, joined = (weights[:, None] * initial).ravel(), map(np.concatenate, tables)
        whole = self.component.model((starts, blocks.reshape(initial.size, -1), *joined))
        given = whole.initial, whole.transition, whole.emissions
        return EmissionHMM(*given, columns=whole.columns, clusters=len(weights))

    def score_scale(self, counts: Arrays, score: float) -> float:
        return sum(self.component.score_scale(own, score) for own in clusters_of(counts))

    def profiles(self, data: Series) -> BigramProfiles:
        points, random = coordinates(self.parts, data.values), np.random.default_rng(0)
        symbols = np.zeros(len(points), np.int32)
        if len(points):
            some = points[random.integers(len(points), size=_CLUSTERED)]
            symbols[:] = nearest_centres(points, kmeans(some, _CELLS, random))
        words = Words(symbols, data.offsets)
        return BigramProfiles(Sample.from_encoded(Alphabet(range(_CELLS)), words))

    def misfits(self, log_probs: Floats, data: Series) -> Floats:
        """A density depends on the units, so it is compared with the best for its length."""
        sizes = self.sizes(data)
        return np.asarray((log_probs / sizes)[data.lengths > 0].max() * data.lengths - log_probs)

    def accepts_arrays(self, arrays: Arrays, n_states: int) -> bool:
        if len(arrays) < 2 or any(own.shape[:1] != (n_states,) for own in arrays):
            return False
        parts = clusters_of(arrays)
        return arrays[0].ndim == 1 and all(
            self.component.accepts_arrays(own, self.states) for own in parts
        )


def row_components(model: EmissionHMM[Emitted]) -> list[tuple[float, EmissionHMM[Emitted]]]:
    """The weight and the model of each block of a mixture."""
    if model.clusters is None:
        raise InvalidModel(f"{model!r} is not a mixture; learn one with MixtureOf")
    found = []
    for block in np.split(np.arange(model.n_states), model.clusters):
        weight = float(model.initial[block].sum())
        initial = model.initial[block] / weight if weight else np.full(len(block), 1 / len(block))
        parts = [own.changed(parameters=own.parameters[block]) for own in model.emissions.parts]
        emissions = cast(Emitted, model.emissions.with_parts(parts))
        moves = model.transition[np.ix_(block, block)]
        found.append((weight, EmissionHMM(initial, moves, emissions, columns=model.columns)))
    return found
