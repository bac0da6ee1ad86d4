"""The distribution that stands for a model with signed weights."""

from functools import cached_property
from typing import TYPE_CHECKING

from automata.arrays import Floats
from automata.engine.backends.base import Backend
from automata.models.distribution import Distribution
from automata.models.ma import MA
from automata.semirings.floats import Real

if TYPE_CHECKING:
    from automata.engine.backends.clipped import ClippedBackend


class Clipped(Distribution):
    """Scores, predicts and samples by clipping each next-symbol distribution of `model`.

    It has no hidden states to decode. Made by `distribution`.

    Args:
        model: The signed automaton.
        table: For each state, the weight of going on with each symbol, then of stopping.
        floor: The least share that any outcome gets before the shares are renormalised.
        stops: Whether words end.
    """

    def __init__(self, model: MA[Real], table: Floats, floor: float, *, stops: bool) -> None:
        self.model = model
        self.alphabet = model.alphabet
        self.stops = stops
        self.table = table
        self.floor = floor

    @property
    def n_states(self) -> int:
        """The number of states of the signed automaton."""
        return self.model.n_states

    @cached_property
    def backend(self) -> Backend:
        """The engine's view of this model."""
        return self.signed_backend

    @cached_property
    def signed_backend(self) -> "ClippedBackend":
        """The back end whose forward vectors are those of `model`."""
        from automata.engine.backends.clipped import ClippedBackend

        model = self.model
        return ClippedBackend(
            model.initial, model.operators, self.table, self.floor, stops=self.stops
        )

    def __repr__(self) -> str:
        return f"<distribution clipped from {self.model!r}>"
