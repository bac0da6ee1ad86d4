"""Whether two samples differ, by how much, and where. No model is learnt.

Defined for any two samples of positive weight. Nearly linear in the symbols, up to a million each.
"""

from collections.abc import Iterable
from dataclasses import dataclass

from automata.alphabet import Word
from automata.errors import InvalidSample
from automata.models.distribution import Seed, generator
from learning.data.comparison.changes import LEVEL, Change, largest_changes
from learning.data.comparison.permutation import PERMUTATIONS, permutation_test
from learning.data.comparison.pooling import pooled
from learning.data.comparison.steps import steps_of
from learning.data.comparison.total_variation import total_variation
from learning.data.sample import Sample, as_sample


@dataclass(frozen=True)
class Comparison:
    """What `compare` found.

    Attributes:
        distance: The share of cases that would have to change to turn one process into the other:
            their total variation distance. It errs low on average, and is 0 from a `p_value` of
            0.05 up.
        p_value: The chance of so clear a difference if both samples came from one process. It is
            at least 0.001.
        changes: Up to 50 steps, the largest change first. Those whose own `p_value` is large may
            be chance.
    """

    distance: float
    p_value: float
    changes: tuple[Change, ...]

    def __repr__(self) -> str:
        clear = sum(change.p_value <= LEVEL for change in self.changes)
        return (
            f"<Comparison: distance {self.distance:.3g}, p-value {self.p_value:.3g}, "
            f"clear changes: {clear}>"
        )


def compare(before: Iterable[Word], after: Iterable[Word], seed: Seed = 0) -> Comparison:
    """Test whether two samples come from one process, measure the difference, and locate it.

    Cases are taken to be independent. Weights that are all whole numbers count cases; with others,
    each case is kept with a chance in proportion to its weight. The samples may have different
    labels. That one has more unfinished cases or gaps does not count as a difference.

    Examples:
        >>> found = compare(["abc"] * 100, ["abc"] * 75 + ["axc"] * 25)
        >>> round(found.distance, 1), found.p_value
        (0.2, 0.001)
        >>> top = found.changes[0]
        >>> top.context, top.label, top.before, top.after
        (('a',), 'x', 0.0, 0.25)
    """
    random = generator(seed)
    pool = pooled(_checked(before, "first"), _checked(after, "second"), random)
    steps = steps_of(pool)
    tested = permutation_test(steps, pool.counts, random)
    distance = 0.0
    if tested.p_value < LEVEL and pool.counts.sum(axis=1).min() > 1:
        # It fades in, since a few cases that differ by chance seem to differ by a lot.
        evidence = (LEVEL - tested.p_value) / (LEVEL - 1 / (PERMUTATIONS + 1))
        distance = evidence * total_variation(steps, pool.counts, random)
    return Comparison(distance, tested.p_value, largest_changes(pool, steps, tested))


def _checked(words: Iterable[Word], which: str) -> Sample:
    sample = as_sample(words)
    if not sample.total_weight > 0:
        reason = "every word of it has weight zero" if len(sample) else "it holds no words"
        raise InvalidSample(f"the {which} sample cannot be compared: {reason}")
    return sample
