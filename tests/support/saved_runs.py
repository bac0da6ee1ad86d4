"""Online runs of every kind, as the checkpoints of each format version hold them.

`python -m tests.support.saved_runs` writes those of the current version, with what each predicts.
"""

import json
import tempfile
from contextlib import suppress
from pathlib import Path

import numpy as np

import automata
import learning
from automata import HMM, Process, StoppingHMM, Transducer
from learning import BagOfWords, MixtureOf, OnlineEM, Sample
from tests.support.em import CYCLE, Poissons

FILES = Path(__file__).parents[1] / "learning" / "em" / "files"
WORDS = ["ab" * (n % 4) + "c" * (1 + n % 3) for n in range(60)]
SEEN = 50  # two mini-batches, and some words that wait for the third


def runs(version):
    """For each name: the learner, its words, and whether they make one endless sequence."""

    def learner(*size, restarts=2, **settings):
        return OnlineEM(*size, restarts=restarts, batch_size=20, **settings)

    cut = Sample(WORDS, weights=np.arange(60) % 3 + 0.5, finished=np.arange(60) % 7 > 0)
    pairs = [list(zip(word, word[::-1], strict=True)) for word in WORDS]
    kinds = {
        "pfa": (learner(2), cut, False),
        "stopping-hmm": (learner(2, family=StoppingHMM), WORDS, False),
        "process": (learner(2, family=Process), WORDS, False),
        "hmm": (learner(2, family=HMM, step=0.2, alphabet="dcba"), WORDS, False),
        "transducer": (learner(2, family=Transducer), pairs, False),
        "bags": (learner(2, family=BagOfWords(), restarts=1), WORDS, False),
        "mixture": (learner(2, family=MixtureOf()), WORDS, False),
        "own-family": (learner(2, family=Poissons()), np.arange(60) % 4 * 5, False),
        "from-a-model": (learner(init=CYCLE, prior={"matrices": {"a": 1}}), WORDS, False),
        "endless-hmm": (learner(2), list("".join(WORDS))[:60], True),
        "endless-process": (learner(2, family=Process), list("".join(WORDS))[:60], True),
    }
    if version == 1:
        return kinds
    gaps = [[automata.MISSING, *word] if n % 3 else word for n, word in enumerate(WORDS)]
    rows = [[["xy"[k % 2], n % 5 + k, n / 7 - k * k] for k in range(4)] for n in range(60)]
    reals = np.array([[row[1:] for row in word] for word in rows], float)
    channels = learning.Channels(learning.Categorical(), learning.Poisson(), learning.Gaussian())
    full = learning.HMMOf(learning.Gaussian("full"))
    return kinds | {
        "gaps": (learner(2), gaps, False),
        "shuffling": (learner(2), WORDS[:SEEN] + sorted(WORDS * 20), False),
        "channels": (learner(2, family=learning.HMMOf(channels), restarts=1), rows, False),
        "gaussian": (learner(2, family=full, restarts=1), list(reals), False),
        "endless-gaussian": (learner(2, family=full, restarts=1), reals[:, 1], True),
    }


def part(words, first, last):
    return words.take(np.arange(first, last)) if isinstance(words, Sample) else words[first:last]


def predictions(run, words, endless):
    """Numbers that depend on all of the run's model."""
    model, some = run.model, part(words, 0, 12)
    if isinstance(model, np.ndarray):
        return model.ravel().tolist()
    return model.log_prob([some] if endless else some).tolist()


def cut_short(learner, words, path):
    """As `automata learn --new-words`, interrupted while it learns from them shuffled."""
    from learning.em.online import feeding

    def interrupt(*_):
        if json.loads(path.read_text())["shuffle"]:
            raise KeyboardInterrupt

    feeding.CHUNK, feeder = 100, feeding.Feeder(learner._opening, (), path, 0)
    with learning.reporting(interrupt), suppress(KeyboardInterrupt):
        feeder.feed(iter([words]), lambda: iter([words]), print, new=True)
    return feeder.run


def write_all():
    with tempfile.TemporaryDirectory() as scratch:
        OnlineEM(1).start("a").save(path := Path(scratch) / "run.json")
        version = json.loads(path.read_text())["version"]
    (folder := FILES / f"version-{version}").mkdir(exist_ok=True)
    expected = {}
    for name, (learner, words, endless) in runs(version).items():
        run = learner.follow() if endless else learner.start()
        run.update(part(words, 0, SEEN))
        run.save(path := folder / f"{name}.json")
        if name == "shuffling":
            run = cut_short(learner, words[SEEN:], path)
        expected[name] = predictions(run, words, endless)
    lines = (f"{json.dumps(name)}: {json.dumps(own)}" for name, own in expected.items())
    (folder / "predictions.json").write_text("{" + ",\n ".join(lines) + "}\n")


if __name__ == "__main__":
    write_all()
