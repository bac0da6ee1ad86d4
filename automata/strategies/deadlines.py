"""Keeping the library's one-off costs out of the examples that Hypothesis times.

The library imports SciPy, SymPy and Numba and loads its kernels on first use, which would break the
first example's deadline. Strategies can be made inside an example, so the only moment that is never
timed is their import, and the work is done then. A kernel that is not on disk is compiled when it
is first called, and Hypothesis is told not to count the wait. If it cannot be told, small jobs run
as Python, which is slower and may round differently.
"""

import pkgutil
import sys
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from automata.engine import notices
from automata.engine.simd.jit import load_cached_kernels
from automata.errors import MissingExtra, import_extra
from automata.semirings.symbols import symbolic

if TYPE_CHECKING:
    import hypothesis
else:
    hypothesis = import_extra("hypothesis", "hypothesis")


class _HypothesisStopwatch(notices.Stopwatch):
    def has_deadline(self) -> bool:
        timed = hypothesis.currently_in_test_context() and hypothesis.settings().deadline
        return bool(timed) and not self.excuse(0.0)

    def excuse(self, seconds: float) -> bool:
        # Recent releases can leave one-off work out of an example's time, as they do collections.
        # The function is private, so it may be missing, or change in any way.
        try:
            sys.modules["hypothesis.internal.conjecture.junkdrawer"].exclude_from_timing(seconds)
        except Exception:
            return False
        return True


def prepare() -> None:
    """Do now whatever the library would otherwise do on first use."""
    notices.stopwatch = _HypothesisStopwatch()
    folder = str(Path(__file__).parents[1])
    for module in pkgutil.walk_packages([folder], "automata."):
        if not module.name.startswith(("automata.strategies", "automata.laws")):
            with suppress(MissingExtra):
                pkgutil.resolve_name(module.name)
    load_cached_kernels()
    (symbol,) = symbolic("p").symbols
    str(abs(1 / (1 - symbol)) < 1)  # SymPy imports much of itself on first use too
