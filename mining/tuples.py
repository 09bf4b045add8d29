"""A table's tuples as the miners scan them: equal ones merged into one with a weight."""

from collections.abc import Callable
from functools import partial

import numpy as np

from ..jit import Array, Records, kernel
from ..jit.intrinsics import prefetch
from ..model.hashing import HashTable, copy_record, find, home, index_bytes, new_index
from ..model.layout import high_of, weight_of
from ..model.rows import TUPLES, Table
from ..scheduler import Pool, scatter
from ..storage import Bucket, BufferManager, Chain

_MIXER = 0x2545F4914F6CDD1D  # unrelated to the index's hash, so that a part fills all its slots
_AHEAD = 16
_PIECE_BYTES = 1 << 20
_MAX_ENTRIES = 1 << 21


def merge_shares(pool: Pool, tuples: Chain) -> Chain:
    """Have each worker merge its share. In the result, a tuple's last word is its weight alone."""
    shares = [Chain(tuple(tuples.buckets[n] for n in some)) for some in pool.shares(tuples.parts)]
    return Chain(tuple(pool.each("Merging equal rows", _merge, shares, "merged")))


def partition_tuples(
    pool: Pool, merged: Chain, label: Callable[[Array], Array], labels: int
) -> dict[int, Bucket]:
    """Replace the result of `merge_shares` with a bucket of distinct tuples for each label."""
    if labels == 1 and _is_distinct(merged, pool):
        return {0: merged.buckets[0]}
    dealt = pool.each("Partitioning", _deal, merged.parts, label, labels)
    pool.store.drop(*merged.buckets)
    if _is_distinct(merged, pool):
        return dealt[0]
    found = sorted(set().union(*dealt))
    parts = [Chain(tuple(some[each] for some in dealt if each in some)) for each in found]
    buckets = pool.each("Partitioning", _merge, parts, "distinct")
    pool.store.drop(*(bucket for part in parts for bucket in part.buckets))
    return dict(zip(found, buckets, strict=True))


def merge_all(pool: Pool, tuples: Chain) -> Chain:
    """The distinct tuples, for a miner that has no partition of its own."""
    merged, m2 = merge_shares(pool, tuples), pool.budget.m2
    if _is_distinct(merged, pool):
        return merged
    count = max(
        2, pool.budget.workers, min(2 * merged.records // _capacity(merged, m2), m2 // 1024)
    )
    return Chain(tuple(partition_tuples(pool, merged, partial(_hashed, count), count).values()))


def _hashed(count: int, tuples: Array) -> Array:
    mixers = _MIXER * (2 * np.arange(tuples.shape[1] - 1) + 1)
    return high_of(tuples[:, :-1] @ mixers) % count  # type: ignore[no-any-return]


def _deal(
    buffers: BufferManager, number: int, part: Chain, label: Callable[[Array], Array], labels: int
) -> dict[int, Bucket]:
    return scatter(buffers, part, label, labels, lambda each: ("dealt", number, each))


def _merge(buffers: BufferManager, number: int, source: Chain, name: str) -> Bucket:
    """Merge in one pass. Equal tuples that lie further apart than M2 can remember stay apart.

    That costs only time, and partitioning the result brings them together.
    """
    like = source.empty(0)
    writer = buffers.store.writer(TUPLES, 0, (name, number), like, scratch=True)
    everything, filled = np.full(like.shape[1] - 1, -1), np.zeros(1, np.int64)
    capacity = min(source.records, _capacity(source, buffers.m2.free))
    with new_index(buffers.m2, capacity, like.shape[1]) as index:
        index.slots[:] = 0
        for extent in source.pieces(min(buffers.m1.free, _PIECE_BYTES)):
            with buffers.block([extent]) as tuples:
                while len(tuples := tuples[_absorb(index, filled, tuples, everything) :]):
                    writer.append(index.entries[1:])
                    index.slots[:] = filled[0] = 0
        writer.append(index.entries[1 : filled[0] + 1])
    return writer.close()


def _is_distinct(merged: Chain, pool: Pool) -> bool:
    """Whether one merge made them, and could remember every tuple that it wrote."""
    return len(merged.buckets) == 1 and merged.records <= _capacity(merged, pool.budget.m2)


def _capacity(tuples: Chain, m2_bytes: int) -> int:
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
def _absorb(index: HashTable, filled: Array, tuples: Records, everything: Array) -> int:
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
