"""The exception types. Every error is an `AutomataError`, which is a `ValueError`.

A message is made of parts: text, and typed values such as a word's index or an argument's name.
Code that adapts a message works on those parts, and never searches its text.
"""

import importlib
from collections.abc import Hashable, Iterator
from types import ModuleType
from typing import NamedTuple, Self, TypeAlias, cast


class WordIndex(NamedTuple):
    """The part of a message that gives the index of a word or an observation."""

    value: int

    def __str__(self) -> str:
        return str(self.value)


class Argument(NamedTuple):
    """The part of a message that names a keyword argument, with any value as Python source."""

    name: str
    value: str = ""

    def __str__(self) -> str:
        return f"{self.name}={self.value}"


Message: TypeAlias = "str | WordIndex | Argument | AutomataError | tuple[Message, ...]"
"""One part, or several in order. An error stands for its own parts."""


class AutomataError(ValueError):
    """The library refused an input; the message names the cause and the place.

    Attributes:
        parts: The pieces of the message.
        index: The index of the word at fault, if there is one.
    """

    def __init__(self, *message: Message) -> None:
        self._set_message(message)
        self.index = next((int(own.value) for own in self.parts if type(own) is WordIndex), None)

    def add_context(self, before: Message = "", after: Message = "") -> Self:
        """Lengthen the message, keeping the error's type and fields."""
        self._set_message((before, self, after))
        return self

    def shift_index(self, offset: int) -> None:
        """Count the word's index from `offset`, where its batch starts in the whole sample."""
        if self.index is not None:
            self.index += offset
            moved = WordIndex(self.index)
            self._set_message(tuple(moved if type(own) is WordIndex else own for own in self.parts))

    def _set_message(self, message: Message) -> None:
        self.parts = tuple(_flattened(message))
        self.args = ("".join(map(str, self.parts)),)


def _flattened(message: Message) -> Iterator[str | WordIndex | Argument]:
    if isinstance(message, AutomataError):
        yield from message.parts
    elif type(message) is tuple:
        for part in cast(tuple[Message, ...], message):
            yield from _flattened(part)
    else:
        yield cast(str | WordIndex | Argument, message)


class InvalidModel(AutomataError):
    """The weights or shapes do not make a model of the class asked for."""


class CannotStop(InvalidModel):
    """A model of whole words can reach a state from which no word ends."""


class InvalidSample(AutomataError):
    """The words, or what goes with them, are malformed."""


class InvalidSetting(AutomataError):
    """An argument or a hyperparameter is out of its range."""


class InvalidExpression(InvalidSetting):
    """The text of a regular expression is malformed at `column`, which counts from one."""

    column: int | None = None


class SemiringError(AutomataError):
    """A value is not in the semiring, or the semiring lacks what an operation needs."""


class Divergent(AutomataError):
    """An infinite sum has no finite value."""


class NearlyDivergent(Divergent):
    """An infinite sum is so close to diverging that floats cannot tell whether it does."""

    def __init__(
        self,
        message: Message = "the spectral radius is too close to one for floats to tell whether the "
        "total weight diverges; exact weights can tell, as with over(RATIONAL)",
    ) -> None:
        super().__init__(message)


class Undecided(AutomataError):
    """Floating point cannot settle the question; exact weights can."""


class LimitExceeded(AutomataError):
    """The input is past a stated limit on size or work."""


class FormatError(AutomataError):
    """A file cannot be read or written, or its format cannot hold the model."""


class MissingExtra(AutomataError, ImportError):
    """An optional dependency is not installed."""


class UnknownSymbol(AutomataError):
    """A word holds `label`, which is not in the alphabet. `index` is the word's."""

    def __init__(self, message: Message, label: Hashable = None, index: int | None = None) -> None:
        super().__init__(message)
        self.label = label
        self.index = self.index if index is None else index


class ImpossibleWord(AutomataError):
    """The answer needs a word to have positive probability. `index` is the word's."""

    def __init__(self, message: Message, index: int | None = None) -> None:
        super().__init__(message)
        self.index = self.index if index is None else index


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say which extra installs it."""
    try:
        return importlib.import_module(module)  # noqa: TID251  # never one of ours
    except ImportError as error:
        raise MissingExtra(
            f"this needs {module}, from the '{extra}' extra: "
            f'run pip install "multiplicity-automata[{extra}]"'
        ) from error
