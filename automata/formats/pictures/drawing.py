"""Pictures of a model, as Graphviz draws them.

Choosing what to show is linear in the weights stored. The layout's cost depends only on how much
is shown, which is bounded.
"""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, cast

from automata.alphabet import Word
from automata.errors import AutomataError, FormatError, InvalidSetting, MissingExtra, import_extra
from automata.files import FilePath, replacing
from automata.formats.pictures.dot import by_label, by_state
from automata.formats.pictures.process_map import MapLimits, process_map
from automata.models.clipped import Clipped
from automata.models.distribution import Distribution
from automata.models.emissions.hmm import EmissionHMM
from automata.models.inference import Stochastic
from automata.models.ma import MA, AnyModel
from automata.models.transducer import Transducer
from automata.settings import check_integer, check_number

_SOURCE_FORMATS = ("dot", "gv")
_FORMATS = (*_SOURCE_FORMATS, "svg", "png", "pdf")
_DEFAULT_THRESHOLD = 0.01
_DEFAULT_SHARE_OF_CASES = 0.02
_DEFAULT_ARCS = 90
_MANY_STATES = 500
_LEAST_COVERAGE = 0.5  # below this share of the moves, a large model is drawn by label
# Past these a notebook would pause noticeably, merely to echo a value.
_MOST_FLOATS_INLINE = 3_000_000
_MOST_OBJECTS_INLINE = 50_000


@dataclass(frozen=True, repr=False)
class Drawing:
    """A picture of a model. Notebooks show it inline.

    Attributes:
        source: The picture in the DOT language.
    """

    source: str

    def render(self, format: str = "svg") -> bytes:
        """The picture as `dot`, `svg`, `png` or `pdf`. All but the first need Graphviz."""
        if format not in _FORMATS:
            raise FormatError(f"a picture's format is one of {', '.join(_FORMATS)}, not {format!r}")
        if format in _SOURCE_FORMATS:
            return self.source.encode()
        graphviz = import_extra("graphviz", "plot")
        try:
            return bytes(graphviz.pipe("dot", format, self.source.encode(), quiet=True))
        except graphviz.ExecutableNotFound as error:
            raise MissingExtra(
                "this needs Graphviz's dot program, which is not on the PATH: install it (apt "
                "install graphviz, brew install graphviz), or write a .dot file instead"
            ) from error
        except graphviz.CalledProcessError as error:
            reason = error.stderr.decode(errors="replace").strip()
            raise FormatError(f"Graphviz failed to draw {format}: {reason}") from error

    def save(self, path: FilePath) -> None:
        """Write the picture atomically, in the format that the path's suffix names."""
        content = self.render(Path(path).suffix.lower().removeprefix("."))
        with replacing(path) as stream:
            stream.write(content)

    def __repr__(self) -> str:
        return "<Drawing: call save(path), or see source>"

    def _repr_mimebundle_(self, **_: object) -> dict[str, str]:
        try:
            return {"image/svg+xml": self.render().decode()}
        except AutomataError as error:
            return {"text/plain": f"<Drawing: {error}>"}


def draw(
    model: AnyModel | Distribution | EmissionHMM[Any],
    path: FilePath | None = None,
    *,
    cases: Iterable[Word] | None = None,
    max_states: int = 50,
    max_arcs: int | None = None,
    threshold: float | None = None,
    by: Literal["state", "label"] | None = None,
) -> Drawing:
    """Draw a model, keeping what carries the most weight. The caption says what was left out.

    Args:
        model: Any model. Of a clipped distribution, the signed model is drawn.
        path: Where to write the picture, if anywhere: `.dot`, or with the `plot` extra and
            Graphviz, `.svg`, `.png` or `.pdf`.
        cases: Words to count, such as the training sample. The picture is then a process map:
            a box is named by the events that enter it, and an arrow has the number of cases that
            take it. `threshold` is then a share of the cases, by default 0.02.
        max_states: The most states to show. Of a mixture, the heaviest components that fit.
        max_arcs: The most arrows to show between states; one arrow holds all of a pair's labels.
            By default 90, and in a process map about two for each box.
        threshold: Leave out an arrow with less than this share of what leaves its state, unless
            it is on the path that shows a busy state. A loop does not count as leaving. By default
            0.01 for probabilities in floating point, and 0 for any other model.
        by: What a node stands for. With `label`, a stochastic model's states are summed out, and
            an arrow has the chance that one label follows another. That is the default only for
            over 500 states, if those that fit would carry less than half of the moves.
    """
    drawn = model.model if isinstance(model, Clipped) else model
    if not isinstance(drawn, MA | EmissionHMM):
        raise InvalidSetting(f"draw takes a model, such as fit.model, not a {type(model).__name__}")
    check_integer("max_states", max_states, minimum=1)
    check_integer("max_arcs", max_arcs, minimum=1, optional=True)
    check_number("threshold", threshold, maximum=1, optional=True)
    if by not in ("state", "label", None):
        raise InvalidSetting(f'by must be "state" or "label", not {by!r}')
    if isinstance(model, EmissionHMM):
        if cases is not None or by == "label":
            raise InvalidSetting("an EmissionHMM has no labels to map: it is drawn by state")
        faint = _DEFAULT_THRESHOLD if threshold is None else threshold
        picture = by_state(model.chain, max_states, max_arcs or _DEFAULT_ARCS, faint, model)
        drawing = Drawing(picture.source)
    elif cases is None:
        drawing = Drawing(
            _source(cast(AnyModel, drawn), by, max_states, max_arcs or _DEFAULT_ARCS, threshold)
        )
    else:
        share = _DEFAULT_SHARE_OF_CASES if threshold is None else threshold
        drawing = Drawing(process_map(model, cases, by, MapLimits(max_states, max_arcs, share)))
    if path is not None:
        drawing.save(path)
    return drawing


def _source(
    model: AnyModel, by: str | None, max_states: int, max_arcs: int, threshold: float | None
) -> str:
    if threshold is None:
        learnt = isinstance(model, Stochastic | Transducer) and not model.semiring.exact
        threshold = _DEFAULT_THRESHOLD if learnt else 0.0
    if by != "label":
        source, coverage = by_state(model, max_states, max_arcs, threshold)
        fragment = model.n_states > _MANY_STATES and coverage < _LEAST_COVERAGE and threshold > 0
        if by == "state" or not (fragment and isinstance(model, Stochastic)):
            return source
    if not isinstance(model, Stochastic):
        raise InvalidSetting(f"only a PFA, a process or an HMM is drawn by label, not {model!r}")
    return by_label(model, max_states, max_arcs, threshold).source


def notebook_bundle(model: AnyModel | EmissionHMM[Any]) -> dict[str, str]:
    """What a notebook shows for `model`: its text, and its picture if that is quick to make."""
    bundle = {"text/plain": repr(model)}
    operators = (model.chain if isinstance(model, EmissionHMM) else model).operators
    stored = model.n_states + sum(weights.size for weights in operators.stored())
    if stored > (_MOST_OBJECTS_INLINE if model.initial.dtype == object else _MOST_FLOATS_INLINE):
        return bundle
    # Merely echoing a value must not fail, whatever a user's own labels or weights do.
    with suppress(Exception):
        bundle["image/svg+xml"] = draw(model).render().decode()
    return bundle
