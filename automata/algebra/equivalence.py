"""Whether two models give every word the same weight (Schützenberger 1961; Tzeng 1992).

Decidable wherever the weights embed in a field, in at most O(k n^3) operations for k labels and n
states, and for Booleans. Over rationals, naturals and symbols the answer is a proof.
"""

import numpy as np

from automata.algebra.signs import field_of, without_naturals
from automata.algebra.subsets import boolean_difference
from automata.algebra.summands import is_copy
from automata.alphabet import Label
from automata.arrays import Weights
from automata.errors import InvalidModel, SemiringError
from automata.models.ma import MA, K, parts_of
from automata.models.parts import Parts, aligned, direct_sum
from automata.semirings.base import AnySemiring, F
from automata.semirings.exact import BOOLEAN
from automata.semirings.floats import LOG, NONNEGATIVE, REAL, TROPICAL, VITERBI
from automata.settings import check_number

TOLERANCE = 1e-9
"""How far apart two floating-point weights of a word may be, relative to the larger."""


def equivalent(left: MA[K], right: MA[K], *, tolerance: float = TOLERANCE) -> bool:
    """Whether two models over one semiring give every word the same weight.

    A label that only one model has weighs zero in the other, unless that reads it as `UNKNOWN`.
    With symbols, the weights must be equal as formulas.

    Args:
        left: A model over any semiring of the library but `TROPICAL` and `VITERBI`, or over an
            exact field of your own.
        right: Another.
        tolerance: For floats, how far apart a word's two weights may be, relative to the larger.
            Over `REAL`, a difference that rounding in the matrices explains is allowed too.
    """
    return differing_word(parts_of(left), parts_of(right), tolerance, shortest=False) is None


def counterexample(
    left: MA[K], right: MA[K], *, tolerance: float = TOLERANCE
) -> tuple[Label, ...] | None:
    """A shortest word that two models weigh differently, or None. See `equivalent`.

    The empty word is `()`, which is false, so test the result with `is None`.
    """
    return differing_word(parts_of(left), parts_of(right), tolerance, shortest=True)


def differing_word(
    left: Parts, right: Parts, tolerance: float, *, shortest: bool
) -> tuple[Label, ...] | None:
    """`counterexample` on parts; proving that a word is shortest is extra work."""
    check_number("tolerance", tolerance, maximum=1)
    left, right = map(without_naturals, aligned(left, right))
    semiring = left.semiring
    if semiring in (TROPICAL, VITERBI):
        raise SemiringError(f"equivalence over {semiring} is undecidable (Krob 1992)")
    if semiring == BOOLEAN:
        word = None if is_copy(left, right) else boolean_difference(left, right)
    elif semiring in (REAL, NONNEGATIVE, LOG):
        from automata.algebra.comparison import float_difference

        word = float_difference(left, right, tolerance, shortest=shortest)
    else:
        word = _exact_difference(left, right, shortest=shortest)
    return None if word is None else tuple(left.alphabet[symbol] for symbol in word)


def _exact_difference(left: Parts, right: Parts, *, shortest: bool) -> tuple[int, ...] | None:
    from automata.algebra.exact_span import lifted, nonzero_word

    field = field_of(left, "deciding equivalence")
    if is_copy(left, right):
        return None
    right = right._replace(final=field.negate(right.final))
    difference = lifted(direct_sum([left.trimmed(), right.trimmed()]), field)
    return nonzero_word(difference, field.working, shortest=shortest)


def basis_between(source: MA[F], target: MA[F], *, tolerance: float = TOLERANCE) -> Weights:
    """The matrix R for which `source.change_basis(R)` has the weights of `target`.

    There is exactly one when the models are equivalent and minimal; others are refused.
    """
    from automata.algebra.minimisation import hankel_rank

    left, right = aligned(parts_of(source), parts_of(target))
    field, size = field_of(left, "a change of basis"), source.n_states
    if (word := counterexample(source, target, tolerance=tolerance)) is not None:
        raise InvalidModel(f"the models are not equivalent: they differ on {word!r}")
    rank = hankel_rank(source, tolerance=tolerance)
    for name, model in (("first", source), ("second", target)):
        if model.n_states != rank:
            raise InvalidModel(
                f"the {name} model is not minimal: it has {model.n_states} states, "
                f"and {rank} would do; minimise it"
            )
    # A word's row in the second model is its row in the first, times R.
    rows = _word_rows(direct_sum([left, right]), size) if size else field.zeros((0, 0))
    if field.exact:
        return rows[:, size:]
    return np.linalg.lstsq(rows[:, :size], rows[:, size:], rcond=0)[0]


def _word_rows(both: Parts, size: int) -> Weights:
    """A basis of the rows of all words; over an exact field, the reduced one."""
    semiring: AnySemiring = both.semiring
    if semiring.exact:
        from automata.algebra.exact_span import lifted, row_space

        field = field_of(both, "a change of basis")
        return field.lower(row_space(lifted(both, field), field.working)[0])
    from automata.algebra.float_span import leading_rows

    return leading_rows(both, size)
