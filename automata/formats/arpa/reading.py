r"""Reading an ARPA file as a `LanguageModel`. Linear in its length, but for sorting the n-grams.

After `\data\` come the lines `ngram 2=count`, then a section `\2-grams:` for each order, and
`\end\`. An entry is `log10-probability words [log10-back-off]`.
"""

import math
import re
import reprlib

import numpy as np

from automata.alphabet import UNKNOWN, Alphabet, Label
from automata.arrays import Codes, Floats, Indices
from automata.errors import Argument, FormatError
from automata.formats.arpa.contexts import (
    BEGIN,
    END,
    NEVER,
    UNKNOWN_WORD,
    ContextTrie,
    NGrams,
    RepeatedEntry,
)
from automata.formats.text import FileOptions, ModelFile
from automata.limits import MAX_LABELS, check_limit
from automata.models.language_model import LanguageModel
from automata.models.ma import AnyModel

MAX_NGRAMS = 100_000_000
MAX_NGRAM_ORDER = 100

_OPENING = re.compile(rb"^[ \t]*\\data\\[ \t]*$", re.M)
_IRSTLM = re.compile(rb"\A\s*([iq]ARPA)\b")
_COUNT = re.compile(rb"\s*ngram[ \t]+([0-9]{1,9})[ \t]*=[ \t]*([0-9]{1,18})[ \t]*$", re.M)
_LINE = re.compile(rb"\s*([^\n]*)")
_LONGEST_PREAMBLE = 1 << 16
_WORTH_COMPILING = 1 << 17  # bytes
_ROUNDING = 1e-4  # some toolkits write the log of a certain word as slightly more than zero


def recognises(file: ModelFile) -> bool:
    r"""A line `\data\` comes first, or after some comments."""
    return _OPENING.search(file.data, 0, _LONGEST_PREAMBLE) is not None


def read(file: ModelFile, options: FileOptions) -> AnyModel:
    """The labels are the unigrams' words in the file's order, or those of `alphabet`."""
    if not (opening := _OPENING.search(file.data)):
        content = (
            "lacks the line \\data\\, which opens an ARPA file" if file.text.strip() else "is empty"
        )
        raise FormatError(f"the file {content}")
    if variant := _IRSTLM.search(file.data, 0, opening.start()):
        raise FormatError(
            f"this is IRSTLM's {variant[1].decode()} format, whose numbers mean something else "
            "than ARPA's; convert it with IRSTLM's compile-lm --text=yes"
        )
    reader = _ArpaReader(file.data if file.data.endswith(b"\n") else file.data + b"\n")
    reader.read(opening.end())
    parts = reader.trie(options.alphabet).automaton()
    if options.alphabet is not None:
        parts = parts.widened(options.alphabet.union(parts.alphabet))
    return LanguageModel.from_operators(*parts)


class _ArpaReader:
    def __init__(self, data: bytes) -> None:
        self._data = data
        self._names: list[str] = []
        self._sections: list[tuple[Codes, Floats, Indices]] = []  # as `scan_section` fills them

    def read(self, place: int) -> None:
        """Scan all that follows the opening line, which ends at `place`."""
        from automata.formats.arpa import scanning

        counts, place = self._counts(place)
        slots = np.full(4 << counts[0].bit_length(), -1, np.int32)
        vocabulary = scanning.Vocabulary(slots, np.zeros((counts[0], 2), np.int64))
        text, scan = np.frombuffer(self._data, np.uint8), scanning.scan_section
        if len(text) < _WORTH_COMPILING:
            scan = getattr(scan, "py_func", scan)
        for order, count in enumerate(counts, 1):
            line = self._line(place)
            if not count and line[1].startswith(b"\\end"):
                break
            place = self._after(f"\\{order}-grams:", place)
            room = min(count, len(text) // (2 * order))
            section = (
                np.empty((order, room), np.int32),
                np.empty((2, room)),
                np.empty(room, np.int64),
            )
            status, place, found = scan(text, place, vocabulary, *section)
            field = reprlib.repr(self._shown(place).replace("\t", " ").partition(" ")[0])
            layout = f"an entry here is a log probability, {order} word{'s' * (order > 1)}"
            faults = {
                scanning.BAD_NUMBER: f"{field} is not a log probability such as -2.5",
                scanning.FEW_FIELDS: f"too few fields: {layout}, and perhaps a back-off",
                scanning.MANY_FIELDS: f"{field} is out of place: {layout}, and perhaps a back-off",
                scanning.NO_UNIGRAM: f"the word {field} is not among the 1-grams",
                scanning.REPEATED: f"the word {field} is listed twice",
                scanning.SURPLUS: f"there are more {order}-grams than the {count:,} declared",
            }
            if status != scanning.DONE:
                raise self._fault(place, faults[status])
            if found < count:
                cause = "the file is cut short" if place == len(text) else "the section ends"
                raise self._fault(place, f"{cause} after {found:,} of {count:,} {order}-grams")
            self._sections.append(section)
        self._after("\\end\\", place)
        try:
            for start, end in vocabulary.spans.tolist():
                self._names.append(self._data[start:end].decode())
        except UnicodeDecodeError:
            raise self._fault(
                start, "this word is not UTF-8; convert the file, as iconv does"
            ) from None

    def trie(self, alphabet: Alphabet | None) -> ContextTrie:
        """The trie of the entries that a sentence can meet."""
        alphabet, symbols = _labelled(self._names, alphabet)
        tables, places, end = [], [], len(alphabet)
        for words, logs, starts in self._sections:
            for entry in np.flatnonzero((logs[0] > _ROUNDING) | (logs[1] > -NEVER))[:1]:
                cause = "a probability above one" if logs[0, entry] > 0 else "too large a back-off"
                raise self._fault(
                    starts[entry], f"this entry has {cause}; they are logs to base 10"
                )
            words = symbols[words]
            weights = np.exp(logs * math.log(10))
            weights[logs <= NEVER] = 0
            # Some toolkits list such as `</s> <s>`, which lie within no sentence.
            met = ~((words[1:] > end).any(axis=0) | (words[:-1] == end).any(axis=0))
            if not met.all():
                words, weights, starts = words[:, met], weights[:, met], starts[met]
            tables.append(NGrams(words, np.minimum(weights[0], 1), weights[1]))
            places.append(starts)
        self._sections.clear()
        try:
            return ContextTrie(tables, alphabet)
        except RepeatedEntry as error:
            order, entry = error.args
            raise self._fault(places[order - 1][entry], "this n-gram is listed twice") from None

    def _counts(self, place: int) -> tuple[list[int], int]:
        counts: list[int] = []
        while (line := _COUNT.match(self._data, place)) and int(line[1]) == len(counts) + 1:
            counts.append(int(line[2]))
            place = line.end()
            check_limit(len(counts), MAX_NGRAM_ORDER, "as an order")
        if line or not counts:
            raise self._unexpected(f"ngram {len(counts) + 1}=count", place)
        check_limit(counts[0] - 2, MAX_LABELS, "words")
        check_limit(sum(counts), MAX_NGRAMS, "n-grams")
        return counts, place

    def _line(self, place: int) -> re.Match[bytes]:
        """What follows `place` on its line, or the next line that is not blank."""
        line = _LINE.match(self._data, place)
        assert line
        return line

    def _shown(self, place: int) -> str:
        return self._line(place)[1].decode(errors="replace").strip()

    def _after(self, heading: str, place: int) -> int:
        if self._shown(place) != heading:
            raise self._unexpected(heading, place)
        return self._line(place).end()

    def _unexpected(self, expected: str, place: int) -> FormatError:
        found = (
            f"not '{text[:40]}'" if (text := self._shown(place)) else "but the file is cut short"
        )
        return self._fault(self._line(place).start(1), f"expected {expected}, {found}")

    def _fault(self, place: int, cause: str) -> FormatError:
        line = self._data.count(b"\n", 0, min(place, len(self._data) - 1)) + 1
        return FormatError(f"line {line}: {cause}")


def _labelled(names: list[str], alphabet: Alphabet | None) -> tuple[Alphabet, Codes]:
    """The labels that the words stand for, with `UNKNOWN` last, and each word's symbol."""
    if END not in names:
        raise FormatError(f"the 1-grams lack {END}, so no sentence could end")
    unknown = UNKNOWN_WORD if UNKNOWN_WORD in names else UNKNOWN_WORD.upper()  # as in KenLM
    words = [name for name in names if name not in (BEGIN, END, unknown)]
    labels = list[Label](words)
    if alphabet is not None:
        by_name = {str(label): label for label in alphabet}
        try:
            labels = [by_name[word] for word in words]
        except KeyError as error:
            raise FormatError(Argument("alphabet"), f" lacks the word {error}") from None
    if unknown in names:
        words.append(unknown)
        labels.append(UNKNOWN)
    symbols = {word: symbol for symbol, word in enumerate([*words, END, BEGIN])}
    return Alphabet(labels), np.array([symbols[name] for name in names], np.int32)
