"""The usual constructions, rightly but plainly written, as a user of the library might.

`mutants` makes wrong versions by editing their text, so it depends on the exact wording.
"""

from collections import Counter
from collections.abc import Hashable, Sequence
from fractions import Fraction
from itertools import product
from typing import Any, NamedTuple

from automata import BOOLEAN, MA, NATURAL

Weight = Any
Model = Any  # the classes of an older release have other type parameters
Word = tuple[Hashable, ...]
Arc = tuple[Any, Hashable, Any, Weight]


class Graph(NamedTuple):
    """The weights that are not zero. States may be anything hashable."""

    starts: dict[Any, Weight]
    stops: dict[Any, Weight]
    arcs: list[Arc]


def graph(model: Model, tag: int | None = None) -> Graph:
    zero = model.semiring.zero
    name = [state if tag is None else (tag, state) for state in range(model.n_states)]
    starts, stops = (
        {name[state]: w for state, w in enumerate(vector.tolist()) if w != zero}
        for vector in (model.initial, model.final)
    )
    arcs = [
        (name[source], label, name[target], w)
        for label in model.alphabet
        for source, row in enumerate(model.matrix(label).tolist())
        for target, w in enumerate(row)
        if w != zero
    ]
    return Graph(starts, stops, sorted(arcs, key=lambda arc: arc[0]))


def built(
    like: Model, starts: dict[Any, Weight], stops: dict[Any, Weight], arcs: list[Arc]
) -> Model:
    named = [((s,), x, (t,), w) for s, x, t, w in arcs]  # so that no integer is taken for an index
    initial, final = ({(s,): w for s, w in ends.items()} for ends in (starts, stops))
    return MA.from_arcs(like.semiring, initial, final, named, alphabet=like.alphabet)


def trim(model: Model) -> Model:
    starts, stops, arcs = graph(model)

    def search(seeds: set[int], links: list[tuple[int, int]]) -> set[int]:
        found = frontier = seeds
        while frontier:
            frontier = {t for s, t in links if s in frontier} - found
            found = found | frontier
        return found

    links = [(s, t) for s, _, t, _ in arcs]
    reached = search(set(starts), links)
    keep = reached & search(set(stops), [(t, s) for s, t in links])
    starts, stops = ({s: w for s, w in ends.items() if s in keep} for ends in (starts, stops))
    return built(model, starts, stops, [arc for arc in arcs if {arc[0], arc[2]} <= keep])


def reverse(model: Model) -> Model:
    starts, stops, arcs = graph(model)
    turned = [(t, x, s, w) for s, x, t, w in arcs]
    return built(model, stops, starts, turned)


def concatenate(left: Model, right: Model) -> Model:
    first, second, times = graph(left, 0), graph(right, 1), left.semiring.multiply
    arcs, stops = first.arcs + second.arcs, dict(second.stops)
    for end, stop in first.stops.items():
        for s, x, t, w in second.arcs:
            if s in second.starts:
                arcs.append((end, x, t, times(stop, times(second.starts[s], w))))
        stops[end] = times(stop, right(()))
    return built(left, first.starts, stops, arcs)


def intersect(left: Model, right: Model) -> Model:
    first, second, times = graph(left), graph(right), left.semiring.multiply
    starts = {
        (p, q): times(v, w)
        for (p, v), (q, w) in product(*(g.starts.items() for g in (first, second)))
    }
    queue, arcs = list(starts), []
    for p, q in queue:
        ours, theirs = [a for a in first.arcs if a[0] == p], [a for a in second.arcs if a[0] == q]
        for (_, x, s, v), (_, y, t, w) in product(ours, theirs):
            if x == y:
                arcs.append(((p, q), x, (s, t), times(v, w)))
                if (s, t) not in queue:
                    queue.append((s, t))
    ends = [(p, q) for p, q in queue if p in first.stops and q in second.stops]
    return built(
        left, starts, {(p, q): times(first.stops[p], second.stops[q]) for p, q in ends}, arcs
    )


def star(model: Model) -> Model:
    """For a model that gives the empty word zero."""
    starts, stops, arcs = graph(model)
    times, one = model.semiring.multiply, model.semiring.one
    opening = [(x, t, times(starts[s], w)) for s, x, t, w in arcs if s in starts]
    stops = {**stops, "new": one}
    again = [(end, x, t, times(stop, w)) for end, stop in stops.items() for x, t, w in opening]
    return built(model, {"new": one}, stops, arcs + again)


def without_epsilon(model: Model) -> Model:
    """For Booleans, with "e" as epsilon."""
    starts, stops, arcs = graph(model)
    states = range(model.n_states)
    near = {(s, s) for s in states} | {(s, t) for s, x, t, _ in arcs if x == "e"}
    for via, s, t in product(states, repeat=3):
        if (s, via) in near and (via, t) in near:
            near.add((s, t))
    arcs = [(s, x, t, w) for via, x, t, w in arcs if x != "e" for s in states if (s, via) in near]
    return built(model, starts, {s: True for s, t in near if t in stops}, arcs)


def determinise(model: Model) -> Model:
    starts, stops, arcs = graph(model)
    queue, moves = [frozenset(starts)], list[Arc]()
    for subset in queue:
        for label in model.alphabet:
            after = frozenset(t for s, x, t, _ in arcs if s in subset and x == label)
            moves.append((subset, label, after, True))
            if after not in queue:
                queue.append(after)
    accepting = {subset: True for subset in queue if subset & set(stops)}
    return built(model, {queue[0]: True}, accepting, moves)


def minimal_dfa(model: Model) -> Model:
    """Moore's refinement, of the complete automaton that `determinise` gives."""
    starts, stops, arcs = graph(dfa := determinise(model))
    moves, states = {(s, x): t for s, x, t, _ in arcs}, range(dfa.n_states)
    block = [int(s in stops) for s in states]
    for _ in states:
        keys = [(block[s], *(block[moves[s, x]] for x in model.alphabet)) for s in states]
        block = [keys.index(key) for key in keys]
    merged = list({(block[s], x, block[t], w) for s, x, t, w in arcs})
    starts, stops = ({block[s]: True for s in ends} for ends in (starts, stops))
    return built(model, starts, stops, merged)


def merge_alike(model: Model) -> Model:
    """Merge the states that have the same final weight and the same arcs."""
    starts, stops, arcs = graph(model)
    states = range(model.n_states)
    rows = [(stops.get(s), [(x, t, w) for q, x, t, w in arcs if q == s]) for s in states]
    first = [rows.index(row) for row in rows]
    initial: dict[int, Weight] = {}
    for state, weight in starts.items():
        initial[first[state]] = initial.get(first[state], 0) + weight
    kept = [(s, x, first[t], w) for s, x, t, w in arcs if first[s] == s]
    return built(model, initial, {s: w for s, w in stops.items() if first[s] == s}, kept)


def spanning_vectors(model: Model) -> list[list[Fraction]]:
    """Words' forward vectors that span those of all words."""
    arcs, basis, found = graph(model).arcs, list[list[Fraction]](), []
    queue = [(0, model.initial.tolist())]
    for depth, vector in queue:
        rest = vector
        for row in basis:
            pivot = next(at for at, value in enumerate(row) if value)
            factor = rest[pivot] / row[pivot]
            rest = (
                [ours - factor * theirs for ours, theirs in zip(rest, row, strict=True)]
                if factor
                else rest
            )
        if any(rest):
            basis.append(rest)
            found.append(vector)
            for label in model.alphabet:
                after = [Fraction(0)] * model.n_states
                for s, x, t, w in arcs:
                    after[t] += vector[s] * w if x == label and vector[s] else 0
                queue.append((depth + 1, after))
    return found


def are_equivalent(left: Model, right: Model) -> bool:
    difference = left - right
    final = difference.final.tolist()
    weights = [sum(map(Fraction.__mul__, vector, final)) for vector in spanning_vectors(difference)]
    return not any(weights)


def same_language(left: Model, right: Model) -> bool:
    first, second = graph(left), graph(right)
    queue = [(frozenset(first.starts), frozenset(second.starts))]
    for ours, theirs in queue:
        if bool(ours & set(first.stops)) != bool(theirs & set(second.stops)):
            return False
        for label in left.alphabet:
            p = frozenset(t for s, x, t, _ in first.arcs if s in ours and x == label)
            q = frozenset(t for s, x, t, _ in second.arcs if s in theirs and x == label)
            if (p, q) not in queue:
                queue.append((p, q))
    return True


def is_zero(model: Model) -> bool:
    return are_equivalent(model, 0 * model)


def cheapest(model: Model) -> float:
    """Bellman-Ford, for costs with no negative cycle."""
    starts, stops, arcs = graph(model)
    costs = dict(starts)
    for _ in range(model.n_states):
        for s, _, t, w in arcs:
            if s in costs and costs[s] + w < costs.get(t, float("inf")):
                costs[t] = costs[s] + w
    return float(min((costs[s] + w for s, w in stops.items() if s in costs), default=float("inf")))


def is_finite(model: Model) -> bool:
    """Whether finitely many words have a path: states with no arc in are peeled off."""
    links = {(s, t) for s, _, t, _ in graph(model.trim()).arcs}
    while peeled := {s for s, _ in links} - {t for _, t in links}:
        links = {(s, t) for s, t in links if s not in peeled}
    return not links


def visits(model: Model) -> list[Fraction]:
    """The expected number of visits to each state of a PFA, by state elimination."""
    starts, _, arcs = graph(model)
    size = model.n_states
    flow = [[Fraction(0)] * size + [starts.get(t, 0)] for t in range(size)]
    for s, _, t, w in arcs:
        flow[t][s] += w
    for via in range(size):
        loop, flow[via][via] = flow[via][via], Fraction(0)
        flow[via] = [w / (1 - loop) for w in flow[via]]
        for t in range(size):
            if share := flow[t][via]:
                flow[t][via] = Fraction(0)
                flow[t] = [old + share * new for old, new in zip(flow[t], flow[via], strict=True)]
    return [row[size] for row in flow]


def mean_length(model: Model) -> Fraction:
    return sum(visits(model), Fraction(-1))


def best_path(model: Model, word: Word) -> Fraction:
    """The probability of a word's best path through a PFA."""
    best, stops, arcs = graph(model)
    for label in word:
        after: dict[int, Fraction] = {}
        for s, x, t, w in arcs:
            if x == label and s in best:
                after[t] = max(after.get(t, Fraction(0)), best[s] * w)
        best = after
    return Fraction(max((w * stops.get(s, 0) for s, w in best.items()), default=0))


def prefix_tree(words: Sequence[Word], alphabet: str) -> Model:
    """The automaton that counts each word."""
    counts = Counter(words)
    arcs = {(word[:at], x, word[: at + 1], 1) for word in counts for at, x in enumerate(word)}
    return built(MA(NATURAL, [], [], {x: [] for x in alphabet}), {(): 1}, dict(counts), list(arcs))


def support(model: Model) -> Model:
    """The words that have a path."""
    starts, stops, arcs = graph(model)
    like = MA(BOOLEAN, [], [], {label: [] for label in model.alphabet})
    moves: list[Arc] = [(s, x, t, True) for s, x, t, w in arcs]
    return built(like, dict.fromkeys(starts, True), dict.fromkeys(stops, True), moves)
