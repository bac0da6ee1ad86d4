"""Cassandra's POMDP files, read as a `Transducer` over pairs (action, observation).

The matrix of (a, o) is T_a diag(O_a[:, o]). Rewards and the discount are passed over. Tables are
held as sparse rows, so the cost is linear in the entries that the file sets.
"""

import re
import reprlib
from collections.abc import Hashable, Sequence
from fractions import Fraction
from itertools import product
from typing import NoReturn, TypeAlias

import numpy as np

from automata.errors import Argument, FormatError, InvalidSetting
from automata.files import FilePath
from automata.formats.lines import INDEX, Lines
from automata.formats.text import FileOptions, Files, ModelFile, best_stored
from automata.limits import MAX_LABELS, MAX_STATES, check_limit
from automata.models.ma import AnyModel
from automata.models.transducer import Transducer
from automata.semirings.base import Ordered
from automata.semirings.floats import REAL
from automata.storage.base import Arcs, check_arcs
from automata.storage.sparse import Sparse, matches

MAX_ENTRIES = 20_000_000
"""The most probabilities that a file may set, counting each one that `*` stands for."""
ROUNDING = 1e-3
"""How far from one a row may sum, to be rescaled."""

_Row: TypeAlias = dict[int, Fraction | float]

_SETS = ("states", "actions", "observations")
_KEYWORDS = (*_SETS, "discount", "values", "start", "t", "o", "r")
_COMMENT = re.compile("#.*")
_OPENING = re.compile(rf"(?:\s|#.*\n)*+(?:{'|'.join(_KEYWORDS[:5])})\s*:".encode(), re.I)
_NUMBER = re.compile(
    r"[-+]?(?:\d{1,400}(?:\.\d{0,400})?|\.\d{1,400})(?:e[-+]?\d{1,3})?", re.I | re.A
)


def recognises(file: ModelFile) -> bool:
    """Whether the file opens with a line of the preamble."""
    return _OPENING.match(file.data) is not None


def write(model: AnyModel, path: FilePath, options: FileOptions) -> Files:
    """Refused: a transducer's matrices need not factor, and it has no rewards."""
    raise FormatError("POMDP files are only read; save the transducer as json")


def read(file: ModelFile, options: FileOptions) -> AnyModel:
    """The transducer, over `REAL` unless a semiring is given."""
    semiring = options.semiring or REAL
    if not isinstance(semiring, Ordered) or semiring.selective or not semiring.numeric:
        raise InvalidSetting(
            Argument("semiring"), f" must hold probabilities, as REAL does, which {semiring} cannot"
        )
    parser = _Parser(file.text, exact=semiring.exact)
    states, actions, observations = (parser.names[kind] for kind in _SETS)
    moves, shown = parser.entries("T"), parser.entries("O")
    left, right = matches(
        moves.symbols * len(states) + moves.targets, shown.symbols * len(states) + shown.sources
    )
    symbols = moves.symbols[left] * len(observations) + shown.targets[right]
    start = [parser.start.get(state, 0) for state in range(len(states))]
    field = semiring.working
    initial, weights = (
        field.array(values, (None,), "the file")
        if semiring.exact
        else field.from_floats(np.asarray(values, np.float64))
        for values in (start, moves.weights[left] * shown.weights[right])
    )
    arcs = Arcs(moves.sources[left], symbols, moves.targets[left], weights)
    pairs = list(product(actions, observations))
    operators = best_stored(Sparse(field, len(pairs), len(states), arcs))
    model: AnyModel = Transducer.from_operators(
        pairs, initial, operators, field.full(len(states), field.one)
    )
    return model.with_states(None if isinstance(states, range) else states)


class _Parser:
    """Reads the statements in order, since later ones override earlier ones."""

    def __init__(self, text: str, *, exact: bool) -> None:
        self._lines = Lines(_COMMENT.sub("", text), ":")
        self._tokens: list[str] = [*self._lines.fields, "", ""]
        self._at = self._written = 0
        self._number = Fraction if exact else float
        self._places: dict[str, dict[Hashable, int]] = {}
        self.names: dict[str, Sequence[Hashable]] = {}
        self.start: _Row = {}
        # Each row, by action and state, with the token that last set it.
        self._tables: dict[str, dict[tuple[int, int], tuple[_Row, int]]] = {"T": {}, "O": {}}
        while self._tokens[self._at]:
            self._statement()
        self.start = self.start or self._uniform(range(self._size("states")))
        check_limit(self._size("actions") * self._size("observations"), MAX_LABELS, "pairs")

    def entries(self, table: str) -> Arcs:
        """The entries of T or O as (row, action, column, probability), with rows rescaled."""
        listed: list[tuple[int, int, int, object]] = []
        for action, state in product(*(range(self._size(kind)) for kind in _SETS[1::-1])):
            name = f"{table}: {self.names['actions'][action]} : {self.names['states'][state]}"
            if (action, state) not in self._tables[table]:
                raise FormatError(f"the row {name} is never given; is the file cut short?")
            row = self._rescaled(*self._tables[table][action, state], f"the row {name}")
            listed += [(state, action, column, value) for column, value in row.items()]
        check_arcs(len(listed))
        *indices, values = zip(*listed, strict=True)
        states, actions, columns = np.array(indices, np.int64)
        return Arcs(states, actions, columns, np.array(values))

    def _rescaled(self, row: _Row, at: int, what: str) -> _Row:
        total = sum(row.values())
        if abs(float(total) - 1) > ROUNDING * (1 + 1e-9):
            self._refuse(f"{what} sums to {float(total):.6g}, not 1", at)
        return {column: value / total for column, value in row.items()}

    def _statement(self) -> None:
        if not self._opens_statement():
            self._refuse(f"expected 'states:', 'T:' or the like, not {self._shown()}")
        keyword, qualifier = self._next().lower(), self._next().lower()
        self._at += qualifier != ":"
        if keyword in _SETS:
            self._declare(keyword)
        elif keyword == "start":
            self._start(qualifier)
        elif keyword in ("t", "o"):
            self._set(keyword.upper())
        else:
            # A field between colons may be a name such as T or R.
            while keyword == "r" and self._next() and self._accept(":"):
                pass
            self._list()

    def _opens_statement(self) -> bool:
        keyword, following = (token.lower() for token in self._tokens[self._at : self._at + 2])
        if keyword == "start" and following in ("include", "exclude"):
            return self._tokens[self._at + 2] == ":"
        return keyword in _KEYWORDS and following == ":"

    def _list(self) -> range:
        """The places of the tokens up to the next statement."""
        first = self._at
        while self._tokens[self._at] and not self._opens_statement():
            if self._next() == ":":
                self._refuse(f"{self._shown(self._at - 2)} is no keyword", self._at - 2)
        return range(first, self._at)

    def _declare(self, kind: str) -> None:
        at, names = self._at - 1, [self._tokens[place] for place in self._list()]
        if kind in self.names:
            self._refuse(f"the {kind} are declared twice", at)
        counted = len(names) == 1 and INDEX.fullmatch(names[0])
        self.names[kind] = range(int(names[0])) if counted else names
        self._places[kind] = {} if counted else {name: place for place, name in enumerate(names)}
        check_limit(self._size(kind), MAX_STATES if kind == "states" else MAX_LABELS, kind)
        if not self._size(kind):
            self._refuse(f"there are no {kind}", at)
        if not counted and len(self._places[kind]) < len(names):
            twice = next(name for n, name in enumerate(names) if self._places[kind][name] != n)
            self._refuse(f"two {kind} are called {reprlib.repr(twice)}", at)

    def _start(self, qualifier: str) -> None:
        at, size, listed = self._at, self._size("states"), self._list()
        self._at, first = at, self._tokens[at]
        named = not _NUMBER.fullmatch(first) or (len(listed) == 1 and (size > 1 or first == "0"))
        if qualifier == ":" and (first.lower() == "uniform" or not named):
            self.start = self._rescaled(self._row(size), at, "the start")
            return
        chosen = {state for _ in listed for state in self._select("states")}
        if qualifier == "exclude":
            chosen = set(range(size)) - chosen
        if not chosen:
            self._refuse("the start has no state", at - 1)
        self.start = self._uniform(sorted(chosen))

    def _set(self, name: str) -> None:
        table, kind = self._tables[name], "states" if name == "T" else "observations"
        at, width, actions = self._at, self._size(kind), self._select("actions")
        if not self._accept(":"):
            return self._set_matrix(name, actions, width)
        states = self._select("states")
        if not self._accept(":"):
            if self._tokens[self._at].lower() == "identity":
                return self._set_identity(name, actions, states, width)
            return self._set_rows(name, actions, states, self._row(width, name), at)
        columns, value = self._select(kind), self._probability()
        if len(columns) == width:
            row = dict.fromkeys(columns if value else (), value)
            return self._set_rows(name, actions, states, row, at)
        self._count(len(actions) * len(states))
        for key in product(actions, states):
            row, _ = table.get(key, ({}, at))
            row[columns[0]] = value
            table[key] = row, at
        return None

    def _set_matrix(self, name: str, actions: range, width: int) -> None:
        at, size, word = self._at, self._size("states"), self._tokens[self._at].lower()
        if word == "identity":
            return self._set_identity(name, actions, range(size), width)
        if word in ("uniform", "reset"):
            return self._set_rows(name, actions, range(size), self._row(width, name), at)
        for state in range(size):
            at = self._at
            self._set_rows(name, actions, range(state, state + 1), self._row(width, name), at)
        return None

    def _set_identity(self, name: str, actions: range, states: range, width: int) -> None:
        if width != self._size("states"):
            self._refuse("identity needs as many observations as states")
        for state in states:
            self._set_rows(name, actions, range(state, state + 1), self._uniform([state]), self._at)
        self._at += 1

    def _set_rows(self, name: str, actions: range, states: range, row: _Row, at: int) -> None:
        self._count(len(actions) * len(states) * max(len(row), 1))
        self._tables[name].update((key, (dict(row), at)) for key in product(actions, states))

    def _row(self, width: int, table: str = "") -> _Row:
        if self._accept("uniform"):
            return self._uniform(range(width))
        if table == "T" and self._accept("reset"):
            return self.start or self._uniform(range(width))
        return {column: value for column in range(width) if (value := self._probability())}

    def _uniform(self, columns: Sequence[int]) -> _Row:
        return dict.fromkeys(columns, self._number(1) / len(columns))

    def _probability(self) -> Fraction | float:
        token = self._tokens[self._at]
        if not (_NUMBER.fullmatch(token) and 0 <= (value := self._number(token)) <= 1 + ROUNDING):
            self._refuse(f"expected a probability, not {self._shown()}")
        self._at += 1
        return value

    def _select(self, kind: str) -> range:
        """The states, actions or observations that a name, an index or `*` stands for."""
        size, token = self._size(kind), self._tokens[self._at]
        place = self._places[kind].get(token, int(token) if INDEX.fullmatch(token) else size)
        if place >= size and token != "*":
            self._refuse(f"{self._shown()} is not one of the {size:,} {kind}")
        self._at += 1
        return range(size) if token == "*" else range(place, place + 1)

    def _size(self, kind: str) -> int:
        if kind not in self.names:
            self._refuse(f"the {kind} have not been declared, as in '{kind}: 2'")
        return len(self.names[kind])

    def _count(self, entries: int) -> None:
        self._written += entries
        check_limit(self._written, MAX_ENTRIES, "or more entries in a POMDP file")

    def _next(self) -> str:
        token = self._tokens[self._at]
        self._at += bool(token)
        return token

    def _accept(self, token: str) -> bool:
        found = self._tokens[self._at].lower() == token
        self._at += found
        return found

    def _shown(self, at: int | None = None) -> str:
        token = self._tokens[self._at if at is None else at]
        return reprlib.repr(token) if token else "the end of the file"

    def _refuse(self, fault: str, at: int | None = None) -> NoReturn:
        row = np.searchsorted(self._lines.firsts, self._at if at is None else at, side="right") - 1
        raise FormatError(f"line {self._lines.numbers[row] if row >= 0 else 1}: {fault}")
