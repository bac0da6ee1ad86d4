"""More of the usual algorithms, for the third batch of mutants, which edits their text."""

import heapq
import math
from fractions import Fraction
from itertools import product
from typing import Any

from benchmarks.mutation.constructions import Arc, Model, Word, built, determinise, graph


def components(model: Model) -> set[frozenset[int]]:
    """Tarjan's strongly connected components."""
    arcs, found = graph(model).arcs, set[frozenset[int]]()
    index, low, stack = dict[int, int](), dict[int, int](), list[int]()

    def visit(s: int) -> None:
        index[s] = low[s] = len(index)
        stack.append(s)
        for t in [t for q, _, t, _ in arcs if q == s]:
            if t not in index:
                visit(t)
                low[s] = min(low[s], low[t])
            elif t in stack:
                low[s] = min(low[s], index[t])
        if low[s] == index[s]:
            found.add(frozenset(stack[stack.index(s) :]))
            del stack[stack.index(s) :]

    for state in range(model.n_states):
        if state not in index:
            visit(state)
    return found


def hopcroft(model: Model) -> int:
    """The size of the minimal complete deterministic automaton."""
    _, stops, arcs = graph(dfa := determinise(model))
    blocks = [own for own in (set(stops), set(range(dfa.n_states)) - set(stops)) if own]
    waiting = [min(blocks, key=len)]
    while waiting:
        splitter = waiting.pop()
        for label in model.alphabet:
            before = {s for s, x, t, _ in arcs if x == label and t in splitter}
            for block in [own for own in blocks if own & before and own - before]:
                halves = [block & before, block - before]
                blocks.remove(block)
                blocks += halves
                if block in waiting:
                    waiting.remove(block)
                    waiting += halves
                else:
                    waiting.append(min(halves, key=len))
    return len(blocks)


def included(left: Model, right: Model) -> bool:
    """Inclusion of languages, by antichains."""
    first, second = graph(left), graph(right)
    queue = [(p, frozenset(second.starts)) for p in first.starts]
    for p, subset in queue:
        if p in first.stops and not subset & set(second.stops):
            return False
        for _, label, q, _ in [arc for arc in first.arcs if arc[0] == p]:
            after = frozenset(t for s, x, t, _ in second.arcs if s in subset and x == label)
            if not any(r == q and seen <= after for r, seen in queue):
                queue.append((q, after))
    return True


def is_ambiguous(model: Model) -> bool:
    """Whether some word has two paths."""
    starts, stops, arcs = graph(model)
    queue = [(p, q, p != q) for p, q in product(starts, starts)]
    for p, q, parted in queue:
        for (_, x, s, _), (_, y, t, _) in product(
            [a for a in arcs if a[0] == p], [a for a in arcs if a[0] == q]
        ):
            if x == y and (step := (s, t, parted or s != t)) not in queue:
                queue.append(step)
    return any(parted and p in stops and q in stops for p, q, parted in queue)


def shortest_length(model: Model) -> int | None:
    """The length of a shortest word that has a path."""
    starts, stops, arcs = graph(model)
    depth, queue = dict.fromkeys(starts, 0), list(starts)
    while queue:
        if (state := queue.pop(0)) in stops:
            return depth[state]
        for s, _, t, _ in arcs:
            if s == state and t not in depth:
                depth[t] = depth[s] + 1
                queue.append(t)
    return None


def likeliest_path(model: Model) -> Fraction:
    """Dijkstra's search, for the probability of a PFA's best path."""
    starts, stops, arcs = graph(model)
    heap, best = sorted((-w, s) for s, w in starts.items()), dict[int, Fraction]()
    while heap:
        weight, at = heapq.heappop(heap)
        if at not in best:
            best[at] = -weight
            for s, _, t, w in arcs:
                if s == at:
                    heapq.heappush(heap, (weight * w, t))
    return Fraction(max(best[s] * stops.get(s, 0) for s in best))


def lump(model: Model) -> Model:
    """The quotient by the coarsest weighted bisimulation."""
    starts, stops, arcs = graph(model)
    states = range(model.n_states)

    def classes(keys: list[Any]) -> list[int]:
        return [keys.index(key) for key in keys]

    def into(state: int) -> dict[Any, Fraction]:
        sums: dict[Any, Fraction] = {}
        for s, x, t, w in arcs:
            if s == state:
                sums[x, block[t]] = sums.get((x, block[t]), 0) + w
        return sums

    block = classes([stops.get(s) for s in states])
    while (finer := classes([(block[s], into(s)) for s in states])) != block:
        block = finer
    initial = {b: sum(w for s, w in starts.items() if block[s] == b) for b in block}
    merged = [(b, x, c, w) for b in set(block) for (x, c), w in into(b).items()]
    return built(model, initial, {block[s]: w for s, w in stops.items()}, merged)


def complement(model: Model) -> Model:
    starts, stops, arcs = graph(dfa := determinise(model))
    rejecting = {s: True for s in range(dfa.n_states) if s not in stops}
    return built(model, starts, rejecting, arcs)


def prefixes(model: Model) -> Model:
    """The prefixes of a language's words."""
    starts, _, arcs = graph(useful := model.trim())
    return built(model, starts, dict.fromkeys(range(useful.n_states), True), arcs)


def shuffle(left: Model, right: Model) -> Model:
    first, second = graph(left), graph(right)
    moves: list[Arc] = [
        ((s, q), x, (t, q), w) for s, x, t, w in first.arcs for q in range(right.n_states)
    ]
    moves += [((p, s), x, (p, t), w) for s, x, t, w in second.arcs for p in range(left.n_states)]
    starts, stops = (
        {(p, q): v * w for p, v in ours.items() for q, w in theirs.items()}
        for ours, theirs in ((first.starts, second.starts), (first.stops, second.stops))
    )
    return built(left, starts, stops, moves)


def weigh(model: Model, word: Word) -> Fraction:
    """The forward algorithm, on the states that are active."""
    active, stops, arcs = graph(model)
    for label in word:
        ahead: dict[int, Fraction] = {}
        for s, x, t, w in arcs:
            if x == label and s in active:
                ahead[t] = ahead.get(t, 0) + active[s] * w
        active = {s: w for s, w in ahead.items() if w != 0}
    return Fraction(sum(w * stops.get(s, 0) for s, w in active.items()))


def longest_length(model: Model) -> float:
    """The length of a longest word that has a path, by depth-first search."""
    starts, _, arcs = graph(model.trim())
    height: dict[int, float] = {}

    def climb(state: int, path: set[int]) -> float:
        if state in path:
            return math.inf
        if state not in height:
            below = [1 + climb(t, path | {state}) for s, _, t, _ in arcs if s == state]
            height[state] = max(below, default=0)
        return height[state]

    return max((climb(state, set()) for state in starts), default=-1)


def period(model: Model) -> int:
    """The greatest common divisor of the lengths of the cycles that can be reached."""
    starts, _, arcs = graph(model)
    walks, divisor = {(s, s) for s in range(model.n_states)}, 0
    reached = set(starts)
    for _ in range(model.n_states):
        reached |= {t for s, _, t, _ in arcs if s in reached}
    for length in range(1, model.n_states + 1):
        walks = {(p, t) for p, q in walks for s, _, t, _ in arcs if s == q}
        if any((s, s) in walks for s in reached):
            divisor = math.gcd(divisor, length)
    return divisor
