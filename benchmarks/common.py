"""What the benchmarks share: the data folder, timing, peak memory and tables."""

import argparse
import math
import multiprocessing
import resource
import statistics
import sys
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path


def parser(description: str | None, *, data: bool = True) -> argparse.ArgumentParser:
    """A command line whose first argument, if `data`, is the folder of public data."""
    arguments = argparse.ArgumentParser(description=description)
    if data:
        arguments.add_argument("data", type=Path, help="folder holding pautomac/, spice/, real/")
    return arguments


def seconds(
    job: Callable[[], object],
    *,
    repeats: int = 5,
    budget: float = 2.0,
    clock: Callable[[], float] = time.perf_counter,
) -> float:
    """The least time of up to `repeats` runs, or of fewer once `budget` seconds are spent.

    The first run may compile, so it is not charged to the budget.
    """
    times: list[float] = []
    while len(times) < repeats and sum(times[1:]) < budget:
        start = clock()
        job()
        times.append(clock() - start)
    return min(times)


def peak_megabytes(job: Callable[[], object]) -> float:
    """The peak resident memory of a fresh process that runs `job`, which must be picklable."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_run_and_measure, job).result()


def _run_and_measure(job: Callable[[], object]) -> float:
    job()
    return own_peak_megabytes()


def own_peak_megabytes() -> float:
    """The peak resident memory of this process so far."""
    if sys.platform == "linux":
        # ru_maxrss would include the parent's peak, which a child inherits across exec.
        status = Path("/proc/self/status").read_text()
        return int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e6
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def geometric_mean(values: Iterable[float]) -> float:
    """The mean in logs."""
    return math.exp(statistics.fmean(map(math.log, values)))


def header(*columns: str) -> None:
    """Start a Markdown table."""
    print()
    row(*columns)
    print("|" + "---|" * len(columns))


def row(*cells: object) -> None:
    """Print one row at once, so that a long run shows its progress."""
    print("| " + " | ".join(map(_cell, cells)) + " |", flush=True)


def _cell(value: object) -> str:
    if not isinstance(value, float):
        return str(value)
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
