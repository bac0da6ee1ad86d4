"""Strategies for what models are made of: semirings, weights and labels."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar, overload

from automata.alphabet import Alphabet, Label
from automata.errors import Divergent, InvalidSetting, SemiringError, import_extra
from automata.models.building import check_semiring_argument
from automata.semirings.base import AnyOrdered, AnySemiring, Semiring
from automata.semirings.complex_numbers import COMPLEX
from automata.semirings.exact import BOOLEAN, NATURAL, RATIONAL
from automata.semirings.expectations import expectation
from automata.semirings.floats import LOG, NONNEGATIVE, REAL, TROPICAL, VITERBI
from automata.semirings.samples import sample_weights
from automata.strategies.shapes import Chooser

if TYPE_CHECKING:
    from hypothesis import strategies as st
else:
    st = import_extra("hypothesis.strategies", "hypothesis")

__all__ = [
    "RANDOMS",
    "Given",
    "chosen_labels",
    "drawn_chooser",
    "drawn_semiring",
    "semirings",
    "st",
    "weights",
]

T = TypeVar("T")
if TYPE_CHECKING:  # a strategy that is given no semiring draws one; `typing` has defaults from 3.13
    import typing_extensions

    K = typing_extensions.TypeVar("K", bound=AnySemiring, default=Any)
    # mypy falls back on the default where the bound is missed, so `Any` would let anything pass.
    P = typing_extensions.TypeVar("P", bound=AnyOrdered, default=AnyOrdered)
else:
    K, P = TypeVar("K"), TypeVar("P")

Given: TypeAlias = T | st.SearchStrategy[T]
"""A value, or a strategy that draws one."""

RANDOMS = st.randoms(use_true_random=False)

_LABEL_COUNTS = (0, *(1,) * 5, *(2,) * 11, *(3,) * 7)


@cache
def _library_semirings() -> list[AnySemiring]:
    from automata.semirings.finite_fields import finite_field
    from automata.semirings.symbols import symbolic

    known: list[AnySemiring] = [RATIONAL, NATURAL, BOOLEAN, REAL, NONNEGATIVE, LOG, TROPICAL]
    return [*known, VITERBI, symbolic("p", "q"), COMPLEX, finite_field(7), expectation(RATIONAL)]


@overload
def semirings() -> st.SearchStrategy[AnySemiring]: ...
@overload
def semirings(*, kind: type) -> st.SearchStrategy[Any]: ...
def semirings(*, kind: type = Semiring) -> st.SearchStrategy[AnySemiring]:
    """The library's semirings, or those of one `kind`, such as `Field` or `Ordered`."""
    return st.sampled_from([own for own in _library_semirings() if isinstance(own, kind)])


def weights(*, semiring: Semiring[T]) -> st.SearchStrategy[T]:
    """Small weights of a semiring, zero often; floats among them have short fractions."""
    values = sample_weights(semiring)
    return st.sampled_from(values + [semiring.zero] * (len(values) // 4))


def chosen_labels(chooser: Chooser[T], alphabet: Sequence[Label] | None, *, least: int) -> Alphabet:
    """The given labels, or from `least` to three of our own."""
    if alphabet is None:
        return Alphabet("abc"[: chooser.among(_LABEL_COUNTS[least:])])
    if len(alphabet) < least:
        raise InvalidSetting("these models need at least one label")
    return Alphabet(alphabet)


def drawn_semiring(draw: st.DrawFn, semiring: Given[AnySemiring]) -> AnySemiring:
    """The given semiring, or one from the given strategy."""
    chosen = draw(semiring) if isinstance(semiring, st.SearchStrategy) else semiring
    check_semiring_argument(chosen)
    return chosen


def drawn_chooser(
    draw: st.DrawFn, semiring: Given[AnySemiring] | None, elements: st.SearchStrategy[object] | None
) -> Chooser[Any]:
    """What makes the choices for a model with any weights."""
    chosen = drawn_semiring(draw, semirings() if semiring is None else semiring)
    palette, minus_one = _palette(chosen)

    def element() -> object:
        assert elements is not None
        return chosen.scalar(chosen.array([draw(elements)], (1,), "elements")[0])

    if elements is None:
        # Otherwise nearly every model with a cycle would have no total weight.
        random = draw(RANDOMS)
        palette = _convergent(chosen) if random.randrange(5) >= 3 else palette
        return Chooser(chosen, random, palette, minus_one=minus_one)
    return Chooser(chosen, draw(RANDOMS), palette[:1], element, minus_one)


@cache
def _palette(semiring: Semiring[T]) -> tuple[list[T], T | None]:
    """The small weights other than zero, and minus one if there is such a weight."""
    values = sample_weights(semiring)
    opposites = (own for own in values if semiring.add(own, semiring.one) == semiring.zero)
    return values[1:] or values, next(opposites, None)


@cache
def _convergent(semiring: Semiring[T]) -> list[T]:
    """One, and the small weights that have a star."""
    one, *others = _palette(semiring)[0]
    found = [one]
    for weight in others:
        with suppress(Divergent, SemiringError):
            semiring.star(weight)
            found.append(weight)
    return found
