"""The library's own format: a versioned JSON document that keeps a model exactly.

The class, semiring, labels, storage and every bit of every weight come back. Time and memory are
linear in the weights stored. Reading runs no code, and validates the model as building one does.
"""

import re
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np

from automata.algebra.constructions.distribution import clip
from automata.alphabet import Alphabet
from automata.arrays import Indices, Weights
from automata.errors import AutomataError, FormatError
from automata.files import FilePath
from automata.formats.fields import Document, choice, dump_json, expect, field
from automata.formats.native.arrays import Shape, decode_array, encode_array
from automata.formats.native.emissions import decode_hmm, encode_hmm
from automata.formats.native.labels import decode_label, encode_label
from automata.formats.native.weights import (
    decode_semiring,
    decode_weights,
    encode_semiring,
    encode_weights,
)
from automata.formats.text import FileOptions, Files, ModelFile
from automata.limits import MAX_STATES, check_cells, check_limit
from automata.models.clipped import Clipped
from automata.models.emissions.hmm import EmissionHMM
from automata.models.fma import FMA
from automata.models.language_model import LanguageModel
from automata.models.ma import MA, AnyModel
from automata.models.psr import PSR
from automata.models.square import Square
from automata.models.stochastic import HMM, PFA, Process, StoppingHMM
from automata.models.transducer import Transducer
from automata.semirings.base import AnySemiring
from automata.storage.backoff import back_off_class
from automata.storage.base import Arcs, Storage
from automata.storage.blocks import Blocks
from automata.storage.dense import Dense
from automata.storage.factored import Factored
from automata.storage.sparse import Sparse

FORMAT = "multiplicity-automata"
VERSION = 2
"""The newest version. A model that version 1 holds without loss is still saved in that."""
MAX_FALLBACKS = 1000
"""The longest chain of fallbacks: validation makes a pass over the states for each link."""

_CLASSES_OF_VERSION_1 = (MA, FMA, PFA, StoppingHMM, Process, HMM, Transducer)
_KEYS_OF_VERSION_1 = {"class", "semiring", "alphabet", "initial", "final", "operators"}
_SEMIRINGS_OF_VERSION_1 = {
    *("REAL", "NONNEGATIVE", "LOG", "TROPICAL", "VITERBI"),
    *("RATIONAL", "NATURAL", "BOOLEAN", "symbolic", "custom"),
}

_CLASSES: dict[str, type[AnyModel]] = {
    kind.__name__: kind for kind in (*_CLASSES_OF_VERSION_1, LanguageModel, PSR)
}


def recognises(file: ModelFile) -> bool:
    """Any JSON is taken for ours, so that the error says what it lacks."""
    return file.is_json


def write(
    model: AnyModel | Clipped | EmissionHMM[Any], path: FilePath, options: FileOptions
) -> Files:
    """A clipped distribution is saved as its signed model, and a square as its root."""
    if isinstance(model, Square):  # an older reader would take the root for the model
        marks = {"version": VERSION, "squared": {"stops": bool(model.stops)}}
        return [(path, dump_json(to_document(model.root) | marks))]
    if isinstance(model, EmissionHMM):
        head = {"format": FORMAT, "version": VERSION, "class": EmissionHMM.__name__}
        names = {} if model.names is None else {"states": _encode_names(model.names)}
        return [(path, dump_json(head | encode_hmm(model) | names))]
    if not isinstance(model, Clipped):
        return [(path, dump_json(to_document(model)))]
    how = {"floor": float(model.floor), "stops": bool(model.stops)}
    return [(path, dump_json(to_document(model.model) | {"clipped": how}))]


def read(file: ModelFile, options: FileOptions) -> AnyModel | Clipped | EmissionHMM[Any]:
    """What `write` saved. Only a user's own semiring or emission has to be given."""
    _check_head(file.document)
    if file.document.get("class") == EmissionHMM.__name__:
        return decode_hmm(file.document, options.emission).with_states(_names(file.document))
    try:
        model = _from_document(file.document, options.semiring)
        if "squared" in file.document:
            return Square(model, stops=field(field(file.document, "squared", dict), "stops", bool))
        if "clipped" not in file.document:
            return model
        how = field(file.document, "clipped", dict)
        return clip(model, stopping=field(how, "stops", bool), floor=field(how, "floor", float))
    except ValueError as error:
        # Python will not print a very long integer, even to say what is wrong with it.
        # Numbers of unbounded size are saved in quotes.
        if isinstance(error, AutomataError) or not re.search('"-?[0-9]', file.text):
            raise
        raise FormatError("a number of thousands of digits is not valid there") from error


def to_document(model: AnyModel) -> Document:
    """The model as an object that `json` can write."""
    if type(model) not in _CLASSES.values():
        raise FormatError(
            f"a {type(model).__name__} cannot be saved, only one of {', '.join(_CLASSES)}"
        )
    semiring = encode_semiring(model.semiring)
    body: Document = {
        "class": type(model).__name__,
        "semiring": semiring,
        "alphabet": [encode_label(label) for label in model.alphabet],
        "initial": encode_weights(model.working.semiring, model.working.initial),
        "final": encode_weights(model.working.semiring, model.working.final),
        "operators": _encode_storage(model.working.operators),
    }
    if model.names is not None:
        body["states"] = _encode_names(model.names)
    old = body.keys() <= _KEYS_OF_VERSION_1 and semiring["name"] in _SEMIRINGS_OF_VERSION_1
    old = old and type(model) in _CLASSES_OF_VERSION_1
    if old and model.semiring.selective:
        old = not any(part.backs_off for part, _ in model.operators.blocks())
    if old and model.semiring.symbolic:
        old = not any(weight.has_roots for own in model.working.stored() for weight in own.flat)
    return {"format": FORMAT, "version": 1 if old else VERSION, **body}


def _encode_names(names: tuple[Hashable, ...]) -> list[object]:
    """Any hashable may name a state. If one has no JSON form, all are saved as their text."""
    try:
        return list(map(encode_label, names))
    except AutomataError:
        texts = list(map(str, names))
        if len(set(texts)) < len(texts):
            texts = [f"{text} ({index})" for index, text in enumerate(texts)]
        return list(texts)


def _check_head(document: Document) -> None:
    if document.get("format") != FORMAT:
        raise FormatError(f'this JSON is not a saved model: it lacks "format": "{FORMAT}"')
    version = field(document, "version", int)
    if not 1 <= version <= VERSION:
        advice = "; upgrade multiplicity-automata" if version > VERSION else ""
        raise FormatError(f"format version {version} cannot be read, only 1 to {VERSION}{advice}")


def _names(document: Document) -> list[Hashable] | None:
    return (
        list(map(decode_label, field(document, "states", list))) if "states" in document else None
    )


def _from_document(document: Document, semiring: AnySemiring | None) -> AnyModel:
    kind = choice(document, "class", _CLASSES)
    semiring = decode_semiring(field(document, "semiring", dict), semiring).working
    alphabet = Alphabet([decode_label(label) for label in field(document, "alphabet", list)])
    initial, final = (
        decode_weights(semiring, field(document, key, dict), (None,), key)
        for key in ("initial", "final")
    )
    operators = _StorageDecoder(field(document, "operators", dict), semiring, len(alphabet)).read()
    return kind.from_operators(alphabet, initial, operators, final).with_states(_names(document))


def _encode_storage(operators: Storage) -> Document:
    def head(storage: str, **weights: Weights) -> Document:
        arrays = {key: encode_weights(operators.semiring, array) for key, array in weights.items()}
        return {"storage": storage, "states": int(operators.n_states), **arrays}

    def listed(arcs: Arcs) -> Document:
        columns = zip(Arcs._fields[:3], arcs[:3], strict=True)
        indices = {key: encode_array(column.astype(np.int64)) for key, column in columns}
        return {**indices, "weights": encode_weights(operators.semiring, arcs.weights)}

    if operators.block_diagonal:
        parts = [_encode_storage(part) for part, _ in operators.blocks()]
        return head("blocks") | {"parts": parts}
    if whole := operators.as_arrays():
        if whole.factored:
            return head("factored", emissions=whole.emissions, transition=whole.transitions[0])
        return head("dense", matrices=whole.transitions)
    arcs, emissions, fallbacks, discounts = operators.stored_arcs()
    if fallbacks is None or discounts is None:
        return head("sparse") | listed(arcs if emissions is None else operators.arcs())
    _check_fallbacks(fallbacks)
    saved = {"fallbacks": encode_array(fallbacks)}
    return head("back-off", discounts=discounts) | saved | listed(arcs)


def _check_fallbacks(fallbacks: Indices) -> None:
    # Pointer jumping: each round doubles how far `onward` reaches, and adds up the links.
    onward = fallbacks
    links = (onward >= 0).astype(np.int64)
    while (going := onward >= 0).any():
        links = links + np.where(going, links[onward], 0)
        onward = np.where(going, onward[onward], -1)
    check_limit(int(links.max(initial=0)), MAX_FALLBACKS, "fallbacks in a chain")


class _StorageDecoder:
    """Reads the matrices of a model, or one block of them."""

    def __init__(self, document: Document, semiring: AnySemiring, n_symbols: int) -> None:
        self.document = document
        self.semiring = semiring
        self.n_symbols = n_symbols
        self.n_states = field(document, "states", int)
        check_limit(self.n_states, MAX_STATES, "states")
        if self.n_states < 0:
            raise FormatError(f"a model cannot have {self.n_states} states")

    def read(self, *, nested: bool = False) -> Storage:
        readers: dict[str, Callable[[], Storage]] = {
            "dense": self._dense,
            "sparse": self._sparse,
            "factored": self._factored,
            "back-off": self._back_off,
        }
        if not nested:
            readers["blocks"] = self._blocks
        return choice(self.document, "storage", readers)()

    def _dense(self) -> Storage:
        size = self.n_states
        # With no labels the file holds no entry, yet validation sums to a square matrix.
        check_cells((size, size), "a dense matrix")
        return Dense(self.semiring, self._weights("matrices", (self.n_symbols, size, size)))

    def _sparse(self) -> Storage:
        return Sparse(self.semiring, self.n_symbols, self.n_states, self._arcs())

    def _factored(self) -> Storage:
        emissions = self._weights("emissions", (self.n_symbols, self.n_states))
        transition = self._weights("transition", (self.n_states, self.n_states))
        return Factored(self.semiring, emissions, transition)

    def _back_off(self) -> Storage:
        if not (kind := back_off_class(self.semiring)):
            raise FormatError(
                "back-off storage needs REAL, NONNEGATIVE, TROPICAL, VITERBI or BOOLEAN, "
                f"not {self.semiring}"
            )
        fallbacks = self._indices("fallbacks", self.n_states)
        discounts = self._weights("discounts", (self.n_states,))
        operators = kind(self.semiring, self.n_symbols, self._arcs(), fallbacks, discounts)
        _check_fallbacks(fallbacks)
        return operators

    def _blocks(self) -> Storage:
        parts = [
            _StorageDecoder(expect(part, dict, "a block"), self.semiring, self.n_symbols)
            for part in field(self.document, "parts", list)
        ]
        if (total := sum(part.n_states for part in parts)) != self.n_states:
            raise FormatError(f"the blocks have {total} states in all, not {self.n_states}")
        return Blocks([part.read(nested=True) for part in parts])

    def _arcs(self) -> Arcs:
        weights = self._weights("weights", (None,))
        # Summing parallel arcs could otherwise hide a weight from outside the semiring.
        self.semiring.check(weights)
        sources, symbols, targets = (self._indices(key, len(weights)) for key in Arcs._fields[:3])
        return Arcs(sources, symbols, targets, weights)

    def _weights(self, key: str, shape: Shape) -> Weights:
        return decode_weights(self.semiring, field(self.document, key, dict), shape, key)

    def _indices(self, key: str, size: int) -> Indices:
        return decode_array(field(self.document, key, dict), np.int64, (size,), key)
