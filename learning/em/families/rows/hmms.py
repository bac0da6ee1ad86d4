"""The family of hidden Markov models over any emission: Baum-Welch, starts, `init` and `fixed`.

Parameters are the initial weights, the transitions, and each part's array. Counts are those of
starts, moves and last states, and then each part's sums.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, fields, replace
from functools import partial
from typing import TYPE_CHECKING, Any, Self, cast

import numpy as np

from automata.alphabet import Alphabet, Label
from automata.arrays import Floats, Indices, log_sum
from automata.errors import InvalidSample, InvalidSetting
from automata.limits import check_cells
from automata.models.emissions.base import (
    AnyEmission,
    E_co,
    Emission,
    Emitted,
    add_logs,
    checked_emission,
    placed,
)
from automata.models.emissions.hmm import EmissionHMM
from automata.models.emissions.series import Series
from automata.settings import check_choice
from learning.em.families.automata import STRENGTH
from learning.em.families.rows.base import RowFamily
from learning.em.families.rows.kernel_start import kernel_guess
from learning.em.families.rows.kmeans import coordinates, kmeans, nearest_centres
from learning.em.families.rows.schema import layout_of, read_words, schema_of
from learning.em.families.starts import learnt_model, pseudo_counts
from learning.em.families.words import PIECE_LENGTH, impossible_word, log_likelihood_of
from learning.em.hooks import Arrays, Estimate, FamilyOptions, FamilyTags
from learning.em.search.split_merge import SplitMerge, jittered
from learning.estimation.parameters import divided
from learning.estimation.split_merge import merge_axis, split_axis
from learning.fit import Learner

if TYPE_CHECKING:
    from automata.engine.likelihoods.passes import AddLogs

STARTS, PAIRS, ENDS = range(3)

_MOST_STATES = 128
_FEW_STEPS = 3.5  # in a state, and as a percentage of all: so few may be outliers
_CLUSTERED = 2000  # rows, at least, that a start is worked out on
_START_PRIOR = 0.1  # of a cluster's size, so that a start rules nothing out
_SPLIT_SHARE = 0.7  # of a split state's sums, which come from its own half of the probes


@dataclass(frozen=True, eq=False)
class HMMOf(RowFamily[EmissionHMM[E_co]], SplitMerge[Series, EmissionHMM[E_co]]):
    """Hidden Markov models whose states emit a row of values at each step.

    Args:
        emission: `Gaussian()`, `Gaussian("full")`, `Poisson()`, `Categorical()`, `Channels` of
            those, or an `Emission` of your own.
    """

    emission: E_co
    _: KW_ONLY
    fixed: frozenset[str] = field(default=frozenset(), repr=False)
    prior: Mapping[str, Floats] = field(default_factory=dict, repr=False)
    origin: EmissionHMM[Any] | None = field(default=None, repr=False)
    """The starting model, whose zeros are kept."""

    def __post_init__(self) -> None:
        if any(len(part.parameters) for part in checked_emission(self.emission).parts):
            raise InvalidSetting(
                "HMMOf takes an emission without parameters, such as Gaussian(); to start from "
                "given ones, put them in an EmissionHMM and pass that as init"
            )

    @property
    def template(self) -> AnyEmission:
        return self.emission

    @property
    def name(self) -> str:
        return f"HMMOf({self.emission!r})"

    @property
    def em_tags(self) -> FamilyTags:
        tags = super().em_tags
        return tags if self.origin is None else tags._replace(may_reject=True, search_first=0)

    def most_states(self) -> int:
        return _MOST_STATES

    # The two steps

    def expect(self, parameters: Arrays, data: Series) -> tuple[Arrays, float]:
        counts, log_probs = self.count(parameters, data, data.weights)
        return counts, log_likelihood_of(log_probs, data.weights)

    def count(
        self, parameters: Arrays, data: Series, weights: Floats, evidence: "AddLogs | None" = None
    ) -> tuple[Arrays, Floats]:
        """The expected counts, and the log-density of each word with any further `evidence`."""
        from automata.engine.likelihoods.passes import HiddenChain

        parts = self._holding(parameters)

        def logs(steps: slice, out: Floats) -> None:
            add_logs(parts, data.values, steps, out)
            if evidence is not None:
                evidence(steps, out)

        found = HiddenChain(*parameters[:2]).smoothed(
            data.offsets,
            logs,
            weights,
            lambda steps, posteriors: self._sums(parts, data.values[steps], posteriors),
        )
        sums = (own[: len(found.starts)] for own in found.collected)
        return (found.starts, found.moves, found.ends, *sums), found.logs

    def log_probs(self, parameters: Arrays, data: Series) -> Floats:
        """The log-density of each word."""
        from automata.engine.likelihoods.passes import HiddenChain

        logs = partial(add_logs, self._holding(parameters), data.values)
        return HiddenChain(*parameters[:2]).log_probs(data.offsets, logs)

    def maximise(self, counts: Arrays, previous: Arrays) -> Arrays:
        size, weight = len(counts[STARTS]), self.smoothing
        each = STRENGTH * self.unit / size if weight is None else weight
        chain = []
        for place, name in enumerate(("initial", "transition")):
            extra = each + self.prior.get(name, 0)
            if self.origin is not None:
                extra = extra * (getattr(self.origin, name) > 0)
            raised = counts[place] + extra
            own = divided(raised, raised.sum(axis=-1, keepdims=True), previous[place])
            chain.append(previous[place] if name in self.fixed else own)
        if "emissions" in self.fixed:
            return (*chain, *previous[2:])
        tables, extra = [], float(self.prior.get("emissions", 0))
        # The search takes M-steps that have no previous parameters, but always with a prior.
        parts = self._holding(previous) if weight == 0 or self.origin else self.parts
        for part, sums, own in zip(parts, counts[ENDS + 1 :], self.calibrations, strict=True):
            steps = STRENGTH * self.unit if weight is None else weight
            if weight and part.labels is not None:
                sums, steps = sums + weight, 0.0
            tables.append(part.estimate(sums, own, steps + extra, self.fixed))
        return (*chain, *tables)

    def model(self, parameters: Arrays) -> EmissionHMM[E_co]:
        initial, transition, *tables = parameters
        for part, span in placed(self.parts):
            if part.labels is not None and not part.labels:
                raise InvalidSample(f"column {span.start} holds no label, only gaps")
        for own in tables:
            own.flags.writeable = False
        return EmissionHMM(
            initial,
            transition,
            cast(E_co, self.emission.with_parts(self._holding(parameters))),
            columns=layout_of(self.schema).names,
            states=self.origin.names if self.origin else None,
            clusters=self.origin.clusters if self.origin else None,
        )

    def _holding(self, parameters: Arrays) -> list[Emission]:
        pairs = zip(self.parts, parameters[2:], strict=True)
        return [part.changed(parameters=own) for part, own in pairs]

    def _sums(self, parts: Sequence[Emission], rows: Floats, weights: Floats) -> list[Floats]:
        return [
            part.sums(np.ascontiguousarray(rows[:, span]), weights, own)
            for (part, span), own in zip(placed(parts), self.calibrations, strict=True)
        ]

    def score_scale(self, counts: Arrays, score: float) -> float:
        return float(self.visits(counts).sum()) * layout_of(self.schema).width

    def diagnostics(self, counts: Arrays) -> tuple[str, ...]:
        numeric = any(part.labels is None for part in self.parts)
        if not (counts and numeric) or "emissions" in self.fixed:
            return ()
        steps, names = self.visits(counts) / self.unit, self.origin and self.origin.names
        rare = (steps > 0.5) & (steps < min(_FEW_STEPS, _FEW_STEPS * steps.sum() / 100))
        return tuple(
            f"state {names[state] if names else state} explains only {steps[state]:.0f} of "
            f"{steps.sum():,.0f} steps; if that is an outlier, make it a gap and fit again"
            for state in np.flatnonzero(rare).tolist()
        )

    def n_estimated(self, n_states: int) -> int | None:
        if self.origin is None:
            return None
        return self.origin.n_free(zeros=False, fixed=self.fixed) + (
            0 if "emissions" in self.fixed else n_states * self._new_labels()
        )

    def _new_labels(self) -> int:
        assert self.origin is not None
        pairs = zip(self.parts, self.origin.emissions.parts, strict=True)
        return sum(len(new.labels or ()) - len(old.labels or ()) for new, old in pairs)

    # Settings

    def check_options(self, options: FamilyOptions) -> None:
        init, names = options.init, ["initial", "transition", "emissions"]
        if isinstance(init, type) or not isinstance(init, EmissionHMM | Learner | None):
            raise InvalidSetting(f"init must be an EmissionHMM or a learner, not {init!r}")
        if isinstance(init, EmissionHMM):
            self._check_start(init, options.n_states)
        for name in options.prior or ():
            check_choice(f"a part of the prior of {self.name}", name, names)
        names += dict.fromkeys(name for part in self.emission.parts for name in part.separable)
        for name in options.fixed:
            check_choice(f"a fixed part of {self.name}", name, names)

    def _check_start(self, model: EmissionHMM[Any], n_states: int | None) -> None:
        if list(map(repr, model.emissions.parts)) != list(map(repr, self.emission.parts)):
            raise InvalidSetting(f"init emits by {model.emissions!r}, not by {self.emission!r}")
        if n_states not in (None, model.n_states):
            raise InvalidSetting(f"n_states is {n_states}, but init has {model.n_states}")

    def with_options(self, options: FamilyOptions, labels: Iterable[Label]) -> Self:
        family, size = self, options.n_states
        if isinstance(options.init, EmissionHMM):
            family, size = self._from(options.init), options.init.n_states
        shapes = {"initial": (size,), "transition": (size, size)} if size else {}
        prior = {
            name: pseudo_counts(name, own, cast(Any, shapes.get(name)), None)
            for name, own in (options.prior or {}).items()
            if np.isscalar(own) or name != "emissions"
        }
        if len(prior) < len(options.prior or ()):
            raise InvalidSetting("the prior of emissions must be one number: its weight, in steps")
        family = replace(family, fixed=frozenset(options.fixed), prior=prior)
        return RowFamily.with_options(family, options, labels)

    def _from(self, model: EmissionHMM[Any]) -> Self:
        schema = Alphabet(schema_of(model.emissions.parts, model.columns))
        return replace(self, emission=unlearnt(model.emissions), schema=schema, origin=model)

    def prepare(self, observations: Iterable[object]) -> Series:
        grows = self.origin is None
        return read_words(observations, self.emission.parts, self.schema, grows=grows, sort=True)

    def starting_point(self, options: FamilyOptions, data: Series) -> tuple[Self, Arrays | None]:
        if options.init is None:
            return super().starting_point(options, data)
        model = options.model or learnt_model(options.init, cast(Any, data), options.n_states)
        if not isinstance(model, EmissionHMM):
            raise InvalidSetting(f"init must learn an EmissionHMM, not {type(model).__name__}")
        self._check_start(model, options.n_states)
        family, _ = super().starting_point(options, data)
        if self.origin is not None:
            family = family._from(self.origin)  # a stream adds its labels afterwards
        tables = []
        for old, new in zip(model.emissions.parts, family.parts, strict=True):
            tables.append(old.parameters)
            if old.labels != new.labels:  # a learner saw other labels, or in another order
                known, unseen = old.probabilities, np.full(model.n_states, 1e-9)
                own = np.column_stack([known.get(label, unseen) for label in new.labels or ()])
                tables[-1] = own / own.sum(axis=1, keepdims=True)
        if options.model is None and self.fixed:
            family = replace(family, origin=model)
        return family, (model.initial.copy(), model.transition.copy(), *map(np.array, tables))

    def with_default_prior(self) -> Self:
        prior = {name: extra for name, extra in self.prior.items() if extra.ndim}
        family = super().with_default_prior()
        return replace(family, prior=prior) if self.prior else family

    # Starts

    def initialise(self, data: Series, n_states: int, random: np.random.Generator) -> Arrays:
        check_cells((n_states, n_states), f"a model of {n_states:,} states", copies=10)
        return self.from_responsibilities(*self.first_guess(data, n_states, random), random)

    def first_guess(
        self, data: Series, n_states: int, random: np.random.Generator
    ) -> tuple[Floats, Floats]:
        """Some rows of `data`, and each one's share in each state. This one runs k-means."""
        values = data.values if len(data.values) else self.probes
        count = min(len(values), max(_CLUSTERED, 20 * n_states))
        rows = values[random.choice(len(values), count, replace=False)]
        points = coordinates(self.parts, rows)
        return rows, np.eye(n_states)[nearest_centres(points, kmeans(points, n_states, random))]

    def second_start(
        self, data: Series, n_states: int, random: np.random.Generator
    ) -> Estimate | None:
        if (guess := kernel_guess(self.parts, data, n_states, random)) is None:
            return None
        rows, shares, moves = guess
        initial, noise, *tables = self.from_responsibilities(rows, shares, random)
        # States that the moments cannot tell apart must not start at a saddle.
        moves = moves * np.sqrt(noise)
        return Estimate((initial, moves / moves.sum(axis=1, keepdims=True), *tables))

    def from_responsibilities(
        self, rows: Floats, shares: Floats, random: np.random.Generator
    ) -> Arrays:
        """Parameters whose states emit their `shares` of `rows`, and move at random."""
        size = shares.shape[1]
        # A state with no rows takes a random part of them all, so that no two states are the same.
        shares = (
            shares + random.standard_exponential(shares.shape) ** 2 * ~shares.any(axis=0) / size
        )
        weight = _START_PRIOR * len(rows) / size
        tables = [
            part.estimate(sums, own, weight, ())
            for part, sums, own in zip(
                self.parts, self.row_sums(rows, shares), self.calibrations, strict=True
            )
        ]
        moves = random.dirichlet(np.full(size, 4.0), size) + random.random() * np.eye(size)
        return np.full(size, 1 / size), moves / moves.sum(axis=1, keepdims=True), *tables

    def row_sums(self, rows: Floats, shares: Floats) -> list[Floats]:
        """Each part's sums over `rows`, with a column of `shares` for each state."""
        from automata.engine.simd.vectors import aligned

        size = shares.shape[1]
        (weights := aligned(*shares.shape))[:, :size] = shares
        return [own[:size] for own in self._sums(self.parts, rows, weights)]

    # Splitting and merging

    def spare_states(self, n_states: int) -> int:
        return 0 if self.prior else super().spare_states(n_states)

    def visits(self, counts: Arrays) -> Floats:
        return np.asarray(counts[PAIRS].sum(axis=1) + counts[ENDS])

    def predictions(self, estimate: Estimate) -> Floats:
        """Each state's distribution over the probes, for this step and for the next."""
        profiles = self._profiles(estimate)
        return np.hstack([profiles, estimate.parameters[1] @ profiles])

    def _profiles(self, estimate: Estimate) -> Floats:
        """The probes come from the mixture of the states, so that divides their densities."""
        from automata.engine.simd.vectors import aligned

        size, visits = len(estimate.parameters[0]), self.visits(estimate.counts)
        logs = aligned(len(self.probes), size)
        add_logs(self._holding(estimate.parameters), self.probes, slice(None), logs)
        logs = np.maximum(logs[:, :size], -1e100)
        logs -= log_sum(logs.T + np.log(visits + 1e-300)[:, None])[:, None]
        shares = np.exp(logs - logs.max(axis=0))
        return np.asarray((shares / shares.sum(axis=0)).T)

    def split_counts(
        self, counts: Arrays, states: Indices, random: np.random.Generator, strong: bool
    ) -> Arrays:
        """A state and its copy lean to the two halves of the probes that it explains."""
        profiles = self._profiles(Estimate(self.maximise(counts, counts), counts))
        points, size = coordinates(self.parts, self.probes), len(profiles)
        shares = np.vstack([profiles, profiles[states]])
        for copy, state in enumerate(states.tolist(), size):
            drawn = points[random.choice(len(points), 64, p=profiles[state])]
            side = nearest_centres(points, kmeans(drawn, 2, random))
            for own, half in ((state, side), (copy, 1 - side)):
                shares[own] *= half + 1e-3
        chain = [split_axis(own, states) for own in counts[: ENDS + 1]]
        chain[PAIRS] = split_axis(chain[PAIRS], states, 0)
        shares *= (self.visits(tuple(chain)) / shares.sum(axis=1))[:, None]
        split = np.isin(np.arange(len(shares)), states) | (np.arange(len(shares)) >= size)
        sums = [split_axis(own, states, 0) for own in counts[ENDS + 1 :]]
        for own, leaning in zip(sums, self.row_sums(self.probes, shares.T), strict=True):
            own[split] += _SPLIT_SHARE * (leaning - own)[split]
        if strong:  # copies may also differ only in how they move
            chain[PAIRS] *= random.standard_exponential(chain[PAIRS].shape)
        return (*jittered(tuple(chain), 0.5, random), *sums)

    def merge_counts(self, counts: Arrays, groups: Indices) -> Arrays:
        merged = [merge_axis(own, groups, 0) for own in counts]
        merged[PAIRS] = merge_axis(merged[PAIRS], groups)
        return tuple(merged)

    # Streams

    def implied_counts(self, parameters: Arrays, counts: Arrays) -> Arrays:
        visits = self.visits(counts)
        visits += visits.mean() / 10  # a state that `counts` misses must not be forgotten
        sums = []
        for part, own, seen in zip(
            self._holding(parameters), self.calibrations, counts[ENDS + 1 :], strict=True
        ):
            each = part.expected_sums(own)
            sums.append(seen if each is None else (each.T * visits).T)
        starts = parameters[0] * counts[STARTS].sum()
        return (starts, parameters[1] * visits[:, None], 0 * starts, *sums)

    def rough_counts(self, parameters: Arrays, weight: float) -> Arrays:
        size = len(parameters[0])
        nothing = self.row_sums(self.probes[:0], np.zeros((0, size)))
        even = np.full(size, float(weight))
        return self.implied_counts(parameters, (even / size, np.diag(even), 0 * even, *nothing))

    def checkpoint_prior(self) -> Arrays:
        return tuple(self.prior[name] for name in sorted(self.prior))

    def accepts_arrays(self, arrays: Arrays, n_states: int) -> bool:
        # Kernels index these without a check of their own.
        if len(self.calibrations) != len(self.parts):
            return False
        nothing = np.zeros((0, layout_of(self.schema).width))
        chain = np.ones(n_states), np.eye(n_states)
        counts = (*chain, chain[0], *self.row_sums(nothing, np.zeros((0, n_states))))
        plain = replace(self, origin=None, fixed=frozenset(), smoothing=None)
        return not any((own < 0).any() for own in arrays[:2]) and any(
            [own.shape for own in arrays] == [own.shape for own in kind]
            for kind in (counts, plain.maximise(counts, counts))
        )

    def as_endless(self) -> Self:
        if "initial" in self.fixed:
            raise InvalidSetting('an endless sequence has no "initial" to hold fixed')
        return cast(
            Self, EndlessRows(**{own.name: getattr(self, own.name) for own in fields(self)})
        )


@dataclass(frozen=True, eq=False)
class EndlessRows(HMMOf[E_co]):
    """One endless sequence, as `Endless` is for labels. Data holds one step in each word."""

    def expect(self, parameters: Arrays, data: Series) -> tuple[Arrays, float]:
        block = _as_one_word(data)
        counts, (log,) = self.count(parameters, block, block.weights)
        if log == -np.inf:
            logs = self.model(parameters).surprisal(block)[0]
            raise impossible_word(int(np.argmax(logs == np.inf)))
        return (self.visits(counts), *counts[1:]), float(log)

    def carry_filter(self, parameters: Arrays, counts: Arrays) -> Arrays:
        return (counts[ENDS] @ parameters[1], *parameters[1:])

    def maximise(self, counts: Arrays, previous: Arrays) -> Arrays:
        # The starting model's zeros say where the sequence began, not where it spends its time.
        starts = counts[STARTS] + 1e-12
        return (starts / starts.sum(), *super().maximise(counts, previous)[1:])

    def cut_long(self, data: Series) -> Series:
        return _as_one_word(data).cut(PIECE_LENGTH)

    def prepare_stream(
        self, observations: Iterable[object], labels: Alphabet, closed: bool
    ) -> tuple[Series, Alphabet]:
        data, labels = super().prepare_stream([observations], labels, closed)
        steps = len(data.values)
        return replace(data, offsets=np.arange(steps + 1), weights=np.ones(steps)), labels


def unlearnt(emission: Emitted) -> Emitted:
    """`emission` without its parameters."""
    blank = Emission.parameters
    return cast(
        Emitted, emission.with_parts([own.changed(parameters=blank) for own in emission.parts])
    )


def _as_one_word(data: Series) -> Series:
    return replace(data, offsets=np.array([0, len(data.values)]), weights=np.ones(1))
