"""Strategies for automata with any weights, and for changes of basis."""

from collections.abc import Sequence

import numpy as np

from automata.alphabet import Label
from automata.arrays import Weights
from automata.models.fma import FMA
from automata.models.ma import MA
from automata.semirings.base import AnySemiring, Field, Semifield
from automata.settings import check_integer
from automata.strategies.layouts import StorageName, check_storage, laid_out
from automata.strategies.shapes import Shape, ShapeRequest
from automata.strategies.values import Given, K, chosen_labels, drawn_chooser, st


def automata(
    *,
    semiring: Given[K] | None = None,
    alphabet: Sequence[Label] | None = None,
    min_states: int = 0,
    max_states: int | None = None,
    shape: Shape | None = None,
    storage: StorageName | None = None,
    elements: st.SearchStrategy[object] | None = None,
) -> st.SearchStrategy[MA[K]]:
    """Weighted automata with any weights, in the shapes on which algorithms go wrong.

    Args:
        semiring: A semiring or a strategy for one; by default any of the library's.
        alphabet: The labels; by default from none to three of "a", "b" and "c".
        min_states: The fewest states.
        max_states: The most states; by default twelve, or four where most arcs are present.
        shape: One of `SHAPES`; by default any, and mixtures of them.
        storage: "dense", "sparse", "factored" or "blocks"; by default any.
        elements: A strategy for the weights; by default small ones. Absent arcs are zero.
    """
    request = ShapeRequest.checked(shape, min_states, max_states, floor=0)
    check_storage(storage)

    @st.composite
    def automata(draw: st.DrawFn) -> MA[K]:
        chooser = drawn_chooser(draw, semiring, elements)
        labels = chosen_labels(chooser, alphabet, least=int(shape is not None and alphabet is None))
        layout = laid_out(chooser, request, len(labels), storage)
        return MA.from_operators(*layout.parts(labels))

    return automata()


def fmas(
    *,
    semiring: Given[K] | None = None,
    alphabet: Sequence[Label] | None = None,
    min_states: int = 0,
    max_states: int | None = None,
    shape: Shape | None = None,
    elements: st.SearchStrategy[object] | None = None,
) -> st.SearchStrategy[FMA[K]]:
    """Factored automata with any weights. See `automata` for the arguments."""
    models = automata(
        semiring=semiring,
        alphabet=alphabet,
        min_states=min_states,
        max_states=max_states,
        shape=shape,
        storage="factored",
        elements=elements,
    )
    return models.map(lambda model: FMA.from_operators(*model.parts))


def invertible_matrices(
    *, semiring: AnySemiring, size: int, elements: st.SearchStrategy[object] | None = None
) -> st.SearchStrategy[Weights]:
    """Changes of basis, which shrink to the identity.

    Over a field each is a permuted product of two triangular matrices. Elsewhere it is a
    permutation, scaled if the semiring has division.
    """
    check_integer("size", size, minimum=0)

    @st.composite
    def built(draw: st.DrawFn) -> Weights:
        chooser = drawn_chooser(draw, semiring, elements)

        def array(count: int) -> Weights:
            return semiring.array([chooser.entry() for _ in range(count)], (count,), "elements")

        matrix, identity = semiring.identity(size), semiring.identity(size)
        if isinstance(semiring, Semifield):
            scales = array(size)
            used = np.flatnonzero(semiring.nonzero(scales))
            matrix[used, used] = scales[used]
        if isinstance(semiring, Field):
            entries = array(size * size).reshape(size, size)
            below = np.tri(size, k=-1, dtype=np.bool_)
            lower, upper = np.where(below, entries, identity), np.where(below.T, entries, matrix)
            matrix = semiring.matmul(lower, upper)
        return matrix[np.array(draw(st.permutations(range(size))), np.int64)]

    return built()
