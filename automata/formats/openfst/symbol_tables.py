"""OpenFst's symbol tables, which give the labels of a text file their names.

Number 0 is epsilon, whatever its name. Names are text, except in a table that only moves the
symbols 0, 1, ... past epsilon (name `i` has number `i + 1`), whose labels are those integers.
"""

import re
import reprlib
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from automata.alphabet import Alphabet, Label
from automata.errors import Argument, FormatError
from automata.formats.lines import INDEX, Lines
from automata.names import is_name

EPSILON = -1
LARGEST_NUMBER = 2**31 - 1
# OpenFst reads a line into a buffer of 8,096 bytes, and stops at a longer one.
_LONGEST_NAME = 8000
# A NUL ends a name in C, and UTF-8 has no form for half of a surrogate pair.
_UNWRITABLE = re.compile(r"[\0\ud800-\udfff]")


class SymbolTable(NamedTuple):
    """The labels in the order of their numbers, and each name's symbol (or `EPSILON`)."""

    labels: Alphabet
    symbols: dict[str, int]
    by_number: dict[str, int]
    """The same, by the text of each name's number."""

    def is_bypassed(self, fields: Iterable[str]) -> bool:
        """Whether these are the names' numbers, as `fstprint` writes when it is given no table."""
        distinct = set(fields)
        if distinct <= self.symbols.keys() or not all(map(INDEX.fullmatch, distinct)):
            return False
        return not all(INDEX.fullmatch(str(label)) for label in self.labels)


def read_table(text: str) -> SymbolTable:
    """The table in `text`."""
    numbers: dict[str, int] = {}
    taken: set[int] = set()
    lines = Lines(text)
    for row in np.flatnonzero(lines.sizes != 2)[:1].tolist():
        content = reprlib.repr(lines.text(row))
        raise FormatError(f"line {lines.numbers[row]}: expected 'name number', not {content}")
    columns = lines.words(lines.firsts), lines.indices(lines.firsts + 1, "number").tolist()
    for line, name, number in zip(lines.numbers.tolist(), *columns, strict=True):
        if numbers.get(name) != number and (name in numbers or number in taken):
            raise FormatError(f"line {line}: the name {name!r} or the number {number} is repeated")
        numbers[name] = number
        taken.add(number)
    names = sorted((name for name in numbers if numbers[name]), key=numbers.__getitem__)
    shifted = all(name == str(numbers[name] - 1) for name in names)
    symbols = dict.fromkeys(numbers, EPSILON) | {name: at for at, name in enumerate(names)}
    by_number = {"0": EPSILON} | {str(number): symbols[name] for name, number in numbers.items()}
    return SymbolTable(Alphabet(map(int, names) if shifted else names), symbols, by_number)


def write_table(alphabet: Alphabet) -> tuple[list[str], str]:
    """The name of each label and then of epsilon, and the text of their table."""
    numbers = [label + 1 for label in alphabet if type(label) is int and is_number(label + 1)]
    if len(numbers) == len(alphabet):
        names = list(map(str, alphabet))
    else:
        names = list(map(_checked_name, alphabet))
        # Digits that are text must not look like a table of integers.
        first = 2 if names == list(map(str, range(len(names)))) else 1
        numbers = list(range(first, first + len(names)))
    epsilon = "<eps>"
    while epsilon in alphabet:
        epsilon = f"<{epsilon}>"
    rows = zip([epsilon, *names], [0, *numbers], strict=True)
    return [*names, epsilon], "".join(f"{name}\t{number}\n" for name, number in rows)


def is_table_name(text: str) -> bool:
    """Whether both we and OpenFst read `text` back as one name."""
    return is_name(text) and not _UNWRITABLE.search(text) and len(text.encode()) <= _LONGEST_NAME


def is_number(label: Label) -> bool:
    """Whether `label` can be the number of an OpenFst label."""
    return type(label) is int and 0 < label <= LARGEST_NUMBER


def _checked_name(label: Label) -> str:
    if not (type(label) is str and is_table_name(label)):
        raise FormatError(
            f"a symbol table cannot hold the label {reprlib.repr(label)}: its labels are all text "
            "without spaces, tabs or line ends, or all integers from 0; pass ",
            Argument("alphabet", "model.alphabet"),
            " in place of ",
            Argument("symbols"),
            " to number the labels in that order",
        )
    return str(label)
