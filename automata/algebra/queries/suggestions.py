"""Name the labels that a mistyped one may have meant."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from automata.alphabet import Label
from automata.errors import UnknownSymbol

_MOST_SUGGESTED = 5
_MOST_COMPARED = 20_000  # labels; each costs some microseconds


@contextmanager
def suggesting(labels: Sequence[Label]) -> Iterator[None]:
    """Add to an `UnknownSymbol` the labels that contain its own, or else are spelt like it."""
    try:
        yield
    except UnknownSymbol as error:
        from difflib import get_close_matches

        typed = str(error.label).casefold()
        names = {str(own).casefold(): str(own) for own in labels[:_MOST_COMPARED]}
        near = [name for name in names if len(typed) > 1 and typed in name]
        if near := near[:_MOST_SUGGESTED] or get_close_matches(typed, names, cutoff=0.75):
            listed = " or ".join(f'"{names[name]}"' for name in near)
            error.add_context(after=f"; did you mean {listed}?")
        raise
