"""Exact and symbolic calls, beside what a user would write with python-flint alone.

Each baseline starts from FLINT's objects and leaves its result in them, but for building, which
starts from the same lists, and for symbolic weights of words, which end in SymPy on both sides.
Baselines check nothing. Times are of the processor, on models that were used once before.
"""

import json
import random
import tempfile
import time
from collections import deque
from collections.abc import Callable, Iterator
from fractions import Fraction
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import sympy
from flint import fmpq, fmpq_mat, fmpq_mpoly_ctx, fmpz_mat

from automata import (
    MA,
    NATURAL,
    PFA,
    RATIONAL,
    REAL,
    basis_between,
    counterexample,
    equivalent,
    hankel_block,
    load,
    minimise,
    save,
    symbolic,
)
from automata.models.ma import AnyModel
from benchmarks.algebra import disguised, random_model
from benchmarks.common import header, parser, row

Job: TypeAlias = tuple[str, Callable[[], object], Callable[[], object]]
Table: TypeAlias = list[list[Any]]  # of FLINT's numbers or polynomials, which have no types

P, Q = sympy.symbols("p q")
RING = fmpq_mpoly_ctx.get(("p", "q"), "lex")


class Flint(NamedTuple):
    """A row, a matrix for each label, and a column."""

    initial: fmpq_mat
    matrices: dict[str, fmpq_mat]
    final: fmpq_mat


def matrix(rows: Table) -> fmpq_mat:
    return fmpq_mat([[fmpq(x.numerator, x.denominator) for x in line] for line in rows])


def in_flint(model: AnyModel) -> Flint:
    matrices = {str(x): matrix(model.matrix(x).tolist()) for x in model.alphabet}
    return Flint(matrix([list(model.initial)]), matrices, matrix([list(model.final)]).transpose())


def words(count: int, length: int) -> list[str]:
    draw = random.Random(0)
    return ["".join(draw.choices("abc", k=length)) for _ in range(count)]


def after(start: fmpq_mat, matrices: dict[str, fmpq_mat], word: str) -> fmpq_mat:
    for label in word:
        start = start * matrices[label]
    return start


def loop(model: Flint, listed: list[str]) -> list[fmpq]:
    return [(after(model.initial, model.matrices, word) * model.final)[0, 0] for word in listed]


def arc_loop(
    model: AnyModel, convert: Callable[[Any], object]
) -> Callable[[list[str]], list[object]]:
    """The loop over dictionaries, for sparse matrices and polynomials."""
    leaving: dict[tuple[int, object], Table] = {}
    for source, symbol, target, weight in zip(*map(list, model.operators.arcs()), strict=True):
        moves = leaving.setdefault((int(source), model.alphabet[symbol]), [])
        moves.append([int(target), convert(weight)])
    initial: dict[int, Any] = {i: convert(x) for i, x in enumerate(model.initial) if x}
    final = list(map(convert, model.final))

    def weigh(word: str) -> object:
        vector = initial
        for label in word:
            before, vector = vector, {}
            for state, weight in before.items():
                for target, arc in leaving.get((state, label), ()):
                    term = weight * arc
                    vector[target] = vector[target] + term if target in vector else term
        return sum(weight * final[state] for state, weight in vector.items())

    return lambda listed: list(map(weigh, listed))


def sparse_model(size: int, fan: int, semiring: Any, weights: list[Any]) -> AnyModel:  # noqa: ANN401
    draw = random.Random(0)
    arcs = [
        (state, label, target, draw.choice(weights))
        for state, label in product(range(size), "abc")
        for target in draw.sample(range(size), fan)
    ]
    return MA.from_arcs(semiring, {0: 1}, [1] * size, arcs)


def polynomial(value: sympy.Expr) -> object:
    terms = sympy.Poly(value, P, Q).terms()
    return RING.from_dict({powers: fmpq(x.p, x.q) for powers, x in terms})


def expressions(polynomials: list[Any]) -> list[sympy.Expr]:
    terms = ({k: sympy.Rational(int(x.p), int(x.q)) for k, x in y.terms()} for y in polynomials)
    return [sympy.Poly.from_dict(own, P, Q).as_expr() for own in terms]


def weighing() -> Iterator[Job]:
    for size, count, length in ((40, 100, 20), (40, 1, 20), (40, 1, 500), (3, 1, 3000)):
        model, listed = random_model(size, 0), words(count, length)
        plain = in_flint(model)
        assert matrix([list(model.weights(listed))]).entries() == loop(plain, listed)
        name = f"{size} states, {count} x {length:,} symbols"
        yield name, partial(model.weights, listed), partial(loop, plain, listed)
    draw, listed = np.random.default_rng(0), words(100, 20)
    counts = {x: draw.integers(0, 9, (40, 40)).tolist() for x in "abc"}
    natural, ones = MA(NATURAL, [1] * 40, [1] * 40, counts), fmpz_mat([[1] * 40])
    plain = Flint(ones, {x: fmpz_mat(own) for x, own in counts.items()}, ones.transpose())
    assert list(natural.weights(listed)) == loop(plain, listed)
    yield "NATURAL, 100 x 20", lambda: natural.weights(listed), lambda: loop(plain, listed)
    fractions = [Fraction(k, 10) for k in range(1, 10)]
    for name, size, fan in (("sparse", 100, 3), ("deterministic", 10_000, 1)):
        model = sparse_model(size, fan, RATIONAL, fractions)
        weigh = arc_loop(model, lambda x: fmpq(*x.as_integer_ratio()))
        assert matrix([list(model.weights(listed))]).entries() == weigh(listed)
        name = f"{name}, {size:,} states, 100 x 20"
        yield name, partial(model.weights, listed), partial(weigh, listed)
    formulas = [P, 1 - P, Q, (1 - Q) / 2, P * Q / 3, sympy.Rational(1, 4)]
    model, listed = sparse_model(10, 3, symbolic(P, Q), formulas), words(100, 10)
    weigh = arc_loop(model, polynomial)
    assert list(model.weights(listed[:5])) == expressions(weigh(listed[:5]))
    name = "symbolic, 10 states, 100 x 10"
    yield name, lambda: model.weights(listed), lambda: expressions(weigh(listed))


def blocks(rows: list[list[fmpq_mat]]) -> fmpq_mat:
    tables = [zip(*(part.tolist() for part in own), strict=True) for own in rows]
    return fmpq_mat([[x for line in lines for x in line] for table in tables for lines in table])


def joined(left: Flint, right: Flint, *, in_turn: bool) -> Flint:
    """The sum, or the Cauchy product, of models of one size."""
    size = left.final.nrows()
    zero, link = fmpq_mat(size, size), left.final * right.initial
    matrices = {
        x: blocks([[own, link * right.matrices[x] if in_turn else zero], [zero, right.matrices[x]]])
        for x, own in left.matrices.items()
    }
    initial = blocks([[left.initial, right.initial * int(not in_turn)]])
    final = blocks([[link * right.final if in_turn else left.final], [right.final]])
    return Flint(initial, matrices, final)


def hadamard(model: Flint) -> Flint:
    def squared(own: fmpq_mat) -> fmpq_mat:
        rows = own.tolist()
        return fmpq_mat([[x * y for x in one for y in other] for one in rows for other in rows])

    matrices = {x: squared(own) for x, own in model.matrices.items()}
    return Flint(squared(model.initial), matrices, squared(model.final))


def star(model: Flint) -> list[fmpq_mat]:
    again = model.final * model.initial / (1 - (model.initial * model.final)[0, 0])
    return [own + own * again for own in model.matrices.values()]


def conjugated(model: Flint, basis: fmpq_mat) -> Flint:
    inverse = basis.inv()
    matrices = {x: inverse * own * basis for x, own in model.matrices.items()}
    return Flint(model.initial * basis, matrices, inverse * model.final)


def spanning_rows(model: Flint) -> Iterator[fmpq_mat]:
    """Tzeng's search, with FLINT's rank."""
    rows: Table = []
    queue = deque([model.initial])
    while queue:
        vector = queue.popleft()
        if fmpq_mat([*rows, vector.entries()]).rank() > len(rows):
            rows.append(vector.entries())
            queue.extend(vector * own for own in model.matrices.values())
            yield vector


def difference(left: Flint, right: Flint) -> Flint:
    return joined(left, right._replace(final=-right.final), in_turn=False)


def is_zero(model: Flint) -> bool:
    return not any((vector * model.final)[0, 0] for vector in spanning_rows(model))


def echelon(model: Flint) -> fmpq_mat:
    return blocks([[vector] for vector in spanning_rows(model)]).rref()[0]


def minimal(model: Flint) -> Flint:
    for _ in range(2):
        basis = echelon(model)
        pick = fmpq_mat(basis.ncols(), basis.nrows())
        for place, line in enumerate(basis.tolist()):
            pick[next(i for i, x in enumerate(line) if x), place] = 1
        turned = {x: (basis * own * pick).transpose() for x, own in model.matrices.items()}
        model = Flint((basis * model.final).transpose(), turned, (model.initial * pick).transpose())
    return model


def hankel(model: Flint, listed: list[str]) -> fmpq_mat:
    turned = {x: own.transpose() for x, own in model.matrices.items()}
    rows = blocks([[after(model.initial, model.matrices, word)] for word in listed])
    columns = blocks([[after(model.final.transpose(), turned, word[::-1])] for word in listed])
    return rows * columns.transpose()


def is_stochastic(matrices: dict[str, Table], final: list[Fraction]) -> bool:
    held, totals = [matrix(own) for own in matrices.values()], matrix([final]).transpose()
    ones, zero = matrix([[1] for _ in final]), fmpq(0)
    signs = all(x >= zero for own in held for x in own.entries())
    return signs and sum((own * ones for own in held), totals) == ones


def operations(folder: Path) -> Iterator[Job]:
    model, small = random_model(40, 0), random_model(10, 0)
    plain, tiny = in_flint(model), in_flint(small)
    lists = {str(x): model.matrix(x).tolist() for x in model.alphabet}
    ends = list(model.initial), list(model.final)
    yield "build", lambda: MA(RATIONAL, *ends, lists), lambda: list(map(matrix, lists.values()))
    even = {x: [[Fraction(1, 160) for _ in range(40)] for _ in range(40)] for x in "abc"}
    start, stop = [1] + [0] * 39, [Fraction(1, 4)] * 40
    assert is_stochastic(even, stop)
    yield "build a PFA", lambda: PFA(RATIONAL, start, stop, even), lambda: is_stochastic(even, stop)
    yield "+", lambda: (model + model).working, lambda: joined(plain, plain, in_turn=False)
    yield "*", lambda: model * model, lambda: joined(plain, plain, in_turn=True)
    yield "hadamard, 10 states", lambda: small.hadamard(small), lambda: hadamard(tiny)
    scaled = Fraction(1, 1000) * model
    lesser = in_flint(scaled)
    yield "star", scaled.star, lambda: star(lesser)
    basis = np.random.default_rng(0).integers(-3, 4, (40, 40)).tolist()
    yield (
        "change_basis",
        lambda: model.change_basis(basis),
        lambda: conjugated(plain, matrix(basis)),
    )
    held = list(plain.matrices.values())
    yield (
        "over(REAL)",
        lambda: model.over(REAL),
        lambda: [np.array([int(x.p) / int(x.q) for x in own.entries()]) for own in held],
    )
    listed = ["".join(word) for size in range(5) for word in product("abc", repeat=size)]
    name = f"hankel_block, {len(listed)} squared"
    yield name, lambda: hankel_block(model, listed, listed), lambda: hankel(plain, listed)
    other, half = disguised(model, unimodular=False), random_model(20, 0)
    both = difference(plain, in_flint(other))
    assert is_zero(both)
    yield "equivalent", lambda: equivalent(model, other), lambda: is_zero(both)
    yield "basis_between", lambda: basis_between(model, other), lambda: echelon(both)
    near = other + MA.from_words(RATIONAL, {"ccc": 1})
    apart = in_flint(model - near)
    yield "counterexample", lambda: counterexample(model, near), lambda: is_zero(apart)
    double = disguised(half + half, unimodular=True)
    twice = in_flint(double)
    assert minimal(twice).final.nrows() == minimise(double).n_states
    yield "minimise to 20", lambda: minimise(double), lambda: minimal(twice)
    ours, theirs = folder / "ours.json", folder / "theirs.json"
    yield (
        "save",
        lambda: save(model, ours),
        lambda: theirs.write_text(json.dumps([list(map(str, own.entries())) for own in held])),
    )
    yield (
        "load",
        lambda: load(ours),
        lambda: [fmpq_mat(40, 40, list(map(fmpq, x))) for x in json.loads(theirs.read_text())],
    )


def milliseconds(job: Callable[[], object]) -> float:
    """The least processor time of up to seven runs, or of fewer once a second is spent."""
    times: list[float] = []
    while len(times) < 7 and sum(times) < 1:
        start = time.process_time()
        job()
        times.append(time.process_time() - start)
    return 1000 * min(times)


def main() -> None:
    """Print the ratios."""
    parser(__doc__, data=False).parse_args()
    with tempfile.TemporaryDirectory() as folder:
        tables = {"Weights of words": weighing(), "On 40 rational states": operations(Path(folder))}
        for title, jobs in tables.items():
            header(title, "Ours, ms", "python-flint, ms", "python-flint / ours")
            for name, *sides in jobs:
                ours, theirs = map(milliseconds, sides)
                row(name, ours, theirs, theirs / ours)


if __name__ == "__main__":
    main()
