"""Plots of a fit's history, of Hankel singular values, of a word's posterior and of many words.

Each draws on the Matplotlib axes that it is given, or on a new figure, and returns the axes.
They need the `plot` extra. Labels are set as plain text, so a dollar sign is not mathematics.
"""

from collections.abc import Hashable, Iterable, Iterator
from itertools import chain
from typing import TYPE_CHECKING, Any, Literal, cast

import numpy as np

from automata.alphabet import END, Word
from automata.arrays import Floats, offsets_of
from automata.engine.corpus.words import Words
from automata.errors import InvalidModel, InvalidSetting, import_extra
from automata.formats.pictures.dot import shown
from automata.models.emissions.hmm import EmissionHMM
from automata.models.inference import Stochastic
from automata.settings import check_choice, check_integer
from learning.data.sample import as_sample
from learning.data.segments import Decoder, emitting_paths
from learning.fit import Fit
from learning.summary.index_plot import draw_index_plot

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_MARKERS = 60
_MOST_NAMED_POSITIONS = 80


def plot_history(fit: Fit[object], *, ax: "Axes | None" = None) -> "Axes":
    """Plot the training log-likelihood at each pass of an iterative learner."""
    if not isinstance(fit, Fit):
        raise InvalidSetting(f"plot_history takes what a learner returns, not {fit!r}")
    if not fit.history:
        raise InvalidSetting(f"this fit by {fit.learner} has no history of passes to plot")
    ax = _axes(ax)
    _line(ax, np.array(fit.history), fit.learner)
    state = "converged" if fit.converged else "did not converge"
    ax.set(xlabel="pass", ylabel="training log-likelihood")
    ax.set_title(f"{fit.learner}: {state}", parse_math=False)
    ax.ticklabel_format(axis="y", useOffset=False)
    return ax


def plot_singular_values(
    source: "Fit[object] | Iterable[Word] | Floats", *, count: int = 50, ax: "Axes | None" = None
) -> "Axes":
    """Plot Hankel singular values on a log scale. A gap after the n-th suggests n states.

    Args:
        source: Words, a fit by `Spectral` (whose size is then marked), or the values themselves.
        count: How many of the largest to show.
        ax: Where to draw.
    """
    check_integer("count", count, minimum=1)
    values = _singular_values(source, count)[:count]
    # Below this they are rounding error, and would take most of a log scale.
    values = values[values > values.max(initial=0) * 1e-14]
    if not len(values):
        raise InvalidSetting("there is no positive singular value to plot")
    ax = _axes(ax)
    _line(ax, values, "singular values")
    if isinstance(source, Fit) and (size := getattr(source.model, "n_states", 0)):
        ax.axvline(size + 0.5, color="0.4", linestyle="--", label=f"{size} states kept")
        ax.legend()
    ax.set(xlabel="rank", ylabel="singular value", yscale="log", title="Hankel singular values")
    return ax


def plot_posterior(
    model: Decoder, word: Iterable[object], *, max_states: int = 25, ax: "Axes | None" = None
) -> "Axes":
    """Plot how probable each state is at each position of `word`, given the whole word.

    Args:
        model: A `PFA`, `StoppingHMM`, `Process`, `HMM` or `EmissionHMM`.
        word: Each column is the state that emits the label under it, or that ends the word.
        max_states: The most rows. The states that the word uses least are left out.
        ax: Where to draw.
    """
    if not isinstance(model, Stochastic | EmissionHMM):
        raise InvalidSetting(f"{model!r} has no hidden states to plot: pass a PFA or an HMM")
    check_integer("max_states", max_states, minimum=1)
    labels = tuple(word) if isinstance(model, Stochastic) else ()
    posterior = model.posterior(labels) if isinstance(model, Stochastic) else model.posterior(word)
    if not len(posterior):
        raise InvalidSetting("the empty word has no position to plot")
    states = np.sort(np.argsort(-posterior.sum(axis=0), kind="stable")[:max_states])
    names = [*map(shown, labels[:_MOST_NAMED_POSITIONS]), str(END) if model.stops else "next"]
    named = isinstance(model, Stochastic) and len(posterior) <= _MOST_NAMED_POSITIONS
    slanted = named and max(map(len, names)) > 4
    width = float(np.clip(2 + 0.3 * len(posterior), 6, 14))
    ax = _axes(ax, (width, 2 + 0.2 * len(states) + slanted * 0.06 * max(map(len, names))))
    image = ax.imshow(
        posterior[:, states].T, aspect="auto", vmin=0, vmax=1, cmap="Blues", interpolation="nearest"
    )
    ax.figure.colorbar(image, ax=ax, label="probability")
    ax.set_yticks(
        range(len(states)), [shown(model.states[own]) for own in states], parse_math=False
    )
    if named:
        places = range(len(posterior))
        ax.set_xticks(places, names[: len(places)], parse_math=False, usetex=False)
    if slanted:
        for text in ax.get_xticklabels():
            text.set(rotation=50, horizontalalignment="right", rotation_mode="anchor")
    some = f" (the {len(states)} most used of {model.n_states:,})"
    title = "Posterior of the states" + some * (len(states) < model.n_states)
    ax.set(xlabel="symbol" if named else "position", ylabel="state", title=title)
    return ax


def plot_sequences(
    words: Iterable[object],
    model: Decoder | None = None,
    *,
    colour: Literal["label", "state"] | None = None,
    groups: Iterable[Hashable] | None = None,
    ax: "Axes | None" = None,
) -> "Axes":
    """An index plot: a row for each word and a column for each step, with like words together.

    Args:
        words: Gaps are left blank. Of more than 2,000 words or steps, evenly spaced ones are drawn.
        model: A mixture groups the words by cluster. Any other model colours them by state.
        colour: By "label", or by the "state" on the likeliest path, in place of that default.
        groups: A name for each word, to group them by.
        ax: Where to draw.
    """
    check_choice("colour", colour, ("label", "state", None))
    words = list(words) if isinstance(words, Iterator) else words
    clusters = None if model is None else _clusters(model, words)
    by_label = model is None or (clusters is not None and not isinstance(model, EmissionHMM))
    colour = colour or ("label" if by_label else "state")
    if colour == "label":
        sample = as_sample(cast(Iterable[Word], words))
        names, codes = tuple(sample.alphabet), sample.encoded
    elif model is None:
        raise InvalidSetting("to colour by state, pass the model that decodes the words")
    else:
        paths = list(emitting_paths(model, words))
        flat = np.fromiter(chain.from_iterable(paths), np.int32)
        names, codes = model.states, Words(flat, offsets_of(np.fromiter(map(len, paths), np.int64)))
    if not len(codes.symbols):
        raise InvalidSetting("the words have no step to plot")
    titles = (clusters or [""] * len(codes)) if groups is None else list(groups)
    if len(titles) != len(codes):
        raise InvalidSetting(f"there are {len(codes)} words but {len(titles)} groups")
    ax = _axes(ax, (9, float(np.clip(1.6 + 0.25 * len(codes), 2.2, 7))))
    draw_index_plot(ax, codes, names, titles, colour)
    if clusters and groups is None:
        ax.set_ylabel("cluster")
    return ax


def _clusters(model: Decoder, words: Iterable[object]) -> list[Hashable] | None:
    """The likeliest cluster of each word, if the model is a mixture."""
    from learning.em.families.mixtures import memberships

    try:
        shares = memberships(cast(Any, model), cast(Iterable[Word], words))
    except InvalidModel:
        return None
    named = shares.shape[1] == model.n_states and model.names is not None
    return [model.states[own] if named else own for own in shares.argmax(axis=1).tolist()]


def _singular_values(source: "Fit[object] | Iterable[Word] | Floats", count: int) -> Floats:
    if isinstance(source, Fit):
        if not hasattr(source, "singular_values"):
            raise InvalidSetting(
                f"a fit by {source.learner} has no singular values: pass its words"
            )
        return np.asarray(source.singular_values, np.float64)
    if isinstance(source, np.ndarray) and source.ndim == 1 and source.dtype.kind == "f":
        return source
    from learning.moments.spectral import singular_values

    return singular_values(source, count)


def _axes(ax: "Axes | None", size: tuple[float, float] = (6.4, 4)) -> "Axes":
    if ax is not None:
        return ax
    pyplot = import_extra("matplotlib.pyplot", "plot")
    return cast("Axes", pyplot.subplots(figsize=size, layout="constrained")[1])


def _line(ax: "Axes", values: Floats, label: str) -> None:
    marker = "o" if len(values) <= _MOST_MARKERS else ""
    ax.plot(np.arange(1, len(values) + 1), values, marker=marker, markersize=3, label=label)
    ax.locator_params(axis="x", integer=True)
    ax.grid(alpha=0.3)
