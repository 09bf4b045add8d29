"""Readers, writers and folders."""

import gc
import shutil
import tempfile
from pathlib import Path

import oracle
import pytest

import rulevault
from rulevault.storage import StoreFolder

FIXTURES = Path(__file__).parent.parent / "fixtures"


def test_readers_keep_the_old_result_while_one_run_writes(small_table, tmp_path, cli):
    path, expected = small_table
    store, seen = tmp_path / "s", []

    def meanwhile(stage, done, total):
        if stage.startswith("Length 2") and not seen:
            seen.extend([cli("info", store), cli("mine", path, "--store", store)])
            with pytest.raises(rulevault.UsageError, match="Another run"):
                rulevault.mine(path, store=store)

    with (
        rulevault.mine(path, min_confidence=0.6, store=store) as old,
        rulevault.open(store) as twin,
    ):
        with rulevault.mine(store=store, min_confidence=1, progress=meanwhile) as new:
            assert oracle.as_dict(new) == {k: n for k, n in expected.items() if n[0] == n[1]}
        assert oracle.as_dict(old) == oracle.as_dict(twin) == expected
    reader, writer = seen
    assert f"Found {len(expected):,} rules" in reader.stdout
    assert writer.returncode == 2 and "Another run" in writer.stderr


def test_a_store_never_replaces_what_is_not_its_own(small_table, tmp_path):
    path, other = small_table[0], oracle.write_table(tmp_path / "o.csv", "ay", ["x1", "z0"])
    for target in (tmp_path, other):
        with pytest.raises(rulevault.UsageError, match="not a RuleVault store"):
            rulevault.mine(path, store=target, overwrite=True)
    rulevault.mine(path, store=tmp_path / "s").close()
    with pytest.raises(rulevault.UsageError, match="--overwrite"):
        rulevault.mine(other, store=tmp_path / "s")
    with rulevault.open(tmp_path / "s") as result:
        assert result.stats["rows"] == 400
    with rulevault.mine(other, store=tmp_path / "s", overwrite=True) as result:
        assert len(result) == 2


def test_a_kept_store_holds_only_rows_and_rules(small_table, tmp_path):
    options = {"store": tmp_path / "s", "blocking": "random", "min_confidence": 0.3}
    with rulevault.mine(small_table[0], **options) as result:
        assert result.stats["io"]["candidates"]["pages_written"]
    with StoreFolder.read(tmp_path / "s") as store:
        assert {bucket.kind for bucket in store.buckets()} == {"tuples", "rules"}
    assert {path.name for path in (tmp_path / "s").iterdir()} == {"data.mdb", "rulevault.lock"}


def test_temporary_stores_go_away(small_table, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "tmp"))
    (tmp_path / "tmp").mkdir()
    result = rulevault.mine(small_table[0])
    assert len(result.top(3)) == 3
    del result
    gc.collect()
    with pytest.raises(rulevault.UsageError):
        rulevault.mine(small_table[0], target="nothing")
    assert not list((tmp_path / "tmp").iterdir())


@pytest.mark.parametrize("algorithm", ["families", "apriori"])
def test_stores_of_format_1_open_whole(algorithm):
    """The fixtures hold these rows, at confidence 0.5."""
    rows = [["x", "p", "1"], ["x", "?", "1"], ["x", "q", "0"], ["zé", "q", "0"]]
    if algorithm == "families":
        expected = oracle.class_rules("aby", rows, 0.5)
    else:
        expected = oracle.rules(oracle.baskets_of("aby", rows), 0.5)
    with rulevault.open(FIXTURES / f"store-1-{algorithm}") as result:
        assert oracle.as_dict(result) == expected
        assert result.stored.store.check() > 1
        assert result.stats["algorithm"] == algorithm


def test_a_store_of_format_1_is_mined_again_but_only_with_its_own_data(tmp_path):
    rows = [["x", "p", "1"], ["x", "?", "1"], ["x", "q", "0"], ["zé", "q", "0"]]
    same = oracle.write_table(tmp_path / "same.csv", "aby", rows)
    other = oracle.write_table(tmp_path / "other.csv", "aby", [*rows, rows[0]])
    for number, source in enumerate([None, same]):
        store = shutil.copytree(FIXTURES / "store-1-families", tmp_path / str(number))
        with pytest.raises(rulevault.UsageError, match="other data"):
            rulevault.mine(other, store=store)
        with rulevault.mine(source, store=store, min_confidence=0.9) as result:
            assert oracle.as_dict(result) == oracle.class_rules("aby", rows, 0.9)
