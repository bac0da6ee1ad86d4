import numpy as np
import pytest

from automata import MISSING, REAL, InvalidSample, Transducer
from learning import Sample, SpectralPSR, log_loss

# A ring of three rooms, one of them lit. Staying or moving fails one time in ten.
MOVES = {"stay": 0.9 * np.eye(3) + 0.1 / 3, "move": 0.9 * np.roll(np.eye(3), 1, 1) + 0.1 / 3}
SHOWN = {"lit": np.array([0.9, 0.05, 0.05]), "dark": np.array([0.1, 0.95, 0.95])}
RING = Transducer(REAL, [1, 0, 0], {(a, o): MOVES[a] * SHOWN[o] for a in MOVES for o in SHOWN})


def runs(count, length, seed, habit=0.0):
    """With chance `habit`, the agent stays just if it saw light two steps ago."""
    random, states = np.random.default_rng(seed), np.zeros(count, int)
    lit, steps = np.zeros((length + 2, count), bool), []
    for step in range(length):
        stay = np.where(random.random(count) < habit, lit[step], random.random(count) < 0.5)
        lost = random.random(count) < 0.1
        states = np.where(lost, random.integers(3, size=count), (states + ~stay) % 3)
        lit[step + 2] = random.random(count) < SHOWN["lit"][states]
        steps.append(2 * ~stay + ~lit[step + 2])
    return [[RING.alphabet[symbol] for symbol in run] for run in np.transpose(steps)]


@pytest.mark.parametrize(
    ("count", "length", "habit"), [(1000, 20, 0), (1000, 20, 0.7), (1, 20_000, 0)]
)
def test_it_learns_the_system_and_not_the_policy(count, length, habit):
    fit = SpectralPSR().fit(runs(count, length, 0, habit))
    blind = runs(100, 100, 1)
    assert log_loss(fit.model, blind) < log_loss(RING, blind) + 0.01
    assert 3 <= fit.settings["n_states"] == fit.model.n_states <= 5
    assert fit.trials[0].loss > min(trial.loss for trial in fit.trials) + 0.1


def test_weights_count_as_repeats_and_an_untried_action_gets_even_answers():
    pairs = [*RING.alphabet, ("shout", "lit")]
    sample = Sample(runs(300, 10, 0), np.full(300, 3), alphabet=pairs)
    model = SpectralPSR(3).fit(sample).model
    assert model.n_states == 3
    assert model.next_output([("move", "dark")], "shout") == pytest.approx(
        {"lit": 0.5, "dark": 0.5}
    )
    assert model.next_output([], "stay")["lit"] > 0.7


@pytest.mark.parametrize(
    ("given", "message"),
    [(["ab"], "not a pair"), ([[("a", 1), ("a", MISSING)]], "gaps"), ([[], []], "no steps")],
)
def test_other_words_are_refused(given, message):
    with pytest.raises(InvalidSample, match=message):
        SpectralPSR().fit(given)


def test_huge_counts_are_learnt_from():
    model = SpectralPSR(3).fit(Sample(runs(300, 10, 0), np.full(300, 1e200))).model
    blind = runs(100, 10, 1)
    assert log_loss(model, blind) < log_loss(RING, blind) + 0.05


def test_a_run_too_short_to_split_is_not_overfitted():
    fit = SpectralPSR(4).fit(runs(1, 15, 0))
    assert fit.settings["smoothing"] == 1
