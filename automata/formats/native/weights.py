"""A semiring, and arrays of its weights, to and from JSON without loss.

A file names its semiring and never supplies one: a user's own semiring has to be handed to the
reader. Its weights are saved as labels are, so they must be of the types that labels may be.
"""

import reprlib
from collections.abc import Callable, Mapping
from functools import partial

import numpy as np

from automata.arrays import Weights
from automata.errors import Argument, FormatError, SemiringError
from automata.formats.fields import Document, choice, expect, field
from automata.formats.native.arrays import Shape, decode_array, encode_array, saved_shape, shaped
from automata.formats.native.labels import (
    decode_label,
    encode_label,
    read_fraction,
    read_integer,
    write_fraction,
    write_ratio,
)
from automata.limits import check_limit
from automata.semirings.base import AnySemiring
from automata.semirings.complex_numbers import COMPLEX
from automata.semirings.derived import Derived, Paired
from automata.semirings.exact import BOOLEAN, NATURAL, RATIONAL
from automata.semirings.expectations import expectation
from automata.semirings.floats import LOG, NONNEGATIVE, REAL, TROPICAL, VITERBI
from automata.semirings.maps import is_symbolic

_BUILT_IN: tuple[AnySemiring, ...] = (
    *(REAL, NONNEGATIVE, LOG, TROPICAL, VITERBI),
    *(RATIONAL, NATURAL, BOOLEAN, COMPLEX),
)
NAMED_SEMIRINGS: Mapping[str, AnySemiring] = {semiring.name: semiring for semiring in _BUILT_IN}

MAX_EXPECTATIONS = 4  # each doubles the size of a weight

_PACKED = (np.dtype(np.float64), np.dtype(np.int64), np.dtype(np.bool_))


def encode_semiring(semiring: AnySemiring) -> Document:
    """The JSON form of a semiring: its name, and what it was made from."""
    if NAMED_SEMIRINGS.get(semiring.name) == semiring:
        return {"name": semiring.name}
    if is_symbolic(semiring):
        from automata.formats.native.polynomials import encode_symbols

        return {"name": "symbolic", "symbols": encode_symbols(semiring)}
    if isinstance(semiring, Paired):
        return {"name": "expectation", "of": encode_semiring(semiring.base)}
    if isinstance(semiring, Derived) and (order := getattr(semiring, "order", None)):
        return {"name": "finite_field", "order": write_fraction(order)}
    return {"name": "custom", "custom": repr(semiring)}


def decode_semiring(saved: Document, given: AnySemiring | None, depth: int = 0) -> AnySemiring:
    """The semiring that `saved` names. If one is `given`, it must be that one."""
    name = field(saved, "name", str)
    shown = reprlib.repr(saved.get("custom", name))
    if given is not None:
        if encode_semiring(given) != saved:
            raise FormatError(f"the model is over {shown}, not {given}; load it, then call over")
        return given
    if name == "custom":
        raise FormatError(
            f"the semiring {shown} is not built in; pass it to load as ", Argument("semiring")
        )
    if name == "symbolic":
        from automata.formats.native.polynomials import decode_symbols

        return decode_symbols(field(saved, "symbols", list))
    if name == "expectation":
        check_limit(depth + 1, MAX_EXPECTATIONS, "expectation semirings inside each other")
        return expectation(decode_semiring(field(saved, "of", dict), None, depth + 1))
    if name == "finite_field":
        from automata.semirings.finite_fields import finite_field

        return finite_field(read_integer(saved.get("order")))
    return choice(saved, "name", NAMED_SEMIRINGS)


def encode_weights(semiring: AnySemiring, weights: Weights) -> Document:
    """The JSON form of an array of weights of a `working` semiring."""
    if isinstance(semiring, Paired):
        return {"pair": [encode_weights(semiring.base, own) for own in semiring.split(weights)]}
    if weights.dtype in _PACKED:
        return encode_array(weights)
    write, _ = _codec(semiring)
    return {"shape": list(weights.shape), "values": list(map(write, weights.flat))}


def decode_weights(semiring: AnySemiring, saved: object, shape: Shape, what: str) -> Weights:
    """The array that `encode_weights` wrote. `None` in `shape` allows any size."""
    if isinstance(semiring, Paired):
        if len(pair := field(expect(saved, dict, what), "pair", list)) != 2:
            raise FormatError(f"{what} must be a pair of arrays")
        first = decode_weights(semiring.base, pair[0], shape, what)
        return semiring.join(first, decode_weights(semiring.base, pair[1], first.shape, what))
    if np.dtype(semiring.dtype) in _PACKED:
        return decode_array(saved, semiring.dtype, shape, what)
    document = expect(saved, dict, what)
    sides = saved_shape(document, shape, what)
    _, read = _codec(semiring)
    listed = field(document, "values", list)
    if set(map(type, listed)) != {str}:
        return shaped(semiring.array(list(map(read, listed)), (None,), what), sides, what)
    # Weights repeat, so each text is read once. If one is at fault, its first place is named.
    places = {text: place for place, text in enumerate(dict.fromkeys(listed))}
    try:
        distinct = semiring.array(list(map(read, places)), (None,), what)
    except SemiringError:
        semiring.array(list(map(read, listed)), (None,), what)
        raise
    return shaped(distinct[list(map(places.__getitem__, listed))], sides, what)


def _codec(semiring: AnySemiring) -> tuple[Callable[..., object], Callable[[object], object]]:
    """How to write and read one weight."""
    if semiring.rational:
        return lambda weight: write_ratio(weight.numerator, weight.denominator), read_fraction
    if is_symbolic(public := semiring.public):
        from automata.formats.native.polynomials import decode_ratio, encode_ratio

        return partial(encode_ratio, public.working), partial(decode_ratio, public.working)
    return encode_label, decode_label
