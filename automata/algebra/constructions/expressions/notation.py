"""How an expression writes the labels of an alphabet: as characters, or as names."""

import re
from collections import Counter

from automata.alphabet import UNKNOWN, Alphabet, Label

ESCAPE = r"\\(?:x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8}|.)"
OPERATORS = r"()|*+?{\[.<\\"
"""The characters that part labels, as they stand in a class of `re`."""

_CONTROLS = dict(zip("afnrtv", "\a\f\n\r\t\v", strict=True))


class Notation:
    """Each label's name is what `str` prints, or `repr` where two labels would print alike.

    Attributes:
        by_character: Whether every name, but that of `UNKNOWN`, is one character.
    """

    def __init__(self, alphabet: Alphabet) -> None:
        uses = Counter(map(str, alphabet))
        self.names = {own: str(own) if uses[str(own)] == 1 else repr(own) for own in alphabet}
        self.labels: dict[str, list[Label]] = {}
        for label, name in self.names.items():
            self.labels.setdefault(name, []).append(label)
        self.by_character = all(len(n) == 1 or own is UNKNOWN for own, n in self.names.items())

    def written(self, label: Label, *, in_class: bool = False) -> str:
        """The name of `label`, escaped or quoted as it needs to be."""
        name = self.names[label]
        if self.by_character:
            return _escaped(name, r"[]\^-&~|" if in_class else r"()|*+?{}[].<\^$")
        if name.isprintable() and re.fullmatch(rf'[^{OPERATORS}\]^"\s]+', name):
            return name
        return '"' + _escaped(name, '"\\') + '"'


def unescaped(escape: str) -> str | None:
    r"""The character that a match of `ESCAPE` stands for; None for such as `\d` and `\1`."""
    if len(escape) > 2:
        return chr(code) if (code := int(escape[2:], 16)) < 0x110000 else None
    character = escape[1]
    return _CONTROLS.get(character) if character.isascii() and character.isalnum() else character


def _escaped(name: str, special: str) -> str:
    return "".join(
        "\\" + own if own in special else own if own.isprintable() else ascii(own)[1:-1]
        for own in name
    )
