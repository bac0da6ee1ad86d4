"""How kernels are compiled: on first use, without the GIL, and cached on disk.

For a caller who cannot wait, a kernel that is not on disk runs small jobs as plain Python instead.
"""

import inspect
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache, partial
from types import FunctionType
from typing import ParamSpec, TypeVar, cast

import numba
import numpy as np
from numba.core import event
from numba.core.dispatcher import Dispatcher
from numba.extending import overload_method, register_jitable

from automata.engine import notices
from automata.engine.simd.cache import KernelCache, methods_of

_P = ParamSpec("_P")
_R = TypeVar("_R")

_jit = numba.njit
# Unlike njit, this does not compile a helper again for each constant that it is called with.
_jitable = cast(Callable[..., Callable[[object], object]], register_jitable)
_HELPER = {
    "error_model": "numpy",
    "no_cpython_wrapper": True,
    "no_cfunc_wrapper": True,
    "_nrt": False,
}
_SMALL_JOB = 200_000  # numbers in the arguments, most of them working memory
_SLOW_SECONDS = 0.2  # a kernel that once takes Python so long is worth compiling

_loaders: dict[object, Callable[[], None]] = {}  # of the kernels not yet sought on disk


def load_cached_kernels() -> None:
    """Load all that the disk holds of the kernels imported so far. Nothing is compiled."""
    while _loaders:
        _loaders.popitem()[1]()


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
    plain = np.errstate(all="ignore")(function)  # as silent as compiled arithmetic
    if numba.config.DISABLE_JIT:
        return plain
    options = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": allocates}
    compiled = _jit(**options)(function)
    vars(function)["options"] = options  # for the cache key
    with suppress(RuntimeError):  # no folder can be written to, so each process compiles for itself
        vars(compiled)["_cache"] = kept = KernelCache(function)
        _loaders[compiled] = partial(kept.load_into, compiled)
    # Numba calls this only when it has no code for the arguments, and then calls what it returns.
    vars(compiled)["_compile_for_args"] = _StandIn(plain, compiled)
    return cast(Callable[_P, _R], compiled)


class _StandIn:
    """Chooses what runs a job for which a kernel has no code yet, and reports the time lost."""

    def __init__(self, plain: Callable[..., object], compiled: Dispatcher) -> None:
        self._plain, self._compiled = plain, compiled
        self._compile_for, self._slow = compiled._compile_for_args, False

    def __call__(self, *arguments: object) -> object:
        hurried = notices.stopwatch.has_deadline() and not self._slow
        if hurried and (load := _loaders.pop(self._compiled, None)):
            self._timed(load)
            return self._compiled
        if hurried and _numbers_in(arguments) <= _SMALL_JOB:
            return partial(self._timed, self._plain)
        return self._timed(self._compile_for, *arguments)

    def _timed(self, job: Callable[..., object], *arguments: object) -> object:
        start = time.perf_counter()
        try:
            return job(*arguments)
        finally:
            seconds = time.perf_counter() - start
            self._slow |= job is self._plain and seconds > _SLOW_SECONDS
            notices.stopwatch.excuse(seconds)


def _numbers_in(value: object) -> int:
    if isinstance(value, tuple):
        return sum(map(_numbers_in, value))
    return value.size if isinstance(value, np.ndarray) else 1


def _watch_compiles() -> None:
    def on_start(_listener: object, _event: object) -> None:
        notices.announce_compile()

    members = {"on_start": on_start, "on_end": lambda _listener, _event: None}
    event.register("numba:compile", type("Watcher", (event.Listener,), members)())


_watch_compiles()
