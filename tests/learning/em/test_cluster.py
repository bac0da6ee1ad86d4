import os
import signal
from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from automata import MISSING, ImpossibleWord, InvalidSample, InvalidSetting, UnknownSymbol
from learning import (
    EM,
    BagOfWords,
    Categorical,
    Channels,
    Gaussian,
    HMMOf,
    Sample,
    distribute,
    distribute_parts,
    read_sample,
    reporting,
)
from tests.support.em import CYCLE, LEFT_TO_RIGHT, Poissons, poisson_counts, weights_of

distributed = pytest.importorskip("distributed")
SAMPLE = Sample(
    CYCLE.sample(2000, seed=0), np.linspace(0, 2, 2000), finished=np.arange(2000) % 9 > 0
)


@pytest.fixture(scope="module")
def client():
    with distribute(["a"], workers=2) as shards:
        yield shards.client


def assert_same(remote, local):
    assert_allclose(remote.history, local.history, rtol=1e-12)
    assert_allclose(weights_of(remote.model), weights_of(local.model), atol=1e-10, rtol=0)


def test_the_cluster_listens_on_loopback_only(client):
    import psutil

    processes = [psutil.Process(pid) for pid in (os.getpid(), *client.run(os.getpid).values())]
    listening = [
        own for each in processes for own in each.net_connections() if own.status == "LISTEN"
    ]
    assert {own.laddr.ip for own in listening} == {"127.0.0.1"}
    assert 8787 not in {own.laddr.port for own in listening}


@pytest.mark.parametrize("family", [None, BagOfWords()])
def test_a_cluster_gives_the_local_result(client, family):
    learner = EM(3, family=family, max_iter=4)
    with distribute(SAMPLE, client) as shards:
        assert_same(learner.fit(shards), learner.fit(SAMPLE))
    with pytest.raises(InvalidSample, match="freed"):
        learner.fit(shards)


def test_shards_may_hold_gaps_and_even_nothing_else(client):
    words = [(*word[:1], MISSING, *word[1:]) for word in list(SAMPLE)[:300]]
    blank = [(MISSING, MISSING)] * 20
    learner = EM(2, restarts=2, max_iter=3)
    with distribute_parts([partial(list, blank), partial(Sample, words)], client) as shards:
        assert_same(learner.fit(shards), learner.fit(blank + words))
    with distribute(blank, client) as shards, pytest.raises(InvalidSample, match="is MISSING"):
        learner.fit(shards)


def test_starts_race_on_the_same_part_of_large_data(client, monkeypatch):
    monkeypatch.setattr("learning.em.sources._PILOT", 3000)
    learner = EM(3, restarts=2, max_iter=2)
    with distribute(SAMPLE, client) as shards:
        assert_same(learner.fit(shards), learner.fit(SAMPLE))


def test_each_shard_stays_on_a_worker_of_its_own(client):
    class Traced(Poissons):
        def expect(self, parameters, data):
            vars(distributed.get_worker()).setdefault("firsts", set()).add(data[0])
            return super().expect(parameters, data)

    with distribute(np.repeat([1, 9], 50), client) as shards:
        EM(2, family=Traced(), restarts=1, max_iter=12, tol=0).fit(shards)
    firsts = client.run(lambda dask_worker: sorted(dask_worker.firsts))
    assert sorted(firsts.values()) == [[1], [9]]


def test_workers_read_their_own_files(client, tmp_path):
    parts = [[["a", "b"], ["b"] * size, [f"x{size}"]] for size in range(1, 12)]
    for index, words in enumerate(parts):
        (tmp_path / f"{index}.txt").write_text("\n".join(map(" ".join, words)))
    loaders = [partial(read_sample, tmp_path / f"{index}.txt") for index in range(11)]
    learner = EM(2, restarts=1, max_iter=2)
    with distribute_parts([*loaders, list], client) as shards:
        assert_same(learner.fit(shards), learner.fit(word for words in parts for word in words))


def test_a_family_of_your_own(client):
    learner, counts = EM(2, family=Poissons(), max_iter=3), poisson_counts(500)
    with distribute(counts, client) as shards:
        assert_allclose(learner.fit(shards).model, learner.fit(counts).model, rtol=1e-10)


def test_refusals_reach_the_caller(client):
    words = [[0, 1]] * 9
    with (
        distribute([*words, [1]], client) as shards,
        pytest.raises(ImpossibleWord, match="index 9"),
    ):
        EM(init=LEFT_TO_RIGHT).fit(shards)
    with distribute([*words, [7]], client) as shards, pytest.raises(UnknownSymbol, match="shard 1"):
        EM(init=LEFT_TO_RIGHT).fit(shards)
    with distribute([], client) as shards, pytest.raises(InvalidSample, match="nothing to learn"):
        EM(2).fit(shards)
    with pytest.raises(InvalidSetting, match="Client"), distribute(words, "somewhere"):
        pass


def test_a_worker_can_be_killed_in_mid_fit(client):
    def kill(stage, done, total):
        if done == 2:
            holder = next(worker for worker, keys in client.has_what().items() if keys)
            killed.append(client.run(os.getpid)[holder])
            os.kill(killed[0], signal.SIGKILL)

    learner, killed = EM(3, restarts=1, max_iter=6, tol=0), []
    with distribute(SAMPLE, client) as shards, reporting(kill):
        remote = learner.fit(shards)
    assert killed
    assert_same(remote, learner.fit(SAMPLE))


def test_shards_of_rows_agree_on_their_columns_and_labels(client):
    random = np.random.default_rng(0)
    kinds = [random.choice(["a", "b", None], 30) for _ in range(6)]
    kinds[-1][0] = "rare"
    frames = [pd.DataFrame({"kind": own, "x": random.normal(size=30)}) for own in kinds]
    learner = EM(2, family=HMMOf(Channels(Categorical(), Gaussian())), restarts=1, max_iter=4)
    with distribute(frames, client) as shards:
        remote, local = learner.fit(shards), learner.fit(frames)
    assert_allclose(remote.history, local.history, rtol=1e-12)
    assert remote.model.columns == ("kind", "x")
    assert remote.model.emissions[0].labels == ("a", "b", "rare")
