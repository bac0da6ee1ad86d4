"""To and from hmmlearn's `CategoricalHMM`, which is an `HMM` over the symbols 0, 1, ...

Both start by emitting and neither stops, so the three arrays carry over and the scores agree.
"""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Protocol, cast

import numpy as np
from numpy.typing import ArrayLike

from automata.alphabet import Alphabet, Label
from automata.arrays import Floats
from automata.errors import FormatError, import_extra
from automata.formats.foreign import by_number, named, numbering, real_weights
from automata.models.ma import AnyModel
from automata.models.precision import rounding_error
from automata.models.stochastic import HMM, TOLERANCE
from automata.semirings.floats import NONNEGATIVE, NonNegative


class Estimator(Protocol):
    """Any model of hmmlearn's, whether or not a checker reads its source."""

    @property
    def score(self) -> object: ...


class CategoricalHMM(Protocol):
    """The part of `hmmlearn.hmm.CategoricalHMM` that is relied on; it ships no types."""

    startprob_: Floats
    transmat_: Floats
    emissionprob_: Floats

    def score(self, X: ArrayLike, lengths: ArrayLike | None = None) -> float:
        """The total log-probability of the sequences joined in `X`."""

    if TYPE_CHECKING:  # the rest of hmmlearn's interface

        def __getattr__(self, name: str) -> Any: ...  # noqa: ANN401


def from_hmmlearn(hmm: Estimator, alphabet: Iterable[Label] | None = None) -> HMM[NonNegative]:
    """The `HMM` with the parameters of a fitted `hmmlearn.hmm.CategoricalHMM`.

    Args:
        hmm: The model to copy. hmmlearn lets a row miss a sum of one by 1e-5, and float16 may miss
            by more; such a row is scaled.
        alphabet: The label that each of the symbols 0, 1, ... stands for. By default, itself.
    """
    if "CategoricalHMM" not in {kind.__name__ for kind in type(hmm).__mro__}:
        raise FormatError(
            f"only hmmlearn's CategoricalHMM emits one label a step from fixed probabilities; "
            f"this is a {type(hmm).__name__}"
        )
    initial = _distributions(hmm, "startprob_", (None,))
    transition = _distributions(hmm, "transmat_", (len(initial), len(initial)))
    emissions = _distributions(hmm, "emissionprob_", (len(initial), None)).T
    labels = named(len(emissions), None if alphabet is None else Alphabet(alphabet))
    padded = by_number(emissions, np.arange(len(emissions)), len(labels))
    return HMM(NONNEGATIVE, initial, transition, dict(zip(labels, padded, strict=True)))


def to_hmmlearn(model: AnyModel, alphabet: Iterable[Label] | None = None) -> CategoricalHMM:
    """A `CategoricalHMM` with the parameters of an `HMM`. Its `fit` carries on from them.

    Args:
        model: An `HMM`. hmmlearn has no stop probability, so other classes are refused.
        alphabet: The labels in the order that numbers them. Needed unless they are 0, 1, ...
    """
    if not isinstance(model, HMM):
        raise FormatError(
            f"hmmlearn holds only an HMM, which is factored and never stops, "
            f"not this {type(model).__name__}"
        )
    labels = None if alphabet is None else Alphabet(alphabet)
    numbers, n_symbols = numbering(model.alphabet, labels, "hmmlearn")
    kind = import_extra("hmmlearn.hmm", "hmmlearn").CategoricalHMM
    hmm = cast(CategoricalHMM, kind(model.n_states, n_features=n_symbols, init_params=""))
    hmm.startprob_ = real_weights(model.semiring, model.initial).copy()
    hmm.transmat_ = real_weights(model.semiring, model.transition).copy()
    emissions = real_weights(model.semiring, model.operators.emissions)
    hmm.emissionprob_ = by_number(emissions, numbers, n_symbols).T.copy()
    return hmm


def _distributions(hmm: Estimator, name: str, shape: tuple[int | None, ...]) -> Floats:
    if not hasattr(hmm, name):
        raise FormatError(f"the CategoricalHMM has no {name}: fit it first")
    rows = NONNEGATIVE.array(getattr(hmm, name), shape, name)
    totals = rows.sum(axis=-1, keepdims=True)
    rounding = rounding_error(getattr(hmm, name), rows.shape[-1])
    for row in np.flatnonzero(~np.isclose(totals, 1, atol=1e-8 + rounding))[:1]:
        place = name if rows.ndim == 1 else f"row {row} of {name}"
        raise FormatError(
            f"{place} sums to {totals.flat[row]}, not 1; hmmlearn's fit leaves a row of zeros "
            "for a state that it never sees used, and that row has to be set to a distribution"
        )
    return np.where(np.abs(totals - 1) > (0 if rounding else TOLERANCE / 2), rows / totals, rows)
