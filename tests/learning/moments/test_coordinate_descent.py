import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.sparse import csr_array
from sklearn.decomposition import non_negative_factorization

from learning.moments.coordinate_descent import descend


@pytest.mark.parametrize("stored", [np.asarray, csr_array])
@pytest.mark.parametrize("size", [1, 9])
def test_the_iterates_are_those_of_scikit_learn(stored, size):
    random = np.random.default_rng(0)
    block, left, right = (
        np.maximum(random.normal(size=shape), 0) for shape in [(30, 20), (30, size), (size, 20)]
    )
    left[:, 1:2], right[1:2] = 0, 0  # a state that is not used
    found = descend(stored(block), left, right, 20)
    *expected, _ = non_negative_factorization(
        block, left, right, size, init="custom", tol=0, max_iter=20
    )
    for own, theirs in zip(found, expected, strict=True):
        assert_allclose(own, theirs, atol=1e-10)
