"""A model in Graphviz's DOT language. Labels are always plain quoted text, never markup."""

import math
import textwrap
import unicodedata
from collections.abc import Iterator
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from automata.alphabet import Label
from automata.arrays import Indices, Weights
from automata.formats.pictures.directly_follows import directly_follows
from automata.formats.pictures.emissions import described
from automata.formats.pictures.pruning import CROWDED_EDGES, Subgraph, magnitudes, prune
from automata.models.controlled import Controlled
from automata.models.emissions.hmm import EmissionHMM
from automata.models.inference import Stochastic
from automata.models.ma import AnyModel
from automata.models.stochastic import Process
from automata.models.transducer import Transducer
from automata.names import BETWEEN_PARTS
from automata.semirings.derived import Paired
from automata.semirings.exact import RATIONAL
from automata.storage.base import Storage

_LONGEST_TEXT = 60
_WIDEST_LINE = 26
_MOST_LABELS = 8
_MOST_LABELS_IF_CROWDED = 2
_MOST_STATES_ACROSS = 6

_STYLE = """\
  graph [fontname="Helvetica", fontsize=12, labelloc=b, nodesep=0.2, ranksep=0.3, pad=0.2];
  node [fontname="Helvetica", fontsize=12, margin="0.08,0.04", width=0.4, height=0.4,
        style="filled,rounded", fillcolor="#e8f0fa", color="#2b5d9b"];
  edge [fontname="Helvetica", fontsize=11, arrowsize=0.7];"""


class Picture(NamedTuple):
    """DOT text, and the share of a walk's moves that its worst drawn component shows."""

    source: str
    coverage: float


def by_state(
    model: AnyModel,
    max_states: int,
    max_edges: int,
    threshold: float,
    emitter: EmissionHMM[Any] | None = None,
) -> Picture:
    """The model's own states and arcs, with a caption that says what was left out.

    If the model is the chain of an `emitter`, each box says what that state emits.
    """
    start, stop = (magnitudes(model.semiring, each) for each in (model.initial, model.final))
    runs_on = isinstance(model, Process | Transducer)
    parts = sorted(model.operators.blocks(), key=lambda placed: -start[placed[1]].sum())
    # Whole components of a mixture say more than a fragment of each.
    sizes = np.cumsum([part.n_states for part, _ in parts])
    n_parts = max(1, int(np.searchsorted(sizes, min(max_states, max_edges), side="right")))
    lines: list[str] = []
    subgraphs: list[Subgraph] = []
    for part, span in parts[:n_parts]:
        allowed = max_edges * part.n_states // max(1, int(sizes[n_parts - 1]))
        stops = np.zeros(part.n_states) if runs_on else stop[span]
        subgraphs.append(prune(part, start[span], stops, max_states, allowed, threshold))
    crowded = sum(len(each.edges.sizes) for each in subgraphs) > CROWDED_EDGES
    for index, (part, span) in enumerate(parts[:n_parts]):
        writer = _DotWriter(model, part, span.start, threshold, crowded, emitter)
        lines += writer.statements(subgraphs[index])
        if writer.hid_labels:
            subgraphs[index] = subgraphs[index]._replace(complete=False)
    weight = sum(start[span].sum() for _, span in parts[:n_parts]) / (start.sum() or 1)
    caption = _caption(model, subgraphs, len(parts), weight)
    source = _graph(emitter or model, lines, subgraphs, caption)
    return Picture(source, min(each.coverage for each in subgraphs))


def by_label(model: Stochastic[Any], max_states: int, max_edges: int, threshold: float) -> Picture:
    """A box for each label, and arrows with the chance that one label follows another."""
    chain, labels, horizon = directly_follows(model, max_states)
    chosen = prune(chain.operators, chain.initial, chain.final, max_states, max_edges, threshold)
    lines = list(_LabelDotWriter(chain, labels, threshold).statements(chosen))
    over = "" if horizon is None else f", over a word's first {horizon:,} symbols"
    caption = (
        "The states are summed out: a box is a label, and an arrow the chance that the next label "
        f"follows it{over}. The arrows shown carry {int(100 * chosen.coverage)}% of the moves."
    )
    return Picture(_graph(model, lines, [chosen], caption), chosen.coverage)


def _graph(model: object, lines: list[str], subgraphs: list[Subgraph], caption: str) -> str:
    if any(each.hidden for each in subgraphs):
        caption += " A node's '… n%' is the share of its ways out that are not drawn."
    label = quoted([" ", repr(model).strip("<>"), *textwrap.wrap(caption, 80)])
    # Labels are wide, so a large picture stays closer to square when it runs downwards.
    direction = "TB" if sum(len(each.states) for each in subgraphs) > _MOST_STATES_ACROSS else "LR"
    head = f"digraph automaton {{\n  rankdir={direction};\n{_STYLE}\n  label={label};"
    return "\n  ".join([head, *lines]) + "\n}\n"


def shown(label: Label, *, paired: bool = False) -> str:
    """A label as short printable text. A tuple is `scan+start`, and a transducer's `a / x`."""
    if not isinstance(label, tuple) or len(label) < 2:
        return _text(label)
    parts = ["ε" if part is None else _text(part) for part in label]
    unclear = any(BETWEEN_PARTS in part for part in parts)
    return (" / " if paired or unclear else BETWEEN_PARTS).join(parts)


def wrapped(text: str) -> list[str]:
    """Long labels side by side would make a picture too wide to read."""
    return textwrap.wrap(text, _WIDEST_LINE, break_long_words=False, break_on_hyphens=False)


def _text(value: object) -> str:
    text = str(value)
    legible = all(each.isprintable() or unicodedata.category(each) == "Zs" for each in text)
    if not (text and legible and text == text.strip()):
        text = repr(text)
    return text if len(text) <= _LONGEST_TEXT else f"{text[: _LONGEST_TEXT - 11]}…{text[-10:]}"


class _DotWriter:
    """Writes the nodes and edges of one block of a model."""

    def __init__(
        self,
        model: AnyModel,
        part: Storage,
        offset: int,
        threshold: float,
        crowded: bool,
        emitter: EmissionHMM[Any] | None = None,
    ) -> None:
        self.model = model
        self.emitter = emitter
        self.part = part
        self.offset = offset
        self.threshold = threshold
        self.hid_labels = False
        self.crowded = crowded

    def statements(self, chosen: Subgraph) -> Iterator[str]:
        for state in chosen.starts:
            name, weight = self._name(state), self._weight(self.model.initial[state + self.offset])
            label = quoted([weight and f" {weight} "])
            yield f"start{name} [shape=point, width=0.06, height=0.06];"
            yield f'start{name} -> {name} [label={label}, color="#2b5d9b", fontcolor="#2b5d9b"];'
        for state in chosen.states:
            stops = state in chosen.stops
            lines, shape = self._node(state, stops=stops)
            if stops and (weight := self._weight(self.model.final[state + self.offset])):
                lines.append(f"stop {weight}")
            if state in chosen.hidden:
                lines.append(f"… {chosen.hidden[state]:.0%}")
            style = f"shape={shape}, peripheries={1 + stops}"
            yield f"{self._name(state)} [label={quoted(lines)}, {style}];"
        columns = (column.tolist() for column in chosen.edges)
        for source, target, share, is_fallback in zip(*columns, strict=True):
            # Without the blanks, the text touches its arrow.
            lines = [f" {line} " for line in self._edge(source, target, share, is_fallback)]
            style, grey = "dashed" if is_fallback else "solid", round(60 - 45 * share**0.5)
            yield (
                f"{self._name(source)} -> {self._name(target)} [label={quoted(lines)}, "
                f"style={style}, color=gray{grey}, penwidth={0.7 + 1.8 * share:.2f}];"
            )

    def _name(self, state: int) -> str:
        return str(state + self.offset)

    def _node(self, state: int, *, stops: bool) -> tuple[list[str], str]:
        """The text and the shape."""
        names = self.model.names
        title = [self._name(state)] if names is None else wrapped(_text(names[state + self.offset]))
        if self.emitter is not None:
            return [*title, *described(self.emitter, state, shown)], "box"
        if not (factored := self.part.as_factored()):
            return title, "ellipse"
        stop = self.model.final[[state + self.offset] if stops else []]
        return [*title, *self._emissions(factored.emissions[:, state], stop)], "box"

    def _emissions(self, weights: Weights, stop: Weights) -> list[str]:
        """A state's labels, unless it nearly always stops."""
        going, ending = (magnitudes(self.model.semiring, each).sum() for each in (weights, stop))
        if going < self.threshold * ending:
            self.hid_labels |= bool(going)
            return []
        return self._labels(np.arange(len(weights)), weights, 1.0)

    def _edge(self, source: int, target: int, share: float, is_fallback: bool) -> list[str]:
        part, loop = self.part, source == target
        if whole := part.as_arrays():
            weights = whole.transitions[:, source, target]
            if whole.factored:
                return [self._weight(weights[0], loop)]
            return self._labels(np.arange(part.n_symbols), weights, share, loop)
        arcs, _, _, discounts = part.stored_arcs()
        if is_fallback and discounts is not None:
            return [f"otherwise {self._weight(discounts[source])}"]
        own = np.arange(*np.searchsorted(arcs.sources, [source, source + 1]))
        own = own[arcs.targets[own] == target]
        return self._labels(arcs.symbols[own], arcs.weights[own], share, loop)

    def _labels(
        self, symbols: Indices, weights: Weights, share: float, loop: bool = False
    ) -> list[str]:
        """The heaviest of some labels that are together `share` of what leaves a state."""
        sizes = magnitudes(self.model.semiring, weights)
        order = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
        # Labels whose total share is below the threshold, as from smoothing, are not counted.
        tails = np.cumsum(sizes[order[::-1]])
        clear = max(1, int(np.count_nonzero(tails * share >= self.threshold * sizes.sum())))
        kept = order[: min(clear, _MOST_LABELS_IF_CROWDED if self.crowded else _MOST_LABELS)]
        paired = isinstance(self.model, Controlled)
        lines = []
        for index in kept.tolist():
            label = shown(self.model.alphabet[symbols[index]], paired=paired)
            # Only a weight shows where a wrapped label ends and the next begins.
            weight = self._weight(weights[index], loop)
            lines += wrapped(label) if weight or len(kept) == 1 else [label]
            lines[-1] += weight and f" : {weight}"
        if lines and clear > len(kept):
            lines[-1] += f" (+{clear - len(kept):,})"
        self.hid_labels |= len(order) > len(kept)
        return lines

    def _weight(self, entry: object, loop: bool = False) -> str:
        """A weight as short text. The semiring's one is left out."""
        weight = self.model.semiring.scalar(entry)
        if weight == self.model.semiring.one:
            return ""
        return self._number(weight, loop)

    def _number(self, weight: object, loop: bool) -> str:
        if isinstance(self.model.semiring, Paired) and isinstance(weight, tuple):
            return f"({', '.join(self._number(side, False) for side in weight)})"
        if isinstance(weight, complex):
            return f"{weight:.4g}".removesuffix("+0j")
        if isinstance(weight, float):
            if 0.995 <= weight < 1 and self.threshold:
                # A plain 1 would hide the other arcs. A loop's digits give the holding time.
                places = 1 - math.floor(math.log10(1 - weight))
                return f"{weight:.{places}f}".rstrip("0") if loop and places <= 7 else "≈1"
            return f"{weight:.{2 if self.threshold else 4}g}"
        if isinstance(weight, Fraction | int) and (
            max(abs(weight.numerator), weight.denominator) > 10**9
        ):
            tens = RATIONAL.to_logs(np.array([abs(Fraction(weight))]))[0] / np.log(10)
            return f"≈{'-' * (weight < 0)}{10 ** (tens % 1):.3g}e{int(tens // 1)}"
        return _text(weight)


class _LabelDotWriter(_DotWriter):
    """Writes a chain whose states stand for labels."""

    def __init__(self, chain: AnyModel, labels: list[Label], threshold: float) -> None:
        super().__init__(chain, chain.operators, 0, threshold, crowded=False)
        self.texts = [*map(shown, labels), "(any other label)"]

    def _name(self, state: int) -> str:
        return f"label{state}"

    def _node(self, state: int, *, stops: bool) -> tuple[list[str], str]:
        return wrapped(self.texts[state]), "box"

    def _edge(self, source: int, target: int, share: float, is_fallback: bool) -> list[str]:
        return [self._weight(share, source == target)]


def _caption(model: AnyModel, subgraphs: list[Subgraph], n_parts: int, weight: float) -> str:
    sentences = []
    if len(subgraphs) < n_parts:
        sentences.append(
            f"Only the heaviest {len(subgraphs):,} of {n_parts:,} components "
            f"({weight:.0%} of the initial weight); the rest are left out."
        )
    if not all(each.complete for each in subgraphs):
        states = sum(len(each.states) for each in subgraphs)
        edges = sum(len(each.edges.sizes) for each in subgraphs)
        n_edges = sum(each.n_edges for each in subgraphs)
        coverage = int(100 * min(each.coverage for each in subgraphs))
        carried = f", which carry {coverage}% of the moves" if isinstance(model, Stochastic) else ""
        sentences.append(
            f"Showing {states:,} states and {edges:,} of {n_edges:,} arrows{carried}. "
            "Fainter arcs, starts and stops are left out; (+n) counts further labels."
        )
    return " ".join(sentences)


def quoted(lines: list[str]) -> str:
    # Graphviz expands backslash sequences such as \N, and entities such as &lt;, in plain labels.
    escapes = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;"})
    return '"' + "\\n".join(line.translate(escapes) for line in lines) + '"'
