"""An expression for a model: state elimination (Brzozowski and McCluskey, 1963) over expressions.

The state that lengthens the text least goes first (Delgado and Morais, 2004). Defined in any
semiring whose weights have a text. The length is linear on chains and trees, but can grow fourfold
with each state of a dense model, so it has a limit.
"""

from collections.abc import Iterator
from itertools import groupby, islice
from operator import itemgetter
from typing import Literal, cast

import numpy as np

from automata.algebra.constructions.expressions.simplifying import Form, Simplifier
from automata.algebra.constructions.expressions.terms import MAX_POSITIONS
from automata.collector import collector_paused
from automata.errors import LimitExceeded
from automata.graphs.elimination import Elimination, Row, Rows
from automata.models.ma import ModelOver, parts_of
from automata.models.parts import Parts
from automata.semirings.base import AnySemiring, Semiring
from automata.semirings.text import write_weight

MAX_CHARACTERS = MAX_POSITIONS
"""In an expression before it is simplified. `regex` therefore takes whatever is written."""

_START, _STOP = -1, -2
_SAMPLED_ARCS = 16


@collector_paused()
def to_regex(model: ModelOver[AnySemiring]) -> str:
    """Text that `regex(text, model.semiring, alphabet=model.alphabet)` reads as the same series.

    Raises `LimitExceeded` past five million characters, which nine dense states can reach.

    >>> from automata import regex
    >>> to_regex(regex("(a|b)*abb"))
    '[ab]*abb'
    """
    parts = parts_of(model).trimmed()
    if not len(parts.initial):
        return f"<{write_weight(parts.semiring.zero)}>"
    simplifier = Simplifier(parts.semiring, parts.alphabet)
    graph: dict[int, Row] = {state: {} for state in range(_STOP, len(parts.initial))}
    elimination = _Shortest()
    try:
        for source, target, form in _edges(parts, simplifier):
            leaf = _Node("leaf", len(simplifier.text(form)) if form else 1, form=form)
            elimination.lengthen(leaf.size)
            row = graph[source]
            row[target] = _Nodes().add(cast(_Node, row[target]), leaf) if target in row else leaf
        elimination.solve_component(graph, {state: {} for state in graph}, set())
    except LimitExceeded:
        raise LimitExceeded(
            f"the expression would be longer than the limit of {MAX_CHARACTERS:,} characters; "
            "a model with fewer states, or fewer arcs on cycles, has a shorter one"
        ) from None
    return simplifier.text(_simplified(cast(_Node, graph[_START][_STOP]), simplifier))


def _edges(parts: Parts, simplifier: Simplifier[object]) -> Iterator[tuple[int, int, Form]]:
    """The labels that lead from one state to another with one weight, and the ends' weights."""
    semiring = parts.semiring
    for state in np.flatnonzero(semiring.nonzero(parts.initial)).tolist():
        yield _START, state, simplifier.weight(semiring.scalar(parts.initial[state]))
    for state in np.flatnonzero(semiring.nonzero(parts.final)).tolist():
        yield state, _STOP, simplifier.weight(semiring.scalar(parts.final[state]))
    arcs = parts.operators.arcs()
    rows = zip(*(column.tolist() for column in arcs), strict=True)
    for source, own in groupby(rows, itemgetter(0)):
        alike: dict[tuple[int, Form], list[int]] = {}
        for _, symbol, target, weight in own:
            alike.setdefault((target, simplifier.weight(weight)), []).append(symbol)
        for (target, factor), symbols in alike.items():
            yield source, target, factor + simplifier.labels(frozenset(symbols))


class _Node:
    """An expression as elimination builds it, in one step however long it is."""

    __slots__ = ("form", "kind", "parts", "size")

    def __init__(
        self,
        kind: Literal["leaf", "sum", "product", "star"],
        size: int,
        *parts: "_Node",
        form: Form | None = None,
    ) -> None:
        self.kind, self.size, self.parts, self.form = kind, size, parts, form

    def operands(self) -> list["_Node"]:
        """The parts, with a sum of sums or a product of products flattened."""
        found, pending = [], list(reversed(self.parts))
        while pending:
            if (node := pending.pop()).kind == self.kind and node.form is None:
                pending += reversed(node.parts)
            else:
                found.append(node)
        return found


class _Nodes(Semiring[_Node]):
    """The free semiring. Elimination never computes with its zero or its one."""

    zero = _Node("leaf", 0)
    one = _Node("leaf", 0, form=())

    def add(self, left: _Node, right: _Node) -> _Node:
        return _Node("sum", left.size + right.size + 1, left, right)

    def multiply(self, left: _Node, right: _Node) -> _Node:
        return _Node("product", left.size + right.size, left, right)

    def star(self, value: _Node) -> _Node:
        return _Node("star", value.size + 1, value)


class _Shortest(Elimination):
    """Eliminates all states but the two ends, and counts the text on the arcs that remain."""

    def __init__(self) -> None:
        super().__init__(_Nodes())
        self._length = 0

    def lengthen(self, characters: int) -> None:
        self._length += characters
        if self._length > MAX_CHARACTERS:
            raise LimitExceeded

    def cost(self, state: int, sources: set[int], cycles: dict[int, Row]) -> int:
        if state in (_START, _STOP):
            return 2**62
        graph = cast(dict[int, dict[int, _Node]], cycles)
        loop = graph[state].get(state)
        n_in, n_out = len(sources) - bool(loop), len(graph[state]) - bool(loop)
        ins = _total((graph[source][state] for source in sources if source != state), n_in)
        outs = _total((node for target, node in graph[state].items() if target != state), n_out)
        loops = loop.size * (n_in * n_out - 1) if loop else 0
        return ins * (n_out - 1) + outs * (n_in - 1) + loops

    def is_dense(self, size: int, cost: int) -> bool:
        """This is asked before each step, and ends the elimination when only the ends are left."""
        if size > 2:
            self.lengthen(cost)
        return size == 2

    def solve_dense(self, cycles: dict[int, Row], rows: Rows) -> None:
        """The one arc that is left is the answer. Its length is known, and no longer estimated."""
        self._length = 0
        self.lengthen(cast(_Node, cycles[_START][_STOP]).size)


def _total(nodes: Iterator[_Node], count: int) -> int:
    """The length of `count` nodes, judged by the first few, as a hub is costed very many times."""
    sizes = [node.size for node in islice(nodes, _SAMPLED_ARCS)]
    return sum(sizes) + min(sizes, default=0) * (count - len(sizes))


def _simplified(root: _Node, simplifier: Simplifier[object]) -> Form:
    """Each node's form is found once, after those of its operands."""
    pending: list[tuple[_Node, list[_Node]]] = [(root, [])]
    while pending:
        node, operands = pending.pop()
        if node.form is not None:
            continue
        if not operands:
            operands = node.operands()
            pending += (node, operands), *((own, []) for own in operands if own.form is None)
            continue
        forms = [cast(Form, own.form) for own in operands]
        if node.kind == "star":
            node.form = simplifier.star(forms[0])
        else:
            node.form = (simplifier.sum if node.kind == "sum" else simplifier.product)(forms)
    return cast(Form, root.form)
