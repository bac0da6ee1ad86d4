"""A thread pool that survives a fork and gives results in a fixed order.

Callers cut work into pieces that do not depend on the number of threads, so results do not either.
"""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from functools import cache
from typing import TypeVar

from automata.errors import InvalidSetting

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

_this_thread = threading.local()


def thread_count() -> int:
    """`AUTOMATA_THREADS` if it is set, otherwise the number of cores that this process may use."""
    if setting := os.environ.get("AUTOMATA_THREADS"):
        if not setting.isdecimal() or int(setting) < 1:
            raise InvalidSetting(f"AUTOMATA_THREADS must be a positive integer, not {setting!r}")
        return int(setting)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def stay_on_this_thread() -> None:
    """Make later work that starts on this thread run on it alone."""
    _this_thread.alone = True


def in_order(function: Callable[[_Item], _Result], items: Sequence[_Item]) -> Iterator[_Result]:
    """`map(function, items)` on the pool. Calls made from inside `function` use one thread."""
    if len(items) < 2 or hasattr(_this_thread, "alone") or (threads := thread_count()) == 1:
        yield from map(function, items)
        return
    pending: deque[Future[_Result]] = deque()
    try:
        for item in items:
            pending.append(_pool(threads).submit(copy_context().run, function, item))
            if len(pending) > 2 * threads:  # bounds the results that wait in memory
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()


def for_each(function: Callable[[_Item], object], items: Sequence[_Item]) -> None:
    """Call `function` on every item, on the pool, for its effects."""
    if len(items) == 1:  # the generator would be a tenth of a short word's time
        function(items[0])
    else:
        deque(in_order(function, items), maxlen=0)


@cache
def _pool(threads: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(threads, "automata", initializer=stay_on_this_thread)


if hasattr(os, "register_at_fork"):
    # A child inherits the pool but not its threads.
    os.register_at_fork(after_in_child=_pool.cache_clear)
