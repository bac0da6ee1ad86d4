"""Read a DRN file as the automaton whose words are the chain's runs to a goal, a label a step.

A large file has few forms of line. So NumPy takes the first number out of every line, and each
distinct remainder is parsed once. Linear in the file. Rewards and other labels are passed over.
"""

import re
import reprlib
import warnings
from collections import defaultdict
from contextlib import suppress
from itertools import count

import numpy as np

from automata.arrays import Flags, Indices
from automata.errors import Argument, AutomataError, FormatError, InvalidModel
from automata.formats.drn.header import Header, at_line
from automata.formats.text import FileOptions, ModelFile
from automata.graphs.interned import Interned, row_sums
from automata.graphs.reachability import reachable
from automata.models.ma import MA, AnyModel
from automata.models.stochastic import PFA
from automata.semirings.base import once_each
from automata.semirings.text import write_weight
from automata.storage.base import Arcs, Storage
from automata.storage.sparse import Sparse

STEP = "step"
GOAL = "goal"
ROUNDING = 1e-5
"""How far from one the floats of a state may sum. Storm has written as few as six digits."""

_OPENING = re.compile(rb"(?:\s*+//.*+)*+\s*+@(?:type|value_type|parameters|nr_states)\b")
_MODEL = re.compile(rb"^[ \t]*@model\b[ \t]*(?://.*)?$", re.MULTILINE)
_LABEL = r'"[^"]+"|[^\s"\[\]{}!][^\s"]*'
_REWARDS = r"(?:\s*\[[^\[\]]*\])?"
_STATE_LINE = re.compile(rf"state\s+0+{_REWARDS}((?:\s+(?!//)(?:{_LABEL}))*+)\s*(?://.*)?")
_ACTION_LINE = re.compile(rf"action\s+[^\[\]]+{_REWARDS}")
_ARC_LINE = re.compile(r"0+\s*:\s*(.+)")
_BLANK, _STATE, _ACTION, _ARC = range(4)
_DIGITS = 18
_MOST_LISTED = 10


def recognises(file: ModelFile) -> bool:
    """Whether the first line that is no comment opens a DRN header."""
    return _OPENING.match(file.data) is not None


def read(file: ModelFile, options: FileOptions) -> AnyModel:
    """The chain, as a `PFA` if it is sure to reach the goal."""
    model = _MODEL.search(file.data)
    head = _decoded(file.data[: model.start()]) if model else file.text  # which refuses UTF-16
    above = head.removesuffix("\n").split("\n")
    if model is None:
        raise FormatError(f"line {len(above)}: the file ends with no @model; is it cut short?")
    header = Header(above)
    body = _Body(file.data[model.end() :], len(above) + 1, header)
    field, moves = header.field, body.moves()
    starts, goals = body.labelled("init"), body.labelled(options.goal or GOAL)
    if not starts.any():
        raise FormatError(f"line {len(above) + 1}: no state has the label 'init'")
    if not goals.any():
        raise FormatError(
            f"no state has the label {options.goal or GOAL!r}; name the goal with ",
            Argument("goal"),
            f", from: {body.listed_labels()}",
        )
    if (n_starts := int(starts.sum())) > 1:
        warnings.warn(
            f"{n_starts:,} states have the label 'init', and each is taken to be equally likely; "
            "Storm gives an answer for each",
            stacklevel=3,
        )
    initial, final = field.zeros(len(goals)), field.zeros(len(goals))
    initial[starts], final[goals] = field.one / field.coerce(n_starts), field.one
    arcs = moves.arcs().take(~goals[moves.arcs().sources])
    parts = [STEP], initial, Sparse(field, 1, len(goals), arcs), final
    if reachable(goals, arcs.targets, arcs.sources).all():
        with suppress(InvalidModel):  # parameters may sum to one only for the values that are meant
            return PFA.from_operators(*parts)
    return MA.from_operators(*parts)


class _Body:
    """The lines from that of `@model`, which has the number `first`, checked for their order."""

    def __init__(self, text: bytes, first: int, header: Header) -> None:
        self._text, self._first, self._header = text, first, header
        self._numbers, forms, self._forms = _split(text)
        kinds, self._weights = np.zeros(len(forms), np.int8), header.field.zeros(len(forms))
        self._labels: defaultdict[str, list[int]] = defaultdict(list)
        for index, form in enumerate(forms):
            try:
                kinds[index] = self._parse(_decoded(form).strip(), index)
            except AutomataError:
                with at_line(first + int(np.argmax(self._forms == index))):
                    raise
        self._kinds = kinds[self._forms]
        self._states = np.flatnonzero(self._kinds == _STATE)
        self._check_order()

    def labelled(self, label: str) -> Flags:
        """The states that have `label`."""
        return np.isin(self._forms[self._states], self._labels.get(label, []))

    def listed_labels(self) -> str:
        """The first few labels, for a message."""
        names = list(map(reprlib.repr, sorted(self._labels)))
        return ", ".join(names[:_MOST_LISTED] + ["..."] * (len(names) > _MOST_LISTED))

    def moves(self) -> Storage:
        """The transition matrix, once it is known to hold probabilities."""
        field, size = self._header.field, len(self._states)
        lines = np.flatnonzero(self._kinds == _ARC)
        sources, targets = np.cumsum(self._kinds == _STATE)[lines] - 1, self._numbers[lines]
        self._refuse(lines[targets >= size], f"leads to no state, as the last is {size - 1}")
        forms = self._forms[lines]
        self._refuse(lines[field.negative(self._weights)[forms]], "has a negative probability")
        arcs = Arcs(sources, np.zeros_like(sources), targets, self._weights[forms])
        moves: Storage = Sparse(field, 1, size, arcs)
        sums = row_sums(moves, field.zeros(size))
        missed = once_each(self._misses_one, sums, np.bool_)
        if not missed.any():
            return moves
        for state in np.flatnonzero(missed)[~once_each(self._is_rounding, sums[missed], np.bool_)][
            :1
        ]:
            total = write_weight(field.to_fractions(sums[[state]])[0])
            self._refuse(self._states[[state]], f"has probabilities that sum to {total:.60}, not 1")
        table, arcs, factors = Interned(field), moves.arcs(), field.full(size, field.one)
        factors[missed] = once_each(lambda total: field.one / total, sums[missed])
        shares = table.times(table.numbers(arcs.weights), table.numbers(factors)[arcs.sources])
        return Sparse(field, 1, size, arcs._replace(weights=table.weights(shares)))

    def _misses_one(self, total: object) -> bool:
        """Whether a sum is a number other than one. A formula may be one where it is meant to."""
        field = self._header.field
        if total == field.one:
            return False
        return not (field.symbolic and getattr(field.public_value(total), "free_symbols", None))

    def _is_rounding(self, total: object) -> bool:
        (number,) = self._header.field.to_fractions(self._header.field.full(1, total))
        return bool(self._header.rounded and abs(number - 1) <= ROUNDING)

    def _parse(self, form: str, index: int) -> int:
        line = form.partition("//")[0].rstrip()
        if not line:
            return _BLANK
        if match := _ARC_LINE.fullmatch(line):
            self._weights[index] = self._header.value(match[1])
            return _ARC
        if match := _STATE_LINE.fullmatch(form):
            for label in re.findall(_LABEL, match[1]):
                self._labels[label.strip('"')].append(index)
            return _STATE
        if _ACTION_LINE.fullmatch(line):
            return _ACTION
        shown = self._line(int(np.argmax(self._forms == index)))
        raise FormatError(f"{shown} is not a state, an action or a transition such as '3 : 1/2'")

    def _check_order(self) -> None:
        lines = np.flatnonzero(self._kinds)
        kinds = self._kinds[lines]
        before = np.append(_BLANK, kinds[:-1])
        actions, declared = kinds == _ACTION, self._header.n_states
        self._refuse(lines[:1][kinds[:1] != _STATE], "comes before any state")
        self._refuse(
            lines[actions & (before != _STATE)],
            "is its state's second action, as in an MDP; only a DTMC can be read",
        )
        self._refuse(lines[(kinds == _ARC) & (before == _STATE)], "comes before its state's action")
        misplaced = self._numbers[self._states] != np.arange(len(self._states))
        self._refuse(self._states[misplaced], "is out of order: states are numbered 0, 1, 2, ...")
        if len(self._states) != declared:
            raise FormatError(
                f"line {self._header.n_states_line}: {declared:,} states are declared, but the "
                f"file has {len(self._states):,}"
                + "; is it cut short?"
                * (len(self._states) < declared)
            )

    def _refuse(self, lines: Indices, fault: str) -> None:
        for line in lines[:1].tolist():
            raise FormatError(f"line {self._first + line}: {self._line(line)} {fault}")

    def _line(self, index: int) -> str:
        return reprlib.repr(_decoded(self._text.split(b"\n", index + 1)[index]).strip())


def _decoded(text: bytes) -> str:
    """Storm writes bytes as it was given them. Outside labels and comments, only ASCII is valid."""
    return text.decode(errors="replace")


def _split(text: bytes) -> tuple[Indices, list[bytes], Indices]:
    """Each line's first number; the distinct lines, with zeros for its digits; which each is."""
    data = np.frombuffer(bytearray(text) + b"\n", np.uint8)
    digit = data - np.uint8(ord("0")) < 10
    ends, runs = np.flatnonzero(data == ord("\n")), np.flatnonzero(digit[1:] & ~digit[:-1]) + 1
    at = np.append(runs, len(data))[np.searchsorted(runs, np.append(0, ends[:-1]))]
    numbers, lines = np.zeros(len(ends), np.int64), np.flatnonzero(at < ends)
    at = at[lines]
    for _ in range(_DIGITS):
        numbers[lines] = 10 * numbers[lines] + (data[at] - ord("0"))
        data[at] = ord("0")
        more = digit[at + 1]
        lines, at = lines[more], at[more] + 1
    numbers[lines] = 10**_DIGITS  # too long to be a state
    forms: defaultdict[bytes, int] = defaultdict(count().__next__)
    found = map(forms.__getitem__, data[:-1].tobytes().split(b"\n"))
    places = np.fromiter(found, np.int64, len(ends))
    return numbers, list(forms), places
