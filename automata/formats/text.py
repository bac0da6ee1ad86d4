"""What the model formats share: the file, the options, and the path in front of an error."""

import codecs
import gzip
import io
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, TypeAlias

from automata.alphabet import Alphabet
from automata.errors import AutomataError, FormatError, LimitExceeded
from automata.files import FilePath
from automata.formats.fields import Document, parse_json
from automata.limits import check_limit
from automata.models.emissions.base import AnyEmission
from automata.semirings.base import AnySemiring
from automata.storage.base import Storage
from automata.storage.dense import Dense

MAX_FILE_BYTES = 2**33

_SMALL_DENSE_CELLS = 2**18

Files: TypeAlias = list[tuple[FilePath, str]]
"""The path and the text of each file to write."""


class FileOptions(NamedTuple):
    """The keyword arguments of `load` and `save`."""

    alphabet: Alphabet | None
    semiring: AnySemiring | None
    symbols: FilePath | None
    output_symbols: FilePath | None
    acceptor: bool | None
    goal: str | None
    emission: AnyEmission | None = None


class ModelFile:
    """The content of a file. JSON is parsed once, however many formats look at it.

    Attributes:
        data: Its bytes, unpacked if they were gzipped, with LF line ends and no byte-order mark.
    """

    def __init__(self, path: FilePath) -> None:
        try:
            check_limit(Path(path).stat().st_size, MAX_FILE_BYTES, "bytes in a model file")
            data = Path(path).read_bytes()
        except OSError as error:
            raise FormatError(f"cannot be read: {error.strerror or error}") from error
        data = (_unpacked(data) if data.startswith(b"\x1f\x8b") else data).removeprefix(
            codecs.BOM_UTF8
        )
        self.data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in data else data

    @cached_property
    def text(self) -> str:
        """The data as UTF-8."""
        try:
            return self.data.decode()
        except UnicodeDecodeError as error:
            line = self.data.count(b"\n", 0, error.start) + 1
            raise FormatError(
                f"line {line} is not UTF-8; save it as UTF-8 text, unpack it if it is compressed "
                "other than by gzip, or use fstprint if it is a compiled FST"
            ) from error

    @property
    def is_json(self) -> bool:
        """Whether it opens as a JSON object does."""
        return re.match(rb"\s*\{", self.data) is not None

    @cached_property
    def document(self) -> Document:
        """The text as a JSON object."""
        return parse_json(self.text)


@contextmanager
def placed(path: FilePath) -> Iterator[None]:
    """Put `path` in front of any error, which becomes a `FormatError` unless it is a limit."""
    try:
        yield
    except MemoryError as error:
        raise LimitExceeded(f"{path}: the model is too large for memory") from error
    except AutomataError as error:
        kind = LimitExceeded if isinstance(error, LimitExceeded) else FormatError
        raise kind(f"{path}: ", error) from error


def read_text(path: FilePath) -> str:
    """The text of a UTF-8 file; see `ModelFile`."""
    return ModelFile(path).text


def _unpacked(packed: bytes) -> bytes:
    whole = io.BytesIO()
    try:
        with gzip.GzipFile(fileobj=io.BytesIO(packed)) as stream:
            while whole.write(stream.read(1 << 22)):
                check_limit(whole.tell(), MAX_FILE_BYTES, "bytes in a model file")
    except (OSError, EOFError, zlib.error) as error:
        raise FormatError(f"the gzip data is damaged or cut short: {error}") from error
    return whole.getvalue()


def best_stored(sparse: Storage) -> Storage:
    """Dense matrices when they are small or well filled, otherwise the list of arcs."""
    cells = max(sparse.n_symbols, 1) * sparse.n_states**2
    if cells > max(_SMALL_DENSE_CELLS, 4 * len(sparse.arcs().weights)):
        return sparse
    return Dense(sparse.semiring, sparse.dense())
