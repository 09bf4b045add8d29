"""A table's tuples as the miners scan them: equal ones merged into one with a weight."""

import numpy as np

from ..jit import Array, Records, kernel
from ..jit.intrinsics import prefetch
from ..storage import Bucket, BucketId, BufferManager
from .hashing import Index, copy_record, find, home, index_bytes, new_index
from .layout import LOW
from .rows import TUPLES, Table

_AHEAD = 16
_PIECE_BYTES = 1 << 20
_MAX_ENTRIES = 1 << 21


def merge_equal(buffers: BufferManager, source: Bucket, name: BucketId) -> Bucket:
    """Write a scratch bucket whose last word is the weight alone.

    Equal tuples that lie further apart than M2 can remember stay apart, which costs only time.
    """
    capacity = min(source.records, merge_capacity(source, buffers.m2.free))
    width = source.shape[0]
    everything = np.full(width - 1, -1)
    writer = buffers.store.writer(TUPLES, 0, name, source.empty(0), scratch=True)
    with new_index(buffers.m2, capacity, width) as index:
        index.slots[:] = 0
        filled = np.zeros(1, np.int64)
        for extent in source.pieces(min(buffers.m1.free, _PIECE_BYTES)):
            with buffers.block([extent]) as tuples:
                while len(tuples := tuples[_absorb(index, filled, tuples, everything) :]):
                    writer.append(index.entries[1:])
                    index.slots[:] = filled[0] = 0
        writer.append(index.entries[1 : filled[0] + 1])
    return writer.close()


def merge_capacity(tuples: Bucket, room: int) -> int:
    """How many distinct tuples a merge remembers."""
    return max(1, min(room // index_bytes(tuples.record_bytes) - 1, _MAX_ENTRIES))


def frequencies(table: Table) -> list[Array]:
    """For each antecedent column, the rows with each code. Code 0 is a missing cell."""
    layout = table.layout
    columns = [
        table.item_counts[first : first + size]
        for first, size in zip(layout.first[1:], layout.sizes[1:], strict=True)
    ]
    return [np.concatenate([[table.total - counts.sum()], counts]) for counts in columns]


def selective_first(table: Table) -> list[int]:
    """The antecedent columns, from the one on which two rows are least likely to agree."""
    agreeing = [int(counts @ counts) for counts in frequencies(table)]
    return sorted(range(len(agreeing)), key=agreeing.__getitem__)


@kernel
def _absorb(index: Index, filled: Array, tuples: Records, everything: Array) -> int:
    """Add tuples until the index is full, and return how many went in."""
    entries, slots = index.entries, index.slots
    last = tuples.shape[1] - 1
    for row in range(len(tuples)):
        if row + 2 * _AHEAD < len(tuples):  # the index is usually far larger than the cache
            prefetch(slots, home(slots, tuples, row + 2 * _AHEAD, everything))
            prefetch(entries, slots[home(slots, tuples, row + _AHEAD, everything)] * (last + 1))
        slot = find(slots, entries, tuples, row, everything)
        if not slots[slot]:
            if filled[0] == len(entries) - 1:
                return row
            filled[0] += 1
            slots[slot] = filled[0]
            copy_record(entries, filled[0], tuples, row)
            entries[filled[0], last] = 0
        entries[slots[slot], last] += tuples[row, last] & LOW
    return len(tuples)
