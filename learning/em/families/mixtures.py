"""A mixture of automata, for clustering words. The learner's `n_states` counts the clusters.

A pass scores every word under every component, then counts each with its memberships as weights.
A small mixture is counted in one pass instead, as a single block-diagonal automaton.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar, cast, overload

import numpy as np

from automata.algebra.constructions.mixtures import mixture
from automata.alphabet import Word
from automata.arrays import Floats, log_of
from automata.engine.corpus.encoding import encode
from automata.errors import ImpossibleWord, InvalidModel, WordIndex
from automata.limits import check_cells
from automata.models.emissions.base import Emitted
from automata.models.emissions.hmm import EmissionHMM
from automata.models.inference import Stochastic
from automata.models.stochastic import HMM, PFA, Process, StoppingHMM
from automata.semirings.base import P
from automata.semirings.floats import NONNEGATIVE, NonNegative
from automata.settings import check_choice, check_integer
from learning.data.sample import Sample
from learning.em.families.automata import CLASSES, AnyStochastic, Automata
from learning.em.families.reseeding import (
    BigramProfiles,
    Reseeding,
    clusters_of,
    shares_of,
    stacked,
)
from learning.em.families.rows.hmms import HMMOf
from learning.em.families.rows.mixtures import MixtureOfRows, row_components
from learning.em.families.words import WordFamily
from learning.em.hooks import Arrays
from learning.estimation.parameters import EMISSIONS, FINAL, INITIAL, MOVES, Parameters

if TYPE_CHECKING:
    from automata.engine.backends.blocks import BlockBackend

Mixed: TypeAlias = PFA[NonNegative] | Process[NonNegative]

if TYPE_CHECKING:
    import typing_extensions

    Whole = typing_extensions.TypeVar("Whole", default=Mixed, covariant=True)
else:
    Whole = TypeVar("Whole", covariant=True)

# The most states, matrix entries and nats a word for which the clusters are counted in one pass.
_JOINT_STATES = 64
_JOINT_CELLS = 2**16
_JOINT_NATS = 1000


@dataclass(frozen=True, eq=False)
class MixtureOf(Reseeding[Sample, Whole], WordFamily[Whole]):
    """Each word comes from one of several automata. The model has a block for each.

    Args:
        kind: The class of the components: `PFA`, `StoppingHMM`, `Process` or `HMM`; or an
            `HMMOf`, and then the model is an `EmissionHMM`.
        states: The number of states in each component.
    """

    kind: type[AnyStochastic] = PFA
    states: int = 2

    if TYPE_CHECKING:
        # mypy asks for an implementation, which the dataclass supplies.
        @overload  # type: ignore[no-overload-impl]
        def __init__(
            self: "MixtureOf[EmissionHMM[Emitted]]", kind: HMMOf[Emitted], states: int = 2
        ) -> None: ...
        @overload
        def __init__(
            self: "MixtureOf[Mixed]", kind: type[AnyStochastic] = PFA, states: int = 2
        ) -> None: ...

    else:

        def __new__(cls, kind: object = PFA, states: int = 2, **_: object) -> object:
            return MixtureOfRows(kind, states) if isinstance(kind, HMMOf) else super().__new__(cls)

    def __post_init__(self) -> None:
        check_choice("kind", self.kind, CLASSES)
        check_integer("states", self.states, minimum=1)

    @property
    def name(self) -> str:
        return f"MixtureOf({self.kind.__name__}, {self.states})"

    @cached_property
    def component(self) -> Automata[Any]:
        return Automata(
            self.kind,
            alphabet=self.alphabet,
            smoothing=self.smoothing,
            unit=self.unit,
            component=True,
        )

    def shapes(self, n_states: int) -> tuple[tuple[int, ...], ...]:
        shapes = tuple((n_states, *shape) for shape in self.component.shapes(self.states))
        check_cells(max(shapes, key=math.prod), f"a mixture of {n_states:,} automata", copies=10)
        return ((n_states,), *shapes)

    def initialise(self, data: Sample, n_states: int, random: np.random.Generator) -> Arrays:
        self.shapes(n_states)
        parts = [self.component.initialise(data, self.states, random) for _ in range(n_states)]
        return stacked(np.full(n_states, 1 / n_states), parts)

    def expect(self, parameters: Arrays, data: Sample) -> tuple[Arrays, float]:
        if self._fits_one_pass(parameters, data):
            return self._expect_as_one(parameters, data)
        return super().expect(parameters, data)

    def cluster_counts(self, parameters: Arrays, data: Sample, weights: Floats) -> Arrays:
        return self.component.count(parameters, data, weights, data.finished & self.kind.stops)[0]

    def profiles(self, data: Sample) -> BigramProfiles:
        return BigramProfiles(data)

    def joint_logs(self, parameters: Arrays, data: Sample) -> Floats:
        from automata.engine.backends.dense import DenseBackend

        check_cells((len(parameters[0]), len(data)), "the memberships", copies=3)
        backends = (
            DenseBackend(NONNEGATIVE, own[INITIAL], Parameters(*own).storage(), own[FINAL])
            for own in clusters_of(parameters)
        )
        finished = data.finished & self.kind.stops
        logs = np.array([backend.log_probs(data.encoded, finished) for backend in backends])
        return logs + log_of(parameters[0])[:, None]

    def _fits_one_pass(self, parameters: Arrays, data: Sample) -> bool:
        """Whether it is faster to count with one matrix for all the clusters, zeros and all.

        Over a long word the blocks drift so far apart that the pass would be redone in logs.
        """
        clusters, nats = len(parameters[0]), math.log(len(self.alphabet) + 1)
        return bool(
            clusters * self.states <= _JOINT_STATES
            and clusters * parameters[1 + MOVES].size <= _JOINT_CELLS
            and data.encoded.lengths.max(initial=0) * nats <= _JOINT_NATS
        )

    def _expect_as_one(self, parameters: Arrays, data: Sample) -> tuple[Arrays, float]:
        weights, initial, final, moves, emissions = parameters
        own, labels = np.arange(len(weights)), moves.shape[1:-2]
        blocks = np.zeros((*labels, *initial.shape, *initial.shape))
        blocks[..., own, :, own, :] = moves
        whole = (
            (weights[:, None] * initial).ravel(),
            final.ravel(),
            blocks.reshape(*labels, initial.size, initial.size),
            np.hstack(list(emissions)),
        )
        counts, log_likelihood = self.component.expect(whole, data)
        starts = counts[INITIAL].reshape(initial.shape)
        sizes = starts.sum(axis=1)
        if self.component.factored:  # an empty word that does not stop visits no state
            empty = (data.encoded.lengths == 0) & ~(data.finished & self.kind.stops)
            sizes += weights * data.weights[empty].sum()
        return (
            sizes,
            starts,
            counts[FINAL].reshape(final.shape),
            counts[MOVES].reshape(blocks.shape)[..., own, :, own, :],
            counts[EMISSIONS].reshape(-1, *initial.shape).swapaxes(0, 1),
        ), log_likelihood

    def model(self, parameters: Arrays) -> Whole:
        models = [self.component.model(own) for own in clusters_of(parameters)]
        return cast(Whole, mixture(models, parameters[0].tolist()))

    def padded_arrays(self, arrays: Arrays) -> Arrays:
        return stacked(arrays[0], list(map(self.component.padded_arrays, clusters_of(arrays))))


def memberships(model: AnyStochastic | EmissionHMM[Any], words: Iterable[object]) -> Floats:
    """A row for each word: the probability that each component of a mixture made it.

    `model` was learnt with `MixtureOf` or `BagOfWords`, or built by `mixture`.
    """
    shares, log_probs = shares_of(_joint_logs(model, words))
    for index in np.flatnonzero(log_probs == -math.inf)[:1].tolist():
        raise ImpossibleWord(("no component can produce the word at index ", WordIndex(index)))
    return np.ascontiguousarray(shares.T)


def _joint_logs(model: AnyStochastic | EmissionHMM[Any], words: Iterable[object]) -> Floats:
    if isinstance(model, EmissionHMM):
        (weights, models), data = zip(*row_components(model), strict=True), model.encode(words)
        logs: Floats = np.array([own.log_prob(data) for own in models])
        return logs + log_of(np.array(weights))[:, None]
    _check_mixture(model)
    encoded = encode(cast(Iterable[Word], words), model.alphabet)
    if model.operators.block_diagonal:
        check_cells(
            (len(model.operators.blocks()), len(encoded.words)), "the memberships", copies=3
        )
        parts, finished = cast("BlockBackend", model.backend).parts, encoded.finished & model.stops
        logs = np.array([part.log_probs(encoded.words, finished) for part in parts])
    else:
        from learning.em.families.bag_kernels import joint_logs

        to_logs, bags = model.semiring.to_logs, cast(HMM[Any], model)
        logs = joint_logs(
            to_logs(model.initial), to_logs(bags.operators.emissions), encoded.words
        ).T
    return logs


@overload
def components(model: Stochastic[P]) -> list[tuple[float, Stochastic[P]]]: ...
@overload
def components(model: EmissionHMM[Emitted]) -> list[tuple[float, EmissionHMM[Emitted]]]: ...
def components(model: AnyStochastic | EmissionHMM[Any]) -> list[tuple[float, Any]]:
    """The weight and the model of each component of a mixture, in the order of `memberships`."""
    if isinstance(model, EmissionHMM):
        return row_components(model)
    _check_mixture(model)
    semiring, operators = model.semiring, model.operators
    states = np.arange(model.n_states)
    placed = (
        operators.blocks()
        if operators.block_diagonal
        else ((operators.restricted(states == own), slice(own, own + 1)) for own in states.tolist())
    )
    found = []
    for part, span in placed:
        initial = model.initial[span]
        weight = float(semiring.to_floats(initial).sum())
        if not weight:
            initial = semiring.full(len(initial), semiring.one)
        initial = semiring.divide(initial, semiring.sum(initial[None, :], axis=1))
        general, factored = (PFA, StoppingHMM) if model.stops else (Process, HMM)
        kind: type[AnyStochastic] = factored if part.factored else general
        found.append(
            (weight, kind.from_operators(model.alphabet, initial, part, model.final[span]))
        )
    return found


def _check_mixture(model: AnyStochastic) -> None:
    if isinstance(model, HMM):
        if np.array_equal(model.semiring.nonzero(model.transition), np.eye(model.n_states)):
            return
    elif isinstance(model, PFA | Process) and model.operators.block_diagonal:
        return
    raise InvalidModel(f"{model!r} is not a mixture; learn one with MixtureOf or BagOfWords")
