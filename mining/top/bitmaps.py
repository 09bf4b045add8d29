"""The rows as one bitmap an item, in slices that are stored once and read by every task.

model/matching.py gives each item a full bitmap, which is 180 MB for 88,000 baskets of 16,000
products. Here an item has a list of its words that are not 0, and only common items have the full
bitmap as well. A slice's rows have one weight: a row is in a slice for each bit of its own weight.
"""

import itertools
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

import numpy as np

from ...jit import Array, kernel
from ...jit.intrinsics import popcount
from ...model.rows import RowBatch, Rows
from ...model.rules import CANDIDATES
from ...storage import Bucket, BufferManager
from .nodes import ANTECEDENT, CONSEQUENT, COUNT, FLOOR, LATER, MATCHED, charge_item_array

_BYTES_AN_ITEM = 128  # of M1: two batches of rows take half, and one adds an eighth to a slice
_COMMON = 16  # an item is common if it is in one word of so many
_CALL_WORK = 20_000  # what a call of a kernel costs, in words visited


class BitmapSlice(NamedTuple):
    """An item's line has `places[starts[line] : starts[line + 1]]`, and those `words` at them."""

    weight: int
    starts: Array  # int64[line + 1]
    full_rows: Array  # int64[line]: its row of `full`, or -1
    places: Array
    words: Array
    full: Array  # int64[row, place]

    @classmethod
    def of(cls, stored: Array, lines: int) -> "BitmapSlice":
        """Views of an array whose first three words are the weight, the width and the entries."""
        weight, width, entries = stored[:3].tolist()
        cuts = list(itertools.accumulate([3, lines + 1, lines, entries, entries]))
        starts, full_rows, places, words = (stored[a:b] for a, b in itertools.pairwise(cuts))
        return cls(weight, starts, full_rows, places, words, stored[cuts[-1] :].reshape(-1, width))


class SlicedBitmaps(NamedTuple):
    lines: Array  # int32[item]: its line in each slice, or -1 for an item that no node has
    slices: list[Bucket]


class _Match(NamedTuple):
    """The rows that have some items, as a list of words. `full` is all 0 between groups."""

    places: Array
    words: Array
    full: Array


def write_slices(buffers: BufferManager, rows: Rows, used: Array) -> SlicedBitmaps:
    """`used` is bool[item]. A slice takes about half of M1 at most."""
    lines = np.where(used, np.cumsum(used) - 1, -1).astype(np.int32)
    room, store = min(buffers.m1.capacity, 128 << 20), buffers.store
    weight_bits = 1

    def batches(weight: int) -> Iterator[tuple[RowBatch, Array]]:
        nonlocal weight_bits
        for batch in rows.batches(store, max(1, room // _BYTES_AN_ITEM)):
            weight_bits |= int(np.bitwise_or.reduce(batch.weights))
            if len(chosen := np.flatnonzero(batch.weights & weight)):
                yield batch.contiguous(), chosen

    slices: list[Bucket] = []
    with buffers.m1.hold(room):
        for weight in (1 << bit for bit in range(31) if weight_bits >> bit & 1):
            for stored in _slices(batches(weight), batches(weight), weight, lines, room // 2):
                name = ("slice", len(slices))
                slices.append(store.write(CANDIDATES, 0, name, stored, scratch=True))
    return SlicedBitmaps(lines, slices)


def _slices(
    ahead: Iterator[tuple[RowBatch, Array]],
    behind: Iterator[tuple[RowBatch, Array]],
    weight: int,
    lines: Array,
    max_bytes: int,
) -> Iterator[Array]:
    """Both iterators give the same batches and their chosen rows: one to measure, one to fill."""
    height = int(lines.max()) + 1
    while True:
        sizes, last, offsets = np.zeros(height, np.int64), np.full(height, -1), [0]
        for batch, chosen in ahead:
            _measure(batch, chosen, offsets[-1], lines, last, sizes)
            offsets.append(offsets[-1] + len(chosen))
            if 16 * sizes.sum() + offsets[-1] // 2 > max_bytes // 2:
                break
        if not offsets[-1]:
            return
        stored = _empty_slice(weight, -(-offsets[-1] // 64), sizes, max_bytes)
        part = BitmapSlice.of(stored, height)
        last = part.starts[:-1] - 1
        for offset, (batch, chosen) in zip(offsets[:-1], behind, strict=False):
            _fill(batch, chosen, offset, lines, last, part)
        yield stored


def _empty_slice(weight: int, width: int, sizes: Array, max_bytes: int) -> Array:
    entries = int(sizes.sum())
    listed = 4 + 2 * len(sizes) + 2 * entries
    common = np.argsort(-sizes, kind="stable")[: max(0, max_bytes // 8 - listed) // width]
    common = common[sizes[common] * _COMMON >= width]
    stored = np.zeros(listed + len(common) * width, np.int64)
    stored[:3] = weight, width, entries
    part = BitmapSlice.of(stored, len(sizes))
    np.cumsum(sizes, out=part.starts[1:])
    part.full_rows[:] = -1
    part.full_rows[common] = np.arange(len(common))
    return stored


class NodeCounter:
    """Counts nodes on the slices that are `held`, and on the others as it reads them."""

    def __init__(
        self, buffers: BufferManager, lines: Array, held: Sequence[Array], others: Sequence[Bucket]
    ) -> None:
        self._buffers, self._lines, self._others = buffers, lines, others
        self._height = int(lines.max()) + 1
        self._held = [BitmapSlice.of(stored, self._height) for stored in held]
        self.work = 0  # in words visited

    def count(self, nodes: Array) -> None:
        """Add to each node's COUNT."""
        self._add(nodes, CONSEQUENT)

    def match(self, nodes: Array) -> None:
        """Add to each node's MATCHED and FLOOR. Its antecedent has two items or more."""
        self._add(nodes, ANTECEDENT)

    def _add(self, nodes: Array, first: int) -> None:
        for part in self._slices() if len(nodes) else ():
            match = _Match(*np.zeros((3, part.full.shape[1]), np.int64))
            self.work += _CALL_WORK + _count(part, self._lines, nodes, first, match)

    def _slices(self) -> Iterator[BitmapSlice]:
        yield from self._held
        for bucket in self._others:
            with charge_item_array(self._buffers.m1, bucket.nbytes):
                self.work += bucket.records
                yield BitmapSlice.of(self._buffers.store.read(bucket), self._height)


@contextmanager
def open_counter(buffers: BufferManager, bitmaps: SlicedBitmaps) -> Iterator[NodeCounter]:
    """Hold all the slices in M1, or else as many as leave room to read the largest."""
    sizes = [bucket.nbytes for bucket in bitmaps.slices]
    room = buffers.m1.free - (0 if sum(sizes) <= buffers.m1.free else max(sizes))
    fitting = int(np.searchsorted(np.cumsum(sizes), room, "right"))
    with ExitStack() as stack:
        held = [stack.enter_context(buffers.block([b.whole()])) for b in bitmaps.slices[:fitting]]
        yield NodeCounter(buffers, bitmaps.lines, held, bitmaps.slices[fitting:])


@kernel
def _measure(
    batch: RowBatch, chosen: Array, offset: int, lines: Array, last: Array, sizes: Array
) -> None:
    for at in range(len(chosen)):
        for item in batch.items[batch.starts[chosen[at]] : batch.starts[chosen[at] + 1]]:
            line = lines[item]
            if line >= 0:
                sizes[line] += last[line] != (offset + at) >> 6
                last[line] = (offset + at) >> 6


@kernel
def _fill(
    batch: RowBatch, chosen: Array, offset: int, lines: Array, last: Array, part: BitmapSlice
) -> None:
    """`last` is each line's latest entry, and starts just before its first."""
    for at in range(len(chosen)):
        place, bit = (offset + at) >> 6, 1 << ((offset + at) & 63)
        for item in batch.items[batch.starts[chosen[at]] : batch.starts[chosen[at] + 1]]:
            line = lines[item]
            if line >= 0:
                if last[line] < part.starts[line] or part.places[last[line]] != place:
                    last[line] += 1
                    part.places[last[line]] = place
                part.words[last[line]] |= bit
                if part.full_rows[line] >= 0:
                    part.full[part.full_rows[line], place] |= bit


@kernel
def _count(part: BitmapSlice, lines: Array, nodes: Array, first: int, match: _Match) -> int:
    """Count the rows that have each node's items from column `first` on; return the work done."""
    last, target = nodes.shape[1] - 1, COUNT if first == CONSEQUENT else MATCHED
    work = start = 0
    while start < len(nodes):
        stop = start + 1 + nodes[start, LATER]
        size = _select(part, lines, nodes[start, first:last], match)
        work += (size + 20) * (stop - start + last - first)
        if size:
            _add_overlaps(part, lines, nodes[start:stop], target, match, size)
        if size and target == MATCHED and stop > start + 1:
            size = _narrow(part, lines[nodes[start, CONSEQUENT]], -1, match, size)
            row = stop
            while size and row > start:
                row -= 1
                size = _narrow(part, lines[nodes[row, last]], 0, match, size)
                exceptions = 0
                for word in match.words[:size]:
                    exceptions += popcount(word)
                nodes[row, FLOOR] += exceptions * part.weight
        start = stop
    return work


@kernel
def _select(part: BitmapSlice, lines: Array, items: Array, match: _Match) -> int:
    """List the words of the rows that have all the items, and return how many there are."""
    rarest, size = 0, len(match.words) + 1
    for item in items:
        entries = part.starts[lines[item] + 1] - part.starts[lines[item]]
        if entries < size:
            rarest, size = lines[item], entries
    places, words = part.places[part.starts[rarest] :], part.words[part.starts[rarest] :]
    for at in range(size):
        match.places[at], match.words[at] = places[at], words[at]
    for item in items:
        if lines[item] != rarest:
            size = _narrow(part, lines[item], 0, match, size)
    return size


@kernel
def _narrow(part: BitmapSlice, line: int, flip: int, match: _Match, size: int) -> int:
    """Keep the rows that have an item, or with a `flip` of -1 those that lack it."""
    places, words, kept = match.places, match.words, np.uint64(0)
    if part.full_rows[line] >= 0:
        full = part.full[part.full_rows[line]]
        for at in range(size):
            place = places[at]
            word = words[at] & (full[np.uint64(place)] ^ flip)
            places[kept], words[kept] = place, word
            kept += np.uint64(word != 0)
        return int(np.int64(kept))
    entry, end = part.starts[line], part.starts[line + 1]
    for at in range(size):
        place = places[at]
        while entry < end and part.places[entry] < place:
            entry += 1
        theirs = part.words[entry] if entry < end and part.places[entry] == place else 0
        word = words[at] & (theirs ^ flip)
        places[kept], words[kept] = place, word
        kept += np.uint64(word != 0)
    return int(np.int64(kept))


@kernel
def _add_overlaps(
    part: BitmapSlice, lines: Array, group: Array, target: int, match: _Match, size: int
) -> None:
    is_spread = False
    for row in range(len(group)):
        line = lines[group[row, group.shape[1] - 1]]
        if part.full_rows[line] >= 0:
            full = part.full[part.full_rows[line]]
            overlap = _overlap(match.places[:size], match.words, full)
        else:
            for at in range(0 if is_spread else size):
                match.full[match.places[at]] = match.words[at]
            is_spread, start, stop = True, part.starts[line], part.starts[line + 1]
            overlap = _overlap(part.places[start:stop], part.words[start:stop], match.full)
        group[row, target] += overlap * part.weight
    for at in range(size if is_spread else 0):
        match.full[match.places[at]] = 0


@kernel
def _overlap(places: Array, words: Array, full: Array) -> int:
    rows = 0
    for at in range(len(places)):
        rows += popcount(words[at] & full[np.uint64(places[at])])
    return rows
