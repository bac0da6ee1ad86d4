"""Spare a floating-point span search the extensions that lie in the span already.

A basis of r rows has k r extensions for k labels, and at most n of them are new. A few random
columns at right angles to the span show which, at O(n) for each extension instead of O(n^2).
"""

from collections.abc import Callable, Iterator

import numpy as np

from automata.algebra.span import BATCH_CELLS, Extensions, every_extension
from automata.arrays import Flags, Floats, Indices, Weights
from automata.operators.base import Operators

_FEW_CELLS = BATCH_CELLS
_PROBES = 4  # all of them see under a tenth of a direction less than once in ten thousand times


def screened(
    rows: Weights, operators: Operators, matters: Callable[[Weights], Flags]
) -> Iterator[Extensions]:
    """The extensions of `rows` that `matters` marks, by row and symbol; all, if they are few.

    It is asked again after each round, since the span will have grown. A round is a random choice,
    as extensions that stand out alike are often the same.
    """
    size = operators.n_states
    if len(rows) * operators.n_symbols * size <= _FEW_CELLS:
        yield from every_extension(rows, operators)
        return
    random, batch, count = np.random.default_rng(0), max(1, BATCH_CELLS // size), size
    pending = np.ones((len(rows), operators.n_symbols), np.bool_)
    while len(live := np.flatnonzero(pending.any(axis=1))):
        with np.errstate(over="ignore", invalid="ignore"):
            pending[live] &= matters(rows[live])
        places = np.flatnonzero(pending)
        places = random.choice(places, min(count, len(places)), replace=False)
        pending.flat[places] = False
        for first in range(0, len(places), batch):
            chosen = np.sort(places[first : first + batch])
            yield _extended(rows, operators, *np.divmod(chosen, operators.n_symbols))
        count *= 2


def probes(basis: Floats) -> tuple[Floats, Floats]:
    """A few random vectors, and what is left of them outside the span of an orthonormal basis."""
    whole = np.random.default_rng(len(basis)).normal(size=(_PROBES, basis.shape[1]))
    return whole, outside(basis, whole)


def outside(basis: Floats, rows: Floats) -> Floats:
    """`rows` less their projections on an orthonormal basis."""
    return rows - rows @ basis.T @ basis


def readings(rows: Floats, operators: Operators, columns: Floats) -> Floats:
    """For each row and symbol, the largest modulus of row times matrix times one of `columns`."""
    peaks = np.zeros((len(rows), operators.n_symbols))
    for column in columns:
        np.maximum(peaks, np.abs(rows @ operators.ahead(column).T), out=peaks)
    return peaks


def _extended(rows: Floats, operators: Operators, parents: Indices, symbols: Indices) -> Extensions:
    moved = np.empty((len(parents), operators.n_states))
    for symbol in np.unique(symbols).tolist():
        places = np.flatnonzero(symbols == symbol)
        moved[places] = operators.step(rows[parents[places]], symbol)
    return Extensions(parents, symbols, moved)
