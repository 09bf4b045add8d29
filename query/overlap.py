"""Counts the rows that a few rules share, with bitmaps of their own items alone."""

import dataclasses
from typing import Self

import numpy as np

from ..jit import Array
from ..model.layout import NO_ITEM, count_of
from ..model.rows import RowBatch
from ..model.stored import Stored
from .counter import BATCH_ITEMS, RowCounter


class ItemCounter(RowCounter):
    """Knows only some items, as bitmaps of a large dictionary would dwarf the rows.

    An itemset is a row of an int32 matrix, padded with NO_ITEM, and is never empty.
    """

    def __init__(self, stored: Stored, items: Array) -> None:
        # NO_ITEM takes the last place.
        self.known = np.zeros(len(stored.rows.item_counts) + 1, bool)
        self.known[items] = self.known[NO_ITEM] = True
        self._codes = np.cumsum(self.known, dtype=np.int32) - 1
        self._codes[NO_ITEM] = NO_ITEM
        counts = stored.rows.item_counts[self.known[:-1]]
        own = dataclasses.replace(stored, rows=dataclasses.replace(stored.rows, item_counts=counts))
        size = min(max(stored.resources.memory >> 9, BATCH_ITEMS // 8), BATCH_ITEMS)
        batches = stored.rows.batches(stored.store, size)
        super().__init__(own, batches if self.known.all() else map(self._recoded, batches))

    def having(self, itemsets: Array) -> Array:
        counts: Array = count_of(self.count(self._codes[itemsets], np.full(len(itemsets), NO_ITEM)))
        return counts

    def without(self, itemsets: Array) -> Self:
        """A counter of the rows that have none of the itemsets, valid while this one lives."""
        other = self.copy()
        for itemset in self._codes[itemsets]:
            other.remove(itemset)
        return other

    def _recoded(self, batch: RowBatch) -> RowBatch:
        batch = batch.keeping(self.known)
        return batch._replace(items=self._codes[batch.items]).where(np.diff(batch.starts) > 0)


def covered(rows: ItemCounter, itemsets: Array) -> int:
    """How many rows have any of the itemsets."""
    return sum(
        int(rows.without(itemsets[:place]).having(itemsets[place : place + 1])[0])
        for place in range(len(itemsets))
    )
