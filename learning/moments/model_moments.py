"""The Hankel block of a known model or function: the moments that an infinite sample would give.

Costs one row for each prefix followed by each symbol, and one product with the suffixes' columns.
"""

from collections.abc import Callable, Iterable
from fractions import Fraction
from functools import cache
from itertools import count, islice, product
from typing import Any, SupportsFloat, cast

import numpy as np
from scipy.sparse import csr_array

from automata.algebra.queries.hankel import hankel_block
from automata.algebra.signs import without_naturals
from automata.alphabet import Alphabet, Label, Word
from automata.arrays import Weights
from automata.errors import Argument, InvalidSetting, SemiringError
from automata.limits import check_cells, check_limit
from automata.models.ma import MA, AnyModel, StandsForModel, parts_of
from automata.semirings.base import AnySemiring, Field
from automata.semirings.exact import RATIONAL
from automata.semirings.floats import REAL
from learning.moments.basis import Basis, as_basis
from learning.moments.counting import Shifts
from learning.moments.hankel import ExactMoments, Hankel

_MOST_WORDS = 20_000


def model_hankel(
    model: AnyModel | Callable[[tuple[Any, ...]], SupportsFloat],
    basis: Basis | int,
    *,
    alphabet: Iterable[Label] | None = None,
) -> Hankel:
    """The block of a model's own series, which a learner takes in place of a sample.

    Args:
        model: Any automaton over the reals, the rationals or the naturals; or any function from a
            tuple of labels to a number, which is called once for each word. With exact weights,
            `Spectral` recovers an equivalent automaton exactly if the basis gives the block the
            rank of the series. All words shorter than the number of states are always enough.
        basis: The rows and columns. A size takes the shortest words.
        alphabet: The labels, for a function.
    """
    is_function = callable(model) and not isinstance(model, MA | StandsForModel)
    if is_function == (alphabet is None):
        fault = "a function needs " if is_function else "only a function takes "
        raise InvalidSetting(fault, Argument("alphabet"))
    parts = None if is_function else without_naturals(parts_of(cast(AnyModel, model)))
    labels, own = parts.alphabet if parts else Alphabet(alphabet or ()), as_basis(basis)
    prefixes, suffixes = (_words(given, own, labels) for given in (own.prefixes, own.suffixes))
    height, width, n_symbols = len(prefixes), len(suffixes), len(labels)
    check_cells((n_symbols + 1, height, width), "the Hankel blocks", copies=4)
    longer = [(*prefix, label) for label in labels for prefix in prefixes]
    sides = [(), *prefixes, *longer], [(), *suffixes]
    if parts:
        field, source = parts.semiring, MA[Any].from_operators(*parts)
        whole = hankel_block(source if field.exact else source.over(REAL), *sides)
    else:
        field, whole = _function_block(cache(model), *sides)
    exact = None
    if isinstance(field, Field) and field.exact:
        shifted = whole[height + 1 :, 1:].reshape(n_symbols, height, width)
        exact = ExactMoments(
            field, whole[1 : height + 1, 1:], shifted, whole[0, 1:], whole[1 : height + 1, 0]
        )
    try:
        floats = whole.astype(np.float64)
    except (TypeError, OverflowError) as error:
        raise SemiringError(f"the weights in this block do not fit floats: {error}") from error
    if not np.isfinite(floats).all():
        raise SemiringError("the weights in this block are too large for floats")
    symbols, rows = np.divmod(np.arange(len(longer)), height)
    return Hankel(
        labels,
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


def _function_block(
    function: Callable[[tuple[Label, ...]], object],
    rows: list[tuple[Label, ...]],
    columns: list[tuple[Label, ...]],
) -> tuple[AnySemiring, Weights]:
    """The values at each row followed by each column: exact if all are whole or fractions."""
    words = [row + column for row, column in product(rows, columns)]
    values = [_plain(function(word)) for word in words]
    field: AnySemiring = (
        RATIONAL if all(isinstance(own, int | Fraction) for own in values) else REAL
    )
    weights = field.zeros(len(words))
    for place, value in enumerate(values):
        try:
            weights[place] = field.coerce(value if field.exact else float(cast(float, value)))
        except (TypeError, ValueError, OverflowError) as error:
            raise SemiringError(
                f"the function gave {value!r} for {words[place]}, which is not a finite real number"
            ) from error
    return field, weights.reshape(len(rows), len(columns))


def _plain(value: object) -> object:
    """NumPy's scalar, or its array of one value, as Python's number."""
    return value.item() if isinstance(value, np.generic | np.ndarray) and value.size == 1 else value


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
