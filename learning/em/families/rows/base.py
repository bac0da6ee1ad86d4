"""What the families over rows share: columns and labels, constants from the data, and `Series`."""

import operator
from abc import abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from automata.alphabet import Alphabet, Label
from automata.arrays import Floats, Indices, offsets_of
from automata.errors import FormatError, InvalidSample
from automata.models.emissions.base import AnyEmission, Emission, placed, sized, stated_width
from automata.models.emissions.series import Series, check_collection
from learning.em.families.rows.schema import (
    SERIES,
    joint_schema,
    layout_of,
    over_schema,
    read_words,
    schema_of,
)
from learning.em.families.words import PIECE_LENGTH, unit_weight
from learning.em.family import Family, M_co
from learning.em.hooks import Arrays, FamilyOptions, FamilyTags, OnShards, ReadColumn

_SEARCHED = 50_000  # steps at the beginning of a stream
_PROBES = 512


@dataclass(frozen=True, kw_only=True, eq=False)
class RowFamily(Family[Series, M_co]):
    """A family over words of rows. Its last arrays belong to the emission's parts, one each.

    The learner fills in these fields.

    Attributes:
        schema: The columns and their labels.
        smoothing: The weight of the priors, or None for the default.
        unit: What one word weighs.
        calibrations: Each part's constants.
        probes: Some rows of the data, on which the search compares states.
    """

    schema: Alphabet = field(default_factory=Alphabet, repr=False)
    smoothing: float | None = field(default=None, repr=False)
    unit: float = field(default=1.0, repr=False)
    calibrations: Arrays = field(default=(), repr=False)
    probes: Floats = field(default_factory=lambda: np.zeros((0, 0)), repr=False)

    @property
    @abstractmethod
    def template(self) -> AnyEmission:
        """The emission, without parameters."""

    @cached_property
    def parts(self) -> tuple[Emission, ...]:
        """Its parts, with their columns and labels."""
        return over_schema(self.template.parts, self.schema)

    @property
    def em_tags(self) -> FamilyTags:
        return FamilyTags(may_reject=False, search_first=_SEARCHED, densities=True)

    def check_words(self, observations: object) -> None:
        check_collection(observations, layout_of(self.schema).width or stated_width(self.parts))

    def prepare(self, observations: Iterable[object]) -> Series:
        return read_words(observations, self.template.parts, self.schema, grows=True, sort=True)

    def prepare_stream(
        self, observations: Iterable[object], labels: Alphabet, closed: bool
    ) -> tuple[Series, Alphabet]:
        data = read_words(observations, self.template.parts, labels, grows=not closed, sort=False)
        return data, data.schema

    def shared_labels(self, on_shards: OnShards) -> Alphabet:
        return joint_schema(self.schema, self.template.parts, on_shards(self._schema_of))

    def _schema_of(self, observations: Iterable[object]) -> Alphabet:
        return self.prepare(observations).schema

    def join(self, parts: Sequence[Series]) -> Series:
        """Each part's schema must be a beginning of the longest one."""
        if len(parts) == 1:
            return parts[0]
        longest = max(parts, key=lambda part: len(part.schema))
        values = np.concatenate([longest.values[:0], *(p.values for p in parts if len(p.values))])
        offsets = offsets_of(np.concatenate([part.lengths for part in parts]))
        weights = np.concatenate([part.weights for part in parts])
        return Series(values, offsets, weights, longest.schema)

    def sizes(self, data: Series) -> Indices:
        return np.maximum(data.lengths, 1)

    def cut_long(self, data: Series) -> Series:
        return data if len(data.values) < 2 * PIECE_LENGTH * len(data) else data.cut(PIECE_LENGTH)

    def check_options(self, options: FamilyOptions) -> None:
        super().check_options(options._replace(smoothing=None))

    def with_options(self, options: FamilyOptions, labels: Iterable[Label]) -> Self:
        return replace(self, schema=self.schema.union(labels), smoothing=options.smoothing)

    def starting_point(self, options: FamilyOptions, data: Series) -> tuple[Self, Arrays | None]:
        family, values = self._with_schema_of(data), data.values
        if not data.weights.all():
            values = data[np.flatnonzero(data.weights)].values
        if options.model is None and all(np.isnan(own).all() for own in (values[:1], values)):
            raise InvalidSample("there is nothing to learn from: the words hold no values")
        calibrations = tuple(part.calibrate(values[:, span]) for part, span in placed(family.parts))
        count = min(len(values), _PROBES)
        probes = values[np.random.default_rng(0).choice(len(values), count, replace=False)]
        unit = unit_weight(data.weights)
        return replace(family, unit=unit, calibrations=calibrations, probes=probes), None

    def with_default_prior(self) -> Self:
        return self if self.smoothing is None else replace(self, smoothing=None)

    @property
    def known_labels(self) -> Alphabet:
        return self.schema

    def with_labels_of(self, data: Series) -> Self:
        """Also with the scales of columns that have only now begun to vary."""
        family, old = self._with_schema_of(data), self.calibrations
        if not (old and len(data.values)):
            return family
        pairs = zip(placed(family.parts), old, strict=True)
        new = tuple(part.recalibrated(own, data.values[:, span]) for (part, span), own in pairs)
        return family if all(map(operator.is_, new, old)) else replace(family, calibrations=new)

    def _with_schema_of(self, data: Series) -> Self:
        if len(data.schema) <= len(self.schema):
            return self
        layout = layout_of(data.schema)
        declared = schema_of(sized(self.template.parts, layout.width), layout.names)
        needed = max(map(data.schema.symbols.__getitem__, declared))
        for column, places in layout.places.items():
            last = int(np.fmax.reduce(data.values[:, column], initial=-1))
            needed = max(needed, places[last] if last >= 0 else 0)
        if needed < len(self.schema):
            return self
        return replace(self, schema=Alphabet(data.schema[: needed + 1]))

    def padded_arrays(self, arrays: Arrays) -> Arrays:
        padded = list(arrays)
        for place, part in enumerate(self.parts, -len(self.parts)):
            if part.labels is not None:
                own = arrays[place]
                zeros = np.zeros((*own.shape[:-1], len(part.labels) - own.shape[-1]))
                padded[place] = np.concatenate([own, zeros], axis=-1)
        return tuple(padded)

    def checkpoint_fields(self) -> dict[str, float]:
        fields: dict[str, float] = {"labels in use": len(self.schema), "unit": float(self.unit)}
        fields["calibrated parts"] = float(len(self.calibrations))
        for index, own in enumerate(self.calibrations):
            fields[f"constants of part {index}"] = float(len(own))
            fields |= {f"constant {index}.{at}": value for at, value in enumerate(own.tolist())}
        return fields

    def from_checkpoint(self, labels: Alphabet, read: Callable[[str], float]) -> Self:
        family, calibrations = replace(self, schema=labels, unit=read("unit")), []
        for index, part in enumerate(family.parts if read("calibrated parts") else ()):
            size = len(part.calibrate(np.zeros((0, part.columns or 1))))
            if read(f"constants of part {index}") != size:
                raise FormatError(f"the checkpoint's constants do not fit {part!r}")
            calibrations.append(np.array([read(f"constant {index}.{at}") for at in range(size)]))
        return replace(family, calibrations=tuple(calibrations))

    def read_columns(self, read: ReadColumn, labels: Alphabet) -> Series:
        kinds: dict[str, type[np.generic]] = {
            "values": np.float64,
            "lengths": np.int64,
            "weights": np.float64,
            "gaps": np.bool_,
        }
        columns = {name: read(name, kind) for name, kind in kinds.items()}
        values, lengths, weights, gaps = columns.values()
        sizes = int(lengths.sum()) * layout_of(labels).width, len(gaps), len(lengths)
        if (
            sizes != (len(values), len(values), len(weights))
            or not ((lengths >= 0) & (lengths <= len(values))).all()
        ):
            raise FormatError("the lengths of the waiting words do not fit their values")
        return SERIES.from_columns(columns, labels)
