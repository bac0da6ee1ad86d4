"""The spectral radius of one matrix of floats, taken component by component.

Small matrices go to LAPACK. A sparse non-negative one is rescaled until its Collatz-Wielandt bounds
meet, in a few dozen sparse factorisations. Others go to Arnoldi's method. Where that fails and
factorising would take too long, the radius is estimated to about three digits.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse import linalg

from automata.algebra.totals.linear_systems import (
    DENSE_STATES,
    bandwidth,
    factorised,
    has_small_factors,
    preconditioned,
)
from automata.arrays import Floats, offsets_of
from automata.graphs.reachability import components
from automata.semirings.floats import EPSILON, LOG, spectral_radius
from automata.storage.base import Arcs, Product, Storage
from automata.storage.sparse import matrix_of

_RESTARTS = 25
_RESTARTED_STATES = 5_000_000  # states times restarts, which take about a second
_FACTORISED_BAND = 50_000_000  # states times bandwidth; past this, factorisations take too long
_POWER_STEPS = 600
_POWER_ERROR = 0.01
_STEPS_BEFORE_BISECTING = 12
_NEWTON_STEPS = 100
_LONGEST_STEP = 1e4  # in nats; a longer one would cost the weights their last digits
_RELATIVE_GAP = 1e-12
_LOG_RANGE = 100.0


class Radius(NamedTuple):
    """An estimate, and how far from it the radius may be."""

    value: float
    error: float = 0.0


def radius_of(operators: Storage) -> Radius:
    """The spectral radius of the sum of the matrices. Only floats may be signed."""
    semiring, size = operators.semiring, operators.n_states
    if not size:
        return Radius(0.0)
    if operators.implicit:
        return dominant(operators.products()[0], size, nonnegative=not operators.has_negative())
    links = (operators.summed() if operators.n_symbols != 1 else operators).arcs()
    if semiring.negative(links.weights).any():
        return signed_radius(links, size)
    return perron_root(links._replace(weights=semiring.to_logs(links.weights)), size)


def perron_root(logs: Arcs, size: int) -> Radius:
    """The spectral radius of the non-negative matrix whose entries have these logs."""
    with np.errstate(over="ignore"):
        return _largest(logs, size, np.exp(logs.weights), _irreducible_root)


def signed_radius(links: Arcs, size: int) -> Radius:
    """The spectral radius of the matrix with these entries."""

    def irreducible(arcs: Arcs, count: int) -> Radius:
        if arcs.weights.min() > 0:
            return _irreducible_root(arcs._replace(weights=np.log(arcs.weights)), count)
        matrix = matrix_of(arcs, count)
        if count <= 5 * DENSE_STATES:
            return Radius(spectral_radius(matrix.toarray()))
        return dominant(matrix.dot, count, nonnegative=False)

    return _largest(links, size, np.abs(links.weights), irreducible)


def dominant(product: Product, size: int, *, nonnegative: bool) -> Radius:
    """The spectral radius of a matrix that is known by its products.

    Arnoldi's method finds it unless eigenvalues crowd round it. Then it is the rate at which a
    vector grows, which has about three digits.
    """
    with suppress(linalg.ArpackError):
        return _arnoldi(product, size, nonnegative=nonnegative)
    return _growth_rate(product, size)


def _growth_rate(product: Product, size: int) -> Radius:
    vector, growths = _start(size), []
    for _ in range(_POWER_STEPS):
        vector = product(vector)
        growths.append(float(np.linalg.norm(vector)))
        if not growths[-1]:
            return Radius(0.0)
        vector /= growths[-1]
    return Radius(float(np.exp(np.log(growths[_POWER_STEPS // 2 :]).mean())), _POWER_ERROR)


def _largest(
    links: Arcs, size: int, moduli: Floats, irreducible: Callable[[Arcs, int], Radius]
) -> Radius:
    """The largest radius of a strongly connected component; row sums rule most of them out."""
    labels = components(size, links.sources, links.targets)
    cyclic = np.flatnonzero(labels[links.sources] == labels[links.targets])
    counts, bounds = np.bincount(labels), np.zeros(labels.max() + 1)
    np.maximum.at(bounds, labels, np.bincount(links.sources[cyclic], moduli[cyclic], size))
    cyclic = cyclic[np.argsort(labels[links.sources[cyclic]], kind="stable")]
    starts = np.searchsorted(labels[links.sources[cyclic]], np.arange(len(counts) + 1))
    places = np.argsort(np.argsort(labels, kind="stable")) - offsets_of(counts)[labels]
    largest = Radius(float(bounds[counts == 1].max(initial=0)))
    for label in np.argsort(-bounds).tolist():
        if bounds[label] <= largest.value * (1 + _RELATIVE_GAP):
            break
        arcs = links.take(cyclic[starts[label] : starts[label + 1]])
        arcs = arcs._replace(sources=places[arcs.sources], targets=places[arcs.targets])
        largest = max(largest, irreducible(arcs, int(counts[label])), key=sum)
    return largest


def _irreducible_root(logs: Arcs, size: int) -> Radius:
    if np.abs(logs.weights).max() < _LOG_RANGE:
        matrix = matrix_of(logs._replace(weights=np.exp(logs.weights)), size)
        # Few arcs make long paths, whose eigenvalues LAPACK can miss by far more than rounding.
        if size <= 8 or (size <= DENSE_STATES and 4 * matrix.nnz > size**2):
            return Radius(spectral_radius(matrix.toarray()))
        if not has_small_factors(matrix):
            restarts = max(_RESTARTS, min(_RESTARTED_STATES // size, 8 * _RESTARTS))
            with suppress(linalg.ArpackError):
                return _arnoldi(matrix.dot, size, nonnegative=True, restarts=restarts)
            if size * bandwidth(matrix) > _FACTORISED_BAND:
                return _growth_rate(matrix.dot, size)
    return _collatz_wielandt_root(logs, size)


def _collatz_wielandt_root(logs: Arcs, size: int) -> Radius:
    """Tighten the Collatz-Wielandt bounds: the least and greatest row sums under any scaling."""
    direct = has_small_factors(matrix_of(logs._replace(weights=np.ones(len(logs.weights))), size))
    lower, upper, best = -np.inf, np.inf, np.zeros(size)
    steps = _newton_scalings(logs, size, direct=direct)
    for sums, scales in islice(steps, _STEPS_BEFORE_BISECTING if direct else _NEWTON_STEPS):
        lower = max(lower, sums.min())
        if sums.max() < upper:
            upper, best = sums.max(), scales
        if _is_tight(lower, upper):
            break
    # Newton's method is slow where the leading eigenvector sits in one spot of a long chain.
    weights = logs.weights + (best[logs.targets] - best[logs.sources])
    while direct and not _is_tight(lower, upper):
        middle = (lower + upper) / 2
        below = has_radius_below_one(
            matrix_of(logs._replace(weights=np.exp(weights - middle)), size)
        )
        if below is None:
            break
        lower, upper = (lower, middle) if below else (middle, upper)
    value = float(np.exp((lower + upper) / 2))
    return Radius(value, float(np.exp(upper)) - value if value < np.inf else 0.0)


def _newton_scalings(logs: Arcs, size: int, *, direct: bool) -> Iterator[tuple[Floats, Floats]]:
    """Newton's method for the Perron vector, which scales every row sum to the spectral radius.

    Gives the row sums and the scales. All are logs, since along a chain that drifts the scales
    span far more than a float can.
    """
    (sources, _, targets, weights), scales = logs, np.zeros(size)
    while np.isfinite(scales).all():
        sums = LOG.sum_by(weights, sources, size)
        yield sums, scales
        excess = sums - sums.max()
        damping = max(np.abs(excess).max() / _LONGEST_STEP, 64 * EPSILON)
        shares = matrix_of(logs._replace(weights=np.exp(weights - sums[sources])), size)
        system = sparse.csc_array(sparse.eye_array(size) * (1 + damping) - shares)
        step = (factorised(system).solve if direct else preconditioned(system))(excess)
        with np.errstate(invalid="ignore"):
            weights, scales = weights + (step[targets] - step[sources]), scales + step


def has_radius_below_one(matrix: sparse.csr_array) -> bool | None:
    """For non-negative entries: whether all pivots of I - matrix are positive. None on overflow."""
    with suppress(RuntimeError):  # a pivot is zero, or not a number
        system = sparse.csc_array(sparse.eye_array(matrix.shape[0]) - matrix)
        pivots = factorised(system).U.diagonal()
        faults = pivots[~(pivots > 0)]
        if np.isfinite(faults[:1]).all():
            return not len(faults)
    return None


def _is_tight(lower: float, upper: float) -> bool:
    return bool(upper - lower <= _RELATIVE_GAP * max(1, abs(upper)))


def _arnoldi(
    product: Product, size: int, *, nonnegative: bool, restarts: int = _RESTARTS
) -> Radius:
    values, _ = linalg.eigs(
        linalg.LinearOperator((size, size), product, dtype=np.float64),
        k=1,
        which="LR" if nonnegative else "LM",  # the Perron root has the largest real part
        v0=_start(size),
        ncv=min(size, 20),
        maxiter=restarts,
        tol=1e-13,
    )
    return Radius(float(np.abs(values).max()))


def _start(size: int) -> Floats:
    return np.random.default_rng(0).uniform(0.5, 1.5, size)
