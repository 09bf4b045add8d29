"""The rows of the search by items as they are stored, and their projection onto a node.

A bucket holds rows in the form of `lists`, with items in place of places and no last HEADER.
"""

import itertools
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from ....errors import BudgetError
from ....jit import Array, kernel
from ....jit.intrinsics import scramble
from ....model.hashing import power_of_two
from ....model.rows import TUPLES, RowBatch, Rows
from ....scheduler import Pool
from ....storage import Bucket, BucketId, BufferManager, Chain
from .lists import HEADER

MOST_PARTS = 63  # that one pass deals, since a row's parts are the bits of a word
_REQUIRED = HEADER - 1
_ONE = np.uint64(1)
_LARGEST_PIECE = 1 << 20
_LARGEST_MERGE = 16 << 20
_MOST_SLOTS = 1 << 17


class ItemBranch(NamedTuple):
    """The children of a node from place `first` up to `stop`, with all that lies below them."""

    base: Array  # uint32, as are the next three
    optional: Array
    items: Array  # the live ones
    counts: Array  # 0 for a child that another branch has
    first: int
    stop: int
    rows: Chain  # has all the rows of these children
    filtered: int  # all of `rows` have so many of the base's first items, and need not list them
    share: float  # of the whole search

    def part(self, first: int, stop: int) -> "ItemBranch":
        share = self.share * (stop - first) / (self.stop - self.first)
        return self._replace(first=first, stop=stop, share=share)

    def only(self, places: Array, children: int) -> "ItemBranch":
        """With just these rising places, of so many children."""
        counts, share = np.zeros_like(self.counts), self.share * len(places) / children
        counts[places] = self.counts[places]
        first, stop = int(places[0]), int(places[-1]) + 1
        return self._replace(counts=counts, first=first, stop=stop, share=share)

    def to_plain(self) -> list[Any]:
        arrays = (array.tobytes() for array in (self.base, self.optional, self.items, self.counts))
        return [*arrays, self.first, self.stop, self.rows.to_plain(), self.filtered, self.share]

    @classmethod
    def from_plain(cls, plain: list[Any]) -> "ItemBranch":
        base, optional, items, counts = (np.frombuffer(raw, np.uint32) for raw in plain[:4])
        first, stop, rows, *rest = plain[4:]
        return cls(base, optional, items, counts, first, stop, Chain.from_plain(rows), *rest)


class _RowFilter(NamedTuple):
    """Keeps a row that has all the required items, and one with a place from `first` to `stop`."""

    places: Array  # uint32[item]: its place plus 1, _REQUIRED, or 0 to leave it out
    required: int
    first: int
    stop: int


def write_root(pool: Pool, rows: Rows, min_count: int, name: str) -> tuple[ItemBranch, int]:
    """Store the rows' frequent items. Returns the whole search, and the most items in a row."""
    frequent = np.flatnonzero(rows.item_counts >= min_count)
    items = frequent[np.argsort(rows.item_counts[frequent], kind="stable")].astype(np.uint32)
    buckets, longest = zip(*pool.each(None, _write_frequent, rows.parts, items, name), strict=True)
    counts, none = rows.item_counts[items].astype(np.uint32), items[:0]
    return ItemBranch(none, none, items, counts, 0, len(items), Chain(buckets), 0, 1), max(longest)


def _write_frequent(
    buffers: BufferManager, number: int, rows: Rows, items: Array, name: str
) -> tuple[Bucket, int]:
    choice = _RowFilter(_places(items, len(rows.item_counts)), 0, 0, len(items))
    store, room, longest = buffers.store, buffers.m1.free, 0
    writer = store.writer(TUPLES, 0, (name, number), items, scratch=True)
    batches = rows.batches(store, min(room // 96, _LARGEST_PIECE // 4))
    most = 4 * (int(rows.item_counts.sum()) + rows.records + 2)
    with buffers.m1.array((min(room // 2, _LARGEST_MERGE, most) // 4,), np.uint32) as out:
        for chunk in _chosen(map(_as_cells, batches), choice, out):
            longest = max(longest, _name_items(chunk, items))
            writer.append(chunk[:-1])
    return writer.close(), longest


def project(
    buffers: BufferManager, branch: ItemBranch, dictionary: int, longest_row: int, out: Array
) -> Iterator[Array]:
    """The branch's rows as lists at the start of `out`, as many at a time as fit there."""
    places = _places(branch.items, dictionary)
    places[branch.base[branch.filtered :]] = _REQUIRED
    choice = _RowFilter(places, len(branch.base) - branch.filtered, branch.first, branch.stop)
    cells = max(min(len(out) // 4, _LARGEST_PIECE // 4), longest_row + 2)
    return _chosen(_pieces(buffers, branch.rows, cells), choice, out)


def partition_rows(
    buffers: BufferManager,
    branch: ItemBranch,
    chunks: Iterable[Array],
    cuts: list[int],
    names: Iterator[BucketId],
) -> list[ItemBranch]:
    """Copy the branch's rows into a bucket for each range of places between the cuts."""
    store, parts = buffers.store, [branch.part(*pair) for pair in itertools.pairwise(cuts)]
    bits = np.zeros(len(branch.items), np.int64)
    for number, part in enumerate(parts):
        bits[part.first : part.stop] = 1 << number
    bits *= branch.counts > 0
    page_bytes = min(buffers.m2.free // len(parts), store.page_bytes)
    writers = [
        store.writer(TUPLES, 0, next(names), branch.items, scratch=True, page_bytes=page_bytes)
        for _ in parts
    ]
    with buffers.m2.hold(page_bytes * len(parts)):
        for chunk in chunks:
            starts = row_starts(chunk)
            wanted, out = np.empty(len(starts), np.int64), np.empty_like(chunk)
            _find_parts(chunk, starts, bits, wanted)
            _name_items(chunk, branch.items)
            for number, writer in enumerate(writers):
                writer.append(out[: _copy_part(chunk, starts, wanted, number, out)])
    return [
        part._replace(rows=Chain((writer.close(),)), filtered=len(branch.base))
        for part, writer in zip(parts, writers, strict=True)
    ]


def row_starts(chunk: Array) -> Array:
    return np.flatnonzero(chunk[:-1] >= HEADER).astype(np.uint32)


def _places(items: Array, dictionary: int) -> Array:
    places = np.zeros(dictionary, np.uint32)
    places[items] = np.arange(1, len(items) + 1)
    return places


def _as_cells(batch: RowBatch) -> Array:
    cells = np.empty(len(batch.items) + len(batch.weights) + 1, np.uint32)
    _interleave(batch.starts, batch.items, batch.weights, cells)
    return cells


def _pieces(buffers: BufferManager, rows: Chain, cells: int) -> Iterator[Array]:
    """Whole rows and a last HEADER, in about so many cells. No page is read twice."""
    with buffers.m1.array((2 * cells + 1,), np.uint32) as piece:
        held = 0
        for extent in rows.pieces(4 * cells):
            filled = held + len(buffers.store.read(extent, piece[held:]))
            piece[filled] = HEADER
            last = filled if extent.stop == extent.bucket.records else _last_header(piece[:filled])
            yield piece[: last + 1]
            held = filled - last
            piece[:held] = piece[last:filled]


def _chosen(pieces: Iterable[Array], choice: _RowFilter, out: Array) -> Iterator[Array]:
    """Each chunk ends with a HEADER. Most equal rows within one are merged."""
    slots = np.zeros(min(power_of_two(len(out) // 16), _MOST_SLOTS), np.uint32)
    filled = np.zeros(1, np.int64)
    for piece in pieces:
        while len(piece := piece[_choose(piece, choice, out, filled, slots) :]) > 1:
            if not filled[0]:
                raise BudgetError(
                    "The memory budget is too small for the longest row; raise --memory."
                )
            yield out[: filled[0] + 1]
            slots[:] = filled[0] = 0
    if filled[0]:
        yield out[: filled[0] + 1]


@kernel
def _choose(rows: Array, choice: _RowFilter, out: Array, filled: Array, slots: Array) -> int:
    """Add rows to `out` while they fit, and return how many cells of `rows` that has used.

    A slot has the first item's cell of the last row with its hash. A collision costs a merge.
    Rows differ in length, so `mining.tuples` cannot merge them.
    """
    at, start, last = np.uint64(0), np.uint64(filled[0]), np.uint64(len(out) - 1)
    while at < len(rows) - 1:
        row, to, required, is_wanted, mixed = at, start + _ONE, 0, False, 0
        at += _ONE
        while rows[at] < HEADER and to < last:
            place = choice.places[rows[at]] - 1
            is_kept = (place >= 0) & (place < _REQUIRED - 1)
            out[to] = place
            required += place == _REQUIRED - 1
            is_wanted |= (place >= choice.first) & (place < choice.stop)
            mixed += scramble(place * place) * is_kept
            at, to = at + _ONE, to + np.uint64(is_kept)
        if rows[at] < HEADER or to > last:
            at = row
            break
        if is_wanted and required == choice.required:
            out[start], out[to] = rows[row], HEADER
            slot = np.uint64(scramble(mixed) >> 40 & len(slots) - 1)
            if slots[slot] and _is_same(out, np.uint64(slots[slot]), start + _ONE):
                out[slots[slot] - _ONE] += rows[row] - HEADER
            else:
                slots[slot], start = start + _ONE, to
    out[start], filled[0] = HEADER, start
    return int(np.int64(at))


@kernel
def _is_same(cells: Array, one: Any, other: Any) -> bool:
    while cells[one] == cells[other] and cells[one] < HEADER:
        one, other = one + _ONE, other + _ONE
    return bool(cells[one] >= HEADER and cells[other] >= HEADER)


@kernel
def _interleave(starts: Array, items: Array, weights: Array, cells: Array) -> None:
    for row in range(len(weights)):
        out, source = cells[starts[row] + row :], items[starts[row] : starts[row + 1]]
        out[0] = HEADER + weights[row]
        for at in range(len(source)):
            out[at + 1] = source[at]
    cells[len(cells) - 1] = HEADER


@kernel
def _last_header(cells: Array) -> int:
    at = len(cells) - 1
    while cells[at] < HEADER:
        at -= 1
    return at


@kernel
def _name_items(chunk: Array, items: Array) -> int:
    """Turn places into items, and return the most that a row has."""
    longest = length = 0
    for at in range(len(chunk)):
        is_item = chunk[at] < HEADER
        item = items[np.uint32(chunk[at] * is_item)]
        chunk[at] = item if is_item else chunk[at]
        length = (length + 1) * is_item
        longest = max(longest, length)
    return longest


@kernel
def tally_places(chunk: Array, starts: Array, counts: Array, volumes: Array) -> None:
    """Add to each place the weight of its rows, and their cells."""
    for row in range(len(starts)):
        stop = starts[row + 1] if row + 1 < len(starts) else len(chunk) - 1
        for place in chunk[starts[row] + 1 : stop]:
            counts[place] += chunk[starts[row]] - HEADER
            volumes[place] += stop - starts[row]


@kernel
def _find_parts(chunk: Array, starts: Array, bits: Array, wanted: Array) -> None:
    for row in range(len(starts)):
        parts, at = 0, starts[row] + _ONE
        while chunk[at] < HEADER:
            parts, at = parts | bits[chunk[at]], at + _ONE
        wanted[row] = parts


@kernel
def _copy_part(chunk: Array, starts: Array, wanted: Array, part: int, out: Array) -> int:
    to = np.uint64(0)
    for row in range(len(starts)):
        if wanted[row] >> part & 1:
            out[to] = chunk[starts[row]]
            at, to = starts[row] + _ONE, to + _ONE
            while chunk[at] < HEADER:
                out[to] = chunk[at]
                at, to = at + _ONE, to + _ONE
    return int(np.int64(to))
