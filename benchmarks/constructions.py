"""The classic constructions beside OpenFst (pynini), in CPU time and peak memory.

Each side gets the same automata, ready made, and must leave them as they were. OpenFst's arcs are
sorted and its properties known beforehand. A first call is on new copies, and ours also indexes
their labels and arcs; "again" is a later call. Memory is the rise of the resident peak in a first
call, on Linux.
"""

import ctypes
import re
import struct
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple, cast

import numpy as np
import pynini

import automata
from automata import BOOLEAN, MA, TROPICAL
from automata.alphabet import Label
from automata.arrays import Weights
from automata.models.ma import AnyModel
from automata.semirings.base import AnySemiring
from automata.storage.base import Arcs
from automata.storage.sparse import Sparse
from benchmarks.common import geometric_mean, header, own_peak_megabytes, parser, row

_NUMBERS: dict[Label, int] = {None: 0}  # OpenFst's for each label


class Job(NamedTuple):
    """One call, as each library makes it."""

    name: str
    ours: Callable[..., object]
    theirs: Callable[..., object]


def _best(n: int) -> Job:
    theirs = partial(pynini.shortestpath, nshortest=n, unique=True)
    return Job(f"shortest {n:,}", partial(automata.shortest, n=n), theirs)


DETERMINISE = Job("determinise", automata.determinise, pynini.determinize)
MINIMISE = Job("minimise", automata.minimise_deterministic, pynini.minimize)
PUSH = Job("push", automata.push, partial(pynini.push, push_weights=True))
COMPOSE = Job("compose", automata.compose, pynini.compose)
INTERSECT = Job("&", MA.__and__, pynini.intersect)
EQUIVALENT = Job(
    "equivalent",
    automata.equivalent,
    lambda nfa, dfa: pynini.equivalent(pynini.determinize(nfa), dfa),
)
COMPLEMENT = Job(
    "complement",
    automata.complement,
    lambda fst: pynini.difference(to_openfst(automata.regex("(a|b)*")), pynini.determinize(fst)),
)
PROJECT = Job(
    "project",
    partial(automata.project, side="output"),
    lambda fst: pynini.project(fst, "output").rmepsilon(),
)


def model_of(
    semiring: AnySemiring, labels: Sequence[Label], arcs: Arcs, final: Weights
) -> AnyModel:
    """State 0 is initial."""
    initial = semiring.zeros(len(final))
    initial[0] = semiring.one
    return MA.from_operators(
        labels, initial, Sparse(semiring, len(labels), len(final), arcs), final
    )


def to_openfst(model: AnyModel) -> "pynini.Fst":
    """Through OpenFst's binary format, which is far quicker than adding each arc."""
    (sources, symbols, targets, weights), size = model.operators.arcs(), model.n_states
    pairs = [label if isinstance(label, tuple) else (label, label) for label in model.alphabet]
    sides = np.array([[_NUMBERS.setdefault(own, len(_NUMBERS)) for own in pair] for pair in pairs])
    counts, words = (
        np.bincount(sources, minlength=size),
        np.zeros(3 * size + 4 * len(sources), "i4"),
    )
    heads = 3 * np.arange(size) + 4 * (np.cumsum(counts) - counts)
    places = 3 * sources + 3 + 4 * np.arange(len(sources))
    stops, costs = (
        model.semiring.to_costs(own).astype("f4").view("i4") for own in (model.final, weights)
    )
    words[heads], words[heads + 1] = stops, counts
    for at, column in enumerate((sides[symbols, 0], sides[symbols, 1], costs, targets)):
        words[places + at] = column
    start = int(model.semiring.nonzero(model.initial).argmax())
    fields = 2125659606, 6, b"vector", 8, b"standard", 2, 0, 3, start, size, len(sources)
    return pynini.Fst.read_from_string(struct.pack("<ii6si8siiQqqq", *fields) + words.tobytes())


def chains(semiring: AnySemiring, words: Sequence[Sequence[Label]]) -> AnyModel:
    """A path of its own for each word, with a random cost on its first arc."""
    numbers: dict[Label, int] = {}
    symbols = np.array(
        [numbers.setdefault(label, len(numbers)) for word in words for label in word]
    )
    ends, targets = np.cumsum(list(map(len, words))), np.arange(1, len(symbols) + 1)
    sources, firsts = targets - 1, np.append(0, ends[:-1])
    weights, final = semiring.full(len(symbols), semiring.one), semiring.zeros(len(symbols) + 1)
    sources[firsts], final[ends] = 0, semiring.one
    if not semiring.boolean:
        weights[firsts] = np.random.default_rng(0).integers(1, 200, len(words)) / 8
    return model_of(semiring, list(numbers), Arcs(sources, symbols, targets, weights), final)


def nth_from_last(n: int) -> AnyModel:
    """n + 1 states, whose deterministic automaton has 2^n."""
    arcs = [(0, "a", 0, True), (0, "b", 0, True), (0, "a", 1, True)]
    arcs += [(state, label, state + 1, True) for state in range(1, n) for label in "ab"]
    return MA.from_arcs(BOOLEAN, {0: True}, {n: True}, arcs)


def random_model(size: int, degree: int, labels: Sequence[Label], seed: int = 0) -> AnyModel:
    """Costs are eighths, which OpenFst's 32-bit floats hold exactly."""
    random, count = np.random.default_rng(seed), size * degree
    symbols, targets = random.integers(0, len(labels), count), random.integers(0, size, count)
    arcs = Arcs(np.arange(count) // degree, symbols, targets, random.integers(1, 80, count) / 8)
    return model_of(TROPICAL, labels, arcs, np.where(random.random(size) < 0.05, 0, np.inf))


def random_transducer(size: int, seed: int) -> AnyModel:
    """Eight arcs a state, and twenty labels on each side. One arc in twenty deletes its input."""
    return random_model(size, 8, [(x, y or None) for x in range(1, 21) for y in range(21)], seed)


def pronunciations(data: Path) -> Mapping[str, list[str]]:
    """The phones of each word of CMUdict."""
    lines = (data / "real/cmudict.dict").read_text("utf-8").splitlines()
    entries = (line.split("#")[0].split() for line in lines)
    return {word: phones for word, *phones in entries if "(" not in word}


def cases(data: Path, *, large: bool) -> Iterator[tuple[str, Job, tuple[AnyModel, ...]]]:
    """Each input is made only when its turn comes."""
    from learning import NGram

    sounds = pronunciations(data)
    ngram = cache(lambda: NGram(4).fit(list(sounds.values())).model)
    for step in (50, 1):
        words = list(sounds)[::step]
        name = f"{len(words):,} words"
        for semiring in (BOOLEAN, TROPICAL):
            lexicon = chains(semiring, words)
            yield f"{name}, {semiring}", DETERMINISE, (lexicon,)
            yield f"{name}, {semiring}", MINIMISE, (tree := automata.determinise(lexicon),)
        yield name, PUSH, (tree,)
        yield name, _best(100), (lexicon,)
        spoken = [
            [(None if at else word, phone) for at, phone in enumerate(sounds[word])]
            for word in words
        ]
        lexicon = chains(TROPICAL, spoken)
        yield f"{name}, 4-gram of phones", COMPOSE, (lexicon, ngram().over(TROPICAL))
        yield name, PROJECT, (automata.invert(lexicon),)
    for n in (14, 18, 20) if large else (14, 18):
        name, small = f"NFA of {n + 1} states", nth_from_last(n)
        yield name, DETERMINISE, (small,)
        yield name, MINIMISE, (big := automata.determinise(small),)
        if n < 20:  # the time of OpenFst grows faster than the result
            yield name, EQUIVALENT, (small, big)
            yield name, COMPLEMENT, (small,)
            yield name, INTERSECT, (big, automata.determinise(automata.regex("(b*ab*ab*a)*b*")))
    for size in (70, 400, 1700) if large else (70, 400):
        yield (
            f"random, {size:,} states",
            COMPOSE,
            (random_transducer(size, 1), random_transducer(size, 2)),
        )
    for size in (2_500, 100_000, 2_500_000) if large else (2_500, 100_000):
        name, model = f"random, {size:,} states", random_model(size, 4, range(1, 21))
        for job in (PUSH, _best(1), _best(1000)):
            yield name, job, (model,)


def measured(
    call: Callable[..., object], inputs: Callable[[], Sequence[object]]
) -> tuple[float, float, object]:
    """The least CPU time of a few calls, the megabytes of the first, and a result."""
    times: list[float] = []
    megabytes, result = 0.0, None
    while len(times) < 7 and sum(times) < 0.15:
        arguments, result = inputs(), None
        before = _reset_peak() if not times else 0
        start = time.process_time()
        result = call(*arguments)
        times.append(time.process_time() - start)
        megabytes = megabytes if len(times) > 1 else own_peak_megabytes() - before
    return min(times), max(megabytes, 0.1), result


def _reset_peak() -> float:
    if sys.platform == "linux":
        ctypes.CDLL(None).malloc_trim(0)
        Path("/proc/self/clear_refs").write_text("5")
    return own_peak_megabytes()


def _fresh(models: Sequence[AnyModel]) -> list[AnyModel]:
    """Copies that have indexed nothing yet."""
    return [
        MA.from_operators(
            own.alphabet,
            own.initial,
            Sparse(own.semiring, len(own.alphabet), own.n_states, own.operators.arcs()),
            own.final,
        )
        for own in models
    ]


def _read(texts: Sequence[bytes]) -> list["pynini.Fst"]:
    return list(map(pynini.Fst.read_from_string, texts))


def _n_arcs(model: object) -> int:
    return sum(map(len, model.operators.stored())) if isinstance(model, MA) else 0


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--large", action="store_true", help="go up to 10 million arcs")
    arguments.add_argument("--only", default="", help="a pattern for the rows' calls and inputs")
    options = arguments.parse_args()
    header("Call", "Input", "Arcs", "ms", "Again", "OpenFst", "Speed-up", "MB", "OpenFst's")
    first, again, warm = [], [], set()
    for name, job, models in cases(options.data, large=options.large):
        if not re.search(options.only, f"{job.name} {name}"):
            continue
        if (kind := (job.name, models[0].semiring)) not in warm:
            warm.add(kind)
            for _ in range(3):  # load the kernels
                job.ours(*_fresh(models))
        fsts = [to_openfst(own) for own in models]
        for fst, side in zip(fsts, ("olabel", "ilabel"), strict=False):
            fst.arcsort(side).properties(pynini.FST_PROPERTIES, True)
        texts = [fst.write_to_string() for fst in fsts]
        theirs, their_peak, wanted = measured(job.theirs, partial(_read, texts))
        # Only a short call gains from finding its input in the processor's cache.
        their_later = measured(job.theirs, fsts.copy)[0] if theirs < 0.1 else theirs
        if job in (DETERMINISE, MINIMISE, INTERSECT):
            wanted = cast("pynini.Fst", wanted).num_states()
        else:
            wanted = wanted if job is EQUIVALENT else None
        del fsts, texts
        ours, peak, found = measured(job.ours, partial(_fresh, models))
        assert wanted in (None, getattr(found, "n_states", found)), (wanted, found)
        size = max(map(_n_arcs, (found, *models)))
        del found
        job.ours(*models)
        later, _, _ = measured(job.ours, partial(list, models))
        first.append(theirs / ours)
        again.append(their_later / later)
        row(
            job.name,
            name,
            f"{size:,}",
            1e3 * ours,
            1e3 * later,
            1e3 * theirs,
            first[-1],
            peak,
            their_peak,
        )
    for kind_of_call, ratios in (("first calls", first), ("later calls", again)):
        print(
            f"\nOn {kind_of_call}: {geometric_mean(ratios):.1f}x, and at least {min(ratios):.1f}x"
        )


if __name__ == "__main__":
    main()
