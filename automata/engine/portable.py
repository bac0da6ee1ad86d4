"""Kernels that have one source, and run either compiled or as plain Python.

Plain Python serves weights that are objects, and jobs that end sooner than the compiler would
load. So this module imports no Numba. A portable kernel allocates nothing. Its arguments are
numbers, arrays of one dimension and named tuples of those, whose methods it may call.
"""

import threading
from collections.abc import Callable
from typing import Concatenate, Generic, ParamSpec, TypeVar

import numpy as np

_P = ParamSpec("_P")
_R = TypeVar("_R")
_Class = TypeVar("_Class", bound=type)

SMALL_JOB = 8_000
"""So many steps of plain Python take a few hundredths of a second."""
_SMALL_JOB_ONCE_LOADED = 250
_ALL_SMALL_JOBS = 100_000  # for one kernel, after which loading it would have been as quick

_NUMBERS = (int, float)
_unregistered: list[tuple[Callable[..., object], bool]] = []
_classes: list[type] = []
_registering = threading.Lock()


class Portable(Generic[_P, _R]):
    """A kernel. Its caller puts an estimate of the number of steps before the arguments."""

    _any_loaded = False

    def __init__(self, function: Callable[_P, _R]) -> None:
        self._plain = function
        self._compiled: Callable[_P, _R] | None = None
        self._spent = 0

    def __call__(self, steps: int, /, *arguments: _P.args, **keywords: _P.kwargs) -> _R:
        if all(map(_compiles, arguments)) and (compiled := self._worth_compiling(steps)):
            return compiled(*arguments, **keywords)
        plain: Callable[..., _R] = self._plain
        return plain(*map(_viewed, arguments))

    def _worth_compiling(self, steps: int) -> Callable[_P, _R] | None:
        self._spent += steps
        small = _SMALL_JOB_ONCE_LOADED if Portable._any_loaded else SMALL_JOB
        if self._compiled is None and (steps > small or self._spent > _ALL_SMALL_JOBS):
            from automata.engine.simd import jit

            with _registering:
                while _unregistered:
                    helper, inline = _unregistered.pop()
                    (jit.inlined if inline else jit.inner)(helper)
                self._compiled = jit.with_methods(self._plain, _classes)
            Portable._any_loaded = True
        return self._compiled


def portable(function: Callable[_P, _R]) -> Callable[Concatenate[int, _P], _R]:
    """Make a `Portable` kernel."""
    return Portable(function)


def portable_helper(function: Callable[_P, _R]) -> Callable[_P, _R]:
    """Mark a function that portable kernels call."""
    _unregistered.append((function, False))
    return function


def portable_inline(function: Callable[_P, _R]) -> Callable[_P, _R]:
    """Like `portable_helper`, where the call would cost as much as the body."""
    _unregistered.append((function, True))
    return function


def portable_methods(cls: _Class) -> _Class:
    """Mark a named tuple whose methods portable kernels call."""
    _classes.append(cls)
    return cls


def _compiles(value: object) -> bool:
    if isinstance(value, np.ndarray):
        return not value.dtype.hasobject
    if isinstance(value, tuple):
        return all(map(_compiles, value))
    return isinstance(value, _NUMBERS)


def _viewed(value: object) -> object:
    """A memory view gives Python's numbers, which are quicker than NumPy's and never overflow."""
    if isinstance(value, np.ndarray) and value.dtype.kind in "bif":
        return memoryview(value.data)
    if isinstance(value, tuple):
        return tuple.__new__(type(value), map(_viewed, value))
    return value
