"""A Gibbs chain's counts and priors, as single-precision tables that the kernel updates in place.

Each state has a Dirichlet prior over its outcomes (a symbol, or stopping), and each row of moves a
symmetric one over targets. Their concentrations, or *strengths*, are learnt from the counts by the
fixed-point iteration of Minka (2000).
"""

import numpy as np
from scipy.special import digamma

from automata.alphabet import Alphabet
from automata.arrays import Flags, Floats
from automata.engine.simd.vectors import aligned_wide
from automata.limits import check_cells
from learning.bayes.gibbs.kernel import CountTables
from learning.estimation.parameters import Parameters

_FIRST_MOVE_STRENGTH = 1.0
_FIRST_EMISSION_COUNT = 0.2
_MOST_FIRST_EMISSION_STRENGTH = 10.0
_WORKING_COPIES = 6
_IMPOSING_COUNT = 2.0**22


class GibbsCounts:
    """The tables for `n_states` states of one family, at first with no counts in them."""

    def __init__(self, alphabet: Alphabet, n_states: int, factored: bool) -> None:
        self.alphabet, self.factored = alphabet, factored
        self.capacity = self.n_states = n_states
        self.groups = 1 if factored else max(len(alphabet), 1)
        self.width = aligned_wide(0, n_states).shape[1]
        outcomes, rows = len(alphabet) + 1, self.groups * self.width + 2
        what = f"the counts of {n_states:,} states"
        check_cells((rows + outcomes, self.width), what, copies=_WORKING_COPIES)
        self.tables = CountTables(
            aligned_wide(rows, n_states),
            aligned_wide(self.groups + 1, n_states),
            aligned_wide(outcomes + 1, n_states),
            aligned_wide(self.groups + 1, n_states),
            np.zeros(self.groups + 1, np.float32),
            np.zeros(outcomes + 1, np.float32),
        )
        each = min(_FIRST_EMISSION_COUNT, _MOST_FIRST_EMISSION_STRENGTH / outcomes)
        self._set_priors(_FIRST_MOVE_STRENGTH, np.full(outcomes, each))

    @property
    def visits(self) -> Floats:
        """For each column, how many counted tokens its state emits."""
        return np.asarray(self.tables.moves.sum(axis=0, dtype=np.float64))

    def resize(self, n_states: int) -> None:
        """Use only the first `n_states` states. The others must have no counts."""
        self.n_states, tables = n_states, self.tables
        self._set_priors(tables.move_strength[0], tables.emission_prior[:-1].astype(np.float64))

    def impose(self, parameters: Parameters, sign: int) -> None:
        """Add counts so large that they impose `parameters`; a sign of -1 takes them out."""
        tables, size = self.tables, parameters.n_states
        parts = parameters.initial, parameters.outcomes, parameters.targets
        starts, outcomes, targets = (sign * np.round(_IMPOSING_COUNT * part) for part in parts)
        tables.moves[-2:, :size] += starts
        tables.moves[:-2].reshape(-1, self.width, self.width)[:, :size, :size] += targets
        tables.leaving[-1, :2] += starts.sum(axis=1)
        tables.leaving[:-1, :size] += targets.sum(axis=2)
        tables.emissions[:, :size] += np.vstack([outcomes, outcomes.sum(axis=0)])

    def learn_priors(self, steps: int) -> None:
        """Move the priors towards those under which the counts are most probable."""
        tables = self.tables
        moves, leaving, totals = (
            part[part > 0].astype(np.float64)
            for part in (tables.moves, tables.leaving, tables.emissions[-1])
        )
        outcomes, states = np.nonzero(tables.emissions[:-1] > 0)
        emissions = tables.emissions[outcomes, states].astype(np.float64)
        strength = float(tables.move_strength[0])
        prior = tables.emission_prior[:-1].astype(np.float64)
        for _ in range(steps):
            n_tables = _expected_tables(moves, strength / self.n_states).sum()
            strength = _strength(n_tables, leaving, strength)
            drawn = np.bincount(outcomes, _expected_tables(emissions, prior[outcomes]), len(prior))
            shares = (drawn + 0.5) / (drawn + 0.5).sum()  # an unseen symbol keeps some chance
            prior = shares * _strength(drawn.sum(), totals, prior.sum())
        self._set_priors(strength, prior)

    def _set_priors(self, move_strength: float, emission_prior: Floats) -> None:
        tables = self.tables
        tables.move_prior[:] = 0
        tables.move_prior[:, : self.n_states] = move_strength / self.n_states
        tables.move_strength[:] = move_strength
        tables.emission_prior[:] = np.append(emission_prior, emission_prior.sum())

    def smoothed(self, moves: Floats, emissions: Floats, keep: Flags) -> Parameters:
        """These counts (this chain's, or their mean) with the prior's, on the states to `keep`."""
        moves = (moves + self.tables.move_prior[0]).compress(keep, axis=1)
        outcomes = (emissions[:-1] + self.tables.emission_prior[:-1, None]).compress(keep, axis=1)
        targets = moves[:-2].reshape(self.groups, self.width, -1).compress(keep, axis=1)
        own = targets[0] if self.factored else targets[: len(self.alphabet)]
        return Parameters(moves[-2:], outcomes[-1], own, outcomes[:-1])

    def current(self) -> Parameters:
        """The counts as they stand, with the prior's."""
        moves, emissions = self.tables.moves, self.tables.emissions
        keep = np.arange(self.width) < self.n_states
        return self.smoothed(moves.astype(np.float64), emissions.astype(np.float64), keep)


def _strength(n_tables: float, totals: Floats, strength: float) -> float:
    """One step of the fixed point, under a weak hyperprior that keeps the strength positive."""
    return float((n_tables + 1) / (_expected_tables(totals, strength).sum() / strength + 1))


def _expected_tables(counts: Floats, prior: Floats | float) -> Floats:
    """For each count, the expected number of tables in a Chinese restaurant process."""
    return np.asarray(prior * (digamma(counts + prior) - digamma(prior)))
