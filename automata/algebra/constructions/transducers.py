"""Transducers as models over pairs (input, output), where None on a side is epsilon.

A pair of words weighs the sum over the words of pairs that spell them. A model whose labels are not
pairs is the identity transducer with its weights. The costs are those of `graphs.compose` and
`graphs.relabel`.
"""

from collections import defaultdict
from collections.abc import Sized
from functools import cached_property
from itertools import count
from itertools import product as all_pairs
from operator import itemgetter
from typing import Literal, NamedTuple, cast
from weakref import WeakKeyDictionary

import numpy as np

from automata.alphabet import UNKNOWN, Alphabet, Label, Marker
from automata.arrays import Codes, Indices, frozen
from automata.graphs.adjacency import Adjacency
from automata.graphs.compose import EPSILON, Keyed, Operand, keyed, product
from automata.graphs.relabel import relabelled
from automata.models.ma import MA, AnyModel, K, model_of, quietly
from automata.models.operations import check_commuting
from automata.models.parts import Parts, check_one_semiring
from automata.models.products import partners
from automata.settings import check_choice
from automata.storage.sparse import grouped

_INPUT, _OUTPUT = range(2)
_MOST_UNUSED_PAIRS = 1024


class _Side(NamedTuple):
    """The labels on one side, and for each symbol its place among them or `EPSILON`."""

    labels: Alphabet
    keys: Codes


class _Tapes:
    """A model's two sides, and its arcs sorted by each. They are worked out when first needed."""

    def __init__(self, parts: Parts) -> None:
        self.parts = parts
        self._sides: dict[int, _Side] = {}
        self._keyed: dict[tuple[int, bool], Keyed] = {}

    @cached_property
    def has_pairs(self) -> bool:
        """A learnt model may have `UNKNOWN` beside its pairs."""
        labels: tuple[Label, ...] = self.parts.alphabet
        if UNKNOWN in labels:
            labels = tuple(label for label in labels if label is not UNKNOWN)
        tuples = all(issubclass(kind, tuple) for kind in set(map(type, labels)))
        return tuples and set(map(len, cast("tuple[Sized, ...]", labels))) == {2}

    @cached_property
    def is_plain(self) -> bool:
        """Whether each side is the alphabet itself."""
        return not self.has_pairs and None not in self.parts.alphabet

    @cached_property
    def pairs(self) -> Alphabet:
        labels = self.parts.alphabet
        if not self.has_pairs:
            return Alphabet(zip(labels, labels, strict=True))
        if UNKNOWN in labels:
            return Alphabet([(own, own) if own is UNKNOWN else own for own in labels])
        return labels

    def side(self, which: int) -> _Side:
        if which not in self._sides:
            labels = self.parts.alphabet
            keys = np.arange(len(labels), dtype=np.int32)
            if not self.is_plain:
                own = list(map(itemgetter(which), cast("tuple[tuple[Label], ...]", self.pairs)))
                numbers = defaultdict[Label, int](count().__next__, {None: EPSILON})
                keys = np.fromiter(map(numbers.__getitem__, own), np.int32, len(own))
                labels = Alphabet(list(numbers)[1:])
            self._sides[which] = _Side(labels, frozen(keys))
        return self._sides[which]

    def arcs_by(self, which: int, *, backing_off: bool) -> Keyed:
        name = which, backing_off and self.is_plain
        if name not in self._keyed:
            keys = None if self.is_plain else self.side(which).keys
            self._keyed[name] = keyed(self.parts.operators, keys, backing_off=backing_off)
        return self._keyed[name]

    def reading(self, labels: Alphabet) -> "_Tapes":
        """An acceptor that has `UNKNOWN` copies any of `labels` at that one's weight."""
        parts = self.parts
        if self.has_pairs or UNKNOWN not in parts.alphabet:
            return self
        wider = parts.alphabet.union(labels)
        return self if wider is parts.alphabet else _Tapes(parts.widened(wider))


# One large transducer is often composed with many small ones.
_TAPES: WeakKeyDictionary[AnyModel, _Tapes] = WeakKeyDictionary()


def _tapes(model: AnyModel) -> _Tapes:
    if (model := model_of(model)) not in _TAPES:
        _TAPES[model] = _Tapes(model.working)
    return _TAPES[model]


@quietly
def compose(left: MA[K], right: MA[K]) -> MA[K]:
    """The transducer that feeds the output of `left` to `right`.

    The words (x, z) weigh the sum, over all words y, of left's weight for (x, y) times right's for
    (y, z). Each pair of paths counts once, whatever its epsilons. The result has only useful
    states, and no arc that is epsilon on both sides.

    Args:
        left: A model over pairs (input, output), in which None is epsilon. Any other model is read
            as the identity transducer with its weights.
        right: Another, over the same semiring. Weights must commute.

    Raises:
        Divergent: `left` can write without end what `right` deletes, and those paths have no sum.
    """
    first, second = _tapes(left), _tapes(right)
    check_one_semiring(first.parts.semiring, second.parts.semiring)
    check_commuting("composition", first.parts, second.parts)
    first = first.reading(second.side(_INPUT).labels)
    second = second.reading(first.side(_OUTPUT).labels)
    (codes, idle), (other_codes, other_idle), alphabet = _codes(first, second)
    theirs = second.arcs_by(_INPUT, backing_off=True)
    ours = first.arcs_by(_OUTPUT, backing_off=not len(theirs.fallbacks))
    forth, back = partners(first.side(_OUTPUT).labels, second.side(_INPUT).labels)
    automaton = product(
        first.parts.semiring,
        idle + other_idle + 1 if alphabet is None else len(alphabet),
        Operand(ours, first.parts.initial, first.parts.final, forth, frozen(codes), idle),
        Operand(
            theirs, second.parts.initial, second.parts.final, back, frozen(other_codes), other_idle
        ),
    )
    if alphabet is None:
        alphabet, automaton = _decoded(first, second, automaton)
    if (None, None) in alphabet:
        silent, symbols = alphabet.symbols[None, None], np.arange(len(alphabet), dtype=np.int32)
        alphabet = Alphabet(alphabet[:silent] + alphabet[silent + 1 :])
        symbols[silent:] -= 1
        symbols[silent] = EPSILON
        automaton = relabelled(automaton, symbols, len(alphabet))
    return MA.from_operators(*first.parts._replace(alphabet=alphabet).with_adjacency(automaton))


def _codes(
    first: _Tapes, second: _Tapes
) -> tuple[tuple[Indices, int], tuple[Indices, int], Alphabet | None]:
    """Each side's `codes` and `idle`. If one only copies, the result has the other's pairs."""
    sizes = len(first.parts.alphabet), len(second.parts.alphabet)
    if second.is_plain:
        return (np.arange(sizes[0]), 0), (np.zeros(sizes[1], np.int64), 0), first.pairs
    if first.is_plain:
        return (np.zeros(sizes[0], np.int64), 0), (np.arange(sizes[1]), 0), second.pairs
    inputs, outputs = first.side(_INPUT), second.side(_OUTPUT)
    # Epsilon is numbered last on each side.
    height, width = len(inputs.labels) + 1, len(outputs.labels) + 1
    rows, columns = inputs.keys.astype(np.int64) % height, outputs.keys.astype(np.int64) % width
    return (rows * width, (height - 1) * width), (columns, width - 1), None


def _decoded(first: _Tapes, second: _Tapes, automaton: Adjacency) -> tuple[Alphabet, Adjacency]:
    """Name the symbols that `_codes` made. Pairs on no arc are left out, unless there are few."""
    inputs, outputs = [*first.side(_INPUT).labels, None], [*second.side(_OUTPUT).labels, None]
    rows, size = automaton.rows, automaton.n_symbols
    if size <= _MOST_UNUSED_PAIRS:
        pairs = list(all_pairs(inputs, outputs))
        if not (rows.symbols == size - 1).any():
            pairs.pop()
        return Alphabet(pairs), automaton._replace(n_symbols=len(pairs))
    codes, symbols = grouped(rows.symbols, size)
    ins, outs = (own.tolist() for own in np.divmod(codes, len(outputs)))
    named = zip(map(inputs.__getitem__, ins), map(outputs.__getitem__, outs), strict=True)
    rows = rows._replace(symbols=frozen(symbols.astype(np.int32, copy=False)))
    return Alphabet(named), automaton._replace(n_symbols=len(codes), rows=rows)


def invert(model: MA[K]) -> MA[K]:
    """The transducer with each label's input and output exchanged. It shares the model's arcs."""
    tapes = _tapes(model)
    labels = tapes.parts.alphabet
    if tapes.has_pairs:
        pairs = cast("tuple[tuple[Label, Label] | Marker, ...]", labels)
        labels = Alphabet([(own[1], own[0]) if isinstance(own, tuple) else own for own in pairs])
    return MA.from_operators(*tapes.parts._replace(alphabet=labels)).with_states(model.names)


@quietly
def project(model: MA[K], side: Literal["input", "output"]) -> MA[K]:
    """The model of one side of a transducer: a word weighs the sum over all on the other side.

    Arcs that are epsilon on that side are removed, and so are the states that only they reach.

    Raises:
        Divergent: A cycle that is epsilon on that side has no total weight.
    """
    check_choice("side", side, ("input", "output"))
    tapes = _tapes(model)
    parts = tapes.parts
    if not tapes.is_plain:
        labels, keys = tapes.side(_INPUT if side == "input" else _OUTPUT)
        automaton = relabelled(parts.adjacency(), keys, len(labels))
        parts = parts._replace(alphabet=labels).with_adjacency(automaton)
    kept = len(parts.initial) == model.n_states
    return MA.from_operators(*parts).with_states(model.names if kept else None)


def has_pairs(model: AnyModel) -> bool:
    """Whether a model is read as a transducer, and not as the identity."""
    return _tapes(model).has_pairs


def input_labels(model: AnyModel) -> Alphabet:
    """The labels that a model reads, as a transducer."""
    return _tapes(model).side(_INPUT).labels


def side_of(word: tuple[Label, ...], which: int) -> tuple[Label, ...]:
    """What a word of pairs reads (0) or writes (1)."""
    labels = (pair[which] if isinstance(pair, tuple) else pair for pair in word)
    return tuple(label for label in labels if label is not None)
