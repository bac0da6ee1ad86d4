"""`automata summary` and `automata decode`."""

from argparse import Namespace
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, cast

import numpy as np

from automata.alphabet import Alphabet
from automata.errors import InvalidModel, InvalidSetting
from automata.models.clipped import Clipped
from automata.models.emissions.hmm import EmissionHMM
from automata.models.ma import AnyModel
from learning.cli.inputs import read_any, read_words
from learning.cli.output import write_json, write_table
from learning.cli.scoring import ids_of
from learning.data.segments import Decoder, emitting_paths, runs
from learning.summary.report import summarise, untabled


def summary(options: Namespace) -> None:
    """Write a model's tables."""
    model: Any = read_any(options)
    layout = {"digits": options.digits, "max_states": options.max_states}
    if options.words is None and options.bootstrap:
        raise InvalidSetting("--bootstrap needs the file of words that the model was fitted to")
    if options.words is None or untabled(model, options.max_states):
        found = summarise(model, **layout)
    else:
        from learning.em.batch import EM

        words, _ = _words_for(model, options)
        learner = EM(init=model) if options.bootstrap else EM(init=model, max_iter=0)
        fit = learner.fit(words)
        found = fit.summary(
            words, bootstrap=options.bootstrap, level=options.level, seed=options.seed, **layout
        )
        if not options.bootstrap:  # no pass was run, so the fit is not EM's
            facts = {key: own for key, own in found.facts.items() if key not in ("learner", "fit")}
            found = replace(found, facts=facts)
    if options.json:
        parameters = [own._asdict() for own in found.parameters()]
        write_json({"facts": found.facts, "notes": found.notes, "parameters": parameters})
    else:
        print(found if options.to == "text" else getattr(found, f"to_{options.to}")().rstrip("\n"))


def decode(options: Namespace) -> None:
    """Write a row for each run of one state, or for each word's cluster."""
    model: Any = read_any(options)
    words, ids = _words_for(model, options)
    if options.memberships:
        _write_clusters(model, words, ids, options)
        return
    paths = emitting_paths(model, words)
    rows = [
        (name, *segment)
        for name, path in zip(ids, paths, strict=True)
        for segment in runs(path, model.states)
    ]
    owners, starts, ends, states = ([row[at] for row in rows] for at in range(4))
    columns = {"id": owners, "start": np.array(starts), "end": np.array(ends), "state": states}
    write_table(cast(Any, columns), json=options.json, header=options.header)


def _write_clusters(
    model: Decoder, words: Iterable[object], ids: Iterable[object], options: Namespace
) -> None:
    from learning.em.families.mixtures import memberships

    try:
        shares = memberships(model, words)
    except InvalidModel as error:
        raise InvalidModel(f"{options.model} is no mixture; learn one with --clusters") from error
    columns = {"id": list(ids), "cluster": shares.argmax(axis=1), "probability": shares.max(axis=1)}
    write_table(cast(Any, columns), json=options.json, header=options.header)


def _words_for(
    model: AnyModel | Clipped | EmissionHMM[Any], options: Namespace
) -> tuple[Iterable[object], Iterable[object]]:
    """The words, as `model` takes them, and their ids."""
    if not isinstance(model, EmissionHMM):
        sample = read_words(options, model.alphabet)
        return sample, ids_of(sample)
    from learning.cli.rows import read_rows
    from learning.em.families.rows.schema import read_words as prepared
    from learning.em.families.rows.schema import schema_of

    loaded, parts = read_rows(options, model)[0], model.emissions.parts
    schema = Alphabet(schema_of(parts, model.columns))
    words = prepared(loaded.words, parts, schema, grows=False, sort=True)
    return words, range(1, len(words) + 1) if loaded.ids is None else loaded.ids
