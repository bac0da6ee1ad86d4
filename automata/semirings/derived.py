"""Semirings that are made from another one, their base, through which `over` reaches them."""

from abc import abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar, TypeAlias

from automata.arrays import Weights
from automata.semirings.base import AnySemiring, Semiring, T

Convert: TypeAlias = Callable[[Weights, AnySemiring, AnySemiring], Weights]
"""Takes weights, their semiring, and the semiring that they are wanted in."""


class Derived(Semiring[T]):
    """Its weights are not real numbers, but those of `base` map to them, keeping + and *."""

    base: AnySemiring

    @abstractmethod
    def embedded(self, weights: Weights, source: AnySemiring, convert: Convert) -> Weights:
        """The weights that stand for those of `source`. Raises `SemiringError` if none do."""

    @abstractmethod
    def projected(self, weights: Weights) -> Weights:
        """The way back to `base`. Raises `SemiringError` if there is none."""


class Paired(Derived[T]):
    """Weights x + y u, for x and y in `base`, where u squared is minus one or zero.

    So a model is two models over `base`, which is how its totals are found.
    """

    nilpotent: ClassVar[bool]
    """Whether u squared is zero."""

    @abstractmethod
    def split(self, weights: Weights) -> tuple[Weights, Weights]:
        """Each x, and each y."""

    @abstractmethod
    def join(self, first: Weights, second: Weights) -> Weights:
        """The inverse of `split`."""

    def projected(self, weights: Weights) -> Weights:
        return self.split(weights)[0]


AnyPaired: TypeAlias = Paired[Any]
