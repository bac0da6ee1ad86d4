"""The Cauchy product, its powers, the star and the Hadamard product.

Each is defined in any semiring unless it says otherwise, and costs about as much as its result
holds. Dense and factored matrices of floats stay so; all others are worked on as arcs.
"""

from itertools import repeat

import numpy as np

from automata.alphabet import UNKNOWN, Alphabet
from automata.arrays import Codes, Weights, frozen
from automata.errors import Divergent
from automata.graphs.compose import Operand, keyed, product
from automata.limits import MAX_STATES, check_cells, check_limit
from automata.models.operations import check_commuting
from automata.models.parts import Parts, aligned, check_one_semiring, direct_sum
from automata.semirings.base import AnySemiring
from automata.semirings.floats import TROPICAL
from automata.storage.base import Arcs, ArrayStorage, Storage, check_arcs
from automata.storage.blocks import side_by_side
from automata.storage.dense import Dense
from automata.storage.factored import Factored
from automata.storage.sparse import Sparse, joined, matches, packed, smaller_of

_MOST_DENSE_FACTORS = 8


def cauchy(left: Parts, right: Parts) -> Parts:
    """The product that sums, over each way to cut a word in two, left's weight times right's."""
    left, right = aligned(left, right)
    semiring, size = left.semiring, len(left.initial)
    before, after = semiring.zeros(size), semiring.zeros(len(right.initial))
    stop, start = np.concatenate([left.final, after]), np.concatenate([before, right.initial])
    both = side_by_side([left.operators, right.operators])
    if restarting := _with_restarts(both, stop, start):
        at_once = right.times(semiring.dot(left.initial, left.final))
        return direct_sum([left._replace(final=before), at_once])._replace(operators=restarting)
    first, stops = _first_moves(right), np.flatnonzero(semiring.nonzero(stop))
    ends, moves = matches(np.zeros_like(stops), first.sources)
    weights = semiring.times(stop[stops[ends]], first.weights[moves])
    across = Arcs(stops[ends], first.symbols[moves], first.targets[moves] + size, weights)
    empty = semiring.full((), semiring.dot(right.initial, right.final))
    final = np.concatenate([semiring.times(left.final, empty), right.final])
    operators = packed(semiring, len(left.alphabet), len(final), joined([both.arcs(), across]))
    return Parts(left.alphabet, np.concatenate([left.initial, after]), operators, final)


def power(model: Parts, exponent: int) -> Parts:
    """The Cauchy product of `exponent` copies, by repeated squaring."""
    semiring, n_symbols, size = model.semiring, len(model.alphabet), len(model.initial)
    if not exponent:
        one = semiring.full(1, semiring.one)
        return Parts(model.alphabet, one, Dense(semiring, semiring.zeros((n_symbols, 1, 1))), one)
    if exponent == 1 or not size:
        return model
    check_limit(exponent * size, MAX_STATES, "states")
    if exponent > _MOST_DENSE_FACTORS:  # a long chain of blocks is nearly all zeros
        arcs = model.operators.arcs()
        check_arcs(exponent * len(arcs.weights))
        model = model._replace(operators=Sparse(semiring, n_symbols, size, arcs))
    result = model
    for bit in bin(exponent)[3:]:
        result = cauchy(result, result)
        if bit == "1":
            result = cauchy(result, model)
    return result


def star(model: Parts) -> Parts:
    """The sum of all Cauchy powers; defined when the empty word's weight has a star."""
    semiring, n_symbols, hub = model.semiring, len(model.alphabet), len(model.initial)
    empty = semiring.dot(model.initial, model.final)
    try:
        pause = semiring.full((), semiring.star(empty))
    except Divergent as error:
        shown = semiring.public_value(empty)
        raise Divergent(f"the star diverges, as the empty word weighs {shown}: {error}") from error
    # A path goes to one new state where a factor ends, and only that state stops.
    one, zero = semiring.full(1, semiring.one), semiring.zeros(1)
    final = np.concatenate([semiring.zeros(hub), one])
    start = semiring.times(pause, np.concatenate([model.initial, one]))
    hub_block = Factored(semiring, semiring.zeros((n_symbols, 1)), zero[:, None])
    stop = np.concatenate([model.final, zero])
    if restarting := _with_restarts(side_by_side([model.operators, hub_block]), stop, start):
        return Parts(model.alphabet, start, restarting, final)
    if semiring.rational and model.operators.one_weight_per_arc and model.operators.as_arrays():
        bordered = _bordered(model, semiring.times(stop, pause))
        return Parts(model.alphabet, semiring.times(pause, final), bordered, final)
    # Arcs stay few if the next factor starts from that state too.
    first = _first_moves(model)
    onward = joined([model.operators.arcs(), first._replace(sources=first.sources + hub)])
    ending = onward.take(semiring.nonzero(stop)[onward.targets])
    weights = semiring.times(semiring.times(ending.weights, stop[ending.targets]), pause)
    back = ending._replace(targets=np.full_like(ending.targets, hub), weights=weights)
    operators = packed(semiring, n_symbols, hub + 1, joined([onward, back]))
    return Parts(model.alphabet, semiring.times(pause, final), operators, final)


def hadamard(left: Parts, right: Parts) -> Parts:
    """The product of each word's two weights; defined when weights commute."""
    left, right = aligned(left, right)
    check_commuting("the Hadamard product", left, right)
    size = len(left.initial) * len(right.initial)
    check_limit(size, MAX_STATES, "states")
    initial = _pairs(left.semiring, left.initial, right.initial)
    final = _pairs(left.semiring, left.final, right.final)
    return Parts(left.alphabet, initial, _kronecker(left.operators, right.operators), final)


def intersection(left: Parts, right: Parts) -> Parts:
    """The series of `hadamard`, on only the useful pairs of states. It is always sparse."""
    check_one_semiring(left.semiring, right.semiring)
    check_commuting("the Hadamard product", left, right)
    if UNKNOWN in left.alphabet or UNKNOWN in right.alphabet:
        left, right = aligned(left, right)
    alphabet = left.alphabet.union(right.alphabet)
    sides = _acceptors(left, right, *partners(left.alphabet, right.alphabet))
    automaton = product(left.semiring, len(alphabet), *sides)
    return left._replace(alphabet=alphabet).with_adjacency(automaton)


def partners(left: Alphabet, right: Alphabet) -> tuple[Codes, Codes]:
    """For each label of each alphabet, its symbol in the other, or -1."""
    if len(left) > len(right):
        back, forth = partners(right, left)
        return forth, back
    forth = np.fromiter(map(right.symbols.get, left, repeat(-1)), np.int32, len(left))
    back, shared = np.full(len(right), -1, np.int32), np.flatnonzero(forth >= 0)
    back[forth[shared]] = shared
    return frozen(forth), frozen(back)


def _with_restarts(operators: Storage, stop: Weights, start: Weights) -> Storage | None:
    """Each matrix times I + stop start^T: after any symbol, a path may stop and start again.

    None where working on arcs is cheaper: if they are few, or each sum is a call into Python.
    """
    semiring = operators.semiring

    def restarting(matrices: Weights) -> Weights:
        check_cells(matrices.shape, "the matrices of the result", copies=2)
        ends = Dense(semiring, matrices).ahead(stop)
        restarts = semiring.times(ends[:, :, None], start)
        return np.asarray(semiring.plus(matrices, restarts, out=restarts))

    whole = None if semiring.dtype is object else operators.as_arrays()
    return whole and whole.with_arrays(restarting(whole.transitions), whole.emissions)


def _bordered(model: Parts, stop: Weights) -> Storage:
    """The matrices that `star` makes from arcs, by two products of dense matrices."""
    semiring, matrices, hub = model.semiring, model.operators.dense(), len(model.initial)
    bordered = semiring.zeros((len(matrices), hub + 1, hub + 1))
    bordered[:, :hub, :hub] = matrices
    bordered[:, hub, :hub] = Dense(semiring, matrices.transpose(0, 2, 1)).ahead(model.initial)
    bordered[:, :, hub] = Dense(semiring, bordered[:]).ahead(stop)
    return Dense(semiring, bordered)


def _first_moves(model: Parts) -> Arcs:
    """The arcs of `initial` times each matrix, all from state 0."""
    semiring, arcs = model.semiring, model.operators.arcs()
    arcs = arcs.take(semiring.nonzero(model.initial)[arcs.sources])
    weights = semiring.times(model.initial[arcs.sources], arcs.weights)
    moves = arcs._replace(sources=np.zeros_like(arcs.sources), weights=weights)
    return Sparse(semiring, len(model.alphabet), len(model.initial), moves).arcs()


def _kronecker(left: Storage, right: Storage) -> Storage:
    semiring = left.semiring
    blocks = [part.as_arrays() for part, _ in left.blocks()]
    parts = [part for part in blocks if part]
    if len(parts) == len(blocks) and (whole := right.as_arrays()):
        check_cells((sum(_cells(part, whole) for part in parts),), "the product")
        return side_by_side([_array_kronecker(part, whole) for part in parts])
    rows = left.rows(), right.rows()
    ours, theirs = (np.bincount(own.symbols, minlength=left.n_symbols) for own in rows)
    check_arcs(int(ours @ theirs))
    if semiring.dtype is not object:
        return smaller_of(_sparse_kronecker(left, right))
    # Objects multiply faster an array at a time, so the compiled product adds the arcs' numbers.
    width = max(len(rows[1].weights), 1)
    numbered = (
        Sparse.from_rows(
            TROPICAL, left.n_symbols, own._replace(weights=np.arange(len(own.weights)) * step)
        )
        for own, step in zip(rows, (float(width), 1.0), strict=True)
    )

    def multiplied(numbers: Weights) -> Weights:
        first, second = np.divmod(numbers.astype(np.int64), width)
        return np.asarray(semiring.times(rows[0].weights[first], rows[1].weights[second]), object)

    return smaller_of(_sparse_kronecker(*numbered).mapped(semiring, multiplied))


def _sparse_kronecker(left: Storage, right: Storage) -> Storage:
    semiring, same = left.semiring, frozen(np.arange(left.n_symbols, dtype=np.int32))
    ours, theirs = (frozen(semiring.zeros(own.n_states)) for own in (left, right))
    sides = _acceptors(
        Parts(Alphabet(), ours, left, ours), Parts(Alphabet(), theirs, right, theirs), same, same
    )
    return Sparse.from_rows(
        semiring, left.n_symbols, product(semiring, left.n_symbols, *sides, all_pairs=True).rows
    )


def _acceptors(left: Parts, right: Parts, forth: Codes, back: Codes) -> tuple[Operand, Operand]:
    """The two sides of a product that has the symbols of the left."""
    theirs = keyed(right.operators, backing_off=True)
    ours = keyed(left.operators, backing_off=not len(theirs.fallbacks))
    codes, none = frozen(np.arange(len(forth))), frozen(np.zeros(len(back), np.int64))
    return (
        Operand(ours, left.initial, left.final, forth, codes, 0),
        Operand(theirs, right.initial, right.final, back, none, 0),
    )


def _cells(left: Storage, right: Storage) -> int:
    size = left.n_states * right.n_states
    factored = left.factored and right.factored
    return size * (left.n_symbols + size if factored else left.n_symbols * size)


def _array_kronecker(left: ArrayStorage, right: ArrayStorage) -> Storage:
    semiring, size = left.semiring, left.n_states * right.n_states
    if left.factored != right.factored:
        left, right = Dense(semiring, left.dense()), Dense(semiring, right.dense())
    pairs = _pairs(semiring, left.transitions[:, :, None, :], right.transitions[:, None, :, :])
    emissions = _pairs(semiring, left.emissions, right.emissions)
    return left.with_arrays(pairs.reshape(len(pairs), size, size), emissions)


def _pairs(semiring: AnySemiring, left: Weights, right: Weights) -> Weights:
    """The products of all pairs along the last axis."""
    products: Weights = semiring.times(left[..., :, None], right[..., None, :])
    return products.reshape(*products.shape[:-2], left.shape[-1] * right.shape[-1])
