"""The input as it is stored: coded rows, in the order of the source.

Each row carries a tag (`layout.pack_tag`): how many rows it stands for (1 or more), and its
place among the source's data rows, from 1.
"""

import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from ..jit import Array, kernel
from ..storage import Bucket, Chain, Extent, PageStore
from .layout import NO_ITEM, Layout, row_number_of, weight_of

TUPLES = "tuples"


def starts_of(lengths: Array) -> Array:
    """int64[n + 1]: where each of n runs starts, and where the last ends."""
    starts = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=starts[1:])
    return starts


class RowBatch(NamedTuple):
    """Rows as item lists: row r has `items[starts[r] : starts[r + 1]]`, in rising order."""

    starts: Array  # int64[rows + 1]
    items: Array  # int32
    weights: Array  # int64[rows]
    numbers: Array  # int64[rows]

    @classmethod
    def of_masks(cls, met: Array, weights: Array, numbers: Array) -> "RowBatch":
        """`met` is bool[item, row]."""
        items = np.nonzero(met.T)[1].astype(np.int32)
        return cls(starts_of(met.sum(axis=0)), items, weights, numbers)

    @classmethod
    def joined(cls, batches: Sequence["RowBatch"]) -> "RowBatch":
        if len(batches) == 1:
            return batches[0]
        starts, *rest = zip(*batches, strict=True)
        lengths = np.concatenate([*map(np.diff, starts)])
        return cls(starts_of(lengths), *map(np.concatenate, rest))

    def contiguous(self) -> "RowBatch":
        """The same rows in the form that kernels take."""
        return RowBatch(*map(np.ascontiguousarray, self))

    def recoded(self, codes: Array) -> "RowBatch":
        """The same rows, with `codes[item]` for each item, unless that is NO_ITEM."""
        starts, items = np.zeros(len(self.starts), np.int64), np.empty(len(self.items), np.int32)
        _recode(self.starts, np.ascontiguousarray(self.items), codes, starts, items)
        return self._replace(starts=starts, items=items[: starts[-1]])

    def where(self, kept: Array) -> "RowBatch":
        """The rows that `kept` marks."""
        return self.take(np.flatnonzero(kept))

    def take(self, rows: Array) -> "RowBatch":
        """The rows at these int64 indices."""
        starts = starts_of(self.starts[rows + 1] - self.starts[rows])
        items = np.empty(starts[-1], np.int32)
        _copy_rows(self.starts, np.ascontiguousarray(self.items, np.int32), rows, items)
        return RowBatch(starts, items, self.weights[rows], self.numbers[rows])


@dataclass(frozen=True, eq=False)
class Table:
    """`tuples` holds int64[layout.words + 1] a row: its key, then its weight and number."""

    cardinalities: tuple[int, ...]  # how many values each column has
    has_class: bool  # if so, it is the last column, and no row lacks it
    tuples: Chain
    item_counts: Array  # int64[item]: the weight of the rows that have the item
    total: int  # the weight of all rows, at most MAX_ROWS

    @functools.cached_property
    def layout(self) -> Layout:
        return Layout.of_table(self.cardinalities, self.has_class)

    @functools.cached_property
    def any_consequent_layout(self) -> Layout:
        return Layout.of_any_consequent(self.cardinalities)

    @property
    def buckets(self) -> tuple[Bucket, ...]:
        return self.tuples.buckets

    @property
    def records(self) -> int:
        return self.tuples.records

    @property
    def parts(self) -> list["Table"]:
        """The rows of each bucket, for a task. They keep the whole table's counts."""
        return [replace(self, tuples=part) for part in self.tuples.parts]

    @property
    def classes(self) -> range:
        """The class items."""
        return range(self.layout.first[0], len(self.item_counts))

    def slices(
        self, store: PageStore, indices: Sequence[int], rows: int
    ) -> Iterator[tuple[list[Array], Array, Array]]:
        """As `RawTable.slices`."""
        fields = [(index + 1) % len(self.layout.sizes) for index in indices]
        for records in store.scan(self.tuples, rows * self.tuples.record_bytes):
            cells = [self.layout.codes(records, field) - 1 for field in fields]
            yield cells, weight_of(records[:, -1]), row_number_of(records[:, -1])

    def batches(self, store: PageStore, max_items: int) -> Iterator[RowBatch]:
        rows = max(1, max_items // len(self.layout.sizes))
        for records in store.scan(self.tuples, rows * self.tuples.record_bytes):
            tags, lists = records[:, -1], self.layout.lists(records, with_first=True)
            yield RowBatch(*lists, weight_of(tags), row_number_of(tags))


@dataclass(frozen=True, eq=False)
class Baskets:
    """`heads` holds int64[2] a basket: its length, then its weight and number.

    `contents` holds the baskets' items end to end, as int32, each basket's distinct and rising.
    Both are cut into buckets at the same baskets.
    """

    heads: Chain
    contents: Chain
    item_counts: Array
    total: int
    longest: int = 0  # items in a basket; 0 in a store of format 1

    @property
    def buckets(self) -> tuple[Bucket, ...]:
        return *self.heads.buckets, *self.contents.buckets

    @property
    def records(self) -> int:
        return self.heads.records

    @property
    def parts(self) -> list["Baskets"]:
        """As `Table.parts`."""
        pairs = zip(self.heads.parts, self.contents.parts, strict=True)
        return [replace(self, heads=heads, contents=contents) for heads, contents in pairs]

    def batches(self, store: PageStore, max_items: int) -> Iterator[RowBatch]:
        """A batch has at most `max_items` items, unless one basket has more."""
        for all_heads, contents in zip(self.heads.buckets, self.contents.buckets, strict=True):
            offset = 0
            for heads in store.scan(all_heads, max_items * 4):
                ends = offset + np.cumsum(heads[:, 0])
                first = 0
                while first < len(heads):
                    last = max(first + 1, int(np.searchsorted(ends, offset + max_items, "right")))
                    items = store.read(Extent(contents, offset, int(ends[last - 1])))
                    yield _batch(heads[first:last, 0], items, heads[first:last, 1])
                    first, offset = last, int(ends[last - 1])


Rows = Table | Baskets


def rows_to_plain(rows: Rows) -> dict[str, Any]:
    """The description as values that msgpack can hold."""
    plain = {
        "buckets": [bucket.to_plain() for bucket in rows.buckets],
        "item_counts": rows.item_counts.astype("<i8").tobytes(),
        "total": rows.total,
    }
    if isinstance(rows, Table):
        return {**plain, "cardinalities": rows.cardinalities, "has_class": rows.has_class}
    return {**plain, "longest": rows.longest}


def rows_from_plain(plain: dict[str, Any]) -> Rows:
    chain = Chain.from_plain(plain["buckets"])
    counts, total = np.frombuffer(plain["item_counts"], "<i8"), plain["total"]
    if "cardinalities" in plain:
        return Table(tuple(plain["cardinalities"]), plain["has_class"], chain, counts, total)
    half = len(chain.buckets) // 2
    heads, contents = Chain(chain.buckets[:half]), Chain(chain.buckets[half:])
    return Baskets(heads, contents, counts, total, plain.get("longest", 0))


def _batch(lengths: Array, items: Array, tags: Array) -> RowBatch:
    return RowBatch(starts_of(lengths), items, weight_of(tags), row_number_of(tags))


@kernel
def _recode(starts: Array, items: Array, codes: Array, new_starts: Array, new_items: Array) -> None:
    used = np.uint64(0)
    for row in range(len(starts) - 1):
        for item in items[starts[row] : starts[row + 1]]:
            new_items[used] = code = codes[item]
            used += np.uint64(code != NO_ITEM)
        new_starts[row + 1] = used


@kernel
def _copy_rows(starts: Array, items: Array, rows: Array, out: Array) -> None:
    used = np.uint64(0)
    for row in rows:
        for item in items[starts[row] : starts[row + 1]]:
            out[used] = item
            used += np.uint64(1)
