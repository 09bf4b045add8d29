import numpy as np
import pytest

from rulevault.scheduler import Block, replace_when_hyperedge_is_empty
from rulevault.storage import BufferManager, PageStore


@pytest.mark.parametrize(
    ("cells_by_block", "reads", "write_backs"),
    [
        ([[1], [1], [2], [2]], 2, 0),  # 2 takes the place of 1, whose hyperedge is empty
        ([[1], [2], [2], [1]], 3, 1),  # 1 is still needed, so it stays, and 2 finds no room
        ([[1, 2], [1, 2], [2], [2]], 3, 1),  # 2 moves in as soon as 1 has gone
    ],
)
def test_m2_has_room_to_keep_one_c_bucket(tmp_path, cells_by_block, reads, write_backs):
    with PageStore.create(tmp_path / "s") as store:
        tuples = store.write("tuples", 0, 0, np.arange(4))
        schedule = [
            Block([extent], dict.fromkeys(cells, np.array([[0, 1]])))
            for extent, cells in zip(tuples.pieces(8), cells_by_block, strict=True)
        ]
        c_buckets = {cell: [store.write("c", 1, cell, np.zeros(10, np.int64))] for cell in (1, 2)}
        buffers, before, sums = BufferManager(store, 8, 160, headroom=80), store.io(), {}

        def write_back(bucket, records):
            return store.write("c", 1, ("copy", bucket.id), records)

        def count(match):
            assert match.bucket.id not in sums
            match.candidates[:] += 10 ** match.tuples[0]
            if match.hyperedge_is_empty:
                sums[match.bucket.id] = match.candidates[0]

        replace_when_hyperedge_is_empty(buffers, schedule, c_buckets, count, write_back)
        moved = (store.io() - before).total("c")
    assert (moved.pages_read, moved.pages_written) == (reads, write_backs)
    assert buffers.m2.used == 0
    assert sums == {
        cell: sum(10**n for n, cells in enumerate(cells_by_block) if cell in cells)
        for cell in (1, 2)
    }
