"""Checks of the laws that semirings and models obey, for use in your own tests.

Each returns quietly or raises `LawViolation`, naming the law and a witness. They compare with
definitions, such as the sum over all paths, so they are meant for small models. Unless given
words, they try the short ones and words that take the models' arcs and go round their cycles.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache, partial, reduce
from itertools import islice, product
from numbers import Number
from typing import Any, TypeAlias, TypeVar, cast

import numpy as np

from automata.algebra.constructions.conversions import to_fma, to_ma
from automata.algebra.equivalence.decision import counterexample
from automata.algebra.equivalence.minimisation import minimise
from automata.algebra.queries.covers import Covering
from automata.algebra.totals.convergence import convergence
from automata.algebra.totals.renormalisation import renormalise
from automata.alphabet import Label, Word
from automata.engine.corpus.encoding import OnUnknown
from automata.errors import AutomataError, Divergent, SemiringError, Undecided
from automata.models.arguments import Matrix
from automata.models.ma import MA, AnyModel, K, ModelOver, model_of
from automata.models.parts import aligned
from automata.semirings.base import AnySemiring, F, Field, P, Semifield, Semiring
from automata.semirings.floats import REAL
from automata.semirings.maps import floats_in_range, innermost
from automata.semirings.samples import sample_weights

T = TypeVar("T")
_Series: TypeAlias = Callable[[tuple[Label, ...]], object]

_TOLERANCE = 1e-9
_WORDS = 40


class LawViolation(AutomataError, AssertionError):
    """A law does not hold; the message gives a witness."""


def check_semiring(semiring: Semiring[T], values: Iterable[object] = ()) -> None:
    """Check the axioms on all triples of `values`, zero, one and a few more.

    Also checks `star`, division and negation where the semiring has them, the properties that it
    declares, and that its array operations agree with `add` and `multiply`.
    """
    weights = [*map(semiring.coerce, values), *sample_weights(semiring)[:7]]
    add, times, zero, one = semiring.add, semiring.multiply, semiring.zero, semiring.one

    def law(name: str, left: object, right: object, *witness: object) -> None:
        scale = max(map(_modulus, witness), default=0) if _rounds_and_cancels(semiring) else 0
        if not _same(semiring, left, right, max(scale, scale**3)):
            raise LawViolation(f"in {semiring}, {name} fails for {witness}: {left!r} != {right!r}")

    for a in weights:
        law("a + 0 = a", add(a, zero), a, a)
        law("a 1 = a", times(a, one), a, a)
        law("1 a = a", times(one, a), a, a)
        law("a 0 = 0", times(a, zero), zero, a)
        law("0 a = 0", times(zero, a), zero, a)
        with suppress(Divergent, SemiringError):
            law("a* = 1 + a a*", semiring.star(a), add(one, times(a, semiring.star(a))), a)
        single = semiring.full(1, a)
        if isinstance(semiring, Semifield) and a != zero:
            law("a / a = 1", semiring.scalar(semiring.divide(single, single)[0]), one, a)
        if isinstance(semiring, Field):
            law("a - a = 0", add(a, semiring.scalar(semiring.negate(single)[0])), zero, a)
    for a, b in product(weights, repeat=2):
        law("a + b = b + a", add(a, b), add(b, a), a, b)
        if semiring.commutative:
            law("a b = b a", times(a, b), times(b, a), a, b)
        if semiring.selective and add(a, b) != a:
            law("a + b = a or b", add(a, b), b, a, b)
        with suppress(SemiringError):  # weights that stand for no float are passed over
            _check_weight_scale(semiring, a, b)
        row, column = (semiring.array(pair, (2,), "values") for pair in ([a, b], [b, one]))
        law("(a, b) . (b, 1) = a b + b", semiring.dot(row, column), add(times(a, b), b), a, b)
    for a, b, c in product(weights, repeat=3):
        law("(a + b) + c = a + (b + c)", add(add(a, b), c), add(a, add(b, c)), a, b, c)
        law("(a b) c = a (b c)", times(times(a, b), c), times(a, times(b, c)), a, b, c)
        law("a (b + c) = a b + a c", times(a, add(b, c)), add(times(a, b), times(a, c)), a, b, c)
        law("(a + b) c = a c + b c", times(add(a, b), c), add(times(a, c), times(b, c)), a, b, c)


def _check_weight_scale(semiring: Semiring[T], a: T, b: T) -> None:
    values = semiring.array([a, b, semiring.add(a, b), semiring.multiply(a, b)], (4,), "values")
    x, y, total, both = floats_in_range(values, semiring).tolist()
    wanted, slack = max(x, y) if semiring.selective else x + y, _TOLERANCE * (abs(x) + abs(y))
    if abs(total - wanted) > slack or abs(both - x * y) > _TOLERANCE * abs(both):
        raise LawViolation(
            f"in {semiring}, weight_scale fails for {(a, b)}: they stand for {x} and {y}, "
            f"but their sum for {total} and their product for {both}"
        )


def path_sum(model: ModelOver[Semiring[T]], word: Word) -> T:
    """A word's weight by its definition, the sum over its paths, from `add` and `multiply` alone.

    Paths that meet in a state are summed there.
    """
    return cast(T, _public(model.semiring, _path_sums(model_of(model)))(tuple(word)))


def _public(semiring: AnySemiring, series: _Series) -> _Series:
    return lambda word: semiring.working.public_value(series(word))


def _path_sums(model: AnyModel) -> _Series:
    """`path_sum`, in the faster `working` semiring. It keeps each prefix's sums for later words."""
    semiring, lift = model.semiring.working, model.semiring.lift
    final = lift(model.final).tolist()
    add, times, zero = semiring.add, semiring.multiply, semiring.zero
    sums = [_nonzero(lift(model.initial).tolist(), zero)]

    @cache
    def rows(label: Label) -> list[dict[int, object]]:
        return [_nonzero(row, zero) for row in lift(model.matrix(label)).tolist()]

    @cache
    def extended(prefix: int, label: Label) -> int:
        after: dict[int, object] = {}
        matrix = rows(label)
        for state, weight in sums[prefix].items():
            for target, arc in matrix[state].items():
                path = times(weight, arc)
                after[target] = add(after[target], path) if target in after else path
        sums.append(after)
        return len(sums) - 1

    @cache
    def weigh(word: tuple[Label, ...]) -> object:
        ends = sums[reduce(extended, word, 0)].items()
        return reduce(add, (times(weight, final[state]) for state, weight in ends), zero)

    return weigh


def _nonzero(weights: list[object], zero: object) -> dict[int, object]:
    return {state: weight for state, weight in enumerate(weights) if weight != zero}


def check_weights(model: AnyModel, words: Iterable[Word] | None = None) -> None:
    """Check that each word weighs the sum over its paths."""
    _compare("the sum over paths", model, _public(model.semiring, _path_sums(model)), words)


def check_equivalent(left: MA[K], right: MA[K], words: Iterable[Word] | None = None) -> None:
    """Check two models on `words`, and on all words where equivalence can be decided."""
    aligned(left.parts, right.parts)  # refuses mixed semirings
    with suppress(SemiringError, Undecided):
        word = counterexample(model_of(left), model_of(right))
        if word is not None:
            ours, theirs = (model(word, unknown="zero") for model in (left, right))
            raise LawViolation(f"the models differ on {word!r}: {ours!r} != {theirs!r}")
        if words is None:
            return
    _compare("equivalence", left, partial(right, unknown="zero"), words, right)


def check_change_of_basis(model: AnyModel, basis: Matrix[Any]) -> None:
    """Check that a change of basis keeps the series."""
    check_equivalent(model, model.change_basis(basis))


def check_conversions(model: AnyModel) -> None:
    """Check that `to_ma`, `to_fma` and `trim` keep the series."""
    for converted in (to_ma(model), to_fma(model), model.trim()):
        check_equivalent(model, converted)


def check_minimise(model: MA[F]) -> None:
    """Check that `minimise` keeps the series, adds no state, and is idempotent."""
    smallest = minimise(model)
    check_equivalent(model, smallest)
    sizes = model.n_states, smallest.n_states, minimise(smallest).n_states
    if not sizes[0] >= sizes[1] == sizes[2]:
        raise LawViolation(f"minimising twice gave these numbers of states: {sizes}")


def check_renormalise(model: MA[P]) -> None:
    """Check that `renormalise` divides every weight by the total, and so has total one."""
    semiring, scaled = model.semiring, to_ma(renormalise(model))
    total, one = convergence(model).total, convergence(scaled).total
    if not _same(semiring, one, semiring.one, 0):
        raise LawViolation(f"the renormalised model has total {one!r}")
    check_equivalent(model, total * scaled)


def check_operations(left: MA[K], right: MA[K], words: Iterable[Word] | None = None) -> None:
    """Check the sum, both products, reversal and star against their definitions on words.

    The models share an alphabet. Operations that the weights do not allow are passed over.
    """
    aligned(left.parts, right.parts)  # refuses mixed semirings, which would be passed over
    listed = None if words is None else list(words)
    if listed is None:
        ours, theirs = _long_words(left, 4), _long_words(right, 4)
        joined = [u + v for u, v in zip(ours, theirs[::-1], strict=False)]
        again = [word for u in ours[:2] for word in (u[::-1], u + ours[-1])]
        longest = _longest(left.semiring) / 3  # products and stars grow faster
        long = [word for word in (*ours, *theirs, *joined, *again) if len(word) <= longest]
        short = [word for word in _short_words(left.alphabet) if len(word) <= longest / 2]
        listed = list(dict.fromkeys([*short, *long]))
    semiring: AnySemiring = left.semiring.working
    add, times = semiring.add, semiring.multiply
    f, g = _path_sums(left), _path_sums(right)

    def cuts(first: _Series, second: _Series, word: tuple[Label, ...], start: int = 0) -> object:
        heads = ((first(word[:i]), i) for i in range(start, len(word) + 1))
        terms = (times(head, second(word[i:])) for head, i in heads if head != semiring.zero)
        return reduce(add, terms, semiring.zero)

    @cache
    def starred(word: tuple[Label, ...]) -> object:
        pause = semiring.star(f(()))
        return times(pause, cuts(f, starred, word, 1)) if word else pause

    laws: list[tuple[str, Callable[[], MA[K]], _Series]] = [
        ("the sum", lambda: left + right, lambda word: add(f(word), g(word))),
        ("the Cauchy product", lambda: left * right, partial(cuts, f, g)),
        ("the Hadamard product", lambda: left.hadamard(right), lambda w: times(f(w), g(w))),
        ("reversal", left.reverse, lambda word: f(word[::-1])),
        ("the star", left.star, starred),
    ]
    for name, build, definition in laws:
        with suppress(Divergent, SemiringError):
            _compare(name, build(), _public(left.semiring, definition), listed, left, right)


def _compare(
    name: str,
    model: AnyModel,
    definition: _Series,
    words: Iterable[Word] | None,
    *sources: AnyModel,
) -> None:
    unknown: OnUnknown = "raise"
    if words is None:
        unknown = "zero"  # the other model may have more labels
        long = [word for own in (model, *sources) for word in _long_words(own, _WORDS)]
        # Prefixes try the states that are not final.
        prefixes = dict.fromkeys(word[:end] for word in long for end in range(len(word)))
        words = dict.fromkeys([*_short_words(model.alphabet), *long, *islice(prefixes, 100)])
    listed = list(map(tuple, words))
    scale = 0.0
    if _rounds_and_cancels(model.semiring):  # errors go with the sum of the terms' moduli
        for source in (model, *sources):
            moduli = source.map_weights(REAL, _modulus).weights(listed, unknown="zero")
            scale = max(scale, moduli.max(initial=0))
    for word, weight in zip(listed, model.weights(listed, unknown=unknown).tolist(), strict=True):
        if not _same(model.semiring, weight, expected := definition(word), scale):
            raise LawViolation(f"{name} fails on {word!r}: {weight!r} != {expected!r}")


def _short_words(alphabet: Sequence[Label]) -> Iterator[tuple[Label, ...]]:
    return islice((word for size in range(4) for word in product(alphabet, repeat=size)), _WORDS)


def _long_words(model: AnyModel, count: int) -> list[tuple[Label, ...]]:
    """Up to `count` words of the model's cover, of every length, the longest first."""
    longest, words = _longest(model.semiring), islice(Covering(model).cover(), 10 * _WORDS)
    cover = sorted(dict.fromkeys(word for word in words if len(word) <= longest), key=len)
    return cover[:: -max(1, math.ceil(len(cover) / count))]


def _longest(semiring: AnySemiring) -> float:
    """How long a word to try. A weight that is a set or a formula can double with each symbol."""
    return 12 if semiring.symbolic or not isinstance(semiring.one, Number | tuple) else math.inf


def _rounds_and_cancels(semiring: AnySemiring) -> bool:
    return innermost(semiring).arithmetic and semiring.signed


def _modulus(weight: object) -> float:
    """Of a number, or the sum of those of a pair."""
    return float(np.abs(np.array(weight)).sum())


def _same(semiring: AnySemiring, left: object, right: object, scale: float) -> bool:
    if semiring.exact or left is None:
        return bool(left == right)
    floor = _TOLERANCE * (1 if innermost(semiring).logarithmic else scale)
    return np.allclose(np.asarray(left), np.asarray(right), rtol=_TOLERANCE, atol=floor)
