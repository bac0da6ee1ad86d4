"""How kernels are compiled: on first use, without the GIL, and cached on disk."""

import inspect
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache
from types import FunctionType
from typing import ParamSpec, TypeVar, cast

import numba
import numpy as np
from numba.core import event
from numba.extending import overload_method, register_jitable

from automata.engine.notices import announce_compile
from automata.engine.simd.cache import KernelCache, methods_of

_P = ParamSpec("_P")
_R = TypeVar("_R")

_jit = cast(Callable[..., Callable[[object], object]], numba.njit)
# Unlike njit, this does not compile a helper again for each constant that it is called with.
_jitable = cast(Callable[..., Callable[[object], object]], register_jitable)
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
    return _helper(function)


def inlined(function: Callable[_P, _R]) -> Callable[_P, _R]:
    """Like `inner`, for a small helper whose call would cost as much as its body."""
    return _helper(function, forceinline=True)


def allocating(function: Callable[_P, _R]) -> Callable[_P, _R]:
    """Like `inner`, for a helper of a `kernel` that does allocate."""
    return _helper(function, _nrt=True)


def with_methods(function: Callable[_P, _R], classes: Iterable[type]) -> Callable[_P, _R] | None:
    """A `lean_kernel` that may call the methods of these named tuples; None without the JIT."""
    if numba.config.DISABLE_JIT:
        return None
    for cls in classes:
        for name, method in methods_of(cls).items():
            _register_method(name, tuple(inspect.signature(method).parameters))
    return lean_kernel(function)


@cache
def _register_method(name: str, parameters: tuple[str, ...]) -> None:
    def choose(this: object, *_arguments: object) -> FunctionType | None:
        return methods_of(getattr(this, "instance_class", object)).get(name)

    kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
    vars(choose)["__signature__"] = inspect.Signature(
        [inspect.Parameter(own, kind) for own in parameters]
    )
    options = _HELPER | {"forceinline": True}
    overload_method(numba.types.BaseNamedTuple, name, jit_options=options, strict=False)(choose)


def _helper(function: Callable[_P, _R], **changes: bool) -> Callable[_P, _R]:
    vars(function)["options"] = options = _HELPER | changes  # for the cache key
    return cast(Callable[_P, _R], _jitable(**options)(function))


def _cached(function: Callable[_P, _R], *, allocates: bool) -> Callable[_P, _R]:
    if numba.config.DISABLE_JIT:
        return np.errstate(all="ignore")(function)  # as silent as compiled arithmetic
    options = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": allocates}
    compiled = _jit(**options)(function)
    vars(function)["options"] = options  # for the cache key
    with suppress(RuntimeError):  # no folder can be written to, so each process compiles for itself
        vars(compiled)["_cache"] = KernelCache(function)
    return cast(Callable[_P, _R], compiled)


def _watch_compiles() -> None:
    def on_start(_listener: object, _event: object) -> None:
        announce_compile()

    members = {"on_start": on_start, "on_end": lambda _listener, _event: None}
    event.register("numba:compile", type("Watcher", (event.Listener,), members)())


_watch_compiles()
