"""Standard error: summaries, and progress bars if it is a terminal."""

import io
import os
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from contextvars import ContextVar
from typing import TYPE_CHECKING, NoReturn

from automata.engine.notices import on_first_compile
from learning.progress import reporting

if TYPE_CHECKING:
    from tqdm import tqdm

ESCAPES = {code: repr(chr(code))[1:-1] for code in (*range(32), *range(127, 160), 0x2028, 0x2029)}
"""For `str.translate`: a user's control characters are shown, never obeyed."""

_quiet = ContextVar("quiet", default=False)


class _ProgressBars:
    """One bar at a time, for the stage that reported last."""

    def __init__(self) -> None:
        self._bar: tqdm[NoReturn] | None = None
        self._stage = ""
        self._lock = threading.RLock()

    def __call__(self, stage: str, done: int, total: int | None) -> None:
        from tqdm import tqdm

        with self._lock:
            if self._bar is None or stage != self._stage or done < self._bar.n:
                self.close()
                self._stage = stage
                self._bar = tqdm(
                    desc=stage, total=total, initial=done, unit="", leave=False, dynamic_ncols=True
                )
            self._bar.total = total
            self._bar.update(done - self._bar.n)

    def close(self) -> None:
        with self._lock:
            if self._bar is not None:
                self._bar.close()
                self._bar = None


_BARS = _ProgressBars()


def prepare_streams() -> None:
    """Results are UTF-8 in any locale, as the readers expect; a closed stream is ignored."""
    for name in ("stdout", "stderr"):
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, "w"))  # noqa: SIM115 (it lasts until exit)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")


@contextmanager
def reporting_to_user(*, quiet: bool) -> Iterator[None]:
    """Inside the block, the user is told about progress and compiling, unless `quiet`."""
    token = _quiet.set(quiet)
    listener = _BARS if sys.stderr.isatty() and not quiet else None
    try:
        with (
            closing(_BARS),
            reporting(listener),
            on_first_compile((lambda: None) if quiet else _compiling),
            warnings.catch_warnings(),
        ):
            warnings.showwarning = lambda message, *_, **__: warn(str(message))
            yield
    finally:
        _quiet.reset(token)


def say(message: str) -> None:
    """Write to standard error, even when quiet."""
    with suppress(OSError):
        _BARS.close()
        lines = [line.translate(ESCAPES) for line in message.split("\n")]
        print(*lines, sep="\n", file=sys.stderr, flush=True)


def warn(message: str) -> None:
    """Write a warning to standard error, even when quiet."""
    say(f"automata: warning: {message}")


def note(message: str) -> None:
    """Write a summary to standard error, unless quiet."""
    if not _quiet.get():
        say(message)


def counted(count: int, noun: str) -> str:
    """Such as "1 word" or "2,000 words"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _compiling() -> None:
    say("Compiling for this machine. This takes a while, once: later runs start quickly.")
