"""The four pieces of an automaton, before a class validates them."""

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from automata.alphabet import UNKNOWN, Alphabet
from automata.arrays import Flags, Weights, frozen
from automata.errors import SemiringError
from automata.graphs.adjacency import Adjacency
from automata.graphs.reachability import reachable
from automata.semirings.base import AnySemiring, Semifield
from automata.semirings.maps import WeightMap
from automata.storage.base import Arcs, Storage
from automata.storage.blocks import side_by_side
from automata.storage.sparse import Sparse, joined

_MANY_SUMMANDS = 64


class Parts(NamedTuple):
    """What `MA.from_operators` takes, in its order."""

    alphabet: Alphabet
    initial: Weights
    operators: Storage
    final: Weights

    @property
    def semiring(self) -> AnySemiring:
        """Where the weights come from."""
        return self.operators.semiring

    def stored(self) -> list[Weights]:
        """Every array of weights that is held."""
        return [self.initial, self.final, *self.operators.stored()]

    def adjacency(self) -> Adjacency:
        """The form that the constructions on arcs work in."""
        initial, final = (frozen(np.ascontiguousarray(own)) for own in (self.initial, self.final))
        return Adjacency(self.semiring, len(self.alphabet), initial, self.operators.rows(), final)

    def with_adjacency(self, automaton: Adjacency) -> "Parts":
        """Another automaton over this alphabet."""
        semiring, n_symbols, initial, rows, final = automaton
        return Parts(self.alphabet, initial, Sparse.from_rows(semiring, n_symbols, rows), final)

    def useful(self) -> Flags:
        """The states that lie on a path from an initial state to a final one."""
        starts, stops = map(self.semiring.nonzero, (self.initial, self.final))
        if starts.all() and stops.all():
            return starts
        sources, targets = self.operators.dependencies()
        return reachable(starts, sources, targets) & reachable(stops, targets, sources)

    def restricted(self, keep: Flags) -> "Parts":
        """Only the marked states."""
        if keep.all():
            return self
        operators = self.operators.restricted(keep)
        return Parts(self.alphabet, self.initial[keep], operators, self.final[keep])

    def trimmed(self) -> "Parts":
        """Only the useful states."""
        return self.restricted(self.useful())

    def transposed(self) -> "Parts":
        """Every path turned round."""
        return Parts(self.alphabet, self.final, self.operators.transposed(), self.initial)

    def mapped(self, semiring: AnySemiring, function: WeightMap) -> "Parts":
        """`function`, which keeps zeros and products, applied to every array of weights."""
        operators = self.operators.mapped(semiring, function)
        return Parts(self.alphabet, function(self.initial), operators, function(self.final))

    def lifted(self) -> "Parts":
        """The same automaton over its semiring's `working`."""
        semiring = self.semiring
        return (
            self if semiring.working is semiring else self.mapped(semiring.working, semiring.lift)
        )

    def times(self, weight: object) -> "Parts":
        """The series with `weight` in front of each word's."""
        factor = self.semiring.full((), weight)
        return self._replace(initial=self.semiring.times(factor, self.initial))

    def rescaled(self, diagonal: Weights) -> "Parts":
        """The change of basis by a diagonal matrix, in a semiring with division."""
        semiring = self.semiring
        assert isinstance(semiring, Semifield)
        inverse = semiring.divide(semiring.full(len(diagonal), semiring.one), diagonal)
        return Parts(
            self.alphabet,
            semiring.times(self.initial, diagonal),
            self.operators.scaled(inverse, diagonal),
            semiring.times(inverse, self.final),
        )

    def widened(self, alphabet: Alphabet, *, as_unknown: bool = True) -> "Parts":
        """Over more labels. A new one weighs zero, or is read as `UNKNOWN` if that is a label."""
        if alphabet == self.alphabet:
            return self
        own = self.alphabet.symbols
        missing = own.get(UNKNOWN, -1) if as_unknown else -1
        symbols = np.array([own.get(label, missing) for label in alphabet], np.int64)
        return self._replace(alphabet=alphabet, operators=self.operators.relabelled(symbols))


def check_one_semiring(left: AnySemiring, right: AnySemiring) -> None:
    """Refuse to combine models of two semirings."""
    if left != right:
        raise SemiringError(
            f"the models have mixed semirings, {left} and {right}; bring them into one with over()"
        )


def aligned(*automata: Parts, as_unknown: bool = True) -> list[Parts]:
    """Automata of one semiring, each over the union of their alphabets."""
    first = automata[0]
    alphabet = first.alphabet
    for other in automata[1:]:
        check_one_semiring(first.semiring, other.semiring)
        alphabet = alphabet.union(other.alphabet)
    return [automaton.widened(alphabet, as_unknown=as_unknown) for automaton in automata]


Terms: TypeAlias = "Parts | tuple[Terms, Terms]"
"""An automaton, or the two sides of a sum, nested to any depth."""


def sum_of(terms: Terms) -> Parts:
    """The sum of the series, over all their labels. Many lists of arcs become one list."""
    summands, pending = list[Parts](), [terms]
    while pending:
        if isinstance(term := pending.pop(), Parts):
            summands.append(term.lifted())
        else:
            pending += reversed(term)
    alphabet = summands[0].alphabet.union(label for own in summands for label in own.alphabet)
    if len(summands) <= _MANY_SUMMANDS or not all(
        own.operators.one_weight_per_arc and not own.operators.as_arrays() for own in summands
    ):
        return direct_sum([own.widened(alphabet) for own in summands])
    pieces, size = [], 0
    for summand in summands:
        own = summand.widened(alphabet) if UNKNOWN in summand.alphabet else summand
        sources, symbols, targets, weights = own.operators.arcs()
        places = np.array([alphabet.symbols[label] for label in own.alphabet], np.int64)
        pieces.append(Arcs(sources + size, places[symbols], targets + size, weights))
        size += len(own.initial)
    return Parts(
        alphabet,
        np.concatenate([own.initial for own in summands]),
        Sparse(summands[0].semiring, len(alphabet), size, joined(pieces)),
        np.concatenate([own.final for own in summands]),
    )


def direct_sum(automata: Sequence[Parts]) -> Parts:
    """The sum of the series of aligned automata. Each keeps its storage."""
    return Parts(
        automata[0].alphabet,
        np.concatenate([automaton.initial for automaton in automata]),
        side_by_side([automaton.operators for automaton in automata]),
        np.concatenate([automaton.final for automaton in automata]),
    )
