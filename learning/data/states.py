"""Hidden states that are known in places, encoded once. Linear in the states given."""

from collections.abc import Iterable, Iterator, Sequence
from typing import TypeAlias, overload

import numpy as np

from automata.alphabet import GAP, MISSING, Alphabet, Label, Word, is_null
from automata.arrays import Codes, Indices, ranges
from automata.engine.corpus.encoding import recode, scan
from automata.engine.corpus.words import Words
from automata.errors import InvalidSample, WordIndex

StatePath: TypeAlias = tuple[Label, ...] | None


class KnownStates(Sequence[StatePath]):
    """For each word, None or a tuple of states' names, with None where one is not known.

    Attributes:
        names: The names, sorted.
        encoded: The paths as indices into `names`, or `GAP`; an empty one stands for None.
    """

    def __init__(self, names: Alphabet, encoded: Words) -> None:
        self.names, self.encoded = names, encoded

    def __len__(self) -> int:
        return len(self.encoded)

    @overload
    def __getitem__(self, index: int) -> StatePath: ...
    @overload
    def __getitem__(self, index: slice) -> "KnownStates": ...
    def __getitem__(self, index: int | slice) -> "StatePath | KnownStates":
        if isinstance(index, slice):
            return self.take(np.arange(len(self))[index])
        codes = self.encoded[range(len(self))[index]].tolist()
        return tuple(None if code == GAP else self.names[code] for code in codes) or None

    def __iter__(self) -> Iterator[StatePath]:
        return (self[index] for index in range(len(self)))

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Sequence):
            return NotImplemented
        return list(self) == [None if path is None else tuple(path) or None for path in other]

    def __repr__(self) -> str:
        return f"<KnownStates: {self.n_known:,} in {len(self):,} words, {len(self.names):,} names>"

    @property
    def n_known(self) -> int:
        """How many states are known."""
        return int(np.count_nonzero(self.encoded.symbols != GAP))

    def take(self, indices: Indices) -> "KnownStates":
        """The paths at `indices`, which are not negative."""
        return KnownStates(self.names, self.encoded.take(indices))

    def heads(self, lengths: Indices) -> "KnownStates":
        """The states that emit the first `lengths` symbols of each word."""
        paths = self.encoded
        cut = paths.cut(paths.offsets[:-1], np.minimum(paths.lengths, lengths))
        return KnownStates(self.names, cut)

    def by_position(self, offsets: Indices) -> Codes:
        """A code for each step of the words at `offsets`, and one after each word's last."""
        codes = np.full(offsets[-1] + len(self), GAP, np.int32)
        firsts = offsets[:-1] + np.arange(len(self))
        codes[ranges(firsts, self.encoded.lengths)] = self.encoded.symbols
        return codes


def checked_states(states: Iterable[Word | None], lengths: Indices) -> KnownStates:
    """The states of words of these `lengths`: one for each symbol, and perhaps one for the end."""
    if isinstance(states, KnownStates):
        known, given = states, states.encoded.lengths > 0
    else:
        if isinstance(states, str) or not isinstance(states, Iterable):
            raise InvalidSample("states must be a list with a path, or None, for each word")
        paths = [
            path if isinstance(path, Iterable) or not is_null(path) else None for path in states
        ]
        given = np.array([path is not None for path in paths], np.bool_)
        for index, path in enumerate(paths):
            if not isinstance(path, Iterable | None):
                cause = f" must be None or a list with a state for each symbol, not {path!r}"
                raise InvalidSample("the states of the word at index ", WordIndex(index), cause)
        labels, own = scan([() if path is None else path for path in paths])
        labels = [MISSING if is_null(label) else label for label in labels]
        names = Alphabet.sorted(label for label in labels if label is not MISSING)
        known = KnownStates(names, recode(own, labels, names)[0])
    if len(known) != len(lengths):
        raise InvalidSample(f"there are {len(lengths)} words but {len(known)} paths of states")
    extra = known.encoded.lengths - lengths
    for index in np.flatnonzero(given & (extra != 0) & (extra != 1))[:1].tolist():
        raise InvalidSample(
            "the word at index ",
            WordIndex(index),
            f" has {lengths[index]} symbols but {known.encoded.lengths[index]} states; "
            "write None for a state that is not known",
        )
    return known
