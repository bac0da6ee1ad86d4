"""Strategies for what models are made of: semirings, weights, labels and words."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, TypeAlias, TypeVar

from automata.alphabet import Alphabet, Label
from automata.errors import InvalidSetting, import_extra
from automata.semirings.base import AnySemiring, Semiring
from automata.semirings.exact import BOOLEAN, NATURAL, RATIONAL
from automata.semirings.floats import LOG, NONNEGATIVE, REAL, TROPICAL, VITERBI
from automata.semirings.samples import sample_weights
from automata.settings import check_integer

if TYPE_CHECKING:
    from hypothesis import strategies as st
else:
    st = import_extra("hypothesis.strategies", "hypothesis")

__all__ = [
    "Given",
    "drawn_labels",
    "drawn_semiring",
    "semirings",
    "st",
    "state_counts",
    "weights",
    "words",
]

T = TypeVar("T")

Given: TypeAlias = T | st.SearchStrategy[T]
"""A value, or a strategy that draws one."""


def semirings(*, kind: type = Semiring) -> st.SearchStrategy[AnySemiring]:
    """The library's semirings, or those of one `kind`, such as `Field` or `Ordered`."""
    from automata.semirings.symbols import symbolic

    known: list[AnySemiring] = [RATIONAL, NATURAL, BOOLEAN, REAL, NONNEGATIVE, LOG, TROPICAL]
    return st.sampled_from(
        [s for s in (*known, VITERBI, symbolic("p", "q")) if isinstance(s, kind)]
    )


def weights(*, semiring: Semiring[T]) -> st.SearchStrategy[T]:
    """Small weights of a semiring, zero often; floats among them have short fractions."""
    values = sample_weights(semiring)
    return st.sampled_from(values + [semiring.zero] * (len(values) // 4))


def words(
    *, alphabet: Sequence[Label] = "ab", min_size: int = 0, max_size: int = 6
) -> st.SearchStrategy[tuple[Label, ...]]:
    """Tuples of labels. The only word over an empty alphabet is the empty one."""
    labels = st.sampled_from(list(alphabet)) if len(alphabet) else st.nothing()
    return st.lists(labels, min_size=min_size, max_size=max_size if len(alphabet) else 0).map(tuple)


def state_counts(min_states: int, max_states: int, *, least: int) -> st.SearchStrategy[int]:
    """Numbers of states; a `min_states` below `least` is refused."""
    check_integer("min_states", min_states, minimum=least)
    check_integer("max_states", max_states, minimum=min_states)
    return st.integers(min_states, max_states)


def drawn_labels(draw: st.DrawFn, alphabet: Sequence[Label] | None, *, least: int) -> Alphabet:
    """The given labels, or from `least` to three of our own."""
    if alphabet is None:
        return Alphabet("abc"[: draw(st.sampled_from([0, 1, 1, 2, 2, 2, 3][least:]))])
    if len(alphabet) < least:
        raise InvalidSetting("a process needs at least one label")
    return Alphabet(alphabet)


def drawn_semiring(draw: st.DrawFn, semiring: Given[AnySemiring]) -> AnySemiring:
    """The given semiring, or one from the given strategy."""
    return draw(semiring) if isinstance(semiring, st.SearchStrategy) else semiring
