"""Non-negative matrix factorisation by coordinate descent (Cichocki and Phan, 2009).

The iterates are those of scikit-learn's "cd" solver. That takes a dot product for every entry of a
factor. Here each row's gradient is kept up to date, so an entry that stays at zero costs one
comparison, and with many states most do.
"""

import numpy as np
from scipy.sparse import csr_array

from automata.arrays import Floats
from automata.engine.simd.jit import lean_kernel


def descend(
    block: Floats | csr_array, left: Floats, right: Floats, sweeps: int
) -> tuple[Floats, Floats]:
    """Non-negative factors whose product is closer to `block` than `left` times `right` is."""
    left, right, turned = np.array(left, order="C"), np.array(right.T, order="C"), block.T
    for _ in range(sweeps):
        _sweep(left, right.T @ right, np.asarray(block @ right))
        _sweep(right, left.T @ left, np.asarray(turned @ left))
    return left, right.T


@lean_kernel
def _sweep(factor: Floats, gram: Floats, slopes: Floats) -> None:
    """Minimise over each entry in turn. `slopes` starts as the block times the other factor."""
    size = len(gram)
    for row in range(len(factor)):
        for state in range(size):
            value = factor[row, state]
            if value != 0:
                for other in range(size):
                    slopes[row, other] -= value * gram[state, other]
        for state in range(size):
            value = factor[row, state]
            if (value != 0 or slopes[row, state] > 0) and gram[state, state] != 0:
                factor[row, state] = max(value + slopes[row, state] / gram[state, state], 0.0)
                change = factor[row, state] - value
                for other in range(size):
                    slopes[row, other] -= change * gram[state, other]
