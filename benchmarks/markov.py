"""The exact chance of reaching a goal, beside Storm's, on DRN files and on generated chains.

Each run loads the file afresh, and times the loading and the first solve apart, in CPU time. Storm
runs each of its exact methods, and its best time counts. The answers must be equal.
For a file, our first solve in a fresh process is timed too. A chain that is sure to reach its goal
is solved by loading it, so it is left out of the means. Needs stormpy.
Name chains to run only those.
"""

import gzip
import multiprocessing
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import stormpy
import sympy
from flint import fmpq

from automata import PFA, load, total_weight
from benchmarks.common import geometric_mean, header, parser, peak_megabytes, row

_METHODS = ("TOPOLOGICAL", "ACYCLIC", "EIGEN", "ELIMINATION")
_PATIENCE = 10.0  # seconds for Storm's first method; each other has twice the best so far
_PROPERTY = 'P=? [F "goal"]'

_PROGRAMS = {
    "ruin": """
        x : [0..N] init floor(N/2);
        [] x>0 & x<N -> p : (x'=x+1) + 1-p : (x'=x-1);
        endmodule label "goal" = x=N;""",
    "probes": """
        x : [-1..N+1] init 0;
        [] x=0 -> q : (x'=1) + 1-q : (x'=-1);
        [] x>0 & x<=N -> p : (x'=x+1) + 1-p : (x'=0);
        endmodule label "goal" = x=N+1;""",
    "grid": """
        x : [0..N] init floor(N/2); y : [0..N] init floor(N/2);
        [] x>0 & x<N & y>0 & y<N ->
            p/2 : (x'=x+1) + (1-p)/2 : (x'=x-1) + 1/4 : (y'=y+1) + 1/4 : (y'=y-1);
        endmodule label "goal" = x=N;""",
    "race": """
        x : [0..N]; y : [0..N];
        [] x<N & y<N -> p : (x'=x+1) + 1-p : (y'=y+1);
        endmodule label "goal" = x=N;""",
    "resend": """
        chunk : [0..N]; tries : [0..4]; sent : bool;
        [] chunk<N & tries<4 & !sent -> 1-p : (sent'=true) + p : (tries'=tries+1);
        [] chunk<N & tries<4 & sent ->
            1-q : (chunk'=chunk+1) & (tries'=0) & (sent'=false)
            + q : (tries'=tries+1) & (sent'=false);
        endmodule label "goal" = tries=4;""",
    "queue": """
        time : [0..N]; jobs : [0..8];
        [] time<N & jobs<8 -> p : (time'=time+1) & (jobs'=jobs+1)
            + (1-p)*q : (time'=time+1) & (jobs'=max(jobs-1,0)) + (1-p)*(1-q) : (time'=time+1);
        endmodule label "goal" = jobs=8;""",
    "coupons": """
        have : [0..N]; spare : [0..N];
        [] have<N -> (N-have)/N : (have'=have+1) + have/N : (spare'=mod(spare+1,N));
        endmodule label "goal" = have=N;""",
}
_GENERATED = (
    *("ruin-2000", "ruin-100-parametric", "probes-10000", "probes-500-parametric"),
    *("grid-12", "grid-26", "grid-5-parametric", "race-150", "race-30-parametric"),
    *("resend-500", "resend-12-parametric", "queue-300", "queue-30-parametric", "coupons-100"),
)
_SMALL = ("ruin-12", "probes-10", "race-3", "race-15", "resend-10", "grid-6", "queue-10")
_SMALL_PARAMETRIC = ("probes-10-parametric", "race-3-parametric", "grid-3-parametric")
_MILLION = "ruin-1000000-fair"
_FIRST_SOLVE = """
import sys, time
from automata import load, total_weight
model, start = load(sys.argv[1]), time.process_time()
total_weight(model)
print(time.process_time() - start)
"""


def generate(name: str, folder: Path) -> Path:
    """Have Storm build and export a chain such as `ruin-100-parametric`."""
    family, size, *kind = name.split("-")
    p, q = ("", "") if "parametric" in kind else ("= 1/2" if kind else "= 2/5", "= 3/10")
    source, path = folder / f"{name}.pm", folder / f"{name}.drn"
    constants = f"const int N = {size}; const double p {p}; const double q {q};"
    source.write_text(f"dtmc {constants} module chain {_PROGRAMS[family]}")
    program = stormpy.parse_prism_program(str(source))
    properties = stormpy.parse_properties(_PROPERTY, program)
    stormpy.io.export_to_drn(stormpy.build_model[_values(path)](program, properties), path)
    return path


def _values(path: Path) -> type:
    kind: type = stormpy.RationalFunction if "parametric" in path.name else stormpy.Rational
    return kind


def _timed(read: Callable[[], Any], solve: Callable[[Any], Any]) -> tuple[float, float, Any]:
    """The least times to load and to solve, in up to five runs, and the answer."""
    loads: list[float] = []
    solves: list[float] = []
    while len(loads) < 5 and sum(loads + solves) < 0.5:
        start = time.process_time()
        model = read()
        loaded = time.process_time()
        answer = solve(model)
        solves.append(time.process_time() - loaded)
        loads.append(loaded - start)
    return min(loads), min(solves), (model, answer)


def _run_storm(path: Path, method: str, patience: float, results: Connection) -> None:
    for stream in (1, 2):  # Storm logs its refusal of a method
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
    signal.alarm(1 + int(patience))
    environment = stormpy.environments.exact()
    kind = getattr(stormpy.environments.EquationSolverType, method)
    environment.solver().set_linear_equation_solver_type(kind)
    (formula,) = stormpy.parse_properties(_PROPERTY)
    options = {"only_initial_states": True, "environment": environment}
    read = partial(stormpy.build_model_from_drn[_values(path)], path)
    *times, (model, result) = _timed(
        read, lambda own: stormpy.model_checking(own, formula, **options)
    )
    results.send((*times, str(result.get_value(model.initial_states[0]))))


def storm(path: Path) -> tuple[float, float, str] | None:
    """Storm's loading time, and its best solving time with the answer, if it finishes."""
    best, context = None, multiprocessing.get_context("fork")
    for method in _METHODS:
        receiver, sender = context.Pipe(duplex=False)
        patience = _PATIENCE if best is None else 2 * (best[0] + best[1])
        child = context.Process(target=_run_storm, args=(path, method, patience, sender))
        child.start()
        sender.close()
        try:
            found: tuple[float, float, str] = receiver.recv()
            best = found if best is None or found[1] < best[1] else best
        except EOFError:
            if best is None:
                break
        finally:
            child.join()
    return best


def _ours(path: Path) -> tuple[float, float, Any]:
    def read() -> object:
        sympy.core.cache.clear_cache()
        return load(path)

    return _timed(read, total_weight)


def _agree(model: Any, total: Any, theirs: str) -> bool:  # noqa: ANN401
    if not model.semiring.symbolic:
        return bool(fmpq(total.numerator, total.denominator) == fmpq(theirs))
    return bool(model.semiring.coerce(sympy.sympify(theirs)) == total)


def _solve(path: Path) -> None:
    total_weight(load(path))


def _first_solve(path: Path) -> float:
    """In a process that has imported only what a user's would."""
    return float(subprocess.check_output([sys.executable, "-c", _FIRST_SOLVE, path]))


def main() -> None:
    """Print a line for each chain, and the geometric mean of the speed-ups."""
    arguments = parser(__doc__)
    arguments.add_argument(
        "chains", nargs="*", help="such as brp-64-5, grid-30 or ruin-50-parametric"
    )
    options = arguments.parse_args()
    files = {own.name.split(".")[0]: own for own in sorted(options.data.glob("markov/*.drn.gz"))}
    ratios: defaultdict[str, list[float]] = defaultdict(list)
    groups = dict.fromkeys(files, "files") | dict.fromkeys(_SMALL, "small chains")
    groups |= dict.fromkeys(_SMALL_PARAMETRIC, "small parametric chains")
    header("chain", "states", "load, ms", "Storm's", "solve, ms", "Storm's", "speed-up")
    with tempfile.TemporaryDirectory() as folder:
        for name in options.chains or [*groups, *_GENERATED, _MILLION]:
            path = Path(folder, f"{name}.drn")
            if name in files:
                path.write_bytes(gzip.decompress(files[name].read_bytes()))
            else:
                generate(name, Path(folder))
            theirs = storm(path)
            loading, solving, (model, total) = _ours(path)
            cells = name, f"{model.n_states:,}", 1e3 * loading
            if theirs is None:
                row(*cells, "", 1e3 * solving, f"over {1e3 * _PATIENCE:,.0f}", "")
            else:
                assert _agree(model, total, theirs[2]), f"{name}: the answers differ"
                if not isinstance(model, PFA):
                    ratios[groups.get(name, "generated chains")].append(theirs[1] / solving)
                if name in files:
                    ratios["files, first call"].append(theirs[1] / _first_solve(path))
                    ratios["files, with loading"].append(sum(theirs[:2]) / (loading + solving))
                row(*cells, 1e3 * theirs[0], 1e3 * solving, 1e3 * theirs[1], theirs[1] / solving)
            if name == _MILLION:
                print(f"\n{name}: at most {peak_megabytes(partial(_solve, path)):,.0f} MB")
    for group, found in ratios.items():
        print(f"{group}: geometric mean {geometric_mean(found):.1f}, least {min(found):.1f}")


if __name__ == "__main__":
    main()
