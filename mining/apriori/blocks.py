"""The rows as Apriori scans them: T-blocks of ranked items, trimmed as the search narrows."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

import numpy as np

from ...jit import Array, kernel
from ...storage import Bucket, BucketId, BufferManager
from ..rows import TUPLES, RowBatch, Rows

DROPPED = -1  # the rank of an item that can be in no rule
_MAX_BLOCK_ITEMS = 1 << 21


class StoredBlock(NamedTuple):
    """One int32 bucket: the rows' starts, then their weights, then their items."""

    rows: int
    pages: Bucket

    @property
    def loaded_bytes(self) -> int:
        return 2 * self.pages.nbytes


class TBlock(NamedTuple):
    """Rows in order of weight, each with rising items, and the rows in which each item occurs."""

    starts: Array
    weights: Array
    items: Array
    occurrence_starts: Array
    occurrences: Array


def write_blocks(buffers: BufferManager, rows: Rows, ranks: Array) -> list[StoredBlock]:
    """Rank the input's items. A row with fewer than two that are frequent matches no rule."""
    batches = rows.batches(buffers.store, min(buffers.m1.capacity // 24, _MAX_BLOCK_ITEMS))
    blocks = (_write(buffers, ("ranked", n), batch, ranks, 2) for n, batch in enumerate(batches))
    return [block for block in blocks if block.rows]


def trim(
    buffers: BufferManager, block: StoredBlock, name: BucketId, alive: Array, shortest: int
) -> StoredBlock:
    """Drop the items that no node has, and then the rows that are too short for any candidate."""
    with buffers.block([block.pages.whole()]) as raw:
        starts, weights, items = _parts(block, raw)
        batch = RowBatch(starts.astype(np.int64), items, weights.astype(np.int64), weights)
        ranks = np.where(alive, np.arange(len(alive), dtype=np.int32), np.int32(DROPPED))
        return _write(buffers, name, batch, ranks, shortest)


@contextmanager
def loaded(buffers: BufferManager, block: StoredBlock, ranks: int) -> Iterator[TBlock]:
    with ExitStack() as stack:
        starts, weights, items = _parts(
            block, stack.enter_context(buffers.block([block.pages.whole()]))
        )
        occurrences = stack.enter_context(buffers.m1.array(items.shape, np.int32))
        indexed = TBlock(starts, weights, items, np.zeros(ranks + 2, np.int32), occurrences)
        _index(indexed)
        yield indexed


def _parts(block: StoredBlock, raw: Array) -> tuple[Array, Array, Array]:
    return (
        raw[: block.rows + 1],
        raw[block.rows + 1 : 2 * block.rows + 1],
        raw[2 * block.rows + 1 :],
    )


def _write(
    buffers: BufferManager, name: BucketId, batch: RowBatch, ranks: Array, shortest: int
) -> StoredBlock:
    rows = len(batch.weights)
    with buffers.m1.array((2 * rows + 1 + len(batch.items),), np.int32) as raw:
        starts, weights, items = raw[: rows + 1], raw[rows + 1 : 2 * rows + 1], raw[2 * rows + 1 :]
        order = np.argsort(batch.weights, kind="stable")
        kept = _rank(*batch[:3], order, ranks, shortest, starts, weights, items)
        writer = buffers.store.writer(TUPLES, 0, name, raw, scratch=True)
        for part in starts[: kept + 1], weights[:kept], items[: starts[kept]]:
            writer.append(part)
    return StoredBlock(kept, writer.close())


@kernel
def _rank(
    old_starts: Array,
    old_items: Array,
    old_weights: Array,
    order: Array,
    ranks: Array,
    shortest: int,
    starts: Array,
    weights: Array,
    items: Array,
) -> int:
    kept = starts[0] = 0
    for row in order:
        start = stop = starts[kept]
        for item in old_items[old_starts[row] : old_starts[row + 1]]:
            if ranks[item] != DROPPED:
                at = stop
                while at > start and items[at - 1] > ranks[item]:
                    items[at] = items[at - 1]
                    at -= 1
                items[at] = ranks[item]
                stop += 1
        if stop - start >= shortest:
            weights[kept] = old_weights[row]
            kept += 1
            starts[kept] = stop
    return kept


@kernel
def _index(block: TBlock) -> None:
    """A counting sort. Item i's rows are `occurrences[starts[i] : starts[i + 1]]`."""
    cursors = block.occurrence_starts
    for item in block.items:
        cursors[item + 2] += 1
    for item in range(2, len(cursors)):
        cursors[item] += cursors[item - 1]
    for row in range(len(block.weights)):
        for item in block.items[block.starts[row] : block.starts[row + 1]]:
            block.occurrences[cursors[item + 1]] = row
            cursors[item + 1] += 1
