"""The model files of the PAutomaC competition (Verwer et al., 2014): a PFA as four tables.

I is the start distribution, F the chance of stopping, S that of a symbol given no stop, and T that
of the next state given the symbol, so an arc weighs (1 - F) S T. The file gives no sizes and no
names: the labels are 0, 1, ... unless an alphabet is supplied. Linear in the number of entries.
"""

import re
import reprlib
from itertools import pairwise
from typing import NamedTuple, NoReturn

import numpy as np

from automata.arrays import Floats, Indices
from automata.errors import FormatError, InvalidModel
from automata.files import FilePath
from automata.formats.foreign import named, numbering, real_weights
from automata.formats.lines import NUMBER, Lines
from automata.formats.text import FileOptions, Files, ModelFile, best_stored
from automata.limits import MAX_STATES, check_limit
from automata.models.ma import AnyModel
from automata.models.stochastic import PFA, TOLERANCE
from automata.semirings.floats import NONNEGATIVE, NonNegative
from automata.storage.base import Arcs
from automata.storage.sparse import Sparse, matches, sorted_arcs

_SECTIONS = {
    "I": ("state",),
    "F": ("state",),
    "S": ("state", "symbol"),
    "T": ("state", "symbol", "state"),
}
_HEADING = re.compile(r"([IFST])\s*:\s*(?:\([a-z,\s]*\))?", re.I | re.A)
_ENTRY = re.compile(r"\(([^()]*)\)\s*(\S+)", re.A)


class _Section(NamedTuple):
    """One section: a row of `places` for each kind of index, and a column for each entry."""

    places: Indices
    values: Floats


def recognises(file: ModelFile) -> bool:
    """Whether the file opens as a PAutomaC model does."""
    return _HEADING.match(file.text[:200].lstrip()) is not None


def read(file: ModelFile, options: FileOptions) -> PFA[NonNegative]:
    """The model in the file. Symbol `i` stands for `alphabet[i]`, or for `i` itself."""
    lines = Lines(file.text, "(,)")
    sections = _sections(lines)
    start, stop, emit, move = tables = [_read_table(lines, sections[n], n) for n in _SECTIONS]
    states = np.concatenate([*start.places, *stop.places, emit.places[0], *move.places[::2]])
    n_states = int(states.max(initial=-1)) + 1
    n_symbols = int(np.concatenate([emit.places[1], move.places[1]]).max(initial=-1)) + 1
    check_limit(n_states, MAX_STATES, "states")
    alphabet = named(n_symbols, options.alphabet)
    for name, table in zip(_SECTIONS, tables, strict=True):
        _check_distinct(table, name, lines.numbers[sections[name]])
    initial, final = (np.bincount(t.places[0], t.values, n_states) + 0.0 for t in (start, stop))
    sources, symbols, targets = move.places
    pairs, wanted = (table.places[0] * n_symbols + table.places[1] for table in (emit, move))
    chosen = np.zeros(len(wanted))
    moves, emissions = matches(wanted, pairs)
    chosen[moves] = emit.values[emissions]
    arcs = Arcs(sources, symbols, targets, (1 - final[sources]) * chosen * move.values)
    # A number that the file skips is a state that nothing reaches; it needs some distribution.
    final[np.bincount(states, minlength=n_states) == 0] = 1
    operators = best_stored(Sparse(NONNEGATIVE, len(alphabet), n_states, arcs))
    try:
        return PFA.from_operators(alphabet, initial, operators, final)
    except InvalidModel as error:
        raise FormatError(f"{error}; is the file cut short, or are its numbers rounded?") from error


def write(model: AnyModel, path: FilePath, options: FileOptions) -> Files:
    """The text of a `PFA`, laid out as the competition's files are."""
    if not isinstance(model, PFA):
        raise FormatError(
            f"PAutomaC holds only a PFA, not this {type(model).__name__}; see renormalise"
        )
    numbers, n_symbols = numbering(model.alphabet, options.alphabet, "PAutomaC")
    sources, symbols, targets, weights = model.operators.arcs()
    initial, final, weights = (
        real_weights(model.semiring, each) for each in (model.initial, model.final, weights)
    )
    keys, pair_of = np.unique(sources * n_symbols + numbers[symbols], return_inverse=True)
    pairs, masses = np.stack(np.divmod(keys, n_symbols)), np.bincount(pair_of, weights, len(keys))
    going_on = 1 - final[pairs[0]]
    for pair in np.flatnonzero(masses > going_on * (1 + TOLERANCE))[:1]:
        raise FormatError(
            f"PAutomaC cannot hold state {pairs[0, pair]}: its arcs outweigh 1 - F once rounded"
        )
    emit = _Section(pairs, masses / going_on)
    if n_symbols and n_symbols - 1 not in pairs[1]:
        # The file states no sizes, so a zero entry keeps the last symbol in the alphabet.
        emit = _Section(np.hstack([pairs, [[0], [n_symbols - 1]]]), np.append(emit.values, 0.0))
    move = _Section(np.stack([sources, numbers[symbols], targets]), weights / masses[pair_of])
    start, stop = (_Section(np.flatnonzero(v)[None], v[v != 0]) for v in (initial, final))
    return [(path, "".join(map(_written, _SECTIONS, (start, stop, emit, move))))]


def _written(name: str, table: _Section) -> str:
    kinds = _SECTIONS[name]
    heading = f"{name}: ({','.join(kinds)}){' ' if len(kinds) > 1 else ''}\r\n"
    entry = f"\t({','.join(['%d'] * len(kinds))}) %r\r\n"
    rows = zip(*table.places.tolist(), table.values.tolist(), strict=True)
    return heading + "".join(entry % row for row in rows)


def _sections(lines: Lines) -> dict[str, Indices]:
    """The lines under each heading."""
    opens = lines.fields[lines.firsts] == "("
    opens[:1] = False
    bounds = np.append(np.flatnonzero(~opens), len(opens)).tolist()
    sections: dict[str, Indices] = {}
    name = ""
    for row, end in pairwise(bounds):
        if not (heading := _HEADING.fullmatch(lines.text(row))):
            _refuse(lines, row, name)
        name = heading[1].upper()
        if name in sections:
            raise FormatError(f"line {lines.numbers[row]}: a second section {name}")
        sections[name] = np.arange(row + 1, end)
    for name in _SECTIONS:
        if name not in sections:
            raise FormatError(f"section {name} is missing; the file is empty or cut short")
    return sections


def _read_table(lines: Lines, rows: Indices, name: str) -> _Section:
    kinds, firsts = _SECTIONS[name], lines.firsts[rows]
    # Brackets and commas are the fields at even places.
    fits = lines.sizes[rows] == 2 * len(kinds) + 2
    for place, mark in enumerate("," * (len(kinds) - 1) + ")", 1):
        fits &= lines.fields[firsts + 2 * place * fits] == mark
    for row in rows[~fits][:1].tolist():
        _refuse(lines, row, name)
    places = [lines.indices(firsts + 2 * at + 1, kind) for at, kind in enumerate(kinds)]
    values = lines.floats(firsts + 2 * len(kinds) + 1)
    for at in np.flatnonzero((values < 0) | (values > 1 + TOLERANCE))[:1]:
        raise FormatError(f"line {lines.numbers[rows[at]]}: {values[at]} is not a probability")
    return _Section(np.stack(places), values)


def _refuse(lines: Lines, row: int, name: str) -> NoReturn:
    """Say what is wrong with a line of section `name`, or before any section."""
    text, number = lines.text(row), int(lines.numbers[row])
    entry = _ENTRY.fullmatch(text)
    if name and entry and len(entry[1].split(",")) != len(kinds := _SECTIONS[name]):
        raise FormatError(f"line {number}: an entry of {name} is indexed ({','.join(kinds)})")
    if name and entry and not NUMBER.fullmatch(entry[2]):
        raise FormatError(f"line {number}: {reprlib.repr(entry[2])} is not a number such as 0.25")
    wanted = "an entry such as '(0,1) 0.25'" if name else "the heading 'I: (state)'"
    raise FormatError(f"line {number}: expected {wanted}, not {reprlib.repr(text)}")


def _check_distinct(table: _Section, name: str, numbers: Indices) -> None:
    sources, symbols, targets = np.pad(table.places, [(0, 3 - len(table.places)), (0, 0)])
    sizes = int(symbols.max(initial=0)) + 1, int(table.places[::2].max(initial=0)) + 1
    *places, rows = sorted_arcs(Arcs(sources, symbols, targets, np.arange(len(numbers))), *sizes)
    for row in np.sort(rows[1:][~np.diff(places).any(axis=0)])[:1]:
        place = ",".join(map(str, table.places[:, row]))
        raise FormatError(f"line {numbers[row]}: section {name} lists ({place}) twice")
