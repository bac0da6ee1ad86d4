"""Counts of what stands before and after each position of a sample.

Each position is matched once with the longest word of each side, and pairs of those are tallied.
Counts for shorter words follow from the tallies, so the cost is linear in the sample.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy.sparse import csc_array, csr_array

from automata.alphabet import Alphabet, Word
from automata.arrays import Flags, Floats, Indices
from automata.engine.corpus.encoding import encode_complete
from automata.engine.corpus.words import Words
from automata.limits import check_cells
from automata.semirings.floats import REAL
from automata.storage.sparse import grouped
from learning.data.sample import Sample
from learning.moments.basis import (
    MAX_BASIS_LENGTH,
    Basis,
    BasisTree,
    TextScan,
    frequent_words,
)
from learning.moments.censoring import Completed, completed, horizon, whole_word_weights

_LONGEST_CONTEXT = 24  # bounds the work on a long run of one symbol


class BlockSide(NamedTuple):
    """The rows, or the columns, of a block."""

    tree: BasisTree
    step: int
    """The direction in which the tree's words were read."""
    matches: Indices
    """For each position, the node that it counts for, or -1."""
    members: Indices
    """The node of each row or column."""
    spread: csr_array | None
    """Which members each node counts for, unless it is a member and counts for itself alone."""

    def word(self, member: int) -> list[int]:
        """The symbols of a row or column. The edge of a word is one more than the last symbol."""
        return self.tree.spelling(int(self.members[member]))[:: self.step]


class Shifts(NamedTuple):
    """The blocks H[symbol], as those of their rows that are not zero, sorted by symbol."""

    symbols: Indices
    rows: Indices
    entries: csr_array


class HankelCounts(NamedTuple):
    """Weighted counts; see `Hankel`."""

    block: csr_array
    shifts: Shifts
    starts: Floats
    ends: Floats
    rows: BlockSide
    columns: BlockSide


def count(sample: Sample, weights: Floats, series: str, basis: Basis) -> HankelCounts:
    """Count `series` on `basis`, with `weights` in place of the sample's."""
    ahead, edge = None, len(sample.alphabet)
    if series == "string" or sample.finished.all():
        each = np.repeat(whole_word_weights(sample, weights), sample.encoded.lengths + 1)
        text = Completed(sample.encoded, weights, each)
    else:
        ahead = _ahead(basis, horizon(sample, weights))
        text = completed(sample, ahead)
    words, _, each = text
    finder = _Finder(text, sample.alphabet, basis, edged=series == "context")
    if series in ("string", "prefix"):
        rows = finder.anchored(basis.prefixes, 1)
    else:
        rows = finder.anywhere(basis.prefixes, -1, None)
    if series == "string":
        columns = finder.anchored(basis.suffixes, -1)
    else:
        columns = finder.anywhere(basis.suffixes, 1, ahead)
    left, right, following = rows.matches, columns.matches, words.following(edge)
    counted = (left >= 0) & (each > 0)
    n_left, n_right = len(rows.tree.parents), len(columns.tree.parents)

    here = _where(counted & (right >= 0))
    block = _tally(left[here], right[here], each[here], (n_left, n_right))
    moves = np.flatnonzero(counted[:-1] & (right[1:] >= 0) & (following[:-1] < edge))
    keys, pairs = grouped(following[moves] * np.int64(n_left) + left[moves], edge * n_left)
    entries = _tally(pairs, right[moves + 1], each[moves], (len(keys), n_right))
    shifts = Shifts(*np.divmod(keys, n_left), entries)
    firsts, lasts = words.start_positions, words.end_positions
    starts = REAL.sum_by(each[firsts], right[firsts] + 1, n_right + 1)[1:]
    ends = REAL.sum_by(each[lasts], left[lasts] + 1, n_left + 1)[1:]
    starts /= each[firsts].sum() or 1

    _check_spread(entries, shifts.rows, rows, columns, edge)
    if columns.spread is not None:
        block, starts = block @ columns.spread, starts @ columns.spread
        shifts = shifts._replace(entries=entries @ columns.spread)
    if rows.spread is not None:
        block, ends = rows.spread.T.tocsr() @ block, ends @ rows.spread
        shifts = _spread_rows(shifts, rows.spread, edge)
    return HankelCounts(block, shifts, starts, ends, rows, columns)


def _ahead(basis: Basis, seen: int | None) -> int:
    """The most symbols in a column, if the words are mostly `seen` that far ahead."""
    if basis.suffixes is not None:
        return max(len(tuple(suffix)) for suffix in basis.suffixes)
    longest = _LONGEST_CONTEXT if basis.max_length is None else basis.max_length
    return min(longest, seen or longest, MAX_BASIS_LENGTH)


def _where(flags: Flags) -> Indices | slice:
    """An index for the flagged items, which copies nothing if all are."""
    return slice(None) if flags.all() else np.flatnonzero(flags)


def _tally(rows: Indices, columns: Indices, weights: Floats, shape: tuple[int, int]) -> csr_array:
    """The summed weight of each pair. As a product of sparse matrices it needs no sorting."""
    if (cells := shape[0] * shape[1]) <= len(weights):
        return csr_array(REAL.sum_by(weights, rows * shape[1] + columns, cells).reshape(shape))
    items = np.arange(len(weights) + 1)
    by_row = csc_array((weights, rows, items), shape=(shape[0], len(weights))).tocsr()
    return by_row @ csr_array(
        (np.ones(len(weights)), columns, items), shape=(len(weights), shape[1])
    )


def _check_spread(
    entries: csr_array, nodes: Indices, rows: BlockSide, columns: BlockSide, edge: int
) -> None:
    """Refuse, before they are made, blocks whose entries would not fit in memory."""
    heights, widths = (
        np.ones(len(side.tree.parents)) if side.spread is None else side.spread.sum(axis=1)
        for side in (rows, columns)
    )
    present = csr_array((np.ones(entries.nnz), entries.indices, entries.indptr), entries.shape)
    most = np.asarray(heights[nodes] * np.asarray(present @ widths)).sum()
    check_cells(
        (min(int(most), edge * len(rows.members) * len(columns.members)), 4), "the Hankel blocks"
    )


def _spread_rows(shifts: Shifts, spread: csr_array, n_symbols: int) -> Shifts:
    links, width = spread[shifts.rows].tocoo(), spread.shape[1]
    keys, pairs = grouped(shifts.symbols[links.row] * width + links.col, n_symbols * width)
    moved = csr_array((links.data, (pairs, links.row)), shape=(len(keys), len(shifts.rows)))
    return Shifts(*np.divmod(keys, width), moved @ shifts.entries)


class _Finder:
    """Finds one side's words in a sample. With `edged`, a word's edges count as symbols."""

    def __init__(self, text: Completed, alphabet: Alphabet, basis: Basis, *, edged: bool) -> None:
        self.words, self.weights, self.each = text
        self.alphabet, self.basis, self.edged, self.edge = alphabet, basis, edged, len(alphabet)
        # The symbol before position p is text[p], and the one after it is text[p + 1].
        self.text = np.insert(self.words.following(self.edge), 0, self.edge)

    def anchored(self, given: Iterable[Word] | None, step: int) -> BlockSide:
        """Words read from the start of a word if `step` is 1, or backwards from its end."""
        anchors = self.words.start_positions if step > 0 else self.words.end_positions
        tree, members = self._find(given, anchors, self.weights, step, None)
        matches, nodes = np.full(self.words.n_positions, -1), tree.deepest
        while len(nodes):
            matches[anchors + step * tree.depths[nodes]] = nodes
            anchors, nodes = anchors[nodes > 0], tree.parents[nodes[nodes > 0]]
        if given is None:
            return BlockSide(tree, step, matches, members, None)
        return BlockSide(tree, step, matches, members, _columns(members, len(tree.parents)))

    def anywhere(self, given: Iterable[Word] | None, step: int, longest: int | None) -> BlockSide:
        """Words read from every position: forwards if `step` is 1, otherwise backwards."""
        if self.basis.size is not None and self.basis.max_length is None:
            longest = _shorter(longest, _LONGEST_CONTEXT)
        tree, members = self._find(given, np.arange(len(self.each)), self.each, step, longest)
        size = len(tree.parents)
        if not self.edged:
            return BlockSide(
                tree, step, tree.deepest, members, tree.ancestry() @ _columns(members, size)
            )
        members = grouped(tree.deepest, size)[0]
        return BlockSide(tree, step, tree.deepest, members, _columns(members, size))

    def _find(
        self,
        given: Iterable[Word] | None,
        positions: Indices,
        weights: Floats,
        step: int,
        longest: int | None,
    ) -> tuple[BasisTree, Indices]:
        """A tree that is matched at `positions`, and those of its nodes that are in the basis."""
        places = positions + (step > 0)
        if given is None:
            scan = TextScan(self.text, self.edge, step, self.edged)
            longest = _shorter(longest, self.basis.max_length)
            tree = frequent_words(scan, places, weights, self.basis.size, longest)
            return tree, np.arange(len(tree.parents))
        # The given words are put after the text, and they alone have weight.
        own: Words = encode_complete(given, self.alphabet)
        text = np.append(self.text, own.following(self.edge))
        firsts = len(self.text) + (own.start_positions if step > 0 else own.end_positions - 1)
        marks = np.repeat([0.0, 1.0], [len(places), len(own)])
        scan = TextScan(text, self.edge, step, False)
        tree = frequent_words(scan, np.append(places, firsts), marks, None, None)
        return tree._replace(deepest=tree.deepest[: len(places)]), tree.deepest[len(places) :]


def _columns(members: Indices, size: int) -> csr_array:
    """The columns of the identity at `members`."""
    ones, items = np.ones(len(members)), np.arange(len(members) + 1)
    return csc_array((ones, members, items), shape=(size, len(members))).tocsr()


def _shorter(first: int | None, second: int | None) -> int | None:
    return min((length for length in (first, second) if length is not None), default=None)
