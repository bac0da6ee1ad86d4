"""The JSON that scikit-splearn writes for an `Automaton`: dense real matrices over 0, 1, ...

A prefix, suffix or factor automaton is converted to the one that weighs whole words.
Linear in the entries.
"""

from collections.abc import Callable

import numpy as np

from automata.arrays import Floats
from automata.errors import FormatError
from automata.files import FilePath
from automata.formats.fields import Document, choice, dump_json, expect, field
from automata.formats.foreign import by_number, named, numbering, real_weights
from automata.formats.native.arrays import from_list
from automata.formats.text import FileOptions, Files, ModelFile
from automata.limits import MAX_LABELS, MAX_STATES, check_cells, check_limit
from automata.models.ma import MA, AnyModel
from automata.semirings.floats import REAL, Real
from automata.storage.dense import Dense


def recognises(file: ModelFile) -> bool:
    """Whether scikit-splearn wrote the file."""
    return file.is_json and ("automaton" in file.document or "hankel" in file.document)


def read(file: ModelFile, options: FileOptions) -> MA[Real]:
    """The automaton in the file. Symbol `i` stands for `alphabet[i]`, or for `i` itself."""
    if "hankel" in file.document:
        raise FormatError("this is a scikit-splearn Hankel matrix, not an automaton")
    saved = field(file.document, "automaton", dict)
    n_symbols, n_states = field(saved, "nbL", int), field(saved, "nbS", int)
    check_limit(n_states, MAX_STATES, "states")
    check_limit(n_symbols, MAX_LABELS, "labels")
    initial, final = (
        _vector(_values(field(saved, key, dict), key), n_states, key)
        for key in ("initial", "final")
    )
    listed = field(saved, "transitions", list)
    if len(listed) != n_symbols:
        raise FormatError(f"nbL is {n_symbols}, but there are {len(listed)} transition matrices")
    given = [_matrix(each, n_states, f"transitions[{at}]") for at, each in enumerate(listed)]
    alphabet = named(n_symbols, options.alphabet)
    check_cells((max(len(alphabet), 1), n_states, n_states), "the matrices")
    matrices = np.zeros((len(alphabet), n_states, n_states))
    for symbol, matrix in enumerate(given):
        matrices[symbol] = matrix
    return _classic(MA.from_operators(alphabet, initial, Dense(REAL, matrices), final), saved)


def write(model: AnyModel, path: FilePath, options: FileOptions) -> Files:
    """The document of a model whose weights are real numbers."""
    numbers, n_symbols = numbering(model.alphabet, options.alphabet, "scikit-splearn")
    if not (n_symbols and model.n_states):
        raise FormatError("scikit-splearn needs at least one state and one label")
    initial, final, matrices = (
        real_weights(model.semiring, weights)
        for weights in (model.initial, model.final, model.operators.dense())
    )
    automaton = {
        "nbL": n_symbols,
        "nbS": int(model.n_states),
        "type": "classic",
        "initial": _wrapped(initial),
        "final": _wrapped(final),
        "transitions": list(map(_wrapped, by_number(matrices, numbers, n_symbols))),
    }
    return [(path, dump_json({"automaton": automaton}))]


def _classic(model: MA[Real], saved: Document) -> MA[Real]:
    # Imported late, because it brings in most of the algebra.
    from automata.algebra.totals import series

    conversions: dict[str, Callable[[MA[Real]], MA[Real]]] = {
        "classic": lambda same: same,
        "prefix": series.from_prefix_series,
        "suffix": series.from_suffix_series,
        "factor": series.from_substring_series,
    }
    return choice(saved, "type", conversions)(model)


def _wrapped(array: Floats) -> Document:
    return {"numpy.ndarray": {"values": array.tolist(), "dtype": "float64"}}


def _values(saved: object, what: str) -> list[object]:
    return field(field(expect(saved, dict, what), "numpy.ndarray", dict), "values", list)


def _vector(values: object, size: int, what: str) -> Floats:
    return from_list(_sized(values, size, what), np.float64, what)


def _matrix(saved: object, size: int, what: str) -> Floats:
    rows = _sized(_values(saved, what), size, what)
    vectors = [_vector(row, size, f"row {index} of {what}") for index, row in enumerate(rows)]
    return np.array(vectors).reshape(size, size)


def _sized(values: object, size: int, what: str) -> list[object]:
    listed = expect(values, list, what)
    if len(listed) != size:
        raise FormatError(f"nbS is {size}, but {what} has length {len(listed)}")
    return listed
