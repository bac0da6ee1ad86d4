"""The iterative solver, against a dense solve."""

import numpy as np
import pytest

from automata.graphs import krylov
from automata.semirings.wide import floats_of, wide


@pytest.mark.parametrize("free", [True, False])
def test_only_long_paths_need_a_solve_for_the_error_bound(free, monkeypatch):
    random, solves = np.random.default_rng(0), []
    matrix, right = 0.9 * random.dirichlet(np.full(60, 0.05), 60), random.random(60)
    if not free:  # a chain, whose longest paths weigh the most
        matrix, right = 0.5 * np.eye(30, k=1), 3.0 ** np.arange(30)
    condition = krylov._condition
    monkeypatch.setattr(krylov, "_condition", lambda *own: solves.append(0) or condition(*own))
    found = krylov.KrylovSystem(matrix.dot, matrix.T.dot).solve(
        wide(right)[:, None], transposed=False
    )
    assert free == (not solves)
    wanted = np.linalg.solve(np.eye(len(right)) - matrix, right)
    assert floats_of(found)[:, 0] == pytest.approx(wanted, rel=2e-11, abs=0)
