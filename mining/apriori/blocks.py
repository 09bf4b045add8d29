"""The rows as Apriori scans them: T-blocks of ranked items, trimmed as the search narrows."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from ...jit import Array, kernel
from ...jit.intrinsics import prefetch
from ...model.rows import TUPLES, RowBatch, Rows, starts_of
from ...storage import Bucket, BufferManager

DROPPED = -1  # the rank of an item that can be in no rule
_LARGEST_BLOCK = 32 << 20
_BATCH_ITEMS = 1 << 19


class IndexedRows(NamedTuple):
    """Rows with rising items, and for each item the rows in which it occurs. All int32."""

    starts: Array
    weights: Array  # equal ones are mostly adjacent
    items: Array
    present: Array  # the distinct items, rising
    occurrence_starts: Array  # by place in `present`
    occurrences: Array


class StoredBlock(NamedTuple):
    """A T-block's arrays, end to end in one bucket."""

    ends: list[int]
    pages: Bucket
    longest: int  # row


class _RankedRows(NamedTuple):
    lengths: Array
    weights: Array
    items: Array


def block_bytes(rows: int, items: int, ranks: int) -> int:
    return 8 * (rows + items + min(items, ranks) + 1)


def write_blocks(buffers: BufferManager, rows: Rows, ranks: Array) -> list[StoredBlock]:
    """Rank the input's items. A row with fewer than two that are frequent matches no rule."""
    batches = rows.batches(buffers.store, min(buffers.m1.capacity // 96, _BATCH_ITEMS))
    return _write(buffers, "ranked", (_ranked(batch, ranks, 2) for batch in batches), ranks)


def trim(
    buffers: BufferManager, blocks: Sequence[StoredBlock], name: str, alive: Array, shortest: int
) -> list[StoredBlock]:
    """Drop the items that no node has, and then the rows that are too short for any candidate."""
    ranks = np.where(alive, np.arange(len(alive), dtype=np.int32), np.int32(DROPPED))

    def trimmed(stored: StoredBlock) -> _RankedRows:
        with loaded(buffers, stored) as block:
            starts, weights = block.starts.astype(np.int64), block.weights.astype(np.int64)
            return _ranked(RowBatch(starts, block.items, weights, weights), ranks, shortest)

    return _write(buffers, name, map(trimmed, blocks), ranks)


@contextmanager
def loaded(buffers: BufferManager, block: StoredBlock) -> Iterator[IndexedRows]:
    with buffers.block([block.pages.whole()]) as raw:
        yield IndexedRows(*(raw[a:b] for a, b in zip([0, *block.ends], block.ends, strict=False)))


@kernel
def rows_with(block: IndexedRows, item: int) -> tuple[int, int]:
    """The range of `occurrences` that lists an item's rows."""
    low, high = 0, len(block.present)
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if block.present[middle] < item else (low, middle)
    if low == len(block.present) or block.present[low] != item:
        return 0, 0
    return block.occurrence_starts[low] + 0, block.occurrence_starts[low + 1] + 0


@kernel
def fetch_ahead(block: IndexedRows, rows: Array, at: int) -> None:
    """An item's rows lie far apart, and each takes two dependent loads."""
    if at + 8 < len(rows):
        prefetch(block.starts, rows[at + 8])
        prefetch(block.weights, rows[at + 8])
        prefetch(block.items, block.starts[rows[at + 4] + 1] - 1)
        prefetch(block.items, block.starts[rows[at + 4] + 1] - 12)


def _ranked(batch: RowBatch, ranks: Array, shortest: int) -> _RankedRows:
    lengths, weights = np.empty((2, len(batch.weights)), np.int32)
    out = _RankedRows(lengths, weights, np.empty_like(batch.items))
    kept = _rank(*batch[:3], np.argsort(batch.weights, kind="stable"), ranks, shortest, out)
    return _RankedRows(
        out.lengths[:kept], out.weights[:kept], out.items[: out.lengths[:kept].sum()]
    )


def _write(
    buffers: BufferManager, name: str, parts: Iterable[_RankedRows], ranks: Array
) -> list[StoredBlock]:
    """Fill each T-block as far as M1 allows: every one costs a walk of the whole trie."""
    room, count = min(buffers.m1.capacity, _LARGEST_BLOCK), int(ranks.max()) + 1
    blocks: list[StoredBlock] = []
    waiting: list[_RankedRows] = []
    rows = items = 0

    def flush() -> None:
        with buffers.m1.hold(block_bytes(rows, items, count)):
            lengths, weights, contents = map(np.concatenate, zip(*waiting, strict=True))
            waiting.clear()
            block = _indexed(lengths, weights, contents, count)
            writer = buffers.store.writer(TUPLES, 0, (name, len(blocks)), contents, scratch=True)
            for array in block:
                writer.append(array)
        ends = np.cumsum([*map(len, block)]).tolist()
        blocks.append(StoredBlock(ends, writer.close(), int(lengths.max())))

    for part in parts:
        if rows and block_bytes(rows + len(part.lengths), items + len(part.items), count) > room:
            flush()
            rows = items = 0
        waiting.append(part)
        rows, items = rows + len(part.lengths), items + len(part.items)
    if rows:
        flush()
    return blocks


def _indexed(lengths: Array, weights: Array, items: Array, ranks: int) -> IndexedRows:
    starts = starts_of(lengths).astype(np.int32)
    cursors, occurrences = np.zeros(ranks + 2, np.int32), np.empty_like(items)
    _index(starts, items, cursors, occurrences)
    present = np.flatnonzero(np.diff(cursors[:-1])).astype(np.int32)
    return IndexedRows(
        starts, weights, items, present, cursors[np.append(present, ranks)], occurrences
    )


@kernel
def _rank(
    starts: Array,
    items: Array,
    weights: Array,
    order: Array,
    ranks: Array,
    shortest: int,
    out: _RankedRows,
) -> int:
    """Take the rows in `order`, and sort each one's ranks by insertion. Returns the rows kept."""
    kept = start = 0
    for row in order:
        stop = start
        for item in items[starts[row] : starts[row + 1]]:
            if ranks[item] != DROPPED:
                at = stop
                while at > start and out.items[at - 1] > ranks[item]:
                    out.items[at] = out.items[at - 1]
                    at -= 1
                out.items[at] = ranks[item]
                stop += 1
        if stop - start >= shortest:
            out.lengths[kept], out.weights[kept] = stop - start, weights[row]
            kept, start = kept + 1, stop
    return kept


@kernel
def _index(starts: Array, items: Array, cursors: Array, occurrences: Array) -> None:
    """A counting sort, after which item i's rows are `occurrences[cursors[i] : cursors[i + 1]]`."""
    for item in items:
        cursors[item + 2] += 1
    for item in range(2, len(cursors)):
        cursors[item] += cursors[item - 1]
    for row in range(len(starts) - 1):
        for item in items[starts[row] : starts[row + 1]]:
            occurrences[cursors[item + 1]] = row
            cursors[item + 1] += 1
