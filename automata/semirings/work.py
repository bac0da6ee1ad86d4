"""A meter for exact arithmetic, in which one operation can take any time as its weights grow.

Work is counted, not timed, so that a refusal does not depend on the machine. A step is about as
long as a product of small fractions.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from automata.errors import LimitExceeded
from automata.semirings.base import AnySemiring

MAX_FRACTION_STEPS = 2_000_000_000
MAX_FORMULA_STEPS = 100_000_000
MAX_REFUTING_STEPS = 300_000
"""To prove that a sum diverges for all values. They are few, as a result waits for them."""

METER: "ContextVar[Work | None]" = ContextVar("meter", default=None)
"""What each long formula is charged to as it is made; see `metered`."""


class Work:
    """The steps spent on the weights of one semiring. Only `working` fields are charged."""

    def __init__(self, semiring: AnySemiring, limit: int | None = None) -> None:
        self._symbolic, self._metered = (
            semiring.symbolic,
            semiring.numeric and semiring.public is not semiring,
        )
        self._limit = limit or (MAX_FORMULA_STEPS if self._symbolic else MAX_FRACTION_STEPS)
        self.spent = 0.0

    def steps(self, result: Any) -> float:  # noqa: ANN401  # FLINT has no types
        """The cost of an operation with this result."""
        if not self._symbolic:
            return float(1 + (result.height_bits() / 128) ** 1.4)
        if result.has_roots:
            return len(result.parts) * sum(map(self.steps, result.parts.values()))
        above, below = result.numerator, result.denominator
        terms = len(above) + len(below)
        words = 1 + above.coefficient(len(above) // 2).bit_length() // 256 if above else 1
        if len(below) == 1:
            return float(20 + terms * words / 2)
        # A quotient needs greatest common divisors, which cost far more than products.
        return float(20 + terms * words * (4 + terms**0.5) * max(1, below.context().nvars() / 4))

    def charge(self, result: object, count: int) -> None:
        """Count operations whose results are like this one."""
        self.spend(count * self.steps(result) if self._metered else 0)

    def spend(self, steps: float) -> None:
        """Count so many steps."""
        self.spent += steps
        self.foresee(0)

    def foresee(self, steps: float) -> None:
        """Refuse now if so many more steps would pass the limit."""
        if self.spent + steps > self._limit:
            kind, advice = "fractions", "use over(NONNEGATIVE) or over(LOG)"
            if self._symbolic:
                kind, advice = "formulas", "give some symbols values, with over(..., at=)"
            raise LimitExceeded(
                f"the {kind} grow too long to solve within the limit of {self._limit:,} steps; "
                f"{advice}"
            )


@contextmanager
def metered(semiring: AnySemiring, limit: int | None = None) -> Iterator[None]:
    """Limit the work on long formulas in a block, whichever algorithm makes them."""
    token = METER.set(Work(semiring, limit) if semiring.symbolic else None)
    try:
        yield
    finally:
        METER.reset(token)
