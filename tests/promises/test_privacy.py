"""A store shows its rows to nobody new, deletes only its own files, and is not left behind."""

import os
import shutil
import signal
import stat
import tempfile

import faults
import oracle
import pytest

import rulevault
from rulevault.storage import PageStore


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def interrupt(stage, done, total):
    if stage.startswith("Length 2"):
        raise KeyboardInterrupt


@pytest.fixture
def open_umask():
    before = os.umask(0)
    yield
    os.umask(before)


@pytest.mark.parametrize("exists", [False, True])
def test_a_store_is_private(small_table, tmp_path, open_umask, exists):
    store = tmp_path / "s"
    if exists:
        store.mkdir()
    with pytest.raises(KeyboardInterrupt):
        rulevault.mine(small_table[0], store=store, min_confidence=0.6, progress=interrupt)
    assert {mode(path) for path in store.rglob("*.mdb")} == {0o600}
    rulevault.mine(small_table[0], store=store).close()
    assert (mode(store), mode(store / "data.mdb")) == (0o777 if exists else 0o700, 0o600)


@pytest.mark.parametrize("chosen", [0o640, 0o400, 0o666])
def test_permissions_survive_mining_again(small_table, tmp_path, chosen):
    store, data = tmp_path / "s", tmp_path / "s/data.mdb"
    rulevault.mine(small_table[0], store=store).close()
    group = max([os.getegid(), *os.getgroups()]) if os.geteuid() else 4321
    os.chown(data, -1, group)
    os.utime(data, (0, 0))
    data.chmod(chosen)
    store.chmod(0o750)
    rulevault.mine(store=store, min_confidence=1).close()
    assert (mode(store), mode(data), data.stat().st_gid) == (0o750, chosen, group)
    assert data.stat().st_mtime > 0


@pytest.mark.parametrize("name", ["incoming", "draft"])
@pytest.mark.parametrize("kind", ["folder", "store", "pages"])
def test_a_users_folder_in_a_store_is_left_alone(small_table, tmp_path, name, kind):
    (path, expected), store = small_table, tmp_path / "s"
    rulevault.mine(path, store=store).close()
    if kind == "store":
        rulevault.mine(path, store=store / name).close()
    elif kind == "pages":
        PageStore.create(store / name).close()
    (store / name).mkdir(exist_ok=True)
    path, before = shutil.copy(path, store / name), contents(store / name)
    with pytest.raises(KeyboardInterrupt):
        rulevault.mine(path, store=store, min_confidence=0.6, progress=interrupt)
    with rulevault.mine(path, store=store, min_confidence=0.6) as result:
        assert result.stats["resumed"] and oracle.as_dict(result) == expected
    assert contents(store / name) == before
    assert set(os.listdir(store)) == {name, "data.mdb", "rulevault.lock"}


@pytest.mark.parametrize("confidence", [0.6, 1])
def test_a_users_file_in_our_draft_is_left_alone(small_table, tmp_path, confidence):
    store = tmp_path / "s"
    with pytest.raises(KeyboardInterrupt):
        rulevault.mine(small_table[0], store=store, min_confidence=0.6, progress=interrupt)
    (store / "draft/notes.txt").write_text("mine")
    rulevault.mine(small_table[0], store=store, min_confidence=confidence).close()
    assert contents(store / "draft") == {store / "draft/notes.txt": b"mine"}


def test_a_later_run_removes_only_temporary_stores_whose_owner_died(
    small_table, tmp_path, monkeypatch
):
    (path, expected), temporary = small_table, tmp_path / "tmp"
    faults.signalled(["mine", path], tmp_path, "Length", 1, signal.SIGKILL)
    (dead,) = temporary.iterdir()
    shutil.copytree(dead, temporary / "rulevault-copy")
    rulevault.mine(path, store=temporary / "rulevault-kept").close()
    monkeypatch.setattr(tempfile, "tempdir", str(temporary))
    with rulevault.mine(path, min_confidence=0.6) as live:
        assert not dead.exists()
        before = contents(temporary)
        assert faults.run(["mine", path], tmp_path).returncode == 0
        assert contents(temporary) == before and oracle.as_dict(live) == expected
    assert set(os.listdir(temporary)) == {"rulevault-copy", "rulevault-kept"}
