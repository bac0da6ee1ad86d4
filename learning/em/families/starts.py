"""`init`, `fixed` and `prior` for the stochastic classes: a start from a model or a learner."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields, is_dataclass, replace
from types import EllipsisType
from typing import Any, Self, TypeAlias, TypeVar, cast

import numpy as np

from automata.algebra.signs import is_signed
from automata.alphabet import Alphabet, Label
from automata.arrays import Floats
from automata.errors import InvalidSetting
from automata.models.clipped import Clipped
from automata.models.emissions.hmm import EmissionHMM
from automata.models.inference import Stochastic
from automata.models.ma import MA, AnyModel, parts_of
from automata.models.transducer import Transducer
from automata.settings import check_choice
from learning.data.sample import Sample
from learning.em.families.automata import AnyStochastic, Automata, S
from learning.em.family import scaled
from learning.em.hooks import Arrays, FamilyOptions
from learning.estimation.parameters import EMISSIONS, FINAL, INITIAL, MOVES, Parameters
from learning.fit import Learner

Init: TypeAlias = AnyModel | Clipped | EmissionHMM[Any] | Learner[object]
T = TypeVar("T")

_START_NOISE = 0.01  # the share of random weights in a start whose zeros are accidents


@dataclass(frozen=True, eq=False)
class AutomataWithOptions(Automata[S]):
    """The family as the learners use it."""

    def check_options(self, options: FamilyOptions) -> None:
        n_states, init = options.n_states, options.init
        if isinstance(init, type) or not (init is None or isinstance(init, MA | Learner)):
            raise InvalidSetting(f"init must be a model or a learner, not {init!r}")
        if isinstance(init, MA) and n_states not in (None, init.n_states):
            raise InvalidSetting(f"n_states is {n_states}, but init has {init.n_states}")

    def with_options(self, options: FamilyOptions, labels: Iterable[Label]) -> Self:
        family = super().with_options(options, labels)
        if not (options.fixed or options.prior):
            return family
        names = {"initial": INITIAL}
        names |= (
            {"transition": MOVES, "emissions": EMISSIONS} if self.factored else {"matrices": MOVES}
        )
        names |= {"final": FINAL} if self.kind.stops else {}
        for name in options.fixed:
            check_choice(f"a fixed part of a {self.name}", name, names)
        size = options.init.n_states if isinstance(options.init, MA) else options.n_states
        prior = {}
        for name, given in (options.prior or {}).items():
            check_choice(f"a part of the prior of a {self.name}", name, names)
            shape = None if size is None else family.shapes(size)[names[name]]
            alphabet = family.alphabet if names[name] == self.labelled else None
            prior[names[name]] = pseudo_counts(name, given, shape, alphabet)
        return replace(family, fixed=frozenset(names[name] for name in options.fixed), prior=prior)

    def starting_point(self, options: FamilyOptions, data: Sample) -> tuple[Self, Arrays | None]:
        family, init = super().starting_point(options, data)[0], options.init
        if init is None:
            return family, None
        given = init if isinstance(init, MA) else _learnt(init, data, options.n_states)
        model = _stochastic(given)
        parameters = parameters_of(model, family, (len(data) + 1) / (data.encoded.n_positions + 2))
        sparse = _has_zero(parameters)
        if given is init and (model is given or not is_signed(parts_of(given))):
            support = tuple(map(np.sign, parameters)) if sparse else None
            return replace(family, support=support), _unrounded(parameters, given)
        size = model.n_states if given is init else options.n_states or model.n_states
        if model.n_states > size:
            raise InvalidSetting(f"n_states is {size}, but init learnt {model.n_states} states")
        if model.n_states == size and not sparse:
            return family, parameters
        noise = family.initialise(data, size, np.random.default_rng(options.seed))
        mixed = scaled(noise, _START_NOISE)
        for own, part in zip(parameters, mixed, strict=True):
            part[tuple(map(slice, own.shape))] += own
        return family, family.normalised(mixed, noise)


def unclipped(model: T) -> T | AnyStochastic:
    """The nearest stochastic model, if `model` is a signed one that `distribution` has clipped."""
    if not isinstance(model, Clipped):
        return model
    from learning.moments.projection import to_pfa_approximately, to_process_approximately

    nearest = to_pfa_approximately if model.stops else to_process_approximately
    return nearest(model, model.n_states)


def learnt_model(init: object, sample: Sample, n_states: int | None) -> object:
    """What the learner `init` makes of `sample`. One without a size is given `n_states`."""
    learner = cast(Learner[object], init)
    if is_dataclass(learner) and any(
        own.name == "n_states" and getattr(learner, own.name) is None for own in fields(learner)
    ):
        learner = replace(learner, n_states=n_states)
    return unclipped(learner.fit(sample).model)


def _learnt(init: object, sample: Sample, n_states: int | None) -> AnyModel:
    model = learnt_model(init, sample, n_states)
    if not isinstance(model, MA):
        raise InvalidSetting(f"init must learn an automaton, not {type(model).__name__}")
    return model


def _stochastic(model: AnyModel) -> AnyStochastic:
    """`model` itself, or renormalised, or, if it is signed, the nearest `PFA`."""
    if isinstance(model, Stochastic):
        return model
    if isinstance(model, Transducer):
        return model.process
    if is_signed(parts_of(model)):
        from learning.moments.projection import to_pfa_approximately

        return to_pfa_approximately(model)
    from automata.algebra.totals.renormalisation import renormalise

    return renormalise(model)


def parameters_of(model: AnyStochastic, family: Automata[S], stop: float) -> Arrays:
    """`model` in the arrays of `family`: exactly if it is of that kind, otherwise roughly.

    A process that has to stop does so with probability `stop`.
    """
    family.shapes(model.n_states)
    to_floats, storage = model.semiring.to_floats, model.operators
    if model.alphabet != family.alphabet:
        symbols = [model.alphabet.symbols.get(label, -1) for label in family.alphabet]
        storage = storage.relabelled(np.array(symbols, np.int64))
    initial = to_floats(model.initial)
    final = to_floats(model.final) * (1 if model.stops else stop / (1 - stop))
    if family.factored and (arrays := storage.as_arrays()) and arrays.factored:
        moves = to_floats(arrays.transitions[0])
        weights = Parameters(initial, final, moves, to_floats(arrays.emissions) * moves.sum(axis=1))
    else:
        weights = Parameters.dense(initial, to_floats(storage.dense()), final)
        if family.factored:
            weights = Parameters(initial, final, weights.moves.sum(axis=0), weights.emitted)
    return family.normalised(
        weights, family.even(model.n_states) if _has_zero(weights) else weights
    )


def _has_zero(parameters: Arrays) -> bool:
    """Whether any entry is zero."""
    return any(np.count_nonzero(part) < part.size for part in parameters)


def _unrounded(parameters: Arrays, model: AnyModel) -> Arrays:
    """The model's own arrays where `parameters` differ by rounding: a fixed part keeps its bits."""
    if model.operators.as_arrays() is None:
        return parameters
    arrays = map(model.semiring.to_floats, Parameters.from_model(model))
    return tuple(
        own if own.shape == part.shape and (abs(own - part) <= 1e-12 * part).all() else part
        for own, part in zip(arrays, parameters, strict=True)
    )


def pseudo_counts(
    name: str, given: object, shape: tuple[int, ...] | None, alphabet: Alphabet | None
) -> Floats:
    """A part of `prior` as an array. `alphabet` is given if the part has a row for each label."""
    if not np.isscalar(given):
        if shape is None:
            raise InvalidSetting(
                f"the prior of {name} can only be one number when n_states is not given"
            )
        if alphabet is not None and not isinstance(given, Mapping):
            raise InvalidSetting(f"the prior of {name} must be a number or a mapping from labels")
    extra = np.zeros(() if np.isscalar(given) else shape or ())
    rows: list[tuple[int | EllipsisType, object]] = [(..., given)]
    if alphabet is not None and isinstance(given, Mapping):
        rows = [(alphabet.symbol(label), row) for label, row in given.items()]
    try:
        for symbol, row in rows:
            extra[symbol] = np.asarray(row)
    except (TypeError, ValueError) as error:
        raise InvalidSetting(f"the prior of {name} does not fit the model: {error}") from error
    if not (np.isfinite(extra) & (extra >= 0)).all():
        raise InvalidSetting(f"the prior of {name} must hold finite pseudo-counts, none negative")
    return extra
