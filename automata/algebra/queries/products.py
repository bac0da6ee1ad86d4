"""The automaton on pairs of a model's state and a pattern's, with all its labels.

A large back-off model stays one: a pair falls back within its pattern state. Memory is the stored
arcs times the pattern's states, less the pairs that are not kept. A pushed product of arrays keeps
its factors, and takes hardly more than the model.
"""

import numpy as np

from automata.algebra.queries.pairs import (
    ListedPairs,
    from_wide,
    keeps_back_off,
    to_wide,
    wide_semiring,
)
from automata.arrays import Flags, Floats, Indices, Weights, offsets_of, ranges
from automata.limits import MAX_STATES, check_limit
from automata.semirings.base import AnySemiring
from automata.semirings.wide import BITS
from automata.storage.backoff import BackOff, back_off_arcs
from automata.storage.base import Arcs, ProductFactors, Storage, check_arcs
from automata.storage.dense import Dense
from automata.storage.product import PushedProduct, is_roomy
from automata.storage.sparse import joined, packed

_BATCH_ARCS = 1 << 18
_SMALL_CELLS = 1 << 16  # so small a product is read fastest as dense matrices
_RANGE_BITS = 160  # a few ratios of values this far apart can be multiplied in floats
_MOST_GAIN = 1e4


def product_storage(pairs: ListedPairs, keep: Flags, values: Weights | None = None) -> Storage:
    """The moves among the marked pairs; with `values`, each times its target's over its source's.

    With back-off, a pair that is not kept must have no path to the values that matter.
    """
    operators, semiring = pairs.block.operators, pairs.block.semiring
    kept = np.flatnonzero(keep)
    check_limit(len(kept), MAX_STATES, "states")
    scales = None if values is None else values.ravel()[kept]
    if keeps_back_off(operators):
        product = _with_back_off(pairs, keep)
        return product if scales is None else _pushed_back_off(product, scales)
    arcs = _paired(operators.arcs(), pairs, keep, keep, scales)
    shape = operators.n_symbols, len(kept), len(kept)
    if not (semiring.sums_floats and is_roomy(*shape[:2], len(arcs.weights))):
        return packed(semiring, *shape[:2], arcs)
    matrices = semiring.zeros(shape)
    matrices[arcs.symbols, arcs.sources, arcs.targets] = arcs.weights
    return Dense(semiring, matrices)


def factored_product(pairs: ListedPairs, keep: Flags, values: Weights) -> Storage | None:
    """`product_storage` for chances, unlisted. None if that gains nothing, or floats lack range."""
    arrays, table, keep = pairs.block.operators, pairs.pattern.table, keep.reshape(values.shape)
    size, live = int(keep.sum()), np.asarray(keep.any(axis=1))
    if not arrays.semiring.arithmetic or arrays.n_symbols * size**2 <= _SMALL_CELLS:
        return None
    if live.sum() < 2 or not (whole := arrays.as_arrays()):
        return None
    check_limit(size, MAX_STATES, "states")
    mantissas, powers = np.frexp(values.real * keep)
    powers = powers + BITS * values.imag.astype(np.int64)
    exponents = powers.max(axis=1, where=keep, initial=powers.min())
    powers -= exponents[:, None]
    gains = (exponents[table] - exponents[:, None])[live[table] & live[:, None]]
    if max(-powers[keep].min(), np.abs(gains).max(initial=0)) > _RANGE_BITS:
        return None
    # A row with no pairs leads nowhere, so that no weight is divided by its unit.
    table = np.where(live[:, None], table, np.arange(len(table))[:, None])
    return PushedProduct(ProductFactors(whole, table, np.ldexp(mantissas, powers), exponents))


def _paired(
    arcs: Arcs, pairs: ListedPairs, keep: Flags, entered: Flags, scales: Weights | None
) -> Arcs:
    """The copies of `arcs` from kept pairs to `entered` ones; a target not kept becomes -1."""
    size, semiring = len(pairs.block.initial), pairs.block.semiring
    rows, states = np.divmod(np.flatnonzero(keep), size)
    numbers = np.where(keep, np.cumsum(keep) - 1, -1)
    starts = offsets_of(np.bincount(arcs.sources, minlength=size))
    degrees, pieces, count = np.diff(starts)[states], [], 0
    cuts = np.flatnonzero(np.diff(np.cumsum(degrees) // _BATCH_ARCS))
    for batch in np.split(np.arange(len(states)), cuts):
        sources = np.repeat(batch, degrees[batch])
        _, symbols, targets, weights = arcs.take(ranges(starts[states[batch]], degrees[batch]))
        targets = size * pairs.pattern.table[rows[sources], symbols] + targets
        own = Arcs(sources, symbols, numbers[targets], weights).take(entered[targets])
        check_arcs(count := count + len(own.weights))
        pieces.append(own if scales is None else _pushed(own, scales, semiring))
    return joined(pieces)


def _pushed(arcs: Arcs, scales: Weights, semiring: AnySemiring) -> Arcs:
    numbers = wide_semiring(semiring)
    onward = numbers.times(to_wide(arcs.weights, semiring), scales[arcs.targets])
    return arcs._replace(weights=from_wide(numbers.divide(onward, scales[arcs.sources]), semiring))


def _with_back_off(pairs: ListedPairs, keep: Flags) -> BackOff:
    operators, size = pairs.block.operators, len(pairs.block.initial)
    own, fallbacks, discounts = back_off_arcs(operators)
    # An arc to a pair that is dropped must still hide the fallback's, so it stays with no weight.
    arcs = _paired(own, pairs, keep, np.repeat(keep.reshape(-1, size).any(axis=1), size), None)
    arcs = arcs._replace(targets=arcs.targets.clip(0), weights=arcs.weights * (arcs.targets >= 0))
    rows, states = np.divmod(np.flatnonzero(keep), size)
    backing = size * rows + fallbacks[states]
    backing = np.where((fallbacks[states] >= 0) & keep[backing], np.cumsum(keep)[backing] - 1, -1)
    return BackOff(operators.semiring, operators.n_symbols, arcs, backing, discounts[states])


def _pushed_back_off(product: BackOff, scales: Weights) -> BackOff:
    """A state that hides nearly all its fallback's weight gets every arc as its own.

    Otherwise the sum of its arcs would be a difference of large numbers.
    """
    semiring, width, states = product.semiring, product.n_symbols, np.arange(product.n_states)
    backing = Arcs(states, states, product.fallbacks, product.discounts * (product.fallbacks >= 0))
    discounts = _pushed(backing, scales, semiring).weights
    listed = _gains(product.fallbacks, discounts) > _MOST_GAIN
    check_arcs(int(listed.sum()) * width)
    sources, symbols = np.repeat(states[listed], width), np.tile(np.arange(width), listed.sum())
    added = Arcs(sources, symbols, *product.resolve(sources, symbols))
    arcs = joined([product.own.take(~listed[product.own.sources]), added.take(added.weights > 0)])
    fallbacks, discounts = np.where(listed, -1, product.fallbacks), np.where(listed, 0, discounts)
    return BackOff(semiring, width, _pushed(arcs, scales, semiring), fallbacks, discounts)


def _gains(fallbacks: Indices, discounts: Floats) -> Floats:
    """For each state, the greatest product of discounts along the start of its fallback chain."""
    gains = discounts
    with np.errstate(over="ignore", invalid="ignore"):
        while ((more := discounts * np.maximum(gains[fallbacks], 1)) > gains).any():
            gains = np.fmax(gains, more)
    return gains
