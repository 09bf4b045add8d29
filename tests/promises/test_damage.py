"""A damaged store gives the right answer or says that it is damaged."""

import mmap
import shutil

import faults
import oracle
import pytest

import rulevault
from rulevault.storage import PageStore, StoreFolder


@pytest.fixture
def store(small_table, tmp_path):
    rulevault.mine(small_table[0], min_confidence=0.6, store=tmp_path / "s", memory="2MB").close()
    return tmp_path / "s"


def test_seeded_damage(store, small_table):
    data, noticed = (store / "data.mdb").read_bytes(), 0
    for seed in range(600):
        (store / "data.mdb").unlink()
        (store / "data.mdb").write_bytes(faults.damage(data, seed))
        try:
            with StoreFolder.read(store) as pages:
                pages.check()
            checks = True
        except rulevault.DamagedStoreError:
            checks = False
        try:
            with rulevault.open(store) as result:
                assert oracle.as_dict(result) == small_table[1], seed
        except rulevault.DamagedStoreError as error:
            assert not checks and str(store) in str(error)
            noticed += 1
    assert noticed > 200


def test_a_file_that_ends_inside_a_long_page_is_noticed(tmp_path):
    with PageStore.create(tmp_path / "s") as pages:
        for _ in range(5):  # frees pages for the tree, so that the long value ends the file
            pages.commit()
        pages.catalog["long"] = bytes(1_000_000)
    data = tmp_path / "s/data.mdb"
    with data.open("r+b") as file:
        file.truncate(data.stat().st_size - mmap.PAGESIZE * 3)
    with pytest.raises(rulevault.DamagedStoreError):
        PageStore.open(tmp_path / "s")


def test_the_command_line_names_the_damage_and_the_way_out(store, small_table, cli):
    assert "is intact" in cli("check", store).stdout
    (store / "data.mdb").write_bytes(b"")
    for arguments in (["check"], ["info"], ["rules"], ["mine", small_table[0], "--store"]):
        done = cli(*arguments, store)
        assert done.returncode == 1 and "is damaged" in done.stderr
    assert cli("mine", small_table[0], "--store", store, "--overwrite").returncode == 0
    assert cli("check", store).returncode == 0


def test_a_damaged_draft_is_mined_again(small_table, tmp_path):
    def interrupt(stage, done, total):
        if stage.startswith("Length 2"):
            raise KeyboardInterrupt

    options = {"min_confidence": 0.6, "store": tmp_path / "s", "memory": "1MB"}
    with pytest.raises(KeyboardInterrupt):
        rulevault.mine(small_table[0], progress=interrupt, **options)
    (tmp_path / "s").rename(tmp_path / "kept")
    for seed in range(60):
        shutil.copytree(tmp_path / "kept", tmp_path / "s")
        file = tmp_path / "s/draft" / ("data.mdb" if seed // 6 % 2 else "scratch/data.mdb")
        file.write_bytes(faults.damage(file.read_bytes(), seed))
        with rulevault.mine(small_table[0], **options) as result:
            assert oracle.as_dict(result) == small_table[1], seed
        shutil.rmtree(tmp_path / "s")
