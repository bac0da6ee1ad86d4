"""The hidden Markov model whose states emit rows of values. A step costs states squared."""

import math
from collections.abc import Collection, Hashable, Iterable
from functools import cached_property, partial
from typing import TYPE_CHECKING, Generic, NoReturn, Self, cast

import numpy as np
from numpy.typing import ArrayLike

from automata.arrays import Floats, frozen, log_of, log_sum, offsets_of
from automata.collector import collector_paused
from automata.display import mime_bundle
from automata.engine.corpus.encoding import OnUnknown
from automata.errors import ImpossibleWord, InvalidModel, WordIndex
from automata.limits import check_cells
from automata.models.building import state_names
from automata.models.distribution import Seed, check_length, generator
from automata.models.emissions.base import (
    E_co,
    add_logs,
    checked_emission,
    distributions,
    encoded,
    sized,
)
from automata.models.emissions.series import Cells, Names, Series, gather, split_words
from automata.models.inference import listed_paths
from automata.models.stochastic import HMM
from automata.semirings.floats import LOG, NONNEGATIVE, NonNegative
from automata.settings import check_choice, check_integer
from automata.storage.factored import Factored

if TYPE_CHECKING:
    from automata.engine.backends.base import HiddenStateBackend
    from automata.engine.likelihoods.passes import AddLogs, HiddenChain


class EmissionHMM(Generic[E_co]):
    """A hidden Markov model over real numbers, counts or several channels. It never stops.

    A word has a row of values for each step: an array, a list of rows or a data frame, or a plain
    sequence if there is one column. NaN, None or `MISSING` is a gap. Scores are the natural logs of
    densities, so they may be positive.

    Args:
        initial: The distribution of the first state, which emits the first row.
        transition: A row for each state: the distribution of the next one.
        emissions: A `Gaussian`, `Poisson`, `Categorical`, `Channels` or `Emission` with parameters.
        columns: The columns' names, by which they are picked from a data frame.
        states: The states' names.
        clusters: For a mixture, its number of components: equal blocks of states, never left.
    """

    stops = False
    initial: Floats
    transition: Floats
    emissions: E_co
    columns: Names
    names: tuple[Hashable, ...] | None
    clusters: int | None

    def __init__(
        self,
        initial: ArrayLike,
        transition: ArrayLike,
        emissions: E_co,
        *,
        columns: Iterable[str] | None = None,
        states: Iterable[Hashable] | None = None,
        clusters: int | None = None,
    ) -> None:
        start = distributions(initial, "the initial weights")
        moves, size = distributions(transition, "the transitions"), len(start)
        if start.ndim != 1 or moves.shape != (size, size):
            raise InvalidModel(f"initial has shape {start.shape}, but transition {moves.shape}")
        parts = checked_emission(emissions).parts
        for part in (part for part in parts if len(part.parameters) != size):
            raise InvalidModel(
                f"{part!r} has parameters for {len(part.parameters)} states, not {size}"
            )
        width = sum(part.columns or 1 for part in parts)
        names = None if columns is None else tuple(columns)
        if names is not None and len({own for own in names if isinstance(own, str)}) != len(names):
            raise InvalidModel(f"the columns' names must be distinct strings, not {names}")
        if names is not None and len(names) != width:
            raise InvalidModel(f"there are {len(names)} names for {width} columns")
        check_integer("clusters", clusters, minimum=1, optional=True)
        blocks = np.arange(size) * (clusters or 1) // size
        if size % (clusters or 1) or moves[blocks[:, None] != blocks].any():
            raise InvalidModel(f"the states do not fall into {clusters} equal, separate blocks")
        vars(self).update(
            initial=frozen(start),
            transition=frozen(moves),
            emissions=emissions.with_parts(sized(parts, width)),
            columns=names,
            names=state_names(states, size),
            clusters=clusters,
        )

    @property
    def n_states(self) -> int:
        return len(self.initial)

    @property
    def n_columns(self) -> int:
        """The number of values at each step."""
        return sum(part.columns or 1 for part in self.emissions.parts)

    @property
    def states(self) -> tuple[Hashable, ...]:
        """The states' names; their indices if they have none."""
        return tuple(range(self.n_states)) if self.names is None else self.names

    def with_states(self, names: Iterable[Hashable] | None) -> Self:
        """The same model with these distinct names for its states, or with no names."""
        named = object.__new__(type(self))
        vars(named).update(self.__getstate__(), names=state_names(names, self.n_states))
        return named

    def n_free(self, *, zeros: bool = True, fixed: Collection[str] = ()) -> int:
        """The number of free parameters. Without `zeros`, no probability of zero counts."""
        blocks = np.arange(self.n_states) * (self.clusters or 1) // self.n_states
        starts = self.n_states if zeros else np.count_nonzero(self.initial)
        moves = np.count_nonzero(blocks[:, None] == blocks if zeros else self.transition)
        emitted = sum(part.n_free(zeros, fixed) for part in self.emissions.parts)
        counts = {"initial": starts - 1, "transition": moves - self.n_states, "emissions": emitted}
        return int(sum(count for name, count in counts.items() if name not in fixed))

    @cached_property
    def chain(self) -> HMM[NonNegative]:
        """The hidden states alone, as an `HMM` with one label."""
        steps = {"step": np.ones(self.n_states)}
        return HMM(NONNEGATIVE, self.initial, self.transition, steps).with_states(self.names)

    def log_prob(self, words: Iterable[object], *, unknown: OnUnknown = "raise") -> Floats:
        """The log-density of each word: minus infinity if it is impossible, never NaN."""
        data = self.encode(words, unknown)
        return self._engine.log_probs(data.offsets, self._logs_of(data))

    prefix_log_prob = log_prob

    def surprisal(self, words: Iterable[object], *, unknown: OnUnknown = "raise") -> list[Floats]:
        """For each word, minus the log-density of each step, given those before it."""
        data = self.encode(words, unknown)
        logs, _ = self._engine.filtered(data.offsets, self._logs_of(data))
        return split_words(0.0 - logs, data.offsets)

    def viterbi(
        self, words: Iterable[object], *, unknown: OnUnknown = "raise"
    ) -> list[tuple[float, list[int]]]:
        """For each word, the joint log-density of the word and its best path, and that path.

        An impossible word gets minus infinity and no states.
        """
        data = self.encode(words, unknown)
        logs, states = self._engine.viterbi(data.offsets, self._logs_of(data))
        bounds = data.offsets.tolist()
        with collector_paused():
            paths = listed_paths(states, map(slice, bounds, bounds[1:]))
            for index in np.flatnonzero(logs == -math.inf):
                paths[index] = []
            return list(zip(logs.tolist(), paths, strict=True))

    def posterior(self, word: object) -> Floats:
        """A row for each step of `word`: the distribution of the state, given all the word."""
        return self.posteriors([word])[0]

    def posteriors(self, words: Iterable[object]) -> list[Floats]:
        """The `posterior` of each of `words`."""
        data = self.encode(words)
        check_cells(shape := (len(data.values), self.n_states), "the posteriors")
        rows = np.empty(shape)

        def keep(steps: slice, posteriors: Floats) -> tuple[()]:
            np.minimum(posteriors[:, : self.n_states], 1, out=rows[steps])
            return ()

        given = data.offsets, self._logs_of(data), np.ones(len(data)), keep
        for index in np.flatnonzero(self._engine.smoothed(*given, moves=False).logs == -math.inf):
            cause = " has probability zero, so it has no posterior"
            raise ImpossibleWord(("the word at index ", WordIndex(int(index)), cause))
        return split_words(rows, data.offsets)

    def best_paths(self, word: object, count: int = 1) -> list[tuple[float, list[int]]]:
        """The `count` likeliest paths of `word`, best first, each as `viterbi` gives it."""
        from automata.engine.backends.paths import best_paths

        check_integer("count", count, minimum=0)
        backend, steps = self._unrolled(word)
        if not len(steps):
            return [(0.0, [])] if count else []
        return best_paths(backend, steps, int(count), moves_last=False)

    def sample_paths(self, word: object, count: int = 1, *, seed: Seed = None) -> list[list[int]]:
        """Draw `count` paths, each with its probability given `word`, which must be possible."""
        from automata.engine.backends.paths import posterior_paths

        check_integer("count", count, minimum=0)
        backend, steps = self._unrolled(word)
        if not len(steps):
            return [[] for _ in range(count)]
        drawn = posterior_paths(backend, steps, count, generator(seed), moves_last=False)
        return cast(list[list[int]], drawn.tolist())

    def filter(self, prefix: object = ()) -> "RowFilter":
        """A filter that has read `prefix`, and takes further rows one at a time."""
        data, beliefs = self.encode([prefix]), log_of(self.initial)
        steps, last = self._engine.filtered(data.offsets, self._logs_of(data))
        for step in np.flatnonzero(steps == -math.inf)[:1]:
            raise ImpossibleWord(f"the prefix has probability zero: step {step} cannot occur")
        if len(steps):
            beliefs = log_sum(last[:, None] + log_of(self.transition))
        return RowFilter(self, beliefs, float(steps.sum()))

    def sample(
        self, count: int = 1, *, seed: Seed = None, prefix: object = (), length: int | None = None
    ) -> list[Cells]:
        """Draw `count` words of `length` steps, which begin with `prefix`.

        Each is an array with a row a step. It holds objects if a channel holds labels.
        """
        return [word for word, _ in self._drawn(count, generator(seed), prefix, length)]

    def sample_with_states(
        self, count: int = 1, *, seed: Seed = None, prefix: object = (), length: int | None = None
    ) -> list[tuple[Cells, list[int]]]:
        """As `sample`, and the same words for a seed, each with the path that made it."""
        drawn = self._drawn(count, random := generator(seed), prefix, length)
        if not count or (given := len(drawn[0][0]) - len(drawn[0][1])) == 0:
            return drawn
        # The states of the prefix are drawn given the one that follows it.
        from automata.engine.backends.paths import paths_to

        backend, steps = self._unrolled(prefix)
        if given == length:
            heads = self.sample_paths(prefix, count, seed=random)
        else:
            ends = np.array([path[0] for _, path in drawn], np.int32)
            heads = paths_to(backend, steps, ends, random)[:, :-1].tolist()
        return [(word, head + tail) for (word, tail), head in zip(drawn, heads, strict=True)]

    def encode(self, words: Iterable[object], unknown: OnUnknown = "raise") -> Series:
        """`words` as the emissions read them, checked. What this gives passes through unchanged."""
        if isinstance(words, Series) and words.values.shape[1] == self.n_columns:
            return words
        check_choice("unknown", unknown, ("raise", "zero"))
        return encoded(gather(words, self.n_columns, self.columns), self.emissions.parts, unknown)

    def log_densities(self, word: object) -> Floats:
        """A row for each step of `word`: the log-density of its values in each state."""
        from automata.engine.simd.vectors import aligned

        data = self.encode([word])
        check_cells((len(data.values), self.n_states), "the densities", copies=4)
        self._logs_of(data)(slice(None), out := aligned(len(data.values), self.n_states))
        return out[:, : self.n_states]

    def _drawn(
        self, count: int, random: np.random.Generator, prefix: object, length: int | None
    ) -> list[tuple[Cells, list[int]]]:
        head = gather([prefix], self.n_columns, self.columns).cells
        check_integer("count", count, minimum=0)
        check_length(length, len(head), stops=False)
        check_cells((count, length or 0, self.n_columns), "the sample", copies=4)
        chain, steps = self.chain, (length or 0) - len(head)
        if len(head):
            chain = HMM(NONNEGATIVE, self.filter(head).belief, self.transition, chain.emissions)
        paths = [path for _, path in chain.sample_with_states(count, seed=random, length=steps)]
        states = np.array(paths, np.int64).ravel()
        rows = np.column_stack([part.draw(states, random) for part in self.emissions.parts])
        words = split_words(rows, offsets_of(np.full(count, steps)))
        if len(head):
            words = [np.concatenate([head, word]) for word in words]
        return list(zip(words, paths, strict=True))

    def _unrolled(self, word: object) -> tuple["HiddenStateBackend", Cells]:
        """An automaton with a label for each step of `word`, and the word of those labels."""
        from automata.engine.backends.dense import DenseBackend

        logs = self.log_densities(word)
        weights = (
            LOG.from_logs(own) for own in (log_of(self.initial), logs, log_of(self.transition))
        )
        initial, emissions, transition = map(np.ascontiguousarray, weights)
        final = LOG.full(self.n_states, LOG.one)
        backend = DenseBackend(LOG, initial, Factored(LOG, emissions, transition), final)
        return backend, np.arange(len(logs), dtype=np.int32)

    def _logs_of(self, data: Series) -> "AddLogs":
        return partial(add_logs, self.emissions.parts, data.values)

    @cached_property
    def _engine(self) -> "HiddenChain":
        from automata.engine.likelihoods.passes import HiddenChain

        return HiddenChain(self.initial, self.transition)

    def __repr__(self) -> str:
        counts = {"state": self.n_states, "column": self.n_columns}
        sizes = ", ".join(f"{n} {noun}{'s' * (n != 1)}" for noun, n in counts.items())
        return f"<EmissionHMM of {self.emissions!r}: {sizes}>"

    def _repr_mimebundle_(self, include: object = None, exclude: object = None) -> object:
        return mime_bundle(self)

    def __getstate__(self) -> dict[str, object]:
        return {key: own for key, own in vars(self).items() if key not in ("chain", "_engine")}

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError(f"a model is immutable, so {name} cannot be set")


class RowFilter:
    """What an `EmissionHMM` believes after the steps so far. Made by its `filter` method.

    Attributes:
        log_prob: The log-density of the steps so far.
    """

    def __init__(self, model: EmissionHMM[E_co], beliefs: Floats, log_prob: float) -> None:
        self._densities, self._moves = model.log_densities, log_of(model.transition)
        self._beliefs, self.log_prob = beliefs, log_prob

    def update(self, row: object) -> float:
        """Read one step and return its surprisal. A refused step leaves the filter as it was."""
        joint = self._beliefs + self._densities([row])[0]
        if (log := float(log_sum(joint))) == -math.inf:
            raise ImpossibleWord(f"{row!r} has probability zero after the steps so far")
        self._beliefs = log_sum((joint - log)[:, None] + self._moves)
        self.log_prob += log
        return 0.0 - log

    @property
    def belief(self) -> Floats:
        """The distribution of the state that the next step will come from."""
        return np.exp(self._beliefs)
