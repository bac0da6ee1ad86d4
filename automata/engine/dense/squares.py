"""Forward and backward passes for a square, on the n states of its root.

The root is in normal form: a prefix has the squared length of its forward vector as its
probability. Vectors are kept at unit length, so nothing underflows. A symbol costs n^2 operations,
and the gradient needs a vector for each symbol of the longest word.
"""

import math
from typing import NamedTuple

import numpy as np

from automata.arrays import Codes, Flags, Floats, Indices
from automata.engine.corpus.words import Words
from automata.engine.dense.tables import padded_rows
from automata.engine.simd.jit import inlined, lean_kernel
from automata.engine.simd.vectors import (
    LANES,
    add,
    add_product,
    aligned,
    entry,
    filled,
    load,
    store,
    times,
    total,
)
from automata.limits import check_cells

LEAST_CHANCE = 1e-300


class Root(NamedTuple):
    """The weights of a root.

    Attributes:
        initial: One row; or several, whose squares add up, for a start that is uncertain.
        matrices: One for each symbol, then one for the end, with the final weights as its only
            column that is not zero.
    """

    initial: Floats
    matrices: Floats


def step_chances(root: Root, words: Words) -> Floats:
    """The probability of what follows each position, given the prefix. Words have no gaps."""
    chances, (rank, size) = np.empty(words.n_positions), root.initial.shape
    rows, following = aligned(3 * rank, size), words.following(len(root.matrices) - 1)
    rows[:rank, :size] = root.initial
    _chances(padded_rows(root.matrices), (rank, size), following, words.offsets, rows, chances)
    return chances


def log_likelihood(root: Root, words: Words, weights: Floats, ends: Flags) -> tuple[float, Root]:
    """The weighted sum of the logs of the words' squared lengths, and its gradient."""
    (rank, size), longest = root.initial.shape, int(words.lengths.max(initial=0)) + 2
    check_cells((longest * rank, size + LANES), "the forward vectors of a word")
    rows, back = aligned(longest * rank, size), aligned(2 + rank, size)
    rows[:rank, :size] = root.initial
    sums = aligned(len(root.matrices) * size, size)
    tables = padded_rows(root.matrices), padded_rows(root.matrices.transpose(0, 2, 1)), sums
    text = words.symbols, words.offsets, weights, ends.astype(np.int64)
    score = _gradient(tables, (rank, size), text, rows, np.empty(longest), back)
    return score, Root(back[2:, :size], sums[:, :size].reshape(root.matrices.shape))


@inlined
def _step(
    rows: Floats, source: int, target: int, matrices: Floats, symbol: int, shape: tuple[int, int]
) -> float:
    """Move a vector on by a symbol, to unit length; gives the squared length that it had."""
    (rank, size), squares = shape, filled(1, 0.0)
    for row in range(rank):
        for at in range(0, rows.shape[1], LANES):
            sums = filled(1, 0.0)
            for state in range(size):
                weights = load(matrices, symbol * size + state, at)
                sums = add_product(sums, entry(rows, source * rank + row, state), weights)
            store(sums, rows, target * rank + row, at)
            squares = add_product(squares, sums, sums)
    chance = max(total(squares), LEAST_CHANCE)
    scale = 1 / math.sqrt(chance)
    for row in range(target * rank, (target + 1) * rank):
        for at in range(0, rows.shape[1], LANES):
            store(times(load(rows, row, at), scale), rows, row, at)
    return chance


@lean_kernel
def _chances(
    matrices: Floats,
    shape: tuple[int, int],
    following: Codes,
    offsets: Indices,
    rows: Floats,
    chances: Floats,
) -> None:
    for word in range(len(offsets) - 1):
        source = 0
        for position in range(offsets[word] + word, offsets[word + 1] + word + 1):
            target = 1 + source % 2
            chances[position] = _step(rows, source, target, matrices, following[position], shape)
            source = target


@lean_kernel
def _gradient(
    tables: tuple[Floats, Floats, Floats],
    shape: tuple[int, int],
    text: tuple[Codes, Indices, Floats, Indices],
    rows: Floats,
    scales: Floats,
    back: Floats,
) -> float:
    """`back` has two rows for the backward vector, then the sums for the initial weights."""
    (matrices, transposed, sums), (symbols, offsets, weights, ends) = tables, text
    (rank, size), width, score = shape, rows.shape[1], 0.0
    end = len(matrices) // size - 1
    for word in range(len(weights)):
        first, length = offsets[word], offsets[word + 1] - offsets[word]
        steps, product, log = length + ends[word], 1.0, 0.0
        for step in range(steps):
            symbol = symbols[first + step] if step < length else end
            chance = _step(rows, step, step + 1, matrices, symbol, shape)
            scales[step] = 1 / math.sqrt(chance)
            if product * chance < 1e-200:  # a log for every symbol would cost as much as the step
                product, log = 1.0, log + math.log(product)
            product *= chance
        score += weights[word] * (log + math.log(product))
        for row in range(rank):
            own = 0
            for at in range(0, width, LANES):
                store(times(load(rows, steps * rank + row, at), 2 * weights[word]), back, own, at)
            for step in range(steps - 1, -1, -1):
                top = size * (symbols[first + step] if step < length else end)
                for at in range(0, width, LANES):
                    later, earlier = times(load(back, own, at), scales[step]), filled(1, 0.0)
                    for state in range(size):
                        place, forward = top + state, entry(rows, step * rank + row, state)
                        store(add_product(load(sums, place, at), forward, later), sums, place, at)
                        column = load(transposed, place, at)
                        earlier = add_product(earlier, entry(back, own, state), column)
                    store(times(earlier, scales[step]), back, 1 - own, at)
                own = 1 - own
            for at in range(0, width, LANES):
                store(add(load(back, 2 + row, at), load(back, own, at)), back, 2 + row, at)
    return score
