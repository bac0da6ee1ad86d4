"""Automata from what users have: matrices, arcs, or a table of words.

Each costs time linear in its input, but for sorting the arcs and closing epsilon cycles.
"""

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from typing import Protocol, TypeVar, runtime_checkable

import numpy as np

from automata.alphabet import Alphabet, Label, Word, plain_label
from automata.arrays import Indices, Weights
from automata.engine.corpus.encoding import encode_complete, scan
from automata.errors import InvalidModel, SemiringError
from automata.graphs.epsilon_removal import remove_epsilon
from automata.limits import MAX_STATES, check_cells, check_limit
from automata.models.parts import Parts
from automata.semirings.base import AnySemiring, Semiring
from automata.storage.base import Arcs, Storage
from automata.storage.dense import Dense
from automata.storage.sparse import Sparse, joined

L = TypeVar("L", bound=Label)
W = TypeVar("W", bound=Word)


class _Coordinates(Protocol):
    row: Indices
    col: Indices
    data: Weights


@runtime_checkable
class SciPySparse(Protocol):
    """A sparse matrix, known without importing SciPy."""

    shape: tuple[int, ...]

    def tocoo(self) -> _Coordinates: ...


def check_semiring_argument(semiring: object) -> None:
    """Refuse what is not a semiring, such as its class or its name."""
    if not isinstance(semiring, Semiring):
        raise SemiringError(f"the first argument must be a semiring, such as REAL: {semiring!r}")


def initial_weights(semiring: AnySemiring, initial: object) -> Weights:
    """Check a constructor's first two arguments; `initial` sets the number of states.

    As everywhere in this module, the weights that result are those of the semiring's `working`.
    """
    check_semiring_argument(semiring)
    weights = semiring.working.array(initial, (None,), "initial")
    check_limit(len(weights), MAX_STATES, "states")
    return weights


def labels_of(by_label: Mapping[L, object], what: str) -> Alphabet:
    """The alphabet that a constructor's mapping declares."""
    if not isinstance(by_label, Mapping):
        raise InvalidModel(f"{what} must be a mapping from labels, not {type(by_label).__name__}")
    return Alphabet(list(by_label))


def from_matrices(
    semiring: AnySemiring, initial: object, final: object, matrices: Mapping[L, object]
) -> Parts:
    """See `MA`. The storage is sparse if any matrix is."""
    start = initial_weights(semiring, initial)
    semiring, size, alphabet = semiring.working, len(start), labels_of(matrices, "matrices")
    named = [(matrix, f"the matrix of {label!r}") for label, matrix in matrices.items()]
    operators: Storage
    if any(isinstance(matrix, SciPySparse) for matrix in matrices.values()):
        arcs = (_entries(semiring, size, symbol, *pair) for symbol, pair in enumerate(named))
        operators = Sparse(semiring, len(alphabet), size, joined(arcs))
    else:
        check_cells((len(alphabet), size, size), "the matrices")
        stacked = semiring.zeros((len(alphabet), size, size))
        for symbol, (matrix, what) in enumerate(named):
            stacked[symbol] = semiring.array(matrix, (size, size), what)
        operators = Dense(semiring, stacked)
    return Parts(alphabet, start, operators, semiring.array(final, (size,), "final"))


def _entries(semiring: AnySemiring, size: int, symbol: int, matrix: object, what: str) -> Arcs:
    if isinstance(matrix, SciPySparse):
        if matrix.shape != (size, size):
            raise InvalidModel(f"{what} has the wrong shape: {matrix.shape}, not {(size, size)}")
        entries = matrix.tocoo()
        weights = semiring.array(entries.data, (None,), f"the data of {what}")
        arcs = Arcs(entries.row, entries.row, entries.col, weights)
    else:
        arcs = Dense(semiring, semiring.array(matrix, (size, size), what)[None]).arcs()
    return arcs._replace(symbols=np.full(len(arcs.weights), symbol))


def from_arcs(
    semiring: AnySemiring,
    initial: object,
    final: object,
    arcs: Iterable[tuple[Hashable, Label, Hashable, object]],
    alphabet: Iterable[Label] | None,
    epsilon: Label,
) -> tuple[Parts, list[Hashable] | None]:
    """See `MA.from_arcs`. Also gives the states' names, unless they are indices."""
    check_semiring_argument(semiring)
    semiring, listed = semiring.working, list(arcs)
    for index, arc in enumerate(listed):
        if not (isinstance(arc, tuple | list) and len(arc) == 4 and _hashable(tuple(arc[:3]))):
            raise InvalidModel(f"arc {index} is {arc!r}, not (source, label, target, weight)")
    sources, labels, targets, weights = ([arc[k] for arc in listed] for k in range(4))
    ends = [_by_state(semiring, initial, "initial"), _by_state(semiring, final, "final")]
    size, names, columns = _numbered([ends[0][0], sources, targets, ends[1][0]])
    starts, froms, tos, stops = columns
    for name, vector, (states, _) in zip(("initial", "final"), (initial, final), ends, strict=True):
        if not isinstance(vector, Mapping) and len(states) != size:
            raise InvalidModel(f"{name} has {len(states)} weights, but there are {size} states")
    seen = [label for label in dict.fromkeys(labels) if label != epsilon]
    letters = Alphabet.sorted(seen) if alphabet is None else Alphabet(alphabet)
    numbers = {label: letters.symbol(label) for label in seen} | {epsilon: len(letters)}
    symbols = np.fromiter(map(numbers.__getitem__, labels), np.int64, len(labels))
    parts = without_epsilon(
        semiring,
        letters,
        semiring.sum_by(ends[0][1], starts, size),
        Arcs(froms, symbols, tos, semiring.array(weights, (None,), "the list of arcs")),
        semiring.sum_by(ends[1][1], stops, size),
    )
    return parts, names


def state_names(names: Iterable[Hashable] | None, size: int) -> tuple[Hashable, ...] | None:
    """`names` as a model holds them, if they are one distinct name for each of `size` states."""
    if names is None:
        return None
    try:
        listed = tuple(map(plain_label, names))
        distinct = len(set(listed))
    except TypeError as error:
        raise InvalidModel(f"the states' names must be hashable values: {error}") from error
    if len(listed) != size:
        raise InvalidModel(f"there are {len(listed)} names for {size} states")
    if distinct < size:
        raise InvalidModel(f"several states are named {Counter(listed).most_common(1)[0][0]!r}")
    return listed


def without_epsilon(
    semiring: AnySemiring, alphabet: Alphabet, initial: Weights, arcs: Arcs, final: Weights
) -> Parts:
    """The automaton of `arcs`, in which the symbol `len(alphabet)` is epsilon. States are kept."""
    n_symbols, size = len(alphabet), len(initial)
    if (arcs.symbols == n_symbols).any():
        whole = Sparse(semiring, n_symbols + 1, size, arcs)
        # A cycle that no accepting path uses may diverge without harm.
        useful = Parts(alphabet, initial, whole, final).useful()
        arcs, final = remove_epsilon(whole, final, useful)
    return Parts(alphabet, initial, Sparse(semiring, n_symbols, size, arcs), final)


def _hashable(value: object) -> bool:
    try:
        hash(value)
    except TypeError:
        return False
    return True


def _by_state(semiring: AnySemiring, given: object, what: str) -> tuple[list[Hashable], Weights]:
    if isinstance(given, Mapping):
        return list(given), semiring.array(list(given.values()), (None,), what)
    weights = semiring.array(given, (None,), what)
    return list(range(len(weights))), weights


def _numbered(columns: list[list[Hashable]]) -> tuple[int, list[Hashable] | None, list[Indices]]:
    """The number of states, their names if any (as they appear), and each column as indices."""
    names = dict.fromkeys(state for column in columns for state in column)
    indices = {name: int(name) for name in names if isinstance(name, int | np.integer)}
    numbers: Mapping[Hashable, int] = {name: number for number, name in enumerate(names)}
    if len(indices) == len(names):
        numbers = dict(indices.items())
    if (lowest := min(numbers.values(), default=0)) < 0:
        raise InvalidModel(f"states are numbered from 0, so there is no state {lowest}")
    size = max(numbers.values(), default=-1) + 1
    check_limit(size, MAX_STATES, "states")
    places = [np.fromiter(map(numbers.__getitem__, c), np.int64, len(c)) for c in columns]
    return size, None if len(indices) == len(names) else list(names), places


def from_words(
    semiring: AnySemiring, table: Mapping[W, object], alphabet: Iterable[Label] | None
) -> Parts:
    """See `MA.from_words`."""
    check_semiring_argument(semiring)
    if not isinstance(table, Mapping):
        raise InvalidModel(f"the table must map words to weights; it is a {type(table).__name__}")
    semiring = semiring.working
    weights = semiring.array(list(table.values()), (None,), "the table")
    letters = Alphabet.sorted(scan(list(table))[0]) if alphabet is None else Alphabet(alphabet)
    words = encode_complete(list(table), letters)
    children: dict[tuple[int, int], int] = {}
    stops = np.zeros(len(words), np.int64)
    for index in range(len(words)):
        state = 0
        for symbol in words[index].tolist():
            state = children.setdefault((state, symbol), len(children) + 1)
        stops[index] = state
        check_limit(len(children) + 1, MAX_STATES, "states")
    size = len(children) + 1
    sources, symbols = np.array(list(children), np.int64).reshape(-1, 2).T
    arcs = Arcs(sources, symbols, np.arange(1, size), semiring.full(size - 1, semiring.one))
    initial = semiring.zeros(size)
    initial[0] = semiring.one
    operators = Sparse(semiring, len(letters), size, arcs)
    return Parts(letters, initial, operators, semiring.sum_by(weights, stops, size))
