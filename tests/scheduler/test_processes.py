import multiprocessing
import os
import signal
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import oracle
import pytest

import rulevault
from rulevault.scheduler import Budget, Task, open_pool
from rulevault.storage import PageStore


def write_number(buffers, number, die_once=None):
    bucket = buffers.store.write("rules", 1, number, np.full(100, number))
    if die_once and not die_once.exists():
        die_once.touch()

        def die_holding_the_write_lock():
            yield b"half", b"done"
            os.kill(os.getpid(), signal.SIGKILL)

        buffers.store._environments[False].write(die_holding_the_write_lock())
    return os.getpid(), bucket


def die(buffers):
    os.kill(os.getpid(), signal.SIGKILL)


def refuse(buffers):
    buffers.m1.take(1 << 30)


@pytest.fixture
def pool(tmp_path):
    with PageStore.create(tmp_path / "s") as store, open_pool(store, Budget(2, 99, 99)) as pool:
        yield pool


def test_other_processes_do_the_work_and_it_counts_exactly_once(pool, tmp_path):
    tasks = [Task(write_number, n, tmp_path / f"died{n}" if n % 3 == 0 else None) for n in range(7)]
    pids, buckets = zip(*pool.map("", tasks), strict=True)
    assert len(set(pids)) > 1 and os.getpid() not in pids
    assert len(list(tmp_path.glob("died*"))) == 3
    assert set(pool.store.buckets()) == set(buckets)
    assert pool.store.io().pages_written == 7
    assert [pool.store.read(bucket).sum() for bucket in buckets] == list(range(0, 700, 100))
    pool.close()
    for pid in pids:
        with pytest.raises(ProcessLookupError):
            os.kill(pid, 0)


def test_a_task_that_always_kills_its_worker_is_an_error(pool):
    with pytest.raises(rulevault.RuleVaultError, match="died 3 times"):
        pool.map("", [Task(die)])


def test_a_task_s_error_reaches_the_driver(pool):
    with pytest.raises(rulevault.UsageError, match="raise --memory"):
        pool.map("", [Task(refuse)])


def mine_with_workers(path):
    with rulevault.mine(path, min_confidence=0.6, workers=2) as result:
        return oracle.as_dict(result)


def test_threads_mine_side_by_side_each_with_its_own_workers(small_table):
    with ThreadPoolExecutor(4) as threads:
        found = list(threads.map(mine_with_workers, [small_table[0]] * 24))
    assert found == [small_table[1]] * 24


def test_works_inside_someone_else_s_daemon_process(small_table):
    with multiprocessing.get_context("fork").Pool(1) as theirs:
        assert theirs.apply(mine_with_workers, [small_table[0]]) == small_table[1]


def test_tasks_can_be_run_while_others_are_awaited(pool):
    outer = [Task(write_number, n, None) for n in range(5)]
    seen = []
    for index, (_, bucket) in pool.as_completed("", outer):
        inner = pool.map(None, [Task(write_number, 10 + 2 * index + n, None) for n in (0, 1)])
        seen += [pool.store.read(each).sum() for each in (bucket, *(b for _, b in inner))]
    assert sorted(seen) == [100 * n for n in (*range(5), *range(10, 20))]
    assert pool.store.io().pages_written == 15
