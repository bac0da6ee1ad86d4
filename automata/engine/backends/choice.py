"""Choosing the back end that suits a model's storage."""

from functools import partial

from automata.arrays import Weights
from automata.engine.backends.base import HiddenStateBackend
from automata.engine.backends.blocks import BlockBackend
from automata.engine.backends.dense import DenseBackend
from automata.engine.backends.sparse import SparseBackend
from automata.semirings.base import AnyOrdered
from automata.storage.base import Storage


def backend_for(
    semiring: AnyOrdered, initial: Weights, operators: Storage, final: Weights
) -> HiddenStateBackend:
    """The back end of a stochastic model. Any storage can list its arcs, so any has one."""
    parts = [
        _block_backend(semiring, initial[span], part, final[span])
        for part, span in operators.blocks()
        if part.n_states
    ]
    return BlockBackend(parts) if operators.block_diagonal else parts[0]


def _block_backend(
    semiring: AnyOrdered, initial: Weights, operators: Storage, final: Weights
) -> HiddenStateBackend:
    listed = partial(_listed_backend, semiring, initial, operators, final)
    factors = operators.as_product()
    if factors and len(set(factors.scales.nonzero()[0][initial > 0].tolist())) < 2:
        from automata.engine.backends.product import ProductBackend

        return ProductBackend(initial, factors, final, listed)
    return listed()


def _listed_backend(
    semiring: AnyOrdered, initial: Weights, operators: Storage, final: Weights
) -> DenseBackend | SparseBackend:
    if arrays := operators.as_arrays():
        return DenseBackend(semiring, initial, arrays, final)
    return SparseBackend(semiring, initial, operators, final)
