"""One Markov chain over state paths, on a sliding window of the pieces, taken as a ring."""

import math
import threading

import numpy as np

from automata.arrays import Flags
from automata.engine.simd.vectors import WIDE_LANES, aligned_wide
from learning.bayes.average import Average
from learning.bayes.gibbs.counts import GibbsCounts
from learning.bayes.gibbs.kernel import StatePaths, States, set_counted, slide, workspace
from learning.bayes.pieces import Pieces
from learning.bayes.work import MOST_COUNTED, check_wanted
from learning.estimation.parameters import Parameters

# The part of the forward mass from which a state is sure to be followed. A piece that enters the
# window has no old path to keep the pruning exact, so it is pruned less.
_SURE_SHARE, _ENTERING_SHARE = 1e-3, 5e-4
_TOKENS_BETWEEN_PRIORS = 300_000
_FEWEST_CHECKS = 3  # of a limit on work
_BETWEEN_SNAPSHOTS = 1_000_000
_TOKEN_WORK = 10  # what a token costs besides the states followed, each of which costs one
_LEAST_VISITS = 0.5  # as a mean over sweeps, for a state to be kept in the average


class GibbsChain:
    """Paths for the pieces in the window, and their counts. At first the window is empty.

    Attributes:
        work: What the chain has cost, in units of about one state followed over one token.
        learns_priors: Whether the priors follow the counts.
    """

    def __init__(
        self,
        pieces: Pieces,
        counts: GibbsCounts,
        random: np.random.Generator,
        abandon: threading.Event | None = None,
    ) -> None:
        self.pieces, self.counts, self.random, self.abandon = pieces, counts, random, abandon
        size = len(pieces)
        self.paths = StatePaths(
            np.zeros(pieces.n_tokens, np.uint16), np.zeros(size, np.bool_), np.zeros(size)
        )
        self._space = workspace(int(pieces.sizes.max()), counts.width, int(random.integers(2**63)))
        self._ring = self._window = pieces.n_searched
        self._next = int(random.integers(self._ring))
        self.work, self.learns_priors = 0.0, True

    def spend(self, work: float) -> None:
        """Add to `work`, and raise `Abandoned` if the chain is no longer wanted."""
        self.work += work
        check_wanted(self.abandon)

    def set_window(self, tokens: float) -> None:
        """Count only the latest pieces, of about that many tokens. A wider window fills in time."""
        self._window = min(self._ring, self.pieces.holding(min(tokens, MOST_COUNTED)))
        self._count(self.paths.counted & self._in_window())

    def admit_withheld(self) -> None:
        """Go on with all the pieces, and as wide a window as there can be."""
        self._ring = len(self.pieces)
        self.set_window(math.inf)

    def _in_window(self) -> Flags:
        places = np.arange(len(self.pieces))
        return np.asarray(
            (places < self._ring) & ((self._next - 1 - places) % self._ring < self._window)
        )

    def draw_uniform_paths(self, n_states: int) -> None:
        """Fill the window with paths drawn uniformly over that many states."""
        states = self.random.integers(n_states, size=self.pieces.n_tokens, dtype=np.uint16)
        self.relabel(states, n_states)
        self._count(self._in_window())

    def draw_paths_under(self, parameters: Parameters) -> None:
        """Fill the empty window with paths drawn under `parameters`."""
        self.relabel(self.paths.states, parameters.n_states)
        self.counts.impose(parameters, 1)
        self._slide(self._window)
        self.counts.impose(parameters, -1)
        self._learn_priors(steps=10)

    def relabel(self, states: States, n_states: int) -> None:
        """Replace the state of every token, and go on with the first `n_states` states."""
        counted = self.paths.counted.copy()
        self._count(np.zeros_like(counted))
        self.paths.states[:] = states
        self.resize(n_states)
        self._count(counted)

    def resize(self, n_states: int) -> None:
        """Go on with that many states, or as many as fit. No counted path may leave them."""
        self.counts.resize(min(n_states, self.counts.capacity))
        self._space = self._space._replace(rows=aligned_wide(2, self.counts.n_states))

    def _count(self, wanted: Flags) -> None:
        set_counted(self.pieces.text, self.counts.tables, self.paths, wanted)

    def run(self, tokens: float, work: float = math.inf) -> None:
        """Draw paths for about that many tokens, or until that much more work is done."""
        fewest, limit = 1 if work == math.inf else _FEWEST_CHECKS, self.work + work
        steps = max(fewest, round(tokens / _TOKENS_BETWEEN_PRIORS))
        for _ in range(steps):
            self._slide(self.pieces.holding(tokens / steps))
            self._learn_priors(steps=2)
            if self.work >= limit:
                break

    def _learn_priors(self, steps: int) -> None:
        if self.learns_priors:
            self.counts.learn_priors(steps)

    def _slide(self, count: int) -> None:
        pieces, counts, ring = self.pieces, self.counts, self._ring
        text = pieces.text._replace(resumed=pieces.text.resumed[:ring])
        share = min(_SURE_SHARE if self._window == ring else _ENTERING_SHARE, 0.5 / counts.n_states)
        followed = slide(
            text, counts.tables, self.paths, self._space, self._next, count, self._window, share
        )
        self._next = (self._next + count) % ring
        tokens = count * pieces.n_tokens / len(pieces)
        self.spend(
            (followed + _TOKEN_WORK * tokens) * (1 + self._space.rows.shape[1] / WIDE_LANES) / 2
        )

    def average(self, sweeps: int, work: float = math.inf) -> Average:
        """Sweep the pieces that many times or, after two, until that much work is done."""
        pieces, tables, limit = self.pieces, self.counts.tables, self.work + work
        moves, emissions = np.zeros(tables.moves.shape), np.zeros(tables.emissions.shape)
        inverse, history = np.full(len(pieces), -np.inf), list[float]()
        marks = np.linspace(0, self._ring, 2 + pieces.n_tokens // _BETWEEN_SNAPSHOTS, dtype=int)
        while len(history) < (sweeps if self.work < limit else min(sweeps, 2)):
            for count in np.diff(marks).tolist():
                self._slide(count)
                moves += tables.moves
                emissions += tables.emissions
            inverse = np.logaddexp(inverse, -self.paths.log_probs)
            history.append(float(self.paths.log_probs.sum()))
        snapshots = len(history) * (len(marks) - 1)
        visits = moves.sum(axis=0) / snapshots
        keep = visits >= min(_LEAST_VISITS, visits.max())
        counts = self.counts.smoothed(moves / snapshots, emissions / snapshots, keep)
        return Average(counts, np.log(len(history)) - inverse[: self._ring], tuple(history))
