"""Array types, and the few array idioms that the whole project shares."""

from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Flags: TypeAlias = NDArray[np.bool_]
Codes: TypeAlias = NDArray[np.int32]
Indices: TypeAlias = NDArray[np.int64]
# The element type is the semiring's (float, bool or object), which NumPy's types cannot express.
Weights: TypeAlias = NDArray[Any]

_Element = TypeVar("_Element", bound=np.generic)


def frozen(array: NDArray[_Element]) -> NDArray[_Element]:
    """Make `array` read-only, in place, and return it."""
    array.flags.writeable = False
    return array


def offsets_of(lengths: Indices) -> Indices:
    """Where each of a row of pieces starts, followed by where the last one ends."""
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets


def ranges(starts: Indices, lengths: Indices) -> Indices:
    """The concatenation of `range(start, start + length)` over the pairs."""
    offsets = offsets_of(lengths)
    indices = np.repeat(starts - offsets[:-1], lengths)
    indices += np.arange(offsets[-1])
    return indices


def distinct(numbers: Indices, bound: int) -> tuple[Indices, Indices]:
    """The distinct numbers, all below `bound`, in order, and the place of each among them."""
    if bound > 4 * len(numbers) + 4096:
        return np.unique(numbers, return_inverse=True)
    used = np.zeros(bound, np.bool_)
    used[numbers] = True
    found, places = np.flatnonzero(used), np.empty(bound, np.int64)
    places[found] = np.arange(len(found))
    return found, places[numbers]


def addresses_of(objects: Weights) -> Indices:
    """The `id` of each entry of an array of objects, which is what the array holds."""
    return np.frombuffer(objects.tobytes(), np.intp).reshape(objects.shape)


def by_identity(objects: Weights) -> tuple[Weights, Indices]:
    """The distinct objects of a vector, and the place of each entry among them. Calls no method."""
    addresses = addresses_of(objects)
    ordered = np.sort(addresses)
    places = np.searchsorted(ordered[np.diff(ordered, prepend=0) != 0], addresses)
    lasts = np.empty(places.max(initial=-1) + 1, np.int64)
    lasts[places] = np.arange(len(places))
    # In the order of the vector, so that nothing depends on where objects lie in memory.
    order = np.argsort(lasts)
    return objects[lasts[order]], np.argsort(order)[places]


def log_of(values: Floats) -> Floats:
    """Natural logs, with minus infinity for zero and no warning."""
    with np.errstate(divide="ignore"):
        return np.log(values)


def log_sum(logs: Floats) -> Floats:
    """The log of the sum of the exponentials, along the first axis."""
    highest = logs.max(axis=0, initial=-np.inf)
    shift = np.where(highest > -np.inf, highest, 0)
    return log_of(np.exp(logs - shift).sum(axis=0)) + shift


def splitmix(values: Indices) -> Indices:
    """The SplitMix64 hash of each value."""
    bits = values.astype(np.uint64) + np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
        bits = (bits ^ (bits >> np.uint64(shift))) * np.uint64(factor)
    return bits.view(np.int64)
