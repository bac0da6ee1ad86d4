import numpy as np
import pytest

from automata import MA, REAL, InvalidSample, InvalidSetting, Square, square
from benchmarks.squares import random_square
from learning import EM, Quadratic, Sample, aic, bic, free_parameters, log_loss, model_hankel
from learning.data.distinct import distinct
from learning.moments import square_likelihood
from tests.support.sources import deterministic, drawn, words_up_to


@pytest.mark.parametrize("stops", [True, False])
@pytest.mark.parametrize(("size", "n_labels"), [(2, 2), (3, 3)])
def test_a_signed_source_of_its_own_kind_is_recovered(size, n_labels, stops):
    source = random_square(size, n_labels, stops=stops, seed=0)
    train, test = (source.sample(3000, seed=own, length=None if stops else 10) for own in (0, 1))
    fit = Quadratic(size, stopping=stops, restarts=6).fit(train)
    assert (fit.model.stops, fit.model.n_states) == (stops, size)
    assert log_loss(fit.model, test) < log_loss(source, test) + 0.01
    assert fit.history[-1] == pytest.approx(fit.model.log_prob(train).sum())


def test_one_long_sequence_is_enough_for_a_process():
    source = random_square(2, 3, stops=False, seed=1)
    train, test = (source.sample(1, seed=own, length=4000) for own in (0, 1))
    learnt = Quadratic(2, stopping=False, restarts=4).fit(train).model
    assert log_loss(learnt, test) < log_loss(source, test) + 0.01


def test_a_deterministic_source_needs_no_random_start_and_its_size_is_found():
    train, test = drawn(deterministic, 5000), drawn(deterministic, 2000, 1)
    fit = Quadratic(restarts=0).fit(train)
    assert fit.model.n_states in (3, 4)
    assert log_loss(fit.model, test) < log_loss(deterministic(), test) + 0.005
    assert EM(3, init=Quadratic(restarts=0), max_iter=1).fit(train).model.n_states == 3


def test_the_gradient_is_that_of_finite_differences(monkeypatch):
    random, minimize = np.random.default_rng(0), square_likelihood.minimize

    def checking(objective, point, **options):
        point = point * random.uniform(0.5, 2, len(point))
        step = 1e-6 * random.normal(size=len(point))
        change = objective(point + step)[0] - objective(point - step)[0]
        assert change / 2 == pytest.approx(objective(point)[1] @ step, rel=1e-5)
        return minimize(objective, point, **options)

    monkeypatch.setattr(square_likelihood, "minimize", checking)
    parts = (random.normal(size=shape).view(complex) for shape in ((2, 10), (3, 5, 10)))
    data = distinct(
        Sample(["ab", "", "bba", "a"], [1, 2, 3, 4], finished=[True, True, True, False])
    )
    assert square_likelihood.maximise(
        square_likelihood.Amplitudes(*parts), data, 1, penalty=0.3
    ).history


def test_a_real_root_in_a_complex_basis_is_made_real_again():
    source, random = random_square(4, 3, stops=True, seed=0), np.random.default_rng(0)
    initial, matrices = source.backend.root
    basis = np.linalg.qr(random.normal(size=(4, 8)).view(complex))[0]
    matrices = basis.conj().T @ matrices * np.exp(1j * random.normal(size=(4, 1, 1)))
    matrices[:-1] = matrices[:-1] @ basis
    found = square_likelihood.nearly_real(
        square_likelihood.Amplitudes(1j * initial @ basis, matrices), random
    )
    assert max(np.abs(part.imag).max() for part in found) < 1e-3


@pytest.mark.parametrize("weight", [1e-200, 1, 1e200])
def test_extreme_weights_give_a_distribution(weight):
    sample = Sample(["ab", "a", "bbb"], [weight, 1, weight], alphabet="abz")
    model = Quadratic(3, restarts=1).fit(sample).model
    assert np.isfinite(model.log_prob(words_up_to(3, "abz"))).all()


def test_bad_requests_are_refused():
    with pytest.raises(InvalidSetting, match="restarts"):
        Quadratic(restarts=-1)
    with pytest.raises(InvalidSample, match="no symbols"):
        Quadratic(stopping=False).fit(["", ""])


@pytest.mark.parametrize("stops", [True, False])
@pytest.mark.parametrize(("size", "n_labels"), [(1, 3), (2, 2), (3, 2), (2, 3)])
def test_free_parameters_are_the_dimension_of_the_nearby_squares(size, n_labels, stops):
    source = random_square(size, n_labels, stops=stops, seed=0)
    root, words = source.root, words_up_to(6 - n_labels + 1, range(n_labels))
    random, changes = np.random.default_rng(0), []
    for _ in range(30):
        initial, final, matrices = (
            own + 1e-8 * random.normal(size=own.shape)
            for own in (root.initial, root.final, root.operators.dense())
        )
        if stops:
            near = square(MA(REAL, initial, final, dict(enumerate(matrices))))
        else:
            left, _, right = np.linalg.svd(np.hstack(list(matrices)), full_matrices=False)
            moves = dict(enumerate(np.hsplit(left @ right, n_labels)))
            near = Square(
                MA(REAL, initial / np.linalg.norm(initial), 0 * final, moves), stops=False
            )
        changes.append(np.exp(near.log_prob(words)) - np.exp(source.log_prob(words)))
    assert np.linalg.matrix_rank(np.array(changes), tol=1e-13) == free_parameters(source)


def test_the_criteria_take_a_square_or_its_fit():
    words = random_square(2, 2, stops=True, seed=0).sample(500, seed=0)
    small, fit = (Quadratic(size, restarts=2).fit(words) for size in (1, 2))
    assert aic(fit, words) == pytest.approx(2 * 7 - 2 * fit.model.log_prob(words).sum())
    assert bic(fit.model, words) < bic(small, words)


def test_a_square_has_the_hankel_block_of_its_model():
    source = random_square(2, 2, stops=True, seed=0)
    assert np.allclose(*(model_hankel(own, 7).block.toarray() for own in (source, source.model)))


def test_a_signed_source_is_recovered_when_the_size_is_chosen():
    source = random_square(4, 3, stops=True, seed=11)
    train, test = (source.sample(10_000, seed=own) for own in (0, 1))
    assert log_loss(Quadratic().fit(train).model, test) < log_loss(source, test) + 0.005
