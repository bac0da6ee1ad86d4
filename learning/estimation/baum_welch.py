"""The two halves of a Baum-Welch step (Baum, Petrie, Soules and Weiss, 1970).

The E-step is one forward-backward pass over the words' prefix trie: (states) x (states) operations
a node. The M-step, `smoothed` and then `Parameters.normalised`, is linear in the parameters.
"""

from collections.abc import Iterable

from automata.arrays import Flags, Floats
from automata.engine.corpus.words import Words
from learning.estimation.parameters import Parameters


def e_step(
    parameters: Parameters, words: Words, weights: Floats, finished: Flags, *, single: bool = False
) -> tuple[Parameters, Floats]:
    """The expected counts, in the form of `parameters`, and the log-probability of each word.

    Under a model that never stops, no word is `finished`. An impossible word adds no counts.
    """
    from automata.engine.backends.counts import expected_counts

    found = expected_counts(
        parameters.initial,
        parameters.storage(),
        parameters.final,
        words,
        weights,
        finished,
        single=single,
    )
    moves = found.transitions.reshape(parameters.moves.shape)
    counts = Parameters(found.initial, found.final, moves, found.emissions)
    conditional = len(parameters.emissions) > len(counts.emissions)
    return counts.conditional() if conditional else counts, found.log_probs


def smoothed(
    counts: Parameters, pseudo_counts: Iterable[Floats | float], support: Iterable[Floats] = ()
) -> Parameters:
    """`counts` plus a Dirichlet prior's `pseudo_counts`, which has an entry for each array.

    So has `support`, if given: it is one where a probability may be positive, and zero elsewhere.
    """
    raised = Parameters(*[own + extra for own, extra in zip(counts, pseudo_counts, strict=True)])
    for own, allowed in zip(raised, support, strict=False):
        own *= allowed
    return raised
