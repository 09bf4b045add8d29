"""What the miners read and write, by hand and under pressure."""

import itertools
import random
import tracemalloc

import numpy as np
import oracle
import pytest

import rulevault
from rulevault.mining.tuples import merge_all
from rulevault.scheduler import Budget, Task, open_pool
from rulevault.storage import BufferManager, Chain, PageStore


def stats_of(path, **options):
    with rulevault.mine(path, **options) as result:
        return result.stats


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    header, rows = oracle.random_table(random.Random(5), 6000, [12, 10, 4, 3, 3], classes=4)
    path = oracle.write_table(tmp_path_factory.mktemp("io") / "t.csv", header, rows)
    return path, oracle.class_rules(header, rows, 0.7)


def test_pages_of_a_case_worked_by_hand(tmp_path):
    """y copies a. The 4 tuples are the rules of length 2, and all of them fit one page.

    Length 1 has the candidates a=0->0, a=1->1, and b=0 and b=1 with either class. Partitioned on a,
    they lie in three cells: each value of a, and "any". Two workers have one T-bucket each, so the
    cell "any" is read by both, written back by both, and read twice more to merge its counters.
    """
    rows = [[f"a{a}", f"b{b}", f"y{a}"] for a, b in itertools.product((0, 1), repeat=2)]
    path = oracle.write_table(tmp_path / "t.csv", ["a", "b", "y"], rows)

    def candidate_traffic(**plan):
        longest, shortest = stats_of(path, partition="a=2", **plan)["levels"]
        assert [(k["candidates"], k["rules"]) for k in (longest, shortest)] == [(4, 4), (6, 2)]
        assert longest["io"]["rules"]["pages_written"] == 2
        assert shortest["io"]["rules"]["pages_read"] == 4  # each R-bucket, for its cell and "any"
        io = shortest["io"]["candidates"]
        return io["pages_written"], io["pages_read"], io["records_read"]

    assert candidate_traffic(workers=1, blocking="heuristic-1") == (3, 3, 6)
    assert candidate_traffic(workers=2, blocking="heuristic-1") == (3 + 2, 2 + 4, 2 + 4 * 4)
    assert candidate_traffic(workers=2) == (1 + 2, 4, 4 * 4)
    assert candidate_traffic(workers=1) == (0, 0, 0)


def test_candidates_are_exactly_those_of_the_corollary(table):
    path, rules = table
    columns = {f"c{n}" for n in range(5)}
    specializing = {}
    for antecedent, consequent in rules:
        for item in antecedent:
            specializing.setdefault((antecedent - {item}, consequent), set()).add(item[:2])
    expected = dict.fromkeys(range(1, 5), 0)
    for (antecedent, _), added in specializing.items():
        if antecedent and added | {item[:2] for item in antecedent} == columns:
            expected[len(antecedent)] += 1
    for memory in ("32KB", "512MB"):
        levels = stats_of(path, min_confidence=0.7, memory=memory)["levels"]
        assert {level["length"]: level["candidates"] for level in levels[1:]} == expected


def test_a_small_budget_rereads_and_the_heuristics_reread_less(table):
    path, rules = table
    plan = {"min_confidence": 0.7, "memory": "64KB", "workers": 1}
    paper = plan | {"m1": "15%", "partition": "c0=6,c1=5,c2=2"}
    reads = {}
    for blocking in ("random", "heuristic-1", "heuristic-2"):
        with rulevault.mine(path, blocking=blocking, **paper) as result:
            assert oracle.as_dict(result) == rules
            stats = result.stats
        generated = sum(level["candidates"] for level in stats["levels"][1:])
        reads[blocking] = stats["io"]["candidates"]["records_read"] / generated
        assert stats["buffer"]["hits"] > 0
    own = stats_of(path, **plan)["io"]["candidates"]["records_read"] / generated
    assert own < 0.1 and 1 < max(reads["heuristic-1"], reads["heuristic-2"]) < reads["random"]


def megabytes(stats, *kinds):
    io = stats["io"]
    pages = sum(io[kind]["pages_read"] + io[kind]["pages_written"] for kind in kinds)
    return pages * io["page_bytes"] / 2**20


@pytest.mark.parametrize("blocking", ["auto", "heuristic-1"])
def test_a_larger_m1_takes_no_room_from_generation(table, blocking):
    path, rules = table
    plan = {"min_confidence": 0.7, "memory": "64KB", "workers": 1, "partition": "c0=6,c1=5,c2=2"}
    runs = []
    for m1 in ("10%", "90%"):
        with rulevault.mine(path, m1=m1, blocking=blocking, **plan) as result:
            assert oracle.as_dict(result) == rules
            runs.append(result.stats)
    small, large = (run["io"]["rules"]["records_read"] for run in runs)
    assert large <= 1.2 * small
    small, large = (megabytes(run, "candidates", "rules") for run in runs)
    assert large <= 1.2 * small


def test_candidates_that_lack_the_first_attribute_are_counted_along_the_second(table):
    """T needs several T-blocks, and only a candidate with neither attribute matches them all."""
    path, rules = table
    stats = stats_of(path, min_confidence=0.7, memory="80KB", workers=1, partition="c0=6,c1=5")
    assert stats["rules"] == len(rules)
    assert stats["levels"][1]["length"] == 4
    assert stats["levels"][1]["io"]["candidates"]["pages_written"] == 0


def test_a_small_budget_is_partitioned_until_the_rules_of_a_cell_fit(tmp_path):
    """A rule of this table has six or seven items, so it has that many projections."""
    header, rows = oracle.random_table(random.Random(3), 16_000, [12, 8] + [3] * 7, classes=8)
    path = oracle.write_table(tmp_path / "t.csv", header, rows)
    io = stats_of(path, algorithm="confidence", memory="512KB", workers=1)["io"]["rules"]
    assert io["records_read"] < 3.6 * io["records_written"]


def test_a_c_bucket_gives_up_its_place_in_m2_when_its_hyperedge_is_empty(table, monkeypatch):
    def reads():
        plan = {"m1": "3%", "partition": "c0=6,c1=5,c2=2", "blocking": "heuristic-1"}
        stats = stats_of(table[0], min_confidence=0.7, memory="64KB", workers=1, **plan)
        return stats["io"]["candidates"]["records_read"]

    releasing, pinned = reads(), BufferManager.pinned
    monkeypatch.setattr(BufferManager, "pinned", lambda *given, **_: pinned(*given, keep=True))
    assert releasing < 0.9 * reads()


@pytest.mark.parametrize("blocking", ["auto", "heuristic-1"])
def test_each_task_is_charged_for_what_it_allocates(tmp_path, monkeypatch, blocking):
    values = np.random.default_rng(1).integers(0, 40, (200_000, 5))
    values[:, -1] = values[:, 0] % 3
    path = tmp_path / "t.csv"
    np.savetxt(path, values, "v%d", ",", header="a,b,c,d,y", comments="")
    options = {"memory": "16MB", "workers": 1, "algorithm": "confidence", "blocking": blocking}
    stats_of(path, store=tmp_path / "s", **options)  # loads the rows and the kernels
    run, peaks = Task.__call__, []

    def traced(task, buffers):
        tracemalloc.start()
        try:
            return run(task, buffers)
        finally:
            peaks.append((tracemalloc.get_traced_memory()[1], buffers.m1.peak + buffers.m2.peak))
            tracemalloc.stop()

    monkeypatch.setattr(Task, "__call__", traced)
    stats_of(None, store=tmp_path / "s", **options)
    assert max(charged for _, charged in peaks) > 4 << 20
    # The store holds up to 2 MB of pages while it writes them, whatever the data.
    assert max(allocated - charged for allocated, charged in peaks) < 2.5 * 2**20


@pytest.mark.parametrize(("algorithm", "kind"), [("apriori", "candidates"), ("families", "tuples")])
def test_the_other_miners_reread_under_a_small_budget(table, algorithm, kind):
    path, rules = table
    reads = []
    for memory in ("32KB", "512MB"):
        options = {"min_confidence": 0.7, "algorithm": algorithm, "memory": memory, "workers": 1}
        with rulevault.mine(path, **options) as result:
            assert oracle.as_dict(result) == rules
            assert result.stats["io"][kind]["pages_written"] > 0
            reads.append(result.stats["io"]["tuples"]["records_read"])
    assert reads[0] > 1.5 * reads[1]


def test_equal_tuples_meet_even_when_m2_cannot_remember_them_all(tmp_path):
    keys = np.tile(np.arange(3000) * 7, 5)
    with PageStore.create(tmp_path / "s", 256) as store:
        rows = store.write("tuples", 0, 0, np.column_stack([keys, np.full_like(keys, 2)]))
        chain = merge_all(open_pool(store, Budget(1, 8000, 32_000)), Chain((rows,)))
        merged = np.concatenate([*store.scan(chain)])
        assert set(store.buckets()) == {rows, *chain.buckets}
    assert sorted(merged.tolist()) == [[key, 10] for key in range(0, 21_000, 7)]


def test_apriori_pairs_a_consequent_only_with_the_items_that_occur_with_it():
    """Counting each pair once for every consequent would take time in the square of the items."""
    chance, common = random.Random(1), [f"c{n}" for n in range(20)]
    baskets = [[*chance.sample(common, 2), f"rare{n % 200}"] for n in range(400)]
    with rulevault.mine(baskets, min_confidence=1, min_count=1, general=True) as rules:
        assert oracle.as_dict(rules) == oracle.rules(baskets, 1, general=True)
        [tried] = [level["candidates"] for level in rules.stats["levels"] if level["length"] == 2]
    sizes = [len(items) for items in oracle.itemsets(baskets)]
    assert tried <= 3 * sizes.count(3) + sizes.count(2)
