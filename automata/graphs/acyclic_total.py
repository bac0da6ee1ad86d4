"""The total weight of an acyclic graph, by substitution with no fraction brought to lowest terms.

Reducing takes a greatest common divisor of two unrelated numbers, which is most of the cost of a
sum. Denominators alone are nearly multiples of each other, so theirs is quick. Defined when
weights are fractions, or polynomials with fractions as coefficients. One pass over the arcs.
"""

from itertools import islice
from typing import Any

import numpy as np

from automata.arrays import Indices
from automata.graphs.contraction import Links
from automata.graphs.elimination import last_uses
from automata.graphs.interned import Interned
from automata.semirings.base import AnyField
from automata.semirings.work import Work

_BATCH = 256
_SHORT_STEPS = 150  # an arc, past which weights are long enough for contraction to pay
_SPARE_BITS = 2_000  # so many that cancel are carried along; with more, reducing pays


def acyclic_total(
    links: Links, labels: Indices, table: Interned, field: AnyField, work: Work, *, short: bool
) -> object | None:
    """The value of the last state, if that of the one before is one. `labels` are sinks first.

    Gives up, with None, where the method is not defined, where much would cancel, or where weights
    were to stay `short` and do not.
    """
    sources, targets, numbers = links.take(np.argsort(labels[links.sources], kind="stable"))
    weights, places = table.distinct(numbers)
    if field.symbolic and any(
        own.has_roots or not own.denominator.is_constant() for own in weights
    ):
        return None
    pairs = [None if own == field.one else _split(own, field) for own in weights]
    steps = np.fromiter(pairs, object, len(pairs))[places].tolist()
    last = last_uses(targets, len(labels)).tolist()
    arcs = zip(sources.tolist(), targets.tolist(), steps, last, strict=True)
    values: list[Any] = [None] * len(labels)
    values[-2] = value = _split(field.one, field)
    batch = _BATCH // 4 if field.symbolic else _BATCH
    for left in range(len(sources), 0, -batch):
        for source, target, step, is_last in islice(arcs, batch):
            if (value := values[target]) is None:
                continue
            if is_last:
                values[target] = None
            if step is not None:
                value = step[0] * value[0], step[1] * value[1]
            if (own := values[source]) is not None:
                above, below = value
                if below == own[1]:
                    value = above + own[0], below
                else:
                    common = below.gcd(own[1])
                    ours, theirs = own[1] // common, below // common
                    value = above * ours + own[0] * theirs, below * ours
            values[source] = value
        if value is not None and left > batch:
            sample = _joined(value[0], value[1], field)
            if value[1].bit_length() > 2 * _split(sample, field)[1].bit_length() + _SPARE_BITS:
                return None
            if short and work.steps(sample) * left > _SHORT_STEPS * len(sources):
                return None
            work.charge(sample, batch if field.symbolic else batch // 32)
    return field.zero if values[-1] is None else _joined(values[-1][0], values[-1][1], field)


def _split(weight: Any, field: AnyField) -> tuple[Any, Any]:  # noqa: ANN401  # FLINT has no types
    if field.symbolic:
        return weight.numerator, weight.denominator.leading_coefficient()
    return weight.p, weight.q


def _joined(above: Any, below: Any, field: AnyField) -> object:  # noqa: ANN401
    return type(field.one)(above, above.context().constant(below) if field.symbolic else below)
