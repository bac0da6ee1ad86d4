"""What a summary needs from a learner to give intervals."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, Protocol


class Refits(NamedTuple):
    """Models fitted to bootstrap samples, and how those were made."""

    models: Sequence[object]
    method: str
    starts_vary: bool = True
    """False if there are too few words to say how sure the start is."""


class Resampler(Protocol):
    """Fits again, as the learner did, given the training words."""

    def criteria(
        self, model: object, free: int | None, words: Iterable[object]
    ) -> dict[str, object]:
        """The log-likelihood, AIC and BIC, if the fit estimated `free` parameters."""

    def refits(self, words: Iterable[object], count: int, seed: int) -> Refits:
        """The models of `count` bootstrap samples."""
