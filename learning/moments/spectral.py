"""Spectral learning: a truncated singular value decomposition of a Hankel block.

Consistent when the block has the rank of the series, and exact when it is a model's over an exact
field. Costs one count and one decomposition, whatever the number of sizes tried.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, overload

import numpy as np

from automata.alphabet import Word
from automata.arrays import Floats, Weights
from automata.models.ma import MA, AnyModel
from automata.semirings.floats import Real
from automata.settings import check_integer
from automata.storage.dense import Dense
from learning.fit import Fit, M_co
from learning.moments.basis import Basis
from learning.moments.hankel import ExactMoments, Hankel, Series, check_counted, estimate_hankel
from learning.moments.learner import MomentEstimate, MomentLearner
from learning.moments.signed import signed_model, smoothed
from learning.moments.subspace import Subspace


@dataclass(frozen=True, repr=False)
class SpectralFit(Fit[M_co]):
    """A `Fit` with `singular_values`, a few more than the states; none if the fit was exact."""

    singular_values: Floats = field(default_factory=lambda: np.zeros(0), compare=False)


@dataclass(frozen=True)
class Spectral(MomentLearner[MA[Real]]):
    """Learns an automaton with signed weights; `distribution` gives its probabilities.

    The settings are those of `MomentLearner`.

    >>> fit = Spectral().fit(["ab", "ab", "abab", ""] * 100)
    >>> round(fit.model("ab"), 1)
    0.5
    """

    @overload
    def fit(self, words: Hankel, /) -> SpectralFit[AnyModel]: ...
    @overload
    def fit(self, words: Iterable[Word], /) -> SpectralFit[MA[Real]]: ...
    def fit(self, words: Iterable[Word] | Hankel, /) -> SpectralFit[AnyModel]:
        """Learn from a `Sample`, from any iterable of words, or from a `Hankel` block.

        An exact block gives an automaton over its own field, unless `n_states` is below its rank.
        """
        if isinstance(words, Hankel) and words.exact is not None and not self.smoothing:
            check_counted(words, self.series, self.basis)
            initial, matrices, final = _recovered(words.exact)
            if len(initial) <= (self.n_states or len(initial)):
                operators = Dense(words.exact.field, matrices)
                model = MA[Any].from_operators(words.alphabet, initial, operators, final)
                return SpectralFit(model, "Spectral", True, settings={"n_states": len(initial)})
        fit, _, subspace = self._learn(words)
        return SpectralFit(**vars(fit), singular_values=subspace.spectrum)

    def _finish(self, raw: MomentEstimate, subspace: Subspace, smoothing: float) -> MA[Real]:
        return signed_model(subspace.hankel.alphabet, smoothed(raw.parameters, subspace, smoothing))


def singular_values(
    words: Iterable[Word] | Hankel,
    count: int = 100,
    *,
    series: Series | None = None,
    basis: Basis | int | None = None,
) -> Floats:
    """The `count` largest singular values of a scaled Hankel block, or all that are not zero.

    They level off after as many as the source has states, if the sample is large enough to tell.
    """
    check_integer("count", count, minimum=1)
    if isinstance(words, Hankel):
        check_counted(words, series, basis)
    else:
        words = estimate_hankel(words, series or "context", basis)
    return np.sort(Subspace(words, count, scaling=True, seed=0).values)[::-1].copy()


def _recovered(moments: ExactMoments) -> tuple[Weights, Weights, Weights]:
    """The automaton whose states are independent rows of the block, read at independent columns."""
    exact, block, shifted, starts, ends = moments
    rows, columns = (exact.working.row_reduce(exact.lift(side))[1] for side in (block.T, block))
    size = len(rows)
    wanted = np.hstack([*shifted[:, rows][:, :, columns], ends[rows, None]])
    solved = exact.solve(block[np.ix_(rows, columns)], wanted) if size else wanted
    matrices = solved[:, :-1].reshape(size, len(shifted), size).transpose(1, 0, 2)
    return starts[columns], np.ascontiguousarray(matrices), solved[:, -1].copy()
