"""Counts the rows that a few rules share, with bitmaps of their own items alone."""

import functools
from typing import Self

import numpy as np

from ..jit import Array
from ..jit.intrinsics import GOLDEN
from ..model.layout import NO_ITEM, count_of
from ..model.matching import row_bitmaps
from ..model.rows import RowBatch
from ..model.stored import StoredResult
from ..storage import in_batches
from ..threads import ordered_map
from .counter import BATCH_ITEMS, RowCounter

ROWS_A_RULE = 512  # in a sample
_FEW_ITEMS = 128  # whose bitmaps cost less than leaving some out


class ItemCounter(RowCounter):
    """Counts itemsets on bitmaps of their own items, as a whole dictionary's would dwarf the rows.

    An itemset is a row of an int32 matrix, padded with NO_ITEM, and is never empty.
    """

    def __init__(self, stored: StoredResult, itemsets: Array) -> None:
        # NO_ITEM takes the last place.
        items = len(stored.rows.item_counts)
        self._known = np.full(items + 1, items <= _FEW_ITEMS)
        self._known[itemsets] = self._known[NO_ITEM] = True
        self._codes: Array = np.cumsum(self._known, dtype=np.int32) * self._known - 1
        self._codes[NO_ITEM] = NO_ITEM
        self._items = int(self._known.sum()) - 1
        size = min(max(stored.resources.memory >> 9, BATCH_ITEMS // 8), BATCH_ITEMS)
        batches, threads = stored.rows.batches(stored.store, size), min(stored.resources.cores, 4)
        prepared = ordered_map(self._prepared, batches, threads, ahead=threads)
        groups = in_batches(prepared, size, lambda batch: len(batch.items) + len(batch.weights))
        super().__init__(stored, map(RowBatch.joined, groups), self._items)

    def having(self, itemsets: Array) -> Array:
        counts: Array = count_of(self.count(self._codes[itemsets], np.full(len(itemsets), NO_ITEM)))
        return counts

    def without(self, itemsets: Array) -> Self:
        """A counter of the rows that have none of the itemsets, valid while this one lives."""
        other = self.copy()
        for itemset in self._codes[itemsets]:
            other.remove(itemset)
        return other

    def rule_counts(self, rules: Array) -> Array:
        """The `pack_counts` of rules, each of which is its consequent and then its antecedent."""
        return self.count(self._codes[rules[:, 1:]], self._codes[rules[:, 0]])

    def _prepared(self, batch: RowBatch) -> RowBatch:
        if self._known.all():
            return batch
        batch = batch.recoded(self._codes)
        is_filled = batch.starts[1:] > batch.starts[:-1]
        return batch if is_filled.mean() > 0.9 else batch.where(is_filled)


class SampleCounter(ItemCounter):
    """Estimates, from a weighted sample of the rows that match some rules.

    The rarest rule that a row matches sets its chance, so each rule has enough rows or all its own.
    """

    def __init__(self, stored: StoredResult, rules: Array, counts: Array) -> None:
        order = np.argsort(counts, kind="stable")
        self._antecedents = rules[order, 1:]
        # One row in so many is drawn. Powers of 2 make few weights, which bitmaps need.
        self._steps = 1 << np.log2(np.maximum(counts[order] / ROWS_A_RULE, 1)).astype(np.int64)
        super().__init__(stored, rules)

    @functools.cached_property
    def _coded(self) -> Array:
        return self._codes[self._antecedents]

    def _prepared(self, batch: RowBatch) -> RowBatch:
        if self._steps[0] > 1:  # no rule draws more rows than the rarest would
            batch = batch.where(_are_drawn(batch, self._steps[0]))
        batch = super()._prepared(batch)
        firsts = np.full(len(batch.weights), -1)
        for bitmaps in row_bitmaps(batch, self._items):
            bitmaps.mark_first(self._coded, firsts)
        steps = self._steps[firsts]
        weighted = batch._replace(weights=np.maximum(batch.weights, steps))
        return weighted.where((firsts >= 0) & _are_drawn(batch, steps))


def _are_drawn(batch: RowBatch, steps: Array) -> Array:
    """bool[row]: one row in `steps` for each unit of weight, by a hash of the row's number."""
    draws = (batch.numbers.astype(np.uint64) * np.uint64(GOLDEN)) * 2.0**-64
    drawn: Array = draws * steps < batch.weights
    return drawn


def count_covered(rows: ItemCounter, itemsets: Array) -> int:
    """How many rows have any of the itemsets."""
    return sum(
        int(rows.without(itemsets[:place]).having(itemsets[place : place + 1])[0])
        for place in range(len(itemsets))
    )
