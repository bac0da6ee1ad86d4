"""`automata score` and `automata predict`."""

import math
from argparse import Namespace
from collections.abc import Iterator, Sequence

import numpy as np

from automata.alphabet import END, MISSING, UNKNOWN, Alphabet, Label
from automata.arrays import Flags, Floats, Indices, Weights, offsets_of
from automata.errors import InvalidSetting
from automata.models.controlled import Controlled
from automata.models.distribution import Distribution
from automata.models.emissions.hmm import EmissionHMM
from automata.models.ma import AnyModel
from learning.cli.console import counted, note, say
from learning.cli.inputs import (
    automaton_of,
    distribution_of,
    listed,
    read_any,
    read_distribution,
    read_words,
    typed_word,
)
from learning.cli.output import as_json, cell, weight_column, write_array, write_table
from learning.data.sample import Sample

_CHUNK_CELLS = 1 << 21  # next-symbol probabilities held at one time

Prediction = tuple[Label, list[tuple[Label, float]]]


def score(options: Namespace) -> None:
    """Write a row for each word."""
    if isinstance(saved := read_any(options), EmissionHMM):
        from learning.cli.rows import score_rows

        score_rows(saved, options)
        return
    if options.raw:
        _weigh(automaton_of(saved), options)
        return
    model = saved if isinstance(saved, Controlled) else distribution_of(saved, options)
    sample = read_words(options, model.alphabet)
    logs = model.log_prob(sample, unknown="zero") + 0.0
    steps = sample.encoded.seen_lengths + (sample.finished & model.stops)
    columns: dict[str, Sequence[object] | Weights] = {
        "id": ids_of(sample),
        "log_prob": logs,
        "mean_surprisal": 0.0 - logs / np.maximum(steps, 1),
    }
    if isinstance(model, Controlled):
        if options.events or options.process:
            raise InvalidSetting("--events and --process do not apply to a transducer or a PSR")
    elif options.events or sample.ids is not None:
        columns |= _most_surprising(model, sample)
    write_table(columns, json=options.json, header=options.header)
    possible = logs > -math.inf
    if n_steps := steps[possible] @ sample.weights[possible]:
        total = logs[possible] @ sample.weights[possible]
        scored = counted(int(possible.sum()), "word")
        note(
            f"Log-likelihood of {scored}: {total:,.2f}; mean surprisal {abs(total) / n_steps:.4g}."
        )
    unknown = report_unknown(sample, model.alphabet, "probability zero")
    if impossible := int((~possible & ~unknown).sum()):
        say(f"{counted(impossible, 'word')} of known labels had probability zero.")


def predict(options: Namespace) -> None:
    """Write the likeliest next labels after each prefix."""
    model = read_distribution(options)
    rows: Iterator[Prediction]
    if options.words is None:
        word = typed_word(options.prefix or (), model.alphabet, options.missing)
        rows = enumerate(_best(model, model.next_symbols([word]), options.top), 1)
    else:
        rows = _predictions(model, read_words(options, model.alphabet), options.top)
    if options.json:
        write_array(
            as_json({"id": name, "next": [_outcome(*pair) for pair in best]}) for name, best in rows
        )
        return
    cells = {label: cell(label) for label in model.outcomes}
    for name, best in rows:
        print("\t".join([cell(name), *[f"{cells[label]}\t{share:.6g}" for label, share in best]]))


def _weigh(model: AnyModel, options: Namespace) -> None:
    sample = read_words(options, model.alphabet)
    weights = weight_column(model.weights(sample, unknown="zero"), json=options.json)
    columns = {"id": ids_of(sample), "weight": weights}
    write_table(columns, json=options.json, header=options.header)
    report_unknown(sample, model.alphabet, "the semiring's zero")


def ids_of(sample: Sample) -> Sequence[Label] | Weights:
    """The case ids, or else the words' numbers from 1."""
    return np.arange(1, len(sample) + 1) if sample.ids is None else sample.ids


def _most_surprising(model: Distribution, sample: Sample) -> dict[str, Sequence[object] | Weights]:
    """Each word's first event of greatest surprisal; a word without events has position 0."""
    each = model.surprisal(sample, unknown="zero")
    sizes = np.fromiter(map(len, each), np.int64)
    starts, flat = offsets_of(sizes)[:-1], np.concatenate([*each, [0.0]])
    peaks = np.where(sizes > 0, np.maximum.reduceat(flat, starts), 0.0)
    hits = np.flatnonzero(flat == np.append(np.repeat(peaks, sizes), 0.0))
    places = hits[np.searchsorted(hits, starts)] - starts
    n_labels, words = len(sample.alphabet), sample.encoded
    symbols = words.following(n_labels)[words.start_positions + places * (sizes > 0)]
    labels = np.fromiter([*sample.alphabet, END, "", MISSING], object)  # GAP is -1
    return {
        "position": (places + 1) * (sizes > 0),
        "event": labels[np.where(sizes > 0, symbols, n_labels + 1)],
        "event_surprisal": peaks,
        **_expected(model, sample, places * (sizes > 0), sizes > 0),
    }


def _expected(
    model: Distribution, sample: Sample, places: Indices, wanted: Flags
) -> dict[str, Sequence[object] | Weights]:
    """The likeliest outcome after the first `places` symbols of each word, and its probability."""
    words = sample.encoded
    prefixes = Sample.from_encoded(sample.alphabet, words.cut(words.offsets[:-1], places))
    symbols, shares = np.empty(len(sample), np.int64), np.empty(len(sample))
    for part, rows in _next_symbols(model, prefixes):
        symbols[part], shares[part] = rows.argmax(axis=1), rows.max(axis=1)
    labels = np.fromiter([*model.outcomes, ""], object)
    return {
        "expected": labels[np.where(wanted, symbols, -1)],
        "expected_probability": shares * wanted,
    }


def _next_symbols(model: Distribution, prefixes: Sample) -> Iterator[tuple[slice, Floats]]:
    step = max(_CHUNK_CELLS // (len(model.alphabet) + 1), 1)
    for first in range(0, len(prefixes), step):
        part = slice(first, first + step)
        yield part, model.next_symbols(prefixes[part], unknown="zero")


def report_unknown(sample: Sample, alphabet: Alphabet, outcome: str) -> Flags:
    """Say how many words hold a label that the model lacks, and flag those that it cannot read."""
    flags = np.zeros(len(sample), np.bool_)
    if unknown := sample.alphabet[len(alphabet) :]:
        places = np.flatnonzero(sample.encoded.symbols >= len(alphabet))
        flags[sample.encoded.word_of(places)] = True
        what = f"{int(flags.sum()):,} of {counted(len(sample), 'word')} had an unknown label"
        if UNKNOWN in alphabet:
            note(f"{what} ({listed(unknown)}), read as UNKNOWN.")
            return np.zeros(len(sample), np.bool_)
        say(f"{what} ({listed(unknown)}), and got {outcome}.")
        if 2 * flags.sum() > len(sample):
            say(f"The model's labels are {listed(alphabet)}; if the file is misread, set --format.")
    return flags


def report_impossible(sample: Sample, alphabet: Alphabet, possible: Flags, outcome: str) -> None:
    """Say how many prefixes got `outcome`, for an unknown label or else for probability zero."""
    unknown = report_unknown(sample, alphabet, outcome)
    if impossible := int((~possible & ~unknown).sum()):
        say(f"{counted(impossible, 'word')} had probability zero, and got {outcome}.")


def _predictions(model: Distribution, sample: Sample, top: int) -> Iterator[Prediction]:
    possible = np.zeros(len(sample), np.bool_)
    ids = ids_of(sample)
    for part, rows in _next_symbols(model, sample):
        possible[part] = rows.any(axis=1)
        yield from zip(ids[part], _best(model, rows, top), strict=True)
    report_impossible(sample, model.alphabet, possible, "no prediction")


def _best(model: Distribution, rows: Floats, top: int) -> Iterator[list[tuple[Label, float]]]:
    ranks = np.argsort(-rows, axis=1, kind="stable")[:, :top]
    shares, outcomes = np.take_along_axis(rows, ranks, axis=1), model.outcomes
    for symbols, values in zip(ranks.tolist(), shares.tolist(), strict=True):
        yield [(outcomes[at], value) for at, value in zip(symbols, values, strict=True) if value]


def _outcome(label: Label, probability: float) -> dict[str, object]:
    return {"label": None if label is END else label, "probability": probability}
