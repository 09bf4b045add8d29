"""A failure at any call of the store leaves the old result readable and the run resumable."""

import itertools
import random
import resource
import shutil
import subprocess

import faults
import oracle
import pytest

import rulevault
from rulevault.errors import StoreError
from rulevault.storage.environment import Environment


def fail_at(monkeypatch, nth):
    calls = itertools.count(1)
    for name in ("write", "reading", "sync"):
        real = getattr(Environment, name)

        def failing(self, *args, real=real, **kwargs):
            if next(calls) == nth:
                raise StoreError("injected")
            return real(self, *args, **kwargs)

        monkeypatch.setattr(Environment, name, failing)


@pytest.mark.parametrize("algorithm", ["confidence", "apriori", "families"])
def test_a_failure_at_every_store_call(tmp_path, monkeypatch, algorithm):
    header, rows = oracle.random_table(random.Random(4), 60, [2, 3, 3], missing=0.05)
    path = oracle.write_table(tmp_path / "t.csv", header, rows)
    old, new = (oracle.class_rules(header, rows, confidence) for confidence in (1, 0.6))
    store = tmp_path / "store"
    options = {"store": store, "algorithm": algorithm, "memory": "16KB", "m1": "4%", "workers": 1}
    options |= {"m1": "30%"} if algorithm == "apriori" else {}
    rulevault.mine(path, min_confidence=1, store=tmp_path / "old").close()
    resumed = 0
    for nth in itertools.count(1):
        shutil.rmtree(store, ignore_errors=True)
        shutil.copytree(tmp_path / "old", store)
        with monkeypatch.context() as patch:
            fail_at(patch, nth)
            try:
                rulevault.mine(path, min_confidence=0.6, **options).close()
                break
            except StoreError as error:
                assert str(error) == "injected"
        with rulevault.open(store) as result:
            assert oracle.as_dict(result) in (old, new)
        with rulevault.mine(path, min_confidence=0.6, **options) as result:
            assert oracle.as_dict(result) == new
            assert result.stats["rules"] == len(new)
            resumed += result.stats["resumed"]
    assert nth > 30 and resumed > 5 and old != new


@pytest.fixture
def job(tmp_path):
    header, rows = oracle.random_table(random.Random(5), 3000, [6, 5, 4, 4, 3, 3, 3], classes=3)
    arguments = ["mine", oracle.write_table(tmp_path / "t.csv", header, rows), "--workers", 2]
    assert faults.run([*arguments, "-o", "right.csv"], tmp_path).returncode == 0
    return arguments


@pytest.mark.parametrize("limit", [6 << 10, 100 << 10, 400 << 10, 2 << 20])
def test_no_room_for_a_file(job, tmp_path, limit):
    """A limit on file size fails writes as a full disk does, and needs no privileges."""

    def restrict():
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))

    arguments = [*job, "--store", "s", "-o", "out.csv"]
    failed = faults.run(arguments, tmp_path, preexec_fn=restrict)
    assert failed.returncode == 1 and "make room" in failed.stderr, failed.stderr
    assert not list(tmp_path.glob("*out.csv*"))
    assert faults.run(arguments, tmp_path).returncode == 0
    assert faults.digest(tmp_path / "out.csv") == faults.digest(tmp_path / "right.csv")


def test_a_really_full_disk(job, tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    script = """
        mount -t tmpfs -o size=4k tmpfs disk || exit 77
        for size in 4k 12k 40k 200k 500k 700k 50m; do
            mount -o remount,size=$size disk; "$@" --store disk/s -o out.csv >/dev/null; echo $?
        done"""
    private = ["unshare", "--user", "--map-root-user", "--mount"]
    if not shutil.which("unshare") or subprocess.run([*private, "true"]).returncode:
        pytest.skip("this system gives no private mount namespace for a small disk")
    done = faults.run(job, tmp_path, [*private, "sh", "-c", script, "sh", *faults.CLI])
    *failures, last = done.stdout.split()
    assert len(failures) == 6 and set(failures) <= {"1", "2"} and last == "0", done.stderr
    messages = [line for line in done.stderr.splitlines() if line.startswith("Error")]
    assert all("make room" in line or "free space" in line for line in messages)
    assert faults.digest(tmp_path / "out.csv") == faults.digest(tmp_path / "right.csv")
