"""Choose the reader for a source, and start it.

A format that is named always wins. Otherwise the file's first bytes decide, and then its lines.
A reader, and any library that it needs, is imported only when it is used.
"""

import os
import pkgutil
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import NamedTuple, Protocol, TypeAlias, cast

from automata.errors import Argument, FormatError, InvalidSetting
from learning.data.readers.batches import Batch
from learning.data.readers.columns import find_roles
from learning.data.readers.detect import detect
from learning.data.readers.names import FORMATS
from learning.data.readers.request import Request
from learning.data.readers.signatures import is_workbook, recognised
from learning.data.readers.sources import Input, Source, opened
from learning.data.readers.tables import IN_MEMORY, Table, TableRows
from learning.data.readers.text import BLOCK, InputText


class _HasColumns(Protocol):
    @property
    def columns(self) -> object: ...


Frame: TypeAlias = _HasColumns | Mapping[str, object]
"""A pandas, Polars or Arrow table, or a mapping of columns."""


class Origin(NamedTuple):
    """Where words came from, and the file's format; a table in memory has none."""

    name: str
    format: str | None


Reader: TypeAlias = Callable[[InputText, Request], Table | Iterable[Batch]]
"""Reads one format, giving words or a table of cells. A binary format reads `text.data`."""
_Started: TypeAlias = tuple[Origin, Iterable[Batch]]


@contextmanager
def reading(source: Source | Frame, request: Request, block: int = BLOCK) -> Iterator[_Started]:
    """The words of `source`, in batches of about `block` characters where the format allows."""
    is_file = isinstance(source, str | os.PathLike) or hasattr(type(source), "readline")
    if not is_file and (batch := _from_memory(source, request)) is not None:
        yield Origin(IN_MEMORY, None), [batch]
        return
    with opened(cast(Source, source)) as data:
        yield _from_file(data, request, block)


@contextmanager
def reading_table(source: Source, request: Request) -> Iterator[tuple[Origin, Table]]:
    """The cells of a file that must hold a table."""
    with opened(source) as data:
        format, found = _started(data, request, BLOCK)
        if not isinstance(found, Table):
            raise FormatError(f'{data.name} is read as "{format}", which is no table of events')
        yield Origin(found.name, format), found


def _from_memory(source: object, request: Request) -> Batch | None:
    from learning.data.readers.frames import frame_table, list_words

    words = list_words(source)
    # Asking a lazy frame for its columns would do work, so its class is asked.
    if words is None and not isinstance(source, Mapping) and not hasattr(type(source), "columns"):
        return None
    if request.format is not None or request.sheet is not None:
        options = Argument("format"), " and ", Argument("sheet")
        raise InvalidSetting(options, " apply to files, not to a table in memory")
    if words is None:
        return _words(frame_table(source), request)
    request.refuse("an array of lists")
    return words


def _started(data: Input, request: Request, block: int) -> tuple[str, Table | Iterable[Batch]]:
    format = request.format or recognised(data, request)
    if request.sheet is not None and not (
        format == "excel" or (format == "rows" and is_workbook(data))
    ):
        cause = f" applies to workbooks, and {data.name} is not read as one"
        raise InvalidSetting(Argument("sheet"), cause)
    text = InputText(data, request.encoding, block)
    format = format or detect(text, request)
    read = cast(Reader, pkgutil.resolve_name(f"{__package__}.{FORMATS[format].reader}"))
    return format, read(text, request)


def _from_file(data: Input, request: Request, block: int) -> _Started:
    format, found = _started(data, request, block)
    if isinstance(found, Table):
        return Origin(found.name, format), [_words(found, request)]
    if not FORMATS[format].tabular:
        request.refuse(f'the format "{format}"')
    return Origin(data.name, format), found


def _words(table: Table, request: Request) -> Batch:
    from learning.data.readers.events import read_events
    from learning.data.readers.wide import read_wide

    roles = find_roles(table.name, table.names, request, table.hint)
    rows = TableRows(table, roles)
    if roles.columns:
        return read_wide(rows, roles, request.missing)
    return read_events(rows, roles, request)
