"""A table's tuples as the miners scan them: equal ones merged into one with a weight."""

from collections.abc import Sequence

import numpy as np

from ..jit import Array, Records, kernel
from ..jit.intrinsics import prefetch
from ..model.hashing import Index, copy_record, find, home, index_bytes, new_index
from ..model.layout import high_of, weight_of
from ..model.rows import TUPLES, Table
from ..scheduler import scatter
from ..storage import Bucket, BucketId, BufferManager

_MIXER = 0x2545F4914F6CDD1D  # unrelated to the index's hash, so that a part fills all its slots
_AHEAD = 16
_PIECE_BYTES = 1 << 20
_MAX_ENTRIES = 1 << 21


def merge_equal(buffers: BufferManager, sources: Sequence[Bucket], name: BucketId) -> Bucket:
    """Merge each source in one pass, into one scratch bucket whose last word is the weight alone.

    Equal tuples that lie further apart than M2 can remember stay apart, which costs only time.
    Partitioning the result, and merging each part, brings them together.
    """
    writer = buffers.store.writer(TUPLES, 0, name, sources[0].empty(0), scratch=True)
    width = sources[0].shape[0]
    everything = np.full(width - 1, -1)
    for source in sources:
        capacity = min(source.records, _capacity(source, buffers.m2.free))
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


def is_fully_merged(merged: Bucket, m2_bytes: int) -> bool:
    """Whether `merge_equal` could remember every tuple that it wrote."""
    return merged.records <= _capacity(merged, m2_bytes)


def merge_all(buffers: BufferManager, source: Bucket) -> Bucket:
    """The distinct tuples in one bucket, for a miner that has no partition of its own."""
    merged, free = merge_equal(buffers, [source], "merged"), buffers.m2.free
    if is_fully_merged(merged, free):
        return merged
    count = max(2, min(2 * merged.records // _capacity(merged, free), free // 1024))
    mixers = _MIXER * (2 * np.arange(merged.shape[0] - 1) + 1)

    def part_of(tuples: Array) -> Array:
        return high_of(tuples[:, :-1] @ mixers) % count  # type: ignore[no-any-return]

    parts = list(scatter(buffers, merged, part_of, count, lambda part: ("part", part)).values())
    merged = merge_equal(buffers, parts, "merged")
    buffers.store.drop(*parts)
    return merged


def _capacity(tuples: Bucket, m2_bytes: int) -> int:
    """How many distinct tuples a merge remembers."""
    return max(1, min(m2_bytes // index_bytes(tuples.record_bytes) - 1, _MAX_ENTRIES))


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
        entries[slots[slot], last] += weight_of(tuples[row, last])
    return len(tuples)
