"""Labels and their indices."""

import reprlib
from collections import Counter
from collections.abc import Hashable, Iterable
from enum import Enum
from typing import Any, Self, TypeAlias

import numpy as np

from automata.errors import InvalidSetting, UnknownSymbol, WordIndex
from automata.limits import MAX_LABELS, check_limit

Label: TypeAlias = Hashable
Word: TypeAlias = Iterable[Label]
FoundWord: TypeAlias = tuple[Any, ...]
"""A word that a call gives. Only its caller knows the labels' type, and may join them as text."""


class Marker(Enum):
    """The labels that the library reserves."""

    END = "END"
    UNKNOWN = "UNKNOWN"
    MISSING = "MISSING"

    def __repr__(self) -> str:
        return self.name

    __str__ = __repr__


END = Marker.END
"""Stands for the end of a word in a next-symbol distribution."""

UNKNOWN = Marker.UNKNOWN
"""An alphabet that holds this label reads every label outside it as this one."""

MISSING = Marker.MISSING
"""A gap in a word: a symbol that was there but was not seen. It is in no alphabet."""

GAP = -1
"""The symbol that encodes `MISSING`. As an index, it picks what is put after the last label."""


class Alphabet(tuple[Label, ...]):
    """A tuple of distinct hashable labels. A label's position is its *symbol*."""

    symbols: dict[Label, int]

    def __new__(cls, labels: Iterable[Label] = ()) -> Self:
        if isinstance(labels, cls):
            return labels
        if isinstance(labels, range):
            check_limit((labels.stop - labels.start) // labels.step, MAX_LABELS, "labels")
        try:
            self = super().__new__(cls, labels)
            if not (usual := set(map(type, self)) <= {str, int, tuple}):
                self = super().__new__(cls, map(plain_label, self))
            self.symbols = dict(zip(self, range(len(self)), strict=True))
        except TypeError as error:
            raise InvalidSetting(
                f"an alphabet is a collection of hashable labels: {error}"
            ) from error
        check_limit(len(self), MAX_LABELS, "labels")
        if len(self.symbols) < len(self):
            repeated, _ = Counter(self).most_common(1)[0]
            raise InvalidSetting(f"the alphabet lists {repeated!r} more than once")
        if END in self.symbols:
            raise InvalidSetting("END marks the end of a word, so it cannot be a label")
        if MISSING in self.symbols:
            raise InvalidSetting(
                "MISSING marks a symbol that was not seen, so it cannot be a label"
            )
        if not usual and any(isinstance(label, float) and np.isnan(label) for label in self):
            raise InvalidSetting("NaN cannot be a label: drop or name the missing values")
        if isinstance(labels, set | frozenset):
            # A set's order changes from run to run, and a seeded fit must not.
            return cls.sorted(self)
        return self

    @classmethod
    def sorted(cls, labels: Iterable[Label]) -> Self:
        """`labels` in their natural order, or by type and text if they have none."""
        plain = np.fromiter(map(plain_label, labels), dtype=object).tolist()
        known = [label for label in plain if label is not UNKNOWN]
        try:
            known.sort()
        except TypeError:
            known.sort(key=lambda label: (type(label).__name__, repr(label)))
        return cls(known + [UNKNOWN] * (len(plain) - len(known)))

    def __contains__(self, label: object) -> bool:
        return isinstance(label, Hashable) and label in self.symbols

    def symbol(self, label: Label) -> int:
        """The position of `label`, or that of `UNKNOWN` if it stands in for it."""
        if label in self:
            return self.symbols[label]
        if UNKNOWN in self.symbols and label is not MISSING and not is_null(label):
            return self.symbols[UNKNOWN]
        raise self.refusal(label)

    def symbol_or_gap(self, label: Label) -> int:
        """As `symbol`, for a caller that can sum out `MISSING`."""
        return GAP if label is MISSING else self.symbol(label)

    def refusal(self, label: Label, index: int | None = None) -> UnknownSymbol:
        """The error for a label outside this alphabet, met in the word at `index`."""
        place = () if index is None else (" in the word at index ", WordIndex(index))
        if is_null(label):
            cause = (
                " is no label: if it is a symbol that was not seen, write MISSING "
                f"or use Sample(words, missing=[{label!r}]); if it is padding, remove it"
            )
            return UnknownSymbol((repr(label), place, cause), label)
        cause = f" is not in the alphabet {reprlib.repr(list(self))}"
        for other in self:
            if str(other) == str(label):
                cause += (
                    f"; it has {other!r}, of type {type(other).__name__}, "
                    f"not {type(label).__name__}"
                )
                break
        return UnknownSymbol((f"the label {label!r}", place, cause), label)

    def union(self, labels: Iterable[Label]) -> "Alphabet":
        """This alphabet followed by those of `labels` that it lacks."""
        extra = [label for label in dict.fromkeys(labels) if label not in self.symbols]
        return Alphabet([*self, *extra]) if extra else self


def is_null(label: Label) -> bool:
    """Whether `label` is how Python, NumPy or pandas says that there is no value."""
    if type(label) in (str, int):
        return False
    if isinstance(label, float | np.floating | np.datetime64 | np.timedelta64):
        return bool(label != label)
    return label is None or type(label).__name__ in ("NAType", "NaTType")


def plain_label(label: Label) -> Label:
    """NumPy scalars become Python's, so that they print and save as the user wrote them."""
    if isinstance(label, np.number | np.bool_ | np.character):
        item: Label = label.item()
        return item
    return label
