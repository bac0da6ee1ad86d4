"""How the algebra, the learners and the commands grow: a tiny, a usual and ten times that input.

An input grows in the way that its heading says. Unless that says otherwise, the job is linear in
it, so a growth near ten is right.
"""

import contextlib
import os
import tempfile
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

import automata
import learning
from automata.models.stochastic import PFA
from benchmarks.common import header, parser, row, seconds
from benchmarks.operations import dense, sparse, traced_megabytes
from learning.cli.main import main as command

_Input = TypeVar("_Input")
_Model = PFA[Any]

_SPARSE: dict[str, Callable[[_Model], object]] = {
    "m + m": lambda m: m + m,
    "reverse": lambda m: m.reverse(),
    "trim": lambda m: m.trim(),
    "over(LOG)": lambda m: m.over(automata.LOG),
    "mixture": lambda m: automata.mixture([m, m]),
    "convergence": lambda m: automata.convergence(2 * m),
    "renormalise": lambda m: automata.renormalise(2 * m),
    "equivalent": lambda m: automata.equivalent(m, automata.renormalise(2 * m)),
    "expected_length": automata.expected_length,
    "prefix_series": automata.prefix_series,
    "is_deterministic": automata.is_deterministic,
    "draw": automata.draw,
}
_DENSE: dict[str, Callable[[_Model], object]] = {
    "m * m": lambda m: m * m,
    "star": lambda m: m.star(),
    "change_basis": lambda m: m.over(automata.REAL).change_basis(np.tri(m.n_states)),
    "to_fma": automata.to_fma,
    "convergence": lambda m: automata.convergence(2 * m),
    "minimise": lambda m: automata.minimise(m.over(automata.REAL)),
    "equivalent": lambda m: automata.equivalent(m, 0.5 * (m + m)),
    "distance": lambda m: automata.distance(m, m.reverse()),
    "reduce": lambda m: automata.reduce(m, 2),
    "length_distribution": lambda m: automata.length_distribution(m, 100),
}
_LEARNERS: dict[str, Callable[[list[tuple[object, ...]]], object]] = {
    "Sample": learning.Sample,
    "EM(10), 20 passes": learning.EM(10, restarts=1, max_iter=20, tol=0).fit,
    "OnlineEM(10)": learning.OnlineEM(10).fit,
    "Spectral(5)": learning.Spectral(5).fit,
    "NNSpectral(5)": learning.NNSpectral(5).fit,
    "Convex(5)": learning.Convex(5).fit,
    "Tensor(3)": learning.Tensor(3).fit,
    "StateMerging": learning.StateMerging().fit,
    "NGram": learning.NGram().fit,
    "Gibbs(16)": learning.Gibbs(16, effort=0.1).fit,
    "Langevin(16)": learning.Langevin(16, effort=0.1).fit,
    "perplexity": partial(learning.perplexity, dense(20, 10, 10)),
    "word_error_rate": partial(learning.word_error_rate, dense(20, 10, 10)),
}
_COMMANDS = {
    "learn --learner em": "learn {words} --learner em --states 5 -o {folder}/out.json",
    "score": "score {folder}/model.json {words}",
    "predict": "predict {folder}/model.json {words}",
    "sample": "sample {folder}/model.json -n {count}",
}


def table(
    title: str, jobs: Mapping[str, Callable[[_Input], object]], inputs: Iterable[_Input]
) -> None:
    """Time each job on a tiny, a usual and a large input."""
    header(title, "Tiny, ms", "Usual, ms", "Growth at 10x", "MB at 10x")
    tiny, usual, large = inputs
    for name, job in jobs.items():
        job(tiny)
        job(usual)
        times = [seconds(partial(job, given), budget=0.1) for given in (tiny, usual, large)]
        memory = traced_megabytes(partial(job, large)) if times[2] < 3 else ""
        row(name, 1000 * times[0], 1000 * times[1], times[2] / times[1], memory)


def run_command(template: str, folder: str, count: int) -> None:
    """Run one command in this process, and throw its output away."""
    line = template.format(words=f"{folder}/{count}.txt", folder=folder, count=count)
    with open(os.devnull, "w") as nowhere, contextlib.redirect_stdout(nowhere):
        if command([*line.split(), "--quiet"]):
            raise SystemExit(f"failed: automata {line}")


def main() -> None:
    parser(__doc__, data=False).parse_args()
    table("Sparse: 3, 5,000 and 50,000 states", _SPARSE, (sparse(n, 5) for n in (3, 5000, 50_000)))
    table(
        "Dense, so up to cubic: 3, 20 and 200 states",
        _DENSE,
        (dense(n, 3, 10) for n in (3, 20, 200)),
    )
    source, counts = sparse(6, 10), (20, 10_000, 100_000)
    samples = [source.sample(count, seed=0) for count in counts]
    table("Lists: 20, 10,000 and 100,000 words", _LEARNERS, samples)
    with tempfile.TemporaryDirectory() as folder:
        automata.save(source, f"{folder}/model.json")
        for count, words in zip(counts, samples, strict=True):
            lines = (" ".join(map(str, (len(word), *word))) for word in words)
            Path(folder, f"{count}.txt").write_text("\n".join([f"{count} 10", *lines, ""]))
        jobs = {name: partial(run_command, line, folder) for name, line in _COMMANDS.items()}
        table("Commands, once started: the same words", jobs, counts)


if __name__ == "__main__":
    main()
