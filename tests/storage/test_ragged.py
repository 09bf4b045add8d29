"""Records of varying length, against lists of lists."""

import random

import numpy as np
import pytest

from rulevault import BudgetError, UsageError
from rulevault.storage import BufferManager, PageStore, Ragged, RaggedBucket, in_batches


def some_lists(chance):
    lengths = chance.choices([0, 1, 3, 8, 200], [3, 3, 3, 3, 1], k=chance.choice([0, 1, 5, 90]))
    return [[chance.randrange(1000) for _ in range(length)] for length in lengths]


@pytest.mark.parametrize("seed", range(25))
def test_appended_records_reopen_whole_in_parts_and_in_pieces(tmp_path, seed):
    chance, lists = random.Random(seed), []
    with PageStore.create(tmp_path, 128) as store:
        RaggedBucket.write(store, "k", 1, "a", Ragged.of([[9]], np.uint16))
        for call in RaggedBucket.write, RaggedBucket.append, RaggedBucket.append:
            lists += (more := some_lists(chance))
            call(store, "k", 1, "a", Ragged.of(more, np.uint16))
    with PageStore.open(tmp_path) as store:
        (bucket,) = RaggedBucket.find_all(store, "k")
        assert bucket.read(store).tolist() == lists
        for _ in range(2):
            for limit in 1, 40, 300, 2000:
                expected = list(in_batches(lists, limit - 8, lambda record: 8 + 2 * len(record)))
                assert [p.read(store).tolist() for p in bucket.pieces(store, limit)] == expected
            start, stop = chance.randint(0, 20), chance.randint(-20, 200)
            bucket, lists = bucket.part(store, start, stop), lists[start:stop]
            assert bucket.read(store).tolist() == lists


def test_buffers_are_charged(tmp_path):
    with PageStore.create(tmp_path) as store:
        bucket = RaggedBucket.write(store, "k", 0, 0, Ragged.of([range(50)] * 9, np.int64))
        buffers = BufferManager(store, 1000, 100)
        assert [len(records) for records in bucket.scan(buffers)] == [2, 2, 2, 2, 1]
        assert (buffers.m1.peak, buffers.m1.used) == (2 * 408 + 8, 0)
        with pytest.raises(BudgetError):
            list(bucket.scan(buffers, buffers.m2))
        store.drop(*bucket.buckets)
        assert not store.buckets()


def test_selecting():
    records = Ragged.of([[1, 2], [], (3,)], np.int8)
    assert records.take([2, 0, 1, -1]).tolist() == [[3], [1, 2], [], [3]]
    assert records.take(records.lengths != 1).tolist() == [[1, 2], []]
    assert records.take([]).tolist() == [] and records[-1].tolist() == [3]
    with pytest.raises(IndexError):
        records[3]


@pytest.mark.parametrize("offsets", [[], [1, 3], [0, 2], [0, 2, 1, 3], [0.0, 3.0], [[0, 3]]])
def test_wrong_offsets_are_refused(offsets):
    with pytest.raises(UsageError, match="Offsets"):
        Ragged([1, 2, 3], offsets)
