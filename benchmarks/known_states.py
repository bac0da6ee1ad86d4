"""Tagging English from 200 tagged sentences and the untagged rest, and the same on a true HMM."""

import time
from pathlib import Path

import numpy as np

from automata.models.stochastic import HMM
from automata.semirings.floats import NONNEGATIVE
from benchmarks.common import header, parser, row
from learning.data.sample import Sample
from learning.em.batch import EM
from learning.em.labelled import fit_labelled

_FRESH = 400


def sentences(folder: Path) -> Sample:
    """The words of each EWT sentence in lower case, with their universal tags."""
    blocks = (folder / "en_ewt-ud-dev.conllu").read_text("utf-8").strip().split("\n\n")
    tables = ([line.split("\t") for line in block.split("\n")] for block in blocks)
    tokens = [[fields for fields in table if fields[0].isdecimal()] for table in tables]
    return Sample(
        ([fields[1].lower() for fields in own] for own in tokens),
        states=[[fields[3] for fields in own] for own in tokens],
    )


def synthetic(seed: int) -> Sample:
    """2,000 words of 12 symbols from an HMM of 8 states and 60 labels."""
    random = np.random.default_rng(seed)
    emissions = dict(enumerate(random.dirichlet(np.full(60, 0.15), 8).T))
    truth = HMM(NONNEGATIVE, np.full(8, 1 / 8), random.dirichlet(np.full(8, 0.3), 8), emissions)
    words, paths = zip(*truth.sample_with_states(2000, length=12, seed=seed), strict=True)
    return Sample(words, states=paths)


def accuracies(whole: Sample, tagged: int, seed: int, n_states: int | None) -> list[float]:
    """Per cent of states decoded, in the untagged and the fresh words, for each learner."""
    shuffled = whole[np.random.default_rng(seed).permutation(len(whole))]
    known, rest, fresh = shuffled[:tagged], shuffled[tagged:-_FRESH], shuffled[-_FRESH:]
    paths = [list(path or ()) for path in known.states or ()]
    sample = Sample(shuffled[:-_FRESH], states=[*paths, *[None] * len(rest)])
    models = (
        fit_labelled(known, paths).model,
        EM(n_states, family=HMM, tol=0, restarts=1, max_iter=100).fit(sample).model,
        EM(n_states, family=HMM).fit(sample).model,
    )
    return [
        100
        * np.mean(
            [
                model.states[state] == name
                for (_, path), names in zip(model.viterbi(words), words.states or (), strict=True)
                for state, name in zip(path, names or (), strict=True)
            ]
        ).item()
        for model in models
        for words in (rest, fresh)
    ]


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--seeds", type=int, default=5)
    options = arguments.parse_args()
    english, seeds = sentences(options.data / "real"), range(options.seeds)
    learners = "Tagged alone", "Plain EM", "EM"
    header("Words", "Tagged", *learners, "Least gain", "CPU seconds")
    for name, tagged, n_states in [
        ("EWT", 200, None),
        ("EWT, `EM(17)`", 200, 17),
        ("EWT", 20, None),
        ("EWT", 1000, None),
        ("True HMM", 2, 8),
        ("True HMM", 20, 8),
    ]:
        start = time.process_time()
        found = np.array(
            [
                accuracies(english if "EWT" in name else synthetic(seed), tagged, seed, n_states)
                for seed in seeds
            ]
        ).reshape(len(seeds), len(learners), 2)
        cells = [*found.mean(axis=0), (found[:, -1] - found[:, 0]).min(axis=0)]
        each = (time.process_time() - start) / len(seeds)
        row(name, tagged, *(f"{old:.1f} / {new:.1f}" for old, new in cells), each)


if __name__ == "__main__":
    main()
