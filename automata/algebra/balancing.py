"""Rescale the states of a real automaton so that its largest weights are about as small as can be.

Defined for trim automata. Costs a few passes over a dense matrix, so large models are left alone.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import matrix_balance

from automata.arrays import Floats
from automata.models.parts import Parts
from automata.semirings.floats import REAL, binade

BADLY_SCALED = 1e3

_BALANCED_STATES = 3_000
_ROUNDS = 8


def balanced(model: Parts) -> Parts:
    """A trim real automaton with its states rescaled by powers of two, if they are badly scaled.

    Errors are judged against the largest weights, which says little if some state's are huge only
    because its others are tiny. A model that is well scaled is left alone, since balancing would
    also magnify a weight that is mere rounding error.
    """
    if not 0 < len(model.initial) <= _BALANCED_STATES:
        return model
    links = model.operators.mapped(REAL, np.abs).summed().matrix(0)
    given = _Moduli(np.abs(model.initial), links, np.abs(model.final))
    level, diagonal = _balancing(given, ceiling=np.inf)
    # A huge arc between tiny ends may be a real weight among rounding error, or a bad scaling.
    # Nothing tells them apart, but few real weights are huge.
    if level.links.max() > BADLY_SCALED**2:
        lower, scales = _balancing(given, ceiling=1.0)
        modest = lower.ends() < max(level.ends(), 0) + 2 * np.log(BADLY_SCALED)
        if modest and level.links.max() > BADLY_SCALED * lower.links.max():
            return model.rescaled(scales)
    return model.rescaled(diagonal) if given.bulk() - level.bulk() > np.log(BADLY_SCALED) else model


class _Moduli(NamedTuple):
    start: Floats
    links: Floats
    stop: Floats

    def ends(self) -> float:
        """The log of the largest initial weight times the largest final one."""
        return float(np.log(self.start.max()) + np.log(self.stop.max()))

    def bulk(self) -> float:
        """`ends`, with the largest arc as a third factor."""
        return self.ends() + float(np.log(self.links.max() or 1.0))


def _balancing(moduli: _Moduli, *, ceiling: float) -> tuple[_Moduli, Floats]:
    """What LAPACK makes of them, and each state's scale. Any arc over `ceiling` counts as large."""
    size = len(moduli.start)
    diagonal = np.ones(size)
    for _ in range(_ROUNDS):
        start, links, stop = moduli
        graph = np.zeros((size + 1, size + 1))
        graph[:size, :size] = links / binade(np.minimum(links.max(), ceiling))
        graph[size, :size], graph[:size, size] = start / start.max(), stop / stop.max()
        np.fill_diagonal(graph, 0)  # no scaling changes a loop, and a heavy one would stop LAPACK
        with np.errstate(all="ignore"):  # SciPy also casts the factors to integers, unused
            factors = matrix_balance(graph, permute=False, separate=True)[1][0][:size]
            scaled = _Moduli(start * factors, links / factors[:, None] * factors, stop / factors)
            scales = diagonal * factors
            in_range = all(0 < part.max() < np.inf for part in (scaled.start, scaled.stop))
            in_range &= all(np.isfinite(part).all() for part in (scaled.links, scales, 1 / scales))
        if factors.min() == factors.max() or not in_range:
            break
        moduli, diagonal = scaled, scales
    return moduli, diagonal
