"""Another miner gets the same results, and the same refusals, on all three pools."""

import dataclasses
import functools
import itertools
import logging
import os
import runpy
import signal
import time
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
import pytest

from rulevault import BudgetError, UsageError
from rulevault.scheduler import Partition, Workers, replace_when_hyperedge_is_empty
from rulevault.storage import PageStore

pytestmark = pytest.mark.xdist_group("cluster")
EXAMPLES = Path(__file__).parents[2] / "examples"
RECORDS = np.arange(1000)
FOUND = []
LEAST = 1
factor = 0  # shares its name with an attribute, and is not used
LOG = logging.getLogger(__name__)


@pytest.fixture(params=["here", "processes", "dask"])
def workers(request, tmp_path, by_value):
    options = {"workers": 1 if request.param == "here" else 2}
    options["cluster"] = request.getfixturevalue("client") if request.param == "dask" else None
    with (
        PageStore.create(tmp_path / "s", 1024) as store,
        Workers(store, memory="256KB", m1=0.2, **options) as workers,
    ):
        yield workers


def test_the_pair_miner(workers):
    example, seen = runpy.run_path(str(EXAMPLES / "pair_miner.py")), defaultdict(set)
    for batch in example["made_up_views"](pages=12):
        views = workers.store.append("views", 0, 0, batch)
        for visitor, page in batch.tolist():
            seen[visitor].add(page)
    counts = Counter(p for pages in seen.values() for p in itertools.combinations(sorted(pages), 2))

    before = workers.io()
    pairs = example["mine_pairs"](workers, views, 12, 100)
    if not workers.network_stats():  # once to partition, and once to count
        assert (workers.io() - before).records_read == 2 * views.records
    found = {(first, second): n for first, second, n in workers.store.read(pairs).tolist()}
    assert found == {pair: n for pair, n in counts.items() if n >= 100} != {}
    assert f"{workers.io().total('views').bytes_read:,}" in workers.summary()
    assert 0 < workers.buffer_stats().m1_peak < views.nbytes / 4


def test_eclat(workers):
    example = runpy.run_path(str(EXAMPLES / "eclat.py"))
    lists = dict(example["made_up_row_lists"](baskets=6000, items=8))
    assert 4 * sum(map(len, lists.values())) > workers.budget.m1
    expected = {
        itemset: count
        for length in range(1, 9)
        for itemset in itertools.combinations(lists, length)
        if (count := len(set.intersection(*(set(lists[item].tolist()) for item in itemset)))) >= 300
    }
    found = [(tuple(items), n) for items, n in example["eclat"](workers, lists.items(), 300)]
    assert sorted(found) == sorted(expected.items()) and max(map(len, expected)) > 3
    workers.store.commit()
    with PageStore.open(workers.store.path) as reopened:
        assert sum(bucket.records for bucket in reopened.buckets("counts")) == len(expected)
        assert reopened.check()


class Miner:
    def __init__(self):
        self.found = {}

    def keep(self, buffers, number, old):
        self.found[number] = 1


def note(number):
    return [FOUND.append(each) for each in range(number + 1)]


def keep_in_a_global(buffers, number, old):
    note(number)


def mistakes(store):
    closure = []
    return [
        ("Two tasks", lambda b, n, old: b.store.append("found", 0, 0, RECORDS[n:])),
        ("already has", lambda b, n, old: b.store.append("old", 0, n, -RECORDS)),
        ("already has", lambda b, n, old: b.store.write("old", 0, n, -RECORDS)),
        ("catalog", lambda b, n, old: b.store.catalog.update(found=n)),
        ("directory", lambda b, n, old: b.store.buckets("old")),
        ("directory", lambda b, n, old: b.store.bucket("old", 0, 0)),
        ("close its writer", lambda b, n, old: b.store.writer("w", 0, n, RECORDS).append(RECORDS)),
        ("did not write", lambda b, n, old: b.store.drop(*old)),
        ("as an argument", lambda b, n, old: b.store.read(old[0]._replace(id=5))),
        ("commit", lambda b, n, old: b.store.commit()),
        ("cannot be sent", lambda b, n, old: store.write("found", 0, n, RECORDS)),
        ("argument 3", lambda b, n, old: old.append(n)),
        ("`closure`", lambda b, n, old: closure.append(n)),
        ("`FOUND`", keep_in_a_global),
        ("`found` of its object", Miner().keep),
        ("argument 4", functools.partial(lambda b, n, old, out: out.add(n), out=set())),
    ]


def test_every_way_to_lose_results_is_refused_and_changes_nothing(workers):
    store = workers.store
    old = store.write("old", 0, 0, RECORDS)
    for message, function in mistakes(store):
        with pytest.raises(UsageError, match=message):
            workers.map(function, range(4), [old])
        assert store.buckets() == [old]
        assert store.read(old).tolist() == RECORDS.tolist()


def test_ordinary_code_is_not_refused(workers):
    @dataclasses.dataclass
    class Settings:
        factor: int

        @property
        def twice(self):
            return vars(self).setdefault("cached", 2 * self.factor)

    def task(buffers, number, settings, more):
        LOG.debug("task %s", number)
        first = buffers.store.write("k", 0, number, RECORDS)
        second = buffers.store.write("k", 0, number, buffers.store.read(first) * settings.twice)
        buffers.store.drop(buffers.store.write("shared name", 0, 0, RECORDS))
        return Settings(more[0].factor), second

    results = workers.map(task, range(3), Settings(2), [Settings(7)])
    assert [settings for settings, _ in results] == [Settings(7)] * 3
    assert {bucket for _, bucket in results} == set(workers.store.buckets())
    assert workers.map(task, []) == []


def test_later_tasks_see_later_buckets_even_under_an_old_name(workers):
    for level in range(3):
        made = workers.map(lambda b, n, k: b.store.write("k", 0, n, RECORDS + k), range(3), level)
        firsts = workers.map(lambda b, bucket: int(b.store.read(bucket)[0]), made[::-1])
        assert firsts == [level] * 3
        workers.store.drop(*made)


def test_the_driver_does_not_write_over_a_task_s_committed_pages(workers):
    def twice(buffers, _):
        return [buffers.store.write("k", 0, 0, RECORDS) for _ in range(2)]

    workers.map(twice, [0])
    workers.store.commit()
    workers.store.write("k", 0, 0, -RECORDS)
    with PageStore.open(workers.store.path) as committed:
        assert committed.read(committed.bucket("k", 0, 0)).tolist() == RECORDS.tolist()


def test_after_an_error_no_result_of_that_map_turns_up(workers):
    def slow_or_greedy(buffers, number):
        buffers.m1.take(number << 30)
        time.sleep(0.3)
        return buffers.store.write("k", 0, number, RECORDS)

    with pytest.raises(BudgetError):
        workers.map(slow_or_greedy, [0, 1])
    assert workers.map(lambda buffers, number: number, range(4)) == [0, 1, 2, 3]
    assert workers.store.buckets() == []


def test_an_error_of_the_miner_s_own_class_arrives_as_itself(workers):
    class Refusal(Exception):
        pass

    def refuse(buffers, number):
        raise Refusal(number)

    with pytest.raises(Refusal, match="7"):
        workers.map(refuse, [7])


def test_a_task_whose_worker_dies_appends_only_once(tmp_path):
    def task(buffers, number):
        bucket = buffers.store.append("k", 0, number, RECORDS)
        if not (tmp_path / str(number)).exists():
            (tmp_path / str(number)).touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return bucket

    with PageStore.create(tmp_path / "s") as store, Workers(store, workers=2) as workers:
        assert [len(store.read(bucket)) for bucket in workers.map(task, range(3))] == [1000] * 3


def least(buffers, _):
    return LEAST


def test_a_module_s_variable_that_has_changed_since_the_fork_is_refused(tmp_path, monkeypatch):
    with PageStore.create(tmp_path / "s") as store, Workers(store, workers=2) as workers:
        assert workers.map(least, range(2)) == [1, 1]
        monkeypatch.setitem(globals(), "LEAST", 2)
        with pytest.raises(UsageError, match="another value of the variable `LEAST`"):
            workers.map(least, range(2))


def test_partition_spreads_keys_with_a_common_factor(workers):
    keys = np.repeat(np.arange(-4000, 4000) * 1024, 2)
    source = workers.store.write("k", 0, 0, keys)
    parts = workers.partition(source, lambda records: records)
    workers.partition(source, lambda records: records // 7)  # leaves the first as it is
    held = [workers.store.read(part) for part in parts]
    assert sorted(np.concatenate(held)) == keys.tolist()
    assert sum(len(set(part)) for part in held) == 8000
    assert max(part.nbytes for part in parts) < workers.budget.m1 / 2
    with pytest.raises(UsageError, match="one integer"):
        workers.partition(source, lambda records: records / 2)


def count_matches(buffers, schedule, c_buckets):
    counts = Counter()

    def count(match):
        for start, stop in match.ranges:
            tuples = match.tuples[start:stop]
            for candidate in match.candidates:
                agree = (tuples == candidate) | (candidate < 0)
                counts[tuple(candidate.tolist())] += int(agree.all(axis=1).sum())

    by_cell = {cell: [bucket] for cell, bucket in c_buckets.items()}
    replace_when_hyperedge_is_empty(buffers, schedule, by_cell, count, lambda bucket, _: bucket)
    return counts


def test_t_blocking(workers):
    rows = np.random.default_rng(0).integers(0, 4, (4000, 3))
    candidates = np.array(list(itertools.product(range(-1, 4), repeat=3)))
    expected = Counter(
        tuple(np.where(mask, row, -1).tolist())
        for row in rows
        for mask in itertools.product([0, 1], repeat=3)
    )
    partition = Partition.of({0: 3, 2: 2}, [np.bincount(column) for column in rows.T])
    t_buckets = workers.cells(workers.store.write("t", 0, 0, rows), partition)
    c_buckets = workers.cells(workers.store.write("c", 0, 0, candidates), partition)
    assert (len(t_buckets), len(c_buckets)) == (6, 12)
    for blocking in "auto", "random", "heuristic-1", "heuristic-2":
        schedules = workers.schedules(partition, t_buckets, c_buckets, blocking)
        assert len(schedules) == workers.budget.workers
        assert sum(workers.map(count_matches, schedules, c_buckets), Counter()) == expected
