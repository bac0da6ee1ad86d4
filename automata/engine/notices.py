"""Telling callers of a wait for the compiler, and asking if they can wait. Imports no Numba."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

_waiting: list[Callable[[], None]] = []


class Stopwatch:
    """What a kernel that is not yet compiled asks of whoever times its caller. Nobody does here."""

    def has_deadline(self) -> bool:
        """Whether the caller cannot wait, so that a small job had better run as Python."""
        return False

    def excuse(self, seconds: float) -> bool:
        """Hear of time lost because the kernel was not ready; say if it will go uncounted."""
        return False


stopwatch = Stopwatch()
"""`automata.strategies` puts Hypothesis's here."""


@contextmanager
def on_first_compile(callback: Callable[[], None]) -> Iterator[None]:
    """Call `callback`, once, if a kernel that is not cached has to be compiled inside the block."""
    _waiting.append(callback)
    try:
        yield
    finally:
        with suppress(ValueError):
            _waiting.remove(callback)


def announce_compile() -> None:
    """Run and forget the waiting callbacks. Numba compiles under a lock, so calls never overlap."""
    while _waiting:
        _waiting.pop()()
