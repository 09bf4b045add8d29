"""The choice of miner, the estimate behind it, and refusals."""

import random
import shlex
import subprocess

import oracle
import pytest

import rulevault
from rulevault.mining.estimate import SizeEstimator
from rulevault.scheduler import Budget, open_pool


def table(tmp_path, rows, cardinalities, **shape):
    header, cells = oracle.random_table(random.Random(2), rows, cardinalities, **shape)
    return oracle.write_table(tmp_path / "t.csv", header, cells)


@pytest.mark.parametrize(
    ("options", "algorithm"),
    [
        ({}, "confidence"),
        ({"consequent": "k0"}, "confidence"),
        ({"min_count": 2}, "families"),
        ({"max_length": 2}, "families"),
        ({"general": True}, "apriori"),
        ({"any_consequent": True}, "families"),
        ({"consequent": "c0=v1"}, "families"),
    ],
)
def test_auto(small_table, options, algorithm):
    with rulevault.mine(small_table[0], **options) as result:
        assert result.stats["algorithm"] == algorithm


@pytest.mark.parametrize(("memory", "has_families"), [("1MB", False), ("32KB", True)])
def test_a_limited_table_that_outgrows_memory_is_searched_by_columns(
    tmp_path, memory, has_families
):
    path = table(tmp_path, 400, [3, 4, 5, 6, 7, 8], classes=2)
    with rulevault.mine(path, min_count=2, memory=memory) as result:
        assert (result.stats["families"] < result.stats["rules"]) == has_families


@pytest.mark.parametrize("columns", [30, 90])
def test_a_wide_table_is_stored_as_families_and_counted_exactly(tmp_path, columns):
    rows = [[cell] * columns + [cell] for cell in "ppqq"]
    path = oracle.write_table(tmp_path / "t.csv", [f"c{n}" for n in range(columns + 1)], rows)
    with rulevault.mine(path, store=tmp_path / "s") as result:
        assert result.stats["algorithm"] == "families"
        assert result.stats["families"] == 2 * columns
    with rulevault.open(tmp_path / "s") as result:
        assert result.count == result.stats["rules"] == 2 * (2**columns - 1)


def test_estimates_are_near_the_truth(tmp_path):
    path = table(tmp_path, 500, [2, 3, 4] * 4, missing=0.05)

    def estimate_and_stats(**options):
        with rulevault.mine(path, **options) as result:
            stored = result.stored
            estimate = SizeEstimator(
                open_pool(stored.store, Budget.split(1 << 28, 1)), stored.rows
            ).estimate(stored.goal)
            return estimate.rules.sum(), estimate.families.sum(), result.stats

    rules, families, stats = estimate_and_stats(algorithm="families")
    assert rules == pytest.approx(stats["rules"], rel=0.15)
    assert families == pytest.approx(stats["families"], rel=0.25)
    rules, _, stats = estimate_and_stats(general=True)
    assert rules == pytest.approx(stats["rules"], rel=0.5)


def test_a_hopeless_table_is_refused_with_a_command_that_works(tmp_path, cli):
    refused = cli(
        "mine",
        table(tmp_path, 1000, [2] * 60),
        "--max-size",
        "100MB",
        "--max-time",
        "3s",
        "--store",
        "s",
    )
    assert refused.returncode == 2 and "rules and needs about" in refused.stderr
    command = shlex.split(refused.stderr.splitlines()[-1])
    assert "--max-length" in command and "`discover`" in refused.stderr
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0 and "Found" in done.stdout, done.stderr


@pytest.mark.parametrize("algorithm", ["confidence", "apriori", "families"])
def test_a_store_never_passes_its_limit_with_a_short_result(tmp_path, monkeypatch, algorithm):
    path = table(tmp_path, 500, [3] * 9)
    monkeypatch.setattr("rulevault.mining.planner.Limits.review", lambda *_, **__: None)
    with pytest.raises(rulevault.TooLargeError, match="--max-size") as refusal:
        rulevault.mine(path, algorithm=algorithm, max_size="300KB")
    options = {"algorithm": algorithm, **refusal.value.remedy}
    with rulevault.mine(path, max_size="300KB", **options) as result:
        assert result.stats["levels"]


def test_a_miner_that_cannot_do_the_job_says_which_can(small_table):
    with pytest.raises(rulevault.UsageError, match="use --algorithm apriori"):
        rulevault.mine(small_table[0], algorithm="confidence", general=True)


def test_a_plan_too_large_for_memory_names_a_miner_that_fits(tmp_path):
    with pytest.raises(rulevault.TooLargeError, match="--memory") as refusal:
        rulevault.mine(table(tmp_path, 5, [2] * 40), algorithm="confidence")
    assert refusal.value.remedy == {"algorithm": "families"}


@pytest.mark.parametrize("is_same_format", [True, False])
def test_a_run_resumes_only_from_a_checkpoint_of_its_own_format(
    small_table, tmp_path, monkeypatch, is_same_format
):
    def interrupt(stage, done, total):
        if stage == "Length 3":
            raise KeyboardInterrupt

    options = {"min_confidence": 0.6, "algorithm": "apriori", "store": tmp_path / "s"}
    with pytest.raises(KeyboardInterrupt):
        rulevault.mine(small_table[0], progress=interrupt, **options)
    if not is_same_format:
        monkeypatch.setattr("rulevault.mining.checkpoint.FORMAT", 0)
    with rulevault.mine(small_table[0], **options) as result:
        assert result.stats["resumed"] == is_same_format
        assert oracle.as_dict(result) == small_table[1]
