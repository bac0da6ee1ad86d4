"""The clauses of the contract. Each raises `BrokenContract`, and costs a few small fits."""

import os
import pickle
import random
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import product
from unittest.mock import patch

import numpy as np

from automata.alphabet import END, UNKNOWN, Label, Word
from automata.arrays import Floats
from automata.errors import AutomataError
from automata.models.distribution import Distribution
from learning.contract.samples import hard_cases
from learning.contract.subject import LABELS, Subject, fitted, scorer_of
from learning.data.metrics import log_loss
from learning.data.sample import Sample
from learning.estimation.unigram import outcome_counts
from learning.fit import Fit

# Any search for structure finds a little in noise, and another prior may suit one source better.
_UNIGRAM_TOLERANCE = 0.03


class BrokenContract(AssertionError):
    """A learner failed `check_learner`. `failures` maps each failed clause to the reason."""

    def __init__(self, message: str, failures: dict[str, str] | None = None) -> None:
        super().__init__(message)
        self.failures = failures or {}


def _require(holds: object, otherwise: str) -> None:
    if not holds:
        raise BrokenContract(otherwise)


def _frozen(subject: Subject) -> None:
    learner = subject.learner
    before = repr(learner), dict(getattr(learner, "__dict__", {}))
    for name in getattr(learner, "__dataclass_fields__", before[1]):
        with suppress(AttributeError):
            setattr(learner, name, getattr(learner, name))
            raise BrokenContract(f"{name} can be set; use a frozen dataclass")
    _ = subject.fit  # this clause runs first, so the shared fit is made here
    after = getattr(learner, "__dict__", {})
    same = after.keys() == before[1].keys() and all(after[key] is before[1][key] for key in after)
    _require(same and repr(learner) == before[0], "fitting changed the learner")


def _fit(subject: Subject) -> None:
    fit = subject.fit
    _require(isinstance(fit, Fit), f"fit returned {type(fit).__name__}, not Fit")
    numbers = [*fit.history, *(trial.loss for trial in fit.trials)]
    _require(not np.isnan(numbers).any(), "the history or a trial's loss holds NaN")
    _require(fit.learner and fit.learner in str(fit), "the fit does not name its learner")
    labels = set(subject.model.alphabet) - {UNKNOWN}
    _require(labels == set(LABELS), f"the model's labels are {labels}, not those of the words")


def _probabilities(subject: Subject) -> None:
    model = subject.model
    for word in subject.words[:20]:
        rows = model.next_symbols([word[:end] for end in range(len(word) + model.stops)])
        places = [model.outcomes.index(label) for label in (*word, END)[: len(rows)]]
        chained, whole = rows[np.arange(len(rows)), places].prod(), np.exp(model.log_prob([word]))
        _require(
            np.allclose(chained, whole, atol=0), f"{word} has {whole[0]}, but {chained} in steps"
        )


def _all_logs(model: Distribution) -> Floats:
    """The log-probabilities of all short words, and of a long run of each label."""
    words = [word for length in range(4) for word in product(model.alphabet, repeat=length)]
    return model.log_prob([*words, *((label,) * 200 for label in model.alphabet)])


def _positive(subject: Subject) -> None:
    _require(np.isfinite(_all_logs(subject.model)).all(), "some word has probability zero")
    for what, _, model in subject.degenerate_fits:
        _require(
            np.isfinite(_all_logs(model)).all(), f"after {what}, some word has probability zero"
        )


def _learns(subject: Subject) -> None:
    loss, guess = log_loss(subject.model, subject.words), np.log(len(subject.model.outcomes))
    _require(
        loss < 0.9 * guess, f"its loss is {loss:.3f} nats a symbol, and guessing's {guess:.3f}"
    )


def _unigram(subject: Subject) -> None:
    for name, samples, fresh in hard_cases():
        losses = []
        for sample in samples:
            try:
                model = scorer_of(fitted(subject.untuned, sample))
            except AutomataError:  # a refusal misleads nobody
                continue
            losses.append((log_loss(model, fresh), _add_one_loss(sample, fresh, model.stops)))
        if losses:
            own, plain = np.mean(losses, axis=0)
            _require(
                own <= (1 + _UNIGRAM_TOLERANCE) * plain,
                f"after {name}, its loss on fresh ones is {own:.3f} nats a symbol, "
                f"and a unigram model's {plain:.3f}",
            )


def _add_one_loss(sample: Sample, fresh: Sample, stops: bool) -> float:
    seen, met = (outcome_counts(own)[: len(sample.alphabet) + stops] for own in (sample, fresh))
    return -float(np.average(np.log((seen + 1) / (seen + 1).sum()), weights=met))


def _inputs(subject: Subject) -> None:
    lists = [list(word) for word in subject.words]
    sample = Sample(subject.words)
    forms: dict[str, Iterable[Word]] = {
        "lists": lists,
        "an iterator": iter(lists),
        "a Sample": sample,
    }
    for what, words in forms.items():
        _require(
            subject.agrees(subject.learnt(words), 1e-9), f"{what} of the words gave another model"
        )
    _require(list(map(tuple, lists)) == subject.words == list(sample), "fitting changed the words")


@contextmanager
def _other_seeds_and_threads(threads: int, seed: int) -> Iterator[Callable[[], bytes]]:
    """Other global seeds and another number of threads; gives a way to read the generators."""

    def states() -> bytes:
        return pickle.dumps((random.getstate(), np.random.get_state()))  # noqa: NPY002

    saved = random.getstate(), np.random.get_state()  # noqa: NPY002
    random.seed(seed)
    np.random.seed(seed)  # noqa: NPY002
    try:
        with patch.dict(os.environ, AUTOMATA_THREADS=str(threads)):
            yield states
    finally:
        random.setstate(saved[0])
        np.random.set_state(saved[1])  # noqa: NPY002


def _repeatable(subject: Subject) -> None:
    for threads in (1, 3):
        with _other_seeds_and_threads(threads, seed=threads) as states:
            before, model = states(), subject.learnt(subject.words)
            _require(states() == before, "fitting used a global random generator")
        _require(subject.agrees(model), f"another fit, with {threads} threads, gave another model")


def _labels(subject: Subject) -> None:
    names: dict[Label, Label] = {"a": 700, "b": "put", "c": ("x", 1)}
    words = [[names[label] for label in word] for word in subject.words]
    model = subject.learnt(Sample(words, alphabet=[*names.values(), "unused"]))
    _require({*names.values(), "unused"} <= set(model.alphabet), f"it kept {list(model.alphabet)}")
    chance = model.next_symbol([700])["unused"]
    _require(chance < 0.1, f"a label that never occurs has probability {chance:.3g}")


def _weights(subject: Subject) -> None:
    swapped = [
        [{"a": "c", "c": "a"}.get(str(label), label) for label in word] for word in subject.words
    ]
    size = len(swapped)
    for light in (1, 0):
        model = subject.learnt(Sample([*subject.words, *swapped], [light] * size + [5] * size))
        first = model.next_symbol()
        _require(
            first["c"] > 2 * first["a"], f"words of weight {light} count like those of weight 5"
        )


def _unfinished(subject: Subject) -> None:
    # A third of the words are cut after one symbol, where about one word in eight really ends.
    cut = np.arange(len(subject.words)) % 3 == 0
    words = [word[:1] if short else word for word, short in zip(subject.words, cut, strict=True)]
    try:
        model = subject.learnt(Sample(words, finished=~cut))
    except AutomataError:
        return
    if model.stops:
        ending, usual = model.next_symbol("a")[END], subject.model.next_symbol("a")[END]
        _require(
            ending < 1.3 * usual + 0.01,
            f"the chance of ending went from {usual:.3f} to {ending:.3f}",
        )


def _degenerate(subject: Subject) -> None:
    for what, sample, model in subject.degenerate_fits:
        logs = model.log_prob(sample)
        _require(
            np.isfinite(logs).all(),
            f"after {what}, a training word has log-probability {logs.min()}",
        )


def _refusals(subject: Subject) -> None:
    inputs: dict[str, Iterable[Word]] = {
        "an empty list": [],
        "a sample of weight zero": Sample(["ab"], [0]),
        "a bare string": "abcab",
    }
    for what, words in inputs.items():
        with suppress(AutomataError):
            fitted(subject.learner, words)
            raise BrokenContract(f"it accepted {what}")


def _pickle(subject: Subject) -> None:
    learner, fit = pickle.loads(pickle.dumps((subject.learner, subject.fit)))
    _require(subject.agrees(scorer_of(fit)), "the fit scores differently after pickling")
    _require(
        subject.agrees(scorer_of(fitted(learner, subject.words))),
        "the learner fits differently after pickling",
    )


CLAUSES: dict[str, Callable[[Subject], None]] = {
    clause.__name__[1:]: clause
    for clause in (
        _frozen,
        _fit,
        _probabilities,
        _positive,
        _learns,
        _unigram,
        _inputs,
        _repeatable,
        _labels,
        _weights,
        _unfinished,
        _degenerate,
        _refusals,
        _pickle,
    )
}
