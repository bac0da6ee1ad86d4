"""Steps 4 to 7 of NNSpectral, as Glaude, Enderli and Pietquin (2015) print them.

The two sides of P A[symbol] S are solved for in turn, and the initial and final weights are the
empty word's row of P and column of S. Defined for the string, prefix and substring series, on a
basis that holds the empty word. A step of the first solve costs the labels times the block's
columns times the states squared. The paper also chooses its settings by a score of its own.
"""

import math
from collections import Counter

import numpy as np

from automata.alphabet import Word
from automata.arrays import Floats
from automata.errors import InvalidSetting
from learning.data.cross_validation import CrossValidation
from learning.data.metrics import Scorer, perplexity
from learning.data.sample import Sample
from learning.data.selection import Split
from learning.estimation.parameters import Parameters
from learning.moments.factorisation import Factors
from learning.moments.hankel import Series
from learning.moments.learner import MomentEstimate, subsample
from learning.moments.normalising import damped_backward_weights

_TEST_WORDS = 1000  # as in a test file of PAutomaC
_LEAST_RECURRING = 30


class PerplexityValidation(CrossValidation):
    """Judges by PAutomaC's perplexity, as the paper does, unless too few words recur for that.

    Some training words stand for the test file, and held-out counts for their true probabilities.
    """

    def __init__(self, sample: Sample, seed: int) -> None:
        super().__init__(sample, seed=seed)
        held, counts = self.held_out, Counter[Word]()
        for word, weight in zip(held, held.weights * held.finished, strict=True):
            counts[word] += weight
        positions = _TEST_WORDS * self.train.encoded.n_positions // len(self.train)
        words = list(dict.fromkeys(subsample(self.train, positions)))
        self._test = Sample(words, alphabet=sample.alphabet)
        self._target = np.array([counts[word] for word in words], np.float64)

    def _scored(self, model: Scorer, own: Split) -> tuple[float, float]:
        if len(self.trains) > 1 or np.count_nonzero(self._target) < _LEAST_RECURRING:
            return super()._scored(model, own)
        size = float(self._target @ (self._test.encoded.lengths + 1))
        nats = math.log(perplexity(model, self._test, self._target)) * float(self._target.sum())
        return nats / size, size


def textbook_automaton(factors: Factors) -> MomentEstimate:
    """The paper's automaton, converted from the series that was counted to that of the words."""
    initial, final = read_vectors(factors)
    matrices, converged = solved_in_turn(factors)
    model = of_words(Parameters.dense(initial, matrices, final), factors.subspace.hankel.series)
    return model._replace(converged=converged and factors.converged)


def solved_in_turn(factors: Factors) -> tuple[Floats, bool]:
    """For each symbol, the B that brings P B closest to its block; then A, for A S and B."""
    hankel, (left, _) = factors.subspace.hankel, factors.weighted()
    pasts, one = factors.left.T @ factors.left, np.ones((1, 1))
    targets, converged = np.zeros((len(hankel.alphabet), len(pasts), len(pasts))), True
    symbols, prefixes, entries = hankel.shifts
    for symbol, first, count in zip(
        *np.unique(symbols, return_index=True, return_counts=True), strict=True
    ):
        own = slice(first, first + count)
        columns = (entries[own].T @ left[prefixes[own]]) * factors.subspace.column_scales[:, None]
        used = np.flatnonzero(columns.any(axis=1))  # B is zero in the others
        solved, settled = factors.solve(one, columns[used, None, :], pasts)
        targets[symbol], converged = solved[:, 0].T @ factors.right[used], converged and settled
    rows = targets.reshape(-1, 1, len(pasts))
    matrices, settled = factors.solve(one, rows, factors.right.T @ factors.right)
    return matrices.reshape(targets.shape), converged and settled


def read_vectors(factors: Factors) -> tuple[Floats, Floats]:
    """The empty word's row of P and column of S."""
    hankel, (left, right) = factors.subspace.hankel, factors.unscaled()
    if hankel.series == "context" or () not in hankel.prefixes or () not in hankel.suffixes:
        raise InvalidSetting(
            "the textbook method needs the string, prefix or substring series, with the empty "
            "word among both the prefixes and the suffixes"
        )
    return left[hankel.prefixes.index(())], right[hankel.suffixes.index(())]


def of_words(model: Parameters, series: Series) -> MomentEstimate:
    """Multiplying by I - A undoes a sum over what follows or precedes; negative parts are lost."""
    initial, final, total = model.initial, model.final, model.moves.sum(axis=0)
    if series == "string":
        return MomentEstimate(model, damped_backward_weights(total, final))
    if series == "substring":
        initial = np.maximum(initial - initial @ total, 0)
    stopping = np.maximum(final - total @ final, 0)
    return MomentEstimate(model._replace(initial=initial, final=stopping), final)
