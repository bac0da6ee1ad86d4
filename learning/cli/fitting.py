"""`automata learn`."""

import re
from argparse import Namespace
from contextlib import suppress
from typing import TYPE_CHECKING, Any, cast

from automata.alphabet import Alphabet
from automata.errors import InvalidSetting, LimitExceeded
from automata.formats.io import save
from automata.models.clipped import Clipped
from automata.models.emissions.hmm import EmissionHMM
from automata.models.ma import MA, AnyModel
from automata.models.square import Square
from automata.models.stochastic import PFA
from learning.cli.console import note
from learning.cli.destinations import check_json, check_writable
from learning.cli.inputs import automaton_of, listed, read_words
from learning.cli.learners import as_mixture, choose_learner
from learning.cli.output import is_token, route, spelt, write_json, written
from learning.data.sample import Sample
from learning.fit import Fit

if TYPE_CHECKING:
    from learning.em.online.learner import OnlineEM

_NUMBER = re.compile(r"[-+]?\d*[.,]?\d+(e[-+]?\d+)?|NA|NaN", re.IGNORECASE)
_MOST_CODES = 12  # more distinct numbers than this are unlikely to be codes for categories
_WORDS_SHOWN = 3
_MOST_PREFIXES_SEARCHED = 300  # a summary is not worth a wait


def learn(options: Namespace) -> None:
    """Learn a model, save it, and say what was learnt."""
    check_writable(options.output, options.words, options.checkpoint)
    check_json(options.output)
    _settle_em_options(options)
    has_values = options.reals or options.counts or options.channels
    learner = choose_learner(options)
    # Counting labels, and batch passes, each need the words twice.
    streams = options.learner == "online-em" and not (
        options.min_count or getattr(learner, "passes", 0)
    )
    _check_stream_options(options, streams)
    if has_values or isinstance(getattr(learner, "init", None), EmissionHMM):
        from learning.cli.rows import learn_rows

        found = learn_rows(cast("OnlineEM[object]", learner), options)
        save(found.model, options.output)
        _report(found, found.model, options)
        return
    if options.clusters:
        learner = as_mixture(learner, options)
    if streams:
        from learning.cli.streaming import learn_online

        fit = learn_online(cast("OnlineEM[object]", learner), options)
    else:
        sample = read_words(options)
        if len(classes := list(dict.fromkeys(sample.classes or ()))) > 1:
            note(f"One model is learnt from the words of all the classes: {listed(classes)}.")
        if options.columns and _look_measured(sample.alphabet):
            note(
                f"The {len(sample.alphabet):,} distinct numbers are read as unrelated labels; "
                "if they are measurements, pass --reals or --counts."
            )
        fit = learner.fit(Sample(sample, min_count=options.min_count or 1))
    model = cast("AnyModel | Clipped", fit.model)
    save(model, options.output)
    _report(fit, model if isinstance(model, Square) else automaton_of(model), options)


def _settle_em_options(options: Namespace) -> None:
    """Options that only EM has choose it, unless another learner is named."""
    for name in ("reals", "counts", "channels", "clusters", "criterion"):
        if getattr(options, name):
            options.learner = options.learner or "em"
            allowed = ("em",) if name == "criterion" else ("em", "online-em")
            if options.learner not in allowed:
                raise InvalidSetting(f"--{name} needs --learner {' or '.join(allowed)}")
    if options.covariance and not options.reals:
        raise InvalidSetting("--covariance needs --reals")
    if options.clusters and options.init:
        raise InvalidSetting("--clusters does not apply with --init; a saved mixture stays one")
    if options.criterion and options.states and options.clusters != "auto":
        advice = "pass --clusters auto" if options.clusters else "leave out --states"
        raise InvalidSetting(f"--criterion chooses the size, so {advice}")


def _look_measured(labels: Alphabet) -> bool:
    return len(labels) > _MOST_CODES and all(_NUMBER.fullmatch(written(own)) for own in labels)


def _check_stream_options(options: Namespace, streams: bool) -> None:
    if options.checkpoint is None:
        if options.checkpoint_every or options.new_words:
            raise InvalidSetting("--checkpoint-every and --new-words need --checkpoint")
    elif not streams:
        raise InvalidSetting(
            "--checkpoint needs --learner online-em, without --min-count or passes"
        )
    else:
        check_writable(options.checkpoint, options.words)


def _report(
    fit: Fit[object], model: AnyModel | Square | EmissionHMM[Any], options: Namespace
) -> None:
    note(str(fit))
    note(f"Saved the model to {options.output}.")
    if options.json:
        write_json(
            {
                "output": options.output,
                "learner": fit.learner,
                "class": type(model),
                "n_states": model.n_states,
                **(
                    {"alphabet": model.alphabet}
                    if isinstance(model, MA | Square)
                    else {"columns": model.columns}
                ),
                "converged": fit.converged,
                "settings": fit.settings,
                "history": fit.history,
            }
        )
    elif isinstance(model, PFA) and not options.quiet:
        with suppress(LimitExceeded):
            words = model.most_likely(_WORDS_SHOWN, max_prefixes=_MOST_PREFIXES_SEARCHED)
            note("Its likeliest words:")
            has_spaces = not all(is_token(written(label)) for label in model.alphabet)
            for word, weight in zip(words, model.weights(words), strict=True):
                note(f"  {weight:<9.3g} {route(word) if word and has_spaces else spelt(word)}")
