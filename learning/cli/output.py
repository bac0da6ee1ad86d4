"""Standard output: rows of tab-separated cells, or one JSON document."""

import json
import math
import sys
from collections.abc import Iterable, Mapping, Sequence
from fractions import Fraction
from itertools import chain
from typing import Any

import numpy as np

from automata.arrays import Weights
from automata.names import BETWEEN_PARTS, is_name
from learning.cli.console import ESCAPES
from learning.data.readers.names import EMPTY_WORD
from learning.summary.spreadsheets import inert

_CHUNK_ROWS = 1 << 14  # formatted at one time
_UNSAFE = frozenset([*map(chr, ESCAPES), "\ufeff"])  # readers drop a byte-order mark


def cell(value: object) -> str:
    """A user's id or label, so that it stays one cell of text in a terminal or a spreadsheet."""
    text = written(value)
    if not text.isprintable():
        text = text.translate(ESCAPES)
    text = inert(text)
    return '"' + text.replace('"', '""') + '"' if text.startswith('"') else text


def spelt(word: Sequence[object]) -> str:
    """A word on one line: its labels between spaces, or as JSON if that would be unclear."""
    labels = list(map(written, word))
    return (" ".join(labels) if all(map(is_token, labels)) else as_json(word)) or EMPTY_WORD


def route(labels: Iterable[object]) -> str:
    """Events in one cell, for people to read: `pack > ship`."""
    return " > ".join(map(written, labels))


def written(value: object) -> str:
    """The text of an id or a label. A tuple is written as the readers match it: `scan+start`."""
    if isinstance(value, Fraction):
        from flint import fmpq

        return str(fmpq(*value.as_integer_ratio()))  # Python is slow to write many digits
    try:
        return BETWEEN_PARTS.join(map(written, value)) if isinstance(value, tuple) else str(value)
    except ValueError:  # and limits them, as in the coefficients of a formula
        limit = sys.get_int_max_str_digits()
        sys.set_int_max_str_digits(0)
        try:
            return str(value)
        finally:
            sys.set_int_max_str_digits(limit)


def weight_column(weights: Weights, *, json: bool) -> Weights:
    """Weights for `write_table`. A pair is not written as a label is."""
    if json or not (weights.size and isinstance(weights[0], tuple)):
        return weights
    from automata.semirings.text import write_weight

    return np.fromiter(map(write_weight, weights), object)


def is_token(text: str) -> bool:
    """Whether `text` can stand between spaces, be read back, and do nothing to a terminal."""
    return is_name(text) and text != EMPTY_WORD and _UNSAFE.isdisjoint(text)


def as_json(value: object) -> str:
    """Strict JSON: infinities become null, and what JSON has no type for becomes its text."""
    return json.dumps(_plain(value), ensure_ascii=False)


def write_json(value: object) -> None:
    """Write one document."""
    print(as_json(value))


def write_array(items: Iterable[str]) -> None:
    """Write JSON texts as one array, an item a line."""
    separator = "[\n"
    for item in items:
        sys.stdout.write(separator + item)
        separator = ",\n"
    print("[]" if separator == "[\n" else "\n]")


def write_table(
    columns: Mapping[str, Sequence[object] | Weights], *, json: bool, header: bool
) -> None:
    """Write a row, or an object, for each entry of the columns. NaN is a blank, or null."""
    size = len(next(iter(columns.values())))
    chunks = (
        {name: column[first : first + _CHUNK_ROWS] for name, column in columns.items()}
        for first in range(0, size, _CHUNK_ROWS)
    )
    if json:
        write_array(map(_objects, chunks))
        return
    if header or sys.stdout.isatty():
        print(*columns, sep="\t")
    for chunk in chunks:
        sys.stdout.write(_rows(chunk) + "\n")


def _rows(columns: Mapping[str, Sequence[object] | Weights]) -> str:
    codes, cells = [], []
    for column in columns.values():
        if isinstance(column, np.ndarray) and column.dtype.kind == "f" and np.isnan(column).any():
            codes.append("%s")
            cells.append(["" if math.isnan(own) else f"{own:.12g}" for own in column.tolist()])
        elif isinstance(column, np.ndarray) and column.dtype.kind in "fi":
            codes.append("%.12g" if column.dtype.kind == "f" else "%d")
            cells.append(column.tolist())
        else:
            codes.append("%s")
            cells.append(list(map(cell, column)))
    return _filled("\t".join(codes), "\n", cells)


def _objects(columns: Mapping[str, Sequence[object] | Weights]) -> str:
    cells = []
    for column in columns.values():
        if isinstance(column, np.ndarray) and column.dtype.kind in "fi":
            cells.append(np.where(np.isfinite(column), column.astype(object), "null").tolist())
        else:
            cells.append(list(map(as_json, column)))
    return _filled("{" + ", ".join(f'"{name}": %s' for name in columns) + "}", ",\n", cells)


def _filled(template: str, separator: str, cells: list[list[Any]]) -> str:
    """One formatting call for many rows is several times faster than one for each."""
    flat = tuple(chain.from_iterable(zip(*cells, strict=True)))
    return separator.join([template] * len(cells[0])) % flat


def _plain(value: object) -> object:
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    return value.__name__ if isinstance(value, type) else written(value)
