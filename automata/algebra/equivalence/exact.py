"""The span search in an exact field, with its proof. Models are over a `working` field.

The search runs on the automaton's image modulo a prime, which is far cheaper than exact
elimination. A weight that is not zero there is not zero, and rows that are independent there are
independent. The converse is only probable, so a span is lifted to the field and then proved: it
must hold the initial row, and its own products with each matrix. If not, the next prime is tried.
"""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import NamedTuple, cast

import numpy as np

from automata.algebra.equivalence.exact_sparse import SparseSpan
from automata.algebra.equivalence.span import Level, TooMuchWork, search, successors
from automata.arrays import Indices, Weights
from automata.models.parts import Parts
from automata.models.weighing import Weigher
from automata.semirings.base import AnyField
from automata.semirings.echelon import Echelon
from automata.semirings.flint_fields import FlintField
from automata.semirings.modular import Modular, prime_fields
from automata.storage.dense import Dense

_MAX_DENSE_STATES = 64  # up to here, sparse rows gain nothing
_ARCS_PER_STATE = 8
_MAX_PRIMES = 1000


class _Span(NamedTuple):
    """A reduced echelon basis, its pivot columns, and the matrices in that basis."""

    basis: Weights
    pivots: Indices
    matrices: Weights


def row_space(model: Parts, field: AnyField) -> tuple[Weights, Indices]:
    """The reduced echelon basis of the rows of all words, and its pivot columns."""
    span, size = _proper_span(model, field), len(model.initial)
    return (field.identity(size), np.arange(size)) if span is None else span[:2]


def restricted_to_rows(model: Parts, field: AnyField) -> Parts:
    """The equivalent automaton whose states are a basis of the rows of all words."""
    with suppress(TooMuchWork):
        return _sparse_span(model, field).restricted()
    if (span := _proper_span(model, field)) is None:
        return model
    final = field.matmul(span.basis, model.final[:, None])[:, 0]
    return Parts(model.alphabet, model.initial[span.pivots], Dense(field, span.matrices), final)


def nonzero_word(model: Parts, field: AnyField, *, shortest: bool) -> tuple[int, ...] | None:
    """A word whose weight is not zero, or None when it is proved that there is none."""
    with suppress(TooMuchWork):
        return _sparse_span(model, field).nonzero_word()
    for image, echelon in _images(model, field):
        levels: list[Level] = []
        for level in _search(image, echelon):
            weights = image.semiring.matmul(level.rows, image.final[:, None])
            if len(found := np.flatnonzero(image.semiring.nonzero(weights))):
                word = level.words[int(found[0])]
                if not shortest or image is model or _none_shorter(model, field, levels, len(word)):
                    return word
                break
            levels.append(level)
        else:
            if image is model:
                return None
            span = _proved_span(model, field, levels, echelon)
            if span and not field.nonzero(field.matmul(span.basis, model.final[:, None])).any():
                return None
    raise AssertionError("the search in the field itself, which comes last, cannot fail")


def _proper_span(model: Parts, field: AnyField) -> _Span | None:
    """The span of the rows of all words, or None if that is the whole space."""
    for image, echelon in _images(model, field):
        levels = []
        for level in _search(image, echelon):
            levels.append(level)
            if len(echelon.pivots) == len(model.initial):
                return None
        if span := _proved_span(model, field, levels, echelon):
            return span
    raise AssertionError("the search in the field itself, which comes last, cannot fail")


def _sparse_span(model: Parts, field: AnyField) -> SparseSpan[object]:
    size, held = len(model.initial), sum(weights.size for weights in model.operators.stored())
    if size <= _MAX_DENSE_STATES or held > _ARCS_PER_STATE * size:
        raise TooMuchWork
    return SparseSpan(model, field)


def _images(model: Parts, field: AnyField) -> Iterator[tuple[Parts, Echelon]]:
    """The automaton modulo each prime if the field allows, and then itself; with an empty basis."""
    if isinstance(field, FlintField):
        for modular in islice(prime_fields(), _MAX_PRIMES):
            try:
                image = model.mapped(modular, partial(field.residues, modular=modular))
            except ZeroDivisionError:
                continue
            yield image, Echelon(modular, len(model.initial))
    yield model, Echelon(field, len(model.initial))


def _search(image: Parts, echelon: Echelon) -> Iterator[Level]:
    def admit(rows: Weights) -> tuple[Indices, Weights]:
        return (kept := echelon.admit(rows)), rows[kept]

    return search(image.initial, image.operators.for_many_steps(), admit)


def _proved_span(
    model: Parts, field: AnyField, levels: list[Level], echelon: Echelon
) -> _Span | None:
    """The span that a finished search found, if it holds the rows of all words.

    It is then their span, as it has no more dimensions than the search found independent rows.
    """
    operators = model.operators.for_many_steps()
    for basis, pivots in _lifts(model, field, levels, echelon):
        if _spans(field, basis, pivots, model.initial[None, :]):
            moved = successors(basis, operators)
            if all(_spans(field, basis, pivots, rows) for rows in moved):
                return _Span(basis, pivots, moved.take(pivots, axis=2))
    return None


def _lifts(
    model: Parts, field: AnyField, levels: list[Level], echelon: Echelon
) -> Iterator[tuple[Weights, Indices]]:
    """Echelon bases that may be the field's own for `echelon`, the cheaper first."""
    image, order = echelon.field, np.argsort(echelon.pivots)
    rows, pivots = echelon.rows[order], np.array(echelon.pivots, np.int64)[order]
    if image is field:
        yield rows, pivots
        return
    # Copied, permuted or lumped states give small fractions, which one residue determines.
    if (guess := cast(Modular, image).small_fractions(rows, field)) is not None:
        yield guess, pivots
    words = [list(level.words[index]) for level in levels for index in level.kept]
    yield field.row_reduce(Weigher(model).rows(words))


def _none_shorter(model: Parts, field: AnyField, levels: list[Level], length: int) -> bool:
    """Whether all words shorter than `length` weigh zero.

    They do if those that were met do, and the kept ones span the others, length by length.
    """
    levels = [level for level in levels if len(level.words[0]) < length]
    rows = Weigher(model).rows([list(own) for level in levels for own in level.words])
    if field.nonzero(field.matmul(rows, model.final[:, None])).any():
        return False
    kept, first = rows[:0], 0
    for level in levels:
        # A row left out at the last shorter length was weighed, and has no shorter extension.
        if len(level.words[0]) == length - 1:
            break
        own, first = rows[first : first + len(level.words)], first + len(level.words)
        kept, rest = np.vstack([kept, own[level.kept]]), np.delete(own, level.kept, axis=0)
        if field.nonzero(rest).any() and not _spans(field, *field.row_reduce(kept), rest):
            return False
    return True


def _spans(field: AnyField, basis: Weights, pivots: Indices, rows: Weights) -> bool:
    """Whether `rows` lie in the span of a reduced echelon basis."""
    free = np.delete(np.arange(basis.shape[1]), pivots)
    missed = field.subtract(rows[:, free], field.matmul(rows[:, pivots], basis[:, free]))
    return not field.nonzero(missed).any()
