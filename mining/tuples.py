"""A table's tuples as the miners scan them: equal ones merged into one with a weight."""

import numpy as np

from ..jit import Array, Records, kernel
from ..jit.intrinsics import prefetch
from ..model.hashing import Index, copy_record, find, home, index_bytes, new_index
from ..model.layout import LOW
from ..model.rows import TUPLES, Table
from ..scheduler import scatter
from ..storage import Bucket, BucketId, BucketWriter, BufferManager

_MIXER = 0x2545F4914F6CDD1D  # unrelated to the index's hash, so that a part fills all its slots
_AHEAD = 16
_PIECE_BYTES = 1 << 20
_MAX_ENTRIES = 1 << 21


def merge_equal(buffers: BufferManager, source: Bucket, name: BucketId) -> Bucket:
    """Write a scratch bucket whose last word is the weight alone, in one pass.

    Equal tuples that lie further apart than M2 can remember stay apart, which costs only time.
    """
    writer = buffers.store.writer(TUPLES, 0, name, source.empty(0), scratch=True)
    _merge_into(buffers, source, writer)
    return writer.close()


def merge_all(buffers: BufferManager, source: Bucket) -> Bucket:
    """The same, but tuples that M2 cannot remember are dealt out by hash and merged again."""
    merged = merge_equal(buffers, source, "merged")
    capacity = merge_capacity(merged, buffers.m2.free)
    if merged.records <= capacity:
        return merged
    parts = max(2, min(2 * merged.records // capacity, buffers.m2.free // 1024))
    mixers = _MIXER * (2 * np.arange(merged.shape[0] - 1) + 1)

    def part_of(tuples: Array) -> Array:
        return ((tuples[:, :-1] * mixers).sum(axis=1) >> 32) % parts  # type: ignore[no-any-return]

    dealt = scatter(buffers, merged, part_of, parts, lambda part: ("dealt", part))
    writer = buffers.store.writer(TUPLES, 0, "merged", merged.empty(0), scratch=True)
    for bucket in dealt.values():
        _merge_into(buffers, bucket, writer)
    buffers.store.drop(*dealt.values())
    return writer.close()


def _merge_into(buffers: BufferManager, source: Bucket, writer: BucketWriter) -> None:
    capacity = min(source.records, merge_capacity(source, buffers.m2.free))
    width = source.shape[0]
    everything = np.full(width - 1, -1)
    with new_index(buffers.m2, capacity, width) as index:
        index.slots[:] = 0
        filled = np.zeros(1, np.int64)
        for extent in source.pieces(min(buffers.m1.free, _PIECE_BYTES)):
            with buffers.block([extent]) as tuples:
                while len(tuples := tuples[_absorb(index, filled, tuples, everything) :]):
                    writer.append(index.entries[1:])
                    index.slots[:] = filled[0] = 0
        writer.append(index.entries[1 : filled[0] + 1])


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
