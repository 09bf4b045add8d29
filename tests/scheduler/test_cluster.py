"""RuleVault's own miners on a Dask cluster."""

import contextlib
import os
import random
import signal
import socket
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import oracle
import pyarrow.parquet as pq
import pytest
from distributed import Client
from distributed.security import Security

import rulevault
from rulevault.scheduler.pools import placement
from rulevault.scheduler.pools.connection import Connection

pytestmark = pytest.mark.xdist_group("cluster")
OPTIONS = {"min_confidence": 0.7, "memory": "256KB"}


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    header, rows = oracle.random_table(random.Random(5), 3000, [12, 10, 4, 3, 3], 4, missing=0.02)
    path = oracle.write_table(tmp_path_factory.mktemp("data") / "t.csv", header, rows)
    return path, oracle.class_rules(header, rows, 0.7)


def stores_on(client):
    folders = client.run(lambda dask_worker: dask_worker.local_directory).values()
    assert len(set(folders)) == 2
    return [store for folder in folders for store in Path(folder).glob("rulevault-*")]


@pytest.mark.parametrize("algorithm", ["confidence", "apriori", "families"])
def test_same_rules_and_no_files_left(client, table, algorithm):
    during = []
    options = OPTIONS | {"progress": lambda *_: during.append(len(stores_on(client)))}
    with rulevault.mine(table[0], cluster=client, algorithm=algorithm, **options) as result:
        assert oracle.as_dict(result) == table[1]
        network = result.stats["network"]
    shares = network["workers"].values()
    assert len(shares) == 2 and all(share["tasks"] and share["bytes_sent"] for share in shares)
    assert network["bytes_received"] == sum(share["bytes_received"] for share in shares)
    assert max(during) == 2 and not stores_on(client)


def test_tasks_that_outgrow_their_quota_run_again(client, table, monkeypatch):
    monkeypatch.setattr("rulevault.mining.checkpoint.Checkpoint.quota", lambda *_: 500)
    with rulevault.mine(table[0], cluster=client, algorithm="confidence", **OPTIONS) as result:
        assert oracle.as_dict(result) == table[1]


def test_a_worker_is_sent_a_t_bucket_only_once(client, table, monkeypatch):
    sent, exchange = [], Connection.exchange

    def watch(connection, worker, request):
        extents = [*request.arriving, *(e for fetch in request.fetches for e in fetch.extents)]
        sent.extend((worker.address, e) for e in extents if e.bucket.kind == "tuples")
        return exchange(connection, worker, request)

    monkeypatch.setattr(Connection, "exchange", watch)
    rulevault.mine(table[0], cluster=client, **OPTIONS).close()
    assert len(sent) == len(set(sent)) > 2


@pytest.mark.parametrize("fetch", [True, False])
def test_workers_fetch_from_each_other_or_else_by_the_driver(client, table, monkeypatch, fetch):
    def network():
        with rulevault.mine(table[0], cluster=client, fetch=fetch, **OPTIONS) as result:
            assert oracle.as_dict(result) == table[1]
            return result.stored.stats["network"]

    fetching, real = network(), placement.PeerFetch
    monkeypatch.setattr(placement, "PeerFetch", lambda at, _, some, __: real(at, "gone", some, 0.2))
    refused = network()
    assert fetching["bytes_borrowed"] > 0 == refused["bytes_borrowed"]
    assert fetching["bytes_sent"] < refused["bytes_sent"]


@pytest.fixture
def in_sections(monkeypatch):
    monkeypatch.setattr("rulevault.ingest.sections.SMALLEST_BYTES", 8000)


def exported(folder):
    rules = pq.read_table(folder).to_pylist()
    found = {
        (frozenset(r["antecedent"]), r["consequent"]): (r["count"], r["antecedent_count"])
        for r in rules
    }
    assert len(found) == len(rules)
    return found


@pytest.mark.parametrize("options", [{}, {"algorithm": "families"}, {"any_consequent": True}])
def test_no_page_passes_the_driver_from_a_file_to_parts(
    client, table, in_sections, tmp_path, options
):
    options, folder = OPTIONS | options, f"{tmp_path}/rules.parquet/"
    with rulevault.mine(table[0], **options) as local:
        expected, best = oracle.as_dict(local), local.top(20)
    with rulevault.mine(table[0], cluster=client, fetch=False, **options) as result:
        result.write(folder)
        assert result.top(20) == best
        for file in result.stored.store.path, result.stored.store.path / "scratch":
            assert (file / "data.mdb").stat().st_size < 20_000  # as when it was empty
    assert exported(folder) == expected and len(os.listdir(folder)) > 1
    assert not stores_on(client)


def test_workers_that_cannot_reach_the_files_leave_them_to_the_driver(
    client, table, in_sections, tmp_path, monkeypatch
):
    """A path under /proc/self is another file in each process."""
    monkeypatch.chdir(table[0].parent)
    monkeypatch.setattr("rulevault.export.parts.whole_folder", _own_folder)
    with rulevault.mine("/proc/self/cwd/t.csv", cluster=client, fetch=False, **OPTIONS) as result:
        assert "the driver read all of it" in " ".join(result.reading["notes"])
        monkeypatch.chdir(tmp_path)
        result.write("rules.parquet/")
    assert exported(tmp_path / "own") == table[1] and len(os.listdir(tmp_path / "own")) == 1


@contextlib.contextmanager
def _own_folder(_):
    os.mkdir("own")
    yield Path("/proc/self/cwd/own")


@pytest.mark.parametrize(
    ("algorithm", "moment"),
    [
        ("confidence", "storing rows"),
        ("confidence", "Length 2: generating"),
        ("families", None),
        ("apriori", "Length 3"),
    ],
)
def test_buckets_that_go_with_a_worker_are_made_again(
    client, table, in_sections, tmp_path, monkeypatch, algorithm, moment
):
    """With no moment, the worker is lost once the search has ended."""
    monkeypatch.setattr(placement, "_FETCH_SECONDS", 0.5)
    client.wait_for_workers(2)
    victims = list(client.run(os.getpid).values())[:1]

    def kill(stage, *_):
        if stage == moment and victims:
            os.kill(victims.pop(), signal.SIGKILL)

    options = OPTIONS | {"algorithm": algorithm, "progress": kill, "fetch": False}
    with rulevault.mine(table[0], cluster=client, **options) as result:
        kill(None)
        assert oracle.as_dict(result) == table[1]
        result.write(f"{tmp_path}/rules.parquet/")
        assert not victims and result.stats["network"]["repeated_tasks"]
    assert exported(tmp_path / "rules.parquet") == table[1]
    client.wait_for_workers(2)


def test_threads_share_a_result_that_the_workers_keep(client, table):
    with rulevault.mine(table[0], cluster=client, fetch=False, **OPTIONS) as result:
        with ThreadPoolExecutor(4) as threads:
            found = list(threads.map(result.top, [7] * 4))
        assert found == [result.top(7)] * 4


def test_a_result_whose_cluster_has_gone_says_so(start, table, tmp_path, monkeypatch):
    monkeypatch.setattr("rulevault.scheduler.pools.connection._CONNECT_SECONDS", 0.5)
    with start(tmp_path, 1) as cluster:
        result = rulevault.mine(table[0], cluster=cluster, fetch=False, max_length=1)
    with result, pytest.raises(rulevault.RuleVaultError, match="scheduler has stopped"):
        result.top(3)


def test_two_jobs_share_a_cluster_one_from_the_command_line(client, table, cli):
    def mine():
        with rulevault.mine(table[0], cluster=client, **OPTIONS) as result:
            return oracle.as_dict(result)

    with ThreadPoolExecutor() as threads:
        ours = threads.submit(mine)
        done = cli("mine", table[0], "--min-confidence", 0.7, "--cluster", client.scheduler.address)
        assert ours.result() == table[1] == mine()
    assert f"Found {len(table[1]):,} rules" in done.stdout and "received" in done.stdout


def test_a_worker_killed_in_a_run_that_keeps_a_store(client, table, tmp_path, monkeypatch):
    monkeypatch.setattr(placement, "_FETCH_SECONDS", 0.5)
    victims = list(client.run(os.getpid).values())[:1]

    def kill(stage, done, total):
        if stage == "Length 3: generating" and victims:
            os.kill(victims.pop(), signal.SIGKILL)

    rulevault.mine(table[0], cluster=client, progress=kill, store=tmp_path, **OPTIONS).close()
    with rulevault.open(tmp_path) as result:
        assert oracle.as_dict(result) == table[1]
    assert not victims
    client.wait_for_workers(2)


def test_workers_with_another_version_or_none(client, table, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("rulevault.scheduler.pools.connection.__version__", "9.9")
        with pytest.raises(rulevault.RuleVaultError, match=r"install RuleVault 9\.9 on every"):
            rulevault.mine(table[0], cluster=client)

    def hide(hidden):
        import sys

        sys.kept = sys.modules.get("rulevault") or getattr(sys, "kept", None)
        sys.modules["rulevault"] = None if hidden else sys.kept

    client.run(exec, "import rulevault")
    client.run(hide, True)
    try:
        with pytest.raises(rulevault.RuleVaultError, match="has no RuleVault"):
            rulevault.mine(table[0], cluster=client)
    finally:
        client.run(hide, False)


def test_an_unreachable_cluster(table, monkeypatch):
    monkeypatch.setattr("rulevault.scheduler.pools.connection._CONNECT_SECONDS", 0.3)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        with pytest.raises(rulevault.RuleVaultError, match="Cannot reach"):
            rulevault.mine(table[0], cluster=f"tcp://127.0.0.1:{unused.getsockname()[1]}")


def test_tls(start, table, tmp_path):
    with (
        start(tmp_path, 1, security=Security.temporary()) as cluster,
        Client(cluster) as client,
        rulevault.mine(table[0], cluster=client, **OPTIONS) as result,
    ):
        assert oracle.as_dict(result) == table[1]
        assert all(name.startswith("tls://") for name in result.stats["network"]["workers"])


def test_discover_finds_the_same_on_a_cluster(client):
    rng = np.random.default_rng(0)
    cells = rng.integers(0, 9, (6000, 50))
    cells[:, -1] = (cells[:, 0] < 2) & (cells[:, 1] > 6) | (rng.random(6000) < 0.05)
    shared = rulevault.discover(cells, cluster=client)
    assert list(shared) == list(rulevault.discover(cells)) != []
    assert shared.stats["network"]["tasks"] > 1
