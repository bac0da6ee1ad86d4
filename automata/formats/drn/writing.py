"""Write a model of one label as a Markov chain whose chance of reaching the goal is its total.

Defined when no weight is negative, and neither the initial weights nor a state's arcs and final
weight sum to more than one. What they lack leads to a new state that is never left. Linear.
"""

from typing import cast

import numpy as np

from automata.arrays import Weights, offsets_of
from automata.errors import FormatError
from automata.files import FilePath
from automata.formats.drn.header import NAME
from automata.formats.drn.reading import GOAL
from automata.formats.text import FileOptions, Files
from automata.graphs.interned import row_sums
from automata.limits import check_limit
from automata.models.ma import AnyModel
from automata.models.parts import Parts
from automata.models.stochastic import TOLERANCE
from automata.semirings.base import AnyField, AnySemiring, Field, once_each
from automata.semirings.exact import RATIONAL
from automata.semirings.floats import REAL
from automata.semirings.text import MAX_POWER
from automata.storage.base import Arcs
from automata.storage.sparse import Sparse, joined

_DIGITS = 18
_ADVICE = "so it is no Markov chain; renormalise makes one with the same relative weights"


def write(model: AnyModel, path: FilePath, options: FileOptions) -> Files:
    """The file. It has one initial state."""
    goal = options.goal or GOAL
    if goal == "init" or '"' in goal or not goal.isprintable():
        raise FormatError(f"{goal!r} cannot be the label of the goal in a DRN file")
    parts = _probabilities(model)
    field = parts.semiring
    arcs, size, start, goals = _chain(parts)
    names = [symbol.name for symbol in getattr(field, "symbols", ())]
    for name in (name for name in names if not NAME.fullmatch(name)):
        raise FormatError(f"the name of a parameter holds letters, digits and _, unlike {name!r}")
    kind = "parametric" if names else "rational" if field.exact else "double"
    lines = ["@type: DTMC", f"@value_type: {kind}", "@parameters", " ".join(names)]
    lines += ["@reward_models", "", "@nr_states", str(size), "@nr_choices", str(size), "@model"]
    labels = dict.fromkeys(goals, f" {goal}" if NAME.fullmatch(goal) else f' "{goal}"')
    labels[start] = " init" + labels.get(start, "")
    values = _texts(field, arcs.weights, names)
    moves = list(map("\t\t{} : {}".format, arcs.targets.tolist(), values))
    bounds = offsets_of(np.bincount(arcs.sources, minlength=size)).tolist()
    for state in range(size):
        lines.append(f"state {state}{labels.get(state, '')}\n\taction 0")
        lines += moves[bounds[state] : bounds[state + 1]]
    return [(path, "\n".join([*lines, ""]))]


def _probabilities(model: AnyModel) -> Parts:
    semiring = model.semiring
    if len(model.alphabet) > 1:
        raise FormatError(
            f"a DRN file has no labels on its arcs, and the model has {len(model.alphabet):,}; "
            "build one whose only matrix is the sum of theirs"
        )
    if not (semiring.symbolic or semiring.rational or semiring.sums_floats):
        raise FormatError(
            f"a DRN file holds probabilities, which the weights of {semiring} are not"
        )
    parts = (
        model if semiring.symbolic else model.over(RATIONAL if semiring.exact else REAL)
    ).working
    if any(parts.semiring.negative(weights).any() for weights in parts.stored()):
        raise FormatError("the model has a negative weight, so it is no Markov chain")
    return parts


def _chain(parts: Parts) -> tuple[Arcs, int, int, list[int]]:
    """The transitions, the number of states, the initial one, and the goals."""
    field, size = parts.semiring, len(parts.initial)
    assert isinstance(field, Field)
    arcs, final = parts.operators.summed().arcs(), parts.final
    starts = np.flatnonzero(field.nonzero(parts.initial))
    if len(starts) == 1 and parts.initial[starts[0]] == field.one:
        start = int(starts[0])
    else:  # a new state does what the initial ones do on average, so that no step is added
        first = arcs.take(np.isin(arcs.sources, starts))
        weights = field.times(parts.initial[first.sources], first.weights)
        arcs = joined([arcs, first._replace(sources=first.symbols + size, weights=weights)])
        final = np.append(final, field.full(1, field.dot(parts.initial[starts], final[starts])))
        start, size = size, size + 1
    lost = _shortfalls(field, Sparse(field, 1, size, arcs), final, len(parts.initial))
    goals, leaks = (np.flatnonzero(field.nonzero(own)) for own in (final, lost))
    added: list[int] = []
    # A goal is never left, so if some state only may stop, stopping has to be a step of its own.
    if not len(goals) or (final[goals] != field.one).any() or np.isin(goals, arcs.sources).any():
        arcs = joined([arcs, Arcs(goals, 0 * goals, np.full(len(goals), size), final[goals])])
        goals, size = np.array([size]), size + 1
    if len(leaks):
        arcs = joined([arcs, Arcs(leaks, 0 * leaks, np.full(len(leaks), size), lost[leaks])])
        added, size = [size], size + 1
    ends = np.array([*goals, *added])
    arcs = joined([arcs, Arcs(ends, 0 * ends, ends, field.full(len(ends), field.one))])
    return Sparse(field, 1, size, arcs).arcs(), size, start, goals.tolist()


def _shortfalls(field: AnyField, moves: Sparse, final: Weights, n_own: int) -> Weights:
    if field.exact:
        lost = once_each(lambda total: field.one - total, row_sums(moves, final))
    else:
        lost = moves.shortfall()[0] - final
        lost[(lost > -TOLERANCE) & (lost < 1e-15)] = 0
    for state in np.flatnonzero(field.negative(lost))[:1]:
        what = f"arcs and final weight of state {state}" if state < n_own else "initial weights"
        raise FormatError(f"the {what} sum to more than one, {_ADVICE}")
    return lost


def _integer(number: int) -> str:
    """In a formula, Storm reads only integers that fit in 64 bits."""
    terms, power = [], 0
    while abs(number) >= 10**_DIGITS:
        number, low = divmod(number, 10**_DIGITS)
        terms.append(f"{low}*10^{power}")
        check_limit(power := power + _DIGITS, MAX_POWER, "digits in a coefficient")
    return "+".join([*terms, f"({number})*10^{power}"]) if terms else str(number)


def _texts(field: AnySemiring, weights: Weights, names: list[str]) -> list[str]:
    if not field.exact:
        return list(map(repr, weights.tolist()))
    if not names:
        return list(once_each(str, weights))
    from automata.formats.native.polynomials import check_degrees
    from automata.semirings.ratios import Ratio
    from automata.semirings.symbols import SymbolicRatios, Terms

    def polynomial(terms: Terms) -> str:
        # Signs stay in brackets, as in Storm's own files: it reads -p^2 as the square of -p.
        return "+".join(
            "*".join(
                [f"({_integer(factor)})"]
                + [f"{x}^{n}" if n > 1 else x for x, n in zip(names, powers, strict=True) if n]
            ).removeprefix("(1)*")
            for powers, factor in terms.items()
        )

    def quotient(weight: Ratio) -> str:
        check_degrees(*(sides := cast(SymbolicRatios, field).terms(weight)))
        return "/".join(f"({polynomial(side)})" for side in sides).removesuffix("/((1))")

    return list(once_each(quotient, weights))
