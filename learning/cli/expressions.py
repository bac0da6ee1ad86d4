"""`automata regex`, `to-regex` and `arcs`: models from and to text."""

import sys
from argparse import Namespace

import numpy as np

from automata.algebra.constructions.expressions import state_elimination, thompson
from automata.errors import FormatError
from automata.formats.io import load, save
from automata.formats.native.weights import NAMED_SEMIRINGS
from learning.cli.console import note
from learning.cli.destinations import check_json, check_writable
from learning.cli.inputs import read_model
from learning.cli.output import weight_column, write_json, write_table


def regex(options: Namespace) -> None:
    """Save the automaton of an expression."""
    check_writable(options.output, options.alphabet_of)
    check_json(options.output)
    text = options.expression
    if text == "-":
        try:
            text = sys.stdin.read().removeprefix("\ufeff").rstrip("\r\n")
        except UnicodeDecodeError as error:
            raise FormatError(f"cannot read standard input: {error}") from error
    alphabet = load(options.alphabet_of).alphabet if options.alphabet_of else options.alphabet
    model = thompson.regex(text, NAMED_SEMIRINGS[options.semiring.upper()], alphabet=alphabet)
    save(model, options.output)
    note(f"Wrote {model!r} to {options.output}.")
    if options.json:
        write_json(
            {"output": options.output, "n_states": model.n_states, "alphabet": model.alphabet}
        )


def to_regex(options: Namespace) -> None:
    """Write an expression for a model."""
    model = read_model(options)
    text = state_elimination.to_regex(model)
    if options.json:
        write_json(
            {"expression": text, "semiring": str(model.semiring), "alphabet": model.alphabet}
        )
    else:
        print(text)


def arcs(options: Namespace) -> None:
    """Write a row for each arc, or for each state."""
    model = read_model(options)
    states = np.fromiter(model.states, object) if model.names else np.arange(model.n_states)
    if options.states:
        initial, final = (
            weight_column(own, json=options.json) for own in (model.initial, model.final)
        )
        columns = {"state": states, "initial": initial, "final": final}
    else:
        sources, symbols, targets, weights = model.operators.arcs()
        pairs = [label for label in model.alphabet if type(label) is tuple and len(label) == 2]
        sides: dict[str, list[object]] = {"label": list(model.alphabet)}
        if pairs and len(pairs) == len(model.alphabet):
            blank = None if options.json else ""
            inputs, outputs = (
                [blank if own[k] is None else own[k] for own in pairs] for k in (0, 1)
            )
            sides = {"input": inputs, "output": outputs}
        labels = {name: np.fromiter(own, object)[symbols] for name, own in sides.items()}
        columns = {
            "source": states[sources],
            **labels,
            "target": states[targets],
            "weight": weight_column(weights, json=options.json),
        }
    write_table(columns, json=options.json, header=options.header)
