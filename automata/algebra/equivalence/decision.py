"""Whether two models give every word the same weight (Schützenberger 1961; Tzeng 1992).

Decidable wherever the weights embed in a field, in at most O(k n^3) operations for k labels and n
states, and for Booleans. Over rationals, naturals and symbols the answer is a proof.
"""

from typing import TypeVar

from automata.algebra.equivalence.boolean import boolean_difference
from automata.algebra.equivalence.span import TOLERANCE
from automata.algebra.equivalence.summands import is_copy
from automata.algebra.signs import field_of, in_working_field
from automata.alphabet import FoundWord, Label
from automata.errors import SemiringError
from automata.models.ma import MA, working_parts
from automata.models.parts import Parts, aligned, direct_sum
from automata.models.unpairing import unpaired_parts
from automata.semirings.base import AnyOrdered
from automata.semirings.derived import AnyPaired, Paired
from automata.semirings.exact import Boolean
from automata.semirings.fraction_free import FractionFree
from automata.semirings.static import Embedding
from automata.semirings.work import metered
from automata.settings import check_number

# Where equivalence is decidable. A bound cannot add "and is a semiring", hence the ignores below.
E = TypeVar("E", bound=Embedding | AnyOrdered | Boolean | AnyPaired)


def equivalent(left: MA[E], right: MA[E], *, tolerance: float = TOLERANCE) -> bool:  # type: ignore[type-var]
    """Whether two models over one semiring give every word the same weight.

    A label that only one model has weighs zero in the other, unless that reads it as `UNKNOWN`.
    With symbols, the weights must be equal as formulas.

    Args:
        left: A model over any semiring of the library but `TROPICAL` and `VITERBI`, or over a
            field of your own.
        right: Another.
        tolerance: For floats, how far apart a word's two weights may be, relative to the larger.
            Over `REAL`, a difference that rounding in the matrices explains is allowed too.

    Raises:
        Undecided: In floats, if there is neither a word that they differ on nor a bound on their
            difference. Compare them `over(RATIONAL)`.
    """
    return (
        differing_word(working_parts(left), working_parts(right), tolerance, shortest=False) is None
    )


def counterexample(
    left: MA[E],  # type: ignore[type-var]
    right: MA[E],  # type: ignore[type-var]
    *,
    tolerance: float = TOLERANCE,
) -> FoundWord | None:
    """A word that two models weigh differently, or None. See `equivalent`.

    With exact weights it is a shortest one. In floats short words are tried first.
    The empty word is `()`, which is false, so test the result with `is None`.
    """
    return differing_word(working_parts(left), working_parts(right), tolerance, shortest=True)


def differing_word(
    left: Parts, right: Parts, tolerance: float, *, shortest: bool
) -> tuple[Label, ...] | None:
    """`counterexample` on parts; proving that a word is shortest is extra work."""
    check_number("tolerance", tolerance, maximum=1)
    left, right = map(in_working_field, aligned(left, right))
    semiring = left.semiring
    if semiring.selective and semiring.numeric and not semiring.boolean:
        raise SemiringError(
            f"equivalence over {semiring} is undecidable (Krob 1992), except for models that can "
            "be made deterministic: determinise both, and compare the results over(LOG)"
        )
    if isinstance(semiring, Paired):
        pairs = zip(unpaired_parts(left), unpaired_parts(right), strict=True)
        words = (differing_word(*pair, tolerance, shortest=shortest) for pair in pairs)
        return min((word for word in words if word is not None), key=len, default=None)
    if semiring.boolean:
        word = None if is_copy(left, right) else boolean_difference(left, right)
    elif semiring.sums_floats or not field_of(left, "deciding equivalence").exact:
        from automata.algebra.equivalence.floating.decision import float_difference
        from automata.algebra.equivalence.floating.fields import as_numbers

        left, right = as_numbers(left, right)
        if not left.semiring.sums_floats:
            return differing_word(left, right, tolerance, shortest=shortest)
        word = float_difference(left, right, tolerance)
    else:
        with metered(semiring):
            word = _exact_difference(left, right, shortest=shortest)
    return None if word is None else tuple(left.alphabet[symbol] for symbol in word)


def _exact_difference(left: Parts, right: Parts, *, shortest: bool) -> tuple[int, ...] | None:
    from automata.algebra.equivalence import large_sparse
    from automata.algebra.equivalence.exact import nonzero_word

    field = field_of(left, "deciding equivalence")
    if is_copy(left, right):
        return None
    if large_sparse.are_large_sparse(left, right):
        if large_sparse.are_bisimilar(left, right):
            return None
        lone = len(left.alphabet) == 1
        if (
            lone
            and (length := large_sparse.differing_length(left, right, shortest=shortest))
            is not None
        ):
            return (0,) * length
    if isinstance(field, FractionFree):
        # The proof writes the second model's rows in terms of the first's. A change of basis is
        # shorter than its inverse, whose denominators show in the final weights.
        below = [
            max(map(int, map(field.denominator, own.final)), default=1) for own in (left, right)
        ]
        left, right = (right, left) if below[0] > below[1] else (left, right)
    right = right._replace(final=field.negate(right.final))
    difference = direct_sum([left.trimmed(), right.trimmed()])
    return nonzero_word(difference, field, shortest=shortest)
