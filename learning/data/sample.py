"""Words to learn from, encoded once."""

from collections.abc import Iterable, Sequence
from copy import copy
from itertools import compress
from types import EllipsisType
from typing import Self, TypeAlias, cast, overload

import numpy as np
from numpy.typing import ArrayLike

from automata.alphabet import GAP, MISSING, UNKNOWN, Alphabet, Label, Word, is_null
from automata.arrays import Flags, Floats, Indices, frozen
from automata.engine.corpus.encoding import (
    Corpus,
    encode,
    encode_scanned,
    iterate_words,
    recode,
    scan,
)
from automata.engine.corpus.words import Words
from automata.errors import InvalidSample, InvalidSetting, WordIndex
from automata.settings import check_integer
from learning.data.states import KnownStates, checked_states

_Several: TypeAlias = slice | list[int] | Indices | Flags | tuple[Indices, EllipsisType]


class Sample(Corpus):
    """A list of words, with what a learner needs to know about them. Iterates as tuples.

    Args:
        words: Any iterable of words. A word is a sequence of hashable labels, so a string is a
            word of characters; each row of a two-dimensional array is a word.
        weights: How many times each word counts. Not negative; one each by default.
        alphabet: The labels, including any that do not occur. By default those that occur, sorted.
        ids: A name for each word, such as its case id.
        finished: False for a word that has not ended yet; one flag for all, or one for each.
        min_count: Labels that occur less often than this become `UNKNOWN`.
        classes: A class for each word, for classifiers.
        missing: Values that stand for a symbol that was not seen. They become `MISSING`.
        states: For each word, None or the name of the state that emits each symbol, with None
            where that is not known. `EM` learns from them.

    When `words` is itself a `Sample`, what is not given is taken from it.
    """

    weights: Floats
    ids: Sequence[Label] | None
    classes: Sequence[Label] | None
    states: KnownStates | None = None

    def __init__(
        self,
        words: Iterable[Word],
        weights: ArrayLike | None = None,
        *,
        alphabet: Iterable[Label] | None = None,
        ids: Iterable[Label] | None = None,
        finished: ArrayLike | None = None,
        min_count: int = 1,
        classes: Iterable[Label] | None = None,
        missing: Iterable[Label] = (),
        states: Iterable[Word | None] | None = None,
    ) -> None:
        check_integer("min_count", min_count, minimum=1)
        if isinstance(words, Sample):
            weights = words.weights if weights is None else weights
            ids = words.ids if ids is None else ids
            finished = words.finished if finished is None else finished
            classes = words.classes if classes is None else classes
            states = words.states if states is None else states
        elif states is not None and not isinstance(words, Corpus):
            words = map(_rows_as_labels, iterate_words(words))
        labels, encoded = _encode(words, alphabet, missing)
        size = len(encoded)
        self.weights = frozen(checked_weights(weights, size))
        self.ids = _one_each(ids, size, "ids")
        self.classes = _one_each(classes, size, "classes")
        self.states = None if states is None else checked_states(states, encoded.lengths)
        if min_count > 1:
            common = _count_symbols(encoded, self.weights, len(labels)) >= min_count
            kept = Alphabet(compress(labels, common)).union([UNKNOWN])
            names = [own if keep else UNKNOWN for own, keep in zip(labels, common, strict=True)]
            labels, encoded = kept, recode(encoded, names, kept)[0]
        super().__init__(labels, encoded, frozen(_checked_flags(finished, size)))

    @classmethod
    def from_encoded(
        cls,
        alphabet: Iterable[Label],
        encoded: Words,
        weights: ArrayLike | None = None,
        *,
        ids: Iterable[Label] | None = None,
        finished: ArrayLike | None = None,
        classes: Iterable[Label] | None = None,
        states: Iterable[Word | None] | None = None,
    ) -> Self:
        """A sample of words that are already indices into `alphabet`, or `GAP`."""
        labels, symbols = Alphabet(alphabet), encoded.symbols
        # Kernels index by symbol without a check of their own.
        if len(symbols) and not GAP <= symbols.min() <= symbols.max() < len(labels):
            raise InvalidSample(f"a symbol lies outside the alphabet of {len(labels)} labels")
        corpus = Corpus(labels, encoded, np.ones(len(encoded), np.bool_))
        return cls(corpus, weights, ids=ids, finished=finished, classes=classes, states=states)

    @property
    def total_weight(self) -> float:
        """The number of words, counting each by its weight."""
        return float(self.weights.sum())

    def symbol_counts(self) -> Floats:
        """The weighted number of times that each label occurs, in alphabet order."""
        return _count_symbols(self.encoded, self.weights, len(self.alphabet))

    def take(self, indices: Indices | Sequence[int], weights: ArrayLike | None = None) -> "Sample":
        """The words at `indices`, over the same alphabet, with their own weights or `weights`."""
        chosen = np.asarray(indices, np.int64)
        kept_weights = self.weights[chosen]  # also refuses an index out of range
        chosen = np.where(chosen < 0, chosen + len(self), chosen)
        ids, classes = (
            None if names is None else [names[index] for index in chosen.tolist()]
            for names in (self.ids, self.classes)
        )
        return Sample.from_encoded(
            self.alphabet,
            self.encoded.take(chosen),
            kept_weights if weights is None else weights,
            ids=ids,
            finished=self.finished[chosen],
            classes=classes,
            states=None if self.states is None else self.states.take(chosen),
        )

    def without_states(self) -> "Sample":
        """The same words, with no state known."""
        bare = copy(self)
        bare.states = None
        return bare

    @property
    def shape(self) -> tuple[int]:
        """With array indexing, this lets scikit-learn split a sample without losing its weights."""
        return (len(self),)

    @overload
    def __getitem__(self, index: int) -> tuple[Label, ...]: ...
    @overload
    def __getitem__(self, index: _Several) -> "Sample": ...
    def __getitem__(self, index: int | _Several) -> "tuple[Label, ...] | Sample":
        """One word; or, for a slice, a list of indices or a mask, a sample."""
        if not isinstance(index, int | np.integer):
            return self.take(np.arange(len(self))[index])
        symbols = self.encoded[range(len(self))[index]]
        return tuple(MISSING if own == GAP else self.alphabet[own] for own in symbols.tolist())

    def __repr__(self) -> str:
        sizes = {
            "word": len(self),
            "symbol": len(self.encoded.symbols),
            "label": len(self.alphabet),
        }
        counts = (f"{size:,} {noun}{'s' * (size != 1)}" for noun, size in sizes.items())
        return f"<Sample: {', '.join(counts)}>"


def as_sample(words: Iterable[Word]) -> Sample:
    """`words` itself if it is a `Sample`, otherwise a new one."""
    return words if isinstance(words, Sample) else Sample(words)


def known_states(words: object) -> KnownStates | None:
    """The states of a `Sample` in which any is known."""
    states = words.states if isinstance(words, Sample) else None
    return states if states is not None and states.n_known else None


def refuse_states(words: object, who: str = "this learner") -> None:
    """Refuse a sample with known states, which must never be dropped in silence."""
    if known_states(words) is not None:
        raise InvalidSample(
            f"the sample has known states, which {who} cannot use; fit it with EM in one "
            "process, or leave them out with sample.without_states()"
        )


def training_sample(words: Iterable[Word], *, gaps: bool = False, states: bool = False) -> Sample:
    """What a learner's `fit` starts with: a sample that holds something to learn from.

    Words with `MISSING` are refused, unless the learner says that it sums `gaps` out. So are
    known states, unless it says that it uses `states`.
    """
    sample = as_sample(words)
    if not states:
        refuse_states(sample)
    if not gaps:
        sample.encoded.check_complete(
            "this learner cannot use gaps; learn, EM, OnlineEM and Langevin can"
        )
    if sample.encoded.has_gaps and not sample.alphabet:
        raise InvalidSample("there is nothing to learn from: every symbol is MISSING")
    if not sample.total_weight > 0:
        reason = "every word has weight zero" if len(sample) else "the sample holds no words"
        raise InvalidSample(f"there is nothing to learn from: {reason}")
    return sample


def _rows_as_labels(word: Word) -> Word:
    """An array with a row for each step, as `HMMOf` takes it, with `MISSING` for NaN."""
    if hasattr(word, "columns"):
        raise InvalidSample("a sample holds no data frames: pass each word as frame.to_numpy()")
    if isinstance(word, list) and word and isinstance(word[0], list | np.ndarray):
        word = cast(Word, np.array(word, object))
    if not isinstance(cells := word, np.ndarray) or cells.ndim not in (1, 2):
        return word
    steps = cells.astype(object)
    if cells.dtype.kind in "fO":
        blank = np.isnan(cells) if cells.dtype.kind == "f" else np.vectorize(is_null, "?")(cells)
        steps[blank] = MISSING
    if steps.ndim == 2 and steps.shape[1] > 1:
        return list(map(tuple, steps.tolist()))
    return cast(Word, steps.ravel().tolist())


def _encode(
    words: Iterable[Word], alphabet: Iterable[Label] | None, missing: Iterable[Label]
) -> tuple[Alphabet, Words]:
    if isinstance(missing, str) or not isinstance(missing, Iterable):
        raise InvalidSetting(f"missing is a list of values, such as [{missing!r}]")
    absent = {_spelling(value) for value in missing}
    if absent or not isinstance(words, Corpus):
        kept = isinstance(words, Corpus)
        labels, own = (words.alphabet, words.encoded) if isinstance(words, Corpus) else scan(words)
        if absent:
            labels = [MISSING if _spelling(label) in absent else label for label in labels]
        known = Alphabet(alphabet) if alphabet is not None else _observed(labels, in_order=kept)
        return known, encode_scanned(labels, own, known).words
    if alphabet is None:
        return words.alphabet, words.encoded
    declared = Alphabet(alphabet)
    return declared, encode(words, declared).words


def _observed(labels: Sequence[Label], *, in_order: bool) -> Alphabet:
    for label in labels:
        # No two NaNs are equal, so each such tuple would be a label of its own.
        if isinstance(label, tuple) and any(own is not None and is_null(own) for own in label):
            raise InvalidSample(
                f"a part of the label {label!r} has no value: give it one, or write MISSING"
            )
    if in_order:
        return Alphabet(label for label in labels if label is not MISSING)
    return Alphabet.sorted(own for own in labels if own is not MISSING and not is_null(own))


def _spelling(value: Label) -> Label:
    """NaN does not equal itself, and each kind of table has its own null: all count as one."""
    return None if is_null(value) else value


def _count_symbols(words: Words, weights: Floats, n_symbols: int) -> Floats:
    each = None if (weights == 1).all() else np.repeat(weights, words.lengths)
    if words.has_gaps:
        return np.bincount(words.shifted.symbols, each, n_symbols + 1)[1:].astype(np.float64)
    return np.bincount(words.symbols, each, n_symbols).astype(np.float64)


def checked_weights(weights: ArrayLike | None, size: int, name: str = "weights") -> Floats:
    """A finite number, not negative, for each of `size` words; errors call them `name`."""
    if weights is None:
        return np.ones(size)
    try:
        checked = np.array(weights, np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        raise InvalidSample(f"{name} must be a list of numbers: {error}") from error
    if checked.shape != (size,):
        raise InvalidSample(f"there are {size} words, but {name} has shape {checked.shape}")
    for index in np.flatnonzero(~(np.isfinite(checked) & (checked >= 0)))[:1]:
        raise InvalidSample(
            "the word at index ",
            WordIndex(index),
            f" has weight {checked[index]}, but {name} must be finite and not negative",
        )
    with np.errstate(over="ignore"):
        if np.isinf(checked.sum()):
            raise InvalidSample(f"the numbers in {name} add up to more than a float can hold")
    return checked


def _checked_flags(finished: ArrayLike | None, size: int) -> Flags:
    flags = np.asarray(True if finished is None else finished)
    if flags.shape not in ((), (size,)):
        raise InvalidSample(f"there are {size} words, but finished has shape {flags.shape}")
    if flags.dtype != np.bool_ and not np.isin(flags, (0, 1)).all():
        raise InvalidSample("finished must hold only True and False")
    return np.full(size, flags, np.bool_)


def _one_each(names: Iterable[Label] | None, size: int, what: str) -> tuple[Label, ...] | None:
    if names is None:
        return None
    listed = tuple(names.tolist() if isinstance(names, np.ndarray) else names)
    if len(listed) != size:
        raise InvalidSample(f"there are {size} words but {len(listed)} {what}")
    return listed
