"""`learn_from_queries` beside AALpy's L*, on regular languages. Needs `pip install aalpy`.

Both get the shortest counterexample from an exact teacher, whose time is left out.
"""

import time
from collections.abc import Callable, Iterator
from functools import reduce
from typing import Any

import numpy as np
from aalpy.automata import Dfa
from aalpy.base import Oracle
from aalpy.learning_algs import run_Lstar
from aalpy.SULs import AutomatonSUL
from aalpy.utils import bisimilar

from automata import MA, counterexample, finite_field
from automata.arrays import Flags, Indices
from benchmarks.common import header, row
from learning import learn_from_queries


class Timed:
    """A teacher that counts its calls and its time."""

    def __init__(self, teacher: Callable[[Any], Any]) -> None:
        self.teacher, self.calls, self.seconds = teacher, 0, 0.0

    def __call__(self, hypothesis: object) -> Any:  # noqa: ANN401
        start, word = time.perf_counter(), self.teacher(hypothesis)
        self.calls, self.seconds = self.calls + 1, self.seconds + time.perf_counter() - start
        return word


def languages() -> Iterator[tuple[str, Indices, Flags]]:
    """Each DFA's table of targets on 0 and 1, and its accepting states."""
    random = np.random.default_rng(0)
    for size in (20, 100):
        yield (
            f"Random, {size} states",
            random.integers(size, size=(size, 2)),
            random.random(size) < 0.5,
        )
    states = np.arange(31)
    yield "Binary multiples of 31", (2 * states[:, None] + np.arange(2)) % 31, states == 0
    for place in (6, 10):
        states = np.arange(2**place)
        targets = (2 * states[:, None] + np.arange(2)) % 2**place
        yield f"1 at place {place} from the end", targets, states >= 2 ** (place - 1)


def ours(targets: list[list[int]], final: list[bool]) -> tuple[int, int, int, float]:
    field = finite_field(2)
    arcs = [(state, bit, own[bit], 1) for state, own in enumerate(targets) for bit in (0, 1)]
    target = MA.from_arcs(field, {0: 1}, list(map(int, final)), arcs)
    teacher, start = Timed(lambda own: counterexample(own, target)), time.perf_counter()

    def accepts(word: tuple[int, ...]) -> bool:
        return final[reduce(lambda state, bit: targets[state][bit], word, 0)]

    fit = learn_from_queries(accepts, [0, 1], field, counterexample=teacher)
    asked = int(str(fit.settings["membership_queries"]))
    return fit.model.n_states, asked, teacher.calls, time.perf_counter() - start - teacher.seconds


def peer(targets: list[list[int]], final: list[bool]) -> tuple[int, int, int, float]:
    setup = {s: (final[s], dict(enumerate(own))) for s, own in enumerate(targets)}
    target = Dfa.from_state_setup(setup)
    teacher, system = (
        Timed(lambda own: bisimilar(own, target, return_cex=True)),
        AutomatonSUL(target),
    )
    oracle = type("Exact", (Oracle,), {"find_cex": teacher})([0, 1], system)
    start = time.perf_counter()
    model, report = run_Lstar([0, 1], system, oracle, "dfa", print_level=0, return_data=True)
    taken = time.perf_counter() - start - teacher.seconds
    return model.size, report["queries_learning"], teacher.calls, taken


def main() -> None:
    columns = ("states", "words asked", "teacher's calls", "seconds")
    header("Language", *(f"{who} {own}" for who in ("Our", "L*'s") for own in columns))
    ours([[0, 0]], [True])
    for name, targets, final in languages():
        row(name, *(cell for own in (ours, peer) for cell in own(targets.tolist(), final.tolist())))


if __name__ == "__main__":
    main()
