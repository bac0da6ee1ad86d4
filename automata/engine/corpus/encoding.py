"""From words as users write them to arrays of symbols, and back."""

import math
import reprlib
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence, Set
from io import IOBase
from itertools import chain, islice, pairwise
from typing import Literal, NamedTuple, TypeAlias, cast

import numpy as np

from automata.alphabet import GAP, MISSING, UNKNOWN, Alphabet, Label, Word, is_null
from automata.arrays import Codes, Flags, Indices, Weights, frozen, offsets_of, ranges
from automata.engine.corpus.words import Words
from automata.errors import InvalidSample, InvalidSetting, WordIndex
from automata.limits import MAX_LABELS, MAX_WORD_LENGTH, check_limit
from automata.names import split_names

OnUnknown: TypeAlias = Literal["raise", "zero"]

_CHUNK = 1 << 14  # words held as Python objects at one time
_WORTH_VECTORISING = 256  # symbols
_GLANCE = 4096  # symbols that often hold every label already
_OUTSIDE = -2
_NO_PLACES: Indices = np.zeros(0, np.int64)
_ONE_FINISHED: Flags = frozen(np.ones(1, np.bool_))


class Encoded(NamedTuple):
    """Words in the symbols of one alphabet."""

    words: Words
    finished: Flags
    unknown: Indices
    """Where `words.symbols` holds symbol 0, or a gap if there is none, for an unknown label."""

    @property
    def with_unknown(self) -> Indices:
        """The words that hold a label outside the alphabet."""
        return np.unique(self.words.word_of(self.unknown)) if len(self.unknown) else _NO_PLACES

    def from_unknown(self) -> Indices:
        """In each such word, the positions from the one before its first unknown label on."""
        owners, firsts = np.unique(self.words.word_of(self.unknown), return_index=True)
        places = self.unknown[firsts]
        return ranges(places + owners, self.words.offsets[owners + 1] + 1 - places)


class Corpus:
    """Words that are already encoded, so that their trie is built only once."""

    def __init__(self, alphabet: Alphabet, encoded: Words, finished: Flags) -> None:
        self.alphabet = alphabet
        self.encoded = encoded
        self.finished = finished
        self._recoded: tuple[Alphabet, Encoded] | None = None

    def __len__(self) -> int:
        return len(self.encoded)

    def __iter__(self) -> Iterator[tuple[Label, ...]]:
        return decode(self.encoded, self.alphabet)

    def in_alphabet(self, alphabet: Alphabet) -> Encoded:
        """These words in the symbols of `alphabet`. The last answer is kept."""
        if alphabet is self.alphabet or alphabet[: len(self.alphabet)] == self.alphabet:
            return Encoded(self.encoded, self.finished, _NO_PLACES)
        kept = self._recoded
        if kept is None or kept[0] != alphabet:
            words, unknown = recode(self.encoded, self.alphabet, alphabet)
            kept = self._recoded = alphabet, Encoded(words, self.finished, unknown)
        return kept[1]


def encode(words: Iterable[Word], alphabet: Alphabet, unknown: OnUnknown = "raise") -> Encoded:
    """Encode `words`; a label outside `alphabet` is refused unless `unknown` is "zero"."""
    if unknown not in ("raise", "zero"):
        raise InvalidSetting(f'unknown must be "raise" or "zero", not {unknown!r}')
    if type(words) is list and len(words) == 1 and (known := _one_known_word(words[0], alphabet)):
        return known
    if isinstance(words, Corpus):
        result = words.in_alphabet(alphabet)
        return _checked(result, words.alphabet, words.encoded, alphabet, unknown)
    return encode_scanned(*scan(words), alphabet, unknown)


def encode_complete(words: Iterable[Word], alphabet: Alphabet) -> Words:
    """The symbols of words in which every label must be known, and none `MISSING`."""
    encoded = encode(words, alphabet).words
    encoded.check_complete("here every symbol must be given")
    return encoded


def encode_scanned(
    labels: Sequence[Label], own: Words, alphabet: Alphabet, unknown: OnUnknown = "raise"
) -> Encoded:
    """`encode`, for words that are indices into `labels`."""
    recoded, places = recode(own, labels, alphabet)
    result = Encoded(recoded, np.ones(len(own), np.bool_), places)
    return _checked(result, labels, own, alphabet, unknown)


def _checked(
    result: Encoded, labels: Sequence[Label], own: Words, alphabet: Alphabet, unknown: OnUnknown
) -> Encoded:
    if len(result.unknown) and unknown == "raise":
        index = int(own.word_of(result.unknown[:1])[0])
        error = alphabet.refusal(labels[own.symbols[result.unknown[0]]], index)
        if meant := _spelt_labels(next(decode(own.stretch(index, index + 1), labels)), alphabet):
            error.add_context(
                after="; a string is read as characters, so give the word as a list of labels: "
                f"{reprlib.repr(meant)}",
            )
        raise error
    return result


def _spelt_labels(word: Sequence[Label], alphabet: Alphabet) -> list[str]:
    """The labels that `word` spells out character by character, if it does."""
    text = "".join(label for label in word if isinstance(label, str) and len(label) == 1)
    meant = [text] if text in alphabet else split_names(text)
    return meant if len(text) == len(word) and all(own in alphabet for own in meant) else []


def _one_known_word(word: object, alphabet: Alphabet) -> Encoded | None:
    """A shortcut for callers who bring one short word at a time."""
    if not isinstance(word, list | tuple | str) or len(word) >= _WORTH_VECTORISING:
        return None
    try:
        symbols = np.fromiter(map(alphabet.symbols.__getitem__, word), np.int32, len(word))
    except (KeyError, TypeError):
        return None
    known = Words(symbols, np.array((0, len(word))))
    known.has_gaps = False  # looking would add a third to the cost of scoring it
    return Encoded(known, _ONE_FINISHED, _NO_PLACES)


def recode(words: Words, labels: Sequence[Label], alphabet: Alphabet) -> tuple[Words, Indices]:
    """Renumber words over `labels` for `alphabet`; also gives the places of labels outside it."""
    table = [alphabet.symbols.get(label, _OUTSIDE) for label in labels]
    if table == list(range(len(table))):
        return words, _NO_PLACES
    if _OUTSIDE in table:
        for own in np.flatnonzero(np.array(table) == _OUTSIDE).tolist():
            if labels[own] is MISSING:
                table[own] = GAP
            elif not is_null(labels[own]):
                table[own] = alphabet.symbols.get(UNKNOWN, _OUTSIDE)
            elif len(places := np.flatnonzero(words.symbols == own)):
                raise alphabet.refusal(labels[own], int(words.word_of(places[:1])[0]))
    symbols = np.array([*table, GAP], np.int32).take(words.symbols)
    unknown = _NO_PLACES
    if _OUTSIDE in table:
        unknown = np.flatnonzero(symbols == _OUTSIDE)
        symbols[unknown] = 0 if alphabet else GAP
    return Words(symbols, words.offsets), unknown


def decode(words: Words, alphabet: Sequence[Label]) -> Iterator[tuple[Label, ...]]:
    """The words as tuples of labels."""
    labels = np.fromiter((*alphabet, MISSING), object, len(alphabet) + 1)
    for first in range(0, len(words), _CHUNK):
        offsets = words.offsets[first : first + _CHUNK + 1]
        flat = tuple(labels[words.symbols[offsets[0] : offsets[-1]]].tolist())
        yield from [flat[start:stop] for start, stop in pairwise((offsets - offsets[0]).tolist())]


class _Numbers(dict[Label, int]):
    """Numbers labels as they are met."""

    def __init__(self) -> None:
        self.labels: list[Label] = []

    def __missing__(self, label: Label) -> int:
        if type(label) not in (str, int):
            if isinstance(label, float | np.floating) and label != label and label is not math.nan:
                return self[math.nan]  # no two NaNs are equal
            if hasattr(label, "as_py"):  # an Arrow scalar
                return self.setdefault(label, self[label.as_py()])
        number = self[label] = len(self.labels)
        self.labels.append(label)
        return number


def scan(words: Iterable[Word]) -> tuple[list[Label], Words]:
    """The labels that occur in `words`, in no set order, and the words as indices into them."""
    check_layout(words)
    numbers = _Numbers()
    if type(words) is np.ndarray and words.ndim == 2 and words.dtype.kind in "iu" and words.size:
        check_limit(words.shape[1], MAX_WORD_LENGTH, "symbols in a word")
        if words.size < _WORTH_VECTORISING:
            flat = _number([words.ravel().tolist()], {list}, words.size, numbers)
        else:
            flat = _number_values(words.ravel(), int, numbers)
        return numbers.labels, Words(flat, np.arange(len(words) + 1) * words.shape[1])
    source = iterate_words(words)
    symbols: list[Codes] = [np.zeros(0, np.int32)]
    lengths: list[int] = []
    # Words that are made as they are read are numbered while they are still in the cache.
    step = _CHUNK if hasattr(words, "__len__") else _CHUNK // 8
    while chunk := list(islice(source, step)):
        kinds = set(map(type, chunk))
        if not kinds <= {list, tuple, str}:
            chunk = [_sized(word, len(lengths) + index) for index, word in enumerate(chunk)]
        sized = cast(list[Sequence[Label]], chunk)
        sizes = list(map(len, sized))
        check_limit(max(sizes), MAX_WORD_LENGTH, "symbols in a word")
        try:
            symbols.append(_number(sized, kinds, sum(sizes), numbers))
        except TypeError as error:
            raise _unhashable(sized, len(lengths)) from error
        check_limit(len(numbers.labels), MAX_LABELS, "labels")
        lengths += sizes
    return numbers.labels, Words(np.concatenate(symbols), offsets_of(np.array(lengths, np.int64)))


def check_layout(words: object) -> None:
    """Refuse an array of one column, which hmmlearn reads as one word and we would as many."""
    if isinstance(words, np.ndarray) and words.ndim == 2 and words.shape[1] == 1 < len(words):
        raise InvalidSample(
            f"an array of shape {words.shape} is ambiguous: for one word, as in hmmlearn, pass [X] "
            "or read_sample(X, lengths=...); for words of one symbol each, pass X.tolist()"
        )


def iterate_words(words: Iterable[Word]) -> Iterator[Word]:
    """An iterator over a collection of words; what only looks like one is refused."""
    if isinstance(words, str | bytes):
        raise InvalidSample(
            "expected a collection of words, but got one string, which would be read as many "
            "one-letter words; put it in a list, or use read_sample if it names a file"
        )
    if isinstance(words, Mapping):
        raise InvalidSample(
            "expected a collection of words, but got a mapping; "
            "for counts use Sample(counts.keys(), weights=list(counts.values()))"
        )
    if hasattr(words, "columns") or isinstance(words, IOBase) or not isinstance(words, Iterable):
        raise InvalidSample(
            f"expected a collection of words, not {type(words).__name__}; "
            "read_sample reads files and tables"
        )
    return iter(words.to_pylist() if hasattr(words, "to_pylist") else words)


def as_word(word: Word) -> tuple[Label, ...]:
    """One word as a tuple; what is no sequence of labels is refused."""
    sized = _sized(word, 0)
    return tuple(sized.tolist() if isinstance(sized, np.ndarray) else sized)


def _sized(word: object, index: int) -> Word:
    if isinstance(word, list | tuple | str | range):
        return word
    if isinstance(word, np.ndarray):
        if word.ndim == 1:
            return word
        if word.ndim == 2 and word.shape[1] == 1:
            return word[:, 0]
    elif isinstance(word, Corpus):  # it would pass for one word, whose labels are its words
        raise InvalidSample(
            "expected words, not a series of samples, which only OnlineEM takes; "
            "read_sample reads a whole file as one sample"
        )
    elif hasattr(word, "to_pylist"):  # an Arrow array
        return tuple(word.to_pylist())
    elif hasattr(word, "as_py"):
        return _sized(word.as_py(), index)
    elif isinstance(word, Iterable) and not isinstance(word, Set | Mapping):
        return tuple(word)
    raise InvalidSample(
        "the word at index ",
        WordIndex(index),
        " is not a sequence of labels: it is of type "
        f"{type(word).__name__}; a single word goes in a list of its own",
    )


def _number(words: list[Sequence[Label]], kinds: set[type], total: int, numbers: _Numbers) -> Codes:
    """The number of each label of `words`; new labels are added to `numbers`."""
    if kinds == {str} and total >= _WORTH_VECTORISING:
        text = "".join(cast(list[str], words)).encode("utf-32-le", "surrogatepass")
        return _number_values(np.frombuffer(text, np.uint32), chr, numbers)
    if kinds == {np.ndarray}:
        arrays = [word for word in cast(list[Weights], words) if len(word)]
        if total >= _WORTH_VECTORISING and {word.dtype.kind for word in arrays} in ({"i"}, {"u"}):
            return _number_values(np.concatenate(arrays), int, numbers)
        words = [word.tolist() for word in arrays]
    return np.fromiter(map(numbers.__getitem__, chain.from_iterable(words)), np.int32, total)


def _number_values(values: Weights, label_of: Callable[[int], Label], numbers: _Numbers) -> Codes:
    """`_number` for an array of integers, by counting instead of sorting when they are small."""
    highest = int(values.max())
    if highest > 4 * len(values) + 256 or values.min() < 0:
        distinct, values = np.unique(values, return_inverse=True)
        places = np.arange(len(distinct))
    else:
        present = np.zeros(highest + 1, np.bool_)
        present[values[:_GLANCE]] = True
        if len(values) > _GLANCE and not present.all():
            present[values] = True
        distinct = places = present.nonzero()[0]
    check_limit(len(distinct), MAX_LABELS, "labels")
    table = np.zeros(places[-1] + 1, np.int32)
    table[places] = [numbers[label_of(value)] for value in distinct.tolist()]
    return values.astype(np.int32) if np.array_equal(table[places], places) else table[values]


def _unhashable(words: list[Sequence[Label]], first: int) -> InvalidSample:
    for index, word in enumerate(words, first):
        for label in word:
            if not isinstance(label, Hashable):
                return InvalidSample(
                    "the word at index ",
                    WordIndex(index),
                    f" holds {label!r}, but a label must be hashable",
                )
    return InvalidSample(
        "a word from index ", WordIndex(first), " on holds a label that is not hashable"
    )
