"""The distribution that is proportional to the square of a series (Bailly, 2011).

Defined when the squares have a finite, positive sum. The sum over all words of the outer products
of their backward vectors is one linear solve on n^2 states, and a change of basis that makes it the
identity gives the normal form.
"""

import numpy as np

from automata.algebra.equivalence.minimisation import minimise
from automata.algebra.totals.state_weights import backward_weights
from automata.errors import InvalidModel
from automata.models.ma import MA, Summing, model_of
from automata.models.square import Square
from automata.semirings.floats import REAL, Real
from automata.storage.dense import Dense


def square(root: Summing) -> Square:
    """The distribution that gives a word its weight squared, over the sum of all such squares.

    Raises:
        Divergent: That sum is infinite.

    >>> halves = MA(REAL, [1], [1], {"a": [[-0.5]]})
    >>> round(square(halves).model("a"), 4)
    0.1875
    """
    parts = model_of(root).over(REAL).parts
    # The scale of the series cancels, but its square could leave the range of floats.
    initial, final = (
        own / (np.abs(own).max(initial=0) or 1) for own in (parts.initial, parts.final)
    )
    real: MA[Real] = minimise(MA.from_operators(*parts._replace(initial=initial, final=final)))
    if not (size := real.n_states):
        raise InvalidModel("every word has weight zero, so the squares make no distribution")
    initial, matrices, final = real.initial, real.operators.dense(), real.final
    for _ in range(2):  # the second round removes the rounding of an ill-conditioned first
        gram = backward_weights(real.hadamard(real).parts).reshape(size, size)
        values, axes = np.linalg.eigh((gram + gram.T) / 2)
        lengths = np.sqrt(np.maximum(values, 1e-16 * values[-1]))
        basis, inverse = axes * lengths, (axes / lengths).T
        initial, matrices, final = initial @ basis, inverse @ matrices @ basis, inverse @ final
        initial /= np.linalg.norm(initial)
        real = MA.from_operators(real.alphabet, initial, Dense(REAL, matrices), final)
    return Square(real)
