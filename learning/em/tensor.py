"""The tensor learner: `moments/tensor.py`, and then, if asked, `EM` from its estimate."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from automata.alphabet import Word
from automata.models.fma import FMA
from automata.semirings.floats import REAL, Real
from automata.settings import check_choice
from learning.data.sample import training_sample
from learning.em.batch import EM
from learning.fit import Fit
from learning.moments.hankel import Hankel
from learning.moments.projection import to_pfa_approximately
from learning.moments.tensor import TensorMethod


@dataclass(frozen=True)
class Tensor(TensorMethod):
    """Learns an `FMA` with signed weights; `to_pfa_approximately` makes it a `StoppingHMM`.

    The settings are those of `MomentLearner`, except that an `n_states` above what the alphabet or
    the data allow is refused.

    Attributes:
        refine: Whether to run `EM` from the estimate, and return its result, which has no negative
            weight. That takes words, not a block. `fit.settings["refined"]` says if it was done.
    """

    refine: bool = field(default=False, kw_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("refine", self.refine, (True, False))

    def fit(self, words: Iterable[Word] | Hankel, /) -> Fit[FMA[Real]]:
        """Learn from a `Sample`, from any iterable of words, or from a `Hankel` block."""
        source = words if isinstance(words, Hankel) else training_sample(words)
        plain = super().fit(source)
        if not self.refine or isinstance(source, Hankel):
            return replace(plain, settings={**plain.settings, "refined": False})
        refined = EM(init=to_pfa_approximately(plain.model), seed=self.seed).fit(source)
        return replace(
            plain,
            model=FMA.from_operators(*refined.model.over(REAL).parts),
            converged=refined.converged,
            history=refined.history,
            settings={**plain.settings, "refined": True},
            notes=("the model is EM's, started from the tensor method's estimate",),
        )
