"""The share of wrong constructions that default strategies and laws catch in 100 examples.

Each mutant is tested once for each seed. Give the folder of another release to measure that one.
"""

import inspect
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from hypothesis import HealthCheck, Phase, given, seed, settings

from benchmarks.common import header, parser, row
from benchmarks.mutation.mutants import BATCHES, Mutant


def fails(mutant: Mutant, number: int) -> bool:
    """Whether the mutant's test fails with the seed `number`."""
    from benchmarks.mutation import algorithms, constructions
    from benchmarks.mutation.properties import TESTS

    name, strategy, check = TESTS[mutant.test]
    source = inspect.getsource(constructions if hasattr(constructions, name) else algorithms)
    assert not mutant.right or source.count(mutant.right) == 1, mutant
    namespace: dict[str, Any] = {"__name__": "mutated"}
    exec(source.replace(mutant.right, mutant.wrong), namespace)
    function: Callable[..., object] = namespace[name]

    @seed(number)
    @settings(
        max_examples=100,
        database=None,
        deadline=None,
        phases=[Phase.generate],
        report_multiple_bugs=False,
        suppress_health_check=list(HealthCheck),
    )
    @given(strategy)
    def test(arguments: tuple[object, ...]) -> None:
        check(function, *arguments)

    try:
        test()
    except AssertionError:
        return True
    return False


def main() -> None:
    arguments = parser(__doc__, data=False)
    arguments.add_argument("checkout", nargs="?", type=Path, help="the release to measure")
    arguments.add_argument("--seeds", type=int, default=5, help="how many")
    arguments.add_argument("--first-seed", type=int, default=0)
    arguments.add_argument("--batches", nargs="+", choices=BATCHES, default=list(BATCHES))
    options = arguments.parse_args()
    if options.checkout:
        sys.path.insert(0, str(options.checkout))
    seeds = range(options.first_seed, options.first_seed + options.seeds)
    batches = {name: BATCHES[name] for name in options.batches}
    for test in dict.fromkeys(mutant.test for batch in batches.values() for mutant in batch):
        assert not fails(Mutant(test, "none", "", ""), seeds[0]), f"the right {test} fails"
    header("Missed at least once", "mistake", f"caught, of {len(seeds)}")
    shares = {}
    for batch, mutants in batches.items():
        caught = 0
        for mutant in mutants:
            caught += (count := sum(fails(mutant, number) for number in seeds))
            if count < len(seeds):
                row(mutant.test, mutant.mistake, count)
        shares[batch] = len(mutants), f"{caught / max(1, len(mutants) * len(seeds)):.1%}"
    header("Batch", "mutants", "caught")
    for batch, cells in shares.items():
        row(batch, *cells)


if __name__ == "__main__":
    main()
