"""How kernels are compiled: on first use, without the GIL, and cached on disk."""

import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import ParamSpec, TypeVar, cast

import numba
from numba.core import event
from numba.extending import register_jitable

from automata.engine.notices import announce_compile

_P = ParamSpec("_P")
_R = TypeVar("_R")

_jit = cast(Callable[..., Callable[[object], object]], numba.njit)
# Unlike njit, this does not compile a helper again for each constant that it is called with.
_helper = cast(Callable[..., Callable[[object], object]], register_jitable)
_HELPER = {
    "error_model": "numpy",
    "no_cpython_wrapper": True,
    "no_cfunc_wrapper": True,
    "_nrt": False,
}


def kernel(function: Callable[_P, _R]) -> Callable[_P, _R]:
    """Compile a function that Python calls. It may allocate arrays."""
    return _cached(function, allocates=True)


def lean_kernel(function: Callable[_P, _R]) -> Callable[_P, _R]:
    """Compile a function that Python calls and that neither allocates nor returns an array.

    It counts no references. Those counts are atomic, so threads that share an array would
    contend on every slice of it.
    """
    return _cached(function, allocates=False)


def inner(function: Callable[_P, _R]) -> Callable[_P, _R]:
    """Compile a helper that only kernels call, and that neither allocates nor returns an array."""
    return cast(Callable[_P, _R], _helper(**_HELPER)(function))


def inlined(function: Callable[_P, _R]) -> Callable[_P, _R]:
    """Like `inner`, for a small helper whose call would cost as much as its body."""
    return cast(Callable[_P, _R], _helper(forceinline=True, **_HELPER)(function))


def allocating(function: Callable[_P, _R]) -> Callable[_P, _R]:
    """Like `inner`, for a helper of a `kernel` that does allocate."""
    return cast(Callable[_P, _R], _helper(**_HELPER | {"_nrt": True})(function))


def _cached(function: Callable[_P, _R], *, allocates: bool) -> Callable[_P, _R]:
    options = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": allocates}
    # Numba's cache is named after the function and notices changes in its own file alone. After
    # an upgrade it would serve code built from the old helpers, so the name covers those too.
    folders = dict.fromkeys([Path(__file__).parent, Path(function.__code__.co_filename).parent])
    function.__qualname__ += "".join(f"_{_digest(folder)}" for folder in folders)
    try:
        compiled = _jit(cache=True, **options)(function)
    except RuntimeError:  # no folder can be written to, so each process compiles for itself
        compiled = _jit(**options)(function)
    return cast(Callable[_P, _R], compiled)


@cache
def _digest(folder: Path) -> str:
    """A checksum of the modules in `folder` that hold compiled code."""
    sources = (path.read_bytes() for path in sorted(folder.glob("*.py")))
    compiled = (text for text in sources if b"engine.compiling" in text or b"llvmlite" in text)
    return f"{zlib.crc32(b''.join(compiled)):08x}"


def _watch_compiles() -> None:
    def on_start(_listener: object, _event: object) -> None:
        announce_compile()

    members = {"on_start": on_start, "on_end": lambda _listener, _event: None}
    event.register("numba:compile", type("Watcher", (event.Listener,), members)())


_watch_compiles()
