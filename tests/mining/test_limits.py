"""The limits of size and time hold, what is offered instead fits, and progress is of the work."""

import itertools
import json
import random
import shlex
import subprocess

import oracle
import pytest

import rulevault
from rulevault.commands.arguments import command_with_options
from rulevault.mining.estimate import SizeEstimator
from rulevault.mining.planner import Limits
from rulevault.scheduler import Budget, open_pool
from rulevault.storage import PageStore


def table(tmp_path, rows, cardinalities, **shape):
    header, cells = oracle.random_table(random.Random(2), rows, cardinalities, **shape)
    return oracle.write_table(tmp_path / "t.csv", header, cells)


@pytest.fixture
def unestimated(monkeypatch):
    monkeypatch.setattr("rulevault.mining.planner.Limits.review", lambda *_, **__: None)


@pytest.fixture
def short_tasks(monkeypatch):
    monkeypatch.setattr("rulevault.mining.families.columns.tasks._TASK_STEPS", 3000)
    monkeypatch.setattr("rulevault.mining.families.columns.tasks._STEPS_A_TUPLE", 0)
    monkeypatch.setattr("rulevault.mining.families.columns.tasks._LARGEST_BUCKET", 2000)
    monkeypatch.setattr("rulevault.mining.apriori.tasks._TASK_STEPS", 3000)
    monkeypatch.setattr("rulevault.mining.apriori.tasks._STEPS_A_BYTE", 0)
    monkeypatch.setattr("rulevault.mining.apriori.tasks._CACHED_BYTES", 2000)


@pytest.mark.parametrize("workers", [1, 5])
@pytest.mark.parametrize("case", ["basket", "consequents", "families"])
def test_a_store_stays_within_twice_its_limit(tmp_path, monkeypatch, unestimated, case, workers):
    """The store's files never shrink, so their size at the refusal is their greatest."""
    source, options = [list(range(5000))], {"max_length": 2}
    if case == "consequents":
        options["consequent"] = list(map(str, range(300)))
    elif case == "families":
        source, options = table(tmp_path, 1000, [2] * 30), {"algorithm": "families"}
    store, sizes, refuse = tmp_path / "s", [], Limits.refuse

    def measured(limits):
        sizes.append(sum(file.stat().st_blocks * 512 for file in store.rglob("*.mdb")))
        refuse(limits)

    monkeypatch.setattr("rulevault.mining.planner.Limits.refuse", measured)
    with pytest.raises(rulevault.TooLargeError, match="--max-size"):
        rulevault.mine(source, max_size="4MB", store=store, workers=workers, **options)
    assert 4 << 20 < sizes[0] < 8 << 20
    assert not store.exists()


@pytest.mark.parametrize("memory", ["48KB", "64MB"])
@pytest.mark.parametrize(
    ("algorithm", "limits"),
    [
        ("families", {}),
        ("families", {"max_length": 4}),
        ("apriori", {}),
        ("apriori", {"general": True}),
    ],
)
def test_tasks_that_end_early_lose_no_rule(tmp_path, short_tasks, algorithm, limits, memory):
    header, rows = oracle.random_table(random.Random(4), 1500, [2, 3, 4] * 2, 3, 0.05, 0.5)
    path = oracle.write_table(tmp_path / "t.csv", header, rows)
    options = {"algorithm": algorithm, "memory": memory, "min_confidence": 0.4, "workers": 1}
    with rulevault.mine(path, **options, **limits) as result:
        expected = oracle.class_rules(header, rows, 0.4, **limits)
        assert oracle.as_dict(result) == expected and result.stats["rules"] == len(expected)


@pytest.mark.parametrize("algorithm", ["families", "apriori"])
def test_a_long_search_reports_its_share_of_the_work(tmp_path, monkeypatch, short_tasks, algorithm):
    monkeypatch.setattr("rulevault.mining.planner._WORTH_ESTIMATING", 0)
    monkeypatch.setattr("rulevault.mining.checkpoint._LONG_SEARCH", 0)
    shares = []

    def progress(stage, done, total):
        if stage == "Searching":
            shares.append(done / total)

    path = table(tmp_path, 300, [2] * 10)
    rulevault.mine(path, algorithm=algorithm, workers=1, progress=progress).close()
    steps = [after - before for before, after in itertools.pairwise([0, *shares])]
    assert shares[-1] == pytest.approx(1) and min(steps) > -1e-9 and max(steps) < 0.08
    assert 0.2 < shares[len(shares) // 2] < 0.8


def test_an_interrupted_search_resumes_inside_its_branches(tmp_path, short_tasks):
    def stop(stage, done, total):
        if stage == "Searching" and done > 0.6:
            raise KeyboardInterrupt

    header, rows = oracle.random_table(random.Random(4), 300, [2] * 8)
    path = oracle.write_table(tmp_path / "t.csv", header, rows)
    options = {"algorithm": "families", "store": tmp_path / "s", "min_confidence": 0.5}
    with pytest.raises(KeyboardInterrupt):
        rulevault.mine(path, progress=stop, **options)
    with pytest.raises(rulevault.TooLargeError):  # which must not cost the work done
        rulevault.mine(path, max_size="1KB", **options)
    with rulevault.mine(path, **options) as result:
        assert result.stats["resumed"]
        assert oracle.as_dict(result) == oracle.class_rules(header, rows, 0.5)


def test_a_search_of_months_is_refused_unless_one_insists(tmp_path, short_tasks):
    def stop(stage, done, total):
        if stage == "Searching" and done:
            raise KeyboardInterrupt

    path, options = table(tmp_path, 1000, [2] * 500), {"min_count": 30, "min_confidence": 1}
    with pytest.raises(rulevault.TooLargeError, match=r"about [\d.]+ days.*--max-time none"):
        rulevault.mine(path, workers=1, **options)
    with pytest.raises(KeyboardInterrupt):
        rulevault.mine(path, workers=1, max_time="none", progress=stop, **options)


@pytest.mark.parametrize(
    "arguments",
    [
        ["t.csv", "--max-length=6", "--max-size", "5MB", "-o", "r.pmml"],
        ["b.dat", "--max-length", 1, "--max-size", "100KB", "-o", "r.jsonl"],
    ],
)
def test_what_is_offered_fits_with_its_export(tmp_path, cli, arguments):
    table(tmp_path, 200, [4] * 20)
    (tmp_path / "b.dat").write_text(" ".join(f"p{n}" for n in range(200)))
    refused = cli("mine", *arguments)
    assert refused.returncode == 2 and "This fits" in refused.stderr
    command = shlex.split(refused.stderr.splitlines()[-1])
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0 and (tmp_path / arguments[-1]).stat().st_size > 10_000, done.stderr


def test_an_amended_command_has_each_option_once():
    typed = ["mine", "--max-length", "9", "--max-length=8", "--max-length", "7", "--", "t.csv"]
    assert command_with_options(typed, {"max_length": 2}).endswith(" mine --max-length 2 -- t.csv")


def test_a_length_that_limits_nothing_changes_nothing(tmp_path):
    rows = [[cell] * 41 for cell in "ppqq"]
    path = oracle.write_table(tmp_path / "t.csv", [f"c{n}" for n in range(41)], rows)
    with rulevault.mine(path, max_length=40) as result:
        assert (result.count, result.stats["families"]) == (2 * (2**40 - 1), 80)


def test_general_rules_are_estimated_although_few_triples_are_such(tmp_path):
    path = table(tmp_path, 600, [3] * 20, skew=0.7)
    with rulevault.mine(path, general=True, min_confidence=0.55) as result:
        stored = result.stored
        estimate = SizeEstimator(
            open_pool(stored.store, Budget.split(1 << 28, 1)), stored.rows
        ).close_estimate(stored.goal)
        assert estimate.rules.sum() == pytest.approx(result.count, rel=0.5)


def test_a_wide_table_is_not_committed_column_by_column(tmp_path, monkeypatch):
    commits, commit = [], PageStore.commit
    monkeypatch.setattr(PageStore, "commit", lambda store: commits.append(commit(store)))
    rulevault.mine(table(tmp_path, 5, [2] * 200), store=tmp_path / "s", workers=1).close()
    assert len(commits) < 100


def test_io_is_in_bytes_with_itemsets_and_the_export(tmp_path, cli):
    (tmp_path / "b.dat").write_text("a b c d e f\n" * 1000)
    done = cli("mine", "b.dat", "--itemsets", "i.csv", "-o", "r.csv", "--stats", "s.json")
    io = json.loads((tmp_path / "s.json").read_text())["io"]
    assert io["itemsets"]["bytes_written"] == 63 * 16 and "itemset I/O" in done.stdout
    assert 1000 <= io["tuples"]["records_written"] < 4000  # the baskets, and their T-block
    kinds = [kind for kind in io.values() if isinstance(kind, dict)]
    assert io["bytes_written"] >= sum(kind["bytes_written"] for kind in kinds)
    assert "moved" in done.stdout and "The export and the summary read" in done.stderr
    assert "read 0 B" not in done.stderr


def test_a_hopeless_search_that_the_first_sample_misses_is_refused_early(monkeypatch):
    for name in "_WORTH_A_SECOND_ESTIMATE", "_LARGEST_QUOTA":
        monkeypatch.setattr(f"rulevault.mining.families.items.miner.{name}", 1 << 20)
    monkeypatch.setattr("rulevault.mining.planner.Limits.review", lambda _: None)
    stages, baskets = [], [[*map(str, range(30))]] * 2 + [["a", "b"]] * 9
    options = {"min_count": 2, "max_size": "100MB", "workers": 1}
    with pytest.raises(rulevault.TooLargeError):
        rulevault.mine(baskets, progress=lambda stage, *_: stages.append(stage), **options)
    assert 0 < stages.count("Searching") < 10  # there is one for each megabyte or two
