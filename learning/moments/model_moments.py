"""The Hankel block of a known model: the moments that an infinite sample would give.

Costs one row for each prefix followed by each symbol, and one product with the suffixes' columns.
"""

from collections.abc import Iterable
from itertools import count, islice, product
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from automata.algebra.queries.hankel import hankel_block
from automata.algebra.signs import without_naturals
from automata.alphabet import Alphabet, Label, Word
from automata.errors import InvalidSetting, SemiringError
from automata.limits import check_cells, check_limit
from automata.models.ma import MA, AnyModel, parts_of
from automata.semirings.base import Field
from automata.semirings.floats import REAL
from learning.moments.basis import Basis, as_basis
from learning.moments.counting import Shifts
from learning.moments.hankel import ExactMoments, Hankel

_MOST_WORDS = 20_000


def model_hankel(model: AnyModel, basis: Basis | int) -> Hankel:
    """The block of `model`'s own series, which a learner takes in place of a sample.

    Args:
        model: Any automaton over the reals, the rationals or the naturals. With exact weights,
            `Spectral` recovers an equivalent automaton exactly if the basis gives the block the
            rank of the series. All words shorter than the number of states are always enough.
        basis: The rows and columns. A size takes the shortest words.
    """
    parts, own = without_naturals(parts_of(model)), as_basis(basis)
    field, alphabet = parts.semiring, parts.alphabet
    prefixes, suffixes = (_words(given, own, alphabet) for given in (own.prefixes, own.suffixes))
    height, width, n_symbols = len(prefixes), len(suffixes), len(alphabet)
    check_cells((n_symbols + 1, height, width), "the Hankel blocks", copies=4)
    longer = [(*prefix, label) for label in alphabet for prefix in prefixes]
    source = MA[Any].from_operators(*parts)
    whole = hankel_block(
        source if field.exact else source.over(REAL), [(), *prefixes, *longer], [(), *suffixes]
    )
    exact = None
    if isinstance(field, Field) and field.exact:
        shifted = whole[height + 1 :, 1:].reshape(n_symbols, height, width)
        exact = ExactMoments(
            field, whole[1 : height + 1, 1:], shifted, whole[0, 1:], whole[1 : height + 1, 0]
        )
    try:
        floats = whole.astype(np.float64)
    except (TypeError, OverflowError) as error:
        raise SemiringError(f"the weights in this block are not real numbers: {error}") from error
    if not np.isfinite(floats).all():
        raise SemiringError("the weights in this block are too large for floats")
    symbols, rows = np.divmod(np.arange(len(longer)), height)
    return Hankel(
        alphabet,
        "string",
        block=csr_array(floats[1 : height + 1, 1:]),
        shifts=Shifts(symbols, rows, csr_array(floats[height + 1 :, 1:])),
        starts=floats[0, 1:],
        ends=floats[1 : height + 1, 0],
        n_words=None,
        outcomes=np.full(n_symbols + 1, 1 / (n_symbols + 1)),
        novelty=0.0,
        sides=(prefixes, suffixes),
        exact=exact,
    )


def _words(
    given: Iterable[Word] | None, basis: Basis, alphabet: Alphabet
) -> list[tuple[Label, ...]]:
    if given is not None:
        return [tuple(word) for word in given]
    if basis.size is None and basis.max_length is None:
        raise InvalidSetting(
            "a model has endlessly many words: give the basis a size or max_length"
        )
    longest = basis.max_length if alphabet else 0
    lengths = count() if longest is None else range(longest + 1)
    words = (word for length in lengths for word in product(alphabet, repeat=length))
    listed = list(islice(words, min(basis.size or _MOST_WORDS + 1, _MOST_WORDS + 1)))
    check_limit(len(listed), _MOST_WORDS, "or more words in a model's basis")
    return listed
