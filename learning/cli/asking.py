"""`automata ask`."""

import math
import re
from argparse import Namespace
from collections.abc import Sequence

import numpy as np

from automata.algebra.constructions.distribution import is_unclipped
from automata.algebra.constructions.expressions.thompson import regex
from automata.algebra.queries.patterns import Pattern
from automata.algebra.queries.probability import expected_length, probability
from automata.algebra.queries.suggestions import suggesting
from automata.alphabet import END, Alphabet
from automata.arrays import Floats, Weights
from automata.errors import InvalidSetting
from automata.models.clipped import Clipped
from automata.models.distribution import Distribution
from automata.models.ma import MA
from learning.cli.console import counted, note
from learning.cli.inputs import read_distribution, read_words, typed_word
from learning.cli.output import route, write_table, written
from learning.cli.scoring import ids_of, report_impossible
from learning.data.sample import Sample


def ask(options: Namespace) -> None:
    """Write a pattern's chance, and the number of steps left, for each open case."""
    model = read_distribution(options)
    uses_length = options.pattern is not None or options.rest
    if not (uses_length or model.stops):
        raise InvalidSetting("a process has no steps left to count: give --pattern and --length")
    if not uses_length and options.length is not None:
        raise InvalidSetting("--length is that of the words that match, so it needs --pattern")
    if isinstance(model, Clipped) and not is_unclipped(model):
        note("The model's negative weights are clipped, so these answers are approximate.")
    columns: dict[str, Sequence[object] | Weights]
    if options.words is None:
        word = typed_word(options.prefix or (), model.alphabet, options.missing)
        model.filter(word)  # says where an impossible prefix goes wrong
        sample = Sample([word])
        columns = {"id": np.ones(1, np.int64), **_answers(model, sample, options)}
    else:
        sample = read_words(options, model.alphabet)
        ids = ids_of(sample)
        if options.finished is not None:
            note(f"Answering for the {counted(int((~sample.finished).sum()), 'open case')}.")
            chosen = np.flatnonzero(~sample.finished)
            sample, ids = sample[chosen], [ids[index] for index in chosen.tolist()]
        possible = model.prefix_log_prob(sample, unknown="zero") > -math.inf
        report_impossible(sample, model.alphabet, possible, "no answer")
        columns = {"id": ids}
        for name, values in _answers(model, sample, options).items():
            columns[name] = np.where(possible, values, math.nan)
    if options.rest:
        columns["rest"] = _rests(model, sample, options)
    write_table(columns, json=options.json, header=options.header)


def _answers(model: Distribution, sample: Sample, options: Namespace) -> dict[str, Floats]:
    answers = {}
    if options.pattern is not None:
        pattern = _pattern(options.pattern, model.alphabet)
        if model.stops and set("*+{").isdisjoint(re.sub('"[^"]*"', "", options.pattern)):
            note("A pattern must match the whole case. To find it anywhere, put .* on both sides.")
        answers["probability"] = probability(
            model, pattern, after=sample, length=options.length, unknown="zero"
        )
    if model.stops:
        answers["steps_left"] = expected_length(model, after=sample, unknown="zero")
    return answers


def _rests(model: Distribution, sample: Sample, options: Namespace) -> Sequence[object]:
    from automata.algebra.queries.suffixes import predict_suffixes

    # For a model that stops, --length is a part of the pattern.
    length = None if model.stops and options.pattern is not None else options.length
    rests = predict_suffixes(model, sample, options.seed, length=length, unknown="zero")
    if options.json:
        return rests
    return ["" if rest is None else route(rest + (END,) * (length is None)) for rest in rests]


def _pattern(text: str, alphabet: Alphabet) -> Pattern:
    """A label from several columns is named as the command writes it."""
    names = [written(label) if isinstance(label, tuple) else label for label in alphabet]
    if len(set(names)) < len(names):
        return text
    with suggesting(names):
        return MA.from_operators(*regex(text, alphabet=names).parts._replace(alphabet=alphabet))
