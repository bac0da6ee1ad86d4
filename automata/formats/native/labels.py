"""Labels to and from JSON, with their types kept.

Text, booleans, None and ordinary numbers are written as they are. Any other value is an object
with one key, which names its type. Only exact built-in types are taken: a subclass, such as a
named tuple, could not be rebuilt without running code that the file names.
"""

import datetime
import math
import re
import reprlib
from collections.abc import Callable
from fractions import Fraction
from typing import SupportsInt

import numpy as np

from automata.alphabet import Label, Marker
from automata.errors import FormatError
from automata.formats.fields import expect
from automata.limits import MAX_NESTING, check_limit

MAX_BITS = 1_000_000
"""The size of one saved integer, numerator or denominator."""

_SAFE_INTEGER = 2**53  # what every JSON reader holds exactly
_DECIMAL_BITS = 2000  # Python may be set to refuse more than 640 decimal digits
_INTEGER = r"(0x[0-9a-f]+|[0-9]{1,640})"
_FRACTION = re.compile(rf"(-?){_INTEGER}(?:/{_INTEGER})?")


def encode_label(label: Label, depth: int = 0) -> object:
    """The JSON form of a label. Raises `FormatError`, naming the type, if it has none."""
    check_limit(depth, MAX_NESTING, "levels of nesting")
    if isinstance(label, np.integer | np.floating | np.bool_ | np.character):
        label = label.item()
    if label is None or type(label) in (str, bool):
        return label
    if type(label) is int:
        return label if abs(label) <= _SAFE_INTEGER else {"int": write_fraction(label)}
    if type(label) is float and not math.isnan(label):
        return label if math.isfinite(label) else {"float": repr(label)}
    if type(label) is tuple:
        return {"tuple": [encode_label(part, depth + 1) for part in label]}
    if type(label) is frozenset:
        return {"frozenset": sorted((encode_label(part, depth + 1) for part in label), key=repr)}
    if type(label) is Fraction:
        return {"fraction": write_fraction(label)}
    if type(label) is bytes:
        return {"bytes": label.hex()}
    if type(label) is Marker:
        return {"marker": label.name}
    if type(label) is datetime.date:
        return {"date": label.isoformat()}
    raise FormatError(
        f"{reprlib.repr(label)}, of type {type(label).__name__}, cannot be saved; use str, int, "
        "float (not NaN), bool, None, bytes, Fraction, date, or a tuple or frozenset of these"
    )


def decode_label(saved: object, depth: int = 0) -> Label:
    """The label that `encode_label` wrote."""
    check_limit(depth, MAX_NESTING, "levels of nesting")
    if saved is None or isinstance(saved, str | int | float):
        return saved
    if isinstance(saved, dict) and len(saved) == 1:
        ((tag, content),) = saved.items()
        if tag in ("tuple", "frozenset"):
            parts = [decode_label(part, depth + 1) for part in expect(content, list, f"a {tag}")]
            return tuple(parts) if tag == "tuple" else frozenset(parts)
        if tag in _FROM_TEXT:
            try:
                return _FROM_TEXT[tag](expect(content, str, f"a saved {tag}"))
            except (KeyError, ValueError) as error:
                raise FormatError(f"{reprlib.repr(content)} is not a valid {tag}") from error
    raise FormatError(f"{reprlib.repr(saved)} is not a saved value")


def write_fraction(number: Fraction | int) -> str:
    """`3/7`, or `3` for a whole number. Long integers go in hexadecimal, which is linear time."""
    return write_ratio(*number.as_integer_ratio())


def write_ratio(numerator: SupportsInt, denominator: SupportsInt) -> str:
    """`write_fraction` of a ratio in lowest terms."""
    above, below = int(numerator), int(denominator)
    if (abs(above) | below).bit_length() <= _DECIMAL_BITS:
        return f"{above}/{below}" if below > 1 else str(above)
    return _write_integer(above) + ("" if below == 1 else "/" + _write_integer(below))


def read_fraction(saved: object) -> Fraction:
    """The number that `write_fraction` wrote."""
    match = _FRACTION.fullmatch(saved) if isinstance(saved, str) else None
    if match is None or not (below := _read_natural(match[3] or "1")):
        raise FormatError(f"{reprlib.repr(saved)} is not a fraction such as '3/7'")
    above = _read_natural(match[2])
    return Fraction(-above if match[1] else above, below)


def read_integer(saved: object) -> int:
    """The whole number that `write_fraction` wrote."""
    number = read_fraction(saved)
    if number.denominator != 1:
        raise FormatError(f"{reprlib.repr(saved)} is not a whole number")
    return number.numerator


def _write_integer(number: int) -> str:
    check_limit(number.bit_length(), MAX_BITS, "bits in an integer")
    return str(number) if number.bit_length() <= _DECIMAL_BITS else hex(number)


def _read_natural(digits: str) -> int:
    if not digits.startswith("0x"):
        return int(digits)
    number = int(digits, 16)
    check_limit(number.bit_length(), MAX_BITS, "bits in an integer")
    return number


_FROM_TEXT: dict[str, Callable[[str], Label]] = {
    "int": read_integer,
    "float": {"inf": math.inf, "-inf": -math.inf}.__getitem__,
    "fraction": read_fraction,
    "bytes": bytes.fromhex,
    "marker": Marker.__members__.__getitem__,
    "date": datetime.date.fromisoformat,
}
