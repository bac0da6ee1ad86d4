"""FASTA: a word a record, in upper case, with the record's id.

`X` is a residue that was not read, and so is `N` among nucleotides; in a protein `N` is asparagine.
Time is linear in the file, and one record is held at a time.
"""

import re
from collections.abc import Iterator

import numpy as np

from automata.alphabet import MISSING, Label
from automata.arrays import offsets_of
from automata.engine.corpus.words import Words
from automata.limits import MAX_WORD_LENGTH, check_limit
from automata.names import SEPARATORS, split_names
from learning.data.readers.batches import Batch, Numbering
from learning.data.readers.names import OR_PLAIN
from learning.data.readers.request import Request
from learning.data.readers.text import InputText, quoted

_NOT_SEQUENCE = re.compile(r"^[ \t]*([>;])(.*)\n", re.MULTILINE)  # a header or a comment
_NOT_RESIDUE = re.compile(f"[^-A-Za-z*.{SEPARATORS}]")
_ONLY_IN_PROTEINS = re.compile(rb"[EFIJLOPQZ*]")
_BASES, _UNINFORMATIVE = b"ACGTU", b"NX-."
_SHORT_PEPTIDE = 30  # residues; so few may well all be letters that nucleotides have
_GAP = b"\0"


def read_fasta(text: InputText, request: Request) -> Iterator[Batch]:
    """The records. `N` is a label throughout if the request's alphabet has it."""
    numbering = Numbering(lambda code: chr(code) if code else MISSING)
    keeps_n = "N" in (request.alphabet or ())
    among_proteins = None
    for records in _records(text):
        if among_proteins is None:
            n_proteins = sum(bool(_ONLY_IN_PROTEINS.search(letters)) for _, letters in records)
            among_proteins = 3 * n_proteins > 2 * len(records)
        words = [
            letters
            if keeps_n or b"N" not in letters or _is_protein(letters, among_proteins)
            else letters.replace(b"N", _GAP)
            for _, letters in records
        ]
        codes = np.frombuffer(b"".join(words).replace(b"X", _GAP), np.uint8)
        offsets = offsets_of(np.fromiter(map(len, words), np.int64))
        ids: list[Label] = [name for name, _ in records]
        yield Batch(numbering.labels, Words(numbering(codes), offsets), {"ids": ids})


def _is_protein(letters: bytes, among_proteins: bool) -> bool:
    """Most letters are also IUPAC ambiguity codes, but in DNA those are rarer than the bases."""
    if _ONLY_IN_PROTEINS.search(letters) or (among_proteins and len(letters) < _SHORT_PEPTIDE):
        return True
    informative = letters.translate(None, _UNINFORMATIVE)
    return 2 * len(informative.translate(None, _BASES)) >= len(informative) > 0


def _records(text: InputText) -> Iterator[list[tuple[str, bytes]]]:
    """The ids and letters of the records that end in each block."""
    text.head()
    name, size = None, 0
    parts: list[bytes] = []
    for line, content in text:
        records, start = [], 0
        for found in [*_NOT_SEQUENCE.finditer(content), None]:
            stop = found.start() if found else len(content)
            letters = content[start:stop].encode().translate(None, SEPARATORS.encode()).upper()
            if letters and name is None:
                at = stop - len(content[start:stop].lstrip())
                cause = "a FASTA record starts with a line such as >name"
                raise text.error(line + content.count("\n", 0, at), cause)
            if not letters.isalpha() and (odd := _NOT_RESIDUE.search(content, start, stop)):
                cause = f"{quoted(odd[0])} is no part of a FASTA sequence"
                raise text.error(line + content.count("\n", 0, odd.start()), cause, OR_PLAIN)
            parts.append(letters)
            check_limit(size := size + len(letters), MAX_WORD_LENGTH, "symbols in a word")
            if found and found[1] == ">":
                if name is not None:
                    records.append((name, b"".join(parts)))
                name, size, parts = (split_names(found[2]) or [""])[0], 0, []
            start = found.end() if found else stop
        if records:
            yield records
    if name is not None:
        yield [(name, b"".join(parts))]
