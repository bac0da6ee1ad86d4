"""The runs that `learn` tries, in one table. `benchmarks.ablation` measures what each is worth."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from learning.bayes.gibbs.search import Start

Sampler: TypeAlias = Literal["Gibbs", "Langevin"]


@dataclass(frozen=True)
class RunRecipe:
    """What sets one run apart from another, besides its seed.

    Attributes:
        sampler: `Gibbs` or `Langevin`.
        start: Where a Gibbs chain begins; None for a Langevin chain, which begins at random.
        factored: Whether the family is `StoppingHMM`, not `PFA`.
        n_states: The most states, if the sample supports so many.
        repeat_start: The start of a chain that repeats this one. State merging would only find
            the same automaton again.
        may_factor: Whether the run turns to `StoppingHMM` where the alphabet rules `PFA` out.
        deterministic: Whether the run is exact on a deterministic source.
        merge_cost: Split-and-merge moves merge two states if that loses fewer nats than this.
    """

    sampler: Sampler
    start: Start | None
    factored: bool
    n_states: int
    repeat_start: Start | None = None
    may_factor: bool = False
    deterministic: bool = False
    merge_cost: float = 2.0


SCOUTS = (
    RunRecipe("Gibbs", "splitting", False, 128, "splitting", may_factor=True),
    RunRecipe("Gibbs", "online EM", False, 96, "online EM"),
    RunRecipe("Gibbs", "online EM", True, 96, "online EM"),
    RunRecipe("Gibbs", "state merging", False, 128, "splitting", deterministic=True),
)
"""The first round: a short run of each."""

ANNEALED = (RunRecipe("Langevin", None, False, 64), RunRecipe("Langevin", None, True, 88))
"""For sources whose states the scouts could not tell apart; indexed by `factored`."""

SCOUTING, REFINING, SPLITTING, ANNEALING, REPEATING = 0.35, 0.4, 0.6, 0.8, 1.0
"""The work of each kind of task, as a share of the allowance."""

MERGE_COSTS = (8.0, 12.0, 2.0, 8.0)
"""Later runs take these in turn as their `merge_cost`."""

GROWTH: dict[Sampler, float] = {"Gibbs": 2.0, "Langevin": 1.5}
"""The states of a later run, as a multiple of those that the run before it used."""

FEWEST_STATES, MOST_STATES = 16, 192
