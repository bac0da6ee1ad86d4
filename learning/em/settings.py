"""The settings that batch and online EM share, and the family that they name."""

from collections.abc import Collection, Mapping
from dataclasses import KW_ONLY, dataclass
from functools import singledispatch
from typing import (
    TYPE_CHECKING,
    Any,
    Generic,
    Protocol,
    TypeAlias,
    TypedDict,
    TypeVar,
    cast,
)

from automata.errors import InvalidSetting
from automata.models.distribution import Distribution
from automata.models.emissions.hmm import EmissionHMM
from automata.models.stochastic import PFA
from automata.models.transducer import Transducer
from automata.semirings.floats import NonNegative
from automata.settings import check_integer, check_number
from learning.em.families.automata import CLASSES, AnyStochastic
from learning.em.families.endless import Processes
from learning.em.families.rows.hmms import HMMOf, unlearnt
from learning.em.families.starts import AutomataWithOptions, Init, unclipped
from learning.em.families.transducers import InputOutput
from learning.em.family import AnyFamily, Family
from learning.em.hooks import FamilyOptions

if TYPE_CHECKING:
    import typing_extensions

    Model = typing_extensions.TypeVar("Model", default=PFA[NonNegative], covariant=True)
else:
    Model = TypeVar("Model", covariant=True)

Learnt = TypeVar("Learnt", bound=AnyStochastic | Transducer[Any], covariant=True)


Start: TypeAlias = Init | Distribution | None


class Trainable(Protocol[Learnt]):
    """A model of a class that EM fits, seen as what EM makes of it: one over `NONNEGATIVE`."""

    def over(self, semiring: NonNegative, /) -> Learnt: ...


class SharedKeywords(TypedDict, total=False):
    """For the signatures that tell a type checker which model `family` and `init` lead to."""

    restarts: int
    smoothing: float | None
    prior: Mapping[str, object] | None
    fixed: Collection[str]
    seed: int


@singledispatch
def default_family(init: object) -> AnyFamily[object]:
    """The family of a learner that is given none. Another kind of model registers its own."""
    kinds = (Transducer, *reversed(CLASSES))
    return _of_class(next((kind for kind in kinds if isinstance(init, kind)), PFA))


default_family.register(EmissionHMM, lambda init: HMMOf(unlearnt(init.emissions)))


def _of_class(kind: type[object]) -> AnyFamily[object]:
    own = cast(type[AnyStochastic], kind)
    if kind not in CLASSES:
        return InputOutput(own)
    return AutomataWithOptions(own) if own.stops else Processes(own)


@dataclass(frozen=True)
class EMSettings(Generic[Model]):
    """The model to fit and where to start. `EM` describes each field."""

    n_states: int | None = None
    _: KW_ONLY
    family: type[Model] | AnyFamily[Model] | None = None
    init: Init | None = None
    restarts: int = 4
    smoothing: float | None = None
    prior: Mapping[str, object] | None = None
    fixed: Collection[str] = ()
    seed: int = 0

    def __post_init__(self) -> None:
        check_integer("n_states", self.n_states, minimum=1, optional=True)
        check_integer("restarts", self.restarts, minimum=1)
        check_integer("seed", self.seed, minimum=0, optional=True)
        check_number("smoothing", self.smoothing, maximum=1e100, optional=True)
        if not isinstance(self.prior, Mapping | None):
            raise InvalidSetting('prior must be a mapping such as {"transition": 0.5}')
        if not (isinstance(self.family, Family | None) or self.family in (*CLASSES, Transducer)):
            raise InvalidSetting(
                "family must be PFA, StoppingHMM, Process, HMM, Transducer or an instance "
                f"of Family, such as HMMOf(Gaussian()), not {self.family!r}"
            )
        object.__setattr__(self, "init", unclipped(self.init))
        if not isinstance(self.fixed, Collection):
            raise InvalidSetting('fixed must be a list of names such as ["emissions"]')
        if self.fixed and self.init is None:
            raise InvalidSetting("fixed needs init, the model whose values are to be kept")
        self._family.check_options(self._options)

    @property
    def _family(self) -> AnyFamily[Model]:
        if isinstance(self.family, Family):
            return self.family
        family = default_family(self.init) if self.family is None else _of_class(self.family)
        return cast(AnyFamily[Model], family)

    @property
    def _options(self) -> FamilyOptions:
        fixed = [self.fixed] if isinstance(self.fixed, str) else self.fixed
        return FamilyOptions(self.n_states, self.init, self.smoothing, self.prior, fixed, self.seed)
