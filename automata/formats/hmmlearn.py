"""To and from hmmlearn's `CategoricalHMM`, `GaussianHMM` and `PoissonHMM`.

The first is an `HMM` over the symbols 0, 1, ..., and the others are each an `EmissionHMM`. All
start by emitting and none stops, so the arrays carry over and the scores agree.
"""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Protocol, cast, overload

import numpy as np
from numpy.typing import ArrayLike

from automata.alphabet import Alphabet, Label
from automata.arrays import Floats
from automata.errors import FormatError, InvalidSetting, import_extra
from automata.formats.foreign import by_number, named, numbering, real_weights
from automata.models.emissions.discrete import Poisson
from automata.models.emissions.gaussian import Gaussian
from automata.models.emissions.hmm import EmissionHMM
from automata.models.ma import AnyModel
from automata.models.precision import rounding_error
from automata.models.stochastic import HMM, TOLERANCE
from automata.semirings.floats import NONNEGATIVE, NonNegative

_CONVERTED = ("CategoricalHMM", "GaussianHMM", "PoissonHMM")


class Estimator(Protocol):
    """Any model of hmmlearn's, whether or not a checker reads its source."""

    @property
    def score(self) -> object: ...


class CategoricalHMM(Protocol):
    """The part of hmmlearn's models that is relied on; it ships no types."""

    startprob_: Floats
    transmat_: Floats
    emissionprob_: Floats

    def score(self, X: ArrayLike, lengths: ArrayLike | None = None) -> float:
        """The total log-probability of the sequences joined in `X`."""

    if TYPE_CHECKING:  # the rest of hmmlearn's interface

        def __getattr__(self, name: str) -> Any: ...  # noqa: ANN401


class _HasCovariances(Estimator, Protocol):
    @property
    def covars_prior(self) -> object: ...


class _HasRates(Estimator, Protocol):
    @property
    def lambdas_prior(self) -> object: ...


@overload
def from_hmmlearn(hmm: _HasCovariances) -> EmissionHMM[Gaussian]: ...  # type: ignore[overload-overlap]
@overload
def from_hmmlearn(hmm: _HasRates) -> EmissionHMM[Poisson]: ...  # type: ignore[overload-overlap]
@overload
def from_hmmlearn(hmm: Estimator, alphabet: Iterable[Label] | None = None) -> HMM[NonNegative]: ...
def from_hmmlearn(
    hmm: Estimator, alphabet: Iterable[Label] | None = None
) -> HMM[NonNegative] | EmissionHMM[Any]:
    """The `HMM` of a fitted `CategoricalHMM`, or the `EmissionHMM` of a Gaussian or Poisson one.

    A spherical covariance becomes a diagonal one, and a tied covariance a full one.

    Args:
        hmm: The model to copy. hmmlearn lets a row miss a sum of one by 1e-5, and float16 may miss
            by more; such a row is scaled.
        alphabet: The label that each of the symbols 0, 1, ... stands for. By default, itself.
    """
    kinds = {kind.__name__ for kind in type(hmm).__mro__} & set(_CONVERTED)
    if not kinds:
        raise FormatError(
            f"only hmmlearn's {', '.join(_CONVERTED)} can be converted; "
            f"this is a {type(hmm).__name__}"
        )
    initial = _distributions(hmm, "startprob_", (None,))
    transition = _distributions(hmm, "transmat_", (len(initial), len(initial)))
    if "CategoricalHMM" not in kinds:
        _check_no_alphabet(alphabet)
        emission = _gaussian(hmm) if "GaussianHMM" in kinds else Poisson(_fitted(hmm, "lambdas_"))
        return EmissionHMM(initial, transition, emission)
    emissions = _distributions(hmm, "emissionprob_", (len(initial), None)).T
    labels = named(len(emissions), None if alphabet is None else Alphabet(alphabet))
    padded = by_number(emissions, np.arange(len(emissions)), len(labels))
    return HMM(NONNEGATIVE, initial, transition, dict(zip(labels, padded, strict=True)))


def to_hmmlearn(
    model: AnyModel | EmissionHMM[Any], alphabet: Iterable[Label] | None = None
) -> CategoricalHMM:
    """hmmlearn's model with the parameters of `model`. Its `fit` carries on from them.

    Args:
        model: An `HMM`, or an `EmissionHMM` of one `Gaussian` or `Poisson`. hmmlearn has no stop
            probability and no channels, so other models are refused.
        alphabet: The labels in the order that numbers them. Needed unless they are 0, 1, ...
    """
    if isinstance(model, EmissionHMM):
        _check_no_alphabet(alphabet)
        return _with_emission(model)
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


def _with_emission(model: EmissionHMM[Any]) -> CategoricalHMM:
    (part, *others), module = model.emissions.parts, import_extra("hmmlearn.hmm", "hmmlearn")
    if others or not isinstance(part, Gaussian | Poisson):
        raise FormatError(f"hmmlearn holds one Gaussian or Poisson, not {model.emissions!r}")
    if isinstance(part, Poisson):
        hmm = module.PoissonHMM(model.n_states, init_params="")
        hmm.n_features, hmm.lambdas_ = part.columns, part.rates.copy()
    else:
        hmm = module.GaussianHMM(model.n_states, "full" if part.full else "diag", init_params="")
        hmm.n_features, hmm.means_ = part.columns, part.means.copy()
        hmm.covars_ = (part.covariances if part.full else part.variances).copy()
    hmm.startprob_, hmm.transmat_ = model.initial.copy(), model.transition.copy()
    return cast(CategoricalHMM, hmm)


def _gaussian(hmm: Estimator) -> Gaussian:
    # The public `covars_` needs `n_features`, which a model that was built by hand may lack.
    means, spreads = _fitted(hmm, "means_"), _fitted(hmm, "_covars_")
    kind = str(_fitted(hmm, "covariance_type"))
    if kind in ("full", "tied"):
        every = spreads if kind == "full" else np.repeat(spreads[None], len(means), axis=0)
        return Gaussian(means=means, covariances=every)
    if spreads.ndim == 1 and means.ndim == 2:
        spreads = np.repeat(spreads[:, None], means.shape[1], axis=1)
    return Gaussian(means=means, variances=spreads)


def _check_no_alphabet(alphabet: object) -> None:
    if alphabet is not None:
        raise InvalidSetting("a Gaussian or Poisson model has no labels, so it takes no alphabet")


def _fitted(hmm: Estimator, name: str) -> Floats:
    if not hasattr(hmm, name):
        raise FormatError(f"the {type(hmm).__name__} has no {name.lstrip('_')}: fit it first")
    return np.asarray(getattr(hmm, name))


def _distributions(hmm: Estimator, name: str, shape: tuple[int | None, ...]) -> Floats:
    rows = NONNEGATIVE.array(_fitted(hmm, name), shape, name)
    totals = rows.sum(axis=-1, keepdims=True)
    rounding = rounding_error(getattr(hmm, name), rows.shape[-1])
    for row in np.flatnonzero(~np.isclose(totals, 1, atol=1e-8 + rounding))[:1]:
        place = name if rows.ndim == 1 else f"row {row} of {name}"
        raise FormatError(
            f"{place} sums to {totals.flat[row]}, not 1; hmmlearn's fit leaves a row of zeros "
            "for a state that it never sees used, and that row has to be set to a distribution"
        )
    return np.where(np.abs(totals - 1) > (0 if rounding else TOLERANCE / 2), rows / totals, rows)
