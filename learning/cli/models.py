"""`automata convert`, `minimise`, `equivalent` and `draw`."""

import os
import sys
from argparse import Namespace
from pathlib import PurePath

from automata.errors import AutomataError, FormatError, InvalidSetting, SemiringError, Undecided
from automata.formats.io import recognised_format, save
from automata.formats.native.weights import NAMED_SEMIRINGS
from automata.formats.registry import named_format
from automata.models.clipped import Clipped
from automata.models.emissions.hmm import EmissionHMM
from automata.models.ma import MA, AnyModel
from automata.semirings.base import AnySemiring
from automata.semirings.exact import RATIONAL
from automata.semirings.floats import LOG, REAL
from automata.semirings.maps import is_symbolic
from learning.cli.advice import WRITING, as_options
from learning.cli.console import counted, note
from learning.cli.destinations import check_json, check_writable
from learning.cli.inputs import (
    automaton_of,
    listed,
    read_any,
    read_either,
    read_model,
    read_saved,
    read_words,
)
from learning.cli.output import spelt, write_json, written
from learning.data.readers.batches import matcher

DIFFERENT = 1


def convert(options: Namespace) -> None:
    """Write a model in another format, class or semiring."""
    from automata.algebra.constructions import conversions
    from automata.algebra.totals.renormalisation import renormalise

    check_writable(options.output, options.symbols, options.output_symbols)
    format = options.to or named_format(options.output)
    if format is None and PurePath(options.output).suffix:
        raise InvalidSetting(f"name the format of {options.output} with --to")
    format = format or "json"
    if format == "openfst" and options.symbols and not options.write_symbols:
        raise InvalidSetting("--symbols is a table to read; name the new one with --write-symbols")
    goal = options.goal if format == "drn" else None
    if goal and os.path.isfile(options.model) and recognised_format(options.model) != "drn":
        options.goal = None  # it names the label to write
    changes = options.over or options.renormalise or options.kind
    saved = read_model(options) if changes else read_saved(options)
    if isinstance(saved, MA):
        if options.over:
            saved = saved.over(NAMED_SEMIRINGS[options.over.upper()])
        if options.renormalise:
            saved = renormalise(saved)
        if options.kind:
            saved = getattr(conversions, f"to_{options.kind}")(saved)
    alphabet = saved.alphabet if options.number_labels else None
    try:
        save(
            saved,
            options.output,
            format,
            alphabet=alphabet,
            symbols=options.write_symbols,
            output_symbols=options.write_output_symbols,
            goal=goal,
        )
    except AutomataError as error:
        raise FormatError(as_options(error, WRITING)) from error
    note(f"Wrote {saved!r} to {options.output} as {format}.")
    if alphabet is not None:
        note(f"Numbered from {int(format == 'openfst')}, the labels are {listed(alphabet)}.")
    if options.json:
        write_json({"output": options.output, "format": format, "alphabet": saved.alphabet})


def minimise(options: Namespace) -> None:
    """Save the smallest equivalent model."""
    from automata.algebra.constructions.distribution import clip
    from automata.algebra.equivalence import minimisation

    check_writable(options.output, options.symbols)
    check_json(options.output)
    saved = read_saved(options)
    model = automaton_of(saved)
    if model.semiring.selective:
        raise SemiringError(
            f"minimise needs an exact field or REAL, not {model.semiring}; "
            "`automata determinise --minimise` gives the smallest deterministic automaton"
        )
    field = model.semiring.embedding_field or model.semiring
    smallest = minimisation.minimise(model.over(field))
    shrunk = smallest.n_states < model.n_states
    # A model that is minimal already keeps its class and semiring.
    if shrunk and isinstance(saved, Clipped):
        saved = clip(smallest, stopping=saved.stops, floor=saved.floor)
    elif shrunk:
        saved = smallest
    save(saved, options.output)
    change = f"the minimal one has {smallest.n_states:,}" if shrunk else "is minimal already"
    note(f"The model has {counted(model.n_states, 'state')}, and {change}.")
    note(f"Saved the model to {options.output}.")
    if options.json:
        sizes = {"n_states": smallest.n_states, "n_states_before": model.n_states}
        write_json({"output": options.output, **sizes})


def equivalent(options: Namespace) -> int:
    """Say whether two models are equivalent, or write a word that they weigh differently."""
    from automata.algebra.equivalence.decision import counterexample

    left, right = _comparable(*(read_either(options, at) for at in (options.model, options.other)))
    try:
        word = counterexample(left, right)
    except Undecided as error:
        raise Undecided(
            "floating point cannot tell whether the models are equivalent; to compare them "
            "exactly, write each with `automata convert --over rational`"
        ) from error
    weights = None if word is None else [model(word, unknown="zero") for model in (left, right)]
    if options.json:
        write_json({"equivalent": word is None, "counterexample": word, "weights": weights})
    elif word is None or weights is None:
        print("equivalent")
    else:
        print(spelt(word))
        first, second = map(written, weights)
        note(f"It weighs {first} in {options.model}, but {second} in {options.other}.")
    return 0 if word is None else DIFFERENT


def draw(options: Namespace) -> None:
    """Write a picture, or print its DOT source."""
    from automata.formats.pictures import drawing

    if options.output is not None:
        check_writable(options.output, options.model, options.words)
    names = ("max_states", "max_arcs", "threshold", "by")
    given = {name: value for name in names if (value := getattr(options, name)) is not None}
    model = read_any(options)
    automaton = model.chain if isinstance(model, EmissionHMM) else automaton_of(model)
    if isinstance(model, EmissionHMM) and options.words is not None:
        raise InvalidSetting("this model has no labels to map, so it is drawn without a sample")
    cases = None if options.words is None else read_words(options, automaton.alphabet)
    picture = drawing.draw(model, options.output, cases=cases, **given)
    if options.output is not None:
        note(f"Drew {options.model} in {options.output}.")
    if automaton.operators.block_diagonal and options.by is None and cases is None:
        note("The model is a mixture. For one small automaton, learn with --no-average.")
        note("For a map of which label follows which, give the sample too, or --by label.")
    if options.json:
        write_json({"output": options.output, "source": picture.source})
    elif options.output is None:
        sys.stdout.write(picture.source)


def _comparable(left: AnyModel, right: AnyModel) -> tuple[AnyModel, AnyModel]:
    """Files of different formats may differ in semiring, and in `0` against `"0"`."""
    labels = list(map(matcher(left.alphabet), right.alphabet))
    if len(set(labels)) == len(labels) and labels != list(right.alphabet):
        right = type(right).from_operators(labels, *right.working[1:])
    semirings = {left.semiring, right.semiring}
    symbols = {symbol for own in semirings if is_symbolic(own) for symbol in own.symbols}
    if symbols and len(semirings) > 1 and all(own.symbolic or own.rational for own in semirings):
        from automata.semirings.symbols import symbolic

        return left.over(symbolic(*symbols)), right.over(symbolic(*symbols))
    if len(semirings) == 1 or not all(own.rational or own.sums_floats for own in semirings):
        return left, right
    common: AnySemiring = REAL
    if all(own.rational for own in semirings):
        common = RATIONAL
    elif all(own.sums_floats and not own.signed for own in semirings):
        common = LOG
    return left.over(common), right.over(common)
