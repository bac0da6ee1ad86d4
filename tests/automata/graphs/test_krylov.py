"""The iterative solver, against a dense solve."""

import numpy as np
import pytest

from automata.graphs import krylov
from automata.semirings.wide import floats_of, wide


@pytest.mark.parametrize(("leak", "free"), [(0.1, True), (1e-4, False)])
def test_only_long_paths_need_a_solve_for_the_error_bound(leak, free, monkeypatch):
    random, solves = np.random.default_rng(0), []
    matrix, right = (1 - leak) * random.dirichlet(np.full(60, 0.05), 60), random.random(60)
    condition = krylov._condition
    monkeypatch.setattr(krylov, "_condition", lambda *own: solves.append(0) or condition(*own))
    if not free:
        right[1:] *= 1e-9  # so that the first few terms say little about the sum
    found = krylov.KrylovSystem(matrix.dot, matrix.T.dot).solve(
        wide(right)[:, None], transposed=False
    )
    assert free == (not solves)
    wanted = np.linalg.solve(np.eye(60) - matrix, right)
    assert floats_of(found)[:, 0] == pytest.approx(wanted, rel=2e-11, abs=0)
