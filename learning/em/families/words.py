"""What the families of models over words share: an alphabet, smoothing, and `Sample` as data."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Self, cast

import numpy as np

from automata.alphabet import GAP, Alphabet, Label, Word
from automata.arrays import Floats, Indices, offsets_of
from automata.engine.corpus.encoding import check_layout
from automata.engine.corpus.words import Words
from automata.errors import FormatError, ImpossibleWord, WordIndex
from automata.models.ma import MA
from learning.data.sample import Sample, as_sample
from learning.em.family import Family, M_co
from learning.em.hooks import Arrays, FamilyOptions, FamilyTags, ReadColumn
from learning.em.observations import SAMPLES
from learning.estimation.cutting import cut, regular_starts

PIECE_LENGTH = 250  # symbols
_MOST_LEVELS = 20  # more fractions than this are hardly the levels of a scale


@dataclass(frozen=True, kw_only=True, eq=False)
class WordFamily(Family[Sample, M_co]):
    """A family over words. The learner fills in these fields.

    Attributes:
        alphabet: The labels.
        smoothing: The pseudo-count of every parameter, or None for the default prior.
        unit: What one word weighs, so that the default prior does not swamp fractional weights.
    """

    alphabet: Alphabet = field(default_factory=Alphabet, repr=False)
    smoothing: float | None = field(default=None, repr=False)
    unit: float = field(default=1.0, repr=False)

    @abstractmethod
    def shapes(self, n_states: int) -> tuple[tuple[int, ...], ...]:
        """The shape of each array. Refuses a size that would not fit in memory."""

    @property
    def em_tags(self) -> FamilyTags:
        return FamilyTags(reads_words=True, nonnegative_counts=True, may_reject=False)

    def check_words(self, observations: object) -> None:
        check_layout(observations)

    def prepare(self, observations: Iterable[object]) -> Sample:
        sample = as_sample(cast(Iterable[Word], observations))
        if sample.alphabet == self.alphabet:
            return sample
        return Sample(sample, alphabet=self.alphabet)

    def join(self, parts: Sequence[Sample]) -> Sample:
        """Each part's alphabet must be a beginning of the longest one."""
        if len(parts) == 1:
            return parts[0]
        symbols = np.concatenate([part.encoded.symbols for part in parts])
        lengths = np.concatenate([part.encoded.lengths for part in parts])
        return Sample.from_encoded(
            max(parts, key=lambda part: len(part.alphabet)).alphabet,
            Words(symbols, offsets_of(lengths)),
            np.concatenate([part.weights for part in parts]),
            finished=np.concatenate([part.finished for part in parts]),
        )

    def sizes(self, data: Sample) -> Indices:
        return data.encoded.lengths + 1

    def check_options(self, options: FamilyOptions) -> None:
        super().check_options(options._replace(smoothing=None))

    def with_options(self, options: FamilyOptions, labels: Iterable[Label]) -> Self:
        smoothing = self.smoothing if options.smoothing is None else options.smoothing
        return replace(self, alphabet=self._alphabet_for(options, labels), smoothing=smoothing)

    def _alphabet_for(self, options: FamilyOptions, labels: Iterable[Label]) -> Alphabet:
        """A starting model brings its own alphabet."""
        return (
            options.init.alphabet if isinstance(options.init, MA) else self.alphabet.union(labels)
        )

    def starting_point(self, options: FamilyOptions, data: Sample) -> tuple[Self, Arrays | None]:
        return replace(self, unit=unit_weight(data.weights)), None

    def diagnostics(self, counts: Arrays) -> tuple[str, ...]:
        reals = (isinstance(own, float) and not own.is_integer() for own in self.alphabet)
        if sum(reals) <= _MOST_LEVELS:
            return ()
        return ("each real number was taken for a label; to model them, use HMMOf(Gaussian())",)

    def with_default_prior(self) -> Self:
        # Less smoothing would rule out words of the next mini-batch, and more would drown this one.
        return self if self.smoothing is None else replace(self, smoothing=None)

    def min_batch_tokens(self, parameters: Arrays) -> float:
        emissions = len(self.alphabet) * len(parameters[0])
        return max(super().min_batch_tokens(parameters), emissions / 2)

    def cut_long(self, data: Sample) -> Sample:
        if len(data.encoded.symbols) < 2 * PIECE_LENGTH * len(data):
            return data
        starts = regular_starts(data.encoded, PIECE_LENGTH)
        words, owners, finished, _ = cut(data.encoded, data.finished, starts)
        return Sample.from_encoded(data.alphabet, words, data.weights[owners], finished=finished)

    @property
    def known_labels(self) -> Alphabet:
        return self.alphabet

    def prepare_stream(
        self, observations: Iterable[object], labels: Alphabet, closed: bool
    ) -> tuple[Sample, Alphabet]:
        sample = as_sample(cast(Iterable[Word], observations))
        if not closed and any(label not in labels.symbols for label in sample.alphabet):
            # In order of appearance, which does not depend on how the stream is cut into batches.
            symbols, firsts = np.unique(sample.encoded.symbols, return_index=True)
            in_order = symbols[firsts.argsort()].tolist()
            labels = labels.union(sample.alphabet[own] for own in in_order if own != GAP)
        return Sample(sample, alphabet=labels), labels

    def awaits_labels(self, parts: Sequence[Sample]) -> bool:
        # A gap stands for any known label, so it is impossible while there is none.
        if self.alphabet:
            return False
        words = [part.encoded for part in parts]
        return any(own.has_gaps for own in words) and all(
            (own.symbols == GAP).all() for own in words
        )

    def with_labels_of(self, data: Sample) -> Self:
        needed = int(data.encoded.symbols.max(initial=-1)) + 1
        return self._over(Alphabet(data.alphabet[:needed])) if needed > len(self.alphabet) else self

    def _over(self, alphabet: Alphabet) -> Self:
        """This family over `alphabet`, which begins with the present one."""
        return replace(self, alphabet=alphabet)

    def checkpoint_fields(self) -> dict[str, float]:
        return {"labels in use": len(self.alphabet), "unit": float(self.unit)}

    def from_checkpoint(self, labels: Alphabet, read: Callable[[str], float]) -> Self:
        return replace(self._over(labels), unit=read("unit"))

    def accepts_arrays(self, arrays: Arrays, n_states: int) -> bool:
        # Kernels index these without a check of their own.
        shapes = tuple(own.shape for own in arrays)
        return shapes == self.shapes(n_states) and not any((own < 0).any() for own in arrays)

    def read_columns(self, read: ReadColumn, labels: Alphabet) -> Sample:
        kinds: dict[str, type[np.generic]] = {
            "symbols": np.int64,
            "lengths": np.int64,
            "weights": np.float64,
            "finished": np.bool_,
        }
        columns = {name: read(name, kind) for name, kind in kinds.items()}
        size, lengths = len(columns["symbols"]), columns["lengths"]
        if ((lengths < 0) | (lengths > size)).any() or lengths.sum() != size:
            raise FormatError("the lengths of the waiting words do not fit their symbols")
        return SAMPLES.from_columns(columns, labels)


def unit_weight(weights: Floats) -> float:
    """The mean positive weight, if that is less than one; never so little that priors underflow."""
    weights = weights[weights > 0]
    if not len(weights):
        return 1.0
    return max(min(1.0, float(weights.mean())), 1e-30 * float(weights.sum()))


def frequencies(counts: Floats, unit: float) -> Floats:
    """Relative frequencies in which nothing is impossible."""
    raised = counts + unit / 2
    return raised / (raised.sum() or 1.0)


def padded_rows(array: Floats, rows: int) -> Floats:
    """`array`, with zeros added along its first axis to make `rows` rows."""
    return np.concatenate([array, np.zeros((rows - len(array), *array.shape[1:]))])


def log_likelihood_of(log_probs: Floats, weights: Floats) -> float:
    """The weighted sum. An impossible word is named, unless its weight is zero."""
    if np.minimum.reduce(log_probs, initial=0) == -np.inf:
        for index in np.flatnonzero((log_probs == -np.inf) & (weights > 0))[:1].tolist():
            raise impossible_word(index)
        log_probs = np.where(weights > 0, log_probs, 0)
    return float(np.add.reduce(log_probs * weights))


def impossible_word(index: int) -> ImpossibleWord:
    """The error for the training word at `index`."""
    word = "the starting model cannot produce the training word at index ", WordIndex(index)
    advice = "leave the word out, or start from a model that allows it"
    return ImpossibleWord((word, f", and EM keeps zeros at zero; {advice}"))
