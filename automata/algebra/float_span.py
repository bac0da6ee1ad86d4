"""The span search in floating point, where independence is a matter of degree.

Both ways of choosing rows take the most independent candidate first, by Gram-Schmidt done twice.
A basis of r rows of length n costs O(r n) for each candidate.
"""

from collections.abc import Iterator

import numpy as np
from scipy.linalg import qr

from automata.algebra.screening import outside, probes, readings, screened
from automata.algebra.span import Extensions, search, successors
from automata.arrays import Flags, Floats, Indices, Weights
from automata.models.parts import Parts
from automata.operators.base import Operators
from automata.operators.dense import Dense
from automata.operators.reach import components
from automata.semirings.base import AnySemiring
from automata.semirings.floats import EPSILON, LOG, REAL, VITERBI, binade
from automata.semirings.maps import log_sizes

ROUNDING = 64 * EPSILON
"""The error that a weight may carry, relative to the largest weights around it."""

_DEFECTIVE = 1e9  # eigenvectors this ill-conditioned do not separate modes
_SAME_EIGENVALUE = 1e-5
_RESCALE = np.log(100.0)


class WordRows:
    """Keeps the rows of words themselves, scaled, so that a word's weight can be read off its row.

    Each column is measured against the largest value that it has held. So a state counts however
    small its weights are, and rescaling states, or one of two models, changes nothing.
    """

    def __init__(self, semiring: AnySemiring, size: int, threshold: float) -> None:
        self._semiring, self._threshold = semiring, threshold
        self._scales = np.full(size, -np.inf)
        self._kept = [semiring.zeros((0, size))]
        self._basis: Floats = np.zeros((0, size))

    def admit(self, rows: Weights) -> tuple[Indices, Weights]:
        """See `span.Admit`."""
        rows = levelled(rows, self._semiring)
        peaks = log_sizes(rows, self._semiring).max(axis=0)
        grown = peaks > self._scales + _RESCALE
        stale = np.isfinite(self._scales[grown]).any()
        self._scales[grown] = peaks[grown]
        if stale:
            self._basis = _new_directions(self._basis[:0], self._units(np.vstack(self._kept)), 0)[1]
        kept, directions = _new_directions(self._basis, self._units(rows), self._threshold)
        kept = np.sort(kept[: rows.shape[1] - sum(map(len, self._kept))])
        self._basis = np.vstack([self._basis, directions])
        self._kept.append(rows[kept])
        return kept, rows[kept]

    def may_widen(self, rows: Floats, operators: Operators) -> Flags:
        """For each row and symbol, whether `admit` might keep their product. Not for logs."""
        whole, rest = probes(self._basis)
        units, unseen = np.exp(-_or_zero(self._scales)), self._scales == -np.inf
        slight = self._threshold / 2 * readings(rows, operators, whole * units)
        inside = (readings(rows, operators, rest * units) <= slight) & (slight < np.inf)
        if unseen.any():
            inside &= readings(rows, operators, whole[:1] * unseen) == 0
        return ~inside

    def _units(self, rows: Weights) -> Floats:
        logs = log_sizes(rows, self._semiring) - _or_zero(self._scales)
        sizes = np.exp(logs - _or_zero(_row_peaks(logs)))
        return np.asarray(sizes if self._semiring == LOG else sizes * np.sign(rows))


def levelled(rows: Weights, semiring: AnySemiring) -> Weights:
    """Each row scaled so that its largest entry is about one."""
    if semiring == LOG:
        return np.asarray(rows - _or_zero(_row_peaks(rows)))
    return np.asarray(rows / binade(_row_peaks(np.abs(rows))))


def orthonormal_rows(
    model: Parts, threshold: float, sizes: Floats, start_size: float, *, by_modes: bool = False
) -> Floats:
    """An orthonormal basis of the rows of all words, by Arnoldi's method.

    A direction is dropped when it is under `threshold` times the size of the matrix that made it,
    or of the initial weights. Each step magnifies rounding error by the ratio of the matrix to what
    the step adds; `by_modes` starts from enough rows that few steps are needed.
    """
    basis: Floats = np.zeros((0, len(model.initial)))
    operators, units = model.operators, binade(sizes)

    def admit(rows: Weights) -> tuple[Indices, Weights]:
        nonlocal basis
        kept, directions = _new_directions(basis, rows, threshold)
        basis = np.vstack([basis, directions])
        return kept, directions

    def may_widen(rows: Floats) -> Flags:
        return ~(readings(rows, operators, probes(basis)[1]) / units <= threshold / 10)

    def extend(rows: Weights) -> Iterator[Extensions]:
        for batch in screened(rows, operators, may_widen):
            yield batch._replace(rows=batch.rows / units[batch.symbols, None])

    start = _modes(model, sizes) if by_modes else model.initial
    for _ in search(start / binade(np.array(start_size)), operators, admit, extend):
        if len(basis) == len(model.initial):
            break
    return basis


def _modes(model: Parts, sizes: Floats) -> Floats:
    """The parts of the initial row in each eigenspace of a random blend of the matrices.

    Each is a polynomial in the blend applied to that row, so it lies in the span of words' rows.
    """
    size = len(model.initial)
    shares = np.random.default_rng(0).uniform(1, 2, len(sizes)) / binade(sizes)
    blend = np.zeros((size, size))
    for symbol, share in enumerate(shares):
        blend += share * model.operators.matrix(symbol)
    values, vectors = np.linalg.eig(blend)
    if not size or np.linalg.cond(vectors) > _DEFECTIVE:
        return model.initial
    near = np.abs(values[:, None] - values) <= _SAME_EIGENVALUE * np.abs(values).max()
    clusters = components(size, *np.nonzero(near))
    modes = np.zeros((clusters.max() + 1, size), np.complex128)
    np.add.at(modes, clusters, (model.initial @ vectors)[:, None] * np.linalg.inv(vectors))
    return np.vstack([modes.real, modes.imag])


def leading_rows(model: Parts, count: int) -> Floats:
    """A basis of the rows of all words, whose rank is known to be `count`."""
    sizes, start = matrix_sizes(model), norm(model.initial)
    for threshold in (1e-3, 1e-6, 1e-9, 1e-12, 0):
        if len(basis := orthonormal_rows(model, threshold, sizes, start)) >= count:
            break
    return basis[:count]


def projected(model: Parts, basis: Floats, sizes: Floats) -> Parts:
    """The automaton whose states are the orthonormal rows of `basis`.

    A matrix that is left with only rounding error of its former size is made zero, since nothing
    would show afterwards that its entries are not small weights.
    """
    matrices = successors(basis, model.operators) @ basis.T
    matrices[np.abs(matrices).max(axis=(1, 2), initial=0) <= ROUNDING * sizes] = 0
    return Parts(model.alphabet, basis @ model.initial, Dense(REAL, matrices), basis @ model.final)


def norm(weights: Floats) -> float:
    """The Euclidean norm of all entries, safe from overflow and underflow."""
    peak = float(np.abs(weights).max(initial=0))
    return peak * float(np.linalg.norm(weights / peak)) if peak else 0.0


def matrix_sizes(model: Parts) -> Floats:
    """The largest entry, in modulus, of each symbol's matrix."""
    if isinstance(model.operators, Dense):
        return np.asarray(np.abs(model.operators.matrices).max(axis=(1, 2), initial=0))
    ones = np.ones(len(model.initial))
    return model.operators.mapped(VITERBI, np.abs).by_symbol(ones, ones)


def _or_zero(logs: Floats) -> Floats:
    return np.where(logs > -np.inf, logs, 0.0)


def _row_peaks(values: Floats) -> Floats:
    return np.asarray(values.max(axis=1, keepdims=True, initial=-np.inf))


def _new_directions(basis: Floats, rows: Floats, threshold: float) -> tuple[Indices, Floats]:
    """The rows that stand out of an orthonormal basis, and the directions that they add to it."""
    rest = outside(basis, rows)
    standing = np.flatnonzero(np.linalg.norm(rest, axis=1) > threshold)
    if not len(standing) or len(basis) == rows.shape[1]:
        return standing[:0], basis[:0]
    columns, triangle, order = qr(rest[standing].T, mode="economic", pivoting=True)
    count = min(int(np.sum(np.abs(np.diag(triangle)) > threshold)), rows.shape[1] - len(basis))
    # A direction that came from a small remainder has lost its right angle to the basis.
    directions = columns[:, :count]
    directions = np.linalg.qr(directions - basis.T @ (basis @ directions))[0]
    return standing[order[:count]], np.asarray(directions.T, np.float64)
