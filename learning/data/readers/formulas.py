"""The cells of an xlsx sheet whose formulas were saved without their values.

Programs such as openpyxl write them so, and Calamine gives them as blanks. Costs one scan of the
sheet's XML.
"""

import posixpath
import re
import zipfile
from collections.abc import Iterator
from xml.etree import ElementTree

from learning.data.readers.sources import READ_ERRORS, Input

_PIECE = 1 << 22  # bytes
_LONGEST_CELL = 1 << 16  # bytes; Excel allows a formula 8,192 characters
_WITHOUT_VALUE = re.compile(
    rb"<(?P<ns>\w+:|)c\s(?P<attributes>[^<>]*)>\s*<(?P=ns)f\b[^<]*+(?:</(?P=ns)f>)?\s*"
    rb"(?P<empty><(?P=ns)v\s*(?:/|></(?P=ns)v)>\s*)?</(?P=ns)c>"
)
_REFERENCE = re.compile(rb"""\br=["']([A-Z]{1,3})(\d{1,7})["']""")
_IS_TEXT = re.compile(rb"""\bt=["']str["']""")


def uncomputed_cells(data: Input, sheet: str) -> Iterator[tuple[int, int, str]]:
    """Each such cell's row and column, counted from 0, and its name. It may come twice."""
    if not zipfile.is_zipfile(data.seekable_file()):
        return
    try:
        with zipfile.ZipFile(data.seekable_file()) as archive:
            if (member := _member(archive, sheet)) is None:
                return
            with archive.open(member) as stream:
                text = b""
                while piece := stream.read(_PIECE):
                    text = text[-_LONGEST_CELL:] + piece
                    yield from _cells_in(text)
    except (*READ_ERRORS, zipfile.BadZipFile, NotImplementedError, ElementTree.ParseError) as error:
        raise data.failure(error) from error


def _member(archive: zipfile.ZipFile, sheet: str) -> str | None:
    """The file that holds the sheet, if the workbook is xlsx."""
    names, indexes = archive.namelist(), ("xl/workbook.xml", "xl/_rels/workbook.xml.rels")
    if not set(indexes).issubset(names):
        return None
    book, links = (ElementTree.fromstring(archive.read(name)) for name in indexes)
    targets = {link.get("Id"): link.get("Target", "") for link in links}
    for own in book.iterfind("{*}sheets/{*}sheet"):
        for key, link in own.items():
            if own.get("name") == sheet and key.endswith("}id"):
                path = posixpath.normpath(posixpath.join("/xl", targets.get(link, "")))[1:]
                return path if path in names else None
    return None


def _cells_in(text: bytes) -> Iterator[tuple[int, int, str]]:
    for found in _WITHOUT_VALUE.finditer(text):
        gives_empty_text = found["empty"] and _IS_TEXT.search(found["attributes"])
        if not gives_empty_text and (place := _REFERENCE.search(found["attributes"])):
            column = sum((code - 64) * 26**at for at, code in enumerate(place[1][::-1]))
            yield int(place[2]) - 1, column - 1, (place[1] + place[2]).decode()
