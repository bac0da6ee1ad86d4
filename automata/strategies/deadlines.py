"""Keeping the library's one-off costs out of the examples that Hypothesis times.

The library imports SciPy, SymPy and Numba and loads its kernels on first use, which would break the
first example's deadline. Strategies can be made inside an example, so the only moment that is never
timed is their import, and the work is done then. Nothing is compiled: under a deadline, a kernel
that is not on disk runs small jobs as Python.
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
        return hypothesis.currently_in_test_context() and hypothesis.settings().deadline is not None

    def excuse(self, seconds: float) -> None:
        # Recent releases can leave one-off work out of an example's time, as they do collections.
        timing = sys.modules.get("hypothesis.internal.conjecture.junkdrawer")
        if exclude := getattr(timing, "exclude_from_timing", None):
            exclude(seconds)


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
