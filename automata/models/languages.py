"""The operations of Boolean automata, as sets of words: union, intersection and complement.

The complement costs the subset construction, and then an arc for each state and label.
"""

import numpy as np

from automata.errors import SemiringError
from automata.graphs.determinise import determinised
from automata.limits import check_cells
from automata.models.parts import Parts, aligned, direct_sum
from automata.models.products import intersection
from automata.storage.base import Rows
from automata.storage.sparse import Sparse


def check_boolean(operation: str, model: Parts, instead: str = "") -> None:
    """Refuse a model whose weights are not truth values."""
    if not model.semiring.boolean:
        raise SemiringError(
            f"{operation} is for BOOLEAN, not {model.semiring}; "
            f"{instead}over(BOOLEAN) keeps the words that have a path"
        )


def union(left: Parts, right: Parts) -> Parts:
    """The words that either accepts."""
    check_boolean("|", left, "+ adds weights, and ")
    return direct_sum(aligned(left, right))


def both(left: Parts, right: Parts) -> Parts:
    """The words that both accept."""
    check_boolean("&", left, "hadamard multiplies weights, and ")
    return intersection(left, right)


def complement(model: Parts, max_states: int | None = None) -> Parts:
    """The words over the model's alphabet that it rejects. No state lacks a label."""
    check_boolean("the complement", model)
    semiring, width, _, rows, final = determinised(model.adjacency(), max_states)
    size = len(final)
    if not size or len(rows.targets) < size * width:  # missing arcs go to one more state
        check_cells((size + 1, width), "the arcs of the complement", copies=3)
        targets = np.full((size + 1) * width, size, np.int32)
        places = np.repeat(np.arange(size) * width, np.diff(rows.starts))
        places += rows.symbols
        targets[places], final = rows.targets, np.append(final, False)
        symbols = np.tile(np.arange(width, dtype=np.int32), size + 1)
        rows = Rows(np.arange(size + 2) * width, symbols, targets, np.ones(len(targets), np.bool_))
    initial = np.arange(len(final)) == 0
    return Parts(model.alphabet, initial, Sparse.from_rows(semiring, width, rows), ~final)
