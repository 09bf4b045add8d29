"""Filters and orders a store's itemsets."""

import dataclasses
import functools
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from ..errors import UsageError
from ..jit import Array
from ..model.itemsets import ItemsetBatch, ItemsetBucket, itemset_layout
from ..model.layout import MAX_ROWS, Layout, high_of, low_of, pack_pair
from ..model.stored import StoredResult
from ..options.search import ItemsetQuery
from ..storage import sorting
from .top import LowestKeys

_READ_BYTES = 512 << 10
_MOST_KEPT = 50_000  # keys, past which the first itemsets are found by sorting them all


@dataclass(frozen=True, eq=False)
class ItemsetView:
    """Nothing is read until `count` or `batches` is asked for. Both always give the same."""

    stored: StoredResult
    has: tuple[int, ...] = ()
    lacks: tuple[int, ...] = ()
    shortest: int = 1
    longest: int = MAX_ROWS
    least_count: int = 1
    sort: str | None = None
    limit: int | None = None

    def narrowed(self, query: ItemsetQuery) -> Self:
        if self.limit and set(query.given()) - {"top"}:
            raise UsageError("Filter and sort before taking top, or in the same call.")
        find, total = self.stored.schema.find_item, self.stored.rows.total
        least = max(query.min_count or 1, math.ceil((query.min_support or 0) * total))
        return dataclasses.replace(
            self,
            has=(*self.has, *map(find, query.has)),
            lacks=(*self.lacks, *map(find, query.lacks)),
            shortest=max(self.shortest, query.min_length or 1),
            longest=min(self.longest, query.max_length or MAX_ROWS),
            least_count=max(self.least_count, min(least, total + 1)),
            sort=query.sort or self.sort or ("count" if query.top else None),
            limit=min(filter(None, (self.limit, query.top)), default=None),
        )

    @property
    def count(self) -> int:
        return min(self._matching, self.limit or self._matching)

    @functools.cached_property
    def layout(self) -> Layout:
        """The longest, of which the others are prefixes."""
        longest = max((each.bucket.level for each in self._buckets), default=1)
        return itemset_layout(len(self.stored.rows.item_counts), longest)

    def batches(self) -> Iterator[ItemsetBatch]:
        """None is empty."""
        if not self.sort:
            return (batch for each in self._buckets for batch in self._passing(each))
        return map(self._itemsets, filter(len, self._ordered_keys()))

    @functools.cached_property
    def _buckets(self) -> list[ItemsetBucket]:
        return [
            each
            for each in self.stored.itemsets
            if self.shortest <= each.bucket.level <= self.longest
            and each.max_count >= self.least_count
        ]

    @property
    def _keeps_buckets_whole(self) -> bool:
        return not (self.has or self.lacks or self.least_count > self.stored.goal.min_count)

    @functools.cached_property
    def _matching(self) -> int:
        if self._keeps_buckets_whole:
            return sum(each.bucket.records for each in self._buckets)
        return sum(len(batch.records) for each in self._buckets for batch in self._passing(each))

    def _passing(self, each: ItemsetBucket) -> Iterator[ItemsetBatch]:
        for records in self.stored.store.scan(each.bucket, _READ_BYTES):
            batch = ItemsetBatch(each.layout, records)
            if not self._keeps_buckets_whole:
                kept = batch.counts >= self.least_count
                if self.has or self.lacks:
                    items = batch.items()
                    kept &= ~np.isin(items, self.lacks).any(axis=1)
                    kept &= np.isin(items, self.has).sum(axis=1) == len(set(self.has))
                batch = ItemsetBatch(each.layout, records[kept])
            if len(batch.records):
                yield batch

    def _ordered_keys(self) -> Iterable[Array]:
        words = self.layout.words + 1
        if self.limit and self.limit <= _MOST_KEPT:
            kept = LowestKeys(self.limit, words)
            for each in sorted(self._buckets, key=self._best_rank):
                if kept.cutoff is None or self._best_rank(each) <= kept.cutoff[0]:
                    for keys in self._keys(each):
                        kept.offer(keys)
            yield kept.merge()
            return
        resources, left = self.stored.resources, self.count
        sorting.check_room(self._matching, words, resources)
        blocks = (block for each in self._buckets for block in self._keys(each))
        for block in sorting.sort(blocks, self._matching, words, resources) if left else ():
            yield block[:left]
            if (left := left - len(block)) <= 0:
                return

    def _ranks(self, counts: Array | int, length: int) -> Array:
        """The commonest and then the shortest first, or the longest and then the commonest."""
        if self.sort == "length":
            return np.asarray(pack_pair(MAX_ROWS - length, MAX_ROWS - counts))
        return np.asarray(pack_pair(MAX_ROWS - counts, length))

    def _best_rank(self, each: ItemsetBucket) -> int:
        return int(self._ranks(each.max_count, each.bucket.level))

    def _keys(self, each: ItemsetBucket) -> Iterator[Array]:
        """The rank, and then the packed items, which break ties."""
        for batch in self._passing(each):
            keys = np.zeros((len(batch.records), self.layout.words + 1), np.int64)
            keys[:, 0] = self._ranks(batch.counts, each.bucket.level)
            keys[:, 1 : each.layout.words + 1] = batch.records[:, :-1]
            yield keys

    def _itemsets(self, keys: Array) -> ItemsetBatch:
        counts = MAX_ROWS - (low_of if self.sort == "length" else high_of)(keys[:, 0])
        return ItemsetBatch(self.layout, np.column_stack([keys[:, 1:], counts]))
