"""The words that index a Hankel block's rows and columns, and where they occur in a text.

Words are found a symbol at a time from many places at once, so the cost is the number of places
times the length of the words that match there.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from automata.alphabet import Label, Word
from automata.arrays import Codes, Flags, Floats, Indices
from automata.errors import InvalidSetting
from automata.limits import check_cells, check_limit
from automata.semirings.floats import REAL
from automata.settings import check_integer
from automata.storage.sparse import grouped

MAX_BASIS = 2_000_000
"""The most prefixes, or suffixes, in a basis."""

MAX_BASIS_LENGTH = 2000
"""The most symbols in one of them."""

DEFAULT_SIZE = 500


@dataclass(frozen=True)
class Basis:
    """Which prefixes and suffixes a Hankel block is estimated on.

    `Basis()` is all those of the sample, `Basis(500)` the 500 most frequent of each, and
    `Basis(max_length=3)` all those of up to three symbols.

    Attributes:
        size: The most words on each side.
        max_length: The most symbols in a word.
        prefixes: Your own words for the rows, in place of those above.
        suffixes: Your own words for the columns.
    """

    size: int | None = None
    max_length: int | None = None
    prefixes: Iterable[Word] | None = None
    suffixes: Iterable[Word] | None = None

    def __post_init__(self) -> None:
        check_integer("the basis size", self.size, minimum=1, optional=True)
        check_integer("max_length", self.max_length, minimum=0, optional=True)
        for name in ("prefixes", "suffixes"):
            if (words := getattr(self, name)) is not None:
                object.__setattr__(self, name, _distinct_words(name, words))

    def __repr__(self) -> str:
        given = (
            f"{name}={value}" if name in ("size", "max_length") else f"{len(value)} {name}"
            for name, value in vars(self).items()
            if value is not None
        )
        return f"Basis({', '.join(given)})"


def as_basis(basis: Basis | int | None) -> Basis:
    """A learner's `basis` setting in full: a number stands for that many frequent words."""
    return basis if isinstance(basis, Basis) else Basis(DEFAULT_SIZE if basis is None else basis)


def _distinct_words(name: str, words: Iterable[Word]) -> tuple[tuple[Label, ...], ...]:
    if isinstance(words, str | bytes):
        raise InvalidSetting(f"{name} must be a collection of words, not the string {words!r}")
    try:
        distinct = list(dict.fromkeys(map(tuple, words)))
    except TypeError as error:
        raise InvalidSetting(f"{name} must be a collection of words: {error}") from error
    if not distinct:
        raise InvalidSetting(f"{name} must hold at least one word")
    if isinstance(words, set | frozenset):
        # A set's order changes from run to run, and a fit must not.
        distinct.sort(key=lambda word: (len(word), repr(word)))
    return tuple(distinct)


class BasisTree(NamedTuple):
    """Words that share what is read first. Node 0 is the empty word, and parents come first."""

    parents: Indices
    symbols: Indices
    depths: Indices
    deepest: Indices
    """For each place that was read from, the longest word that matches there."""

    def ancestry(self) -> csr_array:
        """The matrix with a one where the column's node is the row's, or lies above it."""
        check_cells((int(self.depths.sum()), 16), "the Hankel blocks")
        nodes = above = np.arange(len(self.parents))
        rows, columns = [nodes], [above]
        while (going := above > 0).any():
            nodes, above = nodes[going], self.parents[above[going]]
            rows.append(nodes)
            columns.append(above)
        pairs = np.concatenate(rows), np.concatenate(columns)
        return csr_array((np.ones(len(pairs[0])), pairs))

    def spelling(self, node: int) -> list[int]:
        """The symbols of a node, in the order in which they were read."""
        symbols = []
        while node:
            symbols.append(int(self.symbols[node]))
            node = int(self.parents[node])
        return symbols[::-1]


class TextScan(NamedTuple):
    """How to read a text in which `edge` stands between the words."""

    text: Codes
    edge: int
    step: int
    """1 to read forwards, -1 backwards."""
    keeps_edge: bool
    """Whether the edge of a word may be the last symbol of a node."""


def frequent_words(
    scan: TextScan, places: Indices, weights: Floats, size: int | None, max_length: int | None
) -> BasisTree:
    """The `size` words of greatest weight that are read from `places`; shorter ones win ties."""
    text, edge, step, keeps_edge = scan
    zero = np.zeros(1, np.int64)
    parents, symbols, counts, n_nodes = [zero], [zero], [np.full(1, np.inf)], 1
    deepest, active = np.zeros(len(places), np.int64), np.arange(len(places))
    bases = np.zeros(len(places), np.int64)
    while len(active) and len(parents) - 1 != max_length:
        groups, width = bases + text[places], len(parents[-1]) * (edge + 1)
        keys, groups = (np.arange(width), groups) if width < len(groups) else grouped(groups, width)
        above, read = np.divmod(keys, edge + 1)
        above += n_nodes - len(parents[-1])
        totals = REAL.sum_by(weights, groups, len(keys))
        admitted = (totals > _least_count(counts, size)) & (keeps_edge | (read < edge))
        admitted[admitted] = _heaviest(totals[admitted], size)
        numbers = np.cumsum(admitted) - 1
        deepest[active] = np.where(admitted, n_nodes + numbers, above)[groups]
        if not admitted.any():
            break
        check_limit(len(parents), MAX_BASIS_LENGTH, "symbols in a word of a basis")
        parents.append(above[admitted])
        symbols.append(read[admitted])
        counts.append(totals[admitted])
        n_nodes += len(parents[-1])
        check_limit(min(n_nodes, size or n_nodes), MAX_BASIS, "words in a basis")
        if len(parents) - 1 != max_length:
            bases = np.where(admitted & (read < edge), numbers * (edge + 1), -1)[groups]
            going = bases >= 0
            active, weights, bases = active[going], weights[going], bases[going]
            places = places[going] + step
    depths = np.repeat(np.arange(len(parents)), list(map(len, parents)))
    tree = BasisTree(np.concatenate(parents), np.concatenate(symbols), depths, deepest)
    return _pruned(tree, _heaviest(np.concatenate(counts), size))


def _least_count(counts: list[Floats], size: int | None) -> float:
    """What a longer word has to exceed to be among the `size` heaviest."""
    if size is None or sum(map(len, counts)) < size:
        return 0.0
    return float(np.partition(np.concatenate(counts), -size)[-size])


def _heaviest(counts: Floats, size: int | None) -> Flags:
    chosen = np.zeros(len(counts), np.bool_)
    chosen[np.argsort(-counts, kind="stable")[:size]] = True
    return chosen


def _pruned(tree: BasisTree, kept: Flags) -> BasisTree:
    if kept.all():
        return tree
    nearest = np.arange(len(kept))
    while not kept[nearest].all():
        nearest = np.where(kept[nearest], nearest, tree.parents[nearest])
    numbers = (np.cumsum(kept) - 1)[nearest]
    return BasisTree(
        numbers[tree.parents[kept]], tree.symbols[kept], tree.depths[kept], numbers[tree.deepest]
    )
