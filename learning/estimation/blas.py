"""Holds BLAS to one thread.

How it cuts up its sums depends on the count, and a fit must not. Its idle threads also spin, which
takes the processor from ours.
"""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache

import scipy.linalg  # noqa: F401 (its BLAS must be loaded before the controller looks for it)
from threadpoolctl import ThreadpoolController

_lock = threading.Lock()
_limit = ExitStack()
_holders = 0


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """The limit is the whole process's, so the last caller to leave is the one to lift it."""
    global _holders
    with _lock:
        if not _holders:
            _limit.enter_context(_controller().limit(limits=1, user_api="blas"))
        _holders += 1
    try:
        yield
    finally:
        with _lock:
            _holders -= 1
            if not _holders:
                _limit.close()


@cache
def _controller() -> ThreadpoolController:
    return ThreadpoolController()
