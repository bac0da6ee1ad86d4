"""From the options of `automata learn` to a learner. An option that it lacks is refused."""

import inspect
import json
import pkgutil
from argparse import Namespace
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, cast

from automata.alphabet import Word
from automata.errors import InvalidSetting
from automata.formats.io import load
from automata.models import stochastic
from learning.cli.parser import FAMILIES, LEARNERS
from learning.fit import Fit, Learner

_FLAGS = {"n_states": "--states", "average": "--no-average"}


@dataclass(frozen=True)
class _DefaultLearner:
    """`learn`, in the shape of a learner."""

    settings: dict[str, Any]

    def fit(self, words: Iterable[Word], /) -> Fit[object]:
        from learning.ensemble.learn import learn

        return learn(words, **self.settings)


def choose_learner(options: Namespace) -> Learner[object]:
    """The learner that the options describe."""
    flagged = {
        "n_states": options.states,
        "seed": options.seed,
        "effort": options.effort,
        "average": False if options.no_average else None,
        "family": options.family and getattr(stochastic, FAMILIES[options.family]),
        "init": options.init,
        "criterion": options.criterion,
    }
    settings = {name: value for name, value in flagged.items() if value is not None}
    spelt = {name: _FLAGS.get(name, f"--{name}") for name in settings}
    for name, value in map(_assignment, options.set):
        if name in settings:
            raise InvalidSetting(f"{name} is set twice")
        settings[name], spelt[name] = value, f"--set {name}"
    maker = _maker(options.learner)
    names = _setting_names(maker)
    if "seed" not in names:
        settings.pop("seed", None)  # without randomness, every seed gives the same model
    for name in sorted(settings.keys() - names):
        which = f"the learner {options.learner}" if options.learner else "the default learner"
        hint = "" if options.learner else "; for others, choose a --learner such as em"
        raise InvalidSetting(
            f"{spelt[name]} does not apply to {which}, whose settings are {', '.join(names)}{hint}"
        )
    if options.init is not None:
        settings["init"] = _start(options.init, options.seed)
    return (
        cast(Learner[object], maker(**settings)) if options.learner else _DefaultLearner(settings)
    )


def as_mixture(learner: Learner[object], options: Namespace) -> Learner[object]:
    """EM for `--clusters` models, each like the one that `learner` would fit."""
    from learning.em.families.mixtures import MixtureOf

    em = cast(Any, learner)
    if em.n_states is None:
        raise InvalidSetting("--clusters needs --states, the number of states in each")
    family = MixtureOf(em.family or stochastic.PFA, em.n_states)
    size = None if options.clusters == "auto" else options.clusters
    return cast(Learner[object], replace(em, n_states=size, family=family))


def _maker(name: str | None) -> Callable[..., object]:
    path = "learning.ensemble.learn:learn" if name is None else LEARNERS[name]
    return cast(Callable[..., object], pkgutil.resolve_name(path))


def _setting_names(maker: Callable[..., object]) -> list[str]:
    parameters = inspect.signature(maker).parameters.values()
    return [parameter.name for parameter in parameters if parameter.default is not parameter.empty]


def _assignment(text: str) -> tuple[str, object]:
    """The value is JSON if it can be, and otherwise text."""
    name, equals, value = text.partition("=")
    if not equals:
        raise InvalidSetting(f"--set takes NAME=VALUE, such as max_iter=50, not {text!r}")
    spellings = {"True": "true", "False": "false", "None": "null"}
    for parse in (json.loads, float):
        with suppress(ValueError, RecursionError):
            return name.replace("-", "_"), parse(spellings.get(value, value))
    return name.replace("-", "_"), value


def _start(init: str, seed: int | None) -> object:
    if init not in LEARNERS:
        return load(init)
    maker = _maker(init)
    return maker(seed=seed) if seed is not None and "seed" in _setting_names(maker) else maker()
