"""Checkpoints of every format version resume. Those of version 1 were written by release 0.2.0."""

import json
import shutil

import pytest

from learning.em.online.checkpoints import _VERSION
from tests.support.saved_runs import FILES, SEEN, part, predictions, runs

KEPT = [(version, name) for version in range(1, _VERSION + 1) for name in runs(version)]


@pytest.mark.parametrize(("version", "name"), KEPT)
def test_a_checkpoint_predicts_what_it_did_and_goes_on(version, name, tmp_path):
    folder, (learner, words, endless) = FILES / f"version-{version}", runs(version)[name]
    assert folder.exists(), "a new version needs its files: python -m tests.support.saved_runs"
    path = shutil.copy(folder / f"{name}.json", tmp_path / "run.json")
    assert json.loads(path.read_text())["version"] == version
    run, expected = learner.resume(path), json.loads((folder / "predictions.json").read_text())
    assert predictions(run, words, endless) == pytest.approx(expected[name], rel=1e-9)
    if endless:
        run.update(part(words, SEEN, len(words)))
    # A fit checks that its first words are those of the checkpoint.
    fit = run.result() if endless else learner.fit(words, checkpoint=path)
    assert fit.settings["seen"] == len(words)


def test_every_optional_part_of_the_newest_version_is_kept():
    folder = FILES / f"version-{_VERSION}"
    documents = [json.loads((folder / f"{name}.json").read_text()) for name in runs(_VERSION)]
    keys = set().union(*documents)
    assert keys == {key for document in documents for key, value in document.items() if value}
