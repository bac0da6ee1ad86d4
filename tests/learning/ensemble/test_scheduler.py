"""The scheduler alone, on made-up standings: nothing is learnt."""

from itertools import count

import numpy as np
import pytest

from learning.ensemble.recipes import ANNEALED, MOST_STATES, SCOUTS
from learning.ensemble.scheduler import RunSummary, Scheduler, Standing


def schedule(weigh, *, budget=14, patience=2, labels=10, states=500, langevin=True, **standing):
    """The rounds that are made, if `weigh` gives each run its weight among the runs."""
    defaults = {"gain": 2, "final": False, "size": 20, "ngram": 0}
    gain, final, size, ngram = (defaults | standing).values()
    rounds, runs, scores = [], [], count(step=gain)

    def perform(tasks):
        rounds.append(tasks)
        for recipe, _, parent in tasks:
            runs.append(RunSummary(recipe, recipe.sampler if parent is None else "Langevin", size))
        weights = np.array([weigh(number) for number in range(len(runs))], float)
        weights = np.append(ngram, (1 - ngram) * weights / (weights.sum() or 1))
        return Standing(list(runs), weights, next(scores), final)

    return rounds, Scheduler(budget, patience, labels, states, langevin=langevin).run(perform)


def only(chosen):
    return lambda number: number == chosen


def test_every_scout_runs_first_and_is_short():
    (scouts, *later), _ = schedule(only(0))
    assert [task.recipe for task in scouts] == list(SCOUTS)
    assert max(task.share for task in scouts) < min(task.share for own in later for task in own)


@pytest.mark.parametrize("budget", [6, 8, 14, 44])
def test_while_rounds_gain_the_budget_is_spent(budget):
    rounds, converged = schedule(only(1), budget=budget)
    assert (sum(map(len, rounds)), converged) == (budget, False)


@pytest.mark.parametrize(
    ("weigh", "settings", "n_rounds"),
    [
        (only(1), {"gain": 0.5}, 3),
        (only(1), {"gain": 0.5, "patience": 0.5}, 2),
        (only(1), {"gain": 0.5, "ngram": 0.3}, 4),
        (only(None), {"ngram": 1}, 2),
        (only(3), {"final": True}, 1),
    ],
    ids=["little gain", "little patience", "the n-gram helps", "the n-gram takes all", "final"],
)
def test_it_stops_early(weigh, settings, n_rounds):
    rounds, converged = schedule(weigh, budget=100, **settings)
    assert (len(rounds), converged) == (n_rounds, True)


def test_runs_are_longer_after_a_large_gain():
    usual, longer = (
        schedule(lambda n: n == 4 or (n == 1) / 9, gain=gain)[0][2][0].share for gain in (2, 100)
    )
    assert longer > usual


@pytest.mark.parametrize(
    ("chosen", "settings", "families"),
    [
        (1, {"size": 90}, [False]),
        (2, {"size": 90}, [True]),
        (0, {"size": 90}, []),
        (1, {"size": 20}, []),
        (0, {"ngram": 0.9}, [False, True]),
        (None, {"ngram": 1}, [True]),
    ],
)
def test_random_starts_follow_scouts_that_did_not_find_the_states(chosen, settings, families):
    tasks = schedule(only(chosen), **settings)[0][1]
    annealed = [task.recipe for task in tasks if task.recipe.sampler == "Langevin"]
    assert annealed == [ANNEALED[factored] for factored in families]


def test_a_chosen_chain_is_refined_once_and_then_repeated_with_room_to_grow():
    refinement, repeat = schedule(only(2))[0][1]
    assert (refinement.parent, refinement.recipe.n_states, repeat.parent) == (2, 0, None)
    recipe = repeat.recipe
    assert (recipe.start, recipe.factored, recipe.n_states) == ("online EM", True, 40)


def test_a_chosen_langevin_run_is_split_and_started_afresh_only_once():
    rounds, _ = schedule(lambda number: {2: 1, 4: 100}.get(number, 0), size=80)
    tasks = rounds[2] + rounds[3]
    assert [task.parent for task in tasks] == [4, None, 4, 4]
    assert {(task.recipe.sampler, task.recipe.n_states) for task in tasks} == {("Langevin", 120)}


@pytest.mark.parametrize(("weight", "factored"), [(2.9, [False, True]), (3.1, [False, False])])
def test_tasks_are_shared_out_by_weight(weight, factored):
    tasks = schedule(lambda number: {1: weight, 2: 1}.get(number, 0))[0][1]
    assert [task.recipe.factored for task in tasks] == factored


def test_state_merging_is_not_repeated():
    rounds, _ = schedule(only(3))
    repeats = [own.recipe for own in rounds[1][1:] + rounds[2]]
    assert {(own.start, own.deterministic) for own in repeats} == {("splitting", False)}
    assert len({own.merge_cost for own in repeats}) == 3


def test_langevin_is_given_up_once_it_has_earned_no_weight():
    rounds, _ = schedule(lambda number: {1: 1, 5: 100}.get(number, 0))
    assert [task.parent for task in rounds[2]] == [None, None]


def test_without_langevin_every_task_is_a_gibbs_chain():
    tasks = [task for own in schedule(only(1), langevin=False, size=90)[0] for task in own]
    assert {(task.recipe.sampler, task.parent) for task in tasks} == {("Gibbs", None)}


@pytest.mark.parametrize("labels", [0, 3, 256, 257, 100_000])
@pytest.mark.parametrize("states", [2, 30, 5000])
def test_no_run_outgrows_the_sample_or_memory(labels, states):
    rounds, _ = schedule(lambda _: 1, labels=labels, states=states, size=150)
    for recipe, _, _ in (task for own in rounds for task in own):
        assert recipe.n_states <= min(states, MOST_STATES)
        assert recipe.factored or 0 < labels <= 256
    assert len(rounds[0]) == (4 if 0 < labels <= 256 else 2)


def test_past_the_largest_alphabet_only_the_ngram_is_left():
    assert schedule(only(0), labels=200_000) == ([], True)
