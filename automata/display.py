"""How notebooks and Hypothesis show a model. Both ways are built on the models, hence hooks."""

from collections.abc import Callable

renderer: Callable[[object], object] | None = None
"""Turns a model into a MIME bundle. The package sets it when it is imported."""

source: Callable[[object], str] = repr
"""Gives the text that pretty printers show. `automata.strategies` makes it a constructor call."""


def mime_bundle(model: object) -> object:
    """The renderer's bundle; None leaves the notebook to print the model."""
    return renderer(model) if renderer else None


def pretty(model: object) -> str:
    """The text for a pretty printer."""
    return source(model)
