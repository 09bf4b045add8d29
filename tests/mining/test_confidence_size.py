"""The confidence miner holds --max-size by itself, as it must when the estimate is too low."""

import random

import oracle
import pytest

import rulevault
from rulevault.mining.planner import Limits
from rulevault.scheduler import Pool
from rulevault.storage import PageStore


def refuse(_):
    raise rulevault.TooLargeError("Too large.")


@pytest.fixture(autouse=True)
def no_estimate(monkeypatch):
    monkeypatch.setattr(Limits, "check", lambda _: None)
    monkeypatch.setattr(Limits, "refuse", refuse)


@pytest.mark.parametrize("blocking", ["auto", "heuristic-1"])
@pytest.mark.parametrize("workers", [1, 2, 8])
def test_the_files_stay_within_twice_the_limit(tmp_path, monkeypatch, workers, blocking):
    """The first four lengths take 0.02, 0.2, 1.7 and 7 MB. LMDB's files never shrink."""
    header, rows = oracle.random_table(random.Random(1), 1000, [9] * 15, classes=2)
    path = oracle.write_table(tmp_path / "t.csv", header, rows)
    sizes, close, limit = [], PageStore.close, 2_500_000

    def measure(store, **settings):
        sizes.append(sum(file.stat().st_blocks * 512 for file in store.path.rglob("*")))
        close(store, **settings)

    monkeypatch.setattr(PageStore, "close", measure)
    with pytest.raises(rulevault.TooLargeError):
        rulevault.mine(
            path, algorithm="confidence", max_size=limit, workers=workers, blocking=blocking
        )
    assert max(sizes) <= 2 * limit


@pytest.mark.parametrize(("workers", "bytes_per_rule"), [(1, 20), (8, 68)])
def test_a_task_over_its_quota_runs_again_alone(tmp_path, monkeypatch, workers, bytes_per_rule):
    header, rows = oracle.random_table(random.Random(2), 3000, [30, 30, 30], classes=2)
    path = oracle.write_table(tmp_path / "t.csv", header, rows)
    expected, results, run = oracle.class_rules(header, rows, 0.7), [], Pool.map

    def watch(*arguments):
        results.extend(some := run(*arguments))
        return some

    monkeypatch.setattr(Pool, "map", watch)
    options = {"min_confidence": 0.7, "partition": {"c0": max(workers, 2)}, "workers": workers}
    limit = bytes_per_rule * len(expected)  # a rule takes 16 bytes
    with rulevault.mine(path, algorithm="confidence", max_size=limit, **options) as result:
        assert oracle.as_dict(result) == expected
        stored = result.stored
        assert set(stored.store.buckets("rules")) == {each.bucket for each in stored.rules}
    assert None in results
