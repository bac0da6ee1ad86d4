"""OpenFst's text form of a weighted acceptor.

An arc is `source target label [cost]` and a final state `state [cost]`, where a cost is -ln of a
weight. The first state named is the start. The file does not say whether the costs of two paths
combine by their minimum or as probabilities, so the caller must, whenever that could matter.
Linear in the number of lines, apart from the removal of epsilon arcs.
"""

import math
from typing import NamedTuple

import numpy as np

from automata.alphabet import Alphabet
from automata.arrays import Floats, Indices, Weights, log_of
from automata.errors import FormatError
from automata.formats import writing
from automata.formats.foreign import named, real_weights
from automata.formats.reading import Lines
from automata.formats.symbol_tables import EPSILON
from automata.formats.text import best_stored
from automata.limits import MAX_STATES, check_limit
from automata.models.building import without_epsilon
from automata.models.ma import MA
from automata.operators.base import Arcs
from automata.operators.sparse import joined
from automata.semirings.base import AnySemiring
from automata.semirings.exact import BOOLEAN
from automata.semirings.floats import LOG, NONNEGATIVE, REAL, TROPICAL, VITERBI

_FINAL = -2  # the symbol of a line that gives a final weight


class _Acceptor(NamedTuple):
    """A file as written: its own state numbers, and symbols or label numbers less one."""

    start: Indices
    arcs: Arcs
    stops: Indices
    stop_costs: Floats


def read_openfst(
    text: str,
    semiring: AnySemiring | None,
    alphabet: Alphabet | None,
    symbols: dict[str, int] | None,
) -> MA[AnySemiring]:
    """The acceptor in `text`, without its epsilon arcs. States keep the order of their numbers.

    With `symbols`, labels are its names. Otherwise they are numbers, and `i` stands for
    `alphabet[i - 1]`, or for `i` itself.
    """
    start, arcs, stops, stop_costs = _read_lines(Lines(text), symbols)
    if alphabet is None:
        numbers, (places, _) = _ranked(arcs.symbols + 1, np.zeros(1, np.int64))
        alphabet, arcs = Alphabet(numbers[1:].tolist()), arcs._replace(symbols=places - 1)
    alphabet = named(int(arcs.symbols.max(initial=-1)) + 1, alphabet)
    states, (sources, targets, stops, first) = _ranked(arcs.sources, arcs.targets, stops, start)
    check_limit(len(states), MAX_STATES, "states")
    arcs = arcs._replace(sources=sources, targets=targets)
    if (arcs.weights == math.inf).any():
        arcs = arcs.take(arcs.weights != math.inf)
    semiring = _only_reading(arcs) if semiring is None else semiring
    initial, final = semiring.zeros(len(states)), semiring.zeros(len(states))
    initial[first] = semiring.one
    stops, latest = np.unique(stops[::-1], return_index=True)  # a state's last final line wins
    final[stops] = _weights(semiring, stop_costs[::-1][latest])
    arcs = arcs._replace(weights=_weights(semiring, arcs.weights))
    if _only_starts(first, arcs) and not semiring.nonzero(final[first]).any():
        initial, arcs, final = _without_start(semiring, int(first[0]), arcs, final)
    arcs = arcs._replace(symbols=np.where(arcs.symbols == EPSILON, len(alphabet), arcs.symbols))
    parts = without_epsilon(semiring, alphabet, initial, arcs, final)
    return MA.from_operators(alphabet, parts.initial, best_stored(parts.operators), parts.final)


def write_openfst(model: MA[AnySemiring], names: list[str], *, has_table: bool) -> bytes:
    """The text of `model`, given the name of each label and then of epsilon."""
    listed, spelt = _listed(model, has_table=has_table), writing.names([*names, ""])

    def columns(span: slice) -> list[writing.Column | str]:
        sources, symbols, targets, costs = listed.take(span)
        moves, priced = symbols != _FINAL, costs != 0
        gap = writing.only(moves, "\t")
        label = spelt.take(np.where(moves, symbols % len(names), len(names)), axis=1)
        arc = [gap, writing.only(moves, writing.integers(targets)), gap, label]
        cost = [writing.only(priced, each) for each in ("\t", writing.decimals(costs, _spelt))]
        return [writing.integers(sources), *arc, *cost, "\n"]

    return writing.lines(len(listed.weights), columns)


def _spelt(cost: float) -> str:
    return "Infinity" if cost == math.inf else repr(cost)


def _listed(model: MA[AnySemiring], *, has_table: bool) -> Arcs:
    """Each line as an arc with its cost, in the order of the file."""

    def rows(*columns: Indices | Floats | float) -> Arcs:
        return Arcs._make(np.broadcast_arrays(*columns))

    arcs = model.operators.arcs()
    initial, final, costs = (
        _costs(model.semiring, each) for each in (model.initial, model.final, arcs.weights)
    )
    lone = np.bincount(arcs.sources, minlength=len(final)) == 0
    stops, starts = np.flatnonzero((final != math.inf) | lone), np.flatnonzero(initial != math.inf)
    pieces = [arcs._replace(weights=costs), rows(stops, _FINAL, 0, final[stops])]
    start = model.n_states
    if len(starts) == 1 and initial[starts[0]] == 0:
        start = int(starts[0])
    elif len(starts):
        pieces.append(rows(start, EPSILON, starts, initial[starts]))
    else:
        pieces.append(rows(np.array([start]), _FINAL, 0, math.inf))
    if not has_table:
        # Only an arc can declare a label, so one that is never read gets an arc of weight zero.
        unread = np.flatnonzero(np.bincount(arcs.symbols, minlength=len(model.alphabet)) == 0)
        pieces.append(rows(start, unread, start, math.inf))
    listed = joined(pieces)
    by_state = np.where(listed.sources == start, -1, listed.sources)
    return listed.take(np.argsort(by_state, kind="stable"))


def _read_lines(lines: Lines, symbols: dict[str, int] | None) -> _Acceptor:
    arcs, stops = np.flatnonzero(lines.sizes > 2), np.flatnonzero(lines.sizes <= 2)
    cost_field = 4 if _has_both_labels(lines, arcs) else 3
    for row in np.flatnonzero(lines.sizes > cost_field + 1)[:1]:
        raise FormatError(
            f"line {lines.numbers[row]} has {lines.sizes[row]} fields, but an acceptor's arc has 3 "
            "or 4; a transducer cannot be read unless its input and output labels are the same"
        )
    states, firsts = lines.indices(lines.firsts, "state"), lines.firsts[arcs]
    targets, labels = lines.indices(firsts + 1, "state"), _read_symbols(lines, firsts + 2, symbols)
    stop_costs = _read_costs(lines, stops, 1)
    listed = Arcs(states[arcs], labels, targets, _read_costs(lines, arcs, cost_field))
    return _Acceptor(states[:1], listed, states[stops], stop_costs)


def _read_costs(lines: Lines, rows: Indices, field: int) -> Floats:
    costs, given = np.zeros(len(rows)), lines.sizes[rows] > field
    costs[given] = lines.floats(lines.firsts[rows[given]] + field)
    for line in lines.numbers[rows[costs == -math.inf]][:1]:
        raise FormatError(f"line {line}: a cost of minus infinity is an infinite weight")
    return costs


def _has_both_labels(lines: Lines, arcs: Indices) -> bool:
    """Whether each label is written twice, as OpenFst prints an acceptor unless told it is one."""
    sizes, labels = lines.sizes[arcs], lines.firsts[arcs] + 2
    if not len(arcs) or sizes.min() < 4:
        return False
    # The first arc nearly always settles it.
    if not all(lines.are_same(each, each + 1) for each in (labels[:1], labels)):
        return False
    if sizes.max() == 4 and "".join(lines.words(labels)).isdigit():
        raise FormatError(
            f"line {lines.numbers[arcs[0]]}: here and in every arc, the last field may be a cost "
            "or an output label; write costs with a point, as in 1.0, or print with --acceptor"
        )
    return True


def _read_symbols(lines: Lines, fields: Indices, symbols: dict[str, int] | None) -> Indices:
    if symbols is not None:
        return lines.looked_up(fields, symbols, "the symbol table")
    try:
        return lines.indices(fields, "label") - 1
    except FormatError as error:
        raise FormatError(f"{error}; name the symbol table's file with symbols=") from error


def _ranked(*columns: Indices) -> tuple[Indices, list[Indices]]:
    """The distinct numbers, none negative, in order; and each column as places among them."""
    numbers = np.concatenate(columns)
    if numbers.max(initial=0) > len(numbers):
        distinct = np.unique(numbers)
        return distinct, [np.searchsorted(distinct, column) for column in columns]
    used = np.bincount(numbers) > 0
    places = np.cumsum(used) - 1
    return np.flatnonzero(used), [places[column] for column in columns]


def _only_reading(arcs: Arcs) -> AnySemiring:
    """OpenFst's default, when no word has two paths and so every arc type gives the same cost."""
    moves = np.sort(arcs.sources * (arcs.symbols.max(initial=0) + 1) + arcs.symbols)
    if not np.diff(moves).all() or (arcs.symbols == EPSILON).any():
        raise FormatError(
            "a word may have several paths, and the file does not say how their costs combine; "
            "pass semiring=TROPICAL for the least (arc type standard), or LOG or NONNEGATIVE "
            "to add them as probabilities (arc type log)"
        )
    return TROPICAL


def _only_starts(first: Indices, arcs: Arcs) -> bool:
    """Whether the start state does nothing but lead to others by epsilon arcs."""
    leaving = arcs.symbols[arcs.sources == first]
    entered = (arcs.targets == first).any()
    return bool(len(leaving) and (leaving == EPSILON).all() and not entered)


def _without_start(
    semiring: AnySemiring, start: int, arcs: Arcs, final: Weights
) -> tuple[Weights, Arcs, Weights]:
    """The arcs of such a start state are how the format spells initial weights."""
    leaving, rest = arcs.take(arcs.sources == start), arcs.take(arcs.sources != start)
    initial = semiring.sum_by(leaving.weights, leaving.targets, len(final))
    sources, targets = (each - (each > start) for each in (rest.sources, rest.targets))
    renumbered = rest._replace(sources=sources, targets=targets)
    return np.delete(initial, start), renumbered, np.delete(final, start)


def _weights(semiring: AnySemiring, costs: Floats) -> Weights:
    if semiring == TROPICAL:
        return costs
    if semiring == LOG:
        return 0.0 - costs
    if semiring in (NONNEGATIVE, REAL, VITERBI):
        return real_weights(LOG, -costs)
    if semiring == BOOLEAN and np.isin(costs, (0, math.inf)).all():
        return np.asarray(costs == 0, BOOLEAN.dtype)
    raise FormatError(
        f"{semiring} cannot hold these costs; read them as TROPICAL, LOG, NONNEGATIVE or VITERBI"
    )


def _costs(semiring: AnySemiring, weights: Weights) -> Floats:
    if semiring == TROPICAL:
        return weights
    if semiring == LOG:
        return -weights
    plain = semiring in (VITERBI, BOOLEAN)
    numbers = weights.astype(np.float64) if plain else real_weights(semiring, weights)
    for weight in numbers[numbers < 0][:1]:
        raise FormatError(f"OpenFst holds -ln of each weight, so it cannot hold {weight}")
    return -log_of(numbers)
