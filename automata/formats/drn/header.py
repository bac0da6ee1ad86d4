"""The header of a DRN file, and the values that its parameters and placeholders give meaning to."""

import re
import reprlib
from collections.abc import Iterator
from contextlib import contextmanager

from automata.errors import AutomataError, FormatError, LimitExceeded
from automata.formats.lines import INDEX
from automata.limits import MAX_STATES, check_limit
from automata.semirings.base import AnyField
from automata.semirings.exact import RATIONAL
from automata.semirings.text import read_weight

NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")

_OTHER_TYPES = {
    "MDP": "an MDP, whose choices need a scheduler",
    "POMDP": "a POMDP, whose choices need a scheduler",
    "CTMC": "a CTMC, which runs in continuous time",
    "MA": "a Markov automaton, which has choices and runs in continuous time",
}
_VALUE_TYPES = ("double", "rational", "exact", "parametric")
_SECTIONS = {"type", "value_type", "parameters", "placeholders"}
_SECTIONS |= {"reward_models", "nr_states", "nr_choices"}
_SECTION = re.compile(r"@(\w*):?\s*(.*)")
_PLACEHOLDER = re.compile(r"(\$\w+)\s*:(.*)")
_FRACTION = re.compile(r"([0-9]+)(?:/(0*[1-9][0-9]*))?")

_Section = list[tuple[int, str]]
"""The number and text of a section's own line, and of those under it that hold something."""


@contextmanager
def at_line(number: int) -> Iterator[None]:
    """Put the line in front of any error."""
    try:
        yield
    except AutomataError as error:
        kind = LimitExceeded if isinstance(error, LimitExceeded) else FormatError
        raise kind(f"line {number}: ", error) from error


class Header:
    """What stands before `@model`, which is on the line after `lines`.

    Attributes:
        field: The `working` field of the probabilities.
        n_states: As declared, on line `n_states_line`.
        rounded: Whether the probabilities may have been floats.
    """

    def __init__(self, lines: list[str]) -> None:
        sections = _sections(lines)
        self._sections, self._end = sections, len(lines) + 1
        number, kind = self._single("type")
        if kind.upper() != "DTMC":
            what = _OTHER_TYPES.get(kind.upper().replace("MARKOV AUTOMATON", "MA"))
            raise FormatError(
                f"line {number}: the model is {what or 'of type ' + reprlib.repr(kind)}; "
                "only a DTMC, a Markov chain in discrete time, can be read"
            )
        number, values = self._single("value_type") if "value_type" in sections else (0, "double")
        if values.lower() not in _VALUE_TYPES:
            raise FormatError(
                f"line {number}: the value type {reprlib.repr(values)} is not supported; "
                "it must be double, rational or parametric"
            )
        self.rounded = values.lower() == "double"
        self.n_states_line, self.n_states = self._count("nr_states")
        if "nr_choices" in sections and (found := self._count("nr_choices"))[1] != self.n_states:
            raise FormatError(
                f"line {found[0]}: a DTMC has one choice a state, but {found[1]:,} choices and "
                f"{self.n_states:,} states are declared"
            )
        self.field = _field(sections.get("parameters", []))
        self._values: dict[str, object] = {"1": self.field.one}
        for number, line in sections.get("placeholders", [])[1:]:
            with at_line(number):
                if not (match := _PLACEHOLDER.fullmatch(line)) or match[1] in self._values:
                    raise FormatError(f"{reprlib.repr(line)} does not define a new placeholder")
                self._values[match[1]] = self.value(match[2].strip())

    def value(self, text: str) -> object:
        """The probability that `text` stands for. Equal texts give one object."""
        if text not in self._values:
            if text.startswith("$"):
                raise FormatError(f"the placeholder {reprlib.repr(text)} is not defined")
            self._values[text] = self._parsed(text)
        return self._values[text]

    def _parsed(self, text: str) -> object:
        if self.field.symbolic or not _FRACTION.fullmatch(text):
            return read_weight(self.field, text)
        from flint import fmpq

        return fmpq(text)  # much faster, and it takes any number of digits

    def _single(self, name: str) -> tuple[int, str]:
        if name not in self._sections:
            raise FormatError(f"line {self._end}: @{name} must come before @model")
        section = self._sections[name]
        if len(given := [entry for entry in section if entry[1]]) != 1:
            raise FormatError(f"line {section[-1][0]}: @{name} must have one value")
        return given[0]

    def _count(self, name: str) -> tuple[int, int]:
        number, text = self._single(name)
        with at_line(number):
            if not INDEX.fullmatch(text):
                raise FormatError(f"@{name} is {reprlib.repr(text)}, not a whole number")
            check_limit(int(text), MAX_STATES, "states")
        return number, int(text)


def _sections(lines: list[str]) -> dict[str, _Section]:
    sections: dict[str, _Section] = {}
    current: _Section | None = None
    for number, whole in enumerate(lines, 1):
        line = whole.partition("//")[0].strip()
        if (match := _SECTION.fullmatch(line)) and match[1] in _SECTIONS:
            if match[1] in sections:
                raise FormatError(f"line {number}: @{match[1]} is given twice")
            sections[match[1]] = current = [(number, match[2])]
        elif line and (match or current is None):
            raise FormatError(f"line {number}: {reprlib.repr(line)} is no part of a DRN header")
        elif line and current is not None:
            current.append((number, line))
    return sections


def _field(parameters: _Section) -> AnyField:
    names: dict[str, None] = {}
    for number, line in parameters:
        for name in line.split():
            if name in names or not NAME.fullmatch(name):
                raise FormatError(f"line {number}: {reprlib.repr(name)} is no new parameter's name")
            names[name] = None
    if not names:
        return RATIONAL.working
    from automata.formats.native.polynomials import MAX_SYMBOLS
    from automata.semirings.symbols import symbolic

    with at_line(parameters[0][0]):
        check_limit(len(names), MAX_SYMBOLS, "parameters")
    return symbolic(*names).working
