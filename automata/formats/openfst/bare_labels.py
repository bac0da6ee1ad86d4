"""How labels are spelt in OpenFst or AT&T text that has no symbol table.

If every label is a whole number, 0 is epsilon, as in OpenFst. Otherwise all are names, as HFST and
foma write them: `@0@` is epsilon and `@_SPACE_@` a blank.
"""

import re
import reprlib

import numpy as np

from automata.alphabet import Alphabet, Label
from automata.arrays import Indices
from automata.errors import Argument, FormatError
from automata.formats.foreign import named
from automata.formats.lines import Lines
from automata.formats.openfst.symbol_tables import EPSILON, is_number, is_table_name
from automata.storage.sparse import grouped

_EPSILONS = ("@0@", "@_EPSILON_SYMBOL_@", "<eps>", "<epsilon>")
_ESCAPES = {" ": "@_SPACE_@", "\t": "@_TAB_@", ":": "@_COLON_@"}
_USE_TABLE = "; name a file for the symbol table with ", Argument("symbols")
_DIGITS = re.compile("[0-9]+")
# Which words these let through depends on more than the arc's own label.
_SPECIAL = re.compile(r"@_(?:IDENTITY|UNKNOWN)_SYMBOL_@|@[PNRDCU]\..+@")


def read_bare(lines: Lines, places: Indices, alphabet: Alphabet | None) -> tuple[Alphabet, Indices]:
    """The labels, and each field's symbol or `EPSILON`. Number `i` is `alphabet[i - 1]`, or `i`."""
    names = set(lines.words(places))
    if not all(map(_DIGITS.fullmatch, names)):
        return _read_names(lines, places, names, alphabet)
    numbers = lines.indices(places, "label")
    if alphabet is not None:
        return named(int(numbers.max(initial=0)), alphabet), numbers - 1
    distinct, places = grouped(np.append(0, numbers), int(numbers.max(initial=0)) + 1)
    return Alphabet(distinct[1:].tolist()), places[1:] - 1


def _read_names(
    lines: Lines, places: Indices, names: set[str], alphabet: Alphabet | None
) -> tuple[Alphabet, Indices]:
    lines.require(
        places,
        set(filter(_is_ordinary, names)).__contains__,
        "{} is a wildcard or a flag diacritic, which an arc here cannot hold; eliminate those "
        "first, or list them as ordinary names in a table, with ",
        Argument("symbols"),
    )
    labels = {name: _unescaped(name) for name in names.difference(_EPSILONS)}
    if alphabet is None:
        alphabet = Alphabet.sorted(set(labels.values()))
    symbols = {name: alphabet.symbols[own] for name, own in labels.items() if own in alphabet}
    table = symbols | dict.fromkeys(_EPSILONS, EPSILON)
    return alphabet, lines.looked_up(places, table, "the given alphabet")


def bare_names(alphabet: Alphabet, *, allow_text: bool) -> list[str]:
    """Each label and then epsilon, as they are written."""
    if all(map(is_number, alphabet)):
        return [*map(str, alphabet), "0"]
    if allow_text and all(type(label) is str for label in alphabet):
        names = list(map(_escaped, alphabet))
        lost = [own for own, name in zip(alphabet, names, strict=True) if not _spells(name, own)]
        if not lost and not all(map(_DIGITS.fullmatch, names)):
            return [*names, _EPSILONS[0]]
        raise FormatError(
            f"the label {reprlib.repr((lost or alphabet)[0])} would not be read back as that text",
            _USE_TABLE,
        )
    label = next(label for label in alphabet if not is_number(label))
    raise FormatError(
        f"OpenFst's labels are 1, 2, ... (0 is epsilon), so {reprlib.repr(label)} would be lost",
        _USE_TABLE,
    )


def _is_ordinary(name: str) -> bool:
    return not _SPECIAL.fullmatch(name)


def _spells(name: str, label: Label) -> bool:
    plain = is_table_name(name) and _is_ordinary(name) and name not in _EPSILONS
    return plain and _unescaped(name) == label


def _escaped(label: Label) -> str:
    return str(label).replace(" ", _ESCAPES[" "]).replace("\t", _ESCAPES["\t"])


def _unescaped(name: str) -> str:
    for character, escape in _ESCAPES.items():
        name = name.replace(escape, character)
    return name
