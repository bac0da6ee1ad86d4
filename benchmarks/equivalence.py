"""Float `equivalent` and `minimise` against exact arithmetic, on freshly drawn cases.

A case is two rational models, equal about half the time, each rounded to floats and perhaps
disguised. A verdict is wrong if its word does not part the float models, if it parts equal models
over `REAL` (the only semiring that excuses rounding), or if it joins models that some word parts by
more than tolerance and rounding. `minimise` is wrong if it moves a word's weight by more than
those. Words are weighed in 256-bit interval arithmetic.
"""

import time
from collections import Counter
from collections.abc import Callable, Iterator
from fractions import Fraction
from typing import NamedTuple, TypeAlias, cast

import numpy as np
from flint import arb, arb_mat, ctx

from automata import (
    LOG,
    MA,
    NONNEGATIVE,
    RATIONAL,
    REAL,
    Undecided,
    counterexample,
    hankel_rank,
    minimise,
)
from automata.arrays import Floats, Weights
from automata.models.ma import AnyModel
from automata.semirings.base import AnySemiring
from benchmarks.common import header, parser, row

Model: TypeAlias = AnyModel
Random: TypeAlias = np.random.Generator
Word: TypeAlias = tuple[int, ...]

TOLERANCE = 1e-9
ROUNDING = 1e-13
"""The error in a matrix, relative to its norm, that counts as rounding."""


class Arrays(NamedTuple):
    """A model's weights."""

    initial: Weights
    matrices: Weights
    final: Weights

    def model(self, semiring: AnySemiring) -> Model:
        """The model, with each float read exactly or each fraction rounded."""
        number = np.vectorize(Fraction if semiring.exact else float, [semiring.dtype])
        initial, matrices, final = map(number, self)
        return MA(semiring, initial, final, dict(enumerate(matrices)))


Pair: TypeAlias = tuple[Arrays, Arrays]


def dyadic(values: Floats) -> Floats:
    """Values of 12 bits, so that products of a few are exact."""
    fractions, powers = np.frexp(values)
    return np.asarray(np.ldexp(np.round(fractions * 4096) / 4096, powers))


def slow(random: Random, *, ring: bool = False) -> Pair:
    """HMMs that leave each state rarely, and may differ in what a late state emits."""
    size, labels = int(random.integers(3, 21)), random.integers(2, 11)
    leave = random.choice([0.1, 0.05, 0.01, 0.001]) * random.uniform(
        random.choice([0.5, 1]), 1, size
    )
    leave[-1] *= ring
    moves = dyadic(np.diag(1 - leave) + np.roll(np.diag(leave), 1, axis=1))
    emissions = random.dirichlet(np.full(labels, 3.0), size).T
    if random.random() < 0.6:
        emissions[:, :-1] = 1 / labels
    other, late = emissions.copy(), size - random.integers(1, 3)
    other[:2, late] += other[:2, late].min() * random.uniform(0.2, 0.9) * np.array([1, -1])
    final = np.ones(size) if random.random() < 0.7 else np.eye(size)[-1]
    one, two = (
        Arrays(np.eye(size)[0], dyadic(e)[:, :, None] * moves, final) for e in (emissions, other)
    )
    return one, two


def gate(random: Random) -> Pair:
    """Two random parts joined by one rare arc. The second part may differ."""
    first, second, labels = random.integers(1, 6), random.integers(1, 6), random.integers(2, 4)
    size = int(first + second)
    matrices = random.uniform(0.1, 1, (labels, size, size)) / size
    matrices[:, :first, first:] = matrices[:, first:, :first] = 0
    matrices[:, first:, first:] *= random.choice([0.5, 1, 2])
    matrices[0, first - 1, first] = 10.0 ** -random.choice([4, 6, 8, 10, 12, 20, 100])
    one = Arrays(np.eye(size)[0], dyadic(matrices), dyadic(random.uniform(0.1, 1, size)))
    matrices[-1, -1, -1] *= 1.5
    return one, one._replace(matrices=dyadic(matrices))


def near_miss(random: Random) -> Pair:
    """Dense models, with or without signs, and a small change to one weight."""
    size, labels = random.integers(2, 16), random.integers(1, 5)
    weights = random.normal(size=(labels * size + 2, size))
    weights = dyadic(np.abs(weights) / size if random.random() < 0.5 else weights / size**0.5)
    one = Arrays(weights[0], weights[2:].reshape(labels, size, size), weights[1])
    matrices = one.matrices.copy()
    matrices.flat[random.integers(matrices.size)] *= 1 + 2.0 ** -random.integers(4, 23)
    return one, one._replace(matrices=matrices)


def integers(random: Random) -> Pair:
    """Small sparse models, which are often not minimal or not trim, at extreme scales."""
    size = random.integers(2, 6)
    weights = random.integers(-2, 3, (2 * size + 2, size)) * (
        random.random((2 * size + 2, size)) < 0.5
    )
    matrices, scale = weights[2:].reshape(2, size, size), 2.0 ** random.choice([0, 0, -100, 100])
    one = Arrays(1.0 * weights[0], scale * matrices, 1.0 * weights[1])
    matrices.flat[random.integers(matrices.size)] += 1
    return one, one._replace(matrices=scale * matrices)


FAMILIES: dict[str, Callable[[Random], Pair]] = {
    "slow left-to-right": slow,
    "slow ring": lambda random: slow(random, ring=True),
    "rare gate": gate,
    "near miss": near_miss,
    "small integers": integers,
}
DISGUISES = ("split states", "bad scaling", "change of basis", "there and back")
KINDS = [(family, disguise) for family in FAMILIES for disguise in DISGUISES]


def split(model: Arrays, random: Random) -> Arrays:
    """The states in another order, with one of them made two."""
    size = len(model.initial)
    origins = random.permutation(np.append(np.arange(size), twice := random.integers(size)))
    shares = np.ones(size + 1)
    shares[origins == twice] = 0.25, 0.75
    into, out_of = (shares, np.ones(size + 1))[:: random.choice([1, -1])]
    matrices = model.matrices[:, origins][:, :, origins] * into * out_of[:, None]
    return Arrays(model.initial[origins] * into, matrices, model.final[origins] * out_of)


def disguised(model: Arrays, disguise: str, random: Random) -> tuple[Model, Model]:
    """The model in floats, and the well-scaled form whose norms say what rounding explains."""
    plain = (split(model, random) if disguise == "split states" else model).model(REAL)
    size = plain.n_states
    if disguise in ("split states", "bad scaling"):
        scales = 10.0 ** (random.uniform(-15, 15, size) * (disguise == "bad scaling"))
        return plain.change_basis(np.diag(scales)), plain
    left, right = np.linalg.qr(random.normal(size=(2, size, size)))[0]
    condition = random.choice([1, 10, 100, 1000]) if disguise == "change of basis" else 5
    turned = plain.change_basis(basis := left * np.geomspace(1, condition, size) @ right)
    result = turned if disguise == "change of basis" else turned.change_basis(np.linalg.inv(basis))
    return result, result


def weigher(model: Model) -> Callable[[Word], arb]:
    """Gives a word's weight, from the floats' exact values."""

    def exact(weights: Weights) -> arb_mat:
        if model.semiring == LOG:
            return arb_mat([[arb(x).exp() if x > -np.inf else 0 for x in line] for line in weights])
        return arb_mat(*weights.shape, weights.ravel().tolist())

    matrices = [exact(model.matrix(label)) for label in model.alphabet]

    def weight(word: Word) -> arb:
        vector = exact(model.initial[None, :])
        for symbol in word:
            vector = (vector * matrices[symbol]).mid()  # radii would grow far faster than errors
        return (vector * exact(model.final[:, None]))[0, 0].mid()

    return weight if model.n_states else lambda _: arb(0)


def explained(model: Model, word: Word) -> arb:
    """About how far `ROUNDING` in each matrix can move a word's weight."""
    matrices = model.operators.dense()
    # The first-order term is zero where a word cancels twice, so it is taken at a model nearby.
    noise = np.random.default_rng(0).uniform(-1e-16, 1e-16, matrices.shape)
    matrices = matrices + noise * np.abs(matrices).max(axis=(1, 2), keepdims=True)

    def log_norms(vector: Floats, steps: Weights) -> Floats:
        norms = [np.linalg.norm(vector)]
        for matrix in steps:
            vector = vector / (norms[-1] or 1) @ matrix
            norms.append(np.linalg.norm(vector))
        return np.cumsum(np.log(norms))

    with np.errstate(divide="ignore"):
        before = log_norms(model.initial, matrices[list(word)])
        after = log_norms(model.final, matrices[list(word)][::-1].transpose(0, 2, 1))[::-1]
        sizes = np.log(np.linalg.norm(matrices, axis=(1, 2)))[list(word)]
    terms = [*(before[:-1] + sizes + after[1:]), before[0] + after[0], before[-1] + after[-1]]
    log = float(np.logaddexp.reduce(terms))
    return ROUNDING * arb(log).exp() if log > -np.inf else arb(0)


def words_of(model: Arrays, random: Random) -> Iterator[Word]:
    """Short words, and the words of paths that take rare arcs often and then settle."""
    labels, size, _ = model.matrices.shape
    yield from (tuple(random.integers(labels, size=length).tolist()) for length in range(6))
    for power in (0.02, 0.3, 0.6):
        state, word = int(np.abs(model.initial).argmax()), list[int]()
        while len(word) < 12 * size and (odds := np.abs(model.matrices[:, state]) ** power).any():
            place = np.searchsorted(np.cumsum(odds), random.random() * odds.sum())
            symbol, state = divmod(int(place), size)
            word.append(symbol)
        yield from (tuple(word), (*word, *word[-1:] * 4 * size))


def outcomes(seed: int) -> Counter[str]:
    """What happens in one case, whose kind is `KINDS[seed % len(KINDS)]`."""
    random, (family, disguise) = np.random.default_rng(seed), KINDS[seed % len(KINDS)]
    one, other = FAMILIES[family](random)
    other = other if random.random() < 0.5 else one
    exact = one.model(RATIONAL), other.model(RATIONAL)
    witness = counterexample(*exact)
    first = disguise if random.random() < 0.3 else None
    left, tidy_left = disguised(one, first, random) if first else (one.model(REAL),) * 2
    right, tidy_right = disguised(other, disguise, random)
    words = [*words_of(other, random), *([] if witness is None else [cast(Word, witness)])]
    found = Counter(cases=1, equal=witness is None)

    def parted(ours: Model, theirs: Model, tidy: list[Model]) -> bool:
        weighers = weigher(ours), weigher(theirs)
        for word in words:
            x, y = (weigh(word) for weigh in weighers)
            gap = abs(x - y) - TOLERANCE * (len(word) + 2) * abs(x).max(abs(y))
            if gap > 0 and gap > sum(explained(model, word) for model in tidy):
                return True
        return False

    unsigned = all((w >= 0).all() for model in (left, right) for w in model.parts.stored())
    semiring = [REAL, NONNEGATIVE, LOG][random.integers(3) * unsigned]
    pair = left.over(semiring), right.over(semiring)
    with ctx.workprec(256):
        try:
            word = counterexample(*pair)
        except Undecided:
            found["refused equal" if witness is None else "refused unequal"] += 1
        else:
            if word is not None:
                x, y = (weigher(model)(cast(Word, word)) for model in pair)
                apart = abs(x - y) > TOLERANCE * abs(x).max(abs(y))
                found["wrong verdict"] += (witness is None and semiring == REAL) or not apart
            elif witness is not None:
                wrong = semiring != REAL or parted(left, right, [tidy_left, tidy_right])
                found["wrong verdict" if wrong else "within rounding"] += 1
        whole = (right, left + right, left - right)[choice := random.integers(3)]
        smallest = minimise(whole.over(REAL))
        tidy = [tidy_right, tidy_left][: 1 + (choice > 0)]
        # A sum is as sensitive as its terms side by side.
        found["wrong minimise"] += parted(whole, smallest, [sum(tidy[1:], tidy[0])])
    rank = hankel_rank((exact[1], exact[0] + exact[1], exact[0] - exact[1])[choice])
    found["above rank"] += smallest.n_states > rank
    found["below rank"] += smallest.n_states < rank
    return found


def main() -> None:
    """Print the counts for each kind of case."""
    arguments = parser(__doc__, data=False)
    arguments.add_argument("--cases", type=int, default=10_000)
    arguments.add_argument("--first", type=int, default=time.time_ns() % 10**9, help="first seed")
    options = arguments.parse_args()
    print(f"Seeds from {options.first}")
    columns = ["cases", "equal", "wrong verdict", "refused equal", "refused unequal"]
    columns += ["within rounding", "wrong minimise", "above rank", "below rank"]
    totals = {kind: Counter[str]() for kind in KINDS}
    for seed in range(options.first, options.first + options.cases):
        totals[KINDS[seed % len(KINDS)]].update(found := outcomes(seed))
        if found["wrong verdict"] or found["wrong minimise"]:
            print(f"Seed {seed}: {dict(+found)}", flush=True)
    header("Models", "Disguise", *map(str.capitalize, columns))
    for kind, counts in [*totals.items(), (("all", ""), sum(totals.values(), Counter[str]()))]:
        row(*kind, *(int(counts[column]) for column in columns))


if __name__ == "__main__":
    main()
