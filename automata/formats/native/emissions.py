"""An `EmissionHMM` in the library's own format. Its parameters are checked as they are read.

An emission of a user's own is saved by name, with its parameters; `load` must be given its code.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from automata.alphabet import Alphabet
from automata.arrays import Floats, frozen
from automata.errors import Argument, FormatError
from automata.formats.fields import Document, choice, expect, field
from automata.formats.native.arrays import decode_array, encode_array
from automata.formats.native.labels import decode_label, encode_label
from automata.models.emissions.base import AnyEmission, Channels, Emission, finite_array
from automata.models.emissions.discrete import Categorical, Poisson
from automata.models.emissions.gaussian import Gaussian
from automata.models.emissions.hmm import EmissionHMM
from automata.settings import check_integer

_BUILT_IN = (Gaussian, Poisson, Categorical)


def encode_hmm(model: EmissionHMM[Any]) -> Document:
    """All of the model but its states' names."""
    document: Document = {
        "initial": encode_array(model.initial),
        "transition": encode_array(model.transition),
        "emissions": [_encode_part(part) for part in model.emissions.parts],
        "channels": isinstance(model.emissions, Channels),
    }
    if model.columns is not None:
        document["columns"] = list(model.columns)
    return document if model.clusters is None else document | {"clusters": int(model.clusters)}


def decode_hmm(document: Document, given: AnyEmission | None) -> EmissionHMM[Any]:
    """What `encode_hmm` wrote. `given` supplies the emissions that are not built in."""
    own = [part for part in (given.parts if given else ()) if type(part) not in _BUILT_IN]
    saved = (expect(part, dict, "an emission") for part in field(document, "emissions", list))
    parts = [_decode_part(part, own) for part in saved]
    alone = len(parts) == 1 and not field(document, "channels", bool)
    names = field(document, "columns", list) if "columns" in document else None
    return EmissionHMM(
        _array(document, "initial"),
        _array(document, "transition"),
        parts[0] if alone else Channels(*parts),
        columns=names,
        clusters=field(document, "clusters", int) if "clusters" in document else None,
    )


def _encode_part(part: Emission) -> Document:
    if type(part) not in _BUILT_IN:
        head = {"kind": "custom", "name": type(part).__name__, "columns": int(part.columns or 1)}
        return head | {"parameters": encode_array(part.parameters)}
    tables = {name: encode_array(table) for name, table in part.tables().items()}
    labels = {} if part.labels is None else {"labels": list(map(encode_label, part.labels))}
    return {"kind": type(part).__name__, **labels, **tables}


def _decode_part(saved: Document, own: list[Emission]) -> Emission:
    spread = "covariances" if "covariances" in saved else "variances"
    readers: dict[str, Callable[[], Emission]] = {
        "Gaussian": lambda: Gaussian(**{key: _array(saved, key) for key in ("means", spread)}),  # type: ignore[arg-type]
        "Poisson": lambda: Poisson(_array(saved, "rates")),
        "Categorical": lambda: _categorical(saved),
        "custom": lambda: _custom(saved, own),
    }
    return choice(saved, "kind", readers)()


def _categorical(saved: Document) -> Categorical:
    labels = Alphabet(map(decode_label, field(saved, "labels", list)))
    shape, key = (None, len(labels)), "probabilities"
    table = decode_array(field(saved, key, dict), np.float64, shape, key)
    return Categorical(dict(zip(labels, table.T, strict=True)))


def _custom(saved: Document, own: list[Emission]) -> Emission:
    """Several of one name take those that were given in order, and the last may serve again."""
    name, columns = field(saved, "name", str), field(saved, "columns", int)
    check_integer("columns", columns, minimum=1)
    found = [part for part in own if type(part).__name__ == name]
    if not found:
        cause = f"the model emits by {name!r}, which is not built in; give one with "
        raise FormatError(cause, Argument("emission"))
    if len(found) > 1:
        own.remove(found[0])
    parameters = frozen(finite_array(_array(saved, "parameters"), "the parameters"))
    return found[0].changed(parameters=parameters, columns=columns)


def _array(document: Document, key: str) -> Floats:
    saved = field(document, key, dict)
    return decode_array(saved, np.float64, (None,) * len(field(saved, "shape", list)[:8]), key)
