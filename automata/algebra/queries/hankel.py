"""A finite block of a model's Hankel matrix, in any semiring.

It is the product of the prefixes' rows and the suffixes' columns, so it costs one step for each
distinct prefix of a prefix or suffix of a suffix, and one matrix product.
"""

from collections.abc import Iterable

from numpy.typing import NDArray

from automata.alphabet import Word
from automata.engine.corpus.encoding import encode_complete
from automata.limits import check_cells
from automata.models.ma import ModelOver, working_parts
from automata.models.weighing import Weigher, listed, vectors_after
from automata.semirings.fraction_free import FractionFree
from automata.semirings.static import D, Storing
from automata.storage.base import stepping_back


def hankel_block(
    model: ModelOver[Storing[D]], prefixes: Iterable[Word], suffixes: Iterable[Word]
) -> NDArray[D]:
    """The matrix whose entry [i, j] is the weight of `prefixes[i]` followed by `suffixes[j]`."""
    alphabet, initial, operators, final = parts = working_parts(model)
    starts, ends = (encode_complete(words, alphabet) for words in (prefixes, suffixes))
    check_cells((len(starts), len(ends)), "the Hankel block")
    check_cells((starts.n_positions + ends.n_positions, len(initial)), "the block's factors")
    semiring, backwards = operators.semiring, [word[::-1] for word in listed(ends)]
    rows = Weigher(parts).rows(listed(starts))
    if isinstance(semiring, FractionFree) and not any(
        own.factored for own, _ in operators.blocks()
    ):
        columns = Weigher(parts.transposed()).rows(backwards)
    else:
        columns = vectors_after(semiring, final, backwards, stepping_back(operators))
    return semiring.to_public(semiring.matmul(rows, columns.T))
