"""What a caller may try is either kept whole or refused at the call, with its true cause."""

import errno
import os
import resource
from contextlib import ExitStack

import lmdb
import numpy as np
import pytest

import rulevault
from rulevault import UsageError
from rulevault.errors import StoreError
from rulevault.storage import PageStore, environment
from rulevault.storage.btree_check import structural_fault

RECORDS = np.arange(10)


@pytest.fixture
def store(tmp_path):
    with PageStore.create(tmp_path / "s") as store:
        yield store


def reopened(store):
    store.close()
    return PageStore.open(store.path)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("call", ["write", "append", "drop", "commit"])
def test_a_forked_child_reads_but_cannot_write(store, call):
    bucket = store.write("k", 0, 0, RECORDS)
    arguments = {"drop": [bucket], "commit": []}.get(call, ["k", 0, 0, -RECORDS])
    child = os.fork()
    if not child:
        try:
            store.take_changes()  # is no way round it
            with pytest.raises(UsageError, match="forked"):
                getattr(store, call)(*arguments)
            assert store.read(bucket).tolist() == RECORDS.tolist()
            store.close()
            os._exit(0)
        finally:
            os._exit(1)
    assert os.waitpid(child, 0)[1] == 0
    with PageStore.open(store.path) as reader:
        assert not reader.buckets()  # the child committed nothing
    assert store.read(bucket).tolist() == RECORDS.tolist()


def test_a_catalog_keeps_tuple_keys_and_numpy_scalars(store):
    catalog = {"p": {(1, 2): 5, ("a", (3, None)): {np.int64(4): np.float32(0.5)}}}
    store.catalog |= catalog
    with reopened(store) as again:
        assert again.catalog == catalog


@pytest.mark.parametrize("value", [{1}, 1 << 70, RECORDS, "\udc80", np.longdouble(1)])
def test_a_catalog_that_cannot_be_saved_is_refused(store, value):
    store.catalog["p"] = value
    with pytest.raises(UsageError, match="catalog cannot be saved"):
        store.commit()
    PageStore.open(store.path).close()
    store.catalog.clear()


@pytest.mark.parametrize("name", [np.int64(7), (np.uint8(1), np.str_("a")), ((1, 2), 3)])
def test_ids_of_numpy_types_and_nested_ids_are_kept(store, name):
    store.append(np.str_("k"), np.int32(1), name, RECORDS)
    store.append("k", 1, name, RECORDS)
    with reopened(store) as again:
        assert again.bucket("k", 1, name).id == name
        assert len(again.read(again.bucket("k", 1, name))) == 20


@pytest.mark.parametrize("call", ["write", "append", "writer"])
def test_a_name_that_cannot_be_a_key_is_refused(store, call):
    ids = [tuple(range(1000, 1200)), "x" * 600, 1.5, [1], None, 1 << 64, "\udc80"]
    for name in [*(("k", 0, each) for each in ids), (3, 0, 0), ("k", 0.5, 0)]:
        with pytest.raises(UsageError, match="A bucket needs"):
            getattr(store, call)(*name, RECORDS)
    store.write("k", 0, "x" * 496, RECORDS)  # the longest that fits
    with reopened(store) as again:
        assert again.check() == 1


def test_records_that_would_be_misread_are_refused(store):
    with pytest.raises(UsageError, match="holds records"):
        store.writer("k", 0, 0, RECORDS).append(RECORDS.astype(np.int32))
    for records in (np.array(3), np.zeros(2, [(("title", "name"), "i4")])):
        with pytest.raises(UsageError, match="fixed width"):
            store.write("k", 0, 0, records)


def test_the_budget_error_is_public():
    assert rulevault.storage.BudgetError is rulevault.BudgetError


def test_a_large_host_has_reader_slots_and_running_out_says_so(store):
    bucket = store.write("k", 0, 0, RECORDS)
    with ExitStack() as readers:
        for _ in range(1024):
            readers.enter_context(store._environments[False].reading())
        with pytest.raises(StoreError, match="too many readers") as caught:
            store.read(bucket)
    assert "disk" not in str(caught.value).replace(str(store.path), "")


def test_running_out_of_memory_is_neither_a_full_disk_nor_damage(store, monkeypatch):
    store.close()
    monkeypatch.setattr(environment, "_map_size", lambda folder: 1 << 62)
    with pytest.raises(StoreError, match="out of memory") as caught:
        PageStore.open(store.path)
    assert type(caught.value) is StoreError
    assert isinstance(caught.value.__cause__, lmdb.Error)
    assert caught.value.__cause__.code == errno.ENOMEM


@pytest.mark.parametrize("system_page", [16 << 10, 64 << 10])
def test_a_file_is_judged_by_its_own_page_size(store, monkeypatch, system_page):
    monkeypatch.setattr(resource, "getpagesize", lambda: system_page)
    for number in range(4):
        store.write("k", 0, number, np.zeros(500))
        store.commit()
        assert structural_fault(store.path / "data.mdb") is None
    store.close()
    with (store.path / "data.mdb").open("ab") as file:
        file.write(bytes(100))
    assert "cut short" in structural_fault(store.path / "data.mdb")
