"""The tensor method (Anandkumar, Ge, Hsu, Kakade and Telgarsky, 2012), for factored automata.

The past, the present symbol and the future are three views of one hidden state. Their moments are
symmetrised towards the symbol and whitened, which leaves a tensor with orthogonal components, one
for each state; the power method finds them. Noise leaves them only roughly orthogonal, so
alternating least squares then fits them to the moments themselves. Defined when the states'
emissions are independent vectors, so there are no more states than labels. The tensor has n^3
entries for n states.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import permutations

import numpy as np
from scipy import linalg

from automata.alphabet import Word
from automata.arrays import Floats
from automata.errors import InvalidSetting
from automata.limits import check_cells
from automata.models.fma import FMA
from automata.semirings.floats import REAL, Real
from learning.data.sample import training_sample
from learning.data.selection import sizes_up_to
from learning.estimation.parameters import Parameters
from learning.fit import Fit
from learning.moments.hankel import Hankel
from learning.moments.learner import MomentEstimate, MomentLearner
from learning.moments.signed import mean_state, with_negative_weight
from learning.moments.subspace import Subspace

_POWER_STARTS = 16
_MOST_ITERATIONS = 500
_LEAST_GAIN = 1e-4
_SMALL_ERROR = 0.05
_FIRST_DIRECTION_WEIGHT = 5.0
_MOST_STATES = 38
_ILL_CONDITIONED = 1e9
_NOISE_FLOOR = 0.05  # keeps the rarest outcomes from outweighing all the others


@dataclass(frozen=True)
class TensorMethod(MomentLearner[FMA[Real]]):
    """`Tensor` without its option to go on with EM, which lies above the moment learners."""

    _exhaustive = True

    def fit(self, words: Iterable[Word] | Hankel, /) -> Fit[FMA[Real]]:
        """Learn from a `Sample`, from any iterable of words, or from a `Hankel` block."""
        source = words if isinstance(words, Hankel) else training_sample(words)
        if (self.n_states or 1) > max(1, len(source.alphabet)):
            raise InvalidSetting(
                f"the tensor method finds no more states than labels: n_states is "
                f"{self.n_states}, but the alphabet has {len(source.alphabet)}"
            )
        return self._learn(source).fit

    def _most_states(self, n_symbols: int) -> int:
        return max(1, min(n_symbols, _MOST_STATES, super()._most_states(n_symbols)))

    def _solve(self, subspace: Subspace, size: int) -> MomentEstimate:
        for rank in range(min(size, subspace.rank, len(subspace.hankel.alphabet)), 1, -1):
            if factors := _factored(subspace, rank, self.seed):
                return factors
        model = subspace.automaton(1)
        after = mean_state(model, subspace)[1]
        return MomentEstimate(model._replace(moves=np.eye(1), emissions=model.moves[:, 0]), after)

    def _final_estimates(self, subspace: Subspace, size: int) -> Iterator[MomentEstimate]:
        factors = self._solve(subspace, size)
        if (found := factors.parameters.n_states) < (self.n_states or 1):
            raise InvalidSetting(
                f"n_states is {self.n_states}, but in these data the tensor method can tell only "
                f"{found} apart by their emissions; ask for {found} or fewer, or leave it unset"
            )
        yield factors
        sizes = {found} if self.n_states else {*sizes_up_to(found), found - 1, found - 2} - {0, -1}
        yield from (self._solve(subspace, fewer) for fewer in sorted(sizes - {found}))
        # A source that does not factor leaves a misfit, which does least harm if it spares the
        # first direction of the future: that one holds the chances of the next symbol.
        weighted = (
            _factored(subspace, own, self.seed, _FIRST_DIRECTION_WEIGHT)
            for own in sorted(sizes - {1})
        )
        yield from filter(None, weighted)

    def _finish(self, raw: MomentEstimate, subspace: Subspace, smoothing: float) -> FMA[Real]:
        drawn, found = smoothing * subspace.hankel.outcomes, raw.parameters
        emissions = (1 - smoothing) * found.emissions + drawn[:-1, None]
        final = (1 - smoothing) * found.final + drawn[-1] * raw.backward
        own = with_negative_weight(
            Parameters(found.initial.copy(), final, found.moves.copy(), emissions)
        )
        return FMA.from_operators(
            subspace.hankel.alphabet, own.initial, own.storage(REAL), own.final
        )


def _factored(
    subspace: Subspace, size: int, seed: int, emphasis: float = 1
) -> MomentEstimate | None:
    """The estimate with `size` states, or None if the moments do not separate that many.

    Errors in the first direction of the future are multiplied by `emphasis`.
    """
    check_cells((size, size, size), "the tensor", copies=4)
    model = subspace.automaton(size)
    usual, after = mean_state(model, subspace)
    # Rare outcomes and weak directions are weighted as their noise is.
    outcomes, values = subspace.hankel.outcomes, subspace.values[:size]
    scales = ((outcomes + _NOISE_FLOOR / len(outcomes)) / (1 + _NOISE_FLOOR)) ** -0.5
    scaled = model.moves * scales[:-1, None, None]
    with_past, with_future = scaled @ after, usual @ scaled
    total = model.moves.sum(axis=0)
    if not all(map(_full_rank, (total, with_past, with_future))):
        return None
    inverse = np.linalg.inv(total)
    span = linalg.qr(np.hstack([with_past, with_future]), mode="economic")[0]
    whitening = span @ _whitening(span.T @ with_future @ inverse @ (with_past.T @ span), size)
    past, future = with_past.T @ whitening, with_future.T @ whitening
    tensor = future.T @ inverse @ np.tensordot(whitening.T, scaled, 1) @ inverse @ past
    tensor = np.mean([tensor.transpose(order) for order in permutations(range(3))], axis=0)
    components, found = power_method(tensor, np.random.default_rng(seed))

    weights = np.append(1, np.full(size - 1, 1 / emphasis))
    moments, ends = values[:, None] * scaled * weights, values * model.final * scales[-1]
    start = values[:, None] * past @ components, weights[:, None] * future @ components
    past, future, settled = _alternate(np.tensordot(span.T, moments, 1), ends, *start)
    if not _full_rank(past):
        return None
    emissions, final = _outcomes(moments @ future, ends, past, future.T @ future)
    basis = past / values[:, None]
    moves, backward = future.T / weights @ basis, np.linalg.solve(basis, after).astype(np.float64)
    own = Parameters(
        model.initial @ basis, final / scales[-1], moves, emissions / scales[:-1, None]
    )
    return MomentEstimate(_balanced(own, backward), backward, found and settled)


def _whitening(moment: Floats, size: int) -> Floats:
    """W with W.T M W = I, for the symmetric part M of `moment`; up to sign, if noise is large."""
    values, vectors = linalg.eigh((moment + moment.T) / 2)
    largest = np.argsort(-np.abs(values), kind="stable")[:size]
    sizes = np.maximum(np.abs(values[largest]), 1 / _ILL_CONDITIONED)
    return np.asarray(vectors[:, largest] / np.sqrt(sizes))


def _alternate(
    moments: Floats, ends: Floats, past: Floats, future: Floats
) -> tuple[Floats, Floats, bool]:
    """Alternating least squares: `moments[a]` is fitted as `past` diag(emissions[a]) `future`.T."""
    whole, explained = np.vdot(moments, moments) + ends @ ends, 0.0
    for _ in range(_MOST_ITERATIONS):
        seen, futures = moments @ future, future.T @ future
        emissions, final = _outcomes(seen, ends, past, futures)
        shared = emissions.T @ emissions
        target = np.einsum("sih,sh->ih", seen, emissions) + ends[:, None] * final
        past = _regress(shared * futures + final[:, None] * final, target)
        previous, explained = explained, np.vdot(past, target)
        target = np.einsum("shj,sh->jh", past.T @ moments, emissions)
        future = _regress(shared * (pasts := past.T @ past), target)
        past /= np.sqrt(pasts.diagonal()) + 1e-300
        future /= np.sqrt(np.einsum("jh,jh->h", future, future)) + 1e-300
        if explained - previous <= _LEAST_GAIN * (whole - explained) + 1e-15 * whole:
            return past, future, True
    return past, future, False


def _outcomes(seen: Floats, ends: Floats, past: Floats, futures: Floats) -> tuple[Floats, Floats]:
    """The emissions and final weights that fit best, given the other two views.

    `seen` is the moments times the future view, and `futures` that view's Gram matrix.
    """
    pasts = past.T @ past
    return _regress(pasts * futures, np.einsum("sih,ih->sh", seen, past)), _regress(
        pasts, ends @ past
    )


def _regress(gram: Floats, target: Floats) -> Floats:
    """Overwrites `gram`. NumPy's `solve` spends longer on its checks than on a few states."""
    diagonal = np.einsum("ii->i", gram)
    diagonal += diagonal * 1e-12 + 1e-300
    return np.asarray(linalg.lapack.dgesv(gram, target.T)[2].T)


def _balanced(model: Parameters, backward: Floats) -> Parameters:
    """The same series, rescaled so that emissions are probabilities."""
    onward = model.moves @ backward
    usable = np.abs(onward * backward) > np.abs(onward * backward).max() / _ILL_CONDITIONED
    ratios = np.divide(onward, backward, out=np.ones(len(onward)), where=usable)
    emissions = model.emissions * ratios
    # A small error in a state's total would compound over a long word.
    emitted, wanted = emissions.sum(axis=0) * backward, backward - model.final
    close = np.abs(wanted - emitted) < _SMALL_ERROR * np.abs(emitted)
    emissions *= np.divide(wanted, emitted, out=np.ones(len(onward)), where=close & usable)
    return model._replace(emissions=emissions, moves=model.moves / ratios[:, None])


def power_method(tensor: Floats, random: np.random.Generator) -> tuple[Floats, bool]:
    """The components of a symmetric tensor that is a sum of cubes of orthogonal unit vectors.

    Returns them as columns, and whether each was a fixed point. Each is the best of several starts,
    and the next is sought among the directions that remain.
    """
    remaining, components, converged = np.eye(len(tensor)), [], True
    while size := len(tensor):
        vectors = linalg.qr(random.standard_normal((size, size)))[0][:, :_POWER_STARTS]
        for _ in range(_MOST_ITERATIONS):
            images = np.einsum("ijs,js->is", tensor @ vectors, vectors)
            values = (images * vectors).sum(axis=0)
            best = int(np.abs(values).argmax())
            # Keeping a share of the old vector stops a noisy tensor's iteration from cycling.
            images = images * np.sign(values) + vectors * (np.abs(values) / 2 + 1e-100)
            previous, vectors = vectors, images / np.linalg.norm(images, axis=0)
            if settled := bool(np.abs(vectors - previous)[:, best].max() < 1e-9):
                break
        converged &= settled
        components.append(remaining @ vectors[:, best])
        rest = linalg.qr(vectors[:, [best]])[0][:, 1:]
        remaining, tensor = remaining @ rest, np.tensordot(rest.T, rest.T @ tensor @ rest, 1)
    return np.column_stack(components), converged


def _full_rank(matrix: Floats) -> bool:
    values = linalg.svdvals(matrix)
    return bool(values[-1] > values[0] / _ILL_CONDITIONED)
