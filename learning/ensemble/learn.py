"""The default learner: an average of sampled automata and an n-gram, weighted by left-out words.

Defined for any sample with a word of positive weight. Its work grows with the sample up to a few
million symbols, and from there on is a few passes a chain.
"""

from collections.abc import Iterable
from contextlib import suppress

from automata.alphabet import Word
from automata.models.stochastic import PFA
from automata.semirings.floats import NonNegative
from automata.settings import check_choice, check_integer
from learning.bayes.work import check_effort
from learning.data.sample import Sample, training_sample
from learning.ensemble.ensemble import Ensemble
from learning.ensemble.imputation import without_gaps
from learning.ensemble.results import mixed_model, single_model
from learning.estimation.blas import one_blas_thread
from learning.fit import Fit, Trial

_NAME = "The default learner"


class _EnsembleFit(Fit[PFA[NonNegative]]):
    def _progress(self) -> str:
        if self.converged:
            return "converged: further runs had stopped helping"
        return "stopped while runs were still helping; a higher effort may predict a little better"


def learn(
    words: Iterable[Word], *, seed: int = 0, effort: float = 1.0, average: bool = True
) -> Fit[PFA[NonNegative]]:
    """Learn a distribution over words, with nothing to tune.

    Family, size and smoothing are chosen from the words. Ctrl-C returns the best model so far, with
    `converged` False; it is an ordinary interrupt only in the first moments, before there is one.

    Args:
        words: A `Sample`, or any iterable of words. They may have gaps.
        seed: The same seed and effort give the same model, whatever the number of threads.
        effort: Multiplies the work: 0.1 for a quick look, 10 for longer runs and more of them.
        average: False gives one small automaton to read and draw, with unused and duplicate states
            gone, instead of a mixture. It predicts a little less well.

    Returns:
        A fit whose model gives every word over the alphabet a positive probability. Its `trials`
        are the candidates, with their left-out loss for each symbol; it has `converged` if more
        runs had stopped helping.

    Examples:
        >>> model = learn(["ab", "abab", "ababab", "ab"] * 5, average=False).model
        >>> model.next_symbol("aba")["b"] > 0.9
        True
    """
    check_integer("seed", seed, minimum=0)
    check_effort(effort)
    check_choice("average", average, (True, False))
    sample = training_sample(words, gaps=True)
    with one_blas_thread():
        return _learnt(sample, seed, effort, average=average)


def _learnt(sample: Sample, seed: int, effort: float, *, average: bool) -> Fit[PFA[NonNegative]]:
    if sample.encoded.has_gaps:
        sample, interrupted = without_gaps(sample, seed, effort)
        if interrupted:
            settings: dict[str, object] = {"learner": "EM", "effort": effort, "seed": seed}
            return _EnsembleFit(interrupted, _NAME, False, settings=settings)
    ensemble = Ensemble(sample, seed, effort)
    choose, converged, choice = mixed_model if average else single_model, False, None
    with suppress(KeyboardInterrupt):
        settled = ensemble.explore()
        choice = choose(ensemble, finish=True)
        converged = settled
    model, settings = choice or choose(ensemble, finish=False)
    settings = {**settings, "effort": effort, "seed": seed}
    history = tuple(ensemble.history)
    return _EnsembleFit(model, _NAME, converged, history, settings, _trials(ensemble))


def _trials(ensemble: Ensemble) -> tuple[Trial, ...]:
    tokens = ensemble.scored_tokens
    return tuple(Trial(own.settings, -ensemble.score(own) / tokens) for own in ensemble.candidates)
