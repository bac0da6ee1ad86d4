"""Mistakes in `constructions`: the test, what is wrong, and the text before and after.

The first batch was there while the strategies were tuned. The second was written afterwards.
"""

from typing import NamedTuple


class Mutant(NamedTuple):
    test: str
    mistake: str
    right: str
    wrong: str


_LINKS = "links = [(s, t) for s, _, t, _ in arcs]"
_SPANS = "if any(rest):"
_ROUNDS = "for _ in states:"
_RELAX = "for _ in range(model.n_states):"

# fmt: off
FIRST = [Mutant(*row) for row in [
    ("trim", "searches two steps deep", "while frontier:", "for _ in range(2):"),
    ("trim", "searches five steps deep", "while frontier:", "for _ in range(5):"),
    ("trim", "follows only arcs to later states", _LINKS, _LINKS[:-1] + " if s < t]"),
    ("trim", "keeps dead ends", "reached & search(set(stops), [(t, s) for s, t in links])", "reached"),
    ("trim", "keeps unreachable states", "keep = reached & search", "keep = search"),
    ("trim", "starts from one initial state", "search(set(starts), links)", "search(set(list(starts)[:1]), links)"),
    ("trim", "reads the links from the sum of the matrices", _LINKS, _LINKS[:-1] + " if sum(a[3] for a in arcs if (a[0], a[2]) == (s, t))]"),
    ("trim", "keeps any state with an arc in", "search(set(starts), links)", "set(starts) | {t for s, t in links if s != t}"),
    ("tropical trim", "searches four steps deep", "while frontier:", "for _ in range(4):"),
    ("tropical trim", "takes a cost of 0 for no arc", _LINKS, "links = [(s, t) for s, _, t, w in arcs if w]"),
    ("reverse", "does not swap the ends", "built(model, stops, starts, turned)", "built(model, starts, stops, turned)"),
    ("reverse", "keeps one target for each state and label", "turned = [(t, x, s, w) for s, x, t, w in arcs]", "turned = list({(t, x): (t, x, s, w) for s, x, t, w in arcs}.values())"),
    ("concatenate", "forgets the second's empty word", "stops[end] = times(stop, right(()))", "pass"),
    ("concatenate", "links only states with no arc out", "if s in second.starts:", "if s in second.starts and all(a[0] != end for a in first.arcs):"),
    ("tropical concatenate", "drops the first's final weight", "times(stop, times(second.starts[s], w))", "times(second.starts[s], w)"),
    ("intersect", "gives up after max(m, n) pairs", "if (s, t) not in queue:", "if (s, t) not in queue and len(queue) < max(left.n_states, right.n_states):"),
    ("intersect", "takes (p, q) for (q, p)", "if (s, t) not in queue:", "if (s, t) not in queue and (t, s) not in queue:"),
    ("star", "makes the old initial states final", 'stops = {**stops, "new": one}', 'stops = {**starts, **stops, "new": one}'),
    ("star", "starts again from one final state", "for end, stop in stops.items() for x", "for end, stop in list(stops.items())[-2:] for x"),
    ("epsilon removal", "follows one epsilon arc", "near.add((s, t))", "pass"),
    ("epsilon removal", "nests Warshall's loops wrongly", "for via, s, t in product", "for s, t, via in product"),
    ("epsilon removal", "does not close the final states", "{s: True for s, t in near if t in stops}", "stops"),
    ("determinise", "stops at n + 1 subsets", "if after not in queue:", "if after not in queue and len(queue) <= model.n_states:"),
    ("determinise", "needs all of a subset to be final", "if subset & set(stops)}", "if subset and subset <= set(stops)}"),
    ("minimal DFA", "refines twice", _ROUNDS, "for _ in range(2):"),
    ("minimal DFA", "refines log n times", _ROUNDS, "for _ in range(dfa.n_states.bit_length()):"),
    ("minimal DFA", "compares targets, not their blocks", "block[moves[s, x]] for", "moves[s, x] for"),
    ("merge states", "ignores final weights", "rows = [(stops.get(s), [", "rows = [(s in stops, ["),
    ("merge states", "drops parallel arcs after merging", "kept = [(s, x, first[t], w) for s, x, t, w in arcs if first[s] == s]", "kept = list({(s, x, first[t]): (s, x, first[t], w) for s, x, t, w in arcs if first[s] == s}.values())"),
    ("merge states", "overwrites initial weights", "initial.get(first[state], 0) + weight", "weight"),
    ("equivalence", "tries words of up to five symbols", _SPANS, "if any(rest) and depth <= 5:"),
    ("equivalence", "tries words as long as the mean size", _SPANS, "if any(rest) and depth <= model.n_states // 2 + 1:"),
    ("equivalence", "refuses models of different trim sizes", "return not any(weights)", "return not any(weights) and left.trim().n_states == right.trim().n_states"),
    ("Boolean equivalence", "remembers only the left subset", "if (p, q) not in queue:", "if p not in [own for own, _ in queue]:"),
    ("zero test", "asks only whether a path exists", "return are_equivalent(model, 0 * model)", "return model.trim().n_states == 0"),
    ("cheapest path", "relaxes three times", _RELAX, "for _ in range(3):"),
    ("cheapest path", "never improves a cost", 'costs[s] + w < costs.get(t, float("inf"))', "t not in costs"),
    ("finiteness", "looks only for cycles of up to three arcs", "return not links", "return not any((s, t) in links and (t == s or (t, s) in links or any((t, u) in links and (u, s) in links for _, u in links)) for s, t in links)"),
    ("finiteness", "counts cycles among useless states", "graph(model.trim()).arcs}", "graph(model).arcs}"),
    ("expected length", "overwrites arcs on other labels", "flow[t][s] += w", "flow[t][s] = w"),
    ("expected length", "skips back-substitution", "if share := flow[t][via]:", "if t > via and (share := flow[t][via]):"),
    ("Viterbi", "keeps a beam of two states", "best = after\n", "best = dict(sorted(after.items(), key=lambda item: -item[1])[:2])\n"),
    ("Viterbi", "sums instead of maximising", "max(after.get(t, Fraction(0)), best[s] * w)", "after.get(t, 0) + best[s] * w"),
    ("prefix tree", "counts a repeated word once", "counts = Counter(words)", "counts = Counter(set(words))"),
    ("prefix tree", "cuts words at ten symbols", "for at, x in enumerate(word)}", "for at, x in enumerate(word[:10])}"),
    ("support", "drops negative arcs", "for s, x, t, w in arcs]\n    return built(like", "for s, x, t, w in arcs if w > 0]\n    return built(like"),
]]

SECOND = [Mutant(*row) for row in [
    ("trim", "searches half as deep as there are states", "while frontier:", "for _ in range(model.n_states // 2 + 1):"),
    ("trim", "searches eight steps deep", "while frontier:", "for _ in range(8):"),
    ("trim", "follows one successor at a time, and never backtracks", "frontier = {t for s, t in links if s in frontier} - found", "frontier = set(sorted({t for s, t in links if s in frontier} - found)[:1])"),
    ("trim", "reads only the first two labels", _LINKS, "links = [(s, t) for s, x, t, _ in arcs if x in model.alphabet[:2]]"),
    ("trim", "takes a state on a loop for reached", "reached = search(set(starts), links)", "reached = search(set(starts) | {s for s, t in links if s == t}, links)"),
    ("tropical trim", "keeps only the cheapest arc between two states", "[arc for arc in arcs if {arc[0], arc[2]} <= keep]", "[arc for arc in arcs if {arc[0], arc[2]} <= keep and arc[3] == min(a[3] for a in arcs if a[::2] == arc[::2])]"),
    ("reverse", "drops loops", "turned = [(t, x, s, w) for s, x, t, w in arcs]", "turned = [(t, x, s, w) for s, x, t, w in arcs if s != t]"),
    ("reverse", "keeps at most two initial states", "built(model, stops, starts, turned)", "built(model, dict(list(stops.items())[:2]), starts, turned)"),
    ("concatenate", "uses one of the second's initial states", "if s in second.starts:", "if s in list(second.starts)[:1]:"),
    ("concatenate", "skips arcs back into an initial state", "if s in second.starts:", "if s in second.starts and t not in second.starts:"),
    ("tropical concatenate", "leaves the first's final weights as they were", "stops[end] = times(stop, right(()))", "stops[end] = stop if right(()) != right.semiring.zero else right(())"),
    ("intersect", "numbers a pair by its sum", "if (s, t) not in queue:", "if s + t not in map(sum, queue):"),
    ("intersect", "pairs only one arc for each label", "in product(ours, theirs):", "in product(ours, {a[1]: a for a in theirs}.values()):"),
    ("star", "does not start again from a state that goes on", "for x, t, w in opening]", 'for x, t, w in opening if end == "new" or all(a[0] != end for a in arcs)]'),
    ("star", "reuses the initial state", 'built(model, {"new": one}, stops, arcs + again)', 'built(model, {"new": one}, stops, [(s, x, "new" if starts == {t: one} else t, w) for s, x, t, w in arcs] + again)'),
    ("epsilon removal", "follows up to three epsilon arcs", "    for via, s, t in product(states, repeat=3):\n        if (s, via) in near and (via, t) in near:", "    step = set(near)\n    for before in [None, None]:\n      before = set(near)\n      for via, s, t in product(states, repeat=3):\n        if (s, via) in before and (via, t) in step:"),
    ("epsilon removal", "assumes that epsilon arcs go to later states", "if (s, via) in near and (via, t) in near:", "if (s, via) in near and (via, t) in near and s < via:"),
    ("determinise", "holds a subset in eight bits", "if s in subset and x == label)", "if s in subset and x == label and t < 8)"),
    ("determinise", "skips a subset of a known subset", "if after not in queue:", "if not any(after <= known for known in queue):"),
    ("minimal DFA", "refines five times", _ROUNDS, "for _ in range(5):"),
    ("minimal DFA", "forgets which label leads where", "*(block[moves[s, x]] for x in model.alphabet))", "*sorted(block[moves[s, x]] for x in model.alphabet))"),
    ("merge states", "ignores the arcs' weights", "[(x, t, w) for q, x, t, w in arcs if q == s]", "[(x, t) for q, x, t, w in arcs if q == s]"),
    ("merge states", "ignores the arcs' labels", "[(x, t, w) for q, x, t, w in arcs if q == s]", "[(t, w) for q, x, t, w in arcs if q == s]"),
    ("merge states", "does not redirect arcs", "kept = [(s, x, first[t], w)", "kept = [(s, x, t, w)"),
    ("equivalence", "tries words of up to ten symbols", _SPANS, "if any(rest) and depth <= 10:"),
    ("equivalence", "takes a vector with a known support for dependent", _SPANS, "if any(rest) and not any([bool(a) for a in vector] == [bool(b) for b in old] for old in found):"),
    ("equivalence", "lets differences cancel", "return not any(weights)", "return not sum(weights)"),
    ("Boolean equivalence", "stops when either side is stuck", "if (p, q) not in queue:", "if p and q and (p, q) not in queue:"),
    ("Boolean equivalence", "visits at most max(m, n) + 1 pairs", "if (p, q) not in queue:", "if (p, q) not in queue and len(queue) <= max(left.n_states, right.n_states):"),
    ("zero test", "tries words of up to four symbols", _SPANS, "if any(rest) and depth <= 4:"),
    ("cheapest path", "relaxes n / 2 times", _RELAX, "for _ in range(model.n_states // 2 + 1):"),
    ("cheapest path", "ignores final weights when it picks the end", "min((costs[s] + w for s, w in stops.items() if s in costs), default=float(\"inf\"))", "sum(min(((costs[s], w) for s, w in stops.items() if s in costs), default=[float(\"inf\")]))"),
    ("finiteness", "takes two ways to a state for a cycle", "    links = {(s, t) for s, _, t, _ in graph(model.trim()).arcs}\n", "    links = {(s, t) for s, _, t, _ in graph(model.trim()).arcs}\n    if len({t for _, t in links}) < len(links):\n        return False\n"),
    ("finiteness", "peels six layers", "while peeled := {s for s, _ in links} - {t for _, t in links}:", "for _ in range(6):\n        peeled = {s for s, _ in links} - {t for _, t in links}"),
    ("expected length", "sees only loops of one arc", "[w / (1 - loop) for w in flow[via]]", "[w / (1 - sum(a[3] for a in arcs if a[0] == a[2] == via)) for w in flow[via]]"),
    ("expected length", "assumes that state 0 is the start", "[starts.get(t, 0)]", "[Fraction(t == 0)]"),
    ("Viterbi", "picks the last state before its final weight", "max((w * stops.get(s, 0) for s, w in best.items()), default=0)", "max(((w, w * stops[s]) for s, w in best.items() if s in stops), default=(0, 0))[1]"),
    ("Viterbi", "prunes paths under 1e-4", "if x == label and s in best:", "if x == label and best.get(s, 0) > 1e-4:"),
    ("prefix tree", "loses the empty word", "counts = Counter(words)", "counts = Counter(word for word in words if word)"),
    ("prefix tree", "names a state by its last three symbols and depth", "{(word[:at], x, word[: at + 1], 1) for", "{(min(w[:at] for w in counts if len(w) >= at and w[:at][-3:] == word[:at][-3:]), x, word[: at + 1], 1) for"),
]]
# fmt: on
