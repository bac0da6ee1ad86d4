"""Running the trie kernels: working memory and pieces of parallel work."""

import threading
from collections.abc import Iterator

import numpy as np

from automata.arrays import Flags, Floats, Indices
from automata.engine.corpus.trie import Trie
from automata.engine.dense.backward import Backward, Sums, count_slices
from automata.engine.dense.forward import (
    OPEN,
    STOPPED,
    DenseModel,
    Readout,
    Workspace,
    log_reading,
    read_slices,
)
from automata.engine.simd.jit import lean_kernel
from automata.engine.simd.vectors import Rows, aligned, aligned_like, padded
from automata.engine.threads import for_each, in_order
from automata.limits import check_cells

_PIECE_WORK = 6e6  # multiplications that make a hand-over to another thread worth its cost
_KEPT_CELLS = 1 << 23  # working memory up to this size is kept between calls
_NO_STATES = np.zeros((0, 0))
_NO_ORDER = np.zeros(0, np.int32)

_this_thread = threading.local()


def read_nodes(tables: DenseModel, trie: Trie, nodes: Indices, *, states: bool = False) -> Readout:
    """Run forward and read the results at `nodes`, which are distinct and in order."""
    check_cells((len(nodes) * states, tables.n_states), "the state vectors")
    readout = _blank_readout(nodes, np.empty((len(nodes) * states, tables.n_states)))

    def work(piece: tuple[int, int]) -> None:
        space, _ = _space(tables, trie)
        read_slices(tables, trie.layout, *piece, space, readout)

    for_each(work, trie.pieces(_PIECE_WORK / _node_work(tables)))
    return readout


def count_uses(
    tables: DenseModel, transposed: Rows, trie: Trie, masses: Floats
) -> tuple[Readout, Sums]:
    """Run forward and backward. `masses` has a row for each of the trie's ends."""
    readout = _blank_readout(trie.ends[0], _NO_STATES)
    size = tables.n_states
    block_rows = size + -size % 4
    own = len(tables.matrices) // size * block_rows
    by_symbol = _NO_ORDER if tables.factored else trie.by_symbol

    def work(piece: tuple[int, int]) -> Sums:
        space, beta = _space(tables, trie)
        back = Backward(transposed, by_symbol, masses, beta, np.empty(trie.band_rows))
        rows = aligned_like(transposed, own + len(tables.emissions) + 2, size)
        sums = Sums(rows[:own], block_rows, rows[own:-2], rows[-2:])
        count_slices(tables, trie.layout, *piece, space, readout, back, sums)
        return sums

    # Each piece has sums of its own, so it must hold enough nodes to outweigh adding them up.
    overhead = _PIECE_WORK / 3 + 64 * (tables.matrices.size + tables.emissions.size)
    return readout, _added(in_order(work, trie.pieces(overhead / _node_work(tables))))


def word_logs(readout: Readout, places: Indices, finished: Flags) -> tuple[Floats, Indices]:
    """The log of the reading at each place, and the indices of those that cannot be trusted."""
    logs = np.empty(len(places))
    trusted = _fill_logs(readout, places, finished.copy(), logs)
    return logs, places[:0] if trusted else np.flatnonzero(np.isnan(logs))


@lean_kernel
def _fill_logs(readout: Readout, places: Indices, finished: Flags, logs: Floats) -> bool:
    trusted = True
    for index in range(len(places)):
        kind = STOPPED if finished[index] else OPEN
        logs[index] = log_reading(readout, places[index], kind)
        if not readout.trusted[places[index], kind]:
            logs[index], trusted = np.nan, False
    return trusted


def _node_work(tables: DenseModel) -> int:
    return tables.n_states * padded(tables.n_states) + 200


def _blank_readout(nodes: Indices, states: Floats) -> Readout:
    count = len(nodes)
    trusted = np.empty((count, 2), np.bool_)
    return Readout(nodes, np.empty((count, 2)), np.empty(count), trusted, states)


def _space(tables: DenseModel, trie: Trie) -> tuple[Workspace, Rows]:
    """This thread's working memory, and the rows that the backward pass needs."""
    band, level, carried = trie.band_rows, trie.level_rows, trie.carried_rows
    forward = band + level + carried
    like = tables.vectors
    rows = scratch(forward + band + level, like.shape[1] * like.itemsize // 8).view(like.dtype)
    space = Workspace(
        rows,
        np.empty((band, 4)),
        rows[band + level :],
        np.empty((carried, 4)),
        rows[band:],
        np.arange(band, dtype=np.int32),
    )
    return space, rows[forward:]


def scratch(rows: int, columns: int) -> Floats:
    """This thread's rows, with any content: fresh memory costs a page fault every few rows."""
    width = padded(columns)
    cells = rows * width
    memory: Floats | None = getattr(_this_thread, "memory", None)
    if memory is None or len(memory) < cells:
        check_cells((rows, columns), "the working memory of a pass")
        memory = aligned(1, cells)[0]
        if cells <= _KEPT_CELLS:
            _this_thread.memory = memory
    return memory[:cells].reshape(rows, width)


def _added(pieces: Iterator[Sums]) -> Sums:
    sums = next(pieces)
    for piece in pieces:
        np.add(sums.matrices, piece.matrices, out=sums.matrices)
        np.add(sums.emissions, piece.emissions, out=sums.emissions)
        np.add(sums.vectors, piece.vectors, out=sums.vectors)
    return sums
