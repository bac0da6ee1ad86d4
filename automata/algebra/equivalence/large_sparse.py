"""Quick verdicts on large sparse exact automata, whose span holds fractions too long to finish.

Weighted bisimulation (Buchholz 2008) shows that a chain equals its renumbering or its quotient. Its
classes are found by hashing, and are then checked exactly. With one label, a difference is sought
length by length. Each round is linear in the arcs, and their number is limited.
"""

from functools import partial

import numpy as np

from automata.arrays import Indices, Weights, by_identity, offsets_of, ranges, splitmix
from automata.graphs.interned import Interned
from automata.graphs.reachability import distances_to
from automata.models.parts import Parts, direct_sum
from automata.semirings.flint_fields import FlintField
from automata.semirings.modular import Modular
from automata.storage.base import Arcs
from automata.storage.sparse import joined

_FEW_STATES = 64  # the span of so many is found quickly in any case
_PRIME = 2**31 - 1
_MOST_ROUNDS = 2_000
_MOST_VISITS = 300_000_000  # to arcs
_ROUNDS_A_CHECK = 4


def are_large_sparse(left: Parts, right: Parts) -> bool:
    """Whether two automata of fractions or symbols are large, and are stored as arcs."""
    field, blocks = left.semiring, [*left.operators.blocks(), *right.operators.blocks()]
    return (
        isinstance(field, FlintField)
        and field.numeric
        and len(left.initial) + len(right.initial) > _FEW_STATES
        and all(part.one_weight_per_arc for part, _ in blocks)
    )


def differing_length(left: Parts, right: Parts, *, shortest: bool) -> int | None:
    """For two automata of one label that `are_large_sparse`, a length that they weigh differently.

    It is found modulo a prime, and exact steps then show which is the `shortest`.
    """
    field = left.semiring
    assert isinstance(field, FlintField)
    model, modular = _difference(left, right, field), Modular(_PRIME)
    try:
        _, row, moves, final = model.mapped(modular, partial(_residues, field))
    except ZeroDivisionError:
        return None
    (sources, _, targets, weights), size = moves.arcs(), len(row)
    for length in range(min(size, _MOST_ROUNDS, _MOST_VISITS // (len(weights) + size + 1))):
        if (row * final % _PRIME).sum() % _PRIME:
            return _first_nonzero(model, length) if shortest else length
        flows = row[sources] * weights % _PRIME
        row = np.zeros(size, np.int64)
        np.add.at(row, targets, flows)
        row %= _PRIME
    return None


def _first_nonzero(model: Parts, known: int) -> int:
    field, row = model.semiring, model.initial[None, :]
    stops = np.flatnonzero(field.nonzero(model.final))
    distances = distances_to(stops, len(model.final), *model.operators.links())
    for length in range(known):
        row = np.where(distances < known - length, row, field.zero)  # others stop too late
        if field.dot(row[0, stops], model.final[stops]):
            return length
        row = model.operators.step(row, 0)
    return known


def _difference(left: Parts, right: Parts, field: FlintField[object]) -> Parts:
    return direct_sum(
        [left.trimmed(), right._replace(initial=field.negate(right.initial)).trimmed()]
    )


def _residues(field: FlintField[object], weights: Weights) -> Indices:
    distinct, places = by_identity(weights.ravel())
    return field.residues(distinct, Modular(_PRIME))[places].reshape(weights.shape)


def are_bisimilar(left: Parts, right: Parts) -> bool:
    """Whether two automata that `are_large_sparse` are found to be so. False proves nothing."""
    field = left.semiring
    assert isinstance(field, FlintField)
    model = _difference(left, right, field)
    size, n_symbols = len(model.initial), len(model.alphabet)
    starts, stops = (np.flatnonzero(field.nonzero(own)) for own in (model.initial, model.final))
    # With a sink, and then a source, the ends are arcs like any other.
    ends = [
        Arcs(stops, 0 * stops + n_symbols, 0 * stops + size, model.final[stops]),
        Arcs(0 * starts + size + 1, 0 * starts, starts, model.initial[starts]),
    ]
    arcs = joined([model.operators.arcs(), *ends])
    arcs = arcs.take(np.argsort(arcs.sources, kind="stable"))
    try:
        hashes = _hashes(arcs, size + 2, field)
    except ZeroDivisionError:
        return False
    return hashes is not None and _is_bisimulation(arcs, hashes, field)


def _hashes(arcs: Arcs, size: int, field: FlintField[object]) -> Indices | None:
    """A hash of each state's class, unless the source's arcs are seen not to cancel."""
    residues = _residues(field, arcs.weights)
    bounds = offsets_of(np.bincount(arcs.sources, minlength=size))
    # Starting from the distance to the sink saves a long chain a round for each state.
    distances = distances_to(np.array([size - 2]), size, arcs.sources, arcs.targets)
    hashes, n_classes = splitmix(distances), 0
    for done in range(min(_MOST_ROUNDS, _MOST_VISITS // (len(residues) + 1))):
        terms = (splitmix(hashes[arcs.targets] + arcs.symbols) >> 33) * residues % _PRIME
        sums = np.diff(offsets_of(terms)[bounds]) % _PRIME
        if sums[-1]:
            return None
        hashes = splitmix(hashes + sums)
        if not done % _ROUNDS_A_CHECK:
            before, n_classes = n_classes, len(np.flatnonzero(np.diff(np.sort(hashes)))) + 1
            if before == n_classes:
                return hashes
    return None


def _is_bisimulation(arcs: Arcs, hashes: Indices, field: FlintField[object]) -> bool:
    """Whether each state's arcs, less those of its class's first, sum to zero into each class."""
    size, table = len(hashes), Interned(field)
    _, firsts, classes = np.unique(hashes[:-2], return_index=True, return_inverse=True)
    counts = np.bincount(arcs.sources, minlength=size)
    models, classes = firsts[classes], np.append(classes, [size - 2, size - 1])
    copied = ranges(offsets_of(counts)[models], counts[models])
    numbers = table.numbers(arcs.weights)
    numbers = np.append(numbers, table.mapped(field.opposite, numbers[copied]))
    states = np.append(arcs.sources, np.repeat(np.arange(size - 2), counts[models]))
    moves = np.unique(arcs.symbols * size + classes[arcs.targets], return_inverse=True)[1]
    keys = states * len(moves) + np.append(moves, moves[copied])
    order = np.argsort(keys, kind="stable")
    return not table.test(field.nonzero, table.sums(numbers[order], keys[order])[0]).any()
