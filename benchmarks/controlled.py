"""`minimise` and `SpectralPSR` on Cassandra's POMDP files, beside EM at the true size."""

import time
from typing import Any

import numpy as np

from automata import FormatError, Transducer, load, minimise
from automata.alphabet import Label
from automata.models.ma import AnyModel
from benchmarks.common import header, parser, row
from learning import EM, Learner, SpectralPSR, log_loss

POLICIES = ("blind", "last observation", "belief")
HABIT = 0.7
EM_STATES = 20  # EM takes minutes on more


def draw(
    model: Transducer[Any], count: int, length: int, policy: str, seed: int
) -> list[list[Label]]:
    """Runs in which, with chance `HABIT`, the action is a function of the past."""
    random, width, n_actions = np.random.default_rng(seed), len(model.outputs), len(model.inputs)
    matrices = model.operators.dense().reshape(n_actions, width, model.n_states, -1)
    beliefs, seen, steps = np.tile(model.initial, (count, 1)), np.zeros(count, np.int64), []
    for _ in range(length):
        habits = seen if policy == "last observation" else beliefs.argmax(axis=1)
        usual = (random.random(count) < HABIT) & (policy != "blind")
        actions = np.where(usual, habits % n_actions, random.integers(n_actions, size=count))
        joint = np.einsum("rs,rost->rot", beliefs, matrices[actions])
        seen = (joint.sum(axis=2).cumsum(axis=1)[:, :-1] <= random.random((count, 1))).sum(axis=1)
        beliefs = joint[np.arange(count), seen]
        beliefs /= beliefs.sum(axis=1, keepdims=True)
        steps.append(actions * width + seen)
    return [[model.alphabet[symbol] for symbol in run] for run in np.transpose(steps).tolist()]


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--runs", type=int, default=1000, help="sharing 100,000 steps")
    arguments.add_argument("--seed", type=int, default=0)
    options = arguments.parse_args()
    length = 100_000 // options.runs
    header(
        "File",
        "States",
        "Rank",
        *(f"Excess, {own}" for own in POLICIES),
        "Seconds",
        "EM's excess",
        "EM's seconds",
    )
    for path in sorted((options.data / "pomdp").iterdir()):
        try:
            model = load(path)
        except FormatError:
            continue
        excesses = []
        for policy in POLICIES:
            train, test = (
                draw(model, options.runs, length, policy, 2 * options.seed + n) for n in (0, 1)
            )
            learners: list[Learner[AnyModel]] = [SpectralPSR()]
            learners += [EM(model.n_states, family=Transducer)] * (
                policy == POLICIES[-1] and model.n_states <= EM_STATES
            )
            for learner in learners:
                start, learnt = time.perf_counter(), learner.fit(train).model
                taken = time.perf_counter() - start
                excess = log_loss(learnt, test) - log_loss(model, test)
                excesses += [f"{excess:.4f}", *[f"{taken:.1f}"] * (policy == POLICIES[-1])]
        row(path.name.split(".")[0], model.n_states, minimise(model).n_states, *excesses)


if __name__ == "__main__":
    main()
