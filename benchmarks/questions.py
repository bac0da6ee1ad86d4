"""Questions to a learnt model: time beside `next_symbols`, memory, rare patterns, clipped models.

Run `python -m benchmarks.questions DATA`. It learns a model of BPI 2012 unless `--model` gives one.
"""

import math
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

import automata
from benchmarks.common import header, parser, peak_megabytes, row, seconds
from learning import Sample, Spectral, learn, read_sample

DECLINED, SENT, CANCELLED, SUBMITTED = (
    f'"{name}+COMPLETE"' for name in ("A_DECLINED", "O_SENT", "A_CANCELLED", "A_SUBMITTED")
)
PATTERNS = {
    "is declined": f".* {DECLINED} .*",
    "ends declined": f".* {DECLINED}",
    "gets an offer, then is cancelled": f".* {SENT} .* {CANCELLED} .*",
    "gets three offers": f"(.* {SENT}){{3}} .*",
    "has 30 events or more": ".{30} .*",
    "gets 15 offers": f"(.* {SENT}){{15}} .*",
    "gets an offer four events from the end": f".* {SENT} . . .",
}
RARE = {name: PATTERNS[name] for name in ("is declined", "gets 15 offers")}
RARE["begins with 12 refusals"] = f"{DECLINED}{{12}} .*"
CLIPPED_STATES = {"helpdesk": 10, "sepsis": 20, "bpi2012": 40}
DRAWS = 100_000


def prefixes_of(logs: Path) -> Sample:
    """Every prefix of every test case."""
    cases = read_sample(logs / "bpi2012-test.xes.gz")
    return Sample([case[:size] for case in cases for size in range(len(case) + 1)])


def ask_all(path: Path, logs: Path) -> None:
    """The whole job, for its peak memory."""
    model, prefixes = automata.load(path), prefixes_of(logs)
    for pattern in PATTERNS.values():
        automata.probability(model, pattern, after=prefixes, unknown="zero")


def open_cases(path: Path, logs: Path) -> None:
    """Each question, solve included, beside the next-symbol table."""
    model, prefixes = automata.load(path), prefixes_of(logs)
    base = seconds(lambda: model.next_symbols(prefixes, unknown="zero"))
    jobs = {name: partial(automata.probability, model, own) for name, own in PATTERNS.items()}
    jobs["steps left"] = partial(automata.expected_length, model)
    print(f"{model!r}, {len(prefixes):,} prefixes; next_symbols takes {base:.3f} s")
    header("Question", "Seconds", "Times next_symbols")
    for name, job in jobs.items():
        taken = seconds(partial(job, after=prefixes, unknown="zero"), repeats=3)
        row(name, taken, taken / base)
    print(f"\nPeak memory of the process: {peak_megabytes(partial(ask_all, path, logs)):.0f} MB")


def use_conditioned(path: Path) -> None:
    """The job with the largest product, for its peak memory."""
    given = automata.condition(automata.load(path), RARE["gets 15 offers"])
    words = given.sample(2_000, seed=0)
    given.log_prob(words)
    given.next_symbols(words)


def rare_patterns(path: Path) -> None:
    """A conditioned model's draws, scores and predictions, beside the model's."""
    model = automata.load(path)

    def rate(own: automata.Distribution) -> float:
        job = partial(own.sample, 20_000, seed=0)
        return sum(map(len, job())) / seconds(job) / 1e6

    header(
        *("Given that the case", "Probability", "Seconds to condition", "Million symbols a second"),
        *("log_prob, times the model's", "next_symbols, times the model's"),
    )
    row("(nothing)", 1, "", rate(model), 1, 1)
    for name, pattern in RARE.items():
        job = partial(automata.condition, model, pattern)
        taken, given = seconds(job, repeats=1), job()
        words = Sample(given.sample(2_000, seed=0))
        ratios = [
            seconds(partial(ours, words)) / seconds(partial(theirs, words))
            for ours, theirs in [
                (given.log_prob, model.log_prob),
                (given.next_symbols, model.next_symbols),
            ]
        ]
        row(name, f"{automata.probability(model, pattern):.2g}", taken, rate(given), *ratios)
    print(f"\nPeak memory of the process: {peak_megabytes(partial(use_conditioned, path)):.0f} MB")


def clipped_models(logs: Path) -> None:
    """The surrogate's answers, beside words drawn from the clipped model itself."""
    header("Log", "Worst error in a label's chance", "Mean length", "In the draws")
    for name, size in CLIPPED_STATES.items():
        cases = read_sample(logs / f"{name}-train.xes.gz")
        model = automata.distribution(Spectral(size).fit(cases).model)
        words = model.sample(DRAWS, seed=0)
        sets, lengths = list(map(set, words)), np.array(list(map(len, words)))
        errors = [
            automata.probability(model, f'.* "{label}" .*')
            - np.mean([label in own for own in sets])
            for label in model.alphabet
        ]
        drawn = f"{lengths.mean():.3f} ± {lengths.std() / math.sqrt(DRAWS):.3f}"
        row(name, f"{np.abs(errors).max():.4f}", f"{automata.expected_length(model):.3f}", drawn)
    print(f"\nA chance from {DRAWS:,} draws has a standard error of up to {0.5 / DRAWS**0.5:.4f}.")


def main() -> None:
    """Print the tables."""
    arguments = parser(__doc__)
    arguments.add_argument("--model", type=Path, help="what `learn` gave for BPI 2012")
    options = arguments.parse_args()
    logs = options.data / "logs"
    with tempfile.TemporaryDirectory() as folder:
        path = options.model or Path(folder) / "model.json"
        if options.model is None:
            automata.save(learn(read_sample(logs / "bpi2012-train.xes.gz")).model, path)
        open_cases(path, logs)
        rare_patterns(path)
    clipped_models(logs)


if __name__ == "__main__":
    main()
