"""A model's parameters as named arrays, and the matching of one model's states with another's."""

from collections.abc import Hashable, Iterator, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from automata.alphabet import END
from automata.arrays import Floats, Indices
from automata.models.emissions.base import Emission, placed
from automata.models.emissions.hmm import EmissionHMM
from automata.models.inference import Stochastic
from automata.models.transducer import Transducer

Tabled = Stochastic[Any] | Transducer[Any] | EmissionHMM[Any]


class Grid(NamedTuple):
    """Parameters indexed [cluster, state, column]; for arcs, [cluster, state, label, target].

    A model that is no mixture has one cluster. Its weight has one row, which stands for no state.
    """

    title: str
    kind: Literal["weight", "labels", "states", "arcs", "numbers"]
    columns: Sequence[Hashable]
    values: Floats


def block_sizes(model: Tabled) -> list[int]:
    """The number of states in each cluster."""
    if isinstance(model, EmissionHMM):
        return [model.n_states // (model.clusters or 1)] * (model.clusters or 1)
    return [part.n_states for part, _ in model.operators.blocks()]


def grids_of(model: Tabled) -> list[Grid]:
    """The parameters of a model whose clusters are of one size."""
    count = len(block_sizes(model))
    initial = (
        model.initial if isinstance(model, EmissionHMM) else model.semiring.to_floats(model.initial)
    )
    starts = initial.reshape(count, -1, 1)
    weights = starts.sum(axis=1, keepdims=True)
    grids = [Grid("Clusters", "weight", ["weight"], weights)] * (count > 1)
    grids.append(Grid("Start", "labels", ["start"], starts / np.where(weights > 0, weights, 1)))
    names = model.states if count == 1 else range(starts.shape[1])
    if isinstance(model, EmissionHMM):
        own = np.arange(count)
        moves = model.transition.reshape(count, len(names), count, -1)[own, :, own]
        grids.append(Grid("Transitions", "states", names, moves))
        for part, span in placed(model.emissions.parts):
            columns = model.columns or [f"column {at}" for at in range(model.n_columns)]
            grids += _emitted(part, columns[span], count, several=len(model.emissions.parts) > 1)
    else:
        grids += _discrete(model, names)
    return grids


def _discrete(
    model: Stochastic[Any] | Transducer[Any], names: Sequence[Hashable]
) -> Iterator[Grid]:
    to_floats, parts = model.semiring.to_floats, [part for part, _ in model.operators.blocks()]
    arrays = [part.as_arrays() for part in parts if part.factored]
    factors = [own for own in arrays if own is not None]
    arcs = None
    if len(factors) == len(parts):
        moves = np.array([to_floats(own.transitions[0]) for own in factors])
        emitted = np.array([to_floats(own.emissions).T for own in factors])
        emitted *= moves.sum(axis=2, keepdims=True)
    else:
        arcs = np.array([to_floats(part.dense()).swapaxes(0, 1) for part in parts])
        moves, emitted = arcs.sum(axis=2), arcs.sum(axis=3)
    if isinstance(model, Stochastic):
        totals = moves.sum(axis=2, keepdims=True)
        yield Grid("Transitions", "states", names, moves / np.where(totals > 0, totals, 1))
    if model.stops:
        emitted = np.dstack([emitted, to_floats(model.final).reshape(len(parts), -1)])
    yield Grid("Emissions", "labels", [*model.alphabet, *[END] * model.stops], emitted)
    if arcs is not None and len(names) > 1:
        yield Grid("Arcs", "arcs", model.alphabet, arcs)


def _emitted(part: Emission, names: Sequence[str], count: int, *, several: bool) -> Iterator[Grid]:
    of = f" of {', '.join(names)}" if several else ""
    for title, table in part.tables().items():
        flat = np.asarray(table, np.float64).reshape(len(table), -1)
        columns: Sequence[Hashable] = names if flat.shape[1] == len(names) else range(flat.shape[1])
        if np.shape(table)[1:] == (len(names),) * 2 and (table == table.swapaxes(1, 2)).all():
            above = np.triu_indices(len(names))
            columns = [
                f"{names[one]}, {names[other]}" for one, other in np.transpose(above).tolist()
            ]
            flat = table[:, *above]
        values = flat.reshape(count, len(flat) // count, -1)
        if part.labels is None:
            yield Grid(title.capitalize() + of, "numbers", columns, values)
        else:
            yield Grid("Emissions" + of, "labels", part.labels, values)


def aligned(reference: list[Grid], others: list[list[Grid]]) -> list[Floats]:
    """For each grid, its values in all the `others`, whose clusters and states are renumbered.

    The Hungarian method brings each as close to `reference` as it can, in the Hellinger distance
    between probabilities and the standardised distance between other numbers.
    """
    from scipy.optimize import linear_sum_assignment

    kinds = [grid.kind for grid in reference]
    stacks = [
        np.array([own[at].values for own in (reference, *others)]) for at in range(len(kinds))
    ]
    points = [
        own / np.maximum(own.std(axis=(0, 1, 2)), 1e-300) if kind == "numbers" else np.sqrt(own)
        for kind, own in zip(kinds, stacks, strict=True)
    ]
    emitted = [
        own for kind, own in zip(kinds, points, strict=True) if kind in ("labels", "numbers")
    ]
    features = np.concatenate(emitted[1:], axis=3)  # the first is the start
    count, size = features.shape[1:3]

    def ordered(kind: str, values: Floats, order: Indices) -> Floats:
        rows = values if kind == "weight" else values[order]
        return rows[..., order] if kind in ("states", "arcs") else rows

    def matched(refit: int, wanted: int, given: int) -> tuple[float, Indices]:
        def distance(order: Indices) -> float:
            return sum(
                float(((ordered(kind, own[refit, given], order) - own[0, wanted]) ** 2).sum())
                for kind, own in zip(kinds, points, strict=True)
                if own is not emitted[0]
            )

        products = features[0, wanted] @ features[refit, given].T
        # States that emit alike differ in their moves, which only the whole distance sees.
        order = min(np.arange(size), linear_sum_assignment(-products)[1], key=distance)
        return distance(order), order

    for refit in range(1, len(features)):
        found = [[matched(refit, one, other) for other in range(count)] for one in range(count)]
        clusters = linear_sum_assignment([[cost for cost, _ in row] for row in found])[1]
        for kind, stack in zip(kinds, stacks, strict=True):
            values = stack[refit].copy()
            stack[refit] = [
                ordered(kind, values[given], row[given][1])
                for row, given in zip(found, clusters, strict=True)
            ]
    return [stack[1:] for stack in stacks]
