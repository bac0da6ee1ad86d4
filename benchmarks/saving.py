"""Time to save and load models, as a fraction of a baseline's.

For the JSON formats that is `json` on the same numbers. For PAutomaC it is a plain reader and
writer that check nothing, and for OpenFst its own C++ compiler and printer (pynini).
"""

import json
import tempfile
from collections.abc import Callable
from fractions import Fraction
from pathlib import Path

import numpy as np
import pywrapfst

from automata.arrays import Floats, Indices
from automata.formats.io import load, save
from automata.models.ma import MA, AnyModel
from automata.models.stochastic import PFA
from automata.semirings.exact import RATIONAL
from automata.semirings.floats import LOG, NONNEGATIVE
from automata.storage.base import Arcs
from automata.storage.dense import Dense
from automata.storage.sparse import Sparse
from benchmarks.common import header, parser, row, seconds


def dense(n_states: int, n_labels: int) -> AnyModel:
    """A PFA with every arc."""
    matrices = np.random.default_rng(0).random((n_labels, n_states, n_states))
    matrices *= 0.9 / matrices.sum(axis=(0, 2))[:, None]
    start, stop = np.eye(n_states)[0], np.full(n_states, 0.1)
    return PFA.from_operators(range(n_labels), start, Dense(NONNEGATIVE, matrices), stop)


def sparse(n_states: int, n_labels: int) -> AnyModel:
    """A deterministic PFA."""
    random = np.random.default_rng(0)
    sources, symbols = np.indices((n_states, n_labels)).reshape(2, -1)
    weights = 0.9 * random.dirichlet(np.ones(n_labels), n_states).ravel()
    arcs = Arcs(sources, symbols, random.integers(n_states, size=len(weights)), weights)
    start, stop = np.zeros(n_states), np.full(n_states, 0.1)
    start[0] = 1
    operators = Sparse(NONNEGATIVE, n_labels, n_states, arcs)
    return PFA.from_operators(range(n_labels), start, operators, stop)


def exact(n_states: int) -> AnyModel:
    """A model of small fractions."""
    pairs = np.random.default_rng(0).integers(1, 100, (n_states, n_states, 2)).tolist()
    matrix = [[Fraction(*pair) for pair in line] for line in pairs]
    return MA(RATIONAL, matrix[0], matrix[1], {0: matrix, 1: matrix})


def compare(name: str, model: AnyModel, format: str, folder: Path) -> None:
    """One row. The baseline turns the stored arrays into lists, and back into arrays."""
    operators = model.operators
    stored = operators.arcs() if isinstance(operators, Sparse) else operators.stored()
    arrays = [model.initial, model.final, *stored]
    ours, theirs = folder / "model", folder / "numbers"

    def restore(values: list[object]) -> object:
        if not model.semiring.exact:
            return np.array(values)
        return np.array([Fraction(str(value)) for value in values])

    def dump() -> None:
        theirs.write_text(json.dumps([array.ravel().tolist() for array in arrays], default=str))

    times = ratios(
        (lambda: save(model, ours, format), dump),
        (
            lambda: load(ours, format),
            lambda: [restore(values) for values in json.loads(theirs.read_text())],
        ),
    )
    row(name, format, *times, ours.stat().st_size / theirs.stat().st_size)


def ratios(*pairs: tuple[Callable[[], object], Callable[[], object]]) -> list[float]:
    """For each job, our time over the baseline's."""
    return [seconds(ours, budget=1.0) / seconds(theirs, budget=1.0) for ours, theirs in pairs]


def read_tables(path: Path) -> dict[str, tuple[Indices, Floats]]:
    """The indices and the values of each section of a PAutomaC model."""
    tables: dict[str, tuple[list[list[int]], list[float]]] = {}
    places: list[list[int]] = []
    values: list[float] = []
    for line in path.read_text().splitlines():
        if line.startswith("\t"):
            place, value = line.split()
            places.append(list(map(int, place[1:-1].split(","))))
            values.append(float(value))
        else:
            places, values = tables.setdefault(line[0], ([], []))
    return {name: (np.array(table[0]), np.array(table[1])) for name, table in tables.items()}


def write_tables(tables: dict[str, tuple[Indices, Floats]], path: Path) -> None:
    """The inverse of `read_tables`."""
    lines = []
    for name, (places, values) in tables.items():
        entry = f"\t({','.join(['%d'] * places.shape[1])}) %r\r\n"
        lines.append(f"{name}:\r\n")
        lines += map(entry.__mod__, zip(*places.T.tolist(), values.tolist(), strict=True))
    path.write_text("".join(lines))


def compare_pautomac(model: AnyModel, folder: Path) -> None:
    """One row. The baseline neither makes the tables from the arcs nor the arcs from the tables."""
    ours, theirs = folder / "model", folder / "tables"
    save(model, ours, "pautomac")
    tables = read_tables(ours)
    times = ratios(
        (lambda: save(model, ours, "pautomac"), lambda: write_tables(tables, theirs)),
        (lambda: load(ours), lambda: read_tables(ours)),
    )
    row("pautomac", model.n_states, "plain Python", *times, "")


def compare_openfst(model: AnyModel, folder: Path) -> None:
    """One row. OpenFst prints 6 digits of a cost and we print up to 17, so both files are read."""
    ours, theirs, table = folder / "model", folder / "printed", folder / "table"
    save(model, ours, "openfst", symbols=table)
    symbols = pywrapfst.SymbolTable.read_text(table)

    def compiled(path: Path) -> pywrapfst.Fst:
        compiler = pywrapfst.Compiler(arc_type="log64", isymbols=symbols, acceptor=True)
        compiler.write(path.read_text())
        return compiler.compile()

    def loading(path: Path) -> tuple[Callable[[], object], Callable[[], object]]:
        return lambda: load(path, "openfst", semiring=LOG, symbols=table), lambda: compiled(path)

    fst = compiled(ours)
    saving = (
        lambda: save(model, ours, "openfst", symbols=table),
        lambda: theirs.write_text(fst.print(symbols, acceptor=True)),
    )
    row("openfst", model.n_states, "OpenFst", *ratios(saving, loading(ours), loading(theirs)))


def main() -> None:
    """Print the table."""
    parser(__doc__, data=False).parse_args()
    header("model", "format", "save / json", "load / json", "size / json")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        compare("dense, 500 states, 10 labels", dense(500, 10), "json", folder)
        compare("dense, 50 states, 10 labels", dense(50, 10), "json", folder)
        compare("sparse, 100,000 states, 10 labels", sparse(100_000, 10), "json", folder)
        compare("rational, 200 states, 2 labels", exact(200), "json", folder)
        compare("dense, 500 states, 2 labels", dense(500, 2), "splearn", folder)
        header("format", "states", "baseline", "save / baseline", "load / baseline", "its own file")
        for compare_text in (compare_pautomac, compare_openfst):
            for n_states in (100, 10_000, 100_000):
                compare_text(sparse(n_states, 10), folder)


if __name__ == "__main__":
    main()
