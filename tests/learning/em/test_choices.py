"""EM from a mixture, the choice of size by a criterion, and notes on a doubtful fit."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from automata import HMM, NONNEGATIVE, PFA, InvalidSetting, load, mixture, save
from learning import (
    EM,
    Gaussian,
    HMMOf,
    MixtureOf,
    Sample,
    aic,
    bic,
    components,
    free_parameters,
    memberships,
)
from tests.support.em import CLASSES, LEFT_TO_RIGHT, D, H, one_pass, random_model, weights_of


@pytest.mark.parametrize("kind", CLASSES)
def test_a_pass_from_a_saved_mixture_is_one_for_each_component_on_its_share(kind, tmp_path):
    parts = [random_model(kind, 2, [0, 1], seed) for seed in range(3)]
    save(mixture(parts, [1, 2, 3]).with_states("abcdef"), tmp_path / "mixture.json")
    start = load(tmp_path / "mixture.json")
    fit, shares = EM(init=start, max_iter=1, smoothing=0).fit(D), memberships(start, D).T
    for (weight, found), part, own in zip(components(fit.model), parts, shares, strict=True):
        assert (type(found), weight) == (kind, pytest.approx(own.mean()))
        assert_allclose(weights_of(found), one_pass(part, D, own, [True, True]))
    assert free_parameters(fit) == 2 + 3 * free_parameters(parts[0])
    assert fit.model.states == tuple("abcdef")


def test_a_mixture_keeps_its_zeros_unless_it_is_taken_for_one_automaton():
    start = mixture([LEFT_TO_RIGHT, H, H], [1, 1, 0])
    fit = EM(3, family=MixtureOf(HMM, 2), init=start).fit(D)
    (_, first), _, (weight, _) = components(fit.model)
    assert (first.transition[1, 0], first.emissions[0][1], weight) == (0, 0, 0)
    assert free_parameters(fit) == 1 + 1 + 5 + 5
    for settings in {"family": PFA}, {"fixed": ["initial"]}, {"n_states": 6}:
        assert not EM(init=start, **settings).fit(D).model.operators.block_diagonal
    with pytest.raises(InvalidSetting, match="takes no init"):
        EM(family=MixtureOf(HMM, 3), init=start)


@pytest.mark.parametrize("criterion", [aic, bic])
def test_a_criterion_chooses_the_number_of_clusters(criterion):
    coins = [HMM(NONNEGATIVE, [1], [[1]], {"a": [own], "b": [1 - own]}) for own in (0.1, 0.9)]
    words = Sample(mixture(coins).sample(40, length=20, seed=0))
    learner = EM(family=MixtureOf(HMM, 1), criterion=criterion.__name__, restarts=2)
    fit = learner.fit(words)
    assert len(components(fit.model)) == 2
    assert min(own.loss for own in fit.trials) == pytest.approx(criterion(fit, words), abs=0.1)
    with pytest.raises(InvalidSetting, match="criterion"):
        EM(criterion="BIC!")


def test_a_fit_says_when_a_state_went_to_an_outlier_or_numbers_were_taken_for_labels():
    word = np.random.default_rng(0).normal(np.repeat([0, 4], 100))
    learner = EM(2, family=HMMOf(Gaussian()), restarts=1)
    assert not learner.fit([word]).notes
    word[50] = 999
    fit = learner.fit([word])
    note = f"state {fit.model.emissions.means.argmax()} explains only 1 of 200 steps"
    assert note in str(fit)
    assert note in fit.summary().to_latex()
    assert "use HMMOf(Gaussian())" in str(EM(1).fit([word]))
    assert not EM(1).fit([word.round()]).notes


def test_an_array_of_many_columns_is_read_by_rows_with_a_warning():
    table = np.random.default_rng(0).normal(size=(30, 20))
    with pytest.warns(UserWarning, match=r"pass \[X\].*Each row was taken for a word"):
        model = EM(1, family=HMMOf(Gaussian())).fit(table).model
    assert model.emissions.means == pytest.approx(table.mean())
