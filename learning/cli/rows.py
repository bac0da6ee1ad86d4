"""The commands for an `EmissionHMM`, whose words come from a table, long or wide."""

import csv
import sys
from argparse import Namespace
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, cast

import numpy as np

from automata.alphabet import Label
from automata.errors import InvalidSetting
from automata.formats.pictures.dot import shown
from automata.formats.pictures.emissions import described
from automata.models.emissions.base import Channels, Emission, encoded, placed
from automata.models.emissions.discrete import Categorical, Poisson
from automata.models.emissions.gaussian import Gaussian
from automata.models.emissions.hmm import EmissionHMM
from learning.cli.console import counted, note, say
from learning.cli.inputs import request_of
from learning.cli.learners import as_mixture
from learning.cli.output import as_json, cell, write_array, write_json, write_table, written
from learning.data.readers.values import LoadedRows, read_values, read_wide_values
from learning.em.batch import EM
from learning.em.families.rows.hmms import HMMOf, unlearnt
from learning.em.online.learner import OnlineEM
from learning.fit import Fit


def learn_rows(learner: EM[Any] | OnlineEM[Any], options: Namespace) -> Fit[EmissionHMM[Any]]:
    """Fit `learner`, with the family that the columns or its starting model call for."""
    if options.family or options.min_count:
        raise InvalidSetting("--family and --min-count do not apply to columns of values")
    if options.channels and not (options.symbol or options.reals or options.counts):
        raise InvalidSetting("--channels needs the columns of labels, as --symbol")
    start = learner.init if isinstance(learner.init, EmissionHMM) else None
    loaded, parts = read_rows(options, start)
    family = HMMOf(parts[0] if len(parts) == 1 else Channels(*parts))
    data = family.prepare(loaded.words)
    if start is None:
        learner = replace(learner, family=family)
    if options.clusters:
        learner = cast(EM[Any] | OnlineEM[Any], as_mixture(learner, options))
    if options.checkpoint is None:
        return learner.fit(data)
    from learning.cli.streaming import learn_online

    return cast(Fit[EmissionHMM[Any]], learn_online(cast(OnlineEM[Any], learner), options, data))


def score_rows(model: EmissionHMM[Any], options: Namespace) -> None:
    """Write each case's log-density, and its most surprising step."""
    _refuse(options, "raw", "process")
    loaded, _ = read_rows(options, model)
    data = encoded(loaded.words, model.emissions.parts, "zero")
    logs, surprisals = model.log_prob(data), model.surprisal(data)
    seen = np.append(0, np.cumsum(~np.isnan(data.values).all(axis=1)))
    steps = seen[data.offsets[1:]] - seen[data.offsets[:-1]]
    columns: dict[str, Any] = {
        "id": np.arange(1, len(data) + 1) if loaded.ids is None else loaded.ids,
        "log_prob": logs,
        "mean_surprisal": 0.0 - logs / np.maximum(steps, 1),
        "position": np.array([own.argmax() + 1 if len(own) else 0 for own in surprisals]),
        "event_surprisal": np.array([own.max() if len(own) else 0.0 for own in surprisals]),
    }
    write_table(columns, json=options.json, header=options.header)
    possible = logs > -np.inf
    note(f"Log-likelihood of {counted(int(possible.sum()), 'case')}: {logs[possible].sum():,.2f}.")
    if impossible := int((~possible).sum()):
        say(f"{counted(impossible, 'case')} had an unknown label, or else probability zero.")


def sample_rows(model: EmissionHMM[Any], options: Namespace) -> None:
    """Write random words as CSV, with a row an event."""
    _refuse(options, "prefix", "format", "process")
    words = model.sample(options.count, seed=options.seed, length=options.length)
    names = _names(model)
    header = [name + "_" * (name in names) for name in ("case", "step")] + names
    counts = [
        isinstance(part, Poisson)
        for part, span in placed(model.emissions.parts)
        for _ in names[span]
    ]
    rows = (
        [case, step, *(int(own) if whole else own for own, whole in zip(row, counts, strict=True))]
        for case, word in enumerate(words, 1)
        for step, row in enumerate(word.tolist(), 1)
    )
    if options.json:
        write_array(as_json(dict(zip(header, row, strict=True))) for row in rows)
        return
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(header)
    writer.writerows(map(written, row) for row in rows)


def describe_rows(model: EmissionHMM[Any], options: Namespace) -> None:
    """Write what the model is, and what each state emits."""
    facts = {
        "class": type(model).__name__,
        "emissions": repr(model.emissions),
        "n_states": model.n_states,
        "clusters": model.clusters,
        "columns": _names(model),
        "parameters": model.n_free(),
    }
    if options.json:
        channels = [
            {"kind": repr(part), "columns": _names(model)[span], "labels": part.labels}
            | {name: table.tolist() for name, table in part.tables().items()}
            for part, span in placed(model.emissions.parts)
        ]
        chain = {"initial": model.initial.tolist(), "transition": model.transition.tolist()}
        write_json(facts | {"states": model.states, **chain, "channels": channels})
        return
    for name, value in (facts | {"columns": ", ".join(_names(model))}).items():
        if value is not None:
            print(f"{name.removeprefix('n_') + ':':<17}{cell(value)}")
    for state, own in enumerate(model.states):
        print(f"{f'state {shown(own)}:':<16} {'; '.join(described(model, state, shown))}")


def read_rows(
    options: Namespace, model: EmissionHMM[Any] | None
) -> tuple[LoadedRows, list[Emission]]:
    """The table's values, in the columns that `model` or else the options name."""
    _refuse(options, "finished")
    groups: list[tuple[Emission, Sequence[Label]]]
    if model is None:
        kinds = Categorical(), Poisson(), Gaussian(options.covariance or "diagonal")
        groups = list(zip(kinds, (options.symbol, options.counts, options.reals), strict=True))
    else:
        _refuse(options, "symbol", "counts", "reals", "covariance")
        parts = unlearnt(model.emissions).parts
        groups = [(part, _names(model)[span]) for part, span in placed(parts)]
    groups = [(part, names) for part, names in groups if names]
    given = [name for _, names in groups for name in names]
    if not options.columns:
        if None in given:
            raise InvalidSetting(
                "--reals and --counts need the name of a column; if a row is a word, give --columns"
            )
        if model is not None and model.columns is None and given == ["x1"]:
            note("The model names no column, so x1 is read; if a row is a word, give --columns.")
        loaded, found = read_values(options.words, request_of(options), groups)
    elif model is None and given != [None]:
        raise InvalidSetting(
            "with --columns, give one of --reals and --counts, and no name after it; "
            "several channels need a table with a row for each step"
        )
    elif len(given) > 1:
        raise InvalidSetting(f"--columns gives one value a step, and this model reads {len(given)}")
    else:
        found = [groups[0][0]]
        loaded = read_wide_values(options.words, request_of(options), *found)
    words = loaded.words
    if model is not None:  # a name may be spelt in another case
        loaded = loaded._replace(words=words._replace(names=model.columns))
    sizes = f"{counted(len(words.weights), 'case')}, {counted(len(words.cells), 'event')}"
    layout = "with a word in each row" if options.columns else "of events"
    note(f"Read {loaded.origin.name} as a table {layout}: {sizes}.")
    blank = np.equal(words.cells, np.array(None)) if words.cells.dtype == object else False
    if gaps := int(np.count_nonzero(blank | (words.cells != words.cells))):
        values = counted(words.cells.size, "value")
        note(f"{gaps:,} of the {values} {'is a gap' if gaps == 1 else 'are gaps'}.")
    return loaded, found


def _names(model: EmissionHMM[Any]) -> list[str]:
    """The columns of a model that has no names for them are x1, x2, ..."""
    return list(model.columns or (f"x{column + 1}" for column in range(model.n_columns)))


def _refuse(options: Namespace, *names: str) -> None:
    for name in (name for name in names if getattr(options, name, None)):
        raise InvalidSetting(f"--{name} does not apply to this model of a table's values")
