import os
import resource
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest

from rulevault import DamagedStoreError, UsageError
from rulevault.storage import BudgetError, BufferManager, Extent, PageStore, Traffic

PAIRS = np.arange(2000).reshape(-1, 2)  # 1,000 records of 16 bytes; a 1 KB page holds 62


@pytest.fixture
def store(tmp_path):
    with PageStore.create(tmp_path / "s", page_bytes=1024) as store:
        yield store


def test_page_counts_worked_by_hand(store):
    bucket = store.write("tuples", 3, 7, PAIRS)
    assert store.io().total("tuples", 3) == Traffic(0, 17, 0, 1000, bytes_written=16_000)

    before = store.io()
    assert (store.read(bucket) == PAIRS).all()
    assert (store.io() - before).total() == Traffic(17, 0, 1000, bytes_read=16_000)

    before = store.io()
    assert (store.read(Extent(bucket, 61, 63)) == PAIRS[61:63]).all()
    assert (store.io() - before).total() == Traffic(2, 0, 124, bytes_read=124 * 16)

    before = store.io()
    store.append("tuples", 3, 7, PAIRS[:60])  # 8 on the last page, and 60 more: 62 + 6
    assert (store.io() - before).total() == Traffic(1, 2, 8, 68, 8 * 16, 68 * 16)
    assert store.io().total("rules") == Traffic()


def test_own_record_types_and_catalog_survive_reopening(tmp_path):
    kind = np.dtype([("who", "S5"), ("where", "<f4", (2,)), ("n", "<u2")])
    records = np.array([(b"ann", (1.5, 2), 7), (b"bo", (0, -1), 9)], kind)
    with PageStore.create(tmp_path / "s") as store:
        store.append("visits", 0, ("north", 2), records)
        store.append("visits", 0, ("north", 2), records[:1])
        store.catalog["note"] = {"days": [1, 2]}
    with PageStore.open(tmp_path / "s") as store:
        found = store.read(store.bucket("visits", 0, ("north", 2)))
        assert found.dtype == kind
        assert found["n"].tolist() == [7, 9, 7]
        assert store.catalog == {"note": {"days": [1, 2]}}
        with pytest.raises(UsageError, match="reading only"):
            store.write("visits", 0, 1, records)


def test_wrong_records_are_refused(store):
    store.append("tuples", 0, 1, PAIRS)
    with pytest.raises(UsageError, match="holds records"):
        store.append("tuples", 0, 1, PAIRS.astype(np.int32))
    with pytest.raises(UsageError, match="fixed width"):
        store.append("tuples", 0, 2, np.array([{}, []], object))


@pytest.mark.parametrize("change", ["write", "append", "drop"])
def test_what_was_committed_outlives_uncommitted_changes(tmp_path, change):
    with PageStore.create(tmp_path / "s", 1024) as store:
        store.write("tuples", 0, 1, PAIRS)
    with pytest.raises(KeyboardInterrupt), PageStore.open(tmp_path / "s", writable=True) as store:
        store.write("tuples", 0, 2, PAIRS)
        if change == "drop":
            store.drop(store.bucket("tuples", 0, 1))
        else:
            getattr(store, change)("tuples", 0, 1, -PAIRS)
        raise KeyboardInterrupt
    with PageStore.open(tmp_path / "s", writable=True) as store:
        (bucket,) = store.buckets()
        assert (store.read(bucket) == PAIRS).all()


def test_one_writer_and_many_readers(store):
    bucket = store.write("tuples", 0, 1, PAIRS)
    store.commit()
    with pytest.raises(UsageError, match="Another run"):
        PageStore.open(store.path, writable=True)
    with PageStore.open(store.path) as one, PageStore.open(store.path) as two:
        store.write("tuples", 0, 2, PAIRS)
        assert one.buckets() == two.buckets() == [bucket]
    assert (store.read(bucket) == PAIRS).all()


def test_a_page_under_another_key_is_noticed(store):
    bucket = store.write("tuples", 0, 1, PAIRS)
    environment = store._environments[False]
    first, second = [key for key in environment.scan_keys() if key.startswith(bucket.key)][:2]
    with environment.reading() as transaction:
        page = bytes(transaction.get(first))
    environment.write([(second, page)])
    with pytest.raises(DamagedStoreError, match="page 1 "):
        store.read(bucket)


def test_an_unknown_format_is_refused_by_name(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("rulevault.storage.catalog.FORMAT_VERSION", 99)
        PageStore.create(tmp_path / "s").close()
    with pytest.raises(UsageError, match="format version 99"):
        PageStore.open(tmp_path / "s")


def test_works_under_an_address_space_limit(tmp_path):
    script = (
        "import sys, numpy; from rulevault.storage import PageStore\n"
        "s = PageStore.create(sys.argv[1]); print(s.read(s.write('a', 0, 0, numpy.arange(3))))"
    )
    done = subprocess.run(
        [sys.executable, "-c", script, tmp_path / "s"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (3 << 30, 3 << 30)),
        env={**os.environ, "OPENBLAS_NUM_THREADS": "1"},
        capture_output=True,
        text=True,
    )
    assert done.stdout == "[0 1 2]\n", done.stderr


def test_a_kept_bucket_is_read_once_and_one_without_room_every_time(store):
    kept, streamed = (store.write("candidates", 1, n, PAIRS) for n in range(2))
    buffers = BufferManager(store, m1_bytes=100, m2_bytes=32_000, headroom=16_000)
    before = store.io()
    for blocks_left in (2, 1, 0):
        for bucket in (kept, streamed):
            with buffers.pinned(bucket, keep=blocks_left > 0) as records:
                assert (records == PAIRS).all()
    assert (store.io() - before).pages_read == 17 * (1 + 3)
    assert buffers.stats() == (100, 32_000, 0, 32_000, 2, 4)
    assert buffers.m2.used == 0


def test_the_memory_really_held_is_what_m2_is_charged(store):
    buckets = [store.write("candidates", 1, n, np.zeros(25_000)) for n in range(8)]  # 200 KB each
    buffers = BufferManager(store, 0, 700_000, headroom=200_000)
    tracemalloc.start()
    try:
        for keep, charged in ((True, 400_000), (False, 0)):
            for bucket in buckets:
                with buffers.pinned(bucket, keep=keep):
                    pass
            held, peak = tracemalloc.get_traced_memory()
            assert charged == buffers.m2.used == pytest.approx(held, abs=90_000)
            assert 600_000 == buffers.m2.peak == pytest.approx(peak, abs=90_000)
    finally:
        tracemalloc.stop()


def test_a_bucket_larger_than_its_buffer_is_refused_whole_but_can_be_scanned(store):
    bucket = store.write("tuples", 0, 1, PAIRS)
    buffers = BufferManager(store, 2000, 2000)
    with pytest.raises(BudgetError), buffers.pinned(bucket):
        pass
    assert (np.concatenate([part.copy() for part in buffers.scan(bucket)]) == PAIRS).all()
    assert buffers.stats().m1_peak == 2 * 62 * 16
