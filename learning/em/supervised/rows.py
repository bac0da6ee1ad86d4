"""Known states in models over rows: at such a step, every other state has likelihood zero."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from automata.alphabet import GAP
from automata.arrays import Floats, Indices
from automata.models.emissions.series import Series
from learning.em.families.rows.hmms import HMMOf
from learning.em.hooks import Arrays
from learning.em.supervised.base import Supervised


@dataclass(frozen=True, eq=False)
class SupervisedRows(Supervised[Series]):
    """For `HMMOf`."""

    family: HMMOf[Any]

    def observed(self) -> Arrays:
        steps, size = np.flatnonzero(self.step_codes != GAP), self.n_states
        weights = np.repeat(self.weights, self.data.lengths)[steps, None]
        shares = (self.step_codes[steps, None] == np.arange(size)) * weights
        ends = self.tally((size,), self.ends[self.data.lengths > 0] - 1, self.codes)
        return *self.observed_chain(), ends, *self.family.row_sums(self.data.values[steps], shares)

    def counted(self, parameters: Arrays) -> tuple[Arrays, Floats]:
        size, codes = self.n_states, self.step_codes
        masks = np.vstack([np.where(np.eye(size), 0, -np.inf), np.zeros(size)])  # GAP is -1

        def rule_out(steps: slice, logs: Floats) -> None:
            logs[:, :size] += masks[codes[steps]]

        return self.family.count(parameters, self.data, self.weights, rule_out)

    def posteriors(self, parameters: Arrays, words: Indices) -> Floats:
        chosen = self.data[words]
        rows = np.concatenate(self.family.model(parameters).posteriors(chosen))
        return np.insert(rows, chosen.offsets[1:], 0, axis=0)

    def renumbered(self, counts: Arrays, numbers: Indices) -> Arrays:
        return self.family.merge_counts(counts, numbers)
