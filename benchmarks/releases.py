"""`learn` beside that of another checkout on PAutomaC: CPU seconds, and per cent excess perplexity.

The two take turns on each problem, in fresh processes whose kernels are already compiled.
"""

import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.common import header, parser, row
from benchmarks.datasets import Problem, problems

_FIT = """
import sys, time
from pathlib import Path
from benchmarks.datasets import Problem
from learning import learn

problem = Problem(Path(sys.argv[1]), int(sys.argv[2]))
learn(problem.train.take(range(500)), effort=0.3)
wall, cpu = time.perf_counter(), time.process_time()
model = learn(problem.train).model
print(time.process_time() - cpu, time.perf_counter() - wall, problem.excess(model))
"""
_AVX2 = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx,+avx2,+fma,+bmi,+bmi2"}


def fitted(checkout: Path, problem: Problem, variables: dict[str, str]) -> list[float]:
    """The CPU seconds, the elapsed seconds and the excess."""
    command = [sys.executable, "-c", _FIT, str(problem.data.resolve()), str(problem.number)]
    environment = os.environ | variables | {"PYTHONPATH": str(checkout.resolve())}
    output = subprocess.check_output(command, cwd=checkout, env=environment)
    return list(map(float, output.split()))


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("checkout", type=Path, help="the other release")
    arguments.add_argument("--problems", nargs="+", type=int, help="by default, all in the folder")
    arguments.add_argument("--avx2", action="store_true", help="compile both without AVX-512")
    options = arguments.parse_args()
    columns = ("CPU seconds", "seconds", "excess")
    header("Problem", *columns, *(f"Other's {column}" for column in columns))
    table = []
    with tempfile.TemporaryDirectory() as cache:
        variables = _AVX2 | {"NUMBA_CACHE_DIR": cache} if options.avx2 else {}
        for problem in problems(options.data):
            if not options.problems or problem.number in options.problems:
                checkouts = Path(__file__).parent.parent, options.checkout
                table.append([x for own in checkouts for x in fitted(own, problem, variables)])
                row(problem.number, *table[-1])
    means = [statistics.fmean(column) for column in zip(*table, strict=True)]
    row("Mean", *means)
    print(f"\n{means[3] / means[0]:.2f} times less CPU")


if __name__ == "__main__":
    main()
