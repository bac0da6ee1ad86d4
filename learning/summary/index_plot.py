"""Draws a sequence index plot: a row of coloured steps for each word."""

from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from automata.alphabet import GAP, Alphabet
from automata.arrays import Codes, Flags, Indices
from automata.engine.corpus.words import Words
from automata.formats.pictures.dot import shown

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_DRAWN = 2000  # rows, and columns
_MOST_COLOURS = 18
_MOST_NAMED_GROUPS = 40
_FEW_GROUPS = 4  # with more, names of two lines would overlap
_GUTTER = 0.012  # of the height, between groups
_OTHER, _BLANK = (0.75, 0.75, 0.75), (1.0, 1.0, 1.0)


def draw_index_plot(
    ax: "Axes", words: Words, names: Sequence[Hashable], groups: Sequence[Hashable], title: str
) -> None:
    """`words` hold indices into `names`, which the legend lists under `title`."""
    from matplotlib import colormaps
    from matplotlib.patches import Patch

    counts = np.bincount(words.symbols[words.symbols != GAP], minlength=len(names))
    kept = np.sort(
        np.argsort(-counts, kind="stable")[: min(np.count_nonzero(counts), _MOST_COLOURS)]
    )
    # The strong shades come first. Grey is kept for the rest.
    shades = [
        colormaps["tab20"](at)[:3] for at in (*range(0, 20, 2), *range(1, 20, 2)) if at // 2 != 7
    ]
    palette = np.array([*[_OTHER] * len(names), _BLANK])
    # Where they suffice, a name has the same colour in every plot of its model or alphabet.
    slots = kept if len(names) <= _MOST_COLOURS else np.arange(len(kept))
    palette[kept] = np.array(shades)[slots]

    titles, longest = Alphabet.sorted(set(groups)), int(words.lengths.max())
    numbers = np.array([titles.symbols[own] for own in groups])
    steps, blocks, ticks = _spaced(longest, _MOST_DRAWN), [], {}
    many = len(titles) > _MOST_NAMED_GROUPS
    gutter = 0 if many else int(_GUTTER * min(len(words), _MOST_DRAWN))
    order = np.argsort(numbers, kind="stable")
    height, space = 0, "\n" if len(titles) <= _FEW_GROUPS else " "
    for name, members in zip(titles, np.split(order, np.bincount(numbers).cumsum()), strict=False):
        drawn = members[_spaced(len(members), -(-len(members) * _MOST_DRAWN // len(words)))]
        cells = words.symbols.take(words.offsets[drawn, None] + steps, mode="clip")
        blocks += [_sorted(cells, steps < words.lengths[drawn, None])]
        blocks += [np.full((gutter, len(steps)), GAP)]
        ticks[height + len(drawn) / 2] = f"{shown(name)}{space}(n = {len(members):,})"
        height += len(drawn) + gutter
    image, extent = palette[np.vstack(blocks[:-1])], (0, longest, height - gutter, 0)
    ax.imshow(image, aspect="auto", interpolation="nearest", extent=extent)
    if len(titles) == 1 or many:
        ax.set(yticks=[], ylabel=f"{len(words):,} words" if len(words) > 1 else "")
    else:
        ax.set_yticks(list(ticks), list(ticks.values()), parse_math=False, usetex=False)
        ax.tick_params(axis="y", length=0)
    ax.set_xlabel("position")
    ax.locator_params(axis="x", integer=True)
    keys = [(shown(names[own]), palette[own]) for own in kept.tolist()]
    keys += [("others", _OTHER)] * bool(len(kept) < np.count_nonzero(counts))
    handles = [Patch(color=tuple(shade)) for _, shade in keys]
    legend = ax.legend(
        handles,
        [""] * len(keys),
        title=title,
        loc="upper left",
        bbox_to_anchor=(1, 1),
        frameon=False,
    )
    for text, (name, _) in zip(legend.get_texts(), keys, strict=True):
        text.set(text=name, parse_math=False, usetex=False)


def _spaced(count: int, most: int) -> Indices:
    return np.arange(min(count, most)) * count // min(count, most)


def _sorted(cells: Codes, inside: Flags) -> Codes:
    """The rows, by the commonest code in each, and then step by step from the start.

    A gap sorts as the next code that was seen, or it would part words that are alike.
    """
    rows, width = np.where(inside, cells, GAP), cells.shape[1]
    commonest = [np.bincount(row[row != GAP], minlength=1).argmax() for row in rows]
    places = np.where(rows == GAP, width - 1, np.arange(width))
    following = np.minimum.accumulate(places[:, ::-1], axis=1)
    return rows[np.lexsort([*np.take_along_axis(rows, following, axis=1).T, commonest])]
