"""What a state emits: a density, its sufficient statistics and an M-step, with no recursion.

The first half of `Emission` is what a user writes. The second is what models and learners call. It
is built on the first, and the built-in emissions replace it with kernels.
"""

import copy
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import ClassVar, Self, TypeAlias, TypeVar, cast

import numpy as np
from numpy.typing import ArrayLike

from automata.alphabet import Alphabet
from automata.arrays import Flags, Floats, frozen
from automata.errors import InvalidModel, InvalidSample, InvalidSetting
from automata.models.emissions.series import Cells, Gathered, Series
from automata.settings import check_integer

_CHECKED = 8192  # rows at a time, which stay in the cache
_PULL = 0.02  # of a pseudo-count: enough to keep the mean statistics off their bounds


class Emission(ABC):
    """A family of densities over a row of numbers, with a member for each state.

    A subclass writes `log_density`, `statistics` and `maximise`; and `draw`, if it is to be
    sampled. None of them meets a gap: a step with one in any of its columns is left out.

    Attributes:
        parameters: An array with a row for each state. It is empty until it is learnt or given.
        columns: The number of values that it reads at each step. None takes those that are there.
    """

    parameters: Floats = frozen(np.zeros((0, 0)))
    columns: int | None = None
    labels: Alphabet | None = None
    """If its column holds labels and not numbers, those."""
    requirement: ClassVar[str] = "which the emission does not allow"
    """How the message ends when a value is not `allowed`."""
    separable: ClassVar[tuple[str, ...]] = ()
    """The parts that `fixed` can name."""

    def __init__(self, parameters: ArrayLike | None = None, *, columns: int | None = None) -> None:
        check_integer("columns", columns, minimum=1, optional=True)
        self.columns = columns
        if parameters is not None:
            self.parameters = frozen(finite_array(parameters, "the parameters"))

    @abstractmethod
    def log_density(self, rows: Floats) -> Floats:
        """The log-density of each of `rows` in each state: a row a step, and a column a state."""

    @abstractmethod
    def statistics(self, rows: Floats) -> Floats:
        """The sufficient statistics of each of `rows`: a row a step."""

    @abstractmethod
    def maximise(self, means: Floats) -> Floats:
        """The M-step: the parameters of each state, from its row of mean statistics."""

    def draw(self, states: Cells, random: np.random.Generator) -> Cells:
        """A random row from each of `states`."""
        raise InvalidModel(f"{type(self).__name__} has no draw method, so it cannot be sampled")

    def allowed(self, rows: Floats) -> Flags:
        """Whether each value may occur. What it says of a gap does not matter."""
        return np.ones((1, 1), np.bool_)

    def tables(self) -> Mapping[str, Floats]:
        """The parameters by name, as people read them, each with a row for each state."""
        return {"parameters": self.parameters}

    # What models call

    @property
    def parts(self) -> tuple["Emission", ...]:
        """The emission of each channel."""
        return (self,)

    def with_parts(self, parts: Sequence["Emission"]) -> Self:
        return cast(Self, parts[0])

    def changed(self, **attributes: object) -> Self:
        """A copy with other attributes, and without what was worked out from the old ones."""
        other = copy.copy(self)
        vars(other).update(attributes)
        vars(other).pop("_prepared", None)
        return other

    def add_logs(self, rows: Floats, out: Floats) -> None:
        """Add the log-densities to the first columns of `out`."""
        size, seen = len(self.parameters), _complete(rows)
        with np.errstate(divide="ignore", over="ignore", invalid="ignore"):
            logs = np.asarray(self.log_density(given := rows[seen]))
        if logs.shape != (len(given), size):
            raise InvalidModel(
                f"{type(self).__name__}.log_density gave shape {logs.shape} for {len(given)} rows "
                f"and {size} states"
            )
        if not logs.max(initial=0) < np.inf:
            row, state = np.argwhere(~(logs < np.inf))[0]
            raise InvalidModel(
                f"{type(self).__name__}.log_density gave {logs[row, state]} for "
                f"{given[row].tolist()} in state {state}"
            )
        out[seen, :size] += logs

    def n_free(self, zeros: bool, fixed: Collection[str]) -> int:
        """The number of free parameters, as in `EmissionHMM.n_free`."""
        return self.parameters.size

    # What learners call. Sums have a row for each state, and can be added and scaled.

    def calibrate(self, rows: Floats) -> Floats:
        """A vector of constants from the data, which hold for a whole fit."""
        statistics = self._statistics(rows[_complete(rows)])
        return np.asarray(statistics.sum(axis=0) / max(len(statistics), 1))

    def recalibrated(self, calibration: Floats, rows: Floats) -> Floats:
        """`calibration` itself, unless it rests on too little and a stream's next `rows` say more.

        Sums that were taken with the old one must hold for the new.
        """
        return calibration

    def sums(self, rows: Floats, weights: Floats, calibration: Floats) -> Floats:
        """The weighted sums of the statistics, for each column of `weights`."""
        seen = _complete(rows)
        statistics, weights = self._statistics(rows[seen]), weights[seen]
        return np.column_stack([weights.sum(axis=0), weights.T @ statistics])

    def estimate(
        self, sums: Floats, calibration: Floats, prior: float, fixed: Collection[str]
    ) -> Floats:
        """The parameters for `sums`, with a prior that weighs so many steps.

        Without a prior, a state that has no weight keeps its own.
        """
        if not sums.any() and len(self.parameters) == len(sums):
            return self.parameters.copy()
        totals = sums[:, :1] + _PULL * prior
        means = (sums[:, 1:] + _PULL * prior * calibration) / np.where(totals > 0, totals, 1)
        means[unused := totals[:, 0] <= 0] = calibration
        with np.errstate(all="ignore"):
            parameters = np.array(self.maximise(means), np.float64)
        if len(parameters) != len(sums) or not np.isfinite(parameters).all():
            if not sums.any():
                raise InvalidSample(f"{self!r} has nothing to learn from: every step has a gap")
            raise InvalidSample(
                f"{type(self).__name__}.maximise must give a row of finite parameters for each "
                f"state, but gave {parameters.tolist()} for the mean statistics {means.tolist()}"
            )
        if unused.any() and self.parameters.shape == parameters.shape:
            parameters[unused] = self.parameters[unused]
        return parameters

    def expected_sums(self, calibration: Floats) -> Floats | None:
        """The sums that one step in each state has on average, if they are known."""
        return None

    def _statistics(self, rows: Floats) -> Floats:
        statistics = np.asarray(self.statistics(rows), np.float64)
        return statistics[:, None] if statistics.ndim == 1 else statistics

    def __repr__(self) -> str:
        return f"{type(self).__name__}()"


class Channels:
    """Emissions that read the columns in order, and are independent given the state.

    Each reads one column unless it is given `columns`. If only one could read more, it takes
    those that are left.
    """

    def __init__(self, *emissions: "AnyEmission") -> None:
        if not emissions:
            raise InvalidSetting("Channels needs at least one emission, such as Gaussian()")
        self.parts: tuple[Emission, ...] = tuple(
            part for own in emissions for part in checked_emission(own).parts
        )

    def with_parts(self, parts: Sequence[Emission]) -> Self:
        return type(self)(*parts)

    def __getitem__(self, index: int) -> Emission:
        return self.parts[index]

    def __len__(self) -> int:
        return len(self.parts)

    def __repr__(self) -> str:
        return f"Channels({', '.join(map(repr, self.parts))})"


AnyEmission: TypeAlias = Emission | Channels
Emitted = TypeVar("Emitted", bound=AnyEmission)
E_co = TypeVar("E_co", bound=AnyEmission, covariant=True)


class BuiltIn(Emission):
    """An emission with kernels, which also take gaps."""

    def log_density(self, rows: Floats) -> Floats:
        from automata.engine.simd.vectors import aligned

        self.add_logs(np.array(rows, np.float64), out := aligned(len(rows), len(self.parameters)))
        return out[:, : len(self.parameters)]

    def statistics(self, rows: Floats) -> Floats:
        raise InvalidModel(f"{type(self).__name__} adds up its statistics in sums")

    def maximise(self, means: Floats) -> Floats:
        raise InvalidModel(f"{type(self).__name__} takes its M-step in estimate")


def checked_emission(given: object) -> AnyEmission:
    """`given`, if it is an emission."""
    if not isinstance(given, Emission | Channels):
        raise InvalidSetting(f"expected an emission such as Gaussian(), not {given!r}")
    return given


def stated_width(parts: Sequence[Emission]) -> int | None:
    """The number of columns, unless the data is to say."""
    widths = [part.columns for part in parts]
    return None if widths.count(None) == 1 else sum(width or 1 for width in widths)


def sized(parts: Sequence[Emission], width: int) -> tuple[Emission, ...]:
    """`parts`, each with its number of columns out of `width`."""
    spare = width - sum(part.columns or 1 for part in parts)
    if spare < 0 or (spare and stated_width(parts)):
        raise InvalidSample(f"the emissions read {width - spare} columns, but a step has {width}")
    return tuple(part if part.columns else part.changed(columns=1 + spare) for part in parts)


def placed(parts: Sequence[Emission]) -> Iterator[tuple[Emission, slice]]:
    """Each of `parts`, with its columns."""
    end = 0
    for part in parts:
        yield part, slice(end, end := end + (part.columns or 1))


def encoded(given: Gathered, parts: Sequence[Emission], unknown: str = "raise") -> Series:
    """The words as the numbers that `parts` read, checked."""
    columns = []
    for part, span in placed(parts):
        if part.labels is not None:
            columns.append(given.symbols(span.start, part.labels, unknown)[:, None])
            continue
        columns.append(values := given.numbers(span))
        for first in range(0, len(values), _CHECKED):
            if not (allowed := part.allowed(some := values[first : first + _CHECKED])).all():
                for row, column in np.argwhere(~allowed & ~np.isnan(some))[:1]:
                    raise given.refusal(first + row, span.start + column, part.requirement)
    values = np.hstack(columns) if len(columns) > 1 else columns[0]
    # Kernels are compiled for one kind of array.
    return Series(np.require(values, requirements=("C", "A", "W")), given.offsets, given.weights)


def add_logs(parts: Sequence[Emission], values: Floats, steps: slice, out: Floats) -> None:
    """The engine's `AddLogs`, once it is given `parts` and `values`."""
    for part, span in placed(parts):
        part.add_logs(np.ascontiguousarray(values[steps, span]), out)


def finite_array(given: ArrayLike, what: str) -> Floats:
    """A copy of `given`, with a row for each state."""
    try:
        array = np.array(given, np.float64)
    except (TypeError, ValueError) as error:
        raise InvalidModel(f"{what} must be an array of numbers: {error}") from error
    if not (array.ndim and array.size):
        raise InvalidModel(f"{what} must have a row for each state, not shape {array.shape}")
    for place in np.argwhere(~np.isfinite(array))[:1]:
        raise InvalidModel(f"{what} of state {place[0]} hold {array[tuple(place)]}")
    return array


def by_column(given: ArrayLike, what: str, columns: int | None) -> Floats:
    """A copy of `given` as a row a state and a column a column; a vector is one column."""
    array = finite_array(given, what)
    table = array[:, None] if array.ndim == 1 else array
    if table.ndim != 2 or columns not in (None, table.shape[1]):
        raise InvalidModel(
            f"{what} must have a row a state and a value a column, not {array.shape}"
        )
    return table


def distributions(given: ArrayLike, what: str) -> Floats:
    """A copy of `given`, whose last axis must hold probabilities that sum to one."""
    from automata.models.precision import rounding_error
    from automata.models.stochastic import TOLERANCE

    rows = finite_array(given, what)
    totals = rows.sum(axis=-1, keepdims=True)
    errors = np.abs(totals - 1)
    slack = TOLERANCE if errors.max() <= TOLERANCE else rounding_error(given, rows.shape[-1])
    negative = (rows < 0).any(axis=-1, keepdims=True)
    for state in np.flatnonzero(negative | (errors > max(slack, TOLERANCE)))[:1]:
        cause = "hold a negative" if negative.flat[state] else f"sum to {totals.flat[state]}, not 1"
        raise InvalidModel(f"{what}{f' of state {state}' * (rows.ndim > 1)} {cause}")
    return np.where(errors > TOLERANCE, rows / totals, rows)


def _complete(rows: Floats) -> Flags | slice:
    gaps = np.isnan(rows)
    return np.asarray(~gaps.any(axis=1)) if gaps.any() else slice(None)
