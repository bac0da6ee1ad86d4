"""The summary of a model: its parameters by state name, with percentile intervals if it has refits.

What is shown stays short however many labels there are. The records hold every parameter.
"""

import csv
import io
import math
import reprlib
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple, cast

import numpy as np

from automata.arrays import Floats
from automata.formats.pictures.dot import shown
from automata.models.clipped import Clipped
from automata.models.emissions.hmm import EmissionHMM
from automata.models.inference import Stochastic
from automata.models.ma import MA
from automata.models.transducer import Transducer
from automata.settings import check_integer
from learning.summary.grids import Grid, Tabled, aligned, block_sizes, grids_of
from learning.summary.markup import TextTable, as_html, as_latex, as_markdown, as_text
from learning.summary.refits import Refits
from learning.summary.spreadsheets import inert

if TYPE_CHECKING:
    import pandas as pd

_MOST_COLUMNS = 12
_LIKELIEST = 5  # columns of a wider table of probabilities
_MOST_ROWS = 40  # of a list of arcs, clusters or columns
_MOST_CELLS = 2**24
_CLUSTERS_OF_MOST_STATES = 4


class Parameter(NamedTuple):
    """One estimate. A field that does not apply is None."""

    table: str
    cluster: int | None
    state: Hashable
    column: Hashable
    target: Hashable
    estimate: float
    low: float | None
    high: float | None


@dataclass(frozen=True, repr=False, eq=False)
class Summary:
    """Tables that print as text, show as HTML in a notebook, and export.

    Attributes:
        facts: What the model is, and how it was fitted.
        notes: What the intervals are, and what was left out.
    """

    facts: Mapping[str, object]
    notes: tuple[str, ...]
    _grids: Sequence[Grid]
    _bounds: Sequence[Floats]
    _states: Sequence[Hashable]
    _digits: int

    def parameters(self) -> Iterator[Parameter]:
        """Every parameter, unrounded, including those that the tables leave out."""
        for grid, bounds in zip(self._grids, self._bounds, strict=True):
            for place in np.ndindex(grid.values.shape):
                low, high = (None if math.isnan(own) else own for own in bounds[:, *place].tolist())
                yield Parameter(
                    grid.title,
                    place[0] if len(grid.values) > 1 else None,
                    None if grid.kind == "weight" else self._states[place[1]],
                    grid.columns[place[2]],
                    self._states[place[3]] if grid.kind == "arcs" else None,
                    float(grid.values[place]),
                    low,
                    high,
                )

    def to_frame(self) -> "pd.DataFrame":
        """The `parameters` as a pandas data frame."""
        import pandas as pd

        frame = pd.DataFrame(list(self.parameters()), columns=Parameter._fields, dtype=object)
        return frame.astype(dict.fromkeys(Parameter._fields[-3:], float))

    def to_csv(self) -> str:
        """The `parameters` as CSV. A name that a spreadsheet would run begins with a quote."""
        rows = (
            [*("" if own is None else inert(str(own)) for own in row[:-3]), *row[-3:]]
            for row in self.parameters()
        )
        writer = csv.writer(text := io.StringIO(), lineterminator="\n")
        writer.writerows([Parameter._fields, *rows])
        return text.getvalue()

    def to_markdown(self) -> str:
        """The tables in Markdown."""
        return as_markdown(self._tables(), self.notes)

    def to_latex(self) -> str:
        """The tables in LaTeX, for the `booktabs` package."""
        return as_latex(self._tables(), self.notes)

    def to_html(self) -> str:
        """The tables in HTML."""
        return as_html(self._tables(), self.notes)

    _repr_html_ = to_html

    def __repr__(self) -> str:
        return as_text(self._tables(), self.notes)

    def _tables(self) -> list[TextTable]:
        facts = [
            [name, f"{own:,.2f}" if isinstance(own, float) else _printable(str(own))]
            for name, own in self.facts.items()
        ]
        tables = [
            self._table(grid, bounds)
            for grid, bounds in zip(self._grids, self._bounds, strict=True)
            # In a mixture of bags, as in any model that never moves, the transitions say nothing.
            if grid.kind != "states" or (grid.values != np.eye(len(self._states))).any()
        ]
        return [TextTable("Summary", (), facts, 2), *tables]

    def _table(self, grid: Grid, bounds: Floats) -> TextTable:
        values, title = grid.values, _printable(grid.title)
        wanted = len(values) > 1, grid.kind != "weight"
        stubs = [name for name, own in zip(("cluster", "state"), wanted, strict=True) if own]
        places = list(np.ndindex(values.shape[:2]))

        def stub(cluster: int, state: int) -> list[str]:
            return [str(cluster)] * wanted[0] + [shown(self._states[state])] * wanted[1]

        def cell(*place: int) -> str:
            numbers = values[place], bounds[0][place], bounds[1][place]
            estimate, low, high = (self._number(own, grid, place[2]) for own in numbers)
            return estimate if math.isnan(numbers[1]) else f"{estimate} [{low}, {high}]"

        if grid.kind == "arcs":
            visible = np.count_nonzero(values >= 0.5 * 0.1**self._digits)
            kept = np.sort(np.argsort(-values, None, kind="stable")[: min(visible, _MOST_ROWS)])
            rows = [
                [*stub(*at[:2]), shown(grid.columns[at[2]]), shown(self._states[at[3]]), cell(*at)]
                for at in np.column_stack(np.unravel_index(kept, values.shape)).tolist()
            ]
            title += f" (the {len(kept)} likeliest)" * bool(len(kept) < np.count_nonzero(values))
            header = [*stubs, "label", "target", "probability"]
            return TextTable(title, header, rows, len(header) - 1)
        width = len(grid.columns)
        if width <= _MOST_COLUMNS:
            rows = [[*stub(*at), *(cell(*at, own) for own in range(width))] for at in places]
            if grid.kind == "weight" and len(rows) > _MOST_ROWS:
                title, rows = f"{title} (the first {_MOST_ROWS})", rows[:_MOST_ROWS]
            return TextTable(title, [*stubs, *map(shown, grid.columns)], rows, len(stubs))
        if grid.kind == "numbers":
            some = range(min(width, _MOST_ROWS))
            rows = [[shown(grid.columns[own]), *(cell(*at, own) for at in places)] for own in some]
            title += f" (the first {len(some)} of {width:,})" * (len(some) < width)
            return TextTable(title, ["", *(".".join(stub(*at)) for at in places)], rows, 1)
        ranks = np.argsort(-values, axis=2, kind="stable")[:, :, :_LIKELIEST]
        rows = [
            [*stub(*at), *(f"{shown(grid.columns[own])} {cell(*at, own)}" for own in ranks[at])]
            for at in places
        ]
        header = [*stubs, *map(str, range(1, _LIKELIEST + 1))]
        return TextTable(f"{title} (the likeliest of {width:,})", header, rows, len(stubs))

    def _number(self, value: float, grid: Grid, column: int) -> str:
        """There are more decimals where states are seldom left, or a column's numbers are small."""
        digits = self._digits
        if grid.kind == "states":
            leaving = (grid.values * (1 - np.eye(len(grid.columns)))).sum(axis=2).max()
            digits += max(0, -2 - math.floor(math.log10(max(leaving or 1, 1e-9))))
        if grid.kind == "numbers" and (sizes := np.abs(grid.values[:, :, column])).any():
            spread = np.ptp(grid.values[:, :, column])
            spread = spread if spread > 1e-12 * sizes.max() else sizes.max()  # or it is rounding
            if not 1e-4 <= sizes.max() < 1e9:
                return f"{value:z.{digits + max(0, int(math.log10(sizes.max() / spread)))}e}"
            scale = max(min(spread, sizes.min()), min(spread, sizes.max()) / 10)
            digits = max(0, digits - 1 - math.floor(math.log10(scale)))
        return f"{value:z.{digits}f}"


def summarise(model: object, *, digits: int = 3, max_states: int = 24) -> Summary:
    """The tables of a model that has no `Fit`, such as a loaded one. See `Fit.summary`."""
    return summary_of(model, {}, None, 0.95, digits, max_states)


def untabled(model: object, max_states: int) -> str | None:
    """Why `model` has no tables of its states, if it has none."""
    check_integer("max_states", max_states, minimum=1)
    if not isinstance(model, Stochastic | Transducer | EmissionHMM):
        if isinstance(model, MA | Clipped):
            return "Its weights are not probabilities, so its states have no tables."
        return "There are no tables for this kind of model."
    sizes, labels = block_sizes(model), 1
    if isinstance(model, MA):
        if model.semiring.symbolic:
            return "Its weights are formulas, which `arcs` lists."
        factored = all(part.factored for part, _ in model.operators.blocks())
        labels = len(model.alphabet) * (1 if factored else sizes[0])
    if len(set(sizes)) > 1:
        return "It averages models of several sizes; summarise one of its components."
    if sizes[0] > max_states or sum(sizes) > _CLUSTERS_OF_MOST_STATES * max_states:
        return f"It has too many states for tables: max_states is {max_states:,}."
    return "It has too many arcs for tables." if labels * sum(sizes) > _MOST_CELLS else None


def summary_of(
    model: object,
    facts: Mapping[str, object],
    refits: Refits | None,
    level: float,
    digits: int,
    max_states: int,
    remarks: Sequence[str] = (),
) -> Summary:
    """The summary, with intervals at `level` if there are `refits`, and the fit's `remarks`."""
    check_integer("digits", digits, minimum=1)
    known = isinstance(model, MA | Clipped | EmissionHMM)
    facts = {"model": repr(model).strip("<>") if known else reprlib.repr(model), **facts}
    notes = [f"Note: {_printable(own)}." for own in remarks]
    if reason := untabled(model, max_states):
        return Summary(facts, (*notes, reason), (), (), (), digits)
    tabled = cast(Tabled, model)
    grids, sizes = grids_of(tabled), block_sizes(tabled)
    if len(sizes) > 1 and sizes[0] > 1:
        notes.append(f"In a decoded path, state s of cluster c has the number {sizes[0]} c + s.")
    bounds = [np.full((2, *grid.values.shape), np.nan) for grid in grids]
    if refits is not None:
        others = [grids_of(cast(Tabled, other)) for other in refits.models]
        tails = [(1 - level) / 2, (1 + level) / 2]
        for grid, own, values in zip(grids, bounds, aligned(grids, others), strict=True):
            if refits.starts_vary or grid.title != "Start":
                own[:] = np.quantile(values, tails, axis=0, method="weibull")
        notes.append(
            f"In brackets: {100 * level:g}% percentile intervals, from {len(others):,} refits to "
            f"{refits.method}."
        )
    states = tabled.states if len(sizes) == 1 else range(sizes[0])
    return Summary(facts, tuple(notes), grids, bounds, states, digits)


def _printable(text: str) -> str:
    return text if text.isprintable() else repr(text)
