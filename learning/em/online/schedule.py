"""The step sizes and mini-batch sizes of stepwise EM.

The counts stand for a *window* of recent data; the step size is the mini-batch's share of it.
A window that grows as a power of the data seen gives the decreasing step of Cappé and Moulines
(2009). By default it grows slowly during a burn-in, and faster once only noise is left to remove.
"""

import math
from dataclasses import dataclass, replace
from typing import Self

from learning.em.family import AnyFamily
from learning.em.hooks import BURN_IN
from learning.em.observations import Data

_LATE_DECAY = 0.8
_LEAST_WINDOW = 400
_LARGEST_BATCH = 1 << 17


@dataclass(frozen=True)
class StepSchedule:
    """Amounts are in observations if `batch_size` is given, and otherwise in tokens."""

    batch_size: int | None
    step: float | None
    decay: float
    least_window: float = _LEAST_WINDOW

    def at_least(self, amount: float) -> Self:
        """This schedule with at least `amount` in a window."""
        return replace(self, least_window=max(_LEAST_WINDOW, amount))

    def amount(self, family: AnyFamily[object], batch: Data) -> int:
        """The amount of data in `batch`."""
        return len(batch) if self.batch_size else int(family.sizes(batch).sum())

    def window(self, seen: float) -> float:
        """The amount that the counts stand for, once `seen` has been read."""
        if self.batch_size and self.step:
            return self.batch_size / self.step
        if self.batch_size:
            return min(seen, self.batch_size * math.pow(seen / self.batch_size, self.decay))
        early = math.pow(min(seen, BURN_IN), self.decay)
        late = math.pow(max(seen / BURN_IN, 1), max(self.decay, _LATE_DECAY))
        return min(seen, max(self.least_window, early * late))

    def batch(self, seen: float) -> int:
        """The least amount in the next mini-batch."""
        half = max(self.window(seen), self.least_window) / 2
        return self.batch_size or int(min(half, _LARGEST_BATCH))

    def gain(self, seen: float) -> float:
        """Scales a window's counts up, so that pseudo-counts fade.

        They fade slowly at first: noise would drive small probabilities down, and EM is slow to
        raise them again.
        """
        if self.step or not seen:
            return 1.0
        windows = seen / self.window(seen)
        return min(windows, max(math.pow(windows, 0.25), seen / BURN_IN))

    def keep(self, seen: float, more: float) -> float:
        """The forgetting factor for the old, scaled counts when `more` data is added."""
        before = self.window(seen)
        kept = min(1.0, max(0.0, self.window(seen + more) - more) / before) if before else 0.0
        return kept * self.gain(seen + more) / self.gain(seen)

    def average_keep(self, seen: float, more: float) -> float:
        """Likewise for the averaged counts. Later ones weigh more, above all in the burn-in."""
        if self.step:
            return self.keep(seen, more)
        return math.pow(seen / (seen + more), 2 if seen < BURN_IN else 1)
