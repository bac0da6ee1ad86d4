from dataclasses import dataclass, field

import numpy as np
import pytest

import learning
from automata import HMM, NONNEGATIVE, PFA, InvalidSetting, StoppingHMM
from learning import (
    EM,
    BrokenContract,
    Convex,
    Fit,
    Gibbs,
    Langevin,
    NGram,
    NNSpectral,
    NNTensor,
    OnlineEM,
    Quadratic,
    Sample,
    Spectral,
    SpectralProcess,
    SpectralPSR,
    StateMerging,
    Tensor,
    check_learner,
)
from learning.data.sample import training_sample

OURS = [
    Spectral(),
    SpectralProcess(),
    SpectralPSR(),
    NNSpectral(),
    Convex(),
    Tensor(),
    Tensor(2, refine=True),
    NNSpectral(3, textbook=True, restarts=1),
    NNTensor(3),
    Quadratic(3, restarts=0),
    Quadratic(3, stopping=False, restarts=0),
    EM(3),
    EM(3, family=StoppingHMM, restarts=2),
    EM(3, family=HMM, restarts=2),
    EM(init=Spectral(3)),
    OnlineEM(3),
    StateMerging(),
    NGram(),
    Gibbs(),
    Langevin(effort=0.2),
]


@pytest.mark.parametrize("learner", OURS, ids=lambda learner: type(learner).__name__)
def test_our_learners_keep_the_contract(learner):
    check_learner(learner)


def test_no_public_learner_is_left_out():
    exported = (getattr(learning, name) for name in learning.__all__)
    learners = {
        kind for kind in exported if hasattr(kind, "__dataclass_fields__") and hasattr(kind, "fit")
    }
    assert learners == {type(learner) for learner in OURS}


@dataclass(frozen=True)
class Unigram:
    """A learner that is right, unless it is given a fault."""

    fault: str = ""
    calls: list = field(default_factory=list)

    def fit(self, words):
        sample = Sample(words) if self.fault == "refusals" else training_sample(words)
        if self.fault == "weights":
            sample = Sample(sample, np.ones(len(sample)))
        if self.fault == "labels":
            sample = Sample(list(sample), sample.weights, finished=sample.finished)
        if self.fault == "frozen":
            self.calls.append(1)
        if self.fault == "degenerate" and len(sample) == 1 and sample.total_weight:
            raise np.linalg.LinAlgError("singular matrix")
        if self.fault == "repeatable":
            np.random.random()  # noqa: NPY002
        ends = (
            sample.weights @ sample.finished
            + 20 * (self.fault == "unfinished") * (~sample.finished).sum()
        )
        counts = np.append(sample.symbol_counts(), ends) + (self.fault != "positive")
        if self.fault == "unigram":
            counts -= 0.999
        if self.fault == "inputs" and isinstance(words, Sample):
            counts += 1
        shares = counts / counts.sum()
        matrices = {label: [[share]] for label, share in zip(sample.alphabet, shares, strict=False)}
        history = (np.nan,) * (self.fault == "fit")
        return Fit(PFA(NONNEGATIVE, [1], shares[-1:], matrices), "Unigram", True, history)


def test_a_users_own_learner_passes():
    check_learner(Unigram())


@pytest.mark.parametrize(
    "fault",
    [
        "frozen",
        "fit",
        "positive",
        "unigram",
        "inputs",
        "repeatable",
        "labels",
        "weights",
        "unfinished",
        "degenerate",
        "refusals",
    ],
)
def test_each_fault_is_named_and_can_be_skipped(fault):
    with pytest.raises(BrokenContract, match=f"{fault}: ") as caught:
        check_learner(Unigram(fault))
    check_learner(Unigram(fault), skip=list(caught.value.failures))
    assert len(caught.value.failures) <= 2


def test_a_setting_that_a_learner_can_choose_is_left_to_it_against_the_unigram():
    check_learner(Spectral(2, smoothing=0), skip=["positive"])


def test_guessing_is_not_learning():
    with pytest.raises(BrokenContract, match="learns: "):
        check_learner(Guessing())


@dataclass(frozen=True)
class Guessing:
    def fit(self, words):
        return Fit(
            PFA(NONNEGATIVE, [1], [0.25], {label: [[0.25]] for label in "abc"}), "Guessing", True
        )


def test_what_cannot_be_checked_is_refused():
    with pytest.raises(BrokenContract, match="not an instance"):
        check_learner(Spectral)
    with pytest.raises(InvalidSetting, match="skip"):
        check_learner(Unigram(), skip=["speed"])
