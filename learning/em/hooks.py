"""The optional half of `Family`: what the learners ask of it beyond the E-step and the M-step.

Every hook has a default that suits a family with only the four required methods. The batch loop,
the search, online EM, checkpoints and Dask call these hooks and never test a family's class.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any, Generic, NamedTuple, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from automata.alphabet import Alphabet, Label
from automata.arrays import Floats
from automata.errors import InvalidSetting
from learning.em.observations import WHOLE, D

Arrays: TypeAlias = tuple[Floats, ...]
ReadColumn: TypeAlias = Callable[[str, type[np.generic]], NDArray[Any]]
OnShards: TypeAlias = Callable[[Callable[[Iterable[object]], Alphabet]], list[Alphabet]]

BURN_IN = 1_000_000  # the tokens by which an online start has found its optimum


class Estimate(NamedTuple):
    """Parameters, and the expected counts that gave them; there are none at the start."""

    parameters: Arrays
    counts: Arrays = ()


Move: TypeAlias = Callable[[Estimate, np.random.Generator], Estimate]


class FamilyOptions(NamedTuple):
    """The learner's settings that a family interprets. `EM` describes each."""

    n_states: int | None
    init: object
    smoothing: float | None
    prior: Mapping[str, object] | None
    fixed: Collection[str]
    seed: int

    @property
    def model(self) -> object:
        """`init` if it is a model; None if it is a learner."""
        return None if hasattr(self.init, "fit") else self.init


class FamilyTags(NamedTuple):
    """Facts about a family, like scikit-learn's estimator tags."""

    reads_words: bool = False
    """Its data is a `Sample` over the labels given to `with_options`, and may be empty."""
    nonnegative_counts: bool = False
    """No count is negative, which L-BFGS acceleration needs."""
    may_reject: bool = True
    """An observation may be impossible, so online EM tries each before it accepts it."""
    nested_states: bool = False
    """Each state has hidden states of its own, so even a single one has local optima."""
    batch_per_state: int = 0
    """The least number of observations for each state in a mini-batch of the search."""
    densities: bool = False
    """Its scores depend on the data's units, so sizes are compared by BIC and not on a split."""
    search_first: int = 0
    """Online EM should hold back so many tokens of the stream, and run the batch search on them."""
    warm_up: bool = False
    """Online EM should first take steps on the pieces that `cut_long` gives."""


class FamilyHooks(ABC, Generic[D]):
    """The hooks. Those that give a family leave this one as it is."""

    @property
    def em_tags(self) -> FamilyTags:
        return FamilyTags()

    @abstractmethod
    def prepare(self, observations: Iterable[object]) -> D: ...

    def check_words(self, observations: object) -> None:
        """Refuse a collection whose layout would be misread once it is cut into batches."""

    def shared_labels(self, on_shards: OnShards) -> Alphabet:
        """The labels for `with_options`, if the data is no `Sample` and is held in shards."""
        return Alphabet()

    # Settings and sizes

    def check_options(self, options: FamilyOptions) -> None:
        """Refuse settings that this family cannot honour. Called when a learner is made."""
        if options.init is not None or options.prior:
            raise InvalidSetting(f"{type(self).__name__} takes no init, prior or fixed")
        if options.smoothing:
            raise InvalidSetting(f"{type(self).__name__} does its own smoothing, in maximise")

    def with_options(self, options: FamilyOptions, labels: Iterable[Label]) -> Self:
        """This family with the learner's smoothing, prior and fixed parts, over `labels`."""
        return self

    def starting_point(self, options: FamilyOptions, data: D) -> tuple[Self, Arrays | None]:
        """This family scaled to `data`, and the parameters of `init`: first, one for each state.

        Online EM also asks this with no data, if `init` is a model.
        """
        return self, None

    def with_default_prior(self) -> Self:
        """This family with smoothing that suits the few counts of a mini-batch."""
        return self

    def most_states(self) -> int:
        """The largest size to try when the size is chosen from the data."""
        raise InvalidSetting(f"{type(self).__name__} needs n_states")

    def n_estimated(self, n_states: int) -> int | None:
        """The number of free parameters for AIC and BIC, or None to count those of the model."""
        return None

    def diagnostics(self, counts: Arrays) -> tuple[str, ...]:
        """Notes on what looks wrong with a fit, given the counts of its last pass, if any."""
        return ()

    def score_scale(self, counts: Arrays, score: float) -> float:
        """What a tolerance is a fraction of, given the counts and the score of an E-step."""
        return abs(score)

    def min_batch_tokens(self, parameters: Arrays) -> float:
        """The fewest tokens (see `Family.sizes`) from which an M-step should be taken."""
        return sum(map(np.size, parameters)) / 16

    def cut_long(self, data: D) -> D:
        """`data` with long sequences cut up, so that even one makes mini-batches; or itself."""
        return data

    # The search. `SplitMerge` supplies the last four.

    def seeded_start(self, data: D, n_states: int, random: np.random.Generator) -> Estimate | None:
        """A start that is worked out from `data`, or None to use `initialise`."""
        return None

    def second_start(self, data: D, n_states: int, random: np.random.Generator) -> Estimate | None:
        """A start of another kind, which takes every second place in the race; or None."""
        return None

    def spare_states(self, n_states: int) -> int:
        """How many more states a start should have, to be merged away later."""
        return 0

    def split_busiest(
        self, estimate: Estimate, count: int, random: np.random.Generator
    ) -> Estimate:
        """Parameters with `count` more states."""
        return Estimate(estimate.parameters)

    def merge_closest(self, estimate: Estimate, n_states: int) -> Estimate:
        """`estimate` with only `n_states` states."""
        return estimate

    def search_moves(self, data: D, n_states: int, budget: float) -> list[Move]:
        """Moves that may leave a local optimum: about `budget`, divided by the states of each."""
        return []

    # Online EM

    def implied_counts(self, parameters: Arrays, counts: Arrays) -> Arrays:
        """Counts that stand for a starting model, and weigh about as much as `counts`."""
        return counts

    def rough_counts(self, parameters: Arrays, weight: float) -> Arrays:
        """Counts from no data, which serve only to make room for new labels in a starting model."""
        return tuple(weight * own for own in parameters)

    def as_endless(self) -> Self:
        """The family for one endless sequence, whose observations are single steps."""
        raise InvalidSetting("one endless sequence needs the family HMM, Process or HMMOf")

    def carry_filter(self, parameters: Arrays, counts: Arrays) -> Arrays:
        """For an endless sequence, `parameters` starting where the block with `counts` ended."""
        return parameters

    # An alphabet that grows with a stream

    @property
    def known_labels(self) -> Alphabet:
        """The labels that the parameters cover."""
        return Alphabet()

    def prepare_stream(
        self, observations: Iterable[object], labels: Alphabet, closed: bool
    ) -> tuple[D, Alphabet]:
        """Like `prepare`, over `labels`; and those, with any new ones added unless `closed`."""
        return self.prepare(observations), labels

    def awaits_labels(self, parts: Sequence[D]) -> bool:
        """Whether `parts` cannot be learnt from until a first label comes."""
        return False

    def with_labels_of(self, data: D) -> Self:
        """This family with room for the labels in `data`; itself if it has room."""
        return self

    def with_implied_labels(self) -> Self:
        """This family with the labels that a model needs beside those seen; or itself."""
        return self

    def padded_arrays(self, arrays: Arrays) -> Arrays:
        """Counts or parameters over fewer labels, with zeros for the rest."""
        return arrays

    # Checkpoints

    def checkpoint_prior(self) -> Arrays:
        """The pseudo-counts of `prior`, which a checkpoint must match."""
        return ()

    def checkpoint_fields(self) -> dict[str, float]:
        """The numbers that `starting_point` took from the data."""
        return {}

    def from_checkpoint(self, labels: Alphabet, read: Callable[[str], float]) -> Self:
        """This family over `labels`, with the `checkpoint_fields` that `read` gives."""
        return self

    def accepts_arrays(self, arrays: Arrays, n_states: int) -> bool:
        """Whether parameters or counts from a file are safe to compute with."""
        return True

    def read_columns(self, read: ReadColumn, labels: Alphabet) -> D:
        """The data whose `DataType.columns` were saved, checked."""
        return self.prepare(read(WHOLE, np.float64))
