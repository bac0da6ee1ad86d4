"""Reading the text form of a weighted acceptor or transducer, as OpenFst, HFST and foma print it.

An acceptor's arc is `source target label [cost]`, a transducer's `source target input output
[cost]`, and a final state `state [cost]`, where a cost is -ln of a weight. The first state named is
the start. The file does not say whether the costs of two paths combine by their minimum or as
probabilities, so the caller must, whenever that could matter. Linear in the number of lines, apart
from sorting and the removal of epsilon arcs.
"""

import math
import re
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from automata.alphabet import Alphabet
from automata.arrays import Floats, Indices, Weights
from automata.errors import Argument, Divergent, FormatError
from automata.formats.lines import INDEX, NUMBER, Lines
from automata.formats.openfst.bare_labels import read_bare
from automata.formats.openfst.symbol_tables import EPSILON, SymbolTable, read_table
from automata.formats.text import FileOptions, ModelFile, best_stored, placed, read_text
from automata.limits import MAX_STATES, check_limit
from automata.models.building import without_epsilon
from automata.models.ma import MA, AnyModel
from automata.semirings.base import AnySemiring
from automata.semirings.floats import NONNEGATIVE, TROPICAL
from automata.storage.base import Arcs
from automata.storage.sparse import grouped

# foma writes a blank as itself, and this arc would pass for a final state and its cost.
_BLANK_ARC = re.compile(r"^([0-9]+\t[0-9]+\t) \t $", re.M)
_IF_TRANSDUCER = "; for a transducer, pass ", Argument("acceptor", "False")


class _Listing(NamedTuple):
    """A file as written, with its own state numbers. Epsilon is the symbol `len(alphabet)`."""

    alphabet: Alphabet
    start: Indices
    arcs: Arcs
    stops: Indices
    stop_costs: Floats


def read(file: ModelFile, options: FileOptions) -> AnyModel:
    """The automaton in the file, without its epsilon arcs. States keep the order of their numbers.

    If `acceptor` is False, its labels are pairs (input, output), with None for epsilon on one side.
    """
    semiring, tables = options.semiring, []
    for path in (own for own in (options.symbols, options.output_symbols) if own is not None):
        with placed(path):
            tables.append(read_table(read_text(path)))
    text = file.text
    lines = Lines(_BLANK_ARC.sub(r"\1@_SPACE_@\t@_SPACE_@", text) if " \t " in text else text)
    alphabet, start, arcs, stops, stop_costs = _read_lines(lines, tables, options)
    columns = arcs.sources, arcs.targets, stops, start
    named = np.concatenate(columns)
    states, places = grouped(named, int(named.max(initial=0)) + 1)
    sources, targets, stops, first = np.split(places, np.cumsum(list(map(len, columns[:-1]))))
    check_limit(len(states), MAX_STATES, "states")
    arcs = arcs._replace(sources=sources, targets=targets)
    if (arcs.weights == math.inf).any():
        arcs = arcs.take(arcs.weights != math.inf)
    stops, latest = np.unique(stops[::-1], return_index=True)  # a state's last final line wins
    stop_costs = stop_costs[::-1][latest]
    if semiring is None:
        _check_deterministic(alphabet, len(states), first, arcs, stops[stop_costs != math.inf])
        semiring = TROPICAL
    initial, final = semiring.zeros(len(states)), semiring.zeros(len(states))
    initial[first] = semiring.one
    final[stops] = _weights(semiring, stop_costs)
    arcs = arcs._replace(weights=_weights(semiring, arcs.weights))
    if _only_starts(first, arcs, len(alphabet)) and not semiring.nonzero(final[first]).any():
        initial, arcs, final = _without_start(semiring, int(first[0]), arcs, final)
        states = np.delete(states, first)
    parts = without_epsilon(semiring, alphabet, initial, arcs, final)
    model: AnyModel = MA.from_operators(*parts._replace(operators=best_stored(parts.operators)))
    return model.with_states(states.tolist()) if states.max(initial=-1) >= len(states) else model


def _read_lines(lines: Lines, tables: list[SymbolTable], options: FileOptions) -> _Listing:
    arcs, stops = np.flatnonzero(lines.sizes > 2), np.flatnonzero(lines.sizes <= 2)
    states, firsts = lines.indices(lines.firsts, "state"), lines.firsts[arcs]
    targets = lines.indices(firsts + 1, "state")
    cost_field = _cost_field(lines, arcs, tables[0] if tables else None, options.acceptor)
    paired = options.acceptor is False
    places: Indices = (firsts[:, None] + np.arange(2, 4)).ravel() if paired else firsts + 2
    if len(tables) == 2:
        sides = [_looked_up(lines, places[side::2], own) for side, own in enumerate(tables)]
    else:
        alphabet, symbols = (
            _looked_up(lines, places, tables[0])
            if tables
            else read_bare(lines, places, options.alphabet)
        )
        sides = [(alphabet, symbols[::2]), (alphabet, symbols[1::2])]
    if paired:
        alphabet, symbols = _paired(*sides[0], *sides[1])
    symbols[symbols == EPSILON] = len(alphabet)
    listed = Arcs(states[arcs], symbols, targets, _read_costs(lines, arcs, cost_field))
    return _Listing(alphabet, states[:1], listed, states[stops], _read_costs(lines, stops, 1))


def _looked_up(lines: Lines, places: Indices, table: SymbolTable) -> tuple[Alphabet, Indices]:
    symbols = table.by_number if table.is_bypassed(lines.words(places)) else table.symbols
    return table.labels, lines.looked_up(places, symbols, "the symbol table")


def _cost_field(
    lines: Lines, arcs: Indices, table: SymbolTable | None, acceptor: bool | None
) -> int:
    """Where an arc has its cost: at 3 after one label, or at 4 after two."""
    sizes, thirds = lines.sizes[arcs], lines.firsts[arcs] + 2
    field = 4 if acceptor is False else 3
    if acceptor is None and len(arcs) and sizes.min() >= 4:
        fourths = lines.words(thirds + 1)
        if fourths == lines.words(thirds):
            field = 4  # as OpenFst prints an acceptor unless it is told that it is one
        elif sizes.max() == 4:
            lines.require(
                thirds + 1, NUMBER.fullmatch, "{} is not a number such as 0.25", _IF_TRANSDUCER
            )
            if table and table.is_bypassed(lines.words(thirds)):
                table = None
            if all(map(INDEX.fullmatch if table is None else table.symbols.__contains__, fourths)):
                raise FormatError(
                    f"line {lines.numbers[arcs[0]]}: here and in every arc, the last field may be "
                    "a cost or an output label; pass ",
                    Argument("acceptor", "True"),
                    " for costs, or ",
                    Argument("acceptor", "False"),
                    " for a transducer",
                )
    for row in arcs[(sizes < field) | (sizes > field + 1)][:1]:
        kind = "an acceptor" if field == 3 else "a transducer"
        advice = _IF_TRANSDUCER if lines.sizes[row] == 5 else ""
        raise FormatError(
            f"line {lines.numbers[row]} has {lines.sizes[row]} fields, "
            f"but {kind}'s arc has {field} or {field + 1}",
            advice,
        )
    return field


def _paired(
    read: Alphabet, inputs: Indices, written: Alphabet, outputs: Indices
) -> tuple[Alphabet, Indices]:
    """The pairs that occur, and each arc's symbol. Epsilon on both sides stays `EPSILON`."""
    firsts, seconds = [None, *read], [None, *written]
    keys = (inputs + 1) * len(seconds) + outputs + 1
    distinct, places = grouped(np.append(0, keys), len(firsts) * len(seconds))
    pairs = (divmod(key, len(seconds)) for key in distinct[1:].tolist())
    alphabet = Alphabet((firsts[given], seconds[made]) for given, made in pairs)
    return alphabet, places[1:] - 1


def _read_costs(lines: Lines, rows: Indices, field: int) -> Floats:
    costs, given = np.zeros(len(rows)), lines.sizes[rows] > field
    costs[given] = lines.floats(lines.firsts[rows[given]] + field)
    for line in lines.numbers[rows[costs == -math.inf]][:1]:
        raise FormatError(f"line {line}: a cost of minus infinity is an infinite weight")
    return costs


def _check_deterministic(
    alphabet: Alphabet, n_states: int, first: Indices, arcs: Arcs, stops: Indices
) -> None:
    """A deterministic automaton has the same costs in every semiring. Paths are counted to tell."""
    initial, final = (np.bincount(each, minlength=n_states) + 0.0 for each in (first, stops))
    counted = arcs._replace(weights=np.ones(len(arcs.weights)))
    with suppress(Divergent):
        paths = without_epsilon(NONNEGATIVE, alphabet, initial, counted, final)
        if paths.operators.is_deterministic() and all((each < 2).all() for each in paths.stored()):
            return
    raise FormatError(
        "a word may have several paths, and the file does not say how their costs combine; pass ",
        Argument("semiring", "TROPICAL"),
        " for the least (arc type standard), or LOG or NONNEGATIVE "
        "to add them as probabilities (arc type log)",
    )


def _only_starts(first: Indices, arcs: Arcs, epsilon: int) -> bool:
    """Whether the start state does nothing but lead to others by epsilon arcs."""
    leaving = arcs.symbols[arcs.sources == first]
    entered = (arcs.targets == first).any()
    return bool(len(leaving) and (leaving == epsilon).all() and not entered)


def _without_start(
    semiring: AnySemiring, start: int, arcs: Arcs, final: Weights
) -> tuple[Weights, Arcs, Weights]:
    """The arcs of such a start state are how the format holds initial weights."""
    leaving, rest = arcs.take(arcs.sources == start), arcs.take(arcs.sources != start)
    initial = semiring.sum_by(leaving.weights, leaving.targets, len(final))
    sources, targets = (each - (each > start) for each in (rest.sources, rest.targets))
    renumbered = rest._replace(sources=sources, targets=targets)
    return np.delete(initial, start), renumbered, np.delete(final, start)


def _weights(semiring: AnySemiring, costs: Floats) -> Weights:
    rounds = semiring.numeric and not semiring.exact
    if rounds or (semiring.boolean and np.isin(costs, (0, math.inf)).all()):
        return semiring.from_costs(costs)
    raise FormatError(
        f"{semiring} cannot hold these costs; read them as TROPICAL, LOG, NONNEGATIVE or VITERBI"
    )
