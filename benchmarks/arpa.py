"""Loading an ARPA file of about a million n-grams and scoring with it, beside KenLM.

The sentences come from a made-up Markov source over 30,000 words with Zipf's frequencies. The file
is our 4-gram of them, with the seven digits that KenLM writes. Times are CPU seconds.
"""

import math
import re
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import kenlm
import numpy as np

from automata import UNKNOWN, load, save
from benchmarks.common import header, parser, row
from learning import NGram, Sample

WORDS = [f"{chr(97 + n % 26) * (1 + n % 5)}{n}" for n in range(30_000)]


def sentences(count: int, seed: int) -> list[list[str]]:
    """Each word is either drawn afresh, or one of a few that follow the last word."""
    random = np.random.default_rng(seed)
    drawn = (len(WORDS) ** random.random((count, 30))).astype(np.int64) - 1
    for place in range(1, drawn.shape[1]):
        usual = (7919 * drawn[:, place - 1] + random.integers(3, size=count)) % len(WORDS)
        drawn[:, place] = np.where(random.random(count) < 0.5, usual, drawn[:, place])
    lengths = random.integers(5, drawn.shape[1], size=count)
    return [
        [WORDS[n] for n in own[:size]] for own, size in zip(drawn.tolist(), lengths, strict=True)
    ]


def cpu_seconds(job: Callable[[], object], repeats: int = 3) -> float:
    """The least of a few runs."""
    times = []
    for _ in range(repeats):
        start = time.process_time()
        job()
        times.append(time.process_time() - start)
    return min(times)


def compare(path: Path) -> None:
    """Print the table for one file."""
    config = kenlm.Config()
    config.show_progress, config.arpa_complain = False, kenlm.ARPALoadComplain.NONE
    ours, theirs = load(path, "arpa"), kenlm.Model(str(path), config)
    words = sentences(50_000, seed=1)
    lines, sample = list(map(" ".join, words)), Sample(words)
    gap = np.abs(ours.log_prob(words) / math.log(10) - list(map(theirs.score, lines))).max()
    print(f"{path.stat().st_size / 1e6:.0f} MB, {ours!r}; log10 scores differ by at most {gap:.1e}")
    header("Job", "Ours", "KenLM", "KenLM / ours")
    jobs: dict[str, tuple[Callable[[], object], Callable[[], object]]] = {
        "Load": (lambda: load(path), lambda: kenlm.Model(str(path), config)),
        "Score 50,000 lists of words": (
            lambda: ours.log_prob(words),
            lambda: [theirs.score(" ".join(own)) for own in words],
        ),
        "Score them from lines of text": (
            lambda: ours.log_prob(map(str.split, lines)),
            lambda: list(map(theirs.score, lines)),
        ),
        "Score them as a `Sample`": (
            lambda: ours.log_prob(sample),
            lambda: list(map(theirs.score, lines)),
        ),
    }
    for name, both in jobs.items():
        own, peer = map(cpu_seconds, both)
        row(name, own, peer, peer / own)
    row("Draw 2,000 sentences", cpu_seconds(lambda: ours.sample(2000, seed=0), 2), "", "")


def main() -> None:
    """Make the file, unless it is named and exists."""
    arguments = parser(__doc__, data=False)
    arguments.add_argument("--keep", type=Path, help="where to keep the file between runs")
    with tempfile.TemporaryDirectory() as folder:
        path = arguments.parse_args().keep or Path(folder, "lm.arpa")
        if not path.exists():
            words = Sample(sentences(35_000, seed=0), alphabet=[*WORDS, UNKNOWN])
            model = NGram(4, 0.75).fit(words).model
            print(f"saving took {cpu_seconds(lambda: save(model, path), 1):.1f} s")
            path.write_text(re.sub(r"(\.[0-9]{7})[0-9]+", r"\1", path.read_text()))
        with path.open() as stream:
            print(*re.findall("ngram .*", stream.read(200)), sep=", ")
        compare(path)


if __name__ == "__main__":
    main()
