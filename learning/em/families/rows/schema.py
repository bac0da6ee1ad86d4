"""The columns of some words, and the labels in each, written as one alphabet that only grows.

In that form they take the place of a sample's alphabet, in streams, checkpoints and shards.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from automata.alphabet import MISSING, UNKNOWN, Alphabet, Label
from automata.arrays import Floats, Indices, offsets_of
from automata.models.emissions.base import Emission, encoded, placed, sized, stated_width
from automata.models.emissions.series import Gathered, Names, Series, gather
from learning.em.observations import Columns, DataType, Table, data_type

_COLUMN, _LABEL = "name of column", "label in column"
_MOST_FEATURES = 16  # columns that the test of drift looks at


class SchemaLayout(NamedTuple):
    """What a schema says. The width is zero until a step has been seen."""

    width: int
    names: Names
    labels: dict[int, Alphabet]
    places: dict[int, list[int]]
    """Where each column's labels are in the schema."""


@lru_cache(maxsize=8)
def layout_of(schema: Alphabet) -> SchemaLayout:
    """Read `schema`."""
    names, labels, places = list[str](), dict[int, list[Label]](), dict[int, list[int]]()
    for place, entry in enumerate(schema):
        match entry:
            case (kind, int(), str(name)) if kind == _COLUMN:
                names.append(name)
            case (kind, int(column), label) if kind == _LABEL:
                labels.setdefault(column, []).append(label)
                places.setdefault(column, []).append(place)
    alphabets = {column: Alphabet(own) for column, own in labels.items()}
    return SchemaLayout(len(names), tuple(names) if any(names) else None, alphabets, places)


def schema_of(parts: Sequence[Emission], names: Names) -> list[Label]:
    """The entries for the columns of `parts`, and for the labels that they have."""
    width = sum(part.columns or 1 for part in parts)
    entries: list[Label] = [(_COLUMN, at, name) for at, name in enumerate(names or [""] * width)]
    spans = placed(parts)
    return entries + [
        (_LABEL, span.start, own) for part, span in spans for own in part.labels or ()
    ]


def over_schema(parts: Sequence[Emission], schema: Alphabet) -> tuple[Emission, ...]:
    """`parts` with the columns and the labels of `schema`."""
    layout = layout_of(schema)
    return tuple(
        part
        if part.labels is None
        else part.changed(labels=layout.labels.get(span.start, Alphabet()))
        for part, span in placed(sized(parts, layout.width) if layout.width else parts)
    )


def read_words(
    words: object, parts: Sequence[Emission], schema: Alphabet, *, grows: bool, sort: bool
) -> Series:
    """`words` over `schema`, with new labels added if it `grows`: sorted, or as they appear."""
    if isinstance(words, Series) and words.schema[: len(schema) if grows else None] == schema:
        return words
    layout = layout_of(schema)
    if isinstance(words, Series):
        given = _decoded(words)
    else:
        given = gather(words, layout.width or stated_width(parts), layout.names)
    if not layout.width:
        if not len(given.cells):
            return Series(np.zeros((0, 0)), given.offsets, given.weights, schema)
        schema = schema.union(schema_of(sized(parts, given.cells.shape[1]), given.names))
    new = []
    for part, span in placed(over_schema(parts, schema)):
        if grows and part.labels is not None and UNKNOWN not in part.labels:
            labels, firsts, _ = given.labels(span.start)
            rows = dict(zip(labels, firsts.tolist(), strict=True))
            rows.pop(MISSING, None)
            for label in Alphabet.sorted(rows):
                new.append((0 if sort else rows[label], (_LABEL, span.start, label)))
    schema = schema.union(entry for _, entry in sorted(new, key=lambda own: own[0]))
    return replace(encoded(given, over_schema(parts, schema), "raise"), schema=schema)


def joint_schema(known: Alphabet, parts: Sequence[Emission], found: Iterable[Alphabet]) -> Alphabet:
    """The schema that several shards would have had if they had been read as one."""
    layouts = [layout for layout in map(layout_of, found) if layout.width]
    for first in layouts[:1]:
        known = known.union(schema_of(sized(parts, first.width), first.names))
    for column in sorted({column for layout in layouts for column in layout.labels}):
        labels = {label for layout in layouts for label in layout.labels.get(column, ())}
        known = known.union((_LABEL, column, label) for label in Alphabet.sorted(labels))
    return known


def _decoded(data: Series) -> Gathered:
    layout = layout_of(data.schema)
    cells = data.values.astype(object) if layout.labels else data.values
    for column, labels in layout.labels.items():
        symbols = np.nan_to_num(data.values[:, column], nan=-1).astype(np.int64)
        cells[:, column] = np.fromiter([*labels, MISSING], object)[symbols]
    return Gathered(cells, data.offsets, data.weights, layout.names)


class _SeriesType(DataType[Series]):
    def weights(self, data: Series) -> Floats:
        return data.weights

    def take(self, data: Series, indices: Indices, weights: Floats) -> Series:
        return data.take(indices, weights)

    def labels(self, data: Series) -> Alphabet:
        return data.schema

    def columns(self, data: Series) -> Columns:
        return dict(zip(("values", "lengths", "weights", "gaps"), self.contents(data), strict=True))

    def from_columns(self, columns: Columns, labels: Alphabet) -> Series:
        offsets = offsets_of(columns["lengths"])
        values = np.where(columns["gaps"], np.nan, columns["values"])
        shape = offsets[-1], layout_of(labels).width
        return Series(values.reshape(shape), offsets, columns["weights"], labels)

    def contents(self, data: Series) -> list[NDArray[Any]]:
        gaps = np.isnan(values := data.values.ravel())
        return [np.where(gaps, 0.0, values), data.lengths, data.weights, gaps]

    def add_features(self, data: Series, span: slice, rows: Indices, table: Table) -> Indices:
        """A word's length, and each column's mean and mean change."""
        offsets = data.offsets[span.start : span.stop + 1]
        lengths = np.diff(offsets)
        owners, columns = np.repeat(np.arange(len(rows)), lengths), [np.log1p(lengths)]
        for values in data.values[offsets[0] : offsets[-1], :_MOST_FEATURES].T:
            changes = np.where(owners[1:] == owners[:-1], np.abs(np.diff(values)), np.nan)
            for own in values, changes:
                seen = owners[: len(own)][own == own]
                counts = np.maximum(np.bincount(seen, minlength=len(rows)), 1)
                columns.append(np.bincount(seen, own[own == own], len(rows)) / counts)
        np.add.at(table(len(columns)), rows, np.column_stack(columns))
        return lengths


SERIES = _SeriesType()
data_type.register(Series, lambda _: cast(DataType[Any], SERIES))
