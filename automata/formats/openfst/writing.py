"""Writing a model as OpenFst text. Linear in the arcs, but for one sort."""

import math
import os
from collections.abc import Container, Sequence
from typing import cast

import numpy as np

from automata.alphabet import END, Alphabet, Label
from automata.arrays import Floats, Indices, Weights, log_of
from automata.errors import FormatError, InvalidSetting
from automata.files import FilePath
from automata.formats.foreign import numbering, real_weights
from automata.formats.openfst.bare_labels import bare_names
from automata.formats.openfst.symbol_tables import EPSILON, LARGEST_NUMBER, write_table
from automata.formats.text import FileOptions, Files
from automata.models.ma import AnyModel
from automata.semirings.base import AnySemiring
from automata.storage.base import Arcs
from automata.storage.sparse import joined

_FINAL = -2  # the symbol of a line that gives a final weight
_DIGITS = 16  # after the point: enough for any float


def write(model: AnyModel, path: FilePath, options: FileOptions) -> Files:
    """The text of `model`, and those of the symbol tables for which files are named.

    A model over pairs is a transducer, unless `alphabet` numbers the pairs themselves.
    """
    alphabet, symbols, acceptor = options.alphabet, options.symbols, options.acceptor
    paths = [own for own in (symbols, options.output_symbols) if own is not None]
    if len(set(map(os.path.realpath, [path, *paths]))) <= len(paths):
        raise InvalidSetting("each symbol table needs a file of its own")
    if all(own is None for own in options) and os.fspath(path).lower().endswith(".att"):
        acceptor = False  # HFST and foma expect two names on each arc
    labels = model.alphabet
    pairs = not acceptor and _are_pairs(labels) and (alphabet is None or labels[0] not in alphabet)
    two_sided = pairs or acceptor is False
    columns: list[Sequence[Label]] = [labels, labels]
    if pairs:
        if (None, None) in labels:
            raise FormatError("the label (None, None) would be read back as an epsilon arc")
        columns = list(zip(*cast(tuple[tuple[Label, Label], ...], labels), strict=True))
    tables: Files = []
    name_of: list[dict[Label, str]] = []  # END, which is in no alphabet, stands for epsilon
    for side, column in enumerate(columns if len(paths) == 2 else [[*columns[0], *columns[1]]]):
        own = Alphabet.sorted(set(column) - {None}) if pairs else labels
        if paths:
            names, table = write_table(own)
            tables.append((paths[side], table))
        elif alphabet is None:
            names = bare_names(own, allow_text=two_sided)
        else:
            names = [*map(str, (numbering(own, alphabet, "OpenFst")[0] + 1).tolist()), "0"]
        name_of.append({None: names[-1], END: names[-1]} | dict(zip(own, names, strict=False)))
    fields = [name_of[0][label] for label in (*columns[0], END)]
    if two_sided:
        outputs = (name_of[-1][label] for label in (*columns[1], END))
        fields = [f"{given}\t{made}" for given, made in zip(fields, outputs, strict=True)]
    sources, codes, targets, costs = _listed(model, declares=pairs or not tables)
    # Costs repeat, so each is spelt once. A fifth field makes it clear that the fourth is a label.
    (distinct, places), taken = np.unique(costs, return_inverse=True), set(names)
    endings = np.array([f"\t{_spelt(cost, taken)}\n" for cost in distinct.tolist()], object)[places]
    endings[(costs == 0) & ~((codes != _FINAL) & two_sided)] = "\n"
    rows = zip(*(own.tolist() for own in (sources, codes, targets, endings)), strict=True)
    lines = [
        f"{source}{end}" if symbol == _FINAL else f"{source}\t{target}\t{fields[symbol]}{end}"
        for source, symbol, target, end in rows
    ]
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
    listed = listed.take(np.argsort(by_state, kind="stable"))
    if not (
        model.names and all(type(own) is int and 0 <= own < LARGEST_NUMBER for own in model.names)
    ):
        return listed
    numbers = np.array(model.names, np.int64)  # as a file gave them
    numbers = np.append(numbers, numbers.max() + 1)
    return listed._replace(sources=numbers[listed.sources], targets=numbers[listed.targets])


def _costs(semiring: AnySemiring, weights: Weights) -> Floats:
    if semiring.numeric and (semiring.selective or semiring.holds_logs):
        return semiring.to_costs(weights)
    numbers = real_weights(semiring, weights)
    for weight in numbers[numbers < 0][:1]:
        raise FormatError(f"OpenFst holds -ln of each weight, so it cannot hold {weight}")
    return -log_of(numbers)
