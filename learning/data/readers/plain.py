"""One word a line: tokens between spaces, or characters.

A blank line is the empty word, except at the end of the file, where editors leave them. A line that
holds only `""` is the empty word anywhere.
"""

import re
from collections.abc import Iterator

import numpy as np

from automata.engine.corpus.words import Words
from automata.names import SEPARATORS
from learning.data.readers.batches import Batch, Interner, Numbering
from learning.data.readers.names import EMPTY_WORD, format_argument
from learning.data.readers.request import Request
from learning.data.readers.text import BLOCK, InputText, LineBlock, quoted

_BLANKS = SEPARATORS.replace("\n", "")
_EMPTY_WORD_LINE = re.compile(f"^[{_BLANKS}]*{EMPTY_WORD}[{_BLANKS}]*$", re.MULTILINE)
_SPACE = re.compile(f"[{_BLANKS}]")


def read_tokens(text: InputText, request: Request) -> Iterator[Batch]:
    """Each stretch between spaces is a label."""
    interner = Interner()
    for block in word_blocks(text):
        yield Batch(interner.values, interner.words(block.names()))


def read_characters(text: InputText, request: Request) -> Iterator[Batch]:
    """Each character is a label, but for spaces at the ends of a line.

    If the layout was guessed from lines without spaces, a space inside a word is refused.
    """
    numbering, guessed = Numbering(chr), request.format is None and request.alphabet is None
    for block in word_blocks(text):
        content = block.text
        if any(blank in content for blank in _BLANKS):
            content = "".join(line.strip(SEPARATORS) + "\n" for line in block.lines())
            if guessed and (space := _SPACE.search(content)):
                index = content.count("\n", 0, space.start())
                raise text.error(
                    block.line + index,
                    f"{quoted(block.lines()[index])} holds a space, unlike most lines; pass ",
                    (format_argument("characters"), " or ", format_argument("tokens")),
                )
        line_ends = np.flatnonzero(_code_points(content) == ord("\n"))
        offsets = np.concatenate(([0], line_ends - np.arange(len(line_ends))))
        symbols = numbering(_code_points(content.replace("\n", "")))
        yield Batch(numbering.labels, Words(symbols, offsets))


def _code_points(text: str) -> np.ndarray[tuple[int, ...], np.dtype[np.uint8 | np.uint32]]:
    if text.isascii():
        return np.frombuffer(text.encode(), np.uint8)
    return np.frombuffer(text.encode("utf-32-le"), "<u4")


def word_blocks(text: InputText) -> Iterator[LineBlock]:
    """The blocks, without the blank lines that end the file."""
    blank = 0
    for line, content in text:
        end = len(content.rstrip(SEPARATORS))
        if end:
            for left in range(blank, 0, -BLOCK):
                yield LineBlock(line - left, "\n" * min(left, BLOCK))
            blank = -1
            kept = content[:end] + "\n"
            yield LineBlock(line, _EMPTY_WORD_LINE.sub("", kept) if '"' in kept else kept)
        blank += content.count("\n", end)
