"""From the command's arguments to samples and models, with a note of how they were read."""

import os
import re
import reprlib
import unicodedata
from argparse import Namespace
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from automata.alphabet import GAP, MISSING, UNKNOWN, Alphabet, Label
from automata.errors import InvalidSetting, SemiringError
from automata.formats.io import load, recognised_format
from automata.formats.native.weights import NAMED_SEMIRINGS
from automata.models.clipped import Clipped
from automata.models.distribution import Distribution
from automata.models.emissions.hmm import EmissionHMM
from automata.models.ma import AnyModel
from automata.names import split_names
from learning.cli.console import counted, note
from learning.data.readers.batches import matcher
from learning.data.readers.labels import WRITTEN_BLANKS, MissingValues, spelling
from learning.data.readers.names import FORMATS
from learning.data.readers.request import Request
from learning.data.readers.text import quoted
from learning.data.sample import Sample

if TYPE_CHECKING:
    from learning.data.readers.dispatch import Origin

_MOST_COMPARED = 1000  # labels; in a larger vocabulary, similar labels are to be expected


def read_words(options: Namespace, alphabet: Alphabet | None = None) -> Sample:
    """The sample named by the options of `parser.add_words`, in a model's labels if given."""
    from learning.data.readers.read import read

    sample, origin, ties = read(options.words, request_of(options, alphabet))
    is_log = _is_log(origin, options)
    words = counted(len(sample), "case" if is_log else "word")
    symbols = counted(len(sample.encoded.symbols), "event" if is_log else "symbol")
    note(f"Read {origin.name} as {_described_format(origin, options)}: {words}, {symbols}.")
    if ties:
        note(f"{ties:,} events tie in time with another of their case, and keep the file's order.")
    if gaps := int((sample.encoded.symbols == GAP).sum()):
        note(f"{gaps:,} of the {symbols} {'is a gap' if gaps == 1 else 'are gaps'} (MISSING).")
    if options.finished is not None:
        note(f"{int(sample.finished.sum()):,} of the {words} have finished.")
    if is_log or options.columns or origin.format == "rows":
        _note_similar_labels(sample.alphabet)
        _note_written_blanks(sample.alphabet[len(alphabet or ()) :])
    return sample


def stream_words(
    options: Namespace, alphabet: Alphabet | None = None, *, announced: bool = False
) -> Iterator[Sample]:
    """As `read_words`, a few at a time. A second reading has been `announced` already."""
    from learning.data.readers.stream import stream

    def announce(origin: "Origin") -> None:
        note(f"Reading {origin.name} as {_described_format(origin, options)}.")

    return stream(options.words, request_of(options, alphabet), None if announced else announce)


def request_of(options: Namespace, alphabet: Alphabet | None = None) -> Request:
    """How the options say that a file is to be read."""
    return Request(
        options.format,
        case=options.case,
        symbol=options.symbol,
        order=options.order,
        columns=options.columns,
        finished=not options.unfinished if options.finished is None else options.finished,
        missing=options.missing,
        dates=options.dates,
        sheet=options.sheet,
        alphabet=alphabet,
        encoding=options.encoding,
    )


def _is_log(origin: "Origin", options: Namespace) -> bool:
    """A table with XES's standard names is a log though no option says so."""
    is_table = FORMATS[str(origin.format)].tabular or options.case is not None
    return is_table and not options.columns


def _described_format(origin: "Origin", options: Namespace) -> str:
    format = FORMATS[str(origin.format)].description
    if options.columns:
        return f"a table in {format}, with a word in each row"
    is_named = origin.format == "xes" or not _is_log(origin, options)
    return format if is_named else f"an event log in {format}"


def read_saved(options: Namespace, path: str | None = None) -> AnyModel | Clipped:
    """As `read_any`, for a command that needs an automaton over labels."""
    return _over_labels(read_any(options, path))


def _over_labels(saved: AnyModel | Clipped | EmissionHMM[Any]) -> AnyModel | Clipped:
    if isinstance(saved, EmissionHMM):
        raise InvalidSetting(
            f"{saved!r} is no automaton; score, sample, info, summary, decode and draw take it"
        )
    return saved


def read_any(options: Namespace, path: str | None = None) -> AnyModel | Clipped | EmissionHMM[Any]:
    """The model named by the options of `parser.add_model`, or another read in the same way."""
    semiring = NAMED_SEMIRINGS[options.semiring.upper()] if options.semiring else None
    path = options.model if path is None else path
    told = {"symbols": options.symbols, "acceptor": options.acceptor, "goal": options.goal}
    told["output_symbols"] = options.output_symbols
    format: str | None = options.model_format
    model: AnyModel | Clipped = load(path, format, semiring=semiring, **told)
    return model


def read_model(options: Namespace) -> AnyModel:
    """As `read_saved`, with a clipped distribution's automaton in its place."""
    return automaton_of(read_saved(options))


def read_either(options: Namespace, path: str) -> AnyModel:
    """One of two models, where the options for OpenFst or DRN may be meant for the other."""
    told = options.model_format or options.semiring or options.symbols or options.goal
    told = told or options.acceptor is not None
    # A pipe can be read only once.
    if told and os.path.isfile(path):
        if format := recognised_format(path):
            goal = options.goal if format == "drn" else None
            return automaton_of(_over_labels(load(path, goal=goal)))
        options = Namespace(**(vars(options) | {"goal": None}))
    return automaton_of(read_saved(options, path))


def automaton_of(saved: AnyModel | Clipped) -> AnyModel:
    """The model itself, or the one behind a clipped distribution."""
    return saved.model if isinstance(saved, Clipped) else saved


def read_distribution(options: Namespace) -> Distribution:
    """`distribution_of` the model that the options name."""
    return distribution_of(read_saved(options), options)


def distribution_of(model: AnyModel | Clipped, options: Namespace) -> Distribution:
    """The model if it is a distribution, and otherwise the one that it gives."""
    if isinstance(model, Distribution) and not options.process:
        return model
    from automata.algebra.constructions.distribution import distribution
    from automata.algebra.properties import never_stops

    try:
        result = distribution(model, stopping=not (options.process or never_stops(model)))
    except SemiringError as error:
        raise SemiringError(
            f"{options.model}: ",
            error,
            "; score --raw gives the weights themselves, and "
            "--semiring log reads OpenFst's costs as probabilities",
        ) from error
    if not isinstance(model, Distribution):
        note(f"{options.model} is not stochastic, so its weights were made into probabilities.")
    return result


def typed_word(
    arguments: Sequence[str], alphabet: Alphabet, missing: Sequence[str] = ()
) -> tuple[Label, ...]:
    """A word from the command line: each argument is a label, or several written together."""
    own, gaps = matcher(alphabet), MissingValues(missing)

    def match(piece: str) -> Label:
        return MISSING if piece in gaps else own(piece)

    word: list[Label] = []
    for argument in arguments:
        tokens = split_names(argument)
        for pieces in ([argument], tokens, list(argument)):
            if all(piece in gaps or own(piece) in alphabet for piece in pieces):
                break
        else:
            # Where names hold spaces, the fault is most likely in one whole name.
            pieces = [argument] if any(" " in spelling(label) for label in alphabet) else tokens
        word += map(match, pieces)
    for label in word:
        if label is not MISSING and label not in alphabet and UNKNOWN not in alphabet:
            from automata.algebra.queries.suggestions import suggesting

            with suggesting(list(map(spelling, alphabet))):
                raise alphabet.refusal(label)
    return tuple(label if label is MISSING else alphabet[alphabet.symbol(label)] for label in word)


def listed(labels: Sequence[Label]) -> str:
    """The first few labels."""
    return reprlib.repr(list(labels))[1:-1]


def _note_similar_labels(alphabet: Alphabet) -> None:
    """Typed logs often spell one event in two ways; only the user knows whether they are one."""
    seen: dict[str, Label] = {}
    for label in alphabet[:_MOST_COMPARED]:
        key = re.sub(r"[\s.]", "", unicodedata.normalize("NFKC", spelling(label)).casefold())
        if len(key) > 1 and (similar := seen.setdefault(key, label)) != label:
            note(f"The labels {quoted(similar)} and {quoted(label)} look alike, but count as two.")
            return


def _note_written_blanks(labels: Sequence[Label]) -> None:
    for label in sorted(WRITTEN_BLANKS.union("?").intersection(labels)):
        note(f"{label!r} is read as a label; if it marks a gap, pass --missing {label!r}.")
