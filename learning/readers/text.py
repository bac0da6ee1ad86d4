"""A file, a gzip file or standard input, as blocks of whole lines.

Every reader starts here, so all of them accept the same line ends and byte-order mark, and name a
fault in the same way. Only one block is held at a time.
"""

import gzip
import io
import os
import re
import reprlib
import sys
import unicodedata
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import chain
from typing import IO, NamedTuple, TypeAlias, cast

from automata.errors import FormatError, InvalidSetting
from automata.files import FilePath
from automata.limits import MAX_WORD_LENGTH, check_limit

Source: TypeAlias = FilePath | IO[str] | IO[bytes]

BLOCK = 1 << 16  # characters: the arrays made from one block stay in the processor's cache

_GZIP_MAGIC = b"\x1f\x8b"
_NOT_TEXT = re.compile("[\0\ud800-\udfff]")
_SHORT = reprlib.Repr()
_SHORT.maxstring = 60


class Block(NamedTuple):
    """Whole lines, each ending in a line feed, and the number of the first."""

    line: int
    text: str

    def lines(self) -> list[str]:
        """The lines, without their ends."""
        return self.text[:-1].split("\n")


class Text:
    """Iterates once over the blocks of a stream, with accents composed (NFC)."""

    def __init__(self, name: str, stream: IO[str], block: int = BLOCK) -> None:
        self.name = name
        self.unended_line: int | None = None
        """The number of the last line, once it is reached, if it has no line end."""
        self._unread = self._blocks(stream, block)
        self._seen: list[Block] = []

    def __iter__(self) -> Iterator[Block]:
        return chain(self._seen, self._unread)

    def preview(self) -> Iterator[Block]:
        """The blocks from the start, which are kept for the iteration proper."""
        yield from self._seen
        for block in self._unread:
            self._seen.append(block)
            yield block

    def head(self) -> Block:
        """The first block that is not blank; a text without one is refused."""
        for block in self.preview():
            if not block.text.isspace():
                return block
        raise self.error(None, "it is empty")

    def lines(self) -> Iterator[tuple[int, str]]:
        """The number and text of each line that is not blank; there is at least one."""
        self.head()
        for block in self:
            yield from (pair for pair in enumerate(block.lines(), block.line) if pair[1].strip())

    def error(self, line: int | None, cause: str) -> FormatError:
        """The refusal of a line, or of the whole text."""
        return FormatError(f"{self.name}{'' if line is None else f', line {line}'}: {cause}")

    def _blocks(self, stream: IO[str], size: int) -> Iterator[Block]:
        line = 1
        while text := self._read(stream, size):
            if "\0" in text or not text.isascii():
                text = self._composed(text, line)
            if "\r" in text:
                text = text.replace("\r\n", "\n").replace("\r", "\n")
            if not text.endswith("\n"):
                self.unended_line = line + text.count("\n")
                text += "\n"
            yield Block(line, text)
            line += text.count("\n")

    def _read(self, stream: IO[str], size: int) -> str:
        try:
            start, rest = stream.read(size), stream.readline(MAX_WORD_LENGTH + 1)
        except (OSError, EOFError, zlib.error, ValueError) as error:
            raise FormatError(f"cannot read {self.name}: {error}") from error
        check_limit(len(rest), MAX_WORD_LENGTH, f"characters on a line of {self.name}")
        return start + rest

    def _composed(self, text: str, line: int) -> str:
        if found := _NOT_TEXT.search(text):
            raise self.error(
                line + text.count("\n", 0, found.start()),
                f"the byte {ord(found[0]) & 0xFF:#04x} is not text; save the file as UTF-8 text "
                '(a spreadsheet as CSV), or name its encoding, as in encoding="cp1252" or '
                'encoding="utf-16"',
            )
        # Joined files have byte-order marks in the middle too.
        return unicodedata.normalize("NFC", text.replace("\ufeff", ""))


def quoted(value: object) -> str:
    """A user's value as it appears in a message: short, and on one line."""
    return _SHORT.repr(value)


@contextmanager
def opened(source: Source, encoding: str = "utf-8", block: int = BLOCK) -> Iterator[Text]:
    """The text of a path, of an open file, or of standard input for "-"."""
    if not isinstance(encoding, str):
        raise InvalidSetting(f'encoding must be a name such as "utf-8", not {quoted(encoding)}')
    with ExitStack() as stack:
        name, stream = _stream(source, stack)
        if not isinstance(_nothing_from(stream, name), str):
            stream = _decoded(cast(IO[bytes], stream), encoding, stack)
        yield Text(name, cast(IO[str], stream), block)


def _stream(source: Source, stack: ExitStack) -> tuple[str, IO[str] | IO[bytes]]:
    if not isinstance(source, str | os.PathLike):
        if not hasattr(source, "readline"):
            raise InvalidSetting(
                f"expected a path or an open file, not {type(source).__name__}; "
                "Sample takes words that are already in memory"
            )
        return str(getattr(source, "name", "the stream")), source
    if source == "-":
        if sys.stdin is None:
            raise FormatError("cannot read standard input: it is closed")
        return "standard input", getattr(sys.stdin, "buffer", sys.stdin)
    try:
        return os.fspath(source), stack.enter_context(open(source, "rb"))
    except (OSError, ValueError) as error:
        raise FormatError(f"cannot read {source}: {getattr(error, 'strerror', error)}") from error


def _nothing_from(stream: IO[str] | IO[bytes], name: str) -> str | bytes:
    """An empty read, which shows whether the stream can be read, and whether it gives text."""
    try:
        return stream.read(0)
    except io.UnsupportedOperation as error:
        raise FormatError(f"cannot read {name}: it is not open for reading") from error
    except (OSError, ValueError) as error:
        raise FormatError(f"cannot read {name}: {error}") from error


def _decoded(stream: IO[bytes], encoding: str, stack: ExitStack) -> IO[str]:
    if not isinstance(stream, io.BufferedReader):
        stream = io.BufferedReader(cast(io.RawIOBase, stream))
        stack.callback(stream.detach)
    if stream.peek(2)[:2] == _GZIP_MAGIC:
        stream = cast(IO[bytes], stack.enter_context(gzip.GzipFile(fileobj=stream, mode="rb")))
    try:
        decoded = io.TextIOWrapper(stream, encoding, "surrogateescape")
    except (LookupError, ValueError) as error:
        raise InvalidSetting(f"there is no text encoding called {encoding!r}") from error
    stack.callback(decoded.detach)  # a caller's stream stays open
    return decoded
