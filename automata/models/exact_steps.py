"""A row times the matrices of a word, for integers, fractions and formulas.

Products are taken on numerators, and a row carries one common denominator. A step on dense
integers costs one product in FLINT; any other costs the arcs out of the states that are reached.
"""

from collections.abc import Callable, Iterable
from functools import lru_cache, partial
from itertools import zip_longest
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from flint import fmpz, fmpz_mat

from automata.alphabet import GAP
from automata.arrays import Weights, offsets_of
from automata.semirings.flint_fields import cleared_factors
from automata.semirings.fraction_free import AnyFractionFree
from automata.storage.base import Arcs, Storage

Symbols: TypeAlias = list[int]

_CELLS_PER_ARC = 16  # a dense product pays from one arc in so many entries
_SHORT_BITS = 512  # a shorter denominator is not worth cancelling
_STEPS_PER_CHECK = 32
_KEPT_CELLS = 1 << 22  # in the integer matrices that are held at one time


class ScaledRow(NamedTuple):
    """Numerators over a denominator. Their common factor is cancelled once it has `limit` bits."""

    numerators: Any  # a FLINT matrix, or a dictionary of integers, fractions or formulas
    denominator: int
    limit: int = _SHORT_BITS


Run: TypeAlias = Callable[[ScaledRow, Symbols], ScaledRow]


def suits_matrices(operators: Storage) -> bool:
    """Whether `MatrixSteps` is faster than `ArcSteps`."""
    semiring, size = operators.semiring, operators.n_states
    if operators.factored or not semiring.rational:
        return semiring.rational
    rows = size * operators.n_symbols
    held = sum(np.count_nonzero(semiring.nonzero(weights)) for weights in operators.stored())
    return bool(held > rows and _CELLS_PER_ARC * held >= rows * size)


class ArcSteps:
    """A row is a dictionary of the states that are reached."""

    def __init__(
        self, semiring: AnyFractionFree, initial: Weights, operators: Storage, final: Weights
    ) -> None:
        self._semiring, arcs = semiring, operators.arcs()
        starts, stops = (np.flatnonzero(semiring.nonzero(end)) for end in (initial, final))
        held = initial[starts], arcs.weights, final[stops]
        cleared = [found for weights in held if (found := semiring.cleared(weights))]
        if len(cleared) < len(held):
            cleared = [(weights, 1) for weights in held]
        (first, below), (steps, self._per_step), (last, self._at_end) = cleared
        self.start = ScaledRow(dict(zip(starts.tolist(), first.tolist(), strict=True)), below)
        self._final = dict(zip(stops.tolist(), last.tolist(), strict=True))
        self._leaving = _Leaving(arcs._replace(weights=steps), len(initial))
        self._size = len(initial)

    def plan(self, words: list[Symbols]) -> tuple[list[Symbols], Run]:
        """Words to take in place of `words`, and how to move a row along a part of one."""
        return words, self._run

    def weight(self, row: ScaledRow) -> object:
        """The row times the final weights."""
        final = self._final
        terms = [entry * final[state] for state, entry in row.numerators.items() if state in final]
        if not terms:
            return self._semiring.zero
        return self._semiring.fraction(sum(terms[1:], terms[0]), row.denominator * self._at_end)

    def vector(self, row: ScaledRow) -> Weights:
        """The row as weights."""
        weights = self._semiring.zeros(self._size)
        for state, entry in row.numerators.items():
            weights[state] = self._semiring.fraction(entry, row.denominator)
        return weights

    def _run(self, row: ScaledRow, symbols: Symbols) -> ScaledRow:
        (entries, denominator, limit), leaving = row, self._leaving
        for first in range(0, len(symbols), _STEPS_PER_CHECK):
            if denominator.bit_length() > limit and self._per_step > 1 and self._semiring.rational:
                common = _common_factor(denominator, entries.values())
                entries = {state: entry // common for state, entry in entries.items()}
                denominator, limit = _cancelled(denominator, common)
            for symbol in (some := symbols[first : first + _STEPS_PER_CHECK]):
                before, entries = entries, {}
                for state, entry in before.items():
                    for target, weight in leaving[state].get(symbol, ()):
                        if target in entries:
                            entries[target] += entry * weight
                        else:
                            entries[target] = entry * weight
            denominator *= self._per_step ** len(some)
        return ScaledRow(entries, denominator, limit)


class _Leaving(dict[int, dict[int, list[tuple[int, object]]]]):
    """The targets and weights of each state's arcs by symbol, listed when it is first reached."""

    def __init__(self, arcs: Arcs, n_states: int) -> None:
        self._arcs = arcs
        self._offsets = offsets_of(np.bincount(arcs.sources, minlength=n_states))

    def __missing__(self, state: int) -> dict[int, list[tuple[int, object]]]:
        own, moves = slice(*self._offsets[state : state + 2]), dict[int, list[tuple[int, object]]]()
        symbols, targets, weights = (column[own].tolist() for column in self._arcs[1:])
        moves[GAP] = list(zip(targets, weights, strict=True))
        for symbol, move in zip(symbols, moves[GAP], strict=True):
            moves.setdefault(symbol, []).append(move)
        self[state] = moves
        return moves


class _Move(NamedTuple):
    """A matrix as a product of integer matrices over a denominator."""

    factors: list[fmpz_mat]
    denominator: int


class MatrixSteps:
    """A row is a FLINT matrix of integers. It has the methods of `ArcSteps`."""

    def __init__(
        self, semiring: AnyFractionFree, initial: Weights, operators: Storage, final: Weights
    ) -> None:
        self._semiring, self._operators, self._size = semiring, operators, len(initial)
        (first,), below = cleared_factors(initial[:, None])
        self.start = ScaledRow(first.transpose(), below)
        (self._final,), self._at_end = cleared_factors(final[:, None])
        self._room = max(4, _KEPT_CELLS // (1 + self._size**2))
        self._move = lru_cache(self._room)(self._cleared)

    def plan(self, words: list[Symbols]) -> tuple[list[Symbols], Run]:
        """Multiplies neighbouring matrices together, again and again, while that saves time."""
        move: Callable[[int], _Move] = self._move
        while (count := sum(map(len, words)) // 2) > self._size:
            numbers: dict[tuple[int, int | None], int] = {}
            paired = [
                [numbers.setdefault(pair, len(numbers)) for pair in zip_longest(w[::2], w[1::2])]
                for w in words
            ]
            if len(numbers) > self._room:
                break
            length = sum(len(word) ** 2 for word in words) / (2 * count)
            if not self._pays(move(next(iter(numbers))[0]), len(numbers), count, length):
                break
            products = [move(a) if b is None else _product(move(a), move(b)) for a, b in numbers]
            words, move = paired, products.__getitem__
        return words, partial(self._run, move)

    def weight(self, row: ScaledRow) -> object:
        numerator = (row.numerators * self._final)[0, 0]
        return self._semiring.fraction(numerator, row.denominator * self._at_end)

    def vector(self, row: ScaledRow) -> Weights:
        fraction = self._semiring.fraction
        entries = (fraction(entry, row.denominator) for entry in row.numerators.entries())
        return np.fromiter(entries, object, self._size)

    def _cleared(self, symbol: int) -> _Move:
        operators = self._operators
        matrix = operators.summed().matrix(0) if symbol == GAP else operators.matrix(symbol)
        return _Move(*cleared_factors(matrix))

    def _pays(self, typical: _Move, n_products: int, n_pairs: int, length: float) -> bool:
        """Whether the steps that pairs save cost more than their products, by a rough count."""
        if len(typical.factors) > 1:
            return False
        size = self._size
        diagonal = typical.factors[0].entries()[:: size + 1]
        bits = max((entry.bit_length() for entry in diagonal), default=0)
        bits = max(bits, typical.denominator.bit_length())
        in_row = length * (bits - 1) / 2

        def cost(left: float, right: float) -> float:
            # In nanoseconds: one call, and a product of integers for each entry.
            return float(400 + size**2 * (6 + 0.6 * (1 + left / 64) * (1 + right // 64) ** 0.7))

        saved = 2 * cost(in_row, bits) - cost(in_row, 2 * bits)
        return n_products * (2000 + size * cost(bits, bits) / 4) < n_pairs * (saved - 200)

    @staticmethod
    def _run(move: Callable[[int], _Move], row: ScaledRow, symbols: Symbols) -> ScaledRow:
        entries, denominator, limit = row
        for factors, below in map(move, symbols):
            if denominator.bit_length() > limit:
                common = _common_factor(denominator, entries.entries())
                entries = entries / common
                denominator, limit = _cancelled(denominator, common)
            for factor in factors:
                entries = entries * factor
            denominator *= below
        return ScaledRow(entries, denominator, limit)


def _product(left: _Move, right: _Move) -> _Move:
    product, *others = *left.factors, *right.factors
    for factor in others:
        product = product * factor
    denominator = left.denominator * right.denominator
    if (
        denominator.bit_length() > 64
        and (common := _common_factor(denominator, product.entries())) > 1
    ):
        product, denominator = product / common, denominator // common
    return _Move([product], denominator)


def _common_factor(denominator: int, numerators: Iterable[int | fmpz]) -> int:
    common = fmpz(denominator)
    for numerator in numerators:
        if (common := common.gcd(numerator)) == 1:
            break
    return int(common)


def _cancelled(denominator: int, common: int) -> tuple[int, int]:
    """The new denominator, and its limit. If little cancelled, little will, so that rises fast."""
    rest = denominator // common
    growth = 2 if common.bit_length() > rest.bit_length() else 16
    return rest, max(_SHORT_BITS, growth * rest.bit_length())
