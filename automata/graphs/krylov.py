"""Solve x = A x + b from products with A alone, by BiCGSTAB (van der Vorst, 1992).

For graphs that elimination would fill in. Those mix quickly, so the system is well conditioned
unless some part is seldom left. One state of each such part is made taboo: BiCGSTAB sums the paths
that avoid the taboo states, and GTH elimination solves the small chain censored to them. An answer
is given only with a bound on the error of each entry. Costs a few hundred products.
"""

from functools import cached_property

import numpy as np
from scipy.sparse import linalg

from automata.arrays import Flags, Floats, Weights
from automata.graphs.dense_gth import factorise, substitute
from automata.semirings.floats import EPSILON
from automata.semirings.wide import floats_of, highest_exponents, wide
from automata.storage.base import Product

RARE_EXIT = 1e-5
"""A lower exit probability than this makes a system ill conditioned."""

_MAX_ERROR = 5e-10
_MAX_ERROR_WITHOUT_EXITS = 2e-11  # leaves room for rows that sum to one only within rounding
_TARGET_RESIDUAL = 16 * EPSILON
_MAX_DEPTH = 64  # a graph that is deeper than this is left to elimination
_MAX_TABOO_STATES = 32
_KRYLOV_STEPS = 100
_REFINEMENTS = 30
_SAFE_RANGE = 1e-100


class KrylovSystem:
    """Solves x = A x + b for non-negative A, known by its products with a column and with a row.

    Without `exits`, only a well-conditioned system is solved, and the answer proves that the powers
    of A have a sum. With them, each row must sum to one with its exit. If the products subtract,
    pass `normwise`: the error is then bounded only relative to the largest entry.
    """

    def __init__(
        self,
        outflow: Product,
        inflow: Product,
        exits: Floats | None = None,
        *,
        normwise: bool = False,
    ) -> None:
        self._outflow, self._inflow, self._exits, self._normwise = outflow, inflow, exits, normwise

    def solve(self, right: Weights, *, transposed: bool) -> Weights | None:
        """The solution for each column of wide floats, or None if one was not found."""
        units = highest_exponents(right)
        columns = floats_of(right, units)
        if (columns < 0).any() or not columns.any():
            return None
        try:
            with np.errstate(all="ignore"):
                for column in columns.T:
                    if largest := column.max():
                        column[:] = largest * self._solved(column / largest, transposed)
        except _Unsolved:
            return None
        return wide(columns, units)

    def _solved(self, right: Floats, transposed: bool) -> Floats:
        product = self._inflow if transposed else self._outflow
        solution = self._taboo_sums(product, right)
        if self._exits is not None and (taboo := self._taboo).any():
            units = [np.eye(1, len(right), state)[0] for state in np.flatnonzero(taboo).tolist()]
            excursions = np.array(
                [unit + self._taboo_sums(product, product(unit)) for unit in units]
            )
            moves = np.array([product(excursion)[taboo] for excursion in excursions])
            if transposed:
                exits = excursions @ self._exits
            else:
                leaving = self._taboo_sums(product, self._exits)
                exits = (self._exits + product(leaving))[taboo]
            factors = -np.maximum(moves if transposed else moves.T, 0)
            if not factorise(factors, exits):
                raise _Unsolved
            arriving = (right + product(solution))[taboo]
            solution = solution + substitute(factors, arriving, transposed=transposed) @ excursions
        # Outside this range, what underflowed on the way may have mattered.
        largest = solution.max()
        if not (
            largest < 1 / _SAFE_RANGE and (self._normwise or solution.min() > _SAFE_RANGE * largest)
        ):
            raise _Unsolved
        return solution

    @cached_property
    def _taboo(self) -> Flags:
        """The most visited state of each part from which neither an exit nor another is near."""
        if self._exits is None:
            return np.zeros(1, np.bool_)
        taboo, visits = np.zeros(len(self._exits), np.bool_), None
        for _ in range(_MAX_TABOO_STATES):
            leaving = rate = np.where(taboo, 1, self._exits)
            for _ in range(_MAX_DEPTH):
                if rate.min() >= RARE_EXIT:
                    return taboo
                leaving = np.where(taboo, 0, self._outflow(leaving))
                rate = np.maximum(rate, leaving)
            if taboo.any() and not rate.all():
                break
            if visits is None:
                visits = np.ones(len(taboo))
                for _ in range(_MAX_DEPTH // 4):
                    visits += self._inflow(visits)
            taboo[np.argmax(np.where(rate < RARE_EXIT, visits, -1))] = True
        return taboo

    def _taboo_sums(self, product: Product, right: Floats) -> Floats:
        """The sum over the paths that meet no taboo state, by iterative refinement."""
        free = ~self._taboo

        def avoiding(vector: Floats) -> Floats:
            return np.asarray(product(vector) * free)

        step = product if free.all() else avoiding
        right = right * free
        if not right.any():
            return right
        lower, n_terms = (right, 1) if self._normwise else _short_path_sums(step, right)
        solution, reached, error = lower, free & ((lower > 0) | self._normwise), np.inf
        for done in range(_REFINEMENTS):
            # Measuring each entry by its own size makes small entries as accurate as large ones.
            sizes = np.where(reached, solution.max() if self._normwise else solution, 1)
            residual = (right + step(solution) - solution) / sizes
            before, error = error, float(np.abs(residual).max())
            if error <= _TARGET_RESIDUAL or not error < (before / 4 if done > 1 else np.inf):
                break
            change = scaled_solution(step, sizes, residual, max(EPSILON / error, 1e-9))
            solution = np.maximum(solution + change, lower)
        most = _MAX_ERROR_WITHOUT_EXITS if self._exits is None else _MAX_ERROR
        if not self._normwise and error < most:
            # The system's inverse takes `lower` to at most `n_terms` times the solution. That
            # bounds the condition number with no further solve, though loosely if paths are long.
            error, condition = max(error, EPSILON), n_terms * (sizes / lower)[reached].max()
            error *= condition if error * condition < most else _condition(step, sizes, reached)
        if not error < most:
            raise _Unsolved
        return solution


class _Unsolved(Exception):
    """The iteration did not reach a proven answer."""


def bicgstab(
    product: Product, right: Floats, tolerance: float = 1e-9, preconditioner: Product | None = None
) -> Floats:
    """An approximation to the x for which `product(x)` is `right`; the caller checks it."""
    size, scale = len(right), np.abs(right).max() or 1.0
    system = linalg.LinearOperator((size, size), product, dtype=np.float64)
    inverse = preconditioner and linalg.LinearOperator(
        system.shape, preconditioner, dtype=np.float64
    )
    # A random start keeps the method from breaking down on vectors of a regular shape.
    start = np.random.default_rng(0).uniform(-0.01, 0.01, size) * (right != 0)
    with np.errstate(all="ignore"):
        found, _ = linalg.bicgstab(
            system, right / scale, start, rtol=tolerance, maxiter=_KRYLOV_STEPS, M=inverse
        )
        return np.asarray(found * scale)


def scaled_solution(product: Product, sizes: Floats, right: Floats, tolerance: float) -> Floats:
    """Roughly, the solution of x = A x + `sizes * right`, computed in units of `sizes`."""
    scale = np.abs(right).max()
    found = bicgstab(lambda x: x - product(x * sizes) / sizes, right / scale, tolerance)
    return np.asarray(found * sizes * scale)


def _short_path_sums(step: Product, right: Floats) -> tuple[Floats, int]:
    """The sum over short paths, and how many lengths it has. It is zero only where all sums are."""
    lower = right
    for depth in range(_MAX_DEPTH):
        before, lower = lower, right + step(lower)
        if np.all(lower <= 2 * before):
            return lower, depth + 2
    raise _Unsolved


def _condition(step: Product, sizes: Floats, reached: Flags) -> float:
    """The most by which a relative residual can be multiplied in the relative error of an entry."""
    for tolerance in (0.1 / np.sqrt(len(sizes)), 1e-8):
        bound = scaled_solution(step, sizes, reached.astype(np.float64), tolerance)
        margin = ((bound - step(bound)) / sizes)[reached].min()
        if margin > 0.1 and (bound[reached] > 0).all():
            return float((bound / sizes).max() / margin)
    return np.inf
