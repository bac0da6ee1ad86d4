"""Deterministic automata: making one, making it minimal, and the complement of a language.

The algorithms, their conditions and their costs are in `automata.graphs`.
"""

from collections.abc import Iterable

from automata.alphabet import Alphabet, Label
from automata.graphs.determinise import determinised
from automata.graphs.minimise import minimised
from automata.models import languages
from automata.models.ma import MA, K, quietly, working_parts
from automata.models.operations import is_deterministic
from automata.semirings.exact import Boolean
from automata.settings import check_integer


@quietly
def determinise(model: MA[K], *, max_states: int | None = None) -> MA[K]:
    """The same series with one initial state, and at most one arc for each state and label.

    Weights are not quantised. In floats, two states are one only if their weights agree to within
    rounding: 6e-14 of the terms that made them.

    Args:
        model: Over any semiring.
        max_states: Stop past so many states, instead of at the usual limits on work.

    Raises:
        LimitExceeded: The result is too large, or seems to have no end. A weighted automaton with
            cycles may have no deterministic equivalent.
    """
    check_integer("max_states", max_states, minimum=1, optional=True)
    parts = working_parts(model)
    return MA.from_operators(*parts.with_adjacency(determinised(parts.adjacency(), max_states)))


@quietly
def minimise_deterministic(model: MA[K], *, max_states: int | None = None) -> MA[K]:
    """The deterministic automaton with the fewest states for the same series. None is a dead end.

    Over a field, `minimise` may find fewer states, but its result is not deterministic.

    Args:
        model: Over any semiring. If it is not deterministic it is made so first. Without
            division or greatest common divisors, states merge only if their arcs weigh the same.
        max_states: See `determinise`.
    """
    check_integer("max_states", max_states, minimum=1, optional=True)
    parts = working_parts(model)
    automaton = parts.adjacency()
    if not is_deterministic(parts):
        automaton = determinised(automaton, max_states)
    return MA.from_operators(*parts.with_adjacency(minimised(automaton)))


def complement(
    model: MA[Boolean], *, alphabet: Iterable[Label] = (), max_states: int | None = None
) -> MA[Boolean]:
    """The words that a Boolean model rejects; also written `~model`.

    The result is deterministic, and each of its states has an arc for every label.

    Args:
        model: Over `BOOLEAN`.
        alphabet: Labels that words may hold besides the model's own.
        max_states: See `determinise`.
    """
    check_integer("max_states", max_states, minimum=1, optional=True)
    parts = working_parts(model)
    parts = parts.widened(parts.alphabet.union(Alphabet(alphabet)))
    return MA.from_operators(*languages.complement(parts, max_states))
