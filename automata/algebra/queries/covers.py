"""Shortest words to and from each useful state, by breadth-first search.

With them, a few words can try every arc of a model, as in the transition cover of Chow (1978).
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import TypeAlias

from automata.alphabet import Label
from automata.models.ma import AnyModel, parts_of

_Word: TypeAlias = tuple[Label, ...]
_Steps: TypeAlias = Mapping[int, list[tuple[Label, int]]]


class Covering:
    """The ways through a model, whatever its weights.

    Attributes:
        starts: The initial states that lead to a final one.
        onward: For each state, the label and target of each arc that leads on to a final state.
        endings: For each state that leads to a final one, a shortest word that does.
    """

    def __init__(self, model: AnyModel) -> None:
        parts = parts_of(model)
        initial, final = (
            parts.semiring.nonzero(own).nonzero()[0].tolist()
            for own in (parts.initial, parts.final)
        )
        sources, symbols, targets = (column.tolist() for column in parts.operators.arcs()[:3])
        arcs = list(zip(sources, map(parts.alphabet.__getitem__, symbols), targets, strict=True))
        backwards = _shortest(final, _by_source(arc[::-1] for arc in arcs))
        self.endings = {state: word[::-1] for state, word in backwards.items()}
        self.onward = _by_source(arc for arc in arcs if arc[2] in self.endings)
        self.starts: list[int] = [state for state in initial if state in self.endings]

    def cover(self) -> Iterator[_Word]:
        """For each useful state and arc a word through it, and one more for each way back."""
        beginnings = _shortest(self.starts, self.onward)
        for state, beginning in beginnings.items():
            yield beginning + self.endings[state]
            for label, target in self.onward[state]:
                yield (*beginning, label, *self.endings[target])
                if len(beginnings[target]) <= len(beginning):
                    back = _shortest([target], self.onward).get(state)
                    if back is not None:
                        yield (*beginning, label, *back, label, *self.endings[target])


def _by_source(arcs: Iterable[tuple[int, Label, int]]) -> _Steps:
    steps = defaultdict(list)
    for source, label, target in arcs:
        steps[source].append((label, target))
    return steps


def _shortest(seeds: list[int], steps: _Steps) -> dict[int, _Word]:
    found: dict[int, _Word] = dict.fromkeys(seeds, ())
    queue = list(seeds)
    for state in queue:
        for label, target in steps[state]:
            if target not in found:
                found[target] = (*found[state], label)
                queue.append(target)
    return found
