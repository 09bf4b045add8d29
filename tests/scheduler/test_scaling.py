"""Clusters that start with no workers, or grow during a job."""

import os
import random
import time
from types import SimpleNamespace

import oracle
import pytest
from distributed import Client

import rulevault
from rulevault.scheduler import Workers
from rulevault.scheduler.pools.scaling import Scaling
from rulevault.storage import PageStore

pytestmark = [pytest.mark.xdist_group("cluster"), pytest.mark.usefixtures("by_value")]
MB = 1 << 20


def meet(buffers, number, folder):
    """Ends only when two tasks run at once."""
    (folder / str(number)).touch()
    deadline = time.monotonic() + 90
    while len(list(folder.iterdir())) < 2 and time.monotonic() < deadline:
        time.sleep(0.05)
    return os.getpid()


def meeting(workers, tmp_path):
    (tmp_path / "met").mkdir()
    return set(workers.map(meet, range(2), tmp_path / "met"))


def test_an_adaptive_cluster_starts_from_nothing_and_shrinks_afterwards(start, tmp_path):
    header, rows = oracle.random_table(random.Random(5), 500, [6, 5, 4, 3], 3)
    path = oracle.write_table(tmp_path / "t.csv", header, rows)
    with start(tmp_path / "dask", 0) as cluster, PageStore.create(tmp_path / "s") as store:
        cluster.adapt(minimum=0, maximum=2, interval="100ms")
        with Workers(store, cluster=cluster.scheduler_address, memory="1MB") as workers:
            assert len(meeting(workers, tmp_path)) == 2
            with (
                Client(cluster) as client,
                rulevault.mine(path, min_confidence=0.7, cluster=client) as result,
            ):
                assert oracle.as_dict(result) == oracle.class_rules(header, rows, 0.7)
        deadline = time.monotonic() + 60
        while cluster.scheduler.workers and time.monotonic() < deadline:
            time.sleep(0.1)
        assert not cluster.scheduler.workers and not cluster.scheduler.tasks


def test_a_worker_that_joins_is_used_at_once_within_the_budget(start, tmp_path, monkeypatch):
    monkeypatch.setattr("rulevault.scheduler.pools.cluster._WORKER_SECONDS", 0.3)
    with start(tmp_path / "dask", 0) as cluster, PageStore.create(tmp_path / "s") as store:
        with pytest.raises(rulevault.RuleVaultError, match="no worker"):
            Workers(store, cluster=cluster)  # nothing will start one
        cluster.scale(1)
        cluster.wait_for_workers(1)
        with Workers(store, cluster=cluster.scheduler_address, memory="512MB") as workers:
            assert workers.budget.workers == 1
            cluster.scale(2)
            assert len(meeting(workers, tmp_path)) == workers.budget.workers == 2
            assert sum(workers.buffer_stats()[:2]) <= 512 * MB


@pytest.mark.parametrize(
    ("present", "maximum", "most", "memory", "expected"),
    [
        (2, None, None, MB, (2, 2)),
        (2, None, None, 512 * MB, (2, 4)),
        (2, None, None, 16384 * MB, (2, 8)),
        (8, None, None, 512 * MB, (8, 8)),
        (8, None, 3, 512 * MB, (3, 3)),
        (1, None, 3, MB, (1, 3)),
        (0, None, None, MB, (4, 4)),
        (0, None, None, 16 << 10, (1, 1)),
        (0, 2, None, 512 * MB, (2, 2)),
        (1, 100, None, 16384 * MB, (100, 100)),
        (0, 100, 10, 512 * MB, (10, 10)),
        (0, float("inf"), None, 16384 * MB, (16, 16)),
        (20, float("inf"), None, 16384 * MB, (80, 80)),
    ],
)
def test_the_shares_of_the_budget(present, maximum, most, memory, expected):
    adaptive = maximum and SimpleNamespace(maximum=maximum, periodic_callback=True)
    scaling = Scaling(SimpleNamespace(_adaptive=adaptive), None)
    assert scaling.plan(present, most, memory) == expected
