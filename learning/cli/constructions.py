"""`automata determinise`, `compose`, `shortest` and the other constructions on model files."""

from argparse import Namespace
from collections.abc import Callable
from functools import reduce

import numpy as np

from automata.algebra.constructions import best, deterministic, transducers
from automata.formats.io import save
from automata.formats.native.weights import NAMED_SEMIRINGS
from automata.models.ma import MA, AnyModel
from learning.cli.console import note
from learning.cli.destinations import check_json, check_writable
from learning.cli.inputs import read_either, read_model, typed_word
from learning.cli.output import spelt, write_json, write_table


def determinise(options: Namespace) -> None:
    """Save a deterministic equivalent, or the smallest."""
    build = deterministic.minimise_deterministic if options.minimise else deterministic.determinise
    _save(options, lambda model: build(model, max_states=options.max_states))


def complement(options: Namespace) -> None:
    """Save the automaton of the words that a Boolean one rejects."""

    def build(model: AnyModel) -> AnyModel:
        known = set(map(str, model.alphabet))
        more = [label for label in dict.fromkeys(options.alphabet) if label not in known]
        return deterministic.complement(model, alphabet=more, max_states=options.max_states)

    _save(options, build)


def intersect(options: Namespace) -> None:
    """Save the automaton of the words that all accept."""
    _save(options, lambda *models: reduce(MA.__and__, models))


def union(options: Namespace) -> None:
    """Save the automaton of the words that any accepts."""
    _save(options, lambda *models: reduce(MA.__or__, models))


def compose(options: Namespace) -> None:
    """Save the composition of transducers, from left to right."""
    _save(options, lambda *models: reduce(transducers.compose, models))


def invert(options: Namespace) -> None:
    """Save a transducer with its two sides exchanged."""
    _save(options, transducers.invert)


def project(options: Namespace) -> None:
    """Save one side of a transducer."""
    _save(options, lambda model: transducers.project(model, options.side))


def push(options: Namespace) -> None:
    """Save a model with its weights moved towards one end."""
    _save(options, lambda model: best.push(model, towards=options.towards))


def shortest(options: Namespace) -> None:
    """Write a row for each of the best words, or of a transducer's best outputs for one input."""
    model = _read(options, options.model)
    if options.input is not None:
        word = typed_word(options.input, transducers.input_labels(model))
        given = MA.from_words(model.semiring, {word: model.semiring.one})
        model = transducers.project(transducers.compose(given, model), "output")
    found = best.shortest(model, options.count)
    words = {"word": [word for word, _ in found]}
    if transducers.has_pairs(model):
        sides = [[transducers.side_of(word, at) for word in words["word"]] for at in (0, 1)]
        words = {"input": sides[0], "output": sides[1]}
    columns = {
        name: np.fromiter(own if options.json else map(spelt, own), object, len(own))
        for name, own in words.items()
    }
    weights = np.array([weight for _, weight in found])
    write_table(columns | {"weight": weights}, json=options.json, header=options.header)
    if len(found) < options.count:
        note("There are no more words." if found else "No word has a path.")


def _read(options: Namespace, path: str) -> AnyModel:
    """`--semiring` serves every model, so that an n-gram can meet OpenFst's costs."""
    if options.semiring:
        return read_either(options, path).over(NAMED_SEMIRINGS[options.semiring.upper()])
    return read_either(options, path) if "others" in options else read_model(options)


def _save(options: Namespace, build: Callable[..., AnyModel]) -> None:
    check_writable(options.output, options.symbols, options.output_symbols)
    check_json(options.output)
    paths = options.model, *getattr(options, "others", ())
    result = build(*(_read(options, path) for path in paths))
    save(result, options.output)
    note(f"Wrote {result!r} to {options.output}.")
    if options.json:
        write_json({"output": options.output, "n_states": result.n_states})
