"""Parquet as a folder of parts, and other work that processes share."""

import itertools
import os
import random
from pathlib import Path

import duckdb
import oracle
import pyarrow.csv
import pyarrow.parquet as pq
import pytest

import rulevault
from rulevault.errors import UsageError
from rulevault.export import check_outputs
from rulevault.files import whole_file


@pytest.fixture
def rules(small_table, monkeypatch):
    monkeypatch.setattr("rulevault.query.parallel.WORTH_A_WORKER", 100)
    with rulevault.mine(small_table[0], min_confidence=0.6, workers=2) as result:
        yield result


def test_the_parts_have_the_rows_of_the_single_file(rules, tmp_path):
    rules.write(tmp_path / "one.parquet", measures=["wilson"])
    rules.write(f"{tmp_path}/many.parquet/", measures=["wilson"])
    assert len(os.listdir(tmp_path / "many.parquet")) > 1
    assert pq.read_table(tmp_path / "many.parquet") == pq.read_table(tmp_path / "one.parquet")
    count = duckdb.sql(f"SELECT count(*) FROM '{tmp_path}/many.parquet/*.parquet'").fetchall()
    assert count == [(rules.count,)]


def test_a_sorted_or_an_empty_view_is_one_part(rules, tmp_path):
    for view in rules.filter(sort="lift"), rules.filter(min_count=10**6):
        view.write(f"{tmp_path}/r.parquet/")
        assert os.listdir(tmp_path / "r.parquet") == ["rulevault-00000.parquet"]
        assert pq.read_table(tmp_path / "r.parquet").to_pylist() == view.to_arrow().to_pylist()


def test_only_an_earlier_export_is_replaced_and_it_stays_private(rules, tmp_path):
    folder = tmp_path / "out" / "r.parquet"
    folder.parent.mkdir()
    rules.write(f"{folder}/")
    for part in folder.iterdir():
        part.chmod(0o600)
    rules.write(f"{folder}/")
    assert {part.stat().st_mode & 0o777 for part in folder.iterdir()} == {0o600}
    assert os.listdir(folder.parent) == ["r.parquet"]
    (folder / "notes.txt").write_text("mine")
    with pytest.raises(UsageError, match=r"holds notes\.txt"):
        rules.write(f"{folder}/")
    rules.write(tmp_path / "file.parquet")
    with pytest.raises(UsageError, match="is a file"):
        rules.write(f"{tmp_path}/file.parquet/")


def test_a_folder_that_was_mined_is_not_replaced(small_table, tmp_path):
    (folder := tmp_path / "data.parquet").mkdir()
    pq.write_table(pyarrow.csv.read_csv(small_table[0]), folder / "rulevault-00000.parquet")
    with rulevault.mine(folder) as result, pytest.raises(UsageError, match="data that was mined"):
        result.write(f"{folder}/")


def test_a_file_that_arrives_during_the_export_is_kept(rules, tmp_path):
    (folder := tmp_path / "r.parquet").mkdir()
    with pytest.raises(UsageError, match=r"holds notes\.txt"):
        rules.write(f"{folder}/", progress=lambda *_: (folder / "notes.txt").touch())
    assert os.listdir(folder) == ["notes.txt"] and not list(tmp_path.glob(".*.partial"))


@pytest.mark.parametrize("move", [1, 2])
def test_an_interruption_between_the_moves_leaves_one_whole_folder(
    rules, tmp_path, monkeypatch, move
):
    rules.write(folder := f"{tmp_path}/r.parquet/")
    rename, moves = Path.rename, itertools.count(1)

    def interrupted(*paths):
        rename(*paths)
        if next(moves) == move:
            raise KeyboardInterrupt

    monkeypatch.setattr(Path, "rename", interrupted)
    with pytest.raises(KeyboardInterrupt):
        rules.write(folder)
    assert pq.read_table(folder).num_rows == rules.count and not list(tmp_path.glob(".*.partial"))


def test_nothing_else_is_written_among_the_parts(tmp_path):
    (folder := tmp_path / "r.parquet").mkdir()
    with pytest.raises(UsageError, match="is inside"):
        check_outputs(f"{folder}/", folder / "stats.json")
    with pytest.raises(UsageError, match="is inside"):
        check_outputs(f"{folder}/", store=folder / "vault")


def test_the_name_of_a_folder_never_makes_a_file(rules, tmp_path):
    rules.write(f"{tmp_path}/r.parquet//")
    assert (tmp_path / "r.parquet").is_dir()
    with pytest.raises(UsageError, match="is a folder"):
        rules.write(f"{tmp_path}/r.csv/")
    for name in "r.parquet/", "new.parquet/":  # as `apply` and --stats would
        with pytest.raises(UsageError, match="is a folder"), whole_file(f"{tmp_path}/{name}"):
            pass


def test_the_command_writes_parts_that_apply_reads(cli, small_table):
    for name in "one.parquet", "many.parquet/":
        assert cli("mine", small_table[0], "--min-confidence", 0.6, "-o", name).returncode == 0
    one, many = (cli("apply", name, small_table[0]) for name in ("one.parquet", "many.parquet"))
    assert many.stdout == one.stdout and "->" in one.stdout


def test_the_best_rules_are_the_same_when_processes_share_the_scan(rules, small_table):
    with rulevault.mine(small_table[0], min_confidence=0.6, workers=1) as alone:
        assert rules.top(20) == alone.top(20) != []
        assert rules.top(5, min_count=3) == alone.top(5, min_count=3) != []


def test_a_large_table_s_lines_name_the_items_that_arrow_has(tmp_path):
    """With so many rules, the text of neighbouring narrow columns is joined beforehand."""
    header, rows = oracle.random_table(random.Random(3), 2500, [3, 2, 7, 3, 15, 3, 6, 4, 5], 4)
    with rulevault.mine(oracle.write_table(tmp_path / "t.csv", header, rows)) as result:
        result.write(tmp_path / "r.csv", counts_only=True)
        expected = result.to_arrow(counts_only=True).to_pylist()
    lines = [",".join([" & ".join(r.pop("antecedent")), *map(str, r.values())]) for r in expected]
    assert len(lines) > 200_000 and (tmp_path / "r.csv").read_text().splitlines()[1:] == lines
