"""Solve x = A x + b for signed floats, by iterative refinement.

Small or narrow matrices are factorised with pivoting. Others go to BiCGSTAB, in memory linear in
their arcs, and if that fails to an incomplete factorisation.
"""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph, linalg

from automata.arrays import Floats, Indices
from automata.errors import LimitExceeded
from automata.graphs.krylov import bicgstab
from automata.semirings.floats import EPSILON, MARGIN
from automata.storage.base import Arcs, Product
from automata.storage.sparse import matrix_of

DENSE_STATES = 400

_TARGET_RESIDUAL = 64 * EPSILON
_MAX_RESIDUAL = 1e-10
_POWER_STEPS = 100
_MAX_BANDWIDTH = 64  # the bandwidth up to which a matrix is factorised
_FILL_FACTOR = 20  # how many times larger than the matrix its factors may be


def is_contracting(matrix: sparse.csr_array) -> bool:
    """Whether a few products already prove the radius below one, by finding x with |A| x < x."""
    moduli, vector = abs(matrix), np.ones(matrix.shape[0])
    for _ in range(_POWER_STEPS):
        image = moduli @ vector
        if np.all(image < (1 - MARGIN) * vector):
            return True
        if image.max() > 1 / EPSILON:
            break
        vector = 1 + image
    return False


def has_small_factors(matrix: sparse.csr_array) -> bool:
    """Whether LU factors are sure to be small: the graph is little, nearly a cycle, or narrow."""
    size = matrix.shape[0]
    if size <= DENSE_STATES or matrix.nnz <= size + DENSE_STATES:
        return True
    if (
        max(np.diff(matrix.indptr).max(), np.bincount(matrix.indices).max())
        > 2 * _MAX_BANDWIDTH + 1
    ):
        return False
    return bandwidth(matrix) <= _MAX_BANDWIDTH


def bandwidth(matrix: sparse.csr_array) -> int:
    """How far entries lie from the diagonal, once states are in reverse Cuthill-McKee order."""
    places = np.argsort(csgraph.reverse_cuthill_mckee(abs(matrix)))
    rows, columns = matrix.nonzero()
    return int(np.abs(places[rows] - places[columns]).max())


def potentials(links: Arcs, logs: Floats) -> Floats:
    """For each state, the log-weight of a good path to a stop; `links` and `logs` hold logs.

    Scaling states by these keeps a linear system in range when its solution is not.
    """
    size, stops = len(logs), np.flatnonzero(logs > -np.inf)
    sources = np.append(links.sources, stops)
    targets = np.append(links.targets, np.full(len(stops), size))
    steps = np.append(links.weights, logs[stops] - logs.max())
    costs = matrix_of(Arcs(targets, targets, sources, np.maximum(-steps, 0) + 1e-9), size + 1)
    onward = csgraph.shortest_path(costs, "D", return_predecessors=True, indices=[size])[1][0]
    taken = onward[sources] == targets
    totals = np.zeros(size + 1)
    totals[sources[taken]] = steps[taken]
    ahead: Indices = np.where(onward < 0, size, onward)
    while (ahead != size).any():  # each round doubles the stretch of path that is summed
        totals, ahead = totals + totals[ahead], ahead[ahead]
    return np.asarray(totals[:size] + logs.max())


def solve(matrix: sparse.csr_array, vector: Floats) -> Floats:
    """The solution of x = matrix x + vector, accurate in each entry where the data allow."""
    size = len(vector)
    moduli = abs(matrix)
    solution, error = np.zeros(size), np.inf
    for correct in _solvers(matrix):
        solution, error = refine(matrix.dot, moduli.dot, vector, correct)
        if error <= _MAX_RESIDUAL:
            break
    check_solved(error, size)
    return solution


def check_solved(error: float, size: int) -> None:
    """Refuse a solution for which `refine` reported too large an error."""
    if not error <= _MAX_RESIDUAL:
        raise LimitExceeded(f"a system of {size:,} states was not solved within the limit on work")


def refine(
    product: Product, moduli: Product, vector: Floats, correct: Product
) -> tuple[Floats, float]:
    """Iterative refinement: the solution, and its largest residual relative to the terms."""
    solution, residual, error = np.zeros(len(vector)), vector, np.inf
    while error > _TARGET_RESIDUAL:
        better = solution + correct(residual)
        residual = vector + product(better) - better
        terms = np.abs(vector) + moduli(np.abs(better)) + np.abs(better)
        new_error = float(np.max(np.abs(residual) / np.where(terms > 0, terms, 1), initial=0))
        if not new_error < error / 2:
            break
        solution, error = better, new_error
    return solution, error


def preconditioned(system: sparse.csc_array) -> Product:
    """An approximate inverse: BiCGSTAB, preconditioned by incomplete LU factors."""
    factors = linalg.spilu(
        system,
        drop_tol=1e-9,
        fill_factor=_FILL_FACTOR,
        permc_spec="MMD_AT_PLUS_A",
        diag_pivot_thresh=0,
    )
    return partial(bicgstab, system.dot, preconditioner=factors.solve)


def factorised(system: sparse.csc_array) -> "linalg.SuperLU[np.float64]":
    """Sparse LU factors with pivots on the diagonal, which is stable for an M-matrix."""
    return linalg.splu(system, "MMD_AT_PLUS_A", diag_pivot_thresh=0)


def _solvers(matrix: sparse.csr_array) -> Iterator[Product]:
    """Ways to apply the inverse of I - matrix, the likeliest first."""
    size = matrix.shape[0]
    system, direct = sparse.csc_array(sparse.eye_array(size) - matrix), has_small_factors(matrix)
    if not direct:
        yield partial(bicgstab, system.dot)
    with suppress(RuntimeError):  # a factor is singular
        if direct or size <= 10 * DENSE_STATES:
            yield factorised(system).solve
            yield linalg.splu(system).solve
        else:
            yield preconditioned(system)
