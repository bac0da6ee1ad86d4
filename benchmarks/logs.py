"""Event logs: the next activity and the rest of a case, and `compare` on halves of each log."""

import time
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path

import numpy as np

from automata import END, MISSING, Distribution, load, predict_suffixes, save
from automata.alphabet import Label
from automata.arrays import Floats
from automata.engine.consensus.search import medoid
from automata.engine.consensus.similarity import references_of
from benchmarks.common import header, parser, row
from learning import NGram, Sample, compare, learn, read_sample

Case = tuple[Label, ...]

# An LSTM's accuracy, and the best similarity of six methods, from the tables published with
# "Explainable Predictive Process Monitoring with Stochastic Alignments".
PUBLISHED = {
    "helpdesk": (0.712, 0.881),
    "sepsis": (0.656, 0.419),
    "bpi2012": (0.852, 0.469),
    "receipt": ("", ""),
}
HALVINGS = (0, 2, 4, 8)  # of a case's weight, from the newest case to the oldest
CANDIDATES = 500  # for each medoid of the table


def read_log(folder: Path, name: str) -> tuple[list[Case], list[Case]]:
    """The first 80% of the cases, and the rest."""
    if name == "receipt":
        cases = list(read_sample(folder / "receipt.parquet"))
        return cases[: len(cases) * 4 // 5], cases[len(cases) * 4 // 5 :]
    train, test = (read_sample(folder / f"{name}-{part}.xes.gz") for part in ("train", "test"))
    return list(train), list(test)


def best_of(words: Sequence[Case], weights: Floats, candidates: int) -> tuple[Case, float]:
    """The medoid among some of `words`, spread by weight, and its mean similarity to them all."""
    sample = Sample(words)
    references = references_of(sample.encoded, weights / weights.sum(), len(sample.alphabet))
    quantiles = (np.arange(candidates) + 0.5) / candidates
    chosen = np.unique(np.searchsorted(references.shares.cumsum(), quantiles))
    column = np.empty((3, len(references.used)), np.uint64)
    best = np.empty(max(map(len, words)), np.int32)
    length, score = medoid(references, chosen, column, best)
    return tuple(sample.alphabet[at] for at in best[:length]), score


@cache
def similarities(guess: Case, truth: Case) -> tuple[float, float]:
    """As defined, and with the end counted as one more event of both."""
    plain = 2 * best_of([guess, truth], np.ones(2), 1)[1] - 1
    longer = max(len(guess), len(truth))
    return plain, 1 - (1 - plain) * longer / (longer + 1)


def medoid_table(train: list[Case]) -> Callable[[Case], Case]:
    """The medoid of what followed the last three events, or fewer if those were never seen."""
    rests: dict[Case, Counter[Case]] = defaultdict(Counter)
    for case, count in Counter(train).items():
        for cut in range(1, len(case) + 1):
            for size in range(min(cut, 3) + 1):
                rests[case[cut - size : cut]][case[cut:]] += count

    @cache
    def guess(context: Case) -> Case:
        if context not in rests:
            return guess(context[1:])
        seen = rests[context]
        return best_of(list(seen), np.array(list(seen.values()), float), CANDIDATES)[0]

    return lambda prefix: guess(prefix[-3:])


def weighted(cases: list[Case], halvings: int) -> Sample:
    """The cases, with the newer ones weighing more."""
    return Sample(cases, 0.5 ** np.linspace(halvings, 0, len(cases)))


def known(model: Distribution, cases: list[Case]) -> list[Case]:
    """The cases, with a gap for each event that the model lacks."""
    return [tuple(own if own in model.alphabet else MISSING for own in case) for case in cases]


def chosen_halvings(train: list[Case]) -> int:
    """The decay with which an n-gram best predicts the last fifth of the training cases."""
    early, late = train[: len(train) * 4 // 5], train[len(train) * 4 // 5 :]
    models = {own: NGram().fit(weighted(early, own)).model for own in HALVINGS}
    return max(models, key=lambda own: models[own].log_prob(known(models[own], late)).sum())


def learnt(sample: Sample, path: Path | None) -> Distribution:
    """The default learner's model, which is kept at `path`, if there is one."""
    if path and path.exists():
        model = load(path)
        assert isinstance(model, Distribution)
        return model
    fitted = learn(sample).model
    if path:
        save(fitted, path)
    return fitted


def predictions(name: str, train: list[Case], test: list[Case], kept: Path | None) -> None:
    """Score every prefix of at least one event, whole cases included."""
    cuts = [(index, cut) for index, case in enumerate(test) for cut in range(1, len(case) + 1)]
    truths = [test[index][cut:] for index, cut in cuts]

    def scores(guesses: list[Case]) -> list[str]:
        means = np.mean(list(map(similarities, guesses, truths)), axis=0)
        return [f"{mean:.4f}" for mean in means]

    row(name, "Published", *PUBLISHED[name], "", "")
    table = medoid_table(train)
    row(name, "Table", "", *scores([table(test[index][:cut]) for index, cut in cuts]), "")
    for halvings in sorted({0, chosen_halvings(train)}):
        file = f"{name}-{halvings}.json" if halvings else f"{name}.json"
        model = learnt(weighted(train, halvings), kept and kept / file)
        cases = known(model, test)
        prefixes = [cases[index][:cut] for index, cut in cuts]
        best = model.next_symbols(prefixes).argmax(axis=1)
        hits = [
            model.outcomes[at] == (*rest, END)[0] for at, rest in zip(best, truths, strict=True)
        ]
        predict_suffixes(model, prefixes[:1])  # compiles
        start = time.process_time()
        guesses = predict_suffixes(model, prefixes)
        spent = time.process_time() - start
        method = f"learn, weights halved {halvings} times" if halvings else "learn"
        row(name, method, f"{np.mean(hits):.4f}", *scores(guesses), spent)


def halves(cases: list[Case], random: np.random.Generator) -> tuple[list[Case], list[Case]]:
    """A random split."""
    shuffled = [cases[at] for at in random.permutation(len(cases))]
    return shuffled[::2], shuffled[1::2]


def planted(cases: list[Case], kind: int, random: np.random.Generator) -> tuple[bool, float]:
    """Replace, follow or skip one event in a quarter of a half. Is its label on top?"""
    before, after = halves(cases, random)
    counts = Counter(label for case in cases for label in dict.fromkeys(case))
    common = [label for label, count in counts.items() if 2 * count > len(cases)]
    old = common[random.integers(len(common))]
    others = [label for label in counts if label != old]
    new = others[random.integers(len(others))]
    edit, named = [((new,), {old, new}), ((old, new), {new}), ((), {old})][kind]
    for index in [at for at, case in enumerate(after) if old in case][: len(after) // 4]:
        case, place = after[index], after[index].index(old)
        after[index] = case[:place] + edit + case[place + 1 :]
    found = compare(before, after)
    return found.changes[0].label in named, found.distance


def comparisons(name: str, cases: list[Case], repeats: int) -> None:
    """False alarms on random halves, and planted changes found."""
    random, start = np.random.default_rng(0), time.process_time()
    found = [compare(*halves(cases, random), seed) for seed in range(repeats)]
    spent = (time.process_time() - start) / repeats
    p_values = np.array([each.p_value for each in found])
    alarms = [f"{(p_values <= level).sum()} of {repeats}" for level in (0.05, 0.5)]
    hits, distances = zip(
        *(planted(cases, at % 3, random) for at in range(repeats // 2)), strict=True
    )
    largest, on_top = max(each.distance for each in found), f"{sum(hits)} of {len(hits)}"
    row(name, *alarms, largest, on_top, float(np.mean(distances)), spent)


def main() -> None:
    """Print both tables."""
    arguments = parser(__doc__)
    arguments.add_argument("--models", type=Path, help="a folder in which to keep learnt models")
    arguments.add_argument("--repeats", type=int, default=30, help="random halves of each log")
    arguments.add_argument("--only", choices=["predict", "compare"])
    options = arguments.parse_args()
    if options.models:
        options.models.mkdir(parents=True, exist_ok=True)
    logs = {name: read_log(options.data / "logs", name) for name in PUBLISHED}
    if options.only != "compare":
        header("Log", "Method", "Next activity", "Rest", "Rest, with its end", "CPU seconds")
        for name, (train, test) in logs.items():
            predictions(name, train, test, options.models)
    if options.only != "predict":
        header(
            "Log",
            "p ≤ 0.05",
            "p ≤ 0.5",
            "Largest distance",
            "Planted on top",
            "Its distance",
            "CPU seconds",
        )
        for name, (train, test) in logs.items():
            comparisons(name, train + test, options.repeats)


if __name__ == "__main__":
    main()
