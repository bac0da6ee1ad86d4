"""Writing a model as OpenFst text. Linear in the arcs, but for one sort."""

import math
import os
from collections.abc import Container
from typing import cast

import numpy as np

from automata.alphabet import Alphabet, Label
from automata.arrays import Floats, Indices, Weights, log_of
from automata.errors import FormatError, InvalidSetting
from automata.files import FilePath
from automata.formats.foreign import numbering, real_weights
from automata.formats.openfst.bare_labels import bare_names
from automata.formats.openfst.symbol_tables import EPSILON, write_table
from automata.formats.text import FileOptions, Files
from automata.models.ma import AnyModel
from automata.semirings.base import AnySemiring
from automata.storage.base import Arcs
from automata.storage.sparse import joined

_FINAL = -2  # the symbol of a line that gives a final weight
_DIGITS = 16  # after the point: enough for any float


def write(model: AnyModel, path: FilePath, options: FileOptions) -> Files:
    """The text of `model`, and that of its symbol table if a file is named for one.

    A model over pairs is a transducer, unless `alphabet` numbers the pairs themselves.
    """
    alphabet, _, symbols, acceptor, _ = options
    if symbols is not None and os.path.realpath(symbols) == os.path.realpath(path):
        raise InvalidSetting("the symbol table needs a file of its own")
    if all(own is None for own in options) and os.fspath(path).lower().endswith(".att"):
        acceptor = False  # HFST and foma expect two names on each arc
    labels = model.alphabet
    pairs = not acceptor and _are_pairs(labels) and (alphabet is None or labels[0] not in alphabet)
    two_sided = pairs or acceptor is False
    if pairs:
        if (None, None) in labels:
            raise FormatError("the label (None, None) would be read back as an epsilon arc")
        sides = cast(tuple[tuple[Label, Label], ...], labels)
        labels = Alphabet.sorted({side for pair in sides for side in pair} - {None})
    tables: Files = []
    if symbols is not None:
        names, table = write_table(labels)
        tables.append((symbols, table))
    elif alphabet is None:
        names = bare_names(labels, allow_text=two_sided)
    else:
        names = [*map(str, (numbering(labels, alphabet, "OpenFst")[0] + 1).tolist()), "0"]
    if pairs:
        name_of = dict(zip([*labels, None], names, strict=True))
        fields = [f"{name_of[given]}\t{name_of[made]}" for given, made in [*sides, (None, None)]]
    else:
        fields = [f"{name}\t{name}" for name in names] if two_sided else names
    lines, taken = [], set(names)
    listed = _listed(model, declares=pairs or not tables)
    for source, symbol, target, cost in zip(*(column.tolist() for column in listed), strict=True):
        line = str(source) if symbol == _FINAL else f"{source}\t{target}\t{fields[symbol]}"
        # A fifth field makes it clear that the fourth is a label.
        priced = cost or (two_sided and symbol != _FINAL)
        lines.append(f"{line}\t{_spelt(cost, taken)}\n" if priced else f"{line}\n")
    return [(path, "".join(lines)), *tables]


def _are_pairs(labels: Alphabet) -> bool:
    """Whether these are the labels of a transducer."""
    return bool(labels) and all(type(label) is tuple and len(label) == 2 for label in labels)


def _spelt(cost: float, names: Container[str]) -> str:
    """A cost, in a form that cannot be taken for an output label."""
    text, digits = "Infinity" if cost == math.inf else repr(cost + 0.0), _DIGITS
    while text in names and cost != math.inf:
        text, digits = f"{cost:.{digits}e}", digits + 1
    return text


def _listed(model: AnyModel, *, declares: bool) -> Arcs:
    """Each line as an arc with its cost, in the order of the file."""

    def rows(*columns: Indices | Floats | float) -> Arcs:
        return Arcs._make(np.broadcast_arrays(*columns))

    arcs = model.operators.arcs()
    initial, final, costs = (
        _costs(model.semiring, each) for each in (model.initial, model.final, arcs.weights)
    )
    lone = np.bincount(arcs.sources, minlength=len(final)) == 0
    stops, starts = np.flatnonzero((final != math.inf) | lone), np.flatnonzero(initial != math.inf)
    pieces = [arcs._replace(weights=costs), rows(stops, _FINAL, 0, final[stops])]
    start = model.n_states
    if len(starts) == 1 and initial[starts[0]] == 0:
        start = int(starts[0])
    elif len(starts):
        pieces.append(rows(start, EPSILON, starts, initial[starts]))
    else:
        pieces.append(rows(np.array([start]), _FINAL, 0, math.inf))
    if declares:
        # Only an arc can declare a label, so one that is never read gets an arc of weight zero.
        unread = np.flatnonzero(np.bincount(arcs.symbols, minlength=len(model.alphabet)) == 0)
        pieces.append(rows(start, unread, start, math.inf))
    listed = joined(pieces)
    by_state = np.where(listed.sources == start, -1, listed.sources)
    return listed.take(np.argsort(by_state, kind="stable"))


def _costs(semiring: AnySemiring, weights: Weights) -> Floats:
    if semiring.numeric and (semiring.selective or semiring.holds_logs):
        return semiring.to_costs(weights)
    numbers = real_weights(semiring, weights)
    for weight in numbers[numbers < 0][:1]:
        raise FormatError(f"OpenFst holds -ln of each weight, so it cannot hold {weight}")
    return -log_of(numbers)
