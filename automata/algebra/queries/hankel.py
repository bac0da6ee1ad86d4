"""A finite block of a model's Hankel matrix, in any semiring.

It is the product of the prefixes' rows and the suffixes' columns, so it costs one step for each
distinct prefix of a prefix or suffix of a suffix, and one matrix product.
"""

from collections.abc import Iterable

from numpy.typing import NDArray

from automata.alphabet import Word
from automata.arrays import Weights
from automata.engine.corpus.encoding import encode_complete
from automata.limits import check_cells
from automata.models.ma import ModelOver, parts_of
from automata.semirings.base import (
    AnySemiring,
)
from automata.semirings.static import (
    D,
    Storing,
)
from automata.storage.base import Step, stepping, stepping_back


def hankel_block(
    model: ModelOver[Storing[D]], prefixes: Iterable[Word], suffixes: Iterable[Word]
) -> NDArray[D]:
    """The matrix whose entry [i, j] is the weight of `prefixes[i]` followed by `suffixes[j]`."""
    alphabet, initial, operators, final = parts_of(model)
    starts, ends = (encode_complete(words, alphabet) for words in (prefixes, suffixes))
    check_cells((len(starts), len(ends)), "the Hankel block")
    check_cells((starts.n_positions + ends.n_positions, len(initial)), "the block's factors")
    forwards = [starts[index].tolist() for index in range(len(starts))]
    backwards = [ends[index].tolist()[::-1] for index in range(len(ends))]
    rows = _vectors_after(operators.semiring, initial, forwards, stepping(operators))
    columns = _vectors_after(operators.semiring, final, backwards, stepping_back(operators))
    return operators.semiring.matmul(rows, columns.T)


def _vectors_after(
    semiring: AnySemiring, start: Weights, words: list[list[int]], step: Step
) -> Weights:
    """The vector after each word."""
    vectors, children = [start], dict[tuple[int, int], int]()
    ends = semiring.zeros((len(words), len(start)))
    for index, word in enumerate(words):
        node = 0
        for symbol in word:
            parent, node = node, children.setdefault((node, symbol), len(vectors))
            if node == len(vectors):
                vectors.append(step(vectors[parent], symbol))
        ends[index] = vectors[node]
    return ends
