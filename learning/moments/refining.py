"""The factored model closest in likelihood to a spectral estimate, for sources that do not factor.

Least squares on such a source's moments leaves large negative weights, which predict badly. Costs
one more decomposition and what `imitated` costs, which does not grow with the sample.
"""

import numpy as np

from automata.algebra.distribution import clip
from automata.alphabet import Alphabet
from automata.models.clipped import Clipped
from automata.models.fma import FMA
from automata.operators.factored import Factored
from automata.semirings.floats import REAL, Real
from learning.moments.hankel import Hankel
from learning.moments.imitation import Parameters, imitated
from learning.moments.normalising import LEAST_SMOOTHING
from learning.moments.projection import factored_start
from learning.moments.signed import signed_ends, signed_model, smoothed
from learning.moments.subspace import Subspace
from learning.sample import Sample


def spectral_guide(subspace: Subspace, size: int) -> Clipped:
    """The spectral estimate with `size` states, which need not factor."""
    hankel = subspace.hankel
    estimate = smoothed(subspace.automaton(size), subspace, hankel.novelty)
    return clip(signed_model(hankel.alphabet, estimate))


def refined(model: FMA[Real], guide: Clipped, smoothing: float) -> FMA[Real]:
    """`model` without its negative weights, and then brought closer to `guide`."""
    share = max(smoothing, LEAST_SMOOTHING)
    found = imitated(guide, factored_start(model, signed=True), share)
    return _automaton(model.alphabet, found.smoothed(share))


def unigram(sample: Sample, hankel: Hankel) -> FMA[Real]:
    """The one-state model of the outcomes' frequencies, in which none is impossible."""
    counts = np.append(sample.symbol_counts(), sample.weights @ sample.finished)
    counts = counts / sample.total_weight * (hankel.n_words or 1) + hankel.outcomes
    return _automaton(
        sample.alphabet, Parameters(np.ones(1), counts[None] / counts.sum(), np.ones((1, 1)))
    )


def _automaton(alphabet: Alphabet, model: Parameters) -> FMA[Real]:
    operators = Factored(REAL, model.outcomes[:, :-1].T.copy(), np.array(model.transition))
    initial, final = signed_ends(model.initial, operators, model.final)
    return FMA.from_operators(alphabet, initial, operators, final)
