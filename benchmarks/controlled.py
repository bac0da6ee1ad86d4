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


def timed(learner: Learner[AnyModel], runs: list[list[Label]]) -> tuple[AnyModel, float]:
    """The model, and the processor time that it took."""
    start = time.process_time()
    return learner.fit(runs).model, time.process_time() - start


def excess(learnt: AnyModel, true: AnyModel, runs: list[list[Label]]) -> str:
    """In nats a step."""
    return f"{log_loss(learnt, runs) - log_loss(true, runs):.4f}"


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--runs", type=int, default=1000, help="sharing 100,000 steps")
    arguments.add_argument("--seed", type=int, default=0)
    options = arguments.parse_args()
    length = 100_000 // options.runs
    skewed = "last observation, tested blind"
    header("File", "States", "Rank", *POLICIES, skewed, "Seconds", f"EM: {skewed}", "Seconds")
    for path in sorted((options.data / "pomdp").iterdir()):
        try:
            model = load(path)
        except FormatError:
            continue
        trains, tests = (
            [draw(model, options.runs, length, own, 2 * options.seed + n) for own in POLICIES]
            for n in (0, 1)
        )
        fits = [timed(SpectralPSR(), train) for train in trains]
        cells = [excess(fit, model, test) for (fit, _), test in zip(fits, tests, strict=True)]
        off_policy = fits[1:2]
        if model.n_states <= EM_STATES:
            off_policy.append(timed(EM(model.n_states, family=Transducer), trains[1]))
        for fit, taken in off_policy:
            cells += excess(fit, model, tests[0]), f"{taken:.1f}"
        row(path.name.split(".")[0], model.n_states, minimise(model).n_states, *cells)


if __name__ == "__main__":
    main()
