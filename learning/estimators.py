"""scikit-learn estimators over any learner: a density over words, and a classifier.

`X` is a collection of words. The learner's hyperparameters are reached as `learner__n_states` and
so on. Fitting costs one fit of the learner, or one for each class.
"""

import dataclasses
from collections.abc import Callable, Iterable, Iterator
from typing import Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import log_softmax
from sklearn.base import BaseEstimator, ClassifierMixin, DensityMixin
from sklearn.metrics import accuracy_score
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d

from automata.algebra.constructions.distribution import distribution
from automata.alphabet import UNKNOWN, Label, Word
from automata.arrays import Floats, Weights, log_of
from automata.errors import InvalidSample, InvalidSetting
from automata.models.ma import AnyModel
from learning.data.sample import Sample, as_sample, training_sample
from learning.fit import Fit, Learner

AnyLearner: TypeAlias = Learner[AnyModel] | Callable[[Sample], Fit[AnyModel]]


class _OverLearner(BaseEstimator):  # type: ignore[misc]  # scikit-learn ships no types
    """Presents the fields of a frozen learner as nested parameters."""

    def __init__(
        self, learner: AnyLearner | None = None, *, alphabet: Iterable[Label] | None = None
    ) -> None:
        self.learner = learner
        self.alphabet = alphabet

    def get_params(self, deep: bool = True) -> dict[str, object]:
        """The parameters, and if `deep` the learner's own, as `learner__name`."""
        params: dict[str, object] = super().get_params(deep=False)
        return params | dict(_fields(self.learner, "learner")) if deep else params

    def set_params(self, **params: object) -> Self:
        """Set parameters. Setting `learner__name` replaces the learner with a changed copy."""
        own, nested = _split(params)
        super().set_params(**own)
        for name, changes in nested.items():
            setattr(self, name, _changed(getattr(self, name, None), name, changes))
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.one_d_array = tags.input_tags.string = tags.input_tags.categorical = True
        tags.no_validation = True
        return tags

    def _training(self, X: Iterable[Word], sample_weight: ArrayLike | None) -> Sample:
        sample = training_sample(_words(X, sample_weight), gaps=True, states=True)
        if self.alphabet is not None:
            return Sample(sample, alphabet=self.alphabet)
        # A held-out fold may hold any label, so the models keep some probability for new ones.
        return Sample(sample, alphabet=sample.alphabet.union([UNKNOWN]))

    def _learn(self, sample: Sample) -> Fit[AnyModel]:
        if self.learner is None:
            from learning.ensemble.learn import learn

            return learn(sample)
        fit = self.learner.fit if isinstance(self.learner, Learner) else self.learner
        if isinstance(self.learner, type) or not callable(fit):
            raise InvalidSetting(f"learner must be one such as EM(10), not {self.learner!r}")
        return fit(sample)


class AutomatonDensity(DensityMixin, _OverLearner):  # type: ignore[misc]
    """A probability distribution over words, for model selection and anomaly scores.

    Args:
        learner: Any learner, such as `EM(10)`, or a function such as `partial(learn, effort=0.1)`.
            By default, `learn`.
        alphabet: Every label that can occur. By default those of the training words and `UNKNOWN`,
            which stands for any other.

    Attributes:
        fit_: What the learner returned.
        model_: The learnt model as a distribution.
    """

    def fit(
        self, X: Iterable[Word], y: object = None, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Learn from the words in `X`; `y` is ignored."""
        self.fit_ = self._learn(self._training(X, sample_weight))
        self.model_ = distribution(self.fit_.model)
        return self

    def score_samples(self, X: Iterable[Word]) -> Floats:
        """The natural log of each word's probability."""
        check_is_fitted(self)
        return self.model_.log_prob(_words(X))

    def score(
        self, X: Iterable[Word], y: object = None, sample_weight: ArrayLike | None = None
    ) -> float:
        """The mean log-probability of a word: higher is better."""
        sample = _scored(X, sample_weight)
        counted = sample.weights > 0
        scores = self.score_samples(sample)
        return float(np.average(scores[counted], weights=sample.weights[counted]))

    def sample(
        self, n_samples: int = 1, random_state: int = 0, *, length: int | None = None
    ) -> list[tuple[Label, ...]]:
        """Random words. A model that never stops needs a `length`."""
        check_is_fitted(self)
        return self.model_.sample(n_samples, seed=random_state, length=length)


class AutomatonClassifier(ClassifierMixin, _OverLearner):  # type: ignore[misc]
    """Classifies words by Bayes' rule, with one learnt model for each class.

    Takes the arguments of `AutomatonDensity`. All the models share one alphabet.

    Attributes:
        classes_: The classes, sorted.
        class_log_prior_: The natural log of each class's share of the training weight.
        fits_: What the learner returned for each class.
        models_: Each class's model as a distribution.
    """

    def fit(
        self, X: Iterable[Word], y: ArrayLike | None = None, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Learn from words and their classes. A `Sample` with classes needs no `y`."""
        sample = self._training(X, sample_weight)
        targets = _targets(sample, y)
        counted = np.flatnonzero(sample.weights > 0)
        classes, class_of = np.unique(targets[counted], return_inverse=True)
        parts = [sample.take(counted[class_of == index]) for index in range(len(classes))]
        self.fits_ = [self._learn(part) for part in parts]
        self.models_ = [distribution(fit.model) for fit in self.fits_]
        self.classes_: Weights = classes
        shares = np.array([part.total_weight for part in parts]) / sample.total_weight
        self.class_log_prior_ = log_of(shares)
        return self

    def predict_log_proba(self, X: Iterable[Word]) -> Floats:
        """The natural log of each class's probability: a row a word, columns as in `classes_`."""
        check_is_fitted(self)
        sample = _words(X)
        evidence = np.column_stack([model.log_prob(sample) for model in self.models_])
        # A word that no class can produce says nothing about its class.
        evidence[np.isneginf(evidence).all(axis=1)] = 0
        return np.asarray(log_softmax(evidence + self.class_log_prior_, axis=1))

    def predict_proba(self, X: Iterable[Word]) -> Floats:
        """Each class's probability: a row a word, columns as in `classes_`."""
        return np.exp(self.predict_log_proba(X))

    def predict(self, X: Iterable[Word]) -> Weights:
        """The most probable class of each word."""
        best = self.predict_log_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[best])

    def score(
        self, X: Iterable[Word], y: ArrayLike | None = None, sample_weight: ArrayLike | None = None
    ) -> float:
        """The weighted share of words that get their own class. The arguments are as in `fit`."""
        sample = _scored(X, sample_weight)
        targets = _targets(sample, y)
        return float(accuracy_score(targets, self.predict(sample), sample_weight=sample.weights))


def _targets(sample: Sample, y: ArrayLike | None) -> Weights:
    if y is None and sample.classes is None:
        raise InvalidSample("a classifier needs y, the class of each word")
    targets: Weights = column_or_1d(sample.classes if y is None else y, warn=True)
    if len(targets) != len(sample):
        raise InvalidSample(f"there are {len(sample)} words but {len(targets)} classes in y")
    check_classification_targets(targets)
    return targets


def _scored(X: Iterable[Word], weights: ArrayLike | None) -> Sample:
    sample = _words(X, weights)
    if not sample.total_weight > 0:
        raise InvalidSample("there are no words to score")
    return sample


def _words(X: Iterable[Word], weights: ArrayLike | None = None) -> Sample:
    if hasattr(X, "columns"):
        # Iterating over a data frame gives its column names, which would pass for words.
        raise InvalidSample(
            "X is a data frame; pass its column of words, or frame.to_numpy() if each row is a word"
        )
    return as_sample(X) if weights is None else Sample(X, weights)


def _fields(learner: object, prefix: str) -> Iterator[tuple[str, object]]:
    if dataclasses.is_dataclass(learner) and not isinstance(learner, type):
        for field in dataclasses.fields(learner):
            if field.init:
                name, value = f"{prefix}__{field.name}", getattr(learner, field.name)
                yield name, value
                yield from _fields(value, name)


def _split(params: dict[str, object]) -> tuple[dict[str, object], dict[str, dict[str, object]]]:
    """The plain parameters, and those of the form `outer__inner` by their outer name."""
    own: dict[str, object] = {}
    nested: dict[str, dict[str, object]] = {}
    for key, value in params.items():
        outer, separator, inner = key.partition("__")
        if separator:
            nested.setdefault(outer, {})[inner] = value
        else:
            own[key] = value
    return own, nested


def _changed(learner: object, path: str, params: dict[str, object]) -> object:
    if not dataclasses.is_dataclass(learner) or isinstance(learner, type):
        raise InvalidSetting(
            f"{path} is {learner!r}, which has no parameter {next(iter(params))!r}"
        )
    own, nested = _split(params)
    known = [field.name for field in dataclasses.fields(learner) if field.init]
    for name in [*own, *nested]:
        if name not in known:
            raise InvalidSetting(
                f"{type(learner).__name__} has no parameter {name!r}, only {', '.join(known)}"
            )
    for name, changes in nested.items():
        own[name] = _changed(own.get(name, getattr(learner, name)), f"{path}__{name}", changes)
    return dataclasses.replace(learner, **own)
