"""Maximum likelihood for the root of a square, by L-BFGS, with real or complex weights.

The weights are free, and are brought to normal form inside the objective, so the total is always
one. Real weights get trapped: the likelihood is zero wherever a word's weight changes sign.
Complex ones can go round such zeros. An iteration costs the symbols times the states squared.
"""

from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import linalg
from scipy.optimize import minimize

from automata.arrays import Floats
from automata.engine.dense.squares import Root, log_likelihood
from learning.data.distinct import Distinct

Numbers: TypeAlias = NDArray[np.inexact]

_PSEUDO_COUNT = 0.5  # for each outcome
_LEAST_GAIN = 1e-6  # nats a symbol
_GAUGE_STARTS, _GAUGE_STEPS = 16, 30


class Amplitudes(NamedTuple):
    """A `Root` whose weights may be complex."""

    initial: Numbers
    matrices: Numbers

    @property
    def real(self) -> Root:
        return Root(*(np.ascontiguousarray(part.real, np.float64) for part in self))


class Optimum(NamedTuple):
    """Where a search ended, in normal form, and the log-likelihood after each iteration."""

    root: Amplitudes
    history: tuple[float, ...]
    converged: bool


def _normal_form(free: Amplitudes) -> tuple[Amplitudes, Floats, Numbers]:
    """The nearest root whose matrices, side by side, have orthonormal rows.

    Also gives the singular values and the left singular vectors of those rows.
    """
    rows = free.matrices.transpose(1, 0, 2).reshape(free.matrices.shape[1], -1)
    squares, axes = np.linalg.eigh(rows @ rows.conj().T)
    values = np.sqrt(np.maximum(squares, 1e-14 * squares[-1]))
    matrices = (axes / values) @ axes.conj().T @ free.matrices
    return Amplitudes(free.initial / np.linalg.norm(free.initial), matrices), values, axes


def _scored(root: Amplitudes, data: Distinct) -> tuple[float, Amplitudes]:
    """The log-likelihood and its gradient. A complex state is a pair of real ones."""
    words, size = (data.words, data.counts, data.finished), root.initial.shape[1]
    if not np.iscomplexobj(root.matrices):
        score, slopes = log_likelihood(root.real, *words)
        return score, Amplitudes(*slopes)
    pairs = np.concatenate([root.matrices, 1j * root.matrices], axis=1)
    doubled = (np.concatenate([own.real, own.imag], axis=-1) for own in (root.initial, pairs))
    score, slopes = log_likelihood(Root(*doubled), *words)
    initial, pairs = (own[..., :size] + 1j * own[..., size:] for own in slopes)
    return score, Amplitudes(initial, pairs[:, :size] - 1j * pairs[:, size:])


def maximise(start: Amplitudes, data: Distinct, most_steps: int, penalty: float = 0) -> Optimum:
    """Raise the likelihood, less `penalty` nats a symbol times the share that is imaginary.

    Matrices and columns that are zero stay so. A weak prior keeps every other matrix from zero.
    """
    (initial, matrices), size = _normal_form(start)[0], start.initial.shape[1]
    prior, scores, history = _PSEUDO_COUNT * matrices.any(axis=(1, 2)), [0.0], list[float]()
    events = float(data.counts @ (data.words.lengths + data.finished) + prior.sum())

    def shaped(point: Floats) -> Amplitudes:
        first, rest = np.split(point.view(matrices.dtype), [initial.size])
        return Amplitudes(first.reshape(initial.shape), rest.reshape(matrices.shape))

    def objective(point: Floats) -> tuple[float, Floats]:
        root, values, axes = _normal_form(free := shaped(point))
        scores[0], (first, slopes) = _scored(root, data)
        squares = np.square(np.abs(root.matrices)).sum(axis=(1, 2)) + 1e-300
        value = scores[0] + prior @ np.log(squares)
        slopes = slopes + (2 * prior / squares)[:, None, None] * root.matrices
        if weight := penalty * events / size:
            value -= weight * sum(np.square(part.imag).sum() for part in root)
            first = first - 2j * weight * root.initial.imag
            slopes -= 2j * weight * root.matrices.imag
        # Back through the normal form: a matrix's root is differentiated by Sylvester's equation.
        inverse = (axes / values).conj().T
        cross = inverse @ np.tensordot(slopes, root.matrices.conj(), ([0, 2], [0, 2])) @ axes
        pull = axes @ ((cross + cross.conj().T) / (values + values[:, None]) * values)
        slopes = axes @ inverse @ slopes - pull @ axes.conj().T @ root.matrices
        first = first - np.vdot(root.initial, first).real * root.initial
        gradient = np.append(first / np.linalg.norm(free.initial), slopes)
        return -float(value) / events, -gradient.view(np.float64) / events

    found = minimize(
        objective,
        np.append(initial, matrices).view(np.float64),
        jac=True,
        method="L-BFGS-B",
        callback=lambda _: history.append(scores[0]),
        options={"maxiter": most_steps, "ftol": _LEAST_GAIN, "gtol": 1e-7},
    )
    return Optimum(_normal_form(shaped(found.x))[0], tuple(history or scores), found.status != 1)


def nearly_real(root: Amplitudes, random: np.random.Generator) -> Amplitudes:
    """The same distribution, in the basis and with the phases that leave least imaginary.

    If V* A V is real up to a phase, then V V.T is a fixed point of Q -> the sum of A Q A.T, each
    term with a phase of its own. That is sought by iteration, from several starts at once.
    """
    matrices, size = root.matrices, root.initial.shape[1]
    forms = random.normal(size=(_GAUGE_STARTS, size, 2 * size)).view(np.complex128)
    for _ in range(_GAUGE_STEPS):
        left, _, right = np.linalg.svd(forms + forms.transpose(0, 2, 1))
        unitary = left @ right
        terms = matrices[:-1] @ unitary[:, None] @ matrices[:-1].transpose(0, 2, 1)
        ending = np.broadcast_to(matrices[-1] @ matrices[-1].T, unitary.shape)
        terms = np.concatenate([terms, ending[:, None]], axis=1)
        overlaps = np.einsum("sij,saij->sa", unitary.conj(), terms)
        forms = np.einsum("sa,saij->sij", np.exp(-1j * np.angle(overlaps)), terms) + 0.01 * unitary
    triangle, axes = linalg.schur(unitary[np.abs(overlaps).sum(axis=1).argmax()], "complex")
    basis = (axes * np.sqrt(triangle.diagonal())) @ axes.conj().T
    moved = basis.conj().T @ matrices
    moved[:-1] = moved[:-1] @ basis
    return Amplitudes(_without_phase(root.initial @ basis), _without_phase(moved))


def _without_phase(matrices: Numbers) -> Numbers:
    angles = np.angle(np.square(matrices).sum(axis=(-2, -1), keepdims=True))
    return np.asarray(matrices * np.exp(-0.5j * angles))
