"""A process map: boxes named by their events, and how many cases take each arrow between them.

Every number is counted from the cases. The model decides only which events share a box. Costs a
few sorts of the events.
"""

import textwrap
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from automata.alphabet import MISSING, Alphabet, Word, is_null
from automata.arrays import Flags, Floats, Indices
from automata.engine.corpus.encoding import Corpus, encode_scanned, scan
from automata.errors import ImpossibleWord, InvalidSample, InvalidSetting
from automata.formats.pictures.boxes import can_be_named, decoded, split_labels
from automata.formats.pictures.dot import Picture, quoted, shown, wrapped
from automata.formats.pictures.routes import STOP, Edges, best_next_edges, choose_routes
from automata.models.distribution import Distribution
from automata.models.inference import Stochastic
from automata.models.ma import AnyModel

_START, _END, _FIRST_BOX = range(3)
_ARROWS_A_BOX = 1.6
_FEWEST_ARROWS = 24
_MOST_ARROWS = 200  # even with no threshold, since the layout gets slow
_BUSY_SHARE = 0.12  # of the cases; such arrows may double the usual number
_MOST_NAMES = 4
_NAMED_SHARE = 0.02  # events that together are rarer than this in a box are not named

_STYLE = """\
  graph [fontname="Helvetica", fontsize=12, labelloc=b, nodesep=0.35, ranksep=0.25, pad=0.2];
  node [fontname="Helvetica", fontsize=13, shape=box, style="filled,rounded", margin="0.12,0.06",
        color="#2b5d9b"];
  edge [fontname="Helvetica", fontsize=12, arrowsize=0.7];"""


class MapLimits(NamedTuple):
    """How much to show. The threshold is a share of the cases."""

    boxes: int
    arrows: int | None
    threshold: float


class _Tally(NamedTuple):
    """Distinct keys, in order, with the weight of the cases that have each, and of its events."""

    keys: Indices
    cases: Floats
    times: Floats


def process_map(
    model: AnyModel | Distribution, words: Iterable[Word], by: str | None, limits: MapLimits
) -> str:
    """The DOT text of the map."""
    cases, weights = _weighted(words)
    by_label = cases.encoded.symbols.astype(np.int64)
    if by == "label" or not (by or isinstance(model, Stochastic)):
        return _Map(cases, weights, by_label, limits).picture().source
    if not isinstance(model, Stochastic):
        raise InvalidSetting(
            f"cases are followed through the states of a PFA, a process or an HMM, not {model!r}; "
            "they can still be drawn by label"
        )
    whole = by == "state" or not model.operators.block_diagonal
    states, possible = decoded(model, cases, whole=whole)
    if not possible.any():
        raise ImpossibleWord("the model gives every case probability zero; draw them by label")
    kept, own = _some(cases, possible), states[states >= 0]
    if by == "state" or (whole and can_be_named(kept.encoded, own, weights[possible])):
        lost = weights[~possible].sum()
        remark = f"Not counted: {_cases(lost)} that the model cannot produce." if lost else ""
        return _Map(kept, weights[possible], own, limits).picture(remark).source
    plain = _Map(cases, weights, by_label, limits).picture()
    split = _Map(cases, weights, split_labels(cases.encoded, states, weights), limits).picture()
    # Arrows are allowed by the box, so the map that leaves more out is the more tangled.
    return (split if split.coverage >= plain.coverage else plain).source


def _weighted(words: Iterable[Word]) -> tuple[Corpus, Floats]:
    """The cases that count, and their weights, which only a `Sample` has."""
    if not isinstance(words, Corpus):
        labels, own = scan(words)
        alphabet = Alphabet.sorted(at for at in labels if at is not MISSING and not is_null(at))
        words = Corpus(alphabet, *encode_scanned(labels, own, alphabet)[:2])
    weights: Floats = getattr(words, "weights", np.ones(len(words)))
    if not weights.any():
        raise InvalidSample("there are no cases to draw")
    return _some(words, weights > 0), weights[weights > 0]


def _some(cases: Corpus, chosen: Flags) -> Corpus:
    words = cases.encoded if chosen.all() else cases.encoded.take(np.flatnonzero(chosen))
    return Corpus(cases.alphabet, words, cases.finished[chosen])


class _Map:
    """The counts for one way of putting the symbols of `cases` in boxes."""

    def __init__(self, cases: Corpus, weights: Floats, boxes: Indices, limits: MapLimits) -> None:
        words, self.total = cases.encoded, float(weights.sum())
        distinct, boxes = np.unique(boxes, return_inverse=True)
        boxes, self.size = boxes + _FIRST_BOX, len(distinct) + _FIRST_BOX
        sources = np.insert(boxes, words.offsets[:-1], _START)
        targets = np.insert(boxes, words.offsets[1:], _END)
        owners = np.repeat(np.arange(len(words)), words.lengths + 1)
        moves = (targets != _END) | cases.finished[owners]
        self.arrows = _tally((sources * self.size + targets)[moves], owners[moves], weights)
        visits = _tally(sources, owners, weights)
        self.reached = np.bincount(visits.keys, visits.cases, self.size).astype(np.float64)
        self.reached[_END] = weights @ cases.finished
        self.waiting = np.bincount(sources[~moves], weights[owners[~moves]], self.size)
        self.labels = ["(not recorded)", *cases.alphabet]
        events = boxes * len(self.labels) + words.shifted.symbols
        self.events = _tally(events, owners[sources != _START], weights)
        self.boxes, self.drawn = _chosen(self.arrows, self.reached, limits)

    def picture(self, remark: str = "") -> Picture:
        times = self.arrows.times
        coverage = float(times[self.drawn].sum() / times.sum()) if len(times) else 1.0
        caption = "A number counts cases, each once however often it passes."
        if len(self.drawn) < len(times):
            share = min(int(100 * coverage), 99)
            caption += f" Rarer paths are left out: the arrows shown carry {share}% of all steps."
        label = quoted([" ", *textwrap.wrap(f"{caption} {remark}", 70)])
        head = f"digraph process {{\n{_STYLE}\n  label={label};"
        return Picture("\n  ".join([head, *self._statements()]) + "\n}\n", coverage)

    def _statements(self) -> Iterator[str]:
        for box in self.boxes:
            counts = [_cases(self.reached[box])]
            counts += [f"{_count(self.waiting[box])} open here"] * bool(self.waiting[box])
            if box >= _FIRST_BOX:
                fill = f"0.59 {0.03 + 0.37 * self.reached[box] / self.total:.2f} 1"
                yield f'{box} [label={quoted(self._names(box) + counts)}, fillcolor="{fill}"];'
            else:
                name, rank = ("start", "source") if box == _START else ("end", "sink")
                style = "shape=ellipse, margin=0.03, fillcolor=gray92, color=gray40"
                yield f"{{rank={rank}; {box} [label={quoted([name, *counts])}, {style}]}}"
        for key, cases in zip(
            self.arrows.keys[self.drawn], self.arrows.cases[self.drawn], strict=True
        ):
            (source, target), share = divmod(int(key), self.size), cases / self.total
            label, grey = quoted([f" {_count(cases)} "]), round(60 - 45 * share**0.5)
            # The weight keeps the main route straight.
            yield (
                f"{source} -> {target} [label={label}, color=gray{grey}, "
                f"penwidth={0.7 + 4 * share:.2f}, weight={1 + round(20 * share)}];"
            )

    def _names(self, box: int) -> list[str]:
        """The commonest events of a box."""
        size = len(self.labels)
        own = np.arange(*np.searchsorted(self.events.keys, [box * size, (box + 1) * size]))
        own = own[np.argsort(-self.events.times[own], kind="stable")]
        tails = self.events.times[own][::-1].cumsum()
        clear = int(np.count_nonzero(tails >= _NAMED_SHARE * tails[-1]))
        lines: list[str] = []
        for at in own[: min(clear, _MOST_NAMES)].tolist():
            name = shown(self.labels[self.events.keys[at] % size])
            lines += wrapped(f"or {name}" if lines else name)
            lines[-1] += f" ({_count(self.events.cases[at])})" * (clear > 1)
        return lines + [f"or {clear - _MOST_NAMES:,} more"] * (clear > _MOST_NAMES)


def _tally(keys: Indices, owners: Indices, weights: Floats) -> _Tally:
    distinct, places = np.unique(keys, return_inverse=True)
    pairs, times = np.unique(places * len(weights) + owners, return_counts=True)
    places, own = pairs // len(weights), weights[pairs % len(weights)]
    cases, events = (np.bincount(places, each).astype(np.float64) for each in (own, own * times))
    return _Tally(distinct, cases, events)


def _chosen(arrows: _Tally, reached: Floats, limits: MapLimits) -> tuple[list[int], Indices]:
    """The boxes and arrows to draw. Each box is on a path from the start to the end."""
    size, total = len(reached), reached[_START]
    sources, targets = np.divmod(arrows.keys, size)
    usable, least = np.flatnonzero(sources != targets), limits.threshold * total
    # An arrow costs the inverse square of its share, so a path keeps to busy ones if it can.
    chances = np.exp(-1e-3 / np.maximum(arrows.cases[usable] / total, 1e-3) ** 2)
    edges = Edges(sources[usable], targets[usable], chances, np.zeros(len(usable), np.bool_))
    start, stop = np.eye(2, size)
    wanted = reached >= least
    wanted[_START] = True
    most = limits.boxes + _FIRST_BOX, limits.arrows or len(sources)
    given = edges, arrows.cases[usable], start, wanted, *most
    routes = choose_routes(*given, best_next_edges(edges, stop, 0.0), unreached=False)
    if not routes.states:  # no whole route fits, so the picture shows how cases begin
        routes = choose_routes(*given, np.full(size, STOP), unreached=False)
    needed = usable[routes.edges]
    spare = np.isin(sources, routes.states) & np.isin(targets, routes.states)
    spare[needed] = False
    others = np.flatnonzero(spare & (arrows.cases >= least))
    others = others[np.argsort(-arrows.cases[others], kind="stable")]
    busy = np.count_nonzero(arrows.cases[others] >= _BUSY_SHARE * total)
    usual = max(_FEWEST_ARROWS, int(_ARROWS_A_BOX * len(routes.states)))
    count = max(usual, min(len(needed) + busy, 2 * usual), len(needed))
    count = limits.arrows or (count if limits.threshold else _MOST_ARROWS)
    drawn = np.append(needed, others)[:count]
    return routes.states, drawn[np.argsort(-arrows.cases[drawn], kind="stable")]


def _cases(weight: float) -> str:
    return f"{_count(weight)} case{'s' * (_count(weight) != '1')}"


def _count(weight: float) -> str:
    return f"{weight:,.0f}" if weight >= 100 else f"{weight:.3g}"
